"""The tokenizer that an engine runs on: the model's own, or a stand-in rebuilt from the trace."""

import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from playground import hub
from playground.errors import InputError
from playground.parsing.calls.syntax import call_syntaxes
from playground.parsing.matching import TAG
from playground.parsing.registry import builtin_formats, turns
from playground.trace import Token, Trace

_WORD = r" ?\w{1,16}|\s{1,16}(?!\w)|[\s\S]"
_LEAD_BYTE = "â"  # as a byte-level vocabulary spells the start of a character that never ends


@dataclass(frozen=True)
class EngineTokenizer:
    spec: str | dict[str, Any]  # a folder, or a stand-in's vocabulary
    note: str | None = None
    # maps an ID to another of equal text, since a stand-in keeps only one
    twins: dict[int, int] = field(default_factory=dict)

    def ids(self, tokens: list[Token]) -> list[int]:
        return [self.twins.get(token.id, token.id) for token in tokens]


def has_invented_ids(trace: Trace) -> bool:
    return trace.output.retokenised and trace.tokenizer.is_stand_in and trace.tokenizer.name is None


def with_tokens(trace: Trace) -> Trace:
    """The trace, with invented tokens if it has only text: one for each known marker, and about one for each word."""
    if trace.tokens is not None or trace.output.untokenised_text is None:
        return trace
    tags = known_tags()
    ids = {tag: number for number, tag in enumerate(tags)}
    words = re.findall("|".join([*map(re.escape, tags), _WORD]), trace.output.untokenised_text)
    added = dict(ids)
    return (
        trace.with_output(
            tokens=[Token(ids.setdefault(word, len(ids)), word, word) for word in words], retokenised=True
        )
        .with_prompt(tokens=None)
        .with_tokenizer(
            name=None,
            added_tokens=added,
            special_ids=[added[marker] for marker in turns().end_of_turn if marker in added],
            is_stand_in=True,
        )
    )


@cache
def known_tags() -> list[str]:
    markers = [marker for group in turns() for marker in group]
    for format in builtin_formats():
        markers += [*format.reasoning_markers, *format.wrappers, *format.answer_openers]
        markers += [marker for tool in format.tools for marker in (tool.opener, tool.closer or "")]
    return sorted({tag for marker in markers for tag in TAG.findall(marker)} | _tags_of_calls())


def _tags_of_calls() -> set[str]:
    """The tags of all call syntaxes, except those with attributes and their closers, which are not single tokens."""
    syntaxes = call_syntaxes()
    texts = [text or "" for s in syntaxes for text in (s.opener, s.closer, s.quote, *s.call, *(s.argument or ()))]
    tags = {tag for text in texts for tag in TAG.findall(text) if "{" not in tag}
    return {tag for tag in tags if tag.replace("</", "<") in tags}


def tokenizer_for(trace: Trace) -> EngineTokenizer:
    """The trace's own tokenizer if it is available and matches the tokens, or else a stand-in.

    Only `trace.tokenizer.name` can lead to a file or a download.
    """
    if has_invented_ids(trace):
        why = "The trace has only text, so the engine ran on stand-in tokens: one for each marker, and each word."
        return stand_in(trace, why)
    folder = folder_of(trace.tokenizer.name) if trace.tokenizer.name else None
    if folder and _fits(folder, trace):
        return EngineTokenizer(folder)
    cause = "does not match its tokens" if folder else "is not at hand"
    return stand_in(trace, f"The trace's tokenizer {cause}, so the engine ran on a stand-in rebuilt from the trace.")


@lru_cache(maxsize=16)
def folder_of(name: str) -> str | None:
    """The local folder of a tokenizer, downloaded if need be, or None. Failures are cached too."""
    try:
        path = hub.model_file(name, "tokenizer.json")
        for companion in ("tokenizer_config.json", "chat_template.jinja"):
            hub.model_file(name, companion)
    except InputError:
        return None
    return str(path.parent.absolute()) if path else None


def _fits(folder: str, trace: Trace) -> bool:
    try:
        vocabulary = hub.load_vocabulary(folder)
        pieces = {token.id: token.piece for token in trace.tokens or ()}
        return all(vocabulary.lookup(token_id)[0] == piece for token_id, piece in pieces.items())
    except InputError:
        return False


def stand_in(trace: Trace, note: str | None = None) -> EngineTokenizer:
    added = trace.tokenizer.added_tokens
    added_ids = set(trace.tokenizer.added_tokens.values())
    spellings = _spellings(trace.prompt.tokens or []) | _spellings(trace.tokens or [])
    pieces: dict[str, int] = {}
    twins = {}
    for token_id, spelling in spellings.items():
        if token_id not in added_ids:
            kept = added[spelling] if spelling in added else pieces.setdefault(spelling, token_id)
            if kept != token_id:
                twins[token_id] = kept
    return EngineTokenizer({"pieces": pieces, "added": added, "special": trace.tokenizer.special_ids}, note, twins)


def _spellings(tokens: list[Token]) -> dict[int, str]:
    """Each token as a byte-level vocabulary would spell it."""
    from tokenizers.pre_tokenizers import ByteLevel

    speller = ByteLevel(add_prefix_space=False, use_regex=False)
    letters = set(ByteLevel.alphabet())

    def spell(text: str) -> str:
        return "".join(part for part, _ in speller.pre_tokenize_str(text.encode(errors="replace").decode()))

    spellings: dict[int, str] = {}
    unfinished: list[Token] = []
    for number, token in enumerate(tokens, 1):
        unfinished.append(token)
        if token.partial and number < len(tokens):
            continue
        run = unfinished
        unfinished = []
        if len(run) == 1 and not token.partial and "\ufffd" not in token.text:
            spellings[token.id] = spellings.get(token.id) or spell(token.text)
        elif all(letters.issuperset(part.piece) and not part.piece.startswith("<0x") for part in run):
            spellings |= {part.id: part.piece for part in run}
        else:  # SentencePiece falls back on one token for each byte
            spelled = spell("".join(part.text for part in run)).ljust(len(run), _LEAD_BYTE)
            spellings |= {part.id: letter for part, letter in zip(run, spelled, strict=False)}
            spellings[token.id] = spelled[len(run) - 1 :]
    return spellings
