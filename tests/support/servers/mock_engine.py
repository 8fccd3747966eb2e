"""A scripted server with SGLang's routes and layout, for faults that a real one cannot be made to have.

Its vocabulary is the 256 bytes, and `END`.
"""

import json
from contextlib import contextmanager

from tests.support.mock_server import mock_server

END = 256
_END_TEXT = "<|im_end|>"


def encode(text):
    return [i for part in text.split(_END_TEXT) for i in (*part.encode(), END)][:-1]


def decode(ids):
    return b"".join(_END_TEXT.encode() if i == END else bytes([i]) for i in ids).decode(errors="replace")


def render(messages):
    return "".join(f"{turn['role']}\n{turn['content']}{_END_TEXT}" for turn in messages) + "assistant\n<think>"


def events(text, finish="stop"):
    """A token to an event. Alternatives come by their text, with no ID."""
    ids = encode(text)
    for number, token_id in enumerate(ids, 1):
        piece = decode([token_id])
        logprobs = {"tokens": [piece], "token_logprobs": [-0.5], "top_logprobs": [{piece: -0.5}]}
        choice = {"index": 0, "text": piece, "token_ids": [token_id], "logprobs": logprobs, "matched_stop": None}
        choice["finish_reason"] = finish if number == len(ids) else None
        yield f"data: {json.dumps({'object': 'text_completion', 'choices': [choice]})}\n\n"


@contextmanager
def mock_engine(complete, encode=encode, decode=decode, render=render):
    """`complete(body)` gives the status and the pieces of a completion."""

    def respond(body):
        match body:
            case {"tokens": ids}:
                reply = {"text": decode(ids)}
            case {"messages": messages}:
                reply = {"tokens": encode(render(messages))}
            case {"prompt": str(text)}:
                reply = {"tokens": encode(text)}
            case _:
                return complete(body)
        return 200, [json.dumps(reply)]

    with mock_server(respond, owner="sglang") as server:
        yield server
