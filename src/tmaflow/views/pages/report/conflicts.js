// Where traffic flies level, and where arrivals, departures and the neighbours' traffic cross.

const LARGEST_PLACE_PX = 20;
const NEIGHBOUR_COLOUR = "#6d7480";

const familyNamed = (name) => byKey(`family:${name}`);
const feet = (altitude) => `${number(altitude)} ft`;
const isAside = (...names) => chosen !== null && !names.includes(chosen.family.name);

function showConflicts() {
  const maps = [
    ["level", drawLevelFlight, "Map of level flight"],
    ["crossings", drawCrossingFamilies, "Map of arrivals, departures and their crossings"],
  ];
  for (const [kind, paint, title] of maps) {
    const element = $(`[data-conflicts=${kind}]`);
    if (!element) continue;
    const options = { title, zoomable: true, onMiss: () => choose(null) };
    const view = new PlanView(element, chart, paint, options);
    keepDrawn(() => view.draw());
  }
}

function drawLevelFlight(view) {
  const { dots, places } = data.conflicts;
  for (const [name, own] of Map.groupBy(dots, (dot) => dot.family)) {
    const points = own.map((dot) => dot.at);
    view.dots(points, familyNamed(name)?.colour ?? GREY, isAside(name) ? 0.06 : 0.4);
  }
  places.forEach((place, k) => {
    const family = familyNamed(place.family);
    const radius = LARGEST_PLACE_PX * Math.sqrt(place.level_total_s / places[0].level_total_s);
    const target = {
      tip: `${place.family}\n${counted(place.flights, "flight")} level at ${feet(place.altitude_ft)}\n${percent(place.share)} of all ${place.movement}s' level time`,
      pick: family && (() => toggle(family)),
      pixels: [view.toPixels(place.at)],
    };
    const look = { fill: "none", stroke: INK, "stroke-width": 1.5, class: "level" };
    view.circle(place.at, radius, { ...look, opacity: isAside(place.family) ? 0.2 : 1 });
    view.targets.push(target);
    if (isAside(place.family)) return;
    view.labels.add({
      text: `No. ${k + 1}${view.isSmall ? "" : `, ${place.family}`}\n${feet(place.altitude_ft)}`,
      anchors: target.pixels,
      gaps: [radius + 6, radius + 24, radius + 48],
      kind: "boxed",
      colour: family?.colour ?? GREY,
      rank: places.length - k,
      target,
    });
  });
}

function drawCrossingFamilies(view) {
  view.tracks(neighbourTracks, NEIGHBOUR_COLOUR, opacityFor(neighbourTracks.length));
  for (const movement of MOVEMENTS) {
    const own = [...byFlow(tracks, data.sample, movement, isInScene).values()].flat();
    view.tracks(own, COLOURS[movement], opacityFor(own.length) / (chosen ? 2 : 1));
  }
  for (const flow of chosen?.flows ?? []) drawCentreLine(view, flow, { colour: INK, dash: null });
  const isFlown = (name) => familyNamed(name) && flightsIn(scene, familyNamed(name)) >= LEAST_DRAWN;
  data.conflicts.crossings.forEach((crossing, k) => {
    const { upper, lower, at, gap_ft_median, gap_ft_p10 } = crossing;
    if (isAside(upper, lower) || !isFlown(upper) || !isFlown(lower)) return;
    const isListed = k < data.conflicts.listed;
    const pixels = [view.toPixels(at)];
    const target = { tip: `${upper} ${gap_ft_p10 < 0 ? "and" : "over"} ${lower}\nMedian gap: ${feet(gap_ft_median)}`, pixels };
    view.circle(at, isListed ? 5 : 3, { fill: "#fff", stroke: INK, class: "crossing" });
    view.targets.push(target);
    if (!isListed && !chosen) return;
    view.labels.add({
      text: `${isListed ? `No. ${k + 1}\n` : ""}${feet(gap_ft_median)}`,
      anchors: pixels,
      gaps: [8, 22, 40],
      kind: "boxed",
      colour: INK,
      rank: 1 + 1 / (1 + k),
      target,
    });
  });
}
