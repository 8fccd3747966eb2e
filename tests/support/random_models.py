"""Models with random weights and a made-up vocabulary, which need no network."""

import itertools
import string

import torch
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

MARKERS = ["<think>", "</think>"]
TEMPLATE = "{{ messages[0].content }}\n<think>\n"


def save_tokenizer(folder, size):
    """Text is read a byte at a time. Words of four letters fill the rest of the vocabulary, and none ends a turn."""
    words = ("Ġ" + "".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=4))
    pieces = itertools.islice(itertools.chain(sorted(pre_tokenizers.ByteLevel.alphabet()), words), size - len(MARKERS))
    backend = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, []))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    backend.add_tokens([AddedToken(marker, normalized=False) for marker in MARKERS])
    PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=TEMPLATE).save_pretrained(folder)


def config_of(model_type, **shape):
    return AutoConfig.for_model(model_type, bos_token_id=None, eos_token_id=None, pad_token_id=None, **shape)


def save_random_model(folder, model_type, **shape):
    config = config_of(model_type, **shape)
    save_tokenizer(folder, config.vocab_size)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    return str(folder)
