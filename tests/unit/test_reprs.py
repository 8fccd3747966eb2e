import json

import pytest
from IPython.core.formatters import DisplayFormatter

from playground import Trace, parse, read_trace
from playground.trace import Token
from tests.support.traces import trace_with

REPLY = {"model": "m", "choices": [{"message": {"reasoning": "Hm.", "content": "4"}, "finish_reason": "stop"}]}
LONG = trace_with(origin="generated", model="org/name", tokens=[Token(5, "a", "a")] * 30_000, finish_reason="length")


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        (Trace(), "<Trace: 0 characters, pasted>"),
        (trace_with(undecoded_ids=[7]), "<Trace: 1 token, pasted>"),
        (read_trace(json.dumps(REPLY)), "<Trace: 4 characters, pasted, model='m', finish_reason='stop'>"),
        (LONG, "<Trace: 30,000 tokens, generated, model='org/name', finish_reason='length'>"),
    ],
    ids=["empty", "ids", "reply", "long"],
)
def test_a_trace_is_one_line_as_text_and_a_viewer_as_html(trace, expected):
    shown, _ = DisplayFormatter().format(trace)
    assert repr(trace) == shown["text/plain"] == expected
    assert "<iframe" in shown["text/html"]


def test_a_name_from_a_file_cannot_lengthen_the_line_or_reach_the_terminal():
    text = repr(trace_with(model="\x1b[2J\n" + "m" * 10_000))
    assert text.isprintable() and len(text) < 120


def test_a_long_split_is_shortened_and_a_short_one_is_whole():
    long = parse("<think>" + "Hm. " * 30_000 + "</think>Four." + "</think>" * 1_000, "qwen3")
    assert len(DisplayFormatter().format(long)[0]["text/plain"]) == len(repr(long)) < 1_500
    assert "reasoning='Hm.', answer='Four.'" in repr(parse("<think>Hm.</think>Four.", "qwen3"))
