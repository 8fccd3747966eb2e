"""Runs saved on disk when the app is not public. Each set is one file: a line of description, then its journal."""

import hashlib
import json
import os
import re
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from playground.analysis.quoting import without_folders
from playground.collector import collector_paused
from playground.errors import InputError
from playground.service.options import Options
from playground.sources.conversations.history import question_of
from playground.trace import Trace, TraceSet
from playground.trace.journal import Journal, replay
from playground.view.patches import Json

_NAME = re.compile(r"[0-9a-f]{16}")
_SUFFIX = ".run"
_LISTED_RUNS = 100
_TITLE_CHARACTERS = 200
_SAVE_SECONDS = 1


def saved_runs_for(options: Options, browser: str) -> "SavedRuns | None":
    """The store of saved runs for this browser, or None if the app saves none.

    With a login, each browser gets its own folder, because everyone shares the same name and password.
    """
    if options.public or options.runs_folder is None:
        return None
    if options.login is None:
        return SavedRuns(options.runs_folder)
    owner = json.dumps([options.login[0], browser]).encode()
    return SavedRuns(options.runs_folder / hashlib.sha256(owner).hexdigest()[:32])


@dataclass
class _File:
    path: Path
    journal: Journal
    size: int = 0  # in bytes, after our last write

    def is_as_we_left_it(self) -> bool:
        """False if the file was deleted, or if another tab or process has appended to it."""
        with suppress(FileNotFoundError):
            return self.path.stat().st_size == self.size
        return False


class SavedRuns:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: WeakKeyDictionary[TraceSet[Trace], _File] = WeakKeyDictionary()

    def recent(self) -> list[Json]:
        """Descriptions of the saved runs, newest first. Only the first line of each file is read."""
        found = []
        for path in self._paths():
            with suppress(OSError):  # another tab may have deleted it
                found.append((path.stat().st_mtime, path))
        found.sort(reverse=True)
        return [_description(path) | {"name": path.stem, "time": when} for when, path in found[:_LISTED_RUNS]]

    def open(self, name: str) -> Trace:
        path = self._path(name)
        try:
            lines = path.read_bytes().splitlines(keepends=True)
        except OSError as error:
            raise InputError(f"This run cannot be opened: {error.strerror}.") from None
        journal = Journal()
        with collector_paused():
            trace = replay(lines[1:])
            journal.next_line(trace)  # marks the trace as written: the file already holds it
        whole_lines = sum(len(line) for line in lines if line.endswith(b"\n"))
        self._files[trace.trace_set] = _File(path, journal, whole_lines)
        return trace

    def delete(self, name: str | None) -> None:
        """Deletes a saved run, or all of them if `name` is None."""
        try:
            for path in self._paths() if name is None else [self._path(name)]:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"This run cannot be deleted: {error.strerror}.") from None

    def name_of(self, trace: Trace) -> str | None:
        file = self._files.get(trace.trace_set)
        return file.path.stem if file else None

    def was_deleted(self, trace: Trace) -> bool:
        file = self._files.get(trace.trace_set)
        return file is not None and not file.path.exists()

    def save(self, trace: Trace, is_growing: Callable[[Trace], bool]) -> None:
        """Appends the changes in the trace's set to its file. Starts a new file if it has none, or that has changed."""
        file = self._files.get(trace.trace_set)
        data = b""
        if file is None or not file.is_as_we_left_it():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = _File(self._path(secrets.token_hex(8)), Journal())
            data = _first_line(trace.family[0])
        data += file.journal.next_line(trace, is_growing)
        file.size += len(data)  # before the write, so that after a failure the next save starts a new file
        with open(file.path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            stream.write(data)
        self._files[trace.trace_set] = file

    def _paths(self) -> list[Path]:
        return [path for path in self._folder.glob(f"*{_SUFFIX}") if _NAME.fullmatch(path.stem)]

    def _path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise InputError("There is no such run.")
        return self._folder / f"{name}{_SUFFIX}"


class Autosave:
    """Saves a run as it streams, on the stream's thread. A failure to save is reported once, and the run goes on."""

    def __init__(self, runs: SavedRuns | None, tell: Callable[[str], None]) -> None:
        self._runs = runs
        self._tell = tell
        self._saved_at: float | None = None
        self.trace: Trace | None = None  # the stream's first trace, once it has output

    def save_if_due(self, is_growing: Callable[[Trace], bool]) -> None:
        if self._saved_at is None or time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            self.save(is_growing)

    def save(self, is_growing: Callable[[Trace], bool] = lambda _: False) -> None:
        if self._runs is None or self.trace is None:
            return
        if self._saved_at is not None and self._runs.was_deleted(self.trace):
            return
        try:
            self._runs.save(self.trace, is_growing)
        except OSError as error:
            self._runs = None
            self._tell(f"This run cannot be kept on disk: {error.strerror}. Use Download trace to keep it.")
        self._saved_at = time.monotonic()


def _first_line(trace: Trace) -> bytes:
    title = question_of(trace) or trace.title or trace.prompt.text or trace.text or ""
    described = {"title": title.strip()[:_TITLE_CHARACTERS], "model": without_folders(trace.provenance.model or "")}
    return json.dumps(described).encode() + b"\n"


def _description(path: Path) -> Json:
    """A saved run's title and model. A damaged file gets a placeholder, so that it is listed and can be deleted."""
    try:
        with path.open("rb") as file:
            described = json.loads(file.readline())
        return {"title": str(described["title"]), "model": str(described["model"])}
    except (OSError, ValueError, LookupError, TypeError):
        return {"title": "A damaged run", "model": ""}
