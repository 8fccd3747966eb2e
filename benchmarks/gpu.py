"""Decoding on CUDA in bf16, with random weights of real shapes, through all of a run but the page."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModelForCausalLM

from benchmarks.row import Row, Unmeasurable
from benchmarks.settle import settle_seconds
from benchmarks.stopwatch import Stopwatch
from playground.generation.job import Job
from playground.generation.run import Grown
from playground.generation.runtime import Runtime
from playground.generation.settings import Settings
from playground.trace import Trace
from tests.support.loading import load_once
from tests.support.random_models import config_of, save_tokenizer
from tests.support.running import finish_all

SMOLLM3 = {"model_type": "smollm3", "vocab_size": 128_256, "hidden_size": 2048, "intermediate_size": 11_008}
SMOLLM3 |= {"num_attention_heads": 16, "num_key_value_heads": 4, "tie_word_embeddings": True}
QWEN3_8B = {"model_type": "qwen3", "vocab_size": 151_936, "hidden_size": 4096, "intermediate_size": 12_288}
QWEN3_8B |= {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128}
SAMPLING = {"temperature": 0.6, "top_p": 0.95, "top_k": 50}  # SmolLM3's own
ROUNDS = 3


class Bench:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.runtime = Runtime()
        self.loaded = load_once(self.runtime.pool, folder, "bf16")

    def job(self, tokens: int, prompt: int = 256, samples: int = 1) -> Job:
        settings = Settings(max_new_tokens=tokens, seed=1, parser="qwen3", **SAMPLING)
        return Job(self._folder, "bf16", raw_prompt="a" * (prompt - 1) + "<think>", samples=samples, settings=settings)

    def run(self, job: Job) -> Trace:
        trace = finish_all(job, self.runtime)[0]
        if trace.ending.error or trace.provenance.runner != "CUDA graph":
            raise RuntimeError(trace.ending.error or f"The runner was {trace.provenance.runner}.")
        return trace

    def seconds(self, job: Job) -> float:
        """The whole run, with reading the prompt and the capture."""
        began = time.perf_counter()
        self.run(job)
        return time.perf_counter() - began

    def token_seconds(self, prompt: int) -> float:
        """Once the step is captured."""
        times = [self.run(self.job(300, prompt)).output.token_seconds[2:] for _ in range(ROUNDS)]
        return median((each[-1] - each[0]) / (len(each) - 1) for each in times)

    def bare_rate(self) -> float:
        prompt = torch.ones(1, 256, dtype=torch.long, device=self.loaded.device)
        watch = Stopwatch()
        self.loaded.model.generate(prompt, max_new_tokens=64, do_sample=True, streamer=watch, **SAMPLING)
        return watch.rate


@contextmanager
def bench_of(shape: dict[str, object]) -> Iterator[Bench]:
    with TemporaryDirectory() as folder:
        config = config_of(num_hidden_layers=36, max_position_embeddings=65_536, **shape)
        save_tokenizer(folder, config.vocab_size)
        with torch.device("cuda"):
            AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
        bench = Bench(folder)
        yield bench
        bench.loaded.free()


def bandwidth() -> float:
    """Bytes a second: the better of reading and of copying 4 GB."""
    source, target = torch.zeros(2, 2**30, device="cuda")
    rates = []
    for action, moved in [(source.sum, source.nbytes), (lambda: target.copy_(source), 2 * source.nbytes)] * 10:
        began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        began.record()
        action()
        ended.record()
        ended.synchronize()
        rates.append(1000 * moved / began.elapsed_time(ended))
    return max(rates)


def rows() -> Iterator[Row]:
    if not torch.cuda.is_available():
        raise Unmeasurable("it needs CUDA")
    with bench_of(SMOLLM3) as bench:
        began = time.perf_counter()
        run = bench.runtime.start(bench.job(1))
        next(event for event in run if isinstance(event, Grown))
        yield Row("GPU: from loaded weights to the first token", time.perf_counter() - began, 3, "s", at_most=1)
        run.close()

        bench.run(bench.job(8))  # compiles the kernels
        one = bench.seconds(bench.job(4000))
        bare = max(bench.bare_rate() for _ in range(ROUNDS))
        yield Row("GPU: one row of 4,000 tokens against `generate()`", 4000 / one, bare, "tokens/s", at_least=4)
        many = bench.seconds(bench.job(4000, samples=32))
        yield Row("GPU: 32 samples of 4,000 tokens against one", many, one, "s", at_most=1.6)
        thought = bench.run(bench.job(4000))
        early = median(settle_seconds(thought, bench.runtime) for _ in range(ROUNDS))
        yield Row("GPU: 16 points of 4,000 tokens against the thought", early, one, "s", at_most=0.25)
        long, short = (1000 * bench.token_seconds(prompt) for prompt in (30_000, 1000))
        yield Row("GPU: a token at 30k of context against 1k", long, short, "ms", at_most=1.5)

    with bench_of(QWEN3_8B) as bench:
        read = bench.loaded.memory_bytes - bench.loaded.model.get_input_embeddings().weight.nbytes
        ours = read / bench.token_seconds(256)
        yield Row("GPU: one row of an 8B shape against the card", ours / 1e12, bandwidth() / 1e12, "TB/s", at_least=0.6)
