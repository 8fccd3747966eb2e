"""Reasoning Playground: find the boundary between a model's reasoning and its answer."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from playground.collector import collector_paused

with collector_paused():  # importing makes many objects, and no garbage
    from playground.api import StreamParser, parse
    from playground.parsing.lane import Boundary, Split
    from playground.parsing.registry import parser_names
    from playground.parsing.state_machine import Delta
    from playground.trace import ToolCall, Trace

if TYPE_CHECKING:
    from playground.analysis.findings.diagnose import diagnose, verdict
    from playground.analysis.findings.finding import Finding
    from playground.analysis.scoring.library import score
    from playground.analysis.thought.grading import final_answer, same_answer
    from playground.model_api import generate, settle
    from playground.sources.read import read_trace, read_traces
    from playground.view.budget_study import BudgetStudy

__all__ = [
    "Boundary",
    "BudgetStudy",
    "Delta",
    "Finding",
    "Split",
    "StreamParser",
    "ToolCall",
    "Trace",
    "diagnose",
    "final_answer",
    "generate",
    "parse",
    "parser_names",
    "read_trace",
    "read_traces",
    "same_answer",
    "score",
    "settle",
    "verdict",
]

# These names are imported on first use, so that a program or a command that only parses starts quickly.
_MODULES = {
    "BudgetStudy": "view.budget_study",
    "Finding": "analysis.findings.finding",
    "diagnose": "analysis.findings.diagnose",
    "final_answer": "analysis.thought.grading",
    "generate": "model_api",
    "read_trace": "sources.read",
    "read_traces": "sources.read",
    "same_answer": "analysis.thought.grading",
    "score": "analysis.scoring.library",
    "settle": "model_api",
    "verdict": "analysis.findings.diagnose",
}


def _imported(module: str, name: str) -> Any:
    return getattr(import_module(f"{__name__}.{module}"), name)


def _method(module: str, name: str) -> Callable[[Trace], Any]:
    return lambda trace: _imported(module, name)(trace)


if not TYPE_CHECKING:  # a type checker that saw __getattr__ would accept any misspelled name

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _imported(_MODULES[name], name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


# Attached here, so that the trace package need not import the viewer or the code that compares answers.
Trace._repr_html_ = _method("view.notebook", "notebook_html")
Trace.early_answers = property(_method("settling.summary", "early_answers_of"))
Trace.settle_summary = property(_method("settling.summary", "summary_as_data"))
