"""One verdict serves the library, the command, the totals, the table and the page."""

import json
from pathlib import Path

import pytest

from playground import diagnose, read_trace, read_traces, verdict
from playground.trace import TraceBuilder
from playground.view.screen import Screen

ENDS = Path(__file__).parents[1] / "cases" / "ends.jsonl"
WEATHER = {"type": "function", "function": {"name": "weather"}}
CLOCK = {"type": "function", "function": {"name": "clock"}}


def choice(content="Fine.", finish="stop", calls=(), index=0, reasoning="Hm."):
    tool_calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]
    message = {"role": "assistant", "reasoning": reasoning, "content": content, "tool_calls": tool_calls}
    return {"index": index, "message": message, "finish_reason": finish}


def response(*choices):
    return json.dumps({"model": "Qwen/Qwen3-8B", "choices": choices})


def warnings(paste):
    return [finding.code for finding in diagnose(read_trace(paste)) if finding.severity == "warning"]


def test_only_responses_that_reached_their_end_are_sound():
    states = [verdict(trace) for trace in read_traces(ENDS)]
    assert states == ["sound", "faulty", "faulty", "faulty", "faulty", "unknown", "faulty", "sound"]


@pytest.mark.parametrize("finish", ["length", "abort", "content_filter", "error", "MAX_TOKENS", "SAFETY"])
@pytest.mark.parametrize("content", ["The res", '{"city": "Par'])
@pytest.mark.parametrize("reasoning", ["Hm.", None])
def test_an_answer_that_was_cut_off_is_faulty(finish, content, reasoning):
    paste = response(choice(content, finish, reasoning=reasoning))
    assert "cut-off" in warnings(paste) and verdict(read_trace(paste)) == "faulty"


@pytest.mark.parametrize(("reason", "state"), [("length", "faulty"), ("eos_token", "sound")])
def test_a_finish_reason_counts_wherever_a_row_keeps_it(reason, state):
    output = "<think>Hm.</think>The res"
    rows = [
        {"prompt": "Why?", "response": output, "stop_reason": reason},
        {"prompt": "Why?", "response": output, "done_reason": reason},
        {"prompt": "Why?", "response": output, "finish_reason": reason, "stop_reason": "<|im_end|>"},
        {"prompt": "Why?", "responses": [output], "finish_reason": [reason]},
        {"prompt": "Why?", "responses": [output], "finish_reason": reason},
        {"prompt": "Why?", "response": output, "truncated": reason == "length"},
        {"generated_text": output, "details": {"finish_reason": reason}},
    ]
    for row in rows:
        log = f"{json.dumps(row)}\n" * 2
        assert [verdict(trace) for trace in read_traces(log)] == [state, state], row
    assert verdict(read_trace(rows[-1])) == state


def test_a_cut_is_reported_where_only_the_prompt_could_tell_what_was_cut():
    trace = read_trace("First I take the")
    TraceBuilder(trace).end(finish_reason="length")
    assert [(each.severity, each.code) for each in diagnose(trace, "qwen3")] == [
        ("warning", "cut-off"),
        ("info", "unclosed-reasoning"),
    ]


def test_a_turn_that_ends_on_the_last_token_allowed_is_sound():
    trace = read_trace("<think>Hm.</think>Four.<|im_end|>")
    TraceBuilder(trace).end(finish_reason="length")
    assert verdict(trace, "qwen3") == "sound"


@pytest.mark.parametrize("reasoning", ["Hm.", None])
def test_a_sound_call_draws_no_finding(reasoning):
    trace = read_trace(response(choice(None, "tool_calls", [("weather", "{}")], reasoning=reasoning)))
    assert {finding.code for finding in diagnose(trace)} <= {"field-name"} and verdict(trace) == "sound"


@pytest.mark.parametrize(
    ("paste", "state"),
    [
        ("Hello <think>Two and two.</think>Four.", "unknown"),
        ("Hello\n<think>Two and two.</think>Four.", "unknown"),
        ("The prompt wrote `<think>` for me.</think>Four.", "sound"),
        ("<think>I am in the <think> block now.</think>Four.", "sound"),
    ],
)
def test_words_before_an_opener_may_not_be_part_of_the_output(paste, state):
    assert verdict(read_trace(paste)) == state


def test_input_that_was_not_read_is_unknown_and_not_faulty():
    trace = read_trace("{ID:a Choices:[{Message:{Content: ReasoningContent:Hm.} FinishReason:length}]}")
    assert verdict(trace) == "unknown"


def test_every_broken_call_is_reported():
    calls = [("weather", '{"city": }'), ("clock", "{}"), ("tide", "[1]")]
    findings = diagnose(read_trace(response(choice(None, "tool_calls", calls))))
    assert [finding.message.split("`")[1] for finding in findings if finding.severity == "warning"] == [
        "weather",
        "tide",
    ]


def test_a_long_run_of_broken_calls_is_counted():
    findings = diagnose(read_trace(response(choice(None, "tool_calls", [("weather", "[1]")] * 25))))
    broken = [finding for finding in findings if finding.code == "malformed-call"]
    assert len(broken) == 10 and "15 further calls" in broken[-1].message


def test_calls_past_the_limit_of_checking_are_not_called_sound():
    calls = [("weather", json.dumps({"day": f"{day * day:x}"})) for day in range(256)] + [("weather", "[1]")]
    assert verdict(read_trace(response(choice(None, "tool_calls", calls)))) == "unknown"


@pytest.mark.parametrize(
    ("tool_choice", "called", "is_kept"),
    [
        ("required", None, False),
        ({"type": "any"}, None, False),
        (WEATHER, None, False),
        (WEATHER, "clock", False),
        ({"type": "tool", "name": "weather"}, "clock", False),
        ({"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [WEATHER]}}, None, False),
        ("none", "clock", False),
        ("required", "clock", True),
        (WEATHER, "weather", True),
        ("auto", None, True),
        ({"type": "auto"}, None, True),
        ("none", None, True),
    ],
)
def test_a_reply_is_held_to_the_tool_choice(tool_choice, called, is_kept):
    request = {
        "messages": [{"role": "user", "content": "Rain?"}],
        "tools": [WEATHER, CLOCK],
        "tool_choice": tool_choice,
    }
    reply = response(choice(calls=[(called, "{}")] if called else []))
    assert warnings(f"{json.dumps(request)}\n{reply}") == ([] if is_kept else ["tool-choice-ignored"])


@pytest.mark.parametrize(
    ("schema", "state"),
    [
        ({"pattern": "^[A-Z]"}, "sound"),
        ({"pattern": "^[a-z]"}, "faulty"),
        ({"pattern": "^(?!O)"}, "unknown"),
        ({"$ref": "ports.json"}, "unknown"),
    ],
)
def test_a_call_is_sound_only_if_all_of_its_schema_was_checked(schema, state):
    trace = read_trace(response(choice(None, "tool_calls", [("tide", '{"port": "Oban"}')])))
    TraceBuilder(trace).set_request(tools=[{"name": "tide", "parameters": {"properties": {"port": schema}}}])
    assert verdict(trace) == state


@pytest.mark.parametrize(
    ("output", "parser"),
    [
        ("<think:x>Hm.</think:x>Four.", "hy_v3"),
        ("Hm.</think:x>Four.", "hy_v3"),
        ("<think>Hm.</think>Four.", "mistral"),
        ('◁think▷Hm.◁/think▷<tool_call>{"name": "tide", "arguments": {}}</tool_call>', "kimi"),
    ],
)
def test_markers_that_a_format_cannot_read_are_not_called_sound(output, parser):
    trace = read_trace(output)
    TraceBuilder(trace).end(finish_reason="stop")
    assert verdict(trace, parser) != "sound"


def test_the_page_does_not_let_a_sound_first_choice_pass_for_the_response():
    screen = Screen()
    screen.show(read_trace(response(choice(), choice("The res", "length", index=1))))
    shown = screen.data.values["verdict"]
    assert (shown["state"], shown["siblings"]) == ("sound", "Of the 2 outputs here: 1 sound, 1 faulty.")
