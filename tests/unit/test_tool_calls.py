"""`split.calls`: a name and arguments where they decode, and None where they do not."""

import json
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import playground
from playground import ToolCall, parse, read_trace
from tests.support.responses import chat
from tests.support.vocabularies import encode, tokenizer_folder

ADD = '{"name": "add", "arguments": {"a": 2}}'
HEADER = "<|channel|>commentary to=functions.add <|constrain|>json<|message|>"


def calls_in(text):
    return parse(f"</think><tool_call>{text}</tool_call>", "qwen3").calls


@pytest.mark.parametrize(
    ("text", "name", "arguments"),
    [
        (ADD, "add", {"a": 2}),
        ('{"arguments": {"name": "Ada"}, "name": "greet"}', "greet", {"name": "Ada"}),
        ('{"name": "add", "arguments": "{\\"a\\": 2}"}', "add", {"a": 2}),
        ('{"name": "time"}', "time", {}),
        ('{"name": "add", "parameters": {"a": 2}}', "add", None),
        ('{"name": "add", "arguments": [2]}', "add", None),
        ('{"name": "a\\"b", "arguments": {"a":', 'a"b', None),
        ('{"name": "add", "arguments": {"a": NaN}}', "add", None),
        ('{"name": "add", "arguments": {"a": 1e999}}', "add", None),
        ('{"name": "add", "arguments": {"a": "\ud800"}}', "add", None),
        pytest.param('{"name": "add", "arguments": {"a": ' + "[" * 600 + "]" * 600 + "}}", "add", None, id="deep"),
        ('{"name": "ad', None, None),
        ('{"name": 7, "arguments": {}}', None, None),
        ("<function=add>\n<parameter=a>2</parameter>\n</function>", "add", {"a": 2}),
        ("<function=add>\n<parameter=a>2", "add", None),
        ("add<arg_key>a</arg_key>2", "add", None),
        ("I will add them.", None, None),
        ("[]", None, None),
        ("", None, None),
    ],
)
def test_a_call_decodes_as_far_as_it_is_certain(text, name, arguments):
    assert calls_in(text) == [ToolCall(name, arguments, text)]


def test_a_list_is_one_text_and_several_calls_each_as_it_was_written():
    second = '{"name":"sub","arguments":{"b":[1, "],"]}}'
    split = parse(f"[TOOL_CALLS][ {ADD} ,\n{second},7]", "mistral")
    assert split.tool_calls == [f"[ {ADD} ,\n{second},7]"]
    assert split.calls == [
        ToolCall("add", {"a": 2}, ADD),
        ToolCall("sub", {"b": [1, "],"]}, second),
        ToolCall(None, None, "7"),
    ]


def test_a_header_names_its_call_whatever_the_arguments_are_called():
    text = '{"name": "Ada"}'
    output = f"{HEADER}{text}<|call|><|start|>assistant to=browser.open<|channel|>analysis<|message|>{{}}<|call|>"
    expected = [ToolCall("add", {"name": "Ada"}, text), ToolCall("browser.open", {}, "{}")]
    assert parse(output, "openai_gptoss").calls == expected
    ids, tokenizer = encode("openai_gptoss", output), tokenizer_folder("openai_gptoss")
    assert parse(ids, "openai_gptoss", tokenizer=tokenizer, native_reasoning="Hm.").calls == expected


@pytest.mark.parametrize("cut", [len("<|channel|>commentary to=functions.a"), len(HEADER)])
def test_a_header_that_the_prompt_began_names_the_call(cut):
    prompt = f"<|start|>user<|message|>Add.<|end|><|start|>assistant{HEADER[:cut]}"
    assert parse(HEADER[cut:] + '{"a": 2}', "openai_gptoss", prompt).calls == [ToolCall("add", {"a": 2}, '{"a": 2}')]


def test_a_servers_call_keeps_its_name_when_its_arguments_are_broken():
    sent = [{"function": {"name": name, "arguments": text}} for name, text in [("add", '{"a": 2}'), ("sub", '{"a":')]]
    trace = read_trace(json.dumps(chat({"content": None, "tool_calls": sent}, "tool_calls")))
    assert [(call.name, call.arguments) for call in parse(trace).calls] == [("add", {"a": 2}), ("sub", None)]


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.sampled_from([ADD, '{"name": ', '"x"', "[", "]", "{", "}", ",", " ", "\\", "1e999"])).map("".join))
def test_any_text_gives_calls_that_quote_it_and_can_be_written_as_json(text):
    calls = calls_in(text)
    assert calls and all(call.text in text for call in calls)
    json.dumps([asdict(call) for call in calls], allow_nan=False)


def test_the_types_that_public_functions_return_are_public():
    trace = read_trace(f"<think>a<tool_call>{ADD}</tool_call>")
    split = parse(trace, "qwen3")
    returned = [trace, split, split.boundaries[0], split.calls[0], playground.diagnose(trace, "qwen3")[0]]
    for value in [*returned, playground.StreamParser("qwen3").finish()]:
        assert type(value).__name__ in playground.__all__ and getattr(playground, type(value).__name__) is type(value)
