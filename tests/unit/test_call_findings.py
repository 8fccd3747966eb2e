"""The findings about tool calls. Every trace here is constructed."""

import json

import pytest

from playground import diagnose, parse, read_trace
from playground.parsing.calls.syntax import call_syntaxes
from playground.parsing.calls.write import write_calls
from playground.parsing.native import shown_text
from playground.sources.server.engines import ENGINES
from playground.trace import ServerReply
from tests.support.traces import changed, trace_with

SCHEMA = {
    "type": "object",
    "properties": {"port": {"type": "string"}, "days": {"type": "integer"}},
    "required": ["port"],
}
TOOLS = [{"type": "function", "function": {"name": "tide", "parameters": SCHEMA}}]
JSON = '{"name": "tide", "arguments": {"port": "Oban"}}'
HERMES = f"<tool_call>\n{JSON}\n</tool_call>"
FUNCTION = "<function=tide>\n<parameter=port>\nOban\n</parameter>\n</function>"
XML = f"<tool_call>\n{FUNCTION}\n</tool_call>"
THOUGHT = "<think>Look.</think>"
HARMONY = "<|channel|>analysis<|message|>Look.<|end|><|start|>assistant<|channel|>commentary to={}<|message|>{}<|call|>"


def raw(output, finish="stop", tools=None):
    return trace_with(untokenised_text=output, finish_reason=finish, tools=tools)


def served(reasoning="Look.", content="", *calls, finish=None, tools=None, output=None):
    server = ServerReply(reasoning=reasoning, content=content, tool_calls=list(calls))
    output = output or (None if reasoning or calls else content)
    finish = finish or ("tool_calls" if calls else "stop")
    return trace_with(server=server, untokenised_text=output, finish_reason=finish, tools=tools)


def call(name="tide", **arguments):
    return json.dumps({"name": name, "arguments": arguments})


def warnings(trace, parser="qwen3", engine=None):
    return [finding for finding in diagnose(trace, parser, engine) if finding.severity == "warning"]


IN_CONTENT, MALFORMED, IN_REASONING = "tool-in-content", "malformed-call", "tool-in-reasoning"
# The one warning, the text that it points at, and words of its message or fix.
FAULTS = [
    (IN_CONTENT, served("", HERMES), HERMES, "--enable-auto-tool-choice --tool-call-parser hermes"),
    (IN_CONTENT, served("", f"Let me look: {XML}"), XML, "--tool-call-parser qwen3_coder"),
    (IN_CONTENT, served("Look.", XML), XML, "Qwen's XML"),
    (IN_CONTENT, served("Look.", "</tool_call>", JSON), "</tool_call>", "a piece of a call"),
    (IN_CONTENT, served("Look.", "tide<arg_key>port</arg_key>"), "<arg_key>", "a piece of a call"),
    (IN_CONTENT, served("Look.", f"```json\n{JSON}\n```", tools=TOOLS), JSON, "skip_special_tokens"),
    (IN_CONTENT, served("Look.", "[tide(port='Oban')]", tools=TOOLS), "[tide(port='Oban')]", "as plain text"),
    (IN_CONTENT, served("Look.", f"One moment.\n<tools>{JSON}</tools>", tools=TOOLS), None, "a call to `tide`"),
    (IN_CONTENT, served("Look.", 'Wait.functions.tide:0{"port": "Oban"}'), "functions.tide:0{", "as plain text"),
    (IN_CONTENT, served("Look.", "call:tide{port:Oban}"), "call:tide{", "as plain text"),
    (IN_CONTENT, served("Look.", f"```xml\n{XML}\n```", tools=TOOLS), XML, "in a block of code"),
    (IN_CONTENT, served("Look.", f"```\n{FUNCTION}\n```", tools=TOOLS), FUNCTION, "in a block of code"),
    (MALFORMED, raw(THOUGHT + HERMES.replace('"Oban"', '"Oban", "port": "Ayr"')), '"port": "Ayr"', "more than once"),
    (MALFORMED, served("Look.", "", call(port='Oban<|"|>')), None, "in its argument"),
    (MALFORMED, served("Look.", "", call(port="<|im_end|>"), call("a b")), None, "The name of the tool"),
    (IN_CONTENT, served("Look.", f"```json\n{call(port='```a```')}\n```", tools=TOOLS), None, "a call to `tide`"),
    ("literal-marker", raw(f"{THOUGHT}Write `<tool_call>` first."), "<tool_call>", "only spoke of"),
    (MALFORMED, served("Look.", "", call(port="Oban</arg_value><arg_key>days")), None, "has `</arg_value>`"),
    (MALFORMED, served("Look.", "", call("functions.tide:0")), None, "holds `functions.`"),
    (MALFORMED, served("Look.", "", '{"name": "tide", "arguments": }'), None, "an empty string"),
    (MALFORMED, served("Look.", "", '{"name": "tide", "arguments": "{}"}'), None, "encoded twice"),
    (IN_CONTENT, raw(f"{THOUGHT}{FUNCTION}\n</tool_call>"), f"{FUNCTION}\n</tool_call>", "left the opener out"),
    (IN_CONTENT, raw(THOUGHT + XML.replace("tool_call", "seed:tool_call")), None, "Parse it with `seed_oss`"),
    (IN_REASONING, raw(f"<think>Look.\n{XML}\n</think>"), "<tool_call>", "Many servers lose"),
    (IN_REASONING, served(f"Look.\n{XML}", "One moment."), XML, "did not return it"),
    (IN_REASONING, served(f"Look.\n{XML}", "", call("time")), XML, "did not return it"),
    (IN_REASONING, served(f"Look.\n{FUNCTION}", finish="tool_calls"), FUNCTION, "did not return it"),
    (MALFORMED, raw(THOUGHT + HERMES.replace('"Oban"', "Oban")), "O", "The model wrote it so"),
    (MALFORMED, raw(THOUGHT + XML[:50], "length"), None, "The token limit cut it off"),
    (MALFORMED, raw(THOUGHT + XML.replace("</function>", "")), ">", "ends before `</function>`"),
    (MALFORMED, raw(THOUGHT + HERMES.replace("arguments", "args")), '"', '`"arguments"` should stand here'),
    (MALFORMED, raw(THOUGHT + HERMES.replace("tide", "tides"), tools=TOOLS), None, "which offers `tide`"),
    (MALFORMED, served("Look.", "", JSON[:-1] + '{"}'), "{", "text follows the end"),
    (MALFORMED, served("Look.", "", call("tide<|channel|>commentary")), None, "holds `<|channel|>`"),
    (MALFORMED, served("Look.", "", call(port="Oban\n</parameter>")), None, "has `</parameter>` in its argument"),
    (MALFORMED, served("Look.", "", call(port="Oban", days="2"), tools=TOOLS), '"days": "2"', "not of type 'integer'"),
    (MALFORMED, served("Look.", "", call(days=2), tools=TOOLS), None, "'port' is a required property"),
    (MALFORMED, served("Look.", "One moment.", finish="tool_calls"), None, "holds no call"),
    (MALFORMED, served("Look.", "", JSON[:-3] + "}", output=THOUGHT + XML), FUNCTION, "the server broke it"),
    (MALFORMED, served("Look.", "", call(port="Oba"), output=THOUGHT + XML), FUNCTION, "changed `port from"),
    (MALFORMED, served("Look.", "", JSON, JSON, output=THOUGHT + XML), FUNCTION, "twice"),
    (MALFORMED, served("Look.", "Soon.", output=f"{THOUGHT}Soon.{XML}"), FUNCTION, "did not return the call"),
]


@pytest.mark.parametrize(("code", "trace", "pointed_at", "words"), FAULTS)
def test_each_fault_is_named_and_placed(code, trace, pointed_at, words):
    [finding] = warnings(trace)
    assert finding.code == code and words in finding.message + finding.fix
    assert pointed_at in (None, shown_text(trace)[finding.start : finding.end])
    assert not any("Nothing is wrong" in other.fix for other in diagnose(trace, "qwen3"))
    for engine in ENGINES:
        [worded] = warnings(trace, engine=engine)
        assert worded.message.endswith(".") and "\n" not in worded.message + worded.fix


@pytest.mark.parametrize(
    ("parser", "trace"),
    [
        ("qwen3", raw(THOUGHT + XML, tools=TOOLS)),
        ("qwen3", raw(THOUGHT + XML.replace("Oban", "12"), tools=TOOLS)),
        ("qwen3", raw(THOUGHT + XML.replace("Oban", "Say </tool_call>"))),
        ("qwen3", raw(THOUGHT + XML[:50], "stopped")),
        ("qwen3", raw(f"<think>Look.\n{XML}")),
        ("qwen3", served("Look.", "", call(port="Oban", days=2), tools=TOOLS)),
        ("qwen3", served("Look.", "", call(port="<parameter>a</parameter>"))),
        ("qwen3", served("Look.", "", call(port="12"), output=THOUGHT + XML.replace("Oban", "12"))),
        ("qwen3", served(f"A draft: {XML} That will do.", "", JSON)),
        ("qwen3", served(f"Look.\n{XML}", "", JSON)),
        ("qwen3", served("Look.", f"Qwen writes this:\n```\n{XML}\n```\nThe <tool_call> tag opens it.")),
        ("qwen3", served("Look.", 'In TestNG:\n<parameter name="browser" value="x"/>')),
        ("qwen3", served("Look.", JSON)),
        ("qwen3", served("", "Open it with `<tool_call>`, and close it with `</tool_call>`.")),
        ("qwen3", served("", 'Like so:\n```\n<tool_call>\n{"name": <name>}\n</tool_call>\n```')),
        ("qwen3", served("Look.", f"The API sends `{JSON}` for that.", tools=TOOLS)),
        ("qwen3", served("Look.", "", call(port="EOS = <|endoftext|>"))),
        ("qwen3", served("Look.", "", call("Search Web"), tools=[{"name": "Search Web"}])),
        ("qwen3", served("Look.", "", call("web_search"), tools=[*TOOLS, {"type": "web_search"}])),
        ("qwen3", served("Look.", "", call("sql"), tools=[*TOOLS, {"type": "custom", "custom": {"name": "sql"}}])),
        ("qwen3", served("Look.", "", JSON, tools=[{"type": "namespace", "name": "sea", "tools": TOOLS}])),
        ("qwen3", served("Look.", json.dumps(TOOLS[0]["function"]), tools=TOOLS)),
        ("none", raw(HERMES)),
        ("openai_gptoss", raw(HARMONY.format("python", "print(1)"), tools=TOOLS)),
        ("openai_gptoss", raw(HARMONY.format("browser.search", '{"query": "tide"}'), tools=TOOLS)),
    ],
)
def test_a_sound_call_or_talk_of_one_draws_no_warning(parser, trace):
    assert warnings(trace, parser) == []


@pytest.mark.parametrize("syntax", [syntax for syntax in call_syntaxes() if syntax.opener], ids=lambda s: s.name)
def test_every_syntax_is_found_in_a_servers_content(syntax):
    trace = served("Look.", write_calls(syntax, [("tide", {"port": "Oban"})]))
    [finding] = warnings(trace, syntax.formats[0] if syntax.formats else "qwen3")
    assert finding.code == IN_CONTENT and "a call to `tide`" in finding.message
    if syntax.formats:
        assert all(f"--tool-call-parser {name}`" in finding.fix for name in syntax.vllm[:1] + syntax.sglang[:1])


def test_a_broken_call_is_reported_though_the_parser_does_not_know_its_markers():
    assert [finding.code for finding in warnings(raw(HERMES.replace("}}", "}")), "none")] == [MALFORMED]


def test_a_server_with_neither_parser_gets_a_warning_for_each():
    assert [finding.code for finding in warnings(served("", THOUGHT + XML))] == [IN_CONTENT, "reasoning-in-content"]


def test_a_harmony_call_in_the_content_names_its_tool_parser():
    found = warnings(served("", HARMONY.format("functions.tide", "{}")), "openai_gptoss")[0]
    assert found.code == IN_CONTENT and "--tool-call-parser openai`" in found.fix


@pytest.mark.parametrize("output", [HERMES, XML, 'One moment.\n[TOOL_CALLS]tide[ARGS]{"port": "Oban"}'])
def test_a_pasted_call_with_no_thought_is_read_as_a_call(output):
    trace = read_trace(output)
    assert [(each.name, each.arguments) for each in parse(trace).calls] == [("tide", {"port": "Oban"})]
    assert diagnose(trace) == []


@pytest.mark.parametrize(
    "output",
    ["<tool_call> is the tag that opens a call.", "[TOOL_CALLS]: a token.", "<function_calls>f()</function_calls>"],
)
def test_a_paste_picks_no_format_that_would_misread_its_opener(output):
    trace = read_trace(output)
    assert parse(trace).answer == output
    assert warnings(trace, None) == []


def test_a_servers_text_before_a_call_that_it_missed_is_answer():
    split = parse(served("", f"Let me look. {XML}"), "qwen3")
    assert (split.reasoning, split.answer) == ("", "Let me look.")


def test_a_block_of_code_after_prose_may_be_a_missed_call():
    found = diagnose(served("Look.", f"I will look.\n```json\n{JSON}\n```", tools=TOOLS), "qwen3")
    assert [(each.code, each.severity) for each in found] == [(IN_CONTENT, "info")]


def test_a_spare_brace_after_a_call_with_no_closer():
    trace = raw('[THINK]Look.[/THINK][TOOL_CALLS]tide[ARGS]{"port": "Oban"}}')
    [finding] = warnings(trace, "mistral")
    assert (finding.code, finding.start) == (MALFORMED, len(shown_text(trace)) - 1)


@pytest.mark.parametrize(
    ("schema", "fits", "misfits"),
    [
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"minimum": 0, "exclusiveMinimum": True}, 1, -1),
        ({"oneOf": [{"type": "string", "pattern": "^a"}, {"type": "string", "pattern": "^b"}]}, "a", 1),
        ({"type": "string", "not": {"pattern": "^b"}}, "a", 1),
        ({"not": {"const": "b"}}, "a", "b"),
        ({"pattern": r"^\d{4}-[\w-]{2}$"}, "2026-01", "January"),
        ({"not": {"pattern": "^b"}}, "a", "b"),
        ({"pattern": "^(a+)+$"}, "a" * 60, "a" * 60 + "!"),
        ({"pattern": r"^\w+$", "maxLength": 6}, "Zürich", "Zürich Nord"),
    ],
)
def test_a_schema_blames_only_a_value_that_its_author_would(schema, fits, misfits):
    tools = [{"name": "tide", "parameters": {"properties": {"a": schema}}}]
    assert [len(warnings(served("Look.", "", call(a=value), tools=tools))) for value in (fits, misfits)] == [0, 1]


@pytest.mark.parametrize(
    ("tool", "returned", "arguments"),
    [
        ({"type": "custom", "custom": {"name": "tide"}}, {"custom": {"name": "tide", "input": "1"}}, {"input": "1"}),
        (
            {"type": "namespace", "name": "sea", "tools": [TOOLS[0]["function"]]},
            {"function": {"name": "tide", "arguments": '{"port": "Oban"}'}},
            {"port": "Oban"},
        ),
    ],
)
def test_a_pasted_exchange_with_a_tool_that_is_no_plain_function(tool, returned, arguments):
    request = {"model": "m", "messages": [{"role": "user", "content": "Tide?"}], "tools": [tool]}
    choice = {"message": {"role": "assistant", "tool_calls": [returned]}, "finish_reason": "tool_calls"}
    trace = read_trace(json.dumps({"request": request, "response": {"choices": [choice]}}))
    assert [(each.name, each.arguments) for each in parse(trace).calls] == [("tide", arguments)]
    assert trace.request.tools and warnings(trace) == []


def test_a_custom_tools_text_streams_into_one_argument():
    parts = [{"name": "sql", "input": ""}, {"input": 'select "a'}, {"input": '"\\n'}]
    events = [{"choices": [{"delta": {"tool_calls": [{"index": 0, "custom": part}]}}]} for part in parts]
    events.append({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]})
    [found] = parse(read_trace("".join(f"data: {json.dumps(event)}\n\n" for event in events))).calls
    assert (found.name, found.arguments) == ("sql", {"input": 'select "a"\\n'})


def test_a_harmony_function_takes_json():
    assert [f.code for f in warnings(raw(HARMONY.format("functions.tide", "Oban")), "openai_gptoss")] == [MALFORMED]


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "thing"},
        {"required": 7},
        {"$ref": "#"},
        {"$ref": "other.json"},
        {"properties": {"port": {"pattern": "^(?=b)(a+)+$"}}},
        {"properties": {"port": {"not": {"pattern": "((a{999}){999}){999}"}}}},
        {"patternProperties": {"^p": {}}, "additionalProperties": False},
    ],
)
def test_a_schema_that_cannot_be_checked_blames_no_call(schema):
    trace = served("Look.", "", call(port="a" * 60 + "!"))
    assert warnings(changed(trace, tools=[{"name": "tide", "parameters": schema}])) == []
