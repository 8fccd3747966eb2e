from hypothesis import given
from hypothesis import strategies as st

from playground.parsing.markers import MarkerSet

LETTERS = "<[a/>"


def one_character_at_a_time(markers, text, start, end):
    while start < end:
        longest = max((marker for marker in markers if text.startswith(marker, start, end)), key=len, default="")
        yield from [(start, longest)] * bool(longest)
        start += len(longest) or 1


@given(
    st.frozensets(st.text(LETTERS, min_size=1, max_size=3), min_size=1),
    st.text(LETTERS, max_size=30),
    st.integers(0, 10),
    st.integers(10, 30),
)
def test_it_finds_what_a_search_of_each_character_does(markers, text, start, end):
    found = [(match.start(), match[0]) for match in MarkerSet(markers).finditer(text, start, end)]
    assert found == list(one_character_at_a_time(markers, text, start, end))
    assert MarkerSet(markers).occur_in(text) == any(marker in text for marker in markers)
