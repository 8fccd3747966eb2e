"""`score`, for programs and notebooks."""

import json
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from playground.analysis.table.rows import Reading
from playground.errors import InputError
from playground.sources.conversations.history import question_of
from playground.sources.datasets.dataset import Dataset
from playground.sources.datasets.gold_column import no_gold_error, with_named_gold
from playground.sources.datasets.log import Head
from playground.sources.read import open_source
from playground.trace import Trace
from playground.wording import counted, printable


def score(
    source: str | Path | Iterable[Any],
    gold: str | None = None,
    *,
    output_column: str | None = None,
    parser: str | None = None,
    tokenizer: str | None = None,
) -> list[dict[str, Any]]:
    """Each response's row, with its `grade`, `final_answer`, `gold` and `reasoning_length`. `gold` names a column.

    `source` is what `read_traces` takes, a DataFrame, or traces. `pandas.DataFrame(score(source))` makes a table.
    """
    reading = Reading(parser, tokenizer=tokenizer, gold=gold, diagnoses=False, scores=True, keeps_fields=True)
    reading.check()
    dataset = traces_or_dataset(source, gold, output_column, "For one output, use same_answer(output, gold).")
    if isinstance(dataset, list):
        return _scored_traces(dataset, reading)
    rows = [row for batch in dataset.batches() for row in reading.rows(batch)]
    faults = [(row.line, row.fault) for row in rows if row.fault is not None]
    if len(faults) == len(rows):
        raise dataset.refusal(faults[0] if faults else None)
    if not any(row.score for row in rows):
        raise no_gold_error(dataset.name, with_named_gold(dataset.choice, gold), "gold=")
    if faults:
        line, cause = faults[0]
        skipped = f"{dataset.name} has {counted(len(faults), dataset.unit)} that could not be read, and got no grade."
        warnings.warn(printable(f"{skipped} {dataset.unit.capitalize()} {line}: {cause}"), stacklevel=2)
    return [row.scored for row in rows]


def _scored_traces(traces: list[Trace], reading: Reading) -> list[dict[str, Any]]:
    if not any(trace.gold for trace in traces):
        raise InputError("No trace has a gold answer. Give one to generate as gold_answer, or use same_answer.")
    rows = reading.rows_of(traces)
    return [row._replace(fields=_columns_of(trace)).scored for row, trace in zip(rows, traces, strict=True)]


def _columns_of(trace: Trace) -> dict[str, Any]:
    edit = trace.provenance.edit
    return {
        "question": question_of(trace),
        "model": trace.provenance.model,
        "finish_reason": trace.ending.finish_reason,
        "edit": edit.kind if edit else None,
    }


def traces_or_dataset(source: Any, gold: str | None, output_column: str | None, for_one: str) -> list[Trace] | Dataset:
    """Returns `source` as traces or as a dataset. If it holds one output, the error ends with the advice `for_one`."""
    if isinstance(source, Trace):
        source = [source]
    elif isinstance(source, Iterator):
        source = list(source)
    if not (isinstance(source, list | tuple) and source and all(isinstance(each, Trace) for each in source)):
        return _dataset_of(source, output_column, for_one)
    if gold is not None or output_column is not None:
        raise InputError("gold and output_column name columns, and traces have none.")
    return list(source)


def _dataset_of(source: Any, output_column: str | None, for_one: str) -> Dataset:
    if isinstance(source, str | os.PathLike):
        opened = open_source(source, output_column)
        dataset = opened.table()
        if dataset is None:
            raise InputError(f"{opened.name} is no dataset. {for_one}")
        return dataset
    if hasattr(source, "iterrows"):  # a DataFrame, which would iterate over its columns' names
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    if isinstance(source, dict | bytes) or not isinstance(source, Iterable):
        raise InputError(f"Expected a Path, a dataset's ID or rows, not {type(source).__name__}.")
    lines = [json.dumps(row, default=_plain) for row in source]
    head = Head(lines, output_column)
    head.ask_if_unclear("The data")
    return Dataset("The data", "row", iter(lines), choice=head.choice)


def _plain(value: Any) -> Any:
    """Converts a value that JSON has no type for, such as a NumPy array or number."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
