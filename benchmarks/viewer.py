"""The viewer on a long trace against a short one."""

import gc
import json
import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from playwright.sync_api import Browser, expect

from benchmarks.row import Row
from playground import read_trace
from playground.trace import Trace
from playground.trace.file import dump_trace
from playground.view.assets import viewer_module
from playground.view.markdown import render
from playground.view.screen import Screen
from tests.support.app import running_app
from tests.support.browser import Visit, chromium
from tests.support.long_trace import long_trace

LANES = ["qwen3", "deepseek_r1", "qwen3_strict", "hunyuan_a13b", "none"]
UPDATES, TOKENS_AN_UPDATE = 200, 4
APPLY = """async (updates) => {
  const pages = document.getElementById("reasoning-pane").children;
  const drawnBlocks = () => [...pages].reduce((sum, page) => sum + page.childElementCount, 0);
  for (const update of updates) {
    store.apply(JSON.parse(update));
    do await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    while (drawnBlocks() < store.list("reasoning").length);
  }
}"""
WATCH_TASKS = """() => {
  window.longest = 0;
  const note = (list) => list.getEntries().forEach((task) => (longest = Math.max(longest, task.duration)));
  new PerformanceObserver(note).observe({ type: "longtask" });
}"""


class BareViewer:
    """The viewer without Gradio, whose own constant cost would flatter the ratios."""

    def __init__(self, browser: Browser) -> None:
        self.page = browser.new_page(viewport={"width": 1440, "height": 1100})
        self.page.evaluate(f"""async () => {{
          window.store = new (await {viewer_module("store.js")}).Store();
          document.body.append((await {viewer_module("viewer.js")}).Viewer(store, {{}}));
        }}""")
        self._tools = self.page.context.new_cdp_session(self.page)
        self._tools.send("Performance.enable")

    def metric(self, name: str) -> float:
        return next(
            each["value"] for each in self._tools.send("Performance.getMetrics")["metrics"] if each["name"] == name
        )

    def heap(self) -> float:
        self._tools.send("HeapProfiler.collectGarbage")
        return self.metric("JSHeapUsedSize")

    def seconds_to_apply(self, updates: list[str]) -> float:
        """All of the main thread's time: script, style, layout and paint."""
        self.page.evaluate("updates => { window.updates = updates; }", updates)
        before = self.metric("TaskDuration")
        self.page.evaluate(f"({APPLY})(updates)")
        return self.metric("TaskDuration") - before


def update_milliseconds(browser: Browser, trace: Trace, length: int) -> float:
    tokens: Any = trace.tokens
    growing, screen = replace(trace, tokens=tokens[:length]), Screen()
    screen.show(growing, LANES, running=True)
    first, updates = json.dumps(screen.since(None, 0)), []
    for start in range(length, length + UPDATES * TOKENS_AN_UPDATE, TOKENS_AN_UPDATE):
        growing.tokens += tokens[start : start + TOKENS_AN_UPDATE]
        updates.append(json.dumps(screen.since(*screen.cursor)))
    viewer = BareViewer(browser)
    viewer.seconds_to_apply([first])
    seconds = viewer.seconds_to_apply(updates)
    viewer.page.close()
    return 1000 * seconds / UPDATES


def opened(path: Path) -> str:
    render.cache_clear()
    screen = Screen()
    screen.show(read_trace(path), LANES)
    return json.dumps(screen.since(None, 0))


def opening_cost(browser: Browser, path: Path) -> tuple[float, float]:
    """Seconds and megabytes, of the server and the browser together."""
    gc.collect()
    began = time.perf_counter()
    update = opened(path)
    seconds = time.perf_counter() - began
    tracemalloc.start()
    opened(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    viewer = BareViewer(browser)
    empty = viewer.heap()
    seconds += viewer.seconds_to_apply([update])
    heap = viewer.heap() - empty
    viewer.page.close()
    return seconds, (peak + heap) / 1e6


def longest_task(browser: Browser, path: Path) -> float:
    """In the real page, while the whole trace streams. The browser reports no task under 50 ms."""
    with running_app() as app:
        visit = Visit(browser.new_page(viewport={"width": 1440, "height": 1100}), app.url)
        visit.open(path)
        expect(visit.summary).to_contain_text("128,000 tokens", timeout=300_000)
        visit.page.wait_for_timeout(2000)
        visit.page.evaluate(WATCH_TASKS)
        visit.click("Replay")
        for state in ("true", "false"):
            # A locator would search the whole page at every poll, and its own tasks would count.
            visit.page.wait_for_function(
                f"document.querySelector('#viewer .actions [title^=Play]').hidden === {state}",
                polling=200,
                timeout=300_000,
            )
        visit.page.wait_for_timeout(1000)
        return max(visit.page.evaluate("longest"), 50)


def rows() -> Iterator[Row]:
    with chromium() as browser, TemporaryDirectory() as folder:
        trace = long_trace(129_000)
        pairs = [[update_milliseconds(browser, trace, length) for length in (128_000, 2_000)] for _ in range(3)]
        long, short = map(median, zip(*pairs, strict=True))
        yield Row("Browser's cost of an update at 128k against 2k, five lanes", long, short, "ms", at_most=1.5)
        del trace

        paths = {length: Path(folder, f"{length}.json") for length in (128_000, 12_800)}
        for length, path in paths.items():
            path.write_text(dump_trace(long_trace(length), LANES))
        yield Row("Longest task while 128k tokens stream", longest_task(browser, paths[128_000]), 100, "ms", at_most=1)

        costs = [[opening_cost(browser, path) for _ in range(3)] for path in paths.values()]
        for number, (what, unit) in enumerate((("time", "s"), ("memory", "MB"))):
            long, short = (min(cost[number] for cost in tries) for tries in costs)
            yield Row(f"Opening, diagnosing and drawing 128k against 12.8k: {what}", long, short, unit, at_most=12)
