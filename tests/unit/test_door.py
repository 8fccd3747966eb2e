"""`open_input`: what it says that an input holds, and the layouts that only it knows."""

import gzip
import io
import json
import random
import warnings
import zipfile

import pytest

from playground import diagnose, parse, read_trace, read_traces
from playground.analysis.table.rows import Reading
from playground.sources.datasets import dataset
from playground.sources.door import Pipe, open_input
from tests.support.cases import ROOT
from tests.support.datasets import LAYOUTS, logged, saved, write_csv
from tests.support.responses import chat, chunk, closing_chunk, jsonl, sse

RAW = '<think>\nHm, "é";\tso.\n</think>\n\nFour.'
TEMPLATE = "{%- for message in messages %}\n{{ message.content }}\n{%- endfor %}\n<think>\n"
CASES = ROOT / "tests" / "cases"


def panes(traces):
    return [(split.reasoning, split.answer) for split in map(parse, traces)]


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        (RAW, "document"),
        (json.dumps(chat({"content": RAW}), indent=2), "document"),
        ("question,response\n2+2?,4\n3+3?,6\n", "document"),  # a model may answer with a table
        (jsonl(logged(1), logged(2)), "rows"),
        (TEMPLATE, "template"),
        ('{"name": "my-app", "extends": "./base.json", "compilerOptions": {}}', "document"),
        ('{"name": "mine", "openers": ["[["], "closers": ["]]"]}', "format"),
        (json.dumps({"name": "run 1", "messages": [{"role": "user", "content": "?"}]}), "document"),
    ],
)
def test_a_paste_a_file_a_pipe_and_a_gzip_hold_the_same(text, holds, tmp_path):
    (tmp_path / "plain").write_text(text, "utf-16")
    for source in (text, tmp_path / "plain", Pipe(io.BytesIO(text.encode()))):
        assert open_input(source).holds == holds
    (tmp_path / "packed").write_bytes(gzip.compress(text.encode()))
    assert open_input(tmp_path / "packed").text == text


@pytest.mark.parametrize("layout", LAYOUTS)
def test_read_trace_takes_any_layout_of_a_dataset(layout, tmp_path):
    path = saved(tmp_path, layout, [{"problem": "?", "generation": f"{RAW} {number}"} for number in range(3)])
    assert [parse(trace).answer for trace in read_trace(path).family] == ["Four. 0", "Four. 1", "Four. 2"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("text", [RAW, "So it is\n</think>\n4"])
def test_one_row_of_many_generations_is_a_table(text, indent):
    row = json.dumps({"problem": "?", "generations": [text] * 256}, indent=indent)
    assert open_input(row).holds == "rows"
    assert [trace.text for trace in read_trace(row).family] == [text] * 256


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("above", ["", "Run of 2 January\n\n", "sep=;\n"])
def test_a_csv_file_as_a_spreadsheet_saves_it(delimiter, above, tmp_path):
    write_csv(path := tmp_path / "rows.csv", [{"": 0, "Question": "?", "Response": RAW}] * 2, delimiter)
    path.write_text(above + path.read_text() + delimiter * 2 + "\n", "utf-8-sig", newline="\r\n")
    assert [(trace.title, trace.text) for trace in read_traces(path)] == [("row 1", RAW), ("row 2", RAW)]


def test_a_damaged_row_of_a_csv_spoils_no_other():
    text = 'question,response\na,<think>b</think>c\nd,e,f\ng,<think>h</think>i\nj,"<think>cut'
    with pytest.warns(UserWarning) as said:
        assert panes(read_traces(text)) == [("b", "c"), ("h", "i")]
    assert ["3 cells" in str(said[0].message), "cut off" in str(said[1].message)] == [True, True]


def test_a_chat_template_is_not_judged_as_an_output():
    assert [finding.code for finding in diagnose(read_trace(TEMPLATE))] == ["unread-input"]


def test_an_archive_that_is_not_read_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "rows.xlsx", "w") as archive:
        archive.writestr("sheet", "")
    with pytest.raises(ValueError, match="zip archive or a workbook"):
        read_trace(tmp_path / "rows.xlsx")


def test_a_damaged_line_reaches_no_terminal(tmp_path):
    path = saved(tmp_path, "rows.jsonl", [logged(1), "\x1b[2Joops", {"error": {"message": "\x1b[31mNo."}}, logged(2)])
    with pytest.warns(UserWarning) as said:
        assert len(list(read_traces(path))) == 2
    printed = [warnings.formatwarning(each.message, each.category, each.filename, each.lineno) for each in said]
    assert len(printed) == 2 and "\x1b" not in "".join(printed)


def test_flat_rows_keep_their_calls():
    *_, sound, broken = read_traces(CASES / "flat.jsonl")
    assert [(call.name, call.arguments) for call in parse(sound).calls] == [("f", {"a": 1})]
    assert [finding.code for finding in diagnose(sound) if finding.severity == "warning"] == []
    assert diagnose(broken)[0].code == "malformed-call"


def test_interleaved_streams_are_read_apart_under_their_own_lines():
    traces = list(read_traces(CASES / "inter.jsonl"))
    assert panes(traces) == [(f"r{number}", f"A{number}") for number in (1, 2, 3, 4)]
    assert [trace.title for trace in traces] == ["line 1", "line 2", "line 9", "line 10"]
    assert panes(read_trace((CASES / "inter.jsonl").read_text()).family) == panes(traces)


@pytest.mark.parametrize("seed", range(6))
def test_streams_in_any_interleaving_give_their_own_rows(seed, monkeypatch):
    monkeypatch.setattr(dataset, "_BATCH_LINES", 7)
    chance = random.Random(seed)
    streams = {}
    for number in range(12):
        name = {"id": f"chatcmpl-{number}"}
        deltas = [{"role": "assistant"}, *[{"reasoning": "r"}] * (number + 1), {"content": f"A{number}"}]
        ending = [chunk({}, "stop", **name), closing_chunk(usage={}, **name)] if number % 5 else []
        streams[number] = [*(chunk(delta, **name) for delta in deltas), *ending]
    streams[12] = [chat({"reasoning": "r" * 13, "content": "A12"}, id="chatcmpl-12")]
    events = []
    while streams:
        number = chance.choice(list(streams)[:4])
        events.append(streams[number].pop(0))
        if not streams[number]:
            del streams[number]
    log = [jsonl(*events), sse(*events), "".join(f"12:00:00 INFO {event!r}\n" for event in events)][seed % 3]
    assert sorted(panes(read_traces(log))) == [("r" * (number + 1), f"A{number}") for number in range(13)]
    for batch in open_input(log).rows.batches():
        for row in Reading().rows(batch):  # a download takes these lines
            own = "\n".join(batch.lines[row.start - batch.first : row.end - batch.first])
            assert len(read_trace(own).family) == 1


@pytest.mark.parametrize("frame", ["```json\n{}\n```\n", "// exported today\n{}"])
@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_below_a_fence_or_a_comment_is_a_table(frame, indent):
    rows = json.dumps([{"problem": "?", "generation": RAW}] * 2, indent=indent)
    assert [trace.text for trace in read_traces(frame.format(rows))] == [RAW] * 2


def test_lines_in_a_fence_keep_their_numbers_unless_a_report_goes_on_below():
    row = json.dumps({"problem": "?", "generation": RAW})
    fenced = f"```jsonl\n{row}\n{row}\n```\n"
    assert [line for line, _ in open_input(fenced).rows.responses()] == [2, 3]
    assert open_input(f"{fenced}\nWhy is that?").rows is None
