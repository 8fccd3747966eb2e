"""Scoring 10,000 rollouts, against diagnosing them."""

import json
import os
import random
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib

from benchmarks.logs import seconds
from benchmarks.row import Row
from tests.support.datasets import prose

QUESTIONS = 1_250
ROLLOUTS = 8
# Each kind of answer, as the gold column and as the model write it, with its weight. Only the last needs math-verify.
KINDS = {
    ("{a}", "{a}"): 63,
    (r"\frac{{{a}}}{{{b}}}", r"\dfrac{{{a}}}{{{b}}}"): 15,
    (r"{a}\sqrt{{{b}}}", r"\sqrt{{{b}}} \cdot {a}"): 9,
    ("x^2+{a}x+{b}", "{b} + {a}x + x^2"): 6,
    (r"\left({a}, \frac{{\pi}}{{{b}}}\right)", r"({a}, \pi/{b})"): 6,
    (r"(-\infty,-{a})\cup({b},\infty)", r"({b}, \infty) \cup (-\infty, -{a})"): 1,
}


def rollouts() -> Iterator[dict[str, str]]:
    """Three answers in ten are wrong, and each rollout's own."""
    chance = random.Random(0)
    thoughts = [prose(3_400, seed) for seed in range(200)]
    for question in range(QUESTIONS):
        [(gold, written)] = chance.choices([*KINDS], [*KINDS.values()])
        a = chance.randint(2, 99)
        b = chance.randint(2, 99)
        for _ in range(ROLLOUTS):
            slip = chance.randint(1, 50) if chance.random() < 0.3 else 0
            answer = f"{prose(550, question)}\n\n\\[ \\boxed{{{written.format(a=a + slip, b=b)}}} \\]"
            output = f"<think>\n{chance.choice(thoughts)}\n</think>\n\n{answer}"
            yield {"problem": f"Question {question}?", "answer": gold.format(a=a, b=b), "response": output}


def run(command: str, path: Path, cores: int) -> None:
    env = os.environ | {"LOKY_MAX_CPU_COUNT": str(cores)}  # which joblib.cpu_count obeys
    arguments = [sys.executable, "-m", "playground", command, str(path), "--json"]
    found = json.loads(subprocess.run(arguments, capture_output=True, check=False, env=env).stdout)
    judged = found["right"] + found["wrong"] if command == "score" else found["responses"]
    assert judged == QUESTIONS * ROLLOUTS


def cpu_of_commands() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "rollouts.jsonl")
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rollouts()), encoding="utf-8")
        times = seconds(cpu_of_commands, lambda: run("score", path, 1), lambda: run("diagnose", path, 1))
        yield Row("`score` on 10,000 rollouts on one core, against `diagnose`", *times, "s", at_most=2)
        cores = joblib.cpu_count()
        if cores > 1:
            times = seconds(time.perf_counter, lambda: run("score", path, cores), lambda: run("diagnose", path, cores))
            yield Row(f"The same on {cores} cores, by the clock", *times, "s", at_most=2)
