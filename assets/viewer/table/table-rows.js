import { button, h, redraw } from "../dom.js";
import { GRADES } from "../gold.js";
import { number } from "../text.js";
import { wordsFor } from "./table-overview.js";

const COLUMNS = {
  conversation: "Conversation",
  findings: "Findings",
  grade: "Grade",
  reasoning: "Reasoning",
  answer: "Answer",
  finish_reason: "Finish",
  model: "Model",
};
const LARGEST_FIRST = ["findings", "reasoning", "answer"];

// One page of a table's rows. Tab reaches one row, and the arrow keys open its neighbours.
/** @param {(changes: Partial<TableQuery>) => void} ask @param {(row: TableRow) => void} open */
export function Rows(ask, open) {
  const headers = Object.entries({ line: "", ...COLUMNS }).map(([column, label]) => {
    const sort = () => {
      const descending = cell.ariaSort ? cell.ariaSort === "ascending" : LARGEST_FIRST.includes(column);
      ask({ sort: column, descending });
    };
    const cell = h("th", { scope: "col", "data-column": column }, button(label, sort));
    return cell;
  });
  const body = h("tbody", { onkeydown: step });
  const head = h("thead", null, h("tr", null, headers, h("th", { scope: "col" }, "Text")));
  const element = h("div.rows", null, h("table", null, head, body));
  const openers = () => [...body.querySelectorAll("button")];
  let lastQuery;

  function step(event) {
    const offset = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const next = offset && openers()[openers().indexOf(event.target) + offset];
    if (!next) return;
    event.preventDefault();
    next.focus();
    if (!next.closest(".failed, .damaged")) next.click();
  }

  /** @param {TablePage} page */
  function draw({ rows, query, unit, status, emptyColumns }) {
    for (const header of headers) header.hidden = emptyColumns.includes(header.dataset.column ?? "");
    headers[0].children[0].textContent = unit[0].toUpperCase() + unit.slice(1);
    const sort = emptyColumns.includes(query.sort) ? "line" : query.sort;
    for (const header of headers)
      header.ariaSort = header.dataset.column !== sort ? null : query.descending ? "descending" : "ascending";
    element.classList.toggle(
      "titled",
      rows.some((row) => row.title),
    );
    const nothing = status === "reading" ? "No row so far." : "No row passes these filters.";
    redraw(body, [rows, emptyColumns, !rows.length && nothing], () =>
      rows.length
        ? rows.map((row) => rowElement(row, unit, emptyColumns, open))
        : h("tr.empty", null, h("td.muted", { colSpan: headers.length + 1 - emptyColumns.length }, nothing)),
    );
    rows.forEach((row, place) => {
      const begins = sort === "conversation" && place > 0 && row.conversation !== rows[place - 1].conversation;
      body.rows[place].classList.toggle("begins-group", begins);
    });
    if (lastQuery !== JSON.stringify(query)) element.scrollTop = 0;
    lastQuery = JSON.stringify(query);
  }

  function select(id) {
    for (const row of body.rows) row.ariaCurrent = row.dataset.id === String(id) ? "true" : null;
    const stop = body.querySelector("[aria-current] button") ?? openers()[0];
    for (const opener of openers()) opener.tabIndex = opener === stop ? 0 : -1;
  }
  return { element, draw, select };
}

/** @param {TableRow} row */
const conversationCell = ({ conversation, turn }) =>
  h("td", null, conversation && [number(conversation), h("span.muted", null, ` · turn ${number(turn)}`)]);

/** @param {TableRow} row */
function gradeCell({ grade, value, gold }) {
  if (!grade) return h("td.muted", null, "No gold answer");
  const title = `It gave ${value ?? "no final value"}, and the gold answer is ${gold}`;
  const values = grade === "wrong" ? `${value} ≠ ${gold}` : value;
  const mark = h("span", { className: `grade ${grade}` }, GRADES[grade]);
  return h("td", { title }, mark, values && h("span.muted", null, " · ", h("bdi", null, values)));
}

/** @param {TableRow} row */
function rowElement(row, unit, emptyColumns, open) {
  const { id, marks, line, title, reasoning, answer, finish_reason, model, fault, doubt, excerpt } = row;
  const [state, ...findings] = marks;
  const place = [number(line), title && h("span.muted", null, ` ${title}`)];
  const name = [`Open ${unit} ${number(line)}`, title].filter(Boolean).join(", ");
  const mark = ({ kind, label }) => h("span", { className: kind }, label);
  const length = (value) => h(value ? "td.length" : "td.length.muted", null, number(value));
  const [before, hit, after] = excerpt;
  const facts = fault
    ? [
        h("td.marks", null, mark(wordsFor(state))),
        h(
          "td.cause",
          { colSpan: 6 - emptyColumns.filter((name) => name !== "conversation").length, title: fault },
          fault,
        ),
      ]
    : [
        h(
          "td.marks",
          { title: [doubt, ...findings.map((each) => wordsFor(each).label)].filter(Boolean).join("\n") },
          doubt && mark(wordsFor(state)),
          findings.map(wordsFor).map(mark),
        ),
        !emptyColumns.includes("grade") && gradeCell(row),
        length(reasoning),
        length(answer),
        !emptyColumns.includes("finish_reason") && h("td", null, finish_reason),
        !emptyColumns.includes("model") && h("td", { title: model }, model?.split("/").at(-1)),
        h("td.muted", null, before, hit && h("mark", null, hit), after),
      ];
  const opener = button(place, null, { ariaLabel: name });
  const onclick = () => {
    opener.focus({ preventScroll: true }); // so that the arrow keys go on from here
    open(row);
  };
  const placing = !emptyColumns.includes("conversation") && conversationCell(row);
  return h("tr", { className: state, "data-id": id, onclick }, h("th", { scope: "row" }, opener), placing, facts);
}
