"""`score`."""

import json

import pytest

from playground.cli import main
from tests.support.datasets import write_csv
from tests.support.responses import chat, jsonl
from tests.support.rollouts import ROLLOUTS


@pytest.fixture
def run(capsys, tmp_path):
    """Returns the exit code, stdout and stderr."""

    def run(text, *options, name="rows.jsonl"):
        if text is not None:
            (tmp_path / name).write_text(text, encoding="utf-8")
        with pytest.raises(SystemExit) as stop:
            main(["score", str(tmp_path / name), *map(str, options)])
        return stop.value.code or 0, *capsys.readouterr()

    return run


def test_accuracy_by_column_by_question_and_by_length(run):
    code, out, _ = run(jsonl(*ROLLOUTS), "--by", "Level", "--json")
    found = json.loads(out)
    assert (code, found["right"], found["wrong"], found["unanswered"]) == (0, 40, 24, 16)
    assert found["gold_column"] == "answer"
    assert found["interval"][0] < found["accuracy"] == 0.5 < found["interval"][1]
    assert found["by_question"] == {"questions": 20, "rollouts": 4, "pass_at": {"1": 0.5, "4": 0.8}, "majority": 0.6}
    assert [(group["value"], group["accuracy"]) for group in found["by"]] == [(str(n), n / 4) for n in range(5)]
    assert [found["by_length"][end]["accuracy"] for end in (0, -1)] == [1, 0]


def test_the_report_names_its_columns_and_what_it_left_out(run):
    _, out, _ = run(jsonl(*ROLLOUTS, ROLLOUTS[0] | {"answer": None}, '{"problem": "cut'), "--by", "question")
    assert "Grading response against answer" in out
    assert "Question 19?" in out
    assert "1 line skipped" in out
    assert "want of a gold answer: 1 response" in out
    assert "40 right, 24 wrong, 16 unanswered" in out


def test_another_gold_column_of_a_csv_file(run, tmp_path):
    write_csv(tmp_path / "rows.csv", [row | {"Second opinion": -1} for row in ROLLOUTS])
    _, out, _ = run(None, "--gold", "second opinion", "--json", name="rows.csv")
    assert json.loads(out)["right"] == 24


def test_spaces_do_not_make_another_question_or_group(run):
    rows = [ROLLOUTS[0] | {"problem": f"Why{gap}so?{gap}", "level": f"{gap}easy"} for gap in (" ", "\xa0", "  ")]
    found = json.loads(run(jsonl(*rows), "--by", "level", "--json")[1])
    assert (found["by_question"]["rollouts"], [group["value"] for group in found["by"]]) == (3, ["easy"])


def test_a_servers_responses_with_gold_answers_beside_them(run):
    rows = [{"response": chat({"reasoning": "Hm.", "content": "It is 4."}), "gold": gold} for gold in (4, 5)]
    found = json.loads(run(jsonl(*rows), "--json")[1])
    assert (found["right"], found["wrong"]) == (1, 1)


def test_scored_rows_are_written_and_score_the_same_again(run, tmp_path):
    _, first, _ = run(jsonl(*ROLLOUTS), "--out", tmp_path / "scored.jsonl", "--json")
    row = json.loads((tmp_path / "scored.jsonl").read_text().splitlines()[4])
    assert (row["line"], row["grade"], row["final_answer"]) == (5, "right", "1")
    assert ROLLOUTS[4].items() <= row.items()
    _, again, _ = run(None, "--json", name="scored.jsonl")
    assert json.loads(again) == json.loads(first) | {"gold_column": "gold"}


def test_aliases_score_the_same_again(run, tmp_path):
    rows = [{"question": "Where?", "answers": ["NYC", "New York"], "response": "<think>Hm.</think>New York"}] * 2
    assert json.loads(run(jsonl(*rows), "--out", tmp_path / "scored.jsonl", "--json")[1])["right"] == 2
    assert json.loads(run(None, "--json", name="scored.jsonl")[1])["right"] == 2


def test_no_json_is_written_under_a_tables_name(run, tmp_path):
    code, out, err = run(jsonl(*ROLLOUTS), "--out", tmp_path / "scored.CSV")
    assert (code, out) == (2, "")
    assert "Name a .jsonl file" in err
    assert not (tmp_path / "scored.CSV").exists()


@pytest.mark.parametrize("frame", ["```\n{}\n```", "\n```jsonl\n{}\n```\n\n", "```json\n{}"])
@pytest.mark.parametrize("name", ["rows.jsonl", "pasted.txt"])
def test_rows_in_a_code_fence_score_as_they_do_without_it(run, frame, name):
    rows = jsonl(*ROLLOUTS).strip()
    assert run(frame.format(rows), "--json", name=name) == run(rows, "--json")


def test_one_output_is_given_its_gold_answer_or_has_it_in_its_row(run):
    _, out, _ = run(r"<think>Hm.</think>\boxed{\frac12}", "--gold-answer", "0.5", name="output.txt")
    assert out.startswith("right")
    assert json.loads(run(jsonl(ROLLOUTS[0]), "--json")[1])["wrong"] == 1


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (jsonl(*ROLLOUTS), ["--gold", "truth"], "These could be: level, answer"),
        (jsonl(*ROLLOUTS), ["--by", "topic"], "These could be: question, level, answer"),
        (jsonl(*[{"question": "?", "response": "4", "x": 4}] * 2), [], "Name one with --gold: x"),
        (f"My rows:\n```\n{jsonl(*ROLLOUTS[:2])}\n```", [], "remove the text around them"),
        ("<think>Hm.</think>4", [], "--gold-answer"),
        ("<think>Hm.</think>4", ["--gold", "4"], "--gold-answer"),
    ],
    ids=["gold", "by", "none found", "rows in a report", "one output", "a value for a column"],
)
def test_a_refusal_says_what_to_give(run, text, options, cause):
    code, _, err = run(text, *options)
    assert code == 2
    assert cause in err
