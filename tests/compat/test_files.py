"""Traces, formats and logs that earlier releases saved open whole."""

import json
from pathlib import Path

import pytest

from playground import read_trace
from tests.compat import commands, saved
from tests.compat.comparing import RELEASE, assert_kept, recorded


def contents(path):
    return {key: value for key, value in json.loads(path.read_bytes()).items() if key != "version"}


@pytest.mark.parametrize("name", recorded("traces"))
def test_a_trace_file_reads_as_it_did_and_loses_nothing_when_saved_again(name, tmp_path):
    old, again = RELEASE / "traces" / name, tmp_path / name
    read_trace(old).save(again)
    assert_kept(contents(old), contents(again))
    for path in (old, again):
        assert_kept(recorded("traces")[name], saved.readings_of(path, saved.parsers_in(old)))


@pytest.mark.parametrize("name", recorded("logs"))
def test_a_recorded_log_reads_as_it_did(name):
    assert_kept(recorded("logs")[name], saved.responses_in(RELEASE / "logs" / name))


@pytest.mark.parametrize("name", recorded("formats"))
def test_a_format_file_splits_as_it_did(name):
    assert_kept(recorded("formats")[name], saved.splits_by(RELEASE / "formats" / name))


@pytest.mark.parametrize("name", recorded("formats"))
def test_a_run_carries_every_field_of_its_format_file(name, model):
    path = RELEASE / "formats" / name
    with commands.workplace(model):
        commands.run(f"{commands.ASK} --parser '{path}' --max-new-tokens 1 --out run.json")
        (carried,) = contents(Path("run.json"))["traces"][0]["formats"]
    assert_kept(contents(path), carried | {"kind": "reasoning-playground-format"})
