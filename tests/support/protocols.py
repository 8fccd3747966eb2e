"""One constructed reply in every protocol, whole and streamed, as each one's SDK types or specification lay it out."""

import json
from typing import NamedTuple

from tests.support.responses import MODEL, chat, chunk, jsonl, sse

TOOL = "get_tide"


class Said(NamedTuple):
    reasoning: str = "Half of 90, as in ½ × 90."
    answer: str = "It is 45."
    arguments: dict | None = None  # of a call to TOOL
    is_cut: bool = False  # by the token limit

    def ending(self, stop, call, cut):
        return cut if self.is_cut else stop if self.arguments is None else call

    def each(self, thought, text, call):
        """What stands for each part that this reply has."""
        parts = [(self.reasoning, thought), (self.answer, text), (self.arguments is not None, call)]
        return [part for is_there, part in parts if is_there]

    @property
    def encoded(self):
        return json.dumps(self.arguments, ensure_ascii=False)


def pieces(text):
    return [text[start : start + 9] for start in range(0, len(text), 9)]


def events(*data):
    return "".join(f"event: {each['type']}\ndata: {json.dumps(each, ensure_ascii=False)}\n\n" for each in data)


def _chat_call(arguments):
    return {"id": "c1", "type": "function", "function": {"name": TOOL, "arguments": arguments}}


def openai_chat(said):
    calls = [_chat_call(said.encoded)] * (said.arguments is not None)
    message = {"content": said.answer or None, "reasoning": said.reasoning or None, "tool_calls": calls}
    return chat(message, said.ending("stop", "tool_calls", "length"), created=1)


def openai_chat_stream(said):
    call = [_chat_call(""), *({"function": {"arguments": piece}} for piece in pieces(said.encoded))]
    parts = said.each(
        [{"reasoning": piece} for piece in pieces(said.reasoning)],
        [{"content": piece} for piece in pieces(said.answer)],
        [{"tool_calls": [part | {"index": 0}]} for part in call],
    )
    deltas = [{"role": "assistant"}, *(delta for part in parts for delta in part)]
    return [
        *(chunk(delta, created=1) for delta in deltas),
        chunk({}, said.ending("stop", "tool_calls", "length"), created=1),
    ]


def responses(said):
    thought = {
        "type": "reasoning",
        "id": "r",
        "summary": [],
        "content": [{"type": "reasoning_text", "text": said.reasoning}],
    }
    text = {"type": "output_text", "text": said.answer, "annotations": []}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [text]}
    call = {"type": "function_call", "call_id": "c1", "name": TOOL, "arguments": said.encoded}
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": MODEL,
        "status": "incomplete" if said.is_cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if said.is_cut else None,
        "output": said.each(thought, message, call),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def responses_stream(said):
    whole = responses(said)
    deltas = said.each(
        ("reasoning_text", said.reasoning), ("output_text", said.answer), ("function_call_arguments", said.encoded)
    )
    sent = [{"type": "response.created", "response": whole | {"status": "in_progress", "output": []}}]
    for index, (item, (kind, text)) in enumerate(zip(whole["output"], deltas, strict=True)):
        place = {"output_index": index, "item_id": "i", "content_index": 0, "logprobs": []}
        empty = {"arguments": ""} if "arguments" in item else {"content": []}
        sent.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
        sent += [{"type": f"response.{kind}.delta", "delta": piece, **place} for piece in pieces(text)]
        sent.append({"type": "response.output_item.done", "output_index": index, "item": item})
    sent.append({"type": f"response.{whole['status']}", "response": whole})
    return [event | {"sequence_number": number} for number, event in enumerate(sent)]


def messages(said):
    blocks = said.each(
        {"type": "thinking", "thinking": said.reasoning, "signature": "c2ln"},
        {"type": "text", "text": said.answer},
        {"type": "tool_use", "id": "c1", "name": TOOL, "input": said.arguments},
    )
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": MODEL,
        "content": blocks,
        "stop_reason": said.ending("end_turn", "tool_use", "max_tokens"),
        "usage": {"input_tokens": 9, "output_tokens": 30},
    }


def messages_stream(said):
    whole = messages(said)
    deltas = said.each(
        ({"thinking": ""}, "thinking_delta", "thinking", said.reasoning),
        ({"text": ""}, "text_delta", "text", said.answer),
        ({"input": {}}, "input_json_delta", "partial_json", said.encoded if said.arguments else ""),
    )
    sent = [{"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}, {"type": "ping"}]
    for index, (block, (empty, kind, key, text)) in enumerate(zip(whole["content"], deltas, strict=True)):
        sent.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        sent += [{"type": "content_block_delta", "index": index, "delta": {"type": kind, key: p}} for p in pieces(text)]
        sent.append({"type": "content_block_stop", "index": index})
    end = {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": 30}}
    return [*sent, end, {"type": "message_stop"}]


def _candidate(parts, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": parts}, **fields}], "modelVersion": "gemini-2.5-pro"}


def gemini(said):
    call = {"functionCall": {"name": TOOL, "args": said.arguments}, "thoughtSignature": "c2ln"}
    parts = said.each({"text": said.reasoning, "thought": True}, {"text": said.answer}, call)
    return _candidate(parts, finishReason=said.ending("STOP", "STOP", "MAX_TOKENS"))


def gemini_stream(said):
    (whole,) = gemini(said)["candidates"]
    parts = [
        piece
        for part in whole["content"]["parts"]
        for piece in ([part | {"text": text} for text in pieces(part["text"])] if "text" in part else [part])
    ]
    return [*(_candidate([part]) for part in parts[:-1]), _candidate(parts[-1:], finishReason=whole["finishReason"])]


_BEDROCK_COUNTS = {"usage": {"inputTokens": 9, "outputTokens": 30, "totalTokens": 39}, "metrics": {"latencyMs": 5}}


def bedrock(said):
    blocks = said.each(
        {"reasoningContent": {"reasoningText": {"text": said.reasoning, "signature": "c2ln"}}},
        {"text": said.answer},
        {"toolUse": {"toolUseId": "c1", "name": TOOL, "input": said.arguments}},
    )
    finish = said.ending("end_turn", "tool_use", "max_tokens")
    return {"output": {"message": {"role": "assistant", "content": blocks}}, "stopReason": finish, **_BEDROCK_COUNTS}


def bedrock_stream(said):
    blocks = said.each(
        [{"reasoningContent": {"text": piece}} for piece in pieces(said.reasoning)],
        [{"text": piece} for piece in pieces(said.answer)],
        [{"toolUse": {"input": piece}} for piece in pieces(said.encoded)],
    )
    sent = [{"messageStart": {"role": "assistant"}}]
    for index, deltas in enumerate(blocks):
        if "toolUse" in deltas[0]:
            start = {"toolUse": {"toolUseId": "c1", "name": TOOL}}
            sent.append({"contentBlockStart": {"start": start, "contentBlockIndex": index}})
        sent += [{"contentBlockDelta": {"delta": delta, "contentBlockIndex": index}} for delta in deltas]
        sent.append({"contentBlockStop": {"contentBlockIndex": index}})
    return [*sent, {"messageStop": {"stopReason": bedrock(said)["stopReason"]}}, {"metadata": _BEDROCK_COUNTS}]


def cohere(said):
    blocks = said._replace(arguments=None).each(
        {"type": "thinking", "thinking": said.reasoning}, {"type": "text", "text": said.answer}, None
    )
    calls = {} if said.arguments is None else {"tool_calls": [_chat_call(said.encoded)]}
    message = {"role": "assistant", "content": blocks, **calls}
    return {"id": "1", "message": message, "finish_reason": said.ending("COMPLETE", "TOOL_CALL", "MAX_TOKENS")}


def cohere_stream(said):
    def event(kind, **message):
        return {"type": kind, "index": 0, "delta": {"message": message}}

    arguments = [event("tool-call-delta", tool_calls={"function": {"arguments": p}}) for p in pieces(said.encoded)]
    parts = said.each(
        [event("content-delta", content={"thinking": piece}) for piece in pieces(said.reasoning)],
        [event("content-delta", content={"text": piece}) for piece in pieces(said.answer)],
        [event("tool-call-start", tool_calls=_chat_call("")), *arguments, {"type": "tool-call-end", "index": 0}],
    )
    end = {"type": "message-end", "delta": {"finish_reason": cohere(said)["finish_reason"]}}
    return [event("message-start", role="assistant"), *(each for part in parts for each in part), end]


def ollama(said, done=True):
    calls = (
        {} if said.arguments is None else {"tool_calls": [{"function": {"name": TOOL, "arguments": said.arguments}}]}
    )
    message = {"role": "assistant", "content": said.answer, "thinking": said.reasoning, **calls}
    ending = {"done_reason": said.ending("stop", "stop", "length")} if done else {}
    return {"model": "qwen3:8b", "created_at": "2026-01-12T09:30:00Z", "message": message, "done": done, **ending}


def ollama_stream(said):
    deltas = [*(Said(piece, "") for piece in pieces(said.reasoning)), *(Said("", p) for p in pieces(said.answer))]
    return [*(ollama(delta, done=False) for delta in deltas), ollama(said._replace(reasoning="", answer=""))]


def langchain(said):
    return {
        "content": said.answer,
        "additional_kwargs": {"reasoning_content": said.reasoning},
        "response_metadata": {"model_name": MODEL, "finish_reason": said.ending("stop", "tool_calls", "length")},
        "type": "ai",
        "tool_calls": [{"name": TOOL, "args": said.arguments, "id": "c1"}] * (said.arguments is not None),
    }


def langchain_stream(said):
    def delta(part, **facts):
        call = {"name": TOOL, "args": part.encoded, "id": "c1", "index": 0}
        calls = {"tool_call_chunks": [call] * (part.arguments is not None)}
        return langchain(part) | calls | {"type": "AIMessageChunk", "response_metadata": facts}

    parts = [*(Said(piece, "") for piece in pieces(said.reasoning)), *(Said("", p) for p in pieces(said.answer))]
    return [*map(delta, parts), delta(Said("", "", said.arguments), **langchain(said)["response_metadata"])]


class Protocol(NamedTuple):
    whole: object
    stream: object
    framed: object  # how its stream is written down


PROTOCOLS = {
    "chat": Protocol(openai_chat, openai_chat_stream, sse),
    "responses": Protocol(responses, responses_stream, events),
    "messages": Protocol(messages, messages_stream, events),
    "gemini": Protocol(gemini, gemini_stream, lambda *chunks: sse(*chunks, done=False)),
    "bedrock": Protocol(bedrock, bedrock_stream, lambda *chunks: "\n".join(map(repr, chunks))),
    "cohere": Protocol(cohere, cohere_stream, events),
    "ollama": Protocol(ollama, ollama_stream, jsonl),
    "langchain": Protocol(langchain, langchain_stream, jsonl),
}
