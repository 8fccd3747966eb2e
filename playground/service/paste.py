"""Opening a paste or a file, with the prompt, tokenizer and thinking switch that are given beside it."""

import json
from contextlib import suppress
from pathlib import Path

from playground import limits
from playground.analysis.quoting import without_folders
from playground.files import read_text
from playground.parsing.custom import KIND, format_from_json
from playground.parsing.format import Format
from playground.service.forms import PasteForm
from playground.service.policy import Policy
from playground.service.visitor import Visitor
from playground.sources.read import read_trace

_MARKER_FIELDS = {"openers", "closers", "wrappers", "messages", "extends"}
_READ_WITH = {"prompt", "tokenizer", "thinking"}


def open_paste(policy: Policy, visitor: Visitor, form: PasteForm) -> None:
    visitor.screen.tell(notice=None)
    if form.file and (format := _format_in(Path(form.file))):
        with visitor.screen.lock:
            visitor.formats.add(format)
    elif form.file or form.text.strip():
        source = Path(form.file) if form.file else policy.paste(form.text)
        with visitor.paste_lock:
            _show(policy, visitor, _later(form, visitor.paste_details), source, edited=False)


def change_details(policy: Policy, visitor: Visitor, form: PasteForm) -> None:
    """A reload fills the same fields in again, which changes nothing."""
    policy.prompt(form.prompt)
    with visitor.paste_lock:
        before = visitor.paste_details
        form = visitor.paste_details = _later(form, before)
        if visitor.pasted and form.model_dump(include=_READ_WITH) != before.model_dump(include=_READ_WITH):
            _show(policy, visitor, form, visitor.pasted, edited=True)
        elif form.engine != before.engine:
            visitor.screen.change(engine=form.engine)


def _later(form: PasteForm, known: PasteForm) -> PasteForm:
    return known if known.sent_at > form.sent_at else form


def _show(policy: Policy, visitor: Visitor, form: PasteForm, source: str | Path, edited: bool) -> None:
    """Fields may be left from an earlier paste, so until one is edited they add only what an output lacks."""
    policy.prompt(form.prompt)
    visitor.pasted = source  # even if it is refused, since another tokenizer may read it
    visitor.paste_details = form.model_copy(update={"text": "", "file": ""})
    trace, labels = read_trace(source), []
    if edited or not trace.trace_set.from_file:
        prompt = form.prompt if form.prompt and (edited or trace.prompt is None) else None
        if (tokenizer := policy.tokenizer(form.tokenizer)) or prompt:
            trace = read_trace(source, prompt, tokenizer)
            labels += ["with your prompt"] * bool(prompt)
            labels += [f"tokenizer {without_folders(tokenizer)}"] if tokenizer else []
        if form.thinking is not None:
            for member in trace.family:
                member.thinking = form.thinking
            labels.append(f"thinking {'on' if form.thinking else 'off'}")
    if edited and visitor.screen.trace.index < len(trace.family):
        trace = trace.family[visitor.screen.trace.index]
    visitor.show(policy.trace(trace), engine=form.engine, labels=labels)
    visitor.pasted = source


def _format_in(path: Path) -> Format | None:
    """A format file says its kind, or is a bare object with a name and markers."""
    text, data = "", None
    with suppress(ValueError, RecursionError):
        data = json.loads(text := read_text(path, limits.FORMAT_FILE_BYTES))
    is_bare = isinstance(data, dict) and "name" in data and not _MARKER_FIELDS.isdisjoint(data)
    return format_from_json(text) if is_bare or (text.lstrip().startswith("{") and f'"{KIND}"' in text) else None
