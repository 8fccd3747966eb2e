"""Branching by rewriting or deleting a step of a thought. A pasted trace is first encoded in the model's tokens."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from playground.analysis.thought.steps import Step, steps_of
from playground.errors import InputError
from playground.generation.job import Job, branch_job
from playground.generation.prepare import prepare
from playground.generation.rows import DecodeRequest, DecodeRow
from playground.generation.run import Connection, Run
from playground.generation.start import SpecialJob
from playground.generation.subject import subject_of, thought_of
from playground.lanes import find_parser
from playground.models.profile import Profile
from playground.parsing.lane import TokenIndex
from playground.parsing.native import shown_text
from playground.trace import Trace
from playground.trace.parts import StepEdit
from playground.wording import counted


class _Opening(NamedTuple):
    """How a branch begins."""

    forced: int | str
    edit: StepEdit | None = None


@dataclass(frozen=True)
class EditJob(SpecialJob):
    """A branch that edits a step. With several samples, as many again keep the step unchanged, for comparison."""

    step: int | None = None  # from 1
    new_text: str | None = None  # of the step. An empty one deletes it, and with None the model writes it anew.
    token: int | None = None  # with no step: where to branch and write `forced`. By default, the end.
    question: str | None = None  # for a parent that has no prompt

    @property
    def rows(self) -> int:
        return 2 * self.samples if self.new_text is not None and self.samples > 1 else self.samples

    def start(self, profile: Profile, connect: Callable[[DecodeRequest], Connection]) -> Run:
        assert self.parent is not None
        parser = self.settings.parser or self.parent.parser
        subject = subject_of(replace(self, settings=self.settings.updated(parser=parser)), self.question, profile)
        settings = self.settings.updated(parser=subject.parser, thinking=subject.request.thinking)
        if self.step is None:
            fork = len(subject.tokens or ()) if self.token is None else self.token
            openings = [_Opening(self.forced)]
        else:
            steps, place = _same_step(self.parent, parser, self.step, subject)
            fork, openings = _openings(subject, steps[place : place + 2], self.step, self.new_text)
        branch = branch_job(subject, fork, model=self.model, precision=self.precision, settings=settings)
        branch = replace(branch, samples=self.samples)
        rows: list[DecodeRow] = []
        for opening in openings if self.samples > 1 else openings[:1]:
            request = prepare(replace(branch, forced=opening.forced), profile)
            rows += [replace(row, trace=row.trace.with_provenance(edit=opening.edit)) for row in request.rows]
            branch = replace(branch, settings=settings.updated(seed=request.rows[0].settings.seed))  # the same seeds
        request = replace(request, rows=tuple(rows))
        return _EditRun(self.parent, branch, request, connect(request))


class _EditRun(Run):
    def __init__(self, original: Trace, branch: Job, request: DecodeRequest, connection: Connection) -> None:
        super().__init__(branch, request, connection)
        self._original = original

    def adopt(self) -> None:
        """Add the re-encoded copy to the original's set first, if there is one, since it is the branches' parent."""
        subject = self._job.parent
        if subject and subject.trace_set is not self._original.trace_set:
            self._original.trace_set.add(subject)
        super().adopt()


def chosen_step(trace: Trace, parser: str | None, number: int) -> str:
    """The text of step `number` of the reasoning, counted from 1 as in the viewer."""
    text = shown_text(trace)
    steps = steps_of(text, thought_of(trace, parser).or_raise().spans, None)
    if not 1 <= number <= len(steps):
        raise InputError(f"There is no step {number:,}: this trace's reasoning has {counted(len(steps), 'step')}.")
    return text[steps[number - 1].start : steps[number - 1].end].strip()


def _same_step(trace: Trace, parser: str | None, number: int, subject: Trace) -> tuple[list[Step], int]:
    """The steps of `subject`, and the index of the one that is step `number` of `trace`.

    `subject` may be a copy with other markers, whose steps are numbered differently.
    """
    chosen = chosen_step(trace, parser, number)
    text = subject.text or ""
    steps = steps_of(text, thought_of(subject).spans, None)
    places = [place for place, step in enumerate(steps) if text[step.start : step.end].strip() == chosen]
    if not places:
        raise InputError(f"Step {number:,} reads otherwise in this model's tokens. Branch at a token instead.")
    return steps, min(places, key=lambda place: abs(place + 1 - number))


def _openings(subject: Trace, steps: list[Step], number: int, new_text: str | None) -> tuple[int, list[_Opening]]:
    """The token to branch at, and the text to force there: for the edit, and then for the unchanged step.

    `steps` holds the step to edit, and the next step if there is one.
    """
    text = subject.text or ""
    step, *later = steps
    index = TokenIndex(subject.tokens or ())
    fork = index.first_at(step.start)
    shared = text[index.starts[fork] : step.start]  # the part of the fork's token that lies before the step
    if new_text is None:
        return fork, [_Opening(shared)]
    old = text[step.start : step.end]
    lead = shared + old.removesuffix(old.lstrip())
    kept = StepEdit(number, "kept")
    if new_text.strip():
        rewritten = lead + new_text.strip() + old.removeprefix(old.rstrip())
        return fork, [_Opening(rewritten, StepEdit(number, "rewritten")), _Opening(shared + old, kept)]
    # To delete a step, force the text that followed it. Otherwise the model would often write the step again.
    following = text[later[0].start : later[0].end] if later else _way_out(subject)
    deleted = lead + following.lstrip() if later else shared + following
    original = shared + (old if later else old.rstrip()) + following
    return fork, [_Opening(deleted, StepEdit(number, "deleted")), _Opening(original, kept)]


def _way_out(subject: Trace) -> str:
    """The text that ends the reasoning after its last step, or "" if the thought was cut off."""
    format = find_parser(subject.parser or "none", subject).stream_format
    return "" if thought_of(subject).unclosed or format is None else format.exit_text or ""
