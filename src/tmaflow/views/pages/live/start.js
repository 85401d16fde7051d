// Asking the server for the traffic, one request at a time.

const POLL_MS = 1000;
const PATIENCE_MS = 5000;
const STARTING = "Starting. A first run takes up to a minute";
const SAME_AIRCRAFT_M = 5000; // about as far as one flies while a watch restarts

// `chosen` is the chosen aircraft as it was last seen, and `run` tells one watch from the next.
const now = { state: null, run: null, chosen: null, ways: null };
let view, clock;

/** Return the server's answer, or null if there is none. */
async function ask(address) {
  try {
    const answer = await fetch(address, {
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    return answer.ok ? await answer.json() : null;
  } catch {
    return null;
  }
}

const chosenNow = () => now.state.aircraft.find(({ id }) => id === now.chosen?.id);

async function askWays() {
  const aircraft = chosenNow();
  const ways =
    aircraft && isFlying(aircraft) && (await ask(`flight?id=${encodeURIComponent(aircraft.id)}`));
  if (aircraft?.id === chosenNow()?.id) now.ways = ways || null;
}

async function choose(id) {
  if (!view) return;
  const aircraft = now.state.aircraft.find((each) => each.id === id);
  Object.assign(now, { chosen: aircraft ? { ...aircraft, run: now.run } : null, ways: null });
  draw();
  if (aircraft) bringIntoView();
  await askWays();
  draw();
}

/** On a phone, scroll the map to the top, where the chosen aircraft's sheet does not reach. */
function bringIntoView() {
  if (getComputedStyle($("#flight")).position === "fixed") $("#map").scrollIntoView();
}

/** Keep up with the chosen aircraft. Another watch gives it another id, and its old id to anyone. */
function followChosen() {
  const last = now.chosen;
  if (!last) return;
  const isNear = ({ x, y }) => Math.hypot(x - last.x, y - last.y) < SAME_AIRCRAFT_M;
  const isIt = (each) =>
    last.callsign ? each.callsign === last.callsign : !each.callsign && isNear(each);
  const aircraft = last.run === now.run ? chosenNow() : now.state.aircraft.find(isIt);
  if (aircraft) now.chosen = { ...aircraft, run: now.run };
  else if (last.run !== now.run) last.id = null;
}

function draw() {
  view.chart.simulated = now.state.simulated;
  view.draw();
  showLists(now.state.aircraft, now.chosen);
  showFlight(now.chosen, chosenNow(), now.ways);
}

function startMap(chart) {
  const options = { title: "Map of the traffic", zoomable: true, onMiss: () => choose(null) };
  const paint = (view) => paintTraffic(view, now.state, chosenNow(), now.ways);
  const { zoom, centre } = view?.chart.radius === chart.radius ? view : { zoom: 1, centre: [0, 0] };
  view = Object.assign(new PlanView($("#map").appendChild(html("div")), chart, paint, options), {
    zoom,
    centre,
  });
  $("#map").replaceChildren(view.element);
  clock = clockIn(chart.offsets);
  say($("#credit"), chart.credit);
}

async function poll() {
  try {
    const state = await ask("state");
    if (state?.busy)
      return showFeed(state.started === now.run ? "Busy: this picture is old" : STARTING, false);
    const chart = state && (state.started === now.run ? view.chart : await ask("chart"));
    if (!chart) return showFeed("No answer from tmaflow watch: this picture is old", false);
    if (state.started !== now.run) startMap(chart);
    Object.assign(now, { state, run: state.started });
    followChosen();
    showState(state);
    await askWays();
    draw();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

$("#search").addEventListener("input", () => view && showLists(now.state.aircraft, now.chosen));
$("#search").addEventListener(
  "keydown",
  ({ key }) => key === "Enter" && $("#matches button")?.click(),
);
$("aside").addEventListener(
  "click",
  ({ target }) => target.matches("button") && choose(target.value),
);
addEventListener("keydown", ({ key }) => key === "Escape" && choose(null));
addEventListener("resize", () => view?.drawSoon());
poll();
