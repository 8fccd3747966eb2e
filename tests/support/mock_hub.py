"""A Hub on loopback that serves folders, and fails on request."""

import hashlib
import json
import re
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread
from urllib.parse import unquote

import pytest
from huggingface_hub import constants, set_client_factory
from huggingface_hub.utils._http import default_client_factory

TOKEN = "hf_constructedForTheseTestsOnly"
_COMMIT = "c0ffee".ljust(40, "0")


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.models = {}  # ID: folder
        self.datasets = {}  # ID: folder, and the `configs` of its card
        self.dataset_bytes = 0  # sent so far
        self.requests = []
        self.fetched = []  # the names of the files whose contents were asked for
        self.cut_off = set()  # files whose transfer breaks half-way, and cannot be resumed
        self.dropped = set()  # files for which the connection closes with no answer
        self.flowing = Event()  # while clear, weights stall half-way
        self.flowing.set()
        self.names_its_errors = True  # as the Hub does, and mirrors do not

    def variables(self, home):
        """For another process, which is then to use this Hub, an empty cache and a made-up token."""
        places = {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "HF_HUB_CACHE": str(home)}
        return places | {"HF_TOKEN": TOKEN, "HF_HUB_OFFLINE": "0"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if found := re.match(r"(/api)?/datasets/([^/]+/[^/?]+)(?:/resolve/\w+/([^?]*))?", self.path):
            self._dataset(found[2], None if found[1] else unquote(found[3]))
            return
        owner, name, rest = re.match(r"(?:/api/models)?/([^/]+)/([^/?]+)/?([^?]*)", self.path).groups()
        folder = self.server.models.get(f"{owner}/{name}")
        if rest.rpartition("/")[2] in self.server.dropped:
            return
        if name == "gated":
            self._refuse(403, "GatedRepo")
        elif folder is None:
            self._refuse(404, "RepoNotFound")
        elif self.path.startswith("/api/") and not rest.startswith("tree"):
            files = [{"rfilename": path.name} for path in Path(folder).iterdir()]
            self._send(json.dumps({"id": f"{owner}/{name}", "sha": _COMMIT, "siblings": files}).encode())
        elif self.path.startswith("/api/"):
            self._send(b"[]")
        elif (path := Path(folder, rest.split("/", 2)[2])).is_file():
            self._send(path.read_bytes(), path.name)
        else:
            self._refuse(404, "EntryNotFound")

    do_HEAD = do_GET

    def _dataset(self, repo, path):
        if repo not in self.server.datasets:
            self._refuse(*((403, "GatedRepo") if repo.endswith("/gated") else (404, "RepoNotFound")))
            return
        folder, configs = self.server.datasets[repo]
        sizes = {str(file.relative_to(folder)): file.stat().st_size for file in folder.rglob("*") if file.is_file()}
        if tree := re.search(r"/tree/\w+/?([^?]*)", self.path):
            inside = [name for name in sizes if name.rpartition("/")[0] == unquote(tree[1])]
            self._send(json.dumps([{"type": "file", "path": n, "size": sizes[n], "oid": "0"} for n in inside]).encode())
        elif path is None:
            listed = [{"rfilename": name, "size": size} for name, size in sizes.items()]
            card = {"cardData": {"configs": configs}} if configs else {}
            self._send(json.dumps({"id": repo, "sha": _COMMIT, "siblings": listed, **card}).encode())
        elif path in self.server.cut_off:
            self._refuse(403, "Refused")
        else:
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            part = (folder / path).read_bytes()[first : last + 1]
            self.server.dataset_bytes += len(part)
            self._head(206, {"Content-Length": len(part)})
            self.wfile.write(part)

    def _refuse(self, status, code):
        named = {"X-Error-Code": code, "X-Repo-Commit": _COMMIT} if self.server.names_its_errors else {}
        self._head(status, named | {"X-Error-Message": f"Refused {self.headers['Authorization']}", "Content-Length": 0})

    def _send(self, body, name=None):
        if name in self.server.cut_off and "Range" in self.headers:
            self._head(200, {"Content-Length": 0})
            return
        self._head(200, {"Content-Length": len(body), "ETag": hashlib.sha1(body).hexdigest(), "X-Repo-Commit": _COMMIT})
        if self.command == "GET":
            self.server.fetched.append(name)
            with suppress(ConnectionError):
                self.wfile.write(body[: len(body) // 2])
                if name and name.endswith(".safetensors"):
                    self.server.flowing.wait()
                if name not in self.server.cut_off:
                    self.wfile.write(body[len(body) // 2 :])

    def _head(self, status, headers):
        self.send_response(status)
        for key, value in headers.items():
            self.send_header(key, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving_hub():
    with MockHub() as hub:
        Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.flowing.set()
            hub.shutdown()


@contextmanager
def mock_hub(cache):
    """Sends every request of the Hub's client to the mock, with an empty cache and a made-up token."""

    def to_loopback(request):
        request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=hub.server_port)

    def client_factory():
        client = default_client_factory()
        client.event_hooks["request"].append(to_loopback)
        return client

    with serving_hub() as hub, pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_HUB_CACHE", str(cache))
        patch.setattr(constants, "HF_HUB_OFFLINE", False)
        patch.setenv("HF_TOKEN", TOKEN)
        set_client_factory(client_factory)
        try:
            yield hub
        finally:
            set_client_factory(default_client_factory)
