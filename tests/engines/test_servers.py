"""The three real servers, soundly configured, do with the constructed model what other tests count on."""

import httpx
import pytest

from playground import parse, read_trace
from tests.support.servers.model import ANSWER, MODEL, REASONING

pytestmark = pytest.mark.engines

TOOL = {"name": "get_weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}


@pytest.mark.parametrize("tools", [None, [{"type": "function", "function": TOOL}]], ids=["answer", "call"])
def test_it_thinks_and_then_answers_or_calls(served_by, sound_url, tools):
    body = {"model": MODEL, "messages": [{"role": "user", "content": "Hello"}], "tools": tools}
    reply = httpx.post(f"{sound_url(served_by)}/v1/chat/completions", json=body, timeout=60, trust_env=False)
    split = parse(read_trace(reply), "native")
    calls = [(call.name, call.arguments) for call in split.calls]
    assert split.reasoning == REASONING
    assert (split.answer, calls) == (("", [("get_weather", {"city": "Paris"})]) if tools else ("".join(ANSWER), []))
