"""A server to follow the guides on: python -m tests.support.servers llama.cpp|vllm --port N [the server's flags]"""

import argparse
import signal
import sys
from contextlib import contextmanager, suppress

import pytest

from tests.support.servers.llama_cpp import llama_cpp
from tests.support.servers.model import MODEL
from tests.support.servers.vllm import vllm


@contextmanager
def _vllm(*flags, port):
    with vllm() as front_end, front_end.serve(*flags, port=port) as url:
        yield url


SERVERS = {"llama.cpp": llama_cpp, "vllm": _vllm}

arguments = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
arguments.add_argument("engine", choices=SERVERS)
arguments.add_argument("--port", type=int, required=True)
given, flags = arguments.parse_known_args()
for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:  # the server is in a session of its own, and gets none
    signal.signal(number, signal.default_int_handler)
try:
    with suppress(KeyboardInterrupt), SERVERS[given.engine](*flags, port=given.port) as url:
        print(f"Serving {MODEL} at {url}. Ctrl-C ends it.", flush=True)
        signal.pause()
except (pytest.skip.Exception, pytest.fail.Exception) as error:
    sys.exit(f"error: {error}")
