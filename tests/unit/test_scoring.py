"""Accuracy, pass@k and majority vote, and scored rows in the library."""

import json
import random

import pandas as pd
import pytest

from playground import score
from playground.analysis.scoring import summary
from playground.analysis.scoring.accuracy import accuracy_of
from playground.analysis.scoring.scores import Score
from playground.analysis.table.rows import Reading
from playground.analysis.thought import formulas
from playground.analysis.thought.arithmetic import come_to_the_same
from playground.errors import InputError
from playground.sources.door import open_input
from tests.support.datasets import LAYOUTS, saved
from tests.support.rollouts import ROLLOUTS


def votes(*values):
    """Of one question, whose gold answer is 1."""
    grades = {"1": "right", None: "unanswered"}
    return [Score(grades.get(value, "wrong"), value, "1", "question", 0) for value in values]


def test_the_interval_of_independent_answers_is_wilsons():
    found = accuracy_of((number, "right" if number < 8 else "wrong") for number in range(10))
    assert found.interval == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_copies_of_an_answer_do_not_narrow_the_interval():
    answers = [(number, "right" if number < 8 else "wrong") for number in range(10)]
    assert accuracy_of(answers * 16).interval == pytest.approx(accuracy_of(answers).interval)


def test_the_interval_covers_the_truth_when_questions_differ_in_difficulty():
    chance = random.Random(0)
    covered = 0
    for _ in range(400):
        easiness = [chance.betavariate(0.6, 0.4) for _ in range(30)]  # 0.6 on average
        answers = [(n, "right" if chance.random() < p else "wrong") for n, p in enumerate(easiness) for _ in range(8)]
        low, high = accuracy_of(answers).interval
        if low <= 0.6 <= high:
            covered += 1
    assert 0.91 < covered / 400 < 0.99


def test_pass_at_k_is_over_every_draw():
    found = summary.by_question(votes("1", "2", "2", "3", "3"))
    assert found.pass_at == pytest.approx({1: 0.2, 4: 0.8, 5: 1})


@pytest.mark.parametrize(
    ("values", "majority"),
    [
        (["1", "1", "2", "3"], 1),
        (["1", None, None], 1),
        (["1", "2"], 0.5),
        (["1", "0.5", r"\frac{1}{2}"], 0),
        (["1", "x+1", "1+x"], 0),
        ([None, None], 0),
    ],
)
def test_votes_are_counted_by_meaning(values, majority):
    assert summary.by_question(votes(*values)).majority == majority


@pytest.mark.parametrize(
    ("one", "other", "verdict"),
    [
        (r"\sqrt{8}", r"2\sqrt2", True),
        (r"\frac{1}{\sqrt{3}}", r"\dfrac{\sqrt{3}}3", True),
        (r"-2\frac{1}{2}", r"-\frac52", True),
        ("(x+1)^2", "x^2+2x+1", True),
        (r"e^{i\pi}", "-1", True),
        (r"(-\infty, \frac12]", r"(-\infty,0.5]", True),
        (r"\begin{pmatrix} 1/2 \\ 3 \end{pmatrix}", r"\begin{pmatrix} 0.5 \\ 3 \end{pmatrix}", True),
        (r"\sqrt{x^2}", "x", False),
        (r"\pi", "3.14", False),
        ("(1, 2)", "(2, 1)", False),
        ("(1, 2)", "(1, 2]", None),
        ("1-2^{-150}", "1-2^{-149}", None),
        ("9^{9^{9^9}}", "1", None),
        ("1/2x", "x/2", None),
        (r"\sqrt[3]{-8}", "-2", None),
        (r"\frac{1}{0}", "1", None),
        ("(" * 200, "1", None),
    ],
)
def test_arithmetic_says_only_what_it_can_tell(one, other, verdict):
    assert come_to_the_same(one, other) is verdict


def test_a_formula_that_there_was_no_time_for_is_marked(monkeypatch):
    monkeypatch.setattr(formulas, "COMPARING_SECONDS", 0)
    row = json.dumps({"question": "?", "answer": r"\sin 71x", "response": r"<think>a</think>\boxed{\cos 17x}"})
    [batch] = open_input(f"{row}\n{row}").rows.batches()
    found = [(each.score.grade, each.score.is_undecided) for each in Reading(scores=True).rows(batch)]
    assert found == [("wrong", True)] * 2


@pytest.mark.parametrize("layout", LAYOUTS)
def test_scored_rows_go_into_pandas(layout, tmp_path):
    frame = pd.DataFrame(score(saved(tmp_path, layout, ROLLOUTS)))
    assert frame.grade.value_counts().to_dict() == {"right": 40, "wrong": 24, "unanswered": 16}
    assert frame.level.tolist() == [row["level"] for row in ROLLOUTS]


def test_a_dataframe_is_scored_and_an_empty_gold_answer_gets_no_grade():
    frame = pd.DataFrame({"question": ["a", "b"], "truth": [4, None], "response": ["It is 4.", "It is 5."]})
    assert [row["grade"] for row in score(frame, gold="truth")] == ["right", None]
    with pytest.raises(InputError, match="Name one with gold=: truth"):
        score(frame)


def test_a_named_column_with_no_result_in_it_is_not_asked_for_again():
    with pytest.raises(InputError, match="no gold answer in the column truth"):
        score([{"response": "It is 4.", "truth": "Much work, and no result. " * 50}], gold="truth")


def test_each_generation_is_a_row_with_its_own_entries_and_no_column_is_lost():
    rows = score([{"problem": "?", "answer": 4, "generations": ["4", "5"], "ok": [True, False], "grade": "K-5"}])
    found = [(row["grade"], row["generations"], row["ok"], row["source_grade"]) for row in rows]
    assert found == [("right", "4", True, "K-5"), ("wrong", "5", False, "K-5")]


def test_only_the_last_turn_of_a_conversation_is_graded():
    turns = [("user", "1+1?"), ("assistant", "2"), ("user", "Twice that?"), ("assistant", "4")]
    rows = score([{"messages": [{"role": role, "content": text} for role, text in turns], "answer": "4"}])
    assert [row["grade"] for row in rows] == [None, "right"]


def test_a_cut_off_thought_with_no_opener_keeps_its_length():
    thought = "Let me add them up once more and see what comes out " * 20
    rows = score([{"question": "?", "answer": 4, "response": text} for text in ("Hm.</think>4", f"{thought}4")])
    assert [(row["grade"], row["reasoning_length"]) for row in rows] == [("right", 3), ("unanswered", len(thought) + 1)]
