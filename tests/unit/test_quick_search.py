import sys

import pytest

from playground.parsing.quick_search import QuickSearch, one_of


@pytest.mark.parametrize("before", ["", "é ", "思 ", "\udc80 "])
def test_a_text_must_hold_every_pattern_whatever_else_is_in_it(before):
    search = QuickSearch(one_of(["<", "["]), one_of(["<｜a.b｜>", "[x]"]))
    for finds in search.finds, search.finds_in_copy:
        assert [finds(before + text) for text in ("<｜a.b｜>", "[x]", "<｜a-b｜>", "x")] == [True, True, False, False]


def test_no_text_holds_one_of_none():
    assert not QuickSearch(one_of([])).finds("a")


def test_a_text_that_is_searched_in_a_copy_does_not_grow():
    text = "".join(["é"] * 1_000)
    size = sys.getsizeof(text)
    assert QuickSearch("é").finds_in_copy(text)
    assert sys.getsizeof(text) == size
