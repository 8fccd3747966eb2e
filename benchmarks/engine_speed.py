"""The engines' own speed, measured inside their environments."""

import subprocess

from benchmarks.row import Unmeasurable
from playground.engines.environments import find_environment, how_to_add
from playground.engines.parser import EngineParser
from playground.errors import InputError
from playground.trace import Trace

_IMPORT = """import time
began = time.perf_counter()
from sglang.srt.parser.reasoning_parser import ReasoningParser
print(time.perf_counter() - began)"""


def seconds_per_token(lane: str, trace: Trace, repeats: int = 3) -> float:
    """The best of `repeats`, for a lane such as `vllm:qwen3` fed the trace's tokens one at a time.

    Only the parser's calls count, not detokenising or the pipe. The stopwatch adds a fraction of a microsecond.
    """
    try:
        parser = EngineParser(lane, trace)
        runs = [parser.feed(trace, 1) for _ in range(repeats)]
    except InputError as missing:
        raise Unmeasurable(missing) from None
    if failed := next((run for run in runs if run.failure), None):
        raise ValueError(failed.error)
    return min(run.seconds for run in runs) / len(runs[0].deltas)


def sglang_import_seconds(repeats: int = 3) -> float:
    """The best of `repeats` fresh interpreters, not counting their own start."""
    environment = find_environment("sglang", "")
    if environment is None:
        raise Unmeasurable(how_to_add("sglang", ""))
    command = [environment.python, "-c", _IMPORT]
    outputs = (subprocess.check_output(command, text=True, stderr=subprocess.PIPE) for _ in range(repeats))
    return min(float(output.split()[-1]) for output in outputs)
