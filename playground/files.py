"""Reading and writing users' files."""

import json
import os
import secrets
from contextlib import suppress
from pathlib import Path

from playground.errors import InputError


def decode_text(data: bytes, name: str) -> str:
    """Decode UTF-8, -16 or -32, with or without a byte order mark."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 or UTF-16 text (byte {error.start}). Save it as UTF-8.") from None


def read_text(path: Path, limit: int) -> str:
    try:
        with path.open("rb") as file:
            size = path.stat().st_size  # 0 for a pipe, which must be read to learn its size
            data = b"" if size > limit else file.read((size or limit) + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if max(size, len(data)) > limit:
        raise InputError(f"{path.name} is larger than the limit of {limit:,} bytes.")
    return decode_text(data, path.name)


def require_writable(path: Path) -> None:
    folder = Path(os.path.realpath(path)).parent
    if not path.exists():
        needed = [folder]
    elif path.is_file():
        needed = [folder, path]  # a draft is written beside it, and then takes its place
    else:
        needed = [path]  # a device, such as /dev/stdout, is written in place
    if path.is_dir() or not all(os.access(each, os.W_OK) for each in needed):
        raise InputError(f"Cannot write {path}: it is a folder, or it or its folder is missing or read-only.")


def write_text(path: Path, text: str) -> None:
    """Write a file atomically, through a temporary file and a rename, so that a full disk leaves the old file whole."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_text(text, encoding="utf-8")
        else:
            _replace(Path(os.path.realpath(path)), text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _replace(target: Path, text: str) -> None:
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())  # without this, a power cut after the rename could leave an empty file
        with suppress(OSError):  # keep the old file's permissions, if it exists and the file system has them
            draft.chmod(target.stat().st_mode)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
