import { button, download, h, openDialog, redraw } from "../dom.js";
import { ParserSelect } from "../parsers/parser-select.js";
import { counted, number } from "../text.js";
import { Histogram, Totals } from "./table-overview.js";
import { Rows } from "./table-rows.js";
import { Scores } from "./table-scores.js";

const POLL = 400; // milliseconds
const TYPING = 200;

// The table of many responses. Its open row is the trace shown below. The server sorts, filters and pages the rows.
/** @param {Store} store @param {ServerHost} host */
export function Table(store, host, root) {
  /** @type {TableState | null} */ let table = null;
  /** @type {TablePage | null} */ let page = null;
  /** @type {TableQuery | null} */ let query = null; // null until the server returns its last query
  let asking = false;
  let stale = false;
  let timer = 0;
  let saving = false;

  // Fetches and draws the current page. Only one request runs at a time, and an answer to an old query is dropped.
  async function refresh(wait = 0) {
    clearTimeout(timer);
    stale = true;
    if (wait) timer = setTimeout(refresh, wait);
    if (wait || asking || !table) return;
    asking = true;
    stale = false;
    const began = Date.now();
    const asked = query;
    const found = await host.tablePage(table.id, query);
    asking = false;
    if (stale) return refresh();
    if (found) {
      if (!asked) search.value = found.query.search;
      page = found;
      query = found.query;
      draw(found);
    }
    if (page?.status === "reading" || store.values.offline) refresh(Math.max(POLL, 2 * (Date.now() - began)));
  }

  /** @param {Partial<TableQuery>} changes */
  function ask(changes, wait = 0) {
    if (!query) return;
    query = { ...query, page: 0, ...changes };
    refresh(wait);
  }

  /** @param {TableRow} row */
  async function open({ id, fault, line, marks }) {
    if (!table) return;
    if (fault) {
      const text = await host.rowText(table.id, id);
      const preview = h("pre.preview.fitted", { tabIndex: 0, role: "region", ariaLabel: "Its text" }, text);
      const state = marks.includes("failed") ? "No output in" : "Damaged";
      openDialog(root, `${state} ${page?.unit} ${number(line)}`, h("p.fault", null, fault), preview);
      return;
    }
    await host.openRow(table.id, id);
    requestAnimationFrame(() => {
      for (const part of [".panes", "#findings", ".heading"])
        root.querySelector(part).scrollIntoView({ block: "nearest" });
    });
  }

  /** @param {HTMLButtonElement} pressed @param {boolean} scored */
  async function save(pressed, scored) {
    if (!table || !query || !page || saving) return;
    const { id } = table;
    const asked = query;
    const name = downloadName(page.name, asked, scored);
    const label = pressed.textContent;
    /** @type {Blob[]} */ const parts = [];
    saving = true;
    pressed.textContent = "Collecting…";
    let part = await host.downloadRows(id, asked, 0, scored);
    while (part?.text != null) {
      parts.push(new Blob([part.text]));
      part = await host.downloadRows(id, asked, parts.length, scored);
    }
    saving = false;
    pressed.textContent = label;
    if (part) download(name, new Blob(parts), "application/jsonl");
  }

  async function gradeAgainst(column) {
    if (table) await host.gradeAgainst(table.id, column);
    ask({ grade: null, group: null });
  }

  async function groupBy(column) {
    if (table) await host.groupScoresBy(table.id, column);
    ask({ group: null });
  }

  const keepReading = async (wanted) => {
    if (table) await host.keepReading(table.id, wanted);
    refresh();
  };
  const name = h("h2");
  const size = h("span.muted", { role: "status" });
  const failure = h("p.fault", { role: "alert" });
  const progress = h("progress", { ariaLabel: "Rows read" });
  const stop = button("Stop reading", () => keepReading(false));
  const resume = button("Read on", () => keepReading(true));
  const parser = ParserSelect(store, host, "Parser for every row", "As fits each row", async (chosen) => {
    if (table) await host.readTableWith(table.id, chosen || null);
    parser.element.value = store.values.table?.parser ?? ""; // reset, in case the choice was refused
  });
  const column = h("select", {
    ariaLabel: "Output column",
    onchange: () => table && host.readColumn(table.id, column.value),
  });
  const columnLabel = h("label.muted", null, "Output", column);
  const gold = h("select", { ariaLabel: "Gold column", onchange: () => gradeAgainst(gold.value) });
  const goldLabel = h("label.muted", null, "Gold", gold);
  const search = h("input", {
    type: "text",
    placeholder: "Search the text",
    ariaLabel: "Search the rows",
    maxLength: 1000,
    oninput: () => ask({ search: search.value }, TYPING),
  });
  const range = h("span.muted");
  const turn = (sign, label, step) =>
    button(sign, () => ask({ page: (query?.page ?? 0) + step }), { ariaLabel: label });
  const back = turn("‹", "Previous rows", -1);
  const forth = turn("›", "Next rows", 1);
  const clear = button(
    "Show all",
    () => {
      search.value = "";
      ask({ mark: "", search: "", lengths: null, grade: null, group: null });
      search.focus();
    },
    { className: "link" },
  );
  const saveButton = button("Download JSONL", () => save(saveButton, false), {
    title: "Save the rows that pass the filters, as they were given",
  });
  const saveScored = button("Download scored", () => save(saveScored, true), {
    title: "Save each response that passes the filters, with its grade and final answer",
  });
  const totals = Totals(ask);
  const histogram = Histogram(ask);
  const scores = Scores(ask, groupBy);
  const rows = Rows(ask, open);

  /** @param {TablePage} shown */
  function draw(shown) {
    const { status, share, total, count, pageRows } = shown;
    const first = shown.query.page * pageRows;
    name.textContent = shown.name;
    size.textContent = counted(total, "row") + { reading: " so far", stopped: " read, not all", complete: "" }[status];
    size.ariaBusy = String(status === "reading");
    failure.textContent = shown.failure;
    columnLabel.hidden = !shown.columnsRead.length;
    redraw(column, [shown.columnsRead, shown.columnsOffered, table?.id], ([read, offered]) =>
      columnOptions(read, offered),
    );
    goldLabel.hidden = !shown.gold && !(shown.columnsRead.length && shown.otherColumns.length);
    goldLabel.classList.toggle("on-approach", !shown.gold);
    redraw(gold, [shown.otherColumns, shown.gold, table?.id], ([others, chosen]) => [
      h("option", { value: "" }, "none"),
      others.map((value) => h("option", { value, selected: value === chosen }, value)),
    ]);
    progress.hidden = stop.hidden = status !== "reading";
    if (share == null) progress.removeAttribute("value");
    else progress.value = share;
    resume.hidden = status !== "stopped" || Boolean(shown.failure);
    range.textContent = count ? `${number(first + 1)}–${number(first + shown.rows.length)} of ${number(count)}` : "";
    back.hidden = forth.hidden = count <= pageRows;
    back.disabled = first === 0;
    forth.disabled = first + pageRows >= count;
    clear.hidden = !isFiltered(shown.query);
    saveButton.disabled = status === "reading" || !count;
    saveScored.disabled = saveButton.disabled;
    saveScored.hidden = !shown.scores;
    for (const part of [totals, histogram, scores, rows]) part.draw(shown);
    rows.select(table?.selected);
    element.hidden = false;
  }

  store.on("change", () => {
    const before = table;
    table = store.values.table ?? null;
    if (table?.id !== before?.id) {
      page = null;
      query = null;
    }
    if (!table) element.hidden = true;
    if (table?.id !== before?.id || table?.edition !== before?.edition) refresh();
    parser.offer(table?.parser ?? "");
    rows.select(table?.selected);
  });

  const element = h(
    "section.card.table",
    { id: "table", ariaLabel: "Responses", hidden: true },
    h(
      "header",
      null,
      name,
      size,
      progress,
      stop,
      resume,
      h("div.actions", null, goldLabel, columnLabel, h("label.muted", null, "Parser", parser.element)),
    ),
    failure,
    h("div.overview", null, totals.element, histogram.element),
    scores.element,
    h("div.line.tools", null, search, clear, h("div.actions", null, range, back, forth, saveScored, saveButton)),
    rows.element,
  );
  return element;
}

// The options of the Output menu. Columns that are read together, such as reasoning and answer, are one option.
function columnOptions(read, offered) {
  const taken = read.join(" + ");
  const others = offered.filter((name) => name !== taken);
  return [h("option", { value: "", selected: true }, taken), others.map((value) => h("option", { value }, value))];
}

/** @param {TableQuery} query */
const isFiltered = ({ mark, search, lengths, grade, group }) =>
  Boolean(mark || search || lengths || grade || group !== null);

/** @param {TableQuery} query @param {boolean} scored */
function downloadName(name, query, scored) {
  const stem = name.replace(/(\.(jsonl?|ndjson|[ct]sv|parquet|gz|log|txt))+$/i, "").replace(/[\s/]+/g, "-");
  const which = query.grade || query.mark.split(":").at(-1) || (isFiltered(query) ? "filtered" : "all");
  return `${stem}-${which}${scored ? "-scored" : ""}.jsonl`;
}
