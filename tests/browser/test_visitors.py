"""Many visitors at once, and what public mode refuses them."""

import json

import httpx
import psutil
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from playground import limits, read_trace
from playground.trace.file import dump_trace
from tests.browser.conftest import ONE_THREAD
from tests.support.app import running_app
from tests.support.tiny_models import ANSWER, QUESTION, REASONING, tiny_model
from tests.support.vocabularies import SMOLLM2, encode

HOT = {"temperature": 50, "settings": {"top_k": 0, "top_p": 1}}


@pytest.fixture(scope="module")
def public():
    models = f"{tiny_model('qwen3')},{tiny_model('ernie')}"
    with running_app("--public", env=ONE_THREAD | {"PLAYGROUND_MODELS": models}) as app:
        yield app


@pytest.fixture(scope="module")
def client(public):
    client = Client(public.url, verbose=False)
    yield client
    client.close()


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


def test_the_api_gives_whole_results(client):
    result = client.predict(QUESTION, temperature=0, api_name="/generate")
    assert (result["reasoning"], result["answer"], result["finish_reason"]) == (REASONING, ANSWER, "stop")
    split = client.predict(str(result["output_ids"]), "qwen3", tokenizer=tiny_model("qwen3"), api_name="/parse")
    assert split == {key: result[key] for key in split}
    assert sorted(client.view_api(return_format="dict")["named_endpoints"]) == ["/generate", "/parse"]


@pytest.mark.parametrize(
    ("route", "text", "options", "cause"),
    [
        ("/generate", QUESTION, {"model": SMOLLM2}, "only these models"),
        ("/generate", QUESTION, {"model": "tests"}, "only these models"),
        ("/generate", QUESTION, {"settings": {"parser": "biome.json"}}, "cannot be a path"),
        ("/generate", QUESTION, {"max_new_tokens": limits.PUBLIC_NEW_TOKENS + 1}, "limit"),
        ("/generate", "a" * (limits.PUBLIC_PROMPT_CHARACTERS + 1), {}, "limit"),
        ("/parse", "1 2 3", {"tokenizer": SMOLLM2}, "only these models"),
        ("/parse", "text", {"parser": "./biome.json"}, "cannot be a path"),
        ("/parse", "a" * (limits.PUBLIC_UPLOAD_BYTES + 1), {}, "limit"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_public_api_refuses(client, route, text, options, cause):
    with pytest.raises(AppError, match=cause):
        client.predict(text, **options, api_name=route)


def test_gradio_itself_fetches_no_url_and_reads_no_endless_body(public, client):
    own_url = f"{public.url}/config"
    with pytest.raises(AppError, match="never a URL"):
        client.predict({"path": own_url, "meta": {"_type": "gradio.FileData"}}, api_name="/parse")
    with httpx.Client(base_url=f"{public.url}/gradio_api", trust_env=False) as web:
        assert "no files or URLs" in web.get(f"/file={own_url}").text
        assert web.post("/queue/join", json={"data": ["a" * 4 * limits.PUBLIC_UPLOAD_BYTES]}).status_code == 413


def test_the_public_page_refuses(public, visit_at, tmp_path):
    visit = visit_at(public.url)
    expect(visit.page.get_by_role("tab", name="Server")).to_have_count(0)
    visit.pick("Model", SMOLLM2)
    visit.ask("a" * (limits.PUBLIC_PROMPT_CHARACTERS + 1))
    expect(visit.field("Model")).to_have_value(tiny_model("qwen3"))
    expect(visit.notice).to_contain_text("limit of 32,000")

    trace = read_trace(str(encode("qwen3", "<think>a</think>b")), "Hi", tiny_model("qwen3"))
    trace.model = trace.tokenizer = tiny_model("qwen3_5")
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


def test_a_login_guards_the_page_and_its_routes():
    with running_app("--login", "guest:open-sesame") as app:
        with pytest.raises(ValueError, match=r"[Cc]redentials"):
            Client(app.url, verbose=False)
        assert httpx.post(f"{app.url}/gradio_api/component_server/", json={}, trust_env=False).status_code == 401
        client = Client(app.url, auth=("guest", "open-sesame"), verbose=False)
        assert client.predict("<think>a</think>b", api_name="/parse")["answer"] == "b"
        client.close()
        assert "open-sesame" not in app.output()
