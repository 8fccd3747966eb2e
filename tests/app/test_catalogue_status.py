import pytest

from playground.models.catalogue import catalogue_entry
from playground.models.memory import Hardware
from playground.service import model_status
from playground.service.backend import Backend
from playground.service.model_status import catalogue_status
from playground.service.options import Options
from tests.support.mock_hub import mock_hub

LAPTOP = Hardware("cpu", (12_000_000_000,))


@pytest.mark.parametrize(
    ("model", "precision", "machine", "start"),
    [
        ("Qwen/Qwen3-4B", "auto", LAPTOP, "cpu · Run downloads"),
        ("Qwen/Qwen3-4B", "fp32", LAPTOP, "cpu · does not fit"),
        ("Qwen/Qwen3-14B", "auto", LAPTOP, "cpu · may not fit"),
        ("Qwen/Qwen3-30B-A3B", "auto", LAPTOP, "cpu · does not fit"),
        ("openai/gpt-oss-20b", "auto", Hardware("cpu", (24_000_000_000,)), "cpu · does not fit"),
        ("openai/gpt-oss-20b", "auto", Hardware("cuda", (24_000_000_000,)), "GPU · Run downloads"),
    ],
)
def test_a_catalogue_model_says_whether_it_fits(model, precision, machine, start):
    assert catalogue_status(catalogue_entry(model), precision, machine).startswith(start)


def test_the_status_line_says_so_and_fetches_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(model_status, "hardware", lambda: LAPTOP)
    with mock_hub(tmp_path) as hub:
        status = model_status.model_status(Backend(Options()), "Qwen/Qwen3-30B-A3B", "auto")
    assert "does not fit" in status and hub.requests == []
