"""The templates here are constructed: they hold only the text that tells one family from another."""

import json

import pytest

from playground import StreamParser, parse
from playground.parsing.infer import infer_parser
from tests.support.format_vocabularies import byte_tokenizer
from tests.support.vocabularies import SMOLLM2, SMOLLM3, on_hub, tokenizer_folder

THINK = ["<think>", "</think>"]
CHATML = "<|im_start|>assistant"
R1 = "<｜User｜><｜Assistant｜><think>\n"


@pytest.mark.parametrize(
    ("architecture", "added", "template", "parser"),
    [
        ("Qwen3_5ForConditionalGeneration", [], "", "qwen3"),
        ("Qwen3MoeForCausalLM", THINK, CHATML, "qwen3"),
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
