"""Appending captured exchanges to a log."""

import json
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from playground import limits
from playground.errors import InputError
from playground.sources.exchanges.recorded import Recorded
from playground.sources.recorder.capture import Capture
from playground.sources.redaction import Redactor, is_credential, without_credentials

# Matches the routes that generate. Those that embed or count tokens take similar requests, and are not logged.
_GENERATES = re.compile(r"(?:/completions?|/responses|/messages|/chat|/generate|[gG]enerateContent)/*$")


def is_logged(capture: Capture) -> bool:
    return bool(_GENERATES.search(capture.route))


def line_of(capture: Capture) -> str:
    """Returns the capture as a line of the log, without keys. Raises `InputError` if it cannot be logged."""
    redactor = Redactor(_keys_sent(capture))
    request = _data(redactor.text(capture.request.text()))
    if not isinstance(request, dict):
        raise InputError("its request is not a JSON object")
    is_error = not 200 <= (capture.status_code or 0) < 300
    response = capture.response.text()
    body = _data(redactor.error(response) if is_error else redactor.text(response))
    route = redactor.text(capture.route)
    recorded = Recorded(
        route, without_credentials(request), capture.status_code, body, capture.failure, capture.client_left
    )
    line = json.dumps(recorded.row(capture.began.isoformat(timespec="seconds")), ensure_ascii=False)
    if len(line) > limits.PASTE_CHARACTERS:
        raise InputError(f"its row is longer than the limit of {limits.PASTE_CHARACTERS:,} characters")
    return line.encode(errors="backslashreplace").decode()  # writes a lone surrogate as a JSON escape


def _keys_sent(capture: Capture) -> list[str]:
    """Returns the keys in the request's headers and query, so that they can be removed if a body repeats them."""
    headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in capture.request.headers]
    values = [value for name, value in (*headers, *parse_qsl(capture.query)) if is_credential(name)]
    return [key for value in values for key in value.split()[-1:]]  # the last word, to drop "Bearer"


def _data(text: str) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, dict) else text


class LogFile:
    """An append-only log file. It holds people's prompts, so a new file is readable only by its owner."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines = 0
        self._is_mid_line = False
        try:
            self._file = open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
            if path.is_file():
                with path.open("rb") as earlier:
                    while block := earlier.read(limits.MIB):
                        self._count(block)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None

    def append(self, line: str) -> int:
        """Appends a line and returns its number. If the file ends in an unfinished line, a newline goes first."""
        data = f"{line}\n".encode()
        if self._is_mid_line:
            data = b"\n" + data
        try:
            while data:
                written = self._file.write(data)
                self._count(data[:written])
                data = data[written:]
        except OSError as error:
            raise InputError(f"{self._path} cannot be written: {error.strerror}") from None
        return self._lines

    def close(self) -> None:
        self._file.close()

    def _count(self, data: bytes) -> None:
        self._lines += data.count(b"\n")
        self._is_mid_line = not data.endswith(b"\n")
