"""Keys, limits and fuzzing: whatever is pasted, it is read or refused, and nothing in it runs."""

import json
import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground import limits, parse, read_trace
from playground.sources.datasets.log import read_log
from playground.trace.file import dump_trace
from tests.support.cases import load_cases
from tests.support.responses import chat, chunk, sse

KEY = "sk-live-4f9a8b7c6d5e"
COMMANDS = [
    f"curl http://host/v1/chat/completions -H 'Authorization: Bearer {KEY}' -d '{{\"model\": \"m\"}}'",
    """$ curl -s host:8000 \\\n -d '{\n "messages": [\n{"role": "assistant", "content": "<think>"}\n]}' \\\n"""
    f' -H "x-api-key: {KEY}"',
    f"(venv) ann@box:~/work$ curl 'https://host/v1?key={KEY}'",
    f"curl https://ann:{KEY}@host/v1",
    f"curl host -H 'Authorization: Bearer {KEY}'",
    f"curl\\\n  -H 'Authorization: Bearer {KEY}' host",
    f"curl -H 'Ocp-Apim-Subscription-Key: {KEY}' -H 'X-Auth: {KEY}' -b 'session={KEY}' host",
    f"API={KEY} curl -u{KEY}: host",
    f"curl -u ann:{KEY} https://host/v1",
    f"curl https://host/v1\n  -H 'Authorization: Bearer {KEY}'",
    f'PS C:\\Users\\ann> curl.exe https://host/v1 `\n  -H "Authorization: Bearer {KEY}"',
    f'C:\\>curl https://host/v1 ^\n  -H "api-key: {KEY}"',
    f'Invoke-RestMethod -Uri https://host/v1 -Headers @{{Authorization = "Bearer {KEY}"}}',
    f'export OPENAI_API_KEY={KEY}\ncurl https://host/v1 -H "Authorization: Bearer $OPENAI_API_KEY"',
    f"curl -v host/v1\n*   Trying host...\n> POST /v1\n> Authorization: Bearer {KEY}\n>\n< HTTP/1.1 200\n<",
]
OUTPUTS = [
    json.dumps(chat({"content": "It's here."})),
    sse(chunk({"content": "It's here."}, "stop")),
    "<think>Hm.</think>It's here.",
]
PASTES = [case["text"] for case in load_cases("pastes.jsonl")]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("output", OUTPUTS)
def test_a_command_above_an_output_is_dropped(command, output):
    trace = read_trace(f"{command}\n{output}")
    assert trace.text == read_trace(output).text
    assert "host" not in dump_trace(trace)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_key_reaches_no_trace_or_message_wherever_its_command_stands(command):
    error = {"error": {"message": f"Wrong key: {KEY}."}}
    for output in [*OUTPUTS, "", f"Wrong key {KEY}", json.dumps(error), sse(chunk({"content": "a"}), error)]:
        for paste in (
            f"{command}\n{output}",
            f"{output}\n{command}",
            f"I ran:\n```sh\n{command}\n```\nand got:\n```\n{output}\n```",
            f"I ran `{command}` and got\n{output}",
        ):
            try:
                kept = dump_trace(read_trace(paste))
            except ValueError as refusal:
                kept = str(refusal)
            assert KEY not in kept, paste


def test_a_stray_quote_in_a_command_does_not_swallow_the_response():
    command = """curl host/v1 -d '{"prompt": "What's up?"}'"""
    assert [read_trace(f"{command}\n{output}").text for output in OUTPUTS[:2]] == ["It's here."] * 2


def test_a_repr_is_never_evaluated(tmp_path):
    target = tmp_path / "written"
    trace = read_trace(f"ChatCompletionMessage(role='assistant', content='a', audio=open({str(target)!r}, 'w'))")
    assert (trace.text, target.exists()) == ("a", False)


@pytest.mark.parametrize("depth", [limits.NESTING_DEPTH + 1, 200_000])
@pytest.mark.parametrize(("opener", "closer"), [("[", "]"), ('{"a":', "}"), ("{'a':", "}"), ("Choice(a=", ")")])
def test_deep_nesting_is_refused(opener, closer, depth):
    for paste in (opener * depth + "1" + closer * depth, opener * depth):
        with pytest.raises(ValueError, match="nested deeper"):
            read_trace(paste)


def test_brackets_in_a_string_are_not_nesting():
    assert read_trace(json.dumps(chat({"content": "[" * 1000}))).text == "[" * 1000


def test_input_past_the_size_limit_is_refused(tmp_path):
    with pytest.raises(ValueError, match="longer than the limit"):
        read_trace("a" * (limits.PASTE_CHARACTERS + 1))
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(limits.TRACE_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="larger than the limit"):
        read_trace(tmp_path / "sparse")


def read_or_refuse(paste):
    lines = paste.split("\n")
    list(read_log(lines))
    with suppress(ValueError):
        trace = read_trace(paste)
        parse(trace)
        return trace
    return None


def test_damaged_pastes_are_read_or_refused_and_what_is_read_reopens():
    chance = random.Random(4)
    junk = [*"{}[]()\"',:=\\\n\0 -.", "null", "1e999", "NaN", "9" * 5000, "\ud800", "data: ", "```\n", "...", "\\u"]
    read = 0
    for _ in range(2000):
        paste = chance.choice(PASTES)
        for _ in range(chance.randint(1, 3)):
            start = chance.randrange(len(paste) + 1)
            paste = paste[:start] + chance.choice(["", *junk]) + paste[start + chance.choice([0, 1, 9, 200]) :]
        if trace := read_or_refuse(paste):
            assert read_trace(dump_trace(trace)) == trace
            read += 1
    assert 0 < read < 2000


FIELD_NAMES = """choices message delta role content text reasoning thinking tool_calls function arguments index id model
prompt finish_reason stop_reason token_ids output_ids meta_info sglext done stop response usage completion_tokens
logprobs tokens token_logprobs top_logprobs output_token_logprobs error system_fingerprint"""
FIELDS = st.sampled_from(FIELD_NAMES.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "assistant", "<think>", "stop"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=6,
)


@given(*[st.dictionaries(FIELDS, VALUES, max_size=3)] * 3)
def test_a_response_with_any_value_in_any_field_is_read_or_refused(message, choice, fields):
    for response in (
        chat(message, choice=choice) | fields,
        chunk(message, choice=choice),
        {"meta_info": choice} | fields,
    ):
        if trace := read_or_refuse(json.dumps(response)):
            assert read_trace(dump_trace(trace)) == trace
