followChoice();
showRunwayPlans();
showFlowMaps();
showLowKey();
showCircuits();
showChanges();
showFlow();
showConflicts();
showTrends();
showUse();
showHours();
showPlaces();
showOutliers();
showSearch();
showOneFlight();
showRouteMaps();
showDecision();
showRepairs();
showReconstruction();

for (const part of $$("details.drawn")) part.ontoggle = drawAll;

let drawnWidth;
function fitWidth() {
  if (drawnWidth === $("main").clientWidth) return;
  drawnWidth = $("main").clientWidth;
  drawAll();
}
fitWidth();
// A notebook may lay its frame out late, or hide it. Drawing changes the height, so it must wait.
new ResizeObserver(() => requestAnimationFrame(fitWidth)).observe($("main"));
const unfolded = []; // for paper
for (const moment of ["beforeprint", "afterprint"]) {
  addEventListener(moment, () => {
    document.body.classList.toggle("paper", moment === "beforeprint");
    for (const part of unfolded.splice(0)) part.open = false;
    if (moment === "beforeprint") unfolded.push(...$$("details.printed:not([open])"));
    for (const part of unfolded) part.open = true;
    drawnWidth = null; // heights change too
    fitWidth();
  });
}
