from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground import diagnose, parse, read_trace
from playground.parsing.lane import TokenIndex
from playground.sources.exchanges.reply import Reply
from playground.sources.protocols.update import Update
from playground.trace import ServerReply, Token
from playground.view.drawing.cells import cells_of
from playground.view.export import export_html
from playground.view.patches import ViewerData
from playground.view.screen import Screen
from playground.view.state import View
from tests.support.cases import ROOT, each_case, load_cases
from tests.support.examples import EXAMPLES
from tests.support.traces import changed, trace_with
from tests.support.vocabularies import encode, tokenizer_folder

SHOWS = {
    "<|constrain|> header": "harmony-header",
    "Opener in the prompt": "prompt-opened",
    "Doubled closer": "repeated-marker",
    "Spelled tag": "literal-marker",
    "Cut-off": "unclosed-reasoning",
    "JSON in reasoning": "structured-output",
    "Thinking switch": "thinking-switch",
    "Wrong parser": "wrong-parser",
    "Marker across chunks": "chunk-boundary",
    "Field name": "field-name",
    "Stop string": "stop-string",
    "Tool call in reasoning": "tool-in-reasoning",
    "Tokens stripped": "special-tokens-stripped",
    "Thinking budget": "thinking-budget",
}


def applied(lists, update):
    lists = {} if update["base"] is None else lists
    for patch in update["patches"]:
        for name, start, rows in patch["splices"]:
            lists.setdefault(name, [])[start:] = rows
    return lists


def trace_of(texts):
    tokens = [Token(number, text, text) for number, text in enumerate(texts)]
    return trace_with(tokens=tokens, prompt="<|im_start|>assistant\n")


def streamed(whole, parser, step):
    """The lists and values on screen after every `step` tokens, and then at the end."""
    growing, screen = changed(whole, tokens=[]), Screen()

    def drawn():
        update = screen.since(None, 0)
        return applied({}, update) | update["patches"][0]["values"]

    screen.show(growing, [parser], running=True)
    for start in range(0, len(whole.tokens), step):
        growing.tokens.extend(whole.tokens[start : start + step])
        yield drawn()
    screen.change(running=False)
    yield drawn()


@given(st.lists(st.tuples(st.integers(0, 5), st.lists(st.integers(0, 2), max_size=5), st.booleans()), max_size=30))
def test_a_copy_that_misses_updates_catches_up(steps):
    data, copy, revision, expected = ViewerData(), {}, 0, []
    for start, rows, heard in steps:
        start = min(start, len(expected))
        expected[start:] = rows
        data.splice("rows", start, rows)
        update = data.since(data.id, revision)
        if heard:
            copy, revision = applied(copy, update), update["revision"]
    assert applied(copy, data.since(data.id, revision)).get("rows", []) == expected
    assert applied({}, data.since(None, 0)).get("rows", []) == expected


@each_case(load_cases("splits.jsonl"))
def test_a_live_drawing_only_ever_shows_the_start_of_the_final_one(case):
    family = case["parser"]
    whole = read_trace(str(encode(family, case["output"])), case["prompt"], tokenizer_folder(family))
    growing, screen = changed(whole, tokens=[]), Screen()
    screen.show(growing, [family, "none"], running=True)
    for token in whole.tokens:
        growing.tokens.append(token)
        live = applied({}, screen.since(None, 0))
        assert [cell.id for cell in live["cells"]] == growing.output_ids
        for pane in ("reasoning", "answer"):
            assert case[pane].startswith("".join(block.text for block in live[pane]))
    screen.change(running=False)
    final = applied({}, screen.since(None, 0))
    assert ["".join(block.text for block in final[pane]) for pane in ("reasoning", "answer")] == [
        case["reasoning"],
        case["answer"],
    ]
    assert final["boundaries0"][: len(live["boundaries0"])] == live["boundaries0"]


@given(
    st.lists(st.sampled_from(["a", " ", "<think>", "</think>b", "a<tool_call>b</tool_call>c", "c<think>d"])),
    st.integers(1, 3),
)
def test_live_counts_end_as_the_final_ones(texts, step):
    whole = trace_of(["<think>", *texts, "."])
    *_, live, final = streamed(whole, "qwen3", step)
    assert live["counts"] == final["counts"]
    assert live["counts"]["reasoning"] == parse(whole, "qwen3").reasoning_tokens


def test_an_update_counts_only_the_latest_spans(monkeypatch):
    sizes, count = [], TokenIndex.count
    monkeypatch.setattr(TokenIndex, "count", lambda *call: sizes.append(len(call[1])) or count(*call))
    updates = streamed(trace_of(["<think>", "</think>", *["a", "<tool_call>", "b", "</tool_call>"] * 50]), "qwen3", 1)
    assert [next(updates)["counts"]["answer"] for _ in range(202)][-1] == 50
    assert max(sizes) <= 3


@pytest.mark.parametrize("step", [1, 4, 100])
def test_the_end_of_a_long_tool_call_waits_for_the_end_of_the_stream(step):
    calls = [["<tool_call>", *[letter * 3000] * 4, "</tool_call>"] for letter in "abc"]
    *_, live, final = streamed(trace_of(["<think>", "</think>", *calls[0], *calls[1], *calls[2]]), "qwen3", step)
    assert live["calls"] == ["a" * 12_000, "b" * 8000 + "…", "…"]
    assert final["calls"] == [letter * 12_000 for letter in "abc"]


@pytest.mark.parametrize("title", EXAMPLES)
def test_an_example_shows_what_it_says_and_a_healthy_one_has_no_warning(title):
    trace = read_trace(EXAMPLES[title])
    assert trace.note
    assert trace.provenance.origin in ("recorded", "constructed")
    findings = diagnose(trace)
    if title in SHOWS:
        assert SHOWS[title] in [finding.code for finding in findings]
    else:
        assert [finding for finding in findings if finding.severity == "warning"] == []


def test_the_ids_of_a_servers_stream_reach_the_viewer_once_each():
    trace, screen = trace_with(server=ServerReply(content="a"), undecoded_ids=[1]), Screen()
    screen.show(trace, running=True)
    cursor = screen.since(None, 0)
    trace.output.undecoded_ids.append(2)
    (patch,) = screen.since(cursor["id"], cursor["revision"])["patches"]
    assert patch == {"splices": [["undecodedIds", 1, [2]]], "values": {}}


def test_the_picker_names_samples_and_the_heading_their_runner():
    screen = Screen()
    screen.show(read_trace(ROOT / "tests" / "cases" / "trace-v2.json"))
    values = screen.since(None, 0)["patches"][0]["values"]
    branches = [f"{number + 2}. Sample {number}, branch of 2 at token 1" for number in (1, 2)]
    assert (values["members"], values["member"]) == (["Sample 1", "Sample 2", *branches], 1)
    assert values["heading"]["labels"] == ["constructed", "runner: CUDA graph"]


def test_an_export_names_a_local_model_without_its_folders():
    trace = trace_with(model="/private/folder/my-model", untokenised_text="<think>a</think>b")
    page = export_html(View(trace, ["qwen3"]), include_prompt=True)
    assert '"model":"my-model"' in page
    assert "/private" not in page


def test_a_failure_to_draw_the_first_trace_keeps_its_own_error(monkeypatch):
    monkeypatch.setattr("playground.view.screen.draw_lanes", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        Screen().show(trace_with(untokenised_text="a"))


def test_a_huge_paste_is_drawn_whole_in_a_bounded_number_of_cells():
    text = "<think>" + "a b " * 500_000 + "</think>Done."
    unit, cells = cells_of(read_trace(text))
    assert (unit, "".join(cell.text for cell in cells)) == ("part", text)
    assert len(cells) < 320_000


def test_the_time_of_reasoning_leaves_out_the_wait_for_the_first_token():
    trace = read_trace(str(encode("qwen3", "<think>a</think>b")), tokenizer=tokenizer_folder("qwen3"))
    screen = Screen()
    screen.show(changed(trace, token_seconds=[60.0, 61.0, 62.0, 63.0]), ["qwen3"])
    counts = screen.since(None, 0)["patches"][0]["values"]["counts"]
    assert (counts["reasoningSeconds"], counts["seconds"]) == (1.0, 63.0)


@pytest.mark.parametrize("is_split", [True, False])
def test_a_servers_stream_is_drawn_from_its_new_chunks_alone(is_split, monkeypatch):
    reply, screen = Reply(trace_with(origin="server", parser="qwen3"), ServerReply()), Screen()
    thought = [{"reasoning" if is_split else "content": f"Step {number}. "} for number in range(50)]
    deltas = [*thought, {"content": "Done."}]
    deltas = deltas if is_split else [{"content": "<think>"}, *thought, {"content": "</think>"}, deltas[-1]]
    for number, delta in enumerate(deltas):
        reply.add(Update(**delta, partial=True))
        reply.flush()
        if number == 0:
            screen.show(reply.trace, running=True)
            monkeypatch.setattr(screen, "_draw", None)
        screen.since(None, 0)
    live = {name: list(rows) for name, rows in screen.data.lists.items()}
    monkeypatch.undo()
    screen.change(running=False)
    final = screen.data.lists
    assert live["cells"] == final["cells"]
    assert [span[:3] for span in live["spans0"]] == [span[:3] for span in final["spans0"]]
    for pane in ("reasoning", "answer"):
        assert [block.text.strip() for block in live[pane]] == [block.text for block in final[pane]]


def test_a_viewer_that_falls_behind_is_sent_only_what_it_lacks():
    data = ViewerData()
    data.splice("cells", 0, [*range(10)])
    behind = data.since(None, 0)["revision"]
    for start in (9, 5_000):
        data.splice("cells", start, [-1] * 5_000)
        data.since(data.id, data.revision)
    assert data.since(data.id, behind)["patches"] == [{"splices": [["cells", 9, [-1] * 9_991]], "values": {}}]
