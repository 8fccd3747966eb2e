"""Fusing operations that models write as many kernels. In a CUDA graph, each kernel costs about 2 µs to launch."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn

from playground.models.joining import Joint, adjoining_weight, joined_bias, sibling_layers
from playground.models.overrides import Override

Rotate = Callable[..., tuple[torch.Tensor, torch.Tensor]]

_ROTATE = "apply_rotary_pos_emb"  # each model's module in transformers has a function of this name


def fused_operations(model: nn.Module, rotate: Rotate) -> list[Override]:
    """Overrides that fuse the model's RMS norms, rotary embeddings and sibling linear layers.

    A norm or a rotation is replaced only if a probe gives the model's own result, since one name covers several
    formulas.
    """
    return [*_norms(model), *_rotations(model, rotate), *_joint_products(model)]


def _norms(model: nn.Module) -> list[Override]:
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


def _rotations(model: nn.Module, rotate: Rotate) -> list[Override]:
    device = next(model.parameters()).device
    modules = {sys.modules.get(type(layer).__module__) for layer in model.modules()}
    tables = [vars(module) for module in modules if hasattr(module, _ROTATE)]
    return [
        (table, _ROTATE, partial(_rotate_if_plain, rotate, table[_ROTATE]))
        for table in tables
        if _is_standard_rotation(table[_ROTATE], device)
    ]


def _rotate_if_plain(rotate: Rotate, own: Rotate, *tensors: torch.Tensor, **options: Any) -> Any:
    """Use the fused `rotate` for a plain one-token call. With options or a partial rotation, use the model's `own`."""
    if options or len(tensors) != 4:
        return own(*tensors, **options)
    query, key, cos, _ = tensors
    rows, *_, width = query.shape
    is_plain = query.shape[2:] == key.shape[2:] == (1, width) and cos.shape == (rows, 1, width)
    return rotate(*tensors) if is_plain and cos.dtype == query.dtype else own(*tensors)


def _is_standard_rotation(own: Rotate, device: torch.device) -> bool:
    """Whether it pairs each column with the one half a head away. Some models pair neighbours."""
    head = torch.tensor([1.0, 2, 3, 4], device=device).view(1, 1, 1, 4)
    cos = torch.tensor([[[1.0, 2, 4, 8]]], device=device)
    try:
        turned, _ = own(head, head, cos, 10 * cos)
    except (TypeError, ValueError, RuntimeError):  # it takes other arguments, or returns one tensor
        return False
    return bool(turned.flatten().tolist() == [1 - 30, 4 - 80, 12 + 40, 32 + 160])


def _joint_products(model: nn.Module) -> list[Override]:
    overrides: list[Override] = []
    for layers in sibling_layers(model):
        weight = adjoining_weight(layers)
        if weight is None:
            continue
        sizes = [layer.out_features for layer in layers]
        joint = Joint(partial(nn.functional.linear, weight=weight, bias=joined_bias(layers, sizes)), sizes)
        overrides += [(vars(layer), "forward", partial(joint.share, index)) for index, layer in enumerate(layers)]
    return overrides
