"""Single kernels for what models spell out in many. In a CUDA graph, each one launched costs about 2 µs."""

from functools import partial
from typing import Any

import torch
from torch import nn

from playground.models.overrides import Override


def fused_operations(model: nn.Module) -> list[Override]:
    """Each stands in only where it gives the model's own result, since one name covers several formulas."""
    norms = [layer for layer in model.modules() if _is_norm(layer)]
    kinds = {type(layer): layer for layer in norms}
    standard = {kind for kind, layer in kinds.items() if _is_standard_norm(layer)}
    return [(vars(layer), "forward", partial(_rms_norm, layer)) for layer in norms if type(layer) in standard]


def _is_norm(layer: nn.Module) -> bool:
    has_parts = hasattr(layer, "variance_epsilon") and getattr(getattr(layer, "weight", None), "ndim", 0) == 1
    return has_parts and type(layer).__name__.endswith("RMSNorm") and "forward" not in vars(layer)


def _rms_norm(layer: Any, inputs: torch.Tensor) -> torch.Tensor:
    return nn.functional.rms_norm(inputs, layer.weight.shape, layer.weight, layer.variance_epsilon)


def _is_standard_norm(layer: Any) -> bool:
    probe = torch.linspace(-1, 3, len(layer.weight)).to(layer.weight)[None, None]
    return torch.allclose(layer(probe), _rms_norm(layer, probe), rtol=0.02, atol=1e-4)
