"""What it means that a later release keeps what an earlier one gave."""

import json
from pathlib import Path

RELEASE = Path(__file__).parent / "released"
# Sentences and advice for people may be reworded. `vllm` and `sglang` hold the serve commands that `check` advises.
PROSE = {"message", "fix", "error", "place", "detail", "summary", "verdict", "vllm", "sglang"}
ANYTHING = "<anything>"
_ADVICE = "Keep what the release gave. Only if that was wrong, correct it in released/, and say why in the commit."


def recorded(name):
    return json.loads((RELEASE / f"{name}.json").read_bytes())


def losses(old, new, place=""):
    """Each thing that `old` holds and `new` does not. An object may gain keys, and nothing else may change."""
    if old == ANYTHING or (old == [] and isinstance(new, dict) and "by code" in new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from losses(value, new[key], f"{place}/{key}") if key in new else [f"{place}/{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, f"{place}/{number}")
    elif old != new or type(old) is not type(new):
        yield f"{place} was {old!r:.200}, and is {new!r:.200}"


def assert_kept(old, new):
    lost = list(losses(old, new))
    assert not lost, "\n".join([*lost, _ADVICE])


def promised(data):
    """JSON without its prose, and with findings under their codes, so that more may be found."""
    if isinstance(data, dict):
        return {key: shape(value) if key in PROSE else promised(value) for key, value in data.items()}
    if not isinstance(data, list | tuple):
        return data
    if data and all(isinstance(item, dict) and "code" in item for item in data):
        return {"by code": {item["code"]: promised(item) for item in data}}
    return [promised(item) for item in data]


def shape(data):
    """Only the keys and types, where values depend on the machine or on another package's release."""
    if isinstance(data, dict):
        return {key: shape(value) for key, value in data.items()}
    if isinstance(data, list):
        return {"list of": shape(data[0] if data else None)}
    return ANYTHING if data is None else type(data).__name__
