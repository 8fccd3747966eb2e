import json

from playwright.sync_api import expect

from tests.support.datasets import logged, saved
from tests.support.responses import jsonl
from tests.support.rollouts import ROLLOUTS


def test_rollouts_are_scored_filtered_and_downloaded(visit, tmp_path):
    visit.open(saved(tmp_path, "rows.jsonl", ROLLOUTS))
    table = visit.page.locator("#table")
    scores = table.locator(".scores")
    expect(visit.field("Gold column")).to_have_value("answer")
    expect(scores).to_contain_text("50.0% right")
    expect(scores).to_contain_text("pass@4 80.0%, majority vote 60.0%")
    expect(visit.page.locator(".gold")).to_contain_text("Wrong It gave -1.")

    shortest = scores.get_by_role("group", name="Accuracy by reasoning length").get_by_role("button").first
    shortest.click()
    expect(scores).to_contain_text("100.0% right")
    expect(table.locator("tbody .grade.wrong")).to_have_count(0)
    shortest.click()
    visit.field("Accuracy by").select_option("level")
    scores.get_by_role("button", name="1 25.0% of 16").click()
    visit.click("✗ Wrong 8")
    expect(table).to_contain_text("1–8 of 8")
    rows = [*map(json.loads, visit.download("Download scored").read_text().splitlines())]
    assert [(row["level"], row["grade"], row["final_answer"]) for row in rows] == [(1, "wrong", "-1")] * 8

    visit.click("Show all")
    visit.field("Gold column").select_option("level")
    expect(visit.button("✓ Right 10")).to_be_visible()
    visit.field("Gold column").select_option("")
    expect(scores).to_be_hidden()


def test_nothing_of_scoring_shows_without_a_gold_answer(visit):
    visit.paste(jsonl(logged(1), logged(2)))
    expect(visit.page.locator("#table")).to_contain_text("2 rows")
    for part in (".scores", ".gold", "[data-column=grade]"):
        expect(visit.page.locator(part)).to_be_hidden()
    expect(visit.field("Gold column")).to_be_hidden()
    expect(visit.button("Download scored")).to_be_hidden()


def test_one_trace_is_given_a_gold_answer_which_its_other_choices_share(visit):
    choices = [{"index": n, "message": {"reasoning": "Hm.", "content": text}} for n, text in enumerate(["1/2", "3"])]
    visit.paste(
        jsonl({"request": {"messages": [{"role": "user", "content": "Half?"}]}, "response": {"choices": choices}})
    )
    expect(visit.answer).to_have_text("1/2")
    visit.click("Grade")
    visit.pick("Gold answer", "0.5")
    verdict = visit.page.locator(".gold")
    expect(verdict).to_contain_text("✓ Right It gave 1/2.")
    expect(visit.page.locator("#samples .group", has_text="✓ Right")).to_contain_text("1/2")
    visit.picker.select_option("1")
    expect(verdict).to_contain_text("✗ Wrong It gave 3.")
    assert json.loads(visit.download("Download trace").read_text())["traces"][0]["gold"] == "0.5"
    visit.pick("Gold answer", "")
    visit.answer.click()
    expect(verdict).to_be_hidden()
