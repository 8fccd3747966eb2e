"""One matrix product for layers that read the same input, since each call of a kernel has a fixed cost."""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

import torch
from torch import nn

_SIBLINGS = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))


def sibling_groups(paths: Collection[str]) -> list[tuple[str, ...]]:
    """Group the layers that usually share an input, such as q_proj, k_proj and v_proj. Any other layer is alone."""
    left = dict.fromkeys(paths)
    groups = []
    for path in paths:
        parent, dot, name = path.rpartition(".")
        names = next((names for names in _SIBLINGS if name in names), (name,))
        group = tuple(sibling for sibling in (parent + dot + each for each in names) if sibling in left)
        for sibling in group:
            del left[sibling]
        if group:
            groups.append(group)
    return groups


def sibling_layers(model: nn.Module) -> list[list[nn.Linear]]:
    """The groups of plain linear layers that usually share their input."""
    layers = {path: layer for path, layer in model.named_modules() if type(layer) is nn.Linear}
    groups = [[layers[path] for path in group] for group in sibling_groups(layers)]
    return [group for group in groups if len(group) > 1 and len({layer.in_features for layer in group}) == 1]


def adjoin_weights(model: nn.Module) -> None:
    """Moves the weights of siblings next to each other in memory. Each layer still has its own, as a view."""
    for layers in sibling_layers(model):
        joined = torch.cat([layer.weight.data for layer in layers])
        for layer, part in zip(layers, joined.split([layer.out_features for layer in layers]), strict=True):
            layer.weight.data = part


def adjoining_weight(layers: Sequence[nn.Linear]) -> torch.Tensor | None:
    """The layers' weights as one matrix, if they lie one after another in the same memory."""
    weights = [layer.weight.data for layer in layers]
    first = weights[0]
    for before, after in pairwise(weights):
        is_same_memory = after.untyped_storage().data_ptr() == first.untyped_storage().data_ptr()
        if not is_same_memory or after.data_ptr() != before.data_ptr() + before.nbytes:
            return None
    return first.as_strided((sum(map(len, weights)), first.shape[1]), first.stride())


def joined_bias(layers: Sequence[nn.Module], sizes: Sequence[int]) -> torch.Tensor | None:
    biases: list[torch.Tensor | None] = [getattr(layer, "bias", None) for layer in layers]
    some = next((bias for bias in biases if bias is not None), None)
    if some is None:
        return None
    return torch.cat([some.new_zeros(size) if bias is None else bias for bias, size in zip(biases, sizes, strict=True)])


class Joint:
    """One matrix product shared by sibling layers.

    The first layer called computes the outputs of all. Each other layer takes its slice if it is given the same input
    tensor, and otherwise computes the product again.
    """

    def __init__(self, product: Callable[[torch.Tensor], torch.Tensor], sizes: Sequence[int]) -> None:
        self._product = product
        self._sizes = list(sizes)
        self._inputs: torch.Tensor | None = None
        self._waiting: dict[int, torch.Tensor] = {}

    def share(self, index: int, inputs: torch.Tensor) -> torch.Tensor:
        if len(self._sizes) == 1:
            return self._product(inputs)
        if inputs is not self._inputs or index not in self._waiting:
            self._waiting = dict(enumerate(self._product(inputs).split_with_sizes(self._sizes, -1)))
            self._inputs = inputs
        outputs = self._waiting.pop(index)
        if not self._waiting:
            self._inputs = None
        return outputs.contiguous()  # a model may view it in any shape
