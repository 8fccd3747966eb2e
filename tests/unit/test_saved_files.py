"""Files of every version open whole in every release, and damaged ones are refused.

The files in tests/cases are constructed, and frozen: a new version gets new files beside them.
"""

import json
from contextlib import suppress
from dataclasses import fields
from functools import reduce
from operator import getitem

import pytest

from playground import diagnose, parse, read_trace
from playground.lanes import format_in_file
from playground.parsing.custom import format_data
from playground.trace import Token
from playground.trace.entry import TraceEntry
from playground.trace.file import VERSION, dump_trace
from playground.trace.server import ServerReply
from playground.trace.trace_set import Link
from tests.support.cases import ROOT
from tests.support.traces import trace_with

CASES = ROOT / "tests" / "cases"
SAVED = (CASES / "trace-v1.json").read_text(encoding="utf-8")


def test_a_version_1_trace_file_opens_whole():
    branch = read_trace(CASES / "trace-v1.json")
    first, _, turn, served, custom = branch.family
    assert (branch.index, branch.parent, branch.fork, turn.parent, turn.fork) == (1, 0, 2, 0, None)
    assert first.output_ids == [151667, 2212, 11162, 104, 254, 151668, 19, 151645]
    assert first.prompt_ids[:2] == served.prompt_ids == [151644, 872]
    assert first.tokens[1].alternatives[1] == (151668, "</think>", 0.25)
    assert [(s.parser, s.reasoning, s.answer, s.content_start) for s in map(parse, branch.family)] == [
        ("qwen3", "Add 🫠", "4", 6),
        ("qwen3", "Add", "{}", 3),
        ("qwen3", "Hm", "", None),
        ("native", "Hm", "Adding.", None),
        ("plan", "Add.", "> Four.", 4),
    ]
    assert [(finding.code, finding.token_start) for finding in diagnose(branch)] == [("thinking-budget", 2)]
    assert [(piece.field, piece.chunk) for piece in served.server.pieces] == [
        ("reasoning", 0),
        ("content", 1),
        ("call", 2),
    ]
    assert custom.output.retokenised
    assert {(trace.provenance.runner, trace.provenance.sample) for trace in branch.family} == {(None, None)}


@pytest.mark.parametrize("name", [f"trace-v{version}.json" for version in range(1, VERSION + 1)])
def test_saving_again_keeps_the_set_its_selection_lanes_and_formats(name, tmp_path):
    read_trace(CASES / name).save(tmp_path / name)
    assert json.loads((tmp_path / name).read_bytes()) == json.loads((CASES / name).read_bytes()) | {"version": VERSION}


def test_a_version_2_trace_file_holds_samples_and_their_runner():
    traces = read_trace(CASES / "trace-v2.json").family
    assert [(trace.provenance.sample, trace.parent, trace.fork, trace.provenance.runner) for trace in traces] == [
        (1, None, None, "CUDA graph"),
        (2, None, None, "CUDA graph"),
        (1, 1, 1, "eager: no GPU"),
        (2, 1, 1, "eager: no GPU"),
    ]


def test_the_lanes_and_formats_of_a_view_go_into_the_file_and_not_into_the_trace():
    trace, mine = read_trace("<a>b</a>c"), {"name": "mine", "openers": ["<a>"], "closers": ["</a>"]}
    before, opened = dump_trace(trace), read_trace(dump_trace(trace, ["mine", "none"], [mine]))
    assert (opened.trace_set.lanes_of(0), parse(opened, "mine").reasoning) == (["mine", "none"], "b")
    assert dump_trace(trace) == before


def test_the_frozen_trace_file_uses_every_field():
    """Earlier releases refuse a field that they do not know, so a new one needs a new version."""
    traces = [
        trace for file in sorted(CASES.glob("trace-v*.json")) for trace in json.loads(file.read_bytes())["traces"]
    ]
    assert set().union(*traces) == {field.name for field in (*fields(TraceEntry), *fields(Link))} | {"lanes"}
    assert set().union(*(trace.get("server", ()) for trace in traces)) == {field.name for field in fields(ServerReply)}
    assert set().union(*traces[0]["tokens"], *traces[1]["tokens"]) == {field.name for field in fields(Token)}


@pytest.mark.parametrize(
    ("name", "output", "split"),
    [
        ("format-v1.json", "a<do>f</do>b<say>c</say><over><last>g", ("ab", "> c", ["f", "g"])),
        (
            "format-v1-messages.json",
            "<aside>a<stop>for:nobody<body>x<from>#out<body>b<from>for:f<body>g",
            ("a", "b", ["g"]),
        ),
    ],
)
def test_a_version_1_format_file_opens_whole(name, output, split):
    read = parse(output, CASES / name)
    assert (read.reasoning, read.answer, read.tool_calls) == split
    written = json.loads((CASES / name).read_text(encoding="utf-8"))
    kept = format_data(format_in_file(str(CASES / name)))
    assert all(kept[field] == written[field] for field in written.keys() - {"kind", "version", "extends"})


def damaged(place, value):
    data = json.loads(SAVED)
    *steps, last = (int(step) if step.isdigit() else step for step in place.split("."))
    reduce(getitem, steps, data)[last] = value
    return json.dumps(data)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("version", True),
        ("version", "1"),
        ("selected", -1),
        ("surprise", 1),
        ("traces.0.surprise", 1),
        ("traces.0.family", []),
        ("traces.0.tokens.0.surprise", 1),
        *(("traces.0.tokens.0.id", value) for value in (-1, 2**32, 10**400, "5", 5.5, True, None)),
        *(("traces.0.tokens.1.probability", value) for value in (-0.1, 1.5, float("nan"), float("inf"), "0.5")),
        ("traces.0.tokens.1.entropy", -1),
        ("traces.0.tokens.1.forced", "yes"),
        ("traces.0.tokens.1.alternatives.0", [-1, "a", 0.5]),
        ("traces.0.tokens.1.alternatives.0", [1, "a", float("nan")]),
        ("traces.0.thinking", 1),
        ("traces.0.sample", 0),
        ("traces.0.stop_reason", True),
        ("traces.0.token_seconds", [0.1]),
        ("traces.0.token_seconds.0", -1),
        ("traces.0.prompt", "Another prompt"),
        ("traces.0.undecoded_ids", [1]),
        ("traces.0.settings.temperature", float("nan")),
        ("traces.0.end_of_turn", ["x" * 100_000]),
        ("traces.0.added_tokens.<think>", -1),
        ("traces.0.formats.0.closers", []),
        ("traces.0.parser", "/elsewhere/format.json"),
        ("traces.0.lanes", ["format.json"]),
        ("traces.1.fork", 9),
        ("traces.1.parent", 1),
        ("traces.1.grammar_start", -1),
        ("traces.3.undecoded_ids", [39]),
        ("traces.3.server.api", "other"),
        ("traces.3.server.chunks.0.token_count", -2),
    ],
    ids=lambda value: f"{value!s:.40}",
)
def test_a_damaged_trace_file_is_refused(place, value):
    with pytest.raises(ValueError, match="trace file is damaged"):
        read_trace(damaged(place, value))


def places(data, place=""):
    """Every field, and the first item of every list but `traces`."""
    for key in data if isinstance(data, dict) else range(len(data))[: None if place == "traces." else 1]:
        yield f"{place}{key}"
        if isinstance(data[key], dict | list):
            yield from places(data[key], f"{place}{key}.")


@pytest.mark.parametrize("value", [None, -1, 10**30, float("nan"), "", [], {"a": [0]}], ids=repr)
def test_any_value_in_any_field_is_read_or_refused(value):
    for place in places(json.loads(SAVED)):
        with suppress(ValueError):
            opened = read_trace(damaged(place, value))
            assert len(opened.family) == 5, place
            trace = opened.family[int(place.split(".")[1])]
            parse(trace)
            diagnose(trace)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_trace_file_cut_anywhere_is_never_taken_for_text(indent):
    text = json.dumps(json.loads(SAVED), indent=indent, ensure_ascii=False)
    assert read_trace(text) == read_trace(SAVED)
    for end in range(50, len(text), len(text) // 100):
        with pytest.raises(ValueError, match=r"cut off|damaged"):
            read_trace(text[:end])


def test_a_trace_saved_between_timing_a_token_and_recording_it_reopens():
    trace = read_trace(SAVED).family[0]
    trace.output.token_seconds.append(0.9)
    assert read_trace(dump_trace(trace)).tokens == trace.tokens


@pytest.mark.parametrize("name", [None, "/", "x" * 300 + "/trace.json"], ids=["none", "root", "too-long"])
def test_saving_to_no_usable_path_names_the_cause(name):
    with pytest.raises(ValueError, match=r"takes a path|Cannot write"):
        read_trace("a").save(name)


def test_a_private_file_stays_private_when_it_is_saved_again(tmp_path):
    (path := tmp_path / "trace.json").touch(0o600)
    read_trace("a").save(path)
    assert (path.stat().st_mode & 0o777, read_trace(path).text) == (0o600, "a")


def test_a_file_that_is_nested_too_deeply_is_refused_though_it_is_sound():
    settings = json.loads('{"a":' * 70 + "1" + "}" * 70)
    with pytest.raises(ValueError, match="nested deeper"):
        read_trace(dump_trace(trace_with(untokenised_text="a", settings=settings)))
