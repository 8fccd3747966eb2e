"""`record`, in a process of its own."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.cases import ROOT


@dataclass
class Recording:
    url: str
    log: Path
    process: subprocess.Popen

    @property
    def root(self):
        return self.url.removesuffix("/v1")

    def printed(self):
        """Waits for the next line."""
        return self.process.stdout.readline()

    def report(self):
        """With `--json`."""
        return json.loads(self.printed())

    def rows(self):
        return [json.loads(line) for line in self.log.read_bytes().splitlines()]


@contextmanager
def recording(upstream, log, *flags, folder=ROOT):
    command = [sys.executable, "-m", "playground", "record", "--upstream", upstream, "--out", str(log), "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*command, *flags], cwd=folder, **pipes) as process:
        try:
            greeting = process.stderr.readline()
            assert "base URL" in greeting, greeting + process.stderr.read()
            yield Recording(greeting.split()[-1], log, process)
        finally:
            process.kill()
