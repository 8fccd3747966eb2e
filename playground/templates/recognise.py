"""The chat template in a text: Jinja itself, or the JSON settings that hold it."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from playground.errors import InputError
from playground.templates.diff import TAG
from playground.templates.sandbox import JinjaTemplate

GO_REFUSAL = (
    "is one of Ollama's Go templates, which only Ollama can render. "
    "Start `ollama serve`, and run `check http://localhost:11434 --model NAME`."
)
# Matches the start of a Jinja template, which may open with tokens such as `[gMASK]<sop>`.
_JINJA_START = re.compile(rf"(?:[\s\ufeff]|{TAG.pattern})*\{{[{{%#]")
_GO_FIELD = re.compile(r"\{\{-? *(?:(?:if|range|with) +(?:[$\w, ]{1,40}:= *)?)?\$?\.(?:Messages|Prompt|System)\b")
_FENCED = re.compile(r"```[\w+-]*\r?\n(.*)\n```", re.DOTALL)
_SETTING_NAME = re.compile(r'\A"chat_template"\s*:\s*')
_PYTHON_STRING = re.compile(r"'[^'\\\n]*(?:\\.[^'\\\n]*)*'")
_START_CHARACTERS = 4_096


def is_template(text: str) -> bool:
    """Whether the text is a chat template, and not a model's output that quotes one."""
    return bool(_JINJA_START.match(text[:_START_CHARACTERS])) and "messages" in text and "endfor" in text


def template_in(text: str, name: str) -> JinjaTemplate | None:
    """Returns the template in Jinja source or JSON settings, or None. It accepts more than `is_template` does."""
    text = _unwrapped(text.lstrip("\ufeff"))
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError):  # not JSON, or a number that is too long to read
        settings = None
    if isinstance(settings, dict):
        return template_of_settings(settings, name)
    if "{%" not in text and _GO_FIELD.search(text):
        raise InputError(f"{name} {GO_REFUSAL}")
    if "{%" in text or ("{{" in text and "messages" in text):
        return JinjaTemplate(text, name)
    return None


def _unwrapped(text: str) -> str:
    """Returns a template without the code fence, `"chat_template":` key or quotes that it was copied with."""
    if fenced := _FENCED.fullmatch(text.strip()):
        text = fenced[1]
    quoted = _SETTING_NAME.sub("", text.strip()).removesuffix(",")
    if quoted.startswith('"'):
        with suppress(json.JSONDecodeError):
            return str(json.loads(quoted))
    if _PYTHON_STRING.fullmatch(quoted):
        with suppress(SyntaxError, ValueError):  # a bad escape, or a NUL
            return str(ast.literal_eval(quoted))
    return text


def template_of_settings(settings: Mapping[str, Any], name: str) -> JinjaTemplate | None:
    """Returns the template in tokenizer_config.json, chat_template.json or llama.cpp's `/props`, or None."""
    texts = settings.get("chat_template")
    if isinstance(texts, list):
        texts = {str(each.get("name")): each.get("template") for each in texts if isinstance(each, dict)}
    if not isinstance(texts, dict):
        texts = {"default": texts}
    text = texts.get("default")
    for_tools = texts.get("tool_use")
    if not text or not isinstance(text, str):
        return None
    tokens = {}
    for role, token in settings.items():
        spelling = token.get("content") if isinstance(token, dict) else token
        if role.endswith("_token") and isinstance(spelling, str):
            tokens[role] = spelling
    special_tokens = tuple(tokens.items()) or JinjaTemplate.special_tokens
    return JinjaTemplate(text, name, special_tokens, for_tools if isinstance(for_tools, str) else None)
