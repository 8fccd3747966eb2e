import json
import signal
import threading

import httpx
import psutil
import pytest

from playground.cli import main
from tests.support.mock_server import mock_server
from tests.support.recording import recording
from tests.support.responses import MODEL, chat, chunk, sse

REPLIES = {
    "sound": chat({"reasoning": "Halve it.", "content": "45"}),
    "cut": chat({"reasoning": "Halve", "content": None}, "length"),
    "plain": chat({"content": "45"}),
}


def respond(body):
    return 200, [json.dumps(REPLIES[body["messages"][0]["content"]])]


def ask(recorded, reply):
    request = {"model": MODEL, "messages": [{"role": "user", "content": reply}]}
    return httpx.post(f"{recorded.url}/chat/completions", json=request, trust_env=False, timeout=60)


def test_findings_are_printed_as_they_happen_and_diagnose_totals_the_log(tmp_path, capsys):
    with mock_server(respond) as server, recording(server.url, tmp_path / "log.jsonl") as recorded:
        ask(recorded, "cut")
        assert recorded.printed() == f"line 1 · /v1/chat/completions · {MODEL} · length · unclosed-reasoning\n"
        for reply in "cut", "sound", "plain":
            ask(recorded, reply)
        recorded.process.send_signal(signal.SIGINT)
        printed = recorded.process.stdout.read()
        assert recorded.process.wait() == 0
        assert "Logged 4 requests" in (said := recorded.process.stderr.read()) and "2 with a warning" in said
    assert printed.count("warning unclosed-reasoning") == 1
    verdicts = [line.split(" · ")[-1] for line in printed.splitlines() if line.startswith("line ")]
    assert verdicts[:2] == ["unclosed-reasoning", "No warnings."]
    assert verdicts[2].startswith("No warnings, and no reasoning was found")

    with pytest.raises(SystemExit):
        main(["diagnose", str(recorded.log), "--json"])
    totals = json.loads(capsys.readouterr().out)
    assert (totals["responses"], totals["responses_with_warnings"], totals["bad_lines"]) == (4, 2, [])


def test_it_outlives_its_worker_and_its_terminal(tmp_path):
    with mock_server(respond) as server, recording(server.url, tmp_path / "log.jsonl", "--json") as recorded:
        ask(recorded, "cut")
        assert recorded.report()["findings"][0]["code"] == "unclosed-reasoning"
        children = psutil.Process(recorded.process.pid).children()
        next(child for child in children if "spawn_main" in " ".join(child.cmdline())).kill()
        assert ask(recorded, "sound").json() == REPLIES["sound"]
        assert "could not be diagnosed" in recorded.report()["verdict"]
        ask(recorded, "sound")
        assert recorded.report()["verdict"] == "No warnings."
        recorded.process.stdout.close()
        assert [ask(recorded, "cut").json() for _ in range(3)] == [REPLIES["cut"]] * 3
        recorded.process.terminate()
        assert recorded.process.wait() == 0
        assert len(recorded.rows()) == 6


def test_a_stream_under_way_is_finished_before_it_exits(tmp_path):
    told = threading.Event()

    def pieces():
        yield sse(chunk({"reasoning": "Halve it."}), done=False)
        told.wait(60)
        yield sse(chunk({"content": "45"}, "stop"))

    with (
        mock_server(lambda _: (200, pieces())) as server,
        recording(server.url, tmp_path / "log.jsonl") as recorded,
        httpx.stream("POST", f"{recorded.url}/chat/completions", json={}, trust_env=False, timeout=60) as response,
    ):
        recorded.process.send_signal(signal.SIGINT)
        next(line for line in recorded.process.stderr if "under way" in line)
        told.set()
        assert response.read().endswith(b"[DONE]\n\n")
        assert recorded.process.wait() == 0
        assert recorded.rows()[0]["response"]["body"] == response.text


def test_it_is_not_offered_in_public_mode(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PLAYGROUND_PUBLIC", "1")
    with mock_server(respond) as server, pytest.raises(SystemExit) as exit:
        main(["record", "--upstream", server.url, "--out", str(tmp_path / "log.jsonl")])
    assert (exit.value.code, list(tmp_path.iterdir())) == (2, [])
    assert "public mode" in capsys.readouterr().err
