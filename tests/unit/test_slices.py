"""A slice is never blamed for what lies outside it. Every stream here is constructed."""

import json
import re
from itertools import combinations

import pytest

from playground import diagnose, read_trace, verdict
from playground.analysis.findings.diagnose import diagnosis_of
from playground.analysis.findings.registry import RULES
from playground.analysis.findings.sight import FACTS
from tests.support.responses import chat, chunk, closing_chunk

ANSWER = "The ferry to Oban leaves at noon."
USAGE = closing_chunk(usage={"prompt_tokens": 30, "completion_tokens": 90})


def deltas(field, *texts):
    return [chunk({field: text}) for text in texts]


def call(index, *arguments):
    first = {"index": index, "id": f"call_{index}", "function": {"name": "tide", "arguments": ""}}
    rest = [{"index": index, "function": {"arguments": text}} for text in arguments]
    return [chunk({"tool_calls": [part]}) for part in (first, *rest)]


def events(finish, *chunks):
    whole = [chunk({"role": "assistant"}), *chunks, chunk({}, finish), USAGE]
    return [*(f"data: {json.dumps(each)}\n\n" for each in whole), "data: [DONE]\n\n"]


THOUGHT = deltas("reasoning", "The user asks", " for it as\n", '{"port": "Oban"}', ", so I say:\n", ANSWER)
STREAMS = {
    "answer": events("stop", *THOUGHT, *deltas("content", ANSWER, " Ask the\n", "assistant\n", "=" * 60, "\nBye.")),
    "calls": events("tool_calls", *THOUGHT[:2], *call(0, '{"port": ', '"Ob', 'an"}'), *call(1, '{"port"', ': "Ayr"}')),
    "text-and-call": events("tool_calls", *deltas("content", "One", " moment."), *call(0, "{", "}")),
}


def warnings(paste):
    return [finding.code for finding in diagnose(read_trace(paste)) if finding.severity == "warning"]


@pytest.mark.parametrize("stream", STREAMS.values(), ids=STREAMS)
def test_no_slice_of_a_healthy_stream_draws_a_warning(stream):
    assert verdict(read_trace("".join(stream))) == "sound"
    for start, end in combinations(range(len(stream) + 1), 2):
        if start < len(stream) - 1:  # `[DONE]` alone holds no data
            assert warnings("".join(stream[start:end])) == [], (start, end)


@pytest.mark.parametrize("stream", STREAMS.values(), ids=STREAMS)
def test_no_marked_gap_in_a_healthy_stream_draws_a_warning(stream):
    for start, end in combinations(range(1, len(stream)), 2):
        paste = "".join([*stream[:start], "...\n\n", *stream[end:]])
        assert warnings(paste) == [], (start, end)
        assert verdict(read_trace(paste)) != "faulty"


def test_no_slice_of_a_call_in_langchains_chunks_draws_a_warning():
    parts = [{"name": "tide", "args": "", "id": "a"}, *({"args": text} for text in ('{"port"', ": ", '"Oban"', "}"))]
    lines = [f"AIMessageChunk(content='', tool_call_chunks={[part | {'index': 0}]})" for part in parts]
    for start, end in combinations(range(len(lines) + 1), 2):
        assert warnings("\n".join(lines[start:end])) == [], (start, end)


def test_no_marked_gap_in_a_healthy_text_draws_a_warning():
    text = "<think>\nThe list will say.\n</think>\n\nI will look.\n"
    text += '<tool_call>\n{"name": "tide", "arguments": {}}\n</tool_call>'
    edges = [found.end() for found in re.finditer(r"\s|\Z", text)]
    for start, end in combinations(edges, 2):
        assert warnings(f"{text[:start]}\n[... omitted ...]\n{text[end:]}") == [], (start, end)


@pytest.mark.parametrize(
    ("code", "stream"),
    [
        ("empty-answer", events("stop", *THOUGHT[:2])),
        ("unclosed-reasoning", events("length", *THOUGHT[:2])),
        ("malformed-call", events("tool_calls", *THOUGHT[:2])),
        ("reasoning-in-content", events("stop", *deltas("content", "<think>", "Hm.", "</think>", ANSWER))),
    ],
)
def test_a_fault_that_a_slice_does_show_is_named_without_its_start(code, stream):
    assert code in warnings("".join(stream[1:]))


def test_the_verdict_on_a_slice_says_what_it_lacks_and_how_to_get_it():
    said = diagnosis_of(read_trace("".join(STREAMS["answer"][:3])))
    assert said.verdict.state == "unknown"
    assert said.scope.unseen.startswith("Not seen: the end,") and "curl" in said.scope.advice
    assert "how it ended" in said.scope.unseen.partition("Not checked")[2]
    assert "how it ended" in diagnosis_of(read_trace(chat({"content": ANSWER}))).scope.checked


def test_every_rule_needs_only_facts_that_exist():
    assert all(rule.needs <= FACTS for rule in RULES)
