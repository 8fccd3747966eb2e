"""From a name to its parser and its lane. Only this module knows which kinds of parser there are."""

import os
from pathlib import Path

from playground import limits
from playground.files import read_text
from playground.parsing.custom import find_format, format_data, format_from_json, is_format_path
from playground.parsing.format import Format
from playground.parsing.format_parser import FormatParser
from playground.parsing.lane import Lane
from playground.parsing.native import NATIVE, NativeParser
from playground.parsing.parser import Parser
from playground.parsing.registry import normalise
from playground.trace import Trace, TraceBuilder

_ENGINE_PREFIXES = ("vllm:", "sglang:", "transformers:")


def find_parser(name: str | Format, trace: Trace) -> Parser:
    """The parser for a name or a format. No engine is started, so an unknown engine parser fails only when used."""
    if not isinstance(name, str):
        return FormatParser(name, trace)
    plain = normalise(name)
    if plain == NATIVE:
        return NativeParser(trace)
    if plain.startswith(_ENGINE_PREFIXES):
        from playground.engines.parser import EngineParser

        return EngineParser(name, trace)
    return FormatParser(format_in_file(name) if is_format_path(name) else find_format(name, trace), trace)


def format_in_file(name: str) -> Format:
    """Load a format file, or derive a format from a chat template file."""
    path = Path(os.path.expanduser(name.strip()))
    return format_in_text(read_text(path, limits.TEMPLATE_FILE_BYTES), path.name)


def format_in_text(text: str, name: str = "template") -> Format:
    from playground.templates.fit import format_written_by
    from playground.templates.recognise import template_in

    template = template_in(text, name)
    return format_written_by(template) if template else format_from_json(text)


def resolve_parser(name: str, trace: Trace | None = None) -> str:
    """The canonical name of a parser.

    If `name` is the path of a format file, that format is stored in `trace`. With no trace, the path is returned.
    """
    parser = find_parser(name, trace or Trace())
    if parser.stream_format and is_format_path(name):
        if trace is None:
            return name
        others = [
            data for data in trace.provenance.formats if normalise(str(data.get("name"))) != normalise(parser.name)
        ]
        TraceBuilder(trace).describe(formats=[*others, format_data(parser.stream_format)])
    return parser.name


def read_lane(trace: Trace, parser: str | Format) -> Lane:
    return find_parser(parser, trace).read()


def lead_lane(trace: Trace, parser: str | Format) -> Lane:
    return find_parser(parser, trace).lead()
