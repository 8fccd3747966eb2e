"""Attention for one new token in each row, at a cost that follows the tokens cached and not the room reserved.

A row's cache is cut into parts, so that one long row keeps the whole GPU busy. One kernel attends within each part. A
second joins the parts with the new token, and stores that token. This module needs Triton, and so CUDA.
"""

import torch
import triton
import triton.language as tl

from playground.models.estimate import AttentionShape
from playground.models.memory import is_ampere_or_later
from playground.models.runners.rotary import rotate

_BLOCK = 64  # tokens read at once
_PRODUCTS = 8192  # products that fit in one program's registers, when tensor cores are not used
_PROGRAMS = 512  # enough to fill a large GPU
_FEWEST_PARTS = 4
_MOST_PARTS = 64


def attend(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    positions: torch.Tensor,
    lengths: torch.Tensor,
    scale: float,
) -> torch.Tensor:
    """Attention for one new token per row, over itself and the row's first `lengths` cached tokens.

    `query`, `key` and `value` are [rows, heads, 1, width]. The new key and value are stored at `positions`.
    """
    query = query.contiguous()
    key = key.contiguous()
    value = value.contiguous()
    rows, heads, _, width = query.shape
    groups, room = keys.shape[1:3]
    parts = max(min(triton.next_power_of_2(_PROGRAMS // (rows * groups) or 1), _MOST_PARTS), _FEWEST_PARTS)
    sums = query.new_empty(rows * heads, parts, width, dtype=torch.float32)
    log_weights = query.new_empty(rows * heads, parts, dtype=torch.float32)
    output = query.new_empty(rows, 1, heads, width)
    shape = {"GROUPS": groups, "GROUP": heads // groups, "WIDTH": width}
    shape["WIDE"] = max(triton.next_power_of_2(width), 16)
    tiles = tiles_for(heads // groups, width, query.dtype, _has_tensor_cores(query.device))
    shared = (query, keys, values, sums, log_weights, room, parts, scale)
    _attend_in_parts[rows * groups, parts](*shared, lengths, num_stages=2, **tiles, **shape)
    _join_parts[(rows * heads,)](*shared, key, value, positions, output, MOST_PARTS=_MOST_PARTS, **shape)
    return output


def compile_for(shape: AttentionShape, dtype: torch.dtype, device: torch.device) -> None:
    """Compile the attention and rotary kernels for this shape, by calling them once. Triton caches them on disk."""
    query = torch.zeros(1, shape.heads, 1, shape.width, dtype=dtype, device=device)
    new = torch.zeros(1, shape.groups, 1, shape.width, dtype=dtype, device=device)
    place = torch.zeros(1, dtype=torch.long, device=device)
    with torch.cuda.device(device):
        attend(query, new, new, new.clone(), new.clone(), place, place, 1.0)
        rotate(query, new, new[:, 0], new[:, 0])


def tiles_for(group: int, width: int, dtype: torch.dtype, has_tensor_cores: bool) -> dict[str, int]:
    """How many heads and tokens the first kernel holds at once, and whether tensor cores multiply them."""
    tall = triton.next_power_of_2(group)
    if has_tensor_cores and dtype != torch.float32:
        block = _BLOCK if width <= 128 else _BLOCK // 2  # to fit a smaller GPU's shared memory
        return {"TALL": max(tall, 16), "BLOCK": block, "DOT": True}  # the least that a tensor core multiplies
    block = _PRODUCTS // (tall * triton.next_power_of_2(width))
    return {"TALL": tall, "BLOCK": min(max(block, 1), _BLOCK), "DOT": False}


def _has_tensor_cores(device: torch.device) -> bool:
    """Whether Triton can use this device's tensor cores. A T4 has some, but Triton does not use them."""
    return device.type == "cuda" and is_ampere_or_later(device)


@triton.jit
def _product(left: tl.tensor, right: tl.tensor, DOT: tl.constexpr) -> tl.tensor:
    """A matrix product. Without tensor cores it multiplies and sums, since `tl.dot` would spill its registers."""
    if DOT:
        return tl.dot(left.to(right.dtype), right)
    else:  # noqa: RET505 (Triton compiles what follows a return)
        return tl.sum(left.to(tl.float32)[:, :, None] * right.to(tl.float32)[None, :, :], 1)


# These arguments change between runs, and Triton would otherwise recompile whenever their alignment changed.
@triton.jit(do_not_specialize=["room", "parts", "lengths"])
def _attend_in_parts(
    query: tl.tensor, keys: tl.tensor, values: tl.tensor, sums: tl.tensor, log_weights: tl.tensor, room: tl.tensor,
    parts: tl.tensor, scale: tl.tensor, lengths: tl.tensor, GROUPS: tl.constexpr, GROUP: tl.constexpr,
    WIDTH: tl.constexpr, WIDE: tl.constexpr, TALL: tl.constexpr, BLOCK: tl.constexpr, DOT: tl.constexpr,
) -> None:  # fmt: skip
    group = tl.program_id(0)
    part = tl.program_id(1)
    length = tl.load(lengths + group // GROUPS).to(tl.int32)
    size = tl.cdiv(tl.cdiv(length, parts), BLOCK) * BLOCK
    end = tl.minimum((part + 1) * size, length)
    members = tl.arange(0, TALL)
    columns = tl.arange(0, WIDE)[None, :]
    heads = group * GROUP + members
    is_real = (members < GROUP)[:, None] & (columns < WIDTH)
    queries = tl.load(query + heads[:, None] * WIDTH + columns, is_real, 0.0)
    first = group.to(tl.int64) * room * WIDTH

    highest = tl.full([TALL], -1e30, tl.float32)
    weight = tl.zeros([TALL], tl.float32)
    total = tl.zeros([TALL, WIDE], tl.float32)
    for start in range(part * size, end, BLOCK):
        tokens = start + tl.arange(0, BLOCK)
        places = first + tokens[:, None] * WIDTH + columns
        is_cached = (tokens < end)[:, None] & (columns < WIDTH)
        scores = _product(queries, tl.trans(tl.load(keys + places, is_cached, 0.0)), DOT) * scale
        scores = tl.where((tokens < end)[None, :], scores, -1e30)
        higher = tl.maximum(highest, tl.max(scores, 1))
        shares = tl.exp(scores - higher[:, None])
        fading = tl.exp(highest - higher)
        block = tl.load(values + places, is_cached, 0.0)
        total = total * fading[:, None] + _product(shares, block, DOT)
        weight = weight * fading + tl.sum(shares, 1)
        highest = higher

    weight = tl.maximum(weight, 1e-30)  # avoids dividing by zero for an empty part
    slots = heads * parts + part
    tl.store(sums + slots[:, None] * WIDTH + columns, total / weight[:, None], is_real)
    tl.store(log_weights + slots, highest + tl.log(weight), members < GROUP)


@triton.jit(do_not_specialize=["room", "parts", "positions"])
def _join_parts(
    query: tl.tensor, keys: tl.tensor, values: tl.tensor, sums: tl.tensor, log_weights: tl.tensor, room: tl.tensor,
    parts: tl.tensor, scale: tl.tensor, key: tl.tensor, value: tl.tensor, positions: tl.tensor, output: tl.tensor,
    GROUPS: tl.constexpr, GROUP: tl.constexpr, WIDTH: tl.constexpr, WIDE: tl.constexpr, MOST_PARTS: tl.constexpr,
) -> None:  # fmt: skip
    head = tl.program_id(0)
    columns = tl.arange(0, WIDE)
    each = tl.arange(0, MOST_PARTS)
    group = head // GROUP
    is_real = columns < WIDTH
    slots = head * parts + each
    new_query = tl.load(query + head * WIDTH + columns, is_real, 0.0)
    new_key = tl.load(key + group * WIDTH + columns, is_real, 0.0)
    new_value = tl.load(value + group * WIDTH + columns, is_real, 0.0)
    logs = tl.load(log_weights + slots, each < parts, -1e30)
    means = tl.load(sums + slots[:, None] * WIDTH + columns[None, :], (each < parts)[:, None] & is_real[None, :], 0.0)

    own = tl.sum(new_query.to(tl.float32) * new_key.to(tl.float32)) * scale
    highest = tl.maximum(tl.max(logs), own)
    shares = tl.exp(logs - highest)
    own_share = tl.exp(own - highest)
    total = tl.sum(means * shares[:, None], 0) + own_share * new_value.to(tl.float32)
    tl.store(output + head * WIDTH + columns, total / (tl.sum(shares) + own_share), is_real)

    if head % GROUP == 0:
        places = (group.to(tl.int64) * room + tl.load(positions + group // GROUPS)) * WIDTH + columns
        tl.store(keys + places, new_key, is_real)
        tl.store(values + places, new_value, is_real)
