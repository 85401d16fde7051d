// The live map: routes by their current use, aircraft, and the chosen aircraft's ways on.

const NM_M = 1852;
const COLOURS = { arrival: "#0072b2", departure: "#d55e00" };
const PALE = { arrival: "#9cc7e2", departure: "#f0bf99" };
const TRAIL_POINTS = 8;
const MOST_LABELS = 150;

const inNm = ([x, y]) => [x / NM_M, y / NM_M];
const colourOf = ({ movement }) => COLOURS[movement] ?? GREY;
const isLost = (aircraft) => aircraft.off_route && aircraft.movement in COLOURS;

function paintTraffic(view, { state, chosenId, ways }, choose) {
  const routes = state.routes.map((route) => ({ ...route, route: route.id, line: route.line.map(inNm) }));
  drawRoutes(view, routes, (route) => route.recent, ({ id, movement, recent, in_use }) => ({
    colour: in_use ? PALE[movement] : "#c3c9d2",
    dash: in_use ? null : "5 4",
    arrows: [], // they would pass for aircraft
    target: { tip: `${capital(movement)} route ${id}\n${counted(recent, "flight")} in the last hour` },
  }));
  const chosen = state.aircraft.find((aircraft) => aircraft.id === chosenId);
  if (chosen && ways) paintWaysOn(view, chosen, ways, routes);
  let labelled = 0;
  // The airport's own traffic gets labels first.
  const order = (aircraft) => (aircraft === chosen ? 2 : Number(aircraft.movement in COLOURS));
  for (const aircraft of state.aircraft.toSorted((a, b) => order(b) - order(a))) {
    const pixel = view.toPixels(inNm([aircraft.x, aircraft.y]));
    if (!view.labels.holds([...pixel, ...pixel])) continue;
    const target = { tip: describe(aircraft).join("\n"), pick: () => choose(aircraft.id) };
    paintAircraft(view, aircraft, pixel, aircraft === chosen);
    view.targets.push({ ...target, pixels: [pixel] });
    if (labelled++ >= MOST_LABELS) continue;
    view.labels.add({
      text: dataBlock(aircraft, aircraft === chosen || !view.isSmall),
      anchors: [pixel],
      gaps: [12, 24],
      colour: colourOf(aircraft),
      kind: ["soft", "", "boxed strong"][order(aircraft)],
      rank: 10 * order(aircraft),
      target,
    });
  }
}

function dataBlock({ label, altitude_ft, groundspeed_kt }, full) {
  if (!full) return label;
  const hundreds = Math.max(Math.round(altitude_ft / 100), 0);
  const level = altitude_ft === null ? "–" : String(hundreds).padStart(3, "0");
  return `${label}\n${level} ${groundspeed_kt === null ? "–" : Math.round(groundspeed_kt)}`;
}

function paintAircraft(view, aircraft, [x, y], isChosen) {
  const colour = colourOf(aircraft);
  const trail = [...aircraft.trail.slice(isChosen ? 0 : -TRAIL_POINTS), [aircraft.x, aircraft.y]].map(inNm);
  view.line(trail, { colour, width: isChosen ? 2 : 1.2, opacity: 0.8 });
  if (isLost(aircraft)) view.circle(trail.at(-1), 9, { fill: "none", stroke: INK, class: "lost" });
  view.svg.append(svg("polygon", {
    class: "aircraft",
    points: aircraft.track_deg === null ? "-3,-3 3,-3 3,3 -3,3" : "0,-6.5 4.5,5 0,2.5 -4.5,5",
    transform: `translate(${x} ${y}) rotate(${aircraft.track_deg ?? 0}) scale(${isChosen ? 1.4 : 1})`,
    fill: aircraft.movement in COLOURS ? colour : "#fff",
    stroke: aircraft.movement in COLOURS ? "#fff" : colour,
  }));
  view.labels.boxes.push([x - 4, y - 4, x + 4, y + 4]);
}

function paintWaysOn(view, aircraft, ways, routes) {
  const colour = colourOf(aircraft);
  const chances = new Map(ways.next_routes.map(({ route, probability }) => [route, probability]));
  const flown = routes.find((route) => route.id === ways.route);
  if (flown) view.line(flown.line, { colour, width: 2.5, opacity: 0.7 });
  const next = routes.filter((route) => chances.has(route.id));
  drawRoutes(view, next, (route) => chances.get(route.id), ({ id }) => ({
    colour,
    opacity: 0.75,
    arrows: [],
    label: `Route ${id}: ${percent(chances.get(id))}`,
    rank: 15,
  }));

  const ahead = ways.path.map(({ x, y }) => inNm([x, y]));
  view.line([inNm([aircraft.x, aircraft.y]), ...ahead], { colour: INK, dash: "3 3", name: "ahead" });
  ways.path.forEach(({ seconds, radius_m }, i) => {
    view.circle(ahead[i], (radius_m / NM_M) * view.scale, { fill: INK, opacity: 0.08 });
    view.circle(ahead[i], 2.5, { fill: INK });
    view.labels.add({ text: `+${seconds} s`, anchors: [view.toPixels(ahead[i])], rank: 12 });
  });
}
