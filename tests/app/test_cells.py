from itertools import accumulate

from hypothesis import example, given
from hypothesis import strategies as st

from playground import read_trace
from playground.parsing.lane import TokenIndex
from playground.view.drawing.cells import cells_of
from playground.view.screen import Screen
from tests.support.traces import changed
from tests.support.vocabularies import encode, tokenizer_folder

# Drawn one at a time, the emoji's three tokens make whole, unfinished and broken characters.
PIECES = st.lists(st.sampled_from([("🫠", 0), ("🫠", 1), ("🫠", 2), ("word", 0), ("a", 0), ("😀", 0)]), min_size=1)
BROKEN = [("🫠", 0), ("🫠", 1), ("word", 0), ("a", 0), ("🫠", 0)]


def trace_of(pieces):
    ids = [encode("qwen3", text)[number] for text, number in pieces]
    return read_trace(str(ids), tokenizer=tokenizer_folder("qwen3"))


@given(PIECES)
@example(BROKEN)
def test_cells_lie_where_the_token_index_puts_their_tokens(pieces):
    trace = trace_of(pieces)
    index, (_, cells) = TokenIndex(trace.tokens), cells_of(trace)
    *starts, _ = accumulate((cell.advance for cell in cells), initial=0)
    assert starts == index.starts
    assert [start + cell.extent for start, cell in zip(starts, cells, strict=True)] == index.ends
    assert [len(cell.text) for cell in cells] == [cell.advance for cell in cells]
    assert "".join(cell.text for cell in cells) == trace.text


@given(PIECES, st.integers(1, 3))
@example(BROKEN, 1)
def test_a_stream_draws_the_cells_of_the_whole(pieces, step):
    whole = trace_of(pieces)
    growing, screen = changed(whole, tokens=[]), Screen()
    screen.show(growing, ["qwen3"], running=True)
    for start in range(0, len(whole.tokens), step):
        growing.tokens.extend(whole.tokens[start : start + step])
        (patch,) = screen.since(None, 0)["patches"]
        assert ["cells", 0, cells_of(growing)[1]] in patch["splices"]
