"""What stands in for a model's own operations in a CUDA graph, checked on a CPU."""

import pytest
import torch
from transformers import AutoModelForCausalLM

from playground.models.joining import adjoin_weights
from playground.models.overrides import overriding
from playground.models.runners.fusion import fused_operations
from tests.support.random_models import config_of
from tests.support.static_step import plain_rotate

SHAPE = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
SHAPE |= {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8, "initializer_range": 0.5}


@pytest.mark.parametrize(
    ("model_type", "rotations", "products"),
    [("qwen3", 2, 9), ("qwen2", 2, 9), ("glm4", 0, 9), ("cohere", 0, 9), ("phi3", 2, 9)],
)
@torch.inference_mode()
def test_fused_operations_give_the_models_own_scores(model_type, rotations, products, monkeypatch):
    """Qwen2 has biases, GLM and Cohere rotate neighbouring columns, and Phi joins its own weights."""
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config_of(model_type=model_type, **SHAPE)).eval()
    for name, weight in model.named_parameters():
        if name.endswith("bias"):
            weight.normal_()
    inputs = {"input_ids": torch.tensor([[3], [5]]), "position_ids": torch.tensor([[7], [20]])}
    expected = model(**inputs)

    calls = []
    linear = torch.nn.functional.linear
    monkeypatch.setattr(torch.nn.functional, "linear", lambda *a, **k: calls.append("product") or linear(*a, **k))
    adjoin_weights(model)
    with overriding(fused_operations(model, lambda *tensors: calls.append("rotation") or plain_rotate(*tensors))):
        fused = model(**inputs)
    torch.testing.assert_close(fused.logits, expected.logits, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(fused.past_key_values.layers[1].keys, expected.past_key_values.layers[1].keys)
    assert (calls.count("rotation"), calls.count("product")) == (rotations, products)
