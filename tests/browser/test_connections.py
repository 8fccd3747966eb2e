"""A live server as the source, and connections that drop."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support import llama_server as llama
from tests.support.app import free_port
from tests.support.proxy import Proxy
from tests.support.servers.llama_cpp import llama_cpp
from tests.support.tiny_models import ANSWER, QUESTION

INDEXES_AND_IDS = "cells => cells.map((cell) => [cell.index, +cell.querySelector('.id').textContent])"


def ask_server(visit, url, key=""):
    visit.tab("Server")
    for label, value in (("Server URL", url), ("API key", key), ("Question", "Hello")):
        visit.field(label).fill(value)
    visit.click("Send")


@pytest.mark.engines
def test_llama_server_streams_into_the_page_and_its_key_is_not_kept(visit):
    with llama.llama_server("--api-key", "sk-secret-123456") as server:
        ask_server(visit, server.url, "sk-wrong")
        expect(visit.notice).to_contain_text("401")
        ask_server(visit, server.url, "sk-secret-123456")
        expect(visit.answer).to_have_text(llama.ANSWER)
    expect(visit.reasoning).to_have_text(llama.REASONING)
    expect(visit.lane("native")).to_be_visible()
    assert "sk-secret" not in visit.download("Download trace").read_text()
    assert "sk-secret" not in visit.page.evaluate("JSON.stringify([localStorage, sessionStorage])")


@pytest.mark.engines
def test_killing_llama_server_mid_stream_keeps_the_partial_trace(visit):
    with llama.llama_server(endless=True) as server:
        ask_server(visit, server.url)
        expect(visit.about).to_contain_text("from a server")
        expect(visit.reasoning).to_contain_text("legs")
        server.kill()
        expect(visit.summary).to_contain_text("ended by an error")
    expect(visit.notice).not_to_be_empty()
    assert "legs" in visit.trace()["server"]["reasoning"]


@pytest.mark.engines
def test_samples_branches_and_early_answers_of_a_servers_trace_run_on_that_server(visit):
    with llama_cpp("--parallel", 2, "--api-key", "sk-secret-123456") as url:
        ask_server(visit, url, "sk-secret-123456")
        expect(visit.answer).to_have_text("The answer is 4.")
        visit.click("Find where it settles")
        expect(visit.page.locator("#settle")).to_contain_text("this answer")

        visit.unfold("Request")
        visit.field("Number of samples").fill("3")
        visit.click("Send")
        visit.wait_for_members(3)
        expect(visit.about).to_contain_text("runner: llama.cpp server")
        visit.cell(3).click()
        visit.click("Branch")
        visit.wait_for_members(4)
    expect(visit.answer).to_have_text("The answer is 4.")
    saved = visit.download("Download trace").read_text()
    assert "sk-secret" not in saved and url.partition("//")[2] not in saved


def test_a_server_that_is_not_there_is_explained(visit):
    before = visit.answer.text_content()
    ask_server(visit, f"http://127.0.0.1:{free_port()}/v1")
    expect(visit.notice).to_contain_text("127.0.0.1")
    assert visit.answer.text_content() == before


def test_a_connection_dropped_mid_stream_loses_nothing(app, visit_at):
    with closing(Proxy(app.url)) as network:
        visit = visit_at(network.url)
        visit.ramble()
        visit.ask(QUESTION)
        visit.wait_for_tokens(20)
        network.cut()
        expect(visit.notice).to_contain_text("cannot be reached")
        seen = visit.token_count()
        drawn = dict(visit.ribbon.locator(".cell").evaluate_all(INDEXES_AND_IDS))
        with visit.page.expect_navigation():  # Gradio reloads the page once the server answers again
            network.up = True
        expect(visit.summary).to_contain_text("stopped")
        expect(visit.notice).to_be_empty()
        assert seen <= visit.token_count() == len(visit.output_ids()) < 4000
        assert drawn and drawn.items() <= dict(enumerate(visit.output_ids())).items()
        visit.set("Sampling", {"Temperature": 0})
        visit.ask(QUESTION)
        expect(visit.answer).to_have_text(ANSWER)
