"""A real llama-server on loopback, serving a tiny constructed model that thinks in Qwen3's real vocabulary.

The model has no working layer: its output matrix is a table from each token of a script to the next.
"""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import gguf
import httpx
import numpy as np
import pytest

from tests.support.cache import cached_folder
from tests.support.vocabularies import encode, tokenizer, tokenizer_folder

REASONING = "Okay, one 🦩 has two legs and stands on half."  # the flamingo takes several tokens
ANSWER = "It uses a single leg!"
OUTPUT = f"<think>{REASONING}\n</think>\n\n{ANSWER}<|im_end|>"
MODEL = "tiny-qwen3"
WIDTH = 64


@dataclass
class LlamaServer:
    url: str
    process: subprocess.Popen

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def llama_server(*flags, endless=False):
    """With `endless`, the model never stops thinking, so that there is time to stop or kill it."""
    program = shutil.which("llama-server")
    if program is None:
        pytest.skip("llama-server is not on PATH")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [program, "--model", str(model_file(endless)), "--alias", MODEL, "--host", "127.0.0.1"]
    command += ["--port", str(port), "--ctx-size", "32768", "--parallel", "1", "--threads", "1", "--jinja", *flags]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    server = LlamaServer(f"http://127.0.0.1:{port}", process)
    try:
        _wait_until_healthy(server)
        yield server
    finally:
        server.kill()


def _wait_until_healthy(server):
    deadline = time.monotonic() + 120
    while server.process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(f"{server.url}/health", trust_env=False).is_success:
                return
        time.sleep(0.1)
    pytest.fail(f"llama-server did not start (exit status {server.process.returncode})")


def model_file(endless):
    name = f"{MODEL}{'-endless' if endless else ''}"

    def write(folder):
        writer = gguf.GGUFWriter(folder / f"{name}.gguf", "llama")
        _add_vocabulary(writer)
        _add_weights(writer, _next_tokens(endless))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()

    return cached_folder(f"gguf/{name}", write) / f"{name}.gguf"


def _next_tokens(endless):
    script = encode("qwen3", f"\n{OUTPUT}")  # the prompt ends with a newline
    assert len(set(script)) == len(script), "a token of the script may have only one successor"
    following = dict(pairwise(script))
    if endless:
        following[script[script.index(tokenizer("qwen3").token_to_id("</think>")) - 1]] = script[2]
    return following


def _add_vocabulary(writer):
    folder = Path(tokenizer_folder("qwen3"))
    data = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary = tokenizer("qwen3").get_vocab()
    kinds = [gguf.TokenType.NORMAL] * len(vocabulary)
    for token in data["added_tokens"]:
        kinds[token["id"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(kinds)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in data["model"]["merges"]])
    writer.add_eos_token_id(vocabulary["<|im_end|>"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_bytes())["chat_template"])


def _add_weights(writer, following):
    writer.add_context_length(32768)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-6)
    embedding, output = np.zeros((2, tokenizer("qwen3").get_vocab_size(), WIDTH), np.float16)
    for column, (token, successor) in enumerate(following.items()):
        embedding[token, column], output[successor, column] = 1, 4
    writer.add_tensor("token_embd.weight", embedding)
    writer.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((WIDTH, WIDTH), np.float32))
