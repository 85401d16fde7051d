// Use over time: a row of bars for each configuration, runway and family, on one time axis.

const ROW_PX = 20;
const PERIOD_S = { hour: 3600, day: 86400, week: 7 * 86400, month: 30 * 86400 };
const LONGEST_PERIOD = 1.5; // a day has 25 hours when the clocks go back; after more, there is a hole

const short = (movement) => (movement === "arrival" ? "ARR" : "DEP");
const momentOf = (seconds) => `${clock.day(seconds)} ${clock.minute(seconds)}`;

/** Return the place of a time on the axis, in periods. Holes in the recording take no room. */
function placeOf(seconds) {
  const { starts, period } = data.use;
  const i = Math.max(
    starts.findLastIndex((start) => start <= seconds),
    0,
  );
  return i + clamp((seconds - starts[i]) / PERIOD_S[period], 0, 1);
}

/** A row has a `name`, `bars` of [from, to, height as a share], and the `words` for a place. */
function configurationRows() {
  return [...Map.groupBy(data.use.configurations, (each) => each.configuration)]
    .map(([name, periods]) => {
      const bars = periods.map(({ start, end }) => [placeOf(start), placeOf(end), 0.75]);
      const words = (place) => {
        const away = bars.map(([from, to]) => Math.max(from - place, place - to, 0));
        const { start, end } = periods[away.indexOf(Math.min(...away))];
        return `${name}\nfrom ${momentOf(start)}\nto ${momentOf(end)}`;
      };
      return { name, bars, words, order: sum(periods.map(({ start, end }) => start - end)) };
    })
    .sort((a, b) => a.order - b.order);
}

function countGroup(title, rows) {
  const { starts, period } = data.use;
  const most = Math.max(...rows.map((row) => row.flights.reduce((a, b) => Math.max(a, b))));
  for (const row of rows) {
    row.bars = row.flights.map((count, i) => [i, i + 1, count / most]).filter((bar) => bar[2]);
    row.words = (place) => {
      const i = Math.floor(place);
      const when = period === "hour" ? momentOf(starts[i]) : clock.day(starts[i]);
      return `${when}\n${row.name}: ${counted(row.flights[i], "flight")}`;
    };
  }
  return { title, rows, unit: `full height is ${counted(most, "flight")} per ${period}` };
}

function runwayRows() {
  const { runways } = data.use;
  const hasSides = (name) => runways.some((row) => row.name !== name && row.name?.startsWith(name));
  return runways.map(({ movement, name, flights }) => ({
    name: `${short(movement)} ${name ?? "unknown"}${hasSides(name) ? ", side unsure" : ""}`,
    flights,
  }));
}

/** Return a row for each family, for the flows of the chosen one, and for outliers. */
function flowRows() {
  const rowOf = (choice) => {
    const own = data.use.flows.filter(({ name }) => choice.flows.includes(flowsByName.get(name)));
    const flights = data.use.starts.map((_, i) => sum(own.map((row) => row.flights[i])));
    const name = choice.family === choice ? choice.name : `↳ ${choice.name}`;
    return { name, choice, flights, colour: choice.colour, faint: choice.flows.every(dimmed) };
  };
  const opened = (family) =>
    family === chosen?.family && family.flows.length > 1 ? family.flows : [];
  return (families.length ? MOVEMENTS : []).flatMap((movement) => [
    ...families
      .filter((family) => family.movement === movement)
      .filter((family) => !isMinor(family) || family === chosen?.family)
      .flatMap((family) => [family, ...opened(family)])
      .map(rowOf),
    ...data.use.flows
      .filter((row) => row.movement === movement && row.name === null)
      .map(({ flights }) => ({
        name: `${short(movement)} outliers`,
        flights,
        colour: GREY,
        faint: dimmed(),
      })),
  ]);
}

function showUse() {
  const element = $("#use");
  if (!element) return;
  keepDrawn(() => {
    const groups = [
      { title: "Configuration", rows: configurationRows() },
      countGroup("Runways", runwayRows()),
      countGroup(families.some(isMinor) ? "Main families" : "Families", flowRows()),
    ].filter((group) => group.rows.length);
    const width = element.clientWidth;
    const names = groups.flatMap((group) => group.rows.map((row) => textWidth(row.name)));
    const left = Math.min(Math.max(...names) + 10, width / 2);
    const frame = { width, left, step: (width - left) / data.use.starts.length };
    element.replaceChildren(...groups.map((group) => useChart(group, frame)));
  }, element);
}

function useChart({ title, unit, rows }, frame) {
  const { width, left, step } = frame;
  const [top, bottom] = [28, 28 + rows.length * ROW_PX];
  const drawn = rows.map(({ name, bars, choice, colour = DARK, faint }, k) => {
    const floor = top + (k + 1) * ROW_PX;
    const d = bars.map(([from, to, share]) => {
      const height = Math.max(share * (ROW_PX - 2), 1.5);
      const across = Math.max((to - from) * step - (unit && step > 4 ? 1 : 0), Math.min(step, 1));
      return `M${left + from * step} ${floor}v${-height}h${across}v${height}z`;
    });
    const shade = choice && choice === chosen ? "var(--mark)" : "transparent";
    // A click on the name chooses, and one on the bars is left to give their values.
    const pick = choice && { class: "pick", onclick: () => toggle(choice) };
    return svg(
      "g",
      { "data-row": name, opacity: faint ? 0.35 : 1 },
      svg("rect", { y: floor - ROW_PX, width, height: ROW_PX, fill: shade }),
      svg("path", { d: `M0 ${floor}H${width}`, class: "grid" }),
      svg("text", { y: floor - 5, ...pick }, name),
      svg("path", { d: d.join(""), fill: colour }),
    );
  });
  const scale = unit && svg("tspan", { "font-weight": "normal" }, `: ${unit}`);
  const root = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${bottom + 32}`, role: "img", "aria-label": title },
    svg("text", { y: 20, class: "heading" }, title, scale),
    timeTicks(frame, top, bottom),
    drawn,
    svg("text", { y: bottom + 13, class: "soft axis" }, `${capital(data.use.period)} (local)`),
  );
  giveTips(
    root,
    (x, y) =>
      x >= left && x < width && rows[Math.floor((y - top) / ROW_PX)]?.words((x - left) / step),
  );
  return root;
}

/** Mark round times, and with a dashed line each hole in the recording. */
function timeTicks({ width, left, step }, top, bottom) {
  const { starts, period } = data.use;
  const hourly = period === "hour";
  const every = hourly ? ([1, 2, 3, 6, 12, 24].find((hours) => hours * step >= 44) ?? 24) : 1;
  const marks = [];
  let [free, lastDay] = [0, ""];
  starts.forEach((start, i) => {
    const x = left + i * step;
    const afterHole = i > 0 && start - starts[i - 1] > LONGEST_PERIOD * PERIOD_S[period];
    const line = `M${x} ${top}V${bottom + 3}`;
    const round = parseInt(clock.minute(start)) % every === 0 || starts.length < every;
    if (afterHole) marks.push(svg("path", { d: line, stroke: INK, "stroke-dasharray": "3 3" }));
    if (!round || x < free || x > width - 36) return;
    const [day, month, year] = clock.day(start).split(" ");
    const [fine, coarse] = hourly
      ? [clock.minute(start), `${day} ${month}`]
      : [`${day} ${month}`, year];
    marks.push(
      !afterHole && svg("path", { d: line, class: "grid" }),
      svg("text", { x, y: bottom + 13, class: "soft" }, fine),
      coarse !== lastDay && svg("text", { x, y: bottom + 25, class: "soft" }, coarse),
    );
    [free, lastDay] = [x + (hourly ? 43 : 60), coarse];
  });
  return marks;
}

/** Draw the flights of an average day by the hour: all of a movement, or those chosen. */
function showHours() {
  for (const element of $$("[data-hours]")) {
    const movement = element.dataset.hours;
    keepDrawn(() => {
      const only = chosen?.movement === movement ? chosen : null;
      const counts = data.use.recorded.map((times) => (times ? 0 : NaN));
      for (const [own, name, hour, flights] of data.use.hours) {
        if (own === movement && (!only || isChosen(flowsByName.get(name))))
          counts[hour] += flights / data.use.recorded[hour];
      }
      drawHours(
        element,
        `${only?.name ?? `${capital(movement)}s`} (a day)`,
        counts,
        only?.colour ?? DARK,
      );
    });
  }
}
