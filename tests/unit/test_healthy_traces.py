"""False alarms end trust: nothing sound may get a warning, and nothing at all may crash a rule."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playground import diagnose, parse, read_trace
from playground.analysis.findings.marker_search import markers_of
from playground.parsing.calls.syntax import syntaxes_after
from playground.parsing.calls.write import write_calls
from playground.parsing.native import shown_text
from playground.parsing.registry import builtin_formats, sound_formats
from playground.trace import Chunk, Piece, ServerReply, TraceBuilder
from tests.support.cases import each_case, load_cases
from tests.support.traces import trace_with
from tests.support.vocabularies import encode, tokenizer_folder

SPLITS = load_cases("splits.jsonl")
HEALTHY = [
    case for case in SPLITS if (case["answer"] or case["calls"]) and case["id"] != "qwen3-second-block-in-answer"
]
FORMATS = [format for format in sound_formats() if format.reasoning_markers]
each_format = pytest.mark.parametrize("format", FORMATS, ids=[format.name for format in FORMATS])

ANSWERS = [
    "# Title\n\n| a | b |\n|---|---|\n| [x] | <b>y</b> |\n\n> $x < y$",
    "<html><body><p>Hi</p></body></html>",
    "```xml\n<response>\n<answer>4</answer>\n</response>\n```",
    "<response>\n  <status>ok</status>\n</response>",
    "The result is <answer>4</answer>",
    "Use `<think>` and `</think>`, or [THINK] and [/THINK] for Mistral.",
    "The tags are:\n- <think>\n- </think>\n- <|channel|>",
    "```\n<think>\nHm.\n</think>\n<|channel|>analysis<|message|>\n```",
    "标签是</think>，用于结束。",
    "Write <code></think></code> to end.",
    "Its shape is <think>your reasoning</think><answer>x</answer>",
    "Here is my response: no.",
    "Here's my thought process: first, add.",
    "analysis of the final assistant shows `assistantfinal` in logs.",
    '{"closer": "</think>", "rows": [1, 2]}',
]


def warnings(trace, parser):
    return [finding for finding in diagnose(trace, parser) if finding.severity == "warning"]


def opening(format):
    """What begins reasoning, from the format's own data."""
    messages = format.messages
    if messages is None:
        return format.openers[0]
    headers = [opener for opener, pane in messages.body_openers.items() if pane == "reasoning"]
    for prefix, names in (
        (messages.channel_prefix, messages.channels),
        (messages.recipient_prefix, messages.recipients),
    ):
        headers += [
            f"{prefix}{name}{next(iter(messages.body_openers))}" for name in names if names[name] == "reasoning"
        ]
    begun = headers[0].startswith((*messages.header_openers, *messages.header_leads, *messages.body_openers))
    return headers[0] if begun else messages.header_openers[0] + headers[0]


@each_case(HEALTHY)
def test_healthy_case(case):
    family, finish = case["parser"], case["finish_reason"]
    as_ids = read_trace(str(encode(family, case["output"])), case["prompt"], tokenizer_folder(family))
    TraceBuilder(as_ids).end(finish_reason=finish)
    expected = ["cut-off"] if finish == "length" else []
    assert [finding.code for finding in warnings(as_ids, family)] == expected
    if "¦" not in case["output"]:
        as_text = trace_with(untokenised_text=case["output"], prompt=case["prompt"], finish_reason=finish)
        assert [finding.code for finding in warnings(as_text, family)] == expected


@pytest.mark.parametrize("answer", ANSWERS)
@pytest.mark.parametrize("parser", ["qwen3", "deepseek_r1"])
def test_markdown_html_and_talk_of_markers(answer, parser):
    assert not warnings(trace_with(untokenised_text=f"<think>\nHm.\n</think>\n\n{answer}"), parser)
    assert not warnings(trace_with(untokenised_text=answer, thinking=False), parser)
    assert not warnings(trace_with(server=ServerReply(reasoning="Hm.", content=answer), finish_reason="stop"), parser)


@each_format
def test_every_format_when_sound(format):
    thought = f"{opening(format)}Hm.{format.exit_text}"
    assert parse(thought + "Four.", format.name).reasoning == "Hm."
    calls = [
        thought + write_calls(syntax, [("look", {"a": 1})])
        for tool in format.tools
        for syntax in syntaxes_after(tool.opener)
    ]
    for output in [thought + "Four.", *calls]:
        assert not warnings(trace_with(untokenised_text=output, finish_reason="stop"), format.name)
    assert not warnings(trace_with(untokenised_text="Four.", thinking=False, finish_reason="stop"), format.name)


@each_format
def test_every_format_when_cut_off_or_misread(format):
    cut_off = trace_with(untokenised_text=f"{opening(format)}Let me see", finish_reason="length")
    assert [finding.code for finding in warnings(cut_off, format.name)] == ["unclosed-reasoning"]

    output = f"{opening(format)}Hm.{format.exit_text}Four."
    (finding,) = warnings(trace_with(untokenised_text=output), "none")
    suggested = finding.fix.split("`")[1]
    assert (finding.code, parse(output, suggested).answer) == ("wrong-parser", "Four.")


@st.composite
def traces(draw):
    format = draw(st.sampled_from(builtin_formats()))
    words = [
        *sorted(markers_of(format)),
        "</think>",
        "<answer>",
        "<|im_end|>",
        "final",
        "to=x",
        "a",
        " ",
        "\n",
        "`",
        "{",
    ]
    pieces = st.lists(st.sampled_from(words), max_size=8)
    first, second, prompt = draw(pieces), draw(pieces), draw(st.none() | pieces.map("".join))
    deltas = draw(st.permutations([*(("reasoning", text) for text in first), *(("content", text) for text in second)]))
    sent = [Piece(field, text, number) for number, (field, text) in enumerate(deltas)]
    fields = {name: "".join(text for field, text in deltas if field == name) for name in ("reasoning", "content")}
    server = draw(st.sampled_from([None, ServerReply(**fields, pieces=sent, chunks=[Chunk()] * len(sent))]))
    output = None if server and draw(st.booleans()) else "".join(first + second)
    finish = draw(st.sampled_from([None, "stop", "length", "stopped", "tool_calls"]))
    return trace_with(untokenised_text=output, server=server, prompt=prompt, finish_reason=finish), format.name


@settings(max_examples=400)
@given(traces())
def test_any_trace_is_diagnosed_in_range(drawn):
    trace, parser = drawn
    for finding in diagnose(trace, parser):
        assert finding.start is None or 0 <= finding.start < finding.end <= len(shown_text(trace))
        assert finding.message.count("`") % 2 == finding.fix.count("`") % 2 == 0
