import { button, download, h, redraw } from "../dom.js";

const TYPING_PAUSE = 250;

// The editor for custom formats. It sits below the bars, so that the user can watch the lane change while typing.
/** @param {Store} store @param {ServerHost} host */
export function FormatEditor(store, host) {
  const text = h("textarea", { ariaLabel: "Format", spellcheck: false, rows: 9 });
  const verdict = h("p", { role: "status" });
  let edition, fault, timer, checked;
  // Text that is not yet a valid format, by the name of the format being edited. The server keeps only valid formats.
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
  // Wraps an action so that it first waits for the latest typing to be checked.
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
      // The format was renamed, and the user has typed more since. Move that text to the new name.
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
      // Do not scroll if the trace changed too, as after a reload: the user is looking elsewhere.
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

// Reads a file as text. FileReader picks the encoding from a byte order mark, if there is one.
function decoded(file) {
  return new Promise((resolve) =>
    Object.assign(new FileReader(), { onload: (event) => resolve(event.target.result) }).readAsText(file),
  );
}
