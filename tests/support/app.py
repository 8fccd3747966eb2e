"""The real app, in a process of its own."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from typing import NamedTuple

import httpx

from tests.support.cases import ROOT


class App(NamedTuple):
    url: str
    process: subprocess.Popen
    log: object

    def output(self):
        self.log.seek(0)
        return self.log.read().decode()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_app(*flags, command=(sys.executable, "app.py"), folder=ROOT, env=None, port=None):
    port = port or free_port()
    with tempfile.TemporaryFile("ab+") as log, tempfile.TemporaryDirectory() as data_home:
        env = {"XDG_DATA_HOME": data_home} | (env or {})  # for its runs
        arguments = [*map(str, command), "--port", str(port), *flags]
        process = subprocess.Popen(arguments, cwd=folder, env=os.environ | env, stdout=log, stderr=log)
        app = App(f"http://127.0.0.1:{port}", process, log)
        try:
            _wait_until_up(app)
            yield app
        finally:
            process.kill()
            process.wait()


def _wait_until_up(app):
    for _ in range(1200):
        assert app.process.poll() is None, app.output()
        if "Running on" in app.output() or _answers(app.url):
            return
        time.sleep(0.25)
    raise AssertionError(f"The app did not start:\n{app.output()}")


def _answers(url):
    try:
        httpx.get(url, trust_env=False, timeout=30)
    except httpx.TransportError:
        return False
    return True
