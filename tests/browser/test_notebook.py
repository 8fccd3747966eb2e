"""Traces in a real JupyterLab."""

import json
import sys

import pytest
from playwright.sync_api import expect

from tests.support.app import free_port
from tests.support.cases import ROOT
from tests.support.guides import cells_of
from tests.support.servers.process import running, wait_for
from tests.support.tiny_models import tiny_model

pytestmark = pytest.mark.slow

HOSTILE = """'"></iframe></script><script>window.ran = 1</script><img src=x onerror="window.ran = 1"> &amp; $1"""
EXAMPLE = next((ROOT / "assets" / "examples").glob("*/*-qwen3.json"))
CODE = f"""from pathlib import Path
from playground import read_trace
trace = read_trace(Path({str(EXAMPLE)!r}))
display(trace, trace)
read_trace({f"<think>{HOSTILE}</think>Done."!r})"""


def write_notebook(folder, sources):
    """Its cells have not run."""
    empty = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [empty | {"id": f"cell-{number}", "source": source} for number, source in enumerate(sources)]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells}
    (folder / "traces.ipynb").write_text(json.dumps(notebook))


@pytest.fixture
def lab(tmp_path):
    """The address of the notebook that `write_notebook` writes."""
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = {name: str(tmp_path / name) for name in homes} | {"PYTHONPATH": str(ROOT)}
    port = free_port()
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=test"]
    flags += ["--expose-app-in-browser", "--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with running([sys.executable, "-m", "jupyterlab", *flags], environment, cwd=tmp_path) as process:
        wait_for(f"http://127.0.0.1:{port}/api", process)
        yield f"http://127.0.0.1:{port}/lab/tree/traces.ipynb?token=test"
        process.terminate()  # which ends its kernel too
        process.wait()


def test_traces_share_a_notebook_and_come_back_with_it(browser, lab, tmp_path):
    write_notebook(tmp_path, [CODE])
    # Playwright would otherwise impose a scheme on every frame.
    with browser.new_context(viewport={"width": 1440, "height": 2600}, color_scheme="null") as context:
        page = context.new_page()
        page.set_default_timeout(90_000)

        def command(name, **arguments):
            page.evaluate("async (all) => { await jupyterapp.commands.execute(...all); }", [name, arguments])

        page.goto(lab)
        page.get_by_text("| Idle").wait_for()
        command("notebook:run-all-cells")
        first, twin, hostile = (page.frame_locator(".jp-OutputArea iframe").nth(n) for n in range(3))
        expect(hostile.locator("#reasoning-pane")).to_contain_text("""></iframe></script><script>window.ran = 1""")
        assert [frame.evaluate("window.ran") for frame in page.frames] == [None] * 4
        assert page.locator("#viewer").count() == 0

        first.locator('#token-ribbon [data-index="0"]').click()
        expect(first.locator("#token-ribbon .selected")).to_have_attribute("data-index", "0")
        for key in ("ArrowRight", "b", "d", "d"):  # JupyterLab would add a cell, and delete one
            page.keyboard.press(key)
        expect(first.locator("#token-ribbon .selected")).to_have_attribute("data-index", "1")
        expect(twin.locator('#token-ribbon [data-index="1"]')).to_be_visible()
        expect(twin.locator("#token-ribbon .selected")).to_have_count(0)
        expect(page.locator(".jp-Cell").first.locator("iframe")).to_have_count(3)

        expect(twin.locator("#viewer")).to_have_css("color-scheme", "light")
        command("apputils:change-theme", theme="JupyterLab Dark")
        expect(twin.locator("#viewer")).to_have_css("color-scheme", "dark")

        command("docmanager:save")
        saved = json.loads((tmp_path / "traces.ipynb").read_bytes())
        assert "".join(saved["cells"][0]["outputs"][0]["data"]["text/plain"]).startswith("<Trace: ")
        page.reload()
        expect(hostile.locator("#answer-pane")).to_have_text("Done.", timeout=90_000)

        saved["metadata"]["edited"] = "elsewhere"  # which ends the trust in it
        (tmp_path / "traces.ipynb").write_text(json.dumps(saved))
        page.reload()
        page.get_by_text("Trust this notebook, or run the cell again").first.wait_for()
        assert page.locator(".jp-OutputArea iframe").count() == 0


@pytest.mark.slow
def test_the_guide_to_a_thinking_budget_runs(browser, lab, tmp_path):
    guide = (ROOT / "docs" / "guides" / "thinking-budget.md").read_text(encoding="utf-8")
    write_notebook(tmp_path, cells_of(guide, tiny_model("qwen3")))
    with browser.new_context(viewport={"width": 1440, "height": 2600}) as context:
        page = context.new_page()
        page.set_default_timeout(300_000)
        page.goto(lab)
        page.get_by_text("| Idle").wait_for()
        page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-all-cells'); }")
        expect(page.locator(".jp-OutputArea table tbody tr")).to_have_count(18)
        expect(page.get_by_role("img", name="Accuracy by thinking budget")).to_be_visible()
        expect(page.frame_locator(".jp-OutputArea iframe").locator("#settle")).to_contain_text("Final answer")
