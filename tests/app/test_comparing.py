"""Samples, early answers and two traces side by side, as the viewer is sent them."""

import json
import re
from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground import limits, read_trace
from playground.service.actions import Actions
from playground.service.backend import Backend
from playground.service.forms import BranchForm, GenerateForm, read_form
from playground.service.options import Options
from playground.service.settling import SettleForm, settle
from playground.service.visitor.visitor import Visitor
from playground.trace import Token, TraceBuilder, TraceSet
from playground.view.examples import example_groups
from playground.view.export import export_html
from playground.view.family.parting import chains_of, parting_of
from playground.view.state import View
from tests.support.families import PROMPT, THOUGHT, constructed, samples, settled
from tests.support.responses import jsonl
from tests.support.tiny_models import QUESTION, tiny_model
from tests.support.traces import trace_with

PASTE = "<think>\nOkay, two plus two. That makes four. So I will say that.\n</think>\n\nThe answer is 4."


class Page:
    def __init__(self, trace=None, **options):
        self.backend, self.visitor = Backend(Options(**options)), Visitor()
        self.visitor.show(trace or trace_with(untokenised_text=""))

    def do(self, action, **details):
        return Actions(self.visitor, self.backend).perform(action, details)

    def run(self, form=GenerateForm, **fields):
        filled = read_form(form, {"model": tiny_model("qwen3"), "message": QUESTION, "thinking": True} | fields)
        job = filled.job(self.trace)
        list(self.visitor.stream("model", lambda activity: self.backend.generate(job, activity, self.visitor)))
        return self

    def settle(self, meanwhile=None, **fields):
        """`meanwhile` is done between the first early answer and the next."""
        form, trace = SettleForm(**{"model": tiny_model("qwen3")} | fields), self.trace

        def begin(activity):
            interruptions = [meanwhile] if meanwhile else []
            for event in settle(self.backend, self.visitor, form, activity):
                if interruptions and any(each.settling for each in trace.family):
                    interruptions.pop()()
                yield event

        list(self.visitor.stream("settle", begin))
        return self

    @property
    def trace(self):
        return self.visitor.screen.trace

    @property
    def shown(self):
        return (
            dict.fromkeys(["notice", "settleOffer", "strip", "samples"])
            | self.visitor.since(None, 0)["patches"][0]["values"]
        )


def in_tokens(pieces):
    return trace_with(tokens=[Token(hash(piece) % 1000, piece, piece) for piece in pieces])


def saved_set(trace, **options):
    page = export_html(View(trace, ["qwen3"]), **{"include_prompt": True} | options)
    return re.search(r'<script id="trace" type="application/json">(.*?)</script>', page)[1]


@pytest.mark.parametrize(
    ("left", "right", "shared"),
    [
        ("so it makes four", "so it made five", "so it "),
        ("答案是四个", "答案是五个", "答案是"),
        ("🫠 one", "🫠 one more", "🫠 "),
        ("same", "same", "same"),
        ("", "other", ""),
    ],
)
def test_texts_part_at_the_start_of_a_word(left, right, shared):
    assert parting_of(trace_with(untokenised_text=left), trace_with(untokenised_text=right)) == (None, len(shared))


def test_the_same_text_in_other_tokens_parts_where_the_tokens_do():
    assert parting_of(in_tokens(["so", " ab", "c"]), in_tokens(["so", " a", "bc"])) == (1, 2)


@given(
    st.lists(st.tuples(st.booleans(), st.lists(st.sampled_from(["a", "b", " ", "ab", "答"]), max_size=5)), max_size=6)
)
def test_the_chains_tell_where_every_pair_parts(outputs):
    traces = [
        in_tokens(parts) if has_ids else trace_with(untokenised_text="".join(parts)) for has_ids, parts in outputs
    ]
    TraceSet(*traces)
    chains = chains_of(traces)
    for left, right in combinations(traces, 2):
        order, partings = next(chain for chain in chains if {left.index, right.index} <= set(chain.order))
        first, last = sorted([order.index(left.index), order.index(right.index)])
        assert min(partings[first:last]) == parting_of(left, right)


@pytest.mark.parametrize("words", [10, 30_000])
def test_a_column_holds_the_whole_output_of_a_text_only_trace(words):
    texts = [f"<think>{'A **word**. ' * words}\n\nSo {n}.</think>The answer is {n}." for n in (4, 5)]
    traces = [read_trace(text) for text in texts]
    TraceSet(*traces)
    pair = Page(traces[0]).do("side_by_side", left=1, right=0)
    assert ["".join(piece.text for piece in column["pieces"]) for column in pair["columns"]] == texts[::-1]
    assert texts[0][pair["parting"].position :] == "4.</think>The answer is 4."
    assert pair["columns"][0]["facts"] == [f"thought for {12 * words + 7:,} characters", "answered 5"]


def test_samples_are_counted_by_answer_and_read_again_when_another_parser_leads():
    traces = samples(
        ("a b c", "The answer is 5."), ("a b", "\\boxed{4}"), ("a", "The answer is 4.0."), ("a", "Who can say?")
    )
    page = Page(traces[1])
    groups = page.shown["samples"]["groups"]
    assert [
        (group["value"] and group["value"]["text"], [*(s["member"] for s in group["samples"])]) for group in groups
    ] == [
        ("4", [2, 1]),
        ("5", [0]),
        (None, [3]),
    ]
    assert [sample["length"] for sample in groups[0]["samples"]] == [3, 4]
    assert page.shown["partner"] == 0, "it is compared with one that answered otherwise"
    page.do("choose", parsers=["none"])
    assert {sample["length"] for group in page.shown["samples"]["groups"] for sample in group["samples"]} == {0}


def test_a_sample_is_counted_only_once_it_has_ended():
    first, second = samples(("a", "4"), ("b", "5"))
    TraceBuilder(second).describe(origin="generated")
    TraceBuilder(second).reopen()
    page = Page(first)
    assert (page.shown["samples"]["sentence"], page.shown["samples"]["growing"]) == ("1 of 2 samples have ended.", [1])
    TraceBuilder(second).end(finish_reason="stop")
    assert page.shown["samples"]["sentence"] == "2 samples gave 2 answers."


def test_the_generations_of_a_datasets_row_are_samples_but_unrelated_responses_are_not():
    outputs = ["<think>a</think>4", "<think>bb</think>4"]
    row = read_trace(jsonl({"problem": "2+2?", "generations": outputs}))
    assert Page(row).shown["samples"]["sentence"] == "All 2 samples gave the same answer."
    unrelated = TraceSet(*map(read_trace, outputs))
    assert Page(unrelated.traces[0]).shown["samples"] is None


def test_samples_from_a_token_keep_what_came_before_it_and_name_the_original():
    page = Page().run().run(BranchForm, index=5, sampled=True, temperature=0)
    original, *branches = page.trace.family
    assert [each.tokens[:5] for each in branches] == [original.tokens[:5]] * 8
    summary = page.shown["samples"]
    assert [(group["isOriginal"], len(group["samples"])) for group in summary["groups"]] == [(True, 8)]
    assert summary["notes"][0] == "They keep the first 5 tokens of trace 1, which answered 4."
    assert "temperature" in summary["notes"][1]


def test_only_a_run_that_flips_the_thinking_switch_joins_the_set_on_screen():
    page = Page().run().run(thinking=False)
    assert (page.shown["members"], page.shown["partner"]) == (["1. thinking on", "2. thinking off"], 0)
    assert len({column["prompt"] for column in page.do("side_by_side", left=0, right=1)["columns"]}) == 2
    assert len(page.run(thinking=False).trace.family) == 1
    assert len(page.run(message="What is 3+3?", max_new_tokens=2).trace.family) == 1


def test_the_strip_lights_the_step_before_each_cut_whichever_parser_leads():
    page = Page(trace := settled())
    strip = page.shown["strip"]
    steps = ["".join(token.text for token in trace.tokens[p["stepStart"] : p["token"]]) for p in strip["points"]]
    assert [step.strip() for step in steps] == re.findall(r"\S.*?\.", THOUGHT)
    assert ([point["group"] for point in strip["points"]], strip["isPartial"]) == ([1, 1, 2, None, 0, 0], False)
    page.do("choose", parsers=["none"])
    assert page.shown["strip"] == strip


def test_a_point_opens_as_one_branch_however_often():
    page = Page(trace := settled())
    for _ in range(2):
        page.do("open_point", token=trace.settling.cuts[2])
        assert (page.shown["member"], page.shown["strip"], page.shown["partner"]) == (1, None, 0)
        page.do("show_member", index=0)
    with pytest.raises(ValueError, match="no early answer at token 1"):
        page.do("open_point", token=1)


def test_a_run_of_our_own_settles_at_once_with_its_own_model():
    page = Page().run().settle(model="/another/model")
    assert (page.shown["notice"], len(page.trace.family)) == (None, 1)
    assert page.shown["strip"]["sentence"].startswith("It had this answer from token")


def test_early_answers_that_a_job_cannot_add_to_stay_in_the_set():
    page = Page().run().settle()
    earlier = replace(page.trace.settling, cue="So")
    TraceBuilder(page.trace).settle(earlier)
    page.settle()
    assert [each.settling.cue for each in page.trace.family] == ["", "So"]
    assert page.trace.family[1].settling is earlier


def test_a_paste_is_offered_the_chosen_model_and_asked_for_its_question():
    page, model = Page(read_trace(PASTE)).settle(), tiny_model("qwen3")
    assert "qwen3, the model chosen under Generate, will answer" in page.shown["settleOffer"]["text"]
    for lacking in ({"agreed": model, "question": " "}, {"agreed": "an earlier choice", "question": QUESTION}):
        assert page.settle(**lacking).shown["settleOffer"]["needsQuestion"]
    shown = page.settle(agreed=model, question=QUESTION).shown
    assert (shown["settleOffer"], shown["notice"], shown["member"]) == (None, None, 1)
    assert [point["answer"] is not None for point in shown["strip"]["points"]] == [True] * 3


def test_stop_keeps_the_early_answers_and_the_rest_can_follow():
    trace = constructed(THOUGHT, "The answer is 4.", origin="generated", model=tiny_model("qwen3"))
    page = Page(trace)
    page.settle(meanwhile=page.visitor.stop)
    kept = list(trace.settling.answers)
    assert 0 < len(kept) < 6 and page.shown["strip"]["isPartial"]
    page.settle(meanwhile=lambda: page.do("choose", parsers=["deepseek_r1"]))
    assert (len(trace.settling.answers), trace.settling.answers[: len(kept)]) == (6, kept)
    assert not page.shown["strip"]["isPartial"]


def test_another_trace_stops_the_job_and_stays_on_screen():
    page, other = Page(read_trace(PASTE, QUESTION)), read_trace("other")
    page.settle(meanwhile=lambda: page.visitor.show(other), agreed=tiny_model("qwen3"))
    assert (page.trace, page.shown["strip"]) == (other, None)
    page.do("show_earlier_run")
    assert page.shown["strip"]["points"]


def test_the_visitors_own_format_can_cut_a_thought():
    page = Page(read_trace("[[One step. And another.]]4", PROMPT))
    page.do("new_format", text=json.dumps({"name": "mine", "openers": ["[["], "closers": ["]]"]}))
    page.do("choose", parsers=["mine"])
    assert page.settle(agreed=tiny_model("qwen3")).shown["notice"] is None
    assert (page.shown["lanes"][0]["name"], len(page.shown["strip"]["points"])) == ("qwen3", 2), (
        "in the model's markers"
    )


def test_public_mode_bounds_the_model_the_points_and_the_length():
    model = tiny_model("qwen3")

    def public(thought, **fields):
        page = Page(read_trace(f"<think>{thought}</think>4", PROMPT), force_public=True, listed_models=(model,))
        return page.settle(**{"agreed": model} | fields).shown

    assert len(public("A step. " * 20)["strip"]["points"]) == limits.PUBLIC_SETTLE_POINTS
    assert "only these models" in public("A step.", model="tests", agreed="tests")["notice"]
    assert f"{limits.PUBLIC_PROMPT_CHARACTERS:,} characters" in public("A step. " * 5000)["notice"]


def test_public_mode_settles_a_short_trace_whose_run_was_allowed_more_tokens():
    model, trace = tiny_model("qwen3"), read_trace("<think>A step. Another.</think>4", PROMPT)
    trace.request.settings["max_new_tokens"] = limits.PUBLIC_NEW_TOKENS + 1
    shown = Page(trace, force_public=True, listed_models=(model,)).settle(agreed=model).shown
    assert not shown.get("notice") and shown["strip"]["points"]


def test_an_export_grows_with_its_samples_and_holds_a_shared_start_once():
    def size(count, shared=""):
        return len(saved_set(samples(*((f"{shared}Case {n}.", str(n)) for n in range(count)))[0]))

    assert size(80) < 4.4 * size(20)
    start = "A long start.\n\n" * 100
    assert size(20, start) - size(20) < 1.5 * (size(2, start) - size(2))


def test_without_the_prompt_an_export_holds_no_note_title_or_error_that_could_quote_it():
    trace = read_trace(next(groups["Six samples"] for groups in example_groups().values() if "Six samples" in groups))
    question = trace.request.messages[-1]["content"]
    for member in trace.family:
        TraceBuilder(member).describe(title=question)
        TraceBuilder(member).end(error=question)
    assert question in trace.note and question in saved_set(trace, include_prompt=True)
    TraceBuilder(trace.family[1]).set_output(
        tokens=trace.family[1].tokens[:1]
    )  # the other samples may restate the question themselves
    assert question not in saved_set(trace.family[1], include_prompt=False, whole_set=False)
    assert "Asked six times" not in saved_set(trace, include_prompt=False)
    assert trace.title == question


def test_an_export_leaves_out_what_it_is_told_to_and_changes_no_set():
    trace = settled(model="/secret/folder/model")
    trace.trace_set.add(constructed("Another thought", "5"))
    assert all(text in saved_set(trace) for text in ("private question", "Another"))
    assert "private" not in saved_set(trace, include_prompt=False)
    assert "Another" not in saved_set(trace, whole_set=False)
    assert "secret" not in saved_set(trace)
    assert len(trace.family) == 2
