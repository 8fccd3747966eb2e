import json
import re

from playwright.sync_api import expect

from playground import read_trace
from tests.support.tiny_models import ANSWER, QUESTION


def test_answer_now_forces_the_closer_mid_stream(visit):
    visit.ramble()
    visit.set("Prompt", {"Prefill of the assistant's turn": "<think>\n"})
    visit.ask(QUESTION)
    visit.click("Answer now")
    expect(visit.answer).not_to_be_empty()
    visit.click("Stop")
    expect(visit.summary).to_contain_text("stopped")
    forced = [token["text"] for token in visit.trace()["tokens"] if token.get("forced")]
    assert "".join(forced).strip() == "</think>"
    visit.ribbon.press("n")
    expect(visit.ribbon.locator(".selected.forced .id")).to_have_text("151668")


def test_a_branch_leaves_the_original_and_both_are_saved(visit):
    visit.ask(QUESTION)
    visit.wait_for_end()
    original = visit.output_ids()
    visit.cell(4).click()
    alternative = visit.inspector.locator("button.alternative:not(.taken)").first
    chosen = int(alternative.locator(".muted").text_content())
    alternative.click()
    visit.wait_for_members(2)
    assert visit.output_ids()[:5] == [*original[:4], chosen]
    expect(visit.cell(4)).to_have_attribute("data-flag", "branch")

    visit.picker.select_option(index=0)
    expect(visit.cell(4).locator(".id")).to_have_text(str(original[4]))
    visit.cell(3).click()
    visit.field("Text to continue with").fill(" hmm")
    visit.click("Branch")
    expect(visit.reasoning).to_contain_text("Okay hmm")
    visit.wait_for_members(3)
    saved = read_trace(visit.download("Download trace"))
    assert [(member.parent, member.fork) for member in saved.family] == [(None, None), (0, 4), (0, 3)]
    assert saved.family[0].output_ids == original


def test_a_second_turn_shows_what_the_template_did_with_earlier_reasoning(visit):
    visit.ask(QUESTION)
    visit.wait_for_end()
    visit.ask(QUESTION, "Reply")
    visit.wait_for_members(2)
    expect(visit.answer).to_have_text(ANSWER)
    assert [message["role"] for message in visit.trace()["messages"]] == ["user", "assistant", "user"]
    visit.page.locator("#prompt-view summary").click()
    expect(visit.page.locator("#prompt-view")).to_contain_text("The template dropped the reasoning of turn 1.")


def test_a_typed_tool_result_starts_the_next_turn(visit):
    visit.set("Prompt", {"Tool definitions": '[{"type": "function", "function": {"name": "add"}}]'})
    visit.ask(QUESTION)
    visit.wait_for_end()
    visit.cell(2).click()
    visit.field("Text to continue with").fill(
        '</think><tool_call>{"name": "add", "arguments": {}}</tool_call><|im_end|>'
    )
    visit.add_parser("none")  # redraws the inspector, and must keep what was typed
    visit.click("Branch")
    visit.field("Result of call 1").fill("four")
    visit.click("Send results")
    expect(visit.picker).to_contain_text("3. turn 2")
    assert "four" in visit.trace()["prompt"]


def test_the_ribbon_shows_where_the_grammar_began(visit):
    schema = {
        "type": "object",
        "properties": {"sum": {"enum": ['"4" \\ *four*']}},
        "required": ["sum"],
        "additionalProperties": False,
    }
    visit.set("Structured output", {"JSON schema": json.dumps(schema)})
    visit.ask(QUESTION)
    visit.wait_for_end()
    assert json.loads(visit.answer.text_content()) == {"sum": '"4" \\ *four*'}
    flagged = int(visit.ribbon.locator('[data-flag="grammar on"]').get_attribute("data-index"))
    assert visit.output_ids()[flagged - 1] == 151668


def test_the_recorded_example_plots_its_hesitation_linked_to_the_ribbon(visit):
    visit.short_example()
    visit.click("Where it hesitated")
    chart = visit.page.locator(".chart")
    tokens = visit.trace()["tokens"]
    heights = [float(y) for y in re.findall(r"V([\d.]+)h1", chart.locator("path.closer").get_attribute("d"))]
    assert len(heights) == len(tokens)
    peak = heights.index(min(heights))
    assert tokens[peak]["id"] == 128003
    chart.click(position={"x": (peak + 0.5) / len(tokens) * chart.bounding_box()["width"], "y": 20})
    expect(visit.ribbon.locator(".selected .id")).to_have_text("128003")
    expect(visit.inspector).to_contain_text("bits")
