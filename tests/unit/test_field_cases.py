"""Constructed, model-labelled inputs in the shapes that public reports have, pasted with no option."""

from playground import diagnose, parse, read_trace
from tests.support.cases import each_case, load_cases


@each_case(load_cases("field.jsonl"))
def test_a_report_gives_its_split_and_its_cause(case):
    trace = read_trace(case["text"])
    split, findings = parse(trace), diagnose(trace)
    got = {"reasoning": split.reasoning, "answer": split.answer, "calls": len(split.tool_calls)}
    assert got == {key: case.get(key, value) for key, value in got.items()}

    codes = {finding.code for finding in findings}
    warnings = {finding.code for finding in findings if finding.severity == "warning"}
    if "warnings" in case:  # one of these, or with none listed, no warning at all
        assert warnings & set(case["warnings"]) if case["warnings"] else not warnings
    assert codes.isdisjoint(case.get("never", ())) and codes.issuperset(case.get("any_severity", ()))
