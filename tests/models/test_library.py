"""`generate` and `settle` as a program calls them, and the edit of a step."""

import json

import pytest

from playground import (
    BudgetStudy,
    final_answer,
    generate,
    model_api,
    parse,
    read_trace,
    read_traces,
    same_answer,
    score,
    settle,
)
from playground.analysis.thought.edits import sides_of
from playground.generation.run import Run
from playground.trace import text_of
from tests.support.running import runtime_for
from tests.support.tiny_models import ANSWER, QUESTION, REASONING, tiny_model

# Constructed.
THOUGHT = "Two and two. 先数一数🦩。It is five.\n\nSo I say five."
PASTE = f"<think>\n{THOUGHT}\n</think>\n\nThe answer is 5."
CHAT = {"choices": [{"message": {"role": "assistant", "reasoning_content": THOUGHT, "content": "5"}}]}


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(model_api, "_local_runtime", lambda _: runtime_for(tiny_model("qwen3")))
    return {"model": tiny_model("qwen3"), "precision": "fp32"}


def interrupt(monkeypatch, when):
    advance = Run.__next__

    def interrupted(run):
        if when(run):
            raise KeyboardInterrupt
        return advance(run)

    monkeypatch.setattr(Run, "__next__", interrupted)


def test_a_trace_is_generated_and_settled_as_a_new_one():
    trace = generate(QUESTION, tiny_model("qwen3"), precision="fp32", temperature=0, gold_answer=4)
    loaded = model_api._local_runtime(False).pool.loaded
    settled = settle(trace, points=4)
    assert (parse(trace).reasoning, trace.early_answers, trace.settle_summary) == (REASONING, [], None)
    assert [(each["token"], each["answer"], each["grade"]) for each in settled.early_answers] == [(16, ANSWER, "right")]
    assert settled.settle_summary["settles_at"] == 16 and model_api._local_runtime(False).pool.loaded is loaded


def test_an_interrupt_keeps_what_was_done(model, monkeypatch):
    with monkeypatch.context() as patches:
        interrupt(patches, lambda run: run.written == 5)
        with pytest.warns(UserWarning, match="interrupted"):
            trace = generate(QUESTION, **model)
        assert (len(trace.output_ids), trace.ending.finish_reason) == (5, "stopped")

    paste = read_trace("<think>One. Two. Three. Four. Five. Six.</think>4", QUESTION)
    with monkeypatch.context() as patches:
        interrupt(patches, lambda run: run.settling.answers)
        with pytest.warns(UserWarning, match="interrupted"):
            begun = settle(paste, answer_tokens=2, **model)
    finished = settle(begun, answer_tokens=2, **model)
    assert 0 < len(begun.early_answers) < len(finished.early_answers) == 6


def test_rows_give_a_study_whose_text_stays_text(model, tmp_path):
    row = {"question": QUESTION, "output": f"<think>\n{REASONING}\n</think>\n\n5", "truth": "4", "model": "<img>"}
    study = settle([row, row], gold="truth", cue="", out=tmp_path / "out.jsonl", **model)
    assert isinstance(study, BudgetStudy) and (study.smallest_budget, list(study.traces)) == (4, [1, 2])
    assert study.svg().count("<title>") == len(study.budgets) and json.dumps(study.rows)
    assert "&lt;img&gt;" in study._repr_html_() and "<img>" not in study._repr_html_()
    assert settle(list(read_traces([row, row])), gold_answer=4, cue="", **model).budgets == study.budgets


def test_saved_rows_give_their_study_again_with_no_model(model, monkeypatch, tmp_path):
    row = {"question": QUESTION, "output": f"<think>\n{REASONING}\n</think>\n\n5", "gold": "4"}
    study = settle([row, row], out=tmp_path / "out.jsonl", **model)
    monkeypatch.setattr(model_api, "_local_runtime", None)
    again = settle(tmp_path / "out.jsonl", saved=True)
    assert (again.budgets, again.traces[2].early_answers) == (study.budgets, study.traces[2].early_answers)


def test_traces_are_scored_and_compared_as_they_are(model):
    trace = generate(QUESTION, samples=2, temperature=0, gold_answer=4, **model)
    cut_off = generate(QUESTION, max_new_tokens=9, gold_answer=4, **model)
    rows = score([*trace.family, cut_off])
    assert [(row["grade"], row["question"]) for row in rows] == [("right", QUESTION)] * 2 + [("unanswered", QUESTION)]
    assert (final_answer(trace), final_answer(cut_off)) == ("4", None)
    assert same_answer(trace, 4) and not same_answer(trace, 5) and not same_answer(cut_off, cut_off)

    generate(parent=trace, branch_step=1, branch_text="", samples=2, max_new_tokens=9, **model)
    assert [row["edit"] for row in score(trace.family)] == [None, None, "deleted", "deleted", "kept", "kept"]


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: generate("Hi", temprature=0), "no setting 'temprature'"),
        (lambda: generate("Hi", key="k"), "needs url"),
        (lambda: generate("Hi", 3), "model takes"),
        (lambda: generate("Hi", branch_step=1), "needs parent"),
        (lambda: generate(parent=read_trace(PASTE), branch_step=1, model="a/b"), "give its question"),
        (lambda: generate("Hi", parent=read_trace(PASTE), branch_step=5, model="a/b"), "has 4 steps"),
        (lambda: generate("Hi", parent=read_trace(PASTE), branch_step=1, branch_at=1), "only one"),
        (lambda: settle(read_trace(PASTE), out="x"), "no option 'out'"),
        (lambda: settle(read_trace(PASTE), points=0), "at least 1 point"),
        (lambda: settle(PASTE), "is no dataset"),
        (lambda: settle([]), "no response"),
        (lambda: generate("Hi", url=8080), "url takes str, not int"),
        (lambda: settle(read_trace(PASTE), answer_tokens="3"), "answer_tokens takes int"),
        (lambda: settle([read_trace(PASTE, QUESTION)], model="a/b", out="missing/out.jsonl"), "Cannot write"),
        (lambda: settle([read_trace(PASTE)], gold="answer"), "traces have none"),
        (lambda: settle([CHAT], gold="answer", gold_answer=4), "not both"),
        (lambda: settle([read_trace(PASTE)], saved=True), "No row holds"),
        (lambda: score(read_trace(PASTE)), "No trace has a gold answer"),
    ],
)
def test_bad_input_is_refused_before_a_model_loads(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("source", [PASTE, CHAT], ids=["text", "a server's split"])
@pytest.mark.parametrize(
    "step, text, begins",
    [
        (1, "Add them.", "Add them."),
        (3, "It is four.", "Two and two. 先数一数🦩。It is four.\n\n"),
        (2, "", "Two and two. It is five.\n\n"),
        (4, "", "Two and two. 先数一数🦩。It is five.\n\n\n</think>\n\n"),
        (3, None, "Two and two. 先数一数🦩。"),
    ],
)
def test_a_step_of_a_paste_is_rewritten_deleted_or_written_anew(model, source, step, text, begins):
    paste = read_trace(source)
    branch = generate(QUESTION, parent=paste, branch_step=step, branch_text=text, max_new_tokens=10, **model)
    given = [*branch.tokens[: branch.fork], *(token for token in branch.tokens[branch.fork :] if token.forced)]
    assert text_of(given) == f"<think>\n{begins}" and len(branch.tokens) > len(given)
    assert [each.parent for each in paste.family] == [None, None, 1] and QUESTION in branch.prompt.text


def test_samples_of_an_edit_come_with_as_many_that_kept_the_step(model, tmp_path):
    trace = generate(QUESTION, temperature=0, **model)
    edited = generate(parent=trace, branch_step=1, branch_text="Okay, two.", samples=2, temperature=1, **model)
    edited.save(tmp_path / "set.json")
    family = read_trace(tmp_path / "set.json").family
    assert sides_of(family[0]) is None and sides_of(family[1]) == sides_of(family[4]) == (family[3:], family[1:3])
    assert [REASONING in each.text for each in family[1:]] == [False, False, True, True]
    assert len({each.request.settings["seed"] for each in family[1:]}) == 2
