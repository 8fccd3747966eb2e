"""A program that was written against release 0.1.0 keeps working. record.py made the expected values by running it."""

import shlex

import pytest

from tests.compat import commands, library
from tests.compat.comparing import assert_kept, recorded
from tests.compat.routes import observe_routes
from tests.support.cases import ROOT


@pytest.mark.parametrize("name", recorded("signatures"))
def test_a_function_takes_its_arguments_and_needs_no_more(name):
    assert_kept(recorded("signatures")[name], library.signature_of(name))


@pytest.mark.parametrize("call", recorded("calls"))
def test_a_call_gives_what_it_gave(call):
    assert_kept(recorded("calls")[call], library.result_of(call))


@pytest.mark.parametrize("command", recorded("flags"))
def test_a_command_has_its_flags_with_their_choices_defaults_and_variables(command):
    old, new = recorded("flags")[command], commands.flags_of(command, ROOT)
    assert_kept(old, new)
    assert [flag for flag in new.keys() - old.keys() if new[flag]["required"]] == []


def test_the_recorded_lines_use_every_flag():
    """routes.py gives the page its flags. `--version` would download a release, so only --help vouches for it."""
    lines, flags = recorded("commands"), recorded("flags")
    unused = {
        command: set(flags[command]).difference(
            ["--help"], *(shlex.split(line) for line in lines if line.startswith(command))
        )
        for command in filter(None, flags)
    }
    assert {command: left for command, left in unused.items() if left} == {"engines install": {"--version"}}


def assert_lines_kept(group, model=None, python=""):
    with commands.workplace(model):
        outcomes = {line: commands.outcome_of(line.replace("PYTHON", python), keep) for line, keep in group.items()}
    assert_kept({line: recorded("commands")[line] for line in group}, outcomes)


def test_the_commands_that_read_give_what_they_gave():
    assert_lines_kept(commands.READING)


def test_the_commands_that_run_a_model_or_an_engine_give_what_they_gave(model):
    assert_lines_kept(commands.RUNNING, model)


@pytest.mark.engines
def test_the_commands_that_add_engines_give_what_they_gave():
    python = commands.installed_python() or pytest.skip("Run `reasoning-playground engines install sglang` first.")
    assert_lines_kept(commands.INSTALLING, python=python)


def test_the_api_routes_take_and_give_what_they_did(model):
    assert_kept(recorded("routes"), observe_routes(ROOT, model))
