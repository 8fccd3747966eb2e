import json

import pytest

from playground.generation.job import branch_job, next_turn_job
from playground.generation.turns import assistant_message
from playground.trace import ServerReply
from tests.support.loading import altered
from tests.support.running import ask, finish, job_for, runtime_for, scripted
from tests.support.tiny_models import ANSWER, FAMILIES, REASONING, tiny_model
from tests.support.traces import trace_with
from tests.support.vocabularies import SMOLLM2, SMOLLM3, tokenizer_folder

TOOLS = [{"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": {"type": "object"}}}]
CALL = '{"name": "add", "arguments": {"a": 2}}'
QWEN_CALL = f"<think>\nUse the tool.\n</think>\n\n<tool_call>\n{CALL}\n</tool_call>"
HARMONY_CALL = (
    "<|channel|>analysis<|message|>Use the tool.<|end|>"
    '<|start|>assistant<|channel|>commentary to=functions.add <|constrain|>json<|message|>{"a": 2}<|call|>'
)


def next_prompt(trace, *reply, **overrides):
    return runtime_for("nothing").preview(next_turn_job(trace, *reply, **overrides)).prompt.text


@pytest.mark.parametrize("family", FAMILIES)
def test_a_second_turn_shows_what_the_template_kept(family):
    second = finish(next_turn_job(ask(family), "What is 2+2?", precision="fp32"))
    assert second.request.messages[1] == {"role": "assistant", "content": ANSWER, "reasoning_content": REASONING}
    assert ANSWER in second.prompt.text and (REASONING in second.prompt.text) == (family == "hunyuan")
    assert (second.parent, second.fork) == (0, None) and second.tokens


def test_a_template_that_reads_only_content_gets_the_turn_as_it_was_written():
    first = ask("hunyuan")
    assert next_prompt(first, "More?").startswith(first.prompt.text + first.text)


def test_a_prefill_is_part_of_the_turn():
    assert (
        next_turn_job(ask("qwen3", prefill="<think>\nOkay, two"), "More?").messages[1]
        == (next_turn_job(ask("qwen3"), "More?").messages[1])
    )


def test_qwen3s_real_template_keeps_reasoning_before_a_tool_result_and_drops_it_before_a_message():
    trace, qwen3 = scripted("qwen3", QWEN_CALL, tools=TOOLS), tokenizer_folder("qwen3")
    prompt = next_prompt(trace, None, "4", model=qwen3)
    assert f"{QWEN_CALL}<|im_end|>" in prompt and "<tool_response>\n4\n" in prompt and "Adds." in prompt
    assert "Use the tool." not in next_prompt(trace, "Never mind.", model=qwen3)


def test_a_harmony_call_takes_its_name_from_its_header_and_reasoning_goes_in_the_field_that_is_read(tmp_path):
    trace = scripted("gpt_oss", HARMONY_CALL, tools=TOOLS)
    assert 'to=functions.add<|channel|>commentary json<|message|>{"a": 2}<|call|>' in next_prompt(trace, None, ["4"])
    template = "{% for message in messages %}{{ message.thinking }}|{{ message.name }}|{% endfor %}"
    model = altered(tiny_model("gpt_oss"), tmp_path, {"chat_template.jinja": template})
    assert next_prompt(trace, None, ["4"], model=model) == "||Use the tool.|||add|"


@pytest.mark.parametrize(
    "parser, output",
    [
        ("muse", ' to=self<|message|>Hm.<|eom|><|start|>assistant to=add<|message|>{"a": 2}<|eot|>'),
        ("muse", ' to=user<|message|>Wait.<|eom|> to=developer<|message|><|eom|> to=add<|message|>{"a": 2}'),
        ("openai_gptoss", f" to=functions.sub<|end|>{HARMONY_CALL}"),
    ],
)
def test_only_a_calls_own_header_names_it(parser, output):
    [call] = assistant_message(trace_with(parser=parser, untokenised_text=output))["tool_calls"]
    assert call["function"] == json.loads(CALL)


def test_a_call_that_a_server_split_off_names_itself_though_the_raw_output_has_its_header():
    server = ServerReply(reasoning="Use the tool.", tool_calls=[CALL])
    trace = trace_with(parser="openai_gptoss", untokenised_text=HARMONY_CALL, server=server)
    assert [call["function"] for call in assistant_message(trace)["tool_calls"]] == [json.loads(CALL)]


def test_smollm3s_template_reads_no_fields_so_calls_go_in_the_content():
    assert f"{QWEN_CALL}<|im_end|>" in next_prompt(scripted("qwen3", QWEN_CALL), None, "4", model=SMOLLM3)


def test_a_call_that_does_not_decode_goes_back_as_it_was_written():
    call = "<tool_call>\n<function=add>\n</tool_call>"
    assert call in next_prompt(scripted("qwen3", call), None, "4")


def test_a_turn_needs_a_conversation_and_a_fitting_reply():
    for trace, reply, cause in [
        (ask("qwen3", raw_prompt="Hi", max_new_tokens=1), ["More?"], "no messages"),
        (ask("qwen3"), [], "needs a message"),
        (scripted("qwen3", QWEN_CALL), [None, ["4", "5"]], "2 for 1"),
    ]:
        with pytest.raises(ValueError, match=cause):
            next_turn_job(trace, *reply)


@pytest.mark.parametrize("family", ["qwen3", "gpt_oss", "hunyuan"])
def test_a_calls_arguments_may_be_a_string_of_json_as_in_the_openai_api(family):
    def prompt(arguments):
        call = {"id": "1", "type": "function", "function": {"name": "add", "arguments": arguments}}
        messages = [{"role": "user", "content": "Add."}, {"role": "assistant", "content": None, "tool_calls": [call]}]
        return runtime_for("nothing").preview(job_for(family, messages=messages)).prompt.text

    assert prompt('{"a":2}') == prompt({"a": 2}) and '{"a": 2}' in prompt({"a": 2})


def test_content_may_be_a_list_of_text_parts_and_of_nothing_else():
    def prompt(content):
        return runtime_for("nothing").preview(job_for("qwen3", content)).prompt.text

    assert prompt([{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]) == prompt("One\nTwo")
    with pytest.raises(ValueError, match="not text"):
        prompt([{"type": "image_url", "image_url": {"url": "cat.png"}}])


@pytest.mark.parametrize("family, fate", [("qwen3", "dropped"), ("hunyuan", "kept")])
def test_what_became_of_earlier_reasoning_does_not_depend_on_its_words(family, fate):
    said = [{"role": "assistant", "content": "4", "reasoning_content": thought} for thought in ("4", "", "Hm.")]
    messages = [message for reply in said for message in ({"role": "user", "content": "Hm."}, reply)]
    trace = ask(family, messages=[*messages, messages[0]], max_new_tokens=1)
    assert trace.prompt.earlier_reasoning == [fate, "none", fate]
    assert finish(branch_job(trace, 0, precision="fp32")).prompt.earlier_reasoning == trace.prompt.earlier_reasoning


@pytest.mark.parametrize("parser, fate", [("qwen3", "kept"), ("none", "unsent")])
def test_a_template_that_prints_history_verbatim_is_not_blamed(parser, fate):
    said = {"role": "assistant", "content": "4", "reasoning_content": "Two and two."}
    messages = [{"role": "user", "content": "2+2?"}, said, {"role": "user", "content": "Sure?"}]
    trace = runtime_for("nothing").preview(job_for("qwen3", model=SMOLLM2, messages=messages, parser=parser))
    assert (trace.prompt.earlier_reasoning, "<think>\nTwo and two." in trace.prompt.text) == ([fate], fate == "kept")
