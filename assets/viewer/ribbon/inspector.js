import { labelOf } from "../cells.js";
import { afterFrame, button, copyButton, fill, h, redraw } from "../dom.js";
import { idList, number, percent, visible, words } from "../text.js";

const ROLES = ["reasoning", "answer", "tool_call", "marker"];

// The selected token: its ID, piece and odds, and what each parser made of it.
/** @param {Store} store @param {Host} host */
export function Inspector(store, host) {
  const element = h("div.inspector", {
    role: "group",
    ariaLabel: "Token inspector",
    tabIndex: 0,
    "aria-live": "polite",
  });
  // Created once, so that text typed in the form survives a redraw.
  const form = host.branch && branchForm(store, host);
  const draw = () => {
    const cell = store.selected && store.cells.items[store.selected[0]];
    const verdicts = cell && store.lanes.map((lane, number) => verdictOf(store, lane, number, cell));
    redraw(element, [store.values.shown, cell?.text, cell?.id, store.selected, verdicts], () =>
      cell ? inspect(store, host, cell, verdicts, form) : legend(),
    );
  };
  store.on("change", draw);
  // Deferred, so that the pane shows a selection first. Skipped if a change is pending, since that draws it anyway, and
  // restores the focus.
  const drawSoon = afterFrame(() => store.isAhead || draw());
  store.on("point", drawSoon);
  return element;
}

function legend() {
  const key = (text) => h("kbd", null, text);
  return [
    h("p", null, "Select a token to see its odds, and what each parser made of it."),
    h(
      "ul.legend",
      null,
      ROLES.map((role) => h("li", null, h("span.stripe", null, h(`i.${role}`)), words(role))),
    ),
    h(
      "p.muted",
      null,
      "Each parser has a stripe, and a dot marks where they differ. ",
      key("←"),
      " ",
      key("→"),
      " move; ",
      key("N"),
      " ",
      key("P"),
      " step between boundaries, and ",
      key("J"),
      " ",
      key("K"),
      " between the thought's steps.",
    ),
  ];
}

/** @param {Store} store @param {Lane} lane @param {Cell} cell */
function verdictOf(store, lane, laneNumber, cell) {
  const spans = store.spansOn(laneNumber, cell).map(([, , role, why]) => `${words(role)}: ${why}`);
  if (lane.contentStart === store.selected?.[0]) spans.push("content starts here");
  return [lane.name, spans.join("; ") || "not read yet"];
}

/** @param {Store} store @param {Host} host @param {Cell} cell */
function inspect(store, host, cell, verdicts, form) {
  const [first, end] = store.selected ?? [0, 0];
  const facts = [
    ["ID", cell.id],
    ["Probability", cell.probability != null && percent(cell.probability)],
    ["Entropy", cell.entropy != null && `${cell.entropy.toFixed(2)} bits`],
    ["Forced", cell.forced > 0 && "not the model's choice"],
  ];
  const table = h("dl.facts", null, facts.filter(([, value]) => value || value === 0).map(pair));
  const further = h("div");
  if (cell.id != null) {
    host.details(first).then((details) => {
      if (!details || !further.isConnected) return;
      table.append(...pair(["Piece", h("code", null, details.piece)]));
      fill(further, alternatives(host, first, cell, details.alternatives), details.canBranch && form);
    });
  }
  const place = end - first > 1 ? `${number(first)} to ${number(end - 1)}` : number(first);
  const selectedIds = () => idList(store.cells.items.slice(first, end).map((each) => each.id));
  return [
    h("h3", null, h("code", null, labelOf(cell)), h("span.muted", null, `${store.values.unit} ${place}`)),
    end - first > 1 && cell.id != null && copyButton("Copy these IDs", selectedIds),
    table,
    h("dl.verdicts", null, verdicts.map(pair)),
    further,
  ];
}

const pair = (/** @type {unknown[]} */ [name, value]) => [h("dt", null, name), h("dd", null, value)];

/** @param {Host} host @param {Cell} cell @param {Alternative[]} candidates */
function alternatives(host, index, cell, candidates) {
  const row = ([id, text, probability]) => {
    const content = [h("code", null, visible(text)), h("span.muted", null, id), h("span", null, percent(probability))];
    const properties = {
      className: id === cell.id ? "alternative taken" : "alternative",
      style: { "--share": probability },
    };
    if (!host.branch) return h("div", properties, content);
    return button(content, () => host.branch({ index, token_id: id }), {
      ...properties,
      title: "Continue from here with this token",
    });
  };
  return (
    candidates.length > 0 && [
      h("h4", null, host.branch ? "Alternatives: pick one to branch" : "Alternatives"),
      candidates.map(row),
    ]
  );
}

/** @param {Store} store @param {ServerHost} host */
function branchForm(store, host) {
  const text = h("input", { type: "text", placeholder: "Or type what comes here", ariaLabel: "Text to continue with" });
  const onsubmit = (event) => {
    event.preventDefault();
    if (store.selected) host.branch({ index: store.selected[0], text: text.value });
  };
  const sample = () => store.selected && host.branch({ index: store.selected[0], text: text.value, sampled: true });
  return [
    h("form.inline", { onsubmit }, text, h("button", { type: "submit" }, "Branch")),
    button("Sample from here", sample, {
      className: "sampler",
      title: "Go on from here several times, and count the answers",
    }),
  ];
}
