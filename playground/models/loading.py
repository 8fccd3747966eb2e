"""Carrying out a load plan."""

import logging
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import joblib
import torch
from transformers import BitsAndBytesConfig
from transformers.utils.logging import set_tqdm_hook
from transformers.utils.quantization_config import Mxfp4Config

from playground.errors import InputError
from playground.hub import first_line
from playground.models.checkpoint import weights_source
from playground.models.cpu.conversion import quantise
from playground.models.cpu.packing import gains_from_packing, pack
from playground.models.cpu.pages import use_huge_pages
from playground.models.cpu.store import RoundedStore
from playground.models.dtype_lock import TORCH_DEFAULTS
from playground.models.estimate import FLOAT_TYPES, QUANTISED_BYTES, CacheRoom, Footprint, footprint_of
from playground.models.joining import adjoin_weights
from playground.models.memory import is_out_of_memory, release_memory
from playground.models.plan import LoadPlan, is_mxfp4
from playground.models.profile import Profile, auto_class
from playground.models.progress import Progress, Report, in_bytes

_LARGE_BYTES = 400_000_000  # huge pages do not help a smaller model, since Python and not memory limits its speed

# In int8, bitsandbytes warns of a cast at every layer of every token.
logging.getLogger("bitsandbytes.autograd._functions").setLevel(logging.ERROR)
# Hide transformers' table of missing or misshapen tensors, which would bury `load`'s one-line error about them.
logging.getLogger("transformers.modeling_utils").addFilter(lambda log: not re.search("MISSING|MISMATCH", str(log.msg)))


@dataclass(eq=False)
class LoadedModel:
    model: Any
    profile: Profile
    device: str  # where inputs go
    precision: str
    memory_bytes: int  # of the weights, measured
    room: CacheRoom
    offloaded: bool = False
    runner: str | None = None  # the name of the runner that the latest run used
    # whether the model passed the trial of the CPU's in-place runner; None until tried
    decodes_in_place: bool | None = None
    scratch: dict[str, Any] = field(default_factory=dict)  # caches that are freed with the model

    def free(self) -> None:
        """Free the weights and caches, even while something still refers to this object."""
        self.model = None
        self.scratch.clear()
        release_memory()

    def out_of_memory_advice(self, rows: int = 1) -> str:
        least = "nf4" if self.device.startswith("cuda") else "int4"
        ways = {"fp32": "bf16", "bf16": f"int8 or {least}", "fp16": f"int8 or {least}", "int8": least}
        smaller = ways.get(self.precision)
        choice = f"a smaller precision ({smaller}) or model" if smaller else "a smaller model"
        return (
            f"Out of memory on {self.device}, where the weights take {in_bytes(self.memory_bytes)} in "
            f"{self.precision}. {'Ask for fewer samples, shorten' if rows > 1 else 'Shorten'} the prompt, "
            f"lower the token limit, or choose {choice}."
        )


def load(plan: LoadPlan, trust_remote_code: bool, report: Report) -> LoadedModel:
    name = plan.profile.name
    # In a container, torch counts the host's cores, and joblib the container's.
    torch.set_num_threads(min(torch.get_num_threads(), joblib.cpu_count()))
    source = weights_source(name, report)
    try:
        footprint = footprint_of(plan.profile, trust_remote_code)
        with TORCH_DEFAULTS:
            model = _from_pretrained(plan, source, trust_remote_code, report)
            if plan.device == "cpu":
                _suit_cpu(model, plan, footprint, source, report)
        # On ZeroGPU, CUDA is initialised only in the forked worker, so this is skipped.
        if plan.device.startswith("cuda") and torch.cuda.is_initialized():
            _compile_attention(plan, footprint, report)
            # `adjoin_weights` copies weights, and torch may keep their old memory reserved. So it needs room for both.
            if not plan.max_memory and plan.spare_bytes > 2 * plan.weight_bytes:
                adjoin_weights(model)
        device = _first_device(model) if plan.max_memory else plan.device
        offloaded = any(weight.is_meta for weight in model.parameters())
        room = CacheRoom(plan.spare_bytes, plan.reserve_bytes, footprint, plan.dtype)
        # Other methods, such as MXFP4, keep weights where torch does not list them, so use the planned size for those.
        is_listed = plan.precision in FLOAT_TYPES or plan.precision in QUANTISED_BYTES
        size = _weight_bytes(model) if is_listed else plan.weight_bytes
        return LoadedModel(model.requires_grad_(False), plan.profile, device, plan.precision, size, room, offloaded)
    except Exception as error:  # a damaged checkpoint raises anything
        advice = "out of memory. Choose a smaller precision or model"
        cause = advice if is_out_of_memory(error) else first_line(error)
    release_memory()  # outside `except`, whose traceback holds the half-loaded model
    raise InputError(f"The weights of {name} did not load in {plan.precision} on {plan.device}: {cause}.")


def _from_pretrained(plan: LoadPlan, source: str, trust_remote_code: bool, report: Report) -> Any:
    def tensors_with_reports(tensors: Collection[Any]) -> Iterator[Any]:
        for done, tensor in enumerate(tensors):
            report(Progress("load", done, len(tensors), f"Loading {plan.profile.name} in {plan.precision}"))
            yield tensor

    def bar(factory: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return tensors_with_reports(*args) if kwargs.get("desc") == "Loading weights" else factory(*args, **kwargs)

    previous_hook = set_tqdm_hook(bar)
    try:
        result: Any = auto_class(plan.profile.config).from_pretrained(
            source,
            config=plan.profile.config,
            # In their saved dtype, weights are only memory-mapped, so a model to be quantised is never all in RAM.
            dtype="auto" if plan.quantiser == "torch" and plan.dtype == torch.float32 else plan.dtype,
            # "auto" evens out the GPUs, and can leave no room on the last for a model that fits.
            device_map="sequential" if plan.max_memory else {"": plan.device},
            max_memory=plan.max_memory,
            use_safetensors=True,
            use_kernels=False,  # otherwise, on a GPU, transformers swaps layers for code from the Hub
            local_files_only=not trust_remote_code,  # the weights are on disk; a model's own code may not be
            trust_remote_code=trust_remote_code,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # refused below, with the cause
            **_quantisation(plan, trust_remote_code),
        )
    finally:
        set_tqdm_hook(previous_hook)
    model, found = result
    if missing := found["missing_keys"]:  # transformers would go on with random values in their place
        raise InputError(f"the checkpoint lacks {len(missing)} of its tensors, such as {min(missing)}")
    if mismatched := found["mismatched_keys"]:
        raise InputError(f"{len(mismatched)} tensors do not have the shapes in config.json")
    return model


def _suit_cpu(model: Any, plan: LoadPlan, footprint: Footprint, source: str, report: Report) -> None:
    name = plan.profile.name
    if plan.quantiser == "torch":
        store = RoundedStore(name, plan.precision, source, plan.weight_bytes)
        paths = [*footprint.quantised_layers, *filter(None, [footprint.head_layer])]
        quantise(model, paths, plan.precision, plan.dtype, store, report, f"Preparing {name} in {plan.precision}")
    elif plan.precision == "bf16" and gains_from_packing():
        pack(model, name, report)
    if plan.weight_bytes > _LARGE_BYTES:
        use_huge_pages()
    for layer in model.modules():
        # With native bf16, bitsandbytes repacks each 4-bit layer, and fails on one that does not fill its blocks.
        if getattr(layer, "support_avx512bf16_for_cpu", False):
            fills_blocks = layer.in_features % layer.weight.blocksize == 0 and layer.out_features % 32 == 0
            layer.support_avx512bf16_for_cpu = fills_blocks


def _compile_attention(plan: LoadPlan, footprint: Footprint, report: Report) -> None:
    """Compiles the GPU's attention kernel while loading, or the first run would stall after its first token."""
    report(Progress("load", detail="Compiling attention for this GPU"))
    with suppress(Exception):  # a run will meet the same error, fall back to another runner, and say why
        from playground.models.runners.attention import compile_for  # only a build of torch for CUDA brings Triton

        compile_for(footprint.attention, plan.dtype, torch.device(plan.device))


def _quantisation(plan: LoadPlan, trust_remote_code: bool) -> dict[str, Any]:
    if plan.precision == "bf16" and is_mxfp4(plan.profile):
        return {"quantization_config": Mxfp4Config(dequantize=True)}
    if plan.quantiser != "bitsandbytes":
        return {}
    settings = BitsAndBytesConfig(
        load_in_8bit=plan.precision == "int8",
        load_in_4bit=plan.precision == "nf4",
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=plan.dtype,
        llm_int8_skip_modules=list(footprint_of(plan.profile, trust_remote_code).kept_layers),
    )
    return {"quantization_config": settings}


def _first_device(model: torch.nn.Module) -> str:
    """The device of the first weight that is not offloaded. accelerate skips a GPU too small for the first layer."""
    return next((str(weight.device) for weight in model.parameters() if not weight.is_meta), "cpu")


def _weight_bytes(model: torch.nn.Module) -> int:
    """The size of the weights and buffers, plus bitsandbytes' scales, which `parameters` does not list."""
    weights = list(model.parameters())
    scales = [getattr(getattr(w, "quant_state", None), "absmax", getattr(w, "SCB", None)) for w in weights]
    return sum(tensor.nbytes for tensor in (*weights, *model.buffers(), *scales) if tensor is not None)
