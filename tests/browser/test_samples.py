"""Many samples at once, and going on where a run was cut off."""

import re

from playwright.sync_api import expect

from playground import read_trace
from tests.support.tiny_models import ANSWER, QUESTION, taught_output


def test_the_picker_moves_between_eight_samples_while_they_stream(visit):
    expect(visit.button("Stop")).to_be_hidden()
    visit.ramble(limit="4,000")
    visit.set("Sampling", {"Samples": 8})
    visit.ask(QUESTION)
    visit.wait_for_tokens(10)
    expect(visit.pace).to_have_text(re.compile(r"Running · [\d,.]+ tokens/s"))
    first = visit.cell(5).locator(".id").text_content()
    visit.picker.select_option("Sample 6")
    expect(visit.cell(5).locator(".id")).not_to_have_text(first)
    visit.wait_for_tokens(visit.token_count() + 5)
    visit.click("Stop")
    expect(visit.pace).to_be_hidden()
    shown = read_trace(visit.download("Download trace"))
    assert (shown.provenance.sample, len(shown.tokens)) == (6, visit.token_count())
    assert [(each.request.settings["seed"], each.ending.finish_reason) for each in shown.family] == [
        (seed, "stopped") for seed in range(1, 9)
    ]


def test_continue_finishes_the_trace_on_screen(visit):
    expect(visit.button("Continue")).to_be_hidden()
    visit.set("Sampling", {"Token limit": 5})
    visit.ask(QUESTION)
    expect(visit.findings).to_contain_text("token limit")
    visit.page.reload()
    visit.set("Sampling", {"Token limit": ""})
    visit.click("Continue")
    expect(visit.answer).to_have_text(ANSWER)
    visit.wait_for_end()
    expect(visit.button("Continue")).to_be_hidden()
    expect(visit.findings).to_be_empty()
    assert [each.text for each in read_trace(visit.download("Download trace")).family] == [taught_output("qwen3")]
