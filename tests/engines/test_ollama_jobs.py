"""`generate` and `settle` on a real Ollama, which takes and gives only text."""

import json

import httpx
import pytest

from playground import diagnose, read_trace
from playground.generation.job import continue_job
from playground.generation.served.runtime import ServedRuntime
from playground.hub import load_vocabulary
from playground.service.backend import Backend
from playground.service.options import Options
from playground.service.settling import SettleForm, settle
from playground.service.visitor.visitor import Visitor
from playground.sources.server.client import updates_in
from playground.sources.server.live import ServerRequest, ServerRun
from playground.trace import text_of
from playground.trace.file import dump_trace
from playground.view.drawing.cells import cells_of
from tests.support.servers.model import ANSWER, CALL, MODEL, REASONING, THOUGHT, model_folder
from tests.support.servers.ollama import TEMPLATE

pytestmark = pytest.mark.engines

ASKED = [{"role": "user", "content": "2+2?"}]
STEPS = ["Two and two make four.", "Wait, is it five?", "No, 中文 counts the same.", "Count again: one, two.", "Four."]


@pytest.fixture
def url(ollama_server):
    return ollama_server.url


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "trace.json"


@pytest.fixture
def result(run_in_place, url):
    def command(*arguments, model=MODEL):
        code, out, err = run_in_place(*arguments, "--url", url, "--model", model, "--json")
        assert code == 0, err
        return json.loads(out)

    return command


def post(url, **body):
    return httpx.post(url, json=body | {"stream": False}, timeout=60, trust_env=False).raise_for_status().json()


def test_a_run_has_ollamas_tokens_and_figures_and_says_that_its_ids_were_looked_up(url, result, saved):
    first = result("generate", "2+2?", "--samples", 2, "--out", saved)
    assert [(each["reasoning"], each["answer"]) for each in first["samples"]] == [(REASONING, "".join(ANSWER))] * 2
    trace = read_trace(saved)
    assert [token.text for token in trace.tokens] == [*THOUGHT, "\n\n", *ANSWER]  # it sends no end of turn
    assert text_of(load_vocabulary(model_folder()).decode(trace.output_ids)) == trace.text
    assert (first["retokenised"], trace.output.retokenised, trace.ending.finish_reason, diagnose(trace)) == (
        True,
        True,
        "stop",
        [],
    )
    assert trace.tokens[1].alternatives[0][:2] == (trace.tokens[1].id, THOUGHT[1]) and trace.tokens[1].entropy is None
    counted = post(f"{url}/api/chat", model=MODEL, messages=ASKED)
    assert len(trace.prompt_ids) == counted["prompt_eval_count"]
    assert "127.0.0.1" not in saved.read_text()


def test_branches_budgets_turns_and_the_switch(result, saved):
    first = result("generate", "2+2?", "--out", saved)
    branch = result("generate", "--continue", saved, "--branch-at", 2, "--branch-text", "</think>")
    assert (branch["reasoning"], branch["answer"]) == ("Okay,", "".join(ANSWER))
    cut = result("generate", "2+2?", "--thinking-budget", 2)
    assert (cut["reasoning"], cut["answer"]) == ("Okay, two", "".join(ANSWER))
    assert result("generate", "2+2?", "--stop", "four")["stop_reason"] == "four"
    turn = result("generate", "--continue", saved, "And 3+1?")
    assert turn["prompt_ids"][: len(first["prompt_ids"])] == first["prompt_ids"]
    assert result("generate", "2+2?", "--thinking", "off")["reasoning"] == ""


def test_a_tool_call_and_its_result(result, saved, tmp_path):
    (tmp_path / "tools.json").write_text('[{"type": "function", "function": {"name": "get_weather"}}]')
    called = result("generate", "Hi", "--tools", tmp_path / "tools.json", "--out", saved)
    assert called["calls"][0]["arguments"] == {"city": "Paris"}
    prompt = result("generate", "--continue", saved, "--tool-result", "Sunny", "--show-prompt")["prompt"]
    assert all(part in prompt for part in (REASONING, '{"city":"Paris"}', "<tool_response>Sunny"))


def test_continue_ends_a_trace_though_ollama_sends_no_more_tokens(url, result, saved):
    result("generate", "2+2?", "--prefill", "<think>So.</think>", "--max-new-tokens", 1, "--out", saved)
    result("generate", "--continue", saved, "--branch-at", 0, "--branch-text", CALL[-1], "--out", saved)
    trace = read_trace(saved)
    assert (trace.ending.finish_reason, trace.ending.context_full) == ("length", False)
    list(ServedRuntime(url, None, MODEL).start(continue_job(trace)))
    assert (trace.ending.finish_reason, trace.text) == ("stop", CALL[-1])


def test_each_settle_point_is_what_a_plain_raw_request_gives(ollama_server, url, result, saved, tmp_path):
    model = ollama_server.create("random", weights=model_folder() / "random.gguf")
    (tmp_path / "thought.txt").write_text("<think>\n" + "\n\n".join(STEPS) + "\n</think>\n\n4", encoding="utf-8")
    asked = ["--message", "2+2?", "--answer-tokens", 8, "--out", saved]
    points = result("settle", tmp_path / "thought.txt", *asked, model=model)["points"]
    trace = read_trace(saved)
    assert len({point["answer"] for point in points}) == len(points) > 3
    for early in trace.settling.answers:
        before = [*trace.tokens[: early.token], *(token for token in early.tokens if token.forced)]
        prompt = trace.prompt.text + "".join(token.text for token in before)
        options = {"temperature": 0, "num_predict": 8}
        plain = post(f"{url}/api/generate", model=model, prompt=prompt, raw=True, think=False, options=options)
        assert plain["response"] == early.answer


def test_a_full_context_is_neither_hidden_nor_taken_for_the_token_limit(
    ollama_server, url, result, run_in_place, saved
):
    model = ollama_server.create("narrow", "PARAMETER num_ctx 256")
    result("generate", "x" * 232, "--out", saved, model=model)
    [finding] = diagnose(read_trace(saved))
    assert finding.message.startswith("A full context") and "`num_ctx`" in finding.fix
    code, _, err = run_in_place("generate", "x" * 300, "--url", url, "--model", model)
    assert code == 2 and "do not fit the context" in err


def test_a_character_split_across_tokens_has_no_figures_and_no_branch_inside_it(url, run_in_place, saved):
    profile = ServedRuntime(url, None, MODEL).profile
    entries = [{"token": "\ufffd", "logprob": -1}] * 3
    [update] = updates_in({"response": "中", "done": False, "logprobs": entries})
    choices = profile._choices(update)
    assert [choice.probability for choice in choices] == [None] * 3
    assert text_of(profile.vocabulary.decode(choice.id for choice in choices)) == "中"

    asked = ["--url", url, "--model", MODEL]
    run_in_place("generate", "2+2?", "--out", saved, *asked)
    code, _, err = run_in_place("generate", "--continue", saved, "--branch-at", 1, "--branch-id", choices[0].id, *asked)
    assert code == 2 and "inside a character" in err


def test_only_what_ollama_cannot_do_is_refused(ollama_server, url, run_in_place, tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    unswitched = ollama_server.create("unswitched", template=TEMPLATE.replace("$.IsThinkSet", "false"))
    for flags, cause in (
        (["--model", MODEL, "--json-schema", tmp_path / "schema.json"], "JSON schema cannot be enforced"),
        (["--model", "absent"], "has no model 'absent'"),
        (["--model", unswitched, "--thinking", "off"], "has no thinking switch"),
    ):
        code, _, err = run_in_place("generate", "2+2?", "--url", url, *flags)
        assert code == 2 and cause in err


def test_a_question_gets_usage_and_probabilities_but_no_ids(url):
    list(run := ServerRun(ServerRequest(url, model=MODEL, messages=ASKED, options={"max_tokens": 4})))
    assert (run.trace.server.token_total, run.trace.output_ids) == (4, None)
    _, cells = cells_of(read_trace(dump_trace(run.trace)))
    assert [(cell.text, cell.id, cell.probability) for cell in cells[1:]] == [(" two", None, 1), (" plus", None, 1)]


@pytest.fixture
def reply(url):
    list(run := ServerRun(ServerRequest(url, model=MODEL, messages=ASKED)))
    return dump_trace(run.trace)


def test_the_terminal_offers_the_server_of_a_saved_reply(reply, url, run_in_place, saved):
    saved.write_text(reply)
    code, _, err = run_in_place("settle", saved)
    assert code == 2 and "came from Ollama" in err and "--url localhost:11434" in err
    code, out, _ = run_in_place("settle", saved, "--url", url, "--json")
    assert (code, json.loads(out)["model"], json.loads(out)["value"]) == (0, MODEL, "4")


def test_the_page_offers_the_server_of_a_saved_reply_and_waits_for_its_address(reply, url):
    backend, visitor = Backend(Options()), Visitor()
    visitor.show(read_trace(reply))

    def press(**fields):
        form = SettleForm(model=str(model_folder()), **fields)
        list(visitor.stream("settle", lambda activity: settle(backend, visitor, form, activity)))
        return visitor.screen.data.values.get("settleOffer")

    offer = press()
    assert "your Ollama server will answer" in offer["text"] and offer["server"]["url"] == "localhost:11434"
    assert press(place="server", url=url) is None
    assert {early.answer for early in visitor.screen.trace.settling.answers} == {"".join(ANSWER)}
