"""Reasoning Playground: find the boundary between a model's reasoning and its answer."""

from playground.analysis.findings.diagnose import diagnose
from playground.api import StreamParser, parse
from playground.parsing.registry import parser_names
from playground.sources.read import read_trace

__all__ = ["StreamParser", "diagnose", "parse", "parser_names", "read_trace"]
