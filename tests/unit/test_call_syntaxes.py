"""Each family's calls decode to what went in. All of the calls here are constructed."""

import json
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers.utils.chat_template_utils import render_jinja_template

from playground import parse
from playground.parsing.calls.syntax import call_syntaxes, syntaxes_after
from playground.parsing.calls.tools import as_chat_tools, schemas_implied_by
from playground.parsing.calls.write import write_calls
from playground.parsing.reader import Reader, read_with
from playground.parsing.registry import builtin_format, builtin_formats
from playground.trace import ToolCall
from tests.support.cases import as_streamed, chunked, streamed
from tests.support.chat_templates import chat_template
from tests.support.format_table import CALLS_PAGE, page_with_current_table
from tests.support.format_vocabularies import format_tokenizer, ids_of, markers_of
from tests.support.traces import trace_with

ARGUMENTS = {
    "note": 'Café 海 🫠\n\n  "5" \\ it\'s {open, ',
    "count": -2.5,
    "on": True,
    "where": {"ports": ["Oban", {"depth": 3}], "near by": "x"},
}
each_syntax = pytest.mark.parametrize("syntax", call_syntaxes(), ids=lambda syntax: syntax.name)


def pairs(calls):
    return [(call.name, call.arguments) for call in calls]


def quoting(format):
    return "Say " + " or ".join(markers_of(format)) + " and <|im_end|> now."


@pytest.mark.parametrize(
    ("template", "parser"),
    [
        ("qwen3", "qwen3"),
        ("qwen3_5_think", "qwen3"),
        ("qwen3_coder_v2", "qwen3"),
        ("nemotron_3_nano", "nemotron_v3"),
        ("glm4moe", "glm45"),
        ("glm4_7", "glm47"),
        ("laguna", "poolside_v1"),
        ("deepseekv3", "deepseek_r1"),
        ("deepseekv3_v5", "deepseek_v3"),
        ("deepseekv4_1_flash", "deepseek_v41"),
        ("mistral_medium_3_5", "mistral"),
        ("gemma4", "gemma4"),
        ("gptoss", "openai_gptoss"),
        ("muse_spark", "muse"),
        ("inkling", "inkling"),
        ("lfm2_2_5_v3", "lfm2"),
        ("olmo3_instruct", "olmo3"),
    ],
)
def test_calls_that_a_real_template_renders_decode_at_any_chunking(template, parser):
    format = builtin_format(parser)
    quote = quoting(format).replace("<|", "< |" if parser == "muse" else "<|")  # its template does so itself
    calls = [("tide.get-1", ARGUMENTS | {"quote": quote}), ("now", {})][: 1 if template == "gptoss" else 2]
    as_text = template.startswith("deepseekv3")  # these take arguments as a string of JSON
    sent = [
        {
            "id": "abcdefghi",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(a) if as_text else a},
        }
        for name, a in calls
    ]
    messages = [{"role": "user", "content": "¶"}, {"role": "assistant", "content": "", "tool_calls": sent}]
    [rendered], _ = render_jinja_template([messages], chat_template=chat_template(template), bos_token="", eos_token="")
    output, tokenizer = rendered.partition("¶")[2], format_tokenizer(parser, "<|call|>", "<|eot|>")
    for given_as, options in (output, {}), (ids_of(tokenizer, output), {"tokenizer": tokenizer}):
        split = parse(given_as, parser, thinking=False, **options)
        assert pairs(split.calls) == calls
        assert "Say" not in split.answer + split.reasoning and "now" not in split.answer
        for size in 1, 2, 7:
            assert streamed(chunked(given_as, size), parser, thinking=False, **options) == as_streamed(split)


@pytest.mark.parametrize(
    ("parser", "output"),
    [
        (
            "kimi_k2",
            "<|tool_calls_section_begin|><|tool_call_begin|>functions.tide:0<|tool_call_argument_begin|>"
            '{"port": "Oban", "days": [1]}<|tool_call_end|> <|tool_call_begin|> functions.now:1 '
            "<|tool_call_argument_begin|> {} <|tool_call_end|><|tool_calls_section_end|>",
        ),
        (
            "minimax_m2",
            '<minimax:tool_call>\n<invoke name="tide">\n<parameter name="port">Oban</parameter>\n'
            '<parameter name="days">[1]</parameter>\n</invoke>\n<invoke name="now">\n</invoke>\n</minimax:tool_call>',
        ),
        ("mistral", '[TOOL_CALLS]tide[CALL_ID]a1b2c3d4e[ARGS]{"port": "Oban", "days": [1]}[TOOL_CALLS]now{}'),
        ("mistral", '[TOOL_CALLS] [{"name": "tide", "arguments": {"port": "Oban", "days": [1]}}, {"name": "now"}]'),
        (
            "qwen3",
            "<tool_call>\r\n<function=tide>\r\n<parameter=port>\r\nOban\r\n</parameter>\r\n<parameter=days>[1]"
            "</parameter></function>\r\n</tool_call><tool_call>now</tool_call>",
        ),
    ],
)
def test_calls_as_models_vary_them(parser, output):
    split = parse(output, parser, thinking=False)
    assert (pairs(split.calls), split.answer) == ([("tide", {"port": "Oban", "days": [1]}), ("now", {})], "")


def read(syntax, text, tools=None):
    format = syntax.added_to(builtin_format(syntax.formats[0] if syntax.formats else "none"))
    return format, read_with(format, trace_with(untokenised_text=text, thinking=False, tools=tools))


@each_syntax
def test_what_a_syntax_writes_it_reads_and_places(syntax):
    format, _ = read(syntax, "")
    calls = [
        ("tide", ARGUMENTS | {"digits": "12", "quote": quoting(format)}),
        ("now", {}),
    ]
    text = write_calls(syntax, calls)
    _, lane = read(syntax, text, as_chat_tools(schemas_implied_by(ToolCall(*call, "") for call in calls)))
    assert (pairs(lane.split.calls), lane.split.answer) == (calls, "")
    for decoded in lane.calls:
        assert text[decoded.start : decoded.end] == decoded.call.text
        assert all(key in decoded.call.text[slice(*decoded.arguments[key])] for key in decoded.call.arguments)


@each_syntax
def test_a_call_that_is_cut_off_anywhere_never_decodes_to_another(syntax):
    call = ("tide", {"port": "Oban", "days": [12]})
    text = write_calls(syntax, [call])
    for end in range(len(text)):
        for decoded in read(syntax, text[:end])[1].calls:
            assert decoded.call.arguments in (None, call[1]) or not text[:end].endswith(decoded.call.text)
            assert decoded.call.name in (None, "tide")


@each_syntax
@settings(max_examples=15)
@given(data=st.data())
def test_a_damaged_call_gives_calls_that_quote_it_at_any_chunking(syntax, data):
    text = write_calls(syntax, [("tide", ARGUMENTS), ("now", {})])
    start, end = (data.draw(st.integers(0, len(text))) for _ in range(2))
    text = text[:start] + data.draw(st.sampled_from(["", '"', "\\", "}", "1e999", syntax.closer or "]"])) + text[end:]
    format, lane = read(syntax, text)
    json.dumps([asdict(call) for call in lane.split.calls], allow_nan=False)
    assert all(0 <= (decoded.stops_at or 0) <= len(decoded.call.text) for decoded in lane.calls)
    reader = Reader(format, trace_with(thinking=False))
    for character in text:
        reader.machine.feed(character)
    reader.finish()
    assert reader.lane() == lane


def test_the_manual_lists_every_syntax():
    assert CALLS_PAGE.read_text(encoding="utf-8") == page_with_current_table(CALLS_PAGE), (
        "Run tests.support.format_table"
    )


def test_every_built_in_call_marker_has_a_syntax():
    assert all(syntaxes_after(tool.opener) for format in builtin_formats() for tool in format.tools)
    assert all(builtin_format(name).name == name for syntax in call_syntaxes() for name in syntax.formats)


@pytest.mark.parametrize(
    ("value", "schema", "expected"),
    [
        ("12", None, 12),
        ("12", {"type": "string"}, "12"),
        ("1.10", None, "1.10"),
        ("1.10", {"type": "number"}, 1.1),
        ("007", None, "007"),
        ('"hi"', None, '"hi"'),
        ("(1)", None, "(1)"),
        ("None", {"anyOf": [{"type": "string"}, {"type": "null"}]}, None),
        ("12", {"type": ["string", "null"]}, "12"),
        ("12", {"enum": ["12", "24"]}, "12"),
        ("12", {"$ref": "#/$defs/zip"}, "12"),
        ("12", {"anyOf": [{"allOf": [{"$ref": "#/$defs/zip"}]}, {"type": "null"}]}, "12"),
        ("12", {"anyOf": [{"enum": ["12"]}, {"type": "null"}]}, "12"),
        ("12", {"const": "12"}, "12"),
        ("12", {"type": "STRING"}, "12"),
        ("12", {"$ref": "#/properties/a"}, 12),
        ("null", {"type": "string", "nullable": True}, None),
        ("NaN", None, "NaN"),
        ("[-Infinity, 1e999]", None, "[-Infinity, 1e999]"),
        ("1.", None, "1."),
        ("many", {"type": "integer"}, "many"),
        (" padded\n", None, " padded\n"),
        ("a </parameter> b </tool_call> c", None, "a </parameter> b </tool_call> c"),
        (
            "<function=g><parameter=b>1</parameter></function>",
            None,
            "<function=g><parameter=b>1</parameter></function>",
        ),
    ],
)
def test_a_bare_value_takes_its_type_from_the_schema_or_else_its_spelling(value, schema, expected):
    tools = schema and [
        {"name": "f", "input_schema": {"properties": {"a": schema}, "$defs": {"zip": {"type": "string"}}}}
    ]
    output = f"<tool_call>\n<function=f>\n<parameter=a>\n{value}\n</parameter>\n</function>\n</tool_call>"
    [call] = parse(output, "qwen3", tools=tools).calls
    assert json.dumps(call.arguments) == json.dumps({"a": expected})


def test_python_like_calls_take_pythons_other_literals():
    output = '<|tool_call_start|>[f(a="""x "y"\nz""", b=.5, c=1., d="", e=\'\'\'it\\\'s\\n\'\'\')]<|tool_call_end|>'
    assert pairs(parse(output, "lfm2").calls) == [("f", {"a": 'x "y"\nz', "b": 0.5, "c": 1.0, "d": "", "e": "it's\n"})]


def test_a_header_gives_a_tools_whole_name():
    output = "<|channel|>commentary to=functions.files:local/read<|constrain|>json<|message|>{}<|call|>"
    assert pairs(parse(output, "gpt-oss").calls) == [("files:local/read", {})]


def test_a_broken_call_leaves_the_others_of_its_section_whole_and_says_where_it_stops():
    [syntax] = syntaxes_after("<|tool_calls_section_begin|>")
    text = write_calls(syntax, [("a", {"x": 1}), ("b", {"y": 2}), ("c", {})]).replace('"y": 2', '"y": two')
    _, lane = read(syntax, text)
    assert pairs(lane.split.calls) == [("a", {"x": 1}), ("b", None), ("c", {})]
    assert text[lane.calls[1].start + lane.calls[1].stops_at :].startswith("two")


CALL = '[TOOL_CALLS]f[ARGS]{"a": "}"}'


@pytest.mark.parametrize(
    ("parser", "output", "expected"),
    [
        ("mistral", f"[THINK]a[/THINK]{CALL}Back soon.", ("a", "Back soon.", 1)),
        ("mistral", f"[THINK]Is {CALL} right?[/THINK]{CALL}", (f"Is {CALL} right?", "", 1)),
        ("mistral", "[THINK]Write [TOOL_CALLS] next, and", ("Write [TOOL_CALLS] next, and", "", 0)),
        ("mistral", f"[THINK]Use [TOOL_CALLS] now.{CALL}{CALL}</s>", ("Use [TOOL_CALLS] now.", "", 2)),
        ("gemma4", "<|tool_call>call:f{}<tool_call|> <tool_call|>a<tool_call|>", ("", "a<tool_call|>", 1)),
        ("qwen3", '</think><tool_call>{"name": "f}</tool_call>Say "hi", then go.', ("", 'Say "hi", then go.', 1)),
        ("qwen3", '</think><tool_call>{"name": "f}</tool_call><tool_call>{"name": "g"}</tool_call>', ("", "", 2)),
        ("qwen3", "</think><tool_call><function=f><parameter=a>1</tool_call>Done.", ("", "Done.", 1)),
        ("gpt-oss", "to=python<|message|># it's<|call|><|channel|>final<|message|>It's 4.", ("", "It's 4.", 1)),
    ],
)
def test_where_a_call_begins_and_ends(parser, output, expected):
    split = parse(output, parser)
    assert (split.reasoning, split.answer, len(split.calls)) == expected
    assert streamed(output, parser) == as_streamed(split)
