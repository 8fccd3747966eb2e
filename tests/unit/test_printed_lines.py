"""Lines that a script or a client printed about a reply, and what they do and do not show. All are constructed."""

import json

import pytest

from playground import diagnose, parse, read_trace, read_traces, verdict
from playground.trace.file import dump_trace
from tests.support.responses import chat, chunk, sse

ARGUMENT = "<arg_key>port</arg_key><arg_value>Oban</arg_value>"


def warnings(source):
    return [finding.code for finding in diagnose(read_trace(source)) if finding.severity == "warning"]


@pytest.mark.parametrize("nothing", ["<absent>", "(not sent)", "[Missing]", "undefined", "None  # every time"])
def test_a_word_for_no_value_is_not_reasoning(nothing):
    paste = f'delta.content: "<think>"\ndelta.content: "High water is"\ndelta.reasoning_content: {nothing}'
    (trace,) = read_traces(paste)
    assert (trace.server.reasoning, trace.server.content) == ("", "<think>High water is")
    assert warnings(paste) == ["reasoning-in-content"]


@pytest.mark.parametrize("answer", ["None of them.", "(not shown)", "[empty] is what it prints.", '"Noon" - the table'])
def test_other_words_are_the_fields_text(answer):
    assert read_trace(f"reasoning_content: Look it up.\ncontent: {answer}").server.content == answer


@pytest.mark.parametrize("comment", ["  # the last one", ", // fine", " <- here"])
def test_a_comment_after_a_quoted_value_is_not_part_of_it(comment):
    paste = f'delta.reasoning_content: "Look."\ndelta.content: "Pier #"\ndelta.content: "2"{comment}'
    assert (read_trace(paste).server.content, warnings(paste)) == ("Pier #2", [])


@pytest.mark.parametrize("label", ["{} in turn 2:", "Try 3 {}:", "{} (no tools):", "{} #1:"])
def test_a_label_may_say_which_request_it_is_of(label):
    thought = f"{label.format('reasoning_content')} The tide at\n{label.format('content')}"
    assert (parse(read_trace(thought)).reasoning, warnings(thought)) == ("The tide at", ["unclosed-reasoning"])
    answered = f"{thought} Two pages.\ncontent of page 9: tides"
    assert (parse(read_trace(answered)).answer, warnings(answered)) == ("Two pages.\ncontent of page 9: tides", [])


@pytest.mark.parametrize(
    "line",
    [
        f"x failed [tool=tide{ARGUMENT}]",
        f"skipped name=tide{ARGUMENT}",
        f"step 2\nskipping unknown function tide{ARGUMENT}",
    ],
)
def test_a_marker_in_a_printed_name_is_a_malformed_call(line):
    assert warnings(line) == ["malformed-call"]


def test_the_same_marker_in_an_answer_is_a_call_left_as_text():
    assert warnings(f"I will ask the tool.\ntide{ARGUMENT}") == ["tool-in-content"]
    assert warnings(chat({"content": f"tool=tide{ARGUMENT}"}, "stop")) == ["tool-in-content"]


@pytest.mark.parametrize("output", [f"tide{ARGUMENT}", "<think>Hm.</think>Noon.", f"<tool_call>tide{ARGUMENT}"])
def test_no_finding_names_the_parser_none(output):
    findings = diagnose(read_trace(output), "none")
    assert findings and not any("`none`" in finding.message + finding.fix for finding in findings)


def test_an_error_that_does_not_blame_the_arguments_is_not_said_to():
    (vague,) = diagnose(read_trace("RuntimeError: failed to parse function call: tide(Oban)"))
    (exact,) = diagnose(read_trace("RuntimeError: failed to parse function call arguments: {port"))
    assert "arguments" not in vague.message and "arguments are not JSON" in exact.message


def call_under(*ids):
    functions = [{"name": "tide", "arguments": ""}, {"arguments": '{"port": '}, {"arguments": '"Oban"}'}]
    calls = [{"index": 0, "id": id, "function": function} for id, function in zip(ids, functions, strict=True)]
    return sse(
        chunk({"role": "assistant"}), *(chunk({"tool_calls": [call]}) for call in calls), chunk({}, "tool_calls")
    )


def test_one_call_under_several_ids_is_joined_and_reported():
    trace = read_trace(call_under("a", "b", "c"))
    assert [call.arguments for call in parse(trace).calls] == [{"port": "Oban"}]
    assert warnings(call_under("a", "b", "c")) == warnings(dump_trace(trace)) == ["call-index"]


@pytest.mark.parametrize("ids", [("a", "a", "a"), ("a", None, None), ("a", "", "")])
def test_an_id_that_is_repeated_or_left_out_is_sound(ids):
    assert verdict(read_trace(call_under(*ids))) == "sound"


def test_a_copy_that_ends_inside_a_call_in_reasoning_does_not_show_that_it_was_lost():
    thought = 'Ask.\n<tool_call>\n{"name": "tide", "arguments": {"port": "Oban"}}\n</tool_call>'
    whole = json.dumps(chat({"content": "", "reasoning_content": thought}, "stop"))
    cut = whole.partition("ban")[0]
    (note,) = [finding for finding in diagnose(read_trace(cut)) if finding.code == "tool-in-reasoning"]
    assert "did not return" not in note.message
    assert (warnings(cut), warnings(whole)) == ([], ["tool-in-reasoning"])
