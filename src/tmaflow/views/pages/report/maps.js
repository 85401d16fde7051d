// The maps of flows and of routes.

const CLEAR_PX = 22;
const FEW_TRACKS = 100;

const flowTarget = (flow) => ({
  tip: `${flow.flow}\n${counted(flow.flights, "flight")}, ${percent(flow.share)} of ${flow.movement}s`,
  pick: () => toggle(flow),
});

/** Return, for each flow and for outliers (undefined), the items with that label and movement. */
function byFlow(items, labels, movement) {
  const groups = new Map([[undefined, []]]);
  labels.flow.forEach((place, i) => {
    if (Boolean(labels.arriving[i]) !== (movement === "arrival")) return;
    const flow = data.flows[place];
    if (!groups.has(flow)) groups.set(flow, []);
    groups.get(flow).push(items[i]);
  });
  return groups;
}

/** Draw the tracks of each flow, the more faintly the more they are, and the chosen flow's last. */
function drawTracks(view, groups, shown = () => true) {
  const width = [...groups.values()].flat().length < FEW_TRACKS ? 1 : 0.5;
  for (const [flow, own] of [...groups].sort(([a], [b]) => (a === chosen) - (b === chosen))) {
    if (!shown(flow)) continue;
    const opacity = clamp((flow === chosen ? 9 : 6) / own.length ** 0.65, 0.07, 0.7);
    if (dimmed(flow)) view.tracks(own, "#c9cfd8", opacity / 2);
    else view.tracks(own, flow?.colour ?? (data.flows.length ? GREY : INK), opacity, width);
  }
}

function drawCentreLine(view, flow, options) {
  const { colour, dash } = flow;
  const look = { colour, dash, width: 2.2, cased: true, arrows: [0.15, 0.5, 0.85] };
  return view.line(flow.line, { ...look, name: flow.flow, ...options });
}

function drawFlows(view, flows, withCorridors) {
  const most = Math.max(...flows.map((flow) => flow.flights));
  // Thin flows go on top of busy ones, which show from under them.
  const ordered = flows.toSorted((a, b) => (a === chosen) - (b === chosen));
  for (const flow of ordered.filter((flow) => withCorridors && !dimmed(flow))) {
    view.area(flow.corridor, flow.colour, chosen ? 0.2 : 0.1);
  }
  const widthOf = (flow) => 1.4 + 2.6 * Math.sqrt(flow.flights / most);
  for (const flow of ordered) {
    view.line(flow.line, { colour: "#fff", width: widthOf(flow) + 2, opacity: 0.85 });
  }
  const lines = ordered.map((flow) => drawCentreLine(view, flow, {
    width: widthOf(flow),
    cased: flow === chosen,
    opacity: dimmed(flow) ? 0.25 : 1,
    arrows: flow.movement === "arrival" ? [0.12, 0.45] : [0.55, 0.97],
    target: flowTarget(flow),
  }));
  ordered.forEach((flow, k) => {
    const others = lines.filter((_, other) => other !== k).flat();
    view.labels.add({
      // The title over a small map stands in for the ARR or DEP of each name.
      text: view.isSmall ? flow.flow.replace(/^(ARR|DEP) /, "") : flow.flow,
      anchors: whereAlone(flow.movement === "arrival" ? lines[k] : lines[k].toReversed(), others),
      gaps: [8, 20, 36],
      colour: flow.colour,
      dash: flow.dash,
      kind: `boxed ${flow === chosen ? "strong" : ""} ${dimmed(flow) ? "faint" : ""}`,
      rank: flow === chosen ? Infinity : flow.flights,
      target: flowTarget(flow),
    });
  });
}

/** Return places for a line's label, cheapest where no other line is near and then outermost. */
function whereAlone(inwards, others) {
  const stride = Math.ceil(inwards.length / 50);
  return inwards.filter((_, i) => i % stride === 0).map(([x, y], i) => {
    let clear = CLEAR_PX ** 2;
    for (const other of others) clear = Math.min(clear, (other[0] - x) ** 2 + (other[1] - y) ** 2);
    return [x, y, 30 * (1 - Math.sqrt(clear) / CLEAR_PX) ** 2 + i / 5];
  });
}

function showFlowMaps() {
  const layer = (name) => $(`.controls [name=${name}]`).checked;
  const views = $$("[data-flows]").map((element) => {
    const movement = element.dataset.flows;
    const groups = byFlow(tracks, data.sample, movement);
    const paint = (view) => {
      drawTracks(view, groups, (flow) => layer(flow ? "tracks" : "outliers"));
      drawFlows(view, data.flows.filter((flow) => flow.movement === movement), layer("corridors"));
    };
    const options = { title: `Map of ${movement} flows`, zoomable: true, onMiss: () => choose(null) };
    return new PlanView(element, chart, paint, options);
  });
  const draw = () => views.forEach((view) => view.draw());
  for (const box of $$(".controls input")) box.onchange = draw;
  keepDrawn(draw);
}

function showRouteMaps() {
  for (const element of $$("[data-routes]")) {
    const movement = element.dataset.routes;
    const routes = data.routes.filter((route) => route.movement === movement);
    const paint = (view) => {
      if (chosen?.movement === movement) view.area(chosen.corridor, chosen.colour, 0.3);
      drawRoutes(view, routes, (route) => route.flights, routeLook);
    };
    const options = { title: `Map of ${movement} routes`, zoomable: true };
    const view = new PlanView(element, chart, paint, options);
    keepDrawn(() => view.draw());
  }
}

function routeLook({ route, parents, flights, share, in_use }) {
  const of = parents.length ? "at its fork" : "of those that start";
  return {
    colour: in_use ? "#39465a" : "#8d97a5",
    dash: in_use ? null : "6 3",
    label: share < 1 && percent(share),
    target: { tip: `Route ${route}\n${counted(flights, "flight")}, ${percent(share)} ${of}` },
  };
}
