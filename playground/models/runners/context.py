"""The tokens that the model has read in one run, and their cache."""

import inspect
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import torch

from playground.models.cpu.kernels import QuickKernels
from playground.models.loading import LoadedModel
from playground.models.progress import Progress
from playground.models.runners.prefix_cache import CacheStore, Snapshot, piece_edges
from playground.trace import Trace

_CACHE_ARGUMENTS = ("cache", "past_key_values", "cache_params")
_CPU_PIECE, _GPU_PIECE = 256, 2048
_SCORED_PIECE = 32  # forced tokens are read together, but each needs a row of scores as wide as the vocabulary


class Context:
    def __init__(self, loaded: LoadedModel) -> None:
        self._model, self._device = loaded.model, torch.device(loaded.device)
        self._store: CacheStore = loaded.scratch.setdefault("caches", CacheStore())
        parameters = inspect.signature(loaded.model.forward).parameters
        self._cache_name = next((name for name in _CACHE_ARGUMENTS if name in parameters), None)
        self._trims_logits = "logits_to_keep" in parameters
        # A Mamba layer resumes from its state only for a single token. Given more, it silently starts afresh.
        self._reads_pieces = not any("Mamba" in type(layer).__name__ for layer in loaded.model.modules())
        self._kernels = QuickKernels(loaded.model)
        self._ids: list[int] = []
        self._edges: list[int] = []
        self._cache: Any = None

    def prefill(self, trace: Trace) -> Generator[Progress, None, torch.Tensor]:
        """Read the prompt and the output so far, and return the scores for the next token."""
        prompt = trace.prompt_ids or []
        ids = prompt + (trace.output_ids or [])
        size = _CPU_PIECE if self._device.type == "cpu" else _GPU_PIECE
        size, turn_ids = (size, set(trace.special_ids)) if self._reads_pieces else (len(ids), set())
        self._edges = piece_edges(prompt, turn_ids, size)
        self._cache, reused = self._store.take(ids, self._edges)
        self._ids = ids[:reused]
        ends = [edge for edge in self._edges if edge > reused]
        ends += [min(start + size, len(ids)) for start in range(max(reused, len(prompt)), len(ids), size)]
        for end in ends:
            done = len(self._ids)
            yield Progress("prefill", done, len(ids), f"Reading the prompt: {done:,} of {len(ids):,} tokens.")
            logits = self._forward(ids[done:end], rows=1)
            if end in self._edges[-3:]:  # where the next question or a branch is likely to part
                self._store.checkpoint(self._snapshot())
        return logits[0]

    def feed(self, ids: Sequence[int]) -> Iterator[torch.Tensor]:
        """The scores that follow each of `ids`."""
        for start in range(0, len(ids), _SCORED_PIECE):
            piece = ids[start : start + _SCORED_PIECE]
            yield from self._forward(piece, rows=len(piece))

    def close(self) -> None:
        self._store.keep(self._snapshot())

    def _snapshot(self) -> Snapshot:
        return Snapshot(list(self._ids), self._edges, self._cache)

    def _forward(self, ids: Sequence[int], rows: int) -> torch.Tensor:
        cache, self._cache = self._cache, None  # a pass that fails leaves it half written, and it must not be kept
        cache = cache if self._reads_pieces or len(ids) == 1 else None
        self._ids += ids
        options: dict[str, Any] = {"logits_to_keep": rows} if self._trims_logits else {}
        if self._cache_name:
            options |= {self._cache_name: cache, "use_cache": True}
        unread = torch.tensor([self._ids if cache is None else ids], device=self._device)
        with self._kernels.installed():
            output = self._model(input_ids=unread, **options)
        self._cache = next((output[name] for name in _CACHE_ARGUMENTS if name in output), None)
        logits: torch.Tensor = output.logits[0, -rows:]
        return logits.to("cpu", torch.float32)
