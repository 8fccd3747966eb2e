"""IDs in every shape that users hold them, in each kind of vocabulary."""

import numpy
import pytest
import torch
from tokenizers import Tokenizer, decoders, models, normalizers

from playground import StreamParser, parse
from playground.vocabulary import Vocabulary
from tests.support.cases import chunked, streamed
from tests.support.format_vocabularies import byte_tokenizer, format_tokenizer, ids_of
from tests.support.vocabularies import encode, tokenizer_folder

IDS = [151667, 64, 151668, 65]


def sentencepiece():
    """Constructed, with the normaliser and decoders of Llama 2's tokenizer.json."""
    pieces = [*(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b", "▁a", "▁b"]
    vocab = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocab, [("▁", "a"), ("▁", "b")], byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(steps)
    tokenizer.add_special_tokens(["[THINK]", "[/THINK]"])
    return tokenizer


def test_sentencepiece_keeps_its_spaces_and_joins_its_bytes():
    tokenizer = sentencepiece()
    pieces = ["[THINK]", "▁a", "▁b", "<0x0A>", "<0xC3>", "<0xA9>", "[/THINK]", "▁b", "▁", "▁a"]
    ids = [tokenizer.token_to_id(piece) for piece in pieces]
    assert streamed(chunked(ids, 1), "mistral", tokenizer=tokenizer) == ("a b\né", "b  a", "", 7)
    assert parse(ids, "mistral", tokenizer=tokenizer).reasoning_tokens == 5


def test_text_keeps_its_characters_where_a_tokenizer_would_change_them():
    split = parse("[THINK]a b[/THINK]é", "mistral", tokenizer=sentencepiece())
    assert (split.reasoning, split.answer, split.boundaries[1].start) == ("a b", "é", 10)


def test_a_tokenizer_that_truncates_and_pads_is_used_without_either():
    tokenizer = byte_tokenizer([])
    tokenizer.enable_truncation(2)
    tokenizer.enable_padding(length=9)
    assert [token.text for token in Vocabulary(tokenizer).encode("abcd")] == list("abcd")
    assert tokenizer.truncation["max_length"] == 2


def test_a_split_character_arrives_whole():
    ids = encode("qwen3", "🫠")
    stream = StreamParser("qwen3", tokenizer=tokenizer_folder("qwen3"))
    assert len(ids) > 1
    assert [stream.feed([token_id]).reasoning for token_id in ids] == [""] * (len(ids) - 1) + ["🫠"]
    assert parse(ids, "qwen3", tokenizer=tokenizer_folder("qwen3")).reasoning_tokens == len(ids)


def test_a_character_that_is_never_finished_does_not_move_the_closer():
    tokenizer = format_tokenizer("qwen3")
    half = ids_of(tokenizer, "é")[:1]
    split = parse([*half, *ids_of(tokenizer, "</think>b"), *half], "qwen3", tokenizer=tokenizer)
    assert (split.reasoning, split.answer, split.reasoning_tokens) == ("\ufffd", "b\ufffd", 1)
    assert (split.boundaries[0].token_start, split.boundaries[0].token_end, split.content_start) == (1, 2, 2)


@pytest.mark.parametrize(
    "shape",
    [
        tuple,
        iter,
        numpy.array,
        torch.tensor,
        lambda ids: torch.tensor([ids]),
        lambda ids: list(numpy.array(ids)),
        lambda ids: [ids],
    ],
)
def test_ids_in_any_container(shape):
    folder = tokenizer_folder("qwen3")
    assert parse(shape(IDS), "qwen3", tokenizer=folder) == parse(IDS, "qwen3", tokenizer=folder)
    assert streamed([shape([token_id]) for token_id in IDS], "qwen3", tokenizer=folder) == ("a", "b", "", 3)


def test_a_stream_of_text_agrees_with_parse_about_another_familys_end_of_turn():
    folder = tokenizer_folder("qwen3")
    assert parse("a<|eos|>", "none", tokenizer=folder).answer == "a<|eos|>"
    assert streamed("a<|eos|>", "none", tokenizer=folder)[1] == "a<|eos|>"


@pytest.mark.parametrize(
    ("output", "options", "cause"),
    [
        ([10**9], {}, "1000000000 is outside"),
        ([-100], {}, "-100 is outside"),
        ([1.5], {}, "whole numbers"),
        ([True], {}, "whole numbers"),
        ([[1], [2]], {}, "one flat list"),
        (None, {}, "not NoneType"),
        (b"a", {}, "not bytes"),
        ([1], {"tokenizer": None}, "tokenizer"),
        ("a", {"tokenizer": 3}, "int is not a"),
        ("a", {"tokenizer": None, "prompt": [1]}, "tokenizer"),
        ("a", {"thinking": "off"}, "thinking takes a bool"),
        ("a", {"parser": 3}, "parser takes a str"),
        ("a", {"parser": ""}, "Unknown parser"),
    ],
)
def test_bad_input_names_its_cause(output, options, cause):
    options = {"parser": "qwen3", "tokenizer": tokenizer_folder("qwen3")} | options
    with pytest.raises(ValueError, match=cause):
        parse(output, **options)
    with pytest.raises(ValueError, match=cause):
        StreamParser(**options).feed(output)


def test_a_stream_survives_a_bad_chunk_and_refuses_misuse():
    stream = StreamParser("qwen3", tokenizer=tokenizer_folder("qwen3"))
    assert stream.feed([64]).reasoning == "a"
    for chunk, cause in ([151668, 10**9], "outside"), ("b", "not both"):
        with pytest.raises(ValueError, match=cause):
            stream.feed(chunk)
    assert stream.feed([65]).reasoning == "b"
    stream.finish()
    with pytest.raises(ValueError, match="has finished"):
        stream.feed([65])


def test_a_vocabulary_that_lacks_the_markers_matches_the_end_of_turn_as_text_too():
    ids = encode("qwen3", "<|channel|>final<|message|>b<|return|>")
    assert parse(ids, "openai_gptoss", tokenizer=tokenizer_folder("qwen3")).answer == "b"


def test_disabled_drops_the_end_of_turn_beside_native_reasoning():
    split = parse("b<|im_end|>", "disabled", native_reasoning="a")
    assert (split.parser, split.reasoning, split.answer) == ("disabled", "", "b")
