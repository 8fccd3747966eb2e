import json
from itertools import count, islice
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground import limits, read_trace
from playground.sources.datasets import dataset
from playground.sources.datasets.dataset import Dataset
from playground.sources.datasets.log import read_log
from playground.sources.door import open_input
from tests.support.cases import each_case, load_cases
from tests.support.responses import chat, chunk, closing_chunk, jsonl, sse

OLLAMA = [{"response": "a", "done": False}, {"response": "b", "done": True}]
LOG = jsonl(
    chat({"content": "one"}),
    '{"id": "chatcmpl-2", "choices": [{"index": 0,',
    "",
    {"custom_id": "3", "response": {"status_code": 200, "body": chat({"content": "two"})}, "error": None},
    {"custom_id": "4", "response": None, "error": {"message": "Expired."}},
    "not JSON",
    *OLLAMA,
    {"request": {"messages": []}, "response": chat({"content": "three"})},
)


def texts(lines):
    return [(line, None if isinstance(item, ValueError) else item.text) for line, _, item, *_ in read_log(lines)]


def log_lines(path):
    return open_input(path).rows.lines


def test_each_response_and_bad_line_comes_with_its_number():
    assert texts(LOG.splitlines()) == [(1, "one"), (2, None), (4, "two"), (5, None), (6, None), (7, "ab"), (9, "three")]


def test_a_pasted_log_is_a_family_that_saves_whole(tmp_path):
    trace = read_trace(LOG)
    titled = [(member.title, member.text) for member in trace.family]
    assert titled == [("line 1", "one"), ("line 4", "two"), ("line 7", "ab"), ("line 9", "three")]
    assert "3 bad lines" in trace.note
    trace.save(tmp_path / "log.json")
    assert read_trace(tmp_path / "log.json").family == trace.family


def test_a_stream_that_was_logged_twice_is_two_responses():
    stream = sse(chunk({"content": "a"}), chunk({"content": "b"}, "stop"))
    assert texts((stream * 2).splitlines()) == [(1, "ab"), (7, "ab")]


def test_a_log_is_read_lazily():
    endless = (json.dumps(chat({"content": str(number)})) for number in count())
    assert [entry.item.text for entry in islice(read_log(endless), 3)] == ["0", "1", "2"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_log_file_in_any_encoding(encoding, tmp_path):
    (tmp_path / "log").write_bytes(LOG.replace('"one', '"é\u2028').replace("\n", "\r\n").encode(encoding))
    assert texts(log_lines(tmp_path / "log")) == [(1, "é\u2028"), *texts(LOG.splitlines())[1:]]


def test_a_line_that_is_too_long_or_no_text_spoils_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PASTE_CHARACTERS", 500)
    latin = jsonl(chat({"content": "cafe"})).replace("cafe", "café").encode("latin-1")
    (tmp_path / "log").write_bytes(jsonl(chat({"content": "x" * 2000})).encode() + latin + LOG.encode())
    assert texts(log_lines(tmp_path / "log"))[:3] == [(1, None), (2, None), (3, "one")]


def test_a_missing_log_names_the_cause(tmp_path):
    with pytest.raises(ValueError, match="Cannot read"):
        list(log_lines(tmp_path / "missing"))


@pytest.mark.parametrize(
    "text",
    [
        LOG,
        jsonl(*OLLAMA, *OLLAMA),
        jsonl("{broken", chat({"content": "a"})),
        sse(chunk({"content": "a"}, "stop")) + sse(chunk({"content": "b"}, "stop", id="chatcmpl-2")),
    ],
)
def test_a_log_is_told_from_one_response(text):
    assert open_input(text).holds == "rows"


@each_case(load_cases("pastes.jsonl"))
def test_no_single_paste_is_a_log(case):
    assert open_input(case["text"]).holds == "document"


def test_a_request_above_its_response_is_no_log():
    assert not open_input(jsonl({"model": "m", "messages": [{"role": "user", "content": "?"}]}, chat({}))).rows


PARTS = [
    jsonl(chat({"content": "whole"})),
    jsonl(*OLLAMA),
    sse(*[chunk({"content": "a"})] * 3, chunk({}, "stop"), closing_chunk(usage={"completion_tokens": 4})),
    sse(*(chunk({"content": "b"}, end, {"index": index}, id="2") for end in (None, "stop") for index in (0, 1))),
    jsonl({"question": "?", "generations": ["c", "d"]}),
    "not JSON\n",
    "\n",
]


@given(st.lists(st.sampled_from(PARTS), max_size=12), st.integers(1, 5))
def test_batches_read_apart_as_the_log_does_whole(parts, size):
    lines = "".join(part.replace('"id": "2"', f'"id": "{place}"') for place, part in enumerate(parts)).splitlines()
    with patch.object(dataset, "_BATCH_LINES", size):
        batches = list(Dataset("log", "line", iter(lines)).batches())
    assert [line for batch in batches for line in batch.lines] == lines
    apart = [(batch.first + line - 1, text) for batch in batches for line, text in texts(batch.lines)]
    assert apart == texts(lines)
