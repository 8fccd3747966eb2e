"""How far the page is behind a model that writes 500 tokens a second.

Run as a module, this is the app with a paced feeder in place of the decode loop. All else is as in a real run.
"""

import re
import sys
import time
from collections.abc import Iterator
from itertools import pairwise
from statistics import quantiles
from typing import Any
from unittest.mock import patch

from playwright.sync_api import expect

from benchmarks.row import Row
from playground.cli import main
from playground.generation.rows import RowFinish, Steps, TokenStep
from tests.support.app import running_app
from tests.support.browser import Visit, chromium
from tests.support.long_trace import long_trace
from tests.support.tiny_models import QUESTION, tiny_model

RATE = 500
TOKENS = 4000
WATCH_COUNT = """() => {
  window.drawn = [];
  const summary = document.querySelector(".tokens > header .muted");
  const note = (count) => setTimeout(() => drawn.push([count, Date.now() / 1000])); // once the frame is painted
  const count = () => parseInt(summary.textContent.replace(",", ""));
  new MutationObserver(() => note(count())).observe(summary, { childList: true });
}"""


def feed(*_: Any) -> Iterator[Steps]:
    tokens = long_trace(TOKENS).tokens
    began = time.time()
    print(f"Began at {began}", flush=True)
    for number, token in enumerate(tokens):
        time.sleep(max(began + number / RATE - time.time(), 0))
        yield Steps({0: TokenStep(token, finish=RowFinish("stop") if number == TOKENS - 1 else None)}, "paced feeder")


def rows() -> Iterator[Row]:
    command = (sys.executable, "-m", "benchmarks.lag")
    with running_app("--model", tiny_model("qwen3"), command=command) as app, chromium() as browser:
        visit = Visit(browser.new_page(viewport={"width": 1440, "height": 1100}), app.url)
        visit.page.evaluate(WATCH_COUNT)
        visit.ask(QUESTION)
        visit.page.wait_for_function(f"drawn.at(-1)?.[0] === {TOKENS}", polling=1000, timeout=300_000)
        expect(visit.notice).to_be_empty()
        began = float(re.findall(r"Began at ([\d.]+)", app.output())[0])
        drawn = [(count, moment) for count, moment in visit.page.evaluate("drawn") if moment > began]
    # Each token's delay: from when it was due to the first frame that held it.
    delays = [
        moment - began - token / RATE
        for (before, _), (count, moment) in pairwise([(0, began), *drawn])
        for token in range(before, count)
    ]
    worst = quantiles(delays, n=100)[-1]
    yield Row(f"The page behind {RATE} tokens/s, 99th percentile", worst, 0.3, "s", at_most=1)


if __name__ == "__main__":
    with patch("playground.generation.runtime.decode", feed):
        main()
