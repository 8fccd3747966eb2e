import { button, download, h } from "./dom.js";

const TYPING_PAUSE = 250;

// Opens under the bars, not over them, so that the lane can be watched as it changes.
/** @param {ServerHost} host */
export async function openFormatEditor(root, host) {
  if (root.querySelector(".format-editor")) return root.querySelector(".format-editor textarea").focus();
  const opener = document.activeElement;
  const text = h("textarea", { ariaLabel: "Format", spellcheck: false, rows: 12 });
  const verdict = h("p", { role: "status" });
  let accepted; // the last valid format: its name and its file
  let timer, latest;

  const check = async () => {
    const result = await host.tryFormat(text.value, accepted?.name);
    if (!result) return;
    if (!result.fault) accepted = result;
    verdict.textContent = result.fault ?? `Live as the lane ${result.name}. Saved traces carry it.`;
    verdict.className = result.fault ? "fault" : "muted";
    save.disabled = Boolean(result.fault);
    text.ariaInvalid = String(save.disabled);
    return result.file;
  };
  const queueCheck = () => (latest = Promise.resolve(latest).then(check));
  text.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(queueCheck, TYPING_PAUSE);
  };

  const file = h("input", { type: "file", accept: ".json", hidden: true });
  file.onchange = async () => {
    text.value = await decoded(file.files?.[0]);
    file.value = "";
    queueCheck();
  };
  const save = button("Save file", async () => {
    const saved = await queueCheck(); // the last keys typed may not have been checked yet
    if (saved) download(`${accepted.name}.json`, saved, "application/json");
  });
  const close = () => {
    editor.remove();
    if (opener instanceof HTMLElement) opener.focus();
  };
  const actions = h(
    "div.actions",
    null,
    file,
    button("Open file", () => file.click()),
    save,
    button("Close", close),
  );
  const hint = h(
    "p.muted",
    null,
    "Give the markers around reasoning, as in ",
    h("code", null, '"openers": ["<plan>"], "closers": ["</plan>"]'),
    ". Click the lane's name to let it fill the panes.",
  );
  const editor = h("div.format-editor", null, hint, text, h("div.line", null, verdict, actions));
  root.querySelector(".parsers").append(editor);
  text.value = (await host.formatDraft()) ?? "";
  text.setSelectionRange(0, 0);
  text.focus();
  queueCheck();
}

// As a page's text is decoded: a byte order mark picks the encoding.
function decoded(file) {
  return new Promise((resolve) =>
    Object.assign(new FileReader(), { onload: (event) => resolve(event.target.result) }).readAsText(file),
  );
}
