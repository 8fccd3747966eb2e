"""A finding belongs to the output, so no way of printing, logging, trimming or quoting it may lose or add one."""

import random
from itertools import cycle, islice

import pytest

from playground import diagnose, read_trace
from tests.support.protocols import PROTOCOLS, Said
from tests.support.responses import chat, chunk
from tests.support.wrappers import ELISIONS, PREFIXES, PRINTERS, SURROUNDINGS

CALL = '<tool_call>\n{"name": "get_tide", "arguments": {"port": "Brest"}}\n</tool_call>'
FAULTS = {
    None: Said('It\'s "half" of 90:\n```json\n{"role": "assistant"}\n```', "It is 45.", {"port": "Brest"}),
    "unclosed-reasoning": Said("Count the rungs, then the", "", is_cut=True),
    "cut-off": Said("Count the rungs.", "There are twelve, of which", is_cut=True),
    "structured-output": Said('{"fruit": "quince", "count": 3}', ""),
    "reasoning-in-content": Said("", "<thinking>A score is twenty.</thinking>\nSixty."),
    "duplicated-reasoning": Said("The ferry leaves at noon.", "The ferry leaves at noon."),
    "literal-marker": Said("It strips all up to `", "` and keeps the rest."),
    "loop": Said("Let me count the posts again. " * 8, "", is_cut=True),
    "special-tokens-stripped": Said("", "analysisEasy.assistantfinalFour."),
    "tool-in-content": Said("I need the table.", f"Let me look.\n{CALL}"),
    "tool-in-reasoning": Said(f"I need the table.\n{CALL}", ""),
    "prompt-opened": Said("", "Half of 18.\n</think>\n\nIt is 9."),
    "empty-answer": Said("Half of 18.", ""),
    "answer-wrapper": Said("Half of 18.", "It is 9.<|im_end|>"),
    "run-on": Said("Half of 18.", "It is 9.<|im_end|>\n<|im_start|>user\nAnd of 40?"),
    "template-leak": Said("", "assistant\n\nThe ferry leaves at noon."),
}


def call(arguments="{}", **label):
    return {"tool_calls": [{**label, "function": {"name": "get_tide", "arguments": arguments}}]}


ROLE = chunk({"role": "assistant"})
CALLED = chunk({}, "tool_calls")
# These lie in the chat API's own fields, so they are not crossed with other protocols.
FAULTS_OF_THE_CHAT_API = {
    "call-index": [ROLE, chunk(call(index=0, id="a")), chunk(call(index=0, id="b")), CALLED],
    "malformed-call": [ROLE, chunk(call('{"port": }', index=0, id="a")), CALLED],
    "finish-reason": [ROLE, chunk({"content": "It is"}, "stop"), chunk({"content": " noon."})],
    "output-dropped": [chat({"content": ""}, usage={"completion_tokens": 57})],
    "stopped-at-once": [chat({"content": ""}, usage={"completion_tokens": 1})],
}
ROUNDS = 40
AXES = [PROTOCOLS, ("whole", "stream"), PRINTERS, ELISIONS, PREFIXES, SURROUNDINGS]


def pasted(said, protocol, shape, printer, elision, prefix, surrounding):
    records = [PROTOCOLS[protocol].whole(said)] if shape == "whole" else PROTOCOLS[protocol].stream(said)
    return wrapped(records, printer, elision, prefix, surrounding)


def wrapped(records, printer, elision, prefix, surrounding):
    texts = (ELISIONS[elision](PRINTERS[printer](record)) for record in records)
    return SURROUNDINGS[surrounding]("\n".join(map(PREFIXES[prefix], texts)))


def crossings(seed):
    """Every wrapper of every kind comes several times, each time with others at random."""
    chance = random.Random(seed)
    return zip(*(chance.sample([*islice(cycle(axis), ROUNDS)], k=ROUNDS) for axis in AXES), strict=True)


def warnings_of(trace):
    return {finding.code for finding in diagnose(trace) if finding.severity == "warning"}


@pytest.mark.parametrize("code", FAULTS)
def test_a_fault_keeps_its_finding_in_every_wrapper(code):
    said = FAULTS[code]
    for wrappers in crossings(str(code)):
        (trace,) = read_trace(pasted(said, *wrappers)).family
        assert (trace.server.reasoning, trace.server.content) == (said.reasoning, said.answer), wrappers
        assert code in warnings_of(trace) if code else not warnings_of(trace), wrappers


@pytest.mark.parametrize("code", FAULTS_OF_THE_CHAT_API)
def test_a_fault_of_the_chat_api_keeps_its_finding_in_every_wrapper(code):
    for _, _, *wrappers in crossings(code):
        assert warnings_of(read_trace(wrapped(FAULTS_OF_THE_CHAT_API[code], *wrappers))) == {code}, wrappers


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_slice_of_a_healthy_stream_is_blamed_in_any_wrapper(protocol):
    events = PROTOCOLS[protocol].stream(FAULTS[None])
    chance = random.Random(protocol)
    for _, _, printer, _, prefix, surrounding in crossings(protocol):
        start, gap, after_gap, end = sorted(chance.choices(range(len(events) + 1), k=4))
        lines = [PREFIXES[prefix](PRINTERS[printer](event)) for event in events]
        shown = ["...", *lines[start : gap + 1], "...", *lines[after_gap + 1 : end + 1]]
        paste = SURROUNDINGS[surrounding]("\n".join(shown))
        assert not set().union(*map(warnings_of, read_trace(paste).family)), paste
