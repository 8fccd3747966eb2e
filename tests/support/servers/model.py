"""A constructed model with Qwen3's markers and chat template, and a vocabulary of bytes and a few phrases.

It thinks and answers. Offered tools, it calls one, and it answers once it has a result. Under a schema it writes JSON.
Its weights are written down, not trained: the output matrix is a table from each token to the next, and one head of
attention looks for tools and their results in the prompt.
"""

import hashlib
import json
import string
from functools import cache
from itertools import pairwise
from pathlib import Path

import gguf
import numpy as np
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

from tests.support.cache import cached_folder
from tests.support.vocabularies import tokenizer_folder

MODEL = "tiny-qwen3"
END = "<|im_end|>"
THOUGHT = ["<think>", "\nOkay,", " two", " plus", " two more", " makes", " four", ", so", " say that.\n", "</think>"]
ANSWER = ["The", " answer", " is", " 4."]
CALL = ["<tool_call>", '\n{"name": "get_weather",', ' "arguments":', ' {"city": "Paris"}}\n', "</tool_call>"]
JSON = ['{"answer":', " 4}"]
REASONING = "".join(THOUGHT[1:-1]).strip()

_MARKERS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"]
_CONTROLS = ["<|im_start|>", END]
_WIDTH, _CONTEXT = 64, 8192
_CONSTANT, _OTHER, _WANTS_CALL = 61, 62, 63  # columns beside those of the tokens that have a successor


def template():
    return json.loads((Path(tokenizer_folder("qwen3")) / "tokenizer_config.json").read_bytes())["chat_template"]


@cache
def model_folder():
    """It holds `model.gguf`, `random.gguf`, and the small files of a Hub repository."""
    return cached_folder(f"served/{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]}", _write_model)


def _write_model(folder):
    tokenizer = _tokenizer()
    _write_small_files(folder, tokenizer)
    _write_gguf(folder / "model.gguf", tokenizer, _weights(tokenizer))
    _write_gguf(folder / "random.gguf", tokenizer, _random_weights(tokenizer))


def _spelled(text):
    return pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str(text)[0][0]


def _tokenizer():
    phrases = [_spelled(text) for text in ["\n\n", *THOUGHT, *ANSWER, *CALL, *JSON] if text not in _MARKERS]
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *phrases]
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, [(_spelled("\n"),) * 2]))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer.add_tokens([AddedToken(marker, normalized=False) for marker in _MARKERS])
    tokenizer.add_special_tokens(_CONTROLS)
    return tokenizer


def _ids(tokenizer, *texts):
    return [tokenizer.token_to_id(_spelled(text)) for text in texts]


def _successors(tokenizer):
    """A prompt ends with a newline, with the opener, or where thinking is off, with a blank line."""
    scripts = (["\n", *THOUGHT, "\n\n", *ANSWER, END], [*CALL, END], [*JSON, END], ["<tool_response>", END])
    return {token: then for script in scripts for token, then in pairwise(_ids(tokenizer, *script))}


def _write_small_files(folder, tokenizer):
    [end] = _ids(tokenizer, END)
    shape = {"hidden_size": _WIDTH, "intermediate_size": _WIDTH, "num_hidden_layers": 1, "num_attention_heads": 1}
    shape |= {"num_key_value_heads": 1, "max_position_embeddings": _CONTEXT, "vocab_size": tokenizer.get_vocab_size()}
    named = {"fork": "\n\n", "call": CALL[0], "result": "<tool_response>", "json": JSON[0], "end": END}
    files = {
        "config": shape | {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "eos_token_id": end},
        "tokenizer_config": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "eos_token": END,
            "chat_template": template(),
        },
        # For the stand-in for vLLM's core, which runs no weights.
        "script": dict(zip(named, _ids(tokenizer, *named.values()), strict=True)) | {"next": _successors(tokenizer)},
    }
    for name, data in files.items():
        (folder / f"{name}.json").write_text(json.dumps(data))
    tokenizer.save(str(folder / "tokenizer.json"))


def _write_gguf(path, tokenizer, weights):
    writer, vocabulary = gguf.GGUFWriter(path, "llama"), tokenizer.get_vocab()
    pieces = sorted(vocabulary, key=vocabulary.get)
    kinds = dict.fromkeys(_MARKERS, gguf.TokenType.USER_DEFINED) | dict.fromkeys(_CONTROLS, gguf.TokenType.CONTROL)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list(pieces)
    writer.add_token_types([kinds.get(piece, gguf.TokenType.NORMAL) for piece in pieces])
    writer.add_token_merges([" ".join(_spelled("\n\n"))])
    writer.add_eos_token_id(vocabulary[END])
    writer.add_bos_token_id(vocabulary[END])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template())
    writer.add_context_length(_CONTEXT)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(_WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_head_count_kv(1)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_rope_freq_base(1e9)  # so that the last column of a head never turns
    for name, weight in weights.items():
        writer.add_tensor(f"{name}.weight", weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _weights(tokenizer):
    successors = _successors(tokenizer)
    column = {token: number for number, token in enumerate(successors)}
    fork, call, result, brace = _ids(tokenizer, "\n\n", CALL[0], "<tool_response>", JSON[0])
    embedding, output = np.zeros((2, tokenizer.get_vocab_size(), _WIDTH), np.float32)
    for token in range(len(embedding)):
        embedding[token, [_CONSTANT, column.get(token, _OTHER)]] = 1
    for token, then in successors.items():
        output[then, column[token]] = 20
    output[brace, _CONSTANT] = 8  # the second choice everywhere, which a grammar falls back on
    output[call, [column[fork], _WANTS_CALL]] = 16, 12

    names = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    layer = {name: np.zeros((_WIDTH, _WIDTH), np.float32) for name in names}
    # The template shows a call wherever it offers tools. A result draws the head away from that.
    layer["attn_q"][-1, _CONSTANT] = 1
    layer["attn_k"][-1, [column[call], column[result]]] = 5, 10
    layer["attn_v"][0, column[call]] = (2 / _WIDTH) ** 0.5
    layer["attn_output"][_WANTS_CALL, 0] = 1
    norms = dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), np.ones(_WIDTH, np.float32))
    return {"token_embd": embedding, "output": output} | norms | {f"blk.0.{name}": w for name, w in layer.items()}


def _random_weights(tokenizer):
    """A model that writes small letters for ever, each of which depends on all the tokens before it."""
    random = np.random.default_rng(0)
    weights = {
        name: weight if weight.ndim == 1 else random.normal(0, 0.2, weight.shape).astype(np.float32)
        for name, weight in _weights(tokenizer).items()
    }
    letters = _ids(tokenizer, *string.ascii_lowercase)
    is_letter = np.isin(np.arange(len(weights["output"])), letters)
    return weights | {"output": weights["output"] * 8 * is_letter[:, None]}
