"""bf16 weights rearranged for AVX2, where torch's matrix-vector kernel is slower than the memory that feeds it."""

from functools import lru_cache
from typing import cast

import torch
from torch import nn

from playground.models.cpu import is_plain_bf16, tile_rows
from playground.models.progress import Progress, Report

_BLOCK = 64  # outputs whose fp32 sums fit in the vector registers
# Models call these layers. Some read the weights of others, such as routers, at every token.
_PROJECTIONS = {f"{name}_proj" for name in ("q", "k", "v", "qkv", "o", "gate", "up", "gate_up", "down")}


def gains_from_packing() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX2"


def pack(model: nn.Module, name: str, report: Report) -> None:
    """Replaces one layer at a time, so that no second copy of the model is ever held."""
    paths = []
    for path, layer in model.named_modules():
        if _can_pack(path, layer):
            paths.append(path)
        else:  # any weight left in a mapped checkpoint would keep all of that file's pages in the process
            for tensor in (*layer.parameters(recurse=False), *layer.buffers(recurse=False)):
                tensor.data = tensor.data.clone()
    for done, path in enumerate(paths):
        report(Progress("load", done, len(paths), f"Arranging {name} for this CPU"))
        model.set_submodule(path, PackedLinear(cast(nn.Linear, model.get_submodule(path))))


def _can_pack(path: str, layer: nn.Module) -> bool:
    return path.rpartition(".")[2] in _PROJECTIONS and is_plain_bf16(layer) and layer.out_features % _BLOCK == 0


class PackedLinear(nn.Module):
    """A linear layer whose weights lie as [block of outputs, input, output in the block]. It sums in fp32."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.in_features, self.out_features = layer.in_features, layer.out_features
        blocks = layer.weight.detach().reshape(-1, _BLOCK, layer.in_features).transpose(1, 2).contiguous()
        self.blocks = nn.Parameter(blocks, requires_grad=False)
        self.bias = None if layer.bias is None else nn.Parameter(layer.bias.detach().clone(), requires_grad=False)

    @property
    def weight(self) -> torch.Tensor:
        """A copy, for model code that reads it."""
        return self.blocks.transpose(1, 2).reshape(self.out_features, self.in_features)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.reshape(-1, self.in_features)
        outputs = self._one_row(rows[0]) if len(rows) == 1 else self._many_rows(rows)
        outputs = outputs if self.bias is None else outputs + self.bias
        return outputs.to(inputs.dtype).view(*inputs.shape[:-1], self.out_features)

    def _one_row(self, row: torch.Tensor) -> torch.Tensor:
        """A block's outputs are a weighted sum of its lines, which is what `embedding_bag` has a quick kernel for."""
        lines, starts = _bags(len(self.blocks), self.in_features)
        scales = row.repeat(len(self.blocks))
        table = self.blocks.view(-1, _BLOCK)
        return nn.functional.embedding_bag(lines, table, starts, mode="sum", per_sample_weights=scales).view(1, -1)

    def _many_rows(self, rows: torch.Tensor) -> torch.Tensor:
        size = tile_rows() // _BLOCK
        rows, wide = rows.float(), torch.empty(self.in_features, size, _BLOCK, dtype=torch.float32)
        tiles = (wide[:, : len(tile)].copy_(tile.transpose(0, 1)) for tile in self.blocks.split(size))
        return torch.cat([rows @ tile.flatten(1) for tile in tiles], dim=1)


@lru_cache(maxsize=16)
def _bags(count: int, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    lines = torch.arange(count * size, dtype=torch.int32)
    return lines, lines[::size].clone()
