"""Follows a guide as its reader does: runs each command of its `console` blocks, and compares what that prints.

In the printed output, `...` stands for any text, and on a line of its own for any lines. Line breaks count as spaces.
A command whose output says that Ctrl-C ends it is left running, and a block with no command shows what it printed next.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.cases import ROOT

_KEEPS_RUNNING = "Ctrl-C ends it."
_PATIENCE = 300


def steps_of(guide):
    """Each is a command, or None, and its output."""
    for block in re.findall(r"^```console\n(.*?)^```$", guide, re.S | re.M):
        continued, *commands = re.split(r"^\$ ((?:.*\\\n)*.*)\n", block, flags=re.M)
        if continued:
            yield None, continued
        yield from zip(commands[::2], commands[1::2], strict=True)


def cells_of(guide, model):
    """Its Python blocks, which share their names as the cells of a notebook do. `model` takes its own model's place."""
    cells = re.findall(r"^```python\n(.*?)^```$", guide, re.S | re.M)
    return [re.sub(r"^MODEL = .*", lambda _: f"MODEL = {model!r}", cell, flags=re.M) for cell in cells]


def matches(printed, output):
    parts = (re.escape(" ".join(part.split())) for part in printed.split("..."))
    return re.fullmatch(".*?".join(parts), " ".join(output.split())) is not None


def follow(guide, folder):
    """`folder` stands for the root of the clone, so that the files that a guide writes stay out of the real one."""
    for name in ("assets", "docs"):
        (folder / name).symlink_to(ROOT / name)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}}
    status, terminal = 0, None
    with ExitStack() as terminals:
        for command, printed in steps_of(guide):
            if command is None:
                terminal.expect(printed)
            elif _KEEPS_RUNNING in printed:
                terminal = terminals.enter_context(_terminal(command, options))
                terminal.expect(printed)
            else:
                script = ["bash", "-c", f"exec 2>&1; (exit {status}); {command}"]
                done = subprocess.run(script, stdout=subprocess.PIPE, text=True, timeout=_PATIENCE, **options)
                status, worst = done.returncode, 0 if printed.strip() in ("", "...") else 1  # 1 is a fault found
                assert matches(printed, done.stdout) and 0 <= status <= worst, f"$ {command}\n{done.stdout}"


class _Terminal:
    def __init__(self, process, log):
        self._process, self._log, self._printed = process, log, ""

    def expect(self, printed):
        self._printed += printed
        deadline = time.monotonic() + _PATIENCE
        while not matches(self._printed, output := self._log.read_text()):
            assert self._process.poll() is None and time.monotonic() < deadline, f"$ {self._process.args}\n{output}"
            time.sleep(0.1)


@contextmanager
def _terminal(command, options):
    script = ["bash", "-c", f"exec 2>&1 {command}"]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(script, stdout=log, **options) as process:
        try:
            yield _Terminal(process, Path(log.name))
        finally:
            process.terminate()
