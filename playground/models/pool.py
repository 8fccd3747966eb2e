"""The loaded model, shared by the runs that lease it and switched when none does."""

import os
import time
from collections.abc import Generator
from dataclasses import replace
from functools import partial
from weakref import WeakSet

from playground.errors import InputError
from playground.hub import last_edit, model_name
from playground.models.checkpoint import download
from playground.models.loading import LoadedModel, load
from playground.models.plan import DEFAULT_TOKENS, LoadPlan, plan_load, spare_beside
from playground.models.progress import TICK_SECONDS, Progress, watch


class Lease:
    """Keeps a model loaded until its `with` block ends, on any thread, or the lease is garbage-collected."""

    def __init__(self, loaded: LoadedModel, holders: "WeakSet[Lease]") -> None:
        self.loaded = loaded
        self._holders = holders
        holders.add(self)

    def __enter__(self) -> "Lease":
        return self

    def __exit__(self, *_: object) -> None:
        self._holders.discard(self)


class ModelPool:
    """Loads models and lends them to runs. It needs no lock: only the caller at the head of its queue may act."""

    def __init__(self, trust_remote_code: bool = False) -> None:
        self.trust_remote_code = trust_remote_code
        self.loaded: LoadedModel | None = None
        self._serves: set[tuple[str, int, str]] = set()  # the (name, last edit, precision) keys that `loaded` satisfies
        self._leases: WeakSet[Lease] = WeakSet()
        self._queue: list[object] = []
        self._pinned: dict[str, LoadedModel] = {}

    def acquire(
        self, model: str, precision: str = "auto", max_tokens: int = DEFAULT_TOKENS
    ) -> Generator[Progress, None, Lease]:
        """Load the model if need be, yielding progress, and return a lease on it. Close the generator to cancel.

        The old model stays loaded until the new one is known to fit and has been downloaded.
        """
        name = model_name(model)
        if name in self._pinned:
            return Lease(self._pinned[name], WeakSet())
        version = (name, last_edit(name))
        request = (*version, precision)
        check = partial(self._check, name, precision, max_tokens)
        plan = None
        if request not in self._serves:
            plan = yield from check()
            if plan.download_bytes:
                first = Progress("download", 0, plan.download_bytes, f"Downloading {name}")
                yield from watch(partial(download, name), first)

        def is_served() -> bool:
            return request in self._serves or (plan is not None and (*version, plan.precision) in self._serves)

        ticket = object()
        self._queue.append(ticket)
        try:
            while self._queue[0] is not ticket or (self._leases and not is_served()):
                ahead = self._queue.index(ticket)
                yield Progress("wait", detail=f"Waiting for other runs: {ahead + len(self._leases)} ahead")
                time.sleep(TICK_SECONDS)
            if self.loaded is None or not is_served():
                plan = plan or (yield from check())
                self._free()
                first = Progress("load", detail=f"Loading {name} in {plan.precision}")
                self.loaded = yield from watch(partial(load, plan, self.trust_remote_code), first, wait_on_close=True)
            self._serves |= {request, (*version, self.loaded.precision)}
            return Lease(self.loaded, self._leases)
        finally:
            self._queue.remove(ticket)

    def pin(self, model: str, precision: str = "auto", max_tokens: int = DEFAULT_TOKENS) -> LoadedModel:
        """Load a model for good, beside any others. On ZeroGPU, call this at start-up on the main thread."""
        name = model_name(model)
        if name not in self._pinned:
            # ZeroGPU emulates CUDA only on the thread that imported `spaces`, so transformers must start no others.
            os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"
            plan = self._plan(name, precision, max_tokens)
            download(name, lambda _: None)
            self._pinned[name] = load(plan, self.trust_remote_code, lambda _: None)
            spare = spare_beside(sum(loaded.memory_bytes for loaded in self._pinned.values()))
            for loaded in self._pinned.values():
                loaded.room = replace(loaded.room, spare_bytes=min(spare, loaded.room.spare_bytes))
        return self._pinned[name]

    def serving(self, model: str, precision: str) -> LoadedModel | None:
        """The loaded model, if a run with this model and precision would use it without reloading. Otherwise None."""
        name = model_name(model)
        return self.loaded if (name, last_edit(name), precision) in self._serves else None

    def pinned(self, model: str) -> LoadedModel:
        """The pinned model of this name. A forked worker looks its model up here, as it cannot be passed one."""
        if loaded := self._pinned.get(model_name(model)):
            return loaded
        raise InputError(f"{model!r:.120} was not loaded at start-up. Choose one of: {', '.join(self._pinned)}.")

    def _plan(self, name: str, precision: str, max_tokens: int) -> LoadPlan:
        taken = sum(loaded.memory_bytes for loaded in self._pinned.values())
        return plan_load(name, precision, max_tokens, self.trust_remote_code, taken)

    def _check(self, name: str, precision: str, max_tokens: int) -> Generator[Progress, None, LoadPlan]:
        first = Progress("check", detail=f"Checking that {name} fits")
        return watch(lambda _: self._plan(name, precision, max_tokens), first)

    def _free(self) -> None:
        old = self.loaded
        self.loaded = None
        self._serves = set()
        if old:
            old.free()
