// The flights that use the runways and are neither an arrival nor a departure.

const CIRCUIT_COLOUR = "#882255";
const FRAMED_POINTS = 0.9; // so that the circuits fill the map, and not the ways to and from them

function showCircuits() {
  const element = $("[data-circuits]");
  if (!element) return;
  const ranges = circuitTracks.flatMap(pointsOf).map(([x, y]) => Math.hypot(x, y));
  const reach = ranges.sort((a, b) => a - b)[Math.floor(FRAMED_POINTS * ranges.length)];
  const around = [-reach, reach].map((side) => [side, side]);
  const paint = (view) =>
    view.tracks(circuitTracks, CIRCUIT_COLOUR, opacityFor(circuitTracks.length), 0.8);
  const options = { title: "Map of circuits", around, zoomable: true };
  const view = new PlanView(element, chart, paint, options);
  keepDrawn(() => view.draw());
}
