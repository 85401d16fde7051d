// Charts with two axes.

const COLUMN_BIAS = 30;

/**
 * Draw axes into an element, and return the means to draw on them. An axis has a `title` with its
 * unit and the `values` to span. It starts at zero unless `free`, and may be `reversed` or `log`,
 * or have `ticks` and a way to `write` them. Whatever is drawn gives its values to the mouse and to a tap.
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
      text((xAxis.write ?? number)(tick), x(tick), frame.bottom + 13, "middle"),
    ]),
    y.ticks.flatMap((tick) => [
      svg("path", { d: `M${frame.left} ${y(tick)}H${frame.right}`, class: "grid" }),
      text(number(tick), frame.left - 5, y(tick) + 4, "end"),
    ]),
    text(xAxis.title, (frame.left + frame.right) / 2, height - 4, "middle", "soft axis"),
    text(yAxis.title, 0, 11, "start", "heading axis"),
  );
  element.replaceChildren(root);

  const readings = [];
  giveReadings(root, readings);
  const pixels = (xs, ys) =>
    xs.map((value, i) => [x(value), y(ys[i])]).filter(([, top]) => Number.isFinite(top));
  const note = (xs, ys, wordsOf, byColumn) =>
    xs.forEach((value, i) => {
      if (Number.isFinite(y(ys[i])))
        readings.push({ x: x(value), y: y(ys[i]), byColumn, words: () => wordsOf(i) });
    });
  const values = (xs, ys, more) => (i) =>
    [reading(xAxis, xs[i]), reading(yAxis, ys[i]), more?.[i]].filter(Boolean).join("\n");
  return {
    /** `more`, here and for dots, has further words for each point. */
    line(xs, ys, colour, lineWidth = 2, more = null) {
      const d = pathThrough(pixels(xs, ys));
      root.append(svg("path", { d, fill: "none", stroke: colour, "stroke-width": lineWidth }));
      note(xs, ys, values(xs, ys, more), true);
    },
    band(xs, lows, highs, colour) {
      const d = pathThrough([...pixels(xs, lows), ...pixels(xs, highs).reverse()]);
      root.append(svg("path", { d, fill: colour, opacity: 0.22 }));
    },
    dots(xs, ys, colour, size, opacity = 1, more = null) {
      const d = pixels(xs, ys)
        .map((pixel) => `${pathThrough([pixel])}h0`)
        .join("");
      const pen = { stroke: colour, "stroke-width": size, "stroke-linecap": "round" };
      root.append(svg("path", { d, opacity, ...pen, class: "dots" }));
      note(xs, ys, values(xs, ys, more), false);
    },
    /** Draw a bar from each whole number, starting at 0, to the next. */
    bars(ys, colour, nameOf) {
      const d = ys.map(
        (value, i) => `M${x(i) + 0.5} ${y(0)}V${y(value || 0)}H${x(i + 1) - 0.5}V${y(0)}z`,
      );
      root.append(svg("path", { d: d.join(""), fill: colour, class: "columns" }));
      note(
        ys.map((_, i) => i + 0.5),
        ys,
        (i) => `${nameOf(i)}\n${reading(yAxis, ys[i])}`,
        true,
      );
    },
    /** Cross out a bar whose value is unknown, so that it is not taken for none. */
    cross(at, words) {
      root.append(text("×", x(at), frame.bottom - 4, "middle", "soft unknown"));
      note([at], [0], () => words, true);
    },
    shade(from, to) {
      const d = `M${x(from)} ${frame.top}H${x(to)}V${frame.bottom}H${x(from)}z`;
      root.append(svg("path", { d, fill: INK, opacity: 0.07 }));
    },
  };
}

const rounded = (value) =>
  number(Math.abs(value) < 100 ? Number(value.toPrecision(3)) : Math.round(value));

/** Write a value as in "Altitude: 3,000 ft". */
function reading({ title, write }, value) {
  if (write) return write(value);
  const [, name, unit] = title.match(/(.*) \((.*)\)/);
  return `${name}: ${rounded(value)} ${unit === "no unit" ? "" : unit}`.trim();
}

/** Mark and tell the point that is nearest to the pointer: for a line or a bar, mostly across. */
function giveReadings(root, readings) {
  const mark = svg("circle", { r: 4, class: "reading" });
  giveTips(root, (x, y) => {
    mark.remove();
    if (x === undefined || !readings.length) return null;
    const away = (each) => Math.hypot(each.x - x, (each.y - y) / (each.byColumn ? COLUMN_BIAS : 1));
    const nearest = readings.reduce((a, b) => (away(b) < away(a) ? b : a));
    root.append(filled(mark, { cx: nearest.x, cy: nearest.y }, []));
    return nearest.words();
  });
}

function scaleOf({ values, free, reversed, log, ticks }, from, to, tickSpacingPx) {
  const warp = log ? Math.log10 : (value) => value;
  const known = values.map(warp).filter(Number.isFinite);
  if (!(free || log) || !known.length) known.push(0);
  let [low, high] = [Math.min(...known), Math.max(...known)];
  if (high === low) high += 1;
  const step = Math.max(
    roundStep(((high - low) * tickSpacingPx) / Math.abs(to - from)),
    log ? 1 : 0,
  );
  const room = 0.03 * (high - low);
  [low, high] = [low === 0 && !free && !log ? 0 : low - room, high + room];
  if (log) [low, high] = [Math.floor(low), Math.max(high, Math.floor(low) + 1)];
  if (reversed) [from, to] = [to, from];
  const scale = (value) => from + ((warp(value) - low) / (high - low)) * (to - from);
  scale.ticks = ticks ?? [];
  for (let k = Math.ceil(low / step); !ticks && k * step <= high; k++) {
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

function drawProfile(plot, distances, flow, quantity) {
  const [low, median, high] = flow[quantity];
  if (flow.flights < data.handful) return plot.line(distances, median, flow.colour);
  plot.band(distances, low, high, flow.colour);
  const bands = low.map((least, i) => `80% of the flow: ${number(least)} to ${number(high[i])}`);
  plot.line(distances, median, flow.colour, 2, bands);
}

const colourKey = (entries) =>
  html(
    "p",
    { class: "note colours" },
    entries.map(({ name, colour }) =>
      html("span", {}, html("i", { style: `background:${colour}` }), name),
    ),
  );

/** Draw a bar for each hour of the day, with the night shaded. */
function drawHours(element, title, values, colour) {
  const hours = { title: "Hour (local time)", values: [0, 24], ticks: [0, 6, 12, 18, 24] };
  const plot = axes(element, PROFILE_HEIGHT, hours, { title, values });
  const time = (hour) => `${String(hour).padStart(2, "0")}:00`;
  plot.shade(0, 7);
  plot.shade(22, 24);
  values.forEach((value, hour) => isNaN(value) && plot.cross(hour + 0.5, "Not recorded"));
  plot.bars(values, colour, (hour) => `${time(hour)} to ${time(hour + 1)}`);
}
