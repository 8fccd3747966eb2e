"""`generate` and `settle` with --url, on real servers."""

import json
import subprocess
import sys

import httpx
import pytest

from playground import read_trace
from playground.generation.job import branch_job
from playground.hub import load_vocabulary
from playground.service.backend import Backend
from playground.service.forms import ServerForm
from playground.service.options import Options
from playground.service.settling import SettleForm, settle
from playground.service.visitor.activity import Activity
from playground.service.visitor.visitor import Visitor
from playground.sources.server.engines.llama_cpp import LlamaCpp
from playground.trace import text_of
from tests.support import llama_server as flamingo
from tests.support.cases import ROOT
from tests.support.servers.llama_cpp import llama_cpp
from tests.support.servers.model import ANSWER, END, MODEL, REASONING, THOUGHT, model_folder

pytestmark = pytest.mark.engines

STEPS = ["Two and two make four.", "Wait, is it five?", "No, 中文 counts the same.", "Count again: one, two.", "Four."]


@pytest.fixture(params=["llama.cpp", "vllm"])
def url(request, sound_url):
    return sound_url(request.param)


@pytest.fixture(scope="module")
def random_url():
    """Three slots, a first token that its tokenizer adds, and no rounding that a batch could change."""
    flags = ["--model", model_folder() / "random.gguf", "--parallel", 3, "--flash-attn", "off"]
    flags += ["-ctk", "f32", "-ctv", "f32", "--override-kv", "tokenizer.ggml.add_bos_token=bool:true"]
    with llama_cpp(*flags) as url:
        yield url


@pytest.fixture
def result(run_in_place):
    def command(*arguments):
        code, out, err = run_in_place(*arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    return command


def post(url, **body):
    return httpx.post(url, json=body, timeout=60, trust_env=False).raise_for_status().json()


def test_samples_branches_budgets_and_turns(url, result, tmp_path):
    saved = tmp_path / "trace.json"
    first = result("generate", "2+2?", "--url", url, "--samples", 2, "--out", saved)
    for sample in first["samples"]:
        assert (sample["reasoning"], sample["answer"], sample["finish_reason"]) == (REASONING, "".join(ANSWER), "stop")
    trace = read_trace(saved)
    assert [token.text for token in trace.tokens] == [*THOUGHT, "\n\n", *ANSWER, END]
    assert (trace.provenance.model, trace.parser, len(trace.family)) == (MODEL, "qwen3", 2)
    assert trace.tokens[1].alternatives[0][:2] == (trace.tokens[1].id, THOUGHT[1])
    assert read_trace(trace.output_ids, tokenizer=model_folder()).text == trace.text

    again = ("generate", "--continue", saved, "--url", url)
    branch = result(*again, "--branch-at", 2, "--branch-id", first["output_ids"][5])
    assert branch["output_ids"] == first["output_ids"][:2] + first["output_ids"][5:]
    cut = result(*again, "--branch-at", 0, "--thinking-budget", 2)
    assert (cut["reasoning"], cut["answer"]) == ("Okay, two", "".join(ANSWER))
    assert result(*again, "And 3+1?")["prompt_ids"][: len(first["prompt_ids"])] == first["prompt_ids"]
    assert result("generate", "2+2?", "--url", url, "--thinking", "off")["reasoning"] == ""


def test_a_tool_call_and_its_result(url, result, tmp_path):
    (tmp_path / "tools.json").write_text('[{"type": "function", "function": {"name": "get_weather"}}]')
    called = result("generate", "Hi", "--url", url, "--tools", tmp_path / "tools.json", "--out", tmp_path / "t.json")
    assert called["calls"][0]["arguments"] == {"city": "Paris"}
    replied = result("generate", "--continue", tmp_path / "t.json", "--tool-result", "Sunny", "--url", url)
    prompt = text_of(load_vocabulary(model_folder()).decode(replied["prompt_ids"]))
    assert REASONING in prompt and '"arguments": {"city": "Paris"}' in prompt and replied["answer"] == "".join(ANSWER)


def test_a_pasted_reply_settles_with_no_tokenizer_named(url, result, tmp_path):
    request = {"model": MODEL, "messages": [{"role": "user", "content": "2+2?"}], "return_token_ids": True}
    response = post(f"{url}/v1/chat/completions", **request)
    (tmp_path / "reply.json").write_text(json.dumps({"request": request, "response": response}))
    points = result("settle", tmp_path / "reply.json", "--url", url)["points"]
    assert points and {point["answer"] for point in points} == {"".join(ANSWER)}


def test_a_datasets_rows_settle_and_resume(url, result, tmp_path):
    thoughts = [" ".join(STEPS[:count]) for count in (2, 3, 4)]
    rows = [{"question": "2+2?", "gold": 4, "model": "a/b", "output": f"<think>{each}</think>4"} for each in thoughts]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    saved = tmp_path / "settled.jsonl"
    command = ("settle", tmp_path / "rows.jsonl", "--url", url, "--points", 3, "--cue", "", "--out", saved)
    study = result(*command)
    assert {each["right"] for each in study["budgets"]} == {3}
    assert study["setting"].count("send `") == 1 and "but the rollouts name a/b" in " ".join(study["notes"])

    saved.write_text(saved.read_text().splitlines(keepends=True)[0])
    assert result(*command) == study and saved.read_text().count("\n") == 3


def test_each_settle_point_equals_a_single_branch_and_a_plain_request(random_url, result, tmp_path):
    pasted, saved = tmp_path / "thought.txt", tmp_path / "settled.json"
    pasted.write_text("<think>\n" + "\n\n".join(STEPS) + "\n</think>\n\n4", encoding="utf-8")
    settled = result("settle", pasted, "--message", "2+2?", "--url", random_url, "--answer-tokens", 8, "--out", saved)
    trace, points = read_trace(saved), settled["points"]
    assert len({point["answer"] for point in points}) == len(points) > 3  # more than the server has slots
    for point in points:
        kept, new = trace.output_ids[: point["token"]], point["new_ids"]
        flags = ["--branch-at", len(kept), "--thinking-budget", point["budget"], "--max-new-tokens", len(new)]
        branch = result("generate", "--continue", saved, "--url", random_url, "--temperature", 0, *flags)
        assert (branch["output_ids"], branch["answer"]) == (kept + new, point["answer"])
        asked = {"prompt": trace.prompt_ids + kept + new[:-8], "n_predict": 8, "temperature": 0, "return_tokens": True}
        assert post(f"{random_url}/completion", **asked, cache_prompt=False)["tokens"] == new[-8:]


def test_a_long_row_is_what_one_chat_request_gives_and_seeds_repeat(random_url, result):
    ask = ("generate", "Hi", "--url", random_url, "--max-new-tokens", 70)
    greedy = result(*ask, "--temperature", 0)
    request = {"messages": [{"role": "user", "content": "Hi"}], "temperature": 0, "max_tokens": 70, "logprobs": True}
    reply = post(f"{random_url}/v1/chat/completions", **request)
    assert greedy["output_ids"] == [entry["id"] for entry in reply["choices"][0]["logprobs"]["content"]]
    assert (len(greedy["prompt_ids"]), greedy["finish_reason"]) == (reply["usage"]["prompt_tokens"], "length")
    hot = (*ask, "--temperature", 5, "--top-k", 5)
    samples = [sample["output_ids"] for sample in result(*hot, "--seed", 1, "--samples", 4)["samples"]]
    assert len({*map(tuple, samples)}) == 4 and result(*hot, "--seed", 3)["output_ids"] == samples[2]


def test_llama_cpp_gives_the_ids_inside_a_character(result, run_in_place, tmp_path, monkeypatch):
    monkeypatch.setattr(LlamaCpp, "stretch_tokens", 5)  # which ends inside the flamingo
    with flamingo.llama_server() as server:
        whole = result("generate", "Legs?", "--url", server.url, "--out", tmp_path / "t.json")
        seconds = read_trace(tmp_path / "t.json").output.token_seconds
        assert seconds == sorted(seconds) and len(set(seconds)) > len(seconds) / 2  # they came five at a time
        assert (whole["output_ids"], whole["reasoning"]) == (
            flamingo.encode("qwen3", flamingo.OUTPUT),
            flamingo.REASONING,
        )
        code, _, err = run_in_place(
            "generate", "--continue", tmp_path / "t.json", "--branch-at", 5, "--url", server.url
        )
    assert code == 2 and "must not begin inside one" in err


def test_a_job_on_a_server_imports_no_torch(sound_url):
    code = "import atexit, sys; from playground.cli import main; atexit.register(lambda: print(*sys.modules)); main()"
    command = [sys.executable, "-c", code, "generate", "2+2?", "--url", sound_url("llama.cpp")]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    assert "".join(ANSWER) in printed and {"torch", "transformers"}.isdisjoint(printed.split())


@pytest.mark.parametrize("public", [False, True], ids=["own", "public"])
def test_a_reply_on_the_page_branches_on_its_server_unless_the_app_is_public(url, public):
    backend, visitor = Backend(Options(server_url=url, force_public=public, listed_models=("other",))), Visitor()
    form = ServerForm(message="2+2?", prefer_ids=True, samples=2)
    request = form.request(backend.policy)
    list(visitor.stream("server", lambda _: backend.ask_server(request, None)))
    reply = visitor.screen.trace
    if public:
        assert reply.server.chunks and backend.servers.of(reply, MODEL) is None
        with pytest.raises(ValueError, match="This app is public"):
            list(backend.generate_on_server(request, form.job(), Activity("server"), visitor))
        return
    assert backend.download_size(MODEL, reply) is None
    list(visitor.stream("model", lambda activity: backend.generate(branch_job(reply, 3), activity, visitor)))
    branch = visitor.screen.trace
    assert (branch.fork, branch.prompt_ids, branch.output_ids) == (3, reply.prompt_ids, reply.output_ids)
    list(visitor.stream("settle", lambda activity: settle(backend, visitor, SettleForm(), activity)))
    assert {early.answer for early in branch.settling.answers} == {"".join(ANSWER)}
