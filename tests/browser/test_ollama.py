"""Ollama from the page: samples, Continue, and settling a reply that was saved."""

import pytest
from playwright.sync_api import expect

from tests.support.servers.model import ANSWER, REASONING
from tests.support.servers.ollama import ollama

pytestmark = pytest.mark.engines


def test_a_reply_settles_on_its_server_and_samples_run_there(app, visit_at):
    with ollama() as server:
        visit = visit_at(app.url)
        visit.tab("Server")
        visit.field("Server URL").fill(server.url)
        visit.field("Question").fill("2+2?")
        visit.click("Send")
        expect(visit.answer).to_have_text("".join(ANSWER))
        saved = visit.download("Download trace").read_text()
        visit.click("Find where it settles")
        expect(visit.page.get_by_text("It had this answer from token")).to_be_visible()

        visit.unfold("Request")
        visit.field("Number of samples").fill("2")
        visit.click("Send")
        expect(visit.about).to_contain_text("runner: Ollama server")
        expect(visit.about).to_contain_text("re-tokenised")
        expect(visit.reasoning).to_have_text(REASONING)
        visit.wait_for_members(2)

        visit.field("max_tokens").fill("3")
        visit.click("Send")
        expect(visit.reasoning).to_have_text("Okay, two")
        visit.click("Continue")
        expect(visit.reasoning).not_to_have_text("Okay, two")
        expect(visit.about).to_contain_text("runner: Ollama server")

        later = visit_at(app.url)
        later.paste(saved)
        expect(later.reasoning).to_have_text(REASONING)
        later.click("Find where it settles")
        expect(later.page.locator("#settle-offer")).to_contain_text("your Ollama server will answer")
        expect(later.field("Its URL")).to_have_value("localhost:11434")
        later.field("Its URL").fill(server.url)
        later.click("Start")
        expect(later.page.get_by_text("It had this answer from token")).to_be_visible()
