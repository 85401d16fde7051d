// Pointing at, picking from, zooming and dragging a plan view.

const DRAG_PX = 4;
const KEY_STEP_PX = 60;

function listenTo(view) {
  const surface = view.svg;
  let [held, dragged] = [null, false];

  surface.onpointerdown = (event) => {
    [held, dragged] = [pixelIn(surface, event), false];
    // The elements under the pointer are replaced at each drawing, which would lose the click.
    surface.setPointerCapture(event.pointerId);
  };
  surface.onpointerup = surface.onpointercancel = () => (held = null);
  surface.onpointermove = (event) => {
    const [x, y] = pixelIn(surface, event);
    if (held && view.zoom > 1 && (dragged || Math.hypot(x - held[0], y - held[1]) > DRAG_PX)) {
      view.moveBy(x - held[0], y - held[1]);
      [held, dragged] = [[x, y], true];
    }
  };
  giveTips(surface, (x, y) => {
    const target = x === undefined || (held && dragged) ? null : view.targetAt(x, y);
    view.element.classList.toggle("pointing", Boolean(target?.pick));
    return target?.tip;
  });
  surface.onclick = (event) => {
    if (!dragged) (view.targetAt(...pixelIn(surface, event))?.pick ?? view.onMiss)?.();
  };
  if (view.zoomable) listenForZoom(view);
}

function listenForZoom(view) {
  // The plain wheel scrolls the page. A pinch on a touchpad arrives as the wheel with Ctrl.
  view.svg.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    view.zoomBy(Math.exp(-clamp(event.deltaY, -30, 30) / 100), pixelIn(view.svg, event));
  };
  const button = (sign, label, factor) =>
    html("button", { "aria-label": label, onclick: () => view.zoomBy(factor) }, sign);
  const buttons = [button("+", "Zoom in", 2), button("−", "Zoom out", 0.5)];
  view.element.append(html("div", { class: "zoom" }, buttons));

  const ways = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
  view.element.addEventListener("keydown", (event) => {
    if (view.zoom === 1 || !ways[event.key]) return;
    event.preventDefault();
    view.moveBy(...ways[event.key].map((way) => way * KEY_STEP_PX));
  });
}
