// A plan view in NM east and north of the airport. Tracks, of which there are thousands, go on a
// canvas; everything else is SVG under or above it, so that it prints sharply.

const CANVAS_SCALE = 2;
const REACH_PX = 12;
const SMALL_PX = 450;
const MOST_ZOOM = 40;

class PlanView {
  /**
   * `chart` is what views/backdrop.py makes. `paint(view)` draws the rest, whenever
   * the view is drawn. `around` is a list of points to frame in place of the whole radius.
   */
  constructor(element, chart, paint, { title, around, zoomable, onMiss } = {}) {
    Object.assign(this, { element, chart, paint, around, zoomable, onMiss, targets: [] });
    this.canvas = html("canvas", { width: 0, height: 0 });
    this.ground = svg("svg", { "aria-hidden": true, class: "ground" });
    this.svg = svg("svg", { role: "img", "aria-label": title });
    element.classList.add("map");
    element.replaceChildren(this.ground, this.canvas, this.svg);
    this.home();
    listenTo(this);
  }

  home() {
    const reach = this.chart.reach ?? this.chart.radius;
    const points = this.around ?? [
      [-reach, -reach],
      [reach, reach],
    ];
    const ranges = [0, 1].map((axis) => points.map((point) => point[axis]));
    this.centre = ranges.map((range) => (Math.min(...range) + Math.max(...range)) / 2);
    this.span = ranges.map((range) => Math.max(Math.max(...range) - Math.min(...range), 2));
    this.zoom = 1;
  }

  toPixels = ([x, y]) => [
    this.width / 2 + (x - this.centre[0]) * this.scale,
    this.height / 2 - (y - this.centre[1]) * this.scale,
  ];

  toPlane = (x, y) => [
    this.centre[0] + (x - this.width / 2) / this.scale,
    this.centre[1] - (y - this.height / 2) / this.scale,
  ];

  draw() {
    const [width, height] = [this.element.clientWidth, this.element.clientHeight];
    if (!width) return;
    const scale = (this.zoom * Math.min(width / this.span[0], height / this.span[1])) / 1.1;
    Object.assign(this, { width, height, scale, targets: [], pen: null, valueAt: null });
    this.labels = new Labels(width, height);
    this.isSmall = Math.min(width, height) * this.zoom < SMALL_PX;
    this.canvas.width = 0;
    this.element.classList.toggle("zoomed", this.zoom > 1);
    for (const layer of [this.ground, this.svg])
      layer.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.svg.replaceChildren();
    drawGround(this);
    drawRings(this);
    this.paint(this);
    if (this.pen) {
      // Drawn apart and copied, tracks print as they look, not as thousands of dark lines.
      Object.assign(this.canvas, { width: this.pen.canvas.width, height: this.pen.canvas.height });
      this.canvas.getContext("2d").drawImage(this.pen.canvas, 0, 0);
    }
    drawLandmarks(this);
    drawCorners(this);
    for (const label of this.labels.place()) {
      this.svg.append(label.element);
      if (label.target) this.targets.push({ ...label.target, box: label.box });
    }
    refreshTip();
  }

  takePen() {
    const size = [CANVAS_SCALE * this.width, CANVAS_SCALE * this.height];
    // The option keeps drawing off the graphics card, which is slow at many long thin lines.
    return (this.pen ??= new OffscreenCanvas(...size).getContext("2d", {
      willReadFrequently: true,
    }));
  }

  /** Draw a square picture, centred on the airport and `side` NM across, and the coast over it. */
  picture(image, side) {
    const [left, top] = this.toPixels([-side / 2, side / 2]);
    const box = [left, top, side * this.scale, side * this.scale];
    this.takePen().drawImage(image, ...box.map((pixels) => pixels * CANVAS_SCALE));
    this.svg.append(svg("path", { d: outlines(this, this.chart.water), class: "coast" }));
  }

  /** Draw tracks, each a flat array of x, y and altitude, but not across their `holes`. */
  tracks(tracks, colour, opacity, width = 0.5) {
    const pen = this.takePen();
    const [left, top] = this.toPixels([0, 0]).map((pixel) => pixel * CANVAS_SCALE);
    const scale = this.scale * CANVAS_SCALE;
    Object.assign(pen, {
      strokeStyle: colour,
      globalAlpha: opacity,
      lineWidth: width * CANVAS_SCALE,
    });
    for (const track of tracks) {
      pen.beginPath();
      for (let i = 0; i < track.length; i += 3) {
        const [x, y] = [left + track[i] * scale, top - track[i + 1] * scale];
        if (track.holes?.includes(i / 3)) pen.moveTo(x, y);
        else pen.lineTo(x, y);
        this.labels.shade(x / CANVAS_SCALE, y / CANVAS_SCALE, opacity);
      }
      pen.stroke();
    }
  }

  dots(points, colour, opacity, radiusPx = 1.6) {
    const pen = Object.assign(this.takePen(), { fillStyle: colour, globalAlpha: opacity });
    for (const [x, y] of points.map(this.toPixels)) {
      pen.beginPath();
      pen.arc(x * CANVAS_SCALE, y * CANVAS_SCALE, radiusPx * CANVAS_SCALE, 0, 2 * Math.PI);
      pen.fill();
      this.labels.shade(x, y, opacity);
    }
  }

  area(rings, colour, opacity) {
    const d = outlines(this, rings, "Z");
    const style = `fill:${colour};fill-opacity:${opacity};fill-rule:evenodd`;
    this.svg.append(svg("path", { d, style, class: "corridor" }));
  }

  /**
   * Draw a line, with arrows at these shares of its length, and return points along it in pixels.
   * A `target` has a `tip` for the pointer and may have a `pick` for a click. Labels keep off a
   * line unless it is `faint`.
   */
  line(points, { colour, width = 1.5, dash, opacity, arrows = [], cased, target, name, faint, kind }) {
    const pixels = points.map(this.toPixels);
    const [d, along] = [pathThrough(pixels), alongLine(pixels, 4)];
    const size = 3 + 0.8 * width;
    const heads = arrows.map((share) => {
      const [x, y, angle] = along[Math.floor(share * (along.length - 1))] ?? [];
      return (
        along.length > size &&
        svg("polygon", {
          points: `${size},0 ${-size},${0.8 * size} ${-0.5 * size},0 ${-size},${-0.8 * size}`,
          transform: `translate(${x} ${y}) rotate(${(180 * angle) / Math.PI})`,
          fill: colour,
        })
      );
    });
    this.svg.append(
      svg(
        "g",
        { opacity, "data-name": name, class: kind },
        cased && svg("path", { d, stroke: "#fff", "stroke-width": width + 2, opacity: 0.85 }),
        svg("path", { d, stroke: colour, "stroke-width": width, "stroke-dasharray": dash }),
        heads,
      ),
    );
    if (!faint) this.labels.avoid(along);
    if (target) this.targets.push({ ...target, pixels: along });
    return along;
  }

  circle(point, radiusPx, attributes) {
    const [cx, cy] = this.toPixels(point);
    this.svg.append(svg("circle", { cx, cy, r: radiusPx, ...attributes }));
  }

  /** Return the label under a pixel, or the nearest thing in a finger's reach, or a layer's value. */
  targetAt(x, y) {
    let [best, least] = [null, REACH_PX];
    for (const target of this.targets) {
      const { box, pixels = [] } = target;
      if (box && x >= box[0] && x <= box[2] && y >= box[1] && y <= box[3]) return target;
      for (const pixel of pixels) {
        const distance = Math.hypot(pixel[0] - x, pixel[1] - y);
        if (distance < least && (target.pick || !best?.pick)) [best, least] = [target, distance];
      }
    }
    return best ?? { tip: this.valueAt?.(...this.toPlane(x, y)) };
  }

  /** Zoom by a factor, keeping one pixel in its place. */
  zoomBy(factor, [x, y] = [this.width / 2, this.height / 2]) {
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    const pull = 1 - this.zoom / zoom;
    this.zoom = zoom;
    if (zoom === 1) this.home();
    else this.moveBy((this.width / 2 - x) * pull, (this.height / 2 - y) * pull);
    this.drawSoon();
  }

  moveBy(dx, dy) {
    this.centre = [this.centre[0] - dx / this.scale, this.centre[1] + dy / this.scale];
    this.drawSoon();
  }

  drawSoon() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }
}
