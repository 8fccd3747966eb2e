"""Time to SmolLM3's first token with its default prompt, against `generate()` on the same checkpoint in bf16."""

import time
from collections.abc import Iterator

import torch
from transformers import AutoModelForCausalLM

from benchmarks.row import Row, Unmeasurable
from playground.generation.job import Job
from playground.generation.run import Grown
from playground.generation.runtime import Runtime
from playground.generation.settings import Settings
from playground.models.catalogue import DEFAULT_MODEL
from playground.models.cpu.kernels import has_native_bf16
from playground.models.memory import has_gpu


def rows() -> Iterator[Row]:
    if has_gpu() or has_native_bf16():
        raise Unmeasurable("its targets are for a CPU that lacks native bf16")
    runtime = Runtime()
    settings = Settings(max_new_tokens=1, temperature=0)
    list(runtime.start(Job(DEFAULT_MODEL, "bf16", raw_prompt="Warm up.", settings=settings)))
    model = AutoModelForCausalLM.from_pretrained(DEFAULT_MODEL, dtype=torch.bfloat16)  # ours may be packed
    model.generate(torch.tensor([[1, 2, 3]], device=model.device), max_new_tokens=1, do_sample=False)

    for what, question, target in (("first", "What is 2+2?", 0.4), ("second", "Why is the sky blue?", 0.2)):
        began = time.perf_counter()
        run = runtime.start(Job(DEFAULT_MODEL, "bf16", [{"role": "user", "content": question}], settings=settings))
        next(event for event in run if isinstance(event, Grown))
        ours = time.perf_counter() - began
        run.close()

        began = time.perf_counter()
        model.generate(torch.tensor([run.trace.prompt_ids], device=model.device), max_new_tokens=1, do_sample=False)
        bare = time.perf_counter() - began
        yield Row(f"SmolLM3's first token against bf16 `generate()`: {what} question", ours, bare, "s", at_most=target)
