import json
import pickle
from dataclasses import replace

import pytest

from playground import parse, read_trace, read_traces
from playground.analysis.thought.grading import give_gold
from playground.generation import decode
from playground.generation.job import branch_job, continue_job
from playground.generation.run import Grown
from playground.generation.runtime import Runtime
from playground.generation.settings import settings_of
from playground.models.estimate import CacheRoom
from playground.models.profile import load_profile
from playground.models.progress import Progress
from playground.models.runners.batch import RowBatch
from playground.parsing.registry import builtin_formats
from playground.settling.cuts import coarse_to_fine
from playground.settling.dataset import DatasetRun
from playground.settling.job import settle_job
from playground.settling.plan import CUE, plan_settling
from playground.settling.run import SettleRun
from playground.settling.summary import branch_at, summarise
from playground.trace import TraceBuilder, text_of
from tests.support.running import ask, finish, runtime_for
from tests.support.static_step import pretend_to_capture
from tests.support.tiny_models import ANSWER, FAMILIES, QUESTION, tiny_model

# Constructed. The models were never taught it, so their scores differ from one cut to the next.
THOUGHT = (
    "Okay, two plus two. Is it five? Wait, no.\n\n先数一数🦩。It makes four. Two and two. So I will say that. Done."
)


def thinking(family, answer=ANSWER, **values):
    """The model's trace, with `THOUGHT` and the answer forced."""
    spec = FAMILIES[family]
    return ask(family, forced=spec.opener + THOUGHT + spec.closer + answer + spec.ending, max_new_tokens=400, **values)


def started(trace, family, *points, runtime=None, **options):
    job = settle_job(trace, *points, model=tiny_model(family), precision="fp32", **options)
    return (runtime or runtime_for(job.model)).start(job)


def settled(trace, family, *points, **options):
    run = started(trace, family, *points, **{"answer_tokens": 10} | options)
    run.adopt()
    list(run)
    return run.trace


def assert_each_point_is_a_single_branch(trace):
    settling = trace.settling
    assert sorted(early.token for early in settling.answers) == settling.cuts
    for early in settling.answers:
        settings = settings_of(settling.settings).updated(thinking_budget=early.budget)
        cued = text_of([token for token in early.tokens if token.forced]) if settling.cue else None
        job = branch_job(trace, early.token, text=cued, model=settling.model, precision="fp32", settings=settings)
        single, opened = finish(job), branch_at(trace, early.token)
        assert (opened.output_ids, opened.ending.finish_reason) == (single.output_ids, single.ending.finish_reason)
        assert [token.forced for token in opened.tokens] == [token.forced for token in single.tokens]
        for ours, theirs in zip(early.tokens, single.tokens[early.token :], strict=True):
            assert ours.probability == pytest.approx(theirs.probability, rel=2e-3)
        assert parse(single).answer == early.answer


@pytest.mark.parametrize("family", FAMILIES)
def test_each_point_gives_what_a_single_branch_with_its_budget_gives(family):
    trace = settled(thinking(family), family, 5)
    assert (len(trace.settling.cuts), trace.settling.cue) == (5, "")
    assert len({early.tokens[0].probability for early in trace.settling.answers}) == 5
    assert_each_point_is_a_single_branch(trace)
    assert parse(branch_at(trace, trace.settling.cuts[-1])).reasoning == THOUGHT


def test_the_graph_runner_takes_all_the_points_in_one_wave(monkeypatch):
    trace = thinking("qwen3")
    with monkeypatch.context() as patches:
        pretend_to_capture(patches)
        patches.setattr("playground.generation.decode.CPU_ROWS", 16)
        settled(trace, "qwen3")
        assert runtime_for(trace.provenance.model).pool.loaded.runner == "CUDA graph"
    assert_each_point_is_a_single_branch(trace)


@pytest.mark.parametrize("family", ["qwen3", "qwen3_5", "hunyuan"])
def test_a_new_run_with_a_points_budget_is_cut_at_that_point(family):
    trace = settled(ask(family), family)
    [point] = summarise(trace).points
    assert ask(family, thinking_budget=point.budget).output_ids == branch_at(trace, point.token).output_ids
    assert ask(family, thinking_budget=point.budget - 1).tokens[point.token - 1].forced
    assert summarise(trace).settles_at == point.token


def test_a_long_answer_gets_a_cue_that_is_part_of_each_branch():
    trace = settled(thinking("qwen3", "First we add. " * 15 + ANSWER, budget_message="Enough."), "qwen3", 2)
    assert trace.settling.cue == CUE and all(early.answer.startswith(CUE) for early in trace.settling.answers)
    assert parse(branch_at(trace, trace.settling.cuts[0])).reasoning.endswith("Enough.")
    assert_each_point_is_a_single_branch(trace)
    assert any(CUE in note for note in summarise(trace).notes)


@pytest.mark.parametrize("answer", [json.dumps({"sum": 4, "parts": [2] * 20}), "Rain falls softly here. " * 20])
def test_json_and_free_prose_get_no_cue(answer):
    assert started(thinking("qwen3", answer), "qwen3").settling.cue == ""


def test_a_schema_binds_the_early_answers_too():
    trace = ask("qwen3", json_schema='{"enum": ["four"]}')
    assert [early.answer for early in settled(trace, "qwen3").settling.answers] == ['"four"']
    with pytest.raises(ValueError, match="cannot begin with a cue"):
        started(trace, "qwen3", cue="So")


@pytest.mark.parametrize("family, room", [("qwen3", 64), ("qwen3", 2), ("qwen3_5", 64), ("gpt_oss", 64)])
def test_the_thought_is_read_once_in_waves_that_fit(family, room, monkeypatch):
    trace, passes, read = thinking(family), [], RowBatch.read

    def counting(batch, pieces, scored):
        passes.append((len(pieces), len(next(iter(pieces.values()))) if scored == 1 else 0))
        return read(batch, pieces, scored)

    monkeypatch.setattr(CacheRoom, "rows_at_once", lambda *_: room)
    monkeypatch.setattr("playground.models.runners.takeover._TRIAL_TOKENS", 1)  # so that its tokens are not counted
    run = started(trace, family, runtime=Runtime(), answer_tokens=2)
    next(each for each in run if isinstance(each, Progress) and each.stage == "estimate")
    monkeypatch.setattr(RowBatch, "read", counting)
    list(run)
    assert len(trace.settling.answers) == 8 and max(rows for rows, _ in passes) < room
    in_pieces = sum(size for _, size in passes if size > 1)
    assert 0 <= len(trace.prompt_ids) + trace.settling.cuts[-1] - in_pieces <= 8


def test_the_time_comes_first_and_a_stop_leaves_a_coarse_result_that_a_second_job_completes(tmp_path):
    run = started(trace := thinking("qwen3"), "qwen3", answer_tokens=10)
    stages = []
    for progress in run:
        if isinstance(progress, Grown):
            break
        stages.append(progress.stage)
    run.close()
    assert next(stage for stage in stages if stage in ("estimate", "prefill", "settle")) == "estimate"
    first = list(trace.settling.answers)
    assert {early.token for early in first} <= set(coarse_to_fine(trace.settling.cuts)[:4])
    assert f"rests on {len(first)} of 8 points" in " ".join(summarise(trace).notes)

    trace.save(tmp_path / "trace.json")
    trace = settled(read_trace(tmp_path / "trace.json"), "qwen3")
    assert trace.settling.answers[: len(first)] == first and len(trace.settling.answers) == 8
    assert len(trace.family) == 1


def test_a_job_that_is_stopped_at_once_leaves_the_earlier_answers():
    trace = settled(thinking("qwen3"), "qwen3", 2)
    earlier, run = trace.settling, started(trace, "qwen3", 3)
    next(run)
    run.close()
    assert trace.settling is earlier and len(earlier.answers) == 2


def test_a_failure_half_way_is_told_and_keeps_what_came():
    trace, runtime = thinking("qwen3"), runtime_for(tiny_model("qwen3"))
    job = settle_job(trace, precision="fp32", answer_tokens=4)
    plan = plan_settling(job, job.options, load_profile(job.model))
    assert pickle.loads(pickle.dumps(plan.request)).cuts_one_thought
    *good, last = plan.request.rows
    plan = plan._replace(request=replace(plan.request, rows=(*good, replace(last, forced_ids=(10**7,)))))
    with pytest.raises(ValueError, match="failed"):
        list(SettleRun(job, plan, runtime._connect(plan.request, "fp32")))
    assert len(trace.settling.answers) == 4


def test_a_cut_off_thought_settles_and_says_so_when_it_goes_on():
    trace = ask("qwen3", forced="<think>\n" + THOUGHT, max_new_tokens=22)
    trace = settled(trace, "qwen3", 2)
    assert trace.settling.cue == CUE and "�" not in parse(branch_at(trace, trace.settling.cuts[-1])).reasoning
    trace = settled(ask("qwen3", max_new_tokens=6), "qwen3", cue="")
    assert "thought ended with no answer" in summarise(trace).notes[0]
    finish(continue_job(trace, precision="fp32"))
    assert any("went on after token 6" in note for note in summarise(trace).notes)


CHAT = {"choices": [{"message": {"role": "assistant", "reasoning_content": THOUGHT, "content": ANSWER}}]}
ROW = {"question": QUESTION, "response": f"<think>{THOUGHT}</think>4"}
SOURCES = {
    "text": lambda: (read_trace(f"<think>\n{THOUGHT}\n</think>\n\n{ANSWER}"), QUESTION),
    "text with its question as the prompt": lambda: (read_trace(f"{THOUGHT}</think>{ANSWER}", QUESTION), None),
    "a server's split": lambda: (read_trace(CHAT), QUESTION),
    "a dataset's row": lambda: (next(read_traces([ROW])), None),
    "another model's tokens": lambda: (thinking("hunyuan"), None),
}


@pytest.mark.parametrize("family", ["qwen3", "gpt_oss"])
@pytest.mark.parametrize("source", SOURCES)
def test_a_trace_without_the_models_tokens_is_settled_as_a_copy(source, family):
    trace, message = SOURCES[source]()
    before = replace(trace)
    copy = settled(trace, family, 2, message=message)
    assert trace == before and trace.family[1] is copy and copy.output.retokenised
    assert (parse(copy).reasoning, summarise(copy).own.text) == (THOUGHT, "4")
    assert copy.prompt.text == thinking(family).prompt.text
    assert_each_point_is_a_single_branch(copy)
    assert settled(copy, family, 1) is copy


def test_a_paste_with_its_prompt_and_tokenizer_is_settled_itself():
    own = thinking("qwen3")
    trace = read_trace(own.text, own.prompt.text, tiny_model("qwen3"))
    assert settle_job(trace).model == tiny_model("qwen3")
    assert settled(trace, "qwen3", 3) is trace
    assert [early.answer for early in trace.settling.answers] == [
        early.answer for early in settled(own, "qwen3", 3).settling.answers
    ]


@pytest.mark.parametrize("format", [each for each in builtin_formats() if each.exit_text], ids=str)
def test_every_way_out_leads_to_an_answer(format):
    opening = format.messages.reasoning_header if format.messages else "".join(format.openers[:1])
    prompt = "<|im_start|>assistant\n" + (format.messages.header_openers[0] + "assistant" if format.messages else "")
    trace = read_trace(f"{opening}One step. Another one.{format.exit_text}4", prompt, tiny_model("qwen3"))
    TraceBuilder(trace).describe(parser=format.name)
    profile = load_profile(tiny_model("qwen3"))
    job = settle_job(trace, cue="So")
    rows = plan_settling(job, job.options, profile).request.rows
    splits = [parse([*row.trace.output_ids, *row.forced_ids], format.name, prompt, profile.name) for row in rows]
    assert [(each.reasoning.rstrip("."), each.answer) for each in splits] == [
        ("One step. Another one", "So"),
        ("One step", "So"),
    ]


@pytest.mark.parametrize(
    "text, options, message",
    [
        ("Just an answer.", {"message": "Hi"}, "no reasoning"),
        ("<think>\n\n</think>4", {"message": "Hi"}, "no reasoning"),
        ("<think>Hm.</think>4", {}, "no prompt"),
        ("<think>Hm.</think>4", {"message": "Hi", "model": None}, "Choose a model"),
        ("<think>...</think>4", {"message": "Hi"}, "no step"),
        ("<think>" + "Hm. " * 3000 + "</think>4", {"message": "Hi"}, "context"),
    ],
    ids=range(6),
)
def test_what_cannot_be_settled_is_refused_before_weights_load(text, options, message):
    with pytest.raises(ValueError, match=message):
        Runtime().start(settle_job(read_trace(text), **{"model": tiny_model("qwen3")} | options))


def test_bisection_finds_the_one_step_and_goes_on_where_gold_comes_later(monkeypatch, tmp_path):
    """The tiny model knows one answer, so what it says is replaced: 4 until the thought has counted to 13."""
    boxed = {False: r"\boxed{4}", True: r"\boxed{5}"}
    monkeypatch.setattr("playground.settling.run.answer_of", lambda split: boxed[" 13" in split.reasoning])
    thought = " ".join(f"We count to {number}." for number in range(1, 33))
    trace = ask("qwen3", forced=f"<think>\n{thought}\n</think>\n\n5<|im_end|>", max_new_tokens=400)
    trace = settled(trace, "qwen3", 4, answer_tokens=1)
    first = list(trace.settling.answers)
    give_gold(trace, "4")
    assert "in one of steps" in summarise(trace).sentence

    settled(trace, "qwen3", 4, answer_tokens=1).save(tmp_path / "trace.json")
    summary = summarise(read_trace(tmp_path / "trace.json"))
    assert summary.sentence == f"It had the right answer from token {trace.settling.cuts[0]}, and left it at step 13."
    assert summary.wrong_turn.text == "We count to 13."
    assert trace.settling.answers[:4] == first and len(trace.settling.answers) <= 4 + 3


def rows_settled(traces, **options):
    done = {}
    model = tiny_model("qwen3")
    options |= {"model": model, "precision": "fp32", "answer_tokens": 3, "cue": ""}
    rows = DatasetRun(traces, on_settled=done.__setitem__, **options)
    list(rows.run(runtime_for(model)))
    return [done[number] for number in sorted(done)]


@pytest.mark.parametrize("room", [64, 3])
def test_many_thoughts_share_waves_and_give_what_each_gives_alone(room, monkeypatch):
    waves, decode_wave = [], decode._decode_wave

    def noting(request, rows, *others):
        waves.append([row.thought for row in rows])
        return decode_wave(request, rows, *others)

    rows = [{"question": f"What is {n}+2?", "response": f"<think>{THOUGHT[n:]}</think>4"} for n in range(4)]
    with monkeypatch.context() as patches:
        patches.setattr(CacheRoom, "rows_at_once", lambda *_: room)
        patches.setattr(decode, "_decode_wave", noting)
        traces = rows_settled(read_traces(rows), points=4)
    assert max(map(len, waves)) <= room and len(set(waves[-1])) == (3 if room == 64 else 1)
    for trace in traces:
        assert_each_point_is_a_single_branch(trace)


def test_a_rows_point_is_where_a_run_with_that_budget_is_cut():
    [trace] = rows_settled([ask("qwen3")])
    at_budgets = sorted(trace.settling.answers, key=lambda early: early.token)[:-1]
    assert [early.budget for early in at_budgets] == [4, 6, 8, 12]
    for early in at_budgets:
        limited = ask("qwen3", thinking_budget=early.budget)
        assert limited.output_ids[: early.token + 3] == branch_at(trace, early.token).output_ids[: early.token + 3]
