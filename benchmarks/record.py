"""The delay that `record` adds to a chunk."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

import httpx

from benchmarks.row import Row
from tests.support.mock_server import mock_server
from tests.support.recording import recording
from tests.support.responses import MODEL, chunk, sse

RATE = 200
CHUNKS = 400
STREAMS = 5
REQUEST = {"model": MODEL, "messages": [{"role": "user", "content": "Go on."}], "stream": True}


def paced() -> Iterator[str]:
    for number in range(CHUNKS):
        time.sleep(1 / RATE)
        yield sse(chunk({"reasoning": f" step {number}"}, written=time.perf_counter()), done=False)


def delays(url: str) -> list[float]:
    """In milliseconds, from the server's write to the client's read."""
    with httpx.stream("POST", f"{url}/v1/chat/completions", json=REQUEST, trust_env=False) as response:
        arrivals = [(time.perf_counter(), line) for line in response.iter_lines() if line]
    return [1000 * (arrived - json.loads(line.removeprefix("data:"))["written"]) for arrived, line in arrivals]


def rows() -> Iterator[Row]:
    direct = []
    recorded = []
    with (
        TemporaryDirectory() as folder,
        mock_server(lambda _: (200, paced())) as server,
        recording(server.url, Path(folder, "log.jsonl")) as recorder,
    ):
        delays(recorder.root)
        recorder.printed()  # it has wholly started
        for _ in range(STREAMS):  # each stream through it follows another, which is then being logged and diagnosed
            recorded += delays(recorder.root)
        for _ in range(STREAMS):
            direct += delays(server.url)
    for name, percentile in ("median", 50), ("99th percentile", 99):
        through, without = (quantiles(each, n=100)[percentile - 1] for each in (recorded, direct))
        yield Row(f"The delay that `record` adds to a chunk, {name}", through - without, 2, "ms", at_most=1)
