import base64
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from playground.service.space import space_files
from tests.support.cases import ROOT

TOKEN = "hf_notARealToken123456"
NOT_FREE = "A Gradio Space on cpu-basic needs a subscription"  # constructed


class Spaces(BaseHTTPRequestHandler):
    """As much of the Hub's API as an upload uses, for a free account with at most one Space."""

    def answer(self):
        hub, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.requests.append((self.path, body))
        status, reply = hub.refusals.get(self.path.rpartition("/")[2]) or self.reply(body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = answer

    def reply(self, body):
        hub, url = self.server, f"{self.server.url}/spaces/owner/name"
        if self.path == "/api/repos/create":
            asked = json.loads(body)
            if asked.get("hardware") != "zero-a10g":  # even where the Space exists
                return 402, {"error": NOT_FREE}
            if hub.space:
                return 409, {"error": "It exists.", "url": url}
            hub.space = {"hardware": asked["hardware"], "private": asked.get("visibility") == "private"}
            return 200, {"url": url}
        if hub.space is None:
            return 404, {"error": "Repository not found"}
        if "/tree/" in self.path:
            held = ("playground/old.py", "notes.md")
            return 200, [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in held]
        if "/preupload/" in self.path:
            modes = {"uploadMode": "regular", "shouldIgnore": False}
            return 200, {"files": [{"path": file["path"], **modes} for file in json.loads(body)["files"]]}
        if self.path.endswith("/hardware"):
            hub.space["hardware"] = json.loads(body)["flavor"]
        runtime = {"stage": "BUILDING", "hardware": {"requested": hub.space["hardware"]}}
        commit = {"commitUrl": f"{url}/commit/0", "commitOid": "0"}
        return 200, {"id": "owner/name", "private": hub.space["private"]} | runtime | commit

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Spaces) as server:
        server.url, server.requests, server.refusals = f"http://127.0.0.1:{server.server_port}", [], {}
        server.space = {"hardware": "cpu-basic", "private": False}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def deploy(hub, *flags):
    env = os.environ | {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HUB_ETAG_TIMEOUT": "10"}
    command = [sys.executable, "-m", "playground", "deploy", "owner/name", *flags]
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


def test_a_dry_run_lists_only_the_app_and_sends_nothing(hub):
    files = json.loads(deploy(hub, "--dry-run", "--json").stdout)["files"]
    assert {name.partition("/")[0] for name in files} == {
        "app.py",
        "README.md",
        "requirements.txt",
        "LICENSE",
        "docs",
        "playground",
        "assets",
    }
    assert hub.requests == []


def test_an_upload_is_one_commit_that_replaces_the_app(hub):
    assert deploy(hub).returncode == 0
    (commit,) = (body for path, body in hub.requests if "/commit/" in path)
    changes = [json.loads(line) for line in commit.splitlines()]
    sent = {
        each["value"]["path"]: base64.b64decode(each["value"]["content"]) for each in changes if each["key"] == "file"
    }
    assert sent == space_files()
    assert [each["value"]["path"] for each in changes if each["key"] == "deletedFile"] == ["playground/old.py"]


def test_a_free_account_is_told_the_hubs_words_and_gets_its_space_with_the_hardware(hub):
    hub.space = None
    refused = deploy(hub)
    assert refused.returncode == 2
    assert f"402: {NOT_FREE}" in refused.stderr and "--hardware zero-a10g" in refused.stderr
    assert deploy(hub, "--hardware", "zero-a10g", "--private").returncode == 0
    assert hub.space == {"hardware": "zero-a10g", "private": True}
    assert not any(path.endswith("/hardware") for path, _ in hub.requests)


def test_a_space_that_exists_changes_its_hardware_and_a_refusal_says_that_the_files_arrived(hub):
    hub.refusals["hardware"] = 403, {"error": "Add a payment method."}
    assert re.search("files are now at .* 403: Add a payment method", deploy(hub, "--hardware", "t4-small").stderr)
    hub.refusals.clear()
    assert deploy(hub, "--hardware", "zero-a10g").returncode == 0
    assert hub.space["hardware"] == "zero-a10g"


def test_private_sends_nothing_to_a_public_space(hub):
    assert "exists and is public" in deploy(hub, "--private").stderr
    assert not any("/commit/" in path for path, _ in hub.requests)


@pytest.mark.parametrize(
    ("route", "refusal", "told"),
    [
        ("main", (401, {"error": f"{TOKEN} has expired"}), "has expired .*write token"),
        ("validate-yaml", (400, {"errors": [{"message": "No such emoji"}]}), "README.md.* No such emoji"),
    ],
)
def test_a_refused_upload_says_why_in_one_line_without_the_token(hub, route, refusal, told):
    hub.refusals[route] = refusal
    result = deploy(hub)
    assert result.returncode == 2
    assert re.fullmatch(f".*{told}.*\n", result.stderr)
    assert TOKEN not in result.stdout + result.stderr


def test_a_space_gets_every_file_that_the_app_reads():
    listing = subprocess.run(["git", "ls-files", "playground", "assets"], cwd=ROOT, capture_output=True, text=True)
    if listing.returncode:
        pytest.skip("this is no git checkout")
    # Type declarations serve only the JavaScript's checker.
    needed = {name for name in listing.stdout.splitlines() if not name.endswith(".d.ts")}
    assert needed and needed <= set(space_files())
