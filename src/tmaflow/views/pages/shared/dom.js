// Making elements, and writing numbers. Strings only ever become text nodes, never markup.

const INK = "#1c2430";
const GREY = "#7d8794";

const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const pathThrough = (pixels) =>
  pixels.map(([x, y], i) => `${i ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");

const shareBar = (share, colour) =>
  html("span", { class: "bar", style: `width:${100 * share}%;--colour:${colour}` });

/** Show a few words by the pointer, or hide them if there are none. */
function showTip(event, text) {
  const tip = $("#tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.max(event.clientY - tip.offsetHeight - 10, 0)}px`;
}
addEventListener("scroll", (event) => showTip(event), { passive: true });

const ruler = document.createElement("canvas").getContext("2d");
const FONT = getComputedStyle(document.body).fontFamily;

function textWidth(text, bold = false) {
  ruler.font = `${bold ? "bold " : ""}11px ${FONT}`;
  return ruler.measureText(text).width;
}

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** The smallest of 1, 2, 5, 10, 20... that is at least `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((step) => step * power >= least);
}

const NUMBER = new Intl.NumberFormat("en-GB", { maximumFractionDigits: 4 });
const number = (value) => NUMBER.format(value);
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const searchKey = (text) => (text ?? "").toUpperCase().replaceAll(" ", "");
const capital = (text) => text[0].toUpperCase() + text.slice(1);

function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
}

function minutes(seconds) {
  const size = Math.round(Math.abs(seconds));
  return `${seconds < 0 ? "−" : ""}${Math.floor(size / 60)}:${String(size % 60).padStart(2, "0")}`;
}

// Times are seconds since 1970, and are shown in UTC.
const utc = (seconds) => new Date(1000 * seconds).toUTCString();
const dayOf = (seconds) => utc(seconds).slice(5, 16).replace(/^0/, "");
const hourOf = (seconds) => utc(seconds).slice(17, 22);
