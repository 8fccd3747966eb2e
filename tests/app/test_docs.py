import re
from dataclasses import fields

import pytest

from playground import limits
from playground.trace import Token, Trace
from tests.support.cases import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_and_its_own_assertions_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[name], {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_table_of_limits_is_current():
    rows = re.findall(r"\| ([\d,]+)( [KM]iB)? \| `(\w+)` \|", (ROOT / "docs" / "limits.md").read_text())
    units = {"": 1, " KiB": 1024, " MiB": limits.MIB}
    stated = {name: int(number.replace(",", "")) * units[unit] for number, unit, name in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper() and name != "MIB"}


def test_every_field_of_a_trace_file_is_described():
    page = (ROOT / "docs" / "trace-file.md").read_text()
    assert [field.name for field in (*fields(Trace), *fields(Token)) if f"`{field.name}`" not in page] == []
