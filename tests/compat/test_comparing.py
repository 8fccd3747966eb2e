"""The comparison lets a release add and reword, and nothing else."""

import pytest

from tests.compat.comparing import losses, promised, shape

LOOP = {"code": "loop", "severity": "warning", "message": "It loops."}
OTHER = LOOP | {"code": "other"}


@pytest.mark.parametrize(
    ("keep", "old", "new"),
    [
        (promised, {"a": [{"b": 1}]}, {"a": [{"b": 1, "added": 2}], "added": 3}),
        (promised, [LOOP], [OTHER, LOOP | {"message": "It repeats itself."}]),
        (promised, [], [LOOP]),
        (shape, {"a": 1, "b": None, "c": []}, {"a": 2, "b": "known", "c": [1]}),
    ],
)
def test_an_addition_or_new_wording_is_no_loss(keep, old, new):
    assert list(losses(keep(old), keep(new))) == []


@pytest.mark.parametrize(
    ("keep", "old", "new", "lost"),
    [
        (promised, {"a": [{"b": 1}]}, {"a": [{}]}, "/a/0/b is gone"),
        (promised, {"a": 1}, {"a": 2}, "/a was 1, and is 2"),
        (promised, {"a": 1}, {"a": True}, "/a was 1, and is True"),
        (promised, {"a": None}, {"a": 0}, "/a was None, and is 0"),
        (promised, {"a": []}, {"a": [1]}, "/a was [], and is [1]"),
        (promised, {"a": []}, {"a": {}}, "/a was [], and is {}"),
        (promised, [LOOP], [OTHER], "/by code/loop is gone"),
        (promised, [LOOP], [LOOP | {"severity": "info"}], "/by code/loop/severity was 'warning', and is 'info'"),
        (promised, {"fix": "Do so."}, {"fix": 1}, "/fix was 'str', and is 'int'"),
        (shape, {"a": None}, {}, "/a is gone"),
        (shape, {"a": [1]}, {"a": ["1"]}, "/a/list of was 'int', and is 'str'"),
    ],
)
def test_any_other_change_is_a_loss(keep, old, new, lost):
    assert list(losses(keep(old), keep(new))) == [lost]
