"""The Examples tab."""

from functools import partial
from pathlib import Path

import gradio as gr

from playground.service.forms import Form
from playground.service.visitor.visitor import Visitor
from playground.sources.read import read_trace
from playground.ui.viewer import Viewer
from playground.ui.widgets import plain_text
from playground.view.examples import example_groups


def examples_panel(viewer: Viewer) -> None:
    for group, examples in example_groups().items():
        with gr.Row(elem_classes=["controls", "examples"]):
            plain_text(group, elem_classes="group")
            for title, path in examples.items():
                viewer.on([gr.Button(title, size="sm").click], partial(_show, path), Form)


def _show(path: Path, visitor: Visitor, _: Form) -> None:
    visitor.show(read_trace(path))
