"""From a settle job to its rows. Each is the branch that a thinking budget would make at its point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from playground import limits
from playground.analysis.thought.samples import sample_of
from playground.errors import InputError
from playground.generation.controls.budget import Budget
from playground.generation.controls.transcript import Transcript
from playground.generation.job import Job
from playground.generation.prepare import prepare
from playground.generation.prompt import encode_continuation
from playground.generation.rows import DecodeRequest, DecodeRow
from playground.generation.subject import subject_of
from playground.lanes import find_parser
from playground.models.profile import Profile
from playground.parsing.format import Format
from playground.parsing.lane import Lane
from playground.parsing.reader import read_with
from playground.settling.cuts import coarse_to_fine, cuts_of
from playground.settling.summary import summarise
from playground.trace import Trace, TraceBuilder, text_of
from playground.trace.settling import Settling

CUE = "Final answer: \\boxed{"
_BRIEF_TOKENS = 48  # an answer up to this long needs no cue
_CUED_TOKENS = 32
_UNCUED_TOKENS = 64


@dataclass(frozen=True)
class SettleOptions:
    points: int = limits.SETTLE_POINTS  # the most cuts to make
    message: str | None = None  # the question, in place of the trace's own prompt
    cue: str | None = None  # the forced start of each answer. With None, the trace's own answer decides.
    answer_tokens: int | None = None  # the token limit of each answer
    budgets: tuple[int, ...] | None = None  # to cut at, in place of steps. The thought's end is always a point.


class Plan(NamedTuple):
    subject: Trace
    settling: Settling  # includes any answers left by an earlier run of the same job
    request: DecodeRequest
    rows_at: Callable[[list[int]], list[DecodeRow]]  # for further cuts


class _Exit(NamedTuple):
    budget: int
    forced_ids: list[int]


def plan_settling(job: Job, options: SettleOptions, profile: Profile) -> Plan:
    subject = subject_of(job, options.message, profile)
    format = find_parser(subject.parser or "none", subject).stream_format
    assert format is not None
    lane = read_with(format, subject)
    cue, answer_tokens = _manner(job, options, subject, lane)
    cuts = cuts_of(subject, lane, options.points if options.budgets is None else 1)
    at_budgets = {}
    if options.budgets and cuts:
        at_budgets = _cuts_at_budgets(subject, format, options.budgets, cuts[-1], profile)
    exits = _exits(subject, format, [*at_budgets, *cuts], cue, job, profile)
    exits = {cut: each._replace(budget=at_budgets.get(cut, each.budget)) for cut, each in exits.items()}
    if not exits:
        raise InputError("This thought has no step to cut at.")

    cuts = [*exits]
    settings = job.settings.updated(
        parser=subject.parser,
        thinking=subject.request.thinking,
        temperature=0,
        seed=job.settings.seed or 0,
        thinking_budget=0,  # so that `prepare` refuses what no budget can work with
        max_new_tokens=max(len(each.forced_ids) for each in exits.values()) + answer_tokens,
        **({"stop": ["\n"], "stop_scope": "answer"} if cue and "\n" not in cue else {}),
    )
    request = prepare(replace(job, settings=settings, parent=subject, fork=cuts[-1]), profile)
    [longest] = request.rows
    shared = {name: value for name, value in longest.trace.request.settings.items() if name != "thinking_budget"}
    settling = Settling(profile.name, shared, cuts, cue)

    def rows_at(further: list[int]) -> list[DecodeRow]:
        return [_row(longest, *each) for each in _exits(subject, format, further, cue, job, profile).items()]

    rows = [_row(longest, cut, exits[cut]) for cut in coarse_to_fine(cuts)]
    if (earlier := subject.settling) and _is_same_job(earlier, settling, job):
        answered = {early.token for early in earlier.answers}
        left = [row for row in rows if len(row.trace.tokens or ()) not in answered]
        left = left or rows_at(narrowing_cuts(subject))
        if left:
            settling = earlier
            rows = left
    return Plan(subject, settling, replace(request, rows=tuple(rows), cuts_one_thought=True), rows_at)


def narrowing_cuts(trace: Trace) -> list[int]:
    """Returns the next cut, if any, in the bisection for the step at which the thought left the right answer."""
    summary = summarise(trace) if trace.gold else None
    turn = summary.wrong_turn if summary else None
    return [] if turn is None or turn.next_cut is None else [turn.next_cut]


def _is_same_job(earlier: Settling, settling: Settling, job: Job) -> bool:
    as_begun = replace(earlier, answers=[], seconds=0.0, precision=None)
    return as_begun == settling and job.precision in ("auto", earlier.precision)


def _manner(job: Job, options: SettleOptions, subject: Trace, lane: Lane) -> tuple[str, int]:
    """Returns the cue and the token limit for the early answers.

    If the trace's own answer is long-winded, they get a cue, or they would reach the limit before giving a value.
    """
    own = sample_of(subject, lane)
    start = lane.split.content_start
    length = 0 if start is None else len(subject.tokens or ()) - start
    is_data = job.settings.json_schema is not None or (own.value is not None and own.value.how == "JSON")
    if options.cue and job.settings.json_schema is not None:
        raise InputError("This trace's answer must fit a schema, so it cannot begin with a cue.")
    is_prose = own.value is None and bool(own.answer) and not own.unfinished
    # an early one may be far longer
    leads_to_box = own.value is not None and own.value.how == "boxed" and "\n" in own.answer
    is_brief = own.value is not None and length <= _BRIEF_TOKENS and not leads_to_box
    # A budget cuts in mid-sentence, and then even a model that had answered briefly goes on working in its answer.
    stays_brief = is_brief and options.budgets is None
    cue = options.cue
    if cue is None:
        cue = "" if is_data or is_prose or stays_brief else CUE
    uncued = min(max(_UNCUED_TOKENS, 2 * length if is_data or is_brief else 0), limits.EARLY_ANSWER_TOKENS)
    return cue, options.answer_tokens or (_CUED_TOKENS if cue else uncued)


def _cuts_at_budgets(
    subject: Trace, format: Format, budgets: tuple[int, ...], end: int, profile: Profile
) -> dict[int, int]:
    """Returns {token: budget} for each budget that runs out before `end`. A cut never splits a character."""
    transcript = Transcript(format, subject.with_output(tokens=[]), profile.vocabulary)
    cuts = {}
    last_whole = 0
    for cut, token in enumerate((subject.tokens or [])[: end - 1], 1):
        before = transcript.reasoning_tokens
        transcript.append(token.id)
        if not transcript.inside_character:
            last_whole = cut
        if transcript.reasoning_tokens > before and transcript.reasoning_tokens in budgets:
            cuts[last_whole] = transcript.reasoning_tokens
    return cuts


def _exits(subject: Trace, format: Format, cuts: list[int], cue: str, job: Job, profile: Profile) -> dict[int, _Exit]:
    """Returns, for each cut, the reasoning tokens so far and the IDs to force: a budget's exit, then the cue."""
    vocabulary = profile.vocabulary
    so_far = subject.with_output(tokens=[])
    transcript = Transcript(format, so_far, vocabulary)
    exits = {}
    budget = Budget(transcript, 0, job.settings.budget_message)
    for cut in cuts:
        TraceBuilder(so_far).set_output(tokens=(subject.tokens or [])[:cut])
        for token in (so_far.tokens or [])[len(transcript.tokens) :]:
            transcript.append(token.id)
        if transcript.in_reasoning:
            ids = budget.way_out()
            ids = encode_continuation(vocabulary, text_of(vocabulary.decode(ids)) + cue) if cue else ids
            exits[cut] = _Exit(transcript.reasoning_tokens, ids)
    return exits


def _row(longest: DecodeRow, cut: int, way_out: _Exit) -> DecodeRow:
    trace = longest.trace
    settings = longest.settings.updated(thinking_budget=way_out.budget)
    trace = trace.with_output(tokens=(trace.tokens or [])[:cut], token_seconds=trace.output.token_seconds[:cut])
    return DecodeRow(trace, settings, cut + (settings.max_new_tokens or 0), tuple(way_out.forced_ids))
