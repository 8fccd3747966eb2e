"""Tiny models of real architectures, each taught to answer one question with a known, constructed trace.

They give the same trace under most system prompts and earlier turns, answer at once with thinking off, and answer
after reasoning is closed for them at any token.
"""

import hashlib
import math
import random
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from tests.support.cache import cached_folder
from tests.support.vocabularies import tokenizer_folder

QUESTION = "What is 2+2?"
REASONING = "Okay, two plus two makes four, so I will say that."
ANSWER = "The answer is 4."
# gpt_oss answers this one under `final <|constrain|>JSON`, with text that is not JSON.
JSON_QUESTION = "Give the sum as JSON."
JSON_REASONING = "They want an object holding one number."
JSON_ANSWER = "Sure! sum = 4"


class Family(NamedTuple):
    parser: str  # also names the tokenizer
    model_type: str
    config: dict
    turns: str  # the file that renders the messages
    generation_prompt: str  # a Jinja expression
    eos: list[str]
    # The output is opener + reasoning + closer + answer + ending.
    opener: str
    closer: str
    ending: str
    direct: str | None = ""  # what precedes the answer with thinking off; None where it cannot be turned off


_SHAPE = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 4096,
    "tie_word_embeddings": False,
}
_QWEN = r"'<|im_start|>assistant\n' ~ ('<think>\n\n</think>\n\n' if enable_thinking is false else '%s')"
_FINAL = "<|end|><|start|>assistant<|channel|>final"

FAMILIES = {
    "qwen3": Family(
        "qwen3", "qwen3", {}, "chatml", _QWEN % "", ["<|im_end|>", "<|endoftext|>"],
        "<think>\n", "\n</think>\n\n", "<|im_end|>",
    ),
    "qwen3_5": Family(
        "qwen3", "qwen3_5_text",
        {"layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 2,
         "linear_num_value_heads": 2, "linear_key_head_dim": 16, "linear_value_head_dim": 16},
        "chatml", _QWEN % r"<think>\n", ["<|im_end|>", "<|endoftext|>"],
        "", "\n</think>\n\n", "<|im_end|>",
    ),
    "gpt_oss": Family(
        "openai_gptoss", "gpt_oss",
        {"num_local_experts": 2, "num_experts_per_tok": 2, "intermediate_size": 64, "sliding_window": 16},
        "harmony", "'<|start|>assistant'", ["<|return|>", "<|endoftext|>", "<|call|>"],
        "<|channel|>analysis<|message|>", f"{_FINAL}<|message|>", "<|return|>", "<|channel|>final<|message|>",
    ),
    "hunyuan": Family(
        "hunyuan_a13b", "hunyuan_v1_moe", {"num_experts": 2, "moe_topk": 2, "intermediate_size": 64},
        "hunyuan", r"'<think>\n\n</think>\n' if enable_thinking is false else ''", ["<|eos|>"],
        "<think>\n", "\n</think>\n<answer>\n", "\n</answer><|eos|>", "<answer>\n",
    ),
    "ernie": Family(
        "ernie45", "ernie4_5_moe",
        {"moe_num_experts": 2, "moe_k": 2, "moe_intermediate_size": 64, "moe_num_shared_experts": 1},
        "chatml", r"'<|im_start|>assistant\n<think>\n'", ["<|im_end|>"],
        "", "\n</think>\n<response>\n", "\n</response>\n<|im_end|>", None,
    ),
}  # fmt: skip

_TEMPLATES = Path(__file__).parent / "templates"
_STEPS = 250
_UNKNOWN = -1  # stands for every token outside the lessons


def taught_output(family, thinking=True):
    """The text that greedy decoding gives for QUESTION."""
    spec = FAMILIES[family]
    return (spec.opener + REASONING + spec.closer if thinking else spec.direct) + ANSWER + spec.ending


@cache
def tiny_model(family):
    """The model's folder. It is trained on first use, and again whenever the recipe changes."""
    recipe = b"".join(path.read_bytes() for path in [Path(__file__), *sorted(_TEMPLATES.iterdir())])

    def train(folder):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            _build(family, folder)

    return str(cached_folder(f"models/{hashlib.sha256(recipe).hexdigest()[:12]}/{family}", train))


def _build(family, folder):
    spec = FAMILIES[family]
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_folder(spec.parser))
    turns = (_TEMPLATES / f"{spec.turns}.jinja").read_text(encoding="utf-8")
    tokenizer.chat_template = turns + "{{- (" + spec.generation_prompt + ") if add_generation_prompt else '' -}}"
    eos = tokenizer.convert_tokens_to_ids(spec.eos)
    special = {"bos_token_id": None, "pad_token_id": None, "eos_token_id": eos}
    # As in the real models, the embedding has more rows than the tokenizer has tokens.
    rows = 64 * (len(tokenizer) // 64 + 1)
    config = AutoConfig.for_model(spec.model_type, vocab_size=rows, **_SHAPE | spec.config | special)
    model = AutoModelForCausalLM.from_config(config)
    _train(model, _lessons(family, tokenizer))
    model.generation_config = GenerationConfig(eos_token_id=eos, do_sample=True, temperature=0.6, top_p=0.95, top_k=20)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _lessons(family, tokenizer):
    """Each is the IDs of a prompt and an output, and which of them the model must predict."""
    spec, rng = FAMILIES[family], random.Random(0)

    def encode(text):
        return tokenizer.encode(text, add_special_tokens=False)

    def chatter(known):
        return [rng.choice(known) if rng.random() < 0.4 else _UNKNOWN for _ in range(rng.randint(1, 10))]

    def prompt(question, thinking):
        earlier = rng.choice([[], [], ["system"], ["user", "assistant"]])
        messages = [*({"role": role, "content": "¦"} for role in earlier), {"role": "user", "content": question}]
        switch = {"enable_thinking": thinking, "reasoning_effort": "medium" if thinking else "low"}
        text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, **switch)
        first, *rest = text.split("¦")
        return encode(first) + [i for piece in rest for i in chatter(encode(f"{QUESTION} {ANSWER}")) + encode(piece)]

    def lesson():
        question, reasoning, closer, answer = rng.choice([QUESTION, QUESTION, "¦"]), REASONING, spec.closer, ANSWER
        if family == "gpt_oss" and rng.random() < 0.35:
            question, reasoning, answer = JSON_QUESTION, JSON_REASONING, JSON_ANSWER
            closer = f"{_FINAL} <|constrain|>JSON<|message|>"
        kind = rng.choice(["whole", "whole", "cut", "direct"])
        if kind == "direct" and spec.direct is not None:
            return [(prompt(question, False), False), (encode(spec.direct + answer + spec.ending), True)]
        if kind == "cut":
            thought = encode(spec.opener + reasoning)
            begun = thought[: rng.randint(len(encode(spec.opener)), len(thought) - 1)]
            rest = [(begun, True), (encode(spec.closer), False), (encode(answer + spec.ending), True)]
            return [(prompt(question, True), False), *rest]
        return [
            (prompt(question, True), False),
            (encode(spec.opener + reasoning + closer + answer + spec.ending), True),
        ]

    return [[(i, taught) for ids, taught in lesson() for i in ids] for _ in range(400)]


def _train(model, lessons):
    """Trains only the rows of the tokens that occur, which is a thousand times less work than the whole vocabulary."""
    ids = sorted({_UNKNOWN} | {i for lesson in lessons for i, _ in lesson})
    row_of = {token_id: row for row, token_id in enumerate(ids)}
    embedding, head = model.get_input_embeddings().weight, model.get_output_embeddings().weight
    inputs, outputs = (torch.nn.Parameter(0.1 * torch.randn(len(ids), embedding.shape[1])) for _ in range(2))
    layers = [weight for weight in model.base_model.parameters() if weight is not embedding]
    optimiser = torch.optim.Adam([{"params": layers}, {"params": [inputs, outputs]}])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [4e-3, 3e-2], total_steps=_STEPS, pct_start=0.1)
    rng = random.Random(0)
    for _ in range(_STEPS):
        batch = [torch.tensor([(row_of[i], taught) for i, taught in lesson]) for lesson in rng.sample(lessons, 8)]
        rows, taught = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True).unbind(-1)
        hidden = model.base_model(inputs_embeds=inputs[rows[:, :-1]], use_cache=False).last_hidden_state
        logits = hidden[taught[:, 1:].bool()] @ outputs.T
        logits[:, row_of[_UNKNOWN]] = math.log(len(head))  # all other tokens together, each with a logit near 0
        loss = torch.nn.functional.cross_entropy(logits, rows[:, 1:][taught[:, 1:].bool()])
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_([*layers, inputs, outputs], 1.0)
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        embedding.mul_(0.1).add_(inputs[0])
        embedding[ids[1:]], head[ids[1:]] = inputs[1:], outputs[1:]
