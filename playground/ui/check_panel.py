"""The Check a model tab: how to serve it, and what its template does, from its small files alone."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from playground.errors import InputError
from playground.parsing.custom import format_from_json
from playground.service.backend import Backend
from playground.service.checks import Checks, refusal
from playground.service.forms import PasteForm
from playground.service.visitor.visitor import Visitor
from playground.ui.fields import name_set_fields
from playground.ui.viewer import Viewer
from playground.ui.widgets import PRIVATE, code_box, model_picker
from playground.view.assets import dom_module, read_asset

_INTRO = (
    "Finds the parsers, thinking switch and serve commands that fit a model, and what its chat template loses. "
    "It downloads no weights."
)
_ANY_SOURCE = " Type a Hub ID, a path, or the URL of llama.cpp or Ollama."


def check_panel(backend: Backend, viewer: Viewer) -> None:
    checks = Checks(backend.policy, backend.options)
    with gr.Row(elem_classes="controls"):
        model = model_picker(backend.options, "Model to check", backend.options.models[0])
        check = gr.Button("Check", variant="primary")
        upload = gr.UploadButton("Open a template")
        edit = gr.Button("Edit the derived format", visible=False)
    with gr.Accordion("Paste a template, or compare two", open=False, elem_classes="fold") as fold, gr.Row():
        template = code_box("Template, checked in place of the model", "{% for message in messages %}…")
        against = code_box("Against, to compare with", "Another template, or a model's name")
    name_set_fields(fold, {"template": template, "against": against})
    answers = gr.HTML(
        json.dumps({"status": _INTRO if backend.options.public else _INTRO + _ANY_SOURCE}),
        html_template="",
        js_on_load=f"{read_asset('model-check.js')}\n{dom_module()}.then(showCheck);",
        apply_default_css=False,
        elem_id="model-check",
    )
    derived = gr.Textbox(visible=False)

    def run(name: str | None, pasted: str | None, other: str | None) -> Iterator[tuple[str, str, Any]]:
        yield json.dumps({"status": "Reading its tokenizer and template…"}), "", gr.Button(visible=False)
        for drawn in checks.run(name or "", pasted or "", other or ""):
            format = drawn.pop("format", "")
            yield json.dumps(drawn), format, gr.Button(visible=bool(format))

    def run_file(path: str, other: str | None) -> Iterator[tuple[Any, ...]]:
        try:
            text = checks.text_of_file(Path(path))
        except InputError as error:
            yield gr.skip(), json.dumps(refusal(error)), "", gr.Button(visible=False)
            return
        yield from ((text, *shown) for shown in run(None, text, other))

    check.click(run, [model, template, against], [answers, derived, edit], **PRIVATE)
    upload.upload(run_file, [upload, against], [template, answers, derived, edit], **PRIVATE)
    viewer.on([edit.click], _edit_format, PasteForm, text=derived)


def _edit_format(visitor: Visitor, form: PasteForm) -> None:
    with visitor.screen.lock:
        visitor.formats.add(format_from_json(form.text))
