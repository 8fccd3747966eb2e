"""Reads the traces in one document that `open_input` has opened, whether it is text or data."""

import re
from collections.abc import Sequence
from itertools import islice

from playground.errors import InputError
from playground.sources.datasets.columns import as_row, row_responses
from playground.sources.datasets.gold_column import attach_gold, with_gold
from playground.sources.datasets.log import has_reasoning
from playground.sources.datasets.output_column import CONVERSATIONS, choose_outputs
from playground.sources.paste.ids import read_ids
from playground.sources.paste.literals import Damage
from playground.sources.paste.reading import read_data, read_paste
from playground.sources.paste.scan import Scan
from playground.trace import Trace

_QUESTION_KEY = re.compile(r"""["'](?:question|problem|instruction)["']:""")


def traces_in_text(text: str, output_column: str | None) -> list[Trace]:
    """Returns the traces in a text.

    A lone JSON object counts as a dataset row only if it holds reasoning or a gold answer, since a model may answer in
    JSON too.
    """
    if output_column is not None:
        return _in_named_column(_only_value(text), output_column)
    traces = read_paste(text)
    first = traces[0]
    if first.is_from_file:
        return traces
    if first.server:
        return _rollout_with_gold(text) or traces
    is_unread = any(each.certain for each in first.output.unread)
    if not is_unread and not (first.text or "").lstrip().startswith("{"):
        return traces
    value = _only_value(first.text or "", alone=not is_unread)
    row = as_row(value)
    if row is None or not (is_unread or not row.keys().isdisjoint(CONVERSATIONS) or choose_outputs([row]).has_markers):
        return traces
    in_row = _traces_of_row(value)
    return in_row if any(map(has_reasoning, in_row)) else traces


def traces_in_data(data: object, output_column: str | None) -> list[Trace]:
    if output_column is not None:
        return _in_named_column(data, output_column)
    ids = data.get("sequences", data) if isinstance(data, dict) else data  # as `generate` returns them
    are_ids = isinstance(ids, list) and ids and isinstance(ids[0], int | list)
    if are_ids and read_ids(str(ids)):
        return read_paste(str(ids))
    try:
        return read_data(data)
    except InputError:
        if row := _traces_of_row(data):
            return row
        raise


def _rollout_with_gold(text: str) -> list[Trace]:
    """Returns the traces of a text that is one row with a question and a gold answer, or else [].

    Those two columns tell such a row from a server's reply, which may have a `response` field too.
    """
    if not _QUESTION_KEY.search(text):
        return []
    in_row = _traces_of_row(_only_value(text, alone=True))
    return in_row if any(trace.gold for trace in in_row) else []


def _only_value(text: str, alone: bool = False) -> object:
    """Returns the text's one data value, or None if it has none or several. `alone` also forbids other text."""
    scan = Scan(text)
    data = list(islice(scan, 2))
    if len(data) != 1 or data[0].damage not in Damage.SYNTAX or (alone and scan.other_lines):
        return None
    return data[0].value


def _traces_of_row(value: object) -> list[Trace]:
    responses = row_responses(value)
    _attach_gold(responses, value)
    traces = [response for response in responses if isinstance(response, Trace)]
    return traces if len(traces) == len(responses) else []


def _in_named_column(row: object, column: str) -> list[Trace]:
    if not isinstance(row, dict):
        raise InputError(f"There is no column {column:.60}: this is no dataset, and no row of one.")
    traces = []
    for response in row_responses(row, choose_outputs([row], column)):
        if isinstance(response, ValueError):
            raise response
        traces.append(response)
    if not traces:
        raise InputError(f"The column {column:.60} holds no output.")
    _attach_gold(traces, row, column)
    return traces


def _attach_gold(responses: Sequence[object], row: object, output_column: str | None = None) -> None:
    if responses and isinstance(row, dict):
        attach_gold(responses, row, with_gold(choose_outputs([row], output_column), [row]))
