"""The ways in which data is printed, logged, trimmed and surrounded before someone pastes it. All are constructed."""

import json
import pprint
import re
import textwrap


def as_objects(value):
    """As a client's classes print."""
    if isinstance(value, dict):
        return f"Part({', '.join(f'{key}={as_objects(field)}' for key, field in value.items())})" if value else "{}"
    return f"[{', '.join(map(as_objects, value))}]" if isinstance(value, list) else repr(value)


def as_javascript(value):
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key}: {as_javascript(field)}' for key, field in value.items())} }}"
    if isinstance(value, list):
        return f"[ {', '.join(map(as_javascript, value))} ]"
    return repr(value) if isinstance(value, str) else json.dumps(value)


# From one record to its text.
PRINTERS = {
    "json": json.dumps,
    "compact": lambda value: json.dumps(value, separators=(",", ":"), ensure_ascii=False),
    "indented": lambda value: json.dumps(value, indent=2),
    "repr": repr,
    "pprint": lambda value: pprint.pformat(value, width=50, sort_dicts=False),
    "objects": as_objects,
    "javascript": as_javascript,
    "bytes": lambda value: repr(json.dumps(value).encode()),
    "string in a string": lambda value: json.dumps(json.dumps(value)),
    "structured log": lambda value: json.dumps({"level": "debug", "fields": {"got": value}}),
}

# From a record's text to the same with keys that do not matter left out.
_UNIMPORTANT = r"""["']?\b(?:created|created_at|object|signature|sequence_number)["']?(?:: ?|=)(?:\d+|(["']).*?\1)"""
ELISIONS = {
    "none": lambda text: text,
    "dots": lambda text: re.sub(_UNIMPORTANT, "...", text),
    "an ellipsis": lambda text: re.sub(_UNIMPORTANT, "…", text),
}

# From a record's text to its lines in a log.
PREFIXES = {
    "none": lambda text: text,
    "event": lambda text: textwrap.indent(text, "data: ") + "\n",
    "label": lambda text: f"chunk={text}",
    "logger": lambda text: f"2026-01-12 09:30:00,104 - app.llm - DEBUG - Model 'q' returned: {text}",
    "vLLM": lambda text: textwrap.indent(text, "(APIServer pid=7) INFO 01-12 09:30:00 [log.py:4] "),
    "compose": lambda text: textwrap.indent(text, "api-1  | "),
    "colour": lambda text: f"\x1b[32m09:30:00\x1b[0m | got {text}",
}

# From all of the records to the paste.
SURROUNDINGS = {
    "none": lambda text: text,
    "issue": lambda text: f"### Bug\nIt's wrong, and I don't see why:\n\n```json\n{text}\n```\n\nAny idea?",
    "no fence": lambda text: f"模型的输出不对，返回如下：\n{text}\n版本是最新的。",
    "quote": lambda text: "Ann wrote:\n" + textwrap.indent(text, "> "),
    "details": lambda text: f"<details><summary>Log</summary>\n\n{textwrap.indent(text, '    ')}\n</details>",
    "shell": lambda text: f"$ python ask.py\n{text}\n$ ".replace("\n", "\r\n"),
    "curl -v": lambda text: (
        "$ curl -v localhost:8000/v1 -d @body.json\n*   Trying 127.0.0.1:8000...\n> POST /v1 HTTP/1.1\n>\n"
        f"}} [90 bytes data]\n< HTTP/1.1 200 OK\n<\n{{ [5 bytes data]\n{text}\n* Connection #0 to host left intact"
    ),
}
