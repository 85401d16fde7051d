// Then and now, on one map.

const THEN_COLOUR = "#555d69";
const MOST_NAMED_CHANGES = 5;

function drawChanges(view, movement) {
  const rows = data.changes.filter((row) => row.movement === movement);
  const most = Math.max(...rows.flatMap((row) => [row.share_then, row.share_now]));
  const named = rows.filter((row) => row.changed || row.new).slice(0, MOST_NAMED_CHANGES);
  const lines = new Map();
  for (const when of ["then", "now"]) {
    for (const row of rows.filter((row) => row[`share_${when}`]).toReversed()) {
      const flow = flowsByName.get(row.flow);
      const shares = `${percent(row.share_then)} then, ${percent(row.share_now)} now`;
      const target = { tip: `${row.flow}\n${shares}`, pick: flow && (() => toggle(flow)) };
      const look = {
        ...(when === "then" ? { colour: THEN_COLOUR, dash: "5 4" } : { colour: COLOURS[movement] }),
        width: 0.8 + 4 * Math.sqrt(row[`share_${when}`] / most),
        opacity: dimmed(flow) ? 0.15 : 0.85,
        faint: true,
      };
      const along = view.line(when === "now" ? flow.line : row.then, { ...look, target, kind: when });
      lines.set(row, { along, target, text: `${row.flow}\n${shares}`, colour: look.colour });
    }
  }
  named.forEach((row, k) => {
    if (!lines.has(row)) return;
    const { along, ...label } = lines.get(row);
    const anchors = whereAlone(movement === "arrival" ? along : along.toReversed(), []);
    view.labels.add({ ...label, anchors, gaps: [8, 20, 36], kind: "boxed", rank: named.length - k });
  });
}

function showChanges() {
  for (const element of $$("[data-changes]")) {
    const movement = element.dataset.changes;
    const options = { title: `Map of ${movement}s then and now`, zoomable: true };
    const view = new PlanView(element, chart, (view) => drawChanges(view, movement), options);
    keepDrawn(() => view.draw());
  }
}
