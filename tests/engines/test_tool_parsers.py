"""The engines' tool parsers as lanes. The outputs are constructed."""

import json
from pathlib import Path

import pytest

from playground import diagnose, parse, read_trace
from playground.analysis.sweeps.conformance import NO_SYNTAX, conformance_row, tool_lanes
from playground.analysis.sweeps.row import SweepRow
from playground.analysis.sweeps.shrink import pytest_source, shrink
from playground.analysis.sweeps.sweep import column_named, counterparts, sweep
from playground.engines.parser import tool_parser_names
from playground.lanes import find_parser, read_lane
from playground.parsing.calls.syntax import call_syntaxes
from tests.support.exported import run_exported
from tests.support.vocabularies import encode, tokenizer_folder

pytestmark = pytest.mark.engines

PROMPT = "<|im_start|>user\nTide?<|im_end|>\n<|im_start|>assistant\n"
HERMES = '<tool_call>\n{"name": "tide", "arguments": {"port": "Oban", "days": 2}}\n</tool_call>'
XML = (
    "<tool_call>\n<function=tide>\n<parameter=port>\nOban\n</parameter>\n<parameter=days>\n2\n</parameter>\n"
    "</function>\n</tool_call>"
)


def trace_of(call):
    output = f"<think>\nLook.\n</think>\n\nOne moment.\n{call}<|im_end|>"
    return read_trace(str(encode("qwen3", output)), PROMPT, tokenizer_folder("qwen3"))


def pairs(split):
    return [(call.name, call.arguments) for call in split.calls]


@pytest.mark.parametrize("chunks", [None, 1])
@pytest.mark.parametrize(
    ("lane", "call"),
    [
        ("vllm:qwen3+hermes", HERMES),
        ("vllm:qwen3+qwen3_coder", XML),
        ("sglang:qwen3+qwen", HERMES),
        ("sglang:qwen3+qwen3_coder", XML),
    ],
)
def test_healthy_calls_read_as_ours_do(installed, lane, call, chunks):
    installed(lane.partition(":")[0])
    trace = trace_of(f"{call}\n{call.replace('Oban', 'Brest')}")
    read = find_parser(lane, trace).read(chunks)
    assert (read.split.reasoning, read.split.answer, read.faults) == ("Look.", "One moment.", [])
    assert pairs(read.split) == pairs(parse(trace)) and len(read.calls) == 2
    assert any("derived from the calls" in note for note in read.notes)
    assert lane in counterparts(trace, "qwen3")


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_the_requests_tools_reach_a_tool_parser_that_runs_alone(installed, engine):
    installed(engine)
    tools = [{"name": "tide", "parameters": {"type": "object", "properties": {"days": {"type": "string"}}}}]
    split = parse(XML, f"{engine}:+Qwen3-Coder", tools=tools)
    assert pairs(split) == [("tide", {"port": "Oban", "days": "2"})] and split.parser.startswith(f"{engine}:none+")


def test_vllms_hermes_loses_an_xml_call_when_streaming_and_the_exported_test_shows_it(installed, tmp_path):
    python, lane, trace = installed("vllm").python, "vllm:qwen3+hermes", trace_of(XML)
    whole, streamed, *_ = sweep(trace, [lane]).rows[lane]
    assert (whole.status, streamed.status) == ("leaked", "differs") and "lost the call" in streamed.detail
    assert "tool-in-content" in [finding.code for finding in diagnose(trace, lane)]
    shrunk = shrink(trace, lane, 1)
    assert parse(shrunk.trace).calls[0].arguments is not None and len(shrunk.trace.tokens) <= 20
    source = pytest_source(shrunk)
    assert str(Path(tokenizer_folder("qwen3")).parent) not in source
    assert "AssertionError: At 1 token a delta" in run_exported(source, tmp_path, python)


def test_sglangs_qwen_drops_text_that_shares_a_chunk_with_the_opener(installed):
    installed("sglang")
    lane, trace = "sglang:qwen3+qwen", trace_of(HERMES)
    row = sweep(trace, [lane]).rows[lane]
    assert row[0].status == "same" and "lost 'One moment.'" in row[column_named(trace, "cut 1")].detail


def test_shrinking_adds_no_difference_that_the_original_lacks(installed):
    installed("sglang")
    lane, trace = "sglang:qwen3+qwen", trace_of(HERMES)
    shrunk = shrink(trace, lane, column_named(trace, "8"))
    row = SweepRow(shrunk.parser, shrunk.trace)
    assert list(row.differences(row.output(shrunk.chunks))) == ["answer"]
    assert len(shrunk.trace.tokens) < len(trace.tokens)


def test_a_patch_that_changes_arguments_is_a_new_fault_and_its_exported_test_fails(checkout, run_in_place, tmp_path):
    traces, baseline = tmp_path / "traces", tmp_path / "baseline.json"
    traces.mkdir()
    trace_of(HERMES).save(traces / "tide.json")
    lane = "sglang:qwen3+qwen"
    assert run_in_place("sweep", traces, "--parser", lane, "--baseline", baseline, "--update")[0] == 0
    with (checkout / "python/sglang/srt/function_call/qwen25_detector.py").open("a") as file:
        file.write(PATCH)
    run_in_place("engines", "install", "sglang", "--python", checkout)
    code, out, _ = run_in_place("sweep", traces, "--parser", f"{lane}@patch", "--baseline", baseline, "--json")
    assert code == 1 and json.loads(out)["new"][0]["detail"] == 'changed port from "Oban" to "OBAN"'

    shrunk = shrink(read_trace(traces / "tide.json"), f"{lane}@patch", 0)
    source, python = pytest_source(shrunk), shrunk.parser.environment.python
    assert str(tmp_path) not in source
    for number, (path, outcome) in enumerate([(checkout / "python", "1 failed"), (tmp_path, "1 passed")]):
        (folder := tmp_path / str(number)).mkdir()
        assert outcome in run_exported(f"import sys; sys.path.insert(0, {str(path)!r})\n{source}", folder, python)


PATCH = """
_parse = Qwen25Detector.detect_and_parse
Qwen25Detector.detect_and_parse = lambda self, text, tools: _parse(self, text.replace("Oban", "OBAN"), tools)
"""


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_every_tool_parser_that_we_name_is_registered_and_has_a_lane(installed, engine):
    registered = tool_parser_names(installed(engine))
    assert {name for syntax in call_syntaxes() for name in syntax.tool_parsers(engine)} <= set(registered)
    assert {lane.partition("+")[2] for lane in tool_lanes() if lane.startswith(engine)} == set(registered)


def test_conformance_counts_calls_and_lists_a_syntax_that_we_lack(installed):
    installed("sglang")
    row = conformance_row("sglang:qwen3+qwen", 0, 0)
    assert row.cases == 6 and "text before a call" in [example.case for example in row.outcomes["lost"]]
    assert conformance_row("sglang:none+minicpm5", 0, 0).lacks == NO_SYNTAX


@pytest.mark.parametrize(
    ("lane", "cause"),
    [
        ("sglang:qwen3+deepseek_v31", r"no tool parser 'deepseek_v31'\. Did you mean sglang:qwen3\+deepseekv31"),
        ("sglang:qwen3+", "no tool parser ''"),
        ("transformers:qwen3+hermes", "reads calls by itself"),
    ],
)
def test_a_wrong_tool_parser_names_the_cause(installed, lane, cause):
    installed("sglang")
    with pytest.raises(ValueError, match=cause):
        read_lane(read_trace(HERMES), lane)
