"""The Check a model tab: how to serve it, from its tokenizer and template alone."""

import json

import gradio as gr

from playground.errors import InputError
from playground.models.check import check_model
from playground.service.backend import Backend
from playground.ui.widgets import PRIVATE, model_picker
from playground.view.assets import dom_module, read_asset


def check_panel(backend: Backend) -> None:
    with gr.Row(elem_classes="controls"):
        model = model_picker(backend.options, "Model to check", backend.options.models[0])
        check = gr.Button("Check", variant="primary")
    intro = [["", "Finds the parsers, thinking switch and serve commands that fit a model. It downloads no weights."]]
    answers = gr.HTML(
        json.dumps(intro),
        html_template="",
        js_on_load=f"{read_asset('model-check.js')}\n{dom_module()}.then(showCheck);",
        apply_default_css=False,
        elem_id="model-check",
    )

    def rows(name: str) -> str:
        try:
            found = check_model(backend.policy.model(name), backend.options.trust_remote_code)
        except InputError as error:
            return json.dumps([["Cannot check", str(error)]])
        return json.dumps([(label, answer, bool(found.commands.get(label))) for label, answer in found.rows()])

    waiting = json.dumps([["", "Reading its tokenizer and template…"]])
    check.click(lambda: waiting, None, answers, **PRIVATE).then(rows, model, answers, **PRIVATE)
