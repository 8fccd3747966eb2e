"""Turns a job into a `DecodeRequest`, and raises every error that can be found before the weights load."""

from dataclasses import replace

from playground import limits
from playground.errors import InputError
from playground.generation.controls.grammar import Grammar
from playground.generation.controls.transcript import Transcript
from playground.generation.job import Job
from playground.generation.prompt import begin_trace, encode_continuation
from playground.generation.rows import DecodeRequest, DecodeRow
from playground.generation.settings import Settings
from playground.lanes import find_parser, resolve_parser
from playground.models.profile import Profile
from playground.parsing.format import Format
from playground.trace import Trace, TraceBuilder


def prepare(job: Job, profile: Profile) -> DecodeRequest:
    if not 1 <= job.samples <= limits.SAMPLES:
        raise InputError(f"Ask for at least 1 sample, and at most {limits.SAMPLES}.")
    trace = begin_trace(job, profile)
    vocabulary = profile.vocabulary
    format = _lead_format(trace, job.settings, profile)
    room = _room(trace, profile)
    settings = job.settings.updated(parser=trace.parser).resolved(profile.sampling_defaults, room)
    new_tokens = settings.max_new_tokens or 0
    kept = len(trace.tokens or ())
    TraceBuilder(trace).set_request(settings=settings.model_dump(exclude_defaults=True))

    forced_ids = [job.forced] if isinstance(job.forced, int) else encode_continuation(vocabulary, job.forced)
    vocabulary.decode(settings.stop_ids)  # refuses an ID outside the vocabulary
    transcript = Transcript(format, trace, vocabulary)
    for token_id in forced_ids:
        transcript.append(token_id)
    Grammar(transcript, settings, profile).begin_if_due()
    _check_budget(settings, format, kept + new_tokens)
    fills_context = bool(profile.context_length) and new_tokens == room
    row = DecodeRow(trace, settings, kept + new_tokens, tuple(forced_ids), fills_context=fills_context)
    rows = [row] if job.samples == 1 else [_sample(row, number) for number in range(1, job.samples + 1)]
    return DecodeRequest(profile.name, format, tuple(rows))


def _sample(row: DecodeRow, number: int) -> DecodeRow:
    trace = row.trace
    seed = (row.settings.seed or 0) + number - 1
    trace = trace.with_output(tokens=list(trace.tokens or ()), token_seconds=list(trace.output.token_seconds))
    trace = trace.with_provenance(sample=number).with_request(settings=trace.request.settings | {"seed": seed})
    return replace(row, trace=trace, settings=row.settings.updated(seed=seed))


def _lead_format(trace: Trace, settings: Settings, profile: Profile) -> Format:
    """The format that the controls use to follow the output. Also records the parser's canonical name in the trace."""
    name = resolve_parser(trace.parser or profile.format.name, trace)
    TraceBuilder(trace).describe(parser=name)
    if format := find_parser(name, trace).stream_format:
        return format
    if settings.thinking_budget is not None or settings.json_schema or settings.stop_scope == "answer":
        raise InputError(
            f"{name} reads an output only once it is finished, so it cannot steer a budget, a schema or a stop in the "
            f"answer. Choose a built-in parser as the first, such as {profile.format.name}."
        )
    return profile.format


def _room(trace: Trace, profile: Profile) -> int:
    length = len(trace.prompt.tokens or ()) + len(trace.tokens or ())
    context = profile.context_length
    if context and length >= context:
        what = "prompt and the output so far take" if trace.tokens else "prompt takes"
        raise InputError(f"The {what} {length:,} tokens, and the context of {profile.name} holds only {context:,}.")
    return context - length if context else limits.NEW_TOKENS


def _check_budget(settings: Settings, format: Format, limit: int) -> None:
    if (budget := settings.thinking_budget) is None:
        return
    if settings.schema_binds_reasoning:
        raise InputError("A thinking budget cannot leave reasoning under a schema enforced from the first token.")
    if budget > limit:
        raise InputError(
            f"The thinking budget of {budget:,} is above the token limit of {limit:,}, so no answer could follow it. "
            "Lower the budget or raise the limit."
        )
    if not format.exit_text:
        raise InputError(
            "A thinking budget forces a way out of reasoning, such as </think>, and this run is read with "
            f"{format.name!r}, a parser that has no such marker. If the model does not think, remove the budget. "
            "If it does, choose its parser."
        )
