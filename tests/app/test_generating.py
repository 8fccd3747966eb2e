"""The Generate tab's forms, from the fields to the traces on a visitor's screen."""

import json

import pytest

from playground import parse
from playground.generation.run import Grown
from playground.service.backend import Backend
from playground.service.forms import BranchForm, ContinueForm, GenerateForm, ReplyForm, ToolResultsForm, read_form
from playground.service.options import Options
from playground.service.visitor.visitor import Visitor
from tests.support.tiny_models import QUESTION, tiny_model

RAMBLE = {"temperature": "50", "top_k": "0", "top_p": "1", "seed": "3"}


@pytest.fixture(scope="module")
def backend():
    return Backend(Options())


def stream_of(backend, visitor, form, activity, **fields):
    filled = read_form(form, {"model": tiny_model("qwen3"), "message": QUESTION} | fields)
    return backend.generate(filled.job(visitor.screen.trace), activity, visitor)


@pytest.fixture
def visitor():
    return Visitor()


@pytest.fixture
def press(backend, visitor):
    def press(form, **fields):
        list(visitor.stream("model", lambda activity: stream_of(backend, visitor, form, activity, **fields)))
        assert visitor.screen.data.values.get("notice") is None
        return visitor.screen.trace

    return press


@pytest.mark.parametrize("typed", ["4096", "4,096", " 4 096 ", "4\u202f096", "4_096", "4'096"])
def test_a_whole_number_may_have_separators(typed):
    assert read_form(GenerateForm, {"max_new_tokens": typed}).max_new_tokens == 4096


def test_a_fraction_may_have_a_comma_and_stop_ids_keep_theirs():
    settings = read_form(GenerateForm, {"temperature": "0,7", "stop_ids": "13,198"}).settings()
    assert (settings.temperature, settings.stop_ids) == (0.7, [13, 198])


@pytest.mark.parametrize(
    ("name", "typed"), [("max_new_tokens", "4,09"), ("max_new_tokens", "0"), ("samples", "many"), ("stop_ids", "1 x")]
)
def test_an_error_names_the_field_by_its_label(name, typed):
    with pytest.raises(ValueError, match=r"^The label: Input should be"):
        read_form(GenerateForm, {name: typed}, {name: "The label"})


@pytest.mark.parametrize(
    ("form", "fields"), [(BranchForm, {"index": 2}), (ReplyForm, {}), (ToolResultsForm, {"results": ["4"]})]
)
def test_the_settings_on_the_page_apply_to_whatever_follows_a_trace(press, form, fields):
    press(GenerateForm, max_new_tokens="3", temperature="0.1")
    call = '</think><tool_call>{"name": "add", "arguments": {}}</tool_call><|im_end|>'
    parent = press(BranchForm, index=2, text=call if form is ToolResultsForm else "a", thinking_budget="40")
    trace = press(form, max_new_tokens="4", samples="2", **RAMBLE, **fields)
    assert [(each.parent, each.request.settings["seed"]) for each in trace.family[2:]] == [
        (parent.index, 3),
        (parent.index, 4),
    ]
    assert (len(trace.tokens) - (trace.fork or 0), trace.request.settings["temperature"]) == (4, 50)
    assert "thinking_budget" not in trace.request.settings


def test_a_branch_keeps_the_thinking_switch_of_its_prompt(press):
    press(GenerateForm, thinking=False)
    assert press(BranchForm, index=1, thinking=True).request.thinking is False


def test_continue_lengthens_the_sample_on_screen_as_if_it_had_never_stopped(press, visitor):
    whole = press(GenerateForm, samples="3", max_new_tokens="12", **RAMBLE).family
    samples = press(GenerateForm, samples="3", max_new_tokens="6", **RAMBLE).family
    visitor.show(samples[2])
    assert press(ContinueForm, samples="3", max_new_tokens="6", **RAMBLE) is samples[2]
    assert [len(each.tokens) for each in samples] == [6, 6, 12]
    assert samples[2].output_ids == whole[2].output_ids
    assert visitor.screen.data.length("cells") == 12


def test_continue_with_a_schema_makes_a_branch_that_obeys_it(press):
    cut = press(GenerateForm, max_new_tokens="4")
    branch = press(ContinueForm, json_schema='{"enum": ["yes"]}')
    assert (len(cut.tokens), branch.fork, json.loads(parse(branch).answer)) == (4, 4, "yes")


def test_a_sample_that_ends_is_shown_as_finished_while_the_others_go_on(backend, press, visitor):
    fields = RAMBLE | {"samples": "2", "max_new_tokens": "6"}
    stop_id = press(GenerateForm, **fields).output_ids[1]
    seen = []

    def watched(activity):
        for event in stream_of(backend, visitor, GenerateForm, activity, stop_ids=str(stop_id), **fields):
            yield event
            if isinstance(event, Grown):
                visitor.since(None, 0)
                seen.append(visitor.screen.data.values["running"])

    list(visitor.stream("model", watched))
    assert seen == [True, False, False, False, False, False]
    assert [len(each.tokens) for each in visitor.screen.trace.family] == [2, 6]
