import { afterFrame, button, h } from "../dom.js";
import { number } from "../text.js";

const SVG = "http://www.w3.org/2000/svg";
const TICKS = 400;

// The search field. It selects a hit as the user types.
/** @param {Store} store */
export function Find(store) {
  const { hits } = store;
  let [current, chosen] = [-1, /** @type {CellRange | null} */ (null)];
  const field = h("input", { type: "text", placeholder: "Find", ariaLabel: "Find in the trace", spellcheck: false });
  const count = h("span.muted", { role: "status" });
  const arrows = h(
    "span.arrows",
    { hidden: true },
    button("‹", () => move(-1), { ariaLabel: "Previous hit" }),
    button("›", () => move(1), { ariaLabel: "Next hit" }),
  );

  function draw() {
    const place = current < 0 ? `${number(hits.count)} found` : `${number(current + 1)} of ${number(hits.count)}`;
    count.textContent = !field.value.trim() ? "" : hits.count ? place : "Not found";
    arrows.hidden = !hits.count;
  }

  function choose(hit) {
    current = hit;
    chosen = hits.range(hit);
    store.select(chosen);
    draw();
  }

  // Selects the next or previous hit, counting from the current hit, or from what the user has selected since.
  function move(direction) {
    if (!hits.count) return;
    const from = store.selected?.[0] ?? 0;
    const hit = store.selected === chosen && current >= 0 ? current + direction : hits.before(from) - +(direction < 0);
    choose((hit + hits.count) % hits.count);
  }

  field.onfocus = () => store.find(field.value); // builds the search text now, so that the first key is quick
  field.oninput = () => {
    store.find(field.value);
    if (hits.count) return choose(0);
    current = -1;
    if (chosen && store.selected === chosen) store.select(null);
    draw();
  };
  field.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter") move(event.shiftKey ? -1 : 1);
    if (event.key !== "Escape") return;
    field.value = "";
    store.find("");
    draw();
  };
  store.on("change", (changedFrom) => {
    if (changedFrom.has("cells") && field.value) store.find(field.value);
    if (changedFrom.has("trace") || current >= hits.count) current = -1;
    if (field.value) draw();
  });
  return h("div.find", { role: "search" }, count, arrows, field);
}

// Ticks for a parser's bar, one on each stretch that holds a search hit.
/** @param {Store} store */
export function Ticks(store) {
  const chart = document.createElementNS(SVG, "svg");
  chart.setAttribute("viewBox", `0 0 ${TICKS} 1`);
  chart.setAttribute("preserveAspectRatio", "none");
  const path = chart.appendChild(document.createElementNS(SVG, "path"));
  const element = h("div.hits", { ariaHidden: "true" }, chart);
  const draw = () => {
    const { hits, cells } = store;
    const before = (tick) => hits.before(Math.round((tick * cells.count) / TICKS));
    const ticks = hits.count ? [...Array(TICKS).keys()].filter((tick) => before(tick + 1) > before(tick)) : [];
    const middle = (tick) => ((Math.round((tick * cells.count) / TICKS) + 0.5) * TICKS) / cells.count;
    element.hidden = !ticks.length;
    path.setAttribute("d", ticks.map((tick) => `M${middle(tick).toFixed(1)} 0v1`).join(""));
  };
  store.on("find", afterFrame(draw)); // deferred, so that the pane shows the hit first
  draw();
  return element;
}
