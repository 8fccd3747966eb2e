"""A model whose markers no built-in format knows is read with a format derived from its template."""

import shutil
from pathlib import Path

import pytest

from playground import parse, read_trace
from tests.support.constructed_templates import constructed
from tests.support.running import ask
from tests.support.tiny_models import ANSWER, REASONING, tiny_model


@pytest.fixture(scope="module")
def new_model(tmp_path_factory):
    """The tiny Qwen3, with its two markers spelled in another script."""
    folder = Path(shutil.copytree(tiny_model("qwen3"), tmp_path_factory.mktemp("models") / "today"))
    for file in (folder / "tokenizer.json", folder / "tokenizer_config.json"):
        text = file.read_text(encoding="utf-8")
        file.write_text(text.replace("</think>", "【回答】").replace("<think>", "【思考】"), encoding="utf-8")
    template = constructed(opener="【思考】", closer="【回答】", switch="deliberate")
    (folder / "chat_template.jinja").write_text(template, encoding="utf-8")
    return str(folder)


def test_its_panes_are_right_and_the_format_travels_in_the_saved_trace(new_model, tmp_path):
    ask("qwen3", model=new_model).save(tmp_path / "trace.json")
    split = parse(read_trace(tmp_path / "trace.json"))
    assert (split.reasoning, split.answer, split.parser) == (REASONING, ANSWER, "derived-from-today")


def test_its_own_switch_and_a_budget_work(new_model):
    off = ask("qwen3", model=new_model, thinking=False)
    assert off.prompt.text.endswith("【回答】\n\n")
    assert (parse(off).reasoning, parse(off).answer) == ("", ANSWER)
    cut = parse(ask("qwen3", model=new_model, thinking_budget=4))
    assert (REASONING.startswith(cut.reasoning), cut.reasoning != REASONING, cut.answer) == (True, True, ANSWER)
