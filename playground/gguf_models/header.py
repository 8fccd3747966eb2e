"""A GGUF file's metadata and its table of tensors.

The `gguf` package's reader makes two arrays for each string, and so takes many seconds on a real vocabulary.
"""

import mmap
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from playground.errors import InputError

_MAGIC = b"GGUF"
_VERSIONS = (2, 3)
_NUMBER_CODES = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING = 8
_ARRAY = 9
_LENGTH = struct.Struct("<Q")
_MOST_BYTES = 256 * 2**20  # of a header. The largest vocabularies take about 16 MB.
_PART_NAME = re.compile(r"(?P<stem>.+)-\d{5}-of-(?P<count>\d{5})\.gguf")

Value = TypeVar("Value")


class Unsupported(InputError):
    """The file may be valid, but cannot be loaded here.

    The message is a clause, as in "it holds no model's weights".
    """


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]  # in torch's order
    ggml_type: int
    path: Path
    start: int


@dataclass(frozen=True)
class GgufHeader:
    metadata: dict[str, Any]
    tensors: dict[str, Tensor]

    @property
    def architecture(self) -> str:
        return self.get("general.architecture", str)

    def get(self, key: str, kind: type[Value], default: Value | None = None) -> Value:
        """A metadata value. Raises `Unsupported` if it has the wrong type, or is missing and has no default."""
        value = self.metadata.get(key, default)
        if kind is float and isinstance(value, int):
            value = float(value)
        if not isinstance(value, kind):
            raise Unsupported(f"its header has no usable {key!r:.80}")
        return value

    def items(self, key: str, kind: type[Value], default: list[Value] | None = None) -> list[Value]:
        values = self.get(key, list, default)
        if values and not isinstance(values[0], kind):  # an array has one type
            raise Unsupported(f"its header has no usable {key!r:.80}")
        return values


def parts_of(path: Path) -> list[Path]:
    """All the files of a model split as in model-00001-of-00003.gguf, given any of them. Otherwise just `path`."""
    name = _PART_NAME.fullmatch(path.name)
    if name is None or int(name["count"]) == 0:
        return [path]
    numbers = range(1, int(name["count"]) + 1)
    return [path.with_name(f"{name['stem']}-{number:05}-of-{name['count']}.gguf") for number in numbers]


def is_gguf(path: Path) -> bool:
    """Whether a file is GGUF: by its suffix, or by its first bytes, as Ollama's have no suffix. A pipe is not read."""
    with suppress(OSError):
        if path.suffix.lower() != ".gguf" and path.is_file():
            with path.open("rb") as file:
                return file.read(len(_MAGIC)) == _MAGIC
    return path.suffix.lower() == ".gguf"


def read_header(path: Path) -> GgufHeader:
    """The header of a whole model: the first part's metadata, and the tensors of all parts."""
    parts = [_read_part(part) for part in parts_of(path)]
    tensors = {name: tensor for part in parts for name, tensor in part.tensors.items()}
    return GgufHeader(parts[0].metadata, tensors)


def _read_part(path: Path) -> GgufHeader:
    try:
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise InputError(f"{path.name} is not a GGUF file. Name one, or a model's whole folder.")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _HeaderReader(data, path).header()
    except OSError as error:
        raise InputError(f"Cannot read {path.name}: {error.strerror}.") from None
    except (struct.error, ArithmeticError, LookupError, TypeError, RecursionError):
        raise InputError(f"The header of {path.name} is damaged or cut off. Download the file again.") from None


class _HeaderReader:
    def __init__(self, data: mmap.mmap, path: Path) -> None:
        self._data = data
        self._path = path
        self._position = 4
        self._end = min(len(data), _MOST_BYTES)

    def header(self) -> GgufHeader:
        [version] = self._numbers("I")
        if version not in _VERSIONS:
            raise InputError(f"{self._path.name} is not in version 2 or 3 of GGUF, little-endian. Convert it again.")
        tensor_count, key_count = self._numbers("Q", 2)
        metadata = {}
        for _ in range(key_count):
            [key] = self._strings(1)
            [kind] = self._numbers("I")
            [metadata[key]] = self._values(kind, 1)
        table = [self._table_row() for _ in range(tensor_count)]
        padding = -self._position % metadata.get("general.alignment", 32)
        data_start = self._position + padding
        tensors = {name: Tensor(shape, kind, self._path, data_start + offset) for name, shape, kind, offset in table}
        return GgufHeader(metadata, tensors)

    def _table_row(self) -> tuple[str, tuple[int, ...], int, int]:
        [name] = self._strings(1)
        [rank] = self._numbers("I")
        shape = tuple(reversed(self._numbers("Q", rank)))
        [kind] = self._numbers("I")
        [offset] = self._numbers("Q")
        return name, shape, kind, offset

    def _values(self, kind: int, count: int) -> list[Any]:
        if kind == _STRING:
            return self._strings(count)
        if kind == _ARRAY:
            return [self._array() for _ in range(count)]
        return self._numbers(_NUMBER_CODES[kind], count)

    def _array(self) -> list[Any]:
        [kind] = self._numbers("I")
        [count] = self._numbers("Q")
        return self._values(kind, count)

    def _numbers(self, code: str, count: int = 1) -> list[Any]:
        layout = struct.Struct(f"<{count}{code}")
        return list(layout.unpack(self._take(layout.size)))

    def _strings(self, count: int) -> list[str]:
        strings = []
        for _ in range(count):
            [length] = _LENGTH.unpack(self._take(_LENGTH.size))
            strings.append(self._take(length).decode(errors="replace"))
        return strings

    def _take(self, size: int) -> bytes:
        start = self._position
        self._position += size
        if self._position > self._end:
            raise IndexError
        return self._data[start : self._position]
