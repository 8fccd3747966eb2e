"""The settings of a generation, folded away until they are wanted."""

from typing import Any

import gradio as gr

from playground.models.catalogue import Precision
from playground.models.memory import has_gpu
from playground.sampling import Sampling
from playground.service.options import Options
from playground.ui.fields import Fields
from playground.ui.widgets import code_box, number_box, plain_text


def settings_panel(options: Options) -> Fields:
    fields: dict[str, Any] = {}
    with gr.Tabs():
        with gr.Tab("Sampling"):
            fields |= _sampling(options)
        with gr.Tab("Prompt"):
            fields |= _prompt()
        with gr.Tab("Budget and stops"):
            fields |= _stops()
        with gr.Tab("Structured output"):
            fields["json_schema"] = code_box(
                "JSON schema", '{"type": "object", "properties": {"answer": {"type": "integer"}}}'
            )
            fields["enforce_from_start"] = gr.Checkbox(
                label="Enforce it from the first token, not from where the lead parser ends reasoning"
            )
    return fields


def _sampling(options: Options) -> Fields:
    with gr.Row(elem_id="sampling"):
        return {
            "max_new_tokens": number_box("Token limit", f"{options.default_new_tokens:,}"),
            "samples": number_box("Samples", "1"),
            **{name: number_box(field.title or name) for name, field in Sampling.model_fields.items()},
            "seed": number_box("Seed", "random"),
            "precision": gr.Dropdown(
                _precisions(), value=options.precision, label="Precision", interactive=not options.public
            ),
        }


def _precisions() -> list[tuple[str, Precision]]:
    """The precision menu's (label, value) pairs. int8 is faster on a CPU, but on a GPU only saves memory."""
    eight_bits = "Small" if has_gpu() else "Fast"
    return [
        ("Automatic", "auto"),
        (f"{eight_bits} (int8)", "int8"),
        ("Exact (bf16)", "bf16"),
        ("Exact (fp32)", "fp32"),
        ("Exact (fp16)", "fp16"),
        ("Tiny, for a CPU (int4)", "int4"),
        ("Tiny, for a GPU (nf4)", "nf4"),
    ]


def _prompt() -> Fields:
    plain_text("These are for Run. Reply, Branch and Continue keep the prompt of their trace.", elem_classes="hint")
    with gr.Row():
        fields: dict[str, Any] = {
            "system": gr.Textbox(label="System prompt", lines=3, max_lines=10, elem_classes="wide"),
            "prefill": code_box("Prefill of the assistant's turn", "<think>\nLet me"),
            "tools_text": code_box("Tool definitions", '[{"type": "function", "function": {"name": "get_time"}}]'),
        }
    return fields | {"raw": gr.Checkbox(label="The message is a raw prompt: apply no chat template")}


def _stops() -> Fields:
    with gr.Row():
        return {
            "thinking_budget": number_box("Thinking budget", "none"),
            "budget_message": gr.Textbox(
                label="Closing sentence", placeholder="Time is up, so I will answer now.", elem_classes="wide"
            ),
            "stop": code_box("Stop strings", r"one a line; \n is a newline", lines=1),
            "stop_ids": gr.Textbox(label="Stop IDs", placeholder="128003, 13"),
            "stop_scope": gr.Dropdown(
                [("everywhere", "everywhere"), ("in the answer only", "answer")], label="Stops apply"
            ),
        }
