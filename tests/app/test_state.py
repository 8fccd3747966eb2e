"""The page's state: a trace is never changed by looking at it, and nothing hidden changes what is shown."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playground import limits, parse, read_trace
from playground.service.actions import Actions
from playground.service.backend import Backend
from playground.service.forms import GenerateForm, PasteForm, ServerForm, read_form
from playground.service.options import Options
from playground.service.paste import change_details, open_paste
from playground.service.public.policy import Policy
from playground.service.visitor.activity import replay
from playground.service.visitor.visitor import Visitor
from playground.trace import Trace
from playground.trace.file import dump_trace
from playground.view.examples import example_groups
from tests.support.cases import ROOT, load_cases
from tests.support.examples import short_example
from tests.support.tiny_models import QUESTION, tiny_model
from tests.support.traces import trace_with
from tests.support.vocabularies import tokenizer_folder

PASTES = {case["id"]: case["text"] for case in load_cases("pastes.jsonl")}
RESPONSE = PASTES["vllm-chat-json-in-reasoning"]
BRANCHED = ROOT / "tests" / "cases" / "trace-v2.json"
OPEN_PROMPT = "<|im_start|>assistant\n<think>\n"


def format_file(name, opener="[[", closer="]]"):
    return json.dumps({"name": name, "openers": [opener], "closers": [closer]})


def carrying(name, opener, closer):
    formats = [json.loads(format_file(name, opener, closer))]
    return dump_trace(trace_with(untokenised_text=f"{opener}a{closer}b", parser=name, formats=formats))


class Page:
    """One visitor, doing what the page's controls do."""

    def __init__(self):
        self.backend, self.visitor, self.replays = Backend(Options()), Visitor(), []
        self.visitor.show(short_example())

    def do(self, action, **details):
        return Actions(self.visitor, self.backend).perform(action, details)

    def paste(self, text="", **fields):
        open_paste(self.backend.policy, self.visitor, PasteForm(text=text, **fields))

    def set(self, **fields):
        change_details(self.backend.policy, self.visitor, PasteForm(**fields))

    def add(self, parser):
        self.do("choose", parsers=[*self.lanes, parser])

    def type(self, text):
        editor = self.shown.get("editor")
        return editor and self.do("type_format", text=text, edition=editor["edition"])["fault"]

    def replay(self):
        """Returns once the replay is on screen, and leaves it going."""
        trace = self.visitor.screen.trace
        self.replays.append(self.visitor.stream("replay", lambda activity: replay(trace, activity)))
        any(self.visitor.screen.view.replayed for _ in self.replays[-1])

    def close(self):
        for updates in self.replays:
            updates.close()

    def run(self):
        job = read_form(GenerateForm, {"model": tiny_model("qwen3"), "message": QUESTION, "max_new_tokens": "3"}).job
        begin = lambda activity: self.backend.generate(job(Trace()), activity, self.visitor)  # noqa: E731
        list(self.visitor.stream("model", begin))

    @property
    def shown(self):
        (patch,) = self.visitor.since(None, 0)["patches"]
        lists = {name: rows for name, _, rows in patch["splices"] if name != "prompt"}
        return patch["values"] | lists | {"answer": "".join(block.text for block in lists["answer"])}

    @property
    def lanes(self):
        return [lane["name"] for lane in self.shown["lanes"]]

    @property
    def saved(self):
        return json.loads(self.do("trace_file"))


@pytest.fixture
def page():
    with closing(Page()) as page:
        yield page


def test_a_download_during_a_replay_or_after_its_stop_holds_the_whole_set(page):
    trace = page.visitor.screen.trace
    trace.trace_set.add(trace_with(tokens=trace.tokens[:3]), parent=trace, fork=2)
    whole = page.saved
    page.replay()
    assert len(page.shown["cells"]) < len(trace.tokens)
    assert page.saved == whole
    page.do("stop")
    assert (len(page.shown["cells"]), page.shown["running"]) == (len(trace.tokens), False)
    assert page.saved == whole


def test_what_changes_during_a_replay_is_kept_at_its_end(page):
    page.paste("<think>" + "a " * 12 + "</think>b", tokenizer=tokenizer_folder("qwen3"))
    page.replay()
    page.add("deepseek_r1")
    page.do("new_format")
    assert page.type(format_file("mine")) is None
    list(page.replays[0])
    assert (page.lanes, page.shown["answer"]) == (["qwen3", "deepseek_r1", "mine"], "b")


def test_a_replay_fills_the_panes_where_no_lane_can_follow_it(page):
    page.do("choose", parsers=["native"])
    page.replay()
    next(update for update in page.replays[0] if page.shown["reasoning"])
    assert page.shown["running"]
    assert page.shown["answer"] == ""


@pytest.mark.parametrize("as_file", [True, False])
@pytest.mark.parametrize("prompt", [None, "Its own"])
def test_fields_left_from_a_paste_leave_a_saved_trace_as_saved(page, tmp_path, as_file, prompt):
    read_trace("a</think>b", prompt).save(path := tmp_path / "trace.json")
    left = {"prompt": OPEN_PROMPT, "tokenizer": tokenizer_folder("qwen3"), "thinking": False}
    page.paste("first", **left)
    page.paste(file=str(path), **left) if as_file else page.paste(path.read_text(), **left)
    page.set(**left)  # as a reload does
    page.set(**left, engine="vllm")
    assert dump_trace(page.visitor.screen.trace) == path.read_text()
    assert (page.shown["given"], page.shown["engine"]) == ([], "vllm")
    page.set(prompt="Typed now")
    assert (page.shown["prompt"]["text"], page.shown["given"]) == ("Typed now", ["with your prompt"])


def test_fields_that_apply_to_a_paste_are_named_above_it(page):
    page.paste("a</think>b", prompt=OPEN_PROMPT, tokenizer=tokenizer_folder("qwen3"), thinking=True)
    assert [label.split()[0] for label in page.shown["given"]] == ["with", "tokenizer", "thinking"]
    page.visitor.show(short_example())
    assert page.shown["given"] == []


def test_the_fields_that_were_sent_last_apply_in_whichever_order_they_arrive(page):
    page.set(prompt=OPEN_PROMPT, sent_at=2)
    page.paste("a</think>b", sent_at=1)
    assert page.shown["prompt"]["text"] == OPEN_PROMPT
    page.paste("c</think>d", prompt="Last", sent_at=4)
    page.set(prompt="Earlier", sent_at=3)
    assert page.shown["prompt"]["text"] == "Last"


def test_a_slow_reading_does_not_replace_a_later_paste(page, monkeypatch):
    loading, loaded = threading.Event(), threading.Event()

    def slow_tokenizer(name):
        if name:
            loading.set()
            loaded.wait(0.5)
        return name or None

    monkeypatch.setattr(page.backend.policy, "tokenizer", slow_tokenizer)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(page.paste, "first", tokenizer=tokenizer_folder("qwen3"))
        assert loading.wait(30)
        page.paste("second")
        loaded.set()
        first.result()
    assert page.shown["answer"] == "second"


def test_a_prompt_typed_for_several_choices_applies_to_the_one_on_screen(page):
    page.paste(json.dumps({"choices": [{"text": f"a</think>{answer}"} for answer in "bc"]}))
    page.do("show_member", index=1)
    page.set(prompt=OPEN_PROMPT)
    assert (page.shown["answer"], page.shown["prompt"]["text"]) == ("c", OPEN_PROMPT)


@pytest.mark.parametrize("name", [name for name, text in PASTES.items() if '"message"' in text or '"delta"' in text])
def test_a_parser_added_earlier_changes_nothing_of_a_servers_response(page, name):
    page.paste(PASTES[name])
    lanes, findings = page.lanes, page.shown["findings"]
    page.paste("<think>a</think>b")
    page.add("openai_gptoss")
    page.paste(PASTES[name])
    assert "native" in lanes
    assert (page.lanes, page.shown["findings"]) == (lanes, findings)


def test_the_findings_are_those_of_the_lane_that_leads(page):
    page.paste(RESPONSE)
    findings = page.shown["findings"]
    page.add("openai_gptoss")
    assert (page.lanes, page.shown["findings"]) == (["native", "openai_gptoss"], findings)
    assert all(finding["fix"] in page.do("exported", kind="markdown", include_prompt=True) for finding in findings)


def test_a_format_outlasts_a_new_name_and_another_format(page):
    page.do("new_format")
    page.type(format_file("plan"))
    for name in ("pla", "p", "second"):
        assert page.type(format_file(name)) is None
    page.type(format_file("second", "((", "))"))
    assert "another format is called plan" in page.type(format_file("plan", "((", "))"))
    page.do("new_format", text=format_file("plan", "{{", "}}"))
    assert page.lanes == ["qwen3", "plan", "second", "plan_2"]
    saved = read_trace(page.do("trace_file"))
    assert [data["openers"] for data in saved.provenance.formats] == [["[["], ["(("], ["{{"]]

    page.do("choose", parsers=["qwen3"])
    page.paste("((a))b")
    page.do("choose", parsers=["second"])
    assert page.shown["answer"] == "b"
    page.do("edit_format", name="second")
    page.do("delete_format")
    assert (page.shown["formats"], page.lanes) == (["plan", "plan_2"], ["none"])


def test_a_format_is_kept_though_no_lane_is_free(page):
    page.do("choose", parsers=[group["names"][0] for group in page.do("parser_groups")[: limits.LANES]])
    page.do("new_format", text=format_file("mine"))
    assert (page.shown["formats"], page.shown["editor"]["name"]) == (["mine"], "mine")
    assert "mine" not in page.lanes


def test_a_trace_that_carries_the_same_name_keeps_its_format_and_the_visitor_theirs(page):
    page.do("new_format")
    page.type(format_file("my_format"))
    page.paste(carrying("my_format", "((", "))"))
    shown = page.shown
    assert (page.lanes, shown["answer"]) == (["my_format", "my_format_2"], "b")
    assert shown["editor"]["name"] == "my_format_2"
    assert "[[" in shown["editor"]["file"]
    assert "yours is now my_format_2" in shown["notice"]

    page.do("edit_format", name="my_format")
    assert "((" in page.shown["editor"]["file"]
    page.do("choose", parsers=page.lanes)
    page.paste("text")
    assert (page.lanes, page.shown["editor"]) == (["my_format_2"], None)


def test_a_draft_holds_nothing_of_the_lead_parser(page):
    page.do("new_format")
    assert set(json.loads(page.shown["editor"]["file"])) == {"kind", "version", "name", "openers", "closers"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("header", [{}, {"kind": "reasoning-playground-format", "version": 1}])
def test_a_format_file_opens_as_a_format(page, tmp_path, header, encoding):
    (path := tmp_path / "mine.json").write_text(json.dumps(header | json.loads(format_file("mine"))), encoding)
    trace = page.visitor.screen.trace
    page.paste(file=str(path))
    assert (page.lanes, page.shown["editor"]["name"]) == (["qwen3", "mine"], "mine")
    assert page.visitor.screen.trace is trace


def test_a_broken_format_file_is_refused_and_other_json_is_output(page, tmp_path):
    (path := tmp_path / "file.json").write_text('{"kind": "reasoning-playground-format", "name": }')
    with pytest.raises(ValueError, match="The format is not JSON"):
        page.paste(file=str(path))
    path.write_text('{"name": "add", "arguments": {}}')
    page.paste(file=str(path))
    assert page.shown["answer"] == path.read_text()


def test_a_format_that_leads_steers_a_run_and_an_edit_leaves_that_run_alone(page):
    page.run()
    page.do("new_format", text=format_file("mine", "<think>", "</think>"))
    page.do("choose", parsers=["mine", "qwen3"])
    page.run()
    trace = page.visitor.screen.trace
    assert (trace.parser, page.lanes, page.shown.get("notice")) == ("mine", ["mine", "qwen3"], None)
    page.type(format_file("mine"))
    assert page.shown["answer"] == trace.text
    assert parse(trace).answer == ""


def test_a_hidden_field_arrives_as_none_and_takes_its_default():
    hidden = dict.fromkeys(["url", "key", "model", "system", "temperature", "thinking", "tokenizer", "prefer_ids"])
    policy = Policy(Options(force_public=True, server_url="http://127.0.0.1:1/v1"))
    request = read_form(ServerForm, hidden | {"message": "Hi", "thinking": "off"}).request(policy)
    assert (request.url, request.model, request.options["thinking"]) == ("http://127.0.0.1:1/v1", None, False)


NAMES = st.sampled_from(["qwen3", "none", "native", "openai_gptoss", "my_format", "mine", "unknown"])
FORMATS = st.builds(format_file, st.sampled_from(["my_format", "mine", "qwen3"]), st.sampled_from(["[[", "<think>"]))
TEXTS = st.sampled_from(["a</think>b", RESPONSE, carrying("my_format", "((", "))"), BRANCHED.read_text(), "1 2 3"])
FIELDS = st.fixed_dictionaries(
    {}, optional={"prompt": st.just(OPEN_PROMPT), "thinking": st.booleans(), "engine": st.just("sglang")}
)
EXAMPLES = st.sampled_from([path for group in example_groups().values() for path in group.values()])
STEPS = {
    "paste": lambda page, draw: page.paste(draw(TEXTS), **draw(FIELDS)),
    "set fields": lambda page, draw: page.set(**draw(FIELDS)),
    "example": lambda page, draw: page.visitor.show(read_trace(draw(EXAMPLES))),
    "add a parser": lambda page, draw: page.add(draw(NAMES)),
    "choose": lambda page, draw: page.do("choose", parsers=draw(st.lists(NAMES, max_size=3))),
    "pick": lambda page, draw: page.do("show_member", index=draw(st.integers(0, 3))),
    "draft": lambda page, draw: page.do("new_format"),
    "open a format": lambda page, draw: page.do("new_format", text=draw(FORMATS)),
    "edit": lambda page, draw: page.do("edit_format", name=draw(NAMES)),
    "type": lambda page, draw: page.type(draw(FORMATS)),
    "delete": lambda page, draw: page.do("delete_format"),
    "replay": lambda page, draw: page.replay(),
    "stop": lambda page, draw: page.do("stop"),
    "share": lambda page, draw: page.do("exported", kind=draw(st.sampled_from(["html", "markdown"])), include_prompt=0),
    "sweep": lambda page, draw: page.do("sweep"),
}


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(list(STEPS)), min_size=8, max_size=20), st.data())
def test_no_sequence_of_actions_changes_a_stored_trace(steps, data):
    with closing(Page()) as page:
        stored = {}
        for step in [*steps, "stop"]:
            trace = page.visitor.screen.trace
            stored.setdefault(id(trace), (trace, dump_trace(trace)))
            with page.visitor.telling_faults():
                STEPS[step](page, data.draw)
            assert "inside the app" not in (page.shown.get("notice") or "")
            assert all(dump_trace(each) == first for each, first in stored.values())

        with closing(Page()) as reopened:  # what is downloaded shows what was on screen
            reopened.paste(page.do("trace_file"))
            for part in ("lanes", "answer", "cells"):
                assert reopened.shown[part] == page.shown[part]
