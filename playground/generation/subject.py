"""The trace whose thought is cut or edited: the user's own, or a copy in the tokens and the format of the model."""

from dataclasses import replace

from playground.analysis.quoting import without_folders
from playground.analysis.thought.answers import answer_of
from playground.errors import InputError
from playground.generation.job import Job
from playground.generation.prompt import begin_trace, encode_continuation, foreign_token
from playground.lanes import find_parser, lead_lane
from playground.models.profile import Profile
from playground.parsing.format import Format
from playground.parsing.lane import Lane
from playground.parsing.reader import Reader, read_with
from playground.parsing.registry import turns
from playground.sources.suggest import markers_in_use
from playground.trace import Trace, TraceBuilder


def has_bare_question(trace: Trace) -> bool:
    """Whether a pasted prompt is just the question, and not a rendered prompt: it has no marker of any kind."""
    if not trace.prompt.text or trace.provenance.origin != "pasted" or trace.prompt.tokens:
        return False
    known = turns()
    markers = [*known.assistant_openers, *known.other_openers, *known.assistant_labels, *trace.tokenizer.added_tokens]
    return not (
        markers_in_use().search(trace.prompt.text) or any(each in trace.prompt.text for each in markers if each.strip())
    )


def thought_of(trace: Trace, parser: str | None = None) -> Lane:
    """The trace's lane, ignoring a prompt that is a bare question, which does not show the start state."""
    return lead_lane(
        trace.with_prompt(text=None) if has_bare_question(trace) else trace, parser or trace.parser or "none"
    )


def subject_of(job: Job, message: str | None, profile: Profile) -> Trace:
    """The trace to cut or edit: the job's parent if the model can continue it as it is, or else a converted copy.

    A copy is not added to the parent's set here.
    """
    trace = job.parent
    assert trace is not None
    parser = job.settings.parser or "none"
    own_format = find_parser(parser, trace).stream_format
    is_foreign = foreign_token(trace, profile.vocabulary)
    # If the vocabulary only infers IDs, the results must not join a trace that claims to have the model's real IDs.
    keeps_its_claim = trace.output.retokenised or not profile.vocabulary.infers_ids
    if message or (has_bare_question(trace) and profile.template):
        job = replace(job, messages=[{"role": "user", "content": message or trace.prompt.text}], prefill="")
    elif (
        trace.tokens
        and trace.prompt.text
        and own_format
        and parser == trace.parser
        and not is_foreign
        and keeps_its_claim
    ):
        return trace
    elif trace.prompt.text and not (is_foreign and trace.request.messages):
        job = replace(job, raw_prompt=trace.prompt.text.removesuffix(trace.request.prefill))

    format = profile.format
    if own_format and (parser != trace.parser or not format.exit_text or (trace.tokens and not is_foreign)):
        format = own_format
    if not format.exit_text:
        raise InputError(
            f"To go on from a thought takes a marker that ends it, such as </think>, and {profile.name} has none that "
            "we know. Choose a model that reasons."
        )
    settings = job.settings.updated(parser=format.name, thinking=True)
    copy = begin_trace(replace(job, settings=settings, parent=None), profile)
    thought = thought_of(trace, parser)
    if trace.tokens and not is_foreign and _reads_alike(format, copy.with_output(tokens=trace.tokens), thought):
        TraceBuilder(copy).set_output(
            tokens=list(trace.tokens), retokenised=copy.output.retokenised or trace.output.retokenised
        )
        change = "with a prompt for" if keeps_its_claim else "for"
    else:
        text = trace.text
        change = "in the tokens of"
        if not _reads_alike(format, copy.with_output(tokens=None, untokenised_text=text), thought):
            text = _rewritten(thought, format, copy)
            change = "in the tokens and markers of"
        TraceBuilder(copy).set_output(
            tokens=profile.vocabulary.decode(encode_continuation(profile.vocabulary, text or "")), retokenised=True
        )
    TraceBuilder(copy).describe(
        origin="pasted" if trace.provenance.origin in ("generated", "recorded") else trace.provenance.origin,
        title=trace.title,
        note=f"A copy {change} {without_folders(profile.name)}",
        model=trace.provenance.model,
    )
    TraceBuilder(copy).set_request(settings=dict(trace.request.settings), messages=job.messages, gold=trace.gold)
    TraceBuilder(copy).end(finish_reason=trace.ending.finish_reason, error=trace.ending.error)
    return copy


def _reads_alike(format: Format, copy: Trace, thought: Lane) -> bool:
    split = read_with(format, copy).split
    return (split.reasoning, answer_of(split)) == (thought.split.reasoning, answer_of(thought.split))


def _rewritten(lane: Lane, format: Format, copy: Trace) -> str:
    """The thought and the answer, between the markers that this model writes after this prompt."""
    opening = format.messages.reasoning_header if format.messages else "".join(f"{o}\n" for o in format.openers[:1])
    ending = "" if lane.unclosed else f"{format.exit_text}{answer_of(lane.split)}"
    return ("" if Reader(format, copy).in_reasoning else opening) + lane.split.reasoning + ending
