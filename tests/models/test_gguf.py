"""GGUF files and Ollama's models, against the folders that they were made from."""

import json
import os
import random
import shlex
import shutil
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM

from playground import parse
from playground.checking.model import check_model
from playground.checking.source import open_model
from playground.gguf_models.header import read_header
from playground.hub import last_edit, load_vocabulary, model_name
from playground.models.checkpoint import bytes_to_fetch, list_shards, weights_source
from playground.models.plan import plan_load
from playground.models.profile import load_profile
from playground.models.progress import Cancelled
from playground.service.options import Options
from playground.service.public.policy import Policy
from playground.trace import Token
from playground.trace.file import dump_trace
from tests.support.gguf_files import Types, add_to_ollama, write_gguf
from tests.support.random_models import config_of, save_tokenizer
from tests.support.traces import trace_with
from tests.support.vocabularies import SMOLLM2, SMOLLM3, on_hub, tokenizer_folder

SHAPE = {
    "vocab_size": 320,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 16384,
}
LLAMA3 = {"rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LLAMA3 |= {"rope_theta": 5e5, "original_max_position_embeddings": 8192}
YARN = {"rope_type": "yarn", "rope_theta": 1e6, "factor": 4.0, "original_max_position_embeddings": 4096}
QWEN35 = {"linear_num_key_heads": 2, "linear_num_value_heads": 6, "linear_key_head_dim": 8, "linear_value_head_dim": 16}
HELLO = [{"role": "user", "content": "Hello"}]
SERVE = r"Serve it with `llama-server -m \S+\.gguf --jinja`, and use `generate --url "


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))


def random_model(folder, model_type, **shape):
    """No norm is left at 1 and no bias at 0, and attention is sharp, so that a misplaced row shows."""
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config_of(model_type, **SHAPE | shape))
    for weight in model.parameters():
        weight.data += 0.15 * torch.randn_like(weight)
    model.save_pretrained(folder)
    save_tokenizer(folder, 300)
    return folder


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("llama"), "llama")


def logits(source):
    model, found = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, output_loading_info=True)
    assert not any(found.values())
    return model(torch.arange(5, 125)[None]).logits.detach()


def ids_of(vocabulary, text):
    return [token.id for token in vocabulary.encode(text)]


@pytest.mark.parametrize(
    ("model_type", "shape"),
    [
        ("llama", {"attention_bias": True, "mlp_bias": True}),
        ("llama", {"rope_parameters": LLAMA3, "tie_word_embeddings": True}),
        ("llama", {"rope_parameters": {"rope_type": "linear", "rope_theta": 1e4, "factor": 2.0}}),
        ("smollm3", {}),
        ("qwen2", {}),
        ("qwen3", {"rope_parameters": YARN}),
        ("qwen3_5_text", QWEN35),
    ],
)
def test_a_file_gives_the_logits_of_the_model_that_it_was_made_from(tmp_path, model_type, shape):
    folder = random_model(tmp_path / "model", model_type, **shape)
    file = write_gguf(folder, tmp_path / "model.gguf")
    torch.testing.assert_close(logits(weights_source(file)), logits(folder), atol=1e-3, rtol=0)


def test_stacked_matrices_come_apart_and_a_vision_tower_is_left_out(tmp_path):
    folder = random_model(tmp_path / "model", "qwen3_5_text", **QWEN35)
    plain = write_gguf(folder, tmp_path / "plain.gguf", quantised=Types.Q8_0)
    stacks = {"attn_qkv_gate": ("attn_qkv", "attn_gate"), "ssm_beta_alpha": ("ssm_beta", "ssm_alpha")}

    def stack(weights):
        for role, parts in stacks.items():
            weights[f"blk.0.{role}.weight"] = np.concatenate([weights.pop(f"blk.0.{part}.weight") for part in parts])
        weights["v.blk.0.attn_q.weight"] = np.ones(4, np.float32)

    stacked = write_gguf(folder, tmp_path / "stacked.gguf", quantised=Types.Q8_0, edit=stack)
    assert torch.equal(logits(weights_source(stacked)), logits(weights_source(plain)))


@pytest.mark.parametrize(("kind", "error"), [(Types.F16, 0.005), (Types.Q8_0, 0.01), (Types.Q4_0, 0.13)])
def test_quantised_weights_come_back_within_their_rounding(llama, tmp_path, kind, error):
    source = weights_source(write_gguf(llama, tmp_path / "model.gguf", quantised=kind))
    unpacked = AutoModelForCausalLM.from_pretrained(source).state_dict()
    for name, weight in AutoModelForCausalLM.from_pretrained(llama).state_dict().items():
        assert unpacked[name].dtype == torch.bfloat16
        assert (unpacked[name] - weight).abs().max() <= error * weight.abs().max()


def test_any_part_of_a_split_file_stands_for_all(llama, tmp_path):
    write_gguf(llama, tmp_path / "model.gguf", split_max_tensors=20)
    first, second = sorted(tmp_path.glob("*.gguf"))
    assert torch.equal(logits(weights_source(str(second))), logits(llama))
    first.unlink()
    with pytest.raises(ValueError, match=f"Cannot read {first.name}"):
        load_profile(str(second))


def original_folder(name):
    if "/" not in name:
        return Path(tokenizer_folder(name))
    hf_hub_download(on_hub(name), "tokenizer_config.json")
    return Path(hf_hub_download(name, "tokenizer.json")).parent


@pytest.mark.parametrize(
    ("name", "pre", "ends"),
    [
        ("qwen3", "qwen2", {"<|im_end|>", "<|endoftext|>"}),
        ("openai_gptoss", "gpt-4o", {"<|return|>", "<|endoftext|>", "<|call|>"}),
        ("deepseek_r1", "deepseek-v3", {"<｜end▁of▁sentence｜>"}),
        (SMOLLM2, "smollm", {"<|im_end|>", "<|endoftext|>"}),
        (SMOLLM3, "smaug-bpe", {"<|im_end|>", "<|end_of_text|>", "<|eom_id|>", "<|eot_id|>"}),
    ],
)
def test_a_real_vocabulary_gives_the_ids_of_the_original(tmp_path, name, pre, ends):
    folder = original_folder(name)
    original = load_vocabulary(folder)
    ours = load_vocabulary(write_gguf(folder, tmp_path / "vocabulary.gguf", pre, vocabulary_only=True))
    assert (ours.added_tokens, ours.special_ids) == (original.added_tokens, original.special_ids)
    assert set(ours.end_of_turn) == ends

    rng = random.Random(0)
    pieces = [
        *" \t\n/'.$=[",
        "  ",
        "\r\n",
        "'S",
        "'ll",
        "1234567",
        "½",
        "camelCase",
        "e\u0301",
        "नमस्ते",
        "🦩",
        "思考",
        "かな",
    ]
    pieces += [" Việt", "<think>", "</think>", *list(original.added_tokens)[:5]]
    words = [original.label(rng.randrange(49_000)) for _ in range(3000)]
    words += [original.label(rng.randrange(original.tokenizer.get_vocab_size())) for _ in range(3000)]
    text = "".join(rng.choice(rng.choice([pieces, words])) for _ in range(20_000))
    assert ours.encode(text) == original.encode(text)


def test_sentencepiece_joins_by_score_and_falls_back_on_bytes(llama, tmp_path):
    scores = {"▁": -9.0, "a": -9.0, "b": -9.0, "c": -9.0, "ab": -2.0, "bc": -1.0, "▁a": -3.0}
    pieces = ["<s>", "</s>", "<think>", "<0xC3>", "<0xA9>", *scores]
    keys = {"model": "llama", "tokens": pieces, "token_type": [3, 3, 4, 6, 6] + [1] * len(scores)}
    keys |= {"scores": [0.0] * 5 + list(scores.values()), "bos_token_id": 0, "eos_token_id": 1}
    file = write_gguf(llama, tmp_path / "model.gguf", keys={f"tokenizer.ggml.{k}": v for k, v in keys.items()})
    tokens = load_vocabulary(file).encode("abc abé<think>")
    assert [token.piece for token in tokens] == ["▁a", "bc", "▁", "ab", "<0xC3>", "<0xA9>", "<think>"]


@pytest.mark.parametrize(
    ("adds_bos", "template", "prompt"),
    [(True, "Hi", "<s>Hi"), (True, "{{ bos_token }}Hi", "<s>Hi"), (True, "<s>Hi", "<s>Hi"), (False, "Hi", "Hi")],
)
def test_a_prompt_has_one_bos_where_the_file_asks_for_it(llama, tmp_path, adds_bos, template, prompt):
    keys = {"tokens": ["<s>", "H", "i"], "token_type": [3, 1, 1], "bos_token_id": 0, "add_bos_token": adds_bos}
    keys = {f"tokenizer.ggml.{key}": value for key, value in keys.items()} | {"tokenizer.chat_template": template}
    assert load_profile(write_gguf(llama, tmp_path / "model.gguf", keys=keys)).render(HELLO) == prompt


def test_the_header_alone_gives_the_profile_and_the_plan(llama, tmp_path):
    keys = {"general.sampling.temp": 0.6, "general.sampling.top_k": 20, "tokenizer.ggml.eos_token_ids": [7, 8]}
    file = write_gguf(llama, tmp_path / "model.gguf", keys=keys | {"tokenizer.ggml.eot_token_id": 9})
    profile = load_profile(file)
    original = load_profile(str(llama))
    assert (profile.render(HELLO), profile.parser) == (original.render(HELLO), original.parser)
    assert profile.sampling_defaults == {"do_sample": True, "temperature": 0.6, "top_k": 20}
    assert (set(profile.eos_ids), len(profile.tokenizer), profile.context_length) == ({7, 8, 9}, 300, 16384)
    assert plan_load(file).weight_bytes == plan_load(str(llama)).weight_bytes
    assert bytes_to_fetch(list_shards(file)) == 0 and not list(tmp_path.rglob("*.safetensors"))
    assert shlex.split(check_model(open_model(file)).serving["llama.cpp"])[:3] == ["llama-server", "-m", file]

    split = parse(ids_of(original.vocabulary, "<think>a</think>b"), tokenizer=Path(file))
    assert (split.reasoning, split.answer, split.content_start) == ("a", "b", 3)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"general.architecture": "gemma3"}, "its architecture is 'gemma3'"),
        ({"llama.expert_count": 8}, "mixture of experts"),
        ({"llama.rope.scaling.type": "longrope"}, "scales RoPE by 'longrope'"),
        ({"llama.attention.scale": 0.5}, "sets 'llama.attention.scale'"),
        ({"llama.block_count": None}, "no usable 'llama.block_count'"),
        ({"llama.attention.head_count": 0}, "not one number above zero"),
    ],
)
def test_a_model_that_cannot_load_names_its_server_and_still_lends_its_tokenizer(llama, tmp_path, keys, cause):
    file = write_gguf(llama, tmp_path / "model.gguf", keys=keys)
    with pytest.raises(ValueError, match=f"{cause}.*{SERVE}"):
        plan_load(file)
    assert ids_of(load_vocabulary(file), "a<think>") == ids_of(load_vocabulary(llama), "a<think>")


@pytest.mark.parametrize(
    "name", ["blk.0.attn_q.scale", "blk.0.attn_q.bias", "blk.0.attn_q_norm.weight", "rope_freqs.weight"]
)
def test_a_tensor_that_the_model_would_ignore_is_refused(llama, tmp_path, name):
    file = write_gguf(llama, tmp_path / "model.gguf", edit=lambda weights: weights.update({name: np.full(16, 2, "f")}))
    with pytest.raises(ValueError, match=SERVE):
        plan_load(file)


@pytest.mark.parametrize(("pre", "cause"), [("novel", "'novel', is not one that we know"), (None, "does not name")])
def test_an_unknown_pre_tokenizer_is_not_guessed(llama, tmp_path, pre, cause):
    with pytest.raises(ValueError, match=f"{cause}.*{SERVE}"):
        load_vocabulary(write_gguf(llama, tmp_path / "model.gguf", pre))


def test_a_missing_cut_or_damaged_file_is_refused_with_its_cause(llama, tmp_path):
    file = tmp_path / "model.gguf"
    with pytest.raises(ValueError, match="There is no file"):
        plan_load(str(file))
    data = Path(write_gguf(llama, file)).read_bytes()
    header_size = min(tensor.start for tensor in read_header(file).tensors.values())
    for part, cause in [
        (b"", "not a GGUF file"),
        (data[:2000], "header .* cut off"),
        (data[:-99], "weights .* cut off"),
    ]:
        file.write_bytes(part)
        with pytest.raises(ValueError, match=cause):
            plan_load(str(file))

    rng = random.Random(0)
    refused = 0
    for attempt in range(150):
        damaged = bytearray(data)
        damaged[rng.choice([rng.randrange(header_size), rng.randrange(120)])] = rng.randrange(256)
        copy = tmp_path / f"{attempt}.gguf"
        copy.write_bytes(damaged)
        try:
            load_vocabulary(copy)
            list_shards(str(copy))
        except ValueError:  # and nothing else
            refused += 1
        copy.unlink()
    assert refused > 50


def test_a_folder_of_gguf_files_says_to_name_one(llama, tmp_path):
    file = write_gguf(llama, tmp_path / "model.gguf")
    with pytest.raises(ValueError, match=f"name the file itself, such as {file}"):
        load_vocabulary(tmp_path)


def test_weights_are_unpacked_once_and_anew_when_the_file_changes(llama, tmp_path):
    file = write_gguf(llama, tmp_path / "model.gguf")

    def stop(progress):
        if progress.done > 10_000:
            raise Cancelled

    with pytest.raises(Cancelled):
        weights_source(file, stop)
    assert not list(tmp_path.rglob("*.safetensors*"))
    reports = []
    first = weights_source(file, reports.append)
    assert reports[-1].done == reports[-1].total > 0
    assert weights_source(file, stop) == first

    before = last_edit(file)
    write_gguf(llama, file, quantised=Types.Q8_0)
    os.utime(file, ns=(before + 10**9,) * 2)
    second = weights_source(file)
    assert last_edit(file) != before and list(tmp_path.rglob("*.safetensors")) == [Path(second, "model.safetensors")]


def test_a_disk_that_is_too_full_is_found_before_anything_is_unpacked(llama, tmp_path, monkeypatch):
    file = write_gguf(llama, tmp_path / "model.gguf")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(ValueError, match=f"unpacks to 1 MB.*{SERVE}"):
        plan_load(file)


@pytest.mark.parametrize(
    ("place", "typed", "name"),
    [
        ("registry.ollama.ai/library/tiny/8b", " tiny:8b ", "tiny:8b"),
        ("registry.ollama.ai/library/tiny/latest", "Tiny", "Tiny:latest"),
        ("registry.ollama.ai/team/tiny/q4", "team/tiny:q4", "team/tiny:q4"),
        ("hf.co/Team/Tiny-GGUF/Q4_K_M", "hf.co/team/Tiny-GGUF:q4_k_m", "hf.co/team/Tiny-GGUF:q4_k_m"),
        ("hf.co/Team/Tiny-GGUF/latest", "hf.co/Team/Tiny-GGUF", "hf.co/Team/Tiny-GGUF:latest"),
    ],
)
def test_an_ollama_name_finds_its_file(llama, tmp_path, place, typed, name):
    add_to_ollama(tmp_path / "ollama", place, write_gguf(llama, tmp_path / "model.gguf"))
    assert load_profile(typed).name == name
    assert torch.equal(logits(weights_source(name)), logits(llama))
    assert check_model(open_model(typed)).serving["ollama"] == f"ollama run {name}"


def test_ollamas_store_is_also_found_at_home_and_under_its_service(llama, tmp_path, monkeypatch):
    file = write_gguf(llama, tmp_path / "model.gguf")
    monkeypatch.delenv("OLLAMA_MODELS")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("playground.gguf_models.source._SERVICE_STORES", [tmp_path / "service"])
    add_to_ollama(tmp_path / ".ollama/models", "registry.ollama.ai/library/mine/1b", file)
    add_to_ollama(tmp_path / "service", "registry.ollama.ai/library/shared/1b", file)
    assert load_vocabulary("mine:1b").added_tokens == load_vocabulary("shared:1b").added_tokens != {}


def test_a_hub_id_is_never_taken_for_an_ollama_name(llama, tmp_path):
    add_to_ollama(tmp_path / "ollama", "registry.ollama.ai/team/tiny/latest", write_gguf(llama, tmp_path / "m.gguf"))
    assert model_name("team/tiny") == model_name("hf.co/team/tiny") == weights_source("team/tiny") == "team/tiny"


def test_a_modelfiles_parameters_and_messages_are_kept(llama, tmp_path):
    template = "{% for message in messages %}{{ message.role }}={{ message.content }};{% endfor %}"
    file = write_gguf(llama, tmp_path / "model.gguf", keys={"tokenizer.chat_template": template})
    layers = {"params": json.dumps({"temperature": 0.6, "repeat_penalty": 1.1, "stop": ["x"]})}
    layers |= {"system": 'Say "{{ 🦩 }}".\n', "messages": json.dumps([{"role": "assistant", "content": "Hi"}])}
    add_to_ollama(tmp_path / "ollama", "registry.ollama.ai/library/own/1b", file, **layers)
    profile = load_profile("own:1b")
    assert profile.sampling_defaults == {"do_sample": True, "temperature": 0.6, "repetition_penalty": 1.1}
    assert profile.render(HELLO) == 'system=Say "{{ 🦩 }}".\n;assistant=Hi;user=Hello;'
    own_system = [{"role": "system", "content": "Mine"}, *HELLO]
    assert profile.render(own_system) == "assistant=Hi;system=Mine;user=Hello;"  # Ollama's order too


def test_what_only_ollama_can_run_is_sent_there(llama, tmp_path):
    store = tmp_path / "ollama"
    file = write_gguf(llama, tmp_path / "model.gguf", keys={"tokenizer.chat_template": None})
    add_to_ollama(store, "registry.ollama.ai/library/odd/adapted", file, adapter="LoRA")
    add_to_ollama(store, "registry.ollama.ai/library/odd/cloud", None)
    add_to_ollama(store, "registry.ollama.ai/library/odd/go", file, template="{{ .Prompt }}")
    for name, cause in [
        ("odd:adapted", "adapter"),
        ("odd:cloud", "no GGUF file"),
        ("odd:go", "no Jinja chat template"),
    ]:
        with pytest.raises(ValueError, match=f"{cause}.*generate --url http://localhost:11434 --model {name}`"):
            plan_load(name).profile.render(HELLO)
    with pytest.raises(ValueError, match="run `ollama pull odd:absent`"):
        load_profile("odd:absent")
    add_to_ollama(store, "registry.ollama.ai/library/odd/broken", file).write_text("[1]")
    with pytest.raises(ValueError, match="damaged or incomplete"):
        load_profile("odd:broken")


def test_a_public_app_reaches_no_local_file(llama, tmp_path):
    file = write_gguf(llama, tmp_path / "model.gguf")
    add_to_ollama(tmp_path / "ollama", "registry.ollama.ai/library/private/latest", file)
    policy = Policy(Options(force_public=True))
    for name in (file, "private", "private:latest"):
        with pytest.raises(ValueError, match="offers only these models"):
            policy.read("<think>a</think>b", None, name)
        saved = dump_trace(trace_with(tokenizer=name, tokens=[Token(1, "a", "a")]))
        assert policy.read(saved, None, None).tokenizer.name is None
    assert not (tmp_path / "cache").exists()
