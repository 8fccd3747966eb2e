"""The long thought that the page opens on, which SmolLM3 wrote in bf16."""

from playground import read_trace
from playground.trace import Trace
from playground.view.assets import ASSETS


def recorded_thought() -> Trace:
    return read_trace(ASSETS / "examples" / "1-recorded" / "1-page-numbers.json")
