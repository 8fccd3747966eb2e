import html
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground.view.text.blocks import PaneBlocks
from playground.view.text.markdown import render

PIECES = ["word", " ", "\n", "\n\n", "```", "~~~", "$$", "$", "\\[", "\\]", "- ", "|", "**", "</think>", "x" * 900]


def blocks_of(text):
    blocks = PaneBlocks()
    blocks.extend(text)
    return blocks.rows(0, final=True)


def shown(text):
    return "".join(
        block.text if block.html is None else html.unescape(re.sub("<[^>]*>", "", block.html))
        for block in blocks_of(text)
    )


@pytest.mark.parametrize("marker", ["</think>", "<mm:think>", "<|im_end|>", "[THINK]", "<ifm|think>", "<|channel|>"])
@pytest.mark.parametrize(
    "frame", ["a {} b", "{}: a", "| a |\n|---|\n| b | {} |", "$a {} b$", "$$\n{}\n$$", "```{}\na\n```", "# {}", "`{}`"]
)
def test_a_leaked_marker_stays_visible(marker, frame):
    assert marker in shown(frame.format(marker))


@pytest.mark.parametrize(
    "source", ["$x^2$", "$$x^2$$", "\\(x^2\\)", "\\[\nx^2\n\\]", "So:\n\\[\nx^2\n\\]", "so \\[ x^2 \\] is", "$ x^2 $"]
)
def test_maths_renders_in_each_style_that_models_write(source):
    assert "<msup>" in render(source)


@pytest.mark.parametrize(
    "text",
    [
        "It costs $5 and $10.",
        "From 5$ to 10$",
        "cd $HOME/$USER",
        "PATH=$BIN:$PATH",
        "a < b && c > d",
        "&lt;think&gt;",
        "[a](b)",
        "2*3*4 = 24",
        "x[0]*y[1]*z",
        "2*π*r",
        "__init__",
        "cut \ud83d",
        "a**2 + (b)*(c) + b**2",
    ],
)
def test_other_text_stays_as_written(text):
    assert shown(text).strip() == text


def test_a_table_hides_no_cell():
    assert "<table>" in render("| a | b |\n|---|---|\n| $\\pi$ | **d** |")
    assert "extra" in shown("| a |\n|---|\n| b | extra |")


@given(st.lists(st.sampled_from(PIECES), max_size=40))
def test_blocks_hold_all_the_text_however_it_arrives(pieces):
    blocks = PaneBlocks()
    for piece in pieces:
        blocks.extend(piece)
    assert "".join(block.text for block in blocks.rows(0, final=True)) == "".join(pieces)


def test_a_fence_with_blank_lines_is_one_block_and_a_long_one_stays_code():
    assert [block.text for block in blocks_of("```\na\n\nb\n```\n\nc")] == ["```\na\n\nb\n```\n\n", "c"]
    long = blocks_of("```\n" + "# comment\n" * 1000)
    assert len(long) > 2
    assert all(block.html.startswith("<pre>") for block in long)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("frame", ["{}", "{}\n", "Here it is:\n{}", "Here it is:\n\n{}"])
@pytest.mark.parametrize("repeats", [1, 400])
def test_json_is_shown_verbatim(indent, frame, repeats):
    tricky = 'a "b" \\ *c* $d_1$ `e` ' * repeats
    for value in ({"key": tricky}, [{"key": [tricky]}, 1], [tricky], [[1, None, tricky]]):
        assert (text := json.dumps(value, indent=indent)) in shown(frame.format(text))
    assert shown(json.dumps(tricky)) == json.dumps(tricky)


def test_markdown_goes_on_after_json_and_around_a_fenced_copy():
    assert shown('{"city": "Paris"} and see.\n\n**Done**').endswith("\nDone\n")
    assert shown('{"a": "\\\\",\n\n"b": "\\\\"}\n\n**Done**').strip() == '{"a": "\\\\",\n\n"b": "\\\\"}\n\nDone'
    assert shown('**So**:\n```json\n{"a": "\\\\"}\n```').split() == ["So:", '{"a":', '"\\\\"}']
