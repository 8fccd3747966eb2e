from pathlib import Path

import pytest

from playground.models.catalogue import DEFAULT_MODEL, SMALL_MODEL, catalogue, catalogue_entry
from playground.models.profile import load_profile
from playground.parsing.registry import builtin_format
from tests.support.loading import altered
from tests.support.tiny_models import FAMILIES, tiny_model
from tests.support.vocabularies import SMOLLM2, SMOLLM3, tokenizer_folder

HELLO = [{"role": "user", "content": "Hello"}]


def with_template(folder, template):
    return load_profile(altered(tiny_model("qwen3"), folder, {"chat_template.jinja": template}))


def test_each_catalogue_entry_names_a_parser_and_its_switch():
    assert {DEFAULT_MODEL, SMALL_MODEL} <= {entry.id for entry in catalogue()}
    for entry in catalogue():
        format = builtin_format(entry.parser)
        assert format.name == entry.parser
        assert entry.switch in (format.switch.keywords if format.switch else [None])


def test_smollm3():
    profile = load_profile(f" https://huggingface.co/{SMOLLM3}/\n")
    assert (profile.name, profile.parser, profile.eos_ids) == (SMOLLM3, "qwen3", (128012,))
    assert profile.context_length == 65536
    assert profile.sampling_defaults == {"do_sample": True, "temperature": 0.6, "top_p": 0.95}
    assert profile.switch.keywords == (catalogue_entry(SMOLLM3).switch,)
    assert profile.render(HELLO, thinking=False).endswith("<think>\n\n</think>\n")
    assert profile.render(HELLO) == profile.render(HELLO, thinking=True)


def test_a_model_that_does_not_think_has_no_parser_and_no_switch():
    profile = load_profile(SMOLLM2)
    assert (profile.parser, profile.switch) == ("none", None)
    assert profile.render(HELLO, thinking=False) == profile.render(HELLO)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_parser_is_inferred_and_every_eos_is_known(family):
    profile = load_profile(tiny_model(family))
    assert profile.parser == FAMILIES[family].parser
    assert [profile.vocabulary.label(eos) for eos in profile.eos_ids] == FAMILIES[family].eos
    assert (profile.switch is None) == (family == "ernie")
    assert "get_weather" in profile.render(HELLO, tools=[{"type": "function", "function": {"name": "get_weather"}}])


def test_a_folder_with_only_a_tokenizer_has_a_profile():
    profile = load_profile(tokenizer_folder("qwen3"))
    assert (profile.config, profile.context_length, profile.parser) == (None, None, "qwen3")


def test_the_switch_is_the_keyword_that_the_template_reads(tmp_path):
    switch = with_template(tmp_path, "{# enable_thinking #}{{ '<think>' if thinking else '</think>' }}").switch
    assert (switch.keywords, switch.default) == (("thinking",), False)


def test_a_template_that_raises_is_quoted_in_one_line(tmp_path):
    profile = with_template(tmp_path, "{{ raise_exception('No system role.\\nSorry.') }}")
    with pytest.raises(ValueError, match=r"chat template of .* failed: No system role\. Sorry \(line 1\)\.$"):
        profile.render(HELLO)


def test_a_missing_template_is_named_and_found_once_added(tmp_path):
    with pytest.raises(ValueError, match="has no chat template"):
        with_template(tmp_path, None).render(HELLO)
    Path(tmp_path, "chat_template.jinja").write_text("{{ messages[0].content }}!")
    assert load_profile(str(tmp_path)).render(HELLO) == "Hello!"


def test_yarn_stretches_the_context(tmp_path):
    rope = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0, "original_max_position_embeddings": 4096}
    folder = altered(tiny_model("qwen3"), tmp_path, {"config.json": {"rope_parameters": rope}})
    assert load_profile(folder).context_length == 16384
