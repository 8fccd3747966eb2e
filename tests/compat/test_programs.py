"""A program that was written against an earlier release keeps working. record.py gave the expected values."""

import shlex

import pytest

from tests.compat import commands, library, served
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
    """routes.py gives the page its flags, and served.py gives `record` its own. Only --help vouches for the rest."""
    lines, flags = recorded("commands"), recorded("flags")
    unused = {
        command: set(flags[command]).difference(
            ["--help"], *(shlex.split(line) for line in lines if line.startswith(command))
        )
        for command in flags.keys() - {"", "record"}
    }
    assert {command: left for command, left in unused.items() if left} == {
        "engines install": {"--version"},  # it would download a release
        "generate": {"--url", "--key"},  # these need a real server, as in tests/engines
        "settle": {"--url", "--key"},
    }


def assert_lines_kept(group, **named):
    assert_kept({line: recorded("commands")[line] for line in group}, commands.outcomes_of(group, **named))


def test_the_commands_that_read_give_what_they_gave():
    assert_lines_kept(commands.READING)


def test_the_commands_that_run_a_model_or_an_engine_give_what_they_gave(model):
    assert_lines_kept(commands.RUNNING, model=model)


def test_the_commands_that_call_a_server_give_what_they_gave():
    with served.scripted_server() as server:
        assert_lines_kept(commands.CALLING, url=server.url)


def test_record_prints_and_logs_what_it_did(tmp_path):
    assert_kept(recorded("recording"), served.recording_by(ROOT, tmp_path / "log.jsonl"))


@pytest.mark.engines
def test_the_commands_that_add_engines_give_what_they_gave():
    python = commands.installed_python() or pytest.skip("Run `reasoning-playground engines install sglang` first.")
    assert_lines_kept(commands.INSTALLING, python=python)


def test_the_api_routes_take_and_give_what_they_did(model):
    assert_kept(recorded("routes"), observe_routes(ROOT, model))
