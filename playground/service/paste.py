"""Opening a paste, a file or a Hub dataset, with the prompt, tokenizer and thinking switch that are given beside it."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from playground import limits
from playground.analysis.quoting import listed, without_folders
from playground.analysis.table.rows import Reading
from playground.analysis.table.totals import total_rows
from playground.analysis.table.workers import read_batches
from playground.errors import InputError
from playground.hub import load_vocabulary
from playground.parsing.custom import format_from_json
from playground.service.forms import PasteForm
from playground.service.public.policy import Policy
from playground.service.table_actions import show_row
from playground.service.visitor.table import Source, Table
from playground.service.visitor.visitor import Visitor
from playground.sources.datasets.dataset import Dataset
from playground.sources.datasets.hub_dataset import Address
from playground.sources.datasets.output_column import UnclearColumn
from playground.sources.door import Opened, open_input
from playground.sources.read import read_trace
from playground.trace import TraceBuilder
from playground.view.patches import Json

_READ_WITH = {"prompt", "tokenizer", "thinking"}


def open_paste(policy: Policy, visitor: Visitor, form: PasteForm) -> None:
    visitor.screen.tell(notice=None)
    with visitor.paste_lock:
        details = _later(form, visitor.paste_details)
        if form.file and not form.dataset.strip():
            names = [form.file] if isinstance(form.file, str) else form.file
            _open_files(policy, visitor, details, [Path(name) for name in names])
        elif source := _source(policy, form):
            _show(policy, visitor, details, source, edited=False)


def read_column(policy: Policy, visitor: Visitor, source: Source, column: str) -> None:
    """Open a dataset again, with the output column that its user chose."""
    visitor.screen.tell(notice=None)
    with visitor.paste_lock:
        _show(policy, visitor, visitor.paste_details, source, edited=False, column=column)


def change_details(policy: Policy, visitor: Visitor, form: PasteForm) -> None:
    """Applies a change to the prompt, tokenizer, thinking or engine field, reading the paste again if needed.

    Unchanged values, which a page reload sends, do nothing.
    """
    policy.prompt(form.prompt)
    with visitor.paste_lock:
        before = visitor.paste_details
        form = visitor.paste_details = _later(form, before)
        if visitor.pasted and form.model_dump(include=_READ_WITH) != before.model_dump(include=_READ_WITH):
            _show(policy, visitor, form, visitor.pasted, edited=True)
        elif form.engine != before.engine:
            visitor.screen.change(engine=form.engine)


def totals_of_paste(policy: Policy, text: str, reading: Reading, output_column: str | None = None) -> Json | None:
    """The totalled verdicts and findings of a paste with many responses, or None if it holds only one."""
    policy.prompt(reading.prompt)
    dataset = open_input(text, output_column).table()
    if dataset is None:
        return None
    reading = replace(reading, tokenizer=policy.tokenizer(reading.tokenizer), admit=policy.trace)
    reading.check()
    read = read_batches(dataset.batches(), reading, cores=1)
    rows = [*islice((row for _, own in read for row in own), policy.table_rows + 1)]
    if len(rows) > policy.table_rows:
        raise InputError(f"The paste is past the limit of {policy.table_rows:,} rows for a table.")
    totals = total_rows(rows)
    if not totals.responses:
        raise dataset.refusal(next(iter(totals.bad_lines.items()), None))
    return totals.as_data() | {"output_columns": dataset.columns_read}


def _source(policy: Policy, form: PasteForm) -> Source | None:
    if form.dataset.strip():
        return policy.dataset(form.dataset)
    return policy.paste(form.text) if form.text.strip() else None


def _open_files(policy: Policy, visitor: Visitor, form: PasteForm, paths: list[Path]) -> None:
    """Adds every format file, and shows the first of the other files. A notice lists any that were not opened."""
    formats: dict[Path, str] = {}
    for path in paths:
        if text := _format_text(policy, path):
            formats[path] = text
    others = [path for path in paths if path not in formats]
    left_out = ""
    if len(others) > 1:
        left_out = f"One file opens at a time. Not opened: {listed([path.name for path in others[1:]])}."
    try:
        if others:
            _show(policy, visitor, form, others[0], edited=False)
    except InputError as error:
        raise InputError(f"{error} {left_out}".rstrip()) from None
    for text in formats.values():
        with visitor.screen.lock:
            visitor.formats.add(format_from_json(text))
    if left_out:
        visitor.screen.tell(notice=left_out)


def _format_text(policy: Policy, path: Path) -> str | None:
    with suppress(InputError, OSError):  # the file then goes to `_show`, which reports the error
        if path.stat().st_size <= limits.FORMAT_FILE_BYTES:
            opened = open_input(path, may_unpack=not policy.public)
            return opened.text if opened.holds == "format" else None
    return None


def _later(form: PasteForm, known: PasteForm) -> PasteForm:
    return known if known.sent_at > form.sent_at else form


def _show(
    policy: Policy, visitor: Visitor, form: PasteForm, source: Source, edited: bool, column: str | None = None
) -> None:
    policy.prompt(form.prompt)
    visitor.paste_details = form.model_copy(update={"text": "", "file": "", "dataset": ""})
    table = visitor.table
    if edited and table and table.source is source:
        reading = _reading(policy, visitor, form, table.reading)
        show_row(visitor, table, table.selected, reading, engine=form.engine, labels=_labels(form))
        return
    step = f"Opening {source.repo} on the Hub" if isinstance(source, Address) else "Reading"
    with visitor.waiting(step), policy.reading_turn(source):
        opened = open_input(source, column, may_unpack=not policy.public)
        visitor.pasted = source  # kept even if refused: another tokenizer or column may work
        try:
            dataset = opened.table()
        except UnclearColumn as question:
            visitor.screen.tell(columnQuestion={"text": str(question), "columns": question.columns})
            raise
        if dataset:
            _show_table(policy, visitor, form, source, dataset)
        else:
            _show_one(policy, visitor, form, source, opened, edited)
        visitor.pasted = source


def _show_table(policy: Policy, visitor: Visitor, form: PasteForm, source: Source, dataset: Dataset) -> None:
    table = Table(source, dataset, _reading(policy, visitor, form, Reading()), policy)
    show_row(visitor, table, table.selected, engine=form.engine, labels=_labels(form))
    table.read_on()


def _show_one(policy: Policy, visitor: Visitor, form: PasteForm, source: Source, opened: Opened, edited: bool) -> None:
    """Shows a paste that is not a table. `edited` means that the visitor just changed one of the form's fields.

    Otherwise the fields may be left from an earlier paste. So they are not applied to a saved trace, and do not replace
    an output's own prompt.
    """
    trace = policy.trace(read_trace(opened))
    labels = []
    if edited or not trace.is_from_file:
        if not edited and trace.prompt.text is not None:
            form = form.model_copy(update={"prompt": ""})
        tokenizer = _loaded_tokenizer(policy, visitor, form)
        if tokenizer or form.prompt:
            trace = read_trace(opened, form.prompt or None, tokenizer)
        if form.thinking is not None:
            for member in trace.family:
                TraceBuilder(member).set_request(thinking=form.thinking)
        labels += _labels(form)
    if edited and visitor.screen.trace.index < len(trace.family):
        trace = trace.family[visitor.screen.trace.index]
    visitor.show(
        policy.trace(trace), engine=form.engine, labels=labels, opened=source.name if isinstance(source, Path) else None
    )


def _reading(policy: Policy, visitor: Visitor, form: PasteForm, before: Reading) -> Reading:
    tokenizer = _loaded_tokenizer(policy, visitor, form)
    return replace(before, prompt=form.prompt or None, tokenizer=tokenizer, thinking=form.thinking)


def _loaded_tokenizer(policy: Policy, visitor: Visitor, form: PasteForm) -> str | None:
    if tokenizer := policy.tokenizer(form.tokenizer):
        text = f"Loading the tokenizer of {without_folders(tokenizer)}"
        with visitor.waiting(text, surely_slow=tokenizer != visitor.last_tokenizer):
            load_vocabulary(tokenizer)
        visitor.last_tokenizer = tokenizer
    return tokenizer


def _labels(form: PasteForm) -> list[str]:
    labels = []
    if form.prompt:
        labels.append("with your prompt")
    if form.tokenizer.strip():
        labels.append(f"tokenizer {without_folders(form.tokenizer.strip())}")
    if form.thinking is not None:
        labels.append("thinking on" if form.thinking else "thinking off")
    return labels
