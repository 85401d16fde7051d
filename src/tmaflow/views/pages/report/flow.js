// One family or flow: its way, profiles, spread and users.

const PROFILE_HEIGHT = 190;

function showFlow() {
  const panel = $("#flow");
  if (!panel) return;
  const busiest = families.reduce((a, b) => (b.flights > a.flights ? b : a));
  keepDrawn(() => drawFlow(panel, chosen ?? busiest));
}

function drawFlow(panel, flow) {
  const [map, altitude, speed, width] = [0, 1, 2, 3].map(() => html("div"));
  const inCorridor = flow.flows.length === 1 ? flow.flows[0].in_corridor_share : null;
  const facts = [
    flow.flows.length > 1 && `A family of ${flow.flows.length} flows`,
    shareWords(flow),
    inCorridor != null && `${percent(inCorridor)} stay inside its corridor all the way`,
    flow.go_arounds && counted(flow.go_arounds, "go-around"),
    flow.nearby_outliers && `${counted(flow.nearby_outliers, "outlier")} nearby`,
  ];
  const hint = chosen ? "" : " This is the busiest: choose another in the table.";
  panel.replaceChildren(
    html("h3", {}, flow.name),
    html("p", { class: "note" }, `${facts.filter(Boolean).join("; ")}.${hint}`),
    html("div", { class: "figures" }, map, flow.flights >= data.handful && width, data.hasAltitudes && altitude, speed),
    html(
      "p",
      { class: "note" },
      flow.flights < data.handful
        ? "There are too few flights for bands. From profiles.csv."
        : "Bands hold the middle 80% of flights at each distance. From profiles.csv and corridors.csv.",
    ),
  );
  $("#flow-facts").replaceChildren(
    html("h3", {}, `Flights on ${flow.name}`),
    spreadTable(flow),
    html("div", { class: "users" }, userTables(flow)),
    html(
      "p",
      { class: "note" },
      "Users' shares are of the flights for which that is known. From " +
        "families.csv, flows.csv and users.csv.",
    ),
  );

  const groups = byFlow(tracks, data.sample, flow.movement);
  const paint = (view) => {
    drawTracks(view, groups, (each) => flow.flows.includes(each));
    for (const each of flow.flows) view.area(each.corridor, each.colour, 0.18);
    for (const each of flow.flows) drawCentreLine(view, each);
  };
  const around = [[0, 0], ...flow.flows.flatMap((each) => each.corridor.flat())];
  new PlanView(map, chart, paint, { title: `Map of ${flow.name}`, around }).draw();

  const distances = fromRunway(flow.line, flow.movement);
  const plot = (element, yAxis) =>
    axes(element, PROFILE_HEIGHT, distanceAxis(flow.movement, distances), yAxis);
  if (data.hasAltitudes) {
    const heights = plot(altitude, { title: "Altitude (ft)", values: flow.altitudes.flat() });
    drawProfile(heights, distances, flow, "altitudes");
  }
  const speeds = plot(speed, {
    title: "Ground speed (kt)",
    values: flow.speeds.flat(),
    free: true,
  });
  drawProfile(speeds, distances, flow, "speeds");
  if (!width.isConnected) return;
  const title = flow.flows.length > 1 ? "Width across its flows (NM)" : "Corridor width (NM)";
  plot(width, { title, values: flow.widths }).line(distances, flow.widths, flow.colour);
}

const tableRow = (tag, cells) =>
  html(
    "tr",
    {},
    cells.map((cell) => html(tag, {}, cell)),
  );

function spreadTable(flow) {
  const tenths = (value) => value.toFixed(1);
  const rows = [
    ["Time (min:s)", "duration_s", minutes],
    ["Distance (NM)", "distance_nm", tenths],
    ["Additional ASMA time (min:s)", "additional_s", minutes],
    ["Level flight (min:s)", "level_s", minutes],
    ["Off the centre line (NM)", "mean_offset_nm", tenths],
  ]
    .filter(([, column]) => flow[`${column}_median`] !== null)
    .map(([name, column, write]) => {
      const values = ["p10", "median", "p90"].map((level) => flow[`${column}_${level}`]);
      return tableRow("td", [name, ...values.map(write)]);
    });
  const head = tableRow("th", ["", "10% are under", "Median", "10% are over"]);
  return rows.length ? html("table", {}, html("thead", {}, head), html("tbody", {}, rows)) : "";
}

function userTables(flow) {
  const city = flow.movement === "arrival" ? "Origins" : "Destinations";
  return Object.entries({ airline: "Airlines", type: "Types", city }).map(([attribute, title]) => {
    const users = flow.users.filter((user) => user.attribute === attribute);
    const rows = users.map(({ value, share }) =>
      html(
        "tr",
        {},
        html("td", {}, value),
        html("td", { class: "bars" }, shareBar(share, flow.colour)),
        html("td", {}, percent(share)),
      ),
    );
    const head = html("thead", {}, html("tr", {}, html("th", { colspan: 3 }, title)));
    return users.length > 0 && html("table", {}, head, html("tbody", {}, rows));
  });
}
