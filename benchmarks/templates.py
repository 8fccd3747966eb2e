"""Checking real chat templates: how long it takes, and what it finds.

`python -m benchmarks.templates FOLDER ...` prints every warning about the folders' `.jinja` files, and then the counts
of docs/templates.md.
"""

import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.row import Row, Unmeasurable
from playground.checking.result import run_check
from playground.checking.source import CheckedSource, open_named
from playground.parsing.format import Format
from playground.templates.derive import derive_format
from playground.templates.fit import format_written_by
from playground.templates.round_trip import WrittenTurn, written_turns
from playground.templates.sandbox import JinjaTemplate
from playground.templates.study import Study
from tests.support.chat_templates import templates_folder

ANALYSIS = "llama-template-analysis"
ANALYSIS_TRIES = 200
ANALYSIS_THOUGHTS = ("The user is asking for help", "I need to call the tool first")


def cpu_seconds() -> float:
    """With those of the process that renders."""
    children = (child.cpu_times() for child in psutil.Process().children())
    return time.process_time() + float(sum(times.user + times.system for times in children))


def seconds_to_check(path: Path) -> float:
    began = cpu_seconds()
    run_check(open_named(str(path))).as_json()
    return cpu_seconds() - began


def rows() -> Iterator[Row]:
    paths = sorted(templates_folder().glob("*.jinja"))
    seconds_to_check(paths[-1])  # starts the process that renders
    slowest = max(map(seconds_to_check, paths))
    yield Row(f"Checking a template, the slowest of TRL's {len(paths)}, against a second", slowest, 1, "s", at_most=1)


def round_trip_facts(source: CheckedSource, study: Study) -> dict[str, bool]:
    """Of a template that writes a thought. Calls count only in a syntax that we know."""
    assert isinstance(source.template, JinjaTemplate)
    syntax = source.fit.syntax
    turns = [turn for turn in written_turns(study) if syntax or not turn.calls]
    thoughts = [turn for turn in turns if turn.reasoning][:1]
    used = format_written_by(source.template)
    alone = derive_format(study, syntax)
    if alone and syntax:
        alone = syntax.added_to(alone)
    return {
        "Write a thought": True,
        "The derived format reads back a thought": reads_back(used, thoughts),
        "The derived format reads back every turn": reads_back(used, turns),
        "With no built-in format, a thought": reads_back(alone, thoughts),
        "With no built-in format, every turn": reads_back(alone, turns),
        "Write a thought, and calls in an unknown syntax": study.calling is not None and syntax is None,
    }


def reads_back(format: Format | None, turns: list[WrittenTurn]) -> bool:
    return format is not None and bool(turns) and not any(turn.lost_by(format) for turn in turns)


def analysis_facts(path: Path) -> dict[str, bool]:
    """It often exits before its log is written out, so it runs until its last line is seen."""
    for _ in range(ANALYSIS_TRIES):
        done = subprocess.run([ANALYSIS, "--template-file", str(path)], capture_output=True, check=True)
        log = (done.stdout + done.stderr).decode(errors="replace")
        if "ANALYSIS COMPLETE" in log:
            return {
                f"{ANALYSIS}: runs to its end": "Analysis failed" not in log,
                f"{ANALYSIS}: shows a thought": any(thought in log for thought in ANALYSIS_THOUGHTS),
            }
    raise Unmeasurable(f"{ANALYSIS} never wrote its whole log for {path}")


def survey(paths: list[Path]) -> None:
    counts: Counter[str] = Counter()
    for path in paths:
        source = open_named(str(path))
        warnings = [finding for finding in run_check(source).findings if finding.severity == "warning"]
        for warning in warnings:
            print(f"{path}: {warning.code}: {warning.message}")
        counts.update({"Checked": 1, "Draw a warning": int(bool(warnings)), "Warnings": len(warnings)})
        facts = analysis_facts(path) if shutil.which(ANALYSIS) else {}
        if source.study and source.study.thought_places:
            facts |= round_trip_facts(source, source.study)
        counts.update({fact: int(holds) for fact, holds in facts.items()})
    print("\n| What | Count |\n|---|---|")
    for what, count in counts.items():
        print(f"| {what} | {count} |")


if __name__ == "__main__":
    found = [path for folder in sys.argv[1:] for path in sorted(Path(folder).glob("*.jinja"))]
    if not found:
        sys.exit("Name a folder that holds .jinja files.")
    survey(found)
