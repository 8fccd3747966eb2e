import json

import pytest
from playwright.sync_api import expect

from playground import parse, read_trace
from tests.support.examples import EXAMPLES, short_example
from tests.support.long_trace import long_trace
from tests.support.vocabularies import tokenizer_folder

HIGHLIGHTED = "name => [...CSS.highlights.get(name)].join('')"
WATCH_CELLS = """ribbon => {
  window.longestRow = 0;
  const lengths = () => [...ribbon.querySelectorAll(".cells")].map((row) => row.children.length);
  const note = () => (longestRow = Math.max(longestRow, ...lengths()));
  new MutationObserver(note).observe(ribbon, { childList: true, subtree: true });
}"""


def test_replay_streams_the_same_tokens(visit):
    visit.short_example()
    whole, total = visit.answer.text_content(), visit.token_count()
    visit.click("Replay")
    expect(visit.answer).to_be_empty()
    assert visit.token_count() < total
    expect(visit.button("Replay")).to_be_visible()
    assert (visit.answer.text_content(), visit.token_count()) == (whole, total)


def test_every_example_opens_with_its_split(visit):
    visit.click("Raw reasoning")
    visit.click("Raw answer")
    for title, path in EXAMPLES.items():
        trace = read_trace(path)
        visit.example(title)
        split = parse(trace, (trace.trace_set.lanes_of(trace.index) or [trace.parser])[0])
        assert (visit.reasoning.text_content(), visit.answer.text_content()) == (split.reasoning, split.answer)
        expect(visit.about).to_contain_text(trace.provenance.origin)


def test_the_lead_parser_fills_the_panes_and_the_bars_say_where_lanes_part(visit):
    visit.example("Opener in the prompt")
    expect(visit.answer).to_have_text("It is 12.")
    expect(visit.lane("qwen3_strict")).to_contain_text("differs from token 0")
    visit.click("qwen3_strict")
    expect(visit.answer.locator("mark")).to_have_text("</think>")
    expect(visit.reasoning).to_be_empty()
    visit.add_parser("deepseek_r1")
    expect(visit.ribbon.locator(".row").first.locator(".stripe")).to_have_count(3)
    visit.click("Remove qwen3_strict")
    expect(visit.lane("deepseek_r1")).to_contain_text("agrees")
    visit.page.reload()
    expect(visit.lane("deepseek_r1")).to_contain_text("agrees")


def test_hover_links_the_ribbon_and_the_rendered_panes(visit):
    visit.tab("Paste or open")
    visit.unfold("Prompt, model")
    visit.pick("Model, for its tokenizer", tokenizer_folder("qwen3"))
    visit.paste("<think>🫠 so $a+b$ is a sum</think>\n\n# Title\n\n1. a **bold** move")
    expect(visit.about).to_contain_text("re-tokenised")
    visit.answer.locator("strong").hover()
    expect(visit.ribbon.locator(".hovered .text")).to_have_text("bold")
    visit.ribbon.get_by_text("·sum").hover()
    assert visit.page.evaluate(HIGHLIGHTED, "reasoning-hovered") == "sum"
    tint = "text => getComputedStyle(text, '::highlight(reasoning-hovered)').backgroundColor"
    assert visit.reasoning.locator("p").evaluate(tint).startswith("rgba(255, 201, 51")
    for index in (1, 2, 3):  # the emoji's three tokens
        visit.cell(index).hover()
        assert visit.page.evaluate(HIGHLIGHTED, "reasoning-hovered") == "🫠"
    expect(visit.reasoning.locator("math")).to_have_count(1)


def test_keys_step_between_boundaries_and_ids_copy_as_a_list(app, visit_at):
    visit = visit_at(app.url, permissions=["clipboard-read", "clipboard-write"])
    visit.short_example()
    trace = short_example()
    for key, expected in (("n", 128002), ("n", 128003), ("p", 128002), ("ArrowRight", trace.output_ids[1])):
        visit.ribbon.press(key)
        expect(visit.ribbon.locator(".selected .id")).to_have_text(str(expected))
    expect(visit.inspector).to_contain_text(f"Piece{trace.tokens[1].piece}")
    expect(visit.inspector).to_contain_text("qwen3reasoning")
    expect(visit.inspector.locator(".alternative")).to_have_count(5)
    visit.click("Copy IDs")
    assert json.loads(visit.page.evaluate("navigator.clipboard.readText()")) == trace.output_ids


def test_a_downloaded_trace_opens_again(visit):
    visit.example("Multi-token markers")
    saved = visit.download("Download trace")
    visit.example("Cut-off")
    visit.open(saved)
    expect(visit.answer).to_have_text("No: 13 × 17.")
    expect(visit.about).to_contain_text("stand-in vocabulary")
    expect(visit.lane("qwen3")).to_contain_text("differs")


def test_a_file_can_be_dropped_on_any_tab(visit):
    visit.drop("x.txt", "<think>a</think>dropped")
    expect(visit.answer).to_have_text("dropped")


@pytest.mark.parametrize(
    ("change", "cause"), [({"version": 99}, "newer"), ({"traces": [{"tokens": "none"}]}, "damaged")]
)
def test_a_bad_trace_file_names_its_cause_and_the_trace_stays(visit, tmp_path, change, cause):
    before, path = visit.answer.text_content(), tmp_path / "trace.json"
    path.write_text(json.dumps(json.loads(visit.download("Download trace").read_bytes()) | change))
    visit.open(path)
    expect(visit.notice).to_contain_text(cause)
    visit.click("Dismiss this message")
    expect(visit.notice).to_be_empty()
    assert visit.answer.text_content() == before


def test_a_long_trace_streams_and_scrolls_with_a_small_page(visit, tmp_path):
    trace = long_trace(32_000)
    trace.save(tmp_path / "long.json")
    visit.open(tmp_path / "long.json")
    expect(visit.summary).to_contain_text("32,000 tokens")
    visit.ribbon.evaluate(WATCH_CELLS)
    visit.click("Replay")
    expect(visit.reasoning).not_to_contain_text("Case 400:")
    expect(visit.reasoning).to_contain_text("Case 50:")
    visit.reasoning.hover()
    visit.page.mouse.wheel(0, -1_000_000)
    expect(visit.answer).to_have_text("That was every case.")
    expect(visit.button("Replay")).to_be_visible()
    assert visit.reasoning.evaluate("pane => pane.scrollTop < pane.scrollHeight / 2"), "scrolling up stops following"
    expect(visit.cell(31_999)).to_be_attached()
    assert 10 < visit.page.evaluate("longestRow") < 60
    marked = visit.ribbon.locator(".boundary, .answer.cell, [data-flag]")
    expect(marked.first).to_be_attached()

    visit.ribbon.evaluate("ribbon => { ribbon.scrollTop = ribbon.scrollHeight / 2; }")
    expect(visit.cell(31_999)).not_to_be_attached()
    expect(visit.ribbon.locator(".row").nth(6)).to_be_attached()
    shown = visit.ribbon.locator(".cell").evaluate_all(
        "cells => cells.map(c => [c.index, +c.querySelector('.id').textContent])"
    )
    assert 50 < len(shown) < 500
    assert [token_id for _, token_id in shown] == trace.output_ids[shown[0][0] : shown[-1][0] + 1]
    assert marked.count() == 0, "rows that are used again keep nothing of the tokens they showed"


def test_a_page_at_rest_asks_for_no_frames(visit):
    """Requests for a frame are numbered, so a gap between two of ours is another script's."""
    others_asking = """async () => {
      const first = requestAnimationFrame(() => {});
      await new Promise((later) => requestAnimationFrame(() => requestAnimationFrame(later)));
      return requestAnimationFrame(() => {}) - first - 3;
    }"""
    for _ in range(50):
        if (others := visit.page.evaluate(others_asking)) == 0:
            break
        visit.page.wait_for_timeout(100)
    assert others == 0, "assets/stray-timer.js no longer ends the timer that Gradio's loading screen leaves running."
