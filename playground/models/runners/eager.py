"""The eager runner: ordinary forward passes, on any device and with any kind of cache."""

from collections import deque
from collections.abc import Collection, Generator, Mapping, Sequence

import torch

from playground.models.loading import LoadedModel
from playground.models.progress import Progress
from playground.models.runners.batch import Forward, RowBatch, batches_of
from playground.models.runners.prefix_cache import PrefixCache, Snapshot, States, is_plain, piece_edges
from playground.models.runners.runner import Prefix

# The most forced tokens to read in one pass. Each needs memory for scores as wide as the vocabulary.
SCORED_TOKENS = 32


class ScoreQueue:
    """For each row, the tokens that the model has yet to read, and the scores that it has already given.

    `feed` only notes a token here. The forward pass waits for `scores`, so the user sees the token one pass sooner.
    """

    def __init__(self, rows: int) -> None:
        self.ready = [deque[torch.Tensor]() for _ in range(rows)]  # each row's current scores, then any read ahead
        self.fed: dict[int, Sequence[int]] = {}  # by row: its next token, and any that are forced to follow

    def due(self) -> dict[int, Sequence[int]]:
        """The tokens of those rows whose next scores have not been read ahead."""
        return {row: tokens for row, tokens in self.fed.items() if len(self.ready[row]) == 1}

    def advance(self) -> torch.Tensor:
        """Moves each row that was fed on by one token, and gives every row's scores."""
        for row in self.fed:
            self.ready[row].popleft()
        self.fed = {}
        return torch.stack([scores[0] for scores in self.ready])


class EagerRunner:
    def __init__(self, loaded: LoadedModel, prefixes: Sequence[Prefix], turn_ids: Collection[int]) -> None:
        self.name = "eager"
        self.forward = Forward(loaded)
        self.prefixes = prefixes
        self.prefix_cache: PrefixCache = loaded.scratch.setdefault("prefix_cache", PrefixCache(loaded.room.kept_tokens))
        self._room = loaded.room
        if not self.forward.reads_pieces:
            turn_ids = ()
        prompts = {prefix.prompt for prefix in prefixes}
        edges = {prompt: piece_edges(prompt, turn_ids, self._piece_size(len(prompt))) for prompt in prompts}
        self.edges = [edges[prefix.prompt] for prefix in prefixes]
        self._starts: dict[int, Snapshot] = {}  # each row's prefilled cache, until the first step batches the rows
        self._batches: list[RowBatch] = []
        self.queue = ScoreQueue(len(prefixes))

    def prefill(self, earlier: Sequence[Snapshot] = ()) -> Generator[Progress, None, None]:
        """Prefill each distinct prefix, shortest first, so that each can reuse the cache of a shorter one."""
        read = list(earlier)
        for prefix in sorted(dict.fromkeys(self.prefixes), key=lambda prefix: len(prefix.ids)):
            rows = [row for row, other in enumerate(self.prefixes) if other == prefix]
            scores = yield from self._read(rows[0], read)
            start = Snapshot(prefix.ids, self.edges[rows[0]], self._batches.pop().cache)
            read.append(start)
            for row in rows:
                self._starts[row] = start
                self.queue.ready[row].append(scores)

    def unread(self) -> int:
        """How many tokens of the first prefix the prefix cache lacks."""
        ids = self.prefixes[0].ids
        return len(ids) - self.prefix_cache.usable_for(ids, self.edges[0])

    def hand_over(self) -> list[Snapshot]:
        """Gives the caller the caches that `prefill` filled. This runner keeps no reference to them."""
        starts = self._starts
        self._starts = {}
        return [*starts.values()]

    def scores(self) -> torch.Tensor:
        fed = self.queue.fed
        if fed:
            if self._starts:
                starts = {row: self._starts[row] for row in fed}
                self._starts = {}
                self._batches = batches_of(self.forward, starts)
            self._batches = [batch for batch in self._batches if fed.keys() & batch.ids]
            for batch in self._batches:
                self._read_fed(batch)
        return self.queue.advance()

    def feed(self, tokens: Mapping[int, Sequence[int]]) -> None:
        self.queue.fed = dict(tokens)

    def drop(self, row: int) -> None:
        self.queue.fed.pop(row, None)

    @property
    def has_plain_cache(self) -> bool:
        return all(is_plain(batch.cache) for batch in self._held())

    def states(self) -> dict[int, States]:
        """Each row's keys and values, where the cache is plain."""
        return {row: batch.states(row) for batch in self._held() for row in batch.ids}

    def close(self) -> None:
        for start in {id(start): start for start in self._starts.values()}.values():
            self.prefix_cache.keep(start)
        for batch in self._batches:
            row, ids = next(iter(batch.ids.items()))
            if len(self.prefixes) == 1 or (len(batch.ids) == 1 and not is_plain(batch.cache)):
                self.prefix_cache.keep(Snapshot(ids, self.edges[row], batch.cache))
            elif is_plain(batch.cache):
                self.prefix_cache.keep_rows((ids, self.edges[row], batch.states(row)) for row, ids in batch.ids.items())
        self.discard()

    def discard(self) -> None:
        self._starts = {}
        self._batches = []

    def _held(self) -> list[RowBatch]:
        waiting = [RowBatch(self.forward, {row: start.ids}, start.cache) for row, start in self._starts.items()]
        return waiting + self._batches

    def _piece_size(self, length: int) -> int:
        return self._room.piece_size(length, self.forward.device.type) if self.forward.reads_pieces else length

    def _read(self, row: int, earlier: list[Snapshot]) -> Generator[Progress, None, torch.Tensor]:
        prefix = self.prefixes[row]
        edges = self.edges[row]
        ids = prefix.ids
        size = self._piece_size(len(ids))
        cache, done = self.prefix_cache.take(ids, edges, earlier)
        batch = RowBatch(self.forward, {row: ids[:done]}, cache)
        self._batches.append(batch)
        ends = [edge for edge in edges if edge > done]
        ends += [min(start + size, len(ids)) for start in range(max(done, len(prefix.prompt)), len(ids), size)]
        for end in ends:
            yield Progress("prefill", done, len(ids), f"Reading the prompt: {done:,} of {len(ids):,} tokens.")
            logits = batch.read({row: ids[done:end]}, scored=1)
            done = end
            if end in edges[-3:]:  # the next question or a branch is likely to share the prompt up to one of these
                self.prefix_cache.checkpoint(Snapshot(ids[:end], edges, batch.cache))
        return logits[0, 0]

    def _read_fed(self, batch: RowBatch) -> None:
        fed = self.queue.fed
        rows = [row for row in batch.ids if row in fed]
        batch.keep_only(rows)
        if rows[0] in self.queue.due():  # the rows of a batch read ahead together
            size = min(max(SCORED_TOKENS // len(rows), 1), *(len(fed[row]) for row in rows))
            logits = batch.read({row: fed[row][:size] for row in rows}, scored=size)
            for row, scores in zip(rows, logits, strict=True):
                self.queue.ready[row].extend(scores)
