"""Runs that fail, as a visitor meets them: the screen keeps what arrived, and the next run works."""

from pathlib import Path

import pytest

from playground.service.backend import Backend
from playground.service.options import Options
from playground.service.visitor.visitor import Visitor
from playground.sources.server.live import ServerRequest
from tests.support.mock_hub import mock_hub
from tests.support.mock_server import DROP, mock_server
from tests.support.responses import chunk, sse
from tests.support.running import failing, job_for
from tests.support.tiny_models import ANSWER, REASONING, tiny_model


@pytest.fixture
def backend():
    """One run at a time, so that a place in the queue that was never given up blocks the next."""
    return Backend(Options(concurrency=1))


def shown_after(visitor, kind, begin):
    """The viewer's values once the stream has ended, with the text of each pane."""
    for _ in visitor.stream(kind, begin):
        assert "queue" not in str(visitor.activity.status())
    (patch,) = visitor.since(None, 0)["patches"]
    panes = {name: rows for name, _, rows in patch["splices"] if name in ("reasoning", "answer")}
    return {"error": None} | patch["values"] | {name: "".join(row.text for row in rows) for name, rows in panes.items()}


def generate(backend, visitor, **values):
    job = job_for("qwen3", **values)
    return shown_after(visitor, "model", lambda activity: backend.generate(job, activity, visitor))


def test_a_model_that_raises_mid_run(backend):
    visitor = Visitor()
    with failing(RuntimeError("device lost"), after=5, runtime=backend.runtime):
        shown = generate(backend, visitor)
    failed = visitor.screen.trace
    assert (shown["reasoning"], shown["running"], shown["activity"]) == ("Okay, two", False, None)
    assert "device lost" in shown["error"]

    shown = generate(backend, visitor)
    assert (shown["reasoning"], shown["answer"], shown["error"]) == (REASONING, ANSWER, None)
    assert visitor.runs.before(visitor.screen.trace) is failed


def test_a_download_that_is_cut_off(backend, tmp_path):
    visitor, model = Visitor(), f"mock/{tmp_path.name}"
    generate(backend, visitor, max_new_tokens=5)
    with mock_hub(tmp_path / "cache") as hub:
        hub.models[model] = Path(tiny_model("qwen3"))
        hub.cut_off.add("model.safetensors")
        shown = generate(backend, visitor, model=model)
        assert shown["reasoning"] == "Okay, two"
        assert "was cut off" in shown["notice"]

        hub.cut_off.clear()
        shown = generate(backend, visitor, model=model)
    assert (shown["heading"]["model"], shown["answer"], shown["notice"]) == (model, ANSWER, None)


def test_a_server_that_drops_the_connection_mid_stream(backend):
    visitor, begun = Visitor(), sse(chunk({"reasoning": "So far"}), done=False)
    replies = iter([[begun, DROP], [begun, sse(chunk({"content": "Yes."}, "stop"))]])
    with mock_server(lambda _: (200, next(replies))) as server:
        request = ServerRequest(server.url, None, None, [{"role": "user", "content": "Is 7 prime?"}], {})
        dropped, whole = (shown_after(visitor, "server", lambda _: backend.ask_server(request, None)) for _ in range(2))
    assert dropped["reasoning"] == "So far"
    assert "dropped the connection" in dropped["error"]
    assert (whole["answer"], whole["error"]) == ("Yes.", None)
    assert visitor.runs.before(visitor.screen.trace).ending.finish_reason == "error"
