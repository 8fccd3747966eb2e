"""Eight samples of SmolLM3 at once against one, on a CPU in the default precision."""

from collections.abc import Iterator
from statistics import median

from benchmarks.row import Row, Unmeasurable
from playground.generation.job import Job
from playground.generation.runtime import Runtime
from playground.generation.settings import Settings
from playground.models.catalogue import DEFAULT_MODEL
from playground.models.memory import has_gpu
from tests.support.running import finish_all

TOKENS = 16
ROUNDS = 3


def rows() -> Iterator[Row]:
    if has_gpu():
        raise Unmeasurable("its targets are for a CPU")
    runtime = Runtime()
    messages = [{"role": "user", "content": "Why is the sky blue?"}]

    def rate(samples: int) -> float:
        job = Job(DEFAULT_MODEL, "auto", messages, samples=samples, settings=Settings(max_new_tokens=TOKENS, seed=1))
        times = [trace.output.token_seconds for trace in finish_all(job, runtime)]
        return sum(len(each) - 1 for each in times) / (max(map(max, times)) - times[0][0])

    eight, one = map(median, zip(*[(rate(8), rate(1)) for _ in range(ROUNDS)], strict=True))
    yield Row("CPU: 8 samples of SmolLM3 against one", eight, one, "tokens/s", at_least=2.5)
