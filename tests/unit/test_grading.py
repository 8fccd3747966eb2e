"""Answers against gold answers, and the column that holds those. Every output here is constructed."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playground import final_answer, read_trace, read_traces, same_answer
from playground.analysis.thought.arithmetic import come_to_the_same
from playground.analysis.thought.grading import give_gold, graded
from playground.errors import InputError

LONG_THOUGHT = "Okay, so I need the sum of the digits. " * 20


def grade(output: str, gold: object, **columns: object) -> str | None:
    [trace] = read_traces([{"question": "Which?", "response": output, "gold": gold} | columns])
    result = graded(trace)
    return result and result.grade


@pytest.mark.parametrize(
    ("answer", "gold"),
    [
        (r"So it is $\boxed{\dfrac{1}{2}}$.", "0.5"),
        (r"\boxed{1{,}000}", 1000),
        (r"\boxed{073}", "73"),
        (r"\boxed{50\%}", 0.5),
        (r"\boxed{50\%}", 50),
        (r"\boxed{\frac18}", "12.5 percent"),
        (r"\boxed{(x+1)^2}", "x^2+2x+1"),
        (r"\boxed{x = 3}", "3"),
        (r"\boxed{90^\circ}", "90"),
        (r"\boxed{2, -1}", "-1,2"),
        (r"\boxed{\textbf{(C)}\ 12}", "C"),
        ("She makes **$18** a day.", "She sells 9 eggs.\n#### 18"),
        ("The answer is (B).", "B"),
        (r"That comes to $\boxed{0.151}$. The answer is (H).", "H"),
        (r"That comes to $\boxed{0.151}$. The answer is (H).", 0.151),
        ("(a) It turns at 3600 rpm.\n\n(b) It has 60 poles. The answer is (F).", "F"),
        ("Yes, it is.", True),
        (r"\boxed{52}", "52_8"),
        (r"\boxed{52_{8}}", "52_8"),
        (r"\boxed{0.\overline{3}}", "1/3"),
        (r"\boxed{-1.1\overline{6}}", r"-\frac{7}{6}"),
        ('{"answer": 42, "confidence": 0.9}', 42),
        ('{"answer": "Unsure", "final_answer": "1/2"}', 0.5),
        ('Only iron rusts.\n```json\n{"Answer": "C"}\n```', "C"),
        ('Only iron rusts.\n\n{"answer": "C"}', "C"),
        ('Only iron rusts.\n\n**"answer": "C"**', "C"),
        ('The counts:\n```json\n{"red": 1, "blue": 2}\n```\nIn all, \\boxed{3}.', 3),
        ('The counts:\n```json\n{"red": 1, "blue": 2}\n```\nThe answer is 3.', 3),
        ('```json\n{"red": 1}\n```\nThe answer is shown above.', '{"red": 1}'),
        ("The answer is the speed of light in a vacuum.", "The speed of light in a vacuum"),
    ],
)
def test_a_right_answer_is_known_by_its_meaning(answer, gold):
    assert grade(f"<think>It may be 7.</think>{answer}", gold) == "right"


@pytest.mark.parametrize(
    ("answer", "gold"),
    [
        (r"\boxed{0.33}", "1/3"),
        (r"\boxed{(2, 1)}", "(1, 2)"),
        (r"\boxed{-3}", 3),
        (r"\boxed{50\%}", "0.5%"),
        (r"\boxed{0.5\%}", 50),
        (r"\boxed{50\%}", "0.5 kg"),
        ("The answer is (A).", "B"),
        (r"\boxed{52_9}", "52_8"),
        (r"\boxed{101_2 + 1}", "101_3 + 1"),
        (r"\boxed{1_000}", 1),
        (r"\boxed{0.\overline{3}}", r"0.\overline{6}"),
        ('{"answer": 41, "other": 42}', 42),
        ('{"answer": 42, "unit": "m"}', '{"answer": 42, "unit": "km"}'),
    ],
)
def test_a_near_miss_is_wrong(answer, gold):
    assert grade(f"<think>It is {gold}.</think>{answer}", gold) == "wrong"


@pytest.mark.parametrize(
    ("output", "finish_reason"),
    [
        (r"<think>So the answer is \boxed{4}", "length"),
        (r"<think>So the answer is \boxed{4}", None),
        (LONG_THOUGHT + r"So the answer is \boxed{4}.", "length"),
        (LONG_THOUGHT + "The answer is 4. Wait, two and two is 4", None),
        ("<think>It is 4.</think>", "stop"),
        ("<think>It is 4.</think>I cannot tell.", "stop"),
        ("<think>It is 4.</think>Final Answer: <number>", "stop"),
    ],
)
def test_a_thought_is_no_answer_whatever_number_it_ends_in(output, finish_reason):
    assert grade(output, 4, finish_reason=finish_reason) == "unanswered"


def test_a_null_among_generations_is_unanswered_and_spoils_no_other():
    rows = [
        {"question": "One?", "answer": "1", "responses": ["<think>Hm.</think>1", None, "<think>Hm.</think>2"]},
        {"question": "Two?", "answer": "2", "responses": [None, None]},
    ]
    grades = [graded(trace).grade for trace in read_traces(rows)]
    assert grades == ["right", "unanswered", "wrong", "unanswered", "unanswered"]


def test_an_output_that_opens_with_its_answer_is_no_thought():
    assert grade(f"The answer is (F).\n\n{LONG_THOUGHT}So the area = 10 m", "F") == "right"


_WORDS = r"\frac \sqrt \pi \infty \cdot \\ \begin{pmatrix} \end{pmatrix} 0 2 99 1.5"
_FORMULAS = st.lists(st.sampled_from([*_WORDS.split(), *"{}()[]^+-*/,&xi ²٣"]), max_size=12).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(_FORMULAS, _FORMULAS)
def test_arithmetic_takes_any_text_and_favours_neither_side(one, other):
    assert come_to_the_same(one, other) == come_to_the_same(other, one)
    assert come_to_the_same(one, one) is not False


@pytest.mark.parametrize("gold", ["B", "Paris", "(B)"])
@pytest.mark.parametrize(("answer", "expected"), [("B", "right"), ("Paris", "right"), ("(A) Rome", "wrong")])
def test_a_choice_is_its_letter_or_its_option(gold, answer, expected):
    output = f"<think>Hm.</think>The answer is {answer}."
    assert grade(output, gold, choices=["Rome", "Paris"]) == expected
    assert grade(output, gold, question="Which?\nA. Rome\nB. Paris") == expected


CITY = ["NYC", "New York"]


@pytest.mark.parametrize(
    ("columns", "answer", "expected"),
    [
        ({"answers": CITY}, "New York", "right"),
        ({"answers": CITY}, "The answer is NYC.", "right"),
        ({"answers": CITY}, '["NYC","New York"]', "right"),
        ({"answers": CITY}, "Boston", "wrong"),
        ({"answers": str(CITY)}, "New York", "right"),
        ({"golden_answers": [*CITY, *(f"The city of New York {n}" for n in "abcdef")]}, "NYC", "right"),
        ({"gold": json.dumps({"any_of": CITY})}, "New York", "right"),
        ({"answer": ["0.5", "1/2"]}, r"\boxed{0.5}", "right"),
        ({"answers": ["red", "blue"]}, r"\boxed{red, blue}", "right"),
        ({"answer": CITY}, '["NYC","New York"]', "right"),
        ({"answer": CITY}, "New York", "undecided"),
        ({"answer": CITY}, "Boston", "wrong"),
        ({"answers": ["2", "3"]}, r"\boxed{2}", "undecided"),
        ({"answers": ["A", "C"]}, "The answer is (A).", "undecided"),
        ({"answer": "[1, 9]"}, r"\boxed{1}", "wrong"),
    ],
)
def test_a_gold_list_is_aliases_or_parts(columns, answer, expected):
    [trace] = read_traces([{"question": "Which?", "response": f"<think>Hm.</think>{answer}"} | columns])
    result = graded(trace)
    assert ("undecided" if result.is_undecided else result.grade) == expected


def test_an_option_may_be_given_by_its_number():
    rows = [{"question": "?", "choices": ["Rome", "Paris"], "answer": n, "response": "B"} for n in (0, 1)]
    assert [trace.gold for trace in read_traces(rows)] == ["(A) Rome", "(B) Paris"]


@pytest.mark.parametrize(
    ("columns", "gold"),
    [
        ({"answer": "4"}, "4"),
        ({"answer": "5", "ground_truth": 4}, "4"),
        ({"reward_model": {"style": "rule", "ground_truth": "4"}}, "4"),
        ({"solution": "Add them. " * 20 + r"\boxed{4}", "Correct Answer": "4"}, "4"),
        ({"label": 1}, None),
        ({"solution": "An essay with no result. " * 20}, None),
        ({"answer": "It is 5."}, None),
        ({}, None),
    ],
)
def test_the_gold_column_is_found(columns, gold, tmp_path: Path):
    row = {"question": "2+2?", "response": "<think>Hm.</think>It is 5."} | columns
    file = tmp_path / "rows.jsonl"
    file.write_text(f"{json.dumps(row)}\n" * 2)
    assert [trace.gold for trace in read_traces(file)] == [gold, gold]
    assert [trace.gold for trace in read_traces([row])] == [gold]


def test_one_trace_keeps_its_gold_answer_in_its_file(tmp_path: Path):
    trace = read_trace("<think>Hm.</think>It is 4.")
    assert graded(trace) is None
    give_gold(trace, " four ")
    trace.save(tmp_path / "trace.json")
    assert graded(read_trace(tmp_path / "trace.json")).grade == "right"
    give_gold(trace, "")
    assert graded(trace) is None


def test_a_gold_answer_with_no_value_is_refused():
    with pytest.raises(InputError, match="no value"):
        give_gold(read_trace("4"), "An essay with no result. " * 20)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (r"<think>\boxed{3}?</think>It is \boxed{4}.", "4"),
        ("The answer is (B).", "B"),
        ("<think>So 4", None),
        ("", None),
    ],
)
def test_final_answer(text, value):
    assert final_answer(text) == value


def test_same_answer():
    assert same_answer(r"<think>Hm.</think>\boxed{\frac{1}{2}}", 0.5)
    assert same_answer(final_answer(r"\boxed{\sqrt{8}}"), r"2\sqrt{2}")
    assert not same_answer("3", "4")
    assert not same_answer(None, None)
    assert not same_answer(float("nan"), float("nan"))
