"""A model's chat template, read without its tokenizer: from the Hub, a folder, or a GGUF file's header."""

from contextlib import suppress
from typing import Any

from playground.errors import InputError
from playground.gguf_models.header import read_header
from playground.gguf_models.source import Source, find_source
from playground.hub import chat_template, model_json
from playground.templates.recognise import template_of_settings
from playground.templates.sandbox import JinjaTemplate


def template_of_model(model: str) -> JinjaTemplate | None:
    """Returns a model's chat template, or None if it has none. `model` is a name as `hub.model_name` gives it."""
    if source := find_source(model):
        return template_of_settings(_settings_in_header(source), model)
    settings = model_json(model, "tokenizer_config.json")
    if not isinstance(settings.get("chat_template"), list):
        settings["chat_template"] = chat_template(model)
    if not settings["chat_template"]:
        with suppress(InputError):  # offline, a cache may not know that there is no such file
            settings |= model_json(model, "chat_template.json")  # where models with vision kept it
    return template_of_settings(settings, model)


def _settings_in_header(source: Source) -> dict[str, Any]:
    metadata = read_header(source.path).metadata
    texts = {
        "default": metadata.get("tokenizer.chat_template"),
        "tool_use": metadata.get("tokenizer.chat_template.tool_use"),
    }
    settings: dict[str, Any] = {"chat_template": texts}
    for role in ("bos", "eos"):
        with suppress(LookupError, TypeError):
            token_id = metadata[f"tokenizer.ggml.{role}_token_id"]
            settings[f"{role}_token"] = metadata["tokenizer.ggml.tokens"][token_id]
    return settings
