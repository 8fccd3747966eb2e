"""SmolLM3 on a CPU, with every token statistic, against llama.cpp and against `generate()`."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModelForCausalLM, DynamicCache

from benchmarks.llama_cpp import llama_rates, require_llama_cpp, write_models
from benchmarks.row import Row, Unmeasurable
from benchmarks.stopwatch import Stopwatch
from benchmarks.thought import recorded_thought
from playground.generation.job import Job, branch_job, recorded_settings
from playground.generation.runtime import Runtime
from playground.models.catalogue import DEFAULT_MODEL
from playground.models.memory import has_gpu
from playground.trace import Trace
from tests.support.loading import load_once
from tests.support.running import finish

DEPTH = 2300
PROMPT = 256
TOKENS = 32
ROUNDS = 3


class Ours:
    """Goes on from a place in the recorded thought, with the model's own sampling."""

    def __init__(self, precision: str) -> None:
        self._precision = precision
        self._thought = recorded_thought()
        self._runtime = Runtime()
        self.loaded = load_once(self._runtime.pool, DEFAULT_MODEL, precision)
        self.prompt_length = len(self._thought.prompt_ids)

    def writing_rate(self, context: int) -> float:
        trace = finish(self._job(context, TOKENS + 2), self._runtime)
        times = trace.output.token_seconds[-TOKENS - 1 :]  # the second token's time includes reserving the cache
        return TOKENS / (times[-1] - times[0])

    def reading_rate(self) -> float:
        self.loaded.scratch.clear()
        began = time.perf_counter()
        finish(self._job(PROMPT, 1), self._runtime)
        return PROMPT / (time.perf_counter() - began)

    def _job(self, context: int, tokens: int) -> Job:
        settings = recorded_settings(self._thought).updated(max_new_tokens=tokens)
        return branch_job(self._thought, context - self.prompt_length, precision=self._precision, settings=settings)


def bare_rate(thought: Trace) -> float:
    """The cache holds noise, since reading so many tokens in emulated bf16 would take ten minutes."""
    model = AutoModelForCausalLM.from_pretrained(DEFAULT_MODEL, dtype=torch.bfloat16)
    config = model.config
    shape = (2, 1, config.num_key_value_heads, DEPTH - 1, config.hidden_size // config.num_attention_heads)
    cache = DynamicCache(tuple(torch.randn(shape).bfloat16()) for _ in range(config.num_hidden_layers))
    ids = torch.tensor([(thought.prompt_ids + thought.output_ids)[:DEPTH]])
    watch = Stopwatch()
    model.generate(ids, cache=cache, use_cache=True, min_new_tokens=12, max_new_tokens=12, streamer=watch)
    return watch.rate


def rows() -> Iterator[Row]:
    if has_gpu():
        raise Unmeasurable("it is for a CPU")
    require_llama_cpp()
    with TemporaryDirectory() as folder:
        files = write_models(Path(folder), ["Q8_0", "Q4_0"])
        for precision, kind, deep_target in (("auto", "Q8_0", 1.0), ("int4", "Q4_0", 1.1)):
            ours = Ours(precision)
            name = f"`{ours.loaded.precision}` against llama.cpp's {kind}"
            short = ours.prompt_length
            pairs = [(ours.writing_rate(short), *llama_rates(files[kind], 1, write=TOKENS)) for _ in range(ROUNDS)]
            yield Row(f"{name}, short context", *map(median, zip(*pairs, strict=True)), "tokens/s", at_least=0.9)

            deep = median(ours.writing_rate(DEPTH) for _ in range(ROUNDS))
            theirs = median(llama_rates(files[kind], ROUNDS, write=TOKENS, depth=DEPTH))
            yield Row(f"{name}, {DEPTH:,} tokens in", deep, theirs, "tokens/s", at_least=deep_target)

            if precision == "auto":
                bare = bare_rate(recorded_thought())
                yield Row(f"The same against `generate()` in bf16, {DEPTH:,} in", deep, bare, "tokens/s", at_least=3)
                pairs = [(ours.reading_rate(), *llama_rates(files[kind], 1, read=PROMPT)) for _ in range(ROUNDS)]
                rates = map(median, zip(*pairs, strict=True))
                yield Row(f"{name}, reading {PROMPT} tokens", *rates, "tokens/s", at_least=1.5)
            ours.loaded.free()
