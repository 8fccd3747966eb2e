"""The strip of early answers, the summary of samples and the side by side: on the page, and with no server."""

import re

import pytest
from playwright.sync_api import expect

from playground import read_trace
from playground.analysis.thought.grading import give_gold
from playground.trace import TraceSet
from playground.view.export import export_html
from playground.view.state import View
from tests.support.families import samples, settled
from tests.support.tiny_models import ANSWER, QUESTION, REASONING

HIGHLIGHTED = "[...CSS.highlights.get('reasoning-selected')].join('').trim()"


@pytest.fixture
def exported(visit_at, tmp_path):
    def open_export(trace, **options):
        (tmp_path / "export.html").write_text(export_html(View(trace, ["qwen3"]), include_prompt=True))
        return visit_at((tmp_path / "export.html").as_uri(), **options)

    return open_export


def columns(visit):
    return [visit.field(f"{which} trace, from where they part") for which in ("First", "Second")]


def test_a_pasted_trace_is_settled_and_a_point_sets_the_budget_and_opens_as_a_branch(visit):
    visit.paste(f"<think>\nOkay, two plus two. That makes four. So I will say that.\n</think>\n\n{ANSWER}")
    expect(visit.about).to_contain_text("pasted")
    visit.click("Find where it settles")
    expect(visit.page.locator("#settle-offer")).to_contain_text("no prompt")
    expect(visit.field("The question")).to_be_focused()
    visit.pick("The question", QUESTION)
    strip = visit.page.locator("#settle")
    expect(strip.locator(".valued")).to_have_count(3)
    expect(visit.button("Find where it settles")).to_be_hidden()
    visit.page.reload()
    expect(strip).to_contain_text("It had this answer from token")

    strip.locator(".stop").nth(1).click()
    assert visit.page.evaluate(HIGHLIGHTED) == "That makes four."
    early = sorted(visit.trace()["settling"]["answers"], key=lambda each: each["token"])[1]
    visit.click(f"Set the thinking budget to {early['budget']}")
    expect(visit.fold("Settings")).to_contain_text("Thinking budget")
    visit.click("Open as a branch")
    expect(visit.reasoning).to_have_text("Okay, two plus two. That makes four.")
    visit.click("Compare")
    expect(columns(visit)[1]).to_contain_text("So I will say that.")
    expect(visit.page.get_by_role("dialog")).to_contain_text(f"They part at token {early['token']},")
    visit.click("Close")

    visit.ask(QUESTION)
    expect(visit.picker).to_be_hidden()
    visit.wait_for_end()
    assert visit.trace()["settings"]["thinking_budget"] == early["budget"]


def test_thinking_on_and_off_compare_and_samples_start_from_a_token(visit):
    visit.ask(QUESTION)
    visit.wait_for_end()
    visit.page.get_by_role("checkbox", name="Thinking").uncheck()
    visit.click("Run")
    visit.wait_for_members(2)
    visit.click("Compare")
    expect(visit.page.get_by_role("dialog")).to_contain_text("Their prompts differ. They part at the very start.")
    expect(columns(visit)[0].locator("h3")).to_have_text(["Answer"])
    expect(columns(visit)[1].locator("h3")).to_have_text(["Reasoning", "Answer"])
    visit.click("Close")

    visit.picker.select_option("1. thinking on")
    expect(visit.reasoning).not_to_be_empty()
    visit.cell(4).click()
    visit.inspector.get_by_role("button", name="Sample from here").click()
    expect(visit.page.locator("#samples .group")).to_contain_text(["as the original8 of 8"])


def test_samples_start_from_a_step_and_leave_the_keys_working(visit):
    visit.ask(QUESTION)
    visit.wait_for_end()
    visit.cell(4).click()
    visit.page.locator(".step-bar").get_by_role("button", name="Sample from here").click()
    expect(visit.page.locator("#samples")).to_contain_text("They keep the first token of trace 1")
    expect(visit.page.locator("#samples .group")).to_contain_text(["8 of 8"])
    expect(visit.field("Find in the trace")).not_to_be_focused()


def test_the_strip_works_by_keyboard_with_no_server(exported):
    visit = exported(trace := settled())
    strip, cuts = visit.page.locator("#settle"), trace.settling.cuts
    expect(strip.get_by_role("status")).to_contain_text(f"12 It had this answer from token {cuts[4]} of {cuts[5]}.")
    expect(strip.locator(".face")).to_have_text(["▲7", "▲7", "■9", "?", "●12", "●12"])
    for key in ("End", "ArrowLeft", "ArrowLeft"):
        strip.get_by_role("slider").press(key)
    expect(strip.locator(".point").last).to_contain_text("No final value")
    expect(strip.locator(".point").last.get_by_role("button")).to_have_text(["Open as a branch"])
    assert visit.page.evaluate(HIGHLIGHTED) == "Wait, I missed three."
    visit.click("Open as a branch")
    expect(visit.answer).to_have_text("It is hard to say what they all come to.")
    expect(strip).to_be_hidden()
    visit.picker.select_option(index=0)
    expect(visit.answer).to_have_text("The answer is 12.")


def test_early_answers_in_prose_are_shown_as_text(exported):
    texts = ["<b>Rain</b> falls on the hills all day long.", *[None] * 4, "The river runs down to the open sea."]
    strip = exported(settled(texts, own="Snow lies deep on every roof tonight.")).page.locator("#settle")
    expect(strip).to_contain_text("no final value to compare")
    expect(strip.locator("dd")).to_have_text([texts[0], texts[-1]])
    expect(strip.locator(".untried")).to_have_count(4)


def test_samples_open_and_any_two_compare_on_a_phone_with_no_server(exported):
    traces = samples(("🫠 So it is four", "4"), ("No idea", "5"), ("🫠 So it makes four", "The answer is 4."))
    visit = exported(traces[1], viewport={"width": 390, "height": 800})
    summary = visit.page.locator("#samples")
    expect(summary.locator(".count")).to_have_text(["2 of 3", "1 of 3"])
    summary.get_by_role("button", pressed=True).press("ArrowLeft")
    visit.page.keyboard.press("Enter")
    expect(visit.answer).to_have_text("The answer is 4.")
    visit.cell(8).click()
    expect(visit.inspector).to_contain_text(f"Piece{traces[2].tokens[8].piece}")
    visit.click("Compare")
    expect(columns(visit)[1]).to_contain_text("No idea")
    visit.field("Second trace").select_option("Sample 1")
    for column, rest in zip(columns(visit), ("makes four", "is four"), strict=True):
        expect(column.locator(".plain > span")).to_have_text(["🫠 So it", rest])
        expect(column).to_be_in_viewport(ratio=0.99)
    visit.field("First trace").select_option("Sample 1")
    expect(visit.page.get_by_role("dialog")).to_contain_text("Their outputs are the same.")


def test_a_long_text_only_pair_is_drawn_as_it_is_scrolled(exported):
    steps = "".join(f"Step {number}.\n\n" for number in range(300))
    traces = [read_trace(f"<think>Start {word}. {steps}</think>{word}") for word in ("high", "here")]
    visit = exported(TraceSet(*traces).traces[0])
    visit.click("Compare")
    column = columns(visit)[1]
    expect(column).to_have_text(re.compile(r"^ReasoningStart here\.\s*Step 0\."))
    expect(column).not_to_contain_text("Step 299")
    visit.page.wait_for_function(
        "column => (column.scrollTop = column.scrollHeight) && column.textContent.trim().endsWith('Answerhere')",
        arg=column.element_handle(),
    )


def test_a_gold_answer_marks_the_strip_and_shows_the_step_that_lost_it(exported):
    trace = settled()
    assert exported(trace).page.locator("#settle .wrong-turn").count() == 0
    give_gold(trace, "7")
    visit = exported(trace)
    strip = visit.page.locator("#settle")
    expect(strip.locator(".face i")).to_have_text([*"✓✓✗?✗✗"])
    expect(strip).to_contain_text("and left it at step 3.")
    visit.click("Step 3")
    assert visit.page.evaluate(HIGHLIGHTED) == "That makes nine."
    expect(visit.button("Edit")).to_be_hidden()


def test_a_step_of_a_paste_is_edited_and_sampled_before_and_after(visit):
    visit.paste(f"<think>\nSo 🦩 it is. Okay, two plus two makes five.\n</think>\n\n{ANSWER}")
    expect(visit.about).to_contain_text("pasted")
    visit.reasoning.press("j")
    visit.reasoning.press("j")
    visit.click("Edit")
    expect(visit.field("The text of step 2")).to_have_value("Okay, two plus two makes five.")
    visit.field("The text of step 2").fill(REASONING)
    visit.field("Sample before and after").check()
    visit.click("Go on")
    expect(visit.page.locator("#settle-offer")).to_contain_text("Step 2 will be rewritten")
    visit.pick("The question", QUESTION)
    tally = visit.page.locator("#samples")
    expect(tally).to_contain_text("With step 2 as it was")
    expect(tally.locator("h3")).to_have_text(["Before the edit", "After the edit"])
    expect(tally.locator(".sample")).to_have_count(8)
    expect(visit.reasoning).to_be_focused()
    expect(visit.reasoning).to_contain_text(f"So 🦩 it is. {REASONING}")
