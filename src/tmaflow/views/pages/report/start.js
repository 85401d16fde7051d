followChoice();
showFlowMaps();
showFlow();
showUse();
showOutliers();
showSearch();
showRouteMaps();
showDecision();
showRepairs();
showReconstruction();

let drawnWidth;
function fitWidth() {
  if (drawnWidth === $("main").clientWidth) return;
  drawnWidth = $("main").clientWidth;
  drawAll();
}
fitWidth();
addEventListener("resize", fitWidth);
for (const moment of ["beforeprint", "afterprint"]) {
  addEventListener(moment, () => {
    document.body.classList.toggle("paper", moment === "beforeprint");
    fitWidth();
  });
}
