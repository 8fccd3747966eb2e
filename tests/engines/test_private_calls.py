"""The private parts of SGLang's chat endpoint that its driver runs. A failure says what to mend after an upgrade."""

import ast
from functools import cache
from pathlib import Path

import pytest

from playground.engines.drivers import sglang_driver

pytestmark = pytest.mark.engines

# How many arguments the driver gives each, by position and with `self`. SGLang itself calls the last.
ARGUMENTS = {
    "_get_reasoning_from_request": 2,
    "_patch_reasoning_skip_special_tokens": 2,
    "_process_tool_calls": 7,
    "_check_for_unstreamed_tool_args": 6,
    "_incomplete_tool_call_indices": None,
}


@cache
def endpoint_of(python):
    [path] = Path(python).parents[1].glob("lib/*/site-packages/sglang/srt/entrypoints/openai/serving_chat.py")
    return [*ast.walk(ast.parse(path.read_bytes()))]


@pytest.mark.parametrize("name", [*sglang_driver._SERVER_RULES, *sglang_driver._CALL_RULES])
def test_sglang_has_the_function_that_the_driver_runs(installed, name):
    nodes = endpoint_of(installed("sglang").python)
    found = [node.args for node in nodes if isinstance(node, ast.FunctionDef) and node.name == name]
    assert found, f"SGLang's serving_chat.py no longer has {name}, which engines/drivers/sglang_driver.py runs."
    most, given = len(found[0].args), ARGUMENTS[name]
    assert given is None or most - len(found[0].defaults) <= given <= most, f"SGLang's {name} takes other arguments."


@pytest.mark.parametrize("name", ["_response_parser_prefix", "_reasoning_detector", "_process_tool_call_id"])
def test_sglang_reads_the_attribute_that_the_driver_sets(installed, name):
    read = {node.attr for node in endpoint_of(installed("sglang").python) if isinstance(node, ast.Attribute)}
    assert name in read, f"engines/drivers/sglang_driver.py sets {name}, which SGLang's endpoint no longer reads."
