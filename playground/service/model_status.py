"""One line on what running a model would take, or takes now."""

from huggingface_hub import try_to_load_from_cache

from playground.models.catalogue import CatalogueEntry, catalogue_entry
from playground.models.loading import LoadedModel
from playground.models.memory import Hardware, hardware, has_gpu, unused_gpu_advice
from playground.models.plan import plan_load
from playground.models.progress import in_bytes
from playground.parsing.registry import builtin_format
from playground.service.backend import Backend
from playground.service.options import on_zero_gpu

_SLOW_ON_A_CPU_BYTES = 3e9
# The memory that each precision takes, as a share of a 16-bit checkpoint's size. Any other takes at least a quarter.
_SHARES = {"fp32": 2.0, "bf16": 1.0, "fp16": 1.0, "int8": 0.5}
_SMALLEST_SHARE = 0.25
_EXPANDED_SHARE = 3.0  # growth of an MXFP4 checkpoint, which is expanded to bf16 except on CUDA


def model_status(backend: Backend, model: str, precision: str) -> str:
    status = _describe(backend, model, precision)
    advice = None if backend.policy.public else unused_gpu_advice()
    return f"{status}. {advice}" if advice else status


def _describe(backend: Backend, model: str, precision: str) -> str:
    """The model's status line.

    A catalogue model that was never used is described from the catalogue alone, so that choosing it downloads nothing.
    """
    model = backend.policy.model(model)
    precision = backend.options.precision if backend.policy.public else precision
    pool = backend.runtime.pool
    loaded = pool.pinned(model) if on_zero_gpu() else pool.serving(model, precision)
    if loaded:
        return _describe_loaded(loaded)
    entry = catalogue_entry(model)
    if entry and not _was_used(model):
        return catalogue_status(entry, precision, hardware())
    plan = plan_load(model, precision, trust_remote_code=backend.options.trust_remote_code)
    if loaded := pool.serving(model, plan.precision):
        return _describe_loaded(loaded)
    facts = [plan.device, plan.precision, f"needs {in_bytes(plan.weight_bytes + plan.cache_bytes)}"]
    if plan.download_bytes:
        facts.append(f"Run downloads {in_bytes(plan.download_bytes)}")
    if plan.offloaded:
        facts.append("partly in RAM")
    return " · ".join(facts)


def catalogue_status(entry: CatalogueEntry, precision: str, machine: Hardware) -> str:
    """A status line estimated from the model's size alone.

    In doubt it assumes that the model fits, since Run checks exactly before it downloads.
    """
    room = sum(machine.rooms) + machine.spare_ram
    if entry.quantised:
        least = entry.size_bytes * (1 if machine.kind == "cuda" else _EXPANDED_SHARE)
    else:
        least = entry.size_bytes * _SHARES.get(precision, _SMALLEST_SHARE)
    facts = ["cpu" if machine.kind == "cpu" else "GPU"]
    if least > room:
        needs = f"its weights take about {in_bytes(int(least))} or more"
        return f"{facts[0]} · does not fit: {needs}, and this machine has room for {in_bytes(room)}"
    if precision == "auto" and entry.size_bytes > room:
        facts.append(f"may not fit: it must be quantised to fit in {in_bytes(room)}")
    return " · ".join([*facts, f"Run downloads {in_bytes(entry.size_bytes)}"])


def _describe_loaded(loaded: LoadedModel) -> str:
    facts = [loaded.device, loaded.precision, f"{in_bytes(loaded.memory_bytes)} loaded"]
    if loaded.offloaded:
        facts.append("partly in RAM")
    if loaded.runner:
        facts.append(f"runner: {loaded.runner}")
    return " · ".join(facts)


def thinks_by_default(backend: Backend, model: str) -> bool | None:
    """Whether the model thinks by default, or None if its template has no thinking switch."""
    entry = catalogue_entry(model)
    if entry and not _was_used(model):
        if entry.switch is None:
            return None
        switch = builtin_format(entry.parser).switch
        return switch.default if switch else True
    switch = backend.profile(model).switch
    return switch.default if switch else None


def will_be_slow(model: str) -> bool:
    entry = catalogue_entry(model)
    return entry is not None and entry.size_bytes > _SLOW_ON_A_CPU_BYTES and not (on_zero_gpu() or has_gpu())


def _was_used(model: str) -> bool:
    return isinstance(try_to_load_from_cache(model, "config.json"), str)
