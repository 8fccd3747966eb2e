"""Unless a test says so, the templates are constructed: they hold only the text that tells one family from another."""

import json

import pytest

from playground import StreamParser, parse
from playground.parsing.infer import infer_parser
from tests.support.chat_templates import chat_template
from tests.support.format_vocabularies import byte_tokenizer
from tests.support.vocabularies import SMOLLM2, SMOLLM3, on_hub, tokenizer_folder

THINK = ["<think>", "</think>"]
CHATML = "<|im_start|>assistant"
R1 = "<｜User｜><｜Assistant｜><think>\n"


@pytest.mark.parametrize(
    ("architecture", "added", "template", "parser"),
    [
        ("Qwen3_5ForConditionalGeneration", [], "", "qwen3"),
        ("Qwen3MoeForCausalLM", THINK, CHATML, "none"),
        ("DeepseekV3ForCausalLM", [*THINK, "<|im_middle|>"], "<|im_assistant|><|im_middle|>", "none"),
        ("GraniteMoeHybridForCausalLM", THINK, "<|start_of_role|><tool_call>", "none"),
        ("GraniteForCausalLM", [], "<|start_of_role|> thinking <think></think> <response></response>", "granite33"),
        ("DeepseekV32ForCausalLM", [*THINK, "<｜Assistant｜>", "｜DSML｜"], "", "deepseek_v3"),
        ("DeepseekV4ForCausalLM", [*THINK, "<｜Assistant｜>", "｜DSML｜"], "", "deepseek_v4"),
        ("DeepseekV41ForCausalLM", [*THINK, "<｜Assistant｜>", "｜DSML｜"], "", "deepseek_v41"),
        ("Unknown", THINK, f"{R1} thinking '｜DSML｜' + 'function_calls>'", "deepseek_v3"),
        ("Unknown", THINK, f"{R1} thinking '｜DSML｜' + 'tool_calls>'", "deepseek_v4"),
        ("Qwen2ForCausalLM", [*THINK, "<｜Assistant｜>"], "", "deepseek_r1"),
        ("Qwen2ForCausalLM", THINK, f"{CHATML}<think>", "qwen3"),
        ("Qwen2ForCausalLM", THINK, R1, "deepseek_r1"),
        ("Qwen3ForCausalLM", THINK, R1, "deepseek_r1"),
        ("LlamaForCausalLM", THINK, R1, "deepseek_r1"),
        ("DeepseekV3ForCausalLM", THINK, f"{R1} thinking is defined", "deepseek_v3"),
        ("DeepseekV4ForCausalLM", THINK, f"{R1} thinking <｜DSML｜tool_calls>", "deepseek_v4"),
        ("DeepseekV3ForCausalLM", THINK, "<|im_middle|><think>", "kimi_k2"),
        ("DeepseekV3ForCausalLM", [], "<｜Assistant｜>", "none"),
        ("GptOssForCausalLM", [], "", "openai_gptoss"),
        ("HunYuanMoEV1ForCausalLM", [], "<|extra_0|>", "hunyuan_a13b"),
        ("HYV4ForCausalLM", ["<think:x>"], "{{ think }}", "hy_v4"),
        ("Ernie4_5_MoeForCausalLM", THINK, f"{CHATML}<think><response>", "ernie45"),
        ("Ernie4_5_MoeForCausalLM", ["</s>"], "Assistant: ", "none"),
        ("Olmo3ForCausalLM", [], f"{CHATML}<think>", "olmo3"),
        ("Olmo3ForCausalLM", [], CHATML, "none"),
        ("Glm4MoeForCausalLM", THINK, "[gMASK]<think>", "glm45"),
        ("MistralForCausalLM", ["[THINK]", "[/THINK]"], "[INST]", "mistral"),
        ("GraniteForCausalLM", [], "Here is my thought process:", "granite"),
        ("Unknown", [], "<|start|><|message|><|eom|>", "muse"),
        ("Qwen2ForCausalLM", ["<tool_call>"], f"{CHATML}<tool_call>", "none"),
        ("Phi3ForCausalLM", ["<|end|>"], "<|assistant|><|end|>", "none"),
    ],
)
def test_inference(architecture, added, template, parser):
    assert infer_parser([architecture], added, template) == parser


@pytest.mark.parametrize(
    ("template", "model", "architecture", "parser"),
    [
        ("qwen3", "Qwen/Qwen3-8B", "Qwen3ForCausalLM", "qwen3"),
        ("qwen3", "me/Qwen3-8B-Instruct", "Qwen3ForCausalLM", "qwen3"),
        ("qwen3_thinking_2507", "Qwen/Qwen3-4B-Thinking-2507", "Qwen3ForCausalLM", "qwen3"),
        ("qwen3_thinking_2507", "me/Qwen3-4B-Instruct-distilled", "Qwen3ForCausalLM", "qwen3"),
        ("qwen3_instruct_2507", "a-folder", "Qwen3ForCausalLM", "none"),
        ("qwen3_instruct_2507_v2", "Qwen/Qwen3-4B-Instruct-2507", "Qwen3ForCausalLM", "none"),
        ("qwen3_coder", "a-folder", "Qwen3MoeForCausalLM", "none"),
        ("qwen3_coder_next", "a-folder", "Qwen3NextForCausalLM", "none"),
        ("qwen3_vl", "a-folder", "Qwen3VLForConditionalGeneration", "none"),
        ("deepseekv3_v3", "a-folder", "DeepseekV3ForCausalLM", "none"),
        ("deepseekv3_v5", "a-folder", "DeepseekV3ForCausalLM", "deepseek_v3"),
        ("deepseekv4_1_flash", "a-folder", "Unknown", "deepseek_v41"),
        ("olmo3_instruct", "a-folder", "Olmo3ForCausalLM", "none"),
        ("olmo3_think", "a-folder", "Olmo3ForCausalLM", "olmo3"),
        ("laguna", "a-folder", "LagunaForCausalLM", "poolside_v1"),
    ],
)
def test_real_templates_over_a_vocabulary_that_has_the_markers(template, model, architecture, parser):
    assert infer_parser([architecture], THINK, chat_template(template), model) == parser


def test_a_model_that_was_taught_to_think_under_a_plain_template_is_still_split(tmp_path):
    byte_tokenizer(THINK).save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "chat_template.jinja").write_text(CHATML)
    assert parse("Four.", tokenizer=tmp_path).answer == "Four."
    assert parse("<think>Add.</think>Four.", tokenizer=tmp_path).answer == "Four."


@pytest.mark.parametrize("family", ["qwen3", "deepseek_r1", "openai_gptoss", "ernie45"])
def test_parse_infers_from_a_tokenizer(family):
    assert parse("a", tokenizer=tokenizer_folder(family)).parser == family


def test_real_models_and_no_model():
    assert parse("a", tokenizer=on_hub(SMOLLM3)).parser == "qwen3"
    assert StreamParser(tokenizer=SMOLLM3).feed([128002, 64, 128003]).reasoning == "a"
    assert parse("a", tokenizer=on_hub(SMOLLM2)).parser == parse("a").parser == "none"


@pytest.mark.parametrize(
    ("architectures", "parser"), [("GptOssForCausalLM", "openai_gptoss"), ([None, "Qwen3Model"], "qwen3"), (5, "none")]
)
def test_architectures_that_are_not_a_list_of_names(tmp_path, architectures, parser):
    byte_tokenizer([]).save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "config.json").write_text(json.dumps({"architectures": architectures}))
    assert parse("a", tokenizer=tmp_path).parser == parser


def test_settings_with_damaged_added_tokens_are_refused(tmp_path):
    byte_tokenizer([]).save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text('{"added_tokens_decoder": 5}')
    with pytest.raises(ValueError, match="cannot be read"):
        parse("a", tokenizer=tmp_path)
