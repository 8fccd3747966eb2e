"""The rules in docs/formats.md, positions included. All outputs are constructed."""

import pytest

from playground import StreamParser, parse
from playground.lanes import read_lane
from playground.sources.attach import attach
from playground.trace import ServerReply
from tests.support.cases import as_streamed, chunked, streamed
from tests.support.format_vocabularies import byte_tokenizer
from tests.support.traces import trace_with
from tests.support.vocabularies import encode, tokenizer_folder

USER = "<|im_start|>user\nHi<|im_end|>\n"
TURN = f"{USER}<|im_start|>assistant\n"
OFF = f"{TURN}<think>\n\n</think>\n\n"
HARMONY = "<|start|>user<|message|>Hi<|end|><|start|>assistant"
ANALYSIS = "<|channel|>analysis<|message|>a<|end|><|start|>assistant"


def panes(split):
    return split.reasoning, split.answer, *split.tool_calls


def by_id(family, output, prompt=None, parser=None, **options):
    """The split of real token IDs, having checked that the stream agrees."""
    options |= {"prompt": prompt and encode(family, prompt), "tokenizer": tokenizer_folder(family)}
    ids = encode(family, output)
    split = parse(ids, parser or family, **options)
    assert streamed(chunked(ids, 1), parser or family, **options) == as_streamed(split)
    return split


@pytest.mark.parametrize(
    ("output", "prompt", "expected"),
    [
        (" \n<think><think>a</think>b", TURN, ("a", "b")),
        ("<think>a</think>b", OFF, ("a", "b")),
        ("<think>a<think>b</think>c", TURN, ("a<think>b", "c")),
        ("a<think>b</think>c", TURN, ("", "a<think>b</think>c")),
        ("a</think>b", TURN, ("", "a</think>b")),
        ("</think>b", TURN, ("", "b")),
        ("<think>a</think> <think>b", TURN, ("a", "<think>b")),
        ("<think>a</think>b <tool_call>c</tool_call> d", TURN, ("a", "b  d", "c")),
        ("<tool_call>a<tool_call>b</tool_call>c</tool_call>d", TURN, ("", "d", "a<tool_call>b</tool_call>c")),
        ("<tool_call>a</tool_call><tool_call>b</think>", TURN, ("", "", "a", "b</think>")),
        ("<think>a<tool_call>b</tool_call><tool_call>c</tool_call>\n</think>d", TURN, ("a", "d", "b", "c")),
        ("<think>a</think><tool_call>b</tool_call></think>", TURN, ("a", "</think>", "b")),
        ("<think>a<|im_end|>b</think>c<|im_end|>d<|endoftext|>", TURN, ("ab", "cd")),
        ("<think>a</think>b<|im_e", TURN, ("a", "b<|im_e")),
        ("1}</tool_call>b", f"{OFF}<tool_call>{{", ("", "b", "1}")),
    ],
)
def test_markers(output, prompt, expected):
    assert panes(parse(output, "qwen3", prompt)) == panes(by_id("qwen3", output, prompt)) == expected


@pytest.mark.parametrize(
    ("output", "prompt", "expected"),
    [
        ("Hello", HARMONY, ("", "Hello")),
        ("to", HARMONY, ("", "to")),
        ("<|channel|>notes<|message|>b", None, ("", "b")),
        ("<|channel|>analysis<|message|>a<|channel|>final<|message|>b", None, ("a", "b")),
        (f"{ANALYSIS}<|channel|>final<|message|>b<|end|>{ANALYSIS}", None, ("a\na", "b")),
        (" to=f<|channel|>final<|message|>c<|call|>", HARMONY, ("", "", "c")),
        ("analysis<|message|>a", f"{HARMONY}<|channel|>", ("a", "")),
        ("<|message|>c", f"{HARMONY}<|channel|>commentary to=f", ("", "", "c")),
        ("assistant<|channel|>analysis<|message|>a", HARMONY.removesuffix("assistant"), ("a", "")),
    ],
)
def test_harmony(output, prompt, expected):
    assert panes(parse(output, "openai_gptoss", prompt)) == panes(by_id("openai_gptoss", output, prompt)) == expected


@pytest.mark.parametrize("output", ["<|chan", "<|channel|>fin", "<|channel|>analysis<|message|><|end|><|sta"])
def test_a_header_that_is_cut_off_is_never_answer(output):
    assert panes(parse(output, "openai_gptoss")) == ("", "")


@pytest.mark.parametrize(
    ("parser", "prompt", "start"),
    [
        ("qwen3", f"{TURN}<think>\nSo far", "open"),
        ("qwen3", f"{TURN}<think>a</think>So far", "closed"),
        ("qwen3", f"{TURN}<think>cut off<|im_end|>\n{TURN}", "silent"),
        ("qwen3", f"{OFF}b<|im_end|>\n{TURN}", "silent"),
        ("qwen3", "<|im_start|>user\nExplain <think>", "silent"),
        ("qwen3", "<|im_start|>user\n<think><|im_end|>\n<|im_start|>assistant\n", "silent"),
        ("qwen3", "", "silent"),
        ("qwen3", "Q: 2+2\nA: <think>\n", "open"),
        ("qwen3", "Q: 2+2\n<think>\nSo far", "open"),
        ("qwen3", "Q: 2+2\nA: <think></think>\n", "closed"),
        ("qwen3", "Q: is <think> a tag?\nA:", "silent"),
        ("qwen3", "User: 2+2\nAssistant: <think>\nSo far", "open"),
        ("deepseek_r1", "User: a\nAssistant:\n<think>b</think>c\nUser: d\nAssistant:", "silent"),
        ("deepseek_v3", "<｜User｜>a<｜Assistant｜></think>", "closed"),
        ("hunyuan_a13b", "<|startoftext|>What is <think><|extra_0|>", "silent"),
        ("kimi_k3", '<|open|>message role="assistant"<|sep|><|open|>response<|sep|>', "closed"),
        ("gemma4", "<|turn>model\n<|channel>", "open"),
    ],
)
def test_only_the_last_turn_sets_the_start(parser, prompt, start):
    lane = read_lane(trace_with(untokenised_text="x", prompt=prompt), parser)
    assert (lane.start, lane.assumed_start) == (start, False)
    assert panes(lane.split) == (("x", "") if start == "open" or parser == "deepseek_r1" else ("", "x"))


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (f"{TURN}<¦think>", ("", "x")),
        (f"{TURN}<think>It is </¦think>", ("x", "")),
        (f"{TURN}<think>It ends with <|im¦_end|> and", ("x", "")),
        (f"{TURN}<think>Mistral writes [INST] and", ("x", "")),
    ],
)
def test_a_marker_spelled_in_a_prompt_of_ids_is_text(prompt, expected):
    assert panes(by_id("qwen3", "x", prompt)) == expected


@pytest.mark.parametrize("parser", ["qwen3", "deepseek_r1", "hunyuan_a13b"])
def test_thinking_sets_the_start_unless_there_is_a_prompt(parser):
    assert panes(parse("x", parser, thinking=True)) == ("x", "")
    assert panes(parse("x", parser, thinking=False)) == ("", "x")
    assert panes(parse("x", parser, OFF, thinking=True)) == ("", "x")


def test_a_lane_says_what_it_assumed():
    trace = trace_with(untokenised_text="x")
    attach(trace, tokenizer=tokenizer_folder("hunyuan_a13b"))
    assert read_lane(trace, "qwen3").notes == [
        "The prompt is unknown, so the output is assumed to start inside reasoning.",
        "This vocabulary has no token for <think> or </think>, so such markers are matched as text.",
    ]


@pytest.mark.parametrize(
    ("family", "prompt", "output", "content_start", "reasoning_tokens"),
    [
        ("qwen3", TURN, "<think>¦\n¦a¦\n¦</think>¦\n\n¦b", 5, 3),
        ("qwen3", TURN, "<think>¦a¦</think>¦\n¦</think>¦b", 5, 1),
        ("qwen3", TURN, "<think>¦a¦</think>", 3, 1),
        ("qwen3", TURN, "<think>¦a¦<tool_call>¦b", 2, 1),
        ("qwen3", TURN, "<think>¦a¦</think>¦b¦<tool_call>", 3, 1),
        ("qwen3", TURN, "<think>¦a<|im_end|>", None, 1),
        ("qwen3", TURN, "\n¦b", 0, 0),
        ("qwen3", OFF, "b", 0, 0),
        ("qwen3", OFF, "<think>¦a", None, 1),
        ("openai_gptoss", HARMONY, f"{ANALYSIS}<|channel|>final¦ ¦<|constrain|>JSON<|message|>b", 13, 1),
        ("openai_gptoss", HARMONY, f"{ANALYSIS}<|channel|>final", None, 1),
        ("openai_gptoss", HARMONY, "<|channel|>final<|message|>b", 3, 0),
        ("openai_gptoss", f"{HARMONY}<|channel|>final<|message|>", "b<|return|>", 0, 0),
        ("openai_gptoss", HARMONY, "b<|return|>", 0, 0),
    ],
)
def test_token_positions(family, prompt, output, content_start, reasoning_tokens):
    split = by_id(family, output, prompt)
    assert (split.content_start, split.reasoning_tokens) == (content_start, reasoning_tokens)


def test_text_has_no_token_positions():
    split = parse("🫠</think>b", "qwen3")
    (closer,) = split.boundaries
    assert (closer.kind, closer.start, closer.end, closer.token_start, closer.token_end) == ("closer", 1, 9, None, None)
    assert (split.content_start, split.reasoning_tokens) == (None, None)


@pytest.mark.parametrize(
    ("family", "ids", "expected"),
    [
        ("qwen3", [151667, 64, 151668, 151657], [("opener", 0, 1), ("closer", 2, 3), ("tool_opener", 3, 4)]),
        (
            "openai_gptoss",
            [200005, 35644, 200008, 64, 200007, 200006, 173781, 200005, 17196, 200003, 200008, 65, 200002],
            [("header", 0, 3), ("message_end", 4, 5), ("header", 5, 11), ("end_of_turn", 12, 13)],
        ),
        (
            "hunyuan_a13b",
            [14023, 771, 397, 64, 198, 524, 27963, 397, 27, 9399, 397, 65, 524, 9399, 29],
            [("opener", 0, 3), ("closer", 5, 8), ("wrapper", 8, 11), ("wrapper", 12, 15)],
        ),
    ],
)
def test_boundaries_of_known_ids(family, ids, expected):
    split = parse(ids, family, tokenizer=tokenizer_folder(family))
    assert [(b.kind, b.token_start, b.token_end) for b in split.boundaries] == expected
    assert split.reasoning == "a"


def test_a_stream_reports_content_start_as_it_goes():
    stream = StreamParser("qwen3", TURN, tokenizer_folder("qwen3"))
    seen = [(stream.feed(token_id).answer, stream.content_start) for token_id in [151667, 64, 151668, 151668, 65]]
    assert seen == [("", None), ("", None), ("", 3), ("", 4), ("b", 4)]


@pytest.mark.parametrize("parser", ["none", "disabled"])
def test_without_a_format_all_is_answer(parser):
    split = by_id("qwen3", "<think>a</think><tool_call>b<|im_end|>", parser=parser)
    assert (panes(split), split.content_start) == (("", "<think>a</think><tool_call>b"), 0)


@pytest.mark.parametrize(
    ("parser", "native", "expected"),
    [
        ("qwen3", "r", ("native", "r", "</think>b")),
        ("none", "r", ("native", "r", "</think>b")),
        ("disabled", "r", ("disabled", "", "</think>b")),
        ("qwen3", "", ("qwen3", "", "b")),
    ],
)
def test_a_servers_split_comes_first_and_keeps_its_faults(parser, native, expected):
    split = parse("</think>b", parser, native_reasoning=native)
    assert (split.parser, *panes(split)) == expected


@pytest.mark.parametrize("output", ["<think>a</think>b<|im_end|>", "b<|im_end|>"])
def test_a_servers_reasoning_comes_before_ids(output):
    split = parse(encode("qwen3", output), "qwen3", tokenizer=tokenizer_folder("qwen3"), native_reasoning="r")
    assert (split.parser, *panes(split)) == ("native", "r", "b")


def test_a_servers_content_is_never_assumed_to_be_reasoning():
    trace = trace_with(untokenised_text="b", server=ServerReply(content="b"))
    assert panes(parse(trace, "deepseek_r1")) == ("", "b")


def test_qwen3_strict_ignores_the_prompt_and_needs_both_tokens():
    assert panes(by_id("qwen3", "a</think>b", f"{TURN}<think>\n", "qwen3_strict")) == ("", "a</think>b")
    assert panes(parse("<think>a", "qwen3_strict")) == ("a", "")
    with pytest.raises(ValueError, match="no token for </think>, and qwen3_strict refuses"):
        parse([1], "qwen3_strict", tokenizer=byte_tokenizer(["<think>"]))


@pytest.mark.parametrize(
    ("output", "content_start"),
    [
        (f"{ANALYSIS}<|channel|>final<|message|>b", 10),
        (f"{ANALYSIS}<|channel|>final <|constrain|>JSON<|message|>b", None),
        ("<|channel|>final<|message|>b", None),
    ],
)
def test_gpt_oss_exact_knows_one_header(output, content_start):
    split = by_id("openai_gptoss", output, HARMONY, "gpt_oss_exact")
    assert (split.content_start, split.answer) == (content_start, "b" if content_start else "")
