// Pointing at, picking from, zooming and dragging a plan view.

const DRAG_PX = 4;

function listenTo(view) {
  const surface = view.svg;
  const pixelOf = (event) => {
    const { left, top } = surface.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  let [held, dragged] = [null, false];

  surface.onpointerdown = (event) => {
    [held, dragged] = [pixelOf(event), false];
    // The elements under the pointer are replaced at each drawing, which would lose the click.
    surface.setPointerCapture(event.pointerId);
  };
  surface.onpointerup = surface.onpointercancel = () => (held = null);
  surface.onpointerleave = (event) => showTip(event);
  surface.onpointermove = (event) => {
    const [x, y] = pixelOf(event);
    if (held && view.zoom > 1 && (dragged || Math.hypot(x - held[0], y - held[1]) > DRAG_PX)) {
      view.moveBy(x - held[0], y - held[1]);
      [held, dragged] = [[x, y], true];
      return showTip(event);
    }
    const target = view.targetAt(x, y);
    view.element.classList.toggle("pointing", Boolean(target?.pick));
    showTip(event, target?.tip);
  };
  surface.onclick = (event) => {
    if (!dragged) (view.targetAt(...pixelOf(event))?.pick ?? view.onMiss)?.();
  };
  if (!view.zoomable) return;

  // The plain wheel scrolls the page. A pinch on a touchpad arrives as the wheel with Ctrl.
  surface.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    view.zoomBy(Math.exp(-clamp(event.deltaY, -30, 30) / 100), pixelOf(event));
  };
  const button = (sign, label, factor) =>
    html("button", { "aria-label": label, onclick: () => view.zoomBy(factor) }, sign);
  const buttons = [button("+", "Zoom in", 2), button("−", "Zoom out", 0.5)];
  view.element.append(html("div", { class: "zoom" }, buttons));
}
