"""What people really post: trimmed, printed, cut off, or no output at all. Every paste is constructed."""

import json
import random
import re
import textwrap

import pytest

from playground import diagnose, limits, parse, read_trace
from playground.analysis.findings.diagnose import diagnosis_of
from playground.trace.file import dump_trace
from tests.support.protocols import PROTOCOLS, Said
from tests.support.responses import chat, chunk, jsonl, sse
from tests.support.traces import trace_with
from tests.support.vocabularies import encode, tokenizer_folder

THOUGHT = 'It\'s "odd", so:\n```json\n[1]\n```\nDone'
QUOTED = json.dumps(THOUGHT)
MESSAGE = f'{{"role": "assistant", "content": "", "reasoning_content": {QUOTED}}}'


def codes(trace, *severities):
    return [finding.code for finding in diagnose(trace) if finding.severity in (severities or ("warning",))]


@pytest.mark.parametrize(
    "paste",
    [
        f'{{"id": "a", ..., "choices": [{{"message": {MESSAGE}, "finish_reason": "length"}}], "usage": {{...}}}}',
        f'{{\n  ...\n  "choices": [\n    {{"message": {MESSAGE},\n "finish_reason": "length",}},\n  ],\n}}',
        f'{{"choices": [{{"message": {MESSAGE}, // no answer!\n "finish_reason": "length"}}], ... (truncated)\n}}',
        f'{{"choices": [{{"finish_reason": "length", "message": {MESSAGE}}}], "usage": {{"prompt_to',
        f'"message": {MESSAGE},\n"finish_reason": "length"',
        f'  "content": null,\n  "reasoning": {QUOTED}\n}},\n"finish_reason": "length"',
        f'I get this:\n```\n"finish_reason": "length",\n"message": {MESSAGE}\n```\nWhy?',
        f"srv  log_server_r: response: {MESSAGE}\nfinish_reason: length",
        f"Choice(finish_reason='length', message=Message(content=None, reasoning={THOUGHT!r}, ...), ...)",
        f"content='' additional_kwargs={{'reasoning_content': {THOUGHT!r}}} "
        "response_metadata={'finish_reason': 'length'} id='run-1'",
        f"{{\n  message: {{\n    role: 'assistant',\n    content: null,\n    reasoning: {THOUGHT[:9]!r} +\n"
        f"      {THOUGHT[9:]!r}\n  }},\n  finish_reason: 'length'\n}}",
        "GenerateContentResponse(\n  candidates=[\n    Candidate(\n"
        f'      content=Content(parts=[Part(text="""{THOUGHT}""",'
        " thought=True)]),\n      finish_reason=<FinishReason.MAX_TOKENS: 'MAX_TOKENS'>\n    ),\n  ]\n)",
        f'create_time=None candidates=[Candidate(content=Content(parts=[Part(text="""{THOUGHT}""", thought=True)]),'
        " finish_reason=<FinishReason.MAX_TOKENS: 'MAX_TOKENS'>)] model_version='g'",
        f"reasoning_content: {THOUGHT}\ncontent: None\nfinish_reason: length",
        f"# response    : ''\n# thinking    : {THOUGHT!r}\n# done_reason : 'length'\n# completion_tokens: 9",
        f'{{"choices": [\n{{"message": {MESSAGE},\n"finish_reason": "length"\n}}\n\nThe answer is missing!',
        f"Finish reason: length\nContent: \nReasoning: {THOUGHT!r}",
        f"==== Reasoning ====\n{THOUGHT}\n==== Text ====\nNone\nfinish_reason=length",
        jsonl({"role": "assistant", "content": ""}, {"reasoning": THOUGHT[:9]}, {"reasoning": THOUGHT[9:]})
        + "finish_reason: length",
        "200 OK\n" + sse(chunk({"reasoning": THOUGHT}, "length")).replace('"index": 0', "..."),
    ],
)
def test_a_partial_paste_is_read_to_the_letter(paste):
    (trace,) = read_trace(paste).family
    split = parse(trace)
    assert (split.reasoning, split.answer, codes(trace)) == (THOUGHT, "", ["unclosed-reasoning"])
    assert ("trimmed" in trace.note) == ("..." in paste)


def test_a_string_that_was_pasted_with_its_escapes_undone():
    trace = read_trace('{"role": "assistant", "reasoning": "One\nsaid "two" or \\(3\\).", "content": "4"}')
    assert (parse(trace).reasoning, codes(trace, "info")[0]) == ('One\nsaid "two" or \\(3\\).', "unread-input")


def test_a_string_as_javascript_prints_it_with_both_quotes():
    assert read_trace("{ role: 'assistant', content: `It's \"4\".\\n` }").text == 'It\'s "4".\n'


@pytest.mark.parametrize("field", ['"content": "{}",', "content='{}'", "content: {}", '{{"content": "{}"}}'])
def test_a_content_field_alone_is_a_servers(field):
    assert codes(read_trace(field.format("<think>Hm.</think>4"))) == ["reasoning-in-content"]


def test_a_stream_that_was_printed_a_delta_at_a_time():
    deltas = [("Two", None), (" and two.", None), (None, "Fo"), (None, "ur.")]
    split = parse(read_trace("".join(f"reasoning_content: {a}\ncontent: {b}\n" for a, b in deltas)))
    assert (split.reasoning, split.answer) == ("Two and two.", "Four.")


@pytest.mark.parametrize(
    "paste",
    [
        '{"choices": [{"message": {"role": "assistant", "reasoning": "Let me see, the',
        '{"choices": [{"message": {"role": "assistant", "content": "<think>Let me see, the',
        '{"choices": [{"message": {"reasoning": "Let me see.", ...}, "finish_reason": "stop"}]}',
        '{"choices": [{"message": {"reasoning": "Let me see.", "content": ...}, "finish_reason": "stop"}]}',
        '{"role": "assistant", "reasoning": "Let me see.", "content": null, "tool_calls": [...]}',
        '{"reasoning": "Let me see.", "content": null, "tool_calls": [{"name": "a", "arguments": {"b": ...}}]}',
        '{"reasoning": "Let me see.", "content": null, "tool_calls": [{"name": "a", "arguments": "{\\"b',
        "reasoning_content: Let me see.",
    ],
)
def test_what_the_copy_lacks_is_not_blamed_on_the_server(paste):
    trace = read_trace(paste)
    assert parse(trace).reasoning.startswith("Let me see")
    assert set(codes(trace)) <= {"reasoning-in-content"}
    assert diagnosis_of(trace).verdict.state != "sound"


@pytest.mark.parametrize("ids", ["[1, 2, ..., 9]}]}", "[1, 2, 3", "[1, 2, <snip>]}]}"])
def test_a_part_of_the_ids_is_never_taken_for_all(ids):
    trace = read_trace('{"choices": [{"message": {"content": "a"}, "finish_reason": "stop", "token_ids": ' + ids)
    assert (trace.text, trace.output_ids) == ("a", None)


def test_too_much_to_mend_is_refused():
    with pytest.raises(ValueError, match=f"limit of {limits.MENDED_PIECES:,}"):
        read_trace('{"object": "chat.completion", "a": [' + "1, " * limits.MENDED_PIECES)


@pytest.mark.parametrize(
    ("paste", "severity"),
    [
        ('{"turn": {"said": "<think>a</think>b"}}', "warning"),
        ('{"turn": {"said": "b", "finish_reason": "length"}}', "warning"),
        ("Turn(said='b', stop_reason='max')", "warning"),
        ('data: {"t": "a"}\n\ndata: {"t": "b"}\n\n', "warning"),
        ("INFO 01-02 10:00:00 [log.py:4] Started\nINFO 01-02 10:00:01 [log.py:9] Avg throughput: 9", "warning"),
        ("HTTP/1.1 200 OK\nserver: nginx", "warning"),
        ('{"answer": 4}', "info"),
        ('{"result": {"error": {"message": "No such city."}}}', "info"),
        ('{"output": [{"type": "message", "text": "Hi"}]}', "info"),
        ('{"model": "m", "messages": [{"role": "user", "content": "Is <think> a tag?"}]}', "info"),
        ("R1 begins so:\n```\n<think>\nLet me\n```\nIt goes on.", "info"),
    ],
)
def test_structure_that_cannot_be_read_never_gets_an_all_clear(paste, severity):
    said = diagnosis_of(read_trace(paste))
    findings, verdict = said.findings, said.verdict
    assert (findings[0].code, findings[0].severity) == ("unread-input", severity)
    assert verdict.state != "sound" and (severity == "info" or len(findings) == 1)


@pytest.mark.parametrize(
    "output",
    [
        '<think>Easy.</think>{"finish_reason": "stop"}',
        "<think>\nA crash.\n</think>\nTraceback (most recent call last):\nmeans that it failed.",
        "Thinking: two and two.\nResponse: 4",
        "Ollama says error parsing tool call when the JSON is cut.",
        "Title: Hi\nContent: Some words\nReasoning: because",
        "2026-01-01 10:00 meeting\n2026-01-02 11:00 call",
        "INFO: this is a tip.",
        "Reasoning: two and two.\nAnswer: 4",
        "Your log says:\n```\nINFO 01-02 Started\nERROR 01-02 Failed\n```\nRestart it.",
    ],
)
def test_a_models_own_words_are_not_unread(output):
    trace = read_trace(output)
    assert (trace.text, trace.output.unread) == (output, [])


FAULTS = {
    "unclosed-reasoning": Said("Count the rungs, then the", "", is_cut=True),
    "structured-output": Said('{"fruit": "quince", "count": 3}', ""),
    "reasoning-in-content": Said("", "<thinking>A score is twenty.</thinking>\nSixty."),
    "duplicated-reasoning": Said("The ferry leaves at noon.", "The ferry leaves at noon."),
    "literal-marker": Said("It strips all up to `", "` and keeps the rest."),
    "loop": Said("Let me count the posts again. " * 8, "", is_cut=True),
    "special-tokens-stripped": Said("", "analysisEasy.assistantfinalFour."),
}


def _dropping_a_line(text, chance):
    lines = text.split("\n")
    if len(lines) < 6:
        return text
    start = chance.randrange(len(lines))
    lines[start : start + chance.choice([1, 1, 4])] = [re.match(" *", lines[start])[0] + "..."]
    return "\n".join(lines)


DAMAGES = [
    _dropping_a_line,
    lambda text, chance: text[: chance.randrange(len(text) // 2, len(text))],
    lambda text, chance: "..." + text[chance.randrange(len(text) // 2) :],
    lambda text, chance: re.sub(r"\A(?:[{ ].*[{,\[]\n){1,4}", "", text),
    lambda text, chance: re.sub(r'"(id|model|created)": ("[^"]*"|\d+)', "...", text),
    lambda text, chance: re.sub(r"(\n *[}\]])", r",\1", text),
    lambda text, chance: text.replace(",\n", ", // see this\n", 1),
]
WRAPPINGS = [
    lambda text: text,
    lambda text: f"The answer is wrong. Output:\n\n```json\n{text}\n```\n\nAny idea?",
    lambda text: f"HTTP/1.1 200 OK\n{text}",
    lambda text: f"2026-01-12 09:30:00 INFO client: got {text}",
    lambda text: textwrap.indent(text, "    "),
    lambda text: textwrap.indent(text, "> "),
    lambda text: f"$ python ask.py\n{text}\n$ ".replace("\n", "\r\n"),
]


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_damaged_fault_keeps_its_finding_or_says_what_was_not_read(name):
    chance, protocol, kept, tries = random.Random(name), PROTOCOLS[name], 0, 250
    for _ in range(tries):
        code, said = chance.choice(list(FAULTS.items()))
        whole = protocol.whole(said)
        paste = chance.choice(
            [json.dumps(whole, indent=2), json.dumps(whole), repr(whole), protocol.framed(*protocol.stream(said))]
        )
        paste = chance.choice(WRAPPINGS)(chance.choice(DAMAGES)(paste, chance))
        try:
            trace = read_trace(paste)
        except ValueError as refusal:
            assert re.search("cut off|damaged|left out|no output", str(refusal)), paste
            continue
        said = diagnosis_of(trace)
        findings, verdict = said.findings, said.verdict
        kept += code in codes(trace)
        admits = "unread-input" in [finding.code for finding in findings] or not trace.coverage.is_whole
        assert code in codes(trace) or (admits and verdict.state != "sound"), paste
    assert kept > tries / 2


PROMPT = "<|im_start|>user\nIs </think> a tag?<|im_end|>\n<|im_start|>assistant\n"
OUTPUT = "<think>\nIt is.\n</think>\n\nYes.<|im_end|>"


@pytest.mark.parametrize("before", ["", "<|endoftext|>" * 3, f"{PROMPT}No.<|im_end|>\n"])
def test_the_tensor_from_generate_holds_the_prompt_too(before):
    prompt, output = encode("qwen3", before + PROMPT), encode("qwen3", OUTPUT)
    for source, given in (
        (f"tensor([{prompt + output}], device='cuda:0')", None),
        ([prompt + output], None),
        ({"sequences": [prompt + output]}, prompt),
    ):
        trace = read_trace(source, given, tokenizer_folder("qwen3"))
        assert (trace.prompt_ids, trace.output_ids, trace.prompt.text) == (prompt, output, before + PROMPT)
        assert (parse(trace).answer, parse(trace).content_start, codes(trace)) == ("Yes.", output.index(151668) + 1, [])


@pytest.mark.parametrize(
    ("prompt", "output"),
    [
        (PROMPT, OUTPUT),
        ("<｜begin▁of▁sentence｜>Be brief.<｜User｜>Hi<｜Assistant｜>", "<think>\nHm.</think>Hi."),
        ("<s>[INST]Hi[/INST]", "[THINK]Hm.[/THINK]Hi."),
        ("system\nBe brief.\nuser\nHi\nassistant\n", "<think>Hm.</think>Hi."),
        (
            "<|start|>user<|message|>Hi<|end|><|start|>assistant",
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Hi.",
        ),
        (None, f"{OUTPUT}\n{PROMPT}It ran on."),
        (None, "<|start|>assistant<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final"),
    ],
)
def test_a_transcript_starts_at_the_last_turn(prompt, output):
    trace = read_trace((prompt or "") + output)
    assert (trace.prompt.text, trace.text) == (prompt, output)


def test_a_saved_transcript_opens_as_it_was_saved():
    assert read_trace(dump_trace(trace_with(untokenised_text=PROMPT + OUTPUT))).text == PROMPT + OUTPUT


@pytest.mark.parametrize("prompt", [PROMPT, f"{PROMPT}<think>\n", f"{PROMPT}{OUTPUT}\n<|im_start|>user\nSure?"])
def test_a_prompt_alone_has_no_output_to_blame(prompt):
    trace = read_trace(prompt)
    assert (trace.prompt.text, trace.text, trace.coverage.only_prompt, codes(trace)) == (prompt, "", True, [])


@pytest.mark.parametrize(
    ("paste", "engine"),
    [
        ('{"error": {"code": 500, "message": "Failed to parse input at pos 31: <tool_call>"}}', "llama.cpp"),
        ("""{"error": "error parsing tool call: raw='{', err=unexpected end of JSON input"}""", "Ollama"),
        (
            "openai.InternalServerError: Error code: 500 - {'error': {'message': 'Invalid diff: now finding less'}}",
            "llama.cpp",
        ),
        (
            "Traceback (most recent call last):\nopenai_harmony.HarmonyError: Unexpected token 12 while expecting",
            "vLLM",
        ),
        (
            sse(chunk({"reasoning": "So"}), {"error": {"message": "unexpected tokens remaining in message header"}}),
            "vLLM",
        ),
        ("[serving_chat.py:9] openai_harmony.HarmonyError: Unknown role: bash", "vLLM"),
        (json.dumps(chat({"content": None}, "MALFORMED_FUNCTION_CALL")), "finishMessage"),
    ],
)
def test_a_servers_parser_that_failed_is_a_finding(paste, engine):
    trace = read_trace(paste)
    assert codes(trace) == ["server-parse-error"] and engine in diagnose(trace)[0].fix
