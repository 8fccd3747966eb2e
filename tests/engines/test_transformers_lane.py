"""Lanes, the sweep and shrinking, on the one engine that needs no install."""

import ast
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from playground import ToolCall, hub, parse, read_trace
from playground.analysis.compare import compare
from playground.analysis.sweeps.cases import shipped_cases
from playground.analysis.sweeps.conformance import conformance_row
from playground.analysis.sweeps.shrink import pytest_source, shrink
from playground.analysis.sweeps.sweep import sweep, sweep_deltas
from playground.engines import engine_hint, engine_parser_names, reload_engines
from playground.engines.drivers.common import stand_in_backend
from playground.engines.tokenizer import stand_in
from playground.lanes import find_parser, read_lane
from playground.trace import Token
from tests.support.cases import ROOT
from tests.support.conformance_cases import CASES, trace_of
from tests.support.exported import run_exported
from tests.support.traces import changed, trace_with
from tests.support.vocabularies import tokenizer_folder

LANE = "transformers:qwen3"
SECOND_BLOCK = "qwen3-second-block-in-answer"


@pytest.mark.parametrize("chunks", [None, 1, 3, [2, 5]])
@pytest.mark.parametrize("case_id", ["qwen3-plain", "qwen3-opener-in-prompt", "qwen3-split-emoji-at-boundary"])
def test_a_healthy_output_reads_as_ours_does(case_id, chunks):
    trace = trace_of(case_id)
    lane = find_parser(LANE, trace).read(chunks)
    assert lane.split == replace(parse(trace), parser=LANE)
    assert (lane.faults, lane.notes, lane.error) == ([], [], None)
    assert lane.version.startswith("transformers 5.")


def test_a_tool_call_is_placed():
    lane = find_parser(LANE, trace_of("qwen3-text-then-tool")).read(2)
    whole = '{"name": "tide_times", "arguments": {"port": "Oban"}}'
    assert (lane.split.tool_calls, lane.faults) == ([whole], [])
    assert lane.split.calls == [ToolCall("tide_times", {"port": "Oban"}, whole)]
    assert read_lane(trace_of("qwen3-text-then-tool"), LANE).split.calls == lane.split.calls
    assert "tool_call" in {span.role for span in lane.spans}


def test_the_sweep_finds_the_text_lost_at_a_second_block():
    grid = sweep(trace_of(SECOND_BLOCK), ["qwen3", LANE])
    assert grid.columns[:7] == ["whole", "1", "2", "3", "5", "8", "cut 1"]
    assert {cell.status for cell in grid.rows["qwen3"]} == {"same"}
    whole, streamed = grid.rows[LANE][:2]
    assert (whole.status, whole.detail, streamed.status) == ("lost", "lost 'One.'; lost 'A'", "differs")


def test_the_cuts_of_a_long_trace_are_bounded():
    assert len(sweep(trace_with(untokenised_text="one two three four </think>" * 500), ["qwen3"]).columns) == 6 + 48


@pytest.mark.parametrize("parser", ["qwen3", LANE])
def test_a_cell_opens_delta_by_delta(parser):
    trace = trace_of("qwen3-plain")
    steps = sweep_deltas(trace, parser, 3)
    assert [step.ids for step in steps] == [trace.output_ids[i : i + 3] for i in range(0, len(trace.tokens), 3)]
    assert "".join(step.answer for step in steps).strip() == "They have 24 legs."
    assert not any(step.wrong for step in steps)


@pytest.mark.parametrize(("column", "text"), [(0, "<think>One.</think>A<think>Two.</think>B"), (1, "One")])
def test_the_delta_at_which_a_cell_first_goes_wrong_is_marked(column, text):
    trace = read_trace("<think>One.</think>A<think>Two.</think>B", tokenizer=tokenizer_folder("qwen3"))
    assert [step.text for step in sweep_deltas(trace, LANE, column) if step.wrong] == [text]


def test_a_stand_in_gives_what_the_real_tokenizer_gives():
    for shipped in shipped_cases()["qwen3"]:
        assert sweep(shipped, [LANE]).rows == sweep(trace_of(shipped.title), [LANE]).rows, shipped.title


def test_the_shipped_cases_are_the_written_ones():
    shipped = [trace for family in shipped_cases().values() for trace in family]
    assert {trace.title for trace in shipped} == set(CASES), "Run python -m tests.support.conformance_cases"
    for trace in shipped:
        real = trace_of(trace.title)
        assert (trace.tokens, trace.prompt.tokens) == (real.tokens, real.prompt.tokens)


def test_a_stand_in_spells_sentencepiece_bytes_and_twins():
    bytes_of_euro = [Token(5, "<0xE2>", "", True), Token(6, "<0x82>", "", True), Token(7, "<0xAC>", "€")]
    tokens = [Token(900, "▁a", " a"), Token(8, "<0x41>", "A"), Token(9, "A", "A"), *bytes_of_euro]
    tokenizer = stand_in(trace_with(tokens=tokens))
    assert stand_in_backend(tokenizer.spec).decode(tokenizer.ids(tokens)) == " aAA€"


def test_text_alone_runs_and_says_how():
    lane = find_parser(LANE, trace_with(untokenised_text="<think>\nHm, 北京.\n</think>\n\nYes 🫠")).read(1)
    assert (lane.split.reasoning, lane.split.answer, lane.split.content_start) == ("Hm, 北京.", "Yes 🫠", None)
    assert "only text" in lane.notes[0]


def test_only_the_tokenizer_field_leads_to_a_file(monkeypatch):
    trace = trace_of("qwen3-plain")
    trace = changed(trace, model=trace.tokenizer.name, tokenizer=None)
    monkeypatch.setattr(hub, "model_file", lambda *_: pytest.fail("a file was looked for"))
    lane = read_lane(trace, LANE)
    assert lane.split.answer == "They have 24 legs." and "stand-in" in lane.notes[0]


def test_another_models_tokenizer_is_not_used():
    trace = changed(trace_of("qwen3-plain"), tokenizer=trace_of("gpt-oss-plain").tokenizer.name)
    lane = read_lane(trace, LANE)
    assert lane.split.answer == "They have 24 legs." and "does not match" in lane.notes[0]


@pytest.mark.parametrize("chunks", [None, 1])
def test_an_empty_output(chunks):
    lane = find_parser(LANE, trace_with(untokenised_text="")).read(chunks)
    assert (lane.error, lane.spans, lane.split.answer) == (None, [], "")


def test_an_absurd_id_is_refused():
    assert "token IDs from 0" in read_lane(trace_with(tokens=[Token(2**31, "a", "a")]), LANE).error


def test_ids_with_no_tokenizer_say_so():
    assert "tokenizer" in read_lane(trace_with(undecoded_ids=[1, 2]), LANE).error


def test_threads_get_their_own_answers_and_a_reload_harms_none_later():
    def answer(number):
        return find_parser(LANE, trace_with(untokenised_text=f"<think>a</think>{number}")).read(1).split.answer

    reload_engines()
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(answer, range(18))) == [str(number) for number in range(18)]


def test_an_unknown_name_suggests_near_ones():
    with pytest.raises(ValueError, match="Did you mean transformers:qwen3"):
        read_lane(trace_with(untokenised_text="a"), "transformers:qwen33")


def test_without_engines_the_lane_says_how_to_add_them(empty_cache):
    assert "engines install vllm" in read_lane(trace_with(untokenised_text="a"), "vllm:qwen3").error
    assert "engines install sglang" in engine_hint()
    assert LANE in engine_parser_names() and "vllm:qwen3" not in engine_parser_names()


@pytest.mark.parametrize(("column", "most"), [(0, 4), (1, 6)])
def test_shrinking_keeps_the_fault_and_drops_the_users_words(column, most):
    trace = trace_of(SECOND_BLOCK)
    shrunk = shrink(trace, LANE, column)
    assert shrunk.minimal and len(shrunk.trace.tokens) <= most
    assert shrunk.trace.prompt.text == "<|im_start|>assistant\n"
    assert sweep(shrunk.trace, [LANE]).rows[LANE][column].status == sweep(trace, [LANE]).rows[LANE][column].status


def test_a_healthy_cell_has_nothing_to_shrink():
    with pytest.raises(ValueError, match="nothing to shrink"):
        shrink(trace_of("qwen3-plain"), LANE, 2)


def test_an_export_from_text_stands_alone_and_holds_text_only_as_data(tmp_path):
    hostile = '"""\nraise SystemExit #{x}\\'
    trace = trace_with(untokenised_text="<think>One.</think>A<think>Two.</think>B", prompt=hostile)
    source = pytest_source(shrink(trace, LANE, 0))
    assert hostile in [node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)]
    output = run_exported(source, tmp_path)
    assert "1 failed" in output and "AssertionError: Unstreamed: lost" in output


def test_conformance_keeps_lost_text_apart_from_policy():
    row = conformance_row(LANE, 4, 0)
    cases = {outcome: {example.case for example in examples} for outcome, examples in row.outcomes.items()}
    assert SECOND_BLOCK in cases["lost"] - cases["policy"]
    assert "qwen3-no-prompt-no-markers" in cases["policy"] - cases["lost"]
    assert row == conformance_row(LANE, 4, 0) and 0 < row.clean < row.cases


def test_a_call_that_is_only_respelled_agrees():
    text = '<think>Hm.</think>So.<tool_call>{"name":"a","arguments":{"x":1}}</tool_call>'
    assert compare(read_trace(text), ["qwen3", "transformers:qwen3"]).agree


def test_the_doubled_closer_differs_at_the_one_that_was_leaked():
    trace = read_trace(ROOT / "assets" / "examples" / "3-classic-failures" / "10-doubled-closer.json")
    assert compare(trace, ["qwen3", LANE]).token == 15
