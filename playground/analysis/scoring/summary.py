"""Summarises scores: overall, by question, by a column, and by the length of the reasoning."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import comb
from statistics import fmean
from typing import Any, NamedTuple

from playground.analysis.scoring.accuracy import Accuracy, accuracy_of
from playground.analysis.scoring.scores import Score
from playground.analysis.thought.formulas import FormulaComparer
from playground.analysis.thought.values import enclosed_value, grouped
from playground.wording import counted

Lengths = tuple[int, int | None]  # a range of lengths that excludes its end; None means no upper bound

_MOST_BANDS = 6
_FEWEST_IN_A_BAND = 10


class ByQuestion(NamedTuple):
    questions: int  # how many questions have at least `rollouts` rollouts
    rollouts: int  # the largest number of rollouts that nine questions in ten reach
    pass_at: dict[int, float]  # the chance that any of k rollouts is right
    majority: float

    @property
    def text(self) -> str:
        passes = ", ".join(f"pass@{k} {share:.1%}" for k, share in self.pass_at.items())
        basis = f"{counted(self.questions, 'question')} with {self.rollouts:,} rollouts"
        return f"{basis}: {passes}, majority vote {self.majority:.1%}"


def accuracy(scores: Iterable[Score]) -> Accuracy:
    return accuracy_of((score.question, score.grade) for score in scores)


def by_question(scores: Iterable[Score]) -> ByQuestion | None:
    """Returns pass@k and the majority vote's accuracy, or None unless nine questions in ten have several rollouts."""
    questions: dict[str, list[Score]] = defaultdict(list)
    for score in scores:
        questions[score.question].append(score)
    sizes = sorted(map(len, questions.values()))
    usual = sizes[len(sizes) // 10] if sizes else 1
    if usual == 1:
        return None
    full = [rollouts for rollouts in questions.values() if len(rollouts) >= usual]
    ks = dict.fromkeys([*(4**power for power in range(usual.bit_length()) if 4**power < usual), usual])
    formulas = FormulaComparer()
    return ByQuestion(
        len(full),
        usual,
        {k: fmean(_pass_at(k, rollouts) for rollouts in full) for k in ks},
        fmean(_majority(rollouts, formulas) for rollouts in full),
    )


def by_group(scores: Iterable[Score]) -> dict[str, list[Score]]:
    """Groups scores by their `group`, in natural order, so that "level 2" comes before "level 10"."""
    groups: dict[str, list[Score]] = defaultdict(list)
    for score in scores:
        if score.group is not None:
            groups[score.group].append(score)
    return {name: groups[name] for name in sorted(groups, key=_natural_order)}


def length_bands(scores: Sequence[Score]) -> list[Lengths]:
    """Splits the reasoning lengths into ranges with round ends and about equal rows. Returns [] for a single range."""
    lengths = sorted(score.length for score in scores)
    count = min(_MOST_BANDS, len(lengths) // _FEWEST_IN_A_BAND)
    cuts = {_rounded_down(lengths[len(lengths) * band // count]) for band in range(1, count)}
    edges = sorted(cut for cut in cuts if cut > lengths[0])
    return list(zip([0, *edges], [*edges, None], strict=True)) if edges else []


def by_length(scores: Iterable[Score], bands: Sequence[Lengths]) -> dict[Lengths, Accuracy]:
    if not bands:
        return {}
    starts = [start for start, _ in bands]
    members: dict[Lengths, list[Score]] = {band: [] for band in bands}
    for score in scores:
        members[bands[bisect_right(starts, score.length) - 1]].append(score)
    return {band: accuracy(own) for band, own in members.items()}


def summary_as_data(scores: Sequence[Score]) -> dict[str, Any]:
    questions = by_question(scores)
    return accuracy(scores).as_data() | {"by_question": questions and questions._asdict()}


def lengths_as_data(bands: dict[Lengths, Accuracy]) -> list[dict[str, Any]]:
    return [{"lengths": list(band), **own.as_data()} for band, own in bands.items()]


def _pass_at(k: int, rollouts: list[Score]) -> float:
    """The unbiased pass@k: of all the ways to draw k rollouts, the share with at least one right answer."""
    misses = [score for score in rollouts if score.grade != "right"]
    return 1 - comb(len(misses), k) / comb(len(rollouts), k)


def _majority(rollouts: list[Score], formulas: FormulaComparer) -> float:
    """Returns 1 if the commonest answer is right, or 1/n if it ties among n answers.

    Unanswered rollouts do not vote.
    """
    grades = Counter(score.grade for score in rollouts)
    right = grades["right"]
    if right == 0:
        return 0
    if right > grades["wrong"]:
        return 1
    wrong = [enclosed_value(score.value or "", "boxed") for score in rollouts if score.grade == "wrong"]
    _, places = grouped(wrong, formulas)
    votes = [right, *Counter(places).values()]
    return 1 / votes.count(right) if right == max(votes) else 0


def _rounded_down(length: int) -> int:
    """Rounds down to two significant figures."""
    step: int = 10 ** max(len(str(length)) - 2, 0)
    return length - length % step


def _natural_order(name: str) -> list[tuple[float, str]]:
    parts = re.split(r"(\d+(?:\.\d+)?)", name.casefold())
    return [(float(part), "") if place % 2 else (0, part) for place, part in enumerate(parts)]
