"""What holds for every format, on outputs made of its own markers, their fragments and awkward text."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playground import parse
from playground.lanes import read_lane
from playground.parsing.registry import builtin_formats
from playground.sources.attach import attach
from playground.sources.read import read_trace
from playground.trace.file import dump_trace
from playground.trace.load import load_trace
from tests.support.cases import as_streamed, streamed
from tests.support.format_vocabularies import format_tokenizer, ids_of, markers_of
from tests.support.traces import trace_with

WORDS = ["a", "b c", " ", "\n", "\u2003", "é", "🫠", "<", "<|im_end|>", "analysis", "final", " to=self", " to=f"]
WORDS += ['{"a": "', '"}', '"', "\\", "f{}", "<parameter=a>", "</parameter>", '<|"|>']  # a call's quotes
each_format = pytest.mark.parametrize("format", builtin_formats(), ids=lambda format: format.name)


def texts(format):
    markers = markers_of(format)
    halves = [(marker[: len(marker) // 2], marker[len(marker) // 2 :]) for marker in markers]
    pieces = WORDS + markers * 3 + [form for head, tail in halves for form in (head, f"{head}¦{tail}")]
    return st.lists(st.sampled_from(pieces), max_size=14).map("".join)


def check_spans(trace, lane):
    """Every character is in exactly one span, and the panes and boundaries are made of those spans."""
    text = trace.text
    assert "".join(text[span.start : span.end] for span in lane.spans) == text
    assert all(before.end == after.start < after.end for before, after in pairwise(lane.spans))
    split = lane.split
    answer = split.answer.removeprefix("<think>") if split.parser == "minimax_m2_append_think" else split.answer
    for role, pane in ("reasoning", split.reasoning), ("answer", answer), ("tool_call", "".join(split.tool_calls)):
        spanned = "".join(text[span.start : span.end] for span in lane.spans if span.role == role)
        assert "".join(spanned.split()) == "".join(pane.split())
    for boundary in split.boundaries:
        assert text[boundary.start : boundary.end] == boundary.text
        if trace.tokens:
            covering = trace.tokens[boundary.token_start : boundary.token_end]
            assert boundary.text.removesuffix("\ufffd") in "".join(token.text for token in covering)


@each_format
@pytest.mark.parametrize("as_ids", [False, True], ids=["text", "ids"])
@settings(max_examples=30)
@given(data=st.data())
def test_any_chunking_equals_the_whole_and_no_character_is_lost(format, as_ids, data):
    output = data.draw(texts(format))
    options = {
        "prompt": data.draw(st.none() | texts(format).map(lambda turn: "<|im_start|>assistant" + turn)),
        "thinking": data.draw(st.none() | st.booleans()),
    }
    if as_ids:
        tokenizer = options["tokenizer"] = format_tokenizer(format.name)
        output = ids_of(tokenizer, output)[: data.draw(st.sampled_from([None, -1]))]
    cuts = sorted(data.draw(st.lists(st.integers(0, len(output)), max_size=6)))
    whole = as_streamed(parse(output, format.name, **options))
    for edges in [0, *cuts, len(output)], range(len(output) + 1):
        assert streamed([output[a:b] for a, b in pairwise(edges)], format.name, **options) == whole

    trace = trace_with(undecoded_ids=output) if as_ids else trace_with(untokenised_text=output)
    attach(trace, **options)
    lane = read_lane(trace, format.name)
    check_spans(trace, lane)
    reopened = load_trace(json.loads(dump_trace(trace)))
    assert reopened == trace
    assert read_lane(reopened, format.name) == lane


@pytest.fixture
def saved(tmp_path):
    tokenizer = format_tokenizer("qwen3")
    trace = trace_with(undecoded_ids=ids_of(tokenizer, "<think>🫠</think>b"), parser="qwen3")
    attach(trace, "<|im_start|>assistant\n", tokenizer)
    trace.save(tmp_path / "trace.json")
    assert read_trace(tmp_path / "trace.json") == trace
    return tmp_path / "trace.json"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"version": 99}, "version 99, newer"),
        ({"version": 0}, "damaged"),
        ({"selected": 1}, "damaged"),
        ({"traces": []}, "damaged at traces"),
        ({"traces": [{"tokens": [{"id": "x"}]}]}, r"damaged at traces\.0\.tokens\.0"),
        ({"traces": [{"parent": 0}]}, "damaged"),
    ],
)
def test_a_damaged_or_newer_trace_file_names_its_fault(saved, damage, cause):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | damage))
    with pytest.raises(ValueError, match=cause):
        read_trace(saved)


def test_a_trace_file_that_was_cut_off_is_refused(saved):
    saved.write_text(saved.read_text()[:-40])
    with pytest.raises(ValueError, match=r"damaged|cut off"):
        read_trace(saved)
