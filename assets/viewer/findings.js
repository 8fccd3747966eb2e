import { button, h, prose, redraw } from "./dom.js";
import { number } from "./text.js";

const STATES = { sound: "Sound", faulty: "Faulty", unknown: "Unknown" };

// The findings and the verdict. Warnings show in full, and a note shows only its message until it is unfolded.
/** @param {Store} store */
export function Findings(store) {
  const element = h("div.findings", { id: "findings" });
  const draw = (each, place, all) => {
    if (each.severity !== "warning") return note(store, each);
    // Several broken calls often share one fix, which is then said once.
    return warning(store, each.fix === all[place - 1]?.fix ? { ...each, fix: "" } : each);
  };
  store.on("change", () =>
    redraw(element, [store.values.findings ?? [], store.values.verdict, store.values.shown], ([findings, verdict]) => [
      findings.map(draw),
      verdict && verdictLine(verdict),
    ]),
  );
  return element;
}

/** @param {Verdict} verdict */
const verdictLine = ({ state, headline, siblings, read_as, checked, unseen, advice }) =>
  h(
    "details.overall",
    { id: "verdict" },
    h("summary", null, h("b", null, STATES[state]), ` · ${[headline, siblings, unseen].filter(Boolean).join(" ")}`),
    [read_as, checked, advice].map((line) => line && h("p", null, prose(line))),
  );

const warning = (store, finding) => card(store, finding, "⚠", prose(finding.message));

const note = (store, finding) =>
  h("details", null, h("summary", null, "Note: ", prose(finding.message)), card(store, finding, "ⓘ", null));

/** @param {Store} store @param {Finding} finding */
function card(store, { code, severity, fix, start, end }, sign, message) {
  const cells = start != null && store.cells.count > 0 && store.cells.range(start, end);
  const place =
    cells && button(`${store.values.unit} ${number(cells[0])}`, () => store.jumpTo(cells), { className: "link" });
  return h(
    `div.finding.${severity}`,
    { onpointerenter: () => cells && store.hover(cells), onpointerleave: () => store.hover(null) },
    h("strong", null, `${sign} ${code}`),
    h(
      "div",
      null,
      h("p", null, message, place && [" See ", place, "."]),
      fix && h("p", null, h("b", null, "Fix: "), prose(fix)),
    ),
  );
}
