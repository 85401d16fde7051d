// The study's data, and the one choice that every figure follows.

const data = JSON.parse($("#data").textContent);
const chart = { ...data.chart, simulated: data.simulated };
const flowsByName = new Map(data.flows.map((flow) => [flow.flow, flow]));
const MISSING = -32768;

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** Return each track as a flat array of x, y and altitude. */
function unpack({ offsets, steps, points }) {
  const whole = new Int16Array(bytesOf(points).buffer);
  const values = new Float32Array(whole.length);
  for (let i = 0; i < whole.length; i++) {
    values[i] = whole[i] === MISSING ? NaN : whole[i] * steps[i % 3];
  }
  return offsets.slice(1).map((end, i) => values.subarray(3 * offsets[i], 3 * end));
}

const pointsOf = (track) =>
  Array.from({ length: track.length / 3 }, (_, i) => [...track.subarray(3 * i, 3 * i + 3)]);

const tracks = unpack(data.tracks);

/** Return how far each point of a line is from its runway end, along the line. */
function fromRunway(points, movement) {
  const flown = [0];
  points.slice(1).forEach(([x, y], i) => {
    flown.push(flown[i] + Math.hypot(x - points[i][0], y - points[i][1]));
  });
  return movement === "arrival" ? flown.map((distance) => flown.at(-1) - distance) : flown;
}

let chosen = null;
const drawings = [];

/** Keep a function that draws something, to be called for each new choice or width. */
const keepDrawn = (draw) => drawings.push(draw);
const drawAll = () => drawings.forEach((draw) => draw());
const dimmed = (flow) => chosen !== null && flow !== chosen;

function choose(flow) {
  if ((flow ?? null) === chosen) return;
  chosen = flow ?? null;
  drawAll();
}

const toggle = (flow) => choose(flow === chosen ? null : flow);

function followChoice() {
  const menu = $("#choice");
  if (!menu) return;
  menu.onchange = () => choose(flowsByName.get(menu.value));
  addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
  const rows = $$("tr[data-flow]");
  for (const row of rows) {
    row.onclick = () => {
      toggle(flowsByName.get(row.dataset.flow));
      // On a narrow screen the flow's figures are below its table, out of sight.
      if (chosen && row.closest("#flows")) $("#flow").scrollIntoView({ block: "nearest" });
    };
  }
  keepDrawn(() => {
    menu.value = chosen?.flow ?? "";
    menu.classList.toggle("chosen", chosen !== null);
    for (const row of rows) {
      const isChosen = row.dataset.flow === chosen?.flow;
      row.classList.toggle("chosen", isChosen);
      row.querySelector("button").ariaPressed = isChosen;
    }
  });
}
