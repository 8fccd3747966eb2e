"""Decides whether two formulas are the same: by evaluating them where possible, and otherwise with math-verify.

math-verify runs in a separate process, started when first needed. A formula such as 9^9^9^9 would otherwise hang the
interpreter, and math-verify's own time limit works neither off the main thread nor on Windows.
"""

import atexit
import json
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from playground.analysis.thought.arithmetic import come_to_the_same
from playground.errors import InputError

FORMULA_SECONDS = 5.0  # for one pair
COMPARING_SECONDS = 10.0  # for one set of answers
_WORKER = Path(__file__).with_name("formula_worker.py")
_REMEMBERED_PAIRS = 100_000


class _Judge:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self.verdicts: dict[tuple[str, str], bool | None] = {}  # None where the time ran out

    def ask(self, pair: tuple[str, str]) -> float:
        """Compares a pair in the worker, and stores the result in `verdicts`. Returns the seconds of comparing."""
        with self._lock:
            reply = self._exchange(json.dumps(pair).encode())
            is_same, seconds = json.loads(reply) if reply else (None, FORMULA_SECONDS)
            if len(self.verdicts) >= _REMEMBERED_PAIRS:
                self.verdicts.clear()
            self.verdicts[pair] = is_same
            return float(seconds)

    def _exchange(self, question: bytes) -> bytes:
        """Sends the worker a line and returns its reply, or b"" if it ran out of time and exited."""
        reply = b""
        try:
            if self._process is None or self._process.poll() is not None:
                self._start()
            assert self._process and self._process.stdin and self._process.stdout
            with suppress(OSError):
                self._process.stdin.write(question + b"\n")
                reply = self._process.stdout.readline()
            return reply
        finally:
            if not reply:  # after an interrupt too, a late reply must not answer the next question
                self.stop()

    def _start(self) -> None:
        self.stop()
        # -c puts the working folder first on the path, where a user's file could pass for a module.
        launch = (
            "import runpy, sys; sys.path[:] = filter(None, sys.path); runpy.run_path(sys.argv[1], None, '__main__')"
        )
        self._process = subprocess.Popen(
            [sys.executable, "-c", launch, str(_WORKER), str(FORMULA_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        assert self._process.stdout
        if not self._process.stdout.readline():
            raise InputError("math-verify, which compares answers, did not start. Run `pip install math-verify`.")

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            with process:  # which closes its pipes
                process.kill()


_judge = _Judge()
atexit.register(_judge.stop)


class FormulaComparer:
    """Compares formulas within a time budget for `sets` sets of answers. A pair left undecided counts as different."""

    def __init__(self, sets: int = 1) -> None:
        self._seconds_left = sets * COMPARING_SECONDS
        self.undecided = 0  # how often it has said "different" for want of time

    def are_same(self, one: str, other: str) -> bool:
        if one == other:
            return True
        verdict = come_to_the_same(one, other)
        if verdict is not None:
            return verdict
        pair = (min(one, other), max(one, other))
        if pair not in _judge.verdicts and self._seconds_left > 0:
            self._seconds_left -= _judge.ask(pair)
        verdict = _judge.verdicts.get(pair)
        if verdict is None:
            self.undecided += 1
        return bool(verdict)
