"""A small part of a response is read by its keys or its label, and a model's text that shows one stays text.

Every paste is constructed.
"""

import json

import pytest

from playground import diagnose, parse, read_trace
from tests.support.protocols import events
from tests.support.responses import chat, chunk, sse

CALL = '<tool_call>\n{"name": "f", "arguments": {"a": 1}}\n</tool_call>'
FIRST_CHUNK = sse(chunk({"role": "assistant"}), done=False)
LAST_CHUNK = sse(chunk({}, "stop"))
THOUGHT = "<think>Hm.</think>4"


def warnings_of(trace):
    return [finding.code for finding in diagnose(trace) if finding.severity == "warning"]


@pytest.mark.parametrize(
    ("paste", "code"),
    [
        ("""Function(arguments='{"a": 1}{"a": 1}', name='f')""", "malformed-call"),
        ("""tool_calls=[ToolCall(id='c', function=Function(arguments='{"a": 1', name='f'))]""", "malformed-call"),
        ('It sends {"name": "f", "arguments": "{\\"a\\": 1}}"} to me', "malformed-call"),
        (json.dumps({"runs": [{"got": {"content": "", "reasoning_content": f"So.\n{CALL}"}}]}), "tool-in-reasoning"),
        (f"2026-01-12 09:30:00 INFO LLM content: {CALL!r}\n2026-01-12 09:30:01 INFO done", "tool-in-content"),
        (f">>> r.choices[0].message.content\n{THOUGHT!r}\n>>> r.usage\nNone", "reasoning-in-content"),
        (f'print(r["message"]["content"])\n# {THOUGHT}', "reasoning-in-content"),
        ("role: assistant\ncontent: |\n  <think>\n  Hm.\n  </think>\n  4", "reasoning-in-content"),
        ('delta: {"content": "<think>"}\ndelta: {"content": "Hm"}', "reasoning-in-content"),
        (f'Reply {{ message: Said {{ content: "{THOUGHT}" }}, done: true }}', "reasoning-in-content"),
        (json.dumps(json.dumps(chat({"content": THOUGHT})))[1:-1], "reasoning-in-content"),
        ('{"message": {"content": "", "reasoning": "Hm."}, ← empty!\n"finish_reason": "stop"}', "empty-answer"),
        (
            "The model replies with:\n```\n<think>\nLet me\n```\nExpected:\n```\n<think>a</think>b\n```",
            "unclosed-reasoning",
        ),
        (f"{chat({'content': 'Hi'})}\nTypeError: Can only get item pairs from a mapping.", "template-error"),
        (f"AI_TypeValidationError: Type validation failed: Value: {json.dumps(chunk({'role': ''}))}", "broken-stream"),
        ("ValueError: Refused {'role': 'assistant', 'content': None, 'tool_calls': []}", "server-error"),
        (f"Expected:\n{chat({'content': '4'})}\nActual:\n{chat({'content': THOUGHT})}", "reasoning-in-content"),
        ('"content": "Hello<|im_end|>\\n<|im_start|>user\\nHi"', "run-on"),
        ('"usage": {"completion_tokens": 90},\n"finish_reason": "stop",\n"content": ""', "empty-answer"),
        ('{"index": 0, "id": "a", "function": {"name": "f", "arguments": "{}{}"}}', "malformed-call"),
        ("""[{'name': 'f', 'args': '{"a":', 'id': 'c', 'type': 'invalid_tool_call'}]""", "malformed-call"),
        (
            "\n".join(str({"index": 0, "id": n, "function": {"name": "f", "arguments": "{}"}}) for n in "ab"),
            "call-index",
        ),
    ],
)
def test_a_part_of_a_response_shows_its_fault(paste, code):
    assert warnings_of(read_trace(paste)) == [code]


@pytest.mark.parametrize(
    "paste",
    [
        json.dumps(chat({"content": "...", "reasoning": "..."})),
        json.dumps(chat({"tool_calls": [{"function": {"name": "f", "arguments": "{...}"}}]}, "tool_calls")),
        "{ choices: [ { index: 0, message: [Object], finish_reason: 'stop' } ] }",
        '{"choices": [{"message": {"role": "assistant", ...}, "finish_reason": "tool_calls"}]}',
        *(f"{FIRST_CHUNK}{words}\n{LAST_CHUNK}" for words in ("(lots of thinking)", "# 中间", ".\n.", "And the end:")),
        "<think>\nThe user wants...",
        "<think>\nThe user wants (output truncated)",
        "<think>\nThe user wants\n... 2000 more lines ...\n",
        "Be brief.<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n",
        "The prompt is:\n```\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n```",
    ],
)
def test_what_was_left_out_is_unseen_and_not_absent(paste):
    trace = read_trace(paste)
    assert not trace.coverage.is_whole
    assert warnings_of(trace) == []


@pytest.mark.parametrize(
    "answer",
    [
        "r = ask()\nprint(r.choices[0].message.content)",
        'A call looks like this:\n```json\n{"id": "c", "function": {"name": "f", "arguments": "{}"}}\n```',
        f"For example, the API returns:\n```json\n{json.dumps(chat({'content': 'Hi'}))}\n```",
        'Append {"role": "assistant", "content": None, "tool_calls": calls} to the list.',
        '```python\nmessage = AIMessage(content="Hello")\n```\nThis makes a message.',
        'Run:\nclient.chat.completions.create(model="m", extra_body={"think": True})\nand wait.',
        '{"title": "Tags", "content": "Use <think> to begin."}',
        '{"name": "Plato", "arguments": "The soul has three parts."}',
    ],
)
def test_an_answer_that_shows_a_record_stays_text(answer):
    trace = read_trace(answer)
    assert (trace.text, trace.server, trace.request.thinking) == (answer, None, None)
    assert warnings_of(trace) == []


@pytest.mark.parametrize("line", ["{ [5 bytes data]", "09:30:00 INFO Running", ": ping", "-----", "Chunk 7:"])
def test_what_a_program_prints_between_chunks_is_no_gap(line):
    assert warnings_of(read_trace(f"{line}\n{FIRST_CHUNK}{line}\n{LAST_CHUNK}".replace("data: [DONE]", ""))) == [
        "empty-answer"
    ]


def test_arguments_that_lost_their_backslashes_are_still_one_string():
    trace = read_trace('{"id": "c", "function": {"name": "f", "arguments": "{"a": "b", "c": {"d": "e"}}"}}')
    assert (parse(trace).calls[0].arguments, warnings_of(trace)) == ({"a": "b", "c": {"d": "e"}}, [])


def delta(name=None, arguments=None, **label):
    return chunk({"tool_calls": [{**label, "function": {"name": name, "arguments": arguments}}]})


@pytest.mark.parametrize(
    ("deltas", "names"),
    [
        ([delta(index=0, id="a"), delta("f", "{}", index=0)], ["f"]),
        ([delta(id="a", arguments=""), delta("f", "{"), delta(None, "}")], ["f"]),
        ([delta("f", "{", index=0, id="a"), delta("f", "}", index=0), delta("f", "", index=0)], ["f"]),
        ([delta("f", "{", index=0, id="a"), delta(None, "}", index=0, id="b")], ["f"]),
        ([delta("f", "{}", index=0, id="a"), delta("f", "{}", index=0, id="b")], ["f", "f"]),
        ([delta("f", "{}", index=0), delta("g", "", index=0), delta(None, "{}", index=0)], ["f", "g"]),
    ],
)
def test_deltas_join_the_call_that_they_belong_to(deltas, names):
    trace = read_trace(sse(chunk({"role": "assistant"}), *deltas, chunk({}, "tool_calls")))
    assert trace.server.tool_calls == [f'{{"name": "{name}", "arguments": {{}}}}' for name in names]
    assert "malformed-call" not in warnings_of(trace)


@pytest.mark.parametrize("kept", [(0,), (1,), (2,), (0, 1, 2)])
def test_arguments_that_come_in_no_delta_are_read_once(kept):
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"a": 1}'}
    repeats = [
        {"type": "response.function_call_arguments.done", "output_index": 0, "arguments": call["arguments"]},
        {"type": "response.output_item.done", "output_index": 0, "item": call},
        {"type": "response.completed", "response": {"output": [call]}},
    ]
    opening = {"type": "response.output_item.added", "output_index": 0, "item": call | {"arguments": ""}}
    trace = read_trace(events({"type": "response.created"}, opening, *(repeats[place] for place in kept)))
    assert (trace.server.tool_calls, warnings_of(trace)) == (['{"name": "f", "arguments": {"a": 1}}'], [])


@pytest.mark.parametrize(
    "turns",
    [
        [{"from": "function_call", "value": '<think>\nHm.\n</think>\n{"name": "f", "arguments": {"a": 1}}'}],
        [{"from": "gpt", "value": "", "reasoning": "Hm.", "tool_calls": [{"name": "f", "arguments": {"a": 1}}]}],
        [
            {"from": "gpt", "value": "<think>Hm.</think>"},
            {"from": "function_call", "value": '{"name": "f", "arguments": {"a": 1}}'},
        ],
        [
            {"role": "assistant", "channel": "analysis", "content": [{"type": "text", "text": "Hm."}]},
            {"role": "assistant", "channel": "commentary", "recipient": "functions.f", "content": '{"a": 1}'},
        ],
    ],
)
def test_a_row_with_a_thought_and_a_call(turns):
    trace = read_trace(json.dumps({"conversations": [{"from": "human", "value": "?"}, *turns]}))
    split = parse(trace)
    assert (split.reasoning, split.answer, len(split.tool_calls), warnings_of(trace)) == ("Hm.", "", 1, [])
