// Trends: a small chart for each measure, with a point for each day, week or month.

const MOST_LINES = 5;
const LINE_COLOURS = ["#332288", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"];
const MOST_DATES = 4; // on an axis

const percents = (shares) => shares.map((share) => share && 100 * share);
const coloured = (lines) => lines.map((line, k) => ({ ...line, colour: LINE_COLOURS[k] }));
const largest = (lines) =>
  lines.toSorted((a, b) => sum(b.values) - sum(a.values)).slice(0, MOST_LINES);

/** Return each chart's title and lines: of the airport, or of the family or flow that is chosen. */
function trendCharts() {
  const { series, keeping, passes } = data.trends;
  const of = (level) => series.filter(({ by }) => by === level);
  const isOwn = ({ by, name }) => (chosen ? `${by}:${name}` === chosen.key : by === "airport");
  const lines = (valuesOf, rows = series) =>
    rows.filter(isOwn).map((each) => ({
      name: chosen?.name ?? `${each.movement}s`,
      colour: chosen?.colour ?? COLOURS[each.movement],
      values: valuesOf(each),
    }));
  const shares = (each) => ({ name: each.name, values: percents(each.share) });
  const mainFamilies = (movement) => [
    `Busiest families (% of ${movement}s)`,
    largest(of("family").filter((each) => each.movement === movement).map(shares)).map((line) => ({
      ...line,
      colour: familyNamed(line.name)?.colour,
    })),
  ];
  const configurations = of("configuration").filter(({ movement }) => movement === MOVEMENTS[0]);
  return [
    ["Flights (a day)", lines((each) => each.flights)],
    ["Night flights (a day)", lines((each) => each.night)],
    ["Mean additional time (s)", lines((each) => each.additional_s_mean)],
    ["No level stretch in the low part (%)", lines((each) => percents(each.continuous_low_share))],
    ["Track keeping (% of those judged)", lines((each) => percents(each.kept), keeping)],
    [`Configurations (% of ${MOVEMENTS[0]}s)`, coloured(largest(configurations.map(shares)))],
    ...MOVEMENTS.map(mainFamilies),
    ["Passes (a day)", coloured(passes.map(({ place, passes }) => ({ name: place, values: passes })))],
  ];
}

function drawTrend(element, title, lines) {
  const { starts, period } = data.trends;
  const stride = Math.ceil(starts.length / MOST_DATES);
  const dates = {
    title: `${capital(period)} (local)`,
    values: starts,
    free: true,
    ticks: starts.filter((_, i) => i % stride === 0),
    write: (start) => clock.day(start).match(period === "month" ? /\w+ \d+$/ : /^\d+ \w+/)[0],
  };
  const plot = axes(element, PROFILE_HEIGHT, dates, {
    title,
    values: lines.flatMap((line) => line.values),
  });
  // A period that was not recorded, or has too few flights, breaks the line.
  const follows = (i) => starts[i] - starts[i - 1] < LONGEST_PERIOD * PERIOD_S[period];
  for (const { name, values, colour } of lines) {
    const runs = [];
    values.forEach((value, i) => {
      if (value === null) return;
      if (!follows(i) || values[i - 1] === null) runs.push([]);
      runs.at(-1).push(i);
    });
    for (const run of runs) {
      const points = [starts, values].map((column) => run.map((i) => column[i]));
      plot.line(...points, colour, 1.5, Array(run.length).fill(name));
      plot.dots(...points, colour, 4, 1, Array(run.length).fill(name));
    }
  }
  element.append(colourKey(lines));
}

function showTrends() {
  const element = $("#trends");
  if (!element) return;
  keepDrawn(() => {
    const charts = trendCharts()
      .map(([title, lines]) => [title, lines.filter(({ values }) => values.some((v) => v !== null))])
      .filter(([, lines]) => lines.length);
    element.replaceChildren(...charts.map(() => html("figure")));
    charts.forEach(([title, lines], k) => drawTrend(element.children[k], title, lines));
  });
}
