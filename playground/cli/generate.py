"""`generate`: ask a model, steer it, and split what it writes."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from playground import limits
from playground.cli.destination import TraceFile
from playground.cli.options import STDIN, AsJson, Parser, Switch, is_on, read_stdin, read_tools
from playground.cli.running import Key, Url, agree_to_download, local_runtime, served_runtime
from playground.cli.streaming import Output, stream
from playground.cli.terminal import show, show_json
from playground.errors import InputError
from playground.hub import model_name
from playground.models.catalogue import DEFAULT_MODEL, Precision
from playground.sources.door import open_input
from playground.sources.read import read_trace
from playground.validation import parse_json

if TYPE_CHECKING:
    from playground.generation.job import Job
    from playground.generation.runtime import Runtime
    from playground.generation.served.runtime import ServedRuntime

_PROMPT = "Prompt"
_SAMPLING = "Sampling"
_STEERING = "Steering"
_CONTINUING = "Continuing a saved trace"
_MODEL_HELP = (
    f"A Hub ID, folder, GGUF file or Ollama name; by default, {DEFAULT_MODEL}. With --url, the name it is served by."
)


def _option(panel: str | None, help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


def generate(
    context: typer.Context,
    message: Annotated[str | None, typer.Argument(help="The user's message; - reads stdin.")] = None,
    model: Annotated[str | None, _option(None, _MODEL_HELP)] = None,
    url: Url = None,
    key: Key = None,
    precision: Annotated[Precision, _option(None, "By default, a trace's own, or else the best that fits.")] = "auto",
    trust_remote_code: Annotated[bool, _option(None, "Run the model's own code.", "--trust-remote-code")] = False,
    parser: Parser = None,
    out: Annotated[Path | None, _option(None, "Save the trace, after Ctrl-C too.", metavar="FILE")] = None,
    tokens: Annotated[bool, _option(None, "List each token's ID, probabilities and entropy.", "--tokens")] = False,
    as_json: AsJson = False,
    system: Annotated[str | None, _option(_PROMPT, "The system prompt.")] = None,
    thinking: Annotated[Switch | None, _option(_PROMPT, "The chat template's thinking switch.")] = None,
    messages: Annotated[Path | None, _option(_PROMPT, "Earlier turns, as a JSON list.", metavar="FILE")] = None,
    tools: Annotated[Path | None, _option(_PROMPT, "Tool definitions, as a JSON list.", metavar="FILE")] = None,
    prefill: Annotated[str | None, _option(_PROMPT, "The start of the assistant's turn.")] = None,
    raw: Annotated[bool, _option(_PROMPT, "The message is the whole prompt: use no template.", "--raw")] = False,
    show_prompt: Annotated[bool, _option(_PROMPT, "Print the rendered prompt, and stop.", "--show-prompt")] = False,
    temperature: Annotated[float | None, _option(_SAMPLING, "0 is greedy.")] = None,
    top_p: Annotated[float | None, _option(_SAMPLING, "1 keeps every token.")] = None,
    top_k: Annotated[int | None, _option(_SAMPLING, "0 keeps every token.")] = None,
    min_p: Annotated[float | None, _option(_SAMPLING, "Drop tokens below this share of the likeliest.")] = None,
    repetition_penalty: Annotated[float | None, _option(_SAMPLING, "1 is none.")] = None,
    presence_penalty: Annotated[float | None, _option(_SAMPLING, "0 is none.")] = None,
    seed: Annotated[int | None, _option(_SAMPLING, "By default, one is drawn and recorded.")] = None,
    samples: Annotated[int | None, _option(_SAMPLING, "Run it this many times at once, each with a seed.")] = None,
    max_new_tokens: Annotated[int | None, _option(_SAMPLING, "The token limit.")] = None,
    thinking_budget: Annotated[int | None, _option(_STEERING, "Leave reasoning after this many tokens.")] = None,
    budget_message: Annotated[str | None, _option(_STEERING, "A sentence to write before leaving.")] = None,
    stop: Annotated[list[str] | None, _option(_STEERING, "A stop string. May be repeated.")] = None,
    stop_id: Annotated[list[int] | None, _option(_STEERING, "A stop token's ID. May be repeated.")] = None,
    stop_scope: Annotated[Literal["everywhere", "answer"] | None, _option(_STEERING, "Where stops apply.")] = None,
    json_schema: Annotated[Path | None, _option(_STEERING, "Make the answer fit a schema.", metavar="FILE")] = None,
    enforce_from_start: Annotated[
        bool, _option(_STEERING, "Enforce the schema in reasoning too.", "--enforce-from-start")
    ] = False,
    saved: Annotated[
        Path | None, _option(_CONTINUING, "Reply to a trace, branch from it, or go on.", "--continue", metavar="FILE")
    ] = None,
    tool_result: Annotated[list[str] | None, _option(_CONTINUING, "One for each of its tool calls.")] = None,
    branch_at: Annotated[int | None, _option(_CONTINUING, "The index of the token to replace.")] = None,
    branch_id: Annotated[int | None, _option(_CONTINUING, "The ID to write there.")] = None,
    branch_text: Annotated[str | None, _option(_CONTINUING, "The text to write there.")] = None,
) -> None:
    """Ask a model, and watch its reasoning and answer arrive.

    The model runs here, or with --url on your server. Sampling defaults to the model's own.
    """
    from playground.generation.job import Job, branch_job, next_turn_job, recorded_settings
    from playground.generation.settings import Settings

    file = TraceFile(context, "out") if out else None
    model = model if model is None or url is not None else model_name(model)
    parent = None if saved is None else read_trace(saved)
    flags = {
        "parser": parser,
        "thinking": is_on(thinking),
        "temperature": temperature,
        "top_p": top_p,
        "top_k": top_k,
        "min_p": min_p,
        "repetition_penalty": repetition_penalty,
        "presence_penalty": presence_penalty,
        "seed": seed,
        "max_new_tokens": max_new_tokens,
        "thinking_budget": thinking_budget,
        "budget_message": budget_message,
        "stop": stop,
        "stop_ids": stop_id,
        "stop_scope": stop_scope,
        "json_schema": json_schema and open_input(json_schema).verbatim(limits.SCHEMA_BYTES),
        "enforce_from_start": enforce_from_start or None,
    }
    settings = recorded_settings(parent) if parent else Settings()
    if parent and model and parent.provenance.model and model != parent.provenance.model:
        settings = settings.updated(parser=None)  # the other model may write another format
    settings = settings.updated(**{name: value for name, value in flags.items() if value is not None})
    if enforce_from_start and settings.json_schema is None:
        raise InputError("--enforce-from-start needs --json-schema.")
    message = read_stdin() if message == STDIN else message
    branching = {"--branch-at": branch_at, "--branch-id": branch_id, "--branch-text": branch_text}
    templating = {"--system": system, "--messages": messages, "--tools": tools}
    served = served_runtime(url, key, model, parent, precision != "auto" or trust_remote_code)
    model = served.model if served else model

    if parent is None:
        _refuse(branching | {"--tool-result": tool_result}, "needs --continue, to name a saved trace")
        _refuse(templating if raw else {}, "needs the chat template, which --raw leaves out")
        turns = [{"role": "system", "content": system}] if system else []
        turns += _read_messages(messages) + ([{"role": "user", "content": message}] if message else [])
        if not message and messages is None:
            raise InputError('Give a message, as in: generate "2+2?"')
        definitions = read_tools(tools) or None
        raw_prompt = message if raw else None
        job = Job(model or DEFAULT_MODEL, precision, turns, definitions, prefill or "", raw_prompt, settings)
    else:
        _refuse(templating | {"--prefill": prefill, "--raw": raw or None}, "cannot change a saved trace's prompt")
        overrides: dict[str, Any] = {"model": model, "precision": precision, "settings": settings}
        if message or tool_result:
            _refuse(branching, "makes a branch, and a message or a tool result the next turn: give only one")
            job = next_turn_job(parent, message, tool_result, **overrides)
        else:
            index = len(parent.tokens or ()) if branch_at is None else branch_at
            job = branch_job(parent, index, token_id=branch_id, text=branch_text, **overrides)
    job = job if samples is None else replace(job, samples=samples)
    if parent and model is None:
        agree_to_download(job.model)
    runtime = served or local_runtime(trust_remote_code)
    _carry_out(job, runtime, show_prompt, file, Output(as_json, tokens, samples is not None))


def _refuse(flags: dict[str, Any], why: str) -> None:
    if given := next((name for name, value in flags.items() if value is not None), None):
        raise InputError(f"{given} {why}.")


def _read_messages(path: Path | None) -> list[dict[str, Any]]:
    """A list of messages, one alone, or a request that holds them."""
    if path is None:
        return []
    data = parse_json(open_input(path).verbatim(limits.PASTE_CHARACTERS), str(path))
    messages = data.get("messages", [data]) if isinstance(data, dict) else data
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise InputError(f"{path} should hold a JSON list of objects.")
    return messages


def _carry_out(
    job: "Job", runtime: "Runtime | ServedRuntime", only_prompt: bool, out: TraceFile | None, output: Output
) -> None:
    if not only_prompt:
        run = runtime.start(job)
        if run.trace.note and job.parent is None:
            show(run.trace.note, err=True)
        stream(run, out, output)
        return
    trace = runtime.preview(job)
    if output.as_json:
        show_json({"prompt": trace.prompt.text, "prompt_ids": trace.prompt_ids})
    else:
        show(trace.prompt.text or "", end="")
