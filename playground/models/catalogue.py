"""The models on offer. Any other Hub ID or folder loads too, with its parser inferred."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8", "int4", "nf4"]

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
SMALL_MODEL = "Qwen/Qwen3-0.6B"


@dataclass(frozen=True)
class CatalogueEntry:
    id: str
    parser: str
    switch: str | None  # the chat template's keyword for thinking; None where the model always thinks
    size_bytes: int  # of the weights to download, rounded
    quantised: bool = False


@cache
def catalogue() -> list[CatalogueEntry]:
    return [CatalogueEntry(**entry) for entry in json.loads(Path(__file__).with_suffix(".json").read_bytes())]


def catalogue_entry(model: str) -> CatalogueEntry | None:
    """The catalogue's entry for a model, or None. Case is ignored, as it is on the Hub."""
    return next((entry for entry in catalogue() if entry.id.lower() == model.lower()), None)
