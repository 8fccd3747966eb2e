import pytest

from playground import diagnose, parse, read_trace
from playground.generation.job import branch_job
from playground.generation.run import Grown
from playground.trace import text_of
from tests.support.running import advance, ask, finish, free_reasoning_tokens, job_for, runtime_for, scripted
from tests.support.tiny_models import ANSWER, FAMILIES, taught_output


def forced_text(trace):
    return text_of([token for token in trace.tokens if token.forced])


@pytest.mark.parametrize("budget", [0, 1, 7, 20])
@pytest.mark.parametrize("family", FAMILIES)
def test_reasoning_stays_within_the_budget_and_an_answer_follows(family, budget):
    trace = ask(family, thinking_budget=budget)
    assert (parse(trace).answer, trace.ending.finish_reason) == (ANSWER, "stop")
    if budget == 20 and not forced_text(trace):
        assert trace.text == taught_output(family) and free_reasoning_tokens(trace) <= 20
    else:
        in_prompt = trace.prompt.text.endswith("<think>\n")
        assert free_reasoning_tokens(trace) == max(budget - in_prompt, 0)
        assert forced_text(trace) == ">\n" * ((family, budget) == ("hunyuan", 0)) + FAMILIES[family].closer


def test_an_opener_that_runs_into_its_block_is_ended_as_hunyuan_itself_ends_an_empty_one():
    assert ask("hunyuan", thinking_budget=0).output_ids[:9] == [14023, 771, 1363, 524, 27963, 397, 27, 9399, 397]
    trace = scripted("hunyuan", "<think>\nHm", thinking_budget=0, budget_message="Enough.")
    assert trace.text.startswith("<think>\nEnough.\n</think>\n<answer>\n")


def test_a_spent_budget_leaves_an_opener_in_the_answer_alone():
    trace = scripted("hunyuan", "Write <think>\nfirst", thinking_budget=0)
    assert (parse(trace).answer, forced_text(trace)) == ("Write <think>\nfirst", "")


def test_the_closing_sentence_comes_before_the_way_out_and_is_saved_as_forced(tmp_path):
    ask("gpt_oss", thinking_budget=2, budget_message="Enough.").save(tmp_path / "trace.json")
    trace = read_trace(tmp_path / "trace.json")
    assert forced_text(trace) == "\nEnough." + FAMILIES["gpt_oss"].closer
    assert parse(trace).reasoning == "Okay,\nEnough."


def test_the_prompts_open_block_counts():
    assert free_reasoning_tokens(ask("qwen3", prefill="<think>\nOkay, two", thinking_budget=6)) == 2
    assert ask("qwen3", prefill="<think>\nOkay, two", thinking_budget=3).tokens[0].forced


def test_a_budget_does_nothing_with_thinking_off():
    assert not forced_text(ask("qwen3", thinking=False, thinking_budget=0))


@pytest.mark.parametrize("family, opener", [("hunyuan", "<think>\n"), ("gpt_oss", "<|channel|>analysis<|message|>")])
@pytest.mark.parametrize("thought", ["a🧮🦩🪼 b 𝔘𝔫𝔦", "龘靐齉爨灪麤鱻蠿齾", "ሀሁሂሃሄህሆ ঌঋঊ"])
def test_a_budget_never_cuts_inside_a_character(family, opener, thought):
    assert any(token.partial for token in scripted(family, opener + thought).tokens)
    for budget in range(1, 12):
        trace = scripted(family, opener + thought * 2 + "¦", thinking_budget=budget, max_new_tokens=24)
        kept = trace.tokens[: [token.forced for token in trace.tokens].index(True)]
        assert budget - 3 <= free_reasoning_tokens(trace) <= budget
        assert "\ufffd" not in text_of(kept)


def test_a_closer_that_the_model_has_begun_is_finished_and_not_doubled():
    trace = scripted("hunyuan", "<think>\nOne\n</think>\n<answer>\n", thinking_budget=4)
    assert (parse(trace).reasoning, forced_text(trace)) == ("One", "think>\n<answer>\n")


@pytest.mark.parametrize("family", FAMILIES)
def test_answer_now_leaves_reasoning_at_the_next_token(family):
    job = job_for(family)
    run = advance(runtime_for(job.model).start(job), 6)
    run.answer_now()
    assert all(isinstance(event, Grown) for event in run)
    trace = run.trace
    assert [token.forced for token in trace.tokens].index(True) == 6
    assert (forced_text(trace), parse(trace).answer) == (FAMILIES[family].closer, ANSWER)
    assert len(trace.output.token_seconds) == len(trace.tokens)


def test_answer_now_before_the_first_token_is_a_budget_of_nothing():
    job = job_for("qwen3")
    run = runtime_for(job.model).start(job)
    run.answer_now()
    list(run)
    assert run.trace.output_ids == ask("qwen3", thinking_budget=0).output_ids


@pytest.mark.parametrize("tokens_left", [0, 3])
def test_answer_now_changes_nothing_once_the_answer_has_begun(tokens_left):
    whole, job = ask("qwen3"), job_for("qwen3")
    run = advance(runtime_for(job.model).start(job), len(whole.tokens) - tokens_left)
    run.answer_now()
    list(run)
    assert (run.trace.output_ids, run.trace.ending.finish_reason) == (whole.output_ids, "stop")


def test_a_way_out_inherited_from_other_markers_gives_way_to_the_formats_own_closer(tmp_path):
    path = tmp_path / "plan.json"
    path.write_text('{"name": "plan", "extends": "qwen3", "openers": ["<plan>"], "closers": ["</plan>"]}')
    trace = scripted("qwen3", "<plan>¦One two three¦Four.", parser=str(path), thinking_budget=2)
    assert (forced_text(trace), parse(trace).answer, trace.ending.finish_reason) == ("</plan>", "Four.", "stop")


def test_a_forced_closer_is_put_down_to_what_forced_it():
    def message(trace):
        return next(finding.message for finding in diagnose(trace) if finding.code == "thinking-budget")

    job = job_for("qwen3", thinking_budget=50)
    run = advance(runtime_for(job.model).start(job), 4)
    run.answer_now()
    list(run)
    assert message(run.trace).endswith(": Answer now ended the reasoning.")
    typed = finish(branch_job(run.trace, 3, text="\n</think>\n\n", precision="fp32"))
    assert message(typed).endswith(": the branch begins with it.")
    assert message(ask("qwen3", thinking_budget=3)).endswith("with a thinking budget of 3 tokens.")
