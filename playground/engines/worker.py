"""A long-lived process for each environment, so that an engine's imports, crashes and hangs stay out of the app."""

import atexit
import contextlib
import json
import os
import queue
import subprocess
import threading
from collections import deque
from pathlib import Path
from typing import IO, Any

from playground import limits
from playground.engines.environments import TITLES, Environment
from playground.parsing.parser import Failure

# Makes `drivers` importable on its own, with none of its neighbours on the path.
_LAUNCH = """import importlib.util, runpy, sys
sys.path[:] = filter(None, sys.path)
spec = importlib.util.spec_from_file_location("drivers", sys.argv.pop(1))
sys.modules["drivers"] = importlib.util.module_from_spec(spec)
runpy.run_module("drivers.__main__")"""
_DRIVERS = Path(__file__).parent / "drivers" / "__init__.py"
_VARIABLES = {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": "", "TOKENIZERS_PARALLELISM": "false"}


class WorkerError(Exception):
    def __init__(self, kind: Failure, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class _Process:
    def __init__(self, environment: Environment) -> None:
        self._title = TITLES[environment.engine]
        command = [
            environment.python,
            "-c",
            _LAUNCH,
            str(_DRIVERS),
            environment.engine,
            *filter(None, [environment.checkout]),
        ]
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=os.environ | _VARIABLES, start_new_session=True
        )
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._log: deque[bytes] = deque([b""], maxlen=1)
        self._logger = threading.Thread(target=self._keep_last_line, args=[self._child.stderr], daemon=True)
        self._logger.start()
        threading.Thread(target=self._collect, args=[self._child.stdout], daemon=True).start()

    def _keep_last_line(self, lines: IO[bytes]) -> None:
        with lines:
            self._log.extend(line[:300] for line in lines if line.strip())

    def _collect(self, lines: IO[bytes]) -> None:
        with lines:
            for line in lines:
                self._replies.put(line)
        self._replies.put(b"")

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def send(self, job: dict[str, Any]) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError, ValueError):  # `receive` reports a worker that has gone
            self._child.stdin.write(json.dumps(job).encode() + b"\n")
            self._child.stdin.flush()

    def receive(self, seconds: float) -> dict[str, Any]:
        try:
            line = self._replies.get(timeout=seconds)
        except queue.Empty:
            raise WorkerError("hang", f"{self._title} gave no answer in {seconds:g} s, and was stopped.") from None
        if not line.endswith(b"\n"):
            self._logger.join(1)
            last_words = self._log[0].decode(errors="replace").strip()
            raise WorkerError("crash", f"The process of {self._title} ended. {last_words}".strip())
        return dict(json.loads(line))

    def stop(self) -> None:
        self._child.kill()
        self._child.wait()
        with contextlib.suppress(OSError):
            self._child.stdin.close()  # type: ignore[union-attr]


class Worker:
    """Runs an engine's jobs one at a time, in a process that starts on first use and restarts after a failure."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._lock = threading.RLock()
        self._process: _Process | None = None
        self.greeting: dict[str, Any] = {}

    def start(self) -> dict[str, Any]:
        """Start the process if need be, and return its greeting: the engine's `version`, `names` and `tool_names`."""
        with self._lock:
            if not (self._process and self._process.alive):
                self.stop()
                try:
                    self._process = _Process(self._environment)
                    self.greeting = self._receive(self._process, limits.ENGINE_START_SECONDS)
                except (OSError, WorkerError) as error:
                    title = TITLES[self._environment.engine]
                    raise WorkerError("unavailable", f"{title} did not start. {error}") from None
            return self.greeting

    def ask(self, job: dict[str, Any]) -> dict[str, Any]:
        with self._lock:
            self.start()
            process = self._process
            if process is None:
                raise WorkerError("unavailable", "The engine was reloaded. Read the trace again.")
            process.send(job)
            return self._receive(process, limits.ENGINE_SECONDS)

    def _receive(self, process: _Process, seconds: float) -> dict[str, Any]:
        try:
            return process.receive(seconds)
        except BaseException:  # after an interrupt too, a late reply must not answer the next job
            self.stop()
            raise

    def stop(self) -> None:
        """Kill the process. It takes no lock, so that it can end a job that hangs."""
        process = self._process
        self._process = None
        if process:
            process.stop()


_workers: dict[Environment, Worker] = {}


def worker_of(environment: Environment) -> Worker:
    return _workers.setdefault(environment, Worker(environment))


@atexit.register
def stop_workers() -> None:
    for worker in list(_workers.values()):
        worker.stop()
