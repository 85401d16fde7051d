// What every map shows: water, towns, range rings, north, airports, runways, and the user's own features.

const RING_SPACING_PX = 55;
const NAMED_RUNWAY_PX = 22;
const TOWN_SPACING_PX = 54;
const CITIES = 2; // the largest towns, which stand out
const AIRFIELD_NM = 0.6; // land is drawn this wide along a runway, which a coarse coast may miss

const outlines = (view, lines, end = "") =>
  lines.map((line) => pathThrough(line.map(view.toPixels)) + end).join("");

/** Draw what lies under the traffic. */
function drawGround(view) {
  const { water, rivers, runways, own } = view.chart;
  const airfield = outlines(
    view,
    runways.map(({ line }) => line),
  );
  view.ground.replaceChildren(
    svg("path", { d: outlines(view, rivers), class: "river" }),
    svg("path", { d: outlines(view, water, "Z"), class: "water" }),
    svg("path", { d: airfield, class: "airfield", "stroke-width": AIRFIELD_NM * view.scale }),
    ...own.flatMap(({ lines, rings }) => [
      svg("path", { d: outlines(view, rings, "Z"), class: "own area" }),
      svg("path", { d: outlines(view, lines), class: "own" }),
    ]),
  );
}

/** Name each town that has no larger one near it at this scale, and the user's features. */
function namePlaces(view) {
  view.chart.towns.forEach(({ name, at, alone }, place) => {
    if (alone * view.scale < TOWN_SPACING_PX) return;
    const label = { text: name, anchors: [view.toPixels(at)], gaps: [3] };
    view.labels.add({
      ...label,
      kind: place < CITIES ? "town strong" : "town",
      dot: true,
      rank: -2 - place,
    });
  });
  for (const { name, at, points } of view.chart.own) {
    for (const point of points) view.circle(point, 3, { class: "own" });
    if (name)
      view.labels.add({ text: name, anchors: [view.toPixels(at)], gaps: [5, 16], kind: "own" });
  }
}

/** Mark each neighbouring airport as a chart does, with a ring and four ticks. */
function markNeighbours(view) {
  for (const { code, name, at } of view.isSmall && !view.zoomable ? [] : view.chart.neighbours) {
    const [x, y] = view.toPixels(at);
    const ticks = `M${x - 6} ${y}h12M${x} ${y - 6}v12`;
    view.svg.append(svg("path", { d: ticks, class: "neighbour" }));
    view.circle(at, 3.5, { class: "neighbour" });
    view.targets.push({ tip: `${name} (${code})`, pixels: [[x, y]] });
    view.labels.boxes.push([x - 3, y - 3, x + 3, y + 3]);
    const label = { text: code, anchors: [[x, y]], gaps: [6, 13], rank: -0.6 };
    view.labels.add({ ...label, kind: "neighbour strong" });
  }
}

function drawRings(view) {
  const { radius } = view.chart;
  const step = roundStep(RING_SPACING_PX / view.scale);
  const ranges = [];
  for (let k = 1; (k + 0.4) * step < radius; k++) ranges.push(k * step);
  for (const range of [...ranges, radius]) {
    view.circle([0, 0], range * view.scale, { class: range === radius ? "ring edge" : "ring" });
    // Ranges read along one bearing unless something is in the way.
    const anchors = Array.from({ length: 36 }, (_, k) => {
      const bearing = Math.PI + ((k % 2 ? 1 : -1) * Math.ceil(k / 2) * Math.PI) / 18;
      return [...view.toPixels([range * Math.sin(bearing), range * Math.cos(bearing)]), k / 8];
    });
    const text = `${Number(range.toPrecision(3))} NM`;
    view.labels.add({ text, anchors, gaps: [0], kind: "soft", rank: -1 });
  }
}

function drawCorners(view) {
  const corner = (text, y) => {
    const box = [4, y, 8 + textWidth(text), y + 14];
    view.svg.append(labelElement({ text, kind: "soft" }, { box, x: 0, y, gap: 0 }));
    view.labels.boxes.push(box);
  };
  corner("↑ N", 4);
  if (view.chart.simulated) corner("Simulated", view.height - 18);
  if (view.zoomable)
    view.labels.boxes.push([view.width - 36, view.height - 68, Infinity, Infinity]);
}

function drawLandmarks(view) {
  const { runways, waypoints } = view.chart;
  namePlaces(view);
  markNeighbours(view);
  if (!runways.length) view.circle([0, 0], 3, { fill: "#000" });
  for (const { name, line, inferred } of runways) {
    const [start, end] = line.map(view.toPixels);
    const length = Math.hypot(end[0] - start[0], end[1] - start[1]);
    const width = clamp(length / 10, 1.6, 4);
    const pen = { class: `runway ${inferred ? "inferred" : ""}`, "stroke-width": width };
    view.svg.append(svg("path", { d: pathThrough([start, end]), ...pen }));
    view.labels.avoid(alongLine([start, end], CELL_PX));
    if (length > NAMED_RUNWAY_PX) {
      // Before the threshold, and to its own side of a parallel runway.
      const [dx, dy] = [0, 1].map((axis) => (end[axis] - start[axis]) / length);
      const sides = { L: [-1], R: [1] }[name.at(-1)] ?? [0, 1, -1];
      const anchors = sides.flatMap((side) =>
        [16, 26].flatMap((back) =>
          [12, 22].map((aside) => [
            start[0] - back * dx - side * aside * dy,
            start[1] - back * dy + side * aside * dx,
            (back + aside) / 4,
          ]),
        ),
      );
      view.labels.add({ text: name, anchors, gaps: [0], kind: "strong", rank: -0.5 });
    }
  }
  for (const waypoint of view.isSmall && !view.zoomable ? [] : waypoints)
    markWaypoint(view, waypoint, !view.isSmall);
}

function markWaypoint(view, { name, at }, isNamed) {
  const [x, y] = view.toPixels(at);
  view.svg.append(svg("path", { d: `M${x} ${y - 4}l3.5 6.5h-7z`, class: "waypoint" }));
  if (isNamed) view.labels.add({ text: name, anchors: [[x, y]], kind: "soft", rank: -0.7 });
}
