// A small plan of the runways for each configuration, with an arrow on each that is in use.

const PLAN_PX = 50;
const ARROW_PX = 11;

function showRunwayPlans() {
  const ends = chart.runways.flatMap(({ line }) => line);
  const ranges = [0, 1].map((axis) => ends.map((point) => point[axis]));
  const [midX, midY] = ranges.map((range) => (Math.min(...range) + Math.max(...range)) / 2);
  const scale =
    (PLAN_PX - 2 * ARROW_PX) /
    Math.max(...ranges.map((range) => Math.max(...range) - Math.min(...range)));
  const place = ([x, y]) => [PLAN_PX / 2 + (x - midX) * scale, PLAN_PX / 2 - (y - midY) * scale];
  for (const radio of ends.length ? $$("#scenes input") : []) {
    const strips = chart.runways.map(({ line }) =>
      svg("path", { d: pathThrough(line.map(place)), stroke: INK }),
    );
    const arrows = Object.entries(sceneNamed(radio.value).runways).flatMap(([movement, used]) =>
      chart.runways
        .filter(({ name }) => used.includes(name) || used.includes(name.slice(0, -1)))
        .map(({ line }) => runwayArrow(line.map(place), movement)),
    );
    radio.after(
      svg("svg", { viewBox: `0 0 ${PLAN_PX} ${PLAN_PX}`, "aria-hidden": true }, strips, arrows),
    );
  }
}

/** An arrival's arrow points at the threshold, and a departure's away from the far end. */
function runwayArrow([start, end], movement) {
  const degrees = (180 / Math.PI) * Math.atan2(end[1] - start[1], end[0] - start[0]);
  const [at, tail] = movement === "arrival" ? [start, -ARROW_PX] : [end, 1];
  const transform = `translate(${at}) rotate(${degrees}) translate(${tail})`;
  return svg("path", { d: `M0 -3.5L${ARROW_PX - 1} 0L0 3.5z`, transform, fill: COLOURS[movement] });
}
