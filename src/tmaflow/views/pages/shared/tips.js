// The few words that follow the mouse, or stay where a finger tapped.

let pointed = null; // the pointer's last event on an element, and how to read what is there

/** Show what `read(x, y)` says of a pixel of an element. It is called with nothing on leaving. */
function giveTips(element, read) {
  const point = (event) => {
    pointed = { element, read, event };
    refreshTip();
  };
  element.addEventListener("pointermove", point);
  element.addEventListener("pointerdown", point);
  element.addEventListener("pointerleave", (event) => {
    // A finger leaves as soon as it lifts, which is when its words can first be seen.
    if (event.pointerType !== "touch") hideTip();
  });
}

function pixelIn(element, event) {
  const { left, top } = element.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

/** Read again what is under the pointer, which changes with each drawing. */
function refreshTip() {
  const [tip, { element, read, event } = {}] = [$("#tip"), pointed ?? undefined];
  const text = element?.isConnected && read(...pixelIn(element, event));
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0"; // so that it is measured unsqueezed
  tip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.max(event.clientY - tip.offsetHeight - 10, 0)}px`;
}

function hideTip() {
  pointed?.read();
  pointed = null;
  refreshTip();
}

addEventListener("scroll", hideTip, { passive: true });
addEventListener("pointerdown", hideTip, { capture: true });
