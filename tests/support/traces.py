"""Traces for tests, written in the flat keys of the trace file."""

from playground.trace import Trace
from playground.trace.entry import TraceEntry, entry_fields, parts_of


def trace_with(**fields):
    return Trace(**parts_of(TraceEntry(**fields)))


def changed(trace, **fields):
    """A copy, alone in a set of its own."""
    return trace_with(**entry_fields(trace) | fields)
