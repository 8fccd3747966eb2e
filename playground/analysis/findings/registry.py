"""Every rule, in the order that causes come before their symptoms, and which of them the evidence allows."""

from functools import cache
from typing import NamedTuple

from playground.analysis.findings.evidence import Subject
from playground.analysis.findings.rule import Rule
from playground.analysis.findings.rules import (
    answer,
    calls,
    content,
    ending,
    errors,
    headers,
    history,
    malformed_calls,
    markers,
    prompt,
    rendering,
    repetition,
    request,
    source,
    streams,
    training,
    transport,
    turns,
)
from playground.analysis.findings.sight import Fact

RULES = (
    source.unread_input,
    errors.reported_error,
    training.rendered_row,
    history.lost_history,
    request.history_dropped,
    request.tools_dropped,
    rendering.parts_dropped,
    rendering.no_generation_prompt,
    streams.call_index,
    streams.unjoined_deltas,
    streams.early_finish,
    streams.no_finish,
    streams.hidden_limit,
    repetition.loop,
    repetition.circling,
    repetition.reserved_tokens,
    content.duplicated_reasoning,
    transport.special_tokens_stripped,
    transport.marker_across_chunks,
    transport.stream_differs,
    markers.wrong_parser,
    ending.structured_output,
    markers.split_at_quotation,
    prompt.thinking_switch,
    prompt.prompt_opened,
    prompt.stale_history_marker,
    turns.run_on,
    headers.harmony_header,
    calls.quoted_opener,
    malformed_calls.part_of_a_broken_call,
    calls.tool_in_content,
    calls.call_in_unknown_syntax,
    calls.tool_in_reasoning,
    malformed_calls.malformed_calls,
    malformed_calls.call_id,
    answer.output_dropped,
    malformed_calls.missing_call,
    streams.stop_beside_call,
    turns.template_leak,
    turns.bent_token,
    markers.literal_marker,
    markers.missed_marker,
    markers.repeated_marker,
    markers.answer_wrapper,
    content.block_in_content,
    content.unknown_block,
    content.thought_without_markers,
    content.leaked_token,
    answer.stopped_at_once,
    ending.stop_string,
    ending.thinking_budget,
    ending.thought_cut_short,
    ending.out_of_tokens,
    ending.unclosed_reasoning,
    answer.empty_answer,
    ending.cut_off,
    ending.copy_ends_in_reasoning,
    request.tool_choice_ignored,
    request.schema_ignored,
    transport.field_name,
)


class Selection(NamedTuple):
    run: list[Rule]
    withheld: list[Rule]  # for want of evidence


@cache
def rules_for(unseen: frozenset[Fact], subjects: frozenset[Subject]) -> Selection:
    """Returns the rules that can run, and those that lack evidence. Cached, since a log's rows are alike."""
    relevant = [rule for rule in RULES if rule.about is None or rule.about in subjects]
    return Selection(
        run=[rule for rule in relevant if rule.needs.isdisjoint(unseen)],
        withheld=[rule for rule in relevant if not rule.needs.isdisjoint(unseen)],
    )
