"""The viewer's unit tests are written for node's own runner. This makes each file a test of pytest's too."""

import shutil
import subprocess
from pathlib import Path

import pytest

NODE = shutil.which("node")


@pytest.mark.skipif(not NODE, reason="needs node on PATH; scripts/test installs it")
@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*.test.js")), ids=lambda path: path.name)
def test_the_viewers_logic(path):
    run = subprocess.run([NODE, "--test", path], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
