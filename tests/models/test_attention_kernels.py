"""What can be known of the Triton kernels with no GPU: their results in its interpreter, and that they compile."""

import os
import subprocess
import sys

import pytest

from tests.support.cases import ROOT

triton = pytest.importorskip("triton", reason="Triton is only for Linux")

INTERPRETED = """
import torch
from playground.models.runners import attention
from tests.support.attention import assert_each_row_attends_to_its_own_tokens_and_stores_the_new_one as check
attention._PROGRAMS = 16  # the interpreter runs them one by one
check("cpu", torch.float32, 4, 2, 128, [0, 1, 63, 64, 65, 700])
check("cpu", torch.float16, 9, 3, 80, [5, 300])
print("equal")
"""
SHARED_MEMORY = 64 * 1024  # of a T4, the smallest GPU that Spaces offers


def test_the_interpreted_kernels_equal_plain_torch():
    environment = os.environ | {"TRITON_INTERPRET": "1"}  # read as Triton is imported
    assert (
        subprocess.check_output([sys.executable, "-c", INTERPRETED], text=True, cwd=ROOT, env=environment) == "equal\n"
    )


@pytest.mark.parametrize(("capability", "kind", "block"), [(75, "fp16", 64), (89, "fp32", 32), (90, "bf16", 64)])
def test_the_kernels_compile_and_fit_in_shared_memory(capability, kind, block):
    from triton.backends.compiler import GPUTarget

    from playground.models.runners import attention

    sizes = {"GROUPS": 4, "GROUP": 4, "WIDTH": 128, "WIDE": 128, "TALL": 16, "BLOCK": block, "MOST_PARTS": 64}
    kinds = {"room": "i32", "parts": "i32", "scale": "fp32", "sums": "*fp32", "log_weights": "*fp32"}
    kinds |= {"lengths": "*i64", "positions": "*i64"} | dict.fromkeys(sizes, "constexpr")
    for kernel in (attention._attend_in_parts, attention._join_parts):
        signature = {name: kinds.get(name, f"*{kind}") for name in kernel.arg_names}
        source = triton.compiler.ASTSource(kernel, signature, {name: sizes[name] for name in sizes.keys() & signature})
        compiled = triton.compile(source, GPUTarget("cuda", capability, 32), {"num_stages": 2})
        assert compiled.asm["cubin"] and compiled.metadata.shared <= SHARED_MEMORY
