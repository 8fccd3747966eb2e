"""The parser that fits a trace, from the markers in its text, its model's name and its vocabulary."""

import re
from functools import cache, lru_cache

from playground.parsing.infer import infer_parser
from playground.parsing.markers import MarkerSet
from playground.parsing.native import shown_text
from playground.parsing.reader import read_with
from playground.parsing.registry import sound_formats
from playground.trace import Output, Trace

_PROMPT_TAIL = 200  # the part of a prompt in which a template opens or closes the block
_NAME_CHARACTERS = 200
# matches prose after a call's opener, where a real call has a name or a bracket
_PROSE = re.compile(r" \w+,? \w|[,.:]")
_STRAY_SYNTAX = re.compile(r'<[|｜]\w|<function\b|"name": ?"[\w.-]{1,80}",\s{0,40}"(?:arguments|parameters)":')
_STRIPPED_HARMONY = re.compile(r"\s*analysis\S")


def suggest_parser(trace: Trace) -> str:
    """Returns the name of the built-in format that best fits the trace, or "none".

    The first marker narrows the formats, and then the model's name and the other markers decide among them.
    """
    if trace.output.is_unread:
        return "none"  # a program's structure has no boundary to show
    text = shown_text(trace)
    model = trace.provenance.model or trace.tokenizer.name or ""
    first = _first_marker(text) or markers_in_use().search((trace.prompt.text or "")[-_PROMPT_TAIL:])
    model = model.rstrip("/").rpartition("/")[2][:_NAME_CHARACTERS]
    if first:
        seen = frozenset(found[0] for found in _markers_beside(first[0]).finditer(text, 0, len(text)))
        by_vocabulary = (
            infer_parser(added_tokens=trace.tokenizer.added_tokens) if trace.tokenizer.added_tokens else None
        )
        return _best_fit(first[0], seen, model, by_vocabulary)
    _, best_named = _name_matches(model)
    if best_named:
        return best_named
    if _STRIPPED_HARMONY.match(text) or "assistantfinal" in text or "assistantcommentary" in text:
        return "openai_gptoss"
    if by_call := _format_of_call(text):
        return by_call
    return infer_parser(added_tokens=trace.tokenizer.added_tokens) if trace.tokenizer.added_tokens else "none"


def _first_marker(text: str) -> re.Match[str] | None:
    """Most texts begin with a marker or have none, and neither needs the slow search."""
    if leading := markers_in_use().match(text):
        return leading
    return markers_in_use().search(text) if _marker_set().occur_in(text) else None


@lru_cache(maxsize=256)
def _best_fit(first: str, seen: frozenset[str], model: str, by_vocabulary: str | None) -> str:
    fitting = _formats_with(first)
    (named, _) = _name_matches(model)
    written = "\0".join(seen)  # one marker may lie inside another

    def fit(name: str) -> tuple[int, int, bool]:
        return named[name], sum(marker in written for marker in fitting[name]), name == by_vocabulary

    return max(fitting, key=fit)


@cache
def _markers_beside(marker: str) -> MarkerSet:
    return MarkerSet(frozenset().union(*_formats_with(marker).values()))


def _format_of_call(text: str) -> str | None:
    """Returns the format whose call opener is in a text with no reasoning markers, or None.

    A format is refused if it could take the text before the call for a thought.
    """
    opener = first_call_opener(text) or _opener_after_a_sentence(text)
    if not opener:
        return None
    format = next(format for format in sound_formats() if any(tool.opener == opener[0] for tool in format.tools))
    if format.start != "silent" and text[: opener.start()].strip():
        return None
    return format.name if read_with(format, Trace(output=Output(untokenised_text=opener[0]))).calls else None


def _opener_after_a_sentence(text: str) -> re.Match[str] | None:
    """Finds a call opener that follows the end of a sentence. Some models write no line break before a call."""
    found = next(iter(_call_openers().finditer(text, 0, len(text))), None)
    if not found or _PROSE.match(text, found.end()) or text.count("`", 0, found.start()) % 2:
        return None
    return found if text[: found.start()].rstrip().endswith((*".:!?。：！", "…")) else None


def shows_raw_output(text: str) -> bool:
    """Whether the text has a marker or a call where a model would write one, and not just mentioned in a sentence."""
    marker = markers_in_use().search(text)
    if marker and ("/" in marker[0] or not text.endswith(" ", 1, marker.start())):
        return True
    return bool(first_call_opener(text.strip("'\" ")))


def shows_models_syntax(content: str) -> bool:
    """Whether a message's `content` holds raw model syntax: a marker, a special token or an unparsed call."""
    return bool(_STRAY_SYNTAX.search(content)) or shows_raw_output(content)


def first_call_opener(text: str) -> re.Match[str] | None:
    """Returns the first call opener, if it begins a line and is neither in a code fence nor followed by prose."""
    found = next(iter(_call_openers().finditer(text, 0, len(text))), None)
    if not found or _PROSE.match(text, found.end()):
        return None
    before = text[: found.start()]
    return found if before.rstrip(" ")[-1:] in ("", "\n") and "```" not in before else None


@cache
def _call_openers() -> MarkerSet:
    return MarkerSet(frozenset(tool.opener for format in sound_formats() for tool in format.tools))


@cache
def _marker_set() -> MarkerSet:
    return MarkerSet(frozenset(marker for format in sound_formats() for marker in format.reasoning_markers))


@cache
def markers_in_use() -> re.Pattern[str]:
    """Finds any format's reasoning markers, except where backticks quote them."""
    markers = {marker for format in sound_formats() for marker in format.reasoning_markers}
    longest_first = sorted(markers, key=lambda marker: (-len(marker), marker))
    return re.compile("|".join(f"{re.escape(marker)}(?<!`{re.escape(marker)})" for marker in longest_first))


@cache
def _formats_with(marker: str) -> dict[str, set[str]]:
    """Each format that has this reasoning marker, with all of its markers."""
    return {
        format.name: {*format.reasoning_markers, *format.wrappers, *(tool.opener for tool in format.tools)}
        for format in sound_formats()
        if marker in format.reasoning_markers
    }


@lru_cache(maxsize=64)
def _name_matches(model: str) -> tuple[dict[str, int], str | None]:
    """Returns how well each format matches the model's name, and the best format or None.

    The score is the length of the format's longest alias that begins at a word of the model's name.
    """
    words = _words(model)
    tails = ["".join(words[start:]) for start in range(len(words))]

    def match(name: str) -> int:
        squashed = "".join(_words(name))
        return len(squashed) if any(tail.startswith(squashed) for tail in tails) else 0

    formats = (format for format in sound_formats() if format.reasoning_markers)
    lengths = {f.name: max(map(match, (f.name, *f.vllm, *f.sglang, *f.architectures))) for f in formats}
    return lengths, max(lengths, key=lengths.__getitem__) if any(lengths.values()) else None


def _words(name: str) -> list[str]:
    return re.findall("[a-z0-9]+", name.lower())
