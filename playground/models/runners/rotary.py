"""Rotary positions in one kernel, where transformers launches ten. This module needs Triton, and so CUDA."""

import torch
import triton
import triton.language as tl


def rotate(
    query: torch.Tensor, key: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Apply RoPE to one token per row.

    `query` and `key` are [rows, heads, 1, width], `cos` and `sin` [rows, 1, width].
    """
    rows, heads, _, width = query.shape
    groups = key.shape[1]
    rotated_query = query.new_empty(query.shape)
    rotated_key = key.new_empty(key.shape)
    inputs = [tensor.contiguous() for tensor in (query, key, cos, sin)]
    wide = triton.next_power_of_2(width)
    _rotate[rows, heads + groups](*inputs, rotated_query, rotated_key, heads, groups, WIDTH=width, WIDE=wide)
    return rotated_query, rotated_key


@triton.jit(do_not_specialize=["heads", "groups"])
def _rotate(
    query: tl.tensor, key: tl.tensor, cos: tl.tensor, sin: tl.tensor, rotated_query: tl.tensor,
    rotated_key: tl.tensor, heads: tl.tensor, groups: tl.tensor, WIDTH: tl.constexpr, WIDE: tl.constexpr,
) -> None:  # fmt: skip
    """Each program turns one head: first those of the query, then those of the key."""
    row = tl.program_id(0)
    head = tl.program_id(1)
    if head < heads:
        _rotate_head(query, rotated_query, row * heads + head, cos, sin, row, WIDTH, WIDE)
    else:
        _rotate_head(key, rotated_key, row * groups + head - heads, cos, sin, row, WIDTH, WIDE)


@triton.jit
def _rotate_head(
    source: tl.tensor, target: tl.tensor, head: tl.tensor, cos: tl.tensor, sin: tl.tensor, row: tl.tensor,
    WIDTH: tl.constexpr, WIDE: tl.constexpr,
) -> None:  # fmt: skip
    """Each column of the first half is paired with the same column of the second."""
    columns = tl.arange(0, WIDE)
    is_real = columns < WIDTH
    own = tl.load(source + head * WIDTH + columns, is_real).to(tl.float32)
    partner = tl.load(source + head * WIDTH + (columns + WIDTH // 2) % WIDTH, is_real).to(tl.float32)
    partner = tl.where(columns < WIDTH // 2, -partner, partner)
    cosine = tl.load(cos + row * WIDTH + columns, is_real).to(tl.float32)
    sine = tl.load(sin + row * WIDTH + columns, is_real).to(tl.float32)
    tl.store(target + head * WIDTH + columns, own * cosine + partner * sine, is_real)
