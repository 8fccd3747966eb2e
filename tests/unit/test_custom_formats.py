import json

import pytest

from playground import StreamParser, limits, parse
from playground.lanes import read_lane, resolve_parser
from playground.parsing.custom import format_data, format_from_json, format_to_json, is_format_path
from playground.parsing.registry import builtin_formats
from playground.sources.read import read_trace
from tests.support.traces import trace_with

PLAN = {"name": "plan", "openers": ["◁plan▷"], "closers": ["</plan>"]}
OUTPUT = "◁plan▷a</plan>b"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "plan.json").write_text(format_to_json(format_from_json(json.dumps(PLAN))), encoding="utf-8")
    return tmp_path / "plan.json"


def test_the_file_is_versioned_and_holds_no_defaults(path):
    assert json.loads(path.read_bytes()) == {"kind": "reasoning-playground-format", "version": 1} | PLAN


def test_a_copy_of_any_built_in_format_survives_its_file():
    for format in builtin_formats():
        copy = format.model_copy(update={"name": "copy"})
        assert format_data(format_from_json(format_to_json(copy))) == format_data(copy)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_path_names_a_parser(path, encoding):
    path.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    split = parse(OUTPUT, str(path))
    assert (split.parser, split.reasoning, split.answer) == ("plan", "a", "b")
    assert parse(OUTPUT, path) == split
    assert StreamParser(str(path)).feed(OUTPUT).answer == "b"


def test_a_format_travels_in_a_saved_trace(path):
    trace = trace_with(untokenised_text=OUTPUT)
    assert resolve_parser(str(path), trace) == resolve_parser(str(path), trace) == "plan"
    trace.save(path)
    assert read_trace(path).provenance.formats == [PLAN]
    assert parse(read_trace(path), "Plan").reasoning == "a"


def test_extends_starts_from_a_built_in_format():
    format = format_from_json('{"name": "mine", "extends": "qwen3", "start": "silent"}')
    assert (format.closers, format.start, format.vllm) == (("</think>",), "silent", ())


def test_a_trace_whose_format_has_a_built_in_name_says_so():
    lane = read_lane(trace_with(untokenised_text=OUTPUT, formats=[PLAN | {"name": "qwen3"}]), "qwen3")
    assert lane.split.reasoning == "a"
    assert "the trace's own format" in lane.notes[0]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ('{\n"name": }', "line 2, column 9"),
        ("[]", "one JSON object"),
        ("[" * 50_000, "nested too deeply"),
        (" " * (limits.FORMAT_FILE_BYTES + 1), "larger than the limit"),
        ('{"name": "a", "name": "b"}', "'name' is given twice"),
        ({"version": 2}, "version 2, newer"),
        ({"version": "1"}, "version: "),
        ({"kind": "reasoning-playground-trace"}, "not a format file"),
        ({"name": "GPT_OSS"}, "is a built-in parser"),
        ({"name": "native"}, "is a built-in parser"),
        ({"name": "vllm:x"}, "colon"),
        ({"name": "a/b"}, "slash"),
        ({"name": " "}, "name: "),
        ({"name": "a\x1b[2J"}, "name: "),
        ({"closer": "x"}, "closer: "),
        ({"closers": []}, "needs a closer"),
        ({"closers": [""]}, r"closers\.0: "),
        ({"closers": ["x\n"]}, "whitespace"),
        ({"closers": ["◁plan▷"]}, "two meanings"),
        ({"tools": [{"opener": "x", "closer": "x"}]}, "must differ"),
        ({"extends": "qwen33"}, "Did you mean qwen3"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_format_names_its_line_or_field(given, cause):
    with pytest.raises(ValueError, match=cause):
        format_from_json(given if isinstance(given, str) else json.dumps(PLAN | given))


def test_only_a_path_reads_the_disk(tmp_path):
    assert all(map(is_format_path, ["a.json", " A.JSON ", "a/b", "a\\b"]))
    assert not any(is_format_path(format.name) for format in builtin_formats())
    with pytest.raises(ValueError, match="Cannot read"):
        parse("a", str(tmp_path / "absent.json"))
