"""bf16 weights rearranged for AVX2, where torch's matrix-vector kernel is slower than the memory that feeds it."""

from collections import Counter
from functools import lru_cache

import torch
from torch import nn

from playground.models.cpu.kernels import is_plain_bf16, quick_linear, tile_rows
from playground.models.progress import Progress, Report

_BLOCK = 64  # outputs whose fp32 sums fit in the vector registers
_FEW_ROWS = 12  # for more, it is quicker to widen the weights and multiply matrices
_PROJECTIONS = {f"{name}_proj" for name in ("q", "k", "v", "qkv", "o", "gate", "up", "gate_up", "down")}


def gains_from_packing() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX2"


def pack(model: nn.Module, name: str, report: Report) -> None:
    """Replaces one layer at a time, so that no second copy of the model is ever held."""
    owners = Counter(id(weight) for _, weight in model.named_parameters(remove_duplicate=False))
    tied = {weight for weight, count in owners.items() if count > 1}  # each owner would pack a copy of its own
    paths = [path for path, _ in model.named_modules()]
    for done, path in enumerate(paths):
        report(Progress("load", done, len(paths), f"Arranging {name} for this CPU"))
        layer = model.get_submodule(path)
        is_projection = path.rpartition(".")[2] in _PROJECTIONS
        if is_projection and is_plain_bf16(layer) and layer.out_features % _BLOCK == 0 and id(layer.weight) not in tied:
            model.set_submodule(path, PackedLinear(layer))
        else:  # any weight left in a mapped checkpoint would keep all of that file's pages in the process
            for tensor in (*layer.parameters(recurse=False), *layer.buffers(recurse=False)):
                tensor.data = tensor.data.clone()


class PackedLinear(nn.Module):
    """A linear layer whose weights lie as [block of outputs, input, output in the block]. It sums in fp32."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.in_features, self.out_features = layer.in_features, layer.out_features
        blocks = layer.weight.detach().reshape(-1, _BLOCK, layer.in_features).transpose(1, 2).contiguous()
        self.blocks: torch.Tensor = nn.Buffer(blocks)
        self.bias = None if layer.bias is None else nn.Parameter(layer.bias.detach().clone(), requires_grad=False)

    @property
    def weight(self) -> torch.Tensor:
        """Unpacks the layer for good: a model that reads this will do so at every token, and each would be a copy."""
        weight = self.blocks.transpose(1, 2).reshape(self.out_features, self.in_features)
        self.blocks = weight.view(-1, _BLOCK, self.in_features).transpose(1, 2)
        return weight

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if not self.blocks.is_contiguous():  # unpacked
            return quick_linear(self.weight, self.bias, inputs)
        rows = inputs.reshape(-1, self.in_features)
        outputs = self._few_rows(rows) if 0 < len(rows) <= _FEW_ROWS else self._many_rows(rows)
        outputs = outputs if self.bias is None else outputs + self.bias
        return outputs.to(inputs.dtype).view(*inputs.shape[:-1], self.out_features)

    def _few_rows(self, rows: torch.Tensor) -> torch.Tensor:
        """A block's outputs are a weighted sum of its lines, which is what `embedding_bag` has a quick kernel for."""
        lines, starts = _bags(len(self.blocks), len(rows), self.in_features)
        table, scales = self.blocks.view(-1, _BLOCK), rows.flatten().repeat(len(self.blocks))
        sums = nn.functional.embedding_bag(lines, table, starts, mode="sum", per_sample_weights=scales)
        return sums.view(-1, len(rows), _BLOCK).transpose(0, 1).reshape(len(rows), -1)

    def _many_rows(self, rows: torch.Tensor) -> torch.Tensor:
        size = tile_rows() // _BLOCK
        rows, wide = rows.float(), torch.empty(self.in_features, size, _BLOCK, dtype=torch.float32)
        tiles = (wide[:, : len(tile)].copy_(tile.transpose(0, 1)) for tile in self.blocks.split(size))
        return torch.cat([rows @ tile.flatten(1) for tile in tiles], dim=1)


@lru_cache(maxsize=8)
def _bags(blocks: int, rows: int, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Every row sums a block in turn, while that block is in the CPU's cache."""
    lines = torch.arange(blocks * size, dtype=torch.int32).view(blocks, 1, size).expand(-1, rows, -1).flatten()
    return lines, torch.arange(0, len(lines), size, dtype=torch.int32)
