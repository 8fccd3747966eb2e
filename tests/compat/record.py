"""Record what a release gives, by running it: python -m tests.compat.record CHECKOUT [PART...]

CHECKOUT holds the release. The parts are those of `PARTS`, and by default all of them. Recording only adds: what is
already recorded is a promise. The part `files` saves traces and a log with the release, to be opened ever after.
"""

# ruff: noqa: E402 (the release must be on the path before it is imported)
import json
import sys
from pathlib import Path

CHECKOUT = Path(sys.argv[1]).resolve()
sys.path.insert(0, str(CHECKOUT))

import playground
from tests.compat import commands, library, saved, served
from tests.compat.comparing import RELEASE, recorded
from tests.compat.routes import observe_routes
from tests.support.tiny_models import tiny_model

TRACES = RELEASE / "traces"
FORMATS = RELEASE / "formats"
LOGS = RELEASE / "logs"


def merged(old, new):
    """What is already recorded stays, since it may have been corrected."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old[key], value) if key in old else value for key, value in new.items()}
    return old


def write(name, data):
    """One case to a line."""
    path = RELEASE / f"{name}.json"
    if path.exists():
        data = merged(recorded(name), data)
    lines = (f"{json.dumps(case)}: {json.dumps(result)}" for case, result in data.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def add_file(path, text):
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")


def record_files():
    with commands.workplace(tiny_model("qwen3")):
        for line in [
            f"{commands.ASK} --samples 2 --seed 1 --out settled.json",
            "settle settled.json --model ./tiny --points 3 --out settled.json",
        ]:
            assert commands.run(line)[0] == 0, line
        add_file(TRACES / "settled-samples.json", commands.without_folder(Path("settled.json").read_text()))
        write("recording", served.recording_by(CHECKOUT, Path("new.jsonl").resolve()))
        add_file(LOGS / "agent.jsonl", Path("new.jsonl").read_text())


def record_library():
    write("traces", {path.name: saved.readings_of(path, saved.parsers_in(path)) for path in sorted(TRACES.iterdir())})
    write("formats", {path.name: saved.splits_by(path) for path in sorted(FORMATS.iterdir())})
    write("logs", {path.name: saved.responses_in(path) for path in sorted(LOGS.iterdir())})
    write("signatures", {name: library.signature_of(name) for name in library.SIGNATURES})
    write("calls", {call: library.result_of(call) for call in library.CALLS})


def record_commands():
    python = commands.installed_python()
    assert python, "Run `reasoning-playground engines install sglang` first."
    outcomes = {}
    with served.scripted_server() as server:
        for group in (commands.READING, commands.RUNNING, commands.CALLING, commands.INSTALLING):
            outcomes |= commands.outcomes_of(group, tiny_model("qwen3"), python, server.url)
    write("commands", outcomes)


PARTS = {
    "files": record_files,
    "library": record_library,
    "commands": record_commands,
    "flags": lambda: write("flags", {command: commands.flags_of(command, CHECKOUT) for command in commands.HELPED}),
    "routes": lambda: write("routes", observe_routes(CHECKOUT, tiny_model("qwen3"))),
}

assert CHECKOUT in Path(playground.__file__).parents
for part in sys.argv[2:] or PARTS:
    PARTS[part]()
