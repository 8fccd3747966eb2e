import { button, copyButton, download, h, openDialog } from "./dom.js";
import { counted } from "./text.js";

// Opens the Share dialog, with a preview, so that the user sees what an export holds before publishing it.
/** @param {ServerHost} host @param {number} others */
export function openShare(root, host, others) {
  const preview = h("pre.preview", { tabIndex: 0, role: "region", ariaLabel: "Preview of the summary" });
  const withoutPrompt = h("input", { type: "checkbox" });
  const alone = h("input", { type: "checkbox" });
  const exported = (kind) => host.exported(kind, !withoutPrompt.checked, !alone.checked);
  const refresh = async () => {
    const asked = withoutPrompt.checked;
    preview.textContent = "";
    const summary = await exported("markdown");
    if (asked === withoutPrompt.checked) preview.textContent = summary;
  };
  const save = (kind, name, type) => async () => {
    const text = await exported(kind);
    if (text) download(name, text, type);
  };
  withoutPrompt.onchange = refresh;
  openDialog(
    root,
    "Share",
    h(
      "p",
      null,
      "The summary below is for a bug report. The HTML file holds this viewer with every token and, unless you leave it out, the whole prompt. The model may have quoted the prompt in its output.",
    ),
    h("label", null, withoutPrompt, " Leave out the prompt"),
    others > 0 && h("label", null, alone, ` Leave the set's ${counted(others, "other trace")} out of the HTML file`),
    preview,
    h(
      "div.actions",
      null,
      copyButton("Copy Markdown", () => preview.textContent),
      button("Download Markdown", save("markdown", "summary.md", "text/markdown")),
      button("Download HTML", save("html", "trace.html", "text/html"), { className: "primary" }),
    ),
  );
  refresh();
}
