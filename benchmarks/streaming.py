"""Tokens a second that reach the browser with three lanes, against bare `generate()` and against the terminal."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import expect
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.row import Row
from benchmarks.stopwatch import Stopwatch
from playground import read_trace
from playground.models.plan import plan_load
from tests.support.app import running_app
from tests.support.browser import Visit, chromium
from tests.support.vocabularies import SMOLLM2, SMOLLM3

QUESTION = "Write a very long story about a lighthouse keeper."
ROUNDS = 3
WATCH_COUNT = """() => {
  window.arrivals = [];
  const summary = document.querySelector(".tokens > header .muted");
  const note = () => arrivals.push([parseInt(summary.textContent), performance.now() / 1000]);
  new MutationObserver(note).observe(summary, { childList: true });
}"""


def page_rate(visit: Visit, tokens: int) -> float:
    visit.page.evaluate("() => { arrivals.length = 0; }")
    visit.ask(QUESTION)
    ended = f"arrivals.some(([count]) => count < {tokens}) && arrivals.at(-1)[0] === {tokens}"
    visit.page.wait_for_function(ended, polling=1000, timeout=300_000)
    expect(visit.button("Replay")).to_be_visible()
    arrivals = visit.page.evaluate("arrivals")
    first = next(arrival for arrival in arrivals if 0 < arrival[0] < tokens)
    last = next(arrival for arrival in arrivals if arrival[0] == tokens and arrival[1] > first[1])
    return (last[0] - first[0]) / (last[1] - first[1])


def bare_rates(name: str, tokens: int) -> Callable[[], float]:
    plan = plan_load(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=plan.dtype, device_map=plan.device)
    messages = [{"role": "user", "content": QUESTION}]
    prompt = AutoTokenizer.from_pretrained(name).apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    )

    def rate() -> float:
        watch = Stopwatch()
        model.generate(
            **prompt.to(model.device), max_new_tokens=tokens, do_sample=False, use_cache=True, streamer=watch
        )
        return watch.rate

    return rate


def terminal_rate(name: str, tokens: int) -> float:
    with TemporaryDirectory() as folder:
        saved = Path(folder, "trace.json")
        flags = ["--model", name, "--temperature", "0", "--max-new-tokens", str(tokens), "--out", saved]
        command = [sys.executable, "-m", "playground", "generate", QUESTION, *flags]
        subprocess.run(command, check=True, capture_output=True)
        times = read_trace(saved).output.token_seconds
    return (len(times) - 2) / (times[-1] - times[1])


def compare(name: str, tokens: int, other: str, other_rate: Callable[[], float]) -> Row:
    with running_app("--model", name) as app, chromium() as browser:
        visit = Visit(browser.new_page(viewport={"width": 1440, "height": 1100}), app.url)
        visit.set("Sampling", {"Temperature": 0, "Token limit": 2})
        visit.ask(QUESTION)
        expect(visit.status).not_to_be_empty()
        expect(visit.status).to_be_empty(timeout=900_000)
        expect(visit.notice).to_be_empty()
        expect(visit.summary).to_contain_text("cut off")
        for parser in ("deepseek_r1", "hunyuan_a13b"):
            visit.add_parser(parser)
        visit.field("Token limit").fill(str(tokens))
        visit.page.get_by_role("button", name="Settings").click()
        visit.page.evaluate(WATCH_COUNT)
        pairs = [(page_rate(visit, tokens), other_rate()) for _ in range(ROUNDS)]
        expect(visit.page.locator(".lane")).to_have_count(3)
    ours, theirs = map(median, zip(*pairs, strict=True))
    return Row(f"{name.partition('/')[2]} in the browser against {other}", ours, theirs, "tokens/s", at_least=0.9)


def rows() -> Iterator[Row]:
    yield compare(SMOLLM2, 100, "`generate()`", bare_rates(SMOLLM2, 100))
    yield compare(SMOLLM3, 300, "the terminal", lambda: terminal_rate(SMOLLM3, 300))
