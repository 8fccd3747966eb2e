import json

import pytest

from playground import read_trace
from playground.cli import main
from playground.generation.run import Run
from playground.settling.batch import BatchRun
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


@pytest.mark.parametrize("number, thought", [(["--trace", "1"], "First."), (["--trace", "2"], "Second.")])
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


def write_rows(path, thoughts, **columns):
    """Constructed. The tiny model answers 4 wherever it is cut."""
    rows = [{"question": QUESTION, "response": f"<think>\n{each}\n</think>\n\n5", **columns} for each in thoughts]
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def test_a_gold_answer_marks_each_point(command):
    command("generate", QUESTION, "--temperature", "0", "--out", "trace.json")
    out = command("settle", "trace.json", "--gold-answer", "4")[1]
    assert "16  ✓ 4" in out and "It had the right answer from token 16 of 16" in out
    result = json.loads(command("settle", "trace.json", "--gold-answer", "5", "--json")[1])
    assert (result["grade"], result["points"][0]["grade"], result["wrong_turn"]) == ("wrong", "wrong", None)


def test_a_dataset_gives_accuracy_by_budget_and_resumes(command, monkeypatch, tmp_path):
    write_rows(tmp_path / "rows.jsonl", [REASONING, REASONING, REASONING[:24], ""], gold="4")
    arguments = ["settle", "rows.jsonl", "--out", "out.jsonl", "--engine", "llama.cpp", "--cue", "", "--json"]
    code, out, err = command(*arguments)
    result = json.loads(out)
    assert (code, result["smallest_budget"], result["budgets"][0]["right"]) == (0, 4, 3)
    assert (result["budgets"][-1]["budget"], result["budgets"][-1]["wrong"]) == (None, 4)
    assert "thinking_budget_tokens" in result["setting"] and "vLLM" not in result["setting"]
    assert (result["budgets"][0]["wrong"], result["left_out"]) == (1, [])  # the row with no thought counts
    assert "1 row answered without thinking" in " ".join(result["notes"]) and "On this CPU they should take" in err
    assert command(*arguments)[1] == out

    saved = tmp_path / "out.jsonl"
    first, second, third, _ = saved.read_text().splitlines(keepends=True)
    saved.write_text(first + second + third[:200])  # as a kill in the middle of a write leaves it
    code, again, err = command(*arguments)
    assert (code, again) == (0, out) and "1 row to settle" in err
    assert saved.read_text().startswith(first + second) and saved.read_text().count("\n") == 4

    monkeypatch.setattr("playground.generation.runtime.Runtime", None)
    assert json.loads(command("settle", "out.jsonl", "--saved", "--json")[1])["budgets"] == result["budgets"]


def test_rows_are_cued_however_brief_their_answers_and_say_if_early_ones_ran_out(command, tmp_path):
    write_rows(tmp_path / "rows.jsonl", [REASONING, REASONING], gold="4")
    assert "were cued" in command("settle", "rows.jsonl", "--points", "1")[1]
    out = command("settle", "rows.jsonl", "--points", "1", "--cue", "", "--answer-tokens", "1")[1]
    assert "2 early answers reached the token limit with no value" in out and "were cued" not in out


def test_rows_that_are_never_right_get_no_budget_and_one_estimate(command, tmp_path):
    write_rows(tmp_path / "rows.jsonl", [REASONING, REASONING], gold="7")
    _, out, err = command("settle", "rows.jsonl", "--cue", "", "--json")
    result = json.loads(out)
    assert (result["smallest_budget"], result["setting"], err.count("should take")) == (None, None, 1)
    assert "no accuracy to keep" in result["summary"]


def test_a_cut_off_thought_with_no_marker_is_not_taken_for_a_row_that_did_not_think(command, tmp_path):
    write_rows(tmp_path / "rows.jsonl", [REASONING], gold="4")
    row = {"question": QUESTION, "response": "Let me see, two and", "finish_reason": "length", "gold": "4"}
    with (tmp_path / "rows.jsonl").open("a") as file:
        file.write(json.dumps(row))
    result = json.loads(command("settle", "rows.jsonl", "--points", "1", "--json")[1])
    assert [each["trace"] for each in result["left_out"]] == [2]


def test_rows_are_never_added_to_another_file(command, tmp_path):
    write_rows(tmp_path / "rows.jsonl", ["One.", "Two."])
    assert "No row has a gold answer" in command("settle", "rows.jsonl", "--out", "out.jsonl")[1]
    for name, options in [("paste.txt", []), ("rows.jsonl", []), ("out.jsonl", ["--cue", "So"])]:
        before = (tmp_path / name).read_bytes()
        code, _, err = command("settle", "rows.jsonl", "--out", name, *options)
        assert (code, (tmp_path / name).read_bytes()) == (2, before) and "Name another file" in err


def test_ctrl_c_reports_and_saves_the_rows_that_are_done(command, monkeypatch, tmp_path):
    def interrupted(run):
        if (tmp_path / "out.jsonl").exists():
            raise KeyboardInterrupt
        return Run.__next__(run)

    monkeypatch.setattr(BatchRun, "__next__", interrupted)
    write_rows(tmp_path / "rows.jsonl", ["One.", "Two.", "Three."], gold="4")
    code, out, _ = command("settle", "rows.jsonl", "--out", "out.jsonl")
    assert code == 130 and "It stopped with 2 rows still to settle." in out
    assert (tmp_path / "out.jsonl").read_text().count("\n") == 1


def test_a_step_of_a_datasets_row_is_edited_with_a_tally_before_and_after(command, tmp_path):
    write_rows(tmp_path / "rows.jsonl", ["One.", f"Hm. {REASONING}"], gold="4")
    edit = ["generate", "--continue", "rows.jsonl", "--trace", "2", "--branch-step", "1", "--branch-text", ""]
    edit += ["--samples", "2", "--temperature", "0", "--max-new-tokens", "40"]
    code, out, err = command(*edit)
    assert code == 0 and "Step 1 was: Hm." in err and "Hm." not in out
    assert "Before the edit: " in out and out.endswith("were right. With it deleted, 2 of 2.\n")
    result = json.loads(command(*edit, "--json")[1])
    assert len(result["samples"]) == sum(len(group["samples"]) for group in result["answers_before"]) == 2


def test_a_paste_branches_at_a_token_with_no_tokenizer(command):
    branch = ["--continue", "paste.txt", "--branch-at", "4", "--max-new-tokens", "1", "--json"]
    assert json.loads(command("generate", QUESTION, *branch)[1])["reasoning"].startswith("One.")
