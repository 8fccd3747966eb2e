"""Writes the tables in docs/formats.md and docs/calls.md from the data: python -m tests.support.format_table"""

from playground.parsing.calls.syntax import call_syntaxes
from playground.parsing.calls.write import write_calls
from playground.parsing.registry import builtin_formats
from tests.support.cases import ROOT

PAGE = ROOT / "docs" / "formats.md"
CALLS_PAGE = ROOT / "docs" / "calls.md"
_CALL_HEADINGS = ["Syntax", "A call, with spaces for newlines", "Formats", "vLLM", "SGLang"]
_BEGIN, _END = "<!-- generated table -->\n", "<!-- end of generated table -->"
_HEADINGS = ["Parser", "For", "Markers", "A call in reasoning", "Start", "Switch", "vLLM", "SGLang"]
_IN_REASONING = {"ends": "ends", "ends_unless_mentioned": "ends, unless mentioned", "interrupts": "interrupts"}


def _code(markers, between=" "):
    return between.join(f"`{marker}`" for marker in markers if marker)


def _call_in_reasoning(format):
    """Names the opener only where the format's calls differ among themselves."""
    acting = [tool for tool in format.tools if tool.in_reasoning != "text"]
    if len(acting) == len(format.tools) == 1:
        return _IN_REASONING[acting[0].in_reasoning]
    return ", ".join(f"`{tool.opener}` {_IN_REASONING[tool.in_reasoning]}" for tool in acting)


def _cells(format):
    markers = _code([*format.reasoning_markers, *format.answer_openers, *format.wrappers])
    switch = format.switch
    return [
        f"`{format.name}`",
        format.description.replace("<", "&lt;") + (" **Known faulty.**" if format.known_fault else ""),
        markers,
        _call_in_reasoning(format),
        "header" if format.messages else "always" if format.always_thinks else format.start if markers else "",
        f"{_code(switch.keywords, ' or ')}, {'on' if switch.default else 'off'}" if switch else "",
        _code(format.vllm, ", "),
        _code(format.sglang, ", "),
    ]


def _call_rows():
    """A call that several syntaxes write alike is spelled out once."""
    first_to_write = {}
    for syntax in call_syntaxes():
        written = write_calls(syntax, [("f", {"a": "x"})]).replace("\n", " ")
        first = first_to_write.setdefault(written, syntax.name)
        example = f"`{written}`" if first == syntax.name else f"As `{first}`"
        names = (_code(names, ", ") for names in (syntax.formats, syntax.vllm, syntax.sglang))
        yield [f"`{syntax.name}`", example, *names]


def page_with_current_table(page=PAGE):
    if page == PAGE:
        headings = _HEADINGS
        cells = map(_cells, builtin_formats())
    else:
        headings = _CALL_HEADINGS
        cells = _call_rows()
    rows = [headings, ["---"] * len(headings), *cells]
    table = "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in rows)
    before, _, rest = page.read_text(encoding="utf-8").partition(_BEGIN)
    return before + _BEGIN + table + rest[rest.index(_END) :]


if __name__ == "__main__":
    for page in PAGE, CALLS_PAGE:
        page.write_text(page_with_current_table(page), encoding="utf-8")
