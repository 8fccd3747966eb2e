"""A stranger's paste is measured before it is tokenised, and holds up no small one."""

import json

import pytest

from playground import limits
from playground.service.forms import PasteForm, ServerForm
from playground.service.options import Options
from playground.service.paste import open_paste
from playground.service.public.policy import Policy
from playground.service.visitor.visitor import Visitor
from playground.trace import Token, TraceSet
from playground.trace.file import dump_trace
from playground.trace.settling import EarlyAnswer, Settling
from tests.support.traces import trace_with

TOO_LONG = "word " * (limits.PUBLIC_OUTPUT_CHARACTERS // 5 + 1)
UNLOADABLE = "/no/such/tokenizer"  # so that to reach for it is another error


@pytest.fixture
def policy():
    return Policy(Options(force_public=True, listed_models=(UNLOADABLE,)))


@pytest.mark.parametrize(
    ("text", "part"),
    [
        (TOO_LONG, "output"),
        (f"<|im_start|>user\n{TOO_LONG}<|im_end|>\n<|im_start|>assistant\n<think>a</think>b", "prompt"),
    ],
    ids=["output", "transcript"],
)
def test_too_long_a_paste_is_refused_before_its_tokenizer_is_touched(policy, text, part):
    with pytest.raises(ValueError, match=f"The {part} is longer"):
        policy.read(text, None, UNLOADABLE)
    with pytest.raises(ValueError, match=f"The {part} is longer"):
        open_paste(policy, Visitor(), PasteForm(text=text, tokenizer=UNLOADABLE))


@pytest.mark.parametrize(
    ("count", "answer", "written", "refusal"),
    [
        (1, TOO_LONG, "a", "The output is longer"),
        (1, "a", TOO_LONG, "The output is longer"),
        (limits.PUBLIC_PASTED_TRACES // 2 + 1, "a", "a", "branches in a file"),
    ],
    ids=["answer", "tokens", "count"],
)
def test_a_files_early_answers_count_as_the_branches_that_they_open_as(policy, count, answer, written, refusal):
    settling = Settling("model", {}, [1], answers=[EarlyAnswer(1, 1, answer, [Token(1, "a", written)], "stop")])
    traces = TraceSet(*(trace_with(tokens=[Token(1, "a", "a")], settling=settling) for _ in range(count))).traces
    with pytest.raises(ValueError, match=refusal):
        policy.read(dump_trace(traces[0]), None, None)


def test_a_huge_paste_that_holds_little_opens_and_a_small_one_does_not_wait_for_it(policy):
    huge = json.dumps({"choices": [{"text": "<think>a</think>b", "finish_reason": "stop"}], "padding": TOO_LONG})
    with policy.reading_turn(huge):
        open_paste(policy, visitor := Visitor(), PasteForm(text="small"))
        assert visitor.screen.trace.text == "small"
        assert policy.read(huge, None, None).text == "<think>a</think>b"


def test_too_long_a_request_is_refused_before_it_is_read():
    policy = Policy(Options(force_public=True, server_url="http://operator.invalid/v1"))
    form = ServerForm(message=f'{{"messages": [broken {TOO_LONG}')
    with pytest.raises(ValueError, match="The request is longer"):
        form.request(policy)
