"""Running the pass-through. One thread forwards, a second writes the log, and the caller reads what was written.

Each hands over through a queue, so a slow disk or terminal never holds a chunk back.
"""

import os
import queue
import socket
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import httpx
import uvicorn

from playground.errors import InputError
from playground.sources.recorder.capture import Capture
from playground.sources.recorder.forwarding import Forwarder
from playground.sources.recorder.log_file import LogFile, is_logged, line_of
from playground.sources.server.endpoint import BAD_URL, Endpoint

_HOST = "127.0.0.1"
_IDLE_SECONDS = 24 * 3600  # the client closes an idle connection first, so it never sends on one that we are closing


class LoggedExchange(NamedTuple):
    route: str
    number: int | None = None  # of its line in the log
    line: str | None = None
    fault: str | None = None  # why the exchange was not logged


class Recorder:
    """A running proxy, which forwards as soon as it is created.

    Iterating yields each exchange, until it has stopped.
    """

    def __init__(self, upstream: Endpoint, out: Path, port: int) -> None:
        _check_upstream(upstream, port)
        listener = _listen(port)
        self.url = f"http://{_HOST}:{listener.getsockname()[1]}{upstream.api_path.removeprefix(upstream.root_path)}"
        self._log = LogFile(out)
        self._captures: queue.SimpleQueue[Capture | None] = queue.SimpleQueue()
        self._entries: queue.SimpleQueue[LoggedExchange | None] = queue.SimpleQueue()
        config = uvicorn.Config(
            Forwarder(upstream, self._captures.put),
            interface="asgi3",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
        )
        self._server = uvicorn.Server(config)
        threading.Thread(target=self._forward, args=[listener], daemon=True).start()
        threading.Thread(target=self._write, daemon=True).start()

    def __iter__(self) -> Iterator[LoggedExchange]:
        return iter(self._entries.get, None)

    @property
    def under_way(self) -> int:
        return len(self._server.server_state.tasks)

    def stop(self) -> bool:
        """Stops the proxy. The first call lets responses under way finish, and returns True.

        A second call cuts them off, logs what had arrived, and returns False.
        """
        self._server.force_exit = self._server.should_exit
        self._server.should_exit = True
        return not self._server.force_exit

    def _forward(self, listener: socket.socket) -> None:
        try:
            self._server.run([listener])
        finally:
            self._captures.put(None)

    def _write(self) -> None:
        for capture in filter(is_logged, iter(self._captures.get, None)):
            line = None
            try:
                line = line_of(capture)
                self._entries.put(LoggedExchange(capture.route, self._log.append(line), line))
            except Exception as error:  # one exchange's failure must not stop the logging
                self._entries.put(LoggedExchange(capture.route, None, line, str(error)))
        self._log.close()
        self._entries.put(None)


def _check_upstream(upstream: Endpoint, port: int) -> None:
    try:
        url = httpx.URL(upstream.name)
    except httpx.InvalidURL:
        raise InputError(BAD_URL) from None
    if url.port == port and url.host in (_HOST, "localhost", "0.0.0.0"):
        raise InputError(f"The upstream is on port {port} too. Choose another with --port.")


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"Cannot listen on port {port}: {cause}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # otherwise a small chunk waits for the next
    return listener
