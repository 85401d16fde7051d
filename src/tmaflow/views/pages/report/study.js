// The study's data.

const data = JSON.parse($("#data").textContent);
const { chart, families, flows } = data;
const clock = clockIn(chart.offsets);

// A family and a flow are both something to choose: each has its `family` and its `flows`.
for (const family of families) {
  const own = flows.filter((flow) => flow.family === family.name);
  Object.assign(family, { family, flows: own });
  for (const flow of own) Object.assign(flow, { family, flows: [flow] });
}
const flowsByName = new Map(flows.map((flow) => [flow.name, flow]));
const shareWords = (flow) =>
  `${counted(flow.flights, "flight")}, ${flow.percent} of all ${flow.movement}s`;
const isMinor = (family) => family.share < data.minorShare;
const sum = (values) => values.reduce((total, value) => total + value, 0);

const MISSING = -32768;

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** Return each track as a flat array of x, y and altitude, with the points after its `holes`. */
function unpack({ offsets, steps, points, holes }) {
  const whole = new Int16Array(bytesOf(points).buffer);
  const values = new Float32Array(whole.length);
  for (let i = 0; i < whole.length; i++) {
    values[i] = whole[i] === MISSING ? NaN : whole[i] * steps[i % 3];
  }
  const tracks = offsets.slice(1).map((end, i) => values.subarray(3 * offsets[i], 3 * end));
  for (const [track, point] of holes) (tracks[track].holes ??= []).push(point);
  return tracks;
}

/** Part the values of a track's points into the stretches in which it was seen. */
const seenParts = ({ holes = [] }, values) =>
  [0, ...holes].map((start, k) => values.slice(start, holes[k]));

const pointsOf = (track) =>
  Array.from({ length: track.length / 3 }, (_, i) => [...track.subarray(3 * i, 3 * i + 3)]);

const [circuitTracks, neighbourTracks] = ["circuits", "neighbours"].map((kind) =>
  data.others ? unpack(data.others[kind]) : [],
);
const tracks = [...unpack(data.tracks), ...circuitTracks, ...neighbourTracks];

/** Return how far each point of a line is from its runway end, along the line. */
function fromRunway(points, movement) {
  const flown = [0];
  points.slice(1).forEach(([x, y], i) => {
    flown.push(flown[i] + Math.hypot(x - points[i][0], y - points[i][1]));
  });
  return movement === "arrival" ? flown.map((distance) => flown.at(-1) - distance) : flown;
}
