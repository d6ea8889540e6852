"use strict";

for (const film of document.querySelectorAll(".film")) {
  const steps = film.dataset.steps.split(",");
  const slider = film.querySelector("input");
  slider.addEventListener("input", () => {
    film.style.setProperty("--position", `${(100 * slider.value) / Math.max(1, slider.max)}%`);
    film.querySelector("output").value = steps[slider.value];
  });
}

// Each plot becomes a plain SVG, which scales to a phone or a printed page by itself. No timer is
// involved, so all are there by the time that the page has loaded.
async function drawPlots() {
  const easel = document.body.appendChild(document.createElement("div"));
  easel.style.cssText = "position: absolute; left: -2000px; top: 0";
  const drawn = new Map();
  for (const plot of document.querySelectorAll(".plot")) {
    const { data, layout } = JSON.parse(plot.firstElementChild.textContent);
    await Plotly.newPlot(easel, data, layout, { staticPlot: true });
    const text = Plotly.Snapshot.toSVG(easel);
    const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    svg.setAttribute("viewBox", `0 0 ${layout.width} ${layout.height}`);
    drawn.set(plot, svg);
  }
  easel.remove();
  for (const [plot, svg] of drawn) plot.replaceChildren(svg);
  document.body.classList.add("drawn");
}
drawPlots();

// Paper has no clicks.
addEventListener("beforeprint", () => {
  for (const parts of document.querySelectorAll("details.parts")) parts.open = true;
});
