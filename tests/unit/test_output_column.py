"""Which column of a dataset is taken for the model's output. The rows are constructed."""

import pytest

from playground import parse, read_trace, read_traces
from playground.sources.door import open_input
from tests.support.datasets import saved, write_csv
from tests.support.responses import jsonl

RAW = "<think>\nTwo and two.\n</think>\n\nIt is 5."
PLAIN = "Two and two. It is 5."
ASKED = {"question": "2+2?", "answer": "4"}
GOLD_TALK = [{"role": "user", "content": "2+2?"}, {"role": "assistant", "content": "4"}]

# The columns beside the question and its right answer, and those that must be read.
ROLLOUTS = [
    ({"raw_response": RAW}, ["raw_response"]),
    ({"raw_response": PLAIN}, ["raw_response"]),
    ({"reasoning": "Two and two.", "raw_response": RAW}, ["raw_response"]),
    ({"thinking": "Two and two.", "raw_response": PLAIN, "prediction": "5"}, ["raw_response"]),
    ({"reasoning": "Two and two.", "text": RAW}, ["text"]),
    ({"reasoning": "Two and two.", "response": "It is 5."}, ["reasoning", "response"]),
    ({"reasoning": "Two and two.", "model_answer": "It is 5."}, ["reasoning", "model_answer"]),
    ({"Model OutputColumn": RAW, "reference_output": "<think>So.</think>4"}, ["Model OutputColumn"]),
    ({"outputs": ["4", "4"], "generation": RAW}, ["generation"]),
    ({"output": "4", "r1": RAW}, ["r1"]),
    ({"messages": GOLD_TALK, "rollout": RAW}, ["rollout"]),
    ({"reasoning": "Two and two.", "text": PLAIN}, ["text"]),
    ({"cot": "The worked solution.", "raw_response": PLAIN}, ["raw_response"]),
    ({"formatted": "<|im_start|>assistant\n<think>\n", "raw_response": PLAIN}, ["raw_response"]),
    ({"choices": [{"label": "A"}], "done": True, "raw_response": RAW}, ["raw_response"]),
    ({"response": "<think>So.</think>4", "model_response": RAW}, ["model_response"]),
    ({"solution": "<think>So.</think>4", "model_generation": PLAIN}, ["model_generation"]),
    ({"solution": RAW, "prediction": "5"}, ["solution"]),
    ({"response_a": RAW, "response_b": RAW}, ["response_a", "response_b"]),
]


@pytest.mark.parametrize(("fields", "columns"), ROLLOUTS, ids=lambda each: "+".join(each))
def test_the_right_answer_is_never_taken_for_the_model_s(fields, columns, tmp_path):
    rows = [ASKED | fields] * 2
    write_csv(tmp_path / "rows.csv", rows)
    for source in (saved(tmp_path, "rows.jsonl", rows), saved(tmp_path, "rows.parquet", rows), tmp_path / "rows.csv"):
        assert open_input(source).rows.columns_read == columns
        assert {parse(trace).answer[-8:] for trace in read_traces(source)} == {"It is 5."}
    assert {parse(trace).answer[-8:] for trace in read_traces(rows)} == {"It is 5."}


def test_a_row_that_was_cut_before_its_marker_keeps_the_dataset_s_column():
    rows = [ASKED | {"cot": "So", "r1": text} for text in ("Two and", "Two.</think>5", None)]
    with pytest.warns(UserWarning, match="line 3 .* nothing in its column r1"):
        assert [trace.text for trace in read_traces(jsonl(*rows, rows[1]))] == ["Two and", *["Two.</think>5"] * 2]


@pytest.mark.parametrize("fields", [{}, {"run_7": PLAIN}, {"response": PLAIN, "model_output": "I say six."}])
def test_where_it_is_unclear_the_user_is_asked(fields, tmp_path):
    path = saved(tmp_path, "rows.jsonl", [ASKED | fields] * 2)
    with pytest.raises(ValueError, match=f"Which column .* {', '.join(['answer', *fields])}"):
        read_traces(path)
    for column, text in (ASKED | fields).items():
        assert [trace.text for trace in read_traces(path, output_column=column.upper())] == [text] * 2


def test_an_answer_beside_reasoning_may_be_gold_where_another_column_holds_sentences(tmp_path):
    row = ASKED | {"reasoning": "Two and two.", "subject": "Counting and probability"}
    assert parse(read_trace(saved(tmp_path, "rows.jsonl", [row] * 2))).reasoning == "Two and two."
    with pytest.raises(ValueError, match="Which column"):
        read_traces(saved(tmp_path, "rows.jsonl", [row | {"llm_says": "I make it five."}] * 2))


def test_two_answers_beside_reasoning_are_asked_about_and_the_chosen_one_keeps_it(tmp_path):
    path = saved(tmp_path, "rows.jsonl", [ASKED | {"reasoning": "Two and two.", "final_answer": "5"}] * 2)
    with pytest.raises(ValueError, match="Which column"):
        read_traces(path)
    split = parse(read_trace(path, output_column="final_answer"))
    assert (split.reasoning, split.answer) == ("Two and two.", "5")


def test_a_named_column_wins_in_one_row_too_and_a_wrong_name_lists_the_others():
    row = ASKED | {"raw_response": RAW}
    for source in (row, jsonl(row), jsonl(row, row)):
        assert read_trace(source).text == RAW
        assert read_trace(source, output_column="answer").text == "4"
        with pytest.raises(ValueError, match=r"no column reply\. The columns are question, answer, raw_response"):
            read_trace(source, output_column="reply")
    with pytest.raises(ValueError, match="no dataset"):
        read_trace(RAW, output_column="reply")
