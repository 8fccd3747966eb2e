"""Runs on one's own machine are on disk as they go."""

import json
import stat
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground.generation.run import Grown
from playground.service.actions import Actions
from playground.service.backend import Backend
from playground.service.forms import BranchForm, ContinueForm, GenerateForm, ReplyForm
from playground.service.options import Options
from playground.service.settling import SettleForm, settle
from playground.service.visitor import saved_runs
from playground.sources.server.live import ServerRequest
from playground.trace import Token, TraceBuilder
from playground.trace.file import dump_trace
from playground.trace.journal import Journal, replay
from tests.app.test_generating import RAMBLE, stream_of
from tests.support.mock_server import mock_server
from tests.support.responses import chunk, sse
from tests.support.running import runtime_for
from tests.support.tiny_models import QUESTION, tiny_model
from tests.support.traces import changed, trace_with


class Tab:
    """Each has an app of its own, as after a restart."""

    def __init__(self, folder, browser="a", **options):
        self.backend = Backend(Options(runs_folder=folder, listed_models=(tiny_model("qwen3"),), **options))
        self.backend.runtime = runtime_for(tiny_model("qwen3"))
        self.visitor = self.backend.visitors[f"{browser}.{'k' * 16}"]

    def do(self, action, **details):
        return Actions(self.visitor, self.backend).perform(action, details)

    def stream(self, kind, begin):
        list(self.visitor.stream(kind, begin))
        return self.visitor.screen.trace

    def press(self, form=GenerateForm, each_step=lambda: None, **fields):
        def begin(activity):
            for event in stream_of(self.backend, self.visitor, form, activity, **RAMBLE | fields):
                yield event
                if isinstance(event, Grown):
                    each_step()

        return self.stream("model", begin)

    def open_latest(self):
        self.do("open_run", name=self.do("recent_runs")[0]["name"])
        return self.visitor.screen.trace

    @property
    def notice(self):
        return self.visitor.screen.data.values.get("notice")


@pytest.fixture
def tab(tmp_path, monkeypatch):
    monkeypatch.setattr(saved_runs, "_SAVE_SECONDS", 0)
    return partial(Tab, tmp_path / "runs")


def test_samples_branches_turns_and_early_answers_are_one_run_that_opens_whole(tab, tmp_path):
    first = tab()
    first.press(samples="2", max_new_tokens="5")
    first.press(ContinueForm, max_new_tokens="3")
    first.press(BranchForm, index=2, max_new_tokens="3")
    trace = first.press(ReplyForm, temperature="0", max_new_tokens="8")
    first.stream("settle", partial(settle, first.backend, first.visitor, SettleForm()))
    assert trace.settling.answers and len(trace.family) == 4 and first.notice is None

    later = tab()
    [run] = later.do("recent_runs")
    assert run["title"] == QUESTION
    assert json.loads(dump_trace(later.open_latest())) == json.loads(dump_trace(trace))
    [file] = (tmp_path / "runs").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_crash_at_any_byte_leaves_a_stopped_run_that_goes_on_as_if_it_had_not_stopped(tab, tmp_path):
    whole = tab().press(max_new_tokens="12")
    [file] = (tmp_path / "runs").iterdir()
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(lines[:6]) + lines[6][:40])

    later = tab()
    trace = later.open_latest()
    assert (trace.ending.finish_reason, trace.output_ids) == ("stopped", whole.output_ids[:5])
    later.press(ContinueForm, max_new_tokens="7")
    assert tab().open_latest().output_ids == whole.output_ids


def test_two_tabs_that_go_on_with_one_run_both_keep_theirs(tab):
    tab().press(max_new_tokens="3")
    tabs = [tab(), tab()]
    for each in tabs:
        each.open_latest()
    tabs[0].press(ContinueForm, max_new_tokens="1")
    assert len(tab().do("recent_runs")) == 1
    tabs[1].press(ContinueForm, max_new_tokens="2")
    runs = tab().visitor.saved_runs
    assert sorted(len(runs.open(run["name"]).tokens) for run in runs.recent()) == [4, 5]


def test_a_servers_reply_is_kept_without_its_address_or_key(tab, tmp_path):
    first = tab()
    pieces = [sse(chunk({"reasoning": text}), done=False) for text in ("So", " far")]
    with mock_server(lambda _: (200, [*pieces, sse(chunk({"content": "Yes."}, "stop"))]), owner="other") as server:
        request = ServerRequest(server.url, "sk-0123456789", None, [{"role": "user", "content": "Prime?"}], {})
        trace = first.stream("server", lambda _: first.backend.ask_server(request, None))
    assert trace.server.content == "Yes."
    assert json.loads(dump_trace(tab().open_latest())) == json.loads(dump_trace(trace))
    [file] = (tmp_path / "runs").iterdir()
    assert "sk-0123" not in file.read_text() and "127.0.0.1" not in file.read_text()


def test_a_run_that_is_deleted_as_it_goes_stays_deleted(tab, tmp_path):
    first = tab()
    steps = iter(range(9))
    first.press(max_new_tokens="6", each_step=lambda: next(steps) == 2 and first.do("delete_run", name=None))
    assert (list((tmp_path / "runs").iterdir()), first.notice) == ([], None)


def test_a_disk_that_cannot_be_written_is_told_of_and_the_run_goes_on(tab, tmp_path):
    (tmp_path / "runs").touch()
    first = tab()
    assert len(first.press(max_new_tokens="4").tokens) == 4
    assert "cannot be kept on disk" in first.notice


def test_public_mode_keeps_and_lists_nothing(tab, tmp_path):
    tab().press(max_new_tokens="1")
    [file] = (tmp_path / "runs").iterdir()
    stranger = tab(force_public=True)
    stranger.backend.runtime = Backend(Options()).runtime
    assert len(stranger.press(max_new_tokens="2").tokens) == 2
    stranger.do("delete_run", name=None)
    assert (stranger.do("recent_runs"), list((tmp_path / "runs").iterdir())) == ([], [file])
    with pytest.raises(ValueError, match="keeps no runs"):
        stranger.do("open_run", name=file.stem)


def test_behind_a_login_a_run_belongs_to_one_name_in_one_browser(tab):
    login = "guest", "word"
    tab("a", login=login).press(max_new_tokens="1")
    [run] = tab("a", login=login).do("recent_runs")
    for other in tab("b", login=login), tab("a", login=("other", "word")), tab("a"):
        other.do("delete_run", name=None)
        assert other.do("recent_runs") == []
        for name in run["name"], f"../{run['name']}":
            with pytest.raises(ValueError):
                other.do("open_run", name=name)
    assert tab("a", login=login).do("recent_runs") == [run]


def test_a_damaged_file_is_named_and_can_be_deleted(tab, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / f"{'0' * 16}.run").write_bytes(b"\xff\n[1]\n")
    later = tab()
    with pytest.raises(ValueError, match="damaged"):
        later.open_latest()
    later.do("delete_run", name="0" * 16)
    assert later.do("recent_runs") == []


def test_a_journal_holds_each_token_once_however_often_it_is_written():
    def size(tokens, samples):
        prompt = [Token(1, "p", "p")] * 200
        first, *others = [trace_with(prompt="p" * 200, prompt_tokens=list(prompt), tokens=[]) for _ in range(samples)]
        first.trace_set.add(*others)
        journal = Journal()
        total = 0
        for number in range(tokens):
            first.tokens.append(Token(number % 10, "a", "a"))
            total += len(journal.next_line(first))
        return total

    assert size(800, 1) - size(400, 1) < 2.1 * (size(400, 1) - size(200, 1))
    assert size(1, 20) < 1.5 * size(1, 1)


_TEXTS = st.text("ab\n\u2028\ud800é", max_size=4)
_EDITS = st.tuples(st.sampled_from(["add", "cut", "note", "settings", "branch"]), st.integers(0, 9), _TEXTS)


@given(st.lists(_EDITS, max_size=12))
def test_a_journal_replays_to_the_set_whatever_was_done_to_it(edits):
    root = trace_with(tokens=[])
    journal = Journal()
    lines = [journal.next_line(root)]
    for kind, number, text in edits:
        trace = root.family[number % len(root.family)]
        if kind == "add":
            trace.tokens.append(Token(number, text, text))
        elif kind == "cut":
            TraceBuilder(trace).set_output(tokens=[Token(number, text, text), *trace.tokens[1:-1]])
        elif kind == "note":
            TraceBuilder(trace).describe(note=text or None)
        elif kind == "settings":
            trace.request.settings.setdefault("stop", []).append(text)
        else:
            root.trace_set.add(changed(trace, tokens=trace.tokens[:number], settings={}), parent=trace, fork=0)
        lines.append(journal.next_line(root))
        assert replay(lines).family == root.family


def test_a_journal_of_version_7_opens():
    changes = [
        ["new", None],
        ["set", [0, "untokenised_text"], "He"],
        ["new", 0],
        ["cut", [1, "untokenised_text"], 1, "i"],
    ]
    trace = replay([json.dumps({"version": 7, "selected": 1, "changes": changes}).encode() + b"\n"])
    assert [each.text for each in trace.family] == ["He", "Hi"]


def test_a_gold_answer_that_is_given_after_a_run_is_kept_with_it(tab):
    first = tab()
    first.press(samples="2", max_new_tokens="5")
    first.do("give_gold", gold="42")
    assert [trace.gold for trace in tab().open_latest().family] == ["42", "42"]
