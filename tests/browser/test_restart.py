"""What is left of a visitor's work when the app is killed and started again."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import ONE_THREAD
from tests.support.app import free_port, running_app
from tests.support.tiny_models import ANSWER, QUESTION, tiny_model

pytestmark = pytest.mark.slow

NOT_DONE = "What you last asked for was not done."


def test_runs_outlast_a_restart_and_no_open_page_acts_on_a_trace_that_it_does_not_show(visit_at, tmp_path):
    arguments = "--model", tiny_model("qwen3")
    settings = {"port": free_port(), "env": ONE_THREAD | {"XDG_DATA_HOME": str(tmp_path)}}
    with running_app(*arguments, **settings) as app:
        pasted, replying, running = (visit_at(app.url) for _ in range(3))
        pasted.paste("<think>a</think>mine")
        expect(pasted.answer).to_have_text("mine")
        expect(pasted.page.locator("#recent-runs")).to_be_hidden()
        replying.set("Sampling", {"Temperature": 0})
        replying.ask(QUESTION)
        expect(replying.answer).to_have_text(ANSWER)
        replying.wait_for_end()
        running.ramble()
        running.ask("<b>Go on and on</b>")
        running.wait_for_tokens(20)
        for visit in pasted, replying:  # or their regular check could learn of the restart first
            visit.page.evaluate("const now = Date.now() - 30_000; Date.now = () => now")

    with running_app(*arguments, **settings) as app:
        downloads = []
        pasted.page.on("download", lambda download: downloads.append(download))
        pasted.click("Download trace")
        expect(pasted.notice).to_contain_text(f"The trace that it showed is gone. {NOT_DONE}")

        replying.ask("And again?", "Reply")
        expect(replying.notice).to_contain_text(f"opened again from disk. {NOT_DONE}")
        expect(replying.answer).to_have_text(ANSWER)
        replying.click("Reply")
        replying.wait_for_members(2)
        assert replying.trace()["messages"][0]["content"] == QUESTION

        expect(running.summary).to_contain_text("stopped")
        expect(running.button("Continue")).to_be_visible()

        assert downloads == []
        pasted.page.reload()
        pasted.tab("Paste or open")
        pasted.page.get_by_text("Recent runs · 2").click()
        pasted.page.locator("#recent-runs button", has_text="<b>Go on and on</b>").click()
        expect(pasted.summary).to_contain_text("stopped")
        pasted.page.on("dialog", lambda dialog: dialog.accept())
        pasted.click(f"Delete the run {QUESTION}")
        expect(pasted.page.locator("#recent-runs li")).to_have_count(1)
    assert len(list(tmp_path.rglob("*.run"))) == 1
