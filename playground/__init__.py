"""Reasoning Playground: find the boundary between a model's reasoning and its answer."""

from playground.analysis.findings.diagnose import diagnose, verdict
from playground.analysis.findings.finding import Finding
from playground.analysis.scoring.library import score
from playground.analysis.thought.grading import final_answer, same_answer
from playground.api import StreamParser, parse
from playground.parsing.lane import Boundary, Split
from playground.parsing.registry import parser_names
from playground.parsing.state_machine import Delta
from playground.sources.read import read_trace, read_traces
from playground.trace import ToolCall, Trace
from playground.view.notebook import notebook_html as _notebook_html

Trace._repr_html_ = _notebook_html  # joined here, since a trace knows nothing of the viewer

__all__ = [
    "Boundary",
    "Delta",
    "Finding",
    "Split",
    "StreamParser",
    "ToolCall",
    "Trace",
    "diagnose",
    "final_answer",
    "parse",
    "parser_names",
    "read_trace",
    "read_traces",
    "same_answer",
    "score",
    "verdict",
]
