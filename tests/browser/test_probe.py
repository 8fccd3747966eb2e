"""Probing a server from the page."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.mock_server import HANG, mock_server
from tests.support.responses import chat, chunk, sse
from tests.support.servers.llama_cpp import llama_cpp
from tests.support.servers.model import ANSWER, REASONING

BODY = {"messages": [{"role": "user", "content": "2+2?"}], "max_tokens": 5, "stream": True}


def fill(visit, url, message=""):
    visit.tab("Server")
    visit.field("Server URL").fill(url)
    visit.field("Question").fill(message)
    return visit.page.locator("#probe")


@pytest.mark.engines
def test_a_command_is_probed_and_the_request_that_works_is_sent(visit):
    with llama_cpp() as url:
        probe = fill(
            visit, url, f"curl {url}/v1/chat/completions -H 'Authorization: sk-pasted' -d '{json.dumps(BODY)}'"
        )
        visit.click("Probe")
        expect(probe).to_contain_text("Fixed by “more tokens”.")
        expect(visit.findings).to_contain_text("unclosed-reasoning")
        probe.locator("button.open", has_text="more tokens").click()
        expect(visit.answer).to_have_text("".join(ANSWER))
        expect(visit.lane("native")).to_be_visible()
        saved = visit.download("Download trace").read_text()
        assert len(json.loads(saved)["traces"]) == 6
        assert "sk-pasted" not in saved + visit.page.evaluate("JSON.stringify(sessionStorage)")

        visit.field("Question").fill(probe.locator("pre").text_content())
        visit.click("Send")
        expect(probe).to_be_hidden()
        expect(visit.reasoning).to_have_text(REASONING)
        visit.click("Earlier run")
        expect(probe).to_contain_text("Fixed by")


def test_cancel_keeps_the_finished_trials(visit):
    replies = iter([[json.dumps(chat({"reasoning": "So.", "content": "Four."}))], [HANG]])
    with mock_server(lambda _: (200, next(replies)), "other", is_stream=False) as server:
        probe = fill(visit, server.url)
        expect(visit.button("Cancel")).to_be_hidden()
        visit.click("Probe")
        expect(visit.status).to_contain_text("“streamed”. At most 8 requests")
        visit.click("Cancel")
        expect(probe).to_contain_text("Stopped after 1 trial.")
        assert server.hung_up.wait(30)
    expect(visit.answer).to_have_text("Four.")


def test_a_stream_that_stalls_says_that_it_is_waiting(visit):
    with mock_server(lambda _: (200, [sse(chunk({"reasoning": "So far"}), done=False), HANG]), "other") as server:
        fill(visit, server.url, "2+2?")
        visit.click("Send")
        expect(visit.reasoning).to_have_text("So far")
        expect(visit.status).to_contain_text("Waiting for the server: nothing new for")
        visit.click("Cancel")
        expect(visit.status).to_be_empty()
