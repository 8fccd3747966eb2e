"""The Paste or open tab: an output from anywhere, read as it is typed."""

from functools import partial

import gradio as gr

from playground.service.backend import Backend
from playground.service.forms import PasteForm
from playground.service.paste import change_details, open_paste
from playground.sources.server.engines import ENGINES
from playground.ui.fields import Fields, keep_across_reloads, name_set_fields
from playground.ui.viewer import Viewer
from playground.ui.widgets import code_box, model_picker, thinking_picker

_PLACEHOLDER = (
    "Paste raw output, token IDs, a server's response or stream, or a Python repr. "
    "Or drop a file anywhere: a log, a dataset, a saved trace, a format."
)
# Adds the element for the list of saved runs, which the viewer fills. Whichever of the two loads first creates it.
_PLACE_FOR_RUNS = "element.append((window.playgroundRuns ??= document.createElement('div')));"


def paste_panel(page: gr.Blocks, backend: Backend, viewer: Viewer) -> None:
    with gr.Row(elem_classes="controls"):
        text = gr.Textbox(
            label="Output",
            placeholder=_PLACEHOLDER,
            lines=3,
            max_lines=6,
            container=False,
            elem_classes=["code", "wide"],
        )
        with gr.Column(elem_classes="openers"):
            with gr.Row(elem_classes="controls"):
                read_again = gr.Button("Read")
                upload = gr.UploadButton("Open a file", file_count="multiple", elem_id="open-file")
            dataset = gr.Textbox(
                label="Hub dataset",
                placeholder="Hub dataset: owner/name ↵",
                max_lines=1,
                container=False,
                visible=not backend.options.public,
            )
    with gr.Accordion("Prompt, model and engine", open=False, elem_classes="fold") as fold, gr.Row():
        details: Fields = {
            "prompt": code_box("Rendered prompt", "<|im_start|>assistant\n<think>", lines=2),
            "tokenizer": model_picker(backend.options, "Model, for its tokenizer", None, bare=False),
            "thinking": thinking_picker("unknown"),
            "engine": gr.Dropdown([("unknown", ""), *ENGINES], label="Engine", min_width=120),
        }
    if backend.options.runs_folder and not backend.options.public:
        gr.HTML(html_template="", js_on_load=_PLACE_FOR_RUNS, apply_default_css=False, elem_id="runs-place")
    name_set_fields(fold, details)
    keep_across_reloads(page, "paste", details)

    show = partial(open_paste, backend.policy)
    viewer.on([text.change, read_again.click], show, PasteForm, text=text, **details)
    viewer.on([upload.upload], show, PasteForm, file=upload, **details)
    viewer.on([dataset.submit], show, PasteForm, dataset=dataset, **details)
    viewer.on([each.change for each in details.values()], partial(change_details, backend.policy), PasteForm, **details)
