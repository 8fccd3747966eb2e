"""The Generate tab: choose a model, and ask it something."""

from functools import partial
from typing import Any

import gradio as gr

from playground.errors import InputError
from playground.models.catalogue import SMALL_MODEL
from playground.service.backend import Backend
from playground.service.editing import EditForm, edit_step
from playground.service.forms import BranchForm, ContinueForm, Form, GenerateForm, ReplyForm, ToolResultsForm
from playground.service.model_status import model_status, thinks_by_default, will_be_slow
from playground.service.settling import SettleForm, settle
from playground.service.visitor.activity import Activity, Stream
from playground.service.visitor.visitor import Visitor
from playground.ui.fields import Fields, keep_across_reloads, name_set_fields
from playground.ui.settings_panel import settings_panel
from playground.ui.viewer import Trigger, Viewer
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
    with gr.Row(elem_classes="controls", elem_id="ask"):
        message = gr.Textbox(
            label="Message", placeholder="Ask the model something", container=False, max_lines=8, elem_classes="wide"
        )
        reply = gr.Button("Reply", elem_id="reply")
        stop = gr.Button("Stop", elem_id="stop")
        run = gr.Button("Run", variant="primary", elem_id="run")
    with gr.Accordion("Settings", open=False, elem_classes="fold") as fold:
        settings = settings_panel(options)
        preview = gr.Button("Show the rendered prompt, without generating", size="sm", elem_classes="snug")
    fields = {"model": model, "message": message, "thinking": thinking, **settings}
    switch_set_for = gr.Textbox(visible=False)  # the model whose default the Thinking switch last took
    name_set_fields(fold, settings)
    restored = keep_across_reloads(page, "generate", fields | {"switch_set_for": switch_set_for})

    def describe(name: str, precision: str) -> tuple[str, Any]:
        offer = gr.Button(visible=will_be_slow(name or "") and SMALL_MODEL in options.models)
        try:
            return model_status(backend, name, precision), offer
        except InputError as error:
            return str(error), offer

    def set_switch(name: str, set_for: str) -> tuple[Any, str]:
        try:
            default = thinks_by_default(backend, name or "")
        except InputError:
            default = None
        if default is None:  # the template has no switch
            return gr.update(interactive=False, value=True), name
        if name == set_for:  # after a reload, the visitor's own choice stays
            return gr.update(interactive=True), name
        return gr.update(interactive=True, value=default), name

    described: dict[str, Any] = {"fn": describe, "inputs": [model, settings["precision"]], "outputs": [status, smaller]}
    for trigger in (restored.then, model.change):
        trigger(set_switch, [model, switch_set_for], [thinking, switch_set_for], **PRIVATE)
        trigger(**described, **PRIVATE)
    settings["precision"].change(**described, **PRIVATE)
    smaller.click(lambda: SMALL_MODEL, None, model, **PRIVATE)

    def generate(visitor: Visitor, form: GenerateForm, activity: Activity) -> Stream:
        return backend.generate(form.job(visitor.screen.trace), activity, visitor)

    def generate_on(triggers: list[Trigger], form: type[GenerateForm], fields: Fields) -> None:
        viewer.stream_on(triggers, "model", generate, form, **fields).then(**described, **PRIVATE)

    def set_budget(event: gr.EventData) -> str:
        return str(event.budget)

    def show_prompt(visitor: Visitor, form: GenerateForm) -> None:
        visitor.show(backend.preview(form.job(visitor.screen.trace)))

    generate_on([run.click, message.submit], GenerateForm, fields)
    generate_on([reply.click], ReplyForm, fields)
    generate_on([viewer.component.select], BranchForm, settings)
    generate_on([viewer.component.retry], ContinueForm, settings)
    generate_on([viewer.component.submit], ToolResultsForm, settings)
    chosen = {"model": model, "precision": settings["precision"]}
    settling = viewer.stream_on([viewer.component.apply], "settle", partial(settle, backend), SettleForm, **chosen)
    settling.then(**described, **PRIVATE)
    edit = partial(edit_step, backend)
    editing = viewer.stream_on([viewer.component.input], "model", edit, EditForm, **{**chosen, **settings})
    editing.then(**described, **PRIVATE)
    viewer.component.edit(set_budget, None, settings["thinking_budget"], **PRIVATE)
    viewer.on([stop.click], lambda visitor, _: visitor.stop(), Form)
    viewer.on([preview.click], show_prompt, GenerateForm, **fields)
