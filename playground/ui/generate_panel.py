"""The Generate tab: choose a model, and ask it something."""

from collections.abc import Callable
from typing import Any

import gradio as gr

from playground.generation.job import Job, branch_job, next_turn_job
from playground.models.catalogue import SMALL_MODEL
from playground.service.backend import Backend
from playground.service.forms import Form, job_from, reply_from
from playground.service.model_status import model_status, thinks_by_default, will_be_slow
from playground.service.visitor import Visitor
from playground.trace import Trace
from playground.ui.settings_panel import settings_panel
from playground.ui.viewer import Fields, Trigger, Viewer
from playground.ui.widgets import PRIVATE, model_picker, plain_text


def generate_panel(page: gr.Blocks, backend: Backend, viewer: Viewer) -> None:
    options = backend.options
    with gr.Row(elem_classes="controls"):
        model = model_picker(options, "Model", options.models[0])
        status = plain_text("Checking this machine…", elem_id="model-status")
        smaller = gr.Button(
            f"Slow without a GPU: try {SMALL_MODEL.partition('/')[2]}", visible=False, elem_classes="quiet"
        )
        thinking = gr.Checkbox(True, label="Thinking", container=False, elem_classes="snug")
    with gr.Row(elem_classes="controls"):
        message = gr.Textbox(
            label="Message", placeholder="Ask the model something", container=False, max_lines=8, elem_classes="wide"
        )
        run = gr.Button("Run", variant="primary")
        stop = gr.Button("Stop", elem_id="stop")
        reply = gr.Button("Reply")
    with gr.Accordion("Settings", open=False, elem_classes="fold"):
        settings = settings_panel(options)
        preview = gr.Button("Show the rendered prompt, without generating", size="sm", elem_classes="snug")
    fields = {"model": model, "message": message, "thinking": thinking, **settings}

    def describe(name: str, precision: str) -> tuple[str, Any]:
        offer = gr.Button(visible=will_be_slow(name or "") and SMALL_MODEL in options.models)
        try:
            return model_status(backend, name, precision), offer
        except ValueError as error:
            return str(error), offer

    def set_switch(name: str) -> gr.Checkbox:
        try:
            default = thinks_by_default(backend, name or "")
        except ValueError:
            default = None
        return gr.Checkbox(default is not False, interactive=default is not None)

    described: dict[str, Any] = {"fn": describe, "inputs": [model, settings["precision"]], "outputs": [status, smaller]}
    gr.on([page.load, model.change, settings["precision"].change], **described, **PRIVATE)  # type: ignore[attr-defined]
    gr.on([page.load, model.change], set_switch, model, thinking, **PRIVATE)
    smaller.click(lambda: SMALL_MODEL, None, model, **PRIVATE)

    def generate_on(triggers: list[Trigger], fields: Fields, make_job: Callable[[Form, Trace], Job]) -> None:
        viewer.stream_on(
            triggers,
            fields,
            "model",
            lambda visitor, form, activity: backend.generate(
                lambda: make_job(form, visitor.screen.trace), activity, visitor
            ),
        ).then(**described, **PRIVATE)

    precision = {"precision": settings["precision"]}
    generate_on([run.click, message.submit], fields, lambda form, _: job_from(form))
    generate_on([reply.click], fields, reply_from)
    generate_on([viewer.component.select], precision, _branch)
    generate_on([viewer.component.submit], precision, _send_results)
    viewer.on([stop.click], {}, lambda visitor, _: visitor.stop())

    def show_prompt(visitor: Visitor, form: Form) -> None:
        visitor.show(backend.preview(job_from(form)))

    viewer.on([preview.click], fields, show_prompt)


def _branch(form: Form, trace: Trace) -> Job:
    where = form["event"]
    return branch_job(
        trace, where["index"], token_id=where.get("token_id"), text=where.get("text"), precision=form["precision"]
    )


def _send_results(form: Form, trace: Trace) -> Job:
    return next_turn_job(trace, tool_results=[*map(str, form["event"]["results"])], precision=form["precision"])
