"""Each code on a trace that shows it. Every trace here is constructed."""

import json
import re
from dataclasses import replace
from importlib import import_module
from pkgutil import iter_modules

import pytest

from playground import diagnose, parse, read_trace
from playground.analysis.findings import rules
from playground.analysis.findings.controls import PAGE
from playground.analysis.findings.diagnose import diagnosis_of
from playground.analysis.findings.registry import RULES
from playground.analysis.findings.rule import Rule
from playground.parsing.native import shown_text
from playground.sources.server.engines import ENGINES
from playground.trace import Chunk, Piece, ServerReply, TraceBuilder
from tests.support.cases import ROOT, each_case, load_cases
from tests.support.responses import chunk, sse
from tests.support.traces import changed, trace_with
from tests.support.vocabularies import encode, tokenizer_folder

SILENT = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
OPEN = SILENT + "<think>\n"
CLOSED = SILENT + "<think>\n\n</think>\n\n"
ANALYSIS = "<|channel|>analysis<|message|>Easy.<|end|><|start|>assistant"
FINAL = "<|channel|>final<|message|>Four."
CONSTRAINED = "<|channel|>final <|constrain|>json<|message|>"
THOUGHT = "Two and two make four, as they always have."
CALL = '<tool_call>{"name": "look"}</tool_call>'


def text(output, prompt=None, finish=None, **fields):
    return trace_with(untokenised_text=output, prompt=prompt, finish_reason=finish, **fields)


def streamed(*deltas):
    pieces = [Piece(field, text, number) for number, (field, text) in enumerate(deltas)]
    return {"pieces": pieces, "chunks": [Chunk()] * len(pieces)}


def chat(reasoning, content, prompt=None, finish="stop", **reply):
    server = ServerReply(reasoning=reasoning, content=content, reasoning_field="reasoning", **reply)
    return trace_with(
        server=server, prompt=prompt, finish_reason=finish, untokenised_text=None if reasoning else content
    )


def tokens(output, prompt=None, family="qwen3", **fields):
    return changed(read_trace(str(encode(family, output)), prompt, tokenizer_folder(family)), **fields)


def only(trace, parser, code, **options):
    (finding,) = [finding for finding in diagnose(trace, parser, **options) if finding.code == code]
    return finding


def warnings(trace, parser):
    return [finding.code for finding in diagnose(trace, parser) if finding.severity == "warning"]


@each_case([case for case in load_cases("pastes.jsonl") if not case["refused"]])
def test_paste_gives_its_split_and_findings(case):
    trace = read_trace(case["text"], case["prompt"], case["tokenizer"] and tokenizer_folder(case["tokenizer"]))
    split = parse(trace, case["parser"])
    assert (split.reasoning, split.answer) == (case["reasoning"], case["answer"])
    for parser in (case["parser"], None):
        assert set(case["findings"]) <= {finding.code for finding in diagnose(trace, parser)}
        assert case["findings"] or not warnings(trace, parser)


# The one warning that each trace gets, and the text that it points at.
FAULTS = [
    ("structured-output", "qwen3", text('{"a": 1}', OPEN, "stop"), '{"a": 1}'),
    ("structured-output", "deepseek_r1", chat('[{"a": 1}]', ""), '[{"a": 1}]'),
    ("thinking-switch", "qwen3", chat("Four.", "", CLOSED), "Four."),
    ("thinking-switch", "qwen3", text("<think>Hm.</think>Four.", CLOSED), "Hm."),
    ("thinking-switch", "qwen3", text("<think>Hm.</think>Four.", SILENT, thinking=False), "Hm."),
    ("prompt-opened", "qwen3", chat("", "Hm.\n</think>\n\nFour."), "</think>"),
    ("prompt-opened", "qwen3_strict", text("Hm.\n</think>\n\nFour.", OPEN), "</think>"),
    ("prompt-opened", "qwen3", text("Hm.\n</think>\n\nFour.", SILENT), "</think>"),
    ("wrong-parser", "qwen3", text(ANALYSIS + FINAL), "<|channel|>"),
    ("wrong-parser", "qwen3", text("[THINK]Hm.[/THINK]Four.", SILENT), "[THINK]"),
    ("wrong-parser", "deepseek_r1", text("Hm.</seed:think>Four."), "</seed:think>"),
    ("wrong-parser", "none", text("<think>Hm.</think>Four."), "<think>"),
    ("wrong-parser", "qwen3", chat("Hm.</think>Four.", ""), "</think>"),
    ("harmony-header", "openai_gptoss", text(ANALYSIS + "<|channel|>finale<|message|>4"), "finale"),
    ("harmony-header", "openai_gptoss", text(ANALYSIS + "<|message|>4"), "assistant<|message|>"),
    ("harmony-header", "openai_gptoss", text("<|channel|>analysis<|message|>Hm." + FINAL), "final"),
    ("harmony-header", "openai_gptoss", text(ANALYSIS + "<|channel|>commentary" + FINAL), "commentary"),
    (
        "chunk-boundary",
        "qwen3",
        chat("a</think>b", "", **streamed(("reasoning", "a</th"), ("reasoning", "ink>b"))),
        "</think>",
    ),
    ("unclosed-reasoning", "qwen3", text("<think>Let me see", finish="length"), "see"),
    ("unclosed-reasoning", "qwen3", text("Let me see.<|im_end|>", OPEN, "stop"), "<|im_end|>"),
    ("unclosed-reasoning", "qwen3", chat("Let me see", "", finish="length"), "see"),
    ("unclosed-reasoning", "openai_gptoss", text("<|channel|>analysis<|message|>Let me see"), "see"),
    ("literal-marker", "qwen3", text("<think>It is `</think>`, so.</think>That one."), "</think>"),
    ("literal-marker", "qwen3", chat("It is `", "`, so.</think>That one."), "``"),
    ("tool-in-reasoning", "deepseek_r1", text(f"<think>Look.\n{CALL}", finish="stop"), "<tool_call>"),
    ("tool-in-reasoning", "qwen3", chat(f"Look.\n{CALL}", ""), "<tool_call>"),
    ("stop-string", "qwen3", text("<think>First", finish="stop", stop_reason="\n\n"), "First"),
    ("stop-string", "qwen3", text("<think>First", finish="stop", settings={"stop": ["Step"]}), "First"),
    ("answer-wrapper", "qwen3", text("<think>Hm.</think>\n<answer>\nFour.\n</answer>"), "<answer>"),
    ("answer-wrapper", "ernie45", chat("Hm.", "<response>\nFour."), "<response>"),
    ("special-tokens-stripped", "none", text("analysisEasy.assistantfinalFour."), "assistantfinal"),
    ("special-tokens-stripped", "openai_gptoss", text("analysisWe need to", finish="length"), "analysis"),
    ("special-tokens-stripped", "gemma4", chat("", "thought\nHm. Four."), "thought"),
    ("stale-history-marker", "qwen3", chat("", "<think>a</think>b", f"{CLOSED}A<|im_end|>{SILENT}"), "<think>"),
    ("repeated-marker", "qwen3", chat("Hm.", "</think>\nFour."), "</think>"),
    ("repeated-marker", "qwen3", chat("<think>\nHm.", "Four."), "<think>"),
    ("repeated-marker", "qwen3", text("<think>a</think>b\n</think>\nc"), "</think>"),
    ("structured-output", "qwen3", chat('Here it is.\n\n{\n  "a": 1\n}', ""), '"a"'),
    ("structured-output", "qwen3", chat('```json\n{"a": 1}\n```', ""), '"a"'),
    ("structured-output", "openai_gptoss", text('<|channel|>analysis<|message|>{"a": 1}<|return|>'), '{"a": 1}'),
    ("unclosed-reasoning", "qwen3", chat('A draft:\n{"a": 1}', "", finish="length"), "1}"),
    (
        "chunk-boundary",
        "qwen3",
        chat("a</th", "ink>b", **streamed(("reasoning", "a</th"), ("content", "ink>b"))),
        "</think>",
    ),
    ("tool-in-reasoning", "qwen3", chat(f"I will call it: {CALL}", ""), "<tool_call>"),
    ("answer-wrapper", "hunyuan_a13b", chat("Hm.", "<answer> four </answer>"), "<answer>"),
    ("answer-wrapper", "hunyuan_a13b", chat("Hm.", "It is 4 </answer>"), "</answer>"),
    ("special-tokens-stripped", "none", text("analysis用户问。assistantfinal**四**"), "assistantfinal"),
    ("reasoning-in-content", "qwen3", chat("", "<think>Hm.</think>Four."), "<think>"),
    ("reasoning-in-content", "none", chat("", "<thinking>Hm.</thinking>Four."), "<thinking>"),
    ("reasoning-in-content", "none", text("<|begin_of_thought|>Hm.<|end_of_thought|>Four."), "begin_of"),
    ("reasoning-in-content", "none", chat("", "Hm.\n</thought>\nFour."), "</thought>"),
    ("reasoning-in-content", "qwen3", chat("", "Okay, the user wants a rhyme", finish="length"), "the user"),
    ("reasoning-in-content", "deepseek_r1", chat("", "Two and two", finish="length"), "two"),
    ("answer-wrapper", "none", chat("", "apple<eos>"), "<eos>"),
    ("answer-wrapper", "glm45", chat("Hm.", "<|begin_of_box|>4<|end_of_box|>"), "<|begin_of_box|>"),
    ("reasoning-in-content", "glm45", chat("", "用户现在需要一个韵脚。\n月亮。"), "用户"),
    ("duplicated-reasoning", "qwen3", chat("The ferry leaves at noon.", "The ferry leaves at noon.\n"), "ferry"),
    ("duplicated-reasoning", "qwen3", chat(THOUGHT, f"<think>{THOUGHT}</think>Four."), THOUGHT),
    ("literal-marker", "none", chat("It cuts at `", "` and keeps the rest."), "``"),
    ("literal-marker", "qwen3", chat('It ends with "', '", so I say that.'), '""'),
    ("literal-marker", "qwen3", chat("They ask what", " is for.</think>It ends a thought."), "t "),
    ("unclosed-reasoning", "qwen3", chat("[1, 3] is the input, so", "", finish="length"), "so"),
    ("stopped-at-once", "qwen3", text("<|im_end|>", finish="stop"), "<|im_end|>"),
    ("empty-answer", "qwen3", chat("Four.", ""), "Four."),
    ("cut-off", "qwen3", chat("Hm.", "The sea", finish="length"), "sea"),
    ("tool-choice-ignored", "qwen3", changed(chat("Hm.", "Sunny."), settings={"tool_choice": "required"}), "Sunny."),
    ("empty-answer", "qwen3", text("<think>Hm.</think>\n", finish="length"), "</think>"),
]


@pytest.mark.parametrize(("code", "parser", "trace", "pointed_at"), FAULTS)
def test_fault_on_text_alone(code, parser, trace, pointed_at):
    assert warnings(trace, parser) in ([code], [code, "cut-off"] if trace.ending.finish_reason == "length" else [code])
    finding = diagnose(trace, parser)[0]
    assert pointed_at in shown_text(trace)[finding.start : finding.end]
    assert finding.token_start is None
    for engine in ENGINES:
        worded = diagnose(trace, parser, engine)[0]
        assert worded.message.endswith(".") and "\n" not in worded.message + worded.fix
        assert not any(f"{other.title}:" in worded.fix for other in ENGINES.values() if other.name != engine)


@pytest.mark.parametrize(
    ("code", "trace"),
    [
        ("unclosed-reasoning", text("Paris.", finish="length")),
        ("structured-output", text('{"a": 1}', finish="stop")),
        ("prompt-opened", text("Hm.</think>Four.")),
        ("unclosed-reasoning", text("<think>Let me", finish="stopped")),
        ("thinking-budget", text("<think>Four walls of the</think>About 90.")),
        ("reasoning-in-content", chat("", "The sea is", finish="length")),
        ("reasoning-in-content", text("<scratchpad>Hm.</scratchpad>4", CLOSED.replace("Hi", "Use <scratchpad>."))),
        ("duplicated-reasoning", chat("Yes.", "Yes.")),
        ("answer-wrapper", text("<answer>4</answer>", CLOSED.replace("Hi", "Reply in <answer> tags."))),
    ],
)
def test_assumed_or_sound_is_info(code, trace):
    assert only(trace, "qwen3", code).severity == "info"
    assert warnings(trace, "qwen3") == (["cut-off"] if trace.ending.finish_reason == "length" else [])


def test_finding_points_at_its_tokens():
    trace = tokens("<think>Hm.</think></think>Four.")
    finding = only(trace, "qwen3", "repeated-marker")
    assert trace.output_ids[finding.token_start - 1 : finding.token_end] == [151668, 151668]


def test_spelled_closer_is_text_unless_the_block_needed_it():
    assert only(tokens("<think>It is </¦think>.</think>So."), "qwen3", "literal-marker").severity == "info"
    assert warnings(tokens("<think>Done.\n</¦think>\n\nFour.<|im_end|>"), "qwen3") == ["literal-marker"]


def test_ids_with_no_end_of_turn_show_a_stop_string():
    assert warnings(tokens("<think>First", finish_reason="stop"), "qwen3") == ["stop-string"]


def test_forced_closer_and_overrun_budget():
    trace = tokens("<think>" + "So far. " * 10 + "</think>Four.", settings={"thinking_budget": 8})
    assert only(trace, "qwen3", "thinking-budget").severity == "warning"
    TraceBuilder(trace).set_output(tokens=[replace(token, forced=token.id == 151668) for token in trace.tokens])
    finding = only(trace, "qwen3", "thinking-budget")
    assert (finding.severity, trace.output_ids[finding.token_start]) == ("info", 151668)


def test_grammar_that_began_inside_reasoning():
    assert warnings(tokens('"yes"<|im_end|>', OPEN, grammar_start=0), "qwen3") == ["structured-output"]


def test_special_closer_dropped_from_the_returned_text():
    trace = tokens("<think>Hm.</think>Four.", server=ServerReply("completion", content="Hm.Four."))
    assert not warnings(trace, "qwen3")
    trace.tokenizer.special_ids.append(151668)
    assert warnings(trace, "qwen3") == ["special-tokens-stripped"]


def test_header_names_the_parser_that_misses_it():
    trace = text(ANALYSIS + CONSTRAINED + "{}")
    assert "`gpt_oss_exact` does" in only(trace, "openai_gptoss", "harmony-header").fix
    assert only(trace, "gpt_oss_exact", "harmony-header").severity == "warning"
    assert only(chat("Hm.", CONSTRAINED + "{}"), "openai_gptoss", "harmony-header").severity == "warning"


def test_fix_names_each_engines_parser():
    trace = text(ANALYSIS + FINAL)
    both = only(trace, "qwen3", "wrong-parser").fix
    assert "`--reasoning-parser openai_gptoss`" in both and "`--reasoning-parser gpt-oss`" in both
    assert "--reasoning-format" in only(trace, "qwen3", "wrong-parser", engine="llama.cpp").fix
    assert "SGLang: " in diagnose(chat("Hm", "", finish="length", engine="sglang"), "qwen3")[0].fix


def test_fix_names_the_formats_own_switch():
    assert '{"thinking": false}' in only(chat("Four.", "", CLOSED), "kimi_k2", "thinking-switch").fix


def test_fix_offers_no_parser_that_would_lose_the_call():
    fix = only(text("<think>Look.<｜DSML｜tool_calls>x"), "deepseek_v4", "tool-in-reasoning").fix
    assert "--reasoning-parser deepseek_v4" in fix and "--reasoning-parser deepseek-v4" not in fix


def test_prompt_preview_has_no_findings():
    assert diagnose(trace_with(origin="generated", prompt=OPEN, tokens=[]), "qwen3") == []


def test_every_rule_is_listed_in_the_registry():
    """One that is not listed never runs."""
    modules = [import_module(f"{rules.__name__}.{file.name}") for file in iter_modules(rules.__path__)]
    written = {value for module in modules for value in vars(module).values() if isinstance(value, Rule)}
    assert [rule.check.__name__ for rule in written ^ set(RULES)] == []


def test_findings_are_bounded_with_warnings_first():
    findings = diagnose(text("<think>a</think>" + "b</think>`<think>`[THINK]<answer>" * 5000), "qwen3")
    assert 0 < len(findings) <= len(RULES)
    assert [f.severity for f in findings] == sorted((f.severity for f in findings), reverse=True)


def test_server_text_stays_one_line_of_code():
    trace = text("<think>a", finish="stop", stop_reason="`\n\x1b[2J")
    assert "`\\x60\\n\\x1b[2J`" in only(trace, "qwen3", "stop-string").message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((text("a"), "qwen"), "Unknown parser"),
        ((text("a"), "qwen3", "tgi"), "Unknown engine"),
        ((read_trace(json.dumps([1, 2, 3])), "qwen3"), "tokenizer"),
        (("text", "qwen3"), "read_trace"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        diagnose(*arguments)


def test_a_call_that_is_first_in_its_block_opens_in_reasoning():
    for trace in (text(CALL, OPEN), text(f"<think>{CALL}", SILENT)):
        assert only(trace, "qwen3", "tool-in-reasoning").severity == "info"
    for trace in (text(CALL), text(CALL, SILENT), text(CALL, CLOSED)):
        assert diagnose(trace, "qwen3") == []


def test_the_parser_may_be_a_path_and_no_other_type():
    trace = text("<plan>Let me see", finish="length")
    assert warnings(trace, ROOT / "tests" / "cases" / "format-v1.json") == ["unclosed-reasoning"]
    for arguments in ((5,), ("qwen3", 5), ("~nobody-at-all/format.json",)):
        with pytest.raises(ValueError, match=r"takes a str|Unknown engine|Cannot read"):
            diagnose(trace, *arguments)


@pytest.mark.parametrize(("reasoning", "code"), [("Let me", "unclosed-reasoning"), ("", "empty-answer")])
@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ({"error": {"message": "Out of memory."}}, "Out of memory."),
        (chunk({}, "abort"), "`abort`"),
        (chunk({}, "content_filter"), "`content_filter`"),
    ],
)
def test_an_output_that_the_server_ended_is_not_blamed_on_the_request(reasoning, code, ending, cause):
    trace = read_trace(sse(chunk({"role": "assistant", "reasoning": reasoning}), ending))
    (finding,) = [f for f in diagnose(trace) if f.code != "field-name"]
    if "error" in ending and not reasoning:
        code = "server-error"
    assert (finding.code, finding.severity) == (code, "warning")
    assert cause in finding.message + finding.fix and "max_tokens" not in finding.fix


@pytest.mark.parametrize(
    ("trace", "cause"),
    [
        (changed(chat("", ""), stop_reason="\n"), "The stop string `\\n`"),
        (text("<think>Hm.</think>", finish="stop", stop_reason="\n\n"), "The stop string `\\n\\n`"),
        (chat("Hm.", "", finish="tool_calls"), "neither a call nor an answer"),
        (
            read_trace('{"message": {"role": "assistant", "content": ""}, "done": true, "done_reason": "load"}'),
            "`load`",
        ),
        (chat("", "", finish=None), "cut short"),
    ],
)
def test_an_empty_answer_names_the_cause_that_the_response_gives(trace, cause):
    finding = only(trace, "qwen3", "empty-answer")
    assert finding.severity == "warning" and cause in finding.message + finding.fix


def test_a_live_server_that_has_sent_nothing_yet_has_no_findings():
    assert diagnose(trace_with(origin="server", server=ServerReply()), "qwen3") == []


def test_fixes_hold_for_a_model_that_is_served_under_an_alias():
    assert "`--reasoning-parser qwen3`" in only(chat(f"Look.\n{CALL}", ""), None, "tool-in-reasoning").fix
    assert "check MODEL" in only(chat('{"a": 1}', ""), None, "structured-output").fix
    assert "check MODEL" in only(changed(chat("Four.", ""), thinking=False), None, "thinking-switch").fix


@pytest.mark.parametrize(
    ("output", "stop", "code", "cause"),
    [
        ("<think>Hm.</think><|im_end|>", 151645, "empty-answer", "The model ended its turn with no answer"),
        (f"<think>Hm.</think>{CALL}<|im_end|>", None, "empty-answer", "has a tool call, but the server returned none"),
        ("<think>Hm.</think>Answer:", "Answer:", "empty-answer", "The stop string `Answer:`"),
        ("<think>Hm.</think>", 151668, "empty-answer", "The stop token 151668"),
        ("<think>Hm.", 13, "unclosed-reasoning", "The stop token 13"),
        ("<think>Hm.<|im_end|>", 151645, "unclosed-reasoning", "The model ended its turn inside reasoning"),
    ],
)
def test_the_ids_that_a_fix_asked_for_settle_the_cause(output, stop, code, cause):
    choice = {"message": {"reasoning": "Hm."}, "finish_reason": "stop", "stop_reason": stop}
    paste = json.dumps({"choices": [choice | {"token_ids": encode("qwen3", output)}]})
    trace = read_trace(paste, SILENT, tokenizer_folder("qwen3"))
    assert warnings(trace, "qwen3") == [code] and cause in only(trace, "qwen3", code).message
    assert "return_token_ids" not in diagnose(read_trace(paste), "qwen3")[0].fix


def verdict(trace, parser="qwen3"):
    return diagnosis_of(trace, parser).verdict


def test_the_verdict_says_what_was_read_checked_and_unknown():
    said = diagnosis_of(read_trace({"choices": [{"message": {"reasoning": "Hm.", "content": "4"}}]}), "qwen3")
    assert [said.verdict.headline, *said.scope.lines] == [
        "No warnings.",
        "Read as: OpenAI-style chat response; reasoning in `reasoning`.",
        "Checked: the server's split, loops, stray markers and tool calls.",
        "Not seen: the request, the prompt, the finish reason and the raw output. "
        "Not checked: earlier turns, the template's work, how it ended and the request's demands.",
    ]
    said = diagnosis_of(tokens("<think>Hm.</think>4<|im_end|>", SILENT), "qwen3")
    assert (said.verdict.state, said.scope.unseen) == ("sound", "") and "how it ended" in said.scope.checked


@pytest.mark.parametrize(
    ("trace", "doubt"),
    [
        (changed(chat("", "Four."), thinking=True), "no reasoning was found"),
        (chat("", "Four.", finish=None), "no reasoning was found"),
        (text("Four."), "only the prompt can tell"),
        (chat("Hm.", "The sea is", finish="stopped"), "the run was stopped"),
        (text('<think>Hm.</think>{"sea": ["}]", "bl'), "JSON never closes"),
        (chat("Hm.", "The", finish=None, chunks=[Chunk()]), "the stream is cut off"),
    ],
)
def test_no_warning_is_not_always_an_all_clear(trace, doubt):
    assert verdict(trace).state == "unknown" and doubt in verdict(trace).headline


@pytest.mark.parametrize(
    "trace",
    [
        text("Let me see"),
        text("<think>Is `</think>` one?"),
        text("<plan_thought>a</plan_thought>b", CLOSED),
        changed(chat("Hm.", ""), undecoded_ids=[1]),
        changed(chat("Four.", ""), thinking=False),
        chat("", "<tool_call>\n{}"),
    ],
)
def test_advice_on_the_page_names_no_command_or_flag_of_ours(trace):
    for parser in ("qwen3", "none"):
        said = diagnosis_of(trace, parser, None, PAGE)
        advice = " ".join([said.scope.advice, *(finding.fix for finding in said.findings)])
        assert not re.search(r"reasoning-playground|`compare`|--(?:tokenizer|prompt|parser|thinking)\b", advice)


def test_the_controls_that_advice_names_are_on_the_page():
    files = [*(ROOT / "playground" / "ui").glob("*.py"), *(ROOT / "assets" / "viewer").rglob("*.js")]
    files += [ROOT / "playground" / "sampling.py"]  # its fields' titles are the labels
    page = "".join(file.read_text(encoding="utf-8") for file in files)
    assert [label for label in re.findall("“(.+?)”", " ".join(PAGE)) if f'"{label}"' not in page] == []
