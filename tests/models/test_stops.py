import pytest

from playground.generation.job import branch_job
from playground.generation.settings import make_settings
from tests.support.running import ask, finish, scripted

OUTPUT = "<think>\nIt is four.\n</think>\n\nIt is four.\nReally 🧮 so.\n\nYes"


@pytest.mark.parametrize(
    "stops, scope, fired, ending",
    [
        (["s fo"], "everywhere", "s fo", "<think>\nIt is four"),
        (["s fo"], "answer", "s fo", "</think>\n\nIt is four"),
        (["</think>"], "everywhere", "</think>", "</think>"),
        (["</think>", "think"], "answer", None, "Yes<|im_end|>"),
        (["\n"], "answer", "\n", "\n\nIt is four.\n"),
        (["\n\n"], "answer", "\n\n", "so.\n\n"),
        (["\nReally"], "answer", "\nReally", "Really"),
        (["🧮"], "answer", "🧮", "🧮"),
        (["four", "s f"], "everywhere", "s f", "<think>\nIt is four"),
        (["is five"], "everywhere", None, "Yes<|im_end|>"),
    ],
)
def test_stop_strings_fire_across_token_edges_and_only_in_scope(stops, scope, fired, ending):
    trace = scripted("qwen3", OUTPUT, stop=stops, stop_scope=scope)
    assert (trace.ending.finish_reason, trace.ending.stop_reason) == ("stop", fired)
    assert trace.text.endswith(ending)


@pytest.mark.parametrize("scope, count", [("everywhere", 1), ("answer", 2)])
def test_a_stop_id_is_named_by_the_trace(scope, count):
    trace = scripted("qwen3", OUTPUT, stop_ids=[3040], stop_scope=scope)
    assert (trace.ending.stop_reason, trace.tokens[-1].text, trace.output_ids.count(3040)) == (3040, " four", count)


def test_a_wrapper_is_not_answer_text():
    trace = scripted("hunyuan", "<think>\nHm\n</think>\n<answer>\n4\n</answer>", stop=["answer"], stop_scope="answer")
    assert trace.ending.stop_reason is None


def test_a_stop_may_begin_in_a_branchs_prefix_but_not_end_there():
    parent = ask("qwen3", max_new_tokens=5)
    assert parent.text == "<think>\nOkay, two"
    settings = make_settings(temperature=0, stop=["Okay", "two plus"])
    trace = finish(branch_job(parent, 5, precision="fp32", settings=settings))
    assert (trace.text, trace.ending.stop_reason) == ("<think>\nOkay, two plus", "two plus")
