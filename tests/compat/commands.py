"""Command lines that between them use every command and flag, and what they give."""

import io
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from tests.compat.comparing import RELEASE, promised, shape
from tests.compat.library import CUT_OFF, OPENED, TEXT
from tests.support.vocabularies import tokenizer_folder

FILES = {
    "output.txt": TEXT,
    "opened.txt": "a</think>b",
    "two-blocks.txt": "<think>One.</think>A<think>Two.</think>B<|im_end|>",
    "prompt.txt": OPENED,
    "closed.txt": OPENED.removesuffix("<think>\n"),
    "log.jsonl": f"{CUT_OFF}\n{CUT_OFF}\n{{broken\n",
    "messages.json": '[{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]',
    "tools.json": '[{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]',
    "schema.json": '{"const": 4}',
    "rows.jsonl": '{"problem": "2+2?", "generations": ["<think>Easy.</think>Four.", "<think>Two and"]}\n' * 2,
    "request.json": '{"model": "listed", "messages": [{"role": "user", "content": "Hello"}]}',
}
_INPUTS = "--tokenizer ./qwen3 --prompt prompt.txt --thinking on"
_LANE = "--parser transformers:qwen3 --tokenizer ./qwen3 --prompt closed.txt --thinking on"
_CHAT = "--system Brief --messages messages.json --tools tools.json --prefill '<think>'"
ASK = "generate 'What is 2+2?' --model ./tiny --temperature 0"

# Each line, and how much of its JSON must stay. A line may need those before it in its group.
READING = {
    "parse output.txt": promised,
    "parse output.txt --json": promised,
    "parse - --parser qwen3 --json": promised,
    f"parse opened.txt --parser deepseek_r1 {_INPUTS} --json": promised,
    "parse opened.txt --parser qwen3 --thinking off --json": promised,
    "parse missing.txt": promised,
    "diagnose output.txt --parser none --engine sglang --json": promised,
    f"diagnose opened.txt --parser qwen3 {_INPUTS} --json": promised,
    "diagnose log.jsonl --json": promised,
    "compare output.txt --parser qwen3 --parser deepseek_r1 --json": promised,
    f"compare opened.txt --parser qwen3 --parser none {_INPUTS} --json": promised,
    f"sweep opened.txt --parser qwen3 {_INPUTS} --json": promised,
    f"sweep opened.txt --parser qwen3 --column 2 {_INPUTS} --json": promised,
    "parse output.txt --tools tools.json --json": promised,
    "diagnose output.txt --tools tools.json --json": promised,
    "diagnose rows.jsonl --json": promised,
    "compare output.txt --parser qwen3 --parser none --tools tools.json --json": promised,
    "sweep output.txt --parser qwen3 --tokenizer ./qwen3 --tools tools.json --baseline known.json --update": promised,
    "sweep output.txt --parser qwen3 --tokenizer ./qwen3 --tools tools.json --baseline known.json --json": promised,
    "deploy owner/name --dry-run --private --hardware zero-a10g --json": shape,
}
RUNNING = {
    "check ./tiny --trust-remote-code --json": promised,
    f"{ASK} --precision fp32 --trust-remote-code --parser qwen3 --out run.json --json": promised,
    f"{ASK} --thinking off --json": promised,
    f"{ASK} --max-new-tokens 3 --tokens --json": shape,
    f"{ASK} --top-p 0.9 --top-k 5 --min-p 0.1 --repetition-penalty 1 --presence-penalty 0 --seed 3 --json": promised,
    f"{ASK} --thinking-budget 3 --json": promised,
    f"{ASK} --thinking-budget 3 --budget-message Enough. --max-new-tokens 8 --json": promised,
    f"{ASK} --stop is --stop-scope answer --json": promised,
    f"{ASK} --stop-id 11 --json": promised,
    f"{ASK} --json-schema schema.json --enforce-from-start --json": shape,
    f"{ASK} {_CHAT} --show-prompt --json": promised,
    "generate - --model ./tiny --raw --show-prompt --json": promised,
    "generate --continue run.json --branch-at 3 --branch-id 151668 --max-new-tokens 4 --json": shape,
    "generate --continue run.json --branch-at 3 --branch-text so --show-prompt --json": promised,
    "generate Again --continue run.json --show-prompt --json": promised,
    "generate --continue call.json --model ./tiny --tool-result 4 --show-prompt --json": promised,
    f"{ASK} --samples 2 --out samples.json --json": promised,
    "parse samples.json --json": promised,
    "settle run.json --model ./tiny --precision fp32 --trust-remote-code --points 3 --out early.json --json": shape,
    "settle early.json --saved --json": shape,
    "settle samples.json --trace 2 --model ./tiny --points 2 --cue So --answer-tokens 4 --json": shape,
    f"settle opened.txt --model ./tiny --parser qwen3 {_INPUTS} --tools tools.json --points 2 --json": shape,
    "settle output.txt --model ./tiny --message Add --points 2 --json": shape,
    f"shrink two-blocks.txt {_LANE} --tools tools.json --json": shape,
    f"sweep two-blocks.txt {_LANE} --json": shape,
    f"shrink two-blocks.txt {_LANE} --column whole --out shrunk.json --test test_shrunk.py --json": shape,
    "conformance --parser transformers:qwen3 --variations 0 --seed 1 --out table.md --json": shape,
}
# URL stands for the server in served.py.
CALLING = {
    "probe request.json --url URL --key k --model listed --timeout 60 --tokenizer ./qwen3 --out ok.json --json": shape,
    "probe agent.jsonl --line 2 --url URL --json": shape,
}
# PYTHON stands for that of the installed SGLang.
INSTALLING = {
    "engines install sglang --python PYTHON --label mine --json": shape,
    "engines list --json": shape,
    "engines remove sglang@mine": shape,
}
HELPED = ["", "generate", "parse", "diagnose", "compare", "check", "sweep", "shrink", "conformance", "deploy"]
HELPED += ["settle", "probe", "record", "engines install", "engines list", "engines remove"]


@contextmanager
def workplace(model=None):
    """A current folder that holds what the lines name, and an empty cache of engines."""
    before = Path.cwd()
    links = {"qwen3": tokenizer_folder("qwen3"), "tiny": model, "call.json": RELEASE / "traces/tool-call.json"}
    links["agent.jsonl"] = RELEASE / "logs/agent.jsonl"
    with TemporaryDirectory() as folder, patch.dict(os.environ, XDG_CACHE_HOME=folder):
        for name, text in FILES.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        for name, target in links.items():
            if target:
                Path(folder, name).symlink_to(target)
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)


def run(line):
    """`python -m playground`, in this process, with TEXT as its input. Gives its exit code and its output."""
    out, stdin = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.TextIOWrapper(io.BytesIO(TEXT.encode()), "utf-8")
    arguments = ["reasoning-playground", *shlex.split(line)]
    with patch.multiple(sys, argv=arguments, stdin=stdin), redirect_stdout(out), redirect_stderr(io.StringIO()):
        try:
            runpy.run_module("playground", run_name="__main__")
        except SystemExit as stop:
            code = int(stop.code or 0)
    out.seek(0)
    return code, without_folder(out.read())


def without_folder(text):
    return text.replace(f"{Path.cwd()}/", "./")


def outcome_of(line, keep):
    before = set(os.listdir())
    code, out = run(line)
    written = {path.name: True for path in Path().iterdir() if path.is_file() and path.name not in before}
    return {"exit": code, "writes": written, "json": keep(json.loads(out)) if out and "--json" in line else None}


def outcomes_of(group, model=None, python="", url=""):
    outcomes = {}
    with workplace(model):
        for line, keep in group.items():
            outcomes[line] = outcome_of(line.replace("PYTHON", python).replace("URL", url), keep)
    return outcomes


def installed_python():
    listed = re.search(r"(?m)^SGLang \S+ +(.+python)$", run("engines list")[1])
    return listed and listed[1]


def flags_of(command, checkout):
    """From --help, which has a flag on each row of a wide terminal."""
    wide = os.environ | {"TERMINAL_WIDTH": "400", "COLUMNS": "400", "NO_COLOR": "1", "TERM": "dumb"}
    arguments = [sys.executable, "-m", "playground", *command.split(), "--help"]
    text = subprocess.run(arguments, cwd=checkout, env=wide, capture_output=True, text=True, check=True).stdout
    flags = {}
    for required, flag, rest in re.findall(r"(?m)^\W*?(\*)? +(--[\w-]+)(.*)", text):
        choices = re.match(r" +[<\[](\w+(?:\|\w+)+)[>\]]", rest)
        flags[flag] = dict(re.findall(r"\[(env var|default): ([^\]]+)\]", rest)) | {
            "required": bool(required),
            "choices": dict.fromkeys(choices[1].split("|") if choices else (), True),
        }
    return flags
