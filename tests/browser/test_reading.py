"""Reading a long thought: the outline, search, folded loops and keys, on the page and in an exported file."""

import pytest
from playwright.sync_api import expect

from playground.view.export import export_html
from playground.view.state import View
from tests.support.long_thought import LOOP, UNSURE, long_thought
from tests.support.tiny_models import QUESTION

LIT = "name => [...(CSS.highlights.get(name) ?? [])].join('').trim()"
LIT_IN_SIGHT = """() => {
  const [range] = CSS.highlights.get("reasoning-selected") ?? [];
  const [lit, pane] = [range, document.getElementById("reasoning-pane")].map((each) => each?.getBoundingClientRect());
  return lit?.height > 0 && lit.top >= pane.top && lit.bottom <= pane.bottom;
}"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    trace, folder = long_thought(), tmp_path_factory.mktemp("reading")
    trace.save(folder / "long.json")
    (folder / "long.html").write_text(export_html(View(trace, ["qwen3"]), include_prompt=True), encoding="utf-8")
    return folder


def opened(visit_at, app, files):
    visit = visit_at(app.url)
    visit.open(files / "long.json")
    expect(visit.about).to_contain_text("Long thought")
    return visit


def expect_selected(visit, text):
    visit.page.wait_for_function(f"text => ({LIT})('reasoning-selected') === text", arg=text)
    visit.page.wait_for_function(LIT_IN_SIGHT)


@pytest.mark.parametrize("where", ["page", "file"])
def test_a_long_thought_is_read_by_its_outline_and_searched(visit_at, app, files, where):
    visit = opened(visit_at, app, files) if where == "page" else visit_at((files / "long.html").as_uri())
    page, find = visit.page, visit.field("Find in the trace")
    marks = page.get_by_role("listbox", name="Outline of the reasoning").get_by_role("option")
    visit.click("Expand")
    assert visit.reasoning.bounding_box()["height"] > 700
    expect(page.get_by_text("Marks are heuristics.")).to_be_visible()
    expect(marks).to_have_count(8)
    expect(marks.first).to_have_accessible_name(f"41 least sure {UNSURE}")
    expect(marks.last).to_have_accessible_name(f"1208 loop {LOOP.strip()} ×40")

    marks.nth(5).click()
    page.keyboard.press("ArrowDown")
    expect(visit.reasoning.locator(".rendered", has_text="case 550").locator("math")).to_be_visible()
    expect_selected(visit, "Wait, case 550 could be odd.")
    expect(visit.ribbon.locator(".selected .text").first).to_have_text("·Wait")
    page.keyboard.press("j")
    page.keyboard.press("j")
    expect_selected(visit, "The sum is 3857.")
    visit.click("Raw reasoning")
    expect_selected(visit, "The sum is 3857.")
    visit.click("Raw reasoning")

    find.fill("WAIT,  case")
    expect(page.get_by_role("search")).to_contain_text("1 of 6")
    assert page.locator(".bar .hits path").get_attribute("d").count("M") == 6
    find.press("Shift+Enter")
    expect(visit.button("Step 1,109 of 1,248")).to_be_visible()
    expect_selected(visit, "Wait, case")
    find.fill("unicorn")
    expect(page.get_by_role("search")).to_contain_text("Not found")
    expect(page.locator(".bar .hits")).to_be_hidden()

    copies = visit.reasoning.get_by_text(LOOP.strip()).filter(visible=True)
    find.fill("once more")
    expect_selected(visit, "once more")
    expect(copies).to_have_count(1)
    find.press("Enter")
    expect_selected(visit, "once more")
    visit.click("Said 40 times in a row. Fold")
    expect(copies).to_have_count(1)


def test_keys_move_the_panes_and_extend_a_selection(visit_at, files):
    visit = visit_at((files / "long.html").as_uri())
    visit.cell(2).click()
    for key in ("Shift+ArrowRight",) * 4 + ("Shift+ArrowLeft",):
        visit.page.keyboard.press(key)
    expect_selected(visit, "Case 0 gives")
    visit.reasoning.press("n")
    expect(visit.reasoning.get_by_text("A zebra ends it.")).to_be_in_viewport()
    visit.reasoning.press("p")
    expect(visit.reasoning.locator(".block").first).to_be_in_viewport()


def test_the_panes_grow_with_the_window_and_leave_the_ribbon_in_it(visit):
    heights = []
    for height in (900, 1300):
        visit.page.set_viewport_size({"width": 1440, "height": height})
        expect(visit.ribbon.locator(".cell").first).to_be_in_viewport(ratio=1)
        heights.append(visit.reasoning.bounding_box()["height"])
    assert heights[1] - heights[0] == 400


def test_a_branch_starts_at_the_step_that_holds_the_selection(visit):
    visit.ask(QUESTION)
    visit.wait_for_end()
    visit.cell(6).click()
    visit.click("Step 1 of 1")
    first = visit.ribbon.locator(".selected").first.get_attribute("data-index")
    assert 0 < int(first) < 6
    visit.cell(6).click()
    visit.click("Branch from here")
    visit.wait_for_members(2)
    expect(visit.cell(first)).to_have_attribute("data-flag", "branch")


def test_on_a_phone_the_expanded_panes_show_a_hit_in_either(visit_at, app):
    visit = visit_at(app.url, viewport={"width": 390, "height": 800})
    visit.paste("<think>" + "One more step. " * 400 + "A pear.</think>" + "So it goes.\n\n" * 60 + "A quince.")
    expect(visit.answer).to_contain_text("So it goes")
    visit.click("Expand")
    find = visit.field("Find in the trace")
    is_seen = """name => {
      const [range] = CSS.highlights.get(`${name}-selected`) ?? [];
      const box = range?.getBoundingClientRect();
      return box && document.elementFromPoint(box.x + 2, box.y + 4)?.closest(`#${name}-pane`) != null;
    }"""
    for word, pane in ("quince", "answer"), ("pear", "reasoning"):
        find.fill(word)
        visit.page.wait_for_function(is_seen, arg=pane)
        expect(find).to_be_in_viewport()
