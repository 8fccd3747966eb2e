import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import asdict

import pytest

from playground import parse, read_trace
from playground.cli import main
from playground.wording import printable
from tests.support.cases import ROOT
from tests.support.loading import altered
from tests.support.running import failing, runtime_for
from tests.support.tiny_models import ANSWER, QUESTION, REASONING, tiny_model

ENDLESS = ["--temperature", "9", "--top-k", "0", "--seed", "0", "--max-new-tokens", "4000"]


@pytest.fixture
def generate(capsys, monkeypatch, tmp_path):
    """Runs the command in a folder of its own, on a model that is loaded once. Returns the code, stdout and stderr."""
    model = tiny_model("qwen3")
    monkeypatch.setattr("playground.generation.runtime.Runtime", lambda _: runtime_for(model))
    monkeypatch.chdir(tmp_path)

    def generate(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["generate", "--model", model, "--precision", "fp32", "--temperature", "0", *arguments])
        return stop.value.code or 0, *capsys.readouterr()

    return generate


def test_json_holds_the_split_the_ids_and_the_finish_reason(generate, tmp_path):
    code, out, _ = generate(QUESTION, "--system", "Be brief.", "--json", "--out", "trace.json")
    result, trace = json.loads(out), read_trace(tmp_path / "trace.json")
    assert (code, result["reasoning"], result["answer"], result["finish_reason"]) == (0, REASONING, ANSWER, "stop")
    assert (result["prompt_ids"], result["output_ids"]) == (trace.prompt_ids, trace.output_ids)
    assert asdict(parse(trace)).items() <= result.items() and "Be brief." in trace.prompt.text


def test_the_panes_stream_under_headings_and_the_ending_goes_to_stderr(generate):
    code, out, err = generate(QUESTION, "--stop", "is 4", "--stop-scope", "answer", "--seed", "7")
    assert (code, out) == (0, f"Reasoning\n{REASONING}\n\nAnswer\nThe answer is 4\n")
    assert "finish: stop at 'is 4'" in err and "seed 7" in err


def test_a_budget_a_schema_and_each_tokens_figures(generate, tmp_path):
    (tmp_path / "schema.json").write_text('{"type": "boolean"}', encoding="utf-16")
    options = [QUESTION, "--thinking-budget", "2", "--json-schema", "schema.json", "--tokens"]
    result = json.loads(generate(*options, "--json")[1])
    assert (result["reasoning"], result["grammar_start"]) == ("Okay", result["content_start"])
    assert result["answer"] in ("true", "false")
    assert result["tokens"][2]["closer_probability"] < 0.1 and result["tokens"][4]["forced"]
    assert "'</think>' forced" in generate(*options)[1]


def test_a_saved_trace_is_continued_branched_and_replied_to(generate, tmp_path):
    saved = ["--continue", "trace.json", "--out", "trace.json"]
    generate(QUESTION, "--max-new-tokens", "5", "--out", "trace.json")
    assert ANSWER in generate(*saved, "--max-new-tokens", "50")[1]
    assert "Reasoning\nOkay\n" in generate(*saved, "--branch-at", "3", "--branch-text", "\n</think>\n\n")[1]
    generate("Again?", *saved)
    family = read_trace(tmp_path / "trace.json").family
    assert [(trace.parent, trace.fork) for trace in family] == [(None, None), (0, 5), (1, 3), (2, None)]


def test_another_model_takes_the_next_turn_with_its_own_parser(generate):
    generate(QUESTION, "--out", "trace.json")
    result = json.loads(generate(QUESTION, "--continue", "trace.json", "--model", tiny_model("gpt_oss"), "--json")[1])
    assert result["parser"] == "openai_gptoss" and "<|channel|>" not in result["answer"]


def test_an_engines_lane_fills_the_panes_when_it_leads(generate):
    code, out, _ = generate(QUESTION, "--parser", "transformers:qwen3")
    assert code == 0 and out.startswith("Reasoning · ") and f"\n{ANSWER}\n" in out


def test_the_prompt_shows_turns_tools_and_a_prefill(generate, tmp_path):
    (tmp_path / "turns.json").write_text('[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Ho"}]')
    (tmp_path / "tools.json").write_text('[{"name": "add"}]')
    out = generate("Go", "--messages", "turns.json", "--tools", "tools.json", "--prefill", "So", "--show-prompt")[1]
    assert '"add"' in out and out.endswith("Ho<|im_end|>\n<|im_start|>user\nGo<|im_end|>\n<|im_start|>assistant\nSo")
    request = {"messages": json.loads((tmp_path / "turns.json").read_text()), "tools": [{"name": "add"}]}
    (tmp_path / "request.json").write_text(json.dumps(request))
    whole = ["--messages", "request.json", "--tools", "request.json"]
    assert generate("Go", *whole, "--prefill", "So", "--show-prompt")[1] == out
    assert generate("Just this", "--raw", "--show-prompt")[1] == "Just this"


def test_a_models_escapes_never_reach_the_terminal(generate):
    generate(QUESTION, "--out", "trace.json")
    options = ["--branch-at", "3", "--branch-text", "\x1b]0;x\x07", "--max-new-tokens", "9", "--tokens"]
    out = generate("--continue", "trace.json", *options)[1]
    assert "]0;x" in out and "\x1b" not in out and "\x07" not in out


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "Give a message"),
        (["Hi", "--thinking-budget", "9", "--max-new-tokens", "8"], "above the token limit"),
        (["Hi", "--json-schema", "missing.json"], "Cannot read missing.json"),
        (["Hi", "--json-schema", "empty.json"], "schema is not JSON"),
        (["Hi", "--tools", "empty.json"], "empty.json is not JSON"),
        (["Hi", "--top-p", "2"], "top_p"),
        (["Hi", "--model", ""], "Name a model"),
        (["Hi", "--temperature", "1e39"], "temperature"),
        (["Hi", "--enforce-from-start"], "needs --json-schema"),
        (["Hi", "--messages", "request.json"], "needs a role"),
        (["Hi", "--parser", "native"], "server"),
        (["Hi", "--parser", "transformers:qwen"], "has no parser"),
        (["Hi", "--parser", "vllm:qwen3@nowhere"], "no environment named"),
        (["Hi", "--out", "missing/trace.json"], "Cannot write"),
        (["Hi", "--branch-at", "1"], "needs --continue"),
        (["Hi", "--raw", "--system", "Be brief."], "--raw leaves out"),
    ],
)
def test_bad_input_exits_2_with_one_line(generate, tmp_path, arguments, cause):
    (tmp_path / "empty.json").touch()
    (tmp_path / "request.json").write_text('{"messages": [{"content": "Hi"}]}')
    code, out, err = generate(*arguments)
    assert (code, out, err.count("\n")) == (2, "", 1) and cause in err


def test_no_advice_from_transformers_comes_before_the_one_line(tmp_path):
    model = altered(tiny_model("qwen3"), tmp_path, {"config.json": {"eos_token_id": 10**7}})
    command = [sys.executable, "-m", "playground", "generate", "Hi", "--model", model, "--stop-id", "-1"]
    env = {name: value for name, value in os.environ.items() if name != "TRANSFORMERS_VERBOSITY"}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1) and "outside" in done.stderr


def test_ctrl_c_saves_the_partial_trace_and_it_can_be_continued(generate, tmp_path):
    command = [sys.executable, "-m", "playground", "generate", QUESTION, "--model", tiny_model("qwen3"), *ENDLESS]
    with subprocess.Popen(
        [*command, "--out", tmp_path / "trace.json"],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        printed = process.stdout.read(80)
        process.send_signal(signal.SIGINT)
        printed += process.stdout.read()
    trace = read_trace(tmp_path / "trace.json")
    assert (process.returncode, trace.ending.finish_reason) == (130, "stopped") and 0 < len(trace.tokens) < 4000
    words = set(re.findall("[A-Za-z]+", printed.decode())) - {"Reasoning", "Answer"}
    assert words and [word for word in words if word not in printable(trace.text)] == []

    result = json.loads(generate("--continue", "trace.json", "--max-new-tokens", "1", "--json")[1])
    assert result["output_ids"][:-1] == trace.output_ids


def test_a_model_that_raises_mid_run_saves_its_trace_and_it_can_be_continued(generate, tmp_path):
    with failing(RuntimeError("device lost"), after=5):
        code, _, err = generate(QUESTION, "--out", "trace.json")
    assert (code, read_trace(tmp_path / "trace.json").text) == (1, "<think>\nOkay, two") and "device lost" in err
    result = json.loads(generate("--continue", "trace.json", "--json")[1])
    assert (result["reasoning"], result["answer"]) == (REASONING, ANSWER)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/full")
def test_on_a_full_disk_the_result_is_still_printed_and_the_next_run_saves(generate, tmp_path):
    code, out, err = generate(QUESTION, "--json", "--out", "/dev/full")
    assert (code, err.count("\n")) == (2, 1) and "No space left" in err
    assert generate(QUESTION, "--out", "trace.json")[0] == 0
    assert json.loads(out)["output_ids"] == read_trace(tmp_path / "trace.json").output_ids


def test_ctrl_c_before_the_first_token_spares_an_earlier_file(generate, monkeypatch, tmp_path):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    read_trace("the earlier trace").save(tmp_path / "trace.json")
    with monkeypatch.context() as patched:
        patched.setattr("playground.models.pool.ModelPool.acquire", interrupted)
        code, _, err = generate(QUESTION, "--out", "trace.json")
    assert (code, read_trace(tmp_path / "trace.json").text) == (130, "the earlier trace")
    assert "left as it was" in err
    generate(QUESTION, "--out", "trace.json")
    assert parse(read_trace(tmp_path / "trace.json")).answer == ANSWER


def test_samples_are_listed_printed_in_turn_and_saved_as_one_set(generate, tmp_path):
    options = [QUESTION, "--temperature", "9", "--seed", "5", "--max-new-tokens", "6"]
    result = json.loads(generate(*options, "--samples", "3", "--json", "--out", "trace.json")[1])
    samples = result.pop("samples")
    alone = [json.loads(generate(*options, "--seed", seed, "--json")[1]) for seed in "567"]
    assert result.pop("answers") == [{"value": None, "samples": [1, 2, 3]}]
    assert samples == alone and result == alone[0] != alone[1]
    saved = read_trace(tmp_path / "trace.json").trace_set.traces
    assert [trace.output_ids for trace in saved] == [sample["output_ids"] for sample in samples]

    code, out, err = generate(QUESTION, "--samples", "2", "--seed", "5")
    panes = f"Reasoning\n{REASONING}\n\nAnswer\n{ANSWER}\n"
    tally = "All 2 samples gave the same answer.\n   2 × 4 · samples 1, 2 · thought for 15, 15 tokens\n"
    assert (code, out) == (0, f"Sample 1\n{panes}\nSample 2\n{panes}\n{tally}")
    assert re.findall(r"seed (\d+) · fp32 · runner: (.*)", err) == [("5", "eager"), ("6", "eager")]
    assert generate(QUESTION, "--samples", "0") == (2, "", "error: Ask for at least 1 sample, and at most 256.\n")


def test_thinking_off_is_refused_where_the_model_thinks_and_has_no_switch(generate, tmp_path):
    template = "{% for message in messages %}{{ message.content }}{% endfor %}<think>"
    model = altered(tiny_model("qwen3"), tmp_path / "always", {"chat_template.jinja": template})
    code, _, err = generate(QUESTION, "--model", model, "--thinking", "off")
    assert code == 2 and "has no thinking switch" in err and "budget of 0" in err


def test_a_run_that_fills_the_context_says_so(generate, tmp_path):
    model = altered(tiny_model("qwen3"), tmp_path / "narrow", {"config.json": {"max_position_embeddings": 16}})
    code, _, err = generate("--raw", "a " * 12, "--model", model, *ENDLESS, "--out", "trace.json")
    assert (code, "the context is full" in err, read_trace(tmp_path / "trace.json").ending.context_full) == (
        0,
        True,
        True,
    )
    assert "context" not in generate(QUESTION, "--max-new-tokens", "2")[2]
