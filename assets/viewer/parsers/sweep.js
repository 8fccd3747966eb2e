import { button, download, fill, h, openDialog } from "../dom.js";
import { counted, number, visible } from "../text.js";

// Opens the sweep dialog: each parser's result, unstreamed and for each chunking. Clicking a cell lists its deltas.
/** @param {Store} store @param {ServerHost} host */
export function openSweep(root, store, host) {
  const [grid, detail] = [h("div.sweep"), h("div.cell-detail")];
  const failure = () => h("p.fault", { role: "alert" }, store.values.notice ?? store.values.offline);

  async function sweep(reload) {
    fill(grid, h("p.muted", null, "Running each parser on each chunking…"));
    fill(detail);
    const found = await host.sweep(reload);
    fill(grid, found ? results(found, open) : failure());
    reloadButton.hidden = !found?.canReload;
  }

  async function open(cell, parser, column, name, [status, explanation]) {
    for (const each of grid.querySelectorAll("button")) each.ariaCurrent = String(each === cell);
    const found = await host.deltas(parser, column);
    if (cell.ariaCurrent !== "true") return;
    const shrunk = h("div.cell-detail");
    const shrink = async () => {
      fill(shrunk, h("p.muted", null, "Shrinking…"));
      const result = await host.shrink(parser, column);
      fill(shrunk, result ? report(result) : failure());
    };
    const summary = h("p", null, h("b", null, `${parser}, ${name}: `), explanation || status);
    const actions =
      status !== "same" &&
      h("div.actions", null, button("Shrink to a minimal trace", shrink, { className: "primary" }));
    fill(detail, h("div.line", null, summary, actions), shrunk, found ? deltas(found) : failure());
    summary.scrollIntoView({ block: "center" });
    detail.querySelector("tr.wrong")?.scrollIntoView({ block: "center" });
  }

  const reloadButton = button("Reload the engines' code", () => sweep(true), { hidden: true });
  const intro = h(
    "p.muted",
    null,
    "Each cell streams the output in deltas of that many tokens. “cut N” is two deltas that meet at token N, as in speculative decoding. Pick a cell to open it.",
  );
  openDialog(root, "Chunk sweep", h("div.line", null, intro, h("div.actions", null, reloadButton)), grid, detail);
  sweep(false);
}

/** @param {Sweep} sweep */
function results({ columns, rows, versions }, open) {
  const cell = (parser) => (result, column) => {
    const [status, explanation] = result;
    const properties = {
      className: status === "same" ? "" : "wrong",
      title: explanation,
      ariaLabel: `${parser}, ${columns[column]}: ${status}`,
    };
    const label = [h("span.muted", null, columns[column]), status === "same" ? "✓" : status];
    const element = button(label, () => open(element, parser, column, columns[column], result), properties);
    return element;
  };
  return Object.entries(rows).map(([parser, cells]) => [
    h("h3", null, parser, " ", h("span.muted", null, versions[parser])),
    h("div.chunkings", null, cells.map(cell(parser))),
  ]);
}

/** @param {Deltas} found */
function deltas({ steps, first, total }) {
  const row = ({ text, ids, reasoning, answer, tool_call: call, error, wrong }, offset) =>
    h(
      "tr",
      wrong ? { className: "wrong", title: "The first delta that goes wrong" } : null,
      h("td.muted.ids", null, number(first + offset), wrong && h("b.fault", null, " ⚠")),
      h("td", null, visible(text)),
      h("td.muted.ids", null, ids.join(" ")),
      error
        ? h("td.fault", { colSpan: 3 }, error)
        : [reasoning, answer, call].map((part) => h("td", null, visible(part))),
    );
  const head = h(
    "tr",
    null,
    ["#", "Delta", "IDs", "Reasoning", "Answer", "Tool call"].map((name) => h("th", null, name)),
  );
  return [
    h(
      "div.scroller",
      { tabIndex: 0, role: "region", ariaLabel: "Deltas" },
      h("table.deltas", null, head, steps.map(row)),
    ),
    steps.length < total && h("p.muted", null, `${number(steps.length)} of ${counted(total, "delta")}.`),
  ];
}

/** @param {Shrunk} shrunk */
function report({ reason, text, tokens, trace, test }) {
  const actions = [
    button("Download this trace", () => download("shrunk.json", trace, "application/json")),
    test && button("Download a pytest file", () => download("test_reasoning_parser.py", test, "text/x-python")),
  ];
  return [
    h("pre", null, visible(text)),
    h("div.line", null, h("p", null, `${counted(tokens, "token")}. ${reason}`), h("div.actions", null, actions)),
  ];
}
