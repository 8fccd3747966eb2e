"""What keeps the source easy to build on. `lint-imports` checks the layers."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp

from tests.support.cases import ROOT


def test_no_files_import_each_other_in_a_cycle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("playground", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # its CycleError lists the files
    assert order.index("playground.trace.record") < order.index("playground.api")


def test_a_program_that_only_parses_loads_no_rules_and_no_viewer():
    code = "import sys; from playground import parse; parse('a', 'qwen3'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "playground.api" in loaded
    assert {"playground.analysis", "playground.view", "playground.model_api", "filelock"}.isdisjoint(loaded)


def test_importing_the_library_loads_nothing_heavy():
    code = "import sys; from playground import *; parse('a', 'qwen3'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "playground.api" in loaded
    assert {"torch", "gradio", "transformers", "tokenizers", "huggingface_hub", "httpx", "typer"}.isdisjoint(loaded)
