import json
import re

import jsonschema
import pytest

from playground import parse
from playground.generation.controls.transcript import Transcript
from playground.generation.job import branch_job, next_turn_job
from playground.generation.prepare import prepare
from playground.models.profile import load_profile
from playground.parsing.reader import Reader
from tests.support.running import advance, ask, finish, job_for, runtime_for, scripted
from tests.support.tiny_models import JSON_ANSWER, JSON_QUESTION, JSON_REASONING, REASONING, tiny_model

SUM = {"type": "object", "properties": {"sum": {"enum": [4, 5]}}, "required": ["sum"], "additionalProperties": False}
SCHEMAS = [
    SUM,
    {"type": "integer", "minimum": 3, "maximum": 400},
    {"type": "array", "items": {"type": "boolean"}, "minItems": 1, "maxItems": 3},
    {"type": "string", "minLength": 2, "maxLength": 12},
    {"$defs": {"code": {"type": "string", "pattern": "^[a-f]{3}é$"}}, "anyOf": [{"$ref": "#/$defs/code"}, SUM]},
]
SUM_TEXT = json.dumps(SUM)


def validate(text, schema=SUM):
    jsonschema.validate(json.loads(text), schema)


@pytest.mark.parametrize("schema", SCHEMAS)
@pytest.mark.parametrize("family", ["qwen3", "gpt_oss", "hunyuan"])
def test_every_seeded_answer_finishes_and_validates(family, schema):
    taught = load_profile(tiny_model(family)).render(job_for(family).messages)  # it has never read a schema
    for seed, budget in enumerate([None, 0, 0, 1, 1, 2, 3]):
        values = {"temperature": 1, "seed": seed, "thinking_budget": budget, "max_new_tokens": 300}
        trace = ask(family, raw_prompt=taught, json_schema=json.dumps(schema), **values)
        split = parse(trace)
        assert (trace.ending.finish_reason, trace.output.grammar_start) == ("stop", split.content_start)
        assert split.reasoning == REASONING or budget is not None
        validate(split.answer, schema)


def test_the_constrain_header_escapes_gpt_oss_exact():
    trace = ask("gpt_oss", JSON_QUESTION, json_schema=SUM_TEXT, parser="gpt_oss_exact")
    assert "final <|constrain|>JSON<|message|>" in trace.text
    assert (trace.output.grammar_start, parse(trace, "openai_gptoss").answer) == (None, JSON_ANSWER)


def test_the_constrain_header_does_not_escape_openai_gptoss():
    trace = ask("gpt_oss", JSON_QUESTION, json_schema=SUM_TEXT, parser="openai_gptoss", max_new_tokens=300)
    assert "final <|constrain|>JSON<|message|>" in trace.text and parse(trace).reasoning == JSON_REASONING
    assert trace.tokens[trace.output.grammar_start - 1].text == "<|message|>"
    validate(parse(trace).answer)


def test_enforcing_from_the_first_token_traps_the_json_in_reasoning():
    trace = ask("qwen3_5", json_schema=SUM_TEXT, enforce_from_start=True, max_new_tokens=300)
    assert (trace.output.grammar_start, parse(trace).answer) == (0, "")
    validate(parse(trace).reasoning)


@pytest.mark.parametrize("family", ["qwen3", "gpt_oss", "hunyuan"])
@pytest.mark.parametrize("wish", ["Sure thing", ""])
def test_a_model_that_skips_reasoning_is_held_to_the_schema_from_its_first_token(family, wish):
    trace = scripted(family, wish, json_schema='{"const": 7}')
    assert (trace.output.grammar_start, parse(trace).answer) == (0, "7")


@pytest.mark.parametrize("family, head, flood", [("gpt_oss", "<|channel|>", "¦ a"), ("qwen3", "", "¦ ")])
def test_waiting_for_the_answer_does_not_read_the_output_again_at_each_token(family, head, flood, monkeypatch):
    fed, feed = [], Reader.feed_tokens
    monkeypatch.setattr(Reader, "feed_tokens", lambda reader, tokens: fed.extend(tokens) or feed(reader, tokens))
    trace = scripted(family, head + flood * 50, json_schema=SUM_TEXT, max_new_tokens=50)
    assert (len(trace.tokens), trace.output.grammar_start) == (50, None)
    assert len(fed) <= 2 * 50


@pytest.mark.parametrize("held, token, answers", [(" <", "th", False), (" <", "b", True), (" ", " ", False)])
def test_a_candidate_is_tried_after_the_text_that_may_be_a_marker(held, token, answers):
    job = job_for("hunyuan")
    profile = load_profile(job.model)
    request = prepare(job, profile)
    transcript = Transcript(request.format, request.rows[0].trace, profile.vocabulary)
    for written in profile.vocabulary.encode(f"\n{held}"):
        transcript.append(written.id)
    assert transcript.would_answer(profile.vocabulary.encode(token)[0].id) is answers


def test_the_prompt_tells_the_model_the_schema_once():
    wrapped = json.dumps({"type": "json_schema", "json_schema": {"name": "sum", "schema": SUM}})
    first = ask("qwen3", "Add.", json_schema=wrapped, max_new_tokens=300)
    assert f"user\nAnswer in JSON that fits this schema:\n{SUM_TEXT}\n\nAdd.<|im_end|>" in first.prompt.text
    assert first.request.messages == [{"role": "user", "content": "Add."}]
    second = finish(next_turn_job(first, "Again.", precision="fp32"))
    assert second.prompt.text.count(SUM_TEXT) == 1 and f"{SUM_TEXT}\n\nAgain." in second.prompt.text
    assert ask("qwen3", raw_prompt="Add.", json_schema=SUM_TEXT, max_new_tokens=1).prompt.text == "Add."


@pytest.mark.parametrize("padding", [" ", "\n", "\n\n", " \n"])
def test_a_model_cannot_pad_the_json(padding):
    trace = scripted("qwen3", "{" + f"¦{padding}" * 20, json_schema=SUM_TEXT)
    answer = parse(trace).answer
    validate(answer)
    assert not re.search(r"\s\n|[^\s] {3}", answer)


def test_indented_json_fits():
    wish = json.dumps({"a": {"b": [1, {"c": None}]}}, indent=4)
    assert parse(scripted("qwen3", wish, json_schema='{"type": "object"}')).answer == wish


@pytest.mark.parametrize(
    "schema, cause",
    [
        ({"type": "string", "pattern": "(a"}, "in the pattern `(a`: unclosed group."),
        ({"type": "string", "pattern": "(?=a)b"}, "look-ahead"),
        ({"type": "array", "uniqueItems": True}, '"uniqueItems" cannot be checked'),
        ({"$ref": "#/$defs/sum"}, "the $ref #/$defs/sum leads nowhere"),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, "Write anyOf instead"),
    ],
)
def test_a_schema_that_cannot_be_enforced_is_refused_with_its_cause(schema, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        ask("qwen3", json_schema=json.dumps(schema))


def test_a_tool_call_is_left_free():
    trace = scripted("qwen3", '<think>\nHm<tool_call>{"name": "add"}</tool_call>', json_schema=SUM_TEXT)
    assert (trace.output.grammar_start, parse(trace).tool_calls, parse(trace).answer) == (None, ['{"name": "add"}'], "")


def test_a_prefilled_answer_is_continued():
    trace = ask("qwen3", thinking=False, prefill='{"sum":', json_schema=SUM_TEXT, max_new_tokens=300)
    validate('{"sum":' + parse(trace).answer)


def test_a_branch_inside_the_answer_keeps_the_schema_and_refuses_what_breaks_it():
    parent = ask("qwen3", json_schema=SUM_TEXT, max_new_tokens=300)
    branch = finish(branch_job(parent, parent.output.grammar_start, text='{"sum": 5', precision="fp32"))
    assert (json.loads(parse(branch).answer), branch.output.grammar_start) == ({"sum": 5}, parent.output.grammar_start)
    with pytest.raises(ValueError, match="does not fit the JSON schema"):
        runtime_for(parent.provenance.model).start(branch_job(parent, parent.output.grammar_start, text="Sure"))


@pytest.mark.parametrize("family", ["qwen3", "hunyuan"])
def test_a_branch_that_changes_nothing_repeats_its_parent_from_anywhere_under_the_schema(family):
    parent = ask(family, json_schema='{"type": "boolean"}', temperature=1, seed=4, thinking_budget=3)
    for index in range(parent.output.grammar_start + 1, len(parent.tokens)):
        if not parent.tokens[index].forced:
            assert finish(branch_job(parent, index, precision="fp32")).output_ids == parent.output_ids


def test_the_schema_holds_after_answer_now():
    job = job_for("hunyuan", json_schema=SUM_TEXT, max_new_tokens=300)
    run = advance(runtime_for(job.model).start(job), 5)
    run.answer_now()
    list(run)
    validate(parse(run.trace).answer)


def test_a_schema_from_the_first_token_refuses_a_budget_and_outlasts_answer_now():
    trapped = {"json_schema": SUM_TEXT, "enforce_from_start": True, "max_new_tokens": 300}
    with pytest.raises(ValueError, match="budget cannot leave reasoning"):
        ask("qwen3_5", thinking_budget=0, **trapped)
    job = job_for("qwen3_5", **trapped)
    run = advance(runtime_for(job.model).start(job), 2)
    run.answer_now()
    list(run)
    assert (run.trace.output_ids, run.trace.ending.error) == (ask("qwen3_5", **trapped).output_ids, None)


@pytest.mark.parametrize(
    "prefill, begun", [("<think>", ""), ("<think>\nLet me see. ", ""), ('<think>\n{"sum":', '{"sum":')]
)
def test_a_schema_from_the_first_token_fills_a_block_that_the_prefill_opened(prefill, begun):
    trace = ask("qwen3", prefill=prefill, json_schema=SUM_TEXT, enforce_from_start=True, max_new_tokens=300)
    assert (trace.output.grammar_start, parse(trace).answer) == (0, "")
    validate(begun + parse(trace).reasoning)
