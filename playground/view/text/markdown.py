"""Model text as HTML that can run nothing and fetch nothing."""

import html
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import nh3
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.texmath import texmath_plugin

from playground.view.text.markers import marker_pattern

# Markers are replaced by this private-use character during rendering, since tables and maths would swallow them.
_PLACEHOLDER = "\ue000"
# Matches maths that the plugins miss: \[ ... \] inside a paragraph, and $ x $ with spaces inside the dollars.
_LOOSE_MATHS = re.compile(r"\\\[(?P<display>[^`]{1,1000}?)\\\]|\$ (?P<inline>[^$\n]{0,200}[\\^_=+][^$\n]{0,200}|\w) \$")
_NOT_EMPHASIS = re.compile(r"_+|(?<=[\w)\]])\*(?=[\w(])|(?<=[A-Za-z0-9)\]])\*+(?=[A-Za-z0-9(])")
_WORD = re.compile(r"[^\W_]+")
_MATHML = {
    *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mfrac", "msqrt", "mroot", "mstyle", "mpadded"),
    *("msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd", "menclose"),
}
_CLEANER = nh3.Cleaner(
    tags={
        *("p", "br", "hr", "em", "strong", "s", "code", "pre", "blockquote", "ul", "ol", "li", "span"),
        *("h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td", *_MATHML),
    },
    attributes={
        "ol": {"start"},
        "span": {"title"},
        "math": {"display"},
        "mi": {"mathvariant"},
        "mo": {"stretchy", "fence", "form"},
        "mfrac": {"linethickness"},
    },
)


@lru_cache(maxsize=4096)
def render(text: str) -> str | None:
    """Markdown as sanitised HTML, or None if rendering would lose a marker or a table's text."""
    markers: list[str] = _markers().findall(text)
    pieces = _CLEANER.clean(_markdown().render(_markers().sub(_PLACEHOLDER, text))).split(_PLACEHOLDER)
    if len(pieces) != len(markers) + 1:
        return None
    whole = " ".join([*pieces, *markers])
    if "<table" in whole and not set(_WORD.findall(text)) <= set(_WORD.findall(whole)):
        return None  # a table drops the cells that its header has no column for
    marked = (f"<mark>{html.escape(marker)}</mark>{piece}" for marker, piece in zip(markers, pieces[1:], strict=True))
    return pieces[0] + "".join(marked)


@cache
def _markers() -> re.Pattern[str]:
    # Lone surrogates are set aside like markers, because the HTML cleaner fails on them.
    return re.compile(f"{marker_pattern()}|[{_PLACEHOLDER}\\ud800-\\udfff]")


@cache
def _markdown() -> MarkdownIt:
    markdown = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    # Each of these hides some of the text that the model wrote.
    markdown.disable(["link", "image", "autolink", "reference", "entity", "lheading"])
    markdown.use(dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False, double_inline=True)
    markdown.use(texmath_plugin, delimiters="brackets")
    markdown.inline.ruler.before("escape", "loose_maths", _loose_maths)
    markdown.inline.ruler.before("emphasis", "not_emphasis", _not_emphasis)
    for rule in ("math_inline", "math_inline_double", "math_block", "math_block_eqno"):
        markdown.add_render_rule(rule, _maths)
    return markdown


def _not_emphasis(state: StateInline, silent: bool) -> bool:
    """An inline rule that keeps underscores, and stars between words or digits, as plain text.

    Read as emphasis, 2*3*4 would show as 234, and __init__ as init.
    """
    found = _NOT_EMPHASIS.match(state.src, state.pos, state.posMax)
    if found and not silent:
        state.pending += found[0]
    state.pos = found.end() if found else state.pos
    return bool(found)


def _loose_maths(state: StateInline, silent: bool) -> bool:
    found = _LOOSE_MATHS.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not silent:
        token = state.push("math_inline" if found["inline"] else "math_inline_double", "math", 0)
        token.content = found["inline"] or found["display"]
    state.pos = found.end()
    return True


def _maths(_renderer: Any, tokens: Sequence[Token], index: int, _options: Any, _env: Any) -> str:
    token = tokens[index]
    source = html.escape(token.content.strip())
    label = html.escape(f" ({token.info})") if token.type == "math_block_eqno" else ""
    if token.markup == "$" and token.content.endswith(("/", ":")):
        return f"${source}$"  # two shell variables, as in $HOME/$USER
    if _PLACEHOLDER in source or "<" in re.sub(r"<(?![a-zA-Z/!?])", "", token.content):
        return f"<code>{source}</code>{label}"  # the converter would pass a tag through, and the cleaner drop it
    try:
        mathml = convert(token.content, display="inline" if token.type == "math_inline" else "block")
    except Exception:  # the converter has no common base class for its errors
        return f"<code>{source}</code>{label}"
    return f'<span title="{source}">{mathml}</span>{label}'
