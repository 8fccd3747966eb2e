"""Reasoning Playground: find the boundary between a model's reasoning and its answer."""

from playground.analysis.findings.diagnose import diagnose, verdict
from playground.analysis.findings.finding import Finding
from playground.analysis.scoring.library import score
from playground.analysis.thought.grading import final_answer, same_answer
from playground.api import StreamParser, parse
from playground.model_api import generate, settle
from playground.parsing.lane import Boundary, Split
from playground.parsing.registry import parser_names
from playground.parsing.state_machine import Delta
from playground.settling.summary import early_answers_of as _early_answers_of
from playground.settling.summary import summary_as_data as _summary_as_data
from playground.sources.read import read_trace, read_traces
from playground.trace import ToolCall, Trace
from playground.view.budget_study import BudgetStudy
from playground.view.notebook import notebook_html as _notebook_html

# Attached here, so that the trace package need not import the viewer or the code that compares answers.
Trace._repr_html_ = _notebook_html
Trace.early_answers = property(_early_answers_of)
Trace.settle_summary = property(_summary_as_data)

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
