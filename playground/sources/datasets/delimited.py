"""CSV and its kin, as one line of JSON for each row."""

import csv
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TextIO

from playground import limits
from playground.sources.datasets.lines import DamagedLine
from playground.sources.datasets.output_column import is_known_name
from playground.sources.suggest import markers_in_use

_DELIMITERS = ",;\t|"
_LINES_ABOVE = 10  # how many lines are searched for the header, which may follow a title, comments or empty rows
_NAME = re.compile(r"[^\n{}<>\"]{0,60}")


class Header(NamedTuple):
    line: int  # from 0
    delimiter: str
    names: list[str]
    is_padded: bool  # a space follows each delimiter, and is no part of a cell


def header_in(head: str, named_so: bool) -> Header | None:
    """Returns the header row in `head`, or None. It must hold a column name that datasets commonly use.

    With `named_so`, meaning that the file's name ends in .csv or .tsv, any names will do.
    """
    lines = re.split(r"\r\n?|\n", head, maxsplit=_LINES_ABOVE)[: _LINES_ABOVE if named_so else 1]
    headers = []
    for number, line in enumerate(lines):
        if line.lstrip().startswith(("{", "[")) or markers_in_use().search(line):
            break
        readings = [Header(number, each, _names(line, each), f"{each} " in line) for each in _DELIMITERS]
        header = max(readings, key=lambda reading: len(reading.names))
        if any(header.names) and all(map(_NAME.fullmatch, header.names)):
            headers.append(header)
    wide = [header for header in headers if sum(map(bool, header.names)) > 1]
    known = [header for header in (wide + headers if named_so else wide) if any(map(is_known_name, header.names))]
    return next(iter(known or (wide if named_so else [])), None)


def rows(text: TextIO, header: Header) -> Iterator[str]:
    """Yields each row as JSON, or as a `DamagedLine` if it does not fit the header.

    Skips empty rows, a repeated header and a closing code fence.
    """
    csv.field_size_limit(max(csv.field_size_limit(), limits.PASTE_CHARACTERS))
    lines = islice(text, header.line + 1, None)
    records = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=header.is_padded, strict=True)
    columns = _distinct(header.names)
    while True:
        try:
            cells = next(records, None)
        except csv.Error as error:
            yield DamagedLine.of("…", f"The row's quotes are damaged or cut off: {error}.")
            continue
        if cells is None:
            return
        if (
            cells == ["```"]
            or not any(cell.strip() for cell in cells)
            or [cell.strip() for cell in cells] == header.names
        ):
            continue
        if any(cells[len(columns) :]):
            cause = f"The row has {len(cells):,} cells, and the header has {len(columns):,}."
            yield DamagedLine.of(header.delimiter.join(cells).replace("\n", " "), cause)
        else:
            row = dict.fromkeys(columns) | dict(zip(columns, cells, strict=False))
            yield json.dumps(row, ensure_ascii=False)


def _names(line: str, delimiter: str) -> list[str]:
    try:
        return [name.strip() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _distinct(names: list[str]) -> list[str]:
    """Makes the names unique, by adding the column's number to an empty or repeated name."""
    columns: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        columns[name if name and name not in columns else f"{name or 'column'}_{number}"] = None
    return list(columns)
