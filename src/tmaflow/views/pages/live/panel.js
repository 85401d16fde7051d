// The words beside the live map: the feed, and the chosen aircraft.

const MOST_WAYS = 5;

function showFeed(words, isLive) {
  say($("#feed"), words);
  document.body.classList.toggle("stale", !isLive);
}

function showState(state) {
  const { airport, simulated, learning, time, feed, runways, aircraft } = state;
  const place = airport.name === airport.code ? airport.code : `${airport.name} (${airport.code})`;
  document.title = `${simulated ? "Simulated" : "Live"} traffic at ${place}`;
  say($("h1"), place);
  $(".simulated").hidden = !simulated;
  const [nowS, zone] = [secondsOf(time), view.chart.timeZone];
  say($("#clock"), time ? `${clock.day(nowS)} ${clock.second(nowS)} local time (${zone})` : "");
  const inUse = [
    ["Landing", runways.arrival],
    ["Departing", runways.departure],
  ];
  say(
    $("#runways"),
    inUse
      .filter(([, name]) => name)
      .map((words) => words.join(" "))
      .join(" · "),
  );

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

  say($("#count"), `${number(aircraft.filter(isFlying).length)} aircraft`);
  showEvents(state);
  const skipped = Object.entries(feed.skipped).map(([why, count]) => `${why}: ${number(count)}`);
  say(
    $("#about"),
    [
      `${capital(feed.name)}: ${counted(feed.reports, "report")}.`,
      skipped.length ? `Skipped, ${skipped.join("; ")}.` : "",
      learning ? "Learning as it runs." : "Not learning.",
    ].join(" "),
  );
}

const routeName = (id) => now.state.routes.find((route) => route.id === id)?.name ?? String(id);

/** Return an aircraft's label, what it is doing, and its height and speed. */
function describe(aircraft) {
  const { label, movement, route, altitude_ft, groundspeed_kt, silent_s } = aircraft;
  const where = isAstray(aircraft)
    ? ", away from the usual routes"
    : route
      ? ` on the route ${routeName(route)}`
      : "";
  const chance = aircraft.arrival_probability;
  const unsure = chance > 1 - SURE && chance < SURE ? ` (${percent(chance)} that it lands here)` : "";
  const doing = (movement in COLOURS ? capital(movement) + where : "Other traffic") + unsure;
  const unheard =
    aircraft.status === "outside"
      ? "Outside the area, on its way in"
      : `Last heard ${Math.round(silent_s)} s ago`;
  const figures = [
    [altitude_ft, "ft"],
    [groundspeed_kt, "kt"],
  ].filter(([value]) => value !== null);
  return [
    label,
    isFlying(aircraft) ? doing : unheard,
    figures.map(([value, unit]) => `${number(Math.round(value))} ${unit}`).join(", "),
  ];
}

function landingWords({ landing_time, landing_earliest, landing_latest, landing_runway }) {
  const [time, from, to] = [landing_time, landing_earliest, landing_latest].map((each) =>
    clock.second(secondsOf(each)),
  );
  return `Lands${landing_runway ? ` on ${landing_runway}` : ""} at ${time}: nine times in ten, from ${from} to ${to}.`;
}

function fateOf(id) {
  const landing = now.state.landings[id];
  if (!landing) {
    const fates = { left: "It has left the area.", "on the ground": "It is on the ground." };
    return fates[now.state.gone[id]] ?? "It is no longer heard.";
  }
  const where = landing.runway ? ` on ${landing.runway}` : "";
  const landed = landing.seen ? "It has landed" : "It fell silent on final, and is taken to have landed";
  return `${landed}${where} at ${clock.second(secondsOf(landing.timestamp))}.`;
}

/** Show the chosen aircraft as it is now or, if it is off the map, say what became of it. */
function showFlight(chosen, aircraft, ways) {
  $("#flight").classList.toggle("chosen", Boolean(chosen));
  if (!chosen)
    return update($("#flight"), [
      note("Choose an aircraft to see where it is likely to go, and why."),
    ]);
  const parts = [
    html("button", { class: "close", value: "" }, "Close"),
    html("h3", {}, chosen.label),
  ];
  if (!aircraft) return update($("#flight"), [...parts, note(fateOf(chosen.id))]);
  const [, doing, figures] = describe(aircraft);
  parts.push(
    html("p", {}, doing, html("br"), figures),
    aircraft.landing_time && html("p", {}, landingWords(aircraft)),
  );
  if (ways) {
    const colour = colourOf(aircraft);
    parts.push(
      chanceTable("Next route", ways.next_routes, ({ route }) => capital(routeName(route)), colour),
      chanceTable("Flow", ways.flows, ({ flow }) => flow, colour),
      whyTable(ways),
      note(
        ways.path.length
          ? "The dashed line is its likeliest way on. The discs, 1, 2 and 3 minutes ahead, hold 90% of outcomes."
          : "No past flight is like this one, so nothing is predicted.",
      ),
    );
  }
  update($("#flight"), parts);
}

const chanceTable = (title, choices, nameOf, colour) =>
  table(
    [title, "", "Probability"],
    choices
      .slice(0, MOST_WAYS)
      .map((choice) =>
        html(
          "tr",
          {},
          html("td", {}, nameOf(choice)),
          html("td", { class: "bars" }, shareBar(choice.probability, colour)),
          html("td", { class: "figure" }, percent(choice.probability)),
        ),
      ),
  );

/** Show what each clue adds to the probabilities of the likeliest route and flow. */
function whyTable({ why, next_routes, flows }) {
  const columns = [
    next_routes.length > 0 && [capital(routeName(next_routes[0].route)), "next_gain"],
    flows.length > 0 && [flows[0].flow, "flow_gain"],
  ].filter(Boolean);
  const points = (gain, first) => {
    const whole = Math.round(100 * gain);
    return first ? percent(gain) : `${["−", "", "+"][Math.sign(whole) + 1]}${Math.abs(whole)}`;
  };
  const known = why.filter((row, i) => columns.length && (i === 0 || row.value !== null));
  const rows = known.map((row, i) =>
    html(
      "tr",
      {},
      html(
        "td",
        {},
        capital(row.clue),
        row.value && html("span", { class: "note" }, ` ${row.value}`),
      ),
      columns.map(([, gain]) => html("td", { class: "figure" }, points(row[gain] ?? 0, i === 0))),
    ),
  );
  return table(["Why: points added by each clue", ...columns.map(([title]) => title)], rows);
}
