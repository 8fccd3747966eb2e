"""The settings that fixes name, sent to the real engines."""

import json
import re
import shlex
import subprocess

import httpx
import pytest

from playground import diagnose, read_trace
from playground.analysis.findings.fixes import Fixes
from playground.parsing.registry import builtin_format, builtin_formats
from playground.sources.server.engines.vllm import PARSERS_WITHOUT_MARKERS, Vllm
from playground.sources.server.live import ServerRequest, ServerRun
from tests.support.format_vocabularies import format_tokenizer
from tests.support.servers.model import ANSWER, MODEL, THOUGHT

pytestmark = pytest.mark.engines

QUESTION = [{"role": "user", "content": "2+2?"}]
REQUESTS = {
    None: ("/v1/chat/completions", {"messages": QUESTION}),
    "responses": ("/v1/responses", {"input": "2+2?"}),
    "messages": ("/v1/messages", {"messages": QUESTION, "max_tokens": 99}),
    "ollama": ("/api/chat", {"messages": QUESTION, "stream": False}),
}
# In vLLM's environment: the parsers that give a budget no markers, built as its ReasoningConfig builds them.
LACKING = """
import json, pathlib, sys, transformers
from vllm.reasoning import ReasoningParserManager as parsers
built = {
    path.stem: parsers.get_reasoning_parser(path.stem)(transformers.PreTrainedTokenizerFast(tokenizer_file=str(path)))
    for path in pathlib.Path(sys.argv[1]).iterdir()
}
print(json.dumps([name for name, each in built.items() if not (each.reasoning_start_str and each.reasoning_end_str)]))
"""


def ask(url, protocol=None, **fields):
    route, body = REQUESTS[protocol]
    return httpx.post(url + route, json={"model": MODEL, "temperature": 0} | body | fields, trust_env=False, timeout=99)


def test_the_advised_switch_turns_thinking_off_in_every_protocol(served_by, sound_url):
    url = sound_url(served_by)
    for protocol in [name for name in REQUESTS if name != "ollama" or served_by == "ollama"]:
        thinking = read_trace(ask(url, protocol)).server
        assert (thinking.protocol, bool(thinking.reasoning)) == (protocol, True)
        fixes = Fixes(served_by, builtin_format("qwen3"), protocol, model=MODEL, from_server=True)
        [setting] = re.findall("`(.*?)`", fixes.advise("", fixes.thinking_off()))
        reply = read_trace(ask(url, protocol, **json.loads(f"{{{setting}}}"))).server
        assert (protocol, reply.reasoning.strip(), reply.content.strip()) == (protocol, "", "".join(ANSWER))


def test_ollamas_v1_routes_ignore_its_own_fields_so_they_are_not_advised_there(sound_url):
    url = sound_url("ollama")
    ignored = read_trace(ask(url, think=False, options={"num_predict": 3}))
    assert ignored.server.reasoning and ignored.server.content
    for response, field in (
        (ask(url, max_tokens=3), "max_tokens"),
        (ask(url, "ollama", options={"num_predict": 3}), "num_predict"),
    ):
        assert f"Ollama: raise `{field}`" in diagnose(read_trace(response))[0].fix


def test_a_raw_prompt_reaches_ollama_with_no_template_around_it_and_comes_back_unsplit(sound_url):
    def output(prompt, **options):
        run = ServerRun(ServerRequest(sound_url("ollama"), model=MODEL, raw_prompt=prompt, options=options))
        list(run)
        return run.trace.text

    assert output("Hello</think>", temperature=0) == "\n\n" + "".join(ANSWER)
    assert output("Hello\n", temperature=0, max_tokens=3) == "".join(THOUGHT[:3])


def test_vllm_takes_a_budget_only_with_the_advised_flag(vllm_front_end, sound_url):
    assert ask(sound_url("vllm"), thinking_token_budget=4).is_success
    flags = shlex.split(re.findall("`(.*?)`", Vllm().budget_step(builtin_format("deepseek_v3")))[-1])
    for given, status in ([], 400), (flags, 200):
        with vllm_front_end.serve("--reasoning-parser", "deepseek_v3", *given) as url:
            assert ask(url, thinking_token_budget=4).status_code == status


def test_llama_cpp_takes_the_advised_budget_in_a_request(sound_url):
    fields = {
        "thinking_budget_tokens": {"thinking_budget_tokens": 2},
        "thinking.budget_tokens": {"thinking": {"type": "enabled", "budget_tokens": 2}},
    }
    for protocol in None, "responses", "messages":
        fixes = Fixes("llama.cpp", builtin_format("qwen3"), protocol, model=MODEL, from_server=True)
        advised = re.findall("`(.*?)`", fixes.advise("", fixes.budget()))[0]
        reply = read_trace(ask(sound_url("llama.cpp"), protocol, **fields[advised])).server
        assert (reply.reasoning.strip(), reply.content) == ("Okay, two", "".join(ANSWER))


def test_which_of_vllms_parsers_need_that_flag(installed, tmp_path):
    names = {name for format in builtin_formats() if format.reasoning_markers for name in format.vllm}
    for name in names - {"beam", "olmo3"}:  # they need their model's own tokenizer
        format_tokenizer(builtin_format(f"{name}@vllm").name, "<assistant>").save(str(tmp_path / f"{name}.json"))
    printed = subprocess.check_output([installed("vllm").python, "-I", "-c", LACKING, tmp_path], text=True)
    assert set(json.loads(printed.splitlines()[-1])) == PARSERS_WITHOUT_MARKERS
