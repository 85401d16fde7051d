// What flies over the ground: the layer of low flights, and the passes of the user's places.

// The least number of flights a day for each colour, from Cynthia Brewer's yellow-orange-brown.
const LOW_CLASSES = [
  [0.1, "#fff7bc90"],
  [1, "#fee391"],
  [5, "#fec44f"],
  [20, "#fe9929"],
  [50, "#cc4c02"],
  [100, "#662506"],
];
const LOW_OPACITY = 0.75;
const PLACE_MARGIN_NM = 4;
let lowLayer;

function makeLowLayer({ size, step, roots }) {
  const perDay = Float32Array.from(
    new Uint16Array(bytesOf(roots).buffer),
    (root) => (root * step) ** 2,
  );
  const pen = new OffscreenCanvas(size, size).getContext("2d");
  pen.globalAlpha = LOW_OPACITY;
  perDay.forEach((flights, cell) => {
    // Rounded, so that exactly one a day is not a hair under it.
    const [, colour] =
      LOW_CLASSES.findLast(([least]) => Number(flights.toPrecision(3)) >= least) ?? [];
    if (!colour) return;
    pen.fillStyle = colour;
    pen.fillRect(cell % size, size - 1 - Math.floor(cell / size), 1, 1);
  });
  return { perDay, image: pen.canvas };
}

function drawLowFlights(view) {
  const { size, cell, ceiling } = data.low;
  const { perDay, image } = (lowLayer ??= makeLowLayer(data.low));
  view.picture(image, size * cell);
  view.valueAt = (...point) => {
    const [column, row] = point.map((nm) => Math.floor(nm / cell + size / 2));
    const flights = column >= 0 && column < size && perDay[row * size + column];
    return (
      flights &&
      `${counted(Number(flights.toPrecision(flights < 10 ? 2 : 3)), "flight")} a day under ${number(ceiling)} ft`
    );
  };
}

function showLowKey() {
  const entries = LOW_CLASSES.map(([least, colour]) => ({
    name: `${least}+`,
    colour: `${colour};opacity:${LOW_OPACITY}`,
  }));
  for (const key of $$(".low-key")) key.append(...colourKey(entries).children);
}

function showPlaces() {
  $$("[data-place]").forEach((element, k) => {
    const place = data.places[k];
    const [map, hours, crossings] = element.children;
    if (crossings) element.after(crossingsKey(place));
    const margins = [-1, 1].map((side) => side * (PLACE_MARGIN_NM + place.within));
    const points = [...place.points, ...place.lines.flat(), ...place.rings.flat()];
    const around = points.flatMap(([x, y]) => margins.map((margin) => [x + margin, y + margin]));
    const view = new PlanView(map, chart, (view) => drawPlace(view, place), {
      title: `Map of ${place.name}`,
      around,
    });
    keepDrawn(() => {
      view.draw();
      drawHours(hours, "Passes (a day)", place.hours.map((passes) => passes ?? NaN), DARK);
      if (crossings) drawCrossings(crossings, place);
    });
  });
}

function drawPlace(view, { points, lines, rings, within }) {
  if (data.low) drawLowFlights(view);
  for (const line of [...lines, ...rings]) view.line(line, { colour: INK, width: 2, cased: true });
  for (const point of points)
    view.circle(point, within * view.scale, { fill: "none", stroke: INK, "stroke-width": 2 });
  if (!lines.length) return;
  view.circle(lines[0][0], 4, { fill: INK });
  view.labels.add({
    text: "0 NM",
    anchors: [view.toPixels(lines[0][0])],
    gaps: [8],
    kind: "strong",
  });
}

function crossingsKey({ dots }) {
  const crossing = Map.groupBy(dots, (dot) => flowsByName.get(dot.flow)?.family);
  const busiest = [...crossing].sort(([, a], [, b]) => b.length - a.length);
  return colourKey(busiest.map(([family]) => family ?? { name: "in no flow", colour: GREY }));
}

function drawCrossings(element, { dots, length }) {
  const yAxis = {
    title: "Height above the airport (ft)",
    values: dots.map((dot) => dot.height_ft),
  };
  const plot = axes(
    element,
    PROFILE_HEIGHT,
    { title: "Offset along the line (NM)", values: [0, length] },
    yAxis,
  );
  for (const [flow, own] of Map.groupBy(dots, (dot) => flowsByName.get(dot.flow))) {
    const [offsets, heights] = ["offset_nm", "height_ft"].map((column) =>
      own.map((dot) => dot[column]),
    );
    const names = own.map(({ name }) => (flow ? `${name}, ${flow.name}` : name));
    plot.dots(offsets, heights, flow?.colour ?? GREY, 4, dimmed(flow) ? 0.1 : 0.6, names);
  }
}
