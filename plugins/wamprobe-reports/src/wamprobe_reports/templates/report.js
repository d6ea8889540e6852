"use strict";

for (const film of document.querySelectorAll(".film")) {
  const steps = film.dataset.steps.split(",");
  const slider = film.querySelector("input");
  slider.addEventListener("input", () => {
    film.style.setProperty("--position", `${(100 * slider.value) / Math.max(1, slider.max)}%`);
    film.querySelector("output").value = steps[slider.value];
  });
}

// Each plot becomes a plain SVG, which scales to a phone or a printed page by itself.
async function drawPlots() {
  const waiting = [...document.querySelectorAll(".plot")];
  const distance = (plot) => Math.abs(plot.getBoundingClientRect().top - innerHeight / 2);
  while (waiting.length) {
    const plot = waiting.sort((a, b) => distance(b) - distance(a)).pop(); // What is in view first.
    const figure = JSON.parse(plot.firstElementChild.textContent);
    const { width, height } = figure.layout;
    const svg = await Plotly.toImage(figure, { format: "svg", width, height, imageDataOnly: true });
    plot.replaceChildren(new DOMParser().parseFromString(svg, "image/svg+xml").documentElement);
  }
  document.body.classList.add("drawn");
}
drawPlots();

// Paper has no clicks.
addEventListener("beforeprint", () => {
  for (const parts of document.querySelectorAll("details.parts")) parts.open = true;
});
