import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground import ToolCall, parse
from playground.parsing.align import align
from playground.parsing.matching import TimedDelta
from playground.parsing.parser import ParserOutput
from playground.trace import Trace
from tests.support.conformance_cases import CASES, trace_of
from tests.support.traces import trace_with

HARMONY = "<|start|>assistant<|channel|>{}<|message|>{}<|end|>"


def aligned(text, reasoning="", answer="", calls=(), parses_calls=False):
    trace = text if isinstance(text, Trace) else trace_with(untokenised_text=text)
    texts = [
        call if isinstance(call, str) else json.dumps({"name": call.name, "arguments": call.arguments})
        for call in calls
    ]
    lane = align(trace, ParserOutput([(reasoning, answer, texts)]).split("engine"), parses_calls=parses_calls)
    edges = [0, *(span.end for span in lane.spans)]
    assert [span.start for span in lane.spans] == edges[:-1] and edges[-1] == len(trace.text)
    assert all(span.start < span.end for span in lane.spans)
    return lane


def texts(text, lane, role):
    return [text[span.start : span.end].strip() for span in lane.spans if span.role == role]


def faults(lane):
    return [(fault.kind, fault.text) for fault in lane.faults]


@pytest.mark.parametrize("case_id", CASES)
def test_a_right_split_gets_our_positions(case_id):
    trace = trace_of(case_id)
    ours = parse(trace)
    lane = aligned(trace, ours.reasoning, ours.answer, ours.calls)
    assert (lane.split.boundaries, lane.split.content_start) == (ours.boundaries, ours.content_start)
    assert (lane.split.reasoning_tokens, lane.faults) == (ours.reasoning_tokens, [])


@pytest.mark.parametrize("case_id", [case_id for case_id, case in CASES.items() if case["answer"]])
def test_a_fault_at_the_end_moves_no_boundary(case_id):
    trace = trace_of(case_id)
    ours = parse(trace)
    lane = aligned(trace, ours.reasoning, ours.answer + " ЖЖЖ", ours.calls)
    assert (lane.split.boundaries, lane.split.content_start) == (ours.boundaries, ours.content_start)
    assert (lane.split.reasoning_tokens, faults(lane)) == (ours.reasoning_tokens, [("invented", "ЖЖЖ")])


@pytest.mark.parametrize(
    ("text", "reasoning", "answer", "expected"),
    [
        ("<think>4</think>4", "", "4", [("lost", "4", 7)]),
        ("<think>4</think>4", "4", "", [("lost", "4", 16)]),
        ("<think>a</think>b", "<think>a", "b", [("leaked", "<think>", 0)]),
        ("a</think></think>b", "a", "</think>b", [("leaked", "</think>", 9)]),
        ("a</think>Hello there", "a", "think>Hello there", [("leaked", "think>", 3)]),
        ("a</think>The </think> tag", "a", "The  tag", [("lost", "</think>", 13)]),
        ("a<think></think>b", "a", "b", [("lost", "<think>", 1)]),
        ("a</think>It is </think>", "a", "It is", [("lost", "</think>", 15)]),
        ("a</think>Paris is the capital", "a", "Paris is is the capital", [("doubled", "is", 15)]),
        ("a</think>Paris is really the capital", "a", "Paris is the capital", [("lost", "really", 18)]),
        ("Count them all.</think>Seven", "Count them all", "Seven", [("lost", ".", 14)]),
        (
            "Count them all.</think>Seven",
            "Count them all.",
            "Count them all.Seven",
            [("doubled", "Count them all.", 0)],
        ),
        ("<think>One.</think>A<think>Two.</think>B", "Two.", "B", [("lost", "One.", 7), ("lost", "A", 19)]),
    ],
)
def test_faults(text, reasoning, answer, expected):
    assert [(fault.kind, fault.text, fault.start) for fault in aligned(text, reasoning, answer).faults] == expected


def test_a_split_at_a_spelled_marker_is_a_boundary_and_no_fault():
    trace = trace_of("qwen3-spelled-closer-in-reasoning")
    lane = aligned(trace, "It is", "of course.\n\n\nThe closing tag.")
    closer = next(mark for mark in lane.split.boundaries if mark.kind == "closer")
    assert "".join(token.text for token in trace.tokens[closer.token_start : closer.token_end]) == " </think>"
    assert lane.faults == []


def test_interleaved_messages_of_equal_text_keep_their_channels():
    text = "".join(HARMONY.format(*pair) for pair in [("analysis", "a"), ("final", "b"), ("analysis", "b")])
    lane = aligned(text + HARMONY.format("final", "gone"), "a\nb", "b")
    roles = [span.role for span in lane.spans if span.role != "marker"]
    assert (roles, faults(lane)) == (["reasoning", "answer", "reasoning", "lost"], [("lost", "gone")])


def test_a_call_is_placed_though_it_was_rewritten_and_a_dropped_one_is_lost():
    text = 'a</think><tool_call>{"name":"f","arguments":{"x":1}}</tool_call><tool_call>{"name":"g"}</tool_call>'
    lane = aligned(text, "a", "", [ToolCall("f", {"x": 1}, "")])
    assert texts(text, lane, "tool_call") == ['{"name":"f","arguments":{"x":1}}']
    assert faults(lane) == [("lost", '{"name":"g"}')]


@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        ([("g", {}), ("f", {"x": 1.0})], []),
        ([("g", {})], [("lost", '{"name":"f","arguments":{"x":1}}')]),
        ([("f", {"x": 1}), ("g", {}), ("g", {})], [("doubled", '{"name": "g", "arguments": {}}')]),
        ([("f<", {"x": 1}), ("g", {})], [("renamed", "f to f<")]),
        ([("f", {"x": True}), ("g", {})], [("changed", "x from 1 to true")]),
        ([("f", {"x": "1"}), ("g", {"y": 2})], [("changed", 'x from 1 to "1"'), ("changed", "y, which was added")]),
        ([("f", None), ("g", {})], [("changed", "the arguments of f, which came back as invalid JSON")]),
        ([("f", {"x": 1}), ("g", {}), ("h", {})], [("invented", '{"name": "h", "arguments": {}}')]),
    ],
)
def test_each_way_to_mishandle_a_call_has_its_fault(returned, expected):
    text = 'a</think><tool_call>{"name":"f","arguments":{"x":1}}</tool_call><tool_call>{"name":"g"}</tool_call>'
    assert faults(aligned(text, "a", "", [ToolCall(*call, "") for call in returned], parses_calls=True)) == expected


def test_a_call_that_a_tool_parser_leaves_in_the_content_is_leaked():
    call = '<tool_call>{"name":"f"}</tool_call>'
    assert faults(aligned(f"a</think>{call}", "a", call, parses_calls=True)) == [("leaked", '{"name":"f"}')]


def test_a_call_left_for_the_tool_parser_is_no_leak():
    call = '<tool_call>{"name":"f"}</tool_call>'
    assert aligned(f"a</think>{call}", "a", call).faults == []


def test_a_long_repeat_is_doubled_and_nothing_is_lost():
    reasoning = " ".join(f"step {number}" for number in range(500))
    lane = aligned(f"{reasoning}</think>The total is 500.", reasoning, f"{reasoning} The total is 500.")
    assert faults(lane) == [("doubled", reasoning)]


PARTS = st.lists(
    st.sampled_from(["<think>", "</think>", "<tool_call>", "<b>", "a", "b b", " ", "\n", "some words", "é"])
)


@given(PARTS, PARTS, PARTS)
def test_every_returned_character_is_placed_or_reported(raw, reasoning, answer):
    text, returned = "".join(raw), "".join(reasoning + answer)
    lane = aligned(text, "".join(reasoning), "".join(answer))
    placed = "".join(texts(text, lane, "reasoning") + texts(text, lane, "answer"))
    placed_leaks = [fault for fault in lane.faults if fault.kind == "leaked"]
    extra = "".join(fault.text for fault in lane.faults if fault.kind in ("doubled", "invented"))
    count = len("".join((placed + extra).split()))
    assert count <= len("".join(returned.split())) <= count + sum(len(fault.text) for fault in placed_leaks)


def calls_made(work):
    count = 0

    def tick(*_):
        nonlocal count
        count += 1

    sys.setprofile(tick)
    try:
        work()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(
    ("unit", "returned"),
    [("aaaa ", "aaa "), ("ab<i>", "ab"), ("lorem ipsum ", "dolor sit "), ("abcdefghij", "abcdefghi")],
)
def test_work_grows_linearly(unit, returned):
    small, large = (calls_made(lambda n=n: aligned(f"x</think>{unit * n}", "x", returned * n)) for n in (400, 3200))
    assert large < 10 * small


@pytest.mark.parametrize(("seen", "start"), [(17, 9), (26, 18), (35, 27), (None, 27)])
def test_of_equal_markers_the_leaked_one_is_that_which_the_parser_had_just_seen(seen, start):
    text = "<think>Hm</think>\n</think>\n</think>4"
    deltas = [TimedDelta("Hm", "", 9), TimedDelta("", "</think>", seen), TimedDelta("", "4", 36)] if seen else []
    split = ParserOutput([("Hm", "</think>4", [])]).split("engine")
    lane = align(trace_with(untokenised_text=text), split, deltas=lambda: deltas)
    assert [(fault.kind, fault.start) for fault in lane.faults] == [("leaked", start)]


@pytest.mark.parametrize(("seen", "lost"), [(11, 19), (23, 7)])
def test_deltas_come_before_our_own_reading(seen, lost):
    split = ParserOutput([("", "Yes.", [])]).split("engine")
    trace = trace_with(untokenised_text="<think>Yes.</think>Yes.")
    lane = align(trace, split, deltas=lambda: [TimedDelta("", "Yes.", seen)])
    assert [(fault.kind, fault.start) for fault in lane.faults] == [("lost", lost)]
