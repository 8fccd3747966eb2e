"""Thirty visitors at once on a public server, for ten minutes or for VISITOR_SECONDS."""

import json
import os
import random
import re
import secrets
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from statistics import mean
from typing import Any

import httpx
import psutil
from gradio_client import Client

from benchmarks.row import Row
from playground import limits
from tests.support.app import running_app
from tests.support.page_session import PageSession
from tests.support.tiny_models import QUESTION, tiny_model

VISITORS = 30
SECONDS = float(os.environ.get("VISITOR_SECONDS", 600))
LONGEST_PAUSE = 4  # seconds between one visitor's steps
STATED_LIMIT = re.compile(r"this app's limit|queue is full", re.IGNORECASE)
# The server closes an idle connection. A browser then tries again unseen, and httpx does not.
NO_REUSE = httpx.Limits(max_keepalive_connections=0)
MARK = re.compile(r"mark-[0-9a-f]{16}")


class Round:
    """One stranger's stay. All that they send carries their own mark, and nothing that they get may carry another."""

    def __init__(self, url: str, model: str, chance: random.Random) -> None:
        self.url = url
        self.model = model
        self.chance = chance
        self.mark = f"mark-{secrets.token_hex(8)}"
        self.output = f"<think>{'Let me see. ' * chance.randrange(1, 400)}</think>{self.mark}"
        self.question = f"{self.mark} {QUESTION}"
        self.outcomes: Counter[str] = Counter()

    def on_the_page(self, web: httpx.Client) -> None:
        page = PageSession(web)
        log = f"{json.dumps({'choices': [{'text': self.output, 'finish_reason': 'stop'}]})}\n" * 20
        settings = {"Message": self.question, "Token limit": "24", "Samples": self.chance.choice("1112")}
        if not self.step(page.load, is_own=False):
            return
        if self.step(lambda: page.send("Read", {"Output": self.output})):
            self.step(lambda: page.ask("choose", parsers=["qwen3", "deepseek_r1"]), is_own=False)
            self.step(page.load)  # a reload
            self.step(lambda: page.ask("exported", kind="html", include_prompt=True))
        self.step(lambda: page.send("Open a file", {"Open a file": [page.upload("log.jsonl", log)]}))
        if self.step(lambda: page.send("Run", settings)):
            self.step(lambda: page.ask("trace_file"))

    def through_the_api(self, web: httpx.Client) -> None:
        with closing(Client(self.url, verbose=False, httpx_kwargs={"timeout": web.timeout})) as client:
            self.step(lambda: client.predict(self.output, tokenizer=self.model, api_name="/parse"))
            self.step(lambda: client.predict(self.output, api_name="/diagnose"), is_own=False)
            self.step(lambda: client.predict(self.question, max_new_tokens=24, api_name="/generate"), is_own=False)
            if self.chance.random() < 0.05:
                too_long = "word " * (limits.PUBLIC_UPLOAD_BYTES // 5)
                self.step(lambda: client.predict(too_long, tokenizer=self.model, api_name="/parse"))

    def step(self, act: Callable[[], Any], is_own: bool = True) -> bool:
        """With `is_own`, the reply must hold this visitor's mark."""
        time.sleep(self.chance.uniform(0, LONGEST_PAUSE))
        try:
            marks = set(MARK.findall(str(act())))
            if marks - {self.mark}:
                outcome = "foreign"
            elif is_own and not marks:
                outcome = "Their own is missing."
            else:
                outcome = "done"
        except Exception as error:
            outcome = "limit" if STATED_LIMIT.search(str(error)) else f"{type(error).__name__}: {error!s:.200}"
        self.outcomes[outcome] += 1
        return outcome == "done"


def visit_until(end: float, url: str, model: str, seed: int) -> Counter[str]:
    chance = random.Random(seed)
    outcomes = Counter[str]()
    while time.monotonic() < end:
        stay = Round(url, model, chance)
        with httpx.Client(base_url=url, trust_env=False, timeout=120, limits=NO_REUSE) as web:
            (stay.on_the_page if chance.random() < 0.6 else stay.through_the_api)(web)
        outcomes += stay.outcomes
    return outcomes


def rows() -> Iterator[Row]:
    model = tiny_model("qwen3")
    megabytes = []
    with running_app("--public", "--model", model, env={"OMP_NUM_THREADS": "1"}) as app:
        with closing(Client(app.url, verbose=False)) as first:
            first.predict(QUESTION, api_name="/generate")  # the model has loaded
        server = psutil.Process(app.process.pid)
        end = time.monotonic() + SECONDS
        with ThreadPoolExecutor(VISITORS) as threads:
            visits = [threads.submit(visit_until, end, app.url, model, seed) for seed in range(VISITORS)]
            while wait(visits, 1).not_done and time.monotonic() < end:
                megabytes.append(server.memory_info().rss / 1e6)
        outcomes = sum((visit.result() for visit in visits), Counter[str]())
        outcomes["A traceback in the server's log."] = app.output().count("Traceback")
        if "Traceback" in app.output():
            print(app.output()[-4000:], file=sys.stderr)

    steps = outcomes.total()
    tenths = [mean(megabytes[n * len(megabytes) // 10 : (n + 1) * len(megabytes) // 10]) for n in range(10)]
    print(f"Steps: {dict(+outcomes)}\nMB in each tenth of the time: {[*map(round, tenths)]}", file=sys.stderr)
    errors = steps - sum(outcomes[kind] for kind in ("done", "limit", "foreign"))
    during = f"{VISITORS} visitors for {SECONDS:.0f} s"
    yield Row(f"{during}: errors that name no limit, against all steps", errors, steps, "steps", at_most=0)
    yield Row("The same: replies with something of another visitor", outcomes["foreign"], steps, "steps", at_most=0)
    yield Row("The same: steps that a limit refused", outcomes["limit"], steps, "steps", at_most=0.2)
    late = mean(tenths[8:]) / 1000
    earlier = mean(tenths[6:8]) / 1000
    yield Row("The same: memory in the last fifth against the fifth before", late, earlier, "GB", at_most=1.03)
