import re
from dataclasses import fields

import pytest

from playground import limits
from playground.trace import Token
from playground.trace.entry import TraceEntry
from tests.support.cases import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in PAGES
    if page.parent.name != "guides"  # their code needs a model, and has tests of its own
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_and_its_own_assertions_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[name], {})


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)


def links(page):
    """Each is a path, and an anchor that may be empty."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    broken = [(path, at) for path, at in links(page) if not path.exists() or (at and at not in anchors(path))]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) - {path for path, _ in links(PAGES[0])} == set()


def test_the_table_of_limits_is_current():
    rows = re.findall(r"\| ([\d,]+)( [KM]iB)? \| `(\w+)` \|", (ROOT / "docs" / "limits.md").read_text())
    units = {"": 1, " KiB": 1024, " MiB": limits.MIB}
    stated = {name: int(number.replace(",", "")) * units[unit] for number, unit, name in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper() and name != "MIB"}


def test_every_field_of_a_trace_file_is_described():
    page = (ROOT / "docs" / "trace-file.md").read_text()
    assert [field.name for field in (*fields(TraceEntry), *fields(Token)) if f"`{field.name}`" not in page] == []
