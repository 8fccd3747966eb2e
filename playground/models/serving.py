"""The command that serves a model's reasoning and its tool calls, on each engine."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any

from playground.gguf_models.source import find_source
from playground.models.profile import Profile
from playground.parsing.calls.decode import syntax_in
from playground.parsing.calls.syntax import TOOL_FLAGS, CallSyntax, call_syntaxes, syntaxes_of
from playground.parsing.calls.tools import as_chat_tools
from playground.parsing.calls.write import write_calls
from playground.parsing.format import Format
from playground.parsing.reader import read_with
from playground.trace import Output, Trace

_COMMANDS = {"vllm": "vllm serve", "sglang": "python -m sglang.launch_server --model-path"}
# Ollama's built-in renderer and parser, by format and syntax of calls. For other models it reads the template.
_OLLAMA = {
    ("qwen3", "qwen3_coder"): ("qwen3.5", "qwen3.5"),
    ("none", "qwen3_coder"): ("qwen3-coder", "qwen3-coder"),
    ("nemotron_v3", "qwen3_coder"): ("nemotron-3-nano", "nemotron-3-nano"),
    ("deepseek_v3", "deepseek_v31"): ("deepseek3.1", "deepseek3"),
    ("glm45", "glm47"): ("glm-4.7", "glm-4.7"),
    ("glm47", "glm47"): ("glm-4.7", "glm-4.7"),
    ("gemma4", "gemma4"): ("gemma4", "gemma4"),
    ("none", "functiongemma"): ("functiongemma", "functiongemma"),
    ("olmo3", "olmo3"): ("olmo3-think", "olmo3-think"),
    ("none", "olmo3"): ("olmo3", "olmo3"),
    ("lfm2", "lfm2"): ("lfm2-thinking", "lfm2-thinking"),
    ("none", "lfm2"): ("lfm2", "lfm2"),
    ("poolside_v1", "poolside_v1"): ("laguna", "laguna"),
    ("cohere_command4", "cohere_command4"): ("cohere", "cohere"),
    ("muse_glimmer", "muse_glimmer"): ("glimmer", "glimmer"),
}
_QUESTION = "When is high tide?"
_NAME = "get_tide"
_ARGUMENTS = {"port": "Oban"}
_TOOLS = as_chat_tools(
    {_NAME: {"type": "object", "properties": {"port": {"type": "string", "description": "A port."}}}}
)
_TOOLS[0]["function"]["description"] = "Tide times."


def syntax_of(profile: Profile, format: Format) -> CallSyntax | None:
    """The one in which the template writes a call, or failing that, the format's own whose opener the model has."""
    own = syntaxes_of(format.name)
    for turn in _rendered_calls(profile):
        shown = [syntax for syntax in (*own, *call_syntaxes()) if _shows(syntax, turn)]
        # Some differ only in their newlines, and yet have tool parsers of their own.
        exact = (syntax for syntax in shown if write_calls(syntax, [(_NAME, _ARGUMENTS)]) in turn)
        if found := next(exact, None) or next(filter(None, (_read(turn, format, syntax) for syntax in shown)), None):
            return found
    known = profile.template or "\n".join(profile.vocabulary.added_tokens)
    shown = [syntax for syntax in own if syntax.header or _shows(syntax, known)]
    return next(iter(shown or (own[-1:] if profile.template is None else ())), None)


def _shows(syntax: CallSyntax, text: str) -> bool:
    return syntax.opener is not None and syntax.opener in text


def _read(turn: str, format: Format, syntax: CallSyntax) -> CallSyntax | None:
    """The syntax of the call after that one's opener. Reasoning is left aside, since the template may open a block."""
    calls = read_with(syntax.added_to(Format(name=format.name)), Trace(output=Output(untokenised_text=turn))).calls
    return (
        syntax_in(calls) if [(each.call.name, each.call.arguments) for each in calls] == [(_NAME, _ARGUMENTS)] else None
    )


def _rendered_calls(profile: Profile) -> Iterator[str]:
    """Some templates take arguments as an object, and some as a string of JSON."""
    for arguments in _ARGUMENTS, json.dumps(_ARGUMENTS):
        call = {"id": "call00000", "type": "function", "function": {"name": _NAME, "arguments": arguments}}
        messages: list[dict[str, Any]] = [
            {"role": "user", "content": _QUESTION},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call00000", "name": _NAME, "content": "At noon."},
        ]
        with suppress(ValueError):
            yield profile.render(messages, None, _TOOLS).partition(_QUESTION)[2]


def serve_command(engine: str, model: str, format: Format, syntax: CallSyntax | None) -> str | None:
    """For vLLM or SGLang. None where the engine has no parser that fits."""
    reasoning: tuple[str, ...] = getattr(format, engine)
    flags = [f"--reasoning-parser {name}" for name in reasoning[:1]]
    flags += [f"{TOOL_FLAGS[engine]} {name}" for name in (syntax.tool_parsers(engine)[:1] if syntax else ())]
    return " ".join([_COMMANDS[engine], shlex.quote(_gguf_file(model) or model), *flags]) if flags else None


def llama_cpp_command(model: str, format: Format) -> str:
    """It derives both parsers from the chat template."""
    reasoning = " --reasoning-format deepseek" if format.reasoning_markers else ""
    file = _gguf_file(model) or f"{_short_name(model)}.gguf"
    return f"llama-server -m {shlex.quote(file)} --jinja{reasoning}"


def ollama_command(model: str, format: Format, syntax: CallSyntax | None) -> str:
    source = find_source(model)
    if source and source.manifest:
        return f"ollama run {model}"
    name = _short_name(model)
    built_in = _OLLAMA.get((format.name, syntax.name if syntax else ""), ())
    weights = _gguf_file(model) or f"./{name}.gguf"
    for_printf = weights.replace("\\", "\\\\").replace("%", "%%")
    lines = [f"FROM {for_printf}", *map(" ".join, zip(("RENDERER", "PARSER"), built_in, strict=False))]
    text = shlex.quote("".join(rf"{line}\n" for line in lines))
    file = f"{name}.Modelfile"
    return f"printf {text} > {file} && ollama create {name.lower()} -f {file} && ollama run {name.lower()}"


def _gguf_file(model: str) -> str | None:
    source = find_source(model)
    return str(source.first_file.absolute()) if source else None


def _short_name(model: str) -> str:
    """Safe in a shell as it stands."""
    return re.sub(r"[^A-Za-z0-9._]+", "-", PureWindowsPath(model).name.removesuffix(".gguf")).strip("-.") or "model"
