import pytest
from tokenizers import Tokenizer, decoders, models, normalizers

from playground import parse, read_trace
from playground.generation.job import branch_job, next_turn_job, recorded_settings
from playground.generation.prompt import encode_continuation
from playground.generation.runtime import Runtime
from playground.trace import text_of
from playground.vocabulary import Vocabulary
from tests.support.loading import greedy_ids
from tests.support.running import ask, finish, runtime_for
from tests.support.tiny_models import ANSWER, FAMILIES, tiny_model
from tests.support.traces import changed, trace_with


@pytest.mark.parametrize("family", FAMILIES)
def test_a_greedy_branch_from_the_cache_equals_a_fresh_run_from_its_prefix(family):
    parent = ask(family, max_new_tokens=16)
    alternative = parent.tokens[9].alternatives[1].id
    job = branch_job(parent, 9, token_id=alternative, precision="fp32")
    run = runtime_for(job.model).start(job)
    reused = next(progress for progress in run if progress.stage == "prefill").done
    list(run)
    branch, fresh = run.trace, finish(job, Runtime())

    can_shrink = family not in ("qwen3_5", "gpt_oss")
    assert reused == len(parent.prompt_ids) + (8 if can_shrink else 0)
    assert branch.output_ids == fresh.output_ids and branch.tokens[:9] == parent.tokens[:9]
    assert [t.probability for t in branch.tokens] == pytest.approx([t.probability for t in fresh.tokens], rel=1e-3)
    assert [index for index, token in enumerate(branch.tokens) if token.forced] == [9]
    prefix = parent.prompt_ids + parent.output_ids[:9] + [alternative]
    assert branch.output_ids[10:] == greedy_ids(runtime_for(job.model).pool.loaded, prefix, 15)


def test_a_saved_trace_keeps_its_branches_turns_and_forced_tokens(tmp_path):
    ask("qwen3").save(path := tmp_path / "trace.json")
    parent = read_trace(path)
    branch = finish(branch_job(parent, 4, text="\n</think>\n\n", precision="fp32"))
    finish(next_turn_job(branch, "Again?", precision="fp32")).save(path)

    first, second, third = read_trace(path).family
    assert (first, second) == (parent, branch) and first.text == ask("qwen3").text
    assert [(trace.parent, trace.fork) for trace in (second, third)] == [(0, 4), (1, None)]
    assert text_of([token for token in second.tokens if token.forced]) == "\n</think>\n\n"
    assert (parse(second).reasoning, parse(second).answer) == ("Okay,", ANSWER)


def test_a_branch_joins_the_family_only_when_adopted_and_only_once():
    parent = ask("qwen3", max_new_tokens=4)
    run = runtime_for(parent.provenance.model).start(branch_job(parent, 2))
    assert parent.family == [parent] and run.trace.tokens == parent.tokens[:2]
    run.adopt()
    run.adopt()
    assert parent.family == [parent, run.trace]


def test_a_cut_off_seeded_run_continues_as_it_would_have():
    wild = {"temperature": 20, "top_k": 5, "seed": 3, "repetition_penalty": 1.3, "presence_penalty": 1}
    half = ask("qwen3", max_new_tokens=6, **wild)
    continued = finish(branch_job(half, 6, precision="fp32", settings=recorded_settings(half)))
    assert continued.output_ids == ask("qwen3", max_new_tokens=12, **wild).output_ids
    assert (
        continued.output.token_seconds == sorted(continued.output.token_seconds)
        and len(continued.output.token_seconds) == 12
    )


def test_choosing_the_end_of_turn_as_an_alternative_ends_the_branch():
    branch = finish(branch_job(ask("qwen3"), 3, token_id=151645, precision="fp32"))
    assert (len(branch.tokens), branch.ending.finish_reason) == (4, "stop")


def test_what_cannot_be_branched_is_refused_with_the_cause():
    parent = ask("qwen3")
    for trace, index, options, cause in [
        (trace_with(untokenised_text="Hi"), 0, {}, "no token IDs"),
        (changed(parent, prompt=None), 0, {}, "no prompt"),
        (changed(parent, model=None), 0, {}, "which model"),
        (parent, 999, {}, "no token 999"),
        (parent, 1, {"token_id": 999_999}, "outside the vocabulary"),
        (parent, 1, {"model": tiny_model("gpt_oss")}, "another vocabulary"),
    ]:
        with pytest.raises(ValueError, match=cause):
            runtime_for("nothing").start(branch_job(trace, index, **options))


def test_typed_text_gains_no_space_from_a_sentencepiece_tokenizer():
    pieces = {"▁": 0, "a": 1, "b": 2, "▁b": 3, "<0x02>": 4}
    tokenizer = Tokenizer(models.BPE(pieces, [("▁", "b")], byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    assert encode_continuation(Vocabulary(tokenizer), "b b") == [2, 3]
