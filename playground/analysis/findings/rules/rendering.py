"""What the chat template made of a request, judged by the prompt that the server really rendered."""

import json
import re
from collections.abc import Iterator
from typing import Any

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import OWN_TEMPLATE
from playground.analysis.findings.rule import PROMPT, rule
from playground.analysis.quoting import code, listed
from playground.parsing.registry import turns
from playground.sources.protocols.message import text_in
from playground.sources.protocols.update import at, items_of

_WORD = re.compile(r"(?<![/\w])\w{3,}")  # not a word such as /no_think, which a template may act on and remove
_SAMPLE_CHARACTERS = 2_000


@rule(PROMPT, needs={"request", "prompt"}, about="chat")
def parts_dropped(seen: Evidence) -> Finding | None:
    """Reports a system message, call or tool result that the request has and the rendered prompt lacks.

    Calls and results count only after the user's last message, since a server may cut old turns to fit its context.
    """
    lost = list(dict.fromkeys(_lost_parts(seen)))
    if not lost:
        return None
    fix = seen.fixes.advise("The chat template drops it, and does not raise.", OWN_TEMPLATE)
    return seen.finding("template-drops", f"The request has {listed(lost)}, which the prompt lacks.", fix, warn=True)


def _lost_parts(seen: Evidence) -> Iterator[str]:
    messages = seen.trace.request.messages
    prompt = seen.trace.prompt.text or ""
    last = max((place for place, message in enumerate(messages) if message.get("role") == "user"), default=None)
    question = "" if last is None else _text_of(messages[last]).strip().partition("\n")[0].strip()
    if last is None or not question or question not in prompt:
        return  # without the question, this may be only part of the prompt
    is_whole = seen.trace.provenance.origin == "server"  # a user may paste a prompt from the question on
    if is_whole and messages[0].get("role") == "system" and _lacks(prompt, _text_of(messages[0])):
        yield "a system message"
    loop = prompt.partition(question)[2]
    for message in messages[last + 1 :]:
        if message.get("role") == "tool" and _lacks(loop, _text_of(message)):
            yield "a tool's result"
        names = [at(call, "function", "name") for call in items_of(message.get("tool_calls"))]
        yield from (f"a call of {code(name)}" for name in names if isinstance(name, str) and name not in loop)


def _text_of(message: dict[str, Any]) -> str:
    return text_in(message.get("content"))[:_SAMPLE_CHARACTERS]


def _lacks(prompt: str, text: str) -> bool:
    """Whether the prompt lacks the text's longest word. A template may trim, quote or escape the text as a whole."""
    word = max(_WORD.findall(text), key=len, default="")
    return word not in prompt and json.dumps(word)[1:-1] not in prompt


@rule(PROMPT, needs={"request", "prompt"}, about="chat")
def no_generation_prompt(seen: Evidence) -> Finding | None:
    request = seen.trace.request
    prompt = (seen.trace.prompt.text or "").rstrip()
    is_asked_for = request.settings.get("add_generation_prompt") is not False
    if not (is_asked_for and request.messages) or request.messages[-1].get("role") == "assistant":
        return None
    end = next((end for end in turns().end_of_turn if prompt.endswith(end)), None)
    if end is None:
        return None
    message = f"The prompt ends at {code(end)}, and does not open the model's turn."
    fix = seen.fixes.advise("The chat template should do so when `add_generation_prompt` is true.", OWN_TEMPLATE)
    return seen.finding("template-drops", message, fix, warn=True)
