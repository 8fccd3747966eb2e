import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from playground import limits
from playground.service.options import Options
from playground.service.public.policy import Policy
from playground.service.queue import Queue
from playground.service.visitor.activity import Activity
from playground.service.visitor.visitors import Visitors
from playground.trace.file import KIND
from playground.trace.load import load_trace
from playground.view.examples import opening_example
from tests.support.cases import ROOT
from tests.support.traces import trace_with

KEY = "a-key-of-sixteen-or-more"


@pytest.mark.parametrize(
    ("options", "public"),
    [
        ({}, False),
        ({"host": "localhost"}, False),
        ({"host": "::1"}, False),
        ({"host": "0.0.0.0"}, True),
        ({"host": "example.com"}, True),
        ({"share": True}, True),
        ({"force_public": True}, True),
    ],
)
def test_public_mode_is_on_wherever_strangers_can_reach(options, public, monkeypatch):
    assert Options(**options).public is public
    monkeypatch.setenv("SPACE_ID", "owner/name")
    assert Options(**options).public


def test_the_operators_key_goes_only_to_the_operators_server():
    own = {"server_url": "http://127.0.0.1:1/v1", "server_key": "secret"}
    assert Policy(Options(**own)).server("", "") == ("http://127.0.0.1:1/v1", "secret")
    assert Policy(Options(**own)).server("http://127.0.0.1:2", "") == ("http://127.0.0.1:2", None)
    assert Policy(Options(force_public=True, **own)).server("", "")[0] == "http://127.0.0.1:1/v1"
    for options in (Options(force_public=True, **own), Options(force_public=True)):
        with pytest.raises(ValueError, match="only its operator"):
            Policy(options).server("http://127.0.0.1:2", "")


def test_the_queue_is_bounded_and_moves_up():
    queue = Queue(concurrency=1)
    with ExitStack() as waiting:
        with queue.join():
            tickets = [waiting.enter_context(queue.join()) for _ in range(limits.QUEUE_LENGTH)]
            assert [queue.position(ticket, 0) for ticket in tickets[:2]] == [1, 2]
            with pytest.raises(ValueError, match="queue is full"), queue.join():
                pass
        assert [queue.position(ticket, 0) for ticket in tickets[:2]] == [0, 1]


def test_a_trace_expires_only_once_its_visitor_has_been_away():
    now = 0
    visitors = Visitors(clock=lambda: now)
    visitors[KEY].show(trace_with(untokenised_text="mine"))
    for _ in range(2):
        now += limits.SESSION_IDLE_SECONDS - 1
        assert visitors[KEY].screen.trace.text == "mine"
    now += limits.SESSION_IDLE_SECONDS + 1
    assert visitors[KEY].screen.trace.provenance.origin == "recorded"


@pytest.mark.parametrize(("limit", "value"), [("SESSIONS", 2), ("SESSION_TOKENS", len(opening_example().tokens))])
def test_the_longest_unseen_visitor_makes_room(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    visitors = Visitors()
    first, second = visitors[f"{KEY}1"], visitors[f"{KEY}2"]
    assert visitors[f"{KEY}1"] is first
    assert visitors[f"{KEY}3"] is not first
    assert visitors[f"{KEY}1"] is first
    assert visitors[f"{KEY}2"] is not second


def test_screens_that_grow_make_room_though_no_newcomer_arrives(monkeypatch):
    monkeypatch.setattr(limits, "SESSION_TOKENS", 10_000)
    visitors = Visitors()
    first, second, third = (visitors[f"{KEY}{number}"] for number in range(3))
    for visitor in (first, second):
        visitor.show(trace_with(untokenised_text="." * 6000))
    assert visitors[f"{KEY}2"] is third
    assert visitors[f"{KEY}1"] is second
    assert visitors[f"{KEY}0"] is not first


def test_a_visitor_whose_run_is_going_never_makes_room(monkeypatch):
    monkeypatch.setattr(limits, "SESSIONS", 1)
    visitors = Visitors()
    first = visitors[KEY]
    first.activity = Activity("model")
    with pytest.raises(ValueError, match="too many visitors"):
        visitors[f"{KEY}2"]
    assert visitors[KEY] is first


def test_importing_the_library_loads_nothing_heavy():
    code = "import json, sys, playground, playground.cli; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT))
    assert {"torch", "gradio", "transformers", "bitsandbytes", "huggingface_hub"}.isdisjoint(loaded)


@pytest.mark.parametrize("names", [{"parser": "a/b"}, {"lanes": ["a.json"]}, {"formats": [{"name": "~/a.json"}]}])
def test_an_upload_can_name_no_path(names):
    with pytest.raises(ValueError, match="cannot be a path"):
        Policy(Options()).trace(load_trace({"kind": KIND, "version": 1, "selected": 0, "traces": [names]}))
