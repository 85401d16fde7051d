// The words beside the live map: the feed, the chosen aircraft and the events.

const MOST_MATCHES = 12;
const MOST_WAYS = 5;

const clockOf = (time) => utc(Date.parse(time) / 1000).slice(17, 25);

/** Change text only when it differs, so that a reader's selection and a screen reader are spared. */
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function replaceIfChanged(element, children) {
  const fresh = html("div", {}, children);
  if (fresh.innerHTML !== element.innerHTML) element.replaceChildren(...fresh.childNodes);
}

function showFeed(words, isLive) {
  say($("#feed"), words);
  document.body.classList.toggle("stale", !isLive);
}

function showState({ airport, simulated, learning, time, feed, runways, aircraft, events }) {
  const place = airport.name === airport.code ? airport.code : `${airport.name} (${airport.code})`;
  document.title = `${simulated ? "Simulated" : "Live"} traffic at ${place}`;
  say($("h1"), place);
  $(".simulated").hidden = !simulated;
  say($("#clock"), time ? `${dayOf(Date.parse(time) / 1000)} ${clockOf(time)} UTC` : "");
  const inUse = [["Landing", runways.arrival], ["Departing", runways.departure]];
  say($("#runways"), inUse.filter(([, name]) => name).map((words) => words.join(" ")).join(" · "));

  const seconds = Math.round(feed.silent_s);
  const silence = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
  const words = {
    live: "Receiving",
    waiting: "Waiting for the first report",
    quiet: `Feed quiet: no report for ${silence}`,
    reconnecting: "Feed lost: reconnecting",
    ended: "The feed has ended",
  };
  showFeed(words[feed.state], feed.state === "live");

  say($("#count"), `${number(aircraft.length)} aircraft`);
  const items = events.map(({ timestamp, text }) =>
    html("li", {}, html("time", {}, clockOf(timestamp)), text));
  replaceIfChanged($("#events"), items.length ? items : [html("li", { class: "note" }, "None yet.")]);
  const skipped = Object.entries(feed.skipped).map(([why, count]) => `${why}: ${number(count)}`);
  say($("#about"), [
    `${capital(feed.name)}: ${counted(feed.reports, "report")}.`,
    skipped.length ? `Skipped, ${skipped.join("; ")}.` : "",
    learning ? "Learning as it runs." : "Not learning.",
  ].join(" "));
}

function showMatches(aircraft) {
  const wanted = searchKey($("#search").value);
  const found = aircraft.filter(({ label }) => wanted && searchKey(label).includes(wanted));
  const buttons = found.slice(0, MOST_MATCHES).map(({ id, label }) => html("button", { value: id }, label));
  const none = wanted && !found.length && html("p", { class: "note" }, "No such aircraft now.");
  replaceIfChanged($("#matches"), [...buttons, none || null]);
}

/** Return an aircraft's label, what it is doing, and its height and speed. */
function describe(aircraft) {
  const { label, movement, route, altitude_ft, groundspeed_kt } = aircraft;
  const where = isLost(aircraft) ? ", off every known route" : route ? ` on route ${route}` : "";
  const figures = [[altitude_ft, "ft"], [groundspeed_kt, "kt"]].filter(([value]) => value !== null);
  return [
    label,
    movement in COLOURS ? capital(movement) + where : "Other traffic",
    figures.map(([value, unit]) => `${number(Math.round(value))} ${unit}`).join(", "),
  ];
}

function showFlight({ state, chosenId, ways }) {
  const aircraft = state.aircraft.find(({ id }) => id === chosenId);
  const note = (words) => html("p", { class: "note" }, words);
  if (!aircraft) {
    const words = chosenId === null
      ? "Click an aircraft to see where it is likely to go, and why."
      : "That aircraft is no longer tracked.";
    return replaceIfChanged($("#flight"), [note(words)]);
  }
  const [label, doing, figures] = describe(aircraft);
  const parts = [html("h3", {}, label), html("p", {}, doing, html("br"), figures)];
  if (ways) {
    const colour = colourOf(aircraft);
    parts.push(
      chanceTable("Next route", ways.next_routes, ({ route }) => `Route ${route}`, colour),
      chanceTable("Flow", ways.flows, ({ flow }) => flow, colour),
      whyTable(ways),
      note(ways.path.length
        ? "The dotted line is its expected path, and each disc holds 90% of outcomes."
        : "No past flight is like this one, so nothing is predicted."),
    );
  }
  replaceIfChanged($("#flight"), parts);
}

function table(heads, rows) {
  const head = html("thead", {}, html("tr", {}, heads.map((words) => html("th", {}, words))));
  return rows.length > 0 && html("table", {}, head, html("tbody", {}, rows));
}

const chanceTable = (title, choices, nameOf, colour) => table(
  [title, "", "Probability"],
  choices.slice(0, MOST_WAYS).map((choice) => html(
    "tr",
    {},
    html("td", {}, nameOf(choice)),
    html("td", { class: "bars" }, shareBar(choice.probability, colour)),
    html("td", { class: "figure" }, percent(choice.probability)),
  )),
);

/** Show what each clue adds to the probabilities of the likeliest route and flow. */
function whyTable({ why, next_routes, flows }) {
  const columns = [
    next_routes.length > 0 && [`Route ${next_routes[0].route}`, "next_gain"],
    flows.length > 0 && [flows[0].flow, "flow_gain"],
  ].filter(Boolean);
  const points = (gain, first) => {
    const whole = Math.round(100 * gain);
    return first ? percent(gain) : `${["−", "", "+"][Math.sign(whole) + 1]}${Math.abs(whole)}`;
  };
  const known = why.filter((row, i) => columns.length && (i === 0 || row.value !== null));
  const rows = known.map((row, i) => html(
    "tr",
    {},
    html("td", {}, capital(row.clue), row.value && html("span", { class: "note" }, ` ${row.value}`)),
    columns.map(([, gain]) => html("td", { class: "figure" }, points(row[gain] ?? 0, i === 0))),
  ));
  return table(["Why: points added by each clue", ...columns.map(([title]) => title)], rows);
}
