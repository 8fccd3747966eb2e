import pytest

from tests.support.tiny_models import tiny_model


@pytest.fixture
def model():
    return tiny_model("qwen3")
