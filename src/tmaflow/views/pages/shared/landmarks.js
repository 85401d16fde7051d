// What every map shows: range rings, north, runways and the user's waypoints.

const RING_SPACING_PX = 42;
const NAMED_RUNWAY_PX = 22;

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
  if (view.zoomable) view.labels.boxes.push([view.width - 36, view.height - 68, Infinity, Infinity]);
}

function drawLandmarks(view) {
  const { runways, waypoints } = view.chart;
  if (!runways.length) view.circle([0, 0], 3, { fill: "#000" });
  for (const { name, line } of runways) {
    const [start, end] = line.map(view.toPixels);
    const length = Math.hypot(end[0] - start[0], end[1] - start[1]);
    const width = clamp(length / 10, 1.6, 4);
    view.svg.append(svg("path", { d: pathThrough([start, end]), class: "runway", "stroke-width": width }));
    if (length > NAMED_RUNWAY_PX) {
      view.labels.add({ text: name, anchors: [start], kind: "strong", rank: -0.5 });
    }
  }
  for (const { name, at } of view.isSmall && !view.zoomable ? [] : waypoints) {
    const [x, y] = view.toPixels(at);
    view.svg.append(svg("path", { d: `M${x} ${y - 4}l3.5 6.5h-7z`, class: "waypoint" }));
    if (!view.isSmall) view.labels.add({ text: name, anchors: [[x, y]], kind: "soft", rank: -0.7 });
  }
}
