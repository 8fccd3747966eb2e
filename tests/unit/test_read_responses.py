"""What is read from each engine's responses, beside the split."""

import json
import math
from dataclasses import replace

import pytest

from playground import diagnose, parse, read_trace
from playground.trace import Chunk, Piece
from tests.support.responses import MODEL, chat, chunk, closing_chunk, jsonl, sse
from tests.support.vocabularies import encode, tokenizer, tokenizer_folder

OUTPUT = "<think>Seven is prime.</think>Yes, it is."
SPLIT = {"reasoning": "Seven is prime.", "content": "Yes, it is."}
HALF, QUARTER = math.log(0.5), math.log(0.25)


@pytest.fixture
def ids():
    return encode("qwen3", OUTPUT)


def read(data, family=None):
    return read_trace(
        data if isinstance(data, str) else json.dumps(data), tokenizer=family and tokenizer_folder(family)
    )


def test_a_stream_keeps_its_chunk_edges_and_field_names():
    trace = read(
        sse(
            chunk({"role": "assistant", "content": ""}, prompt_token_ids=[1, 2], prompt_text="Hi"),
            chunk({}, choice={"token_ids": [3]}),
            chunk({"reasoning": "a\u2028b", "reasoning_content": None}, choice={"token_ids": [4, 5]}),
            chunk({"content": "c"}, "stop", {"token_ids": [6], "stop_reason": "END"}),
            closing_chunk(usage={"completion_tokens": 4}),
        )
    )
    assert trace.server.chunks == [Chunk(1), Chunk(2), Chunk(1)]
    assert trace.server.pieces == [Piece("reasoning", "a\u2028b", 1), Piece("content", "c", 2)]
    assert (trace.server.reasoning_field, trace.server.empty_reasoning_fields) == ("reasoning", ["reasoning_content"])
    assert (trace.prompt.text, trace.prompt_ids, trace.output_ids, trace.text) == ("Hi", [1, 2], [3, 4, 5, 6], None)
    assert (trace.provenance.model, trace.ending.finish_reason, trace.ending.stop_reason) == (MODEL, "stop", "END")
    assert trace.note == "vLLM chat stream, 5 chunks"


def test_a_stream_reads_the_same_in_any_framing():
    chunks = [chunk({"reasoning": "é"}), chunk({"content": "b"}, "stop")]
    stream = sse(*chunks)
    several_lines = ("".join(f"data: {line}\n" for line in json.dumps(each, indent=1).split("\n")) for each in chunks)
    for framed in (
        stream.replace("data: ", "data:"),
        stream.replace("\n\n", "\n"),
        stream.replace("\n\n", " "),
        stream.replace("data: ", ": ping\n\nevent: message\nid: 1\ndata: "),
        stream.replace("\n\n", '\n\ndata: {"type": "ping"}\n\n', 1),
        "\n".join(several_lines),
        "\n".join(repr(line.encode()) for line in stream.split("\n")),
        jsonl(*chunks),
        json.dumps(chunks, indent=2),
    ):
        trace = read(framed)
        assert trace.server == replace(read(stream).server, closed="[DONE]" in framed), framed
        assert trace.ending.finish_reason == "stop"


@pytest.mark.parametrize("hole", ["...", 'data: {"id": "chatcmpl-1", "choi'])
def test_a_stream_with_a_hole_says_where_and_gives_no_ids(hole):
    first, last = (
        chunk({"content": "a"}, choice={"token_ids": [1]}),
        chunk({"content": "c"}, "stop", {"token_ids": [3]}),
    )
    trace = read(f"{sse(first, done=False)}{hole}\n\n{sse(last)}")
    assert (trace.text, trace.output_ids) == ("ac", None)
    assert trace.coverage.gaps == [1]
    warnings = [finding.message for finding in diagnose(trace) if finding.severity == "warning"]
    assert not warnings if hole == "..." else "line 3" in warnings[0]


def test_an_error_in_a_stream_keeps_what_came_before():
    trace = read(sse(chunk({"reasoning": "So"}), {"error": {"message": "Out of memory."}}))
    assert (trace.server.reasoning, trace.ending.finish_reason) == ("So", "error")
    assert "Out of memory." in trace.ending.error


def test_tool_calls_read_alike_whole_streamed_and_from_ollama():
    calls = [{"function": {"name": name, "arguments": '{"city": "Zürich"}'}} for name in ("time", "rain")]
    deltas = [
        {"tool_calls": [{"index": index, "function": function}]}
        for index, name in enumerate(("time", "rain"))
        for function in ({"name": name}, {"arguments": '{"city": '}, {"arguments": '"Zürich"}'})
    ]
    as_objects = [{"function": {"name": name, "arguments": {"city": "Zürich"}}} for name in ("time", "rain")]
    expected = [f'{{"name": "{name}", "arguments": {{"city": "Zürich"}}}}' for name in ("time", "rain")]
    for response in (
        chat({"content": None, "tool_calls": calls}, "tool_calls"),
        sse(*map(chunk, deltas), chunk({}, "tool_calls")),
        {"message": {"role": "assistant", "content": "", "tool_calls": as_objects}, "done": True},
    ):
        trace = read(response)
        assert (parse(trace, "qwen3").tool_calls, trace.text) == (expected, None)


def test_a_function_call_is_a_tool_call():
    trace = read(chat({"content": None, "function_call": {"name": "time", "arguments": "{}"}}, "function_call"))
    assert parse(trace).tool_calls == ['{"name": "time", "arguments": {}}']


def test_each_choice_is_a_trace():
    second = {"index": 1}
    stream = sse(
        chunk({"content": "a"}, choice={"token_ids": [1]}),
        chunk({"content": "x"}, choice=second),
        chunk({"content": "b"}, "stop", {"token_ids": [2]}),
        chunk({"content": "y"}, "length", second),
        closing_chunk(usage={"completion_tokens": 4}),
    )
    whole = chat({"content": "ab"}, choice={"token_ids": [1, 2]}, usage={"completion_tokens": 4})
    whole["choices"] += chat({"content": "xy"}, "length", second)["choices"]
    for response in (stream, whole):
        family = [
            (trace.title, trace.text, trace.ending.finish_reason, trace.output_ids) for trace in read(response).family
        ]
        assert family == [("choice 0", "ab", "stop", [1, 2]), ("choice 1", "xy", "length", None)]


def test_sglang_sends_its_chat_ids_in_fields_of_its_own(ids):
    split = {"reasoning_content": SPLIT["reasoning"], "content": SPLIT["content"]}
    extension = {"input_ids": [1, 2], "output_ids": [ids]}
    for response in (
        chat(split, choice={"matched_stop": None, "response_token_ids": ids, "prompt_token_ids": [1, 2]}),
        chat(split, sglext=extension),
        sse(chunk(split), chunk({}, "stop"), closing_chunk(sglext=extension)),
    ):
        trace = read(response, "qwen3")
        assert (trace.server.engine, trace.prompt_ids, trace.output_ids, trace.text) == ("sglang", [1, 2], ids, OUTPUT)


@pytest.mark.parametrize(
    "steps", [[("a", [1]), ("aa", [1, 1]), ("aab", [1, 1, 2])], [("a", [1]), ("a", [1]), ("b", [2])]]
)
def test_sglang_generate_streams_all_so_far_or_only_the_new(steps):
    reasons = [None, None, {"type": "length", "length": 3}]
    chunks = [
        {"text": text, "output_ids": ids, "meta_info": {"id": "r", "finish_reason": reason, "completion_tokens": count}}
        for count, ((text, ids), reason) in enumerate(zip(steps, reasons, strict=True), 1)
    ]
    trace = read(sse(*chunks))
    assert (trace.text, trace.output_ids, trace.ending.finish_reason) == ("aab", [1, 1, 2], "length")
    assert [each.text for each in trace.server.pieces] == ["a", "a", "b"]


def test_ollama_generate_has_its_thinking_at_the_top():
    trace = read(
        jsonl(
            {"model": "qwen3", "response": "", "thinking": "Hm.", "done": False},
            {"model": "qwen3", "response": "Yes.", "done": False},
            {"model": "qwen3", "response": "", "done": True, "done_reason": "length", "context": [1, 2]},
        )
    )
    split = parse(trace, "qwen3")
    assert (split.reasoning, split.answer, trace.ending.finish_reason, trace.output_ids) == (
        "Hm.",
        "Yes.",
        "length",
        None,
    )


@pytest.mark.parametrize("stop", ["Step 2:", "</answer>", "\n\n", "it's)", '"'])
def test_a_request_output_prints_its_stop_string_bare(stop):
    trace = read(
        "[RequestOutput(request_id=cmpl-07a-0, prompt='Hi', prompt_token_ids=[1], outputs=[CompletionOutput(index=0, "
        f"text='a', token_ids=array('l', [64]), finish_reason=stop, stop_reason={stop})], finished=True, "
        "metrics=<Stats object at 0x7f>, lora_request=None)]"
    )
    assert (trace.text, trace.output_ids, trace.prompt.text, trace.ending.stop_reason) == ("a", [64], "Hi", stop)


@pytest.mark.parametrize(
    "response",
    [
        chat(
            {"content": "a"},
            choice={
                "logprobs": {
                    "content": [
                        {
                            "token": "token_id:64",
                            "logprob": HALF,
                            "top_logprobs": [{"token": "token_id:65", "logprob": QUARTER}, {"token": "no ID"}],
                        }
                    ]
                }
            },
        ),
        {
            "choices": [
                {
                    "text": "a",
                    "finish_reason": "stop",
                    "logprobs": {
                        "tokens": ["token_id:64"],
                        "token_logprobs": [HALF],
                        "top_logprobs": [{"token_id:65": QUARTER, "token_id:151900": -20}],
                    },
                }
            ]
        },
        {
            "text": "a",
            "meta_info": {"output_token_logprobs": [[HALF, 64, None]], "output_top_logprobs": [[[QUARTER, 65, None]]]},
        },
    ],
)
def test_logprobs_give_ids_probabilities_and_alternatives(response, tmp_path):
    read(response).save(tmp_path / "trace.json")
    (token,) = read_trace(tmp_path / "trace.json", tokenizer=tokenizer_folder("qwen3")).tokens
    assert (token.id, token.probability, token.alternatives) == (64, 0.5, ((65, "b", 0.25),))


def test_logprobs_in_a_repr():
    (token,) = read(
        f"CompletionOutput(index=0, text='a', token_ids=[64], logprobs=[{{64: Logprob(logprob={HALF}, rank=1, "
        "decoded_token='a'), 65: Logprob(logprob=-inf, rank=2, decoded_token='b')}], finish_reason=length)",
        "qwen3",
    ).tokens
    assert (token.probability, token.alternatives) == (0.5, ((64, "a", 0.5), (65, "b", 0)))


def test_logprobs_show_the_raw_output_only_when_all_are_there(ids):
    entries = [{"token": tokenizer("qwen3").decode([each]), "logprob": 0} for each in ids]
    usage = {"completion_tokens": len(ids)}
    assert read(chat(SPLIT, choice={"logprobs": {"content": entries}}, usage=usage)).text == OUTPUT
    assert read(chat(SPLIT, choice={"logprobs": {"content": entries[1:]}}, usage=usage)).text is None


def test_a_stream_that_lacks_some_ids_gives_none():
    trace = read(
        sse(chunk({"content": "b"}, "length", {"token_ids": [65]}), closing_chunk(usage={"completion_tokens": 2}))
    )
    assert (trace.output_ids, trace.text) == (None, "b")
    assert "IDs left out" in trace.note


def test_text_is_retokenised_and_marked(ids):
    trace = read(OUTPUT, "qwen3")
    assert (trace.output_ids, trace.output.retokenised) == (ids, True)
    assert not read(str(ids), "qwen3").output.retokenised
    assert read(chat(SPLIT), "qwen3").output_ids is None


def test_a_tokenizer_that_contradicts_the_text_is_refused(ids):
    response = chat(SPLIT, choice={"token_ids": ids})
    assert read(response, "qwen3").text == OUTPUT
    with pytest.raises(ValueError, match="does not fit"):
        read(response, "openai_gptoss")


def test_a_tokenizer_that_a_paste_names_is_not_loaded(ids):
    trace = read(chat(SPLIT, choice={"token_ids": ids}, model=tokenizer_folder("qwen3")))
    assert (trace.tokens, trace.output_ids) == (None, ids)


def test_content_may_be_a_list_of_parts():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    parts = [thinking, {"type": "text", "text": "Fo"}, {"type": "text", "text": "ur."}]
    for response in (chat({"content": parts}), sse(*(chunk({"content": [part]}) for part in parts))):
        split = parse(read(response))
        assert (split.parser, split.reasoning, split.answer) == ("native", "Hm.", "Four.")
    assert read(chat({"content": [{"type": "text", "text": OUTPUT}]})).text == OUTPUT
    (finding,) = diagnose(read(chat({"content": [{"type": "image_url", "image_url": {}}]})))
    assert finding.code == "unread-input" and "`image_url`" in finding.message


def test_a_response_as_ollamas_client_prints_it():
    def printed(done, thinking):
        message = f"Message(role='assistant', content='', thinking={thinking!r}, images=None, tool_calls=None)"
        return f"model='qwen3:8b' created_at='2026-01-12T09:30:00Z' {done} eval_count=9 message={message}\n"

    last = "done=True done_reason='length'"
    stream = printed("done=False done_reason=None", "It's") + printed(last, " so x=1")
    for paste in (printed(last, "It's so x=1"), stream):
        trace = read(paste)
        assert (trace.server.engine, trace.server.reasoning, trace.ending.finish_reason) == (
            "ollama",
            "It's so x=1",
            "length",
        )
    assert "cut off" in read(printed(last, "It is so")[:-36]).note


def test_llama_cpps_error_event_ends_its_stream():
    error = 'error: {"code": 500, "message": "No room.", "type": "server_error"}\n\n'
    trace = read(sse(chunk({"reasoning_content": "So"}), done=False) + error)
    assert (trace.ending.finish_reason, trace.ending.error) == ("error", "The server sent an error: No room.")


def test_only_the_assistants_message_is_an_output():
    messages = [{"role": "user", "content": "What is <think>?"}, {"role": "assistant", "content": OUTPUT}]
    for paste in (messages, repr([{"generated_text": messages}])):
        assert [trace.text for trace in read(paste).family] == [OUTPUT]
