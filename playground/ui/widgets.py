"""Small controls that several panels share."""

from typing import Any

import gradio as gr

from playground.service.options import Options

PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "trigger_mode": "always_last"}


def plain_text(value: str = "", **settings: Any) -> gr.HTML:
    """Shows its value as text. Gradio's templates and Markdown would interpret a model's name or an error."""
    show = "const show = () => (element.textContent = props.value ?? ''); watch('value', show); show();"
    return gr.HTML(value, html_template="", js_on_load=show, apply_default_css=False, **settings)


def model_picker(options: Options, label: str, value: str | None, *, bare: bool = True) -> gr.Dropdown:
    """Any model's name or path can be typed in, unless the app is public."""
    choices = [(model, model) for model in options.models]
    if not value:
        choices.insert(0, ("none", ""))
    classes = ["model"] if bare else []
    if not options.public:
        classes.append("any-model")
    return gr.Dropdown(
        choices,
        value=value or "",
        label=label,
        allow_custom_value=not options.public,
        container=not bare,
        elem_classes=classes,
    )


def thinking_picker(unset: str) -> gr.Dropdown:
    return gr.Dropdown([(unset, ""), "on", "off"], label="Thinking", min_width=120)


def number_box(label: str, placeholder: str = "model's default", visible: bool = True) -> gr.Textbox:
    """A text box for a number. `gr.Number` cannot start empty, and an empty box is what means the default."""
    return gr.Textbox(label=label, placeholder=placeholder, max_lines=1, min_width=140, visible=visible)


def code_box(label: str, placeholder: str, lines: int = 3) -> gr.Textbox:
    return gr.Textbox(label=label, placeholder=placeholder, lines=lines, max_lines=10, elem_classes="code")
