"""`probe` against scripted servers on loopback: those that fail, sample, or are SGLang, laid out as its source says."""

import json
import signal
import subprocess
import sys
from functools import partial

import pytest

from playground import diagnose, read_trace
from playground.analysis.findings.diagnose import diagnosis_of
from playground.analysis.probe.checkup import Checkup
from playground.analysis.probe.report import report_of
from playground.analysis.probe.search import Search
from playground.cli import main
from playground.service.forms import ServerForm, read_form
from playground.service.options import Options
from playground.service.public.policy import Policy
from playground.sources.server.as_chat import as_chat
from playground.sources.server.connection import Connection
from playground.sources.server.endpoint import Endpoint
from playground.sources.server.live import ServerRequest, ServerRun
from playground.sources.server.pasted_request import looks_like_request, requests_in
from playground.sources.server.whole_request import WholeRequest
from playground.trace.file import dump_trace
from tests.support.cases import ROOT
from tests.support.mock_server import DROP, HANG, mock_server
from tests.support.responses import chat, chunk, jsonl, sse
from tests.support.vocabularies import encode, tokenizer

ASKED = [{"role": "user", "content": "Is 7 prime?"}]
BODY = {"model": "Qwen/Qwen3-8B", "messages": ASKED}
SENT = json.dumps(BODY)
ESCAPED = SENT.replace('"', r"\"")
SOUND = chat({"reasoning": "It has no divisor.", "content": "Yes."})
CUT = chat({"reasoning": "It has no", "content": None}, "length")
LEAKED = chat({"content": "<think>It has no divisor.</think>Yes."})
CALL = {"id": "a", "type": "function", "function": {"name": "look", "arguments": '{"n": 7}'}}


def whole(response):
    return 200, [json.dumps(response)]


def serving(respond, owner="other"):
    return mock_server(respond, owner, is_stream=False)


def searched(server, **fields):
    search = Search(WholeRequest("chat", BODY | fields), Connection(Endpoint(server.url, None)))
    list(search)
    assert len([each for each in server.requests if each.path.endswith("/completions")]) <= search.most_requests
    return search, report_of(search)


@pytest.fixture
def command(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["probe", *map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_fault_of_the_stream_alone_is_fixed_by_not_streaming():
    def respond(body):
        deltas = [chunk({"content": text}) for text in ("<think>So.</th", "ink>Yes.")]
        return (200, [sse(*deltas, chunk({}, "stop"))]) if body["stream"] else whole(SOUND)

    with serving(respond) as server:
        _, report = searched(server, stream=True, stream_options={"include_usage": True})
    assert (report.headline, report.request.body) == ("Fixed by “unstreamed”.", BODY | {"stream": False})


def test_a_change_that_works_under_one_seed_only_is_no_fix():
    with serving(lambda body: whole(SOUND if body["max_tokens"] > 9 and body["seed"] == 1 else CUT)) as server:
        search, report = searched(server, max_tokens=9)
    assert [(trial.change, len(trial.tries), trial.fixed) for trial in search.trials[:2]] == [
        ("as it is", 3, False),
        ("more tokens", 2, False),
    ]
    assert (report.request, report.headline) == (None, "No change to the request clears `unclosed-reasoning`.")


def test_a_fault_that_comes_now_and_then_is_tried_under_its_own_seed_and_called_uncertain():
    with serving(lambda body: whole(CUT if (body["max_tokens"], body["seed"]) == (9, 42) else SOUND)) as server:
        search, report = searched(server, max_tokens=9, seed=41)
    assert [each.request.body["seed"] for each in search.trials[1].tries] == [42, 41, 43]
    assert "failed in only 1 of 3 tries" in report.headline


def test_a_workaround_states_its_cost_and_the_flag_is_marked_as_not_tried():
    with serving(lambda body: whole(chat({"content": "Yes."}) if "chat_template_kwargs" in body else LEAKED)) as server:
        _, report = searched(server, temperature=0)
    assert report.headline == "Fixed by “thinking off”. The model then answers without thinking."
    assert "Not tried: " in report.markdown and "--reasoning-parser qwen3" in report.markdown
    assert "127.0.0.1" not in report.markdown


def test_a_stream_with_no_finish_reason_is_no_all_clear():
    with serving(lambda _: (200, [sse(chunk({"reasoning": "So.", "content": "Ye"}))])) as server:
        _, report = searched(server, stream=True)
    assert report.rows[0].outcome == "fault"
    assert report.faults[0].finding.code == "broken-stream"
    assert report.verdict == "faulty"


def test_ctrl_c_hangs_up_and_prints_the_finished_trials():
    def respond(body):
        if body["stream"]:
            process.send_signal(signal.SIGINT)
        return (200, [HANG]) if body["stream"] else whole(SOUND)

    with serving(respond) as server:
        arguments = [sys.executable, "-m", "playground", "probe", "--url", server.url, "--json"]
        listen = partial(signal.signal, signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        process = subprocess.Popen(arguments, cwd=ROOT, stdout=subprocess.PIPE, preexec_fn=listen)
        found = json.loads(process.communicate(timeout=120)[0])
    assert (process.returncode, found["complete"], len(found["trials"])) == (130, False, 1)


def test_sglang_gives_ids_and_spells_them():
    prompt, raw = (
        "<|im_start|>user\nIs 7 prime?<|im_end|>\n<|im_start|>assistant\n",
        "<think>七 🦩🦩 é</think>Yes.<|im_end|>",
    )
    ids = {"input_ids": encode("qwen3", prompt), "output_ids": [encode("qwen3", raw)]}

    def respond(body):
        if "tokens" in body:
            return whole({"text": tokenizer("qwen3").decode(body["tokens"], body.get("skip_special_tokens", True))})
        if "prompt" in body:
            return whole({"tokens": encode("qwen3", body["prompt"])})
        assert body["return_input_ids_in_sglext"] and body["return_output_ids_in_sglext"]
        return whole(chat({"reasoning_content": "七 🦩🦩 é", "content": "Yes."}, sglext=ids))

    with serving(respond, "sglang") as server:
        search, report = searched(server, temperature=0)
    [trace] = search.traces.traces
    assert (trace.prompt.text, trace.text, trace.output_ids, report.faults) == (prompt, raw, encode("qwen3", raw), [])
    assert trace.tokens is not None


def test_raw_output_from_a_second_generation_that_differs_is_left_out():
    def respond(body):
        if body.get("_debug_render_only"):
            return whole({"_debug_info": {"rendered_template": "Is 7 prime?"}})
        return whole({"response": "<think>Another thought.</think>Yes."} if body.get("raw") else SOUND)

    with serving(respond, "library") as server:
        search = Search(WholeRequest("chat", BODY | {"temperature": 0}), Connection(Endpoint(server.url, None)))
        list(search)
    [trace] = search.traces.traces
    assert (trace.prompt.text, trace.text) == ("Is 7 prime?", None)
    assert "second generation differed" in trace.note


@pytest.mark.parametrize(
    ("failure", "words"), [((200, [HANG]), "silent for 2 seconds"), ((503, ["Loading model"]), "Loading model")]
)
def test_a_server_that_gives_out_keeps_the_finished_trials(command, tmp_path, failure, words):
    replies = iter([whole(SOUND), (200, [sse(chunk({"reasoning": "So.", "content": "4"}, "stop"))]), failure])
    with serving(lambda _: next(replies)) as server:
        code, out, err = command("--url", server.url, "--timeout", 2, "--out", tmp_path / "trials.json")
    assert code == 2
    assert "at most 8 requests" in err and words in err and "Gave up after 2 trials" in out
    assert [trace.title for trace in read_trace(tmp_path / "trials.json").family] == ["thinking on", "streamed"]


@pytest.mark.parametrize(
    ("reply", "words"), [((500, ['{"error": "No memory for sk-0123456789"}']), "No memory"), ((200, [DROP]), "dropped")]
)
def test_a_request_that_fails_is_a_fault_in_the_servers_words(command, reply, words):
    with serving(lambda _: reply) as server:
        code, out, _ = command("--url", server.url, "--key", "sk-0123456789")
    assert code == 1
    assert words in out and "sk-0123456789" not in out


def test_closing_a_probe_hangs_up_and_keeps_its_trials():
    replies = iter([whole(SOUND), (200, [HANG])])
    with serving(lambda _: next(replies)) as server:
        checkup = Checkup(Connection(Endpoint(server.url, None)))
        next(step for step in checkup if len([each for each in server.requests if each.body]) == 2)
        checkup.close()
        assert server.hung_up.wait(30)
    assert report_of(checkup).headline == "Stopped after 1 trial."


def test_a_model_that_neither_thinks_nor_calls_proves_little_but_ignoring_a_schema_is_a_fault():
    with serving(lambda _: whole(chat({"content": "Four."}))) as server:
        list(checkup := Checkup(Connection(Endpoint(server.url, None))))
    outcomes = {trial.change: trial.outcome for trial in checkup.trials}
    assert [outcomes[check] for check in ("thinking on", "a tool call", "a schema")] == ["unsure", "unsure", "fault"]
    assert [fault.finding.code for fault in report_of(checkup).faults] == ["schema-ignored"]


def test_of_a_log_it_takes_the_first_row_with_a_warning_or_the_line_that_is_named(command, tmp_path):
    def row(seed, response):
        request = BODY | {"seed": seed, "temperature": 0}
        return {"route": "/v1/chat/completions", "request": request, "response": {"status_code": 200, "body": response}}

    (log := tmp_path / "log.jsonl").write_text(jsonl(row(10, SOUND), row(20, CUT), row(30, SOUND)))
    with serving(lambda _: whole(SOUND)) as server:
        assert [command(log, "--url", server.url, *flags)[0] for flags in ([], ["--line", 3], ["--line", 9])] == [
            0,
            0,
            2,
        ]
    assert [each.body["seed"] for each in server.requests if each.body] == [20, 30]


@pytest.mark.parametrize(
    ("paste", "protocol"),
    [
        (json.dumps(BODY, indent=2).replace("\n", "\r\n"), "chat"),
        (f"\ufeff```json\n{json.dumps(BODY)}\n```", "chat"),
        (repr(BODY | {"api_key": "sk-1", "extra_body": {}}), "chat"),
        (f"$ curl localhost:1/v1/messages \\\n  -H 'x-api-key: sk-1' \\\n  -d '{json.dumps(BODY)}'", "messages"),
        (f"```sh\ncurl localhost:1/api/chat -d '{json.dumps(BODY)}'\n```", "ollama"),
        (json.dumps({"custom_id": "1", "url": "/v1/messages", "body": BODY}), "messages"),
        (f"curl -sd '{SENT}' a:1/v1/messages -w '%{{http_code}}' | jq '{{usage}}'", "messages"),
        (f'curl a:1/v1/messages -d "{ESCAPED}" -H "Authorization: Bearer ${{KEY}}"', "messages"),
        (f"curl a:1/v1/messages -d @- <<'EOF'\n{SENT}\nEOF", "messages"),
        (f"curl a:1/v1/messages -d '{{}}'\ncurl a:1/api/chat -d '{SENT}'", "ollama"),
        (f"curl.exe a:1/v1/messages `\n -d '{ESCAPED}'", "messages"),
        ("curl 'a:1/v1/messages' --data-raw $'" + SENT.replace("?", r"\x3f") + "'", "messages"),
        ('curl ^"a:1/v1/messages^" ^\n --data-raw ^"' + SENT.replace('"', r'^\^"') + '^"', "messages"),
        (f"POST /v1/messages HTTP/1.1\r\nHost: a:1\r\nAuthorization: Bearer sk-1\r\n\r\n{SENT}", "messages"),
        (f"This fails for me:\n\n```json\n{SENT}\n```\nWhy?", "chat"),
        (f"client.chat.completions.create(\n    model='Qwen/Qwen3-8B',\n    messages={ASKED},\n)", "chat"),
        (f"```py\nturns = {ASKED}\nprint(c.messages.create(model='Qwen/Qwen3-8B', messages=turns))\n```", "messages"),
        (f"    r = await litellm.acompletion(**{BODY}, api_key=key, messages={ASKED})", "chat"),
        (f"url = 'http://a:1/api/chat'\nbody = {BODY}\nrequests.post(url, json=body)", "ollama"),
        (json.dumps(BODY | {"apiKey": "1", "extra_query": {"key": "2"}, "extra_body": {"api_key": "3"}}), "chat"),
    ],
)
def test_a_request_is_read_as_people_paste_it(paste, protocol):
    assert looks_like_request(paste)
    assert [each.request for each in requests_in(paste)] == [WholeRequest(protocol, BODY)]


@pytest.mark.parametrize(
    ("paste", "cause"),
    [
        (json.dumps(BODY)[:-9], "not JSON at line 1"),
        ("curl a:1 -d @body.json", "no request here"),
        ("curl a:1 -d '" + SENT.replace("7", "'$NUMBER'") + "'", r"variable \$NUMBER"),
    ],
)
def test_a_damaged_request_is_refused(paste, cause):
    with pytest.raises(ValueError, match=cause):
        requests_in(paste)


@pytest.mark.parametrize(
    ("paste", "cause"),
    [
        ('{"model": "m", "prompt": "2+2?", "max_tokens": 9}', "no request here that can be sent"),
        ('{"prompt": "2+2?"}', "no request here that can be sent"),
        ('{"contents": [{"parts": [{"text": "2+2?"}]}]}', "no request here that can be sent"),
        ('{"text": "2+2?", "sampling_params": {}}', "no request here that can be sent"),
        ("""curl a:1/v1/embeddings -d '{"input": "2+2?"}'""", "is for `/embeddings`"),
        ('POST /v1/completions HTTP/1.1\n\n{"prompt": "2+2?"}', "is for `/completions`"),
        ("client.completions.create(model='m', prompt='2+2?')", "no request here that can be sent"),
        ("client.chat.completions.create(model='m', messages=history)", "depends on `history`"),
        (f"turns = {ASKED}\nturns.pop()\nclient.chat.completions.create(messages=turns)", "depends on `turns`"),
        pytest.param(f"c.messages.create(messages=a{'()' * 400})", "nested too deeply", id="a long chain"),
        ("const r = await client.chat.completions.create({model: 'm', messages})", "call cannot be read"),
    ],
)
def test_a_request_that_cannot_be_sent_is_never_asked_as_a_question(paste, cause):
    form = read_form(ServerForm, {"url": OPERATORS, "message": paste})
    for send in form.request, form.probed:
        with pytest.raises(ValueError, match=cause):
            send(Policy(Options()))


@pytest.mark.parametrize(
    "question",
    [
        '{"a": 1} is JSON. Is [1] too?',
        "What does client.chat.completions.create() do?",
        "model = load()\ninput = 3\nWhy?",
    ],
)
def test_a_question_about_code_is_a_question(question):
    assert not looks_like_request(question)


def test_the_fields_for_a_question_leave_a_pasted_request_as_it_is():
    fields = {"url": OPERATORS, "max_new_tokens": "6", "temperature": "2", "thinking": False, "system": "Be brief."}
    pasted = read_form(ServerForm, fields | {"message": SENT}).request(Policy(Options()))
    assert (pasted.whole.body, pasted.options) == (BODY, {})
    assert read_form(ServerForm, fields | {"message": "Hi"}).probed(Policy(Options())).whole.body["max_tokens"] == 6


@pytest.mark.parametrize(
    ("owner", "about"),
    [("llamacpp", "serving `listed`"), ("other", "asked for `Qwen/Qwen3-8B`, which it does not list")],
)
def test_the_requests_model_is_not_taken_for_the_one_served(owner, about):
    with serving(lambda _: whole(SOUND), owner) as server:
        assert searched(server, temperature=0)[1].server.endswith(about)


@pytest.mark.parametrize(
    ("url", "said", "shared"),
    [
        ("gpu-7.corp:8000", "http://gpu-7.corp:8000 dropped it.", "The server dropped it."),
        ("https://gpu-7.corp", "No route to GPU-7.corp.", "No route to the server."),
        ("[::1]:80", "Cannot connect to http://[::1]:80: refused", "Cannot connect to the server: refused"),
        ("vllm:8000", "vllm failed at vllm:8000", "vllm failed at the server"),
    ],
)
def test_a_message_for_a_trace_has_no_address(url, said, shared):
    assert Endpoint(url, None).anonymous(said) == shared


def test_a_dropped_stream_leaves_no_address_in_its_trace():
    with mock_server(lambda _: (200, [sse(chunk({"reasoning": "So"}), done=False), DROP])) as server:
        run = ServerRun(ServerRequest(server.url, messages=ASKED))
        list(run)
    assert run.trace.ending.error.startswith("The server dropped") and "127.0.0.1" not in dump_trace(run.trace)


def test_both_other_protocols_become_the_same_chat():
    use = {"type": "tool_use", "id": "a", "name": "look", "input": {"n": 7}}
    turns = [
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Look."}, use]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "Prime"}]},
    ]
    items = [
        {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Look."}]},
        {"type": "function_call", "call_id": "a", **CALL["function"]},
        {"type": "function_call_output", "call_id": "a", "output": "Prime"},
    ]
    called = {"role": "assistant", "content": "", "reasoning": "Look.", "tool_calls": [CALL]}
    history = [*ASKED, called, {"role": "tool", "tool_call_id": "a", "content": "Prime"}]
    for request in (
        WholeRequest("messages", {"messages": ASKED + turns, "max_tokens": 9}),
        WholeRequest("responses", {"input": ASKED + items, "max_output_tokens": 9}),
    ):
        assert as_chat(request, "reasoning").body == {"messages": history, "max_tokens": 9}


@pytest.mark.parametrize(
    ("field", "later", "severities"),
    [("reasoning", [], ["warning"]), ("reasoning_content", [], []), ("reasoning", ASKED, [])],
)
def test_history_dropped_in_a_log_that_has_no_prompt(field, later, severities):
    called = {"role": "assistant", field: "Look.", "tool_calls": [CALL]}
    request = {"messages": [*ASKED, called, {"role": "tool", "content": "Prime"}, *later]}
    trace = read_trace({"request": request, "response": SOUND | {"timings": {}}})
    assert [finding.severity for finding in diagnose(trace) if finding.code == "history-dropped"] == severities


OPERATORS = "http://127.0.0.1:1/v1"
ELSEWHERE = "http://127.0.0.1:2"


def in_public(message, **fields):
    policy = Policy(Options(force_public=True, server_url=OPERATORS))
    return read_form(ServerForm, {"message": message, **fields}).request(policy)


def test_in_public_a_command_chooses_neither_the_address_nor_the_model():
    history = [*ASKED, {"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "content": "Prime"}]
    request = in_public(f"curl {ELSEWHERE}/v1/chat/completions -d '{json.dumps(BODY | {'messages': history})}'")
    assert (request.url, request.model, set(request.whole.body)) == (OPERATORS, None, {"messages", "max_tokens"})
    with pytest.raises(ValueError, match="only its operator"):
        read_form(ServerForm, {"url": ELSEWHERE}).probed(Policy(Options(force_public=True, server_url=OPERATORS)))


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": ELSEWHERE}}]}]},
        {"messages": [{"role": "user", "content": [{"image_url": ELSEWHERE}]}]},
        {"messages": [{"role": "user", "content": "Hi", "images": [ELSEWHERE]}]},
        {"tools": [{"type": "mcp", "server_url": ELSEWHERE}]},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": {"$ref": ELSEWHERE}}}},
        {"kv_transfer_params": {"remote_host": ELSEWHERE}},
        {"chat_template_kwargs": {"chat_template": "{{ 1 }}"}},
        {"max_tokens": -1},
        {"max_tokens": 9, "max_completion_tokens": 10**6},
        {"n": 100},
    ],
)
def test_in_public_a_request_cannot_send_the_server_elsewhere_or_past_the_limits(fields):
    with pytest.raises(ValueError, match="This app is public"):
        in_public(json.dumps(BODY | fields))


def test_of_a_log_it_takes_a_row_that_the_server_refused_and_counts_requests_apart_from_lines(command, tmp_path):
    def row(seed, status, body):
        request = BODY | {"seed": seed, "temperature": 0}
        return {"route": "/v1/chat/completions", "request": request, "response": {"status_code": status, "body": body}}

    rows = ["{}", "{}", row(10, 500, {"error": {"message": "Out of memory."}}), row(20, 200, SOUND)]
    (log := tmp_path / "log.jsonl").write_text(jsonl(*rows), newline="\r")
    with serving(lambda _: whole(SOUND)) as server:
        assert "Found 2 requests. Taking that on line 3;" in command(log, "--url", server.url)[2]
    assert [each.body["seed"] for each in server.requests if each.body] == [10]


@pytest.mark.parametrize("ending", [None, "abort", "content_filter"])
def test_a_change_after_which_the_output_breaks_off_is_no_fix(ending):
    def respond(body):
        broken_off = [sse(chunk({"reasoning": "So.", "content": "Ye"}, ending))]
        return whole(CUT) if body["max_tokens"] == 9 else (200, broken_off)

    with serving(respond) as server:
        _, report = searched(server, max_tokens=9, temperature=0)
    assert (report.request, report.rows[1].outcome) == (None, "unsure" if ending == "abort" else "fault")


@pytest.mark.parametrize("failure", [(200, [sse(chunk({"reasoning": "So"}), done=False), DROP]), (500, ["It died."])])
def test_a_server_that_gives_out_half_way_says_nothing_of_the_changes(command, tmp_path, failure):
    (tmp_path / "request.json").write_text(json.dumps(BODY | {"max_tokens": 9, "temperature": 0}))
    replies = iter([whole(CUT)])
    with serving(lambda _: next(replies, failure)) as server:
        code, out, _ = command(tmp_path / "request.json", "--url", server.url, "--json")
    found = json.loads(out)
    assert (code, found["complete"], {trial["outcome"] for trial in found["trials"][1:]}) == (2, False, {"unsure"})
    assert "not known whether a change helps" in found["summary"]


def test_a_server_that_drops_every_reply_is_not_said_to_be_past_help():
    with mock_server(lambda _: (200, [sse(chunk({"reasoning": "So"}), done=False), DROP])) as server:
        _, report = searched(server, stream=True, temperature=0)
    assert "not known whether a change helps" in report.headline and "No change" not in report.headline


def test_a_change_that_the_server_refuses_was_tried():
    with serving(lambda body: whole(CUT) if body["max_tokens"] == 9 else (400, ["Too many tokens."])) as server:
        _, report = searched(server, max_tokens=9, temperature=0)
    assert report.headline == "No change to the request clears `unclosed-reasoning`."


def test_a_change_after_which_the_tool_is_not_called_is_no_fix():
    def respond(body):
        call = '<tool_call>\n{"name": "look", "arguments": {"n": 7}}\n</tool_call>'
        return whole(chat({"reasoning": "So.", "content": call}) if "stop" in body else SOUND)

    with serving(respond) as server:
        tools = [{"type": "function", "function": {"name": "look"}}]
        _, report = searched(server, stop=["x"], temperature=0, tools=tools)
    assert (report.request, report.rows[1].detail) == (None, "The model no longer calls the tool.")


def test_a_fault_that_a_later_change_brings_back_is_not_called_fixed():
    def respond(body):
        if body["max_tokens"] == 9 or "chat_template_kwargs" in body:
            return whole(CUT)
        return whole(LEAKED)

    with serving(respond) as server:
        _, report = searched(server, max_tokens=9, temperature=0)
    assert report.request is None and "no change to the request clears `unclosed-reasoning`" in report.headline


def test_the_table_for_a_bug_report_has_no_address_though_the_server_gave_out():
    with serving(lambda body: whole(CUT) if body["max_tokens"] == 9 else (503, ["Loading"])) as server:
        _, report = searched(server, max_tokens=9, temperature=0)
    assert "The server answered 503" in report.markdown and "127.0.0.1" not in report.markdown


@pytest.mark.parametrize("response_id", ["resp_zV314wdBqJv9fSEMJJpO0Qn3xZPzm5Mn", "resp_482913"])
@pytest.mark.parametrize(
    ("before", "echo", "state", "finish"),
    [
        ("", None, "unknown", "stop"),
        ("", 12, "faulty", "length"),
        ('{"model": "m", "input": "2+2?", "max_output_tokens": 12}', None, "faulty", "length"),
        ("""curl a:1 -d '{"model": "m", "input": "2+2?", "max_output_tokens": 12}'""", None, "faulty", "length"),
        ('{"model": "m", "input": "2+2?", "max_output_tokens": 99}', None, "sound", "stop"),
    ],
)
def test_a_paste_that_a_server_calls_complete_may_be_cut(response_id, before, echo, state, finish):
    output = [
        {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "I add them."}]},
        {"type": "message", "content": [{"type": "output_text", "text": "The"}]},
    ]
    response = {"id": response_id, "object": "response", "status": "completed", "output": output}
    response |= {"usage": {"output_tokens": 12}, "max_output_tokens": echo}
    trace = read_trace(f"{before}\n{json.dumps(response)}")
    assert (diagnosis_of(trace, None, None).verdict.state, trace.ending.finish_reason) == (state, finish)


def test_an_error_that_passes_by_itself_does_not_prove_a_change():
    failures = iter([(500, ["Out of memory."])])
    with serving(lambda _: next(failures, whole(SOUND))) as server:
        _, report = searched(server, temperature=0, stream=True)
    assert "failed in only 1 of 2 tries, so this may be chance" in report.headline
