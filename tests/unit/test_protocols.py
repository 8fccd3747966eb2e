"""Every protocol, whole and streamed, and what clients and tracing tools keep of it. All replies are constructed."""

import base64
import json

import httpx
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from playground import diagnose, parse, read_trace, read_traces
from playground.sampling import SAMPLING
from playground.sources.exchanges.reply import finish_reason_of
from playground.sources.protocols.adapters import ADAPTERS
from playground.sources.server.whole_request import WholeRequest
from playground.trace.file import dump_trace
from tests.support import protocols
from tests.support.protocols import PROTOCOLS, TOOL, Said, events
from tests.support.responses import MODEL, chat, chunk, jsonl, sse

HEALTHY = {
    "answer": Said(),
    "no-thought": Said(reasoning=""),
    "call": Said(answer="", arguments={"port": "Brést", "days": [1, 2]}),
    "answer-and-bare-call": Said(arguments={}),
    "json-answer": Said(answer='{"choices": ["a"], "role": "chef"}'),
}
CUT = Said("Count the rungs fi", "", is_cut=True)
each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS.values(), ids=PROTOCOLS)


def copies(protocol, said):
    whole, stream = protocol.whole(said), protocol.stream(said)
    return [json.dumps(whole), json.dumps(whole, indent=2), repr(whole), whole, protocol.framed(*stream), stream]


def said_in(trace):
    split = parse(trace)
    assert [call.name for call in split.calls] in ([], [TOOL])
    arguments = split.calls[0].arguments if split.calls else None
    return Said(split.reasoning, split.answer, arguments, trace.ending.finish_reason == "length")


def warnings(trace):
    return [finding.code for finding in diagnose(trace) if finding.severity == "warning"]


@each_protocol
@pytest.mark.parametrize("said", HEALTHY.values(), ids=HEALTHY)
def test_a_healthy_reply_is_read_whole_and_draws_no_warning(protocol, said):
    for copy in copies(protocol, said):
        (trace,) = read_trace(copy).family
        assert (said_in(trace), warnings(trace), trace.output.unread) == (said, [], []), copy
        assert trace.ending.finish_reason in ("stop", "tool_calls")
        assert read_trace(dump_trace(trace)) == trace


@each_protocol
def test_a_reply_that_the_limit_cut_says_so(protocol):
    for copy in copies(protocol, CUT):
        trace = read_trace(copy)
        assert (said_in(trace), warnings(trace)) == (CUT, ["unclosed-reasoning"]), copy


@each_protocol
def test_a_log_of_replies_and_streams_has_each_once(protocol):
    log = "\n".join(protocol.framed(*protocol.stream(said)) for said in (CUT, Said()))
    log += "\n" + jsonl(protocol.whole(HEALTHY["call"]), protocol.whole(CUT))
    for traces in (read_trace(log).family, read_traces(log)):
        assert [said_in(trace) for trace in traces] == [CUT, Said(), HEALTHY["call"], CUT]


@pytest.mark.parametrize(
    ("name", "setting"), [("gemini", "maxOutputTokens"), ("responses", "max_output_tokens"), ("bedrock", "maxTokens")]
)
def test_a_fix_names_the_protocols_own_setting(name, setting):
    (finding,) = diagnose(read_trace(PROTOCOLS[name].whole(CUT)))
    assert setting in finding.fix and "vLLM" not in finding.fix


@pytest.mark.parametrize(
    ("whole_type", "event_type", "name"),
    [(ChatCompletion, ChatCompletionChunk, "chat"), (Response, ResponseStreamEvent, "responses")],
)
def test_the_objects_of_openais_client_and_what_they_print(whole_type, event_type, name):
    said, protocol = Said(arguments={"port": "Brest"}), PROTOCOLS[name]
    whole = whole_type.model_validate(protocol.whole(said))
    stream = [TypeAdapter(event_type).validate_python(event) for event in protocol.stream(said)]
    for copy in (whole, repr(whole), whole.model_dump(), iter(stream), repr(stream), "\n".join(map(repr, stream))):
        assert said_in(read_trace(copy)) == said, copy


def test_the_blocks_or_the_candidate_alone():
    said = Said(arguments={})
    blocks, items = protocols.messages(said)["content"], Response.model_validate(protocols.responses(said)).output
    for part in (blocks, items, protocols.gemini(said)["candidates"][0]):
        assert said_in(read_trace(part)) == said_in(read_trace(repr(part))) == said


def test_the_parts_of_a_clients_objects():
    whole = ChatCompletion.model_validate(protocols.openai_chat(Said()))
    deltas = [
        ChatCompletionChunk.model_validate(each).choices[0].delta for each in protocols.openai_chat_stream(Said())
    ]
    reply = httpx.Response(200, text=sse(*protocols.openai_chat_stream(Said())))
    for copy in (whole.choices[0], whole.choices[0].message, deltas, "\n".join(map(repr, deltas)), reply):
        assert said_in(read_trace(copy)) == Said(), copy


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"runs": [], "took": 4}, "no response of a known shape. Its keys are runs, took"),
        ([], "no output"),
        (None, "not NoneType"),
    ],
)
def test_data_that_holds_no_response_is_refused(data, cause):
    with pytest.raises(ValueError, match=cause):
        read_trace(data)


def test_summaries_are_paragraphs_and_said_to_be_summaries():
    item = {"type": "reasoning", "summary": [{"type": "summary_text", "text": text} for text in ("One.", "Two.")]}
    whole = protocols.responses(Said(reasoning=""))
    whole["output"].insert(0, item)
    stream = [
        event
        for text in ("One.", "Two.")
        for event in (
            {"type": "response.reasoning_summary_part.added"},
            {"type": "response.reasoning_summary_text.delta", "delta": text},
        )
    ]
    for copy in (whole, events(*stream, {"type": "response.completed", "response": whole})):
        trace = read_trace(copy)
        assert (said_in(trace), trace.output.unread) == (Said("One.\n\nTwo."), []) and "summary" in trace.note


def test_deltas_that_differ_from_the_final_response_are_a_warning():
    stream = protocols.responses_stream(Said())
    stream[-1] = protocols.responses_stream(Said(answer="It is 45. Really."))[-1]
    trace = read_trace(events(*stream))
    assert (said_in(trace), warnings(trace)) == (Said(), ["unread-input"])


def test_geminis_first_sdk_numbers_its_finish_reasons():
    assert (
        read_trace("Reply(result=glm.Reply({'candidates': [{'finish_reason': 2}]}))").ending.finish_reason == "length"
    )


def test_a_call_may_leave_its_arguments_out():
    trace = read_trace(chat({"content": None, "tool_calls": [{"function": {"name": TOOL}}]}, "tool_calls"))
    assert (said_in(trace).arguments, warnings(trace)) == ({}, [])


def test_a_tool_that_the_server_runs_is_no_call():
    stream = protocols.messages_stream(Said(arguments={"query": "tides"}))
    trace = read_trace(events(*stream).replace('{"type": "tool_use"', '{"type": "server_tool_use"'))
    assert (said_in(trace), diagnose(trace)[0].code) == (Said(), "unread-input")


@pytest.mark.parametrize("field", ["reasoning_text", "reasoningContent", "reasoning_details"])
def test_reasoning_under_other_names(field):
    thought = [{"type": "reasoning.text", "text": "Hm."}] if field == "reasoning_details" else "Hm."
    assert parse(read_trace(chat({"content": "4", field: thought}))).reasoning == "Hm."


def test_a_field_that_may_hold_reasoning_is_not_passed_over():
    (finding,) = diagnose(read_trace(chat({"content": "4", "inner_thoughts": "Two and two."})))
    assert finding.code == "unread-input" and "`inner_thoughts`" in finding.message


def test_streams_are_told_apart_by_id_only_where_ids_last():
    def stream(ids, last="stop"):
        return [chunk({"content": each}, last if n == len(ids) else None, id=each) for n, each in enumerate(ids, 1)]

    assert [trace.text for trace in read_trace(stream("abc") + stream("def")).family] == ["abc", "def"]
    assert [trace.text for trace in read_trace(stream("aa", None) + stream("bb")).family] == ["aa", "bb"]
    assert warnings(read_trace(stream("abab"))) == ["unread-input"]


ASKED = [{"role": "user", "content": "Tide at Brest?"}]
SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": TOOL, "parameters": SCHEMA}}]
REQUEST = {"model": MODEL, "messages": ASKED, "tools": TOOLS, "max_tokens": 16}
REQUESTS = {
    "chat": REQUEST | {"api_key": "hunter2"},
    "responses": {
        "model": MODEL,
        "input": "Tide at Brest?",
        "max_output_tokens": 16,
        "tools": [{"type": "function", "name": TOOL, "parameters": SCHEMA}],
    },
    "messages": REQUEST | {"tools": [{"name": TOOL, "input_schema": SCHEMA}]},
    "gemini": {
        "contents": [{"role": "user", "parts": [{"text": "Tide at Brest?"}]}],
        "tools": [{"functionDeclarations": [{"name": TOOL, "parametersJsonSchema": SCHEMA}]}],
        "generationConfig": {"maxOutputTokens": 16},
    },
    "bedrock": {
        "messages": ASKED,
        "toolConfig": {"tools": [{"toolSpec": {"name": TOOL, "inputSchema": {"json": SCHEMA}}}]},
        "inferenceConfig": {"maxTokens": 16},
    },
    "ollama": {"model": "qwen3", "messages": ASKED, "tools": TOOLS, "options": {"num_predict": 16}},
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_supplies_the_messages_tools_and_settings(name):
    request, whole = json.dumps(REQUESTS[name], indent=2), json.dumps(PROTOCOLS[name].whole(CUT))
    stream = PROTOCOLS[name].framed(*PROTOCOLS[name].stream(CUT))
    for paste in (
        f"{request}\n{whole}",
        f"I sent\n```json\n{request}\n```\nand got\n```\n{stream}\n```",
        f"curl localhost:8000 -H 'Authorization: Bearer hunter2' \\\n  -d '{request}' | jq\n{whole}",
        f'{{"response": {whole}, "request": {request}}}',
    ):
        (trace,) = read_trace(paste).family
        assert (said_in(trace), trace.request.tools, trace.request.settings) == (CUT, TOOLS, {"max_tokens": 16}), paste
        assert "Tide at Brest?" in str(trace.request.messages) and "hunter2" not in dump_trace(trace)


@pytest.mark.parametrize(
    "switch",
    [
        {"chat_template_kwargs": {"enable_thinking": False}},
        {"extra_body": {"chat_template_kwargs": {"thinking": False}}},
        {"think": False},
        {"thinking": {"type": "disabled"}},
        {"reasoning": {"effort": "none"}},
    ],
)
def test_a_requests_switch_shows_thinking_that_was_off(switch):
    assert warnings(read_trace(jsonl(REQUEST | switch, protocols.openai_chat(Said())))) == ["thinking-switch"]


def test_the_switch_alone_is_a_request():
    paste = (
        f'With {{"chat_template_kwargs": {{"enable_thinking": false}}}}\nI get\n{json.dumps(chat({"reasoning": "4"}))}'
    )
    assert warnings(read_trace(paste)) == ["thinking-switch"]


def test_each_request_goes_to_its_own_response():
    log = jsonl(REQUEST, chat({"content": "a"}), chat({"content": "b"}), REQUEST | {"seed": 1}, chat({"content": "c"}))
    assert [trace.request.settings for trace in read_traces(log)] == [
        {"max_tokens": 16},
        {},
        {"max_tokens": 16, "seed": 1},
    ]


def test_a_completions_prompt_sets_the_start():
    request = {"model": "m", "prompt": "<|im_start|>assistant\n<think>\n"}
    trace = read_trace(jsonl(request, {"choices": [{"text": "Let me", "finish_reason": "length"}]}))
    assert warnings(trace) == ["unclosed-reasoning"]


def har(body, **content):
    request = {"method": "POST", "url": "/v1", "postData": {"text": json.dumps(REQUEST)}}
    request["headers"] = [{"name": "Authorization", "value": "Bearer hunter2"}]
    page = {"request": {"method": "GET", "url": "/"}, "response": {"content": {"text": "<html>"}}}
    return {"log": {"entries": [page, {"request": request, "response": {"content": {"text": body, **content}}}]}}


PARTS = [{"role": "assistant", "parts": [{"type": "reasoning", "content": CUT.reasoning}], "finish_reason": "length"}]
SPAN = {"gen_ai.input.messages": json.dumps(ASKED), "gen_ai.output.messages": json.dumps(PARTS)}
OTLP = [{"key": key, "value": {"stringValue": value}} for key, value in SPAN.items()]
INSPECTED = {"message": {"content": [{"type": "reasoning", "reasoning": CUT.reasoning}]}, "stop_reason": "max_tokens"}
OBSERVED = {"type": "GENERATION", "input": ASKED, "output": protocols.openai_chat(CUT)}
EXPORTS = {
    "har": har(sse(*protocols.openai_chat_stream(CUT))),
    "har-base64": har(base64.b64encode(json.dumps(protocols.messages(CUT)).encode()).decode(), encoding="base64"),
    "otlp": {"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "chat", "attributes": OTLP}]}]}]},
    "console-span": {"name": "chat", "attributes": SPAN},
    "langfuse": {"input": ASKED, "output": OBSERVED["output"], "observations": [{"type": "SPAN"}, OBSERVED]},
    "inspect": {
        "samples": [
            {
                "epoch": 1,
                "messages": [*ASKED, INSPECTED["message"]],
                "output": {"choices": [INSPECTED]},
                "events": [{"output": {"choices": [INSPECTED]}}],
            }
        ]
    },
    "a-proxys-log": {"at": 1, "call": {"sent": json.dumps(REQUEST), "got": json.dumps(protocols.gemini(CUT))}},
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_what_tracing_tools_export(export):
    for copy in (export, json.dumps(export, indent=1)):
        (trace,) = read_trace(copy).family
        assert (said_in(trace), trace.request.messages, warnings(trace)) == (CUT, ASKED, ["unclosed-reasoning"])
        assert "hunter2" not in dump_trace(trace)


def test_langfuse_may_keep_only_the_text():
    assert read_trace(OBSERVED | {"output": "<think>a</think>b"}).text == "<think>a</think>b"


@pytest.mark.parametrize("adapter", [each for each in ADAPTERS if each.finish_reasons], ids=lambda each: each.protocol)
def test_no_other_protocol_gives_a_finish_reason_another_meaning(adapter):
    for reason, words in adapter.finish_reasons.items():
        assert {finish_reason_of(word.upper()) for word in words} == {reason}


@pytest.mark.parametrize("adapter", [each for each in ADAPTERS if each.higher_limit], ids=lambda each: each.protocol)
def test_a_protocol_words_its_own_fix_for_the_token_limit(adapter):
    trace = read_trace(PROTOCOLS[adapter.protocol].whole(CUT))
    (fix,) = [finding.fix for finding in diagnose(trace) if finding.code == "unclosed-reasoning"]
    assert fix.endswith(f"{adapter.title}: {adapter.higher_limit}.")


def test_a_pasted_request_keeps_every_sampling_setting():
    settings = dict.fromkeys(SAMPLING, 1)
    request = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}], **settings}
    assert read_trace(jsonl(request, chat({"content": "Hello."}))).request.settings == settings
    assert WholeRequest("chat", request).sampling == settings
