import os
import sys

import pytest
from gradio_client import Client
from playwright.sync_api import sync_playwright

from tests.support.app import running_app
from tests.support.browser import Visit, launch
from tests.support.mock_hub import serving_hub
from tests.support.tiny_models import tiny_model

# One thread leaves a core to Chromium, and tiny models gain nothing from more.
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
LOGIN = "guest", "open-sesame"
# So that no test waits a minute for an engine that hangs, SIGUSR1 shortens that limit, and SIGUSR2 restores it.
_WITH_AN_ADJUSTABLE_LIMIT = """
import signal
from playground import cli, limits
for number, seconds in ((signal.SIGUSR1, 3), (signal.SIGUSR2, limits.ENGINE_SECONDS)):
    signal.signal(number, lambda *_, seconds=seconds: setattr(limits, "ENGINE_SECONDS", seconds))
cli.main()
"""


@pytest.fixture(scope="package")
def browsers():
    """Gives a browser by its name, and starts each only once."""
    started = {}
    with sync_playwright() as playwright:
        yield lambda name: started.get(name) or started.setdefault(name, launch(playwright, name))
        for browser in started.values():
            browser.close()


@pytest.fixture
def browser(browsers):
    return browsers(os.environ.get("TEST_BROWSER", "chromium"))


@pytest.fixture(scope="package")
def app():
    with running_app("--model", tiny_model("qwen3"), env=ONE_THREAD) as app:
        yield app


@pytest.fixture(scope="package")
def hub():
    with serving_hub() as hub:
        yield hub


@pytest.fixture(scope="package")
def public(hub, tmp_path_factory):
    models = {"PLAYGROUND_MODELS": f"{tiny_model('qwen3')},{tiny_model('ernie')}"}
    with running_app("--public", env=ONE_THREAD | models | hub.variables(tmp_path_factory.mktemp("hub"))) as app:
        yield app


@pytest.fixture(scope="package")
def client(public):
    client = Client(public.url, verbose=False)
    yield client
    client.close()


@pytest.fixture(scope="package")
def with_login(hub, tmp_path_factory):
    flags = "--model", tiny_model("qwen3"), "--login", ":".join(LOGIN)
    env = ONE_THREAD | hub.variables(tmp_path_factory.mktemp("hub"))
    with running_app(*flags, command=[sys.executable, "-c", _WITH_AN_ADJUSTABLE_LIMIT], env=env) as app:
        yield app


@pytest.fixture
def visit_at(browser):
    """Opens a page in a browser profile of its own. A script error on any page fails the test."""
    contexts, visits = [], []

    def open_page(url, login=None, **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1440, "height": 900}} | options))
        visits.append(Visit(contexts[-1].new_page(), url, login))
        return visits[-1]

    yield open_page
    for context in contexts:
        context.close()
    assert [error for visit in visits for error in visit.errors] == []


@pytest.fixture
def visit(app, visit_at):
    return visit_at(app.url)
