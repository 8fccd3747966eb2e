"""The viewer on a long trace against a short one, and against an earlier release."""

import gc
import json
import shutil
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from playwright.sync_api import Browser, expect

from benchmarks import opening
from benchmarks.row import Row, Unmeasurable
from playground.trace import Trace
from playground.trace.file import dump_trace
from playground.view.screen import Screen
from tests.support.app import running_app
from tests.support.browser import Visit, chromium, mount_viewer
from tests.support.cases import ROOT
from tests.support.long_trace import long_trace

LANES = ["qwen3", "deepseek_r1", "qwen3_strict", "hunyuan_a13b", "none"]
EARLIER = "df9550c"  # the last commit with no outline, and with every pane rendered whole
TWO_FRAMES = 33.3  # ms
UPDATES = 200
TOKENS_AN_UPDATE = 4
APPLY = """async (updates) => {
  const pages = document.getElementById("reasoning-pane").children;
  const drawnBlocks = () => [...pages].reduce((sum, page) => sum + page.childElementCount, 0);
  for (const update of updates) {
    store.apply(JSON.parse(update));
    do await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    while (drawnBlocks() < store.list("reasoning").length);
  }
}"""
FIND = """async (query) => {
  const [field, began] = [document.querySelector(".find input"), performance.now()];
  Object.assign(field, { value: query }).dispatchEvent(new Event("input"));
  // A timer would wait behind the next frame too.
  await new Promise((drawn) => requestAnimationFrame(() => scheduler.postTask(drawn, { priority: "user-blocking" })));
  const milliseconds = performance.now() - began;
  const [hit] = CSS.highlights.get("reasoning-selected");
  const [lit, pane] = [hit, document.getElementById("reasoning-pane")].map((each) => each.getBoundingClientRect());
  if (lit.top < pane.top || lit.bottom > pane.bottom) throw new Error("The hit is out of sight.");
  return milliseconds;
}"""
WATCH_TASKS = """() => {
  window.longest = 0;
  const note = (list) => list.getEntries().forEach((task) => (longest = Math.max(longest, task.duration)));
  new PerformanceObserver(note).observe({ type: "longtask" });
}"""


class BareViewer:
    """The viewer without Gradio, whose own constant cost would flatter the ratios."""

    def __init__(self, browser: Browser, modules: list[str] | None = None) -> None:
        self.page = browser.new_page(viewport={"width": 1440, "height": 1100})
        self._errors: list[Exception] = []
        self.page.on("pageerror", lambda error: self._errors.append(error))
        mount_viewer(self.page, modules)
        self._tools = self.page.context.new_cdp_session(self.page)
        self._tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def close(self) -> None:
        """A script that failed did less than its work, and would flatter the figure."""
        self.page.close()
        if self._errors:
            raise self._errors[0]

    def metric(self, name: str) -> float:
        return next(
            each["value"] for each in self._tools.send("Performance.getMetrics")["metrics"] if each["name"] == name
        )

    def heap(self) -> float:
        self._tools.send("HeapProfiler.collectGarbage")
        return self.metric("JSHeapUsedSize")

    def seconds_to_apply(self, updates: list[str]) -> float:
        """All of the main thread's CPU time: script, style, layout and paint."""
        self.page.evaluate("updates => { window.updates = updates; }", updates)
        before = self.metric("TaskDuration")
        self.page.evaluate(f"({APPLY})(updates)")
        return self.metric("TaskDuration") - before


def update_milliseconds(browser: Browser, trace: Trace, length: int) -> float:
    tokens: Any = trace.tokens
    growing = trace.with_output(tokens=tokens[:length])
    screen = Screen()
    screen.show(growing, LANES, running=True)
    first = json.dumps(screen.since(None, 0))
    updates = []
    for start in range(length, length + UPDATES * TOKENS_AN_UPDATE, TOKENS_AN_UPDATE):
        growing.tokens.extend(tokens[start : start + TOKENS_AN_UPDATE])
        updates.append(json.dumps(screen.since(*screen.cursor)))
    viewer = BareViewer(browser)
    viewer.seconds_to_apply([first])
    seconds = viewer.seconds_to_apply(updates)
    viewer.close()
    return 1000 * seconds / UPDATES


def unpack_earlier(folder: Path) -> Path:
    archive = folder / "earlier.tar"
    if subprocess.run(["git", "archive", "-o", archive, EARLIER], cwd=ROOT, capture_output=True).returncode:
        raise Unmeasurable(f"This checkout lacks commit {EARLIER}.")
    shutil.unpack_archive(archive, folder / "earlier")
    return folder / "earlier"


def opening_seconds(browser: Browser, checkout: Path, short: Path, long: Path) -> float:
    """CPU time of a checkout's own server and viewer, under the same script."""
    command = [sys.executable, "-c", Path(opening.__file__).read_text(), str(short), str(long), *LANES]
    served = json.loads(subprocess.run(command, cwd=checkout, stdout=subprocess.PIPE, check=True).stdout)
    viewer = BareViewer(browser, served["modules"])
    seconds: float = served["seconds"] + viewer.seconds_to_apply([served["update"]])
    viewer.close()
    return seconds


def search_milliseconds(browser: Browser, update: str) -> float:
    """The first search of a page, from the keystroke to the frame that shows a hit near the thought's end."""
    viewer = BareViewer(browser)
    viewer.seconds_to_apply([update])
    viewer.page.focus(".find input")
    viewer.page.wait_for_timeout(300)
    milliseconds: float = viewer.page.evaluate(FIND, "case 1800:")
    viewer.close()
    return milliseconds


def opening_cost(browser: Browser, path: Path) -> tuple[float, float]:
    """Seconds and megabytes, of the server and the browser together."""
    gc.collect()
    began = time.perf_counter()
    update = opening.opened(path, LANES)
    seconds = time.perf_counter() - began
    tracemalloc.start()
    opening.opened(path, LANES)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    viewer = BareViewer(browser)
    empty = viewer.heap()
    seconds += viewer.seconds_to_apply([update])
    heap = viewer.heap() - empty
    viewer.close()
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
            # It uses only version 1's fields. The earlier commit, which also opens it, refuses a later number.
            saved = json.loads(dump_trace(long_trace(length), LANES)) | {"version": 1}
            path.write_text(json.dumps(saved, separators=(",", ":")))
        yield Row("Longest task while 128k tokens stream", longest_task(browser, paths[128_000]), 100, "ms", at_most=1)

        costs = [[opening_cost(browser, path) for _ in range(3)] for path in paths.values()]
        for number, (what, unit) in enumerate((("time", "s"), ("memory", "MB"))):
            long, short = (min(cost[number] for cost in tries) for tries in costs)
            yield Row(f"Opening, diagnosing and drawing 128k against 12.8k: {what}", long, short, unit, at_most=12)

        update = opening.opened(paths[128_000], LANES)
        found = median(search_milliseconds(browser, update) for _ in range(5))
        yield Row("The first hit of a search at 128k against two frames", found, TWO_FRAMES, "ms", at_most=1)

        checkouts = ROOT, unpack_earlier(Path(folder))
        pairs = [[opening_seconds(browser, each, *reversed(paths.values())) for each in checkouts] for _ in range(3)]
        now, earlier = map(min, zip(*pairs, strict=True))
        yield Row(f"Opening, diagnosing and drawing 128k against commit {EARLIER}", now, earlier, "s", at_most=0.33)
