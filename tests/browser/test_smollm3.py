import pytest
from playwright.sync_api import expect

from playground import read_trace
from tests.support.app import running_app

# The example turn makes the model think in one sentence, and the override keeps today's date out of the prompt.
PROMPT = (
    "<|im_start|>system\nReasoning Mode: /think Be brief.<|im_end|>\n<|im_start|>user\n1+1?<|im_end|>\n"
    "<|im_start|>assistant\n<think>\nOkay, 1+1 is 2.\n</think>\n2<|im_end|>\n"
    "<|im_start|>user\n2+2?<|im_end|>\n<|im_start|>assistant\n"
)
RECORD_PANES = """() => {
  window.seen = [];
  const texts = () => ["reasoning-pane", "answer-pane"].map((id) => document.getElementById(id).textContent.trim());
  const observer = new MutationObserver(() => seen.push(texts()));
  observer.observe(document.querySelector(".panes"), { childList: true, subtree: true });
}"""


@pytest.mark.smollm3
def test_the_default_model_thinks_and_answers_token_by_token(visit_at):
    with running_app() as app:
        visit = visit_at(app.url)
        visit.set("Sampling", {"Temperature": 0, "Token limit": 40})
        visit.tab("Prompt")
        visit.page.get_by_role("checkbox", name="raw prompt").check()
        visit.page.evaluate(RECORD_PANES)
        visit.ask(PROMPT)
        expect(visit.status).to_contain_text("Reading the prompt", timeout=900_000)
        expect(visit.about).to_contain_text("generated", timeout=900_000)
        expect(visit.button("Replay")).to_be_visible(timeout=900_000)
        assert_one_row_streamed(visit)

        visit.set("Sampling", {"Temperature": 1.5, "Token limit": 6, "Samples": 8, "Seed": 1})
        visit.click("Run")
        expect(visit.picker.locator("option")).to_have_count(8, timeout=900_000)
        expect(visit.button("Replay")).to_be_visible(timeout=900_000)
        samples = read_trace(visit.download("Download trace")).family
    assert {(sample.output_ids[0], len(sample.output_ids)) for sample in samples} == {(128002, 6)}
    assert len({sample.text for sample in samples}) > 1


def assert_one_row_streamed(visit):
    expect(visit.reasoning).to_have_text("Okay, 2+2 is 4.")
    expect(visit.answer).to_have_text("4")
    assert visit.boundary_ids() == [128002, 128003, 128012]
    thoughts = {reasoning for reasoning, answer in visit.page.evaluate("seen") if reasoning and not answer}
    assert all("Okay, 2+2 is 4.".startswith(thought) for thought in thoughts)
    assert len(thoughts) >= 3
