// The maps of flows.

const CLEAR_PX = 22;
const RIVAL = 0.05; // of a line's flights: with fewer, a line beside it cannot be taken for it
const RARE = 0.005; // of a configuration's arrivals, or departures
const FEW_TRACKS = 100;
const LEAST_DRAWN = 3; // flights of a flow in a configuration; fewer are strays at a change of runway

const layerIsOn = (name) => $(`.controls [name=${name}]`)?.checked;

const isInScene = (i) =>
  scene === data.scenes.at(-1) || data.sample.configuration[i] === scene.name;

function targetOf(choice) {
  const here = flightsIn(scene, choice);
  const words = [
    choice.flows.length > 1
      ? `${choice.name}, a family of ${choice.flows.length} flows`
      : choice.name,
    shareWords(choice),
    here < choice.flights && `${number(here)} in this configuration`,
  ];
  return { tip: words.filter(Boolean).join("\n"), pick: () => toggle(choice) };
}

/** Return what a click on a flow chooses: first its family, and then the flow itself. */
const levelOf = (flow) =>
  flow.family.flows.length > 1 && (layerIsOn("flows") || flow.family === chosen?.family)
    ? flow
    : flow.family;

/** Return, for each flow and for outliers (undefined), the items with that label and movement. */
function byFlow(items, labels, movement, isWanted = () => true) {
  const groups = new Map([[undefined, []]]);
  labels.flow.forEach((place, i) => {
    if (Boolean(labels.arriving[i]) !== (movement === "arrival") || !isWanted(i)) return;
    const flow = flows[place];
    if (!groups.has(flow)) groups.set(flow, []);
    groups.get(flow).push(items[i]);
  });
  return groups;
}

const opacityFor = (count, strength = 6) => clamp(strength / count ** 0.65, 0.07, 0.7);

/** Draw the tracks of each flow, the more faintly the more they are, and the chosen flow's last. */
function drawTracks(view, groups, shown = () => true) {
  const width = [...groups.values()].flat().length < FEW_TRACKS ? 1 : 0.5;
  for (const [flow, own] of [...groups].sort(([a], [b]) => isChosen(a) - isChosen(b))) {
    if (!shown(flow)) continue;
    const opacity = opacityFor(own.length, isChosen(flow) ? 9 : 6);
    if (dimmed(flow)) view.tracks(own, "#c9cfd8", opacity / 2);
    else view.tracks(own, flow?.colour ?? (flows.length ? GREY : INK), opacity, width);
  }
}

function drawCentreLine(view, flow, options) {
  const { colour, dash } = flow;
  const look = { colour, dash, width: 2.2, cased: true, arrows: [0.15, 0.5, 0.85] };
  return view.line(flow.line, { ...look, name: flow.name, ...options });
}

function drawFlows(view, shown, withCorridors) {
  const most = Math.max(...shown.map((flow) => flightsIn(scene, flow)));
  // Busy flows go on top, so that the picture is of what most flights do.
  const ordered = shown.toSorted(
    (a, b) => isChosen(a) - isChosen(b) || flightsIn(scene, a) - flightsIn(scene, b),
  );
  for (const flow of ordered.filter((flow) => (chosen ? isChosen(flow) : withCorridors))) {
    view.area(flow.corridor, flow.colour, chosen ? 0.16 : 0.08);
  }
  const widthOf = (flow) => 1 + 3.6 * Math.sqrt(flightsIn(scene, flow) / most);
  for (const flow of ordered.filter((flow) => !dimmed(flow))) {
    view.line(flow.line, { colour: "#fff", width: widthOf(flow) + 2, opacity: 0.85 });
  }
  const lines = ordered.map((flow) =>
    drawCentreLine(view, flow, {
      width: widthOf(flow),
      cased: false,
      opacity: dimmed(flow) ? 0.25 : 1,
      faint: dimmed(flow),
      arrows: flow.movement === "arrival" ? [0.1, 0.45] : [0.55, 0.97],
      target: targetOf(levelOf(flow)),
    }),
  );
  for (const choice of new Set(ordered.filter((flow) => !dimmed(flow)).map(levelOf))) {
    const busiest = ordered.findLastIndex((flow) => choice.flows.includes(flow));
    const isRival = (flow) =>
      !choice.flows.includes(flow) && flightsIn(scene, flow) > RIVAL * flightsIn(scene, choice);
    const others = lines.filter((_, k) => isRival(ordered[k])).flat();
    nameLine(view, choice, lines[busiest], others);
  }
}

function nameLine(view, choice, line, others) {
  const count = flightsIn(scene, choice);
  // On a small map, the title stands in for the ARR or DEP of each name, and the key for its count.
  const isNarrow = view.width * view.zoom < SMALL_PX;
  const flown = choice.flows.filter((flow) => flightsIn(scene, flow));
  const members = choice.flows.length > 1 ? ` in ${counted(flown.length, "flow")}` : "";
  view.labels.add({
    text: isNarrow
      ? choice.name.replace(/^(ARR|DEP) /, "")
      : `${choice.name}\n${counted(count, "flight")}${members}`,
    anchors: whereAlone(choice.movement === "arrival" ? line : line.toReversed(), others),
    gaps: [8, 20, 36, 56],
    colour: choice.colour,
    dash: choice.dash,
    kind: members ? "boxed family" : "boxed",
    rank: count,
    target: targetOf(choice),
  });
}

/** Return places for a line's label, cheapest where no other line is near and then outermost. */
function whereAlone(inwards, others) {
  const stride = Math.ceil(inwards.length / 50);
  return inwards
    .filter((_, i) => i % stride === 0)
    .map(([x, y], i) => {
      let clear = CLEAR_PX ** 2;
      for (const other of others)
        clear = Math.min(clear, (other[0] - x) ** 2 + (other[1] - y) ** 2);
      return [x, y, 60 * (1 - Math.sqrt(clear) / CLEAR_PX) ** 2 + i / 5];
    });
}

const swatch = ({ colour, dash }) =>
  svg(
    "svg",
    { class: "swatch", viewBox: "0 0 22 6", "aria-hidden": true },
    svg("path", { d: "M0 3H22", stroke: colour, "stroke-dasharray": dash }),
  );

/** List what a map draws, with counts that add up, since a label is left out where it has no room. */
function drawKey(element, shown, total) {
  const byCount = (a, b) => flightsIn(scene, b) - flightsIn(scene, a);
  const listed = [...new Set(shown.map((flow) => flow.family))].sort(byCount);
  const entry = (choice) =>
    html(
      "button",
      {
        value: choice.key,
        class: choice.family === choice ? null : "member",
        "aria-pressed": choice === chosen,
        onclick: () => toggle(choice),
      },
      swatch(choice),
      html(
        "span",
        { class: choice.flows.length > 1 ? "family" : null },
        choice.name.replace(`${choice.family.name} `, "… "),
      ),
      html("b", {}, number(flightsIn(scene, choice))),
    );
  const members = (family) =>
    family.flows.filter((flow) => levelOf(flow) === flow && flightsIn(scene, flow));
  const rest = total - sum(listed.map((family) => flightsIn(scene, family)));
  const focused = element.contains(document.activeElement) && document.activeElement.value;
  const others = html(
    "div",
    {},
    swatch({ colour: GREY }),
    html("span", {}, "Others"),
    html("b", {}, number(rest)),
  );
  const entries = listed.flatMap((family) => [family, ...members(family).sort(byCount)]).map(entry);
  element.replaceChildren(...entries, ...(rest && listed.length ? [others] : []));
  entries.find(({ value }) => value === focused)?.focus();
}

/** A rare flow has a line only as the busiest of a family that is not rare, or when asked for. */
function isDrawn(flow) {
  const count = flightsIn(scene, flow);
  if (count < (isChosen(flow) ? 1 : Math.min(LEAST_DRAWN, flow.flights))) return false;
  if (layerIsOn("flows") || flow.family === chosen?.family) return true;
  const isBusiest = flow.family.flows.every((other) => flightsIn(scene, other) <= count);
  return flightsIn(scene, isBusiest ? flow.family : flow) >= RARE * scene.totals[flow.movement];
}

function showFlowMaps() {
  const drawers = $$("[data-flows]").map((element) => {
    const movement = element.dataset.flows;
    const shown = () => flows.filter((flow) => flow.movement === movement && isDrawn(flow));
    const paint = (view) => {
      const groups = byFlow(tracks, data.sample, movement, isInScene);
      if (layerIsOn("low")) drawLowFlights(view);
      else drawTracks(view, groups, (flow) => layerIsOn(flow ? "tracks" : "outliers"));
      drawFlows(view, shown(), layerIsOn("corridors") && !layerIsOn("low"));
      if (layerIsOn("procedures")) drawProcedures(view, movement);
    };
    const options = {
      title: `Map of ${movement} flows`,
      zoomable: true,
      onMiss: () => choose(null),
    };
    const view = new PlanView(element, chart, paint, options);
    return () => {
      view.draw();
      drawKey(element.nextElementSibling, shown(), scene.totals[movement]);
    };
  });
  const draw = () => drawers.forEach((each) => each());
  for (const box of $$(".controls input")) box.onchange = draw;
  keepDrawn(draw);
}
