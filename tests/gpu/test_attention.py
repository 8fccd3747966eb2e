import pytest
import torch

from tests.support.attention import (
    assert_each_row_attends_to_its_own_tokens_and_stores_the_new_one,
    assert_rotation_equals_transformers,
)

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "shape",
    [
        (torch.bfloat16, 16, 4, 128, [30_000]),
        (torch.bfloat16, 16, 4, 128, [0, 1, 63, 64, 65, 4097] * 6),
        (torch.float16, 9, 3, 80, [5, 700]),
        (torch.float32, 8, 4, 128, [1, 129, 3000]),
        (torch.bfloat16, 32, 1, 256, [300, 17]),
    ],
)
def test_the_kernels_equal_plain_torch(shape):
    assert_each_row_attends_to_its_own_tokens_and_stores_the_new_one("cuda", *shape)
    assert_rotation_equals_transformers("cuda", *shape)
