"""Runs in vLLM's environment. Each line of input is a server's arguments; it forks that server, and prints its PID.

Sampling and grammars belong to the core, so these servers prove nothing about them.
"""

import asyncio
import json
import os
import sys
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import numpy as np

SCRIPT = json.loads(Path(sys.argv[1], "script.json").read_bytes())
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # vLLM logs to standard output

from vllm.entrypoints.launchers.api_server import entry  # noqa: E402
from vllm.platforms.cpu import CpuPlatform  # noqa: E402
from vllm.v1.engine import EngineCoreOutput, EngineCoreOutputs, FinishReason, async_llm  # noqa: E402
from vllm.v1.outputs import LogprobsLists  # noqa: E402


def continuation(prompt, has_grammar, waits_for_reasoning):
    wants_call = SCRIPT["call"] in prompt and SCRIPT["result"] not in prompt
    token, ids = prompt[-1], []
    while token != SCRIPT["end"]:
        if has_grammar and (token == SCRIPT["fork"] or not (ids or waits_for_reasoning)):
            token = SCRIPT["json"]
        elif wants_call and token == SCRIPT["fork"]:
            token = SCRIPT["call"]
        else:
            token = SCRIPT["next"].get(str(token), SCRIPT["json"])
        ids.append(token)
    return ids


def certain(token, sampling):
    """The chosen token comes first, and then the likeliest, of which it is one."""
    if sampling.logprobs is None:
        return None
    ids = np.array([[token, token, *range(sampling.logprobs)][: sampling.logprobs + 1]])
    return LogprobsLists(ids, np.where(ids == token, 0.0, -30.0), np.array([1]))


class Core:
    """It writes the model's script, a token a step."""

    engine_ranks_managed = [0]

    def __init__(self, vllm_config, **_):
        self.resources = SimpleNamespace(engine_dead=False, stop_requested=False)
        grammars = vllm_config.structured_outputs_config
        self._waits_for_reasoning = bool(grammars.reasoning_parser) and not grammars.enable_in_reasoning
        self._steps = deque()

    async def add_request_async(self, request):
        sampling = request.sampling_params
        has_grammar = sampling.structured_outputs is not None
        whole = continuation([*map(int, request.prompt_token_ids)], has_grammar, self._waits_for_reasoning)
        for token in whole[: sampling.max_tokens]:
            self._steps.append(EngineCoreOutput(request.request_id, [token], new_logprobs=certain(token, sampling)))
        self._steps[-1].finish_reason = FinishReason.STOP if token == SCRIPT["end"] else FinishReason.LENGTH

    async def get_output_async(self):
        while await asyncio.sleep(0.002 if self._steps else 0.02) or not self._steps:
            pass
        return EngineCoreOutputs(outputs=[self._steps.popleft()])

    async def abort_requests_async(self, ids):
        self._steps = deque(step for step in self._steps if step.request_id not in ids)

    async def get_supported_tasks_async(self):
        return ("generate",)

    async def reset_mm_cache_async(self):
        pass

    def get_kv_event_sources(self):
        pass

    def shutdown(self, timeout=None):
        pass


CpuPlatform.check_and_update_config = classmethod(lambda *_: None)  # it demands a compiler for kernels
async_llm.EngineCoreClient.make_async_mp_client = Core
for line in sys.stdin:
    if pid := os.fork():
        print(pid, file=replies, flush=True)
        continue
    sys.argv = ["vllm", *json.loads(line)]
    try:
        entry.main()
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os.kill(os.getppid(), 9)  # which tells the test that waits for it
    os._exit(0)
