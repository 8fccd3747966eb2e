// Draws a component's value: the result of a check, as JSON. All of it enters the page as text.
/** @param {typeof import("./viewer/dom.js")} dom */
function showCheck({ copyButton, fill, h, prose }) {
  const CONTEXT = 16; // tokens that are shown on each side of a change
  const STATES = { sound: "Sound", faulty: "Faulty", unknown: "Unknown" };
  const RUN_TAGS = { same: "span", removed: "del", added: "ins" };
  const unfolded = new Set(); // by their titles, so that they stay open when the engines' readings arrive

  function command(label, text) {
    const copy = copyButton("Copy", () => text);
    copy.ariaLabel = `Copy the command for ${label}`;
    return h("dd.command", null, h("code", null, text), copy);
  }

  const row = ({ label, answer, isCommand = false, isProse = false }) => [
    h("dt", null, label),
    isCommand ? command(label, answer) : h("dd", null, isProse ? prose(answer) : answer),
  ];

  const token = (text) => h("span.token", null, text.replaceAll("\n", "↵\n"));

  // A long stretch that both sides share is folded in its middle.
  function shared(tokens, isFirst, isLast) {
    const head = isFirst ? 0 : CONTEXT;
    const tail = tokens.length - (isLast ? 0 : CONTEXT);
    if ((isFirst && isLast) || tail - head < CONTEXT) return tokens.map(token);
    const unfold = () => more.replaceWith(...tokens.slice(head, tail).map(token));
    const more = h("button.more", { type: "button", onclick: unfold }, `… ${tail - head} more`);
    return [tokens.slice(0, head).map(token), more, tokens.slice(tail).map(token)];
  }

  function diff({ before, after, runs }) {
    const run = ([kind, tokens], place) =>
      h(RUN_TAGS[kind], null, kind === "same" ? shared(tokens, !place, place === runs.length - 1) : tokens.map(token));
    const legend = before && before !== after && ["From ", h("del", null, before), " to ", h("ins", null, after)];
    return h("div.diff", null, legend && h("p", null, legend), h("pre", { tabIndex: 0 }, runs.map(run)));
  }

  function fold(key, summary, ...content) {
    const remember = () => (details.open ? unfolded.add(key) : unfolded.delete(key));
    const details = h("details", { open: unfolded.has(key), ontoggle: remember }, h("summary", null, summary), content);
    return details;
  }

  function finding({ code, severity, message, fix, diff: change }) {
    const advice = [h("p", null, h("b", null, "Fix: "), prose(fix)), change && diff(change)];
    if (severity !== "warning") return fold(message, ["Note: ", prose(message)], h("div.note", null, advice));
    return h("div.warning", null, h("p", null, h("strong", null, `⚠ ${code} `), prose(message)), advice);
  }

  const capital = (title) => title[0].toUpperCase() + title.slice(1);

  function compared({ headline, changes, differences }) {
    const rows = changes.map(([label, answer]) => row({ label, answer, isProse: true }));
    const each = ({ conversation, diff: change }) =>
      fold(`against ${conversation}`, capital(conversation), diff(change));
    const title = h("h2", null, h("b", null, headline));
    return h("section", null, title, rows.length > 0 && h("dl", null, rows), differences.map(each));
  }

  function judged({ verdict, findings, conversations, unit }) {
    const state = h(`b.${verdict.state}`, null, STATES[verdict.state]);
    const rendering = (change) => fold(change.after, capital(change.after), diff(change));
    return h(
      "section",
      null,
      h("h2", null, state, ` · ${verdict.headline}`),
      findings.map(finding),
      conversations.length > 0 && fold("all", `What it writes, in ${unit}`, conversations.map(rendering)),
    );
  }

  function draw() {
    const result = JSON.parse(props.value);
    fill(
      element,
      result.comparison && compared(result.comparison),
      result.verdict && judged(result),
      result.rows && h("section", null, h("dl", null, result.rows.map(row))),
      result.status && h("p", { role: "status" }, result.status),
    );
  }
  watch("value", draw);
  draw();
}
