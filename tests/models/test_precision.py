"""A trace records its precision, and whatever goes on from it keeps that."""

import pytest

from playground import read_trace
from playground.generation.job import branch_job, continue_job, next_turn_job
from playground.service.forms import BranchForm, ContinueForm, ReplyForm
from playground.settling.job import settle_job
from playground.settling.summary import branch_at
from playground.trace import TraceBuilder
from tests.support.running import ask, finish
from tests.support.tiny_models import tiny_model
from tests.support.traces import changed


@pytest.fixture
def trace(tmp_path):
    ask("qwen3", precision="int8", max_new_tokens=9).save(tmp_path / "trace.json")
    return read_trace(tmp_path / "trace.json")


def test_auto_is_recorded_as_what_it_chose():
    assert ask("qwen3", precision="auto").provenance.precision == "fp32"


def test_continue_branches_replies_and_settle_keep_the_precision(trace):
    assert finish(branch_job(trace, 3)).provenance.precision == "int8"
    assert finish(next_turn_job(trace, "Why?")).provenance.precision == "int8"
    assert finish(continue_job(trace)) is trace and trace.provenance.precision == "int8"
    settling = finish(settle_job(trace, 2)).settling
    assert settling.precision == branch_at(trace, settling.answers[0].token).provenance.precision == "int8"


@pytest.mark.parametrize("form, fields", [(BranchForm, {"index": 2}), (ContinueForm, {}), (ReplyForm, {})])
@pytest.mark.parametrize("chosen, used", [("auto", "int8"), ("bf16", "bf16")])
def test_the_page_keeps_it_unless_another_is_chosen(trace, form, fields, chosen, used):
    filled = form(model=trace.provenance.model, message="Why?", precision=chosen, **fields)
    assert filled.job(trace).precision == used


def test_going_on_in_another_precision_makes_a_branch(trace):
    branch = finish(continue_job(trace, precision="bf16"))
    assert (branch.fork, branch.provenance.precision) == (9, "bf16")
    assert (len(trace.tokens), trace.provenance.precision) == (9, "int8")


def test_a_trace_of_unknown_precision_goes_on_and_claims_none(trace):
    TraceBuilder(trace).describe(precision=None)
    assert finish(continue_job(trace)) is trace and trace.provenance.precision is None


def test_it_is_kept_however_the_model_is_spelled_and_by_a_settling_that_chose_its_own(trace):
    assert next_turn_job(trace, "Why?", model=f" {trace.provenance.model}/").precision == "int8"
    finish(settle_job(trace, 2, precision="bf16"))
    assert (settle_job(trace, 2).precision, branch_job(trace, 0).precision) == ("bf16", "int8")


def test_another_model_or_a_checkpoints_own_method_is_planned_afresh(trace):
    assert branch_job(trace, 0, model=tiny_model("qwen3_5")).precision == "auto"
    assert branch_job(changed(trace, precision="mxfp4"), 0).precision == "auto"
