"""The page's forms, as people fill them in, and the jobs and requests that they ask for."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from playground import limits
from playground.errors import InputError
from playground.generation.job import Job, branch_job, continue_job, next_turn_job, recorded_settings
from playground.generation.settings import Settings
from playground.models.catalogue import Precision
from playground.service.public.policy import Policy
from playground.sources.server.endpoint import Endpoint, ServerRequest
from playground.sources.server.pasted_request import looks_like_request, requests_in, tools_in
from playground.sources.server.whole_request import WholeRequest
from playground.trace import Trace
from playground.validation import explain

_USUAL_SAMPLES = 8
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\\\": "\\"}
_NUMBERS = {name: field.annotation for name, field in Settings.model_fields.items()} | {"samples": int | None}


class Form(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


F = TypeVar("F", bound=Form)


def read_form(kind: type[F], fields: Mapping[str, Any], labels: Mapping[str, str] | None = None) -> F:
    """A field that is hidden or empty has its default. Those named as in `Settings` become the form's `settings`."""
    values = {name: _as_python(name, value) for name, value in fields.items() if value not in (None, "")}
    if "settings" in kind.model_fields:
        values["settings"] = _settings(values)
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{explain(error, labels)}.") from None


class PasteForm(Form):
    text: str = ""
    file: str | list[str] = ""
    dataset: str = ""  # on the Hub
    prompt: str = ""
    tokenizer: str = ""
    thinking: bool | None = None
    engine: str | None = None
    sent_at: float = 0  # by the browser's clock, since a busy server can start two events in either order


class ChatForm(Form):
    model: str = ""
    message: str = ""
    system: str = ""
    settings: Settings

    def messages(self) -> list[dict[str, Any]]:
        if not self.message.strip():
            raise InputError("Type a message first.")
        system = [{"role": "system", "content": self.system}] if self.system.strip() else []
        return [*system, {"role": "user", "content": self.message}]


class GenerateForm(ChatForm):
    precision: Precision = "auto"
    raw: bool = False
    tools: str = Field(default="", max_length=limits.PROMPT_CHARACTERS)
    prefill: str = ""
    samples: int = 1

    def job(self, shown: Trace) -> Job:
        """`shown` is the trace on screen, which the other forms continue."""
        job = self._job(shown)
        precision = job.precision if self.precision == "auto" else self.precision  # a trace's own, unless one is chosen
        return replace(job, precision=precision, samples=self.samples)

    def _job(self, shown: Trace) -> Job:
        return Job(
            model=self.model,
            messages=[] if self.raw else self.messages(),
            raw_prompt=self.message if self.raw else None,
            tools=tools_in(self.tools, "The tools field") if self.tools.strip() else None,
            prefill=self.prefill,
            settings=self.settings,
        )

    def _settings_for(self, shown: Trace) -> Settings:
        """The thinking switch is part of a prompt that is already written."""
        return self.settings.updated(**recorded_settings(shown).model_dump(include={"parser", "thinking"}))


class ReplyForm(GenerateForm):
    def _job(self, shown: Trace) -> Job:
        if shown.tokens == []:
            raise InputError("Only a prompt is on screen. Press Run, or go back with Earlier run to reply to that.")
        return next_turn_job(shown, self.message, model=self.model, settings=self.settings)


class BranchForm(GenerateForm):
    index: int
    token_id: int | None = None
    text: str | None = None
    sampled: bool = False  # it asks for several samples, though the settings may name none

    def job(self, shown: Trace) -> Job:
        job = super().job(shown)
        return replace(job, samples=_USUAL_SAMPLES) if self.sampled and job.samples == 1 else job

    def _job(self, shown: Trace) -> Job:
        return branch_job(shown, self.index, token_id=self.token_id, text=self.text, settings=self._settings_for(shown))


class ContinueForm(GenerateForm):
    def job(self, shown: Trace) -> Job:
        """One trace goes on, with its own seed."""
        settings = self._settings_for(shown).updated(seed=recorded_settings(shown).seed)
        return continue_job(shown, precision=self.precision, settings=settings)


class ToolResultsForm(GenerateForm):
    results: list[str]

    def _job(self, shown: Trace) -> Job:
        return next_turn_job(shown, tool_results=self.results, settings=self._settings_for(shown))


class ServerForm(ChatForm):
    url: str = ""
    key: str = ""
    tokenizer: str = ""
    prefer_ids: bool = False
    samples: int = 1

    def job(self) -> Job:
        """For several samples. The server names the model."""
        if looks_like_request(self.message):
            raise InputError("A whole request is sent once, as it is. Type a question, or ask for one sample.")
        return Job(self.model, messages=self.messages(), settings=self.settings, samples=self.samples)

    def request(self, policy: Policy) -> ServerRequest:
        """The message is a question, or a whole request."""
        server = self._server(policy)
        if looks_like_request(self.message):
            return self.probed(policy)
        policy.prompt(messages := self.messages())
        options = self.settings.model_dump(include={"temperature", "thinking"})
        options["max_tokens"] = policy.new_tokens(self.settings.max_new_tokens)
        return replace(server, messages=messages, options=options, prefer_ids=self.prefer_ids)

    def probed(self, policy: Policy) -> ServerRequest:
        """With a whole request, unless there is no message. The settings are for a question, and never change one."""
        server = self._server(policy)
        settings = self.settings
        if not self.message.strip():
            return server
        if looks_like_request(self.message):
            return replace(server, whole=policy.whole_request(self._pasted_request(server)))
        whole = WholeRequest("chat", {"messages": self.messages()})
        whole = whole.set("temperature", settings.temperature).set("max_tokens", settings.max_new_tokens)
        options = {"thinking": settings.thinking}
        return replace(server, messages=self.messages(), whole=policy.whole_request(whole), options=options)

    def _pasted_request(self, server: ServerRequest) -> WholeRequest:
        protocol = Endpoint(server.url, server.key).protocol
        try:
            first, *others = requests_in(self.message, protocol)
        except ValueError as error:
            way_out = 'If this is a question, send it as {"messages": [{"role": "user", "content": "…"}]}.'
            raise InputError(f"{error} {way_out}") from None
        if others:
            raise InputError(f"There are {len(others) + 1:,} requests here. Paste the row of one.")
        return first.request

    def _server(self, policy: Policy) -> ServerRequest:
        """The address is the URL field's or the operator's, and never that of a pasted command."""
        policy.pasted_request(self.message)
        url, key = policy.server(self.url, self.key)
        if policy.public and self.model:
            raise InputError("This app is public, so it uses the model that its operator's server offers.")
        return ServerRequest(url, key, self.model.strip() or None)


def _as_python(name: str, value: Any) -> Any:
    """People type 4,096 or 4 096 for a whole number, and 0,7 for a fraction."""
    if isinstance(value, str) and _NUMBERS.get(name) == int | None:
        return re.sub(r"(?<=\d)[,\s'](?=\d{3}\b)", "", value)
    return value.replace(",", ".") if isinstance(value, str) and _NUMBERS.get(name) == float | None else value


def _settings(fields: Mapping[str, Any]) -> dict[str, Any]:
    values = {name: fields[name] for name in Settings.model_fields if str(fields.get(name, "")).strip()}
    one_too_many = limits.STOPS + 1  # enough for `Settings` to refuse them
    stops = islice(filter(None, fields.get("stop", "").splitlines()), one_too_many)
    values["stop"] = [re.sub(r"\\[nt\\]", lambda found: _ESCAPES[found[0]], stop) for stop in stops]
    ids = re.finditer(r"[^\s,\[\]]+", fields.get("stop_ids", ""))
    values["stop_ids"] = [each[0] for each in islice(ids, one_too_many)]
    return values
