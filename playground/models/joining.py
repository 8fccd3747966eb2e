"""One matrix product for layers that read the same input, since each call of a kernel has a fixed cost."""

from collections.abc import Callable, Collection, Sequence

import torch
from torch import nn

_SIBLINGS = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))


def sibling_groups(paths: Collection[str]) -> list[tuple[str, ...]]:
    """Each of these layers once, either alone or with those that usually share its input."""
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


def joined_bias(layers: Sequence[nn.Module], sizes: Sequence[int]) -> torch.Tensor | None:
    biases: list[torch.Tensor | None] = [getattr(layer, "bias", None) for layer in layers]
    some = next((bias for bias in biases if bias is not None), None)
    if some is None:
        return None
    return torch.cat([some.new_zeros(size) if bias is None else bias for bias, size in zip(biases, sizes, strict=True)])


class Joint:
    """The first layer to be called computes for all. Another takes its share only if it is given the same tensor."""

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
