import json
import shlex
import shutil
import subprocess

import pytest
from transformers import PreTrainedTokenizerFast

from playground.checking.model import check_model
from playground.checking.source import open_model
from playground.cli import main
from tests.support.chat_templates import chat_template
from tests.support.format_vocabularies import byte_tokenizer
from tests.support.tiny_models import tiny_model
from tests.support.vocabularies import SMOLLM2, SMOLLM3, tokenizer_folder


def checked(model):
    return check_model(open_model(model))


def test_smollm3():
    rows = dict(checked(SMOLLM3).rows())
    assert rows["Parser"].startswith("qwen3.")
    assert '{"enable_thinking": false} for off' in rows["Thinking switch"]
    assert (rows["Marker <think>"], rows["Marker </think>"]) == ("One token, 128002.", "One token, 128003.")
    assert rows["Skipping special tokens"] == "It erases no marker."
    assert rows["Template, thinking on"].startswith("It leaves it to the model")
    assert rows["Template, thinking off"].startswith("It closes the block")
    assert (
        rows["vLLM"]
        == f"vllm serve {SMOLLM3} --reasoning-parser qwen3 --enable-auto-tool-choice --tool-call-parser hermes"
    )
    assert rows["SGLang"].endswith("--reasoning-parser qwen3 --tool-call-parser qwen")
    assert rows["llama.cpp"] == "llama-server -m SmolLM3-3B.gguf --jinja --reasoning-format deepseek"


@pytest.mark.parametrize(
    ("template", "vllm", "sglang", "ollama"),
    [
        ("qwen3_5_think", "qwen3_coder", "qwen3_coder", "qwen3.5"),
        ("qwen3_instruct_2507", "hermes", "qwen", None),
        ("glm4moe", "glm45", "glm", None),
        ("glm4_7", "glm47", "glm47", "glm-4.7"),
        ("deepseekv3", "deepseek_v3", "deepseekv3", None),
        ("deepseekv3_v5", "deepseek_v31", "deepseekv31", "deepseek3"),
        ("gptoss", "openai", "gpt-oss", None),
    ],
)
def test_the_tool_parser_follows_from_how_the_template_writes_a_call(tmp_path, template, vllm, sglang, ollama):
    folder = tmp_path / "it's $(a) model"
    PreTrainedTokenizerFast(
        tokenizer_object=byte_tokenizer([]), chat_template=chat_template(template), bos_token="<s>"
    ).save_pretrained(folder)
    found = checked(str(folder))
    assert shlex.split(found.serving["vllm"])[2] == str(folder)
    assert found.serving["vllm"].endswith(f"-choice --tool-call-parser {vllm}")
    assert found.serving["sglang"].endswith(f" --tool-call-parser {sglang}")
    subprocess.run(found.serving["ollama"].partition(" && ")[0], shell=True, cwd=tmp_path, check=True)
    modelfile = (tmp_path / "it-s-a-model.Modelfile").read_text().splitlines()
    assert modelfile[::2] == ["FROM ./it-s-a-model.gguf", *[f"PARSER {ollama}"] * bool(ollama)]
    assert set(found.commands.items()) <= set(found.rows())


def test_a_model_that_does_not_reason():
    result = checked(SMOLLM2)
    assert (result.format.name, result.markers, result.serving["vllm"]) == ("none", [], None)
    assert [label for label, _ in result.rows()] == ["Model", "Parser"]


def test_markers_that_skipping_would_erase():
    rows = dict(checked(str(tiny_model("gpt_oss"))).rows())
    assert rows["Marker <|channel|>"] == "One token, 200005."
    assert "would erase <|start|>, <|channel|>" in rows["Skipping special tokens"]
    assert rows["SGLang"].endswith("--reasoning-parser gpt-oss --tool-call-parser gpt-oss")


def test_markers_of_several_tokens():
    rows = dict(checked(str(tiny_model("hunyuan"))).rows())
    assert rows["Marker </answer>"].startswith("3 tokens, [524, 9399, 29]")
    assert rows["SGLang's limit"] == "Its parser leaves <answer> and </answer> in the content."


def test_a_template_that_opens_the_block():
    result = checked(str(tiny_model("ernie")))
    assert [(prompt.thinking, prompt.start) for prompt in result.prompts] == [(None, "open")]
    assert result.switch is None and "--reasoning-parser" not in result.serving["sglang"]
    assert dict(result.rows())["SGLang's limit"] == "It has no reasoning parser for this format."


def test_a_tokenizer_with_no_template_in_a_folder_that_needs_quoting(tmp_path):
    folder = shutil.copytree(tokenizer_folder("ernie45"), tmp_path / "my model")
    rows = dict(checked(str(folder)).rows())
    assert rows["Template"] == "The model has no chat template."
    assert rows["vLLM"].startswith(f"vllm serve '{folder}' --reasoning-parser ernie45 ")


def folder_with(tmp_path, name, template, architecture):
    """Qwen3's real tokenizer, whose vocabulary has the markers."""
    folder = shutil.copytree(tokenizer_folder("qwen3"), tmp_path / name)
    settings = json.loads((folder / "tokenizer_config.json").read_bytes()) | {"chat_template": template}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    (folder / "config.json").write_text(json.dumps({"architectures": [architecture]}))
    return str(folder)


def test_a_model_that_never_thinks_is_served_with_a_tool_parser_alone(tmp_path):
    result = checked(folder_with(tmp_path, "coder", chat_template("qwen3_coder"), "Qwen3MoeForCausalLM"))
    assert result.format.name == "none"
    assert (
        "--tool-call-parser" in result.serving["vllm"]
        and "--reasoning-parser" not in result.serving["vllm"] + result.serving["sglang"]
    )


def test_a_template_that_does_not_tell_whether_the_model_thinks_draws_a_caution(tmp_path):
    unsure = folder_with(tmp_path, "a", chat_template("qwen3_instruct_2507_v2"), "Qwen3ForCausalLM")
    assert "leave out --reasoning-parser" in dict(checked(unsure).rows())["Caution"]
    assert "Caution" not in dict(checked(SMOLLM3).rows())


def test_switches_that_are_no_plain_keyword(tmp_path):
    def answer(model):
        return dict(checked(model).rows())["Thinking switch"]

    assert answer(str(tiny_model("gpt_oss"))).startswith("Thinking cannot be turned off. Set reasoning_effort in the")
    budget = "{{ 'Skip it.' if thinking_budget == 0 }}<seed:think>"
    assert '{"thinking_budget": 0} for off' in answer(folder_with(tmp_path, "seed", budget, "SeedOssForCausalLM"))
    assert '{"thinking": true} for on' in answer(folder_with(tmp_path, "v32", None, "DeepseekV32ForCausalLM"))


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["check", *arguments])
    return stop.value.code or 0, *capsys.readouterr()


def test_the_command(capsys, tmp_path):
    code, out, _ = run(capsys, SMOLLM3)
    assert (code, "One token, 128003." in out) == (0, True)
    _, out, _ = run(capsys, SMOLLM3, "--json")
    assert json.loads(out)["markers"][1] == {"text": "</think>", "token_ids": [128003], "special": False}
    code, _, err = run(capsys, str(tmp_path))
    assert (code, err.count("\n")) == (2, 1)
