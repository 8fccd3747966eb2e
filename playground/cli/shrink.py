"""`shrink`: from a disagreement to a bug report."""

from pathlib import Path
from typing import Annotated

import typer

from playground.analysis.sweeps.shrink import pytest_source, worst_column
from playground.analysis.sweeps.shrink import shrink as shrink_trace
from playground.analysis.sweeps.sweep import column_named
from playground.cli import options
from playground.cli.destination import TextFile, TraceFile
from playground.cli.terminal import show, show_json, styled
from playground.errors import InputError
from playground.wording import counted

Parser = Annotated[str, typer.Option("--parser", metavar="NAME", help="An engine's lane, such as vllm:qwen3.")]
Out = Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Save the shrunk trace.")]
Test = Annotated[Path | None, typer.Option("--test", metavar="FILE", help="Write a standalone pytest file.")]


@options.takes_input
def shrink(
    given: options.Input,
    context: typer.Context,
    parser: Parser,
    column: options.Column = None,
    out: Out = None,
    test: Test = None,
    as_json: options.AsJson = False,
) -> None:
    """Cut an output down to the fewest tokens that still break a parser.

    It takes one cell of the table that `sweep` prints, by default the worst.
    """
    trace_file = TraceFile(context, "out") if out else None
    test_file = TextFile(context, "test") if test else None
    trace = given.trace()
    name = options.parser_for(trace, parser)
    shrunk = shrink_trace(trace, name, worst_column(trace, name) if column is None else column_named(trace, column))
    if trace_file:
        trace_file.save(shrunk.trace)
    if test_file:
        if (source_code := pytest_source(shrunk)) is None:
            raise InputError(f"{name} is not an engine's parser, so there is no engine to write a test for.")
        test_file.save(source_code)
    texts = [token.text for token in shrunk.trace.tokens or ()]
    if as_json:
        found = {"parser": shrunk.parser.name, "reason": shrunk.reason, "chunks": shrunk.chunks}
        show_json(found | {"minimal": shrunk.minimal, "output_ids": shrunk.trace.output_ids, "tokens": texts})
        return
    show(styled(shrunk.reason, bold=True))
    show(f"{counted(len(texts), 'token')}: {texts!r}")
    if not shrunk.minimal:
        show("Time ran out, so fewer tokens may do. Shrink the saved trace again.")
    for path in filter(None, (out, test)):
        show(f"Wrote {path}.")
