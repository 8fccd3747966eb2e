"""A chat program's screen, such as `ollama run` or `llama-cli`. What it shows is a reply that was already split.

So a marker or a call on the screen is one that a parser missed, where the same text alone could be sound raw output.
"""

import re

from playground.sources.failures.search import error_in
from playground.sources.paste.scan import Found
from playground.sources.paste.syntax import TERMINAL_COLOUR
from playground.sources.protocols.update import Excerpt, Fields
from playground.sources.suggest import shows_models_syntax

_OLLAMA_RUN = re.compile(
    r"(?P<shell>[^\n`]{0,200}[$#%>❯|] ?)?ollama(?:\.exe)? run (?P<arguments>[^\n`]{1,2000})\n"
    r"(?(shell)|(?=\s*(?:>>> |Thinking\.\.\.)))"  # an answer may begin with the command too
)
_MODEL = re.compile(r"(?<!\S)(?!-|true |false )\S+")
_THINKING_OFF = re.compile(r"--think=false|^>>> /set nothink", re.MULTILINE)
# The user's turn, which goes on over lines that begin with dots.
_OLLAMA_TURN = re.compile(r"^>>> .*\n?(?:\.\.\. .*\n?)*", re.MULTILINE)
_LLAMA_TURN = re.compile(r"^> .*\n?", re.MULTILINE)
_SIGN_OF_OLLAMA = re.compile(r"^(?:>>> (?:Send a message|/set |/bye)|\.\.\.done thinking\.$)", re.MULTILINE)
_SIGN_OF_LLAMA = re.compile(r"^\[ Prompt: [\d.,]+ t/s", re.MULTILINE)
_AFTER_THE_REPLY = re.compile(rf"^total duration: |{_SIGN_OF_LLAMA.pattern}", re.MULTILINE)
_THOUGHT = re.compile(
    r"(?:Thinking\.\.\.|\[Start thinking\])\s(?P<thought>.*?)(?:(?P<closer>\.\.\.done thinking\.|\[End thinking\])|\Z)",
    re.DOTALL,
)
_AGENTS_BULLET = re.compile(r"^[⏺●✦] ", re.MULTILINE)  # coding agents put one before each thing that the model says


def records_on_screen(text: str) -> list[Found]:
    """Returns the last reply on a chat's screen, preceded by a request if thinking was turned off. Otherwise []."""
    records = _records(TERMINAL_COLOUR.sub("", text))
    return [Found(1, record) for record in records] if records and not error_in(text) else []


def _records(text: str) -> list[Fields]:
    command = _OLLAMA_RUN.match(text.lstrip())
    is_llama = _SIGN_OF_LLAMA.search(text)
    is_ollama = not is_llama and (command or _SIGN_OF_OLLAMA.search(text))
    if is_ollama:
        below = text.lstrip()[command.end() :] if command else text
        reply = _last_reply(below, _OLLAMA_TURN)
    elif is_llama:
        reply = _last_reply(text, _LLAMA_TURN)
    else:
        reply = _agents_reply(text)
    if not reply or "```" in text.partition(reply)[0] or reply.startswith("Error: "):
        return []
    if not is_ollama:
        return [_message(reply)]
    named = _MODEL.search(command["arguments"]) if command else None
    model = named[0] if named else ""
    response = {"model": model, "message": _message(reply), "done_reason": None}
    request = {"model": model, "messages": [], "think": False}
    return [request, response] if _THINKING_OFF.search(text) else [response]


def _last_reply(text: str, user_turn: re.Pattern[str]) -> str:
    replies = (_AFTER_THE_REPLY.split(part, maxsplit=1)[0].strip() for part in reversed(user_turn.split(text)))
    return next((reply for reply in replies if reply and not reply.startswith("Set '")), "")


def _agents_reply(text: str) -> str:
    """Returns the first of a coding agent's bullets that holds raw model syntax, if the text begins with a bullet."""
    if not _AGENTS_BULLET.match(text.lstrip()):
        return ""
    return next((part.strip() for part in _AGENTS_BULLET.split(text.lstrip()) if shows_models_syntax(part)), "")


def _message(reply: str) -> Excerpt:
    """Splits a reply into its thought and its answer. With no answer after a thought, `content` is left unseen."""
    thought = _THOUGHT.match(reply)
    if thought is None:
        return Excerpt(role="assistant", thinking="", content=reply)
    message = Excerpt(role="assistant", thinking=thought["thought"].strip())
    if answer := reply[thought.end() :].strip():
        message["content"] = answer
    return message
