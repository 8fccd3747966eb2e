"""The Paste or open tab: an output from anywhere, read as it is typed."""

from functools import partial
from pathlib import Path

import gradio as gr

from playground.analysis.findings.fixes import ENGINES
from playground.service.backend import Backend
from playground.service.forms import Form
from playground.service.visitor import Visitor
from playground.sources.read import read_trace
from playground.ui.viewer import Viewer
from playground.ui.widgets import code_box, model_picker, picked_thinking, thinking_picker

_PLACEHOLDER = (
    "Paste raw output, token IDs, a server's response or stream, or a Python repr. "
    "Or drop a file anywhere on the page: a saved trace, a log, a response."
)


def paste_panel(backend: Backend, viewer: Viewer) -> None:
    policy = backend.policy
    with gr.Row(elem_classes="controls"):
        text = gr.Textbox(
            label="Output",
            placeholder=_PLACEHOLDER,
            lines=3,
            max_lines=6,
            container=False,
            elem_classes=["code", "wide"],
        )
        read_again = gr.Button("Read")
        upload = gr.UploadButton("Open a file", elem_id="open-file")
    with gr.Accordion("Prompt, model and engine, if you know them", open=False, elem_classes="fold"), gr.Row():
        prompt = code_box("Rendered prompt", "<|im_start|>assistant\n<think>", lines=2)
        model = model_picker(backend.options, "Model, for its tokenizer", None, bare=False)
        thinking = thinking_picker("unknown")
        engine = gr.Dropdown([("unknown", ""), *ENGINES], label="Engine", min_width=120)
    fields = {"text": text, "prompt": prompt, "model": model, "thinking": thinking, "engine": engine}

    def show(visitor: Visitor, form: Form, source: str | Path) -> None:
        visitor.pasted = source  # even if it is refused, since another tokenizer may read it
        policy.prompt(form["prompt"])
        read = partial(read_trace, source, tokenizer=policy.tokenizer(form["model"]))
        # The prompt field is folded away and may be left from a paste, so a file's own prompt wins over it.
        trace = read() if isinstance(source, Path) else None
        if trace is None or (form["prompt"] and trace.prompt is None):
            trace = read(prompt=form["prompt"] or None)
        if (switch := picked_thinking(form["thinking"])) is not None:
            trace.thinking = switch
        visitor.show(policy.trace(trace), form["engine"] or None)
        visitor.pasted = source

    def show_paste(visitor: Visitor, form: Form) -> None:
        visitor.screen.tell(notice=None)
        if form["text"].strip():
            show(visitor, form, policy.paste(form["text"]))

    def show_again(visitor: Visitor, form: Form) -> None:
        if visitor.pasted:
            show(visitor, form, visitor.pasted)
        elif not visitor.busy:
            visitor.screen.show(visitor.screen.trace, visitor.screen.parsers, engine=form["engine"] or None)

    def show_file(visitor: Visitor, form: Form) -> None:
        show(visitor, form, Path(form["file"]))

    viewer.on([text.change, read_again.click], fields, show_paste)
    viewer.on([upload.upload], fields | {"file": upload}, show_file)
    viewer.on([prompt.change, model.change, thinking.change, engine.change], fields, show_again)
