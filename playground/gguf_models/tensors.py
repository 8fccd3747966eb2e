"""Reading a GGUF file's tensors as floats. The `gguf` package expands the quantised blocks."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, dequantize

from playground.errors import InputError
from playground.gguf_models.header import GgufHeader, Tensor, Unsupported

_PIECE_WEIGHTS = 2**20


def is_fp32(header: GgufHeader) -> bool:
    return all(tensor.ggml_type == GGMLQuantizationType.F32 for tensor in header.tensors.values())


def require_readable(tensor: Tensor) -> None:
    if tensor.ggml_type not in GGML_QUANT_SIZES:
        raise Unsupported(f"it is quantised in a way that the gguf package does not know (type {tensor.ggml_type})")
    kind = GGMLQuantizationType(tensor.ggml_type)
    block_weights, block_bytes = GGML_QUANT_SIZES[kind]
    try:
        dequantize(np.zeros(block_bytes, np.uint8), kind)
    except NotImplementedError:
        raise Unsupported(f"it is quantised as {kind.name}, which the gguf package cannot expand") from None
    weights = math.prod(tensor.shape)
    is_whole = tensor.start + weights // block_weights * block_bytes <= tensor.path.stat().st_size
    if not (tensor.shape and weights > 0 and weights % block_weights == 0 and is_whole):
        raise InputError(f"The weights in {tensor.path.name} are damaged or cut off. Download the file again.")


def split_rows(tensor: Tensor, rows: int) -> tuple[Tensor, Tensor]:
    require_readable(tensor)
    block_weights, block_bytes = GGML_QUANT_SIZES[GGMLQuantizationType(tensor.ggml_type)]
    all_rows, *rest = tensor.shape
    upper_bytes = rows * math.prod(rest) // block_weights * block_bytes
    upper = replace(tensor, shape=(rows, *rest))
    lower = replace(tensor, shape=(all_rows - rows, *rest), start=tensor.start + upper_bytes)
    return upper, lower


def read_pieces(tensor: Tensor) -> Iterator[np.ndarray]:
    """Yield a tensor's values as flat fp32 arrays of a few megabytes each."""
    kind = GGMLQuantizationType(tensor.ggml_type)
    block_weights, block_bytes = GGML_QUANT_SIZES[kind]
    weights = math.prod(tensor.shape)
    with tensor.path.open("rb") as file:
        file.seek(tensor.start)
        for done in range(0, weights, _PIECE_WEIGHTS):
            blocks = min(_PIECE_WEIGHTS, weights - done) // block_weights
            yield dequantize(np.frombuffer(file.read(blocks * block_bytes), np.uint8), kind)


def read_tensor(tensor: Tensor) -> np.ndarray:
    require_readable(tensor)
    return np.concatenate(list(read_pieces(tensor))).reshape(tensor.shape)
