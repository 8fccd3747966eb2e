"""vLLM and SGLang, as `engines install` sets them up."""

import re
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from playground import limits, parse, read_trace
from playground.analysis.sweeps.cases import shipped_cases
from playground.analysis.sweeps.conformance import conformance_row
from playground.analysis.sweeps.shrink import pytest_source, shrink
from playground.analysis.sweeps.sweep import counterparts, sweep, sweep_deltas
from playground.engines import engine_parser_names, reload_engines
from playground.engines.installer import RELEASES, adopt
from playground.lanes import find_parser, read_lane
from tests.support.cases import ROOT
from tests.support.conformance_cases import trace_of
from tests.support.exported import run_exported
from tests.support.traces import changed, trace_with

pytestmark = pytest.mark.engines

KNOWN_FAULTS = [
    ("vllm:hunyuan_a13b", "hunyuan-a13b-plain", "3", "crash", "AssertionError"),
    ("vllm:hunyuan_a13b", "hunyuan-a13b-plain", "1", "differs", "leaked '</answer>'"),
    ("vllm:deepseek_r1", "deepseek-r1-opener-in-output", "3", "differs", "leaked '<think>'"),
    ("vllm:ernie45", "ernie-x1-plain", "1", "differs", "leaked '<response>'"),
    ("vllm:qwen3", "qwen3-second-block-in-answer", "whole", "lost", "lost '</think>'"),
    ("vllm:qwen3", "qwen3-spelled-closer-in-reasoning", "whole", "policy", "reasoning is 'It is',"),
    ("vllm:openai_gptoss", "gpt-oss-cut-off-in-header", "whole", "leaked", "<|start|>assistant<|channel|>final"),
    ("sglang:deepseek-r1", "deepseek-r1-opener-quoted-in-answer", "1", "differs", "tag starts them."),
    ("sglang:qwen3", "qwen3-thinking-off-cut-off", "whole", "policy", "reasoning is 'Fog is"),
]
HEALTHY = {
    "vllm:qwen3": "qwen3-split-emoji-at-boundary",
    "sglang:qwen3": "qwen3-split-emoji-at-boundary",
    "vllm:openai_gptoss": "gpt-oss-constrain-in-final-header",
    "sglang:gpt-oss": "gpt-oss-plain",
}


def engine_of(lane):
    return lane.partition(":")[0]


@pytest.mark.parametrize(("lane", "case_id", "column", "status", "detail"), KNOWN_FAULTS)
def test_the_sweep_finds_each_known_fault(installed, lane, case_id, column, status, detail):
    if installed(engine_of(lane)).version != RELEASES[engine_of(lane)]:
        pytest.skip("This fault is known of another release.")
    grid = sweep(trace_of(case_id), [lane])
    cell = grid.rows[lane][grid.columns.index(column)]
    assert cell.status == status and detail in cell.detail


@pytest.mark.parametrize("chunks", [None, 1, 3])
@pytest.mark.parametrize("lane", HEALTHY)
def test_a_healthy_output_reads_as_ours_does(installed, lane, chunks):
    version, trace = installed(engine_of(lane)).version, trace_of(HEALTHY[lane])
    read = find_parser(lane, trace).read(chunks)
    assert read.split == replace(parse(trace), parser=lane) and version in read.version


@pytest.mark.parametrize("lane", ["vllm:qwen3", "sglang:qwen3"])
def test_the_thinking_switch_reaches_the_engine(installed, lane):
    installed(engine_of(lane))
    trace = changed(trace_of("qwen3-thinking-off-cut-off"), thinking=False)
    assert find_parser(lane, trace).read(1).split.answer == "Fog is a cloud that sits on"


@pytest.mark.parametrize("family", ["qwen3", "openai_gptoss", "hunyuan_a13b"])
def test_a_stand_in_gives_what_the_real_tokenizer_gives(installed, family):
    installed("vllm")
    for shipped in shipped_cases()[family]:
        assert sweep(shipped, [f"vllm:{family}"]).rows == sweep(trace_of(shipped.title), [f"vllm:{family}"]).rows


def test_a_parser_with_fixed_ids_refuses_text_alone(installed):
    installed("vllm")
    assert "Name the tokenizer" in read_lane(trace_with(untokenised_text="<think>a"), "vllm:hunyuan_a13b").error


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_every_name_runs_or_says_what_it_lacks(installed, engine):
    rows = [conformance_row(lane, 0, 0) for lane in installed(engine).lanes]
    lacks = [row.lacks for row in rows if not row.cases]
    assert len(rows) - len(lacks) >= 39
    assert all(re.search("response_template|cohere_melody|lacks that token", reason) for reason in lacks), lacks


def test_the_exported_hunyuan_crash_fails_in_vllms_environment(installed, tmp_path):
    python, trace = installed("vllm").python, trace_of("hunyuan-a13b-plain")
    assert "AssertionError" in sweep_deltas(trace, "vllm:hunyuan_a13b", 3)[-1].error
    shrunk = shrink(trace, "vllm:hunyuan_a13b", 3)
    assert len(shrunk.trace.tokens) <= 20
    output = run_exported(pytest_source(shrunk), tmp_path, python)
    assert "1 failed" in output and re.search(r"hunyuan_a13b_reasoning_parser.py:\d+: AssertionError", output)


def test_an_exported_difference_fails_in_sglangs_environment(installed, tmp_path):
    python = installed("sglang").python
    shrunk = shrink(trace_of("deepseek-r1-opener-quoted-in-answer"), "sglang:deepseek-r1", 1)
    output = run_exported(pytest_source(shrunk), tmp_path, python)
    assert "1 failed" in output and "AssertionError: At 1 token a delta" in output


def test_an_exported_leak_fails_though_a_spelled_marker_keeps_the_count_the_same(installed, tmp_path):
    python, example = installed("sglang").python, next(ROOT.glob("assets/examples/*/*spelled-tag.json"))
    shrunk = shrink(read_trace(example), "sglang:qwen3", 0)
    assert "AssertionError: Unstreamed: leaked '</think>'" in run_exported(pytest_source(shrunk), tmp_path, python)


@pytest.mark.parametrize("example", sorted(ROOT.glob("assets/examples/[23]-*/*.json")), ids=lambda path: path.stem)
def test_the_examples_run_on_stand_ins_for_the_tokenizers_that_they_do_not_name(installed, example):
    installed("vllm")
    trace = read_trace(example)
    lanes = [read_lane(trace, name) for name in counterparts(trace, trace.parser)[1:]]
    assert lanes and all(lane.error is None and lane.split.reasoning for lane in lanes)


PATCH = """
def parse_non_stream(self, text):
    print("a log line")
    if "exit" in text:
        __import__("os")._exit(1)
    while "hang" in text:
        pass
    return "", text.upper()

ReasoningParser.parse_non_stream = parse_non_stream
ReasoningParser.DetectorMap["brand-new"] = Qwen3Detector
"""


def edit(checkout):
    with (checkout / "python/sglang/srt/parser/reasoning_parser.py").open("a") as file:
        file.write(PATCH)


def read(text, lane):
    return read_lane(trace_with(untokenised_text=f"a</think>{text}"), lane)


def test_a_patch_stands_beside_the_release_and_reloads(checkout):
    adopt("sglang", checkout, "patch")
    assert {"sglang:qwen3", "sglang:qwen3@patch"} <= set(engine_parser_names())
    assert read("b", "sglang:qwen3@patch").split.answer == "b"
    edit(checkout)
    reload_engines()
    assert read("b", "sglang:qwen3@patch").split.answer == read("b", "sglang:brand-new@patch").split.answer
    assert read("b", "sglang:qwen3@patch").split.answer == "A</THINK>B"
    assert read("b", "sglang:qwen3@patch").version.endswith("(patch)")
    assert read("b", "sglang:qwen3").split.answer == "b"


def test_a_death_or_a_hang_harms_only_its_own_reading(checkout, monkeypatch):
    edit(checkout)
    adopt("sglang", checkout, "patch")
    assert "ended" in read("exit", "sglang:qwen3@patch").error
    assert read("b", "sglang:qwen3@patch").error is None
    with monkeypatch.context() as patched:
        patched.setattr(limits, "ENGINE_SECONDS", 1)
        row = sweep(trace_with(untokenised_text="a</think>hang"), ["sglang:qwen3@patch"]).rows["sglang:qwen3@patch"]
    assert [cell.status for cell in row[:2]] == ["hang", "unavailable"]
    assert read("b", "sglang:qwen3@patch").error is None


def test_a_worker_ends_with_an_app_that_is_killed(installed):
    installed("sglang")
    script = "from playground import parse; parse('a', 'sglang:qwen3'); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT
    ) as app:
        app.stdout.readline()
        (worker,) = psutil.Process(app.pid).children()
        app.kill()
    _, alive = psutil.wait_procs([worker], timeout=10)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
