"""Removes API keys and passwords from everything that is opened, recorded, or sent by a server.

A model may write about keys too, so the evidence needed depends on where a value stands. In the user's commands and
code, any literal named as a key is removed. In a model's output, a value must also look like a real, issued key.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from playground.parsing.quick_search import QuickSearch
from playground.parsing.registry import sound_formats
from playground.sources.suggest import markers_in_use

HIDDEN = "[key removed]"

_REMEMBERED_KEYS = 64
_NAME_CHARACTERS = 60

# These patterns run in Rust's engine as well as in Python's, so they use no lookaround.
_QUOTE = r"""\\{0,3}["'`]"""
_ASSIGNS = (
    rf"(?:{_QUOTE})?\]?[ \t]{{0,9}}(?:: ?(?:str|string) ?=|:=|=>|[:=])\s{{0,40}}"  # code, JSON, YAML, headers, URLs
    rf"|{_QUOTE},\s{{0,40}}"  # a pair, or the default of os.getenv
    r"""|\(|["']?\s{1,40}value: """  # a builder's method, or Kubernetes
)
_LEAD = rf"(?:SecretStr\(|\[)?(?:[bfr]?{_QUOTE})?(?:(?i:bearer|basic|token|api-key) )?"
_VALUE_START = r"[A-Za-z0-9_+/.!@#%^*~:=-]"
_NAMED = (
    rf"(?i:(?:api ?|[-_]|secret|access)key|[-_a-z]token|secret|passw(?:or)?d|authorization|cookie)(?:{_ASSIGNS})"
    r"|(?i:--[a-z-]{0,30}(?:key|token|password|secret)|--user|api key (?:provided|is):?|bearer)(?: |\\\n){1,20}"
    r"|(?:API_KEY|HF_TOKEN| -u) "
)
# Names such as "token" and "key" are common in logs, so they count only before a long value.
_VAGUELY_NAMED = rf"(?i:key|token|auth|sig|session(?:[-_]?id)?)(?:{_ASSIGNS})"
_SHAPES = (
    r"sk-[A-Za-z0-9_-]{12,}|(?:hf|gsk|gh[opsu]|github_pat|r8|fw|sk|tgp_v1)_[A-Za-z0-9_-]{16,}"
    r"|(?:xai|nvapi|pplx|csk|glpat|xox[abp])-[A-Za-z0-9_-]{16,}|AIza[A-Za-z0-9_-]{30,}|A[KS]IA[A-Z0-9]{16}"
)
_CANDIDATE = (
    rf"(?P<named>{_NAMED}){_LEAD}(?P<start>{_VALUE_START}{{4}})"
    rf"|(?P<vague>{_VAGUELY_NAMED}){_LEAD}(?P<long>[A-Za-z0-9_+/.%-]{{16}})"
    r"""|://[^\s/@:"'\\]{0,80}:(?P<login>[^\s/@"'\\]{1,200})@"""
    rf"""|auth=\(["'][^\s"']{{1,80}}["'], ?["'](?P<pair>[^\s"']{{1,200}})"""
    rf"|(?:^|[^A-Za-z0-9]|\\[nrt]|-u|%20)(?P<shaped>{_SHAPES})"
)
# Matches a long value shortly after a key's name, with any code between except a comma, a brace or the like, which
# would start another field.
_NEARBY = (
    r"(?:(?i:api[-_ ]?key|credential|bearer|login\(|my key is)|[_.]KEY|_PASS)"
    r"[^\n\\,;{}/]{0,60}?(?P<value>[A-Za-z0-9]{20}[A-Za-z0-9_+/=-]*)"
)
_ANY_SIGN_OF_A_KEY = QuickSearch(f"{_CANDIDATE}|{_NEARBY}")  # it runs on every line of a log
_QUOTED_VALUE = re.compile(r"""[^\s"'`\\]+""")
_BARE_VALUE = re.compile(r"""[^\s"'`\\,;&|<>()\[\]{}]*[^\s"'`\\,;&|<>()\[\]{}.:]""")

_END_OF_A_NAME = re.compile(r"[\w-]*\Z")
_SURE_NAME = re.compile(
    r"api[-_ ]?key|authorization|bearer|cookie|client[-_]?secret|(?:access|secret|subscription|master)[-_]?key"
    r"|(?:access|api|auth|hf|hub|refresh|session)[-_]?token|^-u |^--user",
    re.IGNORECASE,
)
_PASSWORD_NAME = re.compile(r"(?i:passw|secret)|[A-Z]_(?:KEY|TOKEN)")
# Fields of a request that end in "key" or "token", and are settings.
_SETTING_NAME = re.compile(r"prompt_cache_key|(?:bos|eos|pad|stop|max)_token", re.IGNORECASE)
_CREDENTIAL_FIELD = re.compile(
    r"(?:.*[-_])?(?:(?:api)?key|token|secret|password|authorization|headers|sig)", re.IGNORECASE
)
_REMOTE_TOOLS = ("tools", "mcp_servers")

_PLACEHOLDER = re.compile(
    r"^[$<{\[]|^%\w+%$|(?<![a-z0-9])(?:your|insert|replace)|example|placeholder|redacted|x{5}|\*{3}|\.\.\.|…"
    r"|^(?:sk-)?x+$|^(?:empty|none|null|true|false|dummy|ollama|lm-studio|not-needed|string|bearer|basic)$",
    re.IGNORECASE,
)
# Matches a value that only names a key, such as my-api-key, OPENAI_API_KEY or settings.token.
_ONLY_NAMES_A_KEY = re.compile(r"(?:[a-z_.:-]{0,60}[-_.:]|api)?(?:key|token|secret|pass(?:word)?|here)", re.IGNORECASE)
_VARIABLE = re.compile(r"[A-Za-z_]+(?:\.[A-Za-z_]+)+|[a-z]+(?:_[a-z]+)+|[A-Z]+(?:_[A-Z]+)+")
_MADE_UP = re.compile(r"abc|123|xyz|^.{0,9}$|^[a-z_-]+$")  # matches example keys, as in an answer's code block
_RUN = re.compile(r"[A-Za-z0-9]{10,}")
_WORDS_AND_NUMBER = re.compile(r"[a-z]{0,14}(?:[A-Z][a-z]{2,9}){0,3}\d{1,4}")  # such as mySecret123

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
# Matches the strings of a response or a row, and a call's arguments, which a model may have written. Fields that hold
# an error, an address or a command are excluded.
_TEXT_IN_DATA = re.compile(
    rf'"(?!(?:message|error|detail|msg|url|cmd|command|value|traceback)")\w{{1,60}}": ?(?:\[ ?(?:{_STRING}, ?)*)?'
    rf'(?P<text>{_STRING})|"(?:arguments|args|input)": ?\{{[^{{}}]*\}}'
    r"|\b(?:content|reasoning|reasoning_content|thinking|text)(?:=|': )"
    rf"(?:{_STRING}|'[^'\\\n]*(?:\\.[^'\\\n]*)*')"
)
_FENCED = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"\bcurl(?:\.exe)?[ \\](?:[\\`^]\n|\n(?= +-)|.)*")
_PROGRAM = re.compile(
    r"Traceback \(most recent call|^[\w.]{1,80}Error: |Error code: \d|^(?:POST|GET) \S+ HTTP/", re.MULTILINE
)


class _Place(Enum):
    SETUP = auto()  # what the user ran, or what a program printed
    UNKNOWN = auto()
    OUTPUT = auto()  # a model's words, or the text of a message


class _Candidate(NamedTuple):
    start: int
    end: int
    name: str  # the text that names it as a key; empty if it was found by its shape


class Redactor:
    """Removes keys from text. It remembers those that it finds or is given, since later text may repeat them."""

    def __init__(self, keys: Iterable[str] = ()) -> None:
        self._keys = {key for key in keys if key}
        self._repeats = _any_of(filter(_is_no_word, self._keys))

    def text(self, text: str) -> str:
        """`text` with `HIDDEN` for each key. Data stays well formed, and lines keep their numbers."""
        if _ANY_SIGN_OF_A_KEY.finds_in_copy(text):
            text = self._without_new_keys(text)
        return self._repeats.sub(HIDDEN, text) if self._repeats else text

    def error(self, message: str) -> str:
        """As `text`, for an error message. No model wrote it, so even a key that is a plain word is removed."""
        for key in sorted(self._keys, key=len, reverse=True):
            pattern = re.escape(key) if len(key) >= 8 else rf"(?<![\w\\]){re.escape(key)}(?!\w)"
            message = re.sub(pattern, HIDDEN, message)
        return self.text(message)

    def _without_new_keys(self, text: str) -> str:
        places = _Places(text)
        keys = [each for each in _candidates(text) if _is_key(text[each.start : each.end], each, places)]
        pieces = []
        position = 0
        for key in sorted([*keys, *_keys_near_a_name(text, places)]):
            if key.start < position:  # it overlaps the previous key
                position = max(position, key.end)
                continue
            pieces += [text[position : key.start], HIDDEN]
            position = key.end
            self._remember(text[key.start : key.end].rpartition(":")[2])  # a login is user:password
        return "".join([*pieces, text[position:]])

    def _remember(self, key: str) -> None:
        if key not in self._keys and len(self._keys) < _REMEMBERED_KEYS and _is_no_word(key):
            self._keys.add(key)
            self._repeats = _any_of(filter(_is_no_word, self._keys))


def without_credentials(request: dict[str, Any]) -> dict[str, Any]:
    """Returns the request without its credential fields, including those of its tools and MCP servers."""
    kept = _public_fields(request)
    for name in _REMOTE_TOOLS:
        if isinstance(tools := kept.get(name), list):
            kept[name] = [_public_fields(tool) if isinstance(tool, dict) else tool for tool in tools]
    return kept


def _public_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in fields.items() if not (is_credential(name) and isinstance(value, str | dict))
    }


def is_credential(name: str) -> bool:
    """Whether a field or header holds a credential. The match is strict: dropping another field changes a request."""
    return bool(_CREDENTIAL_FIELD.fullmatch(name)) and not _SETTING_NAME.fullmatch(name)


def _candidates(text: str) -> Iterator[_Candidate]:
    search = re.compile(_CANDIDATE).search
    position = 0
    while found := search(text, position):
        group = str(found.lastgroup)
        start, position = found.span(group)
        if group == "shaped":
            yield _Candidate(start, position, "")
        elif group == "login" and not text.endswith(("http", "https"), 0, found.start()):
            yield _Candidate(start, position, "password")  # such as a database's, which models often make up
        elif group in ("login", "pair"):
            yield _Candidate(start, position, "authorization")
        elif candidate := _named_value(text, found, start):
            position = candidate.end
            yield candidate
        else:
            position = start  # it may yet have the shape of a key


def _keys_near_a_name(text: str, places: "_Places") -> Iterator[_Candidate]:
    """Yields keys that stand near a key's name, as in `getenv("API_KEY") or "…"`.

    That is weak evidence, so the value must also look issued, and lie outside a model's output.
    """
    for found in re.finditer(_NEARBY, text):
        value = found["value"]
        start, end = found.span("value")
        if _looks_issued(value) and places.at(start, value) is not _Place.OUTPUT:
            yield _Candidate(start, end, "")


def _named_value(text: str, found: re.Match[str], start: int) -> _Candidate | None:
    """Returns the literal value that follows a key's name, or None if a variable, a call or prose follows."""
    before = text[max(found.start() - _NAME_CHARACTERS, 0) : found.start()]
    naming = found["named"] or found["vague"]
    name = naming.lstrip() if naming.startswith(" ") else _END_OF_A_NAME.findall(before)[0] + naming
    is_quoted = any(quote in text[found.start() + len(naming) : start] for quote in "\"'`")
    value = (_QUOTED_VALUE if is_quoted else _BARE_VALUE).match(text, start)
    if value is None or _SETTING_NAME.match(name):
        return None
    if name.startswith(("-u ", "--user")) and ":" not in value[0]:  # as in `python -u run.py`
        return None
    if not is_quoted:
        is_code = text.startswith(("(", "["), value.end()) or naming.rstrip().endswith((",", "("))
        is_sentence = naming.endswith(" ") and not naming.startswith("-") and _is_a_word(value[0])
        is_prose = name == "bearer " and not before.endswith((": ", '"', "'"))  # the word, and not the header
        if is_code or is_sentence or is_prose or value[0].isdigit() or _VARIABLE.fullmatch(value[0]):
            return None
    elif naming.rstrip().endswith(",") and (_is_a_word(value[0]) or _VARIABLE.fullmatch(value[0])):
        return None  # a list of names, such as ["api_key", "model"]
    return _Candidate(start, value.end(), name)


def _is_key(value: str, candidate: _Candidate, places: "_Places") -> bool:
    if _PLACEHOLDER.search(value):
        return False
    name = candidate.name
    has_shape = re.match(_SHAPES, value) is not None
    is_sure = bool(_SURE_NAME.search(name))
    if _looks_issued(value) and (is_sure or has_shape):
        return True
    place = places.at(candidate.start, value)
    if place is _Place.OUTPUT:
        return False
    if _ONLY_NAMES_A_KEY.fullmatch(value) and (place is _Place.UNKNOWN or value.isupper()):
        return False
    if place is _Place.UNKNOWN and len(value) < 12 and _is_counting(value):
        return False
    if is_sure or (value.startswith("sk-") and not value.replace("-", "").isalpha()):
        return True
    if place is _Place.SETUP:
        return bool(name) and (bool(_PASSWORD_NAME.search(name)) or _looks_issued(value))
    return _looks_issued(value) and bool(_PASSWORD_NAME.search(name) or "token" in name.lower())


def _looks_issued(value: str) -> bool:
    """Whether the value looks like a real key, with a long run of random letters and digits."""
    for run in _RUN.findall(value):
        has_both = not run.isalpha() and not run.isdigit()
        has_mixed_case = len(run) >= 20 and 0.2 < sum(map(str.isupper, run)) / len(run) < 0.8
        if (has_both or has_mixed_case) and not _is_counting(run) and not _WORDS_AND_NUMBER.fullmatch(run):
            return True
    return False


def _is_counting(value: str) -> bool:
    """Whether the value's letters and digits mostly count up or repeat, as in the made-up key abc123def456."""
    digits = [sign for sign in value if sign.isdigit()]
    letters = [sign for sign in value.lower() if sign.isalpha()]
    steps = [ord(second) - ord(first) for signs in (digits, letters) for first, second in pairwise(signs)]
    return sum(step in (0, 1) for step in steps) >= 0.8 * len(steps)


def _is_a_word(value: str) -> bool:
    return len(value) < 16 and value.replace("-", "").isalpha() and value[1:].islower()


def _is_no_word(key: str) -> bool:
    """Whether a key is distinctive enough to remove wherever it occurs.

    A local server's key is often a plain word, and removing that word everywhere would falsify outputs.
    """
    if len(key) >= 20:
        return True
    return len(key) >= 7 and not key.isdigit() and not _is_a_word(key) and not (key.isalpha() and len(key) < 12)


def _any_of(keys: Iterable[str]) -> re.Pattern[str] | None:
    longest_first = sorted(keys, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first))) if longest_first else None


class _Spans:
    def __init__(self, matches: Iterable[re.Match[str]]) -> None:
        self._matches = list(matches)
        self._starts = [found.start() for found in self._matches]

    def around(self, position: int) -> re.Match[str] | None:
        number = bisect_right(self._starts, position) - 1
        return self._matches[number] if number >= 0 and position < self._matches[number].end() else None


class _Places:
    """Tells whether a position in a text is in the user's setup or a model's output. Each part is found lazily."""

    def __init__(self, text: str) -> None:
        self._text = text

    def at(self, position: int, value: str) -> _Place:
        data = self._data.around(position)
        if data and data["text"] != f'"{value}"' and not data[0].lower().startswith('"authorization"'):
            return _Place.OUTPUT
        is_fenced = self._fences.around(position) is not None
        if self._commands.around(position) and not is_fenced and not self._is_in_first_thought(position):
            return _Place.SETUP
        marker = self._first_marker
        if marker and position > marker.start():
            is_past_output = marker.start() < self._last_traceback < position
            return _Place.SETUP if is_past_output else _Place.OUTPUT
        if self._shows_a_program or (marker and marker[0] not in _closers()):
            return _Place.SETUP
        is_example = is_fenced and not self._has_several_parts and bool(_MADE_UP.search(value))
        return _Place.OUTPUT if is_example else _Place.UNKNOWN

    def _is_in_first_thought(self, position: int) -> bool:
        opener = self._first_marker
        closer = self._first_closer
        return bool(opener and closer and opener.start() < position < closer.start())

    @cached_property
    def _first_closer(self) -> re.Match[str] | None:
        return next((marker for marker in markers_in_use().finditer(self._text) if marker[0] in _closers()), None)

    @cached_property
    def _data(self) -> _Spans:
        return _Spans(_TEXT_IN_DATA.finditer(self._text))

    @cached_property
    def _fences(self) -> _Spans:
        return _Spans(_FENCED.finditer(self._text))

    @cached_property
    def _commands(self) -> _Spans:
        return _Spans(_COMMAND.finditer(self._text))

    @cached_property
    def _first_marker(self) -> re.Match[str] | None:
        """The first reasoning marker that a model wrote. Skips those in data, or after a quote or a space."""
        for marker in markers_in_use().finditer(self._text):
            is_named = self._text[marker.start() - 1 : marker.start()] in (" ", '"', "'")
            if not is_named and not self._data.around(marker.start()):
                return marker
        return None

    @cached_property
    def _last_traceback(self) -> int:
        return self._text.rfind("Traceback (most recent call")

    @cached_property
    def _shows_a_program(self) -> bool:
        return any(not self._data.around(sign.start()) for sign in _PROGRAM.finditer(self._text))

    @cached_property
    def _has_several_parts(self) -> bool:
        """Whether the first marker is inside a code fence, as in a bug report that fences its code and its output."""
        return bool(self._first_marker and self._fences.around(self._first_marker.start()))


@cache
def _closers() -> frozenset[str]:
    return frozenset(closer for format in sound_formats() for closer in format.closers)
