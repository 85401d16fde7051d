// Use over time: a row of bars for each configuration, runway and flow, on one time axis.

const ROW_PX = 20;
const PERIOD_S = { hour: 3600, day: 86400 };

function useGroups() {
  const { configurations, runways, flows, period } = data.use;
  const short = (movement) => (movement === "arrival" ? "ARR" : "DEP");
  const counts = (rows) => {
    const most = Math.max(...rows.map((row) => row.flights.reduce((a, b) => Math.max(a, b))));
    return { rows, most, unit: `full height is ${counted(most, "flight")} per ${period}` };
  };
  const flowRows = flows.map(({ movement, name, flights }) => {
    const flow = flowsByName.get(name);
    return { name: name ?? `${short(movement)} outliers`, flow, flights, movement, isFlow: true };
  });
  const place = ({ flow }) => (flow ? data.flows.indexOf(flow) : data.flows.length);
  flowRows.sort((a, b) => a.movement.localeCompare(b.movement) || place(a) - place(b));
  const inUse = [...new Set(configurations)].filter(Boolean).sort().map((name) => ({
    name,
    flights: configurations.map((configuration) => Number(configuration === name)),
  }));
  const hasSides = (name) => runways.some((row) => row.name !== name && row.name?.startsWith(name));
  const runwayRows = runways.map(({ movement, name, flights }) => ({
    name: `${short(movement)} ${name ?? "unknown"}${hasSides(name) ? ", side unsure" : ""}`,
    flights,
  }));
  return [
    { title: "Configuration", rows: inUse, most: 1 },
    { title: "Runways", ...counts(runwayRows) },
    { title: "Flows", ...counts(data.flows.length ? flowRows : []) },
  ].filter((group) => group.rows.length);
}

function showUse() {
  const element = $("#use");
  if (!element) return;
  const groups = useGroups();
  keepDrawn(() => {
    const width = element.clientWidth;
    const names = groups.flatMap((group) => group.rows.map((row) => textWidth(row.name, true)));
    const left = Math.min(Math.max(...names) + 10, width / 2);
    const frame = { width, left, step: (width - left) / data.use.starts.length };
    element.replaceChildren(...groups.map((group) => useChart(group, frame)));
  });
}

function useChart({ title, unit, rows, most }, frame) {
  const { width, left, step } = frame;
  const [top, bottom] = [28, 28 + rows.length * ROW_PX];
  const bars = rows.map(({ name, flights, flow, isFlow }, k) => {
    const floor = top + (k + 1) * ROW_PX;
    const barWidth = unit && step > 4 ? step - 1 : step;
    const d = flights.map((count, i) => {
      const height = unit ? Math.max((count / most) * (ROW_PX - 2), 1.5) : ROW_PX - 6;
      return count ? `M${left + i * step} ${floor}v${-height}h${barWidth}v${height}z` : "";
    });
    const tip = (event) => {
      const i = Math.floor((event.offsetX - left) / step);
      if (!(i in flights)) return showTip(event);
      const start = data.use.starts[i];
      const when = `${dayOf(start)} ${data.use.period === "hour" ? hourOf(start) : ""}`;
      const what = unit ? `${name}: ${counted(flights[i], "flight")}` : data.use.configurations[i];
      showTip(event, `${when}\n${what ?? "No traffic"}`);
    };
    const shade = flow && flow === chosen ? "var(--mark)" : "transparent";
    return svg(
      "g",
      {
        "data-flow": flow?.flow,
        opacity: isFlow && dimmed(flow) ? 0.35 : 1,
        onclick: flow && (() => toggle(flow)),
        onpointermove: tip,
        onpointerleave: (event) => showTip(event),
      },
      svg("rect", { y: floor - ROW_PX, width, height: ROW_PX, fill: shade }),
      svg("path", { d: `M0 ${floor}H${width}`, class: "grid" }),
      svg("text", { y: floor - 5 }, name),
      svg("path", { d: d.join(""), fill: flow?.colour ?? (isFlow ? GREY : "#39465a") }),
    );
  });
  const scale = unit && svg("tspan", { "font-weight": "normal" }, `: ${unit}`);
  const axis = `${capital(data.use.period)} (UTC)`;
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${bottom + 32}`, role: "img", "aria-label": title },
    svg("text", { y: 20, class: "heading" }, title, scale),
    timeTicks(frame, top, bottom),
    bars,
    svg("text", { y: bottom + 13, class: "soft axis" }, axis),
  );
}

/** Mark round times, and with a dashed line each hole in the recording, which takes no room. */
function timeTicks({ width, left, step }, top, bottom) {
  const { starts, period } = data.use;
  const hourly = period === "hour";
  const every = hourly ? [1, 2, 3, 6, 12, 24].find((hours) => hours * step >= 44) ?? 24 : 1;
  const marks = [];
  let [free, lastDay] = [0, ""];
  starts.forEach((start, i) => {
    const x = left + i * step;
    const afterHole = i > 0 && start - starts[i - 1] > PERIOD_S[period];
    const line = `M${x} ${top}V${bottom + 3}`;
    const round = (start / PERIOD_S[period]) % every === 0 || starts.length < every;
    if (afterHole) marks.push(svg("path", { d: line, stroke: INK, "stroke-dasharray": "3 3" }));
    if (!round || x < free || x > width - 36) return;
    const [day, month, year] = dayOf(start).split(" ");
    const [fine, coarse] = hourly ? [hourOf(start), `${day} ${month}`] : [`${day} ${month}`, year];
    marks.push(
      !afterHole && svg("path", { d: line, class: "grid" }),
      svg("text", { x, y: bottom + 13, class: "soft" }, fine),
      coarse !== lastDay && svg("text", { x, y: bottom + 25, class: "soft" }, coarse),
    );
    [free, lastDay] = [x + (hourly ? 43 : 60), coarse];
  });
  return marks;
}
