"""Putting quantised layers into a model whose weights are still only mapped from its checkpoint."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, TypeVar

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from playground.models.cpu.pages import page_out
from playground.models.cpu.quantised import Int4Linear, Int8Linear, QuantisedLinear, Rounded
from playground.models.cpu.store import RoundedStore
from playground.models.joining import Joint, joined_bias, sibling_groups
from playground.models.progress import Progress, Report

_MOST_THREADS = 4  # each holds a few copies of a layer while it works

Work = TypeVar("Work")


def on_threads(convert: Callable[[Work], None], layers: Sequence[Work], detail: str, report: Report) -> None:
    """Run `convert` on each layer, several at a time, since a kernel packs its weights on only one thread."""
    with ThreadPoolExecutor(min(torch.get_num_threads(), _MOST_THREADS)) as threads:
        for done, _ in enumerate(threads.map(convert, layers)):  # leaving the loop cancels the rest
            report(Progress("load", done, len(layers), detail))


def quantise(
    model: Any,
    paths: Collection[str],
    precision: str,
    dtype: torch.dtype,
    store: RoundedStore,
    report: Report,
    detail: str,
) -> None:
    """Replace the linear layers at `paths` with quantised ones. The rest of the model then computes in `dtype`."""
    head = model.get_output_embeddings()
    head_paths = [path for path in paths if model.get_submodule(path) is head]

    def replace(group: tuple[str, ...]) -> None:
        layers = [model.get_submodule(path) for path in group]
        weights = [layer.weight.detach().T if isinstance(layer, Conv1D) else layer.weight.detach() for layer in layers]
        sizes = [len(weight) for weight in weights]
        # The output layer's errors go straight into the scores, so it keeps 8 bits.
        kind: Any = Int4Linear if precision == "int4" and group[0] not in head_paths else Int8Linear
        rounded = store.get(" ".join(group), partial(_round, kind, weights))
        product = kind(weights[0].shape[1], sum(sizes), rounded, joined_bias(layers, sizes))
        joint = Joint(product.forward, sizes)
        for index, path in enumerate(group):
            model.set_submodule(path, Share(product, joint, index, sizes, layers[index].bias, dtype))

    # Convert the output layer first: it is by far the largest, and its temporary copies need the most free memory.
    groups = sorted(sibling_groups(paths), key=lambda group: group[0] not in head_paths)
    on_threads(replace, groups, detail, report)
    _compute_in(model, dtype)


class Share(nn.Module):
    """Replaces one linear layer. Its output is a slice of a quantised product, which sibling layers may share."""

    def __init__(
        self,
        product: QuantisedLinear,
        joint: Joint,
        index: int,
        sizes: Sequence[int],
        bias: nn.Parameter | None,
        dtype: torch.dtype,
    ) -> None:
        super().__init__()
        self.in_features = product.in_features
        self.out_features = sizes[index]
        self.bias = bias
        self.product = product
        self.forward = partial(joint.share, index)
        self._first_output = sum(sizes[:index])
        self._dtype = dtype

    @cached_property
    def weight(self) -> torch.Tensor:
        """The dequantised weights, for the few models that read them directly. Cached, as they do so at every token."""
        return self.product.expanded().narrow(0, self._first_output, self.out_features).to(self._dtype, copy=True)


def _round(kind: type[Int8Linear | Int4Linear], weights: list[torch.Tensor]) -> Rounded:
    rounded = kind.rounded(weights[0] if len(weights) == 1 else torch.cat(weights))
    for weight in weights:
        page_out(weight)
    return rounded


def _compute_in(model: nn.Module, dtype: torch.dtype) -> None:
    """Make the unquantised layers compute in `dtype`.

    Embeddings keep their saved type and only their output is cast, so unused rows are never read from the checkpoint.
    """
    for layer in model.modules():
        if isinstance(layer, nn.Embedding):
            layer.register_forward_hook(lambda _, __, output: output.to(dtype))
        elif dtype == torch.float32:
            for weight in layer.parameters(recurse=False):
                if weight.is_floating_point():
                    weight.data = weight.data.float()
