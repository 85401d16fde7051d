// Single flights against their flows: the unusual ones, and those found by call sign.

const DAY_MS = 86_400_000;

/** A list of cards that grows by a few at each press of its section's button. */
class Cards {
  constructor(section, few) {
    Object.assign(this, { few, flights: [], total: 0, count: few });
    this.list = section.querySelector(".cards");
    this.more = section.querySelector(".more");
    this.tally = section.querySelector(".tally");
    this.more.onclick = () => {
      this.count += 2 * few;
      this.draw();
    };
  }

  /** Show the first few of `flights`, which are those that the page holds of `total`. */
  show(flights, total = flights.length) {
    Object.assign(this, { flights, total, count: this.few });
    this.draw();
  }

  draw() {
    const shown = this.flights.slice(0, this.count);
    const beyond =
      this.flights.length < this.total
        ? ` This page holds ${this.flights.length}; all are in flights.csv.`
        : "";
    this.tally.textContent =
      shown.length < this.total
        ? `${shown.length} of ${number(this.total)} are shown.${beyond}`
        : "";
    this.more.hidden = this.flights.length <= this.count;
    drawCards(this.list, shown);
  }
}

function drawCards(list, flights) {
  const cards = flights.map((flight) =>
    html("article", { class: "card" }, flightWords(flight), html("div"), html("div")),
  );
  list.replaceChildren(...cards);
  cards.forEach((card, i) => drawFlight(flights[i], card.children[1], card.children[2]));
}

/** Write a time for a sentence, as in 4 min 7 s. */
const duration = (seconds) =>
  [
    [Math.floor(seconds / 60), "min"],
    [seconds % 60, "s"],
  ]
    .filter(([count]) => count)
    .map((words) => words.join("\u00a0"))
    .join(" ");

function flightWords(flight) {
  const { status, movement, reason, runway, origin, destination } = flight;
  const facts = [
    flight.start !== null && `${clock.day(flight.start)} ${clock.minute(flight.start)}`,
    movement !== "other" && (runway ? `${movement} on ${runway}` : movement),
    flight.typecode,
    origin && movement !== "departure" && `from ${origin}`,
    destination && movement !== "arrival" && `to ${destination}`,
  ];
  const approaches = [
    flight.touch_and_goes && counted(flight.touch_and_goes, "touch-and-go", "touch-and-goes"),
    flight.low_approaches && counted(flight.low_approaches, "low approach", "low approaches"),
  ].filter(Boolean);
  const measures = [
    flight.duration_s &&
      [flight.distance_nm && `${flight.distance_nm.toFixed(1)} NM`, duration(flight.duration_s)]
        .filter(Boolean)
        .join(" in "),
    flight.additional_s > 0 && `${duration(flight.additional_s)} additional`,
    flight.level_s && `${duration(flight.level_s)} level`,
    flight.hold_s && `${duration(flight.hold_s)} held`,
    flight.go_arounds && counted(flight.go_arounds, "go-around"),
    ...approaches,
  ];
  const verdict = {
    in_flow: `In ${flight.nearest_flow}: ${measures.filter(Boolean).join(", ")}`,
    outlier: flight.rank ? reason : `In no flow: ${reason}`,
    rejected: `Rejected: ${reason}`,
    other: [`Neither an arrival nor a departure here: ${reason}`, ...approaches].join("; "),
  }[status];
  const name = flight.callsign ?? flight.flight_id;
  return html(
    "div",
    {},
    html("h3", { title: flight.flight_id }, flight.rank ? `${flight.rank}. ${name}` : name),
    html("p", { class: "note" }, facts.filter(Boolean).join(" · ")),
    html("p", {}, `${capital(verdict)}.`),
  );
}

function drawFlight(flight, map, profile) {
  const flow = flowsByName.get(flight.nearest_flow);
  const track = tracks[flight.track] ?? [];
  const points = pointsOf(track);
  if (!points.length && flight.movement === "other") return;
  if (!points.length) {
    // Its flow's line alone would be taken for its own.
    const words =
      "This page does not hold its track. It is in tracks.parquet, and in the report of its day " +
      "that tmaflow report makes with --from and --to.";
    return map.append(html("p", { class: "note no-track" }, words));
  }

  const paint = (view) => {
    if (flow) {
      view.area(flow.corridor, flow.colour, 0.2);
      const along = drawCentreLine(view, flow, { arrows: [0.3] });
      const anchors = along.filter((_, i) => i % 4 === 0).map(([x, y]) => [x, y]);
      view.labels.add({
        text: flow.name,
        anchors,
        gaps: [8, 20],
        kind: "boxed",
        colour: flow.colour,
      });
    }
    for (const after of track.holes ?? [])
      view.line(points.slice(after - 1, after + 1), { colour: GREY, width: 1, dash: "2 3" });
    for (const part of seenParts(track, points))
      view.line(part, { colour: INK, arrows: [0.1, 0.5, 0.9], name: flight.flight_id });
  };
  const around = [[0, 0], ...points, ...(flow?.line ?? [])];
  new PlanView(map, chart, paint, { title: `Track of ${flight.flight_id}`, around }).draw();
  if (!data.hasAltitudes) return;

  const [distances, altitudes] = [fromRunway(points, flight.movement), points.map((p) => p[2])];
  const usual = flow ? fromRunway(flow.line, flow.movement) : [];
  const plot = axes(profile, 135, distanceAxis(flight.movement, [...distances, ...usual]), {
    title: "Altitude (ft)",
    values: [...altitudes, ...(flow?.altitudes.flat() ?? [])],
  });
  if (flow) drawProfile(plot, usual, flow, "altitudes");
  const heights = seenParts(track, altitudes);
  seenParts(track, distances).forEach((part, k) => plot.line(part, heights[k], INK, 1.5));
}

function showOutliers() {
  if (!$("#outliers")) return;
  const cards = new Cards($("#outliers"), innerWidth < 640 ? 4 : 8);
  let shownFor;
  const show = () => {
    shownFor = chosen;
    const kind = data.unusual[$(".kinds :checked").value];
    const isNear = (name) => !chosen || isChosen(flowsByName.get(name));
    const total = sum(kind.byFlow.filter(([name]) => isNear(name)).map(([, count]) => count));
    $("#outliers-shown").textContent = chosen
      ? `On or nearest to ${chosen.name}: ${total || "none"}.`
      : "";
    cards.show(
      kind.listed.filter((flight) => isNear(flight.nearest_flow)),
      total,
    );
  };
  $(".kinds").onchange = show;
  keepDrawn(() => (shownFor === chosen ? cards.draw() : show()));
}

async function everyFlight() {
  const stream = new Blob([bytesOf(data.flights)]).stream();
  return new Response(stream.pipeThrough(new DecompressionStream("gzip"))).json();
}

function showOneFlight() {
  if (data.flight) keepDrawn(() => drawCards($("#flight"), [data.flight]));
}

function showSearch() {
  if (!$("#find")) return;
  const [[input, date], status] = [$$("#find input"), $("#find [role=status]")];
  const cards = new Cards($("#find"), 4);
  let loading;
  input.oninput = date.oninput = async () => {
    const columns = await (loading ??= everyFlight());
    const wanted = input.value.trim();
    const namesOf = (row) => [columns.callsign[row], columns.flight_id[row]];
    const day = date.valueAsNumber / DAY_MS;
    const ofDay = [...columns.day.keys()].filter((row) => !date.value || columns.day[row] === day);
    const rows = date.value && !wanted ? ofDay : matching(wanted, ofDay, namesOf, chart.designators);
    const flightAt = (row) =>
      Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[row]]));
    status.textContent =
      (wanted || date.value) && `${rows.length ? counted(rows.length, "flight") : "No flight"} found`;
    // Only the flights shown are ever put together from the columns.
    cards.show({ length: rows.length, slice: (...ends) => rows.slice(...ends).map(flightAt) });
  };
  keepDrawn(() => cards.draw());
}
