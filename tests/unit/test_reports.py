"""Comparing parsers, and the Markdown summary."""

import pytest
from markdown_it import MarkdownIt

from playground import read_trace
from playground.analysis.compare import compare, first_difference
from playground.analysis.summary import markdown_summary
from playground.trace import ServerReply, TraceBuilder
from tests.support.traces import trace_with
from tests.support.vocabularies import encode, tokenizer_folder


def traced(output, prompt=None):
    return read_trace(str(encode("qwen3", output)), prompt, tokenizer_folder("qwen3"))


def test_lanes_agree_when_their_panes_are_equal():
    comparison = compare(traced("<think>a</think>b"), ["qwen3", "deepseek_r1", "qwen3_strict"])
    assert (comparison.agree, comparison.character, comparison.token) == (True, None, None)


def test_lanes_part_at_the_first_disputed_token():
    trace = traced("<think>Look.\n<tool_call>x</tool_call>")
    comparison = compare(trace, ["qwen3", "qwen3", "deepseek_r1"])
    assert not comparison.agree
    assert trace.output_ids[comparison.token] == 151657
    assert comparison.character == first_difference(*comparison.lanes[1:]) == trace.text.index("<tool_call>")


def test_whitespace_is_no_parting():
    comparison = compare(trace_with(untokenised_text="\n\nHm.</think>b"), ["qwen3", "qwen3_strict"])
    assert (comparison.character, comparison.token) == (2, None)


def test_lanes_that_could_not_read_do_not_agree():
    assert not compare(trace_with(undecoded_ids=[1]), ["qwen3", "deepseek_r1"]).agree


def test_summary_holds_what_a_bug_report_needs():
    trace = traced("<think>Let me see", "<|im_start|>user\nA private question<|im_end|>\n<|im_start|>assistant\n")
    TraceBuilder(trace).describe(model="Qwen/Qwen3-8B")
    summary = markdown_summary(trace, ["qwen3", "none"], include_prompt=False, engine="sglang")
    for part in ("Qwen/Qwen3-8B", "unclosed-reasoning", "SGLang:", "first differ", str(trace.output_ids)):
        assert part in summary
    assert "private" not in summary
    assert "private" in markdown_summary(trace, ["qwen3"], include_prompt=True)


@pytest.mark.parametrize("attack", ["```\n# Owned\n```", "`````\n<img src=x>", "`[a](b)`", "~~~\r```\r<img src=x>"])
def test_text_from_the_trace_stays_code(attack):
    server = ServerReply(engine=attack, reasoning=attack, reasoning_field=attack)
    trace = trace_with(model=attack, prompt=attack, server=server, finish_reason="stop", stop_reason=attack)
    html = MarkdownIt().render(markdown_summary(trace, ["qwen3"], include_prompt=True))
    assert "stop-string" in html
    assert not any(tag in html for tag in ("<img", "<a ", "<h1"))


def test_summary_of_a_long_trace_fits_a_comment():
    trace = traced("<think>" + "word " * 30_000 + "</think>" + "more " * 30_000 + "end", "ask " * 30_000)
    summary = markdown_summary(trace, ["qwen3"] * 8, include_prompt=True)
    assert len(summary) < 65_536
    assert "left out" in summary and "more end" in summary


@pytest.mark.parametrize(
    ("model", "shown"),
    [
        ("/home/private/models/Qwen3-8B/", "Qwen3-8B"),
        (r"C:\Users\private\Qwen3-8B.gguf", "Qwen3-8B.gguf"),
        ("../private/Qwen3-8B", "Qwen3-8B"),
        ("/home/private/.cache/huggingface/hub/models--Qwen--Qwen3-8B/snapshots/9c92", "Qwen/Qwen3-8B"),
        ("hf.co/Qwen/Qwen3-8B-GGUF:Q4_K_M", "hf.co/Qwen/Qwen3-8B-GGUF:Q4_K_M"),
        ("qwen3:8b", "qwen3:8b"),
    ],
)
def test_summary_names_a_model_without_its_folders(model, shown):
    summary = markdown_summary(trace_with(model=model, tokenizer=model, untokenised_text="a"), [], include_prompt=True)
    assert f"- Model: `{shown}`\n- Tokenizer: `{shown}`\n" in summary
