// Charts with two axes.

/**
 * Draw axes into an element, and return the means to draw on them. An axis has a `title` with its
 * unit and the `values` to span. It starts at zero unless `free`, and may be `reversed` or `log`.
 */
function axes(element, height, xAxis, yAxis) {
  const width = element.clientWidth;
  const frame = { left: 44, right: width - 10, top: 22, bottom: height - 32 };
  const x = scaleOf(xAxis, frame.left, frame.right, 42);
  const y = scaleOf(yAxis, frame.bottom, frame.top, 24);
  const text = (words, left, top, anchor, kind = "soft") =>
    svg("text", { x: left, y: top, "text-anchor": anchor, class: kind }, words);
  const title = `${yAxis.title} against ${xAxis.title}`;
  const root = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    x.ticks.flatMap((tick) => [
      svg("path", { d: `M${x(tick)} ${frame.top}V${frame.bottom}`, class: "grid" }),
      text(number(tick), x(tick), frame.bottom + 13, "middle"),
    ]),
    y.ticks.flatMap((tick) => [
      svg("path", { d: `M${frame.left} ${y(tick)}H${frame.right}`, class: "grid" }),
      text(number(tick), frame.left - 5, y(tick) + 4, "end"),
    ]),
    text(xAxis.title, (frame.left + frame.right) / 2, height - 4, "middle", "soft axis"),
    text(yAxis.title, 0, 11, "start", "heading axis"),
  );
  element.replaceChildren(root);

  const pixels = (xs, ys) =>
    xs.map((value, i) => [x(value), y(ys[i])]).filter(([, top]) => Number.isFinite(top));
  return {
    line(xs, ys, colour, lineWidth = 2) {
      const d = pathThrough(pixels(xs, ys));
      root.append(svg("path", { d, fill: "none", stroke: colour, "stroke-width": lineWidth }));
    },
    band(xs, lows, highs, colour) {
      const d = pathThrough([...pixels(xs, lows), ...pixels(xs, highs).reverse()]);
      root.append(svg("path", { d, fill: colour, opacity: 0.22 }));
    },
    dots(xs, ys, colour, size, opacity = 1) {
      const d = pixels(xs, ys).map((pixel) => `${pathThrough([pixel])}h0`).join("");
      const pen = { stroke: colour, "stroke-width": size, "stroke-linecap": "round" };
      root.append(svg("path", { d, opacity, ...pen }));
    },
  };
}

function scaleOf({ values, free, reversed, log }, from, to, tickSpacingPx) {
  const warp = log ? Math.log10 : (value) => value;
  const known = values.map(warp).filter(Number.isFinite);
  if (!(free || log) || !known.length) known.push(0);
  let [low, high] = [Math.min(...known), Math.max(...known)];
  if (high === low) high += 1;
  const step = Math.max(roundStep(((high - low) * tickSpacingPx) / Math.abs(to - from)), log ? 1 : 0);
  const room = 0.03 * (high - low);
  [low, high] = [low === 0 && !free && !log ? 0 : low - room, high + room];
  if (log) [low, high] = [Math.floor(low), Math.max(high, Math.floor(low) + 1)];
  if (reversed) [from, to] = [to, from];
  const scale = (value) => from + ((warp(value) - low) / (high - low)) * (to - from);
  scale.ticks = [];
  for (let k = Math.ceil(low / step); k * step <= high; k++) {
    scale.ticks.push(log ? 10 ** (k * step) : k * step + 0);
  }
  return scale;
}

/** Flights read from left to right, so an arrival's distance counts down. */
const distanceAxis = (movement, values) => ({
  title: movement === "arrival" ? "Distance to go (NM)" : "Distance flown (NM)",
  reversed: movement === "arrival",
  values,
});

function drawProfile(plot, distances, [low, median, high], colour) {
  plot.band(distances, low, high, colour);
  plot.line(distances, median, colour);
}
