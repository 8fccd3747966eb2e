import pytest
import torch

from playground.generation.runtime import Runtime
from tests.support.random_models import save_random_model


@pytest.fixture(scope="session", autouse=True)
def _needs_cuda():
    if not torch.cuda.is_available():
        pytest.skip("needs CUDA")


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """About 100 MB in bf16: large enough that the allocator's rounding does not matter."""
    shape = {"hidden_size": 1024, "intermediate_size": 3072, "num_attention_heads": 8, "num_key_value_heads": 4}
    return save_random_model(tmp_path_factory.mktemp("model"), "qwen3", vocab_size=512, num_hidden_layers=4, **shape)


@pytest.fixture
def runtime():
    runtime = Runtime()
    yield runtime
    if runtime.pool.loaded:
        runtime.pool.loaded.free()
