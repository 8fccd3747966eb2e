"""A request beside the prompt that a server rendered from it."""

import pytest

from playground import diagnose
from playground.templates.sandbox import Chat, JinjaTemplate
from playground.trace import Ending, Prompt, Provenance, RecordedRequest, ServerReply, Trace
from tests.support.constructed_templates import constructed

CALL = {"id": "1", "type": "function", "function": {"name": "get_tide", "arguments": "{}"}}
MESSAGES = [
    {"role": "system", "content": "/no_think Be brief."},
    {"role": "user", "content": "When is high tide?"},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": '{"满潮时间是正午": "12"}'},
]


def drops(prompt):
    trace = Trace(
        provenance=Provenance(origin="server"),
        request=RecordedRequest(messages=MESSAGES),
        prompt=Prompt(prompt),
        server=ServerReply(content="At noon."),
        ending=Ending("stop"),
    )
    return [finding.message for finding in diagnose(trace, "qwen3") if finding.code == "template-drops"]


def rendered(generation_prompt=True, **parts):
    return JinjaTemplate(constructed(**parts)).render(Chat(MESSAGES, generation_prompt=generation_prompt))


@pytest.mark.parametrize(
    "content",
    [
        "message.content",
        "message.content | tojson(ensure_ascii=true)",
        "message.content | replace('/no_think', '')",
    ],
)
def test_a_template_may_escape_and_edit_what_it_keeps(content):
    assert drops(rendered(content=content)) == []


def test_the_end_of_a_prompt_is_not_blamed_for_the_rest():
    assert drops("<|im_start|>assistant\n") == []


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ({"shows": "message.role != 'system'"}, "a system message"),
        ({"shows": "message.role != 'tool'"}, "a tool's result"),
        ({"calls": "[]"}, "a call of `get_tide`"),
        ({"generation_prompt": False}, "does not open the model's turn"),
    ],
)
def test_what_the_prompt_lacks_is_named(parts, said):
    [message] = drops(rendered(**parts))
    assert said in message
