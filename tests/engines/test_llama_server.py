"""A real llama-server, live and through pastes of what it sends."""

import httpx
import pytest

from playground import parse, read_trace
from playground.sources.server.live import ServerRequest, ServerRun
from tests.support.llama_server import ANSWER, MODEL, OUTPUT, REASONING, llama_server
from tests.support.vocabularies import encode, tokenizer_folder

pytestmark = pytest.mark.engines

KEY = "sk-live-4f9a8b7c6d5e"
MESSAGES = [{"role": "user", "content": "How does it stand?"}]
PROMPT = "<|im_start|>user\nHow does it stand?<|im_end|>\n<|im_start|>assistant\n"


@pytest.fixture(scope="module")
def server():
    with llama_server("--api-key", KEY) as running:
        yield running


def start(server, options=(), key=KEY, **fields):
    return ServerRun(ServerRequest(server.url, key, None, MESSAGES, dict(options), **fields), tokenizer_folder("qwen3"))


def ask(*args, **fields):
    run = start(*args, **fields)
    list(run)
    return run.trace


def paste(server, path, **body):
    headers = {"Authorization": f"Bearer {KEY}"}
    return read_trace(httpx.post(server.url + path, json=body, headers=headers, timeout=60, trust_env=False).text)


def test_chat_streams_the_servers_own_split_and_no_incomplete_ids(server):
    run = start(server)
    seen = {(run.trace.server.reasoning, run.trace.server.content, run.trace.output_ids is None) for _ in run}
    trace, split = run.trace, parse(run.trace, "qwen3")
    assert {("Okay", "", True), (f"{REASONING}\n", "It", True)} <= seen
    assert (split.parser, split.reasoning, split.answer) == ("native", REASONING, ANSWER)
    assert (trace.provenance.model, trace.server.engine, trace.ending.finish_reason) == (MODEL, "llama.cpp", "stop")
    assert (trace.prompt.text, trace.prompt_ids, trace.output_ids) == (PROMPT, encode("qwen3", PROMPT), None)


def test_thinking_off_closes_the_block_and_keeps_the_ids(server):
    trace = ask(server, {"thinking": False})
    assert trace.prompt.text == f"{PROMPT}<think>\n\n</think>\n\n"
    assert (trace.output_ids, trace.output.retokenised) == (encode("qwen3", ANSWER), False)
    assert trace.tokens[0].probability > 0.99


@pytest.mark.parametrize("fields", [{"prefer_ids": True}, {"raw_prompt": PROMPT}])
def test_completion_streams_raw_ids(server, fields):
    trace = ask(server, {"max_tokens": 4}, **fields)
    assert (trace.output_ids, trace.output.retokenised) == (encode("qwen3", OUTPUT)[:4], False)
    assert (trace.prompt.text, trace.ending.finish_reason) == (PROMPT, "length")


def test_ids_that_a_split_character_lost_are_retokenised_and_marked(server):
    trace = ask(server, raw_prompt=PROMPT)
    assert (trace.text, trace.output.retokenised) == (OUTPUT.removesuffix("<|im_end|>"), True)
    assert "IDs left out" in trace.note


def test_a_stop_string_is_named(server):
    trace = ask(server, {"stop": [" legs"]}, raw_prompt=PROMPT)
    assert (trace.ending.finish_reason, trace.ending.stop_reason) == ("stop", " legs")


def test_a_wrong_key_is_explained(server):
    with pytest.raises(ValueError, match=r"401.*Check the key"):
        ask(server, key="wrong")


@pytest.mark.parametrize("stream", [False, True])
def test_what_it_sends_reads_as_a_paste(server, stream):
    completion = paste(server, "/completion", prompt=PROMPT, return_tokens=True, stream=stream)
    assert completion.output_ids == (None if stream else encode("qwen3", OUTPUT))
    chat = paste(server, "/v1/chat/completions", messages=MESSAGES, logprobs=True, stream=stream)
    assert chat.output_ids is None
    for trace in (completion, chat, paste(server, "/v1/completions", prompt=PROMPT, max_tokens=99, stream=stream)):
        split = parse(trace, "qwen3")
        assert (split.reasoning, split.answer) == (REASONING, ANSWER)
        assert (trace.server.engine, trace.ending.finish_reason) == ("llama.cpp", "stop")


def test_closing_frees_the_server_and_killing_it_keeps_the_partial_trace():
    with llama_server(endless=True) as endless:  # it has one slot, so the second run starts only if the first ended
        stopped, killed = start(endless), start(endless)
        next(step for step in stopped if stopped.trace.server.reasoning)
        stopped.close()
        next(step for step in killed if REASONING in killed.trace.server.reasoning)
        endless.kill()
        list(killed)
    assert (stopped.trace.ending.finish_reason, killed.trace.ending.finish_reason) == ("stopped", "error")
    assert parse(killed.trace, "qwen3").reasoning.startswith(REASONING)
    assert "dropped the connection" in killed.trace.ending.error
