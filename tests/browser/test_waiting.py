"""The page while it waits for something else: the Hub, or an engine."""

import re
import signal

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.conftest import LOGIN
from tests.support.mock_hub import TOKEN
from tests.support.tiny_models import ANSWER, QUESTION, tiny_model


@pytest.fixture
def visit(with_login, visit_at):
    return visit_at(with_login.url, LOGIN)


def test_an_unknown_model_and_a_gated_one_are_explained_and_the_trace_stays(visit):
    before = visit.answer.text_content()
    for model, cause in {
        "owner/unknown": "nor a model on the Hub",
        "owner/gated": "is gated. Accept its terms",
    }.items():
        visit.pick("Model", model)
        expect(visit.page.locator("#model-status")).to_contain_text(cause)
        visit.ask(QUESTION)
        expect(visit.notice).to_contain_text(cause)
        assert TOKEN not in visit.page.content()  # the mock quotes it in every refusal
    assert visit.answer.text_content() == before


def test_a_first_download_shows_its_size_and_progress_and_can_be_stopped(visit, hub):
    hub.models["owner/tiny"] = tiny_model("qwen3")
    visit.pick("Model", "owner/tiny")
    expect(visit.page.locator("#model-status")).to_contain_text(re.compile(r"download", re.IGNORECASE), timeout=60_000)
    assert "model.safetensors" not in hub.fetched

    hub.flowing.clear()
    visit.ask(QUESTION)
    expect(visit.status).to_contain_text(re.compile(r"Downloading owner/tiny: [1-9]\d* MB of \d+ MB"))
    assert 0 < visit.field("Progress").evaluate("bar => bar.value") < 1
    visit.click("Stop")
    expect(visit.status).to_be_empty()
    expect(visit.notice).to_be_empty()

    hub.flowing.set()
    visit.click("Run")
    expect(visit.answer).to_have_text(ANSWER)


def test_an_engine_that_hangs_in_a_sweep_is_stopped_and_the_next_sweep_works(with_login, visit):
    visit.paste("<think>One.</think>Two.")
    expect(visit.answer).to_have_text("Two.")
    visit.add_parser("transformers:qwen3")
    expect(visit.lane("transformers:qwen3")).to_contain_text(re.compile("same|agrees|differs"), timeout=90_000)
    [worker] = [each for each in psutil.Process(with_login.process.pid).children() if "transformers" in each.cmdline()]

    with_login.process.send_signal(signal.SIGUSR1)
    worker.suspend()
    visit.click("Chunk sweep")
    hung = visit.page.get_by_role("button", name=re.compile(r"transformers:qwen3, .*: hang"))
    expect(hung).to_have_attribute("title", re.compile("gave no answer in 3 s, and was stopped"))
    expect(visit.button("qwen3, 3: same")).to_be_visible()
    assert not worker.is_running()

    with_login.process.send_signal(signal.SIGUSR2)
    visit.click("Reload the engines' code")
    expect(visit.button("transformers:qwen3, 3: same")).to_be_visible(timeout=90_000)
