"""Each call as the viewer shows it: its name and arguments, or its text and the place where it stops decoding."""

import json

from playground.parsing.calls.decode import DecodedCall
from playground.view.patches import Json

# The most that are listed. The rest can be read in the ribbon.
_CALLS = 50
_ARGUMENTS = 200


def call_rows(calls: list[DecodedCall], text: str) -> list[Json]:
    return [_row(decoded, text.startswith(decoded.call.text, decoded.start)) for decoded in calls[:_CALLS]]


def _row(decoded: DecodedCall, is_verbatim: bool) -> Json:
    """The viewer's data for one tool call.

    If the call is not verbatim in the output, as when a server rewrote it, each argument points at the whole call.
    """
    call = decoded.call
    whole = (decoded.start, decoded.end)

    def place(start: int, end: int) -> tuple[int, int]:
        return (decoded.start + start, decoded.start + end) if is_verbatim else whole

    row: Json = {"name": call.name, "at": whole}
    if call.arguments is not None:
        arguments = list(call.arguments.items())
        shown = [
            (key, _spelled(value), isinstance(value, str), place(*decoded.arguments[key]))
            for key, value in arguments[:_ARGUMENTS]
        ]
        return row | {"arguments": shown, "more": len(arguments) - len(shown)}
    if (at := decoded.stops_at) is None:
        return row | {"text": call.text}
    stop = {
        "rest": call.text[at:],
        "why": decoded.why,
        "at": place(min(at, len(call.text) - 1), min(at + 1, len(call.text))),
    }
    return row | {"text": call.text[:at], "stop": stop}


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
