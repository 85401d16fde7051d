// The maps of the route tree.

function showRouteMaps() {
  for (const element of $$("[data-routes]")) {
    const movement = element.dataset.routes;
    const routes = data.routes.filter((route) => route.movement === movement);
    const paint = (view) => {
      for (const flow of chosen?.movement === movement ? chosen.flows : [])
        view.area(flow.corridor, flow.colour, 0.3);
      drawRoutes(
        view,
        routes,
        (route) => route.flights,
        (route) => routeLook(route, view),
      );
    };
    const options = { title: `Map of ${movement} routes`, zoomable: true };
    const view = new PlanView(element, chart, paint, options);
    keepDrawn(() => view.draw(), element);
  }
}

function routeLook({ name, parents, flights, fork_flights, share, in_use }, view) {
  const among = parents.length
    ? `${counted(fork_flights, "flight")} that reach its fork`
    : "flights that start";
  const of = `${percent(share)} of the ${among}`;
  return {
    colour: in_use ? DARK : "#8d97a5",
    dash: in_use ? null : "6 3",
    label: share < 1 && (view.isSmall ? percent(share) : `${name}: ${percent(share)}`),
    target: { tip: `Route ${name}\n${of} take it.\nIn all, ${number(flights)} fly some of it.` },
  };
}
