"""Record what release 0.1.0 gives and saves, by running it: python -m tests.compat.record CHECKOUT [PART...]

CHECKOUT holds commit df9550c. The parts are those of `PARTS`; by default, all but `files`, which saves the traces
and formats anew. Record again only to add cases; what is already recorded is a promise.
"""

# ruff: noqa: E402 (the release must be on the path before it is imported)
import json
import sys
from dataclasses import fields
from pathlib import Path

CHECKOUT = Path(sys.argv[1]).resolve()
sys.path.insert(0, str(CHECKOUT))

import playground
from playground import read_trace
from playground.parsing import custom, format, registry
from playground.trace import record, server
from tests.compat import commands, library, saved
from tests.compat.comparing import RELEASE, recorded
from tests.compat.routes import observe_routes
from tests.support.tiny_models import tiny_model

TRACES, FORMATS = RELEASE / "traces", RELEASE / "formats"


def write(name, data):
    """One case to a line. A case that is already recorded stays, since it may have been corrected."""
    data |= recorded(name) if (RELEASE / f"{name}.json").exists() else {}
    lines = (f"{json.dumps(case)}: {json.dumps(result)}" for case, result in data.items())
    (RELEASE / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def save_formats():
    """As the page's Save file does."""
    drafts = [(CHECKOUT / "tests/cases" / name).read_text() for name in ("format-v1.json", "format-v1-messages.json")]
    drafts += ['{"name": "strict", "extends": "qwen3_strict"}', '{"name": "exact", "extends": "gpt_oss_exact"}']
    for draft in map(custom.format_from_json, drafts):
        (FORMATS / f"{draft.name}.json").write_text(custom.format_to_json(draft), encoding="utf-8")


def events(*chunks):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)


def delta(token_id, **parts):
    scored = {"token": f"token_id:{token_id}", "logprob": -0.5}
    logprobs = {"content": [scored | {"top_logprobs": [scored, {"token": "token_id:11", "logprob": -2}]}]}
    return {"model": "served", "choices": [{"index": 0, "delta": parts, "token_ids": [token_id], "logprobs": logprobs}]}


def save_pastes():
    call = {"index": 0, "function": {"name": "add", "arguments": "{}"}}
    stream = [
        delta(39, reasoning="H") | {"prompt_token_ids": [5, 6]},
        delta(19, content="4"),
        delta(90, tool_calls=[call]),
    ]
    message = {"content": "<think>a</think>b", "reasoning_content": None}
    stopped = {"finish_reason": "stop", "stop_reason": 7}
    pastes = {
        "stream": events(*stream, {"error": {"message": "The engine died."}}),
        "choices": json.dumps({"choices": [{"index": n, "message": message} | stopped for n in (0, 1)]}),
        "completion": json.dumps({"object": "text_completion", "choices": [{"text": "a</think>b"}]}),
        "ids": "[5, 6, 7]",
        "text": "<think>Half a pair: \ud83d</think>b",
    }
    for name, paste in pastes.items():
        read_trace(paste).save(TRACES / f"{name}.json")
    read_trace(library.TEXT, library.OPENED, "./qwen3").save("retokenised.json")
    keep("retokenised.json")
    read_trace(CHECKOUT / "assets/examples/3-classic-failures/09-multi-token-markers.json").save(TRACES / "lanes.json")


def save_runs():
    steering = "--system Brief --tools tools.json --thinking on --thinking-budget 2 --json-schema schema.json"
    call = """--branch-text '<think>a</think><tool_call>{"name": "add"}</tool_call>'"""
    Path("call-format.json").write_text('{"name": "mine", "extends": "qwen3"}')
    for line in [
        f"{commands.ASK} {steering} --seed 1 --prefill '<think>' --parser call-format.json --out set.json",
        "generate --continue set.json --branch-at 1 --branch-text ' 🫠' --max-new-tokens 6 --out set.json",
        "generate Again --continue set.json --stop , --out set.json",
        f"{commands.ASK} --seed 1 --max-new-tokens 1 --out tool-call.json",
        f"generate --continue tool-call.json --branch-at 0 {call} --max-new-tokens 14 --out tool-call.json",
    ]:
        assert commands.run(line)[0] == 0, line
    keep("set.json")
    keep("tool-call.json")


def keep(name):
    (TRACES / name).write_text(commands.without_folder(Path(name).read_text()))


def keys_in(data):
    if isinstance(data, dict):
        return set(data).union(*map(keys_in, data.values()))
    return set().union(*map(keys_in, data)) if isinstance(data, list) else set()


def check_every_field_is_used():
    traces = [trace for path in TRACES.iterdir() for trace in json.loads(path.read_bytes())["traces"]]
    replies = [trace["server"] for trace in traces if "server" in trace]
    for kind, found in {
        record.Trace: traces,
        record.Token: [token for trace in traces for token in trace.get("tokens", ())],
        server.ServerReply: replies,
        server.Chunk: [chunk for reply in replies for chunk in reply.get("chunks", ())],
        server.Score: [score for reply in replies for score in reply.get("scores", ())],
    }.items():
        unused = {field.name for field in fields(kind)}.difference(*found)
        assert not unused, (kind, unused)
    known = {
        name
        for kind in (format.Format, format.Messages, format.Switch, format.ToolMarkers)
        for name in kind.model_fields
    }
    unused = (
        known - set(registry.ENGINE_FIELDS) - keys_in([json.loads(path.read_bytes()) for path in FORMATS.iterdir()])
    )
    assert not unused, unused


def record_files():
    for folder in (TRACES, FORMATS):
        folder.mkdir(parents=True, exist_ok=True)
    with commands.workplace(tiny_model("qwen3")):
        save_formats()
        save_pastes()
        save_runs()
    check_every_field_is_used()


def record_library():
    write("traces", {path.name: saved.readings_of(path, saved.parsers_in(path)) for path in sorted(TRACES.iterdir())})
    write("formats", {path.name: saved.splits_by(path) for path in sorted(FORMATS.iterdir())})
    write("signatures", {name: library.signature_of(name) for name in library.SIGNATURES})
    write("calls", {call: library.result_of(call) for call in library.CALLS})


def record_commands():
    python, outcomes = commands.installed_python(), {}
    assert python, "Run `reasoning-playground engines install sglang` first."
    for group in (commands.READING, commands.RUNNING, commands.INSTALLING):
        with commands.workplace(tiny_model("qwen3")):
            for line, keep in group.items():
                outcomes[line] = commands.outcome_of(line.replace("PYTHON", python), keep)
    write("commands", outcomes)


PARTS = {
    "files": record_files,
    "library": record_library,
    "commands": record_commands,
    "flags": lambda: write("flags", {command: commands.flags_of(command, CHECKOUT) for command in commands.HELPED}),
    "routes": lambda: write("routes", observe_routes(CHECKOUT, tiny_model("qwen3"))),
}

assert CHECKOUT in Path(playground.__file__).parents
for part in sys.argv[2:] or [part for part in PARTS if part != "files"]:
    PARTS[part]()
