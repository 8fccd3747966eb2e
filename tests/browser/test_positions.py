from playwright.sync_api import expect

from playground import parse, read_trace
from playground.trace import TraceBuilder
from tests.support.vocabularies import encode, tokenizer_folder

HIGHLIGHTED = "name => [...CSS.highlights.get(name)].join('')"


def test_the_viewer_and_the_library_agree_on_tokens_after_a_broken_character(visit, tmp_path):
    half_an_emoji = encode("qwen3", "🫠")[:2]
    ids = encode("qwen3", "<think>so") + half_an_emoji + encode("qwen3", "</think>It is done")
    trace = read_trace(str(ids), tokenizer=tokenizer_folder("qwen3"))
    TraceBuilder(trace).describe(title="Broken")
    trace.save(tmp_path / "broken.json")
    visit.open(tmp_path / "broken.json")
    expect(visit.about).to_contain_text("Broken")
    closer = parse(trace, "qwen3").boundaries[1].token_start

    visit.cell(closer).click()
    expect(visit.inspector.locator(".verdicts")).to_contain_text("marker")
    expect(visit.inspector.locator(".verdicts")).not_to_contain_text("reasoning:")
    for index, role, text in ((closer - 1, "reasoning", "\ufffd"), (closer, "reasoning", ""), (-1, "answer", "done")):
        visit.cell(index % len(ids)).hover()
        assert visit.page.evaluate(HIGHLIGHTED, f"{role}-hovered") == text
