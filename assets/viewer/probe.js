import { button, copyButton, h, prose, redraw } from "./dom.js";

const OUTCOMES = { fault: "⚠ fault", fixed: "✓ fixed", passed: "✓ passed", unsure: "? unsure" };

// The probe card: its trials and its conclusion. Clicking a trial shows that trial's trace.
/** @param {Store} store @param {ServerHost} host */
export function Probe(store, host) {
  const element = h("section.card.probe", { id: "probe", ariaLabel: "Probe", hidden: true });
  const [header, trials, result] = [h("header"), h("ol.trials"), h("div.result")];
  element.append(header, h("div.columns", null, trials, result));
  store.on("change", () => {
    const { probe, member: selected = 0 } = store.values;
    element.hidden = !probe;
    if (!probe) return;
    redraw(header, [probe.server, probe.running, !probe.running && probe.markdown], () => [
      h("h2", null, "Probe"),
      h("span.muted", null, prose(probe.server)),
      !probe.running &&
        h(
          "div.actions",
          null,
          copyButton("Copy report", () => probe.markdown),
        ),
    ]);
    redraw(trials, [probe.rows, selected], () => probe.rows.map((row) => trial(row, selected, host)));
    redraw(result, [probe.headline, probe.faults, probe.request], () => [
      probe.headline && h("p.headline", { role: "status" }, prose(probe.headline)),
      probe.faults.map(fault),
      probe.request && request(probe.request),
    ]);
  });
  return element;
}

/** @param {ProbeRow} row @param {number} selected @param {ServerHost} host */
function trial({ change, outcome, detail, traces }, selected, host) {
  const isOpen = traces.includes(selected);
  const open = (index) => () => host.showMember(index);
  const tries = traces.toSorted((a, b) => a - b);
  const again = (index, n) =>
    button(n + 1, open(index), { ariaLabel: `${change}, try ${n + 1}`, ariaPressed: String(index === selected) });
  return h(
    "li",
    { ariaCurrent: isOpen ? "true" : null },
    button(
      [
        h(`span.outcome.${outcome}`, null, OUTCOMES[outcome]),
        h("span", null, change),
        h("span.muted", null, prose(detail)),
      ],
      open(traces[0]),
      { className: "open" },
    ),
    isOpen && tries.length > 1 && h("span.tries", null, tries.map(again)),
  );
}

/** @param {ProbeFault} fault */
const fault = ({ code, culprit, message, remedy, isCleared }) =>
  h(
    "details",
    { open: !isCleared }, // unfolded if the fault still needs a fix
    h("summary", null, h("code", null, code), culprit && ` is down to ${culprit}`),
    h("p", null, prose(message), " ", prose(remedy)),
  );

const request = ({ route, text }) =>
  h(
    "div.works",
    null,
    h(
      "details",
      null,
      h("summary", null, "The request that works, for ", h("code", null, route)),
      h("pre", { tabIndex: 0 }, text),
    ),
    copyButton("Copy request", () => text),
  );
