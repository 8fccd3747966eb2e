"""The result of the library's `settle` on many rows, with its plot of accuracy against thinking budget."""

import html
import math
from collections.abc import Sequence
from typing import Any

from playground.errors import InputError
from playground.settling.budgets import AtBudget, BudgetTotals
from playground.trace import Trace

_WIDTH = 640
_HEIGHT = 300
_LEFT = 52
_RIGHT = _WIDTH - 24
_TOP = 40
_BOTTOM = _HEIGHT - 48
_SLOT = 56  # pixels between the largest budget and the dot for no budget
_LABEL_ROOM = 34  # pixels that a budget's label needs
_GREY = "#6b7280"
_BLUE = "#1d63d8"
_GREEN = "#15803d"


class BudgetStudy:
    """The attributes are the keys of `settle --json` on a dataset. `traces` has each row's trace, by its number."""

    def __init__(self, totals: BudgetTotals, traces: dict[int, Trace]) -> None:
        data = totals.as_data()
        self.budgets: list[dict[str, Any]] = data["budgets"]
        self.rows: list[dict[str, Any]] = data["rows"]
        self.left_out: list[dict[str, Any]] = data["left_out"]
        self.missing: int = data["missing"]
        self.smallest_budget: int | None = data["smallest_budget"]
        self.share_after_settling: float = data["share_after_settling"]
        self.summary: str = data["summary"]
        self.setting: str | None = data["setting"]
        self.notes: list[str] = data["notes"]
        self.traces = dict(sorted(traces.items()))
        self._totals = totals

    def svg(self) -> str:
        """The plot, as the text of an SVG file."""
        if not self._totals.curve:
            raise InputError("No row has a gold answer, so there is no accuracy to plot.")
        return _plot(self._totals.curve, self._totals.smallest)

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self.summary, self.setting, *self.notes]))

    def _repr_html_(self) -> str:
        plot = self.svg() if self._totals.curve else ""
        rest = "<br>".join(html.escape(each) for each in [self.setting, *self.notes] if each)
        return f"<div>{plot}<p><b>{html.escape(self.summary)}</b></p><p>{rest}</p></div>"


def _plot(curve: Sequence[AtBudget], smallest: AtBudget | None) -> str:
    """An SVG, with budgets on a log scale. It holds only numbers and our own words, so nothing needs escaping."""
    *budgets, full = curve
    xs = [*_places([each.budget or 1 for each in budgets]), _RIGHT]
    parts = [
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="8" fill="white"/>',
        _text(16, 22, f"Accuracy by thinking budget, on {full.accuracy.total:,} rows, with 95% intervals", "start"),
        _text((_LEFT + _RIGHT) / 2, _HEIGHT - 10, "Thinking budget, in tokens"),
    ]
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts.append(_line(_LEFT - 8, _y(share), _RIGHT + 8, _y(share), 'stroke="#e5e7eb"'))
        parts.append(_text(_LEFT - 12, _y(share) + 4, f"{share:.0%}", "end"))
    level = _y(full.accuracy.share or 0)
    parts.append(_line(_LEFT - 8, level, _RIGHT, level, f'stroke="{_GREY}" stroke-dasharray="4 4"'))
    corners = " ".join(f"{x:.1f},{_y(each.accuracy.share or 0):.1f}" for x, each in zip(xs, budgets, strict=False))
    parts.append(f'<polyline points="{corners}" fill="none" stroke="{_BLUE}" stroke-width="2"/>')
    labelled = -math.inf
    for x, each in zip(xs, curve, strict=True):
        label = "none" if each.budget is None else f"{each.budget:,}"
        parts.append(_dot(x, each, label, each is smallest))
        if x - labelled >= _LABEL_ROOM:
            parts.append(_text(x, _BOTTOM + 18, label))
            labelled = x
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        'aria-label="Accuracy by thinking budget" font-family="sans-serif" font-size="12" style="max-width: 100%">\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _places(budgets: list[int]) -> list[float]:
    if len(budgets) < 2:
        return [_LEFT for _ in budgets]
    span = math.log(budgets[-1] / budgets[0])
    return [_LEFT + (_RIGHT - _SLOT - _LEFT) * math.log(budget / budgets[0]) / span for budget in budgets]


def _y(share: float) -> float:
    return _BOTTOM - share * (_BOTTOM - _TOP)


def _dot(x: float, at: AtBudget, label: str, is_smallest: bool) -> str:
    """The SVG for one budget: a dot with its confidence interval.

    The smallest budget that keeps the accuracy also gets a ring.
    """
    colour = _GREY if at.budget is None else _BLUE
    low, high = at.accuracy.interval
    centre = f'cx="{x:.1f}" cy="{_y(at.accuracy.share or 0):.1f}"'
    ring = f'<circle {centre} r="8" fill="none" stroke="{_GREEN}" stroke-width="2"/>' if is_smallest else ""
    interval = _line(x, _y(low), x, _y(high), f'stroke="{colour}" stroke-opacity="0.3" stroke-width="3"')
    return f'<g><title>{label}: {at.accuracy.text}</title>{interval}<circle {centre} r="4" fill="{colour}"/>{ring}</g>'


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" {style}/>'


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="#374151">{words}</text>'
