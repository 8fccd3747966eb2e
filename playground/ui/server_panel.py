"""The Server tab: stream from any OpenAI-compatible server."""

import gradio as gr

from playground.service.activity import Activity, Stream
from playground.service.backend import Backend
from playground.service.forms import Form, server_request_from
from playground.service.visitor import Visitor
from playground.ui.viewer import Viewer
from playground.ui.widgets import model_picker, number_box, picked_thinking, thinking_picker


def server_panel(backend: Backend, viewer: Viewer) -> None:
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
            label="Question", placeholder="Ask the server something", container=False, max_lines=8, elem_classes="wide"
        )
        send = gr.Button("Send", variant="primary")
        cancel = gr.Button("Cancel", elem_id="cancel")
    with gr.Accordion("Request", open=False, elem_classes="fold"), gr.Row():
        fields = {
            "system": gr.Textbox(label="System message", elem_classes="wide"),
            "temperature": number_box("temperature", "server's default"),
            "max_new_tokens": number_box("max_tokens", "server's default"),
            "thinking": thinking_picker("server's default"),
            "tokenizer": model_picker(options, "Tokenizer, to show its IDs", None, bare=False),
            "prefer_ids": gr.Checkbox(label="llama.cpp: ask for IDs in place of its own split"),
        }

    def begin(visitor: Visitor, form: Form, _: Activity) -> Stream:
        form = {**form, "thinking": picked_thinking(form["thinking"])}
        return backend.ask_server(lambda: server_request_from(form, backend.policy), form["tokenizer"])

    fields |= {"url": url, "key": key, "model": model, "message": message}
    viewer.stream_on([send.click, message.submit], fields, "server", begin)
    viewer.on([cancel.click], {}, lambda visitor, _: visitor.stop())
