"""bf16 weights rearranged for FBGEMM, whose kernel for a few rows is far quicker than a CPU's emulation of bf16."""

import math
from collections import Counter

import torch
from torch import nn

from playground.models.cpu.conversion import on_threads
from playground.models.cpu.kernels import has_native_bf16, is_plain_bf16, quick_linear
from playground.models.progress import Report

_PROJECTIONS = {f"{name}_proj" for name in ("q", "k", "v", "qkv", "o", "gate", "up", "gate_up", "down")}


def gains_from_packing() -> bool:
    has_kernel = "fbgemm" in torch.backends.quantized.supported_engines
    return has_kernel and hasattr(torch.ops.quantized, "linear_dynamic_fp16") and not has_native_bf16()


def pack(model: nn.Module, name: str, report: Report) -> None:
    """Replace the model's bf16 projections with `PackedLinear`, a few at a time, so the model is never held twice."""
    owners = Counter(id(weight) for _, weight in model.named_parameters(remove_duplicate=False))
    # Tied weights are not packed, since each layer that shares one would pack its own copy.
    tied = {weight for weight, count in owners.items() if count > 1}

    def replace(path: str) -> None:
        layer = model.get_submodule(path)
        if path.rpartition(".")[2] in _PROJECTIONS and is_plain_bf16(layer) and id(layer.weight) not in tied:
            model.set_submodule(path, PackedLinear(layer))
        # Copy the other tensors out of the memory-mapped checkpoint. One left there would keep the whole file mapped.
        else:
            for tensor in (*layer.parameters(recurse=False), *layer.buffers(recurse=False)):
                tensor.data = tensor.data.clone()

    on_threads(replace, [path for path, _ in model.named_modules()], f"Arranging {name} for this CPU", report)


class PackedLinear(nn.Module):
    """A bf16 linear layer on FBGEMM's fp16 kernel, which sums in fp32. Weights are scaled to fit fp16's range."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.in_features = layer.in_features
        self.out_features = layer.out_features
        weight = layer.weight.detach().float()
        # Scale by a power of two, to put the largest weight near fp16's maximum. Weights down to a billionth of the
        # largest then stay exact.
        self._scale = 2.0 ** (15 - math.frexp(max(-weight.min().item(), weight.max().item()))[1])
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight.mul_(self._scale), None)
        self.unpacked: torch.Tensor = nn.Buffer(layer.weight.detach().to("meta"))  # so that the model's size counts it
        self.bias = None if layer.bias is None else nn.Parameter(layer.bias.detach().clone(), requires_grad=False)

    @property
    def weight(self) -> torch.Tensor:
        """The bf16 weights. Reading them unpacks the layer for good, since such a model reads them at every token."""
        if self._packed is not None:
            self.unpacked = (torch.ops.quantized.linear_unpack_fp16(self._packed)[0] / self._scale).bfloat16()
            self._packed = None
        return self.unpacked

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if self._packed is None:
            return quick_linear(self.unpacked, self.bias, inputs)
        rows = inputs.reshape(-1, self.in_features).float()
        outputs: torch.Tensor = torch.ops.quantized.linear_dynamic_fp16(rows, self._packed).div_(self._scale)
        outputs = outputs if self.bias is None else outputs + self.bias
        return outputs.to(inputs.dtype).view(*inputs.shape[:-1], self.out_features)
