"""The two runners whose cache is written in place: one steps a CPU, and one replays a CUDA graph."""

from collections.abc import Mapping, Sequence
from functools import partial

import torch
from torch.nn.functional import scaled_dot_product_attention

from playground.models.overrides import Override
from playground.models.runners.capture import Captured
from playground.models.runners.eager import SCORED_TOKENS, EagerRunner
from playground.models.runners.fusion import Rotate, fused_operations
from playground.models.runners.prefix_cache import Snapshot, States, cache_over
from playground.models.runners.static_step import Attend, StaticStep


class InPlaceRunner:
    def __init__(
        self, eager: EagerRunner, states: dict[int, States], length: int, overrides: Sequence[Override] = ()
    ) -> None:
        """Copy the prefixes that `eager` has read into a fixed cache of `length` tokens per row, emptying `states`."""
        self._prefix_cache = eager.prefix_cache
        self._edges = eager.edges
        self._ids = [prefix.ids if row in states else [] for row, prefix in enumerate(eager.prefixes)]
        self._step = StaticStep(eager.forward, next(iter(states.values())), len(self._ids), length + 1, overrides)
        for row, layers in states.items():
            read = len(self._ids[row])
            for our_keys, our_values in self._step.states(row, read):
                keys, values = layers.pop(0)  # so that each layer can be freed once it is copied
                our_keys.copy_(keys[:, :read])
                our_values.copy_(values[:, :read])

    def close(self) -> None:
        rows = ((row, ids) for row, ids in enumerate(self._ids) if ids)
        self._prefix_cache.keep_rows((ids, self._edges[row], self._step.states(row, len(ids))) for row, ids in rows)
        del self._step


class CpuRunner(InPlaceRunner):
    """The in-place runner for a CPU. A pass holds only the running rows, and is put off until `scores` is called."""

    name = "eager"

    def __init__(self, eager: EagerRunner, length: int) -> None:
        """Take over `eager`'s caches, and any tokens that it has been fed but has not read."""
        states = eager.states()
        eager.discard()
        super().__init__(eager, states, length)
        self._length = length
        self._queue = eager.queue

    def scores(self) -> torch.Tensor:
        if due := self._queue.due():
            self._read(due)
        return self._queue.advance()

    def feed(self, tokens: Mapping[int, Sequence[int]]) -> None:
        self._queue.fed = dict(tokens)

    def drop(self, row: int) -> None:
        self._queue.fed.pop(row, None)

    def close(self) -> None:
        if len(self._ids) > 1:
            super().close()
            return
        # Unwritten cache takes no memory on a CPU, so a single row is kept as a view, without a copy.
        [ids] = self._ids
        self._prefix_cache.keep(Snapshot(ids, self._edges[0], cache_over(self._step.states(0, len(ids)))))
        del self._step

    def _read(self, tokens: Mapping[int, Sequence[int]]) -> None:
        most = max(SCORED_TOKENS // len(tokens), 1)
        ids: list[int] = []
        places: list[tuple[int, int]] = []
        for row, coming in tokens.items():
            start = len(self._ids[row])
            piece = coming[: min(most, self._length + 1 - start)]
            ids += piece
            places += [(row, start + offset) for offset in range(len(piece))]
        positions = torch.tensor([position for _, position in places])
        logits = self._step(torch.tensor(ids), positions, partial(attend_folded, places=places))
        for (row, _), token_id, scores in zip(places, ids, logits, strict=True):
            self._ids[row].append(token_id)
            self._queue.ready[row].append(scores)


def attend_folded(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    places: Sequence[tuple[int, int]],
    scale: float,
) -> torch.Tensor:
    """Attention on a CPU: store each new token at its (row, position) in `places`, and attend over that row.

    Query heads that share keys are folded into one matrix, so that those keys are read once.
    """
    tokens, heads, _, width = query.shape
    folded = query.reshape(tokens, 1, keys.shape[1], -1, width)
    outputs = []
    for token, (row, position) in enumerate(places):
        row_keys = keys[row : row + 1, :, : position + 1]
        row_values = values[row : row + 1, :, : position + 1]
        row_keys.narrow(2, position, 1).copy_(key[token])
        row_values.narrow(2, position, 1).copy_(value[token])
        outputs.append(scaled_dot_product_attention(folded[token], row_keys, row_values, scale=scale))
    return torch.cat(outputs).view(tokens, 1, heads, width)


class GraphRunner(InPlaceRunner):
    """Every step replays one CUDA graph, which holds all the rows."""

    name = "CUDA graph"

    def __init__(self, eager: EagerRunner, tokens: Mapping[int, Sequence[int]], length: int) -> None:
        attend, rotate = _kernels()
        super().__init__(eager, eager.states(), length, fused_operations(eager.forward.model, rotate))
        # For each row: its token, that token's position, and how many earlier tokens it attends to.
        self._inputs = torch.zeros(3, len(self._ids), dtype=torch.long, device=eager.forward.device)
        ids, positions, lengths = self._inputs
        attend = partial(attend, positions=positions, lengths=lengths)
        self._set_inputs(tokens)
        self._replay = Captured(partial(self._step, ids, positions, attend), eager.forward.device)
        self.feed(tokens)

    def scores(self) -> torch.Tensor:
        return self._scores

    def feed(self, tokens: Mapping[int, Sequence[int]]) -> None:
        self._set_inputs(tokens)
        self._scores = self._replay()
        for row, (token_id, *_) in tokens.items():
            self._ids[row].append(token_id)

    def drop(self, row: int) -> None:
        """Does nothing: the graph's size is fixed, and a row that is not fed attends to nothing."""

    def close(self) -> None:
        super().close()
        del self._replay, self._scores
        torch.cuda.empty_cache()  # otherwise the graph's memory stays reserved

    def _set_inputs(self, tokens: Mapping[int, Sequence[int]]) -> None:
        inputs = [
            (tokens[row][0], len(ids), len(ids)) if row in tokens else (0, len(ids), 0)
            for row, ids in enumerate(self._ids)
        ]
        self._inputs.copy_(torch.tensor([*zip(*inputs, strict=True)]), non_blocking=True)


def _kernels() -> tuple[Attend, Rotate]:
    # Only a build of torch for CUDA brings Triton.
    from playground.models.runners.attention import attend
    from playground.models.runners.rotary import rotate

    return attend, rotate
