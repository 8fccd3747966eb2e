import { button, fill, h } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";

/** @param {number} share */
export const shareText = (share) => `${(100 * share).toFixed(1)}%`;

/** @param {Accuracy} accuracy */
export const intervalText = ({ interval }) => interval.map(shareText).join(" to ");

// Plots accuracy at a few steps, such as lengths or budgets: dots with their confidence intervals, joined by a line.
// With `choose`, each step is a button. Buttons are reused in a redraw, so that a click or the focus is not lost.
/** @param {string} name @param {(place: number) => void} [choose] */
export function AccuracyPlot(name, choose) {
  const drawing = document.createElementNS(SVG, "svg");
  const line = drawing.appendChild(document.createElementNS(SVG, "polyline"));
  drawing.setAttribute("preserveAspectRatio", "none");
  drawing.ariaHidden = "true";
  const steps = h("div.plot-steps", { role: "group", ariaLabel: name });
  const scale = ["100%", "50%", "0"].map((label) => h("span", null, label));
  const caption = h("figcaption.muted");
  const element = h(
    "figure.accuracy-plot",
    null,
    h("div.plot-scale.muted", { ariaHidden: "true" }, scale),
    h("div.plot-area", null, drawing, steps),
    caption,
  );

  /** @param {number} place */
  const newStep = (place) => (choose ? button(null, () => choose(place)) : h("div", { role: "img" }));

  /** @param {PlotPoint[]} points @param {string} about */
  function draw(points, about) {
    while (steps.children.length > points.length) steps.lastChild?.remove();
    for (const [place, point] of points.entries()) {
      const step = steps.children[place] ?? steps.appendChild(newStep(place));
      drawStep(step, point, Boolean(choose));
    }
    const corners = points.map(({ accuracy }, place) => accuracy !== null && `${place + 0.5},${1 - accuracy}`);
    drawing.setAttribute("viewBox", `0 0 ${points.length} 1`);
    line.setAttribute("points", corners.filter(Boolean).join(" "));
    caption.textContent = about;
  }
  return { element, draw };
}

/** @param {any} step @param {PlotPoint} point @param {boolean} isButton */
function drawStep(step, point, isButton) {
  const { label, name, accuracy, interval, right, wrong, unanswered, chosen = false } = point;
  const total = right + wrong + unanswered;
  const found = accuracy === null ? "no rows" : `${right} of ${total} right (${intervalText(point)})`;
  step.title = `${name}: ${found}`;
  step.ariaLabel = step.title;
  step.classList.toggle("chosen", chosen);
  if (isButton) {
    step.ariaPressed = String(chosen);
    step.disabled = accuracy === null && !chosen;
  }
  step.style.setProperty("--share", accuracy ?? 0);
  step.style.setProperty("--low", interval[0]);
  step.style.setProperty("--high", interval[1]);
  if (!step.children.length) fill(step, h("span.plot-mark"), h("span.plot-label.muted"));
  step.firstChild.style.visibility = accuracy === null ? "hidden" : "";
  step.lastChild.textContent = label;
}
