"""`Job`, the work for one request: start afresh, branch from a token, or take the next turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast, get_args

from playground.errors import InputError
from playground.generation.settings import Settings, settings_of
from playground.generation.turns import Message, assistant_message, tool_messages
from playground.hub import model_name
from playground.models.catalogue import Precision
from playground.trace import Trace
from playground.trace.record import is_cut_off
from playground.trace.settling import Settling


@dataclass(frozen=True)
class Job:
    model: str
    precision: Precision = "auto"
    messages: list[Message] = field(default_factory=list)
    tools: list[dict[str, Any]] | None = None
    prefill: str = ""  # the start of the assistant's turn; it joins the prompt
    raw_prompt: str | None = None  # read in place of the messages, with no template
    settings: Settings = field(default_factory=Settings)
    formats: list[dict[str, Any]] = field(default_factory=list)
    samples: int = 1  # each is a row, with the seed after the one before

    parent: Trace | None = None
    fork: int | None = None  # a branch keeps the parent's prompt, and its tokens before this one
    forced: int | str = ""  # the token ID or the text that a branch begins with
    goes_on: bool = False  # continue from the parent's end, adding to the parent itself if possible

    def extends(self, trace: Trace) -> bool:
        """Whether `trace`, which this job began, can be added to the parent itself.

        A trace has one model, one precision and one set of settings, so going on with others makes a branch.
        """
        if not (self.goes_on and self.parent and self.samples == 1):
            return False
        if self.precision != "auto" and self.parent.provenance.precision not in (None, self.precision):
            return False
        if self.parent.provenance.origin != "generated" or trace.provenance.model != self.parent.provenance.model:
            return False
        new_settings = recorded_settings(trace).updated(max_new_tokens=None)
        old_settings = recorded_settings(self.parent).updated(max_new_tokens=None)
        return new_settings == old_settings


def branch_job(
    trace: Trace,
    index: int,
    *,
    token_id: int | None = None,
    text: str | None = None,
    model: str | None = None,
    precision: Precision = "auto",
    settings: Settings | None = None,
) -> Job:
    """Write `token_id` or `text` in place of token `index`, and go on. With neither, the model chooses again."""
    if trace.tokens is None:
        raise InputError("This trace has no token IDs to branch from. Name its tokenizer first.")
    if not trace.prompt.text:
        raise InputError("This trace has no prompt, so a model cannot continue it.")
    if not 0 <= index <= len(trace.tokens):
        raise InputError(f"There is no token {index} to branch from: the trace has {len(trace.tokens):,} tokens.")
    if token_id is not None and text:
        raise InputError("A branch begins with a token ID or with text, not both.")
    model = model_for(trace, model)
    return Job(
        model=model,
        precision=precision_for(model, precision, trace),
        messages=trace.request.messages,
        tools=trace.request.tools,
        prefill=trace.request.prefill,
        settings=settings or recorded_settings(trace),
        formats=trace.provenance.formats,
        parent=trace,
        fork=index,
        forced=(text or "") if token_id is None else token_id,
    )


def continue_job(trace: Trace, *, precision: Precision = "auto", settings: Settings | None = None) -> Job:
    """Go on where a stop, a limit or a failure cut the output off."""
    if not is_cut_off(trace):
        raise InputError("The model ended this trace itself, so there is nothing to continue. Reply, or branch.")
    return replace(branch_job(trace, len(trace.tokens or ()), precision=precision, settings=settings), goes_on=True)


def next_turn_job(
    trace: Trace,
    message: str | None = None,
    tool_results: str | Sequence[str] | None = None,
    *,
    model: str | None = None,
    precision: Precision = "auto",
    settings: Settings | None = None,
) -> Job:
    """Reply to a trace with a message, with one result for each of its tool calls, or with both."""
    if not trace.request.messages:
        raise InputError("This trace has no messages, so there is no conversation to continue.")
    if not message and not tool_results:
        raise InputError("The next turn needs a message or a tool result.")
    said = assistant_message(trace)
    results = [tool_results] if isinstance(tool_results, str) else list(tool_results or ())
    replies = tool_messages(said, results) + ([{"role": "user", "content": message}] if message else [])
    model = model_for(trace, model)
    return Job(
        model=model,
        precision=precision_for(model, precision, trace),
        messages=[*trace.request.messages, said, *replies],
        tools=trace.request.tools,
        settings=settings or recorded_settings(trace),
        formats=trace.provenance.formats,
        parent=trace,
    )


def recorded_settings(trace: Trace) -> Settings:
    return settings_of({"parser": trace.parser, "thinking": trace.request.thinking} | trace.request.settings)


def precision_for(model: str, chosen: Precision, *records: Trace | Settling | None) -> Precision:
    """The precision to load `model` in: the user's choice, else that of the first record made by that model."""
    if chosen != "auto":
        return chosen
    for source in records:
        record = source.provenance if isinstance(source, Trace) else source
        if record and record.precision in get_args(Precision) and record.model in (model, model_name(model)):
            return cast(Precision, record.precision)
    return "auto"


def model_for(trace: Trace, chosen: str | None) -> str:
    if model := chosen or trace.provenance.model:
        return model
    raise InputError("This trace does not say which model wrote it. Choose a model to continue with.")
