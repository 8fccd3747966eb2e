"""A small agent with one tool, and a common bug: python agent.py BASE_URL [--mended]"""

import json
import sys
from pathlib import Path

import httpx

request = json.loads(Path(__file__).with_name("weather-request.json").read_text())
while True:
    response = httpx.post(f"{sys.argv[1]}/chat/completions", json=request, timeout=600)
    message = response.json()["choices"][0]["message"]
    if not message.get("tool_calls"):
        break
    if "--mended" not in sys.argv:
        message = {name: message[name] for name in ("role", "content", "tool_calls")}  # the bug
    request["messages"].append(message)
    for call in message["tool_calls"]:
        request["messages"].append({"role": "tool", "tool_call_id": call["id"], "content": "Sunny"})
print(message["content"].strip())
