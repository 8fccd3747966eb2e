"""The Server tab: send a question or a whole request to a server, or probe it."""

from typing import Any

import gradio as gr

from playground.service.backend import Backend
from playground.service.forms import Form, ServerForm
from playground.service.visitor.activity import Activity, Stream
from playground.service.visitor.visitor import Visitor
from playground.ui.fields import keep_across_reloads, name_set_fields
from playground.ui.viewer import Viewer
from playground.ui.widgets import model_picker, number_box, plain_text, thinking_picker

_PLACEHOLDER = "A question, or a whole request as JSON or curl. With none, Probe checks the server."


def server_panel(page: gr.Blocks, backend: Backend, viewer: Viewer) -> None:
    options = backend.options
    example = (
        "Server URL: empty for the one set at start-up"
        if options.server_url
        else "Server URL: http://localhost:8000/v1"
    )
    with gr.Row(elem_classes="controls", visible=not options.public):
        url = gr.Textbox(label="Server URL", placeholder=example, container=False, max_lines=1, elem_classes="wide")
        key = gr.Textbox(label="API key", placeholder="API key, never stored", container=False, type="password")
        model = gr.Textbox(label="Served model", placeholder="Model: the server's first", container=False, max_lines=1)
    with gr.Row(elem_classes="controls"):
        message = gr.Textbox(
            label="Question", placeholder=_PLACEHOLDER, container=False, max_lines=6, elem_classes="wide"
        )
        cancel = gr.Button("Cancel", elem_id="cancel")  # first, so that the others stay put when it shows
        send = gr.Button("Send", variant="primary", elem_id="send")
        probe = gr.Button("Probe", elem_id="start-probe")
    with gr.Accordion("Request", open=False, elem_classes="fold") as fold:
        plain_text("These are for a question. A whole request is sent as it is.", elem_classes="hint")
        with gr.Row():
            fields: dict[str, Any] = {
                "system": gr.Textbox(label="System message", elem_classes="wide"),
                "temperature": number_box("temperature", "server's default"),
                "max_new_tokens": number_box("max_tokens", "server's default"),
                "samples": number_box("Number of samples", "1", visible=not options.public),
                "thinking": thinking_picker("server's default"),
                "tokenizer": model_picker(options, "Tokenizer for IDs", None, bare=False),
                "prefer_ids": gr.Checkbox(label="llama.cpp: ask for IDs in place of its own split"),
            }
    name_set_fields(fold, fields)
    keep_across_reloads(page, "server", fields | {"message": message})  # not the URL: it may hold a password

    fields |= {"url": url, "key": key, "model": model, "message": message}

    def ask(visitor: Visitor, form: ServerForm, activity: Activity) -> Stream:
        request = form.request(backend.policy)
        if form.samples == 1:
            return backend.ask_server(request, form.tokenizer)
        return backend.generate_on_server(request, form.job(), activity, visitor)

    viewer.stream_on([send.click, message.submit], "server", ask, ServerForm, **fields)
    viewer.stream_on(
        [probe.click],
        "probe",
        lambda visitor, form, _: backend.probe(form.probed(backend.policy), form.tokenizer, visitor),
        ServerForm,
        **fields,
    )
    viewer.on([cancel.click], lambda visitor, _: visitor.stop(), Form)
