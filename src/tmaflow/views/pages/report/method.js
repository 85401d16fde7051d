// The method at work: the decision graph, repair and reconstruction.

const MOVEMENTS = $$("[data-flows]").map((element) => element.dataset.flows);

/** Add a titled figure to a section, and return the element to draw in. */
function addFigure(section, title) {
  const body = html("div");
  section.append(html("figure", {}, html("figcaption", {}, title), body));
  return body;
}

function showDecision() {
  if (!$("#decision")) return;
  const { density, separation, centre } = data.decision;
  for (const movement of MOVEMENTS) {
    const groups = byFlow([...centre.keys()], data.decision, movement);
    const all = [...groups.values()].flat();
    if (!all.length) continue;
    const element = addFigure($("#decision"), `${capital(movement)}s`);
    const at = (rows) => [density, separation].map((column) => rows.map((row) => column[row]));
    keepDrawn(() => {
      const plot = axes(
        element,
        280,
        { title: "Density ρ (no unit)", values: at(all)[0], free: true },
        { title: "Distance δ to a denser flight (no unit)", values: at(all)[1], log: true },
      );
      for (const [flow, rows] of groups) {
        const [colour, opacity] = [flow?.colour ?? GREY, dimmed(flow) ? 0.15 : 1];
        const peaks = at(rows.filter((row) => centre[row]));
        plot.dots(...at(rows), colour, 4, 0.7 * opacity);
        plot.dots(...peaks, INK, 13, opacity);
        plot.dots(...peaks, colour, 9, opacity);
      }
    }, element);
  }
}

function showRepairs() {
  if (!$("#repairs")) return;
  for (const repair of data.repairs) {
    const [before, after] = [repair.before, repair.after].map((one) => pointsOf(unpack(one)[0]));
    const element = addFigure($("#repairs"), `${repair.flight}: ${repair.kind}`);
    if (repair.kind === "position") {
      const paint = (view) => {
        const known = before.filter(([x]) => Number.isFinite(x));
        view.line(known, { colour: "#a9b1bd", width: 1 });
        for (const point of known) view.circle(point, 2, { fill: "#a9b1bd" });
        view.line(after, { colour: INK, width: 1.2, arrows: [0.5] });
      };
      // Most repairs are too small to see on the whole track, so the largest is framed.
      const moved = after.map(([x, y], i) => Math.hypot(x - before[i][0], y - before[i][1]) || 0);
      const worst = moved.indexOf(Math.max(...moved));
      const around = [before[worst], ...after.slice(Math.max(worst - 12, 0), worst + 12)];
      const options = { title: "A track before and after repair", around, zoomable: true };
      const view = new PlanView(element, chart, paint, options);
      keepDrawn(() => view.draw(), element);
      continue;
    }
    const [reported, repaired] = [before, after].map((points) => points.map((point) => point[2]));
    keepDrawn(() => {
      const yAxis = { title: "Altitude (ft)", values: [...reported, ...repaired] };
      const plot = axes(element, 260, { title: "Time (min)", values: repair.minutes }, yAxis);
      plot.line(repair.minutes, reported, "#a9b1bd", 1);
      plot.dots(repair.minutes, reported, "#a9b1bd", 4);
      plot.line(repair.minutes, repaired, INK, 1.2);
    }, element);
  }
}

function showReconstruction() {
  if (!$("#reconstruction")) return;
  for (const movement of MOVEMENTS) {
    for (const stage of ["before", "after"]) {
      const groups = byFlow(unpack(data.reconstruction[stage]), data.reconstruction, movement);
      const title = `${capital(movement)}s ${stage}`;
      const element = addFigure($("#reconstruction"), title);
      const view = new PlanView(element, chart, (view) => drawTracks(view, groups), { title });
      keepDrawn(() => view.draw(), element);
    }
  }
}
