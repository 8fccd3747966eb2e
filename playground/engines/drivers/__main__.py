"""The worker: answers one line of JSON with another, until its input closes. Arguments: an engine, and a checkout."""

import importlib
import json
import os
import queue
import sys
import threading
import traceback
from functools import lru_cache
from pathlib import Path
from typing import Any

from .common import Setup, load_tokenizer, replay


@lru_cache(maxsize=8)
def _tokenizer(spec: str) -> Any:
    return load_tokenizer(json.loads(spec))


def _describe(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    message = " ".join(str(error).split())[:300]
    return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}" + (message and f": {message}")


def _serve(driver: Any, job: dict[str, Any]) -> dict[str, Any]:
    deltas = []
    try:
        tokenizer = _tokenizer(job["tokenizer"])
        prompt = job["prompt"]
        prompt_ids = tokenizer.encode(prompt, add_special_tokens=False) if isinstance(prompt, str) else prompt
        request = driver.begin_request(Setup(**job["setup"]), tokenizer, prompt_ids)
    except Exception as error:
        return {"failure": ["unavailable", _describe(error)]}
    try:
        for panes in replay(request, job["ids"], job["cuts"], job["stopped"]):
            deltas.append(panes)
    except Exception as error:
        kind = "unavailable" if isinstance(error, ImportError | NotImplementedError) else "crash"
        return {"deltas": deltas, "failure": [kind, _describe(error)]}
    return {"deltas": deltas, "seconds": request.seconds, "call_names": request.call_names}


def _tool_names(driver: Any) -> list[str]:
    """The tool parsers' names, or [] if they lack a package.

    Reasoning parsers may still run, so this does not raise.
    """
    try:
        return list(driver.tool_names())
    except ImportError:
        return []


def _listen(jobs: "queue.SimpleQueue[str]") -> None:
    """Queue each line of stdin, and exit when it closes. This has its own thread, so it works while a parser hangs."""
    with open(os.dup(0), encoding="utf-8") as lines:
        for line in lines:
            jobs.put(line)
    os._exit(0)


def main(engine: str, *checkout: str) -> None:
    replies = open(os.dup(1), "w", buffering=1)  # noqa: SIM115
    os.dup2(2, 1)  # engines log to stdout
    jobs: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[jobs], daemon=True).start()
    sys.path[:0] = checkout
    driver = importlib.import_module(f"{__package__}.{engine}_driver")
    print(
        json.dumps({"version": driver.version(), "names": driver.names(), "tool_names": _tool_names(driver)}),
        file=replies,
    )
    while True:
        print(json.dumps(_serve(driver, json.loads(jobs.get()))), file=replies)


main(*sys.argv[1:])
