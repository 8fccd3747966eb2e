"""Linear layers in 8 and 4 bits, on torch's own CPU kernels.

Each class has two halves. `rounded` turns weights into plain tensors, which is slow and can be kept on disk. The
constructor hands those tensors to the kernel.
"""

import math
import warnings
from functools import cache

import torch
from torch import nn

Rounded = dict[str, torch.Tensor]

# Without VNNI, FBGEMM adds two products in 16 bits. 255 * 64 * 2 is the most that cannot overflow there.
_LARGEST_INT8 = 64
_MIXED_INPUTS = 64
_INT4_GROUP = 32  # as in GGUF's Q4_0 and Q4_K, so that weights from those files round with little further loss
_ROUNDED_WEIGHTS = 2**18  # weights rounded at a time, few enough to stay in a core's cache
_TINY = 1e-30

warnings.filterwarnings("ignore", r".*quantized tensor creation functions.*deprecated", UserWarning)


def has_fbgemm() -> bool:
    """Whether FBGEMM, torch's library of matrix kernels for x86 CPUs, can be used. It needs AVX2."""
    has_avx2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    # FBGEMM takes its weights as quantised tensors, which torch has deprecated and may remove.
    has_operators = hasattr(torch, "_make_per_channel_quantized_tensor") and hasattr(torch.ops.quantized, "linear")
    return has_avx2 and has_operators and torch.backends.quantized.engine in ("x86", "fbgemm")


class QuantisedLinear(nn.Module):
    def __init__(self, in_features: int, out_features: int, rounded: Rounded, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.in_features = in_features
        self.out_features = out_features
        self._bias = None if bias is None else bias.float()
        # The kernel keeps the weights where torch cannot list them, so this meta tensor counts them in the model's
        # size.
        size = sum(tensor.nbytes for tensor in rounded.values())
        self.stand_in = nn.Buffer(torch.empty(size, dtype=torch.uint8, device="meta"), persistent=False)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = self._product(inputs)
        if self._bias is not None:
            outputs = outputs + self._bias
        return outputs if outputs.dtype == inputs.dtype else outputs.to(inputs.dtype)

    def _product(self, inputs: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def expanded(self) -> torch.Tensor:
        """The weights in fp32, recovered by multiplying by the identity matrix, since no kernel unpacks them."""
        return self._product(torch.eye(self.in_features)).float().T


class Int8Linear(QuantisedLinear):
    """A linear layer with int8 weights. FBGEMM rounds the inputs to 8 bits too.

    A few of a model's inputs are hundreds of times the rest, which would then all round to zero. So the same Hadamard
    rotation is first applied to inputs and weights. It keeps their product, and spreads each outlier over many values.
    """

    def __init__(self, in_features: int, out_features: int, rounded: Rounded, bias: torch.Tensor | None) -> None:
        super().__init__(in_features, out_features, rounded, bias)
        self._rotation = _rotation(in_features)
        self._packed = None
        if has_fbgemm():
            zeros = torch.zeros(out_features, dtype=torch.long)
            weight = torch._make_per_channel_quantized_tensor(rounded["integers"], rounded["scales"], zeros, 0)
            self._packed = torch.ops.quantized.linear_prepack(weight, None)
        else:
            self._integers = rounded["integers"].clone()  # the kernel needs an alignment that a file does not give
            self._scales = rounded["scales"].bfloat16()

    @staticmethod
    def rounded(weight: torch.Tensor) -> Rounded:
        integers = torch.empty(weight.shape, dtype=torch.int8)
        scales = torch.empty(len(weight))
        rotation = _rotation(weight.shape[1])
        for rows in _pieces(weight):
            rotated = _rotated(weight[rows].float(), rotation)
            # Round the scale to bf16 before dividing by it, since the fallback kernel takes its scales in bf16.
            scales[rows] = (rotated.abs().amax(1).clamp_(min=_TINY) / _LARGEST_INT8).bfloat16()
            integers[rows] = rotated.div_(scales[rows, None]).round_()
        return {"integers": integers, "scales": scales}

    def _product(self, inputs: torch.Tensor) -> torch.Tensor:
        rotated = _rotated(inputs if inputs.dtype == torch.float32 else inputs.float(), self._rotation)
        if self._packed is None:
            outputs = torch._weight_int8pack_mm(_as_bf16_rows(rotated), self._integers, self._scales)
            return outputs.view(*inputs.shape[:-1], self.out_features)
        if rotated.numel() == self.in_features:
            return _fbgemm_product(rotated, self._packed)
        # The kernel quantises all input rows with one scale, so normalise each row first, and undo that afterwards.
        sizes = rotated.abs().amax(-1, keepdim=True).clamp_(min=_TINY)
        return _fbgemm_product(rotated.div_(sizes), self._packed).mul_(sizes)


class Int4Linear(QuantisedLinear):
    """A linear layer with int4 weights, each `middle + scale * (integer - 8)` within its group. Inputs are bf16."""

    def __init__(self, in_features: int, out_features: int, rounded: Rounded, bias: torch.Tensor | None) -> None:
        super().__init__(in_features, out_features, rounded, bias)
        self._integers = rounded["integers"]
        self._groups = rounded["groups"]

    @staticmethod
    def rounded(weight: torch.Tensor) -> Rounded:
        """Quantise and pack the weights. The packed layout depends on the CPU's instruction set."""
        outputs, inputs = weight.shape
        integers = torch.empty(outputs, inputs // 2, dtype=torch.uint8)
        groups = torch.empty(inputs // _INT4_GROUP, outputs, 2, dtype=torch.bfloat16)
        for rows in _pieces(weight):
            grouped = weight[rows].float().unflatten(1, (-1, _INT4_GROUP))
            scales, middles = _best_grid(grouped)
            nearest = _nearest(grouped, scales, middles).add_(8).flatten(1).int()
            integers[rows] = torch._convert_weight_to_int4pack_for_cpu(nearest, 1)
            groups[:, rows] = torch.cat([scales, middles], dim=2).transpose(0, 1)
        return {"integers": integers, "groups": groups}

    def _product(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = torch._weight_int4pack_mm_for_cpu(_as_bf16_rows(inputs), self._integers, _INT4_GROUP, self._groups)
        return outputs.view(*inputs.shape[:-1], self.out_features)


def _fbgemm_product(inputs: torch.Tensor, packed: object) -> torch.Tensor:
    if inputs.ndim == 1:
        return _fbgemm_product(inputs[None], packed)[0]
    outputs: torch.Tensor = torch.ops.quantized.linear_dynamic(inputs, packed)
    return outputs


def _as_bf16_rows(inputs: torch.Tensor) -> torch.Tensor:
    """The inputs as a contiguous bf16 matrix. With other types, the kernels run without vector instructions."""
    return inputs.reshape(-1, inputs.shape[-1]).bfloat16().contiguous()


def _pieces(weight: torch.Tensor) -> list[slice]:
    """Slices of rows to round at a time. Each is a multiple of 64, since the int4 kernel interleaves up to 64 rows."""
    size = max(_ROUNDED_WEIGHTS // weight.shape[1] // 64, 1) * 64
    return [slice(first, first + size) for first in range(0, len(weight), size)]


def _rotation(inputs: int) -> torch.Tensor:
    return _hadamard(math.gcd(inputs, _MIXED_INPUTS))


@cache
@torch.inference_mode(False)
def _hadamard(size: int) -> torch.Tensor:
    """An orthonormal Hadamard matrix, with pseudo-random signs on its rows.

    Without those signs, inputs that are all alike would be summed into one outlier.
    """
    matrix = torch.ones(1, 1, dtype=torch.float32)
    while len(matrix) < size:
        matrix = torch.cat([torch.cat([matrix, matrix], dim=1), torch.cat([matrix, -matrix], dim=1)])
    squares = {number * number % 257 for number in range(1, 257)}  # a fixed pattern that looks random
    signs = torch.tensor([[1 if row + 1 in squares else -1] for row in range(size)])
    return matrix * signs / math.sqrt(size)


def _rotated(rows: torch.Tensor, rotation: torch.Tensor) -> torch.Tensor:
    return torch.mm(rows.reshape(-1, rotation.shape[0]), rotation).view(rows.shape)


def _best_grid(groups: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each group's scale and middle: first from its extremes, then by least squares from the integers so found."""
    lowest = groups.amin(2, keepdim=True)
    scales = (groups.amax(2, keepdim=True) - lowest) / 15
    integers = _nearest(groups, scales, lowest + 8 * scales)
    mean_integer = integers.mean(2, keepdim=True)
    integers -= mean_integer
    scales = (integers * groups).sum(2, keepdim=True) / integers.square().sum(2, keepdim=True).clamp_(min=1)
    middles = groups.mean(2, keepdim=True) - scales * mean_integer
    return scales.bfloat16().float(), middles.bfloat16().float()


def _nearest(groups: torch.Tensor, scales: torch.Tensor, middles: torch.Tensor) -> torch.Tensor:
    return (groups - middles).div_(scales.clamp(min=_TINY)).round_().clamp_(-8, 7)
