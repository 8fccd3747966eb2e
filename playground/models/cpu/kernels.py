"""Quicker bf16 linear layers, for CPUs that can only emulate bf16."""

from functools import partial
from typing import TypeGuard

import torch
from torch import nn

from playground.models.overrides import Override

_TILE_ROWS_PER_THREAD = 128  # about what a core's L2 cache holds


def quick_kernels(model: nn.Module) -> list[Override]:
    layers = [] if has_native_bf16() else [layer for layer in model.modules() if is_plain_bf16(layer)]
    return [(vars(layer), "forward", partial(quick_linear, layer.weight, layer.bias)) for layer in layers]


def has_native_bf16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def is_plain_bf16(layer: nn.Module) -> TypeGuard[nn.Linear]:
    """Whether this is an ordinary bf16 `nn.Linear` on the CPU: not quantised, and not hooked by accelerate."""
    if type(layer) is not nn.Linear or "forward" in vars(layer):
        return False
    return layer.weight.dtype == torch.bfloat16 and layer.weight.device.type == "cpu"


def quick_linear(weight: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor) -> torch.Tensor:
    rows = inputs.reshape(-1, weight.shape[1])
    if len(rows) == 1:  # a matrix-vector product has a kernel of its own, which emulates nothing
        outputs = torch.mv(weight, rows[0]) if bias is None else torch.addmv(bias, weight, rows[0])
    else:
        outputs = _product_in_fp32(rows, weight)
        outputs = (outputs if bias is None else outputs + bias).to(inputs.dtype)
    return outputs.view(*inputs.shape[:-1], len(weight))


def _product_in_fp32(rows: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """`rows @ weight.T` in fp32. Weights are converted a tile at a time, so that no full fp32 copy is held."""
    size = _TILE_ROWS_PER_THREAD * torch.get_num_threads()
    rows = rows.float()
    wide = torch.empty(size, weight.shape[1], dtype=torch.float32)
    return torch.cat([rows @ wide[: len(tile)].copy_(tile).T for tile in weight.split(size)], dim=1)
