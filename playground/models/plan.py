"""Where and in which precision a model will load, decided before its weights download."""

import bisect
import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import torch
from transformers.quantizers.auto import AutoHfQuantizer

from playground.errors import InputError
from playground.gguf_models.source import find_source
from playground.hub import first_line
from playground.models.catalogue import Precision, catalogue
from playground.models.checkpoint import bytes_to_fetch, list_shards, require_disk_space
from playground.models.cpu.quantised import has_fbgemm
from playground.models.estimate import FLOAT_TYPES, Footprint, footprint_of
from playground.models.memory import Hardware, booked_share, hardware
from playground.models.profile import Profile, load_profile
from playground.models.progress import in_bytes

DEFAULT_TOKENS = 4096
# Set aside on each device for activations, logits and the allocator's slack.
_SPARE_SHARE = 0.04
_SPARE_BYTES = 400_000_000
_QUANTISED_SHARE = 0.9  # transformers fills only this share of each device with a quantised model
# A CPU decodes a small model quickly enough in fp32. Larger ones are limited by memory bandwidth, so fewer bytes win.
_SMALL_PARAMETERS = 400_000_000
_MOSTLY = 0.9  # quantising speeds a model up only if this share of its weights is in linear layers
_OVERFLOW_IN_FP16 = ("gpt_oss", "gemma2", "gemma3", "gemma3_text", "glm4", "plamo2")

Quantiser = Literal["torch", "bitsandbytes"]


@dataclass(frozen=True)
class LoadPlan:
    profile: Profile
    precision: str  # never "auto". It may be a quantised checkpoint's own method, such as "mxfp4"
    dtype: torch.dtype  # of all that is not quantised
    quantiser: Quantiser | None  # what quantises it while it loads
    weight_bytes: int
    cache_bytes: int
    download_bytes: int  # still to fetch
    device: str = "cpu"  # or "mps", "cuda", "cuda:1"
    max_memory: dict[int | str, int] | None = None  # for the weights on each device, where they span several
    spare_bytes: int = 0  # beside the weights, for the caches of all rows
    reserve_bytes: int = 0  # on each device, for activations

    @property
    def offloaded(self) -> bool:
        return "cpu" in (self.max_memory or {})


def plan_load(
    model: str,
    precision: str = "auto",
    max_tokens: int = DEFAULT_TOKENS,
    trust_remote_code: bool = False,
    taken_bytes: int = 0,
) -> LoadPlan:
    """Choose the device and precision for a model, or raise `InputError` if it cannot fit.

    `max_tokens` counts prompt and output. Loaded models count as freed, except for `taken_bytes` of them.
    """
    if precision not in get_args(Precision):
        raise InputError(f"Unknown precision {precision!r:.40}. Choose one of {', '.join(get_args(Precision))}.")
    profile = load_profile(model, trust_remote_code)
    footprint = footprint_of(profile, trust_remote_code)
    shards = list_shards(profile.name)
    machine = hardware()
    reserve = min(room - _usable(room) for room in machine.rooms)
    rooms = tuple(max(_usable(room) - taken_bytes // len(machine.rooms), 0) for room in machine.rooms)
    machine = machine._replace(rooms=rooms, spare_ram=_usable(machine.spare_ram))
    planner = _Planner(profile, footprint, machine, sum(shard.size for shard in shards), bytes_to_fetch(shards))

    tokens = min(max_tokens, profile.context_length or max_tokens)
    plan = planner.best(precision, tokens)
    if plan is None:
        raise InputError(planner.refusal(precision, tokens))
    require_disk_space(profile.name, plan.download_bytes)
    return replace(plan, reserve_bytes=reserve)


def spare_beside(weight_bytes: int) -> int:
    """The memory left for caches beside pinned models whose weights total `weight_bytes`."""
    room = sum(_usable(int(room * booked_share(weight_bytes))) for room in hardware().rooms)
    return max(room - weight_bytes, 0)


def _usable(room: int) -> int:
    return max(int(room * (1 - _SPARE_SHARE)) - _SPARE_BYTES, 0)


def _largest_model(room: int) -> str | None:
    """The largest catalogue model that fits in `room`.

    Quantised checkpoints are skipped, as they may grow on loading.
    """
    fitting = [entry for entry in catalogue() if entry.size_bytes * 1.1 < room and not entry.quantised]
    return max(fitting, key=lambda entry: entry.size_bytes).id if fitting else None


@dataclass
class _Planner:
    profile: Profile
    footprint: Footprint
    machine: Hardware
    checkpoint_bytes: int
    download_bytes: int

    def best(self, precision: str, tokens: int) -> LoadPlan | None:
        """The best plan that fits, or None. Offloading comes last: any precision on the GPUs is many times faster."""
        options = list(self._options(precision, tokens))
        plans = [*map(self._placed, options), *map(self._offloaded, sorted(options, key=lambda o: o.weight_bytes))]
        return next(filter(None, plans), None)

    def refusal(self, precision: str, tokens: int) -> str:
        least = min(self._options(precision, tokens), key=lambda option: option.weight_bytes + option.cache_bytes)
        kind, rooms = self._devices(least)
        room = sum(rooms)
        others = filter(None, (self.best(other, tokens) for other in (self._half(), *self._smaller())))
        ways = [
            f"{plan.precision} ({in_bytes(plan.weight_bytes)}{', partly in RAM' if plan.offloaded else ''})"
            for plan in others
        ]
        most = bisect.bisect(range(1, tokens), False, key=lambda fewer: self.best(precision, fewer) is None)
        if most >= 256:
            ways.append(f"a limit of {most:,} tokens, prompt included")
        if smaller := _largest_model(min(room - least.cache_bytes, least.weight_bytes)):
            ways.append(f"a smaller model, such as {smaller}")
        message = (
            f"{self.profile.name} does not fit: in {least.precision} it needs {in_bytes(least.weight_bytes)} for "
            f"weights and {in_bytes(least.cache_bytes)} to cache {tokens:,} tokens, and {kind} has room "
            f"for {in_bytes(room)}. What would fit: {'; '.join(ways) or 'only a smaller model'}."
        )
        gguf = find_source(self.profile.name)
        return f"{message} {gguf.how_to_serve}" if gguf else message

    def _options(self, precision: str, tokens: int) -> Iterator[LoadPlan]:
        """Candidate plans, best first. A checkpoint that is already quantised has only one, whatever was asked for."""

        def option(name: str, dtype: torch.dtype, weight_bytes: int, quantiser: Quantiser | None = None) -> LoadPlan:
            cache_bytes = self.footprint.cache_bytes(tokens, dtype)
            return LoadPlan(self.profile, name, dtype, quantiser, weight_bytes, cache_bytes, self.download_bytes)

        half = FLOAT_TYPES[self._half()]
        method = _quantised_as(self.profile, self.machine.kind)
        if method and method not in FLOAT_TYPES:
            yield option(method, FLOAT_TYPES.get(precision, half), self.checkpoint_bytes)
            return
        names = self._preferences() if precision == "auto" else [precision]
        if method:
            names = [method]
        for name in names:
            if name in FLOAT_TYPES:
                yield option(name, FLOAT_TYPES[name], self.footprint.weight_bytes(name))
            elif name == "nf4" or (name == "int8" and self.machine.kind == "cuda"):
                yield option(name, half, self.footprint.weight_bytes(name), "bitsandbytes")
            else:
                # Every CPU is quick in fp32, but fused experts would double in it.
                dtype = torch.float32 if self._is_mostly_linear() else torch.bfloat16
                yield option(name, dtype, self.footprint.cpu_weight_bytes(name, dtype), "torch")

    def _preferences(self) -> list[str]:
        on_cpu = self.machine.kind == "cpu"
        if on_cpu and self.footprint.parameters < _SMALL_PARAMETERS:
            return ["fp32", self._half(), *self._smaller()]
        if on_cpu and has_fbgemm() and self._is_mostly_linear():
            return ["int8", "bf16", "int4"]  # bf16 halves the cache, so it can be the smaller for a long context
        full = ["fp32"] if self.profile.config.dtype == torch.float32 else []
        return [*full, self._half(), *self._smaller()]

    def _smaller(self) -> list[str]:
        """The quantised precisions to fall back on. nf4 is fast only on CUDA, and on a Mac these run on the CPU."""
        return ["int8", "nf4" if self.machine.kind == "cuda" else "int4"]

    def _is_mostly_linear(self) -> bool:
        return self.footprint.quantisable >= _MOSTLY * (self.footprint.quantisable + self.footprint.unquantised)

    def _half(self) -> str:
        config = self.profile.config
        if config.model_type in _OVERFLOW_IN_FP16:
            # CUDA emulates bf16 on a card that lacks it, and an old macOS does not.
            return "bf16" if self.machine.has_bf16 or self.machine.kind == "cuda" else "fp32"
        saved_in_fp16 = config.dtype == torch.float16 and self.machine.kind != "cpu"
        return "fp16" if saved_in_fp16 or not self.machine.has_bf16 else "bf16"

    def _devices(self, plan: LoadPlan) -> tuple[str, tuple[int, ...]]:
        """The kind of device that the plan would run on, and the room on each.

        torch's quantised kernels need the CPU.
        """
        if plan.quantiser == "torch" and self.machine.kind != "cpu":
            return "cpu", (self.machine.spare_ram,)
        return self.machine.kind, self.machine.rooms

    def _placed(self, plan: LoadPlan) -> LoadPlan | None:
        """Place the plan on one device if it fits, else across the GPUs, else None. Spread layers only take turns."""
        kind, rooms = self._devices(plan)
        needed = plan.weight_bytes + plan.cache_bytes
        if needed <= max(rooms):
            roomiest = rooms.index(max(rooms))
            device = f"{kind}:{roomiest}" if len(rooms) > 1 else kind
            return replace(plan, device=device, spare_bytes=max(rooms) - plan.weight_bytes)
        fits = self._spread_bytes(plan) + plan.cache_bytes <= sum(rooms) and kind == "cuda"
        return self._spread(plan, {}) if fits else None

    def _offloaded(self, plan: LoadPlan) -> LoadPlan | None:
        """The plan with some weights offloaded to RAM, or None.

        The cache, and quantised layers, must stay on the GPUs.
        """
        left = sum(self.machine.rooms) - plan.cache_bytes
        ram = self.machine.spare_ram
        if self.machine.kind != "cuda" or plan.precision not in FLOAT_TYPES:
            return None
        if not ram or left <= 0 or self._spread_bytes(plan) > left + ram:
            return None
        return self._spread(plan, {"cpu": ram})

    def _spread_bytes(self, plan: LoadPlan) -> float:
        """The memory that the weights need across several devices.

        That is more than their size, since layers are not split, and the first device keeps space for one more layer.
        """
        layer = plan.weight_bytes / self.footprint.layers
        head = self.footprint.head * plan.dtype.itemsize
        room = plan.weight_bytes + max(layer, head) + layer * (len(self.machine.rooms) - 1)
        return room if plan.precision in FLOAT_TYPES else room / _QUANTISED_SHARE

    def _spread(self, plan: LoadPlan, beyond_gpus: dict[int | str, int]) -> LoadPlan:
        """The plan with its weights filling each GPU in turn. Each GPU keeps room for its share of the cache."""
        for_weights = 1 - plan.cache_bytes / sum(self.machine.rooms)
        shares: dict[int | str, int] = {gpu: int(room * for_weights) for gpu, room in enumerate(self.machine.rooms)}
        return replace(plan, device=self.machine.kind, max_memory=shares | beyond_gpus, spare_bytes=plan.cache_bytes)


def is_mxfp4(profile: Profile) -> bool:
    written = _written_quantisation(profile)
    return written is not None and dict(written).get("quant_method") == "mxfp4"


def _written_quantisation(profile: Profile) -> Any:
    configs = (profile.config, profile.config.get_text_config(decoder=True))
    return next(filter(None, (getattr(config, "quantization_config", None) for config in configs)), None)


def _quantised_as(profile: Profile, kind: str) -> str | None:
    """The method of a quantised checkpoint; bf16 where transformers lacks its kernels here and will expand it."""
    written = _written_quantisation(profile)
    if written is None:
        return None
    if is_mxfp4(profile) and kind != "cuda":  # on a CPU it would run only with native code fetched from the Hub
        return "bf16"
    try:
        quantiser = AutoHfQuantizer.from_config(copy.deepcopy(written), pre_quantized=True)
        quantiser.validate_environment(device_map=None, weights_only=True)
    except Exception as error:  # ImportError for a package, and others for the hardware
        raise InputError(f"{profile.name} is quantised in a way that cannot run here: {first_line(error)}.") from None
    settings = quantiser.quantization_config
    if getattr(settings, "dequantize", False):
        return "bf16"
    if settings.quant_method == "bitsandbytes":
        return "int8" if settings.load_in_8bit else str(settings.bnb_4bit_quant_type)
    return str(getattr(settings.quant_method, "value", settings.quant_method))
