"""Every kind of parser answers the same questions."""

import pytest

from playground.engines.tokenizer import with_tokens
from playground.lanes import find_parser
from playground.trace import ServerReply
from tests.support.traces import trace_with

OUTPUT = "<think>Two and two.</think>Four."
KINDS = ["qwen3", "native", "transformers:qwen3"]


@pytest.fixture
def trace():
    reply = ServerReply(reasoning="Two and two.", content="Four.")
    return with_tokens(trace_with(untokenised_text=OUTPUT, server=reply, parser="qwen3"))


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_reads_a_lane_that_covers_the_output(name, trace):
    lane = find_parser(name, trace).read()
    assert (lane.split.parser, lane.split.reasoning, lane.split.answer) == (name, "Two and two.", "Four.")
    assert "".join(OUTPUT[span.start : span.end] for span in lane.spans) == OUTPUT
    assert lane.by_server == (name == "native")


@pytest.mark.parametrize("name", KINDS)
def test_a_parser_can_be_fed_exactly_where_it_says_so(name, trace):
    parser = find_parser(name, trace)
    output = parser.feed(trace, 1)
    if parser.reads_output:
        assert (len(output.deltas), output.split(name).answer) == (len(trace.tokens), "Four.")
    else:
        assert (output.deltas, output.failure) == ([], "unavailable")


def test_a_servers_split_leads_a_format_but_not_an_engine(trace):
    assert [find_parser(name, trace).lead().split.parser for name in KINDS] == ["native", "native", KINDS[2]]


def test_a_name_that_an_engine_lacks_is_refused_only_on_reading(trace):
    parser = find_parser("Transformers: qwen33", trace)
    assert parser.name == "transformers:qwen33"
    with pytest.raises(ValueError, match="has no parser 'qwen33'"):
        parser.read()
