"""Driving the pool, and making altered copies of a model."""

import json
import threading
import time
from pathlib import Path

import torch


def drive(steps):
    """Run a generator to its end: its result, and all that it yielded."""
    yielded = []
    try:
        while True:
            yielded.append(next(steps))
    except StopIteration as stop:
        return stop.value, yielded


def load_once(pool, model, precision="auto"):
    with drive(pool.acquire(str(model), precision))[0] as lease:
        return lease.loaded


def greedy_ids(loaded, prompt_ids, count):
    prompt = torch.tensor([prompt_ids], device=loaded.device)
    return loaded.model.generate(prompt, max_new_tokens=count, do_sample=False)[0, len(prompt_ids) :].tolist()


def greedy_reply(loaded, question, thinking=None):
    profile = loaded.profile
    prompt = profile.render([{"role": "user", "content": question}], thinking)
    return profile.tokenizer.decode(greedy_ids(loaded, profile.tokenizer.encode(prompt, add_special_tokens=False), 60))


def altered(source, folder, changes):
    """Links to `source`'s files, but for `changes` by file name: None removes, a dict updates JSON, text replaces."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in Path(source).iterdir():
        if path.name not in changes:
            (folder / path.name).symlink_to(path.resolve())
    for name, change in changes.items():
        if isinstance(change, dict):
            original = Path(source, name)
            change = json.dumps((json.loads(original.read_bytes()) if original.exists() else {}) | change)
        if change is not None:
            (folder / name).write_text(change, encoding="utf-8")
    return str(folder)


def threads_fall_to(most):
    """Whether they soon do. transformers tells the threads that read weights to end, and does not wait for them."""
    deadline = time.monotonic() + 10
    while threading.active_count() > most:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
