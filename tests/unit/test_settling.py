import json
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground import parse, read_trace
from playground.analysis.thought.grading import give_gold
from playground.analysis.thought.samples import samples_of, tally
from playground.lanes import lead_lane
from playground.settling.budgets import totals_of_saved
from playground.settling.cuts import coarse_to_fine, cuts_of
from playground.settling.summary import branch_at, summarise
from playground.trace import Token, TraceBuilder
from playground.trace.settling import EarlyAnswer, Settling
from tests.support.cases import ROOT
from tests.support.traces import trace_with

FROZEN = ROOT / "tests" / "cases" / "trace-v6.json"
PROSE = "It all depends on how you look at the matter."


def trace_of(*pieces, **fields):
    tokens = [Token(number, piece, piece) for number, piece in enumerate(pieces)]
    return trace_with(**{"parser": "qwen3", "prompt": "<think>", "model": "m", "tokens": tokens} | fields)


def with_early_answers(own, *early):
    """A thought with a step of one token for each early answer. None stands for one that was not run."""
    trace = trace_of(*[" Step."] * len(early), *(["</think>", own] if own else []))
    answers = [EarlyAnswer(cut, cut, text, [], "stop") for cut, text in enumerate(early, 1) if text is not None]
    TraceBuilder(trace).settle(Settling("m", {}, [*range(1, len(early) + 1)], answers=answers[::-1]))
    return trace


@pytest.mark.parametrize(
    "own, early, settles_at, sentence",
    [
        ("3", ["2", "2", "three", "3.0"], 3, "It had this answer from token 3 of 4."),
        ("3", ["3", "3"], 1, "It had this answer from token 1 of 2, the first point tried."),
        ("3", ["3", "2", "3"], 3, "It had this answer from token 3 of 3. It also had it at token 1, and left it."),
        ("3", ["3", PROSE, "3"], 3, "It had this answer from token 3 of 3. It also had it at token 1."),
        ("3", [None, "2", None, "3"], 4, "It had this answer from token 4 of 4."),
        ("3", ["3", "2"], None, "It did not settle: cut at token 2 of 2, it still gave another answer."),
        ("3", ["3", PROSE], None, "It was not seen to settle: at token 2 of 2, its answer had no final value."),
        (PROSE, [PROSE, PROSE], None, "The early answers have no final value to compare, so read their texts."),
        (None, ["2", "3", "3"], 2, "It had its last answer from token 2 of 3."),
        (None, ["2", "3"], None, "It was not seen to settle: no point just before token 2 gave the same answer."),
        ("3", [None, None], None, "No early answer has come yet."),
        ("3", ["2", "3", None, None], None, "It had this answer at token 2 of 4, the latest point tried so far."),
        ("3", ["3", "2", None, None], None, "It had another answer at token 2 of 4, the latest point tried so far."),
    ],
)
def test_the_sentence_claims_only_what_was_seen(own, early, settles_at, sentence):
    summary = summarise(with_early_answers(own, *early))
    assert (summary.settles_at, summary.sentence) == (settles_at, sentence)
    assert any("This rests on" in note for note in summary.notes) == (None in early and any(early))


@pytest.mark.parametrize("early, had", [("2", "another answer"), ("3", "this answer"), (PROSE, "no final value")])
def test_nothing_is_claimed_of_a_thought_that_went_on_after_its_last_point(early, had):
    trace = with_early_answers(None, "2", early)
    trace.tokens.extend(trace_of(" More.", " More.", "</think>", "3").tokens)
    summary = summarise(trace)
    assert summary.settles_at is None
    assert summary.sentence == f"It had {had} at token 2 of 4, the latest point tried so far."


@pytest.mark.parametrize(
    "own, early, sentence",
    [
        ("3", ["2", "3", "3"], "It had the right answer from token 2 of 3."),
        ("5", ["2", "3", "3", "5"], "It had the right answer from token 2, and left it at step 4."),
        ("5", ["3", "2", "3", "5"], "It had the right answer from token 3, and left it at step 4."),
        ("5", ["3", None, None, "5"], "It had the right answer from token 1, and left it in one of steps 2 to 4."),
        ("5", ["3", PROSE], "It had the right answer from token 1, and gave no final value at step 2."),
        ("5", ["2", "5"], "It did not have the right answer at any point tried."),
        ("5", ["2", "3"], "It had the right answer from token 2 of 2, and then gave another after its thought."),
        (None, ["3", "3"], "It had the right answer from token 1 of 2, and never gave it."),
        ("5", ["3", None], "It had the right answer at token 1 of 2, the latest point tried so far."),
    ],
)
def test_the_sentence_with_a_gold_answer(own, early, sentence):
    trace = with_early_answers(own, *early)
    assert not any(point.grade for point in summarise(trace).points)
    give_gold(trace, "three")
    summary = summarise(trace)
    assert summary.sentence == sentence
    grades = {"3": "right", PROSE: "unanswered", None: None}
    assert [point.grade for point in summary.points] == [grades.get(each, "wrong") for each in early]


def totals(*rows, gold="3"):
    """Each row is its own answer, and then its early answers: one for each token, so at budgets 4 and 6 too."""
    traces = [with_early_answers(own, *early) for own, early in rows]
    for trace in traces:
        give_gold(trace, gold)
    return totals_of_saved(traces)


def test_accuracy_at_a_budget_takes_the_own_answer_of_a_shorter_thought():
    found = totals(("3", "2222333"), ("3", "222"), (None, "2233222"), ("3", "2222233"))
    curve = [(each.budget, each.accuracy.right, each.cut_short) for each in found.curve]
    assert curve == [(4, 2, 3), (6, 3, 3), (None, 3, 0)]
    assert found.smallest.budget == 6 and "To set it to 6: vLLM: send `thinking_token_budget`" in found.setting
    assert found.share_after_settling == (2 + 0 + 2 + 1) / 24
    assert [row.number for row in found.rows if row.left_right_answer] == [3]
    assert "This rests on 4 rows of 1 question. That is few" in found.notes[0]


def test_no_budget_is_advised_without_ground():
    assert totals(("3", "2222223")).smallest is None
    assert totals(("3", "2222223"), gold=None).curve == []
    assert totals(("2", "2222222")).setting is None
    assert any("may be luck" in note for note in totals(("3", "2223223")).notes)


def test_values_that_differ_only_in_their_words_are_shown_with_them():
    summary = summarise(with_early_answers("3 more", "3 fewer", "2 more", "3 more"))
    assert [point.value.text for point in summary.points] == ["3 fewer", "2", "3 more"]
    assert (summary.own.text, summary.settles_at) == ("3 more", 3)


def test_points_share_a_group_with_the_traces_own_answer():
    summary = summarise(with_early_answers("**3**", "2", PROSE, None, "three"))
    assert [point.group for point in summary.points] == [1, None, None, summary.own_group]
    assert [value.text for value in summary.groups] == ["3", "2"]
    assert "1 early answer gave no final value." in summary.notes


@given(st.lists(st.integers(1, 40), min_size=1, max_size=60), st.integers(1, 16))
def test_cuts_are_distinct_step_ends_up_to_the_last(lengths, points):
    trace = trace_of(*(piece for n in lengths for piece in [*[" Word"] * n, "."]), "</think>", "3")
    ends = [index + 1 for index, token in enumerate(trace.tokens) if token.text == "."]
    cuts = cuts_of(trace, lead_lane(trace, "qwen3"), points)
    assert cuts == sorted(set(cuts) & set(ends)) and len(cuts) == min(points, len(ends)) and cuts[-1] == ends[-1]
    assert sorted(coarse_to_fine(cuts)) == cuts


def test_cuts_are_spread_by_tokens_and_not_by_steps():
    trace = trace_of(*[" Hm."] * 100, *[*[" Word"] * 9, "."] * 30)
    assert {b - a for a, b in pairwise([0, *cuts_of(trace, lead_lane(trace, "qwen3"), 8)])} == {50}


def test_a_cut_leaves_out_a_token_that_begins_the_closer():
    trace = trace_of("One", ".", " Two", ".</", "think>", "3")
    assert cuts_of(trace, lead_lane(trace, "qwen3"), 16) == [2, 3]


def test_the_coarse_points_come_first():
    assert coarse_to_fine([*range(1, 17)])[:8] == [16, 8, 4, 12, 2, 6, 10, 14]


def test_a_version_6_trace_file_holds_early_answers_that_open_as_branches(tmp_path):
    trace = read_trace(FROZEN)
    assert [point.value and point.value.text for point in summarise(trace).points] == ["2", None, "3"]
    branch = branch_at(trace, 1)
    assert (branch.parent, branch.fork, branch.request.settings["thinking_budget"], branch.ending.stop_reason) == (
        0,
        1,
        1,
        "\n",
    )
    assert (parse(branch).reasoning, parse(branch).answer) == ("Two.", "Answer: 2")
    trace.save(tmp_path / "trace.json")
    trace = read_trace(tmp_path / "trace.json")
    assert branch_at(trace, 1) is trace.family[1] and len(trace.family) == 2
    with pytest.raises(ValueError, match="no early answer at token 2"):
        branch_at(trace, 2)


def test_another_prompt_drops_the_early_answers():
    assert read_trace(FROZEN, prompt="<think>").settling and not read_trace(FROZEN, prompt="Hi<think>").settling


@pytest.mark.parametrize("cuts", [[], [3, 1], [1, 1, 3], [1, 3, 6], [1, 2]], ids=str)
def test_cuts_that_cannot_be_true_are_refused(cuts):
    data = json.loads(FROZEN.read_bytes())
    data["traces"][0]["settling"]["cuts"] = cuts
    with pytest.raises(ValueError, match=r"damaged at traces\.0\.settling"):
        read_trace(json.dumps(data))


@pytest.mark.parametrize("value", [None, -1, 10**30, "", [], {"parser": [0]}], ids=repr)
def test_any_value_in_a_settling_is_read_or_refused(value):
    for field in [*Settling.__dataclass_fields__, *EarlyAnswer.__dataclass_fields__]:
        data = json.loads(FROZEN.read_bytes())
        settling = data["traces"][0]["settling"]
        (settling if field in settling else settling["answers"][0])[field] = value
        trace = None
        with suppress(ValueError):
            trace = read_trace(json.dumps(data))
        for point in summarise(trace).points if trace else ():
            assert point.answer is None or parse(branch_at(trace, point.token)).reasoning.startswith("Two.")


def samples(*answers, **fields):
    return [
        trace_of(*[" Hm"] * number, "</think>", answer, sample=number, **fields)
        for number, answer in enumerate(answers, 1)
    ]


@pytest.mark.parametrize(
    "answers, sentence",
    [
        (["3", "three"], "All 2 samples gave the same answer."),
        (["3", "2", "3"], "3 samples gave 2 answers."),
        (["3", PROSE, "3"], "2 of 3 samples gave the same answer, and 1 gave no final value."),
        ([PROSE, PROSE], "No sample gave a final value to compare."),
    ],
)
def test_samples_are_summed_up(answers, sentence):
    assert tally(samples(*answers)).sentence == sentence


def test_the_most_frequent_answer_comes_first_with_the_length_of_each_thought():
    groups = tally(samples(PROSE, "2", "3", PROSE, PROSE, r"\boxed{3}")).groups
    shown = [(group.value and group.value.text, [each.reasoning_tokens for each in group.samples]) for group in groups]
    assert shown == [("3", [3, 6]), ("2", [2]), (None, [1, 4, 5])]
    assert [group.value for group in tally(samples("She has 3", finish_reason="length")).groups] == [None]


def test_samples_belong_with_those_of_their_own_job():
    parent, first, second = trace_of("Hm"), samples("1", "2"), samples("3", "4", "5")
    for job in first, second:
        parent.trace_set.add(*job, parent=parent, fork=0)
    assert (samples_of(parent), samples_of(first[1]), samples_of(second[1])) == ([], first, second)
