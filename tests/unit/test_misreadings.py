"""Inputs that lie close to another kind: structure around an output, and healthy text that resembles a fault.

All are constructed.
"""

import json

import httpx
import pytest

from playground import parse, read_trace
from playground.analysis.findings.diagnose import diagnosis_of
from tests.support.responses import chat

THOUGHT = "Three rows of 17. That makes 51."
SOUND = json.dumps(chat({"content": "51", "reasoning": THOUGHT}, "stop"))
CUT = chat({"content": None, "reasoning": THOUGHT}, "length")
SWITCH = '{"chat_template_kwargs": {"enable_thinking": False}}'


def outcome(source):
    """The verdict's state, and the codes of its warnings."""
    said = diagnosis_of(read_trace(source))
    return said.verdict.state, [finding.code for finding in said.findings if finding.severity == "warning"]


def on_every_line(prefix):
    return "\n".join(prefix.format(n) + line for n, line in enumerate(json.dumps(CUT, indent=2).split("\n"), 1))


@pytest.mark.parametrize(
    "paste",
    [
        on_every_line("api-1  | "),
        on_every_line("api-1  | 2026-01-12T09:30:00.123Z "),
        on_every_line("(APIServer pid=7) INFO 01-12 09:30:00 [log.py:4] "),
        on_every_line("{:3} "),
        on_every_line("+"),
        json.dumps(CUT, indent=4).replace("    ", "│   "),
        f"response={CUT!r}",
        f"09:30:00 DEBUG Model 'q' returned: {json.dumps(CUT)}",
        f"100   900  100   700  0:00:02 --:--:--   400{json.dumps(CUT)}",
        f"2026-01-12 09:30:00 INFO response: {json.dumps(json.dumps(CUT))}",
        f"reasoning_content={THOUGHT!r}\ncontent=None",
        f"**reasoning_content:** {THOUGHT}\n**content:** None",
        f"- reasoning_content: {THOUGHT}\n- content: None",
        json.dumps({"conversations": [{"from": "human", "value": "?"}, {"from": "gpt", "value": f"<think>{THOUGHT}"}]}),
        f"\x1b[32mreasoning_content:\x1b[0m {THOUGHT}\n\x1b[32mcontent:\x1b[0m None",
        f'{{"messages": [{{"role": "user"}}, {{"role": "assistant", "content": "<think>{THOUGHT}"}},],}}',
        {"problem": "?", "generations": [f"<think>{THOUGHT}"]},
    ],
)
def test_a_fault_is_found_however_it_was_printed(paste):
    split = parse(read_trace(paste))
    assert (split.reasoning, split.answer, outcome(paste)) == (THOUGHT, "", ("faulty", ["unclosed-reasoning"]))


def test_a_label_after_no_reasoning_is_the_contents():
    assert outcome(f"Reasoning: None\nAnswer: {THOUGHT}\n</think>\n51") == ("faulty", ["prompt-opened"])


@pytest.mark.parametrize(
    "paste",
    [
        "INFO 01-12 09:30:00 [log.py:4] Received: prompt: 'assistant\\n<think>\\n\\n</think>\\n\\n', params: n=1",
        repr((None, "Hm.</think>4")),
        repr(["<think>\nHm", "<think>\nSo.</think>4"]),
        "result: " + json.dumps({"said": "<think>\nHm.\n</think>\n\n"}),
        "output: |\n  <think>\n  Hm.\n  </think>\nstatus: done",
        'reply = ask()\nprint(reply.split("</think>")[1])',
        "It never writes <think> and I only get </think> in the output. Why?",
        json.dumps(chat({"content": "It is", "reasoning": THOUGHT}, "insufficient_system_resource")),
    ],
)
def test_what_may_hide_a_fault_gets_no_all_clear(paste):
    assert outcome(paste) == ("unknown", [])


@pytest.mark.parametrize("output", ['They ask: "what is 2+2?" Easy.</think>4', "Easy. </think> It is 4."])
def test_a_thought_that_the_prompt_opened_is_clear(output):
    assert outcome(output) == ("sound", [])


@pytest.mark.parametrize(
    "paste",
    [
        "{ID:a Choices:[{Message:{Content: ReasoningContent:Hm.} FinishReason:length}]}",
        "Completion{choices=[Choice{finishReason=length, message=Message{content=<think>Hm.}}]}",
        json.dumps(CUT).replace('"', "”"),
        '"' + json.dumps(CUT).replace('"', '""') + '"',
    ],
)
def test_a_response_in_another_syntax_is_unread(paste):
    assert outcome(paste) == ("unknown", ["unread-input"])
    assert parse(read_trace(paste)).reasoning == ""


@pytest.mark.parametrize("paste", ["&lt;think&gt;\nHm.", "\\<think\\>\nHm."])
def test_an_escaped_marker_is_noted(paste):
    assert "escaped" in read_trace(paste).output.unread[0].what


@pytest.mark.parametrize(
    "paste",
    [
        f"{SOUND}\nThe request:\n{{'model': 'q', 'messages': [{{'role': 'user'}}], {SWITCH[1:]}",
        f'client.chat.completions.create(model="q", messages=asked, extra_body={SWITCH})\n{SOUND}',
        f'r = c.chat.completions.create(\n    model="q",  # mine\n    extra_body={SWITCH},\n)\nprint(r)\n\n{SOUND}',
    ],
)
def test_a_request_below_or_in_python_supplies_the_switch(paste):
    assert outcome(paste) == ("faulty", ["thinking-switch"])


def test_a_variable_in_a_call_is_unknown():
    trace = read_trace(f'c.chat.completions.create(model="q", messages=m, seed=s, top_p=0.5, extra_body={{}})\n{SOUND}')
    assert (trace.request.messages, trace.request.settings) == ([], {"top_p": 0.5})


def test_the_next_turns_request_is_not_this_ones():
    request = {"model": "q", "messages": [{"role": "assistant", "content": "51"}, {"role": "user", "content": "Sure?"}]}
    assert read_trace(f"{SOUND}\n{json.dumps(request)}").request.messages == []


def test_the_body_of_an_http_error_is_no_output():
    assert outcome(httpx.Response(502, text="upstream reset")) == ("faulty", ["server-error"])
    failed = httpx.Response(500, json={"error": {"message": "Failed to parse input at pos 3"}})
    assert outcome(failed) == ("faulty", ["server-parse-error"])


@pytest.mark.parametrize(
    "answer",
    [
        '{"title": "Tides", "meta_info": {"pages": 3}}',
        '{"output": [{"type": "reasoning", "text": "a"}, {"type": "answer", "text": "b"}]}',
        '{"message": {"role": "admin", "content": "Hi"}}',
        '{"question": "2+2?", "response": "4"}',
        "system\nA set of parts.\nmodel\nA map of one.",
        "ERROR is for failures.\nINFO is for the rest.",
    ],
)
def test_an_answer_that_resembles_structure_stays_whole(answer):
    assert (parse(read_trace(answer)).answer, outcome(answer)[1]) == (answer, [])


DRAFT = "The capital of Australia is the city of Canberra."


@pytest.mark.parametrize(
    "message",
    [
        {"content": "The user wants a new password, and was sent a link."},
        {"content": "We need to produce 400 units a day."},
        {"content": "用户需要先登录，然后点击设置。"},
        {"content": f"{DRAFT} It lies inland.", "reasoning": DRAFT},
        {"content": "Silence is golden.\n" * 100, "reasoning": THOUGHT},
        {"content": "0." + "3" * 300, "reasoning": THOUGHT},
        {"content": None, "audio": {"transcript": "Hi."}},
        "<think>Easy.</think>" + "[0, 0, 0, 0, 0, 0],\n" * 20,
        "<think>Easy.</think>" + ", ".join(map(str, range(1, 301))),
    ],
)
def test_a_healthy_answer_that_resembles_a_fault_draws_no_warning(message):
    assert not outcome(message if isinstance(message, str) else chat(message, "stop") | {"model": "Qwen3-8B"})[1]


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ({"content": "The user wants a rhyme. I should keep it short.\nMoon."}, "reasoning-in-content"),
        ({"content": f"{DRAFT} Say so.\nCanberra.", "reasoning": f"{DRAFT} Say so."}, "duplicated-reasoning"),
        ({"content": "I am sorry. " * 300, "reasoning": THOUGHT}, "loop"),
        ({"content": "!" * 300, "reasoning": THOUGHT}, "loop"),
    ],
)
def test_the_fault_that_it_resembles_still_does(message, code):
    assert outcome(chat(message, "stop") | {"model": "Qwen3-8B"})[1] == [code]
