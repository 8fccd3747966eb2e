"""The whole `parse` command on a small file, against only importing SGLang's parser."""

import subprocess
import sys
import timeit
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.engine_speed import sglang_import_seconds
from benchmarks.row import Row


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "output.txt")
        path.write_text("<think>\nTwo and two.\n</think>\n\nFour.")
        command = [sys.executable, "-m", "playground", "parse", str(path)]
        ours = min(timeit.repeat(lambda: subprocess.check_output(command), number=1, repeat=5))
    yield Row(
        "`parse` on a small file against importing SGLang's parser", ours, sglang_import_seconds(5), "s", at_most=0.25
    )
