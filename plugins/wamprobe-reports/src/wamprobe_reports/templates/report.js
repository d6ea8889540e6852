"use strict";

const STEP_MS = 250;
const HELD_STEPS = 3; // A clip rests on its last frame for so long before it starts again.

for (const player of document.querySelectorAll(".player")) {
  const steps = player.dataset.steps.split(",");
  const slider = player.querySelector("[type=range]");
  const button = player.querySelector("button");
  let playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  let visible = false;
  let timer = null;
  const show = () => {
    player.style.setProperty("--position", `${(100 * slider.value) / Math.max(1, slider.max)}%`);
    player.querySelector("output").value = slider.ariaValueText = steps[slider.value];
  };
  const update = () => {
    let tick = Number(slider.value);
    const advance = () => {
      tick = (tick + 1) % (steps.length + HELD_STEPS);
      slider.value = Math.min(tick, steps.length - 1);
      show();
    };
    clearInterval(timer);
    timer = playing && visible ? setInterval(advance, STEP_MS) : null;
    button.textContent = playing ? "Pause" : "Play";
  };
  slider.addEventListener("input", () => {
    playing = false;
    update();
    show();
  });
  button.addEventListener("click", () => {
    playing = !playing;
    update();
  });
  new IntersectionObserver((entries) => {
    visible = entries.at(-1).isIntersecting;
    update();
  }).observe(player);
}

const clips = document.querySelectorAll("[data-sprite]");
function load(clip) {
  const url = document.getElementById(clip.dataset.sprite).textContent;
  for (const pane of clip.querySelectorAll(".pane, .difference")) pane.style.backgroundImage = `url(${url})`;
  waiting.unobserve(clip);
}
const waiting = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => load(entry.target)),
  { rootMargin: "200px" },
);
clips.forEach((clip) => waiting.observe(clip));

// A link opens the folds that hide its target.
function reveal(hash) {
  const target = document.getElementById(decodeURIComponent(hash.slice(1)));
  for (let node = target; node; node = node.parentElement) {
    if (node.tagName === "DETAILS") node.open = true;
  }
  target?.scrollIntoView();
}
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) reveal(link.hash);
});
reveal(location.hash);

// Paper has no clicks.
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll(".fold, .finding details")) details.open = true;
  clips.forEach(load);
});
