"""Many visitors at once, and what public mode refuses them."""

import json

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from playground import limits, read_trace
from playground.trace.file import dump_trace
from tests.support.tiny_models import QUESTION, tiny_model
from tests.support.traces import changed
from tests.support.vocabularies import SMOLLM2, encode

pytestmark = pytest.mark.slow

HOT = {"temperature": 50, "settings": {"top_k": 0, "top_p": 1}}


def test_eight_browsers_each_get_the_ids_that_they_would_get_alone(public, client, visit_at):
    alone = [client.predict(QUESTION, seed=seed, max_new_tokens=150, **HOT, api_name="/generate") for seed in range(8)]
    assert len({tuple(result["output_ids"]) for result in alone}) == 8
    visits = [visit_at(public.url) for _ in range(8)]
    for seed, visit in enumerate(visits):
        visit.ramble(seed, limit=150)
        visit.field("Message").fill(QUESTION)
    for visit in visits:
        visit.button("Run").dispatch_event("click")
    for visit, expected in zip(visits, alone, strict=True):
        expect(visit.summary).to_contain_text("cut off", timeout=120_000)
        assert visit.output_ids() == expected["output_ids"]
        visit.ribbon.press("End")
        expect(visit.cell(149).locator(".id")).to_have_text(str(expected["output_ids"][149]))


def test_the_queue_shows_a_position_and_stop_ends_only_ones_own_run(public, visit_at):
    visits = first, second, third = [visit_at(public.url) for _ in range(3)]
    for visit in visits:
        visit.ramble()
    for visit in (first, second):
        visit.ask(QUESTION)
        visit.wait_for_tokens(1)
    third.ask(QUESTION)
    expect(third.status).to_contain_text("position 1")
    first.click("Stop")
    expect(first.summary).to_contain_text("stopped")
    third.wait_for_tokens(1)
    second.wait_for_tokens(second.token_count() + 20)
    expect(second.summary).not_to_contain_text("stopped")


def test_catching_up_gives_nothing_of_another_visitors_run(public, visit_at):
    visit = visit_at(public.url)
    visit.paste("<think>a secret</think>kept")
    expect(visit.answer).to_have_text("kept")
    with visit.page.expect_request(lambda request: "component_server" in request.url) as sent:
        visit.cell(0).click()
        visit.add_parser("none")
    body = sent.value.post_data_json
    body["data"] |= {"action": "catch_up", "details": {}, "revision": 0}
    assert "secret" in httpx.post(sent.value.url, json=body, trust_env=False).text
    body["data"]["visitor"] = "another-visitors-own-key"
    reply = httpx.post(sent.value.url, json=body, trust_env=False)
    assert reply.is_success
    assert "secret" not in reply.text


def test_memory_and_threads_are_level_after_fifty_runs_stops_and_switches(public, visit_at):
    visit, server = visit_at(public.url), psutil.Process(public.process.pid)
    models = [tiny_model("ernie"), tiny_model("qwen3")]

    def run_stop_and_switch(rounds):
        for number in range(rounds):
            visit.pick("Model", models[number % 2])
            visit.ramble(seed=number)
            visit.ask(QUESTION)
            expect(visit.about).to_contain_text(models[number % 2])
            visit.click("Stop")
            expect(visit.summary).to_contain_text("stopped")
        return server.memory_info().rss, server.num_threads()

    memory_before, threads_before = run_stop_and_switch(6)
    memory, threads = run_stop_and_switch(50)
    print(f"memory {memory_before / 1e6:.0f} to {memory / 1e6:.0f} MB, threads {threads_before} to {threads}")
    assert memory - memory_before < 120e6  # each of the 50 loads is 80 MB
    assert threads - threads_before <= 5  # the web server's pool of idle threads breathes a little


def test_the_public_page_refuses(public, visit_at, tmp_path):
    visit = visit_at(public.url)
    expect(visit.page.get_by_role("tab", name="Server")).to_have_count(0)
    visit.pick("Model", SMOLLM2)
    visit.ask("a" * (limits.PUBLIC_PROMPT_CHARACTERS + 1))
    expect(visit.field("Model")).to_have_value(tiny_model("qwen3"))
    expect(visit.notice).to_contain_text("limit of 32,000")

    trace = read_trace(str(encode("qwen3", "<think>a</think>b")), "Hi", tiny_model("qwen3"))
    trace = changed(trace, model=tiny_model("qwen3_5"), tokenizer=tiny_model("qwen3_5"))
    trace.save(tmp_path / "named.json")
    visit.open(tmp_path / "named.json")
    expect(visit.answer).to_have_text("b")
    assert "tokenizer" not in visit.trace()
    visit.cell(1).click()
    visit.click("Branch")
    expect(visit.notice).to_contain_text("only these models")

    visit.paste(dump_trace(trace, ["biome.json"]))
    expect(visit.notice).to_contain_text("cannot be a path")
    (tmp_path / "large.json").write_text(json.dumps("a" * limits.PUBLIC_UPLOAD_BYTES))
    visit.open(tmp_path / "large.json")
    expect(visit.page.locator(".toast-body")).to_contain_text("size")
