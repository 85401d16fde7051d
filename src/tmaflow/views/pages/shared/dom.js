// Making elements, and writing numbers. Strings only ever become text nodes, never markup.

const INK = "#1c2430";
const GREY = "#7d8794";
const DARK = "#39465a";
const COLOURS = { arrival: "#0072b2", departure: "#d55e00" };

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
const counted = (count, noun, plural = `${noun}s`) =>
  `${number(count)} ${count === 1 ? noun : plural}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);

function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
}

function minutes(seconds) {
  const size = Math.round(Math.abs(seconds));
  return `${seconds < 0 ? "−" : ""}${Math.floor(size / 60)}:${String(size % 60).padStart(2, "0")}`;
}

/**
 * Return functions that write seconds since 1970 as the airport's clocks show them. `offsets` has
 * each time from which an offset holds, since the browser's own time zones may be out of date.
 */
function clockIn(offsets) {
  const ahead = (seconds) => (offsets.findLast(([from]) => from <= seconds) ?? offsets[0])[1];
  const writer = (locale, parts) => {
    const format = new Intl.DateTimeFormat(locale, { timeZone: "UTC", ...parts });
    return (seconds) => format.format(1000 * (seconds + ahead(seconds)));
  };
  const day = writer("en-US", { day: "numeric", month: "short", year: "numeric" });
  return {
    day: (seconds) => day(seconds).replace(/(\w+) (\d+),/, "$2 $1"),
    minute: writer("en-GB", { timeStyle: "short" }),
    second: writer("en-GB", { timeStyle: "medium" }),
  };
}
