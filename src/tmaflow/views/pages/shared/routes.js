// The route tree on a map.

/**
 * Draw routes, each wider for its weight. `lookOf(route)` gives options of `PlanView.line`, and
 * may add a `label` and its `rank`.
 */
function drawRoutes(view, routes, weightOf, lookOf) {
  const most = Math.max(...routes.map(weightOf), 1e-9);
  for (const route of routes.toSorted((a, b) => weightOf(a) - weightOf(b))) {
    const { label, rank = 1, ...look } = lookOf(route);
    const width = 1 + 4 * Math.sqrt(weightOf(route) / most);
    const along = view.line(route.line, { width, arrows: [0.6], name: route.route, ...look });
    view.circle(route.line[0], 1 + width / 2, { fill: "#fff", stroke: look.colour });
    if (!label) continue;
    // A share belongs near its fork, but far enough along for the branches to have parted.
    const best = Math.min(12, along.length / 2);
    const anchors = along.slice(0, 60).map(([x, y], i) => [x, y, Math.abs(i - best) / 2]);
    const { colour, target } = look;
    const placing = { anchors, gaps: [7, 16], rank: rank + weightOf(route) / most };
    view.labels.add({ text: label, kind: "boxed", colour, target, ...placing });
  }
}
