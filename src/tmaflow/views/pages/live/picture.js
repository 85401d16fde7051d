// The live map: routes by their current use, aircraft, and the chosen aircraft's ways on.

const NM_M = 1852;
const PALE = { arrival: "#9cc7e2", departure: "#f0bf99" };
const TRAIL_POINTS = 8;
const WAY_LABELS = 4;
const MOST_LABELS = 150;

const inNm = ([x, y]) => [x / NM_M, y / NM_M];
const colourOf = (aircraft) => (isFlying(aircraft) && COLOURS[aircraft.movement]) || GREY;
const isFlying = ({ status }) => status === "flying";
const isAstray = (aircraft) => aircraft.astray && isFlying(aircraft);

function paintTraffic(view, state, chosen, ways) {
  const routes = state.routes.map((route) => ({
    ...route,
    route: route.id,
    line: route.line.map(inNm),
  }));
  drawRoutes(
    view,
    routes,
    (route) => route.recent,
    ({ name, movement, recent, in_use }) => ({
      colour: in_use ? PALE[movement] : "#c3c9d2",
      dash: in_use ? null : "5 4",
      faint: true,
      arrows: [], // they would pass for aircraft
      target: {
        tip: `${capital(movement)} route ${name}\n${counted(recent, "flight")} in the last hour`,
      },
    }),
  );
  if (chosen && ways) paintWaysOn(view, chosen, ways, routes);
  let labelled = 0;
  // The airport's own traffic gets labels first.
  const order = (aircraft) => (aircraft === chosen ? 2 : Number(colourOf(aircraft) !== GREY));
  for (const aircraft of state.aircraft.toSorted((a, b) => order(b) - order(a))) {
    const pixel = view.toPixels(inNm([aircraft.x, aircraft.y]));
    if (aircraft.status === "outside" || !view.labels.holds([...pixel, ...pixel])) continue;
    const target = { tip: describe(aircraft).join("\n"), pick: () => choose(aircraft.id) };
    paintAircraft(view, aircraft, pixel, aircraft === chosen);
    view.targets.push({ ...target, pixels: [pixel] });
    if (labelled++ >= MOST_LABELS) continue;
    view.labels.add({
      text: dataBlock(aircraft, aircraft === chosen || !view.isSmall),
      anchors: [pixel],
      gaps: [12, 24],
      needed: true,
      colour: colourOf(aircraft),
      kind: ["soft", "", "boxed strong"][order(aircraft)],
      rank: 10 * order(aircraft),
      target,
    });
  }
}

function dataBlock(aircraft, full) {
  const { label, altitude_ft, groundspeed_kt, silent_s } = aircraft;
  if (!full) return label;
  if (!isFlying(aircraft)) return `${label}\nheard ${Math.round(silent_s)} s ago`;
  const hundreds = Math.max(Math.round(altitude_ft / 100), 0);
  const level = altitude_ft === null ? "–" : String(hundreds).padStart(3, "0");
  return `${label}\n${level} ${groundspeed_kt === null ? "–" : Math.round(groundspeed_kt)}`;
}

function paintAircraft(view, aircraft, [x, y], isChosen) {
  const colour = colourOf(aircraft);
  const trail = [
    ...aircraft.trail.slice(isChosen ? 0 : -TRAIL_POINTS),
    [aircraft.x, aircraft.y],
  ].map(inNm);
  view.line(trail, { colour, width: isChosen ? 2 : 1.2, opacity: 0.8 });
  if (isAstray(aircraft)) view.circle(trail.at(-1), 9, { fill: "none", stroke: INK, class: "lost" });
  view.svg.append(
    svg("polygon", {
      class: `aircraft ${aircraft.status}`,
      points: aircraft.track_deg === null ? "-3,-3 3,-3 3,3 -3,3" : "0,-6.5 4.5,5 0,2.5 -4.5,5",
      transform: `translate(${x} ${y}) rotate(${aircraft.track_deg ?? 0}) scale(${isChosen ? 1.4 : 1})`,
      fill: aircraft.movement in COLOURS ? colour : "#fff",
      stroke: aircraft.movement in COLOURS ? "#fff" : colour,
    }),
  );
  view.labels.boxes.push([x - 4, y - 4, x + 4, y + 4]);
}

function paintWaysOn(view, aircraft, ways, routes) {
  const colour = colourOf(aircraft);
  const chances = new Map(ways.next_routes.map(({ route, probability }) => [route, probability]));
  const flown = routes.find((route) => route.id === ways.route);
  if (flown) view.line(flown.line, { colour, width: 2.5, opacity: 0.7 });
  const next = routes.filter((route) => chances.has(route.id));
  drawRoutes(
    view,
    next,
    (route) => chances.get(route.id),
    ({ id, name }) => ({
      colour,
      opacity: 0.75,
      arrows: [],
      label: `${capital(name)}: ${percent(chances.get(id))}`,
      rank: 15,
    }),
  );

  const place = ({ x, y }) => inNm([x, y]);
  const { way } = ways;
  view.line([aircraft, ...way].map(place), { colour: INK, dash: "4 3", name: "ahead" });
  for (const point of ways.path) {
    view.circle(place(point), (point.radius_m / NM_M) * view.scale, { fill: INK, opacity: 0.08 });
  }
  // Counted back from the end, so that the threshold or the edge is always among them.
  const stride = Math.max(Math.ceil(way.length / WAY_LABELS), 3);
  for (let i = way.length - 1; i > 0; i -= stride) {
    const { timestamp, altitude_ft } = way[i];
    const when = clock.minute(secondsOf(timestamp));
    const height =
      altitude_ft === null
        ? ""
        : `, ${number(100 * Math.max(Math.round(altitude_ft / 100), 0))} ft`;
    view.circle(place(way[i]), 2.5, { fill: INK });
    view.labels.add({
      text: when + height,
      anchors: [view.toPixels(place(way[i]))],
      gaps: [7, 18],
      rank: 12,
    });
  }
}
