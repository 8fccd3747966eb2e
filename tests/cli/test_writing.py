"""No command loses what a file held, or what it had made when it was ended. Nor does it fetch what its input names."""

import io
import json
import os
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from itertools import product
from pathlib import Path
from random import Random

import httpx
import psutil
import pytest

from playground import read_trace
from playground.cli import main
from playground.generation.run import Run
from playground.settling.run import SettleRun
from tests.support.conformance_cases import trace_of
from tests.support.mock_hub import mock_hub
from tests.support.mock_server import mock_server
from tests.support.recording import recording
from tests.support.responses import chat, jsonl
from tests.support.running import runtime_for
from tests.support.tiny_models import QUESTION, tiny_model
from tests.support.traces import changed

THOUGHT = "<think>\nOne. Two. Three. Four. Five.\n</think>\n\nThe answer is 4."
REQUEST = {"model": "m", "messages": [{"role": "user", "content": QUESTION}]}
REPLY = chat({"reasoning": "So.", "content": "4"})
LOCAL = "--model MODEL --precision fp32"
SETTLE = f"settle settled.json {LOCAL} --answer-tokens 2"
SHRINK = "shrink faulty.json --parser transformers:qwen3 --column whole"
KILL = "SIGKILL"  # no code runs after it, so what it leaves is what the disk holds at that moment


def run(line, **names):
    out, err = io.StringIO(), io.StringIO()
    with pytest.raises(SystemExit) as stop, redirect_stdout(out), redirect_stderr(err):
        main([names.get(word, word) for word in line.split()])
    return stop.value.code or 0, out.getvalue(), err.getvalue()


@pytest.fixture(scope="module")
def names():
    model = tiny_model("qwen3")
    with (
        pytest.MonkeyPatch.context() as patch,
        mock_server(lambda _: (200, [json.dumps(REPLY)]), "other", is_stream=False) as server,
    ):
        patch.setattr("playground.generation.runtime.Runtime", lambda *_, **__: runtime_for(model))
        earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
        yield {"MODEL": model, "URL": server.url, "QUESTION": QUESTION}
        signal.signal(signal.SIGINT, earlier)


@pytest.fixture(scope="module")
def originals(names, tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    (folder / "paste.txt").write_text(THOUGHT)
    (folder / "rows.jsonl").write_text(jsonl(*[{"question": QUESTION, "response": THOUGHT}] * 3))
    (folder / "log.jsonl").write_text(jsonl(*[{"request": REQUEST, "response": REPLY}] * 3))
    (folder / "request.json").write_text(json.dumps(REQUEST))
    (folder / "tools.json").write_text('[{"name": "add"}]')
    (folder / "table.md").write_text("An earlier table.")
    trace_of("qwen3-second-block-in-answer").save(folder / "faulty.json")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run(f"settle paste.txt --message QUESTION {LOCAL} --answer-tokens 2 --out settled.json", **names)
        run(f"generate QUESTION {LOCAL} --max-new-tokens 3 --out run.json", **names)
        run("sweep faulty.json --parser transformers:qwen3 --baseline baseline.json --update")
    assert len(read_trace(folder / "settled.json").settling.answers) == 5
    return files_in(folder)


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    restore(originals)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def restore(files):
    for path in Path().iterdir():
        path.unlink()
    for name, data in files.items():
        Path(name).write_bytes(data)


def contents(data):
    """Each output of a trace file, and each early answer."""
    found = set()
    for trace in read_trace(data.decode()).family:
        found.add(trace.text or trace.server.content)
        if trace.settling:
            found |= {(trace.text, trace.settling.cue, early.token, early.answer) for early in trace.settling.answers}
    return found


class Killer:
    """Counts the calls that the commands and the file writer make, and sends a real signal at one of them."""

    def __init__(self, how=None, at=None):
        self.how, self.at = how, at
        self.calls = 0
        self.left = None  # the files at that moment
        self.tokens = self.answers = 0  # what had been made by then
        self._run = None

    def __call__(self, frame, event, _):
        code = frame.f_code
        if code is Run.__next__.__code__:
            self._run = frame.f_locals["self"]
        if event not in ("call", "c_call") or not code.co_filename.endswith(WATCHED):
            return
        self.calls += 1
        if self.calls != self.at:
            return
        self.left = files_in(Path())
        if isinstance(self._run, SettleRun):
            self.answers = len(self._run.settling.answers)
        elif self._run:
            self.tokens = self._run.written
        if self.how != KILL:
            signal.raise_signal(getattr(signal, self.how))

    def run(self, line, names):
        sys.setprofile(self)
        try:
            return run(line, **names)[0]
        finally:
            sys.setprofile(None)


WRITERS = {
    f"generate --continue run.json {LOCAL} --max-new-tokens 4 --out": "run.json",
    f"{SETTLE} --out": "settled.json",
    f"{SETTLE} --cue So --out": "settled.json",
    f"{SHRINK} --out": "faulty.json",
    f"{SHRINK} --test": "table.md",
    "probe request.json --url URL --out": "run.json",
    "conformance --parser transformers:qwen3 --variations 0 --out": "table.md",
    "sweep faulty.json --parser transformers:qwen3 --update --baseline": "baseline.json",
}
_MODULES = ("generate", "streaming", "settle", "shrink", "probe", "conformance", "sweep", "destination")
WATCHED = tuple(os.path.join(*parts) for parts in [("playground", "files.py"), *(("cli", f"{m}.py") for m in _MODULES)])


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGHUP")
@pytest.mark.parametrize("start", WRITERS)
def test_a_command_that_is_killed_at_any_moment_loses_nothing(names, originals, start):
    name = WRITERS[start]
    line = f"{start} {name}"
    is_input = name in start
    whole = Killer()
    assert whole.run(line, names) == 0
    finished = Path(name).read_bytes()

    random = Random(line)
    for how, is_late in product(["SIGTERM", "SIGINT", "SIGHUP", KILL], [False, True]):
        restore(originals)
        first = max(whole.calls - 40, 1) if is_late else whole.calls // 4  # the file is written last
        killer = Killer(how, random.randint(first, whole.calls))
        code = killer.run(line, names)
        left = killer.left if how == KILL and killer.left else files_in(Path())
        assert all(left[other] == data for other, data in originals.items() if other != name)
        if how != KILL and killer.left:
            assert code == 128 + getattr(signal, how) or how == "SIGINT"
            assert left.keys() == originals.keys()
        if not start.endswith("--out") or name == "table.md":
            assert left[name] in (originals[name], finished)
            continue
        kept = contents(left[name])
        assert not is_input or kept >= contents(originals[name])
        if how != KILL and killer.tokens:
            assert len(read_trace(Path(name)).tokens) >= 3 + killer.tokens
        if name == "settled.json":
            assert len(read_trace(left[name].decode()).settling.answers) == 5
            cued = [each for each in kept if isinstance(each, tuple) and each[1] == "So"]
            assert how == KILL or "--cue" not in start or len(cued) >= killer.answers


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_record_that_is_killed_leaves_the_earlier_lines_and_each_that_it_reported(names, originals, end):
    log = Path("log.jsonl").absolute()
    with recording(names["URL"], log, "--json") as recorded:
        httpx.post(f"{recorded.root}/v1/chat/completions", json=REQUEST, trust_env=False)
        assert recorded.report()["line"] == 4
        workers = psutil.Process(recorded.process.pid).children()
        getattr(recorded.process, end)()
        recorded.process.wait()
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            worker.kill()
    assert log.read_bytes().startswith(originals["log.jsonl"]) and len(recorded.rows()) == 4


@pytest.mark.parametrize(
    "line",
    [
        f"settle rows.jsonl {LOCAL} --out rows.jsonl",
        f"settle paste.txt --message Hi {LOCAL} --out ./paste.txt",
        f"settle rows.jsonl {LOCAL} --out link",
        f"settle settled.json --prompt paste.txt {LOCAL} --out paste.txt",
        f"generate Hi --tools tools.json {LOCAL} --out tools.json",
        "probe log.jsonl --url URL --out log.jsonl",
        f"{SHRINK} --test faulty.json",
        f"{SHRINK} --out both --test both",
    ],
)
def test_an_input_that_the_result_cannot_hold_is_refused_before_any_work(names, originals, line):
    os.link("rows.jsonl", "link")
    code, out, err = run(line, **names)
    assert (code, out, err.count("\n")) == (2, "", 1) and "would replace" in err
    assert files_in(Path()) == originals | {"link": originals["rows.jsonl"]}


def test_an_input_is_known_through_a_pipe(names, originals, monkeypatch):
    read, write = os.pipe()
    os.write(write, originals["rows.jsonl"])
    os.close(write)
    with open(read) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert "would replace" in run(f"settle - {LOCAL} --out rows.jsonl", **names)[2]
    assert files_in(Path()) == originals


def test_new_early_answers_lead_and_the_old_stay_in_the_set_once(names):
    for _ in range(2):
        assert run(f"{SETTLE} --points 2 --out settled.json", **names)[0] == 0
        trace = read_trace(Path("settled.json"))
        assert len(trace.settling.answers) == 2
        assert [len(each.settling.answers) for each in trace.family if each.settling] == [5, 2]


def test_an_interrupted_settle_spares_fuller_answers_in_another_file_too(names, monkeypatch):
    advance = SettleRun.__next__

    def interrupted(run):
        if run.settling.answers:
            raise KeyboardInterrupt
        return advance(run)

    monkeypatch.setattr(SettleRun, "__next__", interrupted)
    code, _, err = run(
        f"settle paste.txt --message QUESTION --cue So {LOCAL} --answer-tokens 2 --out settled.json", **names
    )
    trace = read_trace(Path("settled.json"))
    assert (code, len(trace.settling.answers), trace.family[2].settling.cue) == (130, 5, "So")
    assert "its trace 3" in err


@pytest.mark.parametrize(
    "line", ["settle named.json --answer-tokens 1", "generate --continue named.json --max-new-tokens 1"]
)
def test_a_model_that_only_the_input_names_is_not_downloaded_unasked(names, line, tmp_path_factory, monkeypatch):
    model = f"mock/{line.split()[0]}"
    run(f"generate QUESTION {LOCAL} --temperature 0 --max-new-tokens 20 --out run.json", **names)
    changed(read_trace(Path("run.json")), model=model).save("named.json")
    monkeypatch.setattr("playground.generation.runtime.Runtime", lambda *_, **__: runtime_for(model))
    with mock_hub(tmp_path_factory.mktemp("cache")) as hub:
        hub.models[model] = names["MODEL"]
        code, _, err = run(line)
        assert (code, hub.fetched) == (2, []) and f"{model}, which is a download of" in err and "--model" in err
        assert run(f"{line} --model {model} --precision fp32")[0] == 0
        assert "model.safetensors" in hub.fetched
        assert run(f"{line} --precision fp32")[0] == 0
