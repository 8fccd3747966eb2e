"""What can be known of the Triton kernels with no GPU: their results in its interpreter, and that they compile."""

import os
import subprocess
import sys

import pytest

from playground.models.estimate import FLOAT_TYPES
from tests.support.cases import ROOT

triton = pytest.importorskip("triton", reason="Triton is only for Linux")

INTERPRETED = """
import torch
from playground.models.runners import attention
from tests.support.attention import assert_each_row_attends_to_its_own_tokens_and_stores_the_new_one as check
attention._PROGRAMS = 16  # the interpreter runs them one by one
check("cpu", torch.float32, 4, 2, 128, [0, 1, 63, 64, 65, 700])
check("cpu", torch.float16, 9, 3, 80, [5, 300])
from tests.support.attention import assert_rotation_equals_transformers
assert_rotation_equals_transformers("cpu", torch.float32, 9, 3, 80, [5, 300])
attention._has_tensor_cores = lambda device: True
check("cpu", torch.float16, 9, 3, 80, [5, 300])
print("equal")
"""
SHARED_MEMORY = 64 * 1024  # of a T4, the smallest GPU that Spaces offers


def test_the_interpreted_kernels_equal_plain_torch():
    environment = os.environ | {"TRITON_INTERPRET": "1"}  # read as Triton is imported
    assert (
        subprocess.check_output([sys.executable, "-c", INTERPRETED], text=True, cwd=ROOT, env=environment) == "equal\n"
    )


@pytest.mark.parametrize(("capability", "kind"), [(75, "fp16"), (75, "bf16"), (89, "fp32"), (90, "bf16")])
def test_the_kernels_compile_fit_in_shared_memory_and_spill_no_register(capability, kind, tmp_path):
    from triton.backends.compiler import GPUTarget

    from playground.models.runners import attention, rotary

    sizes = {"GROUPS": 4, "GROUP": 4, "WIDTH": 128, "WIDE": 128, "MOST_PARTS": 64}
    sizes |= attention.tiles_for(4, 128, FLOAT_TYPES[kind], has_tensor_cores=capability >= 80)
    kinds = {"room": "i32", "parts": "i32", "scale": "fp32", "sums": "*fp32", "log_weights": "*fp32"}
    kinds |= {"heads": "i32", "groups": "i32"}
    kinds |= {"lengths": "*i64", "positions": "*i64"} | dict.fromkeys(sizes, "constexpr")
    aligned = {(argument,): [["tt.divisibility", 16]] for argument in range(5)}  # as torch's tensors are
    for kernel in (attention._attend_in_parts, attention._join_parts, rotary._rotate):
        signature = {name: kinds.get(name, f"*{kind}") for name in kernel.arg_names}
        constants = {name: sizes[name] for name in sizes.keys() & signature}
        source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
        compiled = triton.compile(source, GPUTarget("cuda", capability, 32), {"num_stages": 2})
        assert compiled.metadata.shared <= SHARED_MEMORY
        (tmp_path / "kernel.cubin").write_bytes(compiled.asm["cubin"])
        usage = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", tmp_path / "kernel.cubin"]
        assert " STACK:0 " in subprocess.check_output(usage, text=True)
