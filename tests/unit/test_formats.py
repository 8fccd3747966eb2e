"""Constructed cases for each syntax, written out in tests/cases so as not to depend on the data that they check."""

import json
from typing import NamedTuple

import pytest

from playground import parse, parser_names
from playground.lanes import read_lane, resolve_parser
from playground.parsing.registry import DATA, builtin_formats
from tests.support.cases import ROOT, as_streamed, chunked, streamed
from tests.support.format_table import PAGE, page_with_current_table
from tests.support.format_vocabularies import byte_tokenizer, format_tokenizer, ids_of
from tests.support.traces import trace_with


class Syntax(NamedTuple):
    names: list[str]
    opener: str
    closer: str
    call: str | None = None  # around CALL
    ends_reasoning: bool = False
    answer: str = "Four."
    turn: str = "<|im_start|>assistant\n"


CASES = json.loads((ROOT / "tests" / "cases" / "syntaxes.json").read_bytes())
VLLM, SGLANG = CASES["vllm"], CASES["sglang"]
NAMED = [(name, Syntax(**case)) for case in CASES["syntaxes"] for name in case["names"]]
each_syntax = pytest.mark.parametrize(("name", "syntax"), NAMED, ids=[name for name, _ in NAMED])


def panes(name, output, prompt=None):
    """The panes, having checked that text, IDs and a stream of either agree."""
    tokenizer = format_tokenizer(name, "<|return|>", "<|call|>", "<|eot|>", "<turn|>", "[e~[")
    results = set()
    for given, options in (output, {}), (ids_of(tokenizer, output), {"tokenizer": tokenizer}):
        split = parse(given, name, prompt, **options)
        assert streamed(chunked(given, 1), name, prompt=prompt, **options) == as_streamed(split)
        results.add((split.reasoning, split.answer, *split.tool_calls))
    (result,) = results
    return result


@each_syntax
def test_thinking_on(name, syntax):
    rest = f"Add.{syntax.closer}{syntax.answer}"
    assert panes(name, syntax.opener + rest) == ("Add.", "Four.")
    assert panes(name, syntax.opener + rest, syntax.turn) == ("Add.", "Four.")
    assert panes(name, rest, syntax.turn + syntax.opener) == ("Add.", "Four.")


@each_syntax
def test_thinking_off(name, syntax):
    assert panes(name, syntax.answer, syntax.turn + syntax.opener + syntax.closer) == ("", "Four.")


@each_syntax
def test_cut_off(name, syntax):
    assert panes(name, f"{syntax.opener}Add th", syntax.turn) == ("Add th", "")
    assert panes(name, f"{syntax.opener}Add{syntax.closer.strip()[:3]}") == (f"Add{syntax.closer.strip()[:3]}", "")


@pytest.mark.parametrize(("name", "syntax"), [(name, syntax) for name, syntax in NAMED if syntax.call])
def test_before_a_tool_call(name, syntax):
    assert panes(name, f"{syntax.opener}Ask.{syntax.closer}{syntax.call}") == ("Ask.", "", "CALL")
    unclosed = ("Ask.", "", "CALL") if syntax.ends_reasoning else (f"Ask.{syntax.call}", "")
    assert panes(name, f"{syntax.opener}Ask.{syntax.call}") == unclosed


def test_every_format_that_reasons_has_cases():
    reasoning = {format.name for format in builtin_formats() if format.reasoning_markers and not format.known_fault}
    assert reasoning == {name for name, _ in NAMED}, "Add a case to tests/cases/syntaxes.json"


def test_no_entry_replaces_an_earlier_one_of_its_name():
    names = [entry["name"] for entry in json.loads((DATA / "formats.json").read_bytes())]
    assert [resolve_parser(name) for name in names] == [format.name for format in builtin_formats()]


@pytest.mark.parametrize(
    ("name", "output", "expected"),
    [
        ("apertus2509", "<|inner_prefix|>a<|tools_prefix|>[1]<|tools_suffix|>b<|inner_suffix|>c", ("ab", "c", "[1]")),
        ("apertus2509", "a<|inner_prefix|>b<|inner_suffix|>c<|inner_prefix|>d<|inner_suffix|>", ("b\nd", "a\nc")),
        ("inkling", "<|content_text|>a<|end_message|><|content_thinking|>b<|content_text|>c", ("b", "a\nc")),
        ("muse", "<|message|>a<|eom|> to=developer<|message|>b<|eom|> to=commentary<|message|>c", ("a", "c")),
        ("muse", " to=self<|message|>a to=user<|message|>b", ("a", "b")),
        ("muse@sglang", "<|message|>a<|eom|>", ("", "a")),
        ("muse_glimmer", " to=commentary<|message|>a<|eom|>", ("", "", "a")),
        ("minimax_m3", "</mm:think>a", ("", "a")),
        ("minimax_m2_append_think", "a</think>b", ("", "<think>a</think>b")),
        ("kimi_k3", "a<|open|>response<|sep|>b", ("a", "b")),
        ("mistral", "a[TOOL_CALLS]f{}[TOOL_CALLS]g{}", ("", "a", "f{}", "g{}")),
        ("hunyuan", "<think>a</think><answer>b</answer>", ("a", "<answer>b</answer>")),
        ("ernie45", "a</think><s>b</s>", ("a", "<s>b</s>")),
    ],
)
def test_what_is_particular_to_a_format(name, output, expected):
    assert panes(name, output) == expected


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("deepseek_v4 deepseek_v41 mimo hy_v4 ernie45 seed_oss kimi_k3 olmo3 cohere_command4 holo2", ("a", "")),
        ("deepseek-v4@sglang deepseek-v41@sglang mimo@sglang hy_v3 hunyuan deepseek_v3 flint gemma4", ("", "a")),
    ],
)
def test_the_start_with_no_prompt(names, expected):
    assert {panes(name, "a") for name in names.split()} == {expected}


def test_a_suffix_comes_from_the_vocabulary():
    tokenizer = byte_tokenizer(["<think:x>", "</think:x>", "<tool_calls:x>", "</tool_calls:x>"])
    split = parse("a</think>b</think:x>c<tool_calls:x>d</tool_calls:x>", "hy_v3", "Hi<think:x>", tokenizer)
    assert (split.reasoning, split.answer, split.tool_calls) == ("a</think>b", "c", ["d"])


def test_every_name_of_both_engines_resolves():
    assert {*VLLM, *SGLANG} <= set(parser_names())
    assert [resolve_parser(name) for name in VLLM] == VLLM
    formats = {format.name: format for format in builtin_formats()}
    assert all(name in formats[resolve_parser(f"{name}@sglang")].sglang for name in SGLANG)
    assert {name for format in formats.values() for name in format.vllm} == set(VLLM)
    assert {name for format in formats.values() for name in format.sglang} == set(SGLANG)


@pytest.mark.parametrize(
    ("name", "canonical"),
    [
        (" GPT_oss ", "openai_gptoss"),
        ("DeepSeek-R1", "deepseek_r1"),
        ("nemotron_3", "nemotron_v3"),
        ("qwen3@sglang", "qwen3"),
        ("deepseek-v4", "deepseek_v4"),
        ("deepseek-v4@SGLang", "deepseek_v4@sglang"),
        ("hunyuan@sglang", "hunyuan"),
        ("minimax@sglang", "minimax"),
        ("Native", "native"),
        ("VLLM: qwen3", "vllm:qwen3"),
    ],
)
def test_a_name_leads_to_its_canonical_one(name, canonical):
    assert resolve_parser(name) == canonical


@pytest.mark.parametrize(
    ("name", "advice"),
    [("qwen", "Did you mean qwen"), ("hf", "vllm:hf"), ("response_template@sglang", "sglang:response_template")],
)
def test_a_name_that_does_not_resolve_says_what_does(name, advice):
    with pytest.raises(ValueError, match=advice):
        parse("a", name)


def test_a_lane_says_whose_meaning_it_took():
    trace = trace_with(untokenised_text="a", thinking=False)
    assert read_lane(trace, "mimo").notes == ["This is vLLM's meaning of the name; mimo@sglang takes SGLang's."]
    assert read_lane(trace, "mimo@sglang").notes == ["This is SGLang's meaning of the name; mimo takes vLLM's."]
    assert read_lane(trace, "qwen3").notes == []


def test_the_table_in_the_docs_is_current():
    assert PAGE.read_text(encoding="utf-8") == page_with_current_table(), "Run python -m tests.support.format_table"
