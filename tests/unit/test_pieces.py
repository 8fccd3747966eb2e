"""A server's reply is kept as it came: in its order, with its chunks, and with no text of ours."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground import diagnose, parse, read_trace, verdict
from playground.analysis.findings.diagnose import diagnosis_of
from playground.lanes import read_lane
from playground.parsing.native import shown_text
from playground.parsing.parser import ParserOutput
from playground.trace.file import KIND, dump_trace
from playground.view.drawing.cells import cells_of
from tests.support.responses import chat, chunk, sse
from tests.support.vocabularies import encode, tokenizer_folder

BROKEN = ['{"city": "Paris"', '{"city": "Paris"}, "days": 3', '{"city": "Paris"}}', '{"a": 1}{"a": 1}', "", "3"]


def call(index, name=None, arguments=None):
    return {"tool_calls": [{"index": index, "function": {"name": name, "arguments": arguments}}]}


def stream(*deltas, finish="tool_calls"):
    return read_trace(sse(chunk({"role": "assistant"}), *map(chunk, deltas), chunk({}, finish)))


def old_file(server, finish="tool_calls"):
    trace = {"server": server, "finish_reason": finish}
    return json.dumps({"kind": KIND, "version": 1, "selected": 0, "traces": [trace]})


@pytest.mark.parametrize("arguments", BROKEN)
def test_broken_arguments_are_shown_and_judged_as_they_were_sent(arguments):
    traces = [
        read_trace(chat({"content": None, **call(0, "weather", arguments)}, "tool_calls")),
        stream(call(0, "weather", ""), *(call(0, None, letter) for letter in arguments)),
        read_trace(old_file({"tool_calls": [f'{{"name": "weather", "arguments": {arguments}}}']})),
    ]
    for trace in [*traces, *(read_trace(dump_trace(each)) for each in traces)]:
        split = parse(trace)
        assert split.tool_calls == [arguments]
        assert (split.calls[0].name, split.calls[0].arguments) == ("weather", None)
        assert [finding.code for finding in diagnose(trace)] == ["malformed-call"]


@pytest.mark.parametrize("arguments", BROKEN)
def test_so_are_an_engines(arguments):
    split = ParserOutput([("", "", [arguments])], call_names=["weather"]).split("engine")
    assert (split.tool_calls, split.calls[0].name, split.calls[0].arguments) == ([arguments], "weather", None)


def test_a_finding_points_at_the_character_that_the_server_sent():
    trace = stream({"reasoning": "Hm."}, call(0, "weather", '{"city": "Paris"}'), call(0, None, ', "days": 3'))
    finding = diagnose(trace)[0]
    assert shown_text(trace)[finding.start :] == ', "days": 3'


def test_a_call_that_broke_off_before_its_arguments_is_not_given_empty_ones():
    assert parse(stream(call(0, "clock"))).calls[0].arguments == {}
    assert parse(stream(call(0, "clock"), finish=None)).calls[0].arguments is None


def test_a_name_may_come_late_or_again():
    assert parse(stream(call(0, None, "{"), call(0, "clock", "}"), call(0, "clock"))).calls[0].name == "clock"


@pytest.mark.parametrize(
    ("deltas", "cells", "roles"),
    [
        (
            [{"content": "So"}, {"reasoning": "Hm"}, {"reasoning": "."}, {"content": " yes."}],
            ["So", "Hm", ".", " yes."],
            ["answer", "reasoning", "answer"],
        ),
        (
            [call(0, "a", '{"x"'), call(1, "b", "{"), call(0, None, ": 1}"), call(1, None, "}"), {"content": "Wait."}],
            ['a{"x"', "b{", ": 1}", "}", "Wait."],
            ["tool_call"] * 4 + ["answer"],
        ),
    ],
)
def test_a_stream_keeps_its_order_and_its_chunks(deltas, cells, roles):
    live = stream(*deltas, finish="stop")
    for trace in (live, read_trace(dump_trace(live))):
        unit, shown = cells_of(trace)
        assert (unit, [cell.text for cell in shown]) == ("chunk", cells)
        assert [span.role for span in read_lane(trace, "native").spans] == roles
        assert verdict(trace) == "sound" and "chunk edges" in diagnosis_of(trace).scope.checked


def test_a_whole_response_keeps_the_order_of_its_blocks():
    blocks = [
        {"type": "text", "text": "Wait."},
        {"type": "thinking", "thinking": "Hm."},
        {"type": "tool_use", "name": "clock", "input": {}},
        {"type": "thinking", "thinking": "So."},
        {"type": "text", "text": " Noon."},
    ]
    trace = read_trace({"type": "message", "role": "assistant", "content": blocks, "stop_reason": "tool_use"})
    assert [piece.text.strip() for piece in trace.server.pieces] == ["Wait.", "Hm.", "clock", "{}", "So.", "Noon."]
    assert (parse(trace).reasoning, parse(trace).answer) == ("Hm.\n\nSo.", "Wait. Noon.")


def test_a_marker_across_chunks_is_found_when_content_came_first():
    deltas = [{"content": "\n"}, {"reasoning": "Hm.</th"}, {"content": "ink>Four."}]
    assert diagnose(stream(*deltas, finish="stop"), "qwen3")[0].code == "chunk-boundary"


@pytest.mark.parametrize("leaked", [2, 4])
def test_the_native_lane_is_aligned_by_its_chunks(leaked):
    ids = encode("qwen3", "<think>So</think>\n</think>Four")
    deltas = [{}, {"reasoning": "So"}, {}, {}, {}, {"content": "Four"}]
    deltas[leaked] = {"content": "</think>"}
    events = [chunk(delta, choice={"token_ids": [own]}) for delta, own in zip(deltas, ids, strict=True)]
    trace = read_trace(sse(*events, chunk({}, "stop")), tokenizer=tokenizer_folder("qwen3"))
    (fault,) = read_lane(trace, "native").faults
    assert (fault.kind, fault.start) == ("leaked", len("".join(each.text for each in trace.tokens[:leaked])))


def test_an_earlier_file_with_two_streamed_calls_opens_with_its_chunks():
    texts = ['{"name": "a", "arguments": ', '{"x": 1}', '{"name": "b", "arguments": {', "}}}"]
    calls = ['{"name": "a", "arguments": {"x": 1}}', '{"name": "b", "arguments": {}}']
    saved = old_file({"tool_calls": calls, "chunks": [{"tool_call": text} for text in texts]})
    trace = read_trace(saved)
    assert [cell.text for cell in cells_of(trace)[1]] == texts
    assert [(each.name, each.arguments) for each in parse(trace).calls] == [("a", {"x": 1}), ("b", {})]
    assert json.loads(dump_trace(trace))["traces"][0]["server"] == json.loads(saved)["traces"][0]["server"]


@pytest.mark.parametrize(
    "piece",
    [
        {"field": "content", "text": "more"},
        {"field": "name", "text": "a"},
        {"field": "name", "text": "a", "call": 0, "chunk": 9},
        {"field": "other", "text": ""},
    ],
)
def test_a_file_whose_pieces_contradict_it_is_refused(piece):
    with pytest.raises(ValueError, match=r"damaged at traces\.0\.server\.pieces"):
        read_trace(old_file({"content": "a", "pieces": [{"field": "content", "text": "a"}, piece]}))


TEXTS = st.text('{}":a ', min_size=1, max_size=4)
DELTAS = st.one_of(
    st.fixed_dictionaries({"reasoning": TEXTS}),
    st.fixed_dictionaries({"content": TEXTS}),
    st.builds(call, st.integers(0, 2), st.none(), TEXTS),
)


@given(st.lists(DELTAS, min_size=1, max_size=8), st.sampled_from(["stop", "length", None]))
def test_any_stream_is_shown_as_it_came_and_saved_whole(deltas, finish):
    trace = stream(*deltas, finish=finish)
    sent = [
        delta.get("reasoning") or delta.get("content") or delta["tool_calls"][0]["function"]["arguments"]
        for delta in deltas
    ]
    assert [cell.text for cell in cells_of(trace)[1]] == sent
    assert read_trace(dump_trace(trace)).server == trace.server
    assert all(0 <= (finding.start or 0) <= (finding.end or 0) <= len("".join(sent)) for finding in diagnose(trace))
