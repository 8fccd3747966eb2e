"""Keeps the fields' values across a reload, and lists the changed fields in a folded section's title."""

import json
import re
from collections.abc import Mapping
from typing import Any

import gradio as gr
from gradio.events import Dependency

from playground.ui.widgets import PRIVATE
from playground.view.assets import read_asset

Fields = Mapping[str, Any]  # components, by the name that a form gives each


def keep_across_reloads(page: gr.Blocks, form: str, fields: Fields) -> Dependency:
    """Saves the fields in the tab's storage, so none may be a secret. Returns the event that restores them."""

    def restore(saved: str) -> list[Any]:
        values = {name: value for name, value in json.loads(saved).items() if _fits(fields.get(name), value)}
        return [values.get(name, gr.skip()) for name in fields]

    _on_change(fields, None, _script("saveFields", form, [*fields]))
    return page.load(restore, gr.Textbox(visible=False), [*fields.values()], js=_script("savedFields", form), **PRIVATE)


def name_set_fields(fold: gr.Accordion, fields: Fields) -> None:
    """Makes the accordion's title list the fields inside it that are not at their defaults."""
    defaults = [(re.split("[:,]", field.label)[0], field.value or "") for field in fields.values()]
    _on_change(fields, fold, _script("foldTitle", fold.label, defaults))


def _on_change(fields: Fields, output: gr.Accordion | None, script: str) -> None:
    gr.on([field.change for field in fields.values()], None, [*fields.values()], output, js=script)


def _script(function: str, *arguments: object) -> str:
    return f"(...values) => {{ {read_asset('fields.js')}\nreturn {function}(...{json.dumps(arguments)}, values); }}"


def _fits(field: Any, value: object) -> bool:
    """Whether a saved value can be restored to `field`.

    A dropdown's choices may have changed since a restart, and Gradio would take a dict for an update to the component
    itself.
    """
    if isinstance(value, dict | list):
        return False
    is_open = not isinstance(field, gr.Dropdown) or field.allow_custom_value
    return is_open or any(value == choice for _, choice in field.choices)
