"""Requests are linked to the replies that they continue, and what a client lost is named. All logs are constructed."""

import json
import random
import shlex
from copy import deepcopy

import pytest

from playground import diagnose, limits, read_trace, read_traces
from playground.analysis.summary import markdown_summary
from playground.analysis.table.rows import Reading
from playground.analysis.table.workers import read_batches
from playground.service.options import Options
from playground.service.paste import totals_of_paste
from playground.service.public.policy import Policy
from playground.sources.conversations.history import question_of, turns_of
from playground.sources.conversations.linking import Linker, exchange_of
from playground.sources.door import open_input
from playground.trace import RecordedRequest
from playground.view.drawing.conversation import conversation_rows
from playground.view.export import export_html
from playground.view.state import View
from tests.support.conversations import (
    HISTORIES,
    MODEL,
    QUESTION,
    WITHOUT_IDS,
    damaged,
    exchanges,
    log_of,
    request,
    response,
    steps_of,
)
from tests.support.protocols import PROTOCOLS, Said
from tests.support.responses import chat

CODES = ("history-dropped", "history-changed", "unanswered-call")
STEPS = steps_of(3)
ASKED = {"role": "user", "content": QUESTION}
DAMAGE = {
    "reasoning stripped": ({"reasoning": ""}, "history-dropped", "did not send it back"),
    "reasoning cut": ({"reasoning": "Port"}, "history-changed", "`Port a2 comes next.` became `Port`"),
    "argument changed": ({"arguments": {"port": "Oban", "days": 1}}, "history-changed", '`"a2"` became `"Oban"`'),
    "argument retyped": ({"arguments": {"port": "a2", "days": True}}, "history-changed", "`1` became `true`"),
    "argument lost": ({"arguments": {"port": "a2"}}, "history-changed", "`days` changed: `1` was left out"),
    "call renamed": ({"name": "tide"}, "history-changed", "as a call to `tide`"),
    "call removed": ({"arguments": None}, "history-changed", "a call to `get_tide`, and the client did not"),
    "result missing": ({"result": None}, "unanswered-call", "has no result"),
    "result misfiled": ({"result_id": "other"}, "unanswered-call", "the result is for `other`"),
}


def found(trace, severity="warning"):
    return [each for each in diagnose(trace) if each.code in CODES and each.severity == severity]


def warned(rows):
    """The codes of each row that has a warning, by its line."""
    traces = enumerate(read_traces(log_of(rows)), 1)
    return {line: codes for line, trace in traces if (codes := [each.code for each in found(trace)])}


def placings(rows):
    linker = Linker()
    return [linker.place(exchange_of(read_trace(row)))[:2] for row in rows]


def call(number, arguments="{}", name="look"):
    return {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": arguments}}


def result(number):
    return {"role": "tool", "tool_call_id": f"call_{number}", "content": f"Seen {number}"}


def two_requests(sent, *returned, model=MODEL, finish="tool_calls"):
    first = {"request": {"model": model, "messages": [ASKED]}, "response": chat(sent, finish, model=model)}
    then = {"model": model, "messages": [ASKED, *returned]}
    return [first, {"request": then, "response": chat({"reasoning": "So.", "content": "Done."}, model=model)}]


@pytest.mark.parametrize("protocol", HISTORIES)
def test_a_sound_loop_has_no_finding(protocol):
    traces = list(read_traces(log_of(exchanges(STEPS, protocol=protocol))))
    assert [found(trace) + found(trace, "info") for trace in traces] == [[]] * 4
    assert {question_of(trace) for trace in traces} == {QUESTION}


@pytest.mark.parametrize("protocol", HISTORIES)
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_a_warning_where_it_first_shows_and_a_note_after(protocol, damage):
    changes, code, words = DAMAGE[damage]
    traces = list(read_traces(log_of(exchanges(STEPS, damaged(STEPS, 2, **changes), protocol))))
    if damage == "result misfiled" and protocol in WITHOUT_IDS:
        assert not any(map(found, traces))
        return
    assert [bool(found(trace)) for trace in traces] == [False, False, True, False]
    for finding in found(traces[2])[0], found(traces[3], "info")[0]:
        assert finding.code == code
        assert finding.message.startswith("In turn 2 ")
        assert words in finding.message


@pytest.mark.parametrize("protocol", HISTORIES)
def test_a_streamed_reply_is_compared_too(protocol):
    rows = exchanges(STEPS[:1], damaged(STEPS, 1, arguments={"port": "Oban"}), protocol)
    _, stream, framed = PROTOCOLS[protocol]
    body = framed(*stream(Said(STEPS[0].reasoning, "", STEPS[0].arguments))).replace('"c1"', f'"{STEPS[0].id}"')
    rows[0] |= {"route": "/", "response": {"status_code": 200, "body": body.replace("'c1'", repr(STEPS[0].id))}}
    assert warned(rows) == {2: ["history-changed"]}


def test_every_way_in_links_the_same():
    rows = exchanges(STEPS, damaged(STEPS, 2, reasoning=""))
    flat = "\n".join(json.dumps(row[part]) for row in rows for part in ("request", "response"))
    entries = [
        {
            "request": {"method": "POST", "url": "/", "postData": {"text": json.dumps(row["request"])}},
            "response": {"content": {"text": json.dumps(row["response"])}},
        }
        for row in rows
    ]
    har = json.dumps({"log": {"entries": entries}}, indent=1)
    for source in rows, iter(rows), flat, json.dumps(rows, indent=1), har:
        assert [len(found(trace)) for trace in read_traces(source)] == [0, 0, 1, 0]
    for source in rows, log_of(rows), har:
        assert [len(found(trace)) for trace in read_trace(source).family] == [0, 0, 1, 0]


def test_the_route_of_the_api_totals_the_same():
    totals = totals_of_paste(Policy(Options()), log_of(exchanges(STEPS, damaged(STEPS, 2, reasoning=""))), Reading())
    assert (totals["findings"][0]["code"], totals["findings"][0]["lines"]) == ("history-dropped", [3])


def test_a_saved_trace_keeps_its_losses(tmp_path):
    trace = list(read_traces(log_of(exchanges(STEPS, damaged(STEPS, 3, reasoning="")))))[-1]
    trace.save(tmp_path / "trace.json")
    assert found(read_trace(tmp_path / "trace.json")) == found(trace) != []


def test_a_client_that_always_strips_is_warned_at_each_turn_with_the_earlier_ones_named():
    rows = exchanges(STEPS, [step._replace(reasoning="") for step in STEPS])
    assert warned(rows) == {line: ["history-dropped"] for line in (2, 3, 4)}
    assert "The same happened in turns 1 and 2." in found(list(read_traces(rows))[-1])[0].message


@pytest.mark.parametrize(
    ("model", "severities"), [("glm-4.7", ["warning"]), ("my-model", ["info"]), ("DeepSeek-R1-0528-Qwen3-8B", [])]
)
def test_dropped_reasoning_is_as_grave_as_the_model_makes_it(model, severities):
    rows = two_requests(
        {"reasoning": "Look.", "tool_calls": [call(1)]},
        {"role": "assistant", "tool_calls": [call(1)]},
        result(1),
        model=model,
    )
    assert [each.severity for each in diagnose(list(read_traces(rows))[1]) if each.code in CODES] == severities


SENT = {"reasoning": "Look twice.", "content": "Wait.", "tool_calls": [call(1, '{"q": "é", "n": 1.0}'), call(2, "")]}
BACK = SENT | {"role": "assistant"}
RESULTS = [result(1), result(2)]
HARMLESS = {
    "JSON written otherwise": [BACK | {"tool_calls": [call(1, '{"n":1,\n"q":"\\u00e9"}'), call(2)]}, *RESULTS],
    "arguments as an object": [BACK | {"tool_calls": [call(1, {"q": "é", "n": 1}), call(2, {})]}, *RESULTS],
    "all in another order": [BACK | {"tool_calls": SENT["tool_calls"][::-1]}, *RESULTS[::-1]],
    "new IDs throughout": [BACK | {"tool_calls": [call(8, '{"q": "é", "n": 1}'), call(9)]}, result(8), result(9)],
    "reasoning in the text": [BACK | {"reasoning": None, "content": "<think>\nLook twice.\n</think>Wait."}, *RESULTS],
    "reasoning sealed": [BACK | {"reasoning": None, "reasoning_details": [{"type": "reasoning.encrypted"}]}, *RESULTS],
    "the user spoke again": [BACK | {"reasoning": None}, *RESULTS, {"role": "user", "content": "And?"}],
    "a message for each call": [
        BACK | {"tool_calls": SENT["tool_calls"][:1]},
        result(1),
        {"role": "assistant", "tool_calls": SENT["tool_calls"][1:]},
        result(2),
    ],
    "no result has an ID": [BACK, *[{"role": "tool", "content": "Seen"}] * 2],
    "the user before a result": [BACK, result(1), {"role": "user", "content": "Hurry."}, result(2)],
}


@pytest.mark.parametrize("name", HARMLESS)
def test_what_is_no_loss(name):
    trace = list(read_traces(two_requests(SENT, *HARMLESS[name])))[1]
    assert found(trace) + found(trace, "info") == []


@pytest.mark.parametrize(
    ("returned", "words"),
    [
        ([BACK | {"tool_calls": SENT["tool_calls"][:1]}, result(1)], "did not send it back"),
        ([BACK | {"tool_calls": [*SENT["tool_calls"], call(2)]}, *RESULTS, result(2)], "more than once"),
        ([BACK | {"tool_calls": [call(1, "{'q': 'é', 'n': 1.0}"), call(2)]}, *RESULTS], "its arguments changed"),
        ([BACK, result(2)], "has no result"),
        ([BACK, result(1), {"role": "tool", "content": "Seen"}], "`call_2`, but the result has none"),
        ([BACK, {"role": "tool", "name": "look", "content": "Seen"}, result(2)], "`call_1`, but the result has none"),
        ([BACK, *RESULTS, result(3)], "`call_3` answers no call"),
    ],
)
def test_one_of_two_calls_is_damaged(returned, words):
    (finding,) = found(list(read_traces(two_requests(SENT, *returned)))[1])
    assert words in finding.message


def test_a_thought_that_the_server_left_in_the_content_must_come_back_too():
    sent = {"content": "<think>Look.</think>Wait.", "tool_calls": [call(1)]}
    back = sent | {"role": "assistant"}
    assert warned(two_requests(sent, back, result(1), model="MiniMax-M2")) == {}
    stripped = two_requests(sent, back | {"content": "Wait."}, result(1), model="MiniMax-M2")
    assert warned(stripped) == {2: ["history-dropped"]}


def test_a_reply_that_was_cut_off_need_not_come_back():
    sent = {"reasoning": "Look.", "content": "Wait.", "tool_calls": [call(1, '{"q": "')]}
    assert warned(two_requests(sent, {"role": "assistant", "content": "Wait."}, ASKED, finish="length")) == {}


def test_an_example_in_the_prompt_is_not_taken_for_a_reply():
    example = {"role": "assistant", "reasoning": "An example.", "tool_calls": [call(7, '{"q": "x"}')]}
    assert warned(two_requests(SENT, example, result(7))) == {}


LONG = steps_of(6)
SHORTENED = {
    "a window": lambda steps: request(steps[-2:]),
    "a summary": lambda steps: request(steps[-1:], question="So far: three ports are known."),
    "old results cleared": lambda steps: request(
        [step._replace(result="[cleared]") for step in steps[:-1]] + steps[-1:]
    ),
    "old arguments cleared": lambda steps: request(
        [s._replace(arguments={"port": "…"}) for s in steps[:-1]] + steps[-1:]
    ),
    "old calls removed": lambda steps: request(
        [s._replace(reasoning="", arguments=None, result=None) for s in steps[:-1]] + steps[-1:]
    ),
}


@pytest.mark.parametrize("name", SHORTENED)
def test_a_history_that_is_shortened_on_purpose_stays_one_quiet_conversation(name):
    def shortened(returned):
        rows = exchanges(LONG, returned)
        return [row | {"request": SHORTENED[name](returned[:n])} if n > 3 else row for n, row in enumerate(rows)]

    assert warned(shortened(LONG)) == {}
    assert placings(shortened(LONG)) == [(1, turn) for turn in range(1, 8)]
    assert warned(shortened(damaged(LONG, 5, reasoning=""))) == {6: ["history-dropped"]}


def test_an_old_turn_that_changes_later_is_named_then():
    rows = exchanges(STEPS)
    rows[3]["request"] = request(damaged(STEPS, 1, arguments={"port": "X", "days": 1}))
    assert warned(rows) == {4: ["history-changed"]}


@pytest.mark.parametrize("protocol", HISTORIES)
@pytest.mark.parametrize("seed", range(3))
def test_conversations_that_interleave_with_one_question_and_retries(protocol, seed):
    shuffle = random.Random(seed)
    waiting = {}
    for tag in "defghijklmno":
        steps = steps_of(3, tag)
        waiting[tag] = exchanges(steps, damaged(steps, 2, reasoning="") if tag == "f" else None, protocol)
    rows = []
    owners = []
    while waiting:
        tag = shuffle.choice(sorted(waiting))
        row = waiting[tag].pop(0)
        if len(waiting[tag]) == 2:  # the client asks twice, and goes on from the first reply
            rows += [row, row | {"response": response(steps_of(1, f"{tag}-again")[0], protocol)}]
            owners += [(tag, 2)] * 2
        else:
            rows.append(row)
            owners.append((tag, 4 - len(waiting[tag])))
        if not waiting[tag]:
            del waiting[tag]
    assert warned(rows) == {owners.index(("f", 3)) + 1: ["history-dropped"]}
    numbers = {tag: number for number, tag in enumerate(dict.fromkeys(tag for tag, _ in owners), 1)}
    assert placings(rows) == [(numbers[tag], turn) for tag, turn in owners]


@pytest.mark.parametrize("protocol", HISTORIES)
def test_an_agent_that_repeats_itself_exactly_is_followed_turn_by_turn(protocol):
    steps = [STEPS[0]._replace(id="call_0")] * 12
    rows = exchanges(steps, damaged(steps, 11, reasoning=""), protocol)
    assert warned(rows) == {12: ["history-dropped"]}
    assert placings(rows) == [(1, turn) for turn in range(1, 14)]


def test_a_retried_request_is_warned_again():
    rows = exchanges(STEPS[:1], damaged(STEPS, 1, reasoning=""))
    assert warned([*rows, rows[1]]) == {2: ["history-dropped"], 3: ["history-dropped"]}


def test_ids_that_every_conversation_uses_link_nothing():
    one = [step._replace(id="call_0") for step in steps_of(2, "a")]
    other = [step._replace(id="call_0") for step in steps_of(2, "b")]
    rows = [*exchanges(one), *exchanges(other, question="And low tide?")[2:]]
    assert warned(rows) == {}
    assert placings(rows)[-1] == (2, 3)


@pytest.mark.parametrize("protocol", HISTORIES)
@pytest.mark.parametrize("port", ["a1", "Oban"])
def test_a_turn_that_may_be_another_runs_is_a_note_that_says_so(protocol, port):
    one = STEPS[0]._replace(id="call_0")
    other = one._replace(reasoning="The tables will have it.", arguments={"port": port, "days": 1})
    rows = [*exchanges([one], protocol=protocol), exchanges([other], protocol=protocol)[1]]
    assert warned(rows) == {}
    for note in found(list(read_traces(rows))[-1], "info"):
        assert "either the log lacks this turn's own reply, or " in note.message


def test_reasoning_in_other_words_is_a_warning_only_under_a_unique_id():
    assert warned(exchanges(STEPS, damaged(STEPS, 1, reasoning="Other words."))) == {2: ["history-changed"]}
    counted = [STEPS[0]._replace(id="call_0")]
    _, last = read_traces(exchanges(counted, damaged(counted, 1, reasoning="Other words.")))
    assert (found(last), [note.code for note in found(last, "info")]) == ([], ["history-changed"])


@pytest.mark.parametrize("protocol", HISTORIES)
@pytest.mark.parametrize("turn", [2, 3, 11])
def test_an_earlier_turns_reasoning_is_noticed_among_identical_calls(protocol, turn):
    steps = [STEPS[0]._replace(id="call_0", reasoning=f"Try {n} of 12.") for n in range(1, 13)]
    rows = exchanges(steps, damaged(steps, turn, reasoning=steps[0].reasoning), protocol)
    assert warned(rows) == {turn + 1: ["history-changed"]}
    assert placings(rows) == [(1, number) for number in range(1, 14)]


def test_a_thought_that_the_model_itself_repeated_is_no_loss():
    steps = [STEPS[0]._replace(id="call_0", reasoning=thought) for thought in ("Ask.", "Again.", "Ask.", "Ask.")]
    rows = exchanges(steps)
    assert warned(rows) == {}
    assert warned([*rows[:2], *rows[3:]]) == {}
    assert warned([*rows[:4], rows[4] | {"request": request(steps[2:])}]) == {}


def test_a_history_that_the_server_stores_has_its_calls_there():
    first, second = exchanges(STEPS[:1], protocol="responses")
    second["request"] |= {"input": second["request"]["input"][-1:], "previous_response_id": "resp_1"}
    assert warned([first, second]) == {}
    assert placings([first, second]) == [(1, 1), (1, 2)]
    assert found(read_trace(second)) == []


@pytest.mark.parametrize("protocol", HISTORIES)
def test_one_pasted_request_is_checked_against_itself(protocol):
    def pasted(steps):
        return read_trace(json.dumps(request(steps, protocol), indent=2))

    assert found(pasted(STEPS)) + found(pasted(STEPS), "info") == []
    (missing,) = found(pasted(damaged(STEPS, 2, result=None)))
    assert (missing.code, missing.message[:10]) == ("unanswered-call", "In turn 2 ")
    (bare,) = found(pasted(damaged(STEPS, 3, reasoning="")), "info")
    assert (bare.code, bare.message[:10]) == ("history-dropped", "In turn 3 ")


def test_a_request_in_a_curl_command_is_checked_against_itself():
    body = json.dumps(request(damaged(STEPS, 2, result=None)))
    command = f"curl http://localhost:8000/v1/chat/completions -d {shlex.quote(body)}"
    assert [finding.code for finding in found(read_trace(command))] == ["unanswered-call"]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_pasted_response_is_compared_with_the_request_after_it(indent):
    parts = response(STEPS[0]), request(damaged(STEPS, 1, reasoning="")[:1])
    _, following = read_trace("\n".join(json.dumps(part, indent=indent) for part in parts)).family
    assert [finding.code for finding in found(following)] == ["history-dropped"]


def test_a_request_that_the_server_refused_is_checked():
    first, second = exchanges(STEPS[:1], damaged(STEPS, 1, arguments=None))
    refusal = {"error": {"message": "Messages with role 'tool' must be a response to a preceding message"}}
    second |= {"route": "/v1/chat/completions", "response": {"status_code": 400, "body": refusal}}
    assert "history-changed" in warned([first, second])[2]


def test_a_training_row_with_calls_written_in_its_text_is_left_alone():
    turns = [
        ASKED,
        {"role": "assistant", "content": '<tool_call>{"name": "look", "arguments": {}}</tool_call>'},
        {"role": "tool", "content": "Seen"},
        {"role": "assistant", "content": "<think>So.</think>Done."},
    ]
    *_, trace = read_traces([{"messages": turns}])
    assert found(trace) + found(trace, "info") == []


def test_any_json_in_place_of_a_message_or_a_block_is_read_without_a_crash():
    choose = random.Random(0)
    junk = [None, 1, True, "", "x", [], {}, [[]], [None], {"type": []}, {"type": {"a": 1}}, [{"text": 1}]]

    def spoil(value):
        if choose.random() < 0.08:
            return deepcopy(choose.choice(junk))
        if isinstance(value, dict):
            return {key: spoil(item) for key, item in value.items()}
        return [spoil(item) for item in value] if isinstance(value, list) else value

    traces = [read_trace(exchanges(STEPS, protocol=protocol)[-1]) for protocol in HISTORIES]
    linker = Linker()
    for trace in traces * 40:
        messages = [message for message in map(spoil, trace.request.messages) if isinstance(message, dict)]
        spoiled = linker.link(trace.with_request(messages=messages))
        turns = turns_of(RecordedRequest(messages))
        assert len(conversation_rows(spoiled)) in (0, len(turns))
        assert all("\n" not in finding.message for finding in diagnose(spoiled))


def test_past_its_limit_the_linker_forgets_and_does_not_guess(monkeypatch):
    monkeypatch.setattr(limits, "LINKED_CHARACTERS", 10_000)
    first, second = exchanges(STEPS[:1], damaged(STEPS, 1, name="tide"))
    others = [exchanges(steps_of(1, str(n)), question=str(n))[0] for n in range(20)]
    assert warned([first, *others[:2], second]) == {4: ["history-changed"]}
    assert warned([first, *others, second]) == {}


@pytest.mark.parametrize("cores", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_table_links_across_batches_and_workers(cores):
    steps = steps_of(12)
    rows = exchanges(steps, damaged(steps, 11, name="tide"))
    batch = next(open_input(log_of(rows)).rows.batches())
    batches = [batch._replace(first=number, lines=[line]) for number, line in enumerate(batch.lines, 1)]
    read = [row for _, own in read_batches(batches, Reading(), cores) for row in own]
    assert [row.placing[:2] for row in read] == [(1, turn) for turn in range(1, 14)]
    assert [row.line for row in read if row.verdict.state == "faulty"] == [12]


KEY = "sk-proj-Zq81xLmT4vRb92KdWp7YcN3h"


def test_the_viewer_has_each_turn_with_its_loss_and_no_key():
    trace = list(read_traces(exchanges(STEPS, damaged(STEPS, 2, reasoning=""))))[-1]
    messages = [*trace.request.messages[:-1], trace.request.messages[-1] | {"content": f"OPENAI_API_KEY={KEY}"}]
    rows = conversation_rows(trace.with_request(messages=messages))
    assert [[part["kind"] for part in row["parts"]] for row in rows] == [
        ["text"],
        ["thought", "call", "result"],
        ["call", "result"],
        ["thought", "call", "result"],
    ]
    assert [[loss["gone"] for loss in row["losses"]] for row in rows] == [[], [], [STEPS[1].reasoning], []]
    assert rows[-1]["parts"][-1]["text"] == "OPENAI_API_KEY=[key removed]"


@pytest.mark.parametrize("include_prompt", [True, False])
def test_leaving_out_the_prompt_leaves_out_the_conversation(include_prompt):
    returned = damaged(STEPS, 3, arguments={"port": "Stornoway"}, result="Neap tide", result_id="private_id")
    trace = list(read_traces(exchanges(STEPS, returned)))[-1]
    html = export_html(View(trace, [trace.parser]), include_prompt=include_prompt)
    summary = markdown_summary(trace, [], include_prompt=include_prompt)
    for private in "Stornoway", "Neap tide", "private_id", QUESTION, STEPS[0].reasoning:
        assert (private in html) == include_prompt
    assert ("Stornoway" in summary) == ("private_id" in summary) == include_prompt
    assert "In turn 3 of the history" in html
    assert "In turn 3 of the history" in summary
