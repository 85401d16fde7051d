// The configuration on the maps, and the one family or flow that every figure follows.

let scene = null;
let chosen = null;
const drawings = [];

/** Keep a function that draws, for each new choice or width; but not while `element` is folded. */
const keepDrawn = (draw, element) =>
  drawings.push(() => element?.closest("details:not([open])") || draw());
const drawAll = () => drawings.forEach((draw) => draw());
const isChosen = (flow) => Boolean(chosen?.flows.includes(flow));
const dimmed = (flow) => chosen !== null && !isChosen(flow);
const flightsIn = (scene, { flows }) => sum(flows.map((flow) => scene.flights[flow.name] ?? 0));
const byKey = (key) => [...families, ...flows].find((each) => each.key === key);
const sceneNamed = (name) => data.scenes.find((each) => each.name === name) ?? data.scenes[0];

/** Take a choice, and the configuration that uses it most if the one on the maps does not. */
function settle(choice) {
  chosen = choice?.family.flows.length === 1 ? choice.family : (choice ?? null);
  if (!chosen || flightsIn(scene, chosen) >= Math.min(LEAST_DRAWN, chosen.flights)) return;
  const using = data.scenes.slice(0, -1).filter((each) => flightsIn(each, chosen));
  const [most] = using.sort((a, b) => flightsIn(b, chosen) - flightsIn(a, chosen));
  scene = most ?? data.scenes.at(-1);
}

function choose(choice) {
  const before = [chosen, scene];
  settle(choice);
  if (chosen !== before[0] || scene !== before[1]) showChoice();
}

/** Choose something, or step back from it: from a flow to its family, and from that to all. */
const toggle = (choice) =>
  choose(choice !== chosen ? choice : choice.family === choice ? null : choice.family);

/** Draw, and keep the choice in the page's address, where Back, a reload or a link finds it. */
function showChoice() {
  drawAll();
  if (location.protocol === "about:") return; // a notebook's frame has no address
  const address = new URL(location);
  const kept = { configuration: scene !== data.scenes[0] && scene.name, show: chosen?.key };
  for (const [name, value] of Object.entries(kept)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.pushState(null, "", address);
}

function readAddress() {
  const asked = new URLSearchParams(location.search);
  scene = sceneNamed(asked.get("configuration"));
  settle(byKey(data.opening ?? asked.get("show")));
}

function followScene() {
  const radios = $$("#scenes input");
  for (const radio of radios) {
    radio.onchange = () => {
      scene = sceneNamed(radio.value);
      if (chosen && !flightsIn(scene, chosen)) chosen = null;
      showChoice();
    };
  }
  keepDrawn(() => {
    for (const radio of radios) radio.checked = radio.value === scene.name;
    for (const words of $$("[data-scene]")) words.hidden = words.dataset.scene !== scene.name;
  });
}

function followChoice() {
  readAddress();
  followScene();
  addEventListener("popstate", () => {
    const before = [chosen, scene];
    readAddress();
    if (chosen !== before[0] || scene !== before[1]) drawAll();
  });
  if (!data.opening) addEventListener("keydown", ({ key }) => key === "Escape" && choose(null));
  const holders = $$("[data-choice]").map((element) => [element, byKey(element.dataset.choice)]);
  for (const [element, choice] of holders) {
    element.onclick = () => {
      toggle(choice.family.flows.length === 1 ? choice.family : choice);
      // On a narrow screen the flow's figures are below its table, out of sight.
      if (chosen?.flows.length === 1 && element.closest("#flows"))
        $("#flow").scrollIntoView({ block: "nearest" });
    };
  }
  const menu = $("#choice");
  if (menu) menu.onchange = () => choose(byKey(menu.value));
  keepDrawn(() => {
    if (menu) Object.assign(menu, { value: chosen?.key ?? "", className: chosen ? "chosen" : "" });
    for (const [element, choice] of holders) {
      const isIt = choice === chosen || (choice.family === chosen && chosen.flows.length === 1);
      element.classList.toggle("chosen", isIt);
      element.classList.toggle("opened", choice.family === chosen?.family);
      element.querySelector("button").ariaPressed = isIt;
    }
  });
}
