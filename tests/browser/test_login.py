"""An app with a login, and what its visitors are told once that has ended."""

import json

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import ValidationError
from playwright.sync_api import expect

from tests.browser.conftest import LOGIN
from tests.support.tiny_models import QUESTION


def test_a_login_guards_the_routes_and_a_client_is_told_when_it_has_ended(with_login):
    with pytest.raises(ValueError, match=r"[Cc]redentials"):
        Client(with_login.url, verbose=False)
    assert httpx.post(f"{with_login.url}/gradio_api/component_server/", json={}, trust_env=False).status_code == 401
    client = Client(with_login.url, auth=LOGIN, verbose=False)
    assert client.predict("<think>a</think>b", api_name="/parse")["answer"] == "b"
    httpx.get(f"{with_login.url}/logout", cookies=client.cookies, trust_env=False)
    with pytest.raises(ValidationError, match="Log in again"):
        client.predict("<think>a</think>b", api_name="/parse")
    client.close()
    assert LOGIN[1] not in with_login.output()


def test_every_route_but_those_of_the_login_page_needs_the_login(with_login):
    routes = ("cancel", "reset", "heartbeat/abc", "app_id", "info", "queue/data", "upload_progress", "call/parse/abc")
    with httpx.Client(base_url=with_login.url, trust_env=False) as web:
        for route in routes:
            for method in ("GET", "POST"):
                assert web.request(method, f"gradio_api/{route}", json={}).status_code == 401, route
        assert web.get("config").status_code == 401
        assert web.get("").is_success


def test_behind_a_login_another_browser_is_shown_no_run(with_login, visit_at):
    first, second = (visit_at(with_login.url, LOGIN) for _ in range(2))
    first.ramble(limit=2)
    first.ask(QUESTION)
    first.wait_for_end()
    first.tab("Paste or open")
    expect(first.page.locator("#recent-runs")).to_be_visible()
    with second.page.expect_response(lambda reply: "recent_runs" in (reply.request.post_data or "")) as listed:
        second.tab("Paste or open")
    assert json.loads(listed.value.json())["result"] == []


def test_whatever_is_tried_once_the_login_has_ended_offers_to_log_in_again(with_login, visit_at, tmp_path):
    (tmp_path / "output.txt").write_text("<think>c</think>d")
    visit = visit_at(with_login.url, LOGIN)
    visit.paste("<think>a</think>kept")
    expect(visit.answer).to_have_text("kept")
    visit.page.reload()  # only a new page can be awaited until it is idle
    attempts = [
        lambda: visit.click("Download trace"),
        lambda: (visit.tab("Generate"), visit.ask(QUESTION)),
        lambda: visit.open(tmp_path / "output.txt"),
    ]
    for attempt in attempts:
        expect(visit.answer).to_have_text("kept")
        visit.page.wait_for_load_state("networkidle")
        visit.page.evaluate("fetch('logout')")
        attempt()
        visit.click("Log in again")
        visit.log_in(*LOGIN)
    expect(visit.answer).to_have_text("kept")
    expect(visit.notice).to_be_empty()


def test_a_late_reply_from_before_the_login_ended_leaves_that_offer(with_login, visit_at):
    visit, held = visit_at(with_login.url, LOGIN), []
    visit.page.wait_for_load_state("networkidle")
    visit.page.route("**/component_server/**", lambda route: held.append((route, route.fetch())), times=1)
    visit.click("Download trace")
    while not held:
        visit.page.wait_for_timeout(50)
    visit.page.evaluate("fetch('logout')")
    visit.click("Download trace")
    expect(visit.button("Log in again")).to_be_visible()
    [(route, reply)] = held
    route.fulfill(response=reply)
    visit.page.wait_for_timeout(1000)
    assert visit.button("Log in again").is_visible()
