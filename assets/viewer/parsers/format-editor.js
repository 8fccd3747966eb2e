import { button, download, h, redraw } from "../dom.js";

const TYPING_PAUSE = 250;

// Lies under the bars, not over them, so that the lane can be watched as it changes.
/** @param {Store} store @param {ServerHost} host */
export function FormatEditor(store, host) {
  const text = h("textarea", { ariaLabel: "Format", spellcheck: false, rows: 9 });
  const verdict = h("p", { role: "status" });
  let edition, fault, timer, checked;
  // The server keeps only whole formats. Text that is not one yet waits here, by the name of the format that it edits.
  const unfinished = new Map();
  let editing;

  const check = () => {
    clearTimeout(timer);
    timer = null;
    const typed = [text.value, edition];
    const name = editing;
    checked = Promise.resolve(checked).then(async () => {
      const result = await host.typeFormat(typed[0], typed[1]);
      if (result) fault = result.fault;
      if (result && !fault && unfinished.get(name) === typed[0]) unfinished.delete(name);
      store.tell({});
    });
  };
  // The last keys typed may not have been checked yet.
  const afterCheck = (action) => async () => {
    if (timer) check();
    await checked;
    action();
  };
  text.oninput = () => {
    unfinished.set(editing, text.value);
    clearTimeout(timer);
    timer = setTimeout(check, TYPING_PAUSE);
  };

  const picker = h("select", { ariaLabel: "Format to edit" });
  picker.onchange = () => afterCheck(host.editFormat.bind(null, picker.value))();
  const file = h("input", { type: "file", accept: ".json,.jinja,.jinja2,.j2", hidden: true });
  file.onchange = afterCheck(async () => {
    host.newFormat(await decoded(file.files?.[0]));
    file.value = "";
  });
  const saveFile = ({ editor } = store.values) =>
    editor && !fault && download(`${editor.name}.json`, editor.file, "application/json");
  const save = button("Save file", afterCheck(saveFile));
  const close = () => {
    opener.focus();
    host.editFormat(null);
  };
  const remove = () => {
    if (!confirm(`Delete ${editing}?`)) return;
    unfinished.delete(editing);
    host.deleteFormat();
  };
  const actions = h(
    "div.actions",
    null,
    picker,
    button("New", afterCheck(host.newFormat)),
    file,
    button("Open file", () => file.click()),
    save,
    button("Delete", remove),
    button("Close", afterCheck(close)),
  );
  const hint = h(
    "p.muted",
    null,
    "Give the markers around reasoning, or start from a built-in format with ",
    h("code", null, '"extends": "qwen3"'),
    ". Click the lane's name to let it fill the panes.",
  );
  const element = h("div.format-editor", { hidden: true }, hint, text, h("div.line", null, verdict, actions));
  const bringIntoView = () => {
    text.focus({ preventScroll: true });
    element.scrollIntoView({ block: "nearest" });
  };

  store.on("change", (changedFrom) => {
    const { editor, formats = [] } = store.values;
    element.hidden = !editor;
    if (!editor) return (edition = null);
    if (editor.edition === edition && unfinished.has(editing) && editor.name !== editing) {
      // It was renamed, and the user has typed on since.
      unfinished.set(editor.name, unfinished.get(editing));
      unfinished.delete(editing);
    }
    editing = editor.name;
    if (editor.edition !== edition) {
      edition = editor.edition;
      fault = null;
      text.value = unfinished.get(editing) ?? editor.file;
      if (unfinished.has(editing)) check();
      text.setSelectionRange(0, 0);
      // After a reload, or a rename that another trace caused, the user is looking elsewhere.
      if (!changedFrom.has("trace")) requestAnimationFrame(bringIntoView);
    }
    redraw(picker, [formats, editor.name], () =>
      formats.map((name) => h("option", { selected: name === editor.name }, name)),
    );
    picker.hidden = formats.length < 2;
    const live = store.lanes.some((lane) => lane.name === editor.name);
    verdict.textContent =
      fault ?? (live ? `Live as the lane ${editor.name}. Saved traces carry it.` : `${editor.name} is not a lane now.`);
    verdict.className = fault ? "fault" : "muted";
    save.disabled = Boolean(fault);
    text.ariaInvalid = String(save.disabled);
  });

  const opener = button("Your own format", () => {
    const { formats = [] } = store.values;
    const latest = formats.includes(editing) ? editing : formats.at(-1);
    if (store.values.editor) bringIntoView();
    else if (latest) host.editFormat(latest);
    else host.newFormat();
  });
  return { element, opener };
}

// As a page's text is decoded: a byte order mark picks the encoding.
function decoded(file) {
  return new Promise((resolve) =>
    Object.assign(new FileReader(), { onload: (event) => resolve(event.target.result) }).readAsText(file),
  );
}
