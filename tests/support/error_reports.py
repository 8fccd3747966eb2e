"""Constructed reports of errors: each message, and the ways in which one reaches us."""

import json
import textwrap
from pathlib import Path

import tomli

MESSAGES = tomli.loads((Path(__file__).parents[1] / "cases" / "errors.toml").read_text(encoding="utf-8"))


def body(message):
    return {"error": {"message": message, "type": "invalid_request_error", "code": 400}}


def traceback(message):
    frames = "".join(f'  File "/srv/agent/step{n}.py", line {n + 7}, in run\n    return go(turn)\n' for n in range(30))
    return f"Traceback (most recent call last):\n{frames}ValueError: {message}"


def from_client(message):
    return f"openai.BadRequestError: Error code: 400 - {body(message)!r}"


def prefixed(prefix, text):
    return "\n".join(prefix + line for line in text.split("\n"))


def wrapped(text):
    return "\n".join(textwrap.fill(line, 48) for line in text.split("\n"))


def through_a_gateway(message):
    inner = json.dumps(body(json.dumps(body(message))))
    return json.dumps({"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": inner}}})


def as_go_escapes(message):
    return json.dumps(body(message)).replace("<", "\\u003c").replace(">", "\\u003e").replace("'", "\\u0027")


VLLM = "(APIServer pid=7) ERROR 03-02 10:15:01 [serving.py:88] "
INFO = "(APIServer pid=7) INFO 03-02 10:15:00 [loggers.py:12] Running: 1 reqs\n"
WRAPPERS = {
    "body": lambda message: json.dumps(body(message)),
    "indented body": lambda message: json.dumps(body(message), indent=2),
    "body from Go": as_go_escapes,
    "event": lambda message: f"event: error\ndata: {json.dumps({'type': 'error', **body(message)})}\n\n",
    "gateway": through_a_gateway,
    "curl": lambda message: f"$ curl localhost:8000/v1/chat/completions -d @turn.json\n{json.dumps(body(message))}",
    "client": from_client,
    "traceback": traceback,
    "JavaScript": lambda message: f"AI_APICallError: {message}\n    at post (/app/node_modules/ai/index.js:12:9)",
    "label": lambda message: f"Error: {message}",
    "log": lambda message: INFO * 40 + prefixed(VLLM, traceback(message)) + "\n" + INFO * 40,
    "wrapped log": lambda message: prefixed("api-1  | " + VLLM, wrapped(message)),
    "Go log": lambda message: f"time=2026-03-02T10:15:01Z level=ERROR source=routes.go:9 error={json.dumps(message)}",
    "colours": lambda message: f"\x1b[1;31m{VLLM}\x1b[0m{message}",
    "narrow terminal": lambda message: "\n".join(textwrap.wrap(from_client(message), 60, break_on_hyphens=False)),
    "block quote": lambda message: "The second turn fails.\n\n" + prefixed("> ", traceback(message)),
    "English": lambda message: f"With tools on I get this:\n\n```\n{traceback(message)}\n```\n\nHow to fix it?",
    "Chinese": lambda message: f"第二轮调用工具时失败：{from_client(message)}\n\n版本是最新的。",
    "Finnish": lambda message: f"Toinen kutsu kaatuu aina.\n```text\n{from_client(message)}\n```\nKiitos avusta.",
}

ROLES = MESSAGES["template-role-order"][0]
DIVISION = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nZeroDivisionError: division by zero'
# A model's healthy words, which speak of an error, quote one, or only sound like one.
HEALTHY = [
    f"<think>\n{from_client(ROLES)}\nSo two user turns are adjacent.\n</think>\nJoin the two messages.",
    f"They pasted this:\n{traceback(ROLES)}\nTwo user turns are adjacent.\n</think>\n\nJoin the two messages.",
    f"Okay, the user is getting {from_client(ROLES)} and says I get it on every turn.",
    f'The error "{ROLES}" comes from the chat template.',
    f"`{ROLES}` comes from the chat template.",
    f"You will see this if two user messages are adjacent:\n\n```\n{from_client(ROLES)}\n```",
    f"The last line matters:\n\n```\njinja2.exceptions.TemplateError: {ROLES}\n```\n\nTo fix it, join them.",
    f"日志里的\n```\n{from_client(ROLES)}\n```\n意味着有两条相邻的用户消息。",
    f'Der Fehler "{ROLES}" kommt aus der Vorlage.',
    f"Virhe `{ROLES}` tulee mallipohjasta.",
    f'```python\nif roles[0] == roles[1]:\n    raise ValueError("{ROLES}")\n```',
    f'```python\ntry:\n    ask()\nexcept APIError as error:\n    if "{ROLES}" in str(error):\n        join()\n```',
    '```python\ndef divide(a, b):\n    """\n    Raises:\n        ValueError: if the model is missing\n    """\n```',
    f"Running it prints:\n\n```\n{DIVISION}\n```",
    "TypeError: 'NoneType' object is not iterable means that a function returned None.",
    "ValueError: invalid literal for int()\n\nPython raises it for text that is no number. Strip the text first.",
    "Two errors are likely:\n\n- **KeyError**: the model has no such key\n- **IndexError**: the list is empty",
    "1. Read the file.\n2. Check it.\n\nError: the model's second step divides by zero, so the proof fails.",
    "The standard error: 0.03, for this model.",
    "Mean squared error: 0.25",
    "No, Gemma 3 does not support tools.",
    "Sorry, your input is too long.",
    "In chess the players' roles must alternate, so White moves next.",
    "Failed to parse input at pos 31 is what llama.cpp says, and it means that a call was cut short.",
    '{"error": "The date is missing."}',
    '{"status": "ok", "error": null}',
    '{"rows": [{"id": 7, "error": {"message": "No such port."}}]}',
    'A missing port gives:\n\n```json\n{"error": {"code": 404, "message": "No such port."}}\n```',
    "404: that is the sum.",
    "10:15:00 Leave Oban\n11:05:00 Arrive at Craignure",
    "No, `gemma3` does not support tools.",
    "Invalid arguments rarely persuade: check each premise.",
    "Sorry, I could not parse `tool_args`, so I left it out.",
    "The field `reasoning_effort` takes low, medium or high.",
    "ERROR is the highest of the usual levels, above WARNING.",
]
# Errors that no signature knows, with the words that must be quoted.
UNKNOWN = [
    (DIVISION, "ZeroDivisionError: division by zero"),
    (f"Se kaatuu heti.\n\n{DIVISION}", "ZeroDivisionError: division by zero"),
    (f"I get this:\n```\n{DIVISION}\n```", "ZeroDivisionError: division by zero"),
    ("KeyError: 'choices'", "KeyError: 'choices'"),
    ("TypeError: Cannot read properties of undefined (reading '0')", "Cannot read properties"),
    ('{"error":"model \'tide\' not found"}', "model 'tide' not found"),
    ('{"detail":"Not Found"}', "Not Found"),
    ('{"object":"error","message":"No room.","type":"BadRequestError","param":null,"code":400}', "No room."),
    ('[{"error": {"code": 503, "message": "Busy.", "status": "UNAVAILABLE"}}]', "Busy."),
    ("Internal Server Error", "Internal Server Error"),
    ("<html>\n<head><title>502 Bad Gateway</title></head>\n</html>", "502 Bad Gateway"),
    ("HTTP/1.1 503 Service Unavailable\nretry-after: 3", "503 Service Unavailable"),
    ("curl: (52) Empty reply from server", "Empty reply from server"),
    ("terminate called after throwing an instance of 'std::out_of_range'\n  what():  vector::at", "vector::at"),
    ("srv    send_error: task id = 7, error: No room.", "No room."),
    ("[2026-03-02 10:15:01 TP0] Scheduler hit an exception: " + DIVISION, "division by zero"),
    ("2026-03-02 10:15:01 [ERROR] The model has crashed.", "The model has crashed."),
    ("2026-03-02 10:15:01,123 - agent.loop - ERROR - No room.", "No room."),
    ("Error: 500 Internal Server Error: llama runner process has terminated", "llama runner process"),
    ("Unsupported parameter: 'top_a' is not supported.", "top_a"),
    ("AttributeError: 'str' object has no attribute 'items'", "no attribute"),  # Jinja puts its quotes elsewhere
    # Python says this anywhere, so without a template's frame it is not laid to one.
    ('TypeError: can only concatenate str (not "list") to str', "can only concatenate"),
]
