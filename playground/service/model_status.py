"""One line on what running a model would take, or takes now."""

from huggingface_hub import try_to_load_from_cache

from playground.models.catalogue import catalogue_entry
from playground.models.loading import LoadedModel
from playground.models.memory import hardware, has_gpu, unused_gpu_advice
from playground.models.plan import plan_load
from playground.models.progress import in_bytes
from playground.parsing.registry import builtin_format
from playground.service.backend import Backend
from playground.service.catalogue_status import catalogue_status
from playground.service.options import on_zero_gpu

_SLOW_ON_A_CPU_BYTES = 3e9


def model_status(backend: Backend, model: str, precision: str) -> str:
    status = _describe(backend, model, precision)
    advice = None if backend.policy.public else unused_gpu_advice()
    return f"{status}. {advice}" if advice else status


def _describe(backend: Backend, model: str, precision: str) -> str:
    """A catalogue model that was never used is described from the catalogue, so that choosing it fetches nothing."""
    model = backend.policy.model(model)
    precision = backend.options.precision if backend.policy.public else precision
    pool = backend.runtime.pool
    if loaded := pool.pinned(model) if on_zero_gpu() else pool.serving(model, precision):
        return _describe_loaded(loaded)
    if (entry := catalogue_entry(model)) and not _was_used(model):
        return catalogue_status(entry, precision, hardware())
    plan = plan_load(model, precision, trust_remote_code=backend.options.trust_remote_code)
    if loaded := pool.serving(model, plan.precision):
        return _describe_loaded(loaded)
    facts = [plan.device, plan.precision, f"needs {in_bytes(plan.weight_bytes + plan.cache_bytes)}"]
    facts += [f"Run downloads {in_bytes(plan.download_bytes)}"] * bool(plan.download_bytes)
    return " · ".join(facts + ["partly in RAM"] * plan.offloaded)


def _describe_loaded(loaded: LoadedModel) -> str:
    facts = [loaded.device, loaded.precision, f"{in_bytes(loaded.memory_bytes)} loaded"]
    if loaded.offloaded:
        facts.append("partly in RAM")
    if loaded.runner:
        facts.append(f"runner: {loaded.runner}")
    return " · ".join(facts)


def thinks_by_default(backend: Backend, model: str) -> bool | None:
    """None where the model's template has no switch."""
    if (entry := catalogue_entry(model)) and not _was_used(model):
        switch = builtin_format(entry.parser).switch
        return None if entry.switch is None else switch is None or switch.default
    switch = backend.profile(model).switch
    return switch.default if switch else None


def will_be_slow(model: str) -> bool:
    entry = catalogue_entry(model)
    return entry is not None and entry.size_bytes > _SLOW_ON_A_CPU_BYTES and not (on_zero_gpu() or has_gpu())


def _was_used(model: str) -> bool:
    return isinstance(try_to_load_from_cache(model, "config.json"), str)
