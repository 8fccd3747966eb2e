"""Sweeping a folder of traces against the faults that are already known."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from playground.analysis.sweeps.row import HARMLESS
from playground.analysis.sweeps.sweep import Sweep
from playground.errors import InputError
from playground.files import write_text
from playground.sources.door import open_input
from playground.validation import explain, parse_json

Place = tuple[str, str, str]  # a trace, a lane and a column


class _BaselineFile(BaseModel):
    kind: Literal["reasoning-playground-baseline"] = "reasoning-playground-baseline"
    version: Literal[1] = 1
    faults: dict[str, dict[str, dict[str, list[str]]]]  # by trace, lane and column


@dataclass(frozen=True)
class BaselineChange:
    trace: str
    parser: str
    column: str
    faults: list[str]
    detail: str = ""


@dataclass
class Baseline:
    """The faults that are already known, and those seen in this sweep.

    Lane names are stored without their `@` tag, so that a patched engine is compared with the release that it patches.
    """

    known: dict[Place, set[str]] = field(default_factory=dict)
    seen: dict[Place, set[str]] = field(default_factory=dict)
    new: list[BaselineChange] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        if not path.exists():
            raise InputError(f"There is no baseline {path}. Add --update to write it.")
        try:
            faults = _BaselineFile.model_validate(parse_json(open_input(path).verbatim(), str(path))).faults
        except ValidationError as error:
            raise InputError(f"{path} is not a baseline of this release: {explain(error)}.") from None
        lanes = ((trace, lane, cells) for trace, rows in faults.items() for lane, cells in rows.items())
        return cls({(trace, lane, column): {*kinds} for trace, lane, cells in lanes for column, kinds in cells.items()})

    def add(self, trace: str, grid: Sweep) -> None:
        for parser, cells in grid.rows.items():
            for column, cell in zip(grid.columns, cells, strict=True):
                place = trace, parser.partition("@")[0], column
                kinds = set() if cell.status in HARMLESS else {cell.status, *(fault.kind for fault in cell.faults)}
                if cell.status != "unavailable":
                    self.seen.setdefault(place, set()).update(kinds)
                if unknown := kinds - self.known.get(place, set()):
                    self.new.append(BaselineChange(trace, parser, column, sorted(unknown), cell.detail))

    @property
    def fixed(self) -> list[BaselineChange]:
        gone = ((place, kinds - self.seen[place]) for place, kinds in self.known.items() if place in self.seen)
        return [BaselineChange(*place, sorted(kinds)) for place, kinds in gone if kinds]

    @property
    def unswept(self) -> list[str]:
        """The lanes that have known faults in the baseline but did not run in this sweep."""
        return sorted({lane for _, lane, _ in self.known} - {lane for _, lane, _ in self.seen})

    def write(self, path: Path) -> None:
        """Writes the faults seen in this sweep as the new baseline, one cell to a line so that diffs are readable."""
        faults: dict[str, dict[str, dict[str, list[str]]]] = {}
        for (trace, lane, column), kinds in self.seen.items():
            if kinds:
                faults.setdefault(trace, {}).setdefault(lane, {})[column] = sorted(kinds)
        write_text(path, _laid_out(_BaselineFile(faults=faults).model_dump(), "") + "\n")


def _laid_out(value: object, indent: str) -> str:
    if not isinstance(value, dict) or not value:
        return json.dumps(value, ensure_ascii=False)
    lines = (f"{indent}  {_laid_out(key, '')}: {_laid_out(each, indent + '  ')}" for key, each in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def files_in(source: Path, baseline: Path | None) -> Iterator[tuple[str, Path]]:
    """Yields each file under `source` with its name in the baseline. Skips hidden files and the baseline file."""
    if not source.is_dir():
        yield source.name, source
        return
    for path in sorted(source.rglob("*")):
        name = path.relative_to(source)
        is_hidden = any(part.startswith(".") for part in name.parts)
        if path.is_file() and not is_hidden and not (baseline and path.resolve() == baseline.resolve()):
            yield name.as_posix(), path
