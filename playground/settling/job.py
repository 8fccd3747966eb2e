"""The job that cuts a thought short at several points, and lets the model answer at each. Any runtime starts it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import get_args

from playground import limits
from playground.errors import InputError
from playground.generation.job import model_for, precision_for, recorded_settings
from playground.generation.rows import DecodeRequest
from playground.generation.run import Connection
from playground.generation.start import SpecialJob
from playground.generation.subject import thought_of
from playground.lanes import resolve_parser
from playground.models.catalogue import Precision
from playground.models.profile import Profile
from playground.settling.plan import SettleOptions, plan_settling
from playground.settling.run import SettleRun
from playground.trace import Trace


@dataclass(frozen=True)
class SettleJob(SpecialJob):
    """Its `parent` is the trace whose thought is cut."""

    options: SettleOptions = field(default_factory=SettleOptions)

    def start(self, profile: Profile, connect: Callable[[DecodeRequest], Connection]) -> SettleRun:
        plan = plan_settling(self, self.options, profile)
        return SettleRun(self, plan, connect(plan.request))


def check_sizes(points: int, answer_tokens: int | None) -> None:
    if not isinstance(points, int) or not 1 <= points <= limits.SETTLE_POINTS:
        raise InputError(f"Ask for at least 1 point, and at most {limits.SETTLE_POINTS}.")
    if answer_tokens is not None and not 1 <= answer_tokens <= limits.EARLY_ANSWER_TOKENS:
        raise InputError(f"An early answer takes at least 1 token, and at most {limits.EARLY_ANSWER_TOKENS}.")


def settle_job(
    trace: Trace,
    points: int = limits.SETTLE_POINTS,
    *,
    model: str | None = None,
    precision: Precision = "auto",
    message: str | None = None,
    cue: str | None = None,
    answer_tokens: int | None = None,
    parser: str | None = None,
) -> SettleJob:
    """Builds the job that finds a trace's early answers. It needs a prompt, messages, or the question as `message`."""
    check_sizes(points, answer_tokens)
    if precision not in get_args(Precision):
        raise InputError(f"The precision is one of {', '.join(get_args(Precision))}.")
    parser = resolve_parser(parser or trace.parser or "none", trace)
    if not thought_of(trace, parser).or_raise().split.reasoning.strip():
        raise InputError("This trace has no reasoning to cut short.")
    if not (trace.prompt.text or trace.request.messages or message):
        raise InputError("This trace has no prompt. Give its prompt, or the question that it answers as a message.")
    earlier_model = trace.settling.model if trace.settling else None
    model = model_for(trace, model or earlier_model or trace.provenance.model or trace.tokenizer.name)
    return SettleJob(
        model=model,
        precision=precision_for(model, precision, trace.settling, trace),
        messages=trace.request.messages,
        tools=trace.request.tools,
        prefill=trace.request.prefill,
        settings=recorded_settings(trace).updated(parser=parser, max_new_tokens=None),  # each answer has its own limit
        formats=trace.provenance.formats,
        parent=trace,
        options=SettleOptions(points, message, cue, answer_tokens),
    )
