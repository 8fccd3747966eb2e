import json
import re
import sys

import pytest

from playground import read_trace
from tests.support.conformance_cases import trace_of

LANE = "transformers:qwen3"


@pytest.fixture
def run(run_in_place, empty_cache):
    return run_in_place


@pytest.fixture
def faulty(tmp_path):
    trace_of("qwen3-second-block-in-answer").save(tmp_path / "faulty.json")
    return tmp_path / "faulty.json"


def test_sweep_exits_1_on_a_fault_and_picks_its_own_rows(run, faulty):
    code, out, _ = run("sweep", faulty, "--json")
    assert (code, list(json.loads(out)["rows"])) == (1, ["qwen3", LANE])
    assert "whole: lost 'One.'" in run("sweep", faulty)[1]
    assert run("sweep", faulty, "--parser", "qwen3")[0] == 0


def test_sweep_opens_a_column(run, faulty):
    steps = json.loads(run("sweep", faulty, "--column", "cut 2", "--json")[1])["steps"][LANE]
    assert [step["text"] for step in steps] == ["<think>One", ".</think>A<think>Two.</think>B<|im_end|>"]


def test_a_baseline_passes_known_faults_and_fails_new_ones(run, faulty, tmp_path):
    folder, baseline = tmp_path / "traces", tmp_path / "traces" / "baseline.json"
    (folder / "old").mkdir(parents=True)
    faulty.rename(folder / "old" / "second-block.json")
    (folder / "sound.txt").write_text("<think>Hm.</think>Four.")
    (folder / ".DS_Store").write_bytes(b"\xff\x00")
    assert run("sweep", folder)[0] == 1
    assert run("sweep", folder, "--baseline", baseline, "--update")[0] == 0
    known = json.loads(baseline.read_text())["faults"]
    assert list(known) == ["old/second-block.json"] and known["old/second-block.json"][LANE]["whole"] == ["lost"]
    assert run("sweep", folder, "--baseline", baseline)[0] == 0

    (folder / "sound.txt").write_text("<think>One.</think>A<think>Two.</think>B")
    trace_of("qwen3-text-then-tool").save(folder / "old" / "second-block.json")
    code, out, _ = run("sweep", folder, "--baseline", baseline, "--json")
    changes = {kind: {change["trace"] for change in json.loads(out)[kind]} for kind in ("new", "fixed")}
    assert (code, changes) == (1, {"new": {"sound.txt"}, "fixed": {"old/second-block.json"}})


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"faults": {"a": {"vllm:qwen3": {"1": ["lost"]}}}}', "vllm:qwen3, which did not run"), ("{}", "not a baseline")],
)
def test_a_baseline_that_cannot_be_checked_is_no_pass_and_is_kept(run, faulty, tmp_path, content, cause):
    (baseline := tmp_path / "baseline.json").write_text(content)
    code, _, err = run("sweep", faulty, "--baseline", baseline)
    assert code == 2 and cause in err and baseline.read_text() == content


def test_tools_come_from_a_list_or_a_request_and_type_the_arguments(run, tmp_path):
    output, tools = tmp_path / "output.txt", tmp_path / "tools.json"
    output.write_text("<think>Hm.</think><tool_call><function=f><parameter=a>2</parameter></function></tool_call>")
    offered = [{"type": "function", "function": {"name": "f", "parameters": {"properties": {"a": {"type": "string"}}}}}]
    for content in offered, {"messages": [], "tools": offered}:
        tools.write_text(json.dumps(content), encoding="utf-8-sig")
        assert json.loads(run("parse", output, "--tools", tools, "--json")[1])["calls"][0]["arguments"] == {"a": "2"}
    tools.write_text('[{"name": "g"}]')
    assert run("diagnose", output, "--tools", tools)[0] == 1
    tools.write_text('["f"]')
    assert "should hold a list of tools" in run("diagnose", output, "--tools", tools)[2]


def test_shrink_writes_a_trace_and_a_test(run, faulty, tmp_path):
    out, test = tmp_path / "small.json", tmp_path / "test_bug.py"
    code, printed, _ = run("shrink", faulty, "--parser", LANE, "--out", out, "--test", test, "--json")
    assert code == 0 and read_trace(out).output_ids == json.loads(printed)["output_ids"]
    assert "def test_no_text_is_lost" in test.read_text(encoding="utf-8")


def test_conformance_prints_a_table_with_the_version(run):
    alike = "transformers:qwen3_moe"
    lacking = "transformers:response_template"
    _, out, _ = run("conformance", "--parser", LANE, "--parser", alike, "--parser", lacking, "--variations", 0)
    assert "## transformers 5." in out
    assert re.search(rf"^\| `{LANE}`, `{alike}` \| \d+ of 21 \| .*\d leaked", out, re.MULTILINE)
    assert f"| `{lacking}` | `ValueError" in out


def test_list_says_how_to_add_engines(run):
    assert "engines install vllm" in run("engines", "list")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["engines", "install", "ollama"], "Name vllm or sglang"),
        (["engines", "install", "vllm", "--version", "../x"], "is not a version"),
        (["engines", "install", "vllm", "--python", "no/such/place"], "is not a Python interpreter"),
        (["engines", "install", "sglang", "--python", sys.executable], "No module named 'sglang'"),
        (["engines", "remove", "vllm"], "is not installed"),
        (["conformance", "--parser", "vllm:qwen3"], "engines install vllm"),
        (["sweep", "FILE", "--parser", "vllm:qwen3"], "engines install vllm"),
        (["sweep", "FILE", "--column", "7"], "no column '7'"),
        (["sweep", "FILE", "--update"], "needs --baseline"),
        (["conformance", "--parser", "qwen3"], "no engine's lane"),
        (["sweep", "FILE", "--baseline", "no/such.json"], "Add --update"),
        (["shrink", "FILE", "--parser", "qwen3"], "nothing to shrink"),
    ],
)
def test_bad_input_exits_2_with_one_line(run, faulty, empty_cache, arguments, cause):
    code, _, err = run(*(faulty if argument == "FILE" else argument for argument in arguments))
    assert (code, err.count("\n")) == (2, 1) and cause in err
    assert not list(empty_cache.glob("**/*.json"))
