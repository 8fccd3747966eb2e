"""Pasted errors: each signature through each wrapper, errors of no known cause, and models that speak of errors."""

import json
import re
from pathlib import Path

import httpx
import pytest

from playground import diagnose, limits, parse, read_trace, read_traces, verdict
from playground.analysis.findings.diagnose import diagnosis_of
from playground.sources.failures.search import error_in
from playground.sources.failures.signatures import signature_of, signatures
from playground.trace.file import dump_trace
from tests.support.error_reports import HEALTHY, INFO, MESSAGES, ROLES, UNKNOWN, WRAPPERS, body, from_client, traceback

SIGNATURES = {signature.name: signature for signature in signatures()}
ANSWER = {"object": "chat.completion", "choices": [{"message": {"content": "Noon."}, "finish_reason": "stop"}]}


def only_finding(source):
    trace = read_trace(source)
    (finding,) = diagnose(trace)
    assert (finding.severity, verdict(trace), parse(trace).answer) == ("warning", "faulty", "")
    assert len(trace.ending.error) <= limits.ERROR_CHARACTERS
    return finding


def test_every_signature_has_an_example_and_a_documented_code():
    assert MESSAGES.keys() == SIGNATURES.keys()
    manual = (Path(__file__).parents[2] / "docs" / "findings.md").read_text(encoding="utf-8")
    assert {signature.code for signature in signatures()} <= set(re.findall(r"^\| `([\w-]+)`", manual, re.MULTILINE))


@pytest.mark.parametrize("name", SIGNATURES)
def test_no_wording_is_hidden_by_an_earlier_signature(name):
    for wording in SIGNATURES[name].words + SIGNATURES[name].in_errors:
        first_choices = re.sub(r"\(([^|)]*)[^)]*\)", r"\1", wording)
        assert signature_of(first_choices).name == name, wording


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_known_error_keeps_its_cause_in_every_wrapper(wrapper):
    for name, messages in MESSAGES.items():
        for message in messages:
            finding = only_finding(WRAPPERS[wrapper](message))
            assert finding.code == SIGNATURES[name].code, message
            assert finding.message.startswith(SIGNATURES[name].cause), message
            assert "{model_check}" not in finding.fix


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_an_unknown_error_is_quoted_from_every_wrapper(wrapper):
    finding = only_finding(WRAPPERS[wrapper]("No tides."))
    assert finding.code == "server-error" and "No tides." in finding.message


@pytest.mark.parametrize(("paste", "words"), UNKNOWN)
def test_any_other_error_is_quoted_and_is_no_answer(paste, words):
    finding = only_finding(paste)
    assert finding.code == "server-error" and "do not know" in finding.message and words in finding.message


@pytest.mark.parametrize(
    ("paste", "name"),
    [
        (ROLES, "template-role-order"),
        (f"400 {MESSAGES['reasoning-content-required'][0]}", "reasoning-content-required"),
        (MESSAGES["llama-cpp-parser"][1], "llama-cpp-parser"),
        ("Unsupported value: 'reasoning_effort' does not take 'none'.", "thinking-setting-refused"),
        ("Invalid 'messages[6].tool_calls[1].id': string too long.", "call-field-refused"),
        ("Request failed (400)\nInvalid 'tools[1].function.name': empty string.\nRequest ID 7", "tools-malformed"),
        ("[WARN] Skipped a call with malformed tool call arguments", "arguments-unreadable"),
        (
            "Error message: Invalid input for tool tide: JSON parsing failed: {</arg_value>\nNo more.",
            "arguments-unreadable",
        ),
        ("This model doesn't support tool use.", "tools-unsupported"),
        ("'list object' has no attribute 'split'", "template-content-type"),
        ('"llama3.2" does not support thinking', "thinking-switch-refused"),
        (f'I keep getting "{ROLES}" on the second turn.', "template-role-order"),
        (f"Toinen kutsu kaatuu:\n\n```\n{ROLES}\n```\n\nKiitos.", "template-role-order"),
        ('time=2026-03-02T10:15:01Z level=WARN source=qwen.go:7 msg="qwen tool call parsing failed"', "ollama-parser"),
        ("Error: Conversation roles mu\nst alternate user/assis\ntant", "template-role-order"),
    ],
)
def test_a_message_needs_no_traceback_around_it(paste, name):
    assert only_finding(paste).message.startswith(SIGNATURES[name].cause)


@pytest.mark.parametrize(
    "error",
    [
        "line 9, in <module>\nOutputParserException: Could not parse LLM output: `Thought: I need the tide.`",
        "n_ctx_seq (8192) > n_ctx_train (4096) -- possible training context overflow",
    ],
)
def test_words_like_those_of_a_known_error_are_not_given_its_cause(error):
    assert signature_of(error) is None


def test_the_frames_of_a_traceback_tell_what_its_message_does_not():
    frame = 'Traceback (most recent call last):\n  File "{}", line 9, in {}\n' + "    x\n" * 200 + "IndexError: no item"
    in_parser = only_finding(frame.format("/env/vllm/tool_parsers/hermes.py", "extract"))
    assert in_parser.code == "server-parse-error" and "`IndexError: no item`" in in_parser.message
    assert "vLLM:" in in_parser.fix and "SGLang" not in in_parser.fix
    assert only_finding(frame.format("<template>", "top-level template code")).code == "template-error"
    assert only_finding(frame.format("/srv/agent.py", "run")).code == "server-error"


def test_the_reporters_own_guess_is_not_the_cause():
    paste = f"Maybe this model does not support tools? I get this:\n\n{traceback('No tides.')}"
    assert "do not know" in only_finding(paste).message


@pytest.mark.parametrize("text", HEALTHY)
def test_a_models_text_about_an_error_stays_text(text):
    trace = read_trace(text)
    assert trace.ending.error is None and trace.text.strip()
    assert [finding.code for finding in diagnose(trace) if finding.severity == "warning"] == []


def test_an_error_inside_an_answer_is_the_answer():
    response = {**ANSWER, "choices": [{"message": {"content": traceback(ROLES)}, "finish_reason": "stop"}]}
    assert verdict(read_trace(json.dumps(response))) == "sound"


@pytest.mark.parametrize("source", [body(ROLES), {"error": ROLES}, httpx.Response(500, text=ROLES)])
def test_an_error_may_be_passed_as_data(source):
    assert only_finding(source).code == "template-error"


def test_a_known_error_in_a_log_is_a_row_with_a_finding(tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text("".join(json.dumps(row) + "\n" for row in (ANSWER, body(ROLES), ANSWER)))
    found = [[finding.code for finding in diagnose(trace)] for trace in read_traces(log)]
    assert found == [[], ["template-error"], []]


def test_a_saved_error_keeps_its_finding():
    assert only_finding(dump_trace(read_trace(traceback(ROLES)))) == only_finding(traceback(ROLES))


def test_a_key_in_an_error_is_not_quoted():
    key = "sk-proj-" + "a1B2c3D4" * 5
    trace = read_trace(from_client(f"Incorrect API key provided: {key}"))
    assert key not in dump_trace(trace) + diagnose(trace)[0].message


def test_nothing_is_said_to_be_checked_where_no_output_came():
    assert not diagnosis_of(read_trace(from_client(ROLES))).scope.checked


def test_an_error_is_found_in_the_middle_of_a_long_log():
    assert signature_of(error_in(INFO * 3000 + from_client(ROLES) + "\n" + INFO * 3000).said).code == "template-error"
