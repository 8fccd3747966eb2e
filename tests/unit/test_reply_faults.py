"""Faults around a reply's text: its turn's edges, its calls' syntax, its usage and its stream. All are constructed."""

import json

import pytest

from playground import diagnose, parse, read_trace, verdict
from playground.parsing.registry import turns
from playground.sources.server.engines import ENGINES
from tests.support.responses import chat, chunk, closing_chunk, sse

ARGUMENTS = '{"port": "Oban"}'
JSON = f'{{"name": "tide", "arguments": {ARGUMENTS}}}'
TOOLS = [{"type": "function", "function": {"name": "tide", "parameters": {"type": "object"}}}]
REQUEST = {"messages": [{"role": "user", "content": "High water?"}], "tools": TOOLS}
CALL = {"id": "call_1", "type": "function", "function": {"name": "tide", "arguments": ARGUMENTS}}
UNJOINED = [{"name": "tide", "arguments": ""}, {"arguments": '{"port": '}, {"arguments": '"Oban"}'}]
ROLE = chunk({"role": "assistant"})


def said(content, **fields):
    return json.dumps(chat({"content": content}, **fields))


def asked(reply, **fields):
    return f"{json.dumps(REQUEST | fields)}\n{reply}"


def used(tokens, **details):
    return {"prompt_tokens": 30, "completion_tokens": tokens, "completion_tokens_details": details}


def call_delta(name=None, arguments="", **label):
    return chunk({"tool_calls": [{**label, "function": {"name": name, "arguments": arguments}}]})


def found(paste, severity="warning"):
    findings = diagnose(read_trace(paste))
    return [finding.code for finding in findings if finding.severity == severity and finding.code != "field-name"]


BENT_CALLS = [
    f"<function-call>\n{JSON}\n</function-call>",
    f"I will look.\n<tools>\n{JSON}\n</tools>",
    f"<toolcall>{JSON}</toolcall>",
    f"[TOOL_REQUEST]{JSON}[END_TOOL_REQUEST]",
    '[TOOL_CALL]\n{tool => "tide", args => {\n  --port "Oban"\n}}\n[/TOOL_CALL]',
    f"[Calling tool: tide({ARGUMENTS})]",
    "```tool_code\nprint(tide(port='Oban'))\n```",
    f"<tool_use>\n<name>tide</name>\n<arguments>{ARGUMENTS}</arguments>\n</tool_use>",
    f'<function name="tide">{ARGUMENTS}</function>',
    '<|DSML|invoke name="tide">\n<|DSML|parameter name="port">Oban</|DSML|parameter>\n</|DSML|invoke>',
    f"Tool call: tide({ARGUMENTS})",
    f"I will look that up.\n\n{JSON}",
    f"I will look that up. {JSON}",
    f'{{"type": "function", "function": {JSON}}}',
    f'{{"tool_calls": [{JSON}]}}',
    f"<json>{JSON}</json>",
    f"tide[ARGS]{ARGUMENTS}",
    f"to=functions.tide {ARGUMENTS}",
    f"<|tool▁call▁begin|>tide<|tool▁sep|>{ARGUMENTS}<|tool▁call▁end|>",
    '<｜｜DSML｜｜invoke name="tide">\n<｜｜DSML｜｜parameter name="port">Oban',
    f"assistant to=functions.tide code 海港 {ARGUMENTS}",
    '< | DSML | invoke name="tide">\n< | DSML | parameter name="port">Oban',
]
CALLS_BY_NAME = ["<tide>\n<port>Oban</port>\n</tide>", '<tide port="Oban"/>', 'One moment. [tide(port="Oban")]']
NO_CALLS = [
    "Use `<function-call>` tags, with a name and arguments.",
    f"Like this:\n```xml\n<tool_use>\n{JSON}\n</tool_use>\n```\nThat is all.",
    '<toolbar name="main">\n<input name="q">\n</toolbar>',
    "See [function calls](https://example.com/?name=a&param=b).",
    "[Tools]\nA hammer, a saw and a name: Oban.",
    f"<tools>\n{json.dumps({'name': 'ebb', 'description': 'Low water.', 'parameters': {'type': 'object'}})}\n</tools>",
    'Here is the step:\n{"name": "build", "args": ["-x"]}',
    'It is set up.\n{"name": "app", "parameters": {"a": 1}}',
    '<function name="main">\n<param>x</param>\n</function>',
    "The tide (high at noon) turns at six.",
    "Call `tide(port='Oban')` yourself:\n```python\ntide(port='Oban')\n```",
]


@pytest.mark.parametrize("content", BENT_CALLS)
def test_a_call_in_any_syntax_is_found_with_or_without_the_tools(content):
    for paste in (said(content), asked(said(content))):
        assert found(paste) == ["tool-in-content"]
        assert "`tide`" in diagnose(read_trace(paste))[0].message


@pytest.mark.parametrize("content", CALLS_BY_NAME)
def test_only_the_tools_show_a_call_that_has_no_wrapper(content):
    assert found(asked(said(content))) == ["tool-in-content"]
    assert found(said(content)) == []


@pytest.mark.parametrize("content", NO_CALLS)
def test_talk_of_calls_is_no_call(content):
    assert found(said(content)) == found(asked(said(content))) == []


def test_a_syntax_that_the_prompt_teaches_is_a_note():
    taught = [{"role": "user", "content": "Write calls in <tool_use> tags."}]
    paste = asked(said(f"<tool_use>{JSON}</tool_use>"), messages=taught, tools=None)
    assert (found(paste), found(paste, "info")) == ([], ["tool-in-content"])


def test_a_marker_in_a_name_shows_that_a_parser_returned_the_call():
    assert "malformed-call" in found(JSON.replace("tide", "tide<|channel|>analysis"))


def test_a_finish_reason_that_a_tool_keeps_beside_a_reply_is_no_second_reply():
    record = {"info": {"finish_reason": "stop"}, "response": chat({"content": "Noon."})}
    assert len(read_trace(json.dumps(record)).family) == 1


def test_a_rollout_of_several_turns_draws_no_warning():
    first = f"<think>Hm.</think><tool_call>{JSON}</tool_call><|im_end|>\n"
    result = "<|im_start|>user\n<tool_response>Noon.</tool_response><|im_end|>\n"
    paste = f"{first}{result}<|im_start|>assistant\n<think>So.</think>It is noon.<|im_end|>"
    assert (found(paste), verdict(read_trace(paste))) == ([], "unknown")


def test_a_call_straight_after_a_sentence_picks_its_format():
    split = parse(read_trace("Let me look.<|tool_call_start|>[tide(port='Oban')]<|tool_call_end|>"))
    assert (split.answer, [call.name for call in split.calls]) == ("Let me look.", ["tide"])


@pytest.mark.parametrize("token", turns().end_of_turn)
def test_every_end_of_turn_ends_the_output(token):
    assert found(said(f"It is noon.{token}And what of Ayr? It is one.")) == ["run-on"]
    assert found(f"It is noon.{token}{token * 40}") == []
    assert found(said(f"It ends with `{token}`, and no more.")) == []


RUN_ON = [
    "It is noon.\n<|im_start|>user\nAnd in Ayr?",
    "It is noon.<|user|>\nAnd in Ayr?",
    "It is noon.\nuser\nAnd in Ayr?\nassistant\nIt is one.",
    "It is noon.</s> [INST] And in Ayr? [/INST] It is one.",
    "It is noon.\n\nHuman: And in Ayr?",
    "It is noon.assistant\n\nIt is one.",
    "Obanassistant\n\nAyrassistant\n\nWick",
    "It is noon.<end_of_turn>\n<end_of_turn>\n<end_of_turn>\n",
    "I will look.\n<tool_response>\nNoon.\n</tool_response>",
]
LEAKS = [
    "assistant\n\nIt is noon.",
    "model\nIt is noon.",
    "<|start_header_id|>assistant<|end_header_id|>\n\nIt is noon.",
    "<|im_start|>assistant\nIt is noon.",
    "It is noon.[/INST]",
]
FAULTS = [
    *(("run-on", said(content)) for content in RUN_ON),
    *(("template-leak", said(content)) for content in LEAKS),
    ("stopped-at-once", said("", usage=used(1))),
    ("stopped-at-once", sse(ROLE, chunk({}, "stop"), closing_chunk(usage=used(1)))),
    ("output-dropped", said(None, usage=used(57))),
    ("output-dropped", said("\n\n", usage=used(257, reasoning_tokens=200))),
    ("empty-answer", said(None, usage=used(201, reasoning_tokens=200))),
    ("reasoning-in-content", json.dumps(chat({"content": "<think>Hm.</think>", "tool_calls": [CALL]}, "tool_calls"))),
    ("prompt-opened", json.dumps(chat({"content": "Hm.\n</think>\n", "tool_calls": [CALL]}, "tool_calls"))),
    ("reasoning-in-content", said("One moment.\n<thinking>\nHm.\n</thinking>\nIt is noon.")),
    ("finish-reason", asked(json.dumps(chat({"tool_calls": [CALL]})))),
    ("finish-reason", sse(ROLE, chunk({"content": "It is"}, "stop"), chunk({"content": " noon."}))),
    ("finish-reason", sse(ROLE, chunk({"content": "It is noon."}, "length"), chunk({}, "stop"))),
    ("finish-reason", asked(json.dumps(chat({"reasoning": "The tide at Oban"}, usage=used(8))), max_tokens=8)),
    ("reasoning-in-content", said("Okay, the user wants the tide. I should be brief.\n\nIt is noon.")),
    ("reasoning-in-content", "thought\nThe user wants the tide. I should be brief.\nIt is noon."),
    ("tool-in-content", said(JSON.replace("tide", "get_tide"))),
    ("tool-in-content", said('[get_tide(port="Oban")]')),
    ("tool-in-content", "```tool_code\nprint(tide(port='Oban'))\n```"),
    ("malformed-call", json.dumps(chat({"tool_calls": [CALL, CALL]}, "tool_calls"))),
    ("malformed-call", json.dumps(chat({"tool_calls": [CALL | {"id": None}]}, "tool_calls"))),
    ("malformed-call", ARGUMENTS * 2),
    ("malformed-call", "{}" + ARGUMENTS),
    ("malformed-call", f'"arguments": {json.dumps(ARGUMENTS * 2)}'),
    ("malformed-call", f'"name": "tide", "arguments": {json.dumps(ARGUMENTS[:-1])}'),
    ("malformed-call", "Calling tide<|channel|>commentary now"),
    ("cut-off", json.dumps({"finish_reason": "length", "usage": used(64)})),
    ("empty-answer", json.dumps({"content": {"role": "model"}, "finishReason": "MAX_TOKENS"})),
    ("stopped-at-once", json.dumps({"content": [], "stop_reason": "end_turn", "usage": {"output_tokens": 2}})),
    ("empty-answer", json.dumps({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}})),
    ("reasoning-in-content", json.dumps({"type": "output_text", "text": "<think>Hm.</think>Noon."})),
    ("reasoning-in-content", "======== Ai Message ========\n\n<think>Hm.</think>Noon."),
    ("tool-in-content", f"Final content: <tool_call>{JSON}</tool_call>\nTool calls: None"),
    ("tool-in-content", "I will look.\nprint(default_api.tide(port='Oban'))"),
    ("cut-off", json.dumps({"done_reason": "length", "characters": 0, "seconds": 3.5})),
    ("structured-output", json.dumps(chat({"content": "", "reasoning": '{"port": "Oban"}'})).partition("ban")[0]),
    ("template-leak", "It is noon.\n</start_of_turn>"),
    ("template-leak", said("It is noon.<|im_end>")),
    ("unclosed-reasoning", "==========\n<think>\nThe tide at\n==========\nPrompt: 9 tokens, 80.1 tokens-per-sec"),
    ("unclosed-reasoning", "Loading shards: 100%\nModel output: <think>\nThe tide at"),
    ("loop", "High water?" + "The table for Oban is on page nine.\n" * 3 + "The table"),
    ("malformed-call", '{"port": "Oban</arg_value><arg_key>day</arg_key>"}'),
    ("malformed-call", json.dumps({"port": '<|"|>Oban<|"|>'})),
    ("loop", "".join(f"Wait, the tide is at {['noon', 'one', 'dusk'][int(n)]}. " for n in "01202110221001")),
    ("loop", "I will read the table for Oban, and then I will answer.\n</think>\n" * 7),
    ("cut-off", "try 1: finish=length, characters=0\ntry 2: finish=length, characters=0"),
    ("cut-off", '"stop_reason": "max_tokens"'),
    ("empty-answer", "finish_reason: stop\ncontent: (empty)\nreasoning_content: It is noon."),
    ("malformed-call", f"name: tide\narguments: {ARGUMENTS * 2}"),
    ("loop", "Thought for 2m\n" + "?" * 60),
    ("call-index", json.dumps(chat({"tool_calls": [{"function": part} for part in UNJOINED]}, "tool_calls"))),
    ("empty-answer", json.dumps(chat({"content": "", "reasoning": "Hm"}, "stop", {"delta": {"content": ""}}))),
    ("loop", "<pad><pad><pad>..."),
    ("loop", "<unused3><unused80><unused11> noon"),
    ("loop", "Oban " * 9),
    ("loop", "It is noon.\n" + "Let me read the table.\n" * 3 + "..."),
    ("loop", "I will look.\nNo, I will ask first.\n" * 2 + "(and this repeats until the limit)"),
    ("broken-stream", sse(ROLE, chunk({"content": "It is noon."}))),
    *(
        ("call-index", sse(ROLE, *deltas, chunk({}, "tool_calls")))
        for deltas in (
            [call_delta("tide", ARGUMENTS, index=0, id="a"), call_delta("tide", ARGUMENTS, index=0, id="b")],
            [call_delta("tide", ARGUMENTS, id="a")],
            [call_delta("tide", ARGUMENTS, index=-1, id="a")],
            [chunk({"content": "One moment."}), call_delta("tide", ARGUMENTS, index=1, id="a")],
            [call_delta("tide", index=0, id="a"), call_delta(None, ARGUMENTS, index=1)],
        )
    ),
]


@pytest.mark.parametrize(("code", "paste"), FAULTS)
def test_each_fault_has_one_warning_for_every_engine(code, paste):
    assert found(paste) == [code]
    for engine in ENGINES:
        finding = diagnose(read_trace(paste), engine=engine)[0]
        assert finding.message.endswith(".") and "\n" not in finding.message + finding.fix


@pytest.mark.parametrize(
    "paste",
    [
        said("A chat looks like this:\n```\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHello\n```"),
        "<think>Hm.</think>It is noon.<|user|>",
        said("Install homeassistant\n\nThen start homeassistant\n\nThat is all."),
        "Oban, Oban, Oban...",
        "The tides of the west coast\n" + "^" * 27,
        "A reply with stop=length was cut short by the limit.",
        "Device: cpu\nPrompt: <bos><start_of_turn>user\nHigh water?<end_of_turn>\n<start_of_turn>model\nNoon.",
        "Tides\n==========\nHigh water is at <b>noon</b>.",
        "Tokens such as `<unused1><unused2><unused3>` are spare.",
        "1000000000000000000000",
        "Ask again (repeat if it is busy)",
        said("It is at <s>one</s>noon."),
        said("Here is a dialogue:\n\nHuman: Hi.\n\nAssistant: Hello.\n\nHuman: Bye."),
        said("assistants help.\nuser guides help too."),
        said("It is noon.", usage=used(900, reasoning_tokens=896)),
        asked(json.dumps(chat({"tool_calls": [CALL]})), tool_choice=TOOLS[0]),
        sse(ROLE, call_delta(index=0, id="a"), call_delta("tide", ARGUMENTS, index=0), chunk({}, "tool_calls")),
    ],
)
def test_what_only_looks_like_a_fault_draws_nothing(paste):
    assert found(paste) == found(paste, "info") == []


@pytest.mark.parametrize(
    ("code", "paste"),
    [
        ("finish-reason", json.dumps(chat({"tool_calls": [CALL]}))),
        ("finish-reason", sse(ROLE, chunk({"content": "Noon."}, "stop"), chunk({}, "stop", usage=used(3)))),
        ("tool-in-content", said(JSON)),
        ("run-on", 'wanted = ("<s>[INST] High water? [/INST]"\n"Noon.</s>"\n"[INST] And low? [/INST]")'),
        ("reasoning-in-content", "Okay, the user wants the tide. I should be brief."),
        ("output-dropped", said("One moment.", usage=used(120))),
        ("template-leak", said("Assistant: It is noon.")),
        ("run-on", f"<tool_call>{JSON}</tool_call><|im_end|>\n<|im_start|>user\n<tool_response>Noon.</tool_response>"),
        ("run-on", "<think>Hm.</think>It is noon.<|im_end|>\n\nIs this right?"),
    ],
)
def test_what_the_paste_cannot_decide_is_a_note(code, paste):
    assert (found(paste), found(paste, "info")) == ([], [code])
    assert verdict(read_trace(paste)) != "faulty"


@pytest.mark.parametrize("content", ["Hm.\n</think>\n\nNoon.", "<think>\n\n</think>\n\nNoon.", "[THINK]Hm.[/THINK]4"])
def test_whoever_turned_thinking_off_is_told_neither_that_nor_to_turn_it_on(content):
    request = {"model": "qwen3:4b", "think": False, "messages": REQUEST["messages"]}
    reply = {"model": "qwen3:4b", "message": {"role": "assistant", "content": content}, "done": True}
    findings = diagnose(read_trace(f"{json.dumps(request)}\n{json.dumps(reply)}"))
    assert findings and not any('"think"' in finding.fix for finding in findings)
