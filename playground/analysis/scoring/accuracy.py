"""The share of answers that are right, and how sure that figure is."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from playground.analysis.thought.grading import Grade

_Z = 1.959964  # for 95%


@dataclass(frozen=True)
class Accuracy:
    right: int
    wrong: int
    unanswered: int  # these count as not right
    interval: tuple[float, float]

    @property
    def total(self) -> int:
        return self.right + self.wrong + self.unanswered

    @property
    def share(self) -> float | None:
        return self.right / self.total if self.total else None

    @property
    def text(self) -> str:
        if self.share is None:
            return "no rows"
        low, high = self.interval
        return f"{self.share:.1%} ({low:.1%} to {high:.1%})"

    def as_data(self) -> dict[str, Any]:
        counts = {"right": self.right, "wrong": self.wrong, "unanswered": self.unanswered}
        return counts | {"accuracy": self.share, "interval": list(self.interval)}


def accuracy_of(answers: Iterable[tuple[Hashable, Grade]]) -> Accuracy:
    """Returns the accuracy, with a 95% interval, of (question, grade) pairs.

    A question is any key that identifies it.
    """
    grades: Counter[Grade] = Counter()
    asked: Counter[Hashable] = Counter()
    right: Counter[Hashable] = Counter()
    for question, grade in answers:
        grades[grade] += 1
        asked[question] += 1
        if grade == "right":
            right[question] += 1
    interval = (0.0, 1.0)
    if asked:
        share = grades["right"] / asked.total()
        interval = _wilson(share, _independent_answers(share, right, asked))
    return Accuracy(grades["right"], grades["wrong"], grades["unanswered"], interval)


def _independent_answers(share: float, right: Counter[Hashable], asked: Counter[Hashable]) -> float:
    """Returns the effective sample size. Answers to one question tend to agree, so they count as fewer answers."""
    questions = len(asked)
    answers = asked.total()
    if questions == 1:  # then the figure is about that question alone
        return answers
    if share in (0, 1):
        return questions
    spread = sum((right[question] - share * count) ** 2 for question, count in asked.items())
    variance = spread / answers**2
    if variance == 0:
        return answers
    return min(share * (1 - share) / variance, answers)


def _wilson(share: float, size: float) -> tuple[float, float]:
    weight = _Z**2 / size
    middle = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(round(middle - reach, 6), 0.0), min(round(middle + reach, 6), 1.0)
