"""The table of many responses, driven as the page drives it."""

import gzip
import json
import threading
import time
from contextlib import contextmanager

import pytest

from playground import diagnose, limits, parse, read_traces
from playground.analysis.table.rows import Reading
from playground.service.actions import Actions
from playground.service.backend import Backend
from playground.service.forms import PasteForm
from playground.service.options import Options
from playground.service.paste import change_details, open_paste, totals_of_paste
from playground.service.visitor.visitor import Visitor
from playground.sources.datasets import dataset
from tests.support.cases import ROOT
from tests.support.datasets import LAYOUTS, logged, prose, saved
from tests.support.examples import short_example
from tests.support.mock_hub import mock_hub
from tests.support.protocols import PROTOCOLS, Said
from tests.support.responses import chat, chunk, jsonl, sse
from tests.support.vocabularies import encode, tokenizer_folder

ROWS = [logged(number) for number in range(1, 121)]
RAW = jsonl(*({"problem": "?", "generations": [text]} for text in ["<think>a b</think>c", "[[d]]e <think>", "f"]))


class Page:
    def __init__(self, **options):
        self.backend, self.visitor = Backend(Options(**options)), Visitor()
        self.visitor.show(short_example())

    def open(self, text="", **fields):
        open_paste(self.backend.policy, self.visitor, PasteForm(text=text, **{k: str(v) for k, v in fields.items()}))
        return self

    def set(self, **fields):
        change_details(self.backend.policy, self.visitor, PasteForm(**fields))

    def do(self, action, **details):
        return Actions(self.visitor, self.backend).perform(action, details)

    def ask(self, action, **details):
        return self.do(action, table=self.shown["table"]["id"], **details)

    @property
    def shown(self):
        return self.visitor.since(None, 0)["patches"][0]["values"]

    @property
    def lanes(self):
        return [lane["name"] for lane in self.shown["lanes"]]

    def table(self, **query):
        """Once its reading has ended."""
        while (page := self.ask("table_page", query=query))["status"] == "reading":
            time.sleep(0.005)
        return page

    def column(self, name, **query):
        return [row[name] for row in self.table(**query)["rows"]]

    def download(self, **query):
        self.table()
        parts = (self.ask("download_rows", query=query, part=part)["text"] for part in range(1_000))
        return "".join(iter(parts.__next__, None))


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """So that a few rows make many batches. One core, since a worker process is slow to start."""
    monkeypatch.setattr(dataset, "_BATCH_LINES", 7)
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_of_any_layout_is_totalled_and_its_filtered_rows_download(layout, tmp_path):
    page = Page().open(file=saved(tmp_path, layout, ROWS))
    table = page.table()
    assert (table["name"], table["status"], table["total"], page.shown["opened"]) == (layout, "complete", 120, layout)
    assert table["totals"] == {"sound": 96, "faulty": 24, "warning:unclosed-reasoning": 24}
    assert [*map(json.loads, page.download(mark="sound").splitlines())] == [r for n, r in enumerate(ROWS, 1) if n % 5]


def test_the_responses_in_one_document_are_a_table_and_the_choices_of_one_are_not():
    calls = [{"request": {"messages": [{"role": "user", "content": "Why?"}]}, "response": row} for row in ROWS[:5]]
    page = Page().open(json.dumps({"calls": calls}, indent=2))
    assert [marks[0] for marks in page.column("marks")] == ["sound"] * 4 + ["faulty"]
    assert page.shown["prompt"]["question"] == "Why?"
    assert [trace.ending.finish_reason for trace in read_traces(page.download(mark="faulty"))] == ["length"]
    page.open(json.dumps({"choices": [{"text": "a"}, {"text": "b"}]}))
    assert page.shown["table"] is None and len(page.shown["members"]) == 2


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_log_in_any_protocol_has_a_row_for_each_response_and_downloads_them_whole(name, streamed):
    protocol = PROTOCOLS[name]
    said = [Said(prose(40 + 900 * (number == 0), number), f"Answer {number}.") for number in range(12)]
    written = (protocol.framed(*protocol.stream(each)) if streamed else jsonl(protocol.whole(each)) for each in said)
    page = Page().open("\n".join(written))
    assert page.column("reasoning") == [len(each.reasoning) for each in said]
    assert page.table()["totals"]["sound"] == 12
    kept = [parse(trace) for trace in read_traces(page.download(search="Answer 1"))]
    assert [(split.reasoning, split.answer) for split in kept] == [said[number][:2] for number in (1, 10, 11)]


def test_a_request_on_a_line_of_its_own_stays_with_its_response():
    pairs = [({"model": "m", "messages": [{"role": "user", "content": f"Ask {n}?"}]}, ROWS[n]) for n in range(40)]
    page = Page().open(jsonl(*(record for pair in pairs for record in pair)))
    assert [excerpt[2].split(" · ")[0] for excerpt in page.column("excerpt")] == [f"Ask {n}?" for n in range(40)]
    assert page.download(search="Ask 7?") == jsonl(*pairs[7])


def test_a_row_says_what_its_trace_does():
    page = Page().open(jsonl(*ROWS))
    row = page.table(page=1)["rows"][9]
    page.ask("open_row", row=row["id"])
    reasoning = ROWS[59]["choices"][0]["message"]["reasoning"]
    facts = [row[name] for name in ("line", "reasoning", "answer", "finish_reason", "model")]
    assert facts == [60, len(reasoning), 0, "length", "deepseek-ai/DeepSeek-R1"]
    assert row["marks"] == ["faulty", "warning:unclosed-reasoning"]
    assert (page.shown["heading"]["title"], page.shown["table"]["selected"]) == ("line 60", row["id"])
    assert page.visitor.screen.trace.server.reasoning == reasoning
    assert page.shown["findings"][0]["code"] == "unclosed-reasoning"


def test_filters_and_sorting_work_together_and_outlast_a_reload():
    page = Page().open(jsonl(*ROWS))
    lengths = {number: len(row["choices"][0]["message"]["reasoning"]) for number, row in enumerate(ROWS, 1)}
    wanted = [number for number in lengths if number % 5 and str(number).startswith("1") and lengths[number] >= 50]
    query = {"mark": "sound", "search": "ANSWER 1", "lengths": [50, None], "sort": "reasoning", "descending": True}
    assert page.column("line", **query) == sorted(wanted, key=lambda number: -lengths[number])
    again = page.ask("table_page")
    assert (again["query"]["search"], again["count"]) == ("ANSWER 1", len(wanted))
    assert again["rows"][0]["excerpt"][1] == "Answer 1"
    assert page.column("line", page=9) == list(range(101, 121))  # the last page


def test_the_histogram_counts_each_row_in_the_bin_that_filters_to_it():
    page = Page().open(jsonl(*ROWS, logged(121, 90_000)))
    width, bins, is_open_ended = page.table()["histogram"].values()
    assert (width, is_open_ended, [sum(counts) for counts in zip(*bins, strict=True)]) == (5, True, [121, 24])
    for number, (rows, warned) in enumerate(bins):
        lengths = [number * width, (number + 1) * width if number < len(bins) - 1 else None]
        assert [page.table(lengths=lengths, mark=mark)["count"] for mark in ("", "faulty")] == [rows, warned]


@pytest.mark.parametrize(
    ("search", "lines"), [("ÉTÉ", [1]), ("思考", [2]), ("%", [3]), ("' OR 1", []), ("choices", [])]
)
def test_search_finds_the_text_in_any_case_and_script_and_nothing_else(search, lines):
    log = jsonl(*(chat({"content": text}) for text in ["un été", "思考", "5% \ud83d"]))
    assert Page().open(log).column("line", search=search) == lines


def test_a_damaged_line_is_one_marked_row_and_is_left_out_of_a_clean_download(tmp_path):
    stream = sse(chunk({"role": "assistant", "content": "a"}), chunk({"content": "b"}, "stop"))
    mixed = jsonl({"problem": "?", "generations": ["<think>a</think>b", "<think>cut"]})
    cut = json.dumps(ROWS[1])[:-60]
    (tmp_path / "log").write_bytes(jsonl(ROWS[0], cut).encode() + b"\xff\n" + f"{stream}{mixed}".encode())
    page = Page().open(file=tmp_path / "log")
    states = [(row["line"], row["marks"][0]) for row in page.table()["rows"]]
    assert states == [(1, "sound"), (2, "damaged"), (3, "damaged"), (4, "sound"), (10, "sound"), (10, "faulty")]
    assert page.ask("row_text", row=1) == cut and "UTF-8" in page.column("fault")[2]
    assert page.download(mark="sound") == jsonl(ROWS[0]) + stream.replace("\n\n", "\n")
    assert page.download(mark="faulty") == mixed


def test_the_lead_lane_and_the_table_keep_to_one_parser(tmp_path):
    page = Page().open(RAW + RAW)
    page.do("choose", parsers=[*page.lanes, "none"])
    assert (page.shown["table"]["parser"], page.shown["table"]["edition"]) == (None, 0)
    page.do("choose", parsers=["none", "qwen3"])
    assert (page.shown["table"]["parser"], page.column("reasoning")) == ("none", [0] * 6)
    page.do("new_format", text=json.dumps({"name": "mine", "openers": ["[["], "closers": ["]]"]}))
    page.ask("read_table_with", parser="mine")
    assert (page.lanes[0], page.column("reasoning")[:3]) == ("mine", [0, 1, 0])
    edited = json.dumps({"name": "mine", "openers": ["[["], "closers": ["e"]})
    page.do("type_format", text=edited, edition=page.shown["editor"]["edition"])
    assert page.column("reasoning")[:3] == [0, 3, 0]
    page.ask("open_row", row=1)
    assert page.lanes[0] == "mine"
    page.ask("read_table_with", parser=None)
    assert page.column("reasoning")[0] == 3 and page.lanes[0] != "mine" and "mine" in page.lanes


def test_the_tokenizer_and_the_thinking_switch_apply_to_every_row_and_keep_the_open_one():
    page = Page().open(RAW + jsonl(ROWS[0]))
    page.ask("read_table_with", parser="qwen3")
    page.table()
    page.ask("open_row", row=2)
    page.set(thinking=False)
    assert (page.column("answer")[2], page.shown["heading"]["title"]) == (1, "line 3")
    page.set(thinking=True, tokenizer=str(tokenizer_folder("qwen3")))
    sent = len(encode("qwen3", ROWS[0]["choices"][0]["message"]["reasoning"]))
    assert [page.column("reasoning")[row] for row in (0, 2, 3)] == [2, 1, sent]
    assert (page.table()["lengthUnit"], page.shown["unit"]) == ("token", "token")


def test_a_parser_or_tokenizer_that_is_refused_leaves_the_table_as_it_was(tmp_path):
    page = Page().open(jsonl(*ROWS))
    before = page.table(), page.shown["table"]
    for refused in (lambda: page.ask("read_table_with", parser="qwen"), lambda: page.set(tokenizer=str(tmp_path))):
        with pytest.raises(ValueError):
            refused()
        assert (page.table(), page.shown["table"]) == before


@contextmanager
def held_after_the_first_batch(monkeypatch):
    go, rows = threading.Event(), Reading.rows
    monkeypatch.setattr(Reading, "rows", lambda self, batch: (batch.first == 1 or go.wait()) and rows(self, batch))
    try:
        yield
    finally:
        go.set()


def test_rows_show_before_the_end_and_reading_can_stop_and_go_on(monkeypatch):
    with held_after_the_first_batch(monkeypatch):
        page = Page().open(jsonl(*ROWS))
        early = page.ask("table_page", query={"search": "answer"})
        assert (early["status"], early["rows"][0]["line"]) == ("reading", 1)
        page.ask("keep_reading", wanted=False)
    stopped = page.table()
    assert stopped["status"] == "stopped" and early["total"] < stopped["total"] < 120
    for parser in ("qwen3", "deepseek_r1"):
        page.ask("read_table_with", parser=parser)
    assert (page.table()["status"], page.table()["total"]) == ("stopped", stopped["total"])
    page.ask("keep_reading", wanted=True)
    assert (page.table()["status"], page.table(search="answer")["count"]) == ("complete", 96)


def test_another_trace_closes_the_table_and_ends_its_reading(monkeypatch):
    with held_after_the_first_batch(monkeypatch):
        page = Page().open(jsonl(*ROWS))
        table = page.visitor.table
        page.open("<think>a</think>b")
    assert (page.shown.get("table"), page.do("table_page", table=table.id)) == (None, None)
    with pytest.raises(ValueError, match="no longer open"):
        page.do("open_row", table=table.id, row=0)
    while table.page(None)["status"] == "reading":
        time.sleep(0.005)
    assert table.page(None)["total"] < 120


def test_a_source_that_fails_half_way_keeps_its_rows_and_says_why(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(jsonl(*(logged(n, 2_000) for n in range(120))).encode())[:-900])
    table = Page().open(file=tmp_path / "log.gz").table()
    assert table["status"] == "stopped" and 100 < table["total"] < 120 and "cut-off gzip" in table["failure"]


def test_a_hub_dataset_is_fetched_once_whatever_reads_it(tmp_path):
    (tmp_path / "set").mkdir()
    path = saved(tmp_path / "set", "rows.parquet", ROWS)
    with mock_hub(tmp_path / "cache") as hub:
        hub.datasets["some/log"] = (path.parent, None)
        page = Page().open(dataset="some/log")
        assert (page.table()["total"], page.shown["opened"]) == (120, "some/log")
        hub.requests.clear()
        page.set(thinking=True)
        page.table()
        page.ask("open_row", row=119)
        warned = [trace for trace in read_traces(page.download(mark="faulty")) if diagnose(trace)]
        assert (len(warned), hub.requests) == (24, [])


def test_in_public_mode_nothing_is_fetched_unpacked_or_read_by_path(tmp_path):
    page = Page(force_public=True)
    with mock_hub(tmp_path / "cache") as hub:
        with pytest.raises(ValueError, match="public, so it opens no dataset"):
            page.open(dataset="some/log")
        for text in ("some/log", "hf://datasets/some/log", str(saved(tmp_path, "rows.jsonl", ROWS))):
            assert page.open(text).visitor.screen.trace.text == text
        for layout in ("rows.parquet", "rows.jsonl.gz"):
            with pytest.raises(ValueError, match="public, so it unpacks no"):
                page.open(file=saved(tmp_path, layout, ROWS))
        page.open(jsonl(*ROWS))
        with pytest.raises(ValueError, match="cannot be a path"):
            page.ask("read_table_with", parser=str(tmp_path / "format.json"))
        with pytest.raises(ValueError, match="offers only these models"):
            page.set(tokenizer="some/model")
        assert hub.requests == []


def test_a_public_table_keeps_its_first_rows_and_marks_one_that_is_too_long(monkeypatch):
    monkeypatch.setattr(limits, "PUBLIC_TABLE_ROWS", 30)
    monkeypatch.setattr(limits, "PUBLIC_OUTPUT_CHARACTERS", 1_000)
    table = Page(force_public=True).open(jsonl(ROWS[0], logged(2, 1_001), *ROWS)).table()
    assert (table["total"], table["status"]) == (30, "stopped") and "limit of 30 rows" in table["failure"]
    assert "limit of 1,000 characters" in table["rows"][1]["fault"]


@pytest.mark.parametrize("query", [{"sort": "id; DROP TABLE rows"}, {"page": -1}, {"lengths": [0, 2**70]}])
def test_a_query_of_another_shape_is_refused(query):
    with pytest.raises(ValueError, match="Bad request"):
        Page().open(jsonl(*ROWS[:3])).ask("table_page", query=query)


def test_a_tokenizer_says_that_it_loads_and_keeps_the_chunk_edges():
    page = Page().open(sse(*(chunk({"content": text}) for text in ["<thi", "nk>Hm", "</think>", "Four."])))
    updates = list(page.visitor.updates_during(lambda: page.set(tokenizer=str(tokenizer_folder("qwen3")))))
    told = [patch["values"].get("progress") for update in updates for patch in update["patches"]]
    assert "Loading the tokenizer of qwen3" in [progress["text"] for progress in told if progress]
    assert (page.shown["progress"], page.shown["unit"]) == (None, "token")
    assert page.visitor.screen.data.lists["chunkEdges"] == [4, 9, 17]


def test_a_sound_line_that_holds_a_failed_exchange_is_not_called_damaged(tmp_path):
    def row(status, body):
        return {"route": "/v1/chat/completions", "request": {}, "response": {"status_code": status, "body": body}}

    rows = [ROWS[0], row(500, {"error": {"message": "Out of memory."}}), row(502, "Bad Gateway"), '{"choi']
    (tmp_path / "log.jsonl").write_text(jsonl(*rows))
    page = Page().open(file=tmp_path / "log.jsonl")
    assert [row["marks"][0] for row in page.table()["rows"]] == ["sound", "failed", "failed", "damaged"]
    assert "Out of memory." in page.column("fault")[1]


def test_only_sound_rows_are_downloaded_as_sound():
    lines = (ROOT / "tests" / "cases" / "ends.jsonl").read_text(encoding="utf-8").splitlines(keepends=True)
    page = Page().open("".join(lines))
    assert page.table()["totals"] == {"sound": 2, "faulty": 5, "unknown": 1, "warning:cut-off": 5}
    assert page.download(mark="sound") == lines[0] + lines[-1]
    assert [row["doubt"] for row in page.table(mark="unknown")["rows"]] == [
        "No warnings, but this is only part of the output."
    ]


def test_the_route_takes_an_output_column():
    rows = jsonl(*[{"question": "?", "answer": "4", "raw_response": "<think>Hm"}] * 2)
    policy = Backend(Options()).policy
    assert totals_of_paste(policy, rows, Reading())["output_columns"] == ["raw_response"]
    assert totals_of_paste(policy, rows, Reading(), "answer")["responses_with_warnings"] == 0
    assert policy.read(rows, None, None, "answer").text == "4"
