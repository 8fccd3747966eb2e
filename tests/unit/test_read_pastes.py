"""The pasted cases, clean and as people really save them."""

import json
import textwrap

import pytest

from playground import parse, read_trace
from playground.trace.entry import entry_fields
from tests.support.cases import each_case, load_cases
from tests.support.vocabularies import encode, tokenizer_folder

CASES = load_cases("pastes.jsonl")
READABLE = [case for case in CASES if not case["refused"]]
KEY = "sk-live-4f9a8b7c6d5e"

WRAPPED = {
    "bom": lambda text: f"\ufeff{text}",
    "crlf": lambda text: text.replace("\r\n", "\n").replace("\n", "\r\n"),
    "spaces": lambda text: textwrap.indent(text, "    "),
    "tab": lambda text: textwrap.indent(text, "\t"),
    "fence": lambda text: f"\n````json\n{text}\n````\n",
    "tildes": lambda text: f"~~~\n{text}\n~~~",
    "unclosed-fence": lambda text: f"````\n{text}",
    "indented-fence": lambda text: textwrap.indent(f"````text\n{text}\n````\n", "  "),
    "curl": lambda text: f"$ curl localhost:8000/v1/completions \\\n  -H 'Authorization: Bearer {KEY}'\n{text}",
}


def read(case, source=None):
    tokenizer = case["tokenizer"] and tokenizer_folder(case["tokenizer"])
    return read_trace(case["text"] if source is None else source, case["prompt"], tokenizer)


def without_note(trace):
    return entry_fields(trace) | {"note": None}


@each_case(READABLE)
def test_a_paste_gives_its_split_and_reopens_equal(case, tmp_path):
    trace = read(case)
    split = parse(trace, case["parser"])
    assert (split.reasoning, split.answer) == (case["reasoning"], case["answer"])
    trace.save(tmp_path / "trace.json")
    assert read_trace(tmp_path / "trace.json") == trace


@each_case([case for case in CASES if case["refused"]])
def test_a_paste_that_cannot_be_trusted_is_refused(case):
    with pytest.raises(ValueError, match="left out the middle"):
        read(case)


@pytest.mark.parametrize("wrap", WRAPPED.values(), ids=WRAPPED)
def test_wrapping_changes_nothing(wrap):
    for case in READABLE:
        assert without_note(read(case, wrap(case["text"]))) == without_note(read(case)), case["id"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_file_equals_its_paste(encoding, tmp_path):
    for case in READABLE:
        (tmp_path / "paste").write_bytes(WRAPPED["crlf"](case["text"]).encode(encoding))
        assert read(case, tmp_path / "paste") == read(case), case["id"]


@each_case([case for case in READABLE if case["text"].startswith("{") and "ndjson" not in case["id"]])
def test_a_response_reads_the_same_however_it_was_printed(case):
    data, line = json.loads(case["text"]), json.dumps(json.loads(case["text"]))
    for printed in (
        json.dumps(data, indent=0),
        json.dumps([data], indent="\t"),
        repr(data),
        json.dumps(line),
        repr(line.encode()),
        f"2026-01-12 09:30:00,104 INFO [client] response: {line}",
        f"{line}user@host:~$ ",
        f"The </think> tag is lost. I get this:\n\n```json\n{json.dumps(data, indent=2)}\n```\nAny idea?",
        textwrap.indent(json.dumps(data, indent=2), "> "),
        f"HTTP/1.1 200 OK\ncontent-type: application/json\n\n{line}",
    ):
        assert without_note(read(case, printed)) == without_note(read(case)), printed


@each_case(
    [case for case in READABLE if case["text"].startswith(("{", "Chat", "Request")) and "ndjson" not in case["id"]]
)
def test_a_cut_off_response_says_so(case):
    for end in range(150, len(case["text"].rstrip()), 13):
        try:
            said = read(case, case["text"][:end]).note
        except ValueError as refusal:
            said = str(refusal)
        assert "cut off" in said


def test_a_stream_cut_anywhere_keeps_its_whole_chunks():
    (case,) = [case for case in CASES if case["id"] == "sse-crlf-answer-tag-leak"]
    whole = read(case).server.pieces
    for end in range(case["text"].index("\n"), case["text"].index('"stop"')):
        trace = read(case, case["text"][:end])
        assert trace.server.pieces == whole[: case["text"].count("}]}", 0, end) - 1]
        assert trace.ending.finish_reason is None
        assert trace.note.endswith("cut off")


@pytest.mark.parametrize(
    "output",
    [
        '{"answer": 4}',
        '{"reasoning": "Two and two.", "content": "4"}',
        '{"question": "Capital?", "choices": [{"text": "Paris"}, {"text": "Rome"}]}',
        '{"choices": ["a", "b"]}',
        '{"error": "no such city"}',
        '{"task": "shop", "done": false}',
        '{"name": "cut off',
        '{"user": "ann", "created_at": "2026", "more": ...}',
        '[{"a": 1}, {"a": 2}]',
        '["red", "green"]',
        "[1.5, 2.5]",
        "42",
        "1,000",
        "3.14",
        "2026-01-12",
        "1, 2, 3, ...",
        '"To be or not to be."',
        " Paris",
        "data: is the plural of datum.\n\ndata: again",
        'data: {"temperature": 21}',
        "```python\nprint(1)\n```\nThis prints 1.",
        "Try:\n```python\nprint(1)\n```",
        "```sh\nls\n```\nor\n```sh\ndir\n```",
        "Output:\n```\nHello\n```",
        "Try:\n```python\nprint('a</think>')\n```",
        "`</think>`",
        "`ls -l`",
        '"42"',
        "> A quotation.",
        r"So $a \neq b$ and $\nabla f = 0$.",
        r"<think>Escape it.</think>Write `\n\n` between paragraphs.",
        "curl is a tool for URLs.",
        "Point(x=1, y=2)",
        "export PATH=/usr/bin",
        'Send this:\n{"role": "assistant", "content": "Hi"}',
        '<think>\nShow one.\n</think>\n{"object": "chat.completion", "choices": [{"message": {"content": "x"}}]}',
        '<think>\nEasy.\n</think>\n\ncurl https://example.com -H "Authorization: Bearer $API_KEY"',
        "[THINK]Hm.[/THINK]Yes.",
        "/etc/hostname",
        'It fails with\n{"error": {"message": "Not found"}}',
        'It sends\n{"finish_reason": "stop", ...}\n</think>\nSo check it.',
        r'greeting = "Hello\n"',
        "API_KEY = 'abc12345'\nprint(API_KEY)",
    ],
)
def test_output_that_only_looks_like_something_else_stays_text(output):
    trace = read_trace(output)
    assert (trace.text, trace.server, trace.note) == (output, None, "Plain text")


@pytest.mark.parametrize(
    "paste",
    [
        r"<think>\nIt's \"é\".\n</think>\n\nYes \ud83d\ude00",
        r'''"<think>\nIt's \"\u00e9\".\n</think>\n\nYes \ud83d\ude00"''',
        r"""'<think>\nIt\'s "é".\n</think>\n\nYes 😀'""",
        r"""['<think>\nIt\'s "é".\n</think>\n\nYes 😀']""",
        r""""<think>\nIt's \"é\".\n</think>\n\nYes 😀""",
        r""""content": "<think>\nIt's \"é\".\n</think>\n\nYes 😀",""",
        r"""Generated text: '<think>\nIt\'s "é".\n</think>\n\nYes 😀'""",
        r"""{"text": "<think>\nIt's \"é\".\n</think>\n\nYes 😀"}""",
    ],
)
def test_an_escaped_string_is_unescaped(paste):
    assert read_trace(paste).text == '<think>\nIt\'s "é".\n</think>\n\nYes 😀'


@pytest.mark.parametrize(
    "frame", ["`{}`", "```{}```", "Output:\n```\n{}\n```", "**Raw model output:**\n\n```text\n{}\n```\n"]
)
def test_an_output_as_an_issue_shows_it(frame):
    assert read_trace(frame.format("<think>a</think>b")).text == "<think>a</think>b"


def test_a_fence_may_hold_an_answer_with_a_fence():
    output = "<think>\nCode.\n</think>\n\n```python\nprint(1)\n```"
    assert read_trace(f"```\n{output}\n```").text == output


@pytest.mark.parametrize(
    "paste",
    [
        "[5, 60, 7]",
        "[[5,60,7]]\n",
        "(5, 60, 7)",
        "5,\n60,\n7,\n",
        "5\t60\t7",
        "[ 5 60  7]",
        "array([ 5, 60,  7], dtype=int32)",
        "array('l', [5, 60, 7])",
        "torch.tensor([5, 60, 7])",
        "tensor([[5],\n        [60],\n        [7]])",
        "tensor([[ 5, 60,\n          7]],\n       device='cuda:0',\n       dtype=torch.int32)",
        "output_ids = [5, 60, 7]",
        "labels: [-100, -100, 5, 60, 7, -100]",
        "`[5, 60, 7]`",
        '"[5, 60, 7]"',
        "'5, 60, 7'",
        "['5', '60', '7']",
        "[np.int64(5), np.int64(60), np.int64(7)]",
        "[tensor(5, device='cuda:0'), tensor(60, device='cuda:0'), tensor(7, device='cuda:0')]",
        "Token IDs:\n```\n[5, 60, 7]\n```",
        '"token_ids": [5, 60, 7],',
        '{"token_ids": [5, 60, 7]}',
        '{"tokens": [5, 60, 7]}',
        "{'input_ids': tensor([[5, 60, 7]]), 'attention_mask': tensor([[1, 1, 1]])}",
    ],
)
def test_ids_are_read_however_they_were_printed(paste):
    trace = read_trace(paste)
    assert (trace.output_ids, trace.text) == ([5, 60, 7], None)


def test_each_row_of_a_batch_is_a_trace():
    family = read_trace("tensor([[1, 2],\n        [3, 4]])").family
    assert [(trace.title, trace.output_ids) for trace in family] == [("row 0", [1, 2]), ("row 1", [3, 4])]


@pytest.mark.parametrize(
    ("paste", "cause"),
    [
        ("", "no output"),
        (" \n", "no output"),
        ("[151667, 198, 15", "cut off"),
        ("[151667 198 ... 13 151645]", "left out the middle"),
        ("tensor([0.5, 1.5])", "0.5 is not one"),
        ("tensor([5, -1])", "-1 is not one"),
        ("[-100, -100]", "Every one of these labels"),
        ("[5, 999999]", "999999 is outside"),
        ('{"choices": [{"message": {"content": 5}}]}', "malformed at content"),
        ('{"choices": [{"text": "a", "finish_reason": "stop", "token_ids": [1.5]}]}', "malformed at token_ids"),
        ('{"kind": "reasoning-playground-trace", "version": 99}', "newer"),
        ('{"kind": "reasoning-playground-trace", "version": 1, "traces": [{"tok', "cut off"),
        ('{"version": 1, "traces": []}', "damaged"),
        (b"bytes", "not bytes"),
    ],
)
def test_bad_input_names_its_cause(paste, cause):
    with pytest.raises(ValueError, match=cause):
        read_trace(paste, tokenizer=tokenizer_folder("qwen3"))


@pytest.mark.parametrize(
    ("paste", "parser"),
    [
        ("<think>a</think>b", "qwen3"),
        ("<think>\na\n</think>\n<answer>\nb\n</answer>", "hunyuan_a13b"),
        ("a</think><response>b</response>", "ernie45"),
        ("<|channel|>analysis<|message|>Is <think> a tag?", "openai_gptoss"),
        ("analysisEasy.assistantfinalYes.", "openai_gptoss"),
        ('{"model": "DeepSeek-R1-0528-Qwen3-8B", "choices": [{"text": "a</think>b"}]}', "deepseek_r1"),
        ('{"model": "gpt-oss:20b", "done": true, "response": "b"}', "openai_gptoss"),
        ("Paris.", "none"),
    ],
)
def test_the_parser_that_fits_is_suggested(paste, parser):
    assert read_trace(paste).parser == parser


@pytest.mark.parametrize(
    "before", [">>> output\n", "In [2]: output\nOut[2]: ", "INFO 01-02 10:00:00 [log.py:4] output: "]
)
def test_what_a_repl_or_a_log_prints_before_a_value_is_left_out(before):
    assert read_trace(f"{before}[151667, 64]").output_ids == [151667, 64]
    assert read_trace(before + repr("<think>\na</think>b")).text == "<think>\na</think>b"
    assert read_trace(f"{before}Four.").text == f"{before}Four."


def test_the_line_that_vllms_examples_print():
    assert read_trace(r"Prompt: 'Hi', Generated text: '<think>\na</think>b'").text == "<think>\na</think>b"


@pytest.mark.parametrize("printed", [str, repr, lambda text: f"\n{text.encode()!r}\n"])
@pytest.mark.parametrize("role", [{}, {"role": "assistant"}])
def test_a_message_alone_and_in_quotes(printed, role):
    split = parse(read_trace(printed(json.dumps(role | {"reasoning_content": "a", "content": "b"}))))
    assert (split.parser, split.reasoning, split.answer) == ("native", "a", "b")


def test_numbers_too_large_for_ids_are_text():
    assert read_trace("5551234567 5559876543").text == "5551234567 5559876543"


@pytest.mark.parametrize(
    "saved",
    [
        lambda prompt: f"\ufeff{prompt}\n".replace("\n", "\r\n"),
        repr,
        lambda prompt: json.dumps(prompt) + "\n",
        lambda prompt: prompt.replace("\n", r"\n"),
        lambda prompt: f"```\n{prompt}```",
        lambda prompt: str(encode("qwen3", prompt)),
    ],
)
def test_a_prompt_opens_the_block_however_it_was_copied(saved):
    prompt = saved("<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n")
    split = parse(read_trace("a</think>b", prompt, tokenizer_folder("qwen3")), "qwen3")
    assert (split.reasoning, split.answer) == ("a", "b")


def test_a_prompt_that_only_mentions_escapes_is_kept_to_the_letter():
    prompt = "<｜User｜>What is \\n\\n?<｜Assistant｜><think>\n"
    assert read_trace("a", prompt).prompt.text == prompt


def test_a_models_answer_in_fenced_lines_of_json_stays_one_output():
    trace = read_trace('```jsonl\n{"city": "Oslo"}\n{"city": "Rome"}\n```')
    assert len(trace.family) == 1
    assert "Oslo" in trace.text and "Rome" in trace.text
