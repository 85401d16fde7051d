// Asking the server for the traffic, one request at a time.

const POLL_MS = 1000;
const PATIENCE_MS = 5000;

const now = { state: null, chosenId: null, ways: null };
let view;

/** Return the server's answer, or null if there is no such thing. */
async function ask(address) {
  const answer = await fetch(address, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
  if (answer.status === 404) return null;
  if (!answer.ok) throw new Error(answer.statusText);
  return answer.json();
}

async function askWays() {
  const id = now.chosenId;
  const tracked = now.state.aircraft.some((aircraft) => aircraft.id === id);
  // Should this fail, the next poll tells the reader.
  const ways = tracked ? await ask(`flight?id=${encodeURIComponent(id)}`).catch(() => null) : null;
  if (id === now.chosenId) now.ways = ways;
}

async function choose(id) {
  Object.assign(now, { chosenId: id, ways: null });
  if (!now.state) return;
  draw();
  await askWays();
  draw();
}

function draw() {
  const radius = now.state.radius_m / NM_M;
  if (view?.chart.radius !== radius) {
    const chart = { radius, runways: [], waypoints: [] };
    const options = { title: "Map of the traffic", zoomable: true, onMiss: () => choose(null) };
    view = new PlanView($("#map"), chart, (view) => paintTraffic(view, now, choose), options);
  }
  view.chart.simulated = now.state.simulated;
  view.draw();
  showMatches(now.state.aircraft);
  showFlight(now);
}

async function poll() {
  try {
    const state = await ask("state").catch(() => null);
    if (!state) return showFeed("No answer from tmaflow watch: this picture is old", false);
    now.state = state;
    showState(state);
    await askWays();
    draw();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

$("#search").oninput = () => showMatches(now.state?.aircraft ?? []);
$("#search").onkeydown = (event) => event.key === "Enter" && $("#matches button")?.click();
$("#matches").onclick = ({ target }) => target.value && choose(target.value);
addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
addEventListener("resize", () => view?.drawSoon());
poll();
