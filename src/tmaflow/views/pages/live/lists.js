// The lists beside the live map: matches, the landing order, other aircraft and events.

const MOST_MATCHES = 12;
const SURE = 0.9; // an arrival less likely than this is shown with its probability

const doubt = ({ arrival_probability: chance }) =>
  chance < SURE ? `${percent(chance)} likely` : "";
const secondsOf = (time) => Date.parse(time) / 1000;
const note = (words) => html("p", { class: "note" }, words);

/** Change text only when it differs, so that a reader's selection and a screen reader are spared. */
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Give an element these children. What is there is changed in place, so no click or key is lost. */
function update(element, children) {
  const focused = element.contains(document.activeElement) && document.activeElement.value;
  mirror(element, html("div", {}, children));
  if (!focused) return;
  const buttons = [...element.querySelectorAll("button")];
  (buttons.find(({ value }) => value === focused) ?? buttons[0] ?? $("#search")).focus({
    preventScroll: true,
  });
}

function mirror(element, model) {
  const wanted = [...model.childNodes];
  wanted.forEach((child, i) => {
    const old = element.childNodes[i];
    if (!old) element.append(child);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) mirror(old, child);
    else old.replaceWith(child);
  });
  while (element.childNodes.length > wanted.length) element.lastChild.remove();
}

function table(heads, rows) {
  const head = html(
    "thead",
    {},
    html(
      "tr",
      {},
      heads.map((words) => html("th", {}, words)),
    ),
  );
  return rows.length > 0 && html("table", {}, head, html("tbody", {}, rows));
}

function showLists(aircraft, chosen) {
  const button = ({ id, label }) =>
    html("button", { value: id, "aria-pressed": id === chosen?.id }, label);
  const typed = $("#search").value.trim();
  const found = matching(typed, aircraft, ({ label }) => [label], view.chart.designators);
  const none = typed && !found.length ? note("No such aircraft now.") : null;
  update($("#matches"), [...found.slice(0, MOST_MATCHES).map(button), none]);

  const { landing_order, time, feed } = now.state;
  const byId = new Map(aircraft.map((each) => [each.id, each]));
  const landing = landing_order.filter(({ id }) => byId.has(id));
  const rows = landing.map(({ id, landing_time }, place) => {
    const [each, dueS] = [byId.get(id), secondsOf(landing_time)];
    const remark = { silent: "not heard", outside: "outside the area" }[each.status] ?? doubt(each);
    const figures = [
      each.landing_runway ?? "–",
      clock.minute(dueS),
      each.status === "silent" ? "–" : minutes(Math.max(dueS - secondsOf(time), 0)),
    ];
    return html(
      "tr",
      {},
      html("td", {}, `${place + 1}. `, button(each), html("span", { class: "note" }, ` ${remark}`)),
      figures.map((words) => html("td", { class: "figure" }, words)),
    );
  });
  const order = table(["Flight", "Runway", "Expected", "In min:s"], rows);
  const unknown = feed.state !== "live" && "Unknown, since no reports are coming.";
  update($("#order"), [order || note(unknown || "No arrival is heard.")]);

  const others = aircraft.filter((each) => !landing.some(({ id }) => id === each.id));
  update($("#others"), others.sort((a, b) => a.label.localeCompare(b.label)).map(button));
}

function showEvents({ events, runway_changes }) {
  const item = ({ timestamp, text }) =>
    html("li", {}, html("time", {}, clock.second(secondsOf(timestamp))), text);
  const rest = events.filter(({ event }) => event !== "runway_changed").map(item);
  update($("#changes"), runway_changes.map(item));
  update($("#events"), events.length ? rest : [html("li", { class: "note" }, "None yet.")]);
}
