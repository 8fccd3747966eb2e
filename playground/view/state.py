"""View state: what a visitor looks at. It points at a trace, and never edits or copies it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from playground.lanes import find_parser, lead_lane
from playground.parsing.custom import find_format, format_data
from playground.parsing.format import Format
from playground.parsing.lane import Lane
from playground.parsing.native import NATIVE
from playground.parsing.parser import Parser
from playground.trace import Trace


@dataclass(frozen=True)
class View:
    trace: Trace
    parsers: Sequence[str] = ()  # one for each lane; the first leads
    formats: Mapping[str, Format] = field(default_factory=dict)  # the visitor's custom formats, by name
    engine: str | None = None  # the engine that the fixes are worded for
    labels: Sequence[str] = ()  # labels for what the visitor supplied along with a paste
    opened: str | None = None  # the name of the file or dataset that the trace came from
    running: bool = False  # the trace is still being appended to
    replayed: int | None = None  # how many tokens a replay has shown so far

    @cached_property
    def carriers(self) -> dict[str, Trace]:
        """Maps the name of each custom format saved in the set to the trace that holds it."""
        return {
            str(data.get("name")): trace
            for trace in [*self.trace.family, self.trace]
            for data in trace.provenance.formats
        }

    def definition(self, name: str) -> str | Format:
        """The `Format` if `name` is a custom format, or else the name unchanged."""
        return self.formats.get(name) or (find_format(name, self.carriers[name]) if name in self.carriers else name)

    def parser(self, name: str) -> Parser:
        return find_parser(self.definition(name), self.trace)

    @property
    def custom_formats(self) -> list[dict[str, Any]]:
        """The custom formats that the lanes use, as data for a trace file or a job."""
        return [format_data(each) for each in map(self.definition, self.parsers) if isinstance(each, Format)]

    @property
    def steering_parser(self) -> str:
        """The name of the first lane's parser that can read a stream, or else of the trace's own parser."""
        return next((name for name in self.parsers if self.parser(name).stream_format), self.trace.parser or "none")

    def parsers_for(self, member: Trace) -> list[str]:
        """The parsers to show for another trace of the set.

        They are the current ones, unless `member` has a different parser of its own, or only one of the two traces came
        from a server.
        """
        is_alike = (member.parser, member.server is None) == (self.trace.parser, self.trace.server is None)
        return [*self.parsers] if is_alike and self.parsers else default_parsers(member)

    def reading_of(self, member: Trace) -> Lane:
        """`member`'s lane from the first of its parsers that succeeds, skipping those that need an engine."""
        parsers = (find_parser(self.definition(name), member) for name in self.parsers_for(member))
        lanes = (parser.read() for parser in parsers if not parser.runs_in_worker)
        return next((lane for lane in lanes if not lane.error), None) or lead_lane(member, member.parser or "none")


def default_parsers(trace: Trace) -> list[str]:
    if saved := trace.trace_set.lanes_of(trace.index):
        return saved
    parser = trace.parser or "none"
    if trace.server is None or trace.server.api != "chat":
        return [parser]
    if trace.text is None:
        return [NATIVE]
    return [NATIVE, parser] if lead_lane(trace, parser).by_server else [parser, NATIVE]
