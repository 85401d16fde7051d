// The published procedures, drawn under the flows.

const CHART_COLOUR = "#2b2b2b";
const NAMED_ZOOM = 2; // from which a busy map has room for the waypoints' names

/** Draw the lines of a movement's chart that serve the runways of the configuration on the maps. */
function drawProcedures(view, movement) {
  const isNamed = view.zoom >= NAMED_ZOOM || chosen?.movement === movement;
  const used = scene.runways[movement];
  const serves = ({ runway }) =>
    !runway ||
    scene === data.scenes.at(-1) ||
    used.some((name) => name.startsWith(runway) || runway.startsWith(name));
  const waypoints = new Map();
  for (const each of data.procedures) {
    if ((each.movement ?? movement) !== movement || !serves(each)) continue;
    const tip = [each.procedure, each.transition && `${each.transition} transition`];
    const target = { tip: tip.filter(Boolean).join(", ") };
    const look = { colour: CHART_COLOUR, width: 0.9, faint: true, target };
    view.line(each.line, { ...look, kind: "procedure" });
    each.waypoints.forEach((name, k) => name && waypoints.set(name, each.line[k]));
  }
  for (const [name, at] of waypoints) markWaypoint(view, { name, at }, isNamed);
}
