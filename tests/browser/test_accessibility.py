import json
import re

import pytest
from playwright.sync_api import expect

from playground.trace.file import dump_trace
from tests.support.datasets import logged
from tests.support.families import constructed, settled
from tests.support.responses import jsonl
from tests.support.tiny_models import QUESTION
from tests.support.vocabularies import npm_files

pytestmark = pytest.mark.slow

AUDIT = """async () => {
  const { violations } = await axe.run(document, { runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"] });
  return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html.slice(0, 160)}`));
}"""
SCROLLING_SIDEWAYS = """[...document.querySelectorAll("dialog, dialog div")]
  .filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.className)"""


@pytest.fixture(scope="module")
def axe():
    return npm_files("axe-core", "4.14.1")["axe.min.js"].decode()


def views(visit):
    """Brings each view on screen in turn. A narrow page folds its last tabs into a menu, so they are opened wide."""
    size = visit.page.viewport_size
    yield "first screen"
    visit.short_example()
    visit.ribbon.press("n")
    visit.click("Where it hesitated")
    visit.findings.locator("summary").click()
    visit.page.locator("#prompt-view summary").click()
    visit.unfold("Settings")
    expect(visit.inspector).to_contain_text("Piece")
    yield "everything unfolded"
    for tab in ("Paste or open", "Server", "Check a model", "Examples"):
        visit.page.set_viewport_size({"width": 1440, "height": 900})
        visit.tab(tab)
        visit.page.set_viewport_size(size)
        yield tab
    visit.click("Cut-off")
    expect(visit.findings).to_contain_text("unclosed")
    visit.click("Your own format")
    expect(visit.lane("my_format")).to_be_visible()
    visit.add_parser("transformers:qwen3")
    expect(visit.lane("transformers:qwen3").locator(".pick")).to_contain_text(re.compile(r"\d\.\d"))
    yield "a finding, an engine's lane and the format editor"
    for dialog, content in (("Share", "unclosed-reasoning"), ("Chunk sweep", "whole")):
        visit.click(dialog)
        expect(visit.page.get_by_role("dialog")).to_contain_text(content)
        yield dialog
        visit.page.keyboard.press("Escape")
    first, second = settled(sample=1), constructed("Who knows?", "It could be anything at all, I think.", sample=2)
    first.trace_set.add(second)
    visit.drop("set.json", dump_trace(first))
    visit.page.locator("#settle").get_by_role("slider").press("End")
    yield "samples and an early answer"
    visit.click("Compare")
    expect(visit.page.get_by_role("dialog")).to_contain_text("They part")
    yield "side by side"
    visit.page.keyboard.press("Escape")
    visit.drop("log.jsonl", jsonl(*map(logged, range(1, 60)), "no JSON"))
    visit.field("Search the rows").fill("the")
    expect(visit.page.locator("#table mark").first).to_be_attached()
    yield "a table"


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 1440), ("light", 390), ("dark", 390)])
def test_every_view_passes_axe_and_fits_the_width(app, visit_at, axe, scheme, width):
    visit = visit_at(app.url, color_scheme=scheme, viewport={"width": width, "height": 900}, reduced_motion="reduce")
    visit.page.evaluate(axe)
    faults = {}
    for view in views(visit):
        visit.page.wait_for_function("document.getAnimations().every((each) => each.playState !== 'running')")
        faults[view] = visit.page.evaluate(AUDIT)
        assert visit.page.evaluate("document.documentElement.scrollWidth") <= width, view
        assert visit.page.evaluate(SCROLLING_SIDEWAYS) == [], view
    assert {view: found for view, found in faults.items() if found} == {}


def test_the_keyboard_alone_adds_a_parser_and_inspects_a_boundary(visit):
    keys = visit.page.keyboard

    def tab_to(target):
        for _ in range(60):
            keys.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {target}")

    tab_to(visit.field("Message"))
    tab_to(visit.field("Add a parser"))
    keys.type("deepseek_r1")
    keys.press("Enter")
    expect(visit.lane("deepseek_r1")).to_contain_text("agrees")
    expect(visit.page.locator(".lane")).to_have_count(2)
    keys.press("Escape")
    tab_to(visit.ribbon)
    keys.type("nn")
    expect(visit.inspector).to_contain_text("deepseek_r1marker: closes reasoning")


def test_the_focus_follows_a_lane_that_moves_and_stays_near_one_that_goes(visit):
    visit.add_parser("deepseek_r1")
    visit.button("deepseek_r1").press("Enter")
    expect(visit.page.locator(".lane .pick")).to_have_text(["deepseek_r1", "qwen3"])
    expect(visit.button("deepseek_r1")).to_be_focused()
    visit.button("Remove qwen3").press("Enter")
    expect(visit.page.locator(".lane")).to_have_count(1)
    expect(visit.lane("deepseek_r1").locator(":focus")).to_have_count(1)


def test_the_focus_returns_to_replay_past_the_controls_before_it(visit):
    visit.ask(QUESTION)
    visit.wait_for_end()
    visit.example("Water lilies")  # on a tab that has no Stop of its own
    expect(visit.button("Earlier run")).to_be_visible()
    visit.button("Replay").press("Enter")
    expect(visit.button("End stream")).to_be_focused()
    visit.page.keyboard.press("Enter")
    expect(visit.button("Replay")).to_be_focused()


def test_the_focus_stays_in_the_inspector_when_a_branch_starts(visit):
    visit.ask(QUESTION)
    visit.wait_for_end()
    visit.cell(4).click()
    visit.inspector.locator("button.alternative:not(.taken)").first.press("Enter")
    visit.wait_for_members(2)
    expect(visit.inspector).to_be_focused()


def test_the_model_list_closes_when_tab_leaves_it(visit_at, app):
    visit = visit_at(app.url, viewport={"width": 1440, "height": 500})  # so low that the list scrolls
    visit.field("Model").focus()
    expect(visit.page.locator("#sources").get_by_role("listbox")).to_be_visible()
    visit.page.keyboard.press("Tab")
    visit.field("Message").click(timeout=5000)
    expect(visit.page.locator("#sources").get_by_role("listbox")).to_be_hidden()
    visit.field("Model").click()
    visit.field("Model").fill("0.6B")
    visit.page.get_by_role("option", name="Qwen/Qwen3-0.6B").click()
    expect(visit.field("Model")).to_have_value("Qwen/Qwen3-0.6B")


def test_a_note_is_folded_and_a_sound_call_is_no_empty_answer(visit):
    visit.example("Tool call in reasoning")
    expect(visit.findings.get_by_text("Note: A tool call opens with")).to_be_visible()
    expect(visit.findings.get_by_text("tool-in-reasoning")).to_be_hidden()
    expect(visit.findings).not_to_contain_text("empty-answer")


def test_the_format_editor_saves_the_last_keys_typed_and_gives_the_focus_back(visit):
    visit.button("Your own format").press("Enter")
    expect(visit.lane("my_format")).to_be_visible()
    with visit.page.expect_download() as download:
        visit.field("Format").fill('{"name": "plan", "openers": ["<plan>"], "closers": ["</plan>"]}')
        visit.button("Save file").press("Enter")
    assert json.loads(download.value.path().read_bytes())["openers"] == ["<plan>"]
    visit.button("Close").press("Enter")
    expect(visit.button("Your own format")).to_be_focused()


def test_a_narrow_sweep_keeps_each_id_on_one_line(app, visit_at):
    visit = visit_at(app.url, viewport={"width": 390, "height": 600}).short_example()
    visit.click("Chunk sweep")
    visit.click("qwen3, 1: same")
    opener = visit.field("Deltas").get_by_role("cell", name="128002")
    lines = "cell => { const text = new Range(); text.selectNodeContents(cell); return text.getClientRects().length; }"
    assert opener.evaluate(lines) == 1
    expect(visit.button("Close")).to_be_in_viewport()
