import json

import pytest

from playground import read_trace
from playground.cli import main
from playground.settling.run import SettleRun
from tests.support.running import runtime_for
from tests.support.tiny_models import ANSWER, QUESTION, REASONING, tiny_model

PASTE = "<think>\nOne. Two. Three. Four. Five. Six.\n</think>\n\nThe answer is 4."


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    model = tiny_model("qwen3")
    monkeypatch.setattr("playground.generation.runtime.Runtime", lambda *_, **__: runtime_for(model))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "paste.txt").write_text(PASTE)

    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([*arguments, "--model", model, "--precision", "fp32"])
        return stop.value.code or 0, *capsys.readouterr()

    return command


def test_a_point_is_what_generate_gives_from_there_and_is_saved(command, tmp_path):
    command("generate", QUESTION, "--temperature", "0", "--out", "trace.json")
    code, out, err = command("settle", "trace.json", "--json", "--out", "settled.json")
    result = json.loads(out)
    [point] = result["points"]
    assert (code, point["answer"], point["value"], result["settles_at"]) == (0, ANSWER, "4", point["token"])
    assert "On this CPU it should take" in err

    branch = ["--continue", "trace.json", "--branch-at", str(point["token"]), "--json"]
    single = json.loads(command("generate", *branch, "--thinking-budget", str(point["budget"]))[1])
    assert (single["reasoning"], single["output_ids"][point["token"] :]) == (REASONING, point["new_ids"])
    assert read_trace(tmp_path / "settled.json").settling.answers[0].answer == ANSWER
    assert read_trace(tmp_path / "trace.json").settling is None


def test_the_table_shows_each_value_and_the_sentence(command):
    command("generate", QUESTION, "--temperature", "0", "--out", "trace.json")
    out = command("settle", "trace.json")[1]
    assert f"     16  4      {ANSWER}\n" in out
    assert "Its own answer: 4 (stated)\nIt had this answer from token 16 of 16, the first point tried.\n" in out


def test_saved_answers_print_again_with_no_model(command, monkeypatch):
    command("generate", QUESTION, "--temperature", "0", "--out", "trace.json")
    out = command("settle", "trace.json", "--out", "trace.json")[1]
    monkeypatch.setattr("playground.generation.runtime.Runtime", None)
    assert command("settle", "trace.json", "--saved") == (0, out, "")


def test_samples_start_from_a_step(command, tmp_path):
    command("generate", QUESTION, "--temperature", "0", "--out", "trace.json")
    branch = ["--continue", "trace.json", "--branch-at", "5", "--out", "trace.json", "--json"]
    result = json.loads(
        command("generate", *branch, "--samples", "3", "--temperature", "9", "--max-new-tokens", "3")[1]
    )
    parent, *samples = read_trace(tmp_path / "trace.json").family
    assert [(each.parent, each.fork, each.output_ids[:5]) for each in samples] == [(0, 5, parent.output_ids[:5])] * 3
    assert len({tuple(each["output_ids"]) for each in result["samples"]}) == 3


@pytest.mark.parametrize("number, thought", [([], "First."), (["--trace", "2"], "Second.")])
def test_a_row_of_a_dataset_needs_only_a_model(command, tmp_path, number, thought):
    rows = [{"question": QUESTION, "response": f"<think>{each}</think>4"} for each in ("First.", "Second.")]
    (tmp_path / "rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    assert command("settle", "rows.jsonl", *number, "--answer-tokens", "2", "--out", "out.json")[0] == 0
    trace = read_trace(tmp_path / "out.json")
    assert thought in trace.text and QUESTION in trace.prompt.text and len(trace.settling.answers) == 1


@pytest.mark.parametrize("after", [0, 1])
def test_ctrl_c_reports_and_saves_the_points_that_are_done(command, monkeypatch, tmp_path, after):
    advance = SettleRun.__next__

    def interrupted(run):
        if len(run.settling.answers) >= after:
            raise KeyboardInterrupt
        return advance(run)

    monkeypatch.setattr(SettleRun, "__next__", interrupted)
    code, out, _ = command("settle", "paste.txt", "--message", QUESTION, "--json", "--out", "out.json")
    assert (code, (tmp_path / "out.json").exists()) == (130, bool(after))
    if after:
        result, saved = json.loads(out), read_trace(tmp_path / "out.json").settling
        assert len(result["points"]) == len(saved.answers) == 6 - len(result["missing"]) <= 4


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "no prompt"),
        (["--saved"], "holds no early answers"),
        (["--saved", "--out", "out.json"], "nothing for --out"),
        (["--points", "17"], "at most 16"),
        (["--trace", "3"], "no trace 3: the input holds 1"),
        (["--message", "Hi", "--out", "missing/out.json"], "Cannot write"),
        (["--message", "Hi", "--parser", "none"], "no reasoning"),
    ],
)
def test_bad_input_exits_2_with_one_line(command, arguments, message):
    code, out, err = command("settle", "paste.txt", *arguments)
    assert (code, out, err.count("\n")) == (2, "", 1) and message in err
