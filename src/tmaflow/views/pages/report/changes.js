// Then and now, on one map.

const THEN_COLOUR = "#a3abb8";
const THEN_WIDER_PX = 3; // so that it shows on both sides of a line that has not moved
const MOST_NAMED_CHANGES = 5;

function drawChanges(view, movement) {
  const rows = data.changes.filter((row) => row.movement === movement);
  const most = Math.max(...rows.flatMap((row) => [row.share_then, row.share_now]));
  const named = rows.filter((row) => row.changed || row.new).slice(0, MOST_NAMED_CHANGES);
  const lines = new Map();
  for (const when of ["then", "now"]) {
    for (const row of rows.filter((row) => row[`share_${when}`]).toReversed()) {
      const flow = flowsByName.get(row.flow);
      const before = row.new ? "new" : `${percent(row.share_then)} then`;
      const shares = `${before}, ${percent(row.share_now)} now`;
      const target = { tip: `${row.flow}\n${shares}`, pick: flow && (() => toggle(flow)) };
      const look = {
        colour: when === "then" ? THEN_COLOUR : COLOURS[movement],
        width:
          0.6 + 4 * Math.sqrt(row[`share_${when}`] / most) + (when === "then" ? THEN_WIDER_PX : 0),
        opacity: dimmed(flow) ? 0.15 : 0.85,
      };
      const line = when === "now" ? flow.line : row.then;
      const along = view.line(line, { ...look, target, kind: when });
      lines.set(row, { along, target, text: `${row.flow}\n${shares}`, colour: look.colour });
    }
  }
  named.forEach((row, k) => {
    if (!lines.has(row)) return;
    const { along, ...label } = lines.get(row);
    const anchors = whereAlone(movement === "arrival" ? along : along.toReversed(), []);
    view.labels.add({ ...label, anchors, gaps: [8, 20, 36, 56], kind: "boxed", rank: named.length - k });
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
