"""The viewer alone, given a stream faster than it can show every token."""

import json

import pytest
from playwright.sync_api import expect

from playground import read_trace
from playground.view.screen import Screen
from tests.support.browser import mount_viewer
from tests.support.long_thought import LOOP, case
from tests.support.long_trace import PROMPT, long_trace
from tests.support.traces import changed
from tests.support.vocabularies import encode, tokenizer_folder

BURST = 400  # tokens, which is more than the ribbon shows
APPLY = """async (updates) => {
  for (const update of JSON.parse(updates)) {
    store.apply(update);
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
  }
}"""
TO_END = "element => element.scrollHeight - element.scrollTop - element.clientHeight"


class Stream:
    def __init__(self, page, trace):
        self.page, self.tokens, self.screen = page, trace.tokens, Screen()
        self.pane, self.ribbon = page.locator("#reasoning-pane"), page.locator("#token-ribbon")
        self.trace = changed(trace, tokens=[])
        mount_viewer(page)
        self.screen.show(self.trace, ["qwen3"], running=True)
        page.evaluate(APPLY, json.dumps([self.screen.since(None, 0)]))

    def grow_to(self, length):
        updates = []
        for start in range(len(self.trace.tokens), length, BURST):
            self.trace.tokens.extend(self.tokens[start : start + BURST])
            updates.append(self.screen.since(*self.screen.cursor))
        self.page.evaluate(APPLY, json.dumps(updates))

    def cell(self, index):
        return self.ribbon.locator(f'[data-index="{index}"]')


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 1440, "height": 700}) as page:
        yield page


@pytest.fixture
def stream(page, monkeypatch):
    for rest in ("_SHORTEST_REST", "_REST_TO_WORK"):  # so that each update has its steps
        monkeypatch.setattr(f"playground.view.drawing.outline.{rest}", 0)
    return Stream(page, long_trace(13_000))


def test_markdown_that_the_stream_has_passed_is_dropped_until_it_is_read_again(stream):
    stream.grow_to(12_000)
    first, cases = stream.pane.locator(".block").first, stream.pane.text_content().count("Case ")
    assert cases == "".join(token.text for token in stream.trace.tokens).count("Case ")
    assert 0 < stream.pane.locator("math").count() < cases / 2
    expect(first).to_contain_text("$x_{0} = 0^2$")
    assert stream.pane.evaluate(TO_END) < 8

    stream.pane.evaluate("pane => { pane.scrollTop = 0; }")
    expect(first.locator("math")).to_be_visible()
    stream.grow_to(12_800)
    expect(first.locator("math")).to_be_in_viewport()


def test_the_ribbon_catches_up_when_a_burst_ends_in_silence(stream):
    stream.grow_to(4 * BURST)
    expect(stream.cell(4 * BURST - 1)).to_be_attached()
    assert stream.ribbon.evaluate(TO_END) < 8


@pytest.mark.parametrize(
    ("act", "token"),
    [("ribbon.scrollTop = 0", 0), ("store.select([790, 791])", 790), ("store.select([900, 901])", 900)],
    ids=["scrolling up", "selecting a token in sight", "selecting a later one"],
)
def test_what_the_user_does_between_leaps_stops_the_ribbon(stream, act, token):
    stream.grow_to(2 * BURST)
    expect(stream.cell(2 * BURST - 1)).to_be_attached()
    stream.trace.tokens.extend(stream.tokens[2 * BURST : 4 * BURST])
    act_before_the_leap = f"""async (ribbon, update) => {{
      store.apply(update);
      await new Promise(requestAnimationFrame);
      {act};
      await new Promise((leapt) => setTimeout(leapt, 600)); // timers fire in order
    }}"""
    stream.ribbon.evaluate(act_before_the_leap, stream.screen.since(*stream.screen.cursor))
    stream.grow_to(5 * BURST)
    expect(stream.cell(token)).to_be_attached()
    assert stream.ribbon.evaluate(TO_END) > 1000


def test_selected_text_stays_selected_as_the_stream_passes_it(stream):
    stream.grow_to(2 * BURST)
    stream.pane.locator("p", has_text="Case 3:").select_text()
    stream.pane.evaluate("pane => { pane.scrollTop = pane.scrollHeight; }")
    selected = stream.page.evaluate("getSelection().getRangeAt(0).toString()")
    stream.grow_to(8000)
    expect(stream.pane.locator(".block", has_text="Case 30:")).to_contain_text("$x_{30}")
    assert stream.page.evaluate("getSelection().getRangeAt(0).toString()") == selected != ""


def test_the_outline_keeps_its_rows_and_counts_the_new_steps(stream):
    stream.grow_to(2 * BURST)
    row = stream.page.get_by_role("option").first.element_handle()
    before = int(row.get_attribute("aria-setsize"))
    stream.grow_to(4 * BURST)
    assert row.evaluate("row => row.isConnected")
    assert int(row.get_attribute("aria-setsize")) == stream.page.evaluate("store.list('steps').length") > before


@pytest.mark.parametrize("name", ["chromium", "firefox"])
def test_a_stream_that_ends_in_a_long_loop_ends_with_its_fold_in_sight(browsers, name):
    ids = encode("qwen3", f"<think>\n{''.join(map(case, range(96)))}{LOOP * 250}")
    with browsers(name).new_page(viewport={"width": 1440, "height": 700}) as page:
        stream = Stream(page, read_trace(str(ids), PROMPT, tokenizer_folder("qwen3")))
        page.get_by_role("button", name="Expand").click()
        stream.grow_to(len(ids))
        stream.screen.change(running=False)
        page.evaluate(APPLY, json.dumps([stream.screen.since(*stream.screen.cursor)]))
        expect(stream.pane.locator(".block", has_text=case(95)[:8]).first).to_have_class("block rendered")
        page.wait_for_timeout(300)  # for any page that would still change its height
        expect(stream.pane.locator(".copies")).to_be_in_viewport()


def test_the_focus_stays_in_the_inspector_when_another_trace_comes_between_frames(stream):
    stream.grow_to(BURST)
    stream.page.evaluate("store.select([3, 6])")
    stream.page.get_by_role("button", name="Copy these IDs").focus()
    stream.screen.show(changed(stream.trace, tokens=stream.tokens[:50]), ["qwen3"])
    apply_after_pointing = """async (update) => {
      store.hover([4, 5]);
      await new Promise(requestAnimationFrame);
      store.apply(update);
    }"""
    stream.page.evaluate(apply_after_pointing, stream.screen.since(*stream.screen.cursor))
    expect(stream.page.get_by_role("group", name="Token inspector")).to_be_focused()


def test_no_label_spills_out_of_its_cell(page):
    ids = encode("qwen3", f"<think>\nPlain words,\n\n{'-' * 80}\n{' ' * 64}思考 مرحبا 🙂\t</think>")
    stream = Stream(page, read_trace(str(ids), PROMPT, tokenizer_folder("qwen3")))
    stream.grow_to(len(ids))
    expect(stream.ribbon.locator(".cell")).to_have_count(len(ids))
    overflows = stream.ribbon.locator(".text").evaluate_all(
        "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => getComputedStyle(each).overflow)"
    )
    assert set(overflows) == {"clip"}
