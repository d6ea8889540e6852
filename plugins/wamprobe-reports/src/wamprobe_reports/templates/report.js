"use strict";

const STEP_MS = 250;
const HELD_STEPS = 3; // A clip rests on its last frame for so long before it starts again.

for (const film of document.querySelectorAll(".film")) {
  const steps = film.dataset.steps.split(",");
  const slider = film.querySelector("input");
  const button = film.querySelector("button");
  let timer = null;
  const show = () => {
    film.style.setProperty("--position", `${(100 * slider.value) / Math.max(1, slider.max)}%`);
    film.querySelector("output").value = steps[slider.value];
  };
  const play = (playing) => {
    let tick = Number(slider.value);
    const advance = () => {
      tick = (tick + 1) % (steps.length + HELD_STEPS);
      slider.value = Math.min(tick, steps.length - 1);
      show();
    };
    clearInterval(timer);
    timer = playing ? setInterval(advance, STEP_MS) : null;
    button.textContent = playing ? "Pause" : "Play";
  };
  slider.addEventListener("input", () => {
    play(false);
    show();
  });
  button.addEventListener("click", () => play(timer === null));
  play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
}

// A wide screen has room for each model's first finding in full.
for (const details of document.querySelectorAll(".finding:first-child details")) {
  details.open = innerWidth > 880;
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
  for (const details of document.querySelectorAll(".parts, .fold, .finding details")) details.open = true;
});
