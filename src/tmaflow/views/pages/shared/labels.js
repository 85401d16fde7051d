// Placing labels so that none covers another, or a line.

const CELL_PX = 4;
const LINE_PX = 13;
const LEADER_PX = 5; // a label further than this from its anchor is joined to it
const CROSSING_COST = 12;
const COMPASS = [
  [1, 0],
  [-1, 0],
  [0, -1],
  [0, 1],
  [1, -1],
  [-1, -1],
  [1, 1],
  [-1, 1],
];

class Labels {
  constructor(width, height) {
    Object.assign(this, { width, height, wanted: [] });
    this.columns = Math.ceil(width / CELL_PX) + 1;
    const count = this.columns * (Math.ceil(height / CELL_PX) + 1);
    [this.lines, this.ink] = [new Uint8Array(count), new Float32Array(count)];
    this.boxes = [];
  }

  cellAt(x, y) {
    const isInside = x >= 0 && y >= 0 && x < this.width && y < this.height;
    return isInside ? Math.floor(y / CELL_PX) * this.columns + Math.floor(x / CELL_PX) : 0;
  }

  /** Note that a line runs through these pixels. */
  avoid(pixels) {
    for (const [x, y] of pixels) this.lines[this.cellAt(x, y)] = 1;
  }

  /** Note that a track of this opacity runs through a pixel. Labels go where there are fewest. */
  shade(x, y, opacity) {
    const cell = this.cellAt(x, y);
    this.ink[cell] += (1 - this.ink[cell]) * opacity;
  }

  holds([left, top, right, bottom]) {
    return left >= 1 && top >= 1 && right < this.width - 1 && bottom < this.height - 1;
  }

  /**
   * Ask for a label by one of its `anchors`, each [x, y, cost], at one of its `gaps` in pixels.
   * The highest `rank` chooses first. A label that finds no room is left out, unless it is `needed`:
   * that one takes the place where it covers the least of the lines.
   */
  add(label) {
    this.wanted.push({ rank: 0, gaps: [5], kind: "", ...label });
  }

  /** Return each label that found room, with its `box` and `element`. */
  place() {
    const placed = [];
    for (const label of this.wanted.sort((a, b) => b.rank - a.rank)) {
      const spot = this.bestSpot(label);
      if (!spot) continue;
      this.boxes.push(spot.box);
      if (spot.gap > LEADER_PX) this.avoid(alongLine(leaderOf(spot), CELL_PX));
      placed.push({ ...label, box: spot.box, element: labelElement(label, spot) });
    }
    return placed;
  }

  bestSpot({ text, anchors, gaps, kind, needed, dot }) {
    const lines = text.split("\n");
    const padding = kind.includes("boxed") ? 4 : 1;
    const isBold = (i) => kind.includes("strong") || (kind.includes("family") && i === 0);
    const wide = Math.max(...lines.map((line, i) => textWidth(line, isBold(i))));
    const [across, up] = [wide / 2 + padding, (lines.length * LINE_PX + padding) / 2];
    const isFree = (box) => this.holds(box) && !this.boxes.some((other) => overlap(box, other));
    let best = null;
    for (const [x, y, anchorCost = 0] of anchors) {
      if (!(dot ? isFree([x, y, x, y]) : this.holds([x, y, x, y]))) continue;
      for (const gap of gaps) {
        for (const [dx, dy] of gap ? COMPASS : [[0, 0]]) {
          let cost = anchorCost + gap / 3;
          if (best && cost >= best.cost) break;
          const reach = dx && dy ? gap * Math.SQRT1_2 : gap;
          const [midX, midY] = [x + dx * (across + reach), y + dy * (up + reach)];
          const box = [midX - across, midY - up, midX + across, midY + up];
          if (!isFree(box)) continue;
          const covered = this.under(box, this.lines);
          if (covered && !needed) continue;
          // A leader that crosses another line would put the label on the wrong side of it.
          const leader = alongLine(leaderOf({ box, x, y }), CELL_PX).slice(2);
          const crossed = leader.filter((pixel) => this.lines[this.cellAt(...pixel)]).length;
          cost += covered + this.under(box, this.ink) + CROSSING_COST * crossed;
          if (!best || cost < best.cost) best = { cost, box, x, y, gap };
        }
      }
    }
    return best;
  }

  under(box, cells) {
    const [left, top, right, bottom] = box.map((edge) => Math.floor(edge / CELL_PX));
    let count = 0;
    for (let row = top; row <= bottom; row++) {
      for (let cell = left; cell <= right; cell++) count += cells[row * this.columns + cell];
    }
    return count;
  }
}

const overlap = (a, b) => a[0] < b[2] + 2 && b[0] < a[2] + 2 && a[1] < b[3] + 2 && b[1] < a[3] + 2;

const leaderOf = ({ box: [left, top, right, bottom], x, y }) => [
  [x, y],
  [clamp(x, left, right), clamp(y, top, bottom)],
];

function labelElement({ text, kind, colour, dash, dot }, spot) {
  const {
    box: [left, top, right, bottom],
    x,
    y,
    gap,
  } = spot;
  const lines = text.split("\n");
  const box = { x: left, y: top, width: right - left, height: bottom - top };
  const firstY = (top + bottom - (lines.length - 1) * LINE_PX) / 2;
  return svg(
    "g",
    { class: `label ${kind}`, style: colour && `--colour:${colour}` },
    dot && svg("circle", { cx: x, cy: y, r: 1.8 }),
    gap > LEADER_PX && svg("path", { d: pathThrough(leaderOf(spot)) }),
    svg("rect", { ...box, rx: 3, "stroke-dasharray": dash }),
    lines.map((line, i) => svg("text", { x: (left + right) / 2, y: firstY + i * LINE_PX }, line)),
  );
}

/** Return points every few pixels along a line, leaving out stretches far off the page. */
function alongLine(pixels, spacing) {
  const points = [];
  let owed = 0;
  for (let i = 1; i < pixels.length; i++) {
    const [[x0, y0], [x1, y1]] = [pixels[i - 1], pixels[i]];
    if (Math.min(Math.hypot(x0, y0), Math.hypot(x1, y1)) > 5000) continue;
    const length = Math.hypot(x1 - x0, y1 - y0);
    for (; owed < length; owed += spacing) {
      const share = owed / length;
      points.push([x0 + share * (x1 - x0), y0 + share * (y1 - y0), Math.atan2(y1 - y0, x1 - x0)]);
    }
    owed -= length;
  }
  return points;
}
