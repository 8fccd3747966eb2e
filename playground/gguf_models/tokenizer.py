"""The tokenizer that a GGUF file describes.

The file holds the tokens, but only a name for the rules that cut text into words. Other rules give other IDs, so an
unknown name is refused.
"""

from typing import NamedTuple

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from playground.gguf_models.header import GgufHeader, Unsupported

_KEY = "tokenizer.ggml."
_NORMAL = 1
_UNKNOWN = 2
_CONTROL = 3
_USER_DEFINED = 4

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_DIGIT = r"\p{N}"
_DIGITS = r"\p{N}{1,3}"


def _words(number: str, letter: str = r"\p{L}", after_signs: str = r"[\r\n]*") -> str:
    """The word-splitting pattern of GPT-4's tokenizer and its descendants."""
    signs = rf" ?[^\s{letter}\p{{N}}]+{after_signs}"
    return "|".join([_CONTRACTION, f"{_LEAD}[{letter}]+", number, signs, _SPACES])


def _cased_words(number: str, suffix: str = "") -> str:
    """GPT-4o's pattern, which also cuts where the case changes."""
    words = [f"{_LEAD}{_UPPER}*{_LOWER}+{suffix}", f"{_LEAD}{_UPPER}+{_LOWER}*{suffix}"]
    return "|".join([*words, number, r" ?[^\s\p{L}\p{N}]+[\r\n/]*", _SPACES])


class _Rules(NamedTuple):
    patterns: list[str]  # each cuts the pieces that the one before it left
    whole_words: bool = False  # a word that is in the vocabulary is one token, whatever the merges would make of it
    nfc: bool = False


_DEEPSEEK = [
    _DIGITS,
    "[\u4e00-\u9fa5\u3040-\u30ff]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|" + _SPACES,
]
_FAMILIES = {
    ("qwen2", "deepseek-r1-qwen"): _Rules([_words(_DIGIT)], nfc=True),
    ("qwen35",): _Rules([_words(_DIGIT, r"\p{L}\p{M}")], nfc=True),
    ("hunyuan",): _Rules([_words(_DIGIT)]),
    # The converter calls SmolLM3's vocabulary smaug-bpe.
    ("llama-bpe", "llama3", "llama-v3", "smaug-bpe", "glm4", "glm5"): _Rules([_words(_DIGITS)], whole_words=True),
    ("dbrx",): _Rules([_words(_DIGITS)]),
    ("gpt-4o", "llama4"): _Rules([_cased_words(_DIGITS, f"{_CONTRACTION}?")], whole_words=True),
    ("tekken",): _Rules([_cased_words(_DIGIT)], whole_words=True),
    ("deepseek-v3", "hunyuan-dense"): _Rules(_DEEPSEEK),
    ("smollm", "starcoder", "refact"): _Rules([_DIGIT, _GPT2]),
    ("command-r",): _Rules([_DIGIT, _GPT2], nfc=True),
    ("gpt-2",): _Rules([_GPT2]),
}
_RULES = {name: rules for names, rules in _FAMILIES.items() for name in names}

# A file often names only one of its model's EOS tokens. llama.cpp knows the others by their spelling.
_ENDINGS = {
    *("<|im_end|>", "<|endoftext|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|return|>"),
    *("<|call|>", "<|end|>", "<end_of_turn>", "<eos>", "<turn|>", "<|tool_response>", "<｜end▁of▁sentence｜>"),
}


class Tokens:
    def __init__(self, header: GgufHeader) -> None:
        self._header = header
        self._kind = header.get(f"{_KEY}model", str)
        self.pieces = list(header.items(f"{_KEY}tokens", str))
        self._types = header.items(f"{_KEY}token_type", int, [_NORMAL] * len(self.pieces))
        if len(self._types) != len(self.pieces) or len(set(self.pieces)) != len(self.pieces):
            raise Unsupported("its list of tokens is damaged")
        # The converter invents a token for each spare row of the embeddings.
        while self.pieces and self.pieces[-1] == f"[PAD{len(self.pieces) - 1}]":
            self.pieces.pop()
        self._ids = {piece: token_id for token_id, piece in enumerate(self.pieces)}

    def named(self, role: str) -> str | None:
        """The token that the file names as "bos", "eos" or the like."""
        token_id = self._header.get(f"{_KEY}{role}_token_id", int, -1)
        return self.pieces[token_id] if 0 <= token_id < len(self.pieces) else None

    @property
    def forced_bos(self) -> str | None:
        """The token that llama.cpp puts before every prompt, if any."""
        is_default = self._kind == "llama"
        return self.named("bos") if self._header.get(f"{_KEY}add_bos_token", bool, is_default) else None

    @property
    def eos_ids(self) -> list[int]:
        pieces = [self.named(role) for role in ("eos", "eot", "eom")]
        named = [self._ids[piece] for piece in pieces if piece]
        listed = self._header.items(f"{_KEY}eos_token_ids", int, [])
        endings = _ENDINGS & self._ids.keys()
        if "<|return|>" in endings:  # in Harmony, <|end|> ends a message, and the turn goes on
            endings.discard("<|end|>")
        spelled = sorted(self._ids[piece] for piece in endings if self._types[self._ids[piece]] != _NORMAL)
        return [token_id for token_id in dict.fromkeys([*named, *listed, *spelled]) if 0 <= token_id < len(self.pieces)]

    def tokenizer(self) -> Tokenizer:
        if self._kind == "gpt2":
            tokenizer = self._byte_level()
        elif self._kind == "llama":
            tokenizer = self._sentencepiece(self._merges_from_scores(), space_by_default=True)
        elif self._kind == "gemma4":
            tokenizer = self._sentencepiece(self._listed_merges(), space_by_default=False)
        else:
            raise Unsupported(f"its kind of tokenizer, {self._kind!r:.40}, is not one that we know")
        tokenizer.add_tokens(self._added_tokens())
        if bos := self.forced_bos:
            first = {"id": "bos", "ids": [self._ids[bos]], "tokens": [bos]}
            tokenizer.post_processor = processors.TemplateProcessing(single="bos $A", special_tokens=[first])
        return tokenizer

    def _added_tokens(self) -> list[AddedToken]:
        """The tokens that are matched whole. User-defined ones, such as <think>, are not marked special."""
        named = {self.named("bos"), self.named("eos")}
        # Phi-3's tokens swallow the whitespace after them. No file says so, and llama.cpp too goes by the family.
        is_phi3 = self._kind == "llama" and self._header.architecture == "phi3"
        added = []
        for piece, kind in zip(self.pieces, self._types, strict=False):
            special = kind in (_CONTROL, _UNKNOWN) or piece in named
            if special or kind == _USER_DEFINED:
                swallows = is_phi3 and piece not in ("<unk>", "<s>", "<|endoftext|>")
                added.append(AddedToken(piece, special=special, normalized=False, rstrip=swallows))
        return added

    def _byte_level(self) -> Tokenizer:
        name = self._header.get(f"{_KEY}pre", str, "default")
        if name == "default":
            raise Unsupported("it does not name its pre-tokenizer, and a guess could give wrong token IDs")
        if name not in _RULES:
            raise Unsupported(f"its pre-tokenizer, {name!r:.40}, is not one that we know")
        rules = _RULES[name]
        tokenizer = self._bpe(self._listed_merges(), ignore_merges=rules.whole_words)
        if self._header.get(f"{_KEY}normalizer.nfc", bool, rules.nfc):
            tokenizer.normalizer = normalizers.NFC()
        cuts = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in rules.patterns]
        to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*cuts, to_bytes])
        tokenizer.decoder = decoders.ByteLevel()
        return tokenizer

    def _sentencepiece(self, merges: list[tuple[str, str]], space_by_default: bool) -> Tokenizer:
        tokenizer = self._bpe(merges, byte_fallback=True)
        reading = [normalizers.Replace(" ", "▁")]
        writing = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
        if self._header.get(f"{_KEY}add_space_prefix", bool, space_by_default):
            tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), *reading])
            tokenizer.decoder = decoders.Sequence([*writing, decoders.Strip(" ", left=1)])
        else:
            tokenizer.normalizer = normalizers.Sequence(reading)
            tokenizer.decoder = decoders.Sequence(writing)
        return tokenizer

    def _bpe(
        self, merges: list[tuple[str, str]], ignore_merges: bool = False, byte_fallback: bool = False
    ) -> Tokenizer:
        for left, right in merges:
            if left not in self._ids or right not in self._ids or left + right not in self._ids:
                raise Unsupported(f"its tokenizer merges {left!r:.40} and {right!r:.40}, but lacks a token for that")
        return Tokenizer(models.BPE(self._ids, merges, ignore_merges=ignore_merges, byte_fallback=byte_fallback))

    def _listed_merges(self) -> list[tuple[str, str]]:
        halves = (merge.partition(" ") for merge in self._header.items(f"{_KEY}merges", str, []))
        return [(left, right) for left, _, right in halves]

    def _merges_from_scores(self) -> list[tuple[str, str]]:
        """BPE merges for a SentencePiece vocabulary, which has only scores.

        Pairs rank by the score of the joined token.
        """
        scores = self._header.items(f"{_KEY}scores", float)
        tokens = zip(self.pieces, self._types, scores, strict=False)
        ranked = sorted((token for token in tokens if token[1] == _NORMAL), key=lambda token: -token[2])
        merges = []
        for piece, _, _ in ranked:
            halves = [(piece[:cut], piece[cut:]) for cut in range(len(piece) - 1, 0, -1)]
            merges += [(left, right) for left, right in halves if left in self._ids and right in self._ids]
        return merges
