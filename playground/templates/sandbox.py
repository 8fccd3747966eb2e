"""Templates are strangers' code. Each runs in Jinja's sandbox, in a process with limits on its time and memory."""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playground import limits
from playground.errors import InputError
from playground.parsing.format import Switch
from playground.wording import printable

ChatMessage = Mapping[str, Any]

STAND_IN_EOS = "</s>"
_SCRIPT = Path(__file__).with_name("sandbox_worker.py")
# What Python needs to start, and the time zone. Tokens and keys in the environment stay out of the process.
_PASSED_ON = ("SYSTEMROOT", "LD_LIBRARY_PATH", "PYTHONHOME", "TZ")
_LIMITS = {
    "time": f"ran for more than {limits.TEMPLATE_SECONDS} s",
    "memory": f"took more than {limits.TEMPLATE_MEMORY_BYTES // limits.MIB} MiB of memory",
    "characters": f"wrote more than {limits.RENDERED_CHARACTERS:,} characters",
}
_QUOTED_CHARACTERS = 240


class TemplateRaised(InputError):
    """A template raised on one conversation."""

    def __init__(self, said: str, line: int | None = None, on_purpose: bool = False) -> None:
        super().__init__(said, line, on_purpose)
        self.said = printable(" ".join(said.split()))[:_QUOTED_CHARACTERS].rstrip(".")
        self.line = line
        self.on_purpose = on_purpose  # it called `raise_exception`

    def __str__(self) -> str:
        return self.said if self.line is None else f"{self.said} (line {self.line})"


class TemplateStopped(InputError):
    """A template went past a limit, and should not be run again."""


@dataclass(frozen=True)
class Chat:
    """All that a template is given."""

    messages: Sequence[ChatMessage]
    tools: Sequence[Mapping[str, Any]] | None = None
    keywords: Mapping[str, Any] = field(default_factory=dict)
    generation_prompt: bool = True
    time: float | None = None  # the time that `strftime_now` gives; by default, the present


@dataclass(frozen=True)
class TemplateWords:
    """The names and strings in a template's source. They are only hints of what to try rendering."""

    variables: Sequence[str] = ()
    attributes: Sequence[str] = ()
    literals: Sequence[str] = ()
    compared: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the strings that a variable is tested against


class ChatTemplate(ABC):
    """Turns a conversation into a prompt: Jinja that we run, or a server that is asked to."""

    name: str
    text: str = ""  # its Jinja, where that is at hand
    how_to_replace = (
        "Mend a copy, and serve it with `--chat-template` in vLLM and SGLang, or `--chat-template-file` in llama.cpp."
    )

    @abstractmethod
    def render(self, chat: Chat) -> str:
        """Raises `TemplateRaised` or `TemplateStopped`."""

    @abstractmethod
    def words(self) -> TemplateWords: ...

    @property
    def end_of_turn(self) -> tuple[str, ...]:
        """The tokens at which its model is known to stop."""
        return ()

    @property
    def known_switch(self) -> Switch | None:
        """A server's own thinking switch, which could not be found from the template's source."""
        return None


@dataclass(frozen=True)
class JinjaTemplate(ChatTemplate):
    text: str = ""
    name: str = "the template"
    # Stand-ins for a template that comes with no tokenizer. Many templates concatenate these, so they must be set.
    special_tokens: tuple[tuple[str, str], ...] = (("bos_token", "<s>"), ("eos_token", STAND_IN_EOS))
    text_for_tools: str | None = None  # some models have a second template, for requests with tools

    def render(self, chat: Chat) -> str:
        variables = {
            **dict(self.special_tokens),
            **chat.keywords,
            "messages": chat.messages,
            "tools": chat.tools,
            "documents": None,
            "add_generation_prompt": chat.generation_prompt,
        }
        text = self.text_for_tools if chat.tools and self.text_for_tools else self.text
        job = {"variables": variables, "time": chat.time or time.time(), "characters": limits.RENDERED_CHARACTERS}
        return str(self._ask(text, job)["text"])

    @property
    def end_of_turn(self) -> tuple[str, ...]:
        return tuple(text for name, text in self.special_tokens if name == "eos_token")

    def words(self) -> TemplateWords:
        listed = self._ask(self.text + (self.text_for_tools or ""), {})
        compared = listed.pop("compared")
        return TemplateWords(**{kind: list(dict.fromkeys(words)) for kind, words in listed.items()}, compared=compared)

    def _ask(self, text: str, job: dict[str, Any]) -> dict[str, Any]:
        if len(text) > limits.TEMPLATE_CHARACTERS:
            limit = f"{limits.TEMPLATE_CHARACTERS:,} characters"
            raise TemplateStopped(f"The template is longer than the limit of {limit}.")
        reply = _sandbox.ask(job | {"template": text, "seconds": limits.TEMPLATE_SECONDS})
        if "limit" in reply:
            raise TemplateStopped(f"The template {_LIMITS[reply['limit']]}, and was stopped.")
        if "error" in reply:
            raise TemplateRaised(reply["error"], reply["line"], reply["on_purpose"])
        return reply


class _Sandbox:
    """The worker process, which runs one job at a time. It starts on first use, and again if it has died."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    def ask(self, job: dict[str, Any]) -> dict[str, Any]:
        request = json.dumps(job, default=str).encode() + b"\n"
        with self._lock:
            if self._child is None or self._child.poll() is not None:
                self.stop()
                self._child = _start()
            reply = b""
            try:
                reply = _exchange(self._child, request)
            finally:
                if not reply.endswith(b"\n"):  # after an interrupt too, a late reply must not answer the next job
                    self.stop()
        return dict(json.loads(reply)) if reply.endswith(b"\n") else {"limit": "time"}

    def stop(self) -> None:
        child = self._child
        self._child = None
        if child:
            child.kill()
            with suppress(OSError):
                child.communicate()


def _start() -> "subprocess.Popen[bytes]":
    environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    command = [sys.executable, str(_SCRIPT), str(limits.TEMPLATE_MEMORY_BYTES)]
    # Its own session keeps the terminal's Ctrl-C from it. It exits when its input closes.
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
    )


def _exchange(child: "subprocess.Popen[bytes]", request: bytes) -> bytes:
    """Sends a job and returns the reply, or b"" if the worker died.

    The worker limits its own CPU time, which a busy machine does not use up. The timer here is a second guard.
    """
    assert child.stdin and child.stdout
    watchdog = threading.Timer(limits.TEMPLATE_WAIT_SECONDS, child.kill)
    watchdog.start()
    try:
        child.stdin.write(request)
        child.stdin.flush()
        return child.stdout.readline()
    except OSError:
        return b""
    finally:
        watchdog.cancel()


_sandbox = _Sandbox()
atexit.register(_sandbox.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_sandbox.forget)  # a forked process must not share the worker's pipes
