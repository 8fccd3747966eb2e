"""Removes what a log, an issue or a REPL wraps around a model's raw text, such as a code fence or quotes."""

import re
import textwrap

from playground.sources.failures.voices import explains, reports
from playground.sources.paste.commands import below_commands
from playground.sources.paste.ids import read_ids
from playground.sources.paste.literals import read_string, unescaped
from playground.sources.paste.structure import is_models_text
from playground.sources.paste.syntax import LOG_PREFIX, STRING
from playground.sources.printouts import INTRODUCES, below_label, inside_frame
from playground.sources.suggest import first_call_opener, markers_in_use

IN_A_REPORT = "in a report's code block"

_MOST_WRAPPINGS = 6
_FENCE = re.compile(r"\s*(?P<fence>`{3,}(?!`)|~{3,}(?!~))(?!tool_)[^`\n]*\n")
_BLOCK = re.compile(r"^(?P<above>.{0,300})\n+[ \t]*```[\w-]*\n(?P<body>(?s:.*?))(?:\n[ \t]*```|\Z)", re.MULTILINE)
_INLINE_CODE = re.compile(r"(`{1,3})([^`]+)\1")
_QUOTED = re.compile(rf"""(?P<lead>\[\s*|["']?[\w ]{{1,30}}["']? ?[:=] ?)?(?P<literal>b?(?:{STRING}))(?:\s*\]|,)?""")
# The last is as vLLM's examples print.
_PRINTER = re.compile(rf"\s*(?:(?:>>> .*\n)+|(?:In \[\d+\]: .*\n+)?Out\[\d+\]:|{LOG_PREFIX}|Prompt: (?:{STRING}),\s)")
_DATA = re.compile(r"""\w=['"]|(?:\{\s?|^)["']\w+["']:|^content: ?["']""")  # JSON and reprs undo their own escapes
_LINE_PREFIX = re.compile(rf"^(?:{LOG_PREFIX}|> ?)", re.MULTILINE)


def unwrap(text: str) -> tuple[str, list[str]]:
    """Returns the text inside all wrappings, and a description of each one that was removed."""
    wrappings = {
        "indented": _indent,
        "in a code fence": _fence,
        "in a program's frame": inside_frame,
        "below a label": below_label,
        IN_A_REPORT: _block_of_a_report,
        "in backticks": _backticks,
        "with a prefix on every line": _line_prefixes,
        "below a command that was not kept": below_commands,
        "printed by a log or a REPL": _printer,
        "in quotes": _quotes,
        "with escaped newlines": _escapes,
    }
    removed: list[str] = []
    while len(removed) < _MOST_WRAPPINGS:
        attempts = ((words, remove(text)) for words, remove in wrappings.items())
        if not (outermost := next((attempt for attempt in attempts if attempt[1] != text), None)):
            break
        removed.append(outermost[0])
        text = outermost[1]
    return text, removed


def _indent(text: str) -> str:
    """Removes a common indent. A single space is kept, since completions often begin with one."""
    return textwrap.dedent(text) if text.strip() and not re.search(r"^ ?\S", text, re.MULTILINE) else text


def _fence(text: str) -> str:
    opening = _FENCE.match(text)
    if opening is None:
        return text
    body = text[opening.end() :]
    fences = list(re.finditer(rf"^[ \t]*{opening['fence']}", body, re.MULTILINE))
    if not fences:
        return body
    # A fence inside the fence belongs to an answer if reasoning came before it. Otherwise this is several blocks.
    is_one_block = len(fences) == 1 or markers_in_use().search(body, 0, fences[0].start())
    is_last = not body[fences[-1].end() :].lstrip("`~").strip()
    return body[: fences[-1].start()].removesuffix("\n") if is_one_block and is_last else text


def _block_of_a_report(text: str) -> str:
    """Returns the code block that a report introduces as an output. A model's own explanation is left whole."""
    prose = _BLOCK.sub(r"\g<above>", text) if "```" in text else text
    if prose == text or is_models_text(prose) or (explains(prose) and not reports(prose)):
        return text
    is_report = reports(prose) or "?" in prose
    is_one_line = "\n" not in prose.strip()
    for block in _BLOCK.finditer(text):
        above = block["above"].lower()
        body = block["body"]
        is_raw = is_models_text(body) or first_call_opener(body) or (is_one_line and read_ids(body))
        if is_raw and (is_report or re.search(INTRODUCES, above)) and "expect" not in above:
            return body
    return text


def _backticks(text: str) -> str:
    inline = _INLINE_CODE.fullmatch(text.strip())
    inner = inline[2] if inline else ""
    is_only_named = markers_in_use().fullmatch(inner.strip())
    return inner if read_ids(inner) or (markers_in_use().search(inner) and not is_only_named) else text


def _line_prefixes(text: str) -> str:
    if not all(_LINE_PREFIX.match(line) for line in text.split("\n") if line):
        return text
    inner = _LINE_PREFIX.sub("", text)
    is_output = "\n" in inner.strip() or text.lstrip().startswith(">")  # one line of a log is more than its message
    return inner if is_output and markers_in_use().search(inner) else text


def _printer(text: str) -> str:
    """Removes the log prefix or REPL prompt before one printed string or list of IDs."""
    before = _PRINTER.match(text)
    rest = text[before.end() :].strip() if before else ""
    return rest if rest and (_quotes(rest) != rest or read_ids(rest)) else text


def _quotes(text: str) -> str:
    """Unquotes a string that holds markers, escapes, JSON or IDs. Any other may be an answer that is a quotation."""
    quoted = _QUOTED.fullmatch(text.strip())
    if not quoted or "content" in (quoted["lead"] or ""):  # a server's field is not the raw output
        return text
    inner = read_string(quoted["literal"])
    is_encoded = not quoted["lead"] and ("\\" in text or inner.startswith('{"') or read_ids(inner))
    return inner if is_encoded or markers_in_use().search(text) else text


def _escapes(text: str) -> str:
    r"""Unescapes one line that has `\n` doubled or beside a marker. Elsewhere `\n` may begin LaTeX's `\neq`."""
    line = text.strip()
    if "\n" in line or _DATA.search(line.partition("\\n")[0]):
        return text
    edges = (line[max(found.start() - 2, 0) : found.end() + 2] for found in markers_in_use().finditer(line))
    if not any("\\n" in edge for edge in edges) and not re.search(r"""(?<![`'"])\\n\\n""", line):
        return text
    return unescaped(line.lstrip("\"'"))
