// The published procedures, drawn under the flows.

const CHART_REACH = 1.1; // radii: a little beyond the flows, to show where each procedure leads
const NAMED_ZOOM = 2; // from which a busy map has room for the waypoints' names

/** Draw the lines of a movement's chart that serve the runways of the configuration on the maps. */
function drawProcedures(view, movement) {
  const isNamed = view.zoom >= NAMED_ZOOM || chosen?.movement === movement;
  const used = scene.runways[movement];
  const serves = ({ runway }) =>
    !runway ||
    scene === data.scenes.at(-1) ||
    used.some((name) => name.startsWith(runway) || runway.startsWith(name));
  const [lines, waypoints] = [[], new Map()];
  for (const each of data.procedures) {
    if ((each.movement ?? movement) !== movement || !serves(each)) continue;
    const tip = [each.procedure, each.transition && `${each.transition} transition`];
    const pixels = alongLine(each.line.map(view.toPixels), 2 * CELL_PX);
    view.targets.push({ tip: tip.filter(Boolean).join(", "), pixels });
    lines.push(each.line);
    each.waypoints.forEach((name, k) => name && waypoints.set(name, each.line[k]));
  }
  // As one path, the legs that transitions share are no darker than the rest.
  const [reach, [x, y]] = [CHART_REACH * chart.radius, view.toPixels([0, 0])];
  const style = `clip-path:circle(${reach * view.scale}px at ${x}px ${y}px) view-box`;
  view.ground.append(svg("path", { d: outlines(view, lines), class: "procedure", style }));
  for (const [name, at] of waypoints)
    if (Math.hypot(...at) < reach) markWaypoint(view, { name, at }, isNamed);
}
