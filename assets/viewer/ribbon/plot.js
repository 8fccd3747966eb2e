import { cursorOver } from "../cursor.js";
import { h } from "../dom.js";

const [POINTS, HEIGHT] = [500, 100];
const SVG = "http://www.w3.org/2000/svg";

// Entropy and the closer's probability along the trace.
/** @param {Store} store */
export function Plot(store) {
  const chart = document.createElementNS(SVG, "svg");
  chart.setAttribute("preserveAspectRatio", "none");
  const [entropy, closer] = ["entropy", "closer"].map((name) => {
    const path = chart.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("class", name);
    return path;
  });
  const scale = h("span");
  const key = h(
    "div.key",
    null,
    h("span", null, h("i.entropy"), "entropy, ", scale),
    h("span", null, h("i.closer"), "probability of the closer, 0.01% to 100% (log)"),
    h("span", null, h("i.doubt"), "the more orange a token, the less likely it was"),
  );
  const frame = cursorOver(
    store,
    h("div.chart", { role: "img", ariaLabel: "Entropy and the closer's probability for each token" }, chart),
  );
  const element = h("div.plot", { hidden: true }, frame, key);

  const draw = () => {
    if (element.hidden) return;
    const bits = peaks(store.cells.items, "entropy");
    const ceiling = Math.ceil(Math.max(1, ...bits));
    chart.setAttribute("viewBox", `0 0 ${Math.max(bits.length, 1)} ${HEIGHT}`);
    entropy.setAttribute("d", steps(bits.map((value) => value / ceiling)));
    closer.setAttribute(
      "d",
      steps(peaks(store.cells.items, "closer").map((value) => Math.max(1 + Math.log10(value) / 4, 0))),
    );
    scale.textContent = `0 to ${ceiling} bits`;
  };
  store.on("change", draw);
  const show = (on) => {
    element.hidden = !on;
    draw();
  };
  return { element, show };
}

// The highest value of each stretch, so that no spike is lost in a long trace.
function peaks(cells, measure) {
  const values = new Array(Math.min(cells.length, POINTS)).fill(0);
  for (let index = 0; index < cells.length; index++) {
    const point = Math.floor((index * values.length) / cells.length);
    if (cells[index][measure] > values[point]) values[point] = cells[index][measure];
  }
  return values;
}

function steps(shares) {
  return `M0 ${HEIGHT}${shares.map((share) => `V${(HEIGHT - 0.96 * HEIGHT * share).toFixed(1)}h1`).join("")}V${HEIGHT}`;
}
