"""Reusing the cache of earlier runs.

A matrix product rounds differently when its shape changes. So a prompt is always read in the same pieces, and only
whole pieces are reused: a seeded run gives the same IDs whatever ran before it. Only a branch, and the next turn of
a conversation, also reuse the output that they go on from.
"""

import copy
import threading
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

States = list[tuple[torch.Tensor, torch.Tensor]]  # one row's keys and values in each layer: [heads, tokens, width]

_SHORTEST_PIECE = 32
_SHORTEST_TAIL = 8
_KEPT_SNAPSHOTS = 8


def piece_edges(prompt: Sequence[int], special_ids: Collection[int], longest: int) -> list[int]:
    """Where each prefill piece ends. A special token can begin a new piece, since prompts diverge at a turn's start."""
    edges = [0]
    for position, token_id in enumerate(prompt):
        length = position - edges[-1]
        at_turn = token_id in special_ids and length >= _SHORTEST_PIECE and len(prompt) - position >= _SHORTEST_TAIL
        if at_turn or length == longest:
            edges.append(position)
    return [*edges[1:], len(prompt)]


def is_plain(cache: Any) -> bool:
    """Whether the cache holds keys and values for every token in every layer, with no window or recurrent state."""
    return type(cache) is DynamicCache and all(type(x) is DynamicLayer and x.keys is not None for x in cache.layers)


def cache_over(states: States) -> Any:
    """A plain cache that uses these tensors without copying them, as `DynamicCache`'s constructor would."""
    cache: Any = DynamicCache((keys[None, :, :0], values[None, :, :0]) for keys, values in states)
    for layer, (keys, values) in zip(cache.layers, states, strict=True):
        layer.keys = keys[None]
        layer.values = values[None]
    return cache


def _copied(cache: Any) -> Any:
    """A copy of a cache. A plain cache never writes into its tensors, so its copy can share them."""
    if not is_plain(cache):
        return copy.deepcopy(cache)
    shallow = copy.copy(cache)
    shallow.layers = [copy.copy(layer) for layer in cache.layers]
    return shallow


class Snapshot(NamedTuple):
    ids: list[int]  # the tokens that the cache holds
    edges: list[int]  # where each piece of its prompt ends
    cache: Any

    def usable_for(self, ids: list[int], edges: list[int]) -> int:
        """How many of `ids` this cache saves reading. The last token is always read again, to get its scores."""
        same = min(len(self.ids), len(ids) - 1)
        same = next((position for position in range(same) if self.ids[position] != ids[position]), same)
        output = same - self.edges[-1]  # how much of what followed its own prompt is shared
        is_branch = edges == self.edges and output >= 0
        is_next_turn = edges[-1] > self.edges[-1] and output >= _SHORTEST_PIECE
        if not (is_branch or is_next_turn):
            shared = 0
            for ours, theirs in zip(self.edges, edges, strict=False):
                if ours != theirs or ours > same:
                    break
                shared = ours
            same = shared
        return same if is_plain(self.cache) or same == len(self.ids) else 0


class PrefixCache:
    """The caches of one model's latest runs, newest first."""

    def __init__(self, kept_tokens: int) -> None:
        self._kept_tokens = kept_tokens
        self._snapshots: list[Snapshot] = []
        self._lock = threading.RLock()  # a run is closed, and its cache kept, on its visitor's thread

    def take(self, ids: list[int], edges: list[int], own: Sequence[Snapshot] = ()) -> tuple[Any, int]:
        """A cache for the longest reusable prefix of `ids`, and its length.

        `own` adds the snapshots of this job's rows.
        """
        with self._lock:
            held = [snapshot for snapshot in (*own, *self._snapshots) if snapshot.cache is not None]
            offers = [(snapshot.usable_for(ids, edges), snapshot) for snapshot in held]
            length, best = max(offers, key=lambda offer: offer[0], default=(0, None))
            self._trim(spare_newest=False)
            stays = any(best is kept for kept in (*own, *self._snapshots))
        if best is None or not length:
            return None, 0
        # A snapshot that was just trimmed is handed over without a copy, so that memory never holds it twice.
        cache = _copied(best.cache) if stays else best.cache
        if length < len(best.ids):
            cache.crop(length - len(best.ids))
        return cache, length

    def usable_for(self, ids: list[int], edges: list[int]) -> int:
        with self._lock:
            return max((snapshot.usable_for(ids, edges) for snapshot in self._snapshots), default=0)

    def checkpoint(self, snapshot: Snapshot) -> None:
        """Copy a cache that is still in use, if it could not be cut back to this length later."""
        if not is_plain(snapshot.cache) and len(snapshot.ids) <= self._kept_tokens:
            self.keep(snapshot._replace(cache=copy.deepcopy(snapshot.cache)))

    def keep(self, snapshot: Snapshot) -> None:
        if snapshot.cache is not None:
            with self._lock:
                self._snapshots.insert(0, snapshot)
                self._trim(spare_newest=True)

    def keep_rows(self, rows: Iterable[tuple[list[int], list[int], States]]) -> None:
        """Copy the first few rows out of a larger cache, each with its IDs and edges, where memory allows."""
        with suppress(torch.OutOfMemoryError):
            for ids, edges, states in reversed([*islice(rows, _KEPT_SNAPSHOTS)]):
                self.keep(Snapshot(ids, edges, DynamicCache((keys[None], values[None]) for keys, values in states)))

    def _trim(self, spare_newest: bool) -> None:
        """Drop the snapshots that do not fit. With `spare_newest`, the newest stays whatever its size."""
        spared = 1 if spare_newest else 0
        kept = self._snapshots[:spared]
        room = self._kept_tokens
        for snapshot in self._snapshots[spared:_KEPT_SNAPSHOTS]:
            if len(snapshot.ids) <= room:
                kept.append(snapshot)
                room -= len(snapshot.ids)
        self._snapshots = kept
