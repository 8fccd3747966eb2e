"""The settings that fixes name. tests/engines/test_advice_on_servers.py tries them on the engines."""

import json

import pytest

from playground import diagnose, read_trace
from playground.analysis.findings.controls import COMMANDS, PAGE
from playground.analysis.findings.diagnose import diagnosis_of
from playground.analysis.findings.fixes import Fixes
from playground.hub import model_name
from playground.parsing.registry import builtin_format
from playground.sources.server.bodies import question_post
from playground.sources.server.endpoint import ServerRequest
from playground.sources.server.engines import engine_called
from tests.support.protocols import Said, ollama
from tests.support.responses import chat
from tests.support.traces import trace_with


def thinking_off(parser, engine, model="m", protocol=None):
    fixes = Fixes(engine, builtin_format(parser), protocol, model=model, from_server=True)
    return fixes.advise("", fixes.thinking_off())


def fix_for(response, code, parser=None, engine=None):
    return next(each.fix for each in diagnose(read_trace(response), parser, engine) if each.code == code)


@pytest.mark.parametrize(
    ("parser", "engine", "protocol", "setting"),
    [
        ("qwen3", "vllm", None, '"chat_template_kwargs": {"enable_thinking": false}'),
        ("qwen3", "ollama", None, '"reasoning_effort": "none"'),
        ("qwen3", "ollama", "ollama", '"think": false'),
        ("qwen3", "ollama", "responses", '"reasoning": {"effort": "none"}'),
        ("qwen3", "sglang", "messages", '"thinking": {"type": "disabled"}'),
        ("kimi_k2", "sglang", None, '"chat_template_kwargs": {"thinking": false}'),
        ("seed_oss", "vllm", None, '"chat_template_kwargs": {"thinking_budget": 0}'),
        ("hy_v3", "vllm", None, '"chat_template_kwargs": {"reasoning_effort": "no_think"}'),
        ("mistral", "vllm", None, '"reasoning_effort": "none"'),
        ("mistral", "llama.cpp", None, '"chat_template_kwargs": {"reasoning_effort": "none"}'),
        ("gpt-oss", "vllm", None, '"reasoning_effort": "low"'),
        ("gpt-oss", "vllm", "messages", '"output_config": {"effort": "low"}'),
        ("gpt-oss", "ollama", None, '"reasoning_effort": "low"'),
        ("gpt-oss", "ollama", "ollama", '"think": "low"'),
    ],
)
def test_the_switch_is_the_field_that_the_engine_reads(parser, engine, protocol, setting):
    advice = thinking_off(parser, engine, protocol=protocol)
    assert f"send `{setting}`" in advice and advice.count("`") == 2
    assert ("cannot skip" in advice) == (parser == "gpt-oss")


@pytest.mark.parametrize(
    ("parser", "model"),
    [
        ("kimi_k2", "moonshotai/Kimi-K2-Thinking"),
        ("mistral", "mistralai/Ministral-3-14B-Reasoning-2512"),
        ("mistral", "mistralai/Magistral-Small-2509"),
        ("qwen3", "Qwen/Qwen3-4B-Thinking-2507"),
        ("qwen3", "qwq:32b"),
        ("glm47", "zai-org/GLM-5.3-Flash"),
    ],
)
def test_a_checkpoint_with_no_switch_is_neither_told_nor_sent_one(parser, model):
    assert "this model has no thinking switch" in thinking_off(parser, "vllm", model)
    assert sent(model, "vllm") == {}
    assert "where there is no switch" in thinking_off(parser, "vllm", model=None)


def sent(model, engine):
    body = question_post(ServerRequest("", options={"thinking": False}), model, engine_called(engine)).body
    return {name: value for name, value in body.items() if name not in ("model", "stream", "n", "messages")}


@pytest.mark.parametrize(
    ("model", "engine", "fields"),
    [
        ("moonshotai/Kimi-K2.5", "vllm", {"chat_template_kwargs": {"thinking": False, "enable_thinking": False}}),
        ("thinking-co/an-alias", "vllm", {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}),
        ("ByteDance-Seed/Seed-OSS-36B-Instruct", "vllm", {"chat_template_kwargs": {"thinking_budget": 0}}),
        ("mistralai/Mistral-Medium-3.5-128B", "vllm", {"reasoning_effort": "none"}),
        ("mistralai/Devstral-Small-2507", "vllm", {"reasoning_effort": "none"}),
        ("openai/gpt-oss-20b", "vllm", {"reasoning_effort": "low"}),
        ("gpt-oss:20b", "ollama", {"reasoning_effort": "low"}),
    ],
)
def test_what_we_send_to_turn_thinking_off(model, engine, fields):
    assert json.dumps(sent(model, engine), sort_keys=True) == json.dumps(fields, sort_keys=True)  # 0 is not false


def test_a_budget_comes_with_what_the_engine_needs_for_it():
    cut = chat({"reasoning": "Halve", "content": None}, "length")
    assert "SGLANG_MAX_THINK_TOKENS=N" in fix_for(cut, "unclosed-reasoning", "deepseek_r1", "sglang")
    assert "--reasoning-config" not in fix_for(cut, "unclosed-reasoning", "qwen3", "vllm")
    for parser, opener in ("gpt-oss", "<|channel|>analysis<|message|>"), ("muse_glimmer", "to=self<|message|>"):
        config = {"reasoning_start_str": opener, "reasoning_end_str": builtin_format(parser).exit_text}
        assert f"`--reasoning-config '{json.dumps(config)}'`" in fix_for(cut, "unclosed-reasoning", parser, "vllm")


def test_ollama_is_advised_for_the_route_that_was_called():
    own = fix_for(ollama(Said(answer="", is_cut=True)), "unclosed-reasoning")
    v1 = chat({"reasoning": "Halve", "content": ""}, "length", system_fingerprint="fp_ollama")
    assert ("`num_predict`" in own, "`max_tokens`" in own) == (True, False)
    assert fix_for(v1, "unclosed-reasoning").count("Ollama: raise `max_tokens`") == 1
    assert "`options`" not in fix_for(v1, "unclosed-reasoning")
    assert "`reasoning` in vLLM and Ollama's `/v1` routes" in fix_for(v1, "field-name")
    unknown = fix_for("<think>Halve", "unclosed-reasoning", engine="ollama")
    assert "`num_predict`" in unknown and "on the `/v1` routes, raise `max_tokens`" in unknown


@pytest.mark.parametrize(
    "page",
    ["", "/", "/tree/main", "/tree/main/", "/blob/main/config.json", "?library=transformers", "#use", "/discussions/3"],
)
@pytest.mark.parametrize("model", ["Qwen/Qwen3-0.6B", "gpt2"])
def test_the_address_of_any_page_names_its_model(model, page):
    assert {model_name(f"{site}/{model}{page}") for site in ("https://huggingface.co", "hf.co")} == {model}


def test_another_revision_is_not_taken_for_main():
    with pytest.raises(ValueError, match="main branch is read, not 'v2'"):
        model_name("https://huggingface.co/Qwen/Qwen3-0.6B/tree/v2")


@pytest.mark.parametrize(
    ("controls", "names"),
    [(COMMANDS, ["`--max-new-tokens`", "`--thinking-budget`"]), (PAGE, ["“Token limit”", "“Thinking budget”"])],
)
def test_a_run_of_our_own_is_advised_with_our_own_controls(controls, names):
    trace = trace_with(origin="generated", parser="qwen3", untokenised_text="<think>Halve", finish_reason="length")
    [finding] = diagnosis_of(trace, None, None, controls).findings
    assert all(name in finding.fix for name in names) and "vLLM" not in finding.fix
    assert "vLLM: raise `max_tokens`" in diagnose(trace, engine="vllm")[0].fix


@pytest.mark.parametrize(
    "output", ["<think>Halve", "<think>" + "And again. " * 200, "a</think>b</think>c", "<think>{}"]
)
@pytest.mark.parametrize("ending", [{"finish_reason": "length"}, {"finish_reason": "stop", "stop_reason": "lve"}])
def test_no_fix_for_a_run_of_our_own_names_an_engine(output, ending):
    findings = diagnose(trace_with(origin="generated", parser="qwen3", untokenised_text=output, **ending))
    assert findings and not any("vLLM" in each.fix or "SGLang" in each.fix for each in findings)


LOOK = [{"type": "function", "function": {"name": "look"}}]


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({}, "Send `tools`"),
        ({"tools": LOOK}, "Use the tool parser"),
        ({"tools": LOOK, "tool_choice": "none"}, "The request turns calls off"),
        ({"tools": [{"type": "function", "function": {"name": "other"}}]}, "The request does not offer `look`"),
    ],
)
def test_only_a_request_with_no_tools_is_told_to_send_them(fields, advice):
    request = {"messages": [{"role": "user", "content": "Is 7 prime?"}], **fields}
    response = chat({"content": '<tool_call>\n{"name": "look", "arguments": {"n": 7}}\n</tool_call>'})
    assert fix_for({"request": request, "response": response}, "tool-in-content").startswith(advice)


@pytest.mark.parametrize("message", [{"reasoning": "Halve", "content": None}, {"reasoning": "Halve.", "content": "It"}])
@pytest.mark.parametrize(
    ("asked", "read", "written", "setting"),
    [
        ({"max_tokens": 4096}, 8000, 192, "--max-model-len"),
        ({"max_tokens": 192}, 8000, 192, "max_tokens"),
        ({}, 700, 192, "--max-model-len"),
        (None, 8001, 191, "--max-model-len"),
        (None, 700, 191, "max_tokens"),
        (None, 1024, 1024, "max_tokens"),
    ],
)
def test_the_request_and_the_usage_tell_which_limit_to_raise(message, asked, read, written, setting):
    response = chat(message, "length", usage={"prompt_tokens": read, "completion_tokens": written})
    if asked is not None:
        response = {"request": {"messages": [{"role": "user", "content": "Hi"}], **asked}, "response": response}
    fix = diagnose(read_trace(response), engine="vllm")[0].fix
    assert f"vLLM: raise `{setting}`" in fix and ("`max_tokens`" in fix) == (setting == "max_tokens")


def test_a_run_that_filled_its_context_is_not_told_to_raise_the_token_limit():
    trace = trace_with(
        origin="generated", parser="qwen3", untokenised_text="<think>So", finish_reason="length", context_full=True
    )
    [finding] = diagnose(trace)
    assert finding.message.startswith("A full context") and "--max-new-tokens" not in finding.fix
