"""`read_traces`: every layout of a file, the columns of datasets, and a mock Hub."""

import gc
import gzip
import json
import tracemalloc
from pathlib import Path

import pytest

from playground import diagnose, limits, parse, read_traces
from playground.sources.door import open_input
from tests.support.datasets import LAYOUTS, logged, prose, saved, write_parquet
from tests.support.mock_hub import TOKEN, mock_hub
from tests.support.responses import chat, chunk, jsonl, sse

RAW, SPLIT = "<think>\nHm, é.\n</think>\n\nFour.", ("Hm, é.", "Four.")
USER = {"role": "user", "content": "2+2?"}


def said(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def splits(source):
    return [(split.reasoning, split.answer) for split in map(parse, read_traces(source))]


ROWS = {
    "messages": {"messages": [USER, said(RAW)]},
    "messages as JSON text": {"messages": json.dumps([USER, said(RAW)])},
    "a field for thinking": {"messages": [USER | {"thinking": None}, said("Four.", thinking="Hm, é.")]},
    "ShareGPT": {"system": "", "conversations": [{"from": "human", "value": "2+2?"}, {"from": "gpt", "value": RAW}]},
    "generations first": {"problem": "2+2?", "solution": "4", "generations": [RAW], "messages": [USER, said("Other")]},
    "a named output": {"input": [USER], "output": RAW, "reasoning": "on"},
    "any column with a marker": {"question": "2+2?", "system_prompt": "Use <think>", "r1_solution_1": RAW},
    "two columns": {"Question": "2+2?", "Complex_CoT": "Hm, é.", "Response": "Four."},
    "two with one prefix": {"problem": "2+2?", "solution": "4", "r1_reasoning": "Hm, é.", "r1_solution": "Four."},
    "a stream as text": {"prompt": "2+2?", "output": sse(chunk({"reasoning": "Hm, é."}), chunk(said("Four."), "stop"))},
    "a response as JSON text": {"prompt": "2+2?", "response": json.dumps(chat(said("Four.", reasoning="Hm, é.")))},
}


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("layout", ["rows.jsonl", "rows.parquet"])
def test_a_healthy_row_of_any_columns_is_split_and_draws_no_warning(name, layout, tmp_path):
    path = saved(tmp_path, layout, [ROWS[name]] * 2)
    assert splits(path) == splits([ROWS[name]] * 2) == [SPLIT] * 2
    for trace in read_traces(path):
        assert trace.request.messages == [USER] and trace.prompt.text is None
        assert [finding for finding in diagnose(trace) if finding.severity == "warning"] == []


def test_each_turn_generation_and_preference_is_a_response():
    log = jsonl(
        {"messages": [USER, said("a"), USER, said(RAW)]},
        {"problem": "?", "generations": [RAW, "<think>So"], "finish_reasons": ["stop", "length"], "model": "m"},
        {"prompt": "?", "chosen": RAW, "rejected": [USER, said("b")]},
        [USER, said("c")],
    )
    assert [
        (trace.title, trace.text, trace.ending.finish_reason, trace.provenance.model) for trace in read_traces(log)
    ] == [
        ("line 1, turn 1", "a", None, None),
        ("line 1, turn 2", RAW, None, None),
        ("line 2, generation 1", RAW, "stop", "m"),
        ("line 2, generation 2", "<think>So", "length", "m"),
        ("line 3, chosen", RAW, None, None),
        ("line 3, rejected", "b", None, None),
        ("line 4", "c", None, None),
    ]


def test_a_row_with_too_many_responses_is_one_damaged_line():
    with pytest.warns(UserWarning, match="line 2 .* limit of 1,024 responses"):
        assert len(splits(jsonl(chat({}), {"generations": ["a"] * (limits.ROW_RESPONSES + 1)}, chat({})))) == 2


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_responses(layout, tmp_path):
    rows = [logged(number, 9_000) for number in range(1, 151)]  # more than one block of text
    messages = [row["choices"][0]["message"] for row in rows]
    assert splits(saved(tmp_path, layout, rows)) == [(each["reasoning"], each["content"] or "") for each in messages]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("damage", ['"Answer 2.', '"Answer 2."}}', "oops"])
def test_a_damaged_item_of_an_array_spoils_no_other(indent, damage):
    text = json.dumps([logged(number) for number in (1, 2, 3, 4)], indent=indent).replace('"Answer 2."', damage)
    with pytest.warns(UserWarning, match="Skipped item 2"):
        titled = [(trace.title, parse(trace).answer) for trace in read_traces(text)]
    assert titled == [("item 1", "Answer 1."), ("item 3", "Answer 3."), ("item 4", "Answer 4.")]


@pytest.mark.parametrize(
    "answer",
    [
        jsonl({"input": "a", "output": "b"}, {"input": "c", "output": "d"}),
        json.dumps([{"reasoning": "a b", "answer": "b"}, {"reasoning": "c d", "answer": "d"}], indent=2),
        json.dumps([USER, said("a"), USER, said("b")]),
        json.dumps(chat({"content": "a"}), indent=2),
    ],
)
def test_a_model_s_rows_a_conversation_and_one_response_are_no_dataset(answer):
    assert open_input(answer).holds == "document"


def test_rows_with_no_reasoning_are_a_dataset_in_a_jsonl_file(tmp_path):
    assert splits(saved(tmp_path, "rows.jsonl", [{"input": "a", "output": "b"}] * 2)) == [("", "b")] * 2


def test_one_response_gives_its_choices():
    assert splits(RAW) == [SPLIT]


@pytest.mark.parametrize("layout", ["rows.jsonl", "array.json", "rows.jsonl.gz", "rows.parquet"])
def test_memory_does_not_grow_with_the_file(layout, tmp_path):
    path = saved(tmp_path, layout, [{"problem": "?", "generations": [f"{n}{RAW}" + "a" * 20_000]} for n in range(300)])
    tracemalloc.start()
    held = []
    for number, _ in enumerate(read_traces(path)):
        if number in (70, 270):
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 1_000_000  # 4 MB were read in between


@pytest.mark.filterwarnings("ignore:Skipped")
def test_what_cannot_be_read_names_the_cause(tmp_path):
    write_parquet(whole := tmp_path / "whole.parquet", [{"image": 0.5, "label": 3}])
    (tmp_path / "cut.parquet").write_bytes(whole.read_bytes()[:-20])
    (tmp_path / "cut.gz").write_bytes(gzip.compress(jsonl(*map(logged, range(9))).encode())[:-20])
    causes = {
        whole: "holds no response .* image, label",
        tmp_path / "cut.parquet": "damaged or cut-off Parquet",
        tmp_path / "cut.gz": "damaged or cut-off gzip",
        Path("missing.jsonl"): "Cannot read",
        "logs/run.jsonl": "pass a Path",
        5: "not int",
    }
    for source, cause in causes.items():
        with pytest.raises(ValueError, match=cause):
            list(read_traces(source))


@pytest.fixture
def hub(tmp_path):
    folder = tmp_path / "dataset"
    for path in ("data/train-0.parquet", "data/train-1.parquet", "data/test-0.parquet", "more/a.jsonl"):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        LAYOUTS[f"rows{Path(path).suffix}"](folder / path, [{"problem": "?", "generations": [path]}])
    default = [{"split": "test", "path": "data/test-*"}, {"split": "train", "path": "data/train-*"}]
    configs = [{"config_name": "extra", "data_files": "more/*"}, {"config_name": "default", "data_files": default}]
    with mock_hub(tmp_path / "cache") as hub:
        hub.datasets = {"some/thoughts": (folder, configs), "some/bare": (folder / "more", None)}
        yield hub


@pytest.mark.parametrize(
    ("address", "files"),
    [
        ("some/thoughts", ["data/train-0.parquet", "data/train-1.parquet"]),
        (" https://huggingface.co/datasets/some/thoughts/viewer/default/test?row=3\n", ["data/test-0.parquet"]),
        ("some/thoughts/test", ["data/test-0.parquet"]),
        ("some/thoughts/extra", ["more/a.jsonl"]),
        ("hf://datasets/some/thoughts/data/train-1.parquet", ["data/train-1.parquet"]),
        ("https://huggingface.co/datasets/some/thoughts/tree/main/more", ["more/a.jsonl"]),
        ("some/bare", ["more/a.jsonl"]),
    ],
)
def test_a_hub_dataset_is_read_by_its_id_or_address(hub, address, files, tmp_path):
    assert [trace.text for trace in read_traces(address)] == files
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet"])
def test_a_hub_dataset_is_streamed(hub, name, tmp_path):
    (folder := tmp_path / "large").mkdir()
    text = prose(8_000, 1)
    rows = [{"problem": "?", "generations": [f"{number}{text}"]} for number in range(2_000)]
    options = {"compression": "none", "use_dictionary": False, "write_batch_size": 64}
    write_parquet(folder / name, rows, **options) if "parquet" in name else saved(folder, name, rows)
    hub.datasets["some/large"] = (folder, None)
    traces, size = read_traces("some/large"), (folder / name).stat().st_size
    assert next(traces).text.startswith("0") and hub.dataset_bytes < size / 4
    assert sum(1 for _ in traces) == 1_999 and hub.dataset_bytes < 1.1 * size


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("some/other", "no dataset on the Hub"),
        ("some/gated", "is gated"),
        ("some/thoughts/tset", "It has default/train, default/test, extra/train"),
        ("some/thoughts", "answered 403"),
    ],
)
def test_the_hub_s_refusal_names_its_cause_and_never_the_token(hub, address, cause):
    hub.cut_off.add("data/train-1.parquet")
    with pytest.raises(ValueError, match=cause) as refusal:
        list(read_traces(address))
    assert TOKEN not in str(refusal.value)
