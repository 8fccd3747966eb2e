"""The page's forms, as people fill them in, and the jobs and requests that they ask for."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from playground import limits
from playground.errors import InputError
from playground.generation.job import Job, continue_job, recorded_settings
from playground.generation.request import GenerateRequest
from playground.generation.settings import Settings
from playground.generation.turns import Message
from playground.service.public.policy import Policy
from playground.sources.server.endpoint import Endpoint, ServerRequest
from playground.sources.server.pasted_request import looks_like_request, requests_in, tools_in
from playground.sources.server.whole_request import WholeRequest
from playground.trace import Trace
from playground.validation import explain

_USUAL_SAMPLES = 8
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\\\": "\\"}
_ONE_STOP_TOO_MANY = limits.STOPS + 1  # one over the limit, so that `Settings` still refuses too many


class Form(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


F = TypeVar("F", bound=Form)


def read_form(kind: type[F], fields: Mapping[str, Any], labels: Mapping[str, str] | None = None) -> F:
    """Validates the page's field values as a form of this kind.

    A hidden or empty field gets its default. Errors name a field by its label.
    """
    values = {name: _from_box(name, value) for name, value in fields.items() if name in kind.model_fields}
    try:
        return kind.model_validate({name: value for name, value in values.items() if value not in (None, "")})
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
    sent_at: float = 0  # by the browser's clock; orders events, which a busy server may reorder


class RequestForm(GenerateRequest, Form):
    """A request as the page's boxes hold it."""

    model: str = ""
    message: str = ""
    # Always empty. The page has no box for earlier turns, and a stranger's turns could hold an image URL that a server
    # would fetch.
    messages: list[Message] = Field(default=[], max_length=0)

    def turns(self) -> list[Message]:
        if not self.message.strip():
            raise InputError("Type a message first.")
        return super().turns()


class GenerateForm(RequestForm):
    """The form of the Run button. Each subclass is for a button that goes on from `shown`, the trace on screen."""

    # Only Run reads this text, so a mistake in it does not stop Reply or Branch.
    tools_text: str = Field(default="", max_length=limits.PROMPT_CHARACTERS)

    def job(self, shown: Trace) -> Job:
        tools = tools_in(self.tools_text, "The tools field") if self.tools_text.strip() else None
        return self.model_copy(update={"tools": tools}).to_job()

    def _going_on(self, **fields: Any) -> GenerateRequest:
        """A request to go on from a trace. It omits the prompt's boxes and the thinking switch, which the trace has.

        Every other setting counts as given, so an empty box means the default, and not the trace's own value.
        """
        kept = {*Settings.model_fields, "precision", "samples"} - {"parser", "thinking"}
        return GenerateRequest(**self.model_dump(include=kept) | fields)


class ReplyForm(GenerateForm):
    def job(self, shown: Trace) -> Job:
        if shown.tokens == []:
            raise InputError("Only a prompt is on screen. Press Run, or go back with Earlier run to reply to that.")
        request = self._going_on(message=self.message, model=self.model, parser=self.parser, thinking=self.thinking)
        return request.to_job(shown)


class BranchForm(GenerateForm):
    index: int
    token_id: int | None = None
    text: str | None = None
    sampled: bool = False  # the visitor asked for several samples, though the Samples box may be empty

    def job(self, shown: Trace) -> Job:
        samples = _USUAL_SAMPLES if self.sampled and self.samples == 1 else self.samples
        request = self._going_on(branch_at=self.index, branch_id=self.token_id, branch_text=self.text, samples=samples)
        return request.to_job(shown)


class ContinueForm(GenerateForm):
    def job(self, shown: Trace) -> Job:
        """Continues only the trace on screen, with the seed that it recorded, whatever the Seed box holds."""
        request = self._going_on(seed=recorded_settings(shown).seed)
        return continue_job(shown, precision=self.precision, settings=request.settings(shown))


class ToolResultsForm(GenerateForm):
    results: list[str]

    def job(self, shown: Trace) -> Job:
        return self._going_on(tool_results=self.results).to_job(shown)


class ServerForm(RequestForm):
    url: str = ""
    key: str = ""
    tokenizer: str = ""
    prefer_ids: bool = False

    def job(self) -> Job:
        """The job for when several samples are asked for. Its model's name is left to the server."""
        if looks_like_request(self.message):
            raise InputError("A whole request is sent once, as it is. Type a question, or ask for one sample.")
        return self.to_job()

    def request(self, policy: Policy) -> ServerRequest:
        """The request to send to the server. The message box holds either a question or a whole request."""
        server = self._server(policy)
        if looks_like_request(self.message):
            return self.probed(policy)
        messages = self.turns()
        policy.prompt(messages)
        options = self.model_dump(include={"temperature", "thinking"})
        options["max_tokens"] = policy.new_tokens(self.max_new_tokens)
        return replace(server, messages=messages, options=options, prefer_ids=self.prefer_ids)

    def probed(self, policy: Policy) -> ServerRequest:
        """What to probe: a pasted request as it is, or a question with the form's settings.

        With no message it holds no request, and the probe checks the whole deployment.
        """
        server = self._server(policy)
        if not self.message.strip():
            return server
        if looks_like_request(self.message):
            return replace(server, whole=policy.whole_request(self._pasted_request(server)))
        whole = WholeRequest("chat", {"messages": self.turns()})
        whole = whole.set("temperature", self.temperature).set("max_tokens", self.max_new_tokens)
        options = {"thinking": self.thinking}
        return replace(server, messages=self.turns(), whole=policy.whole_request(whole), options=options)

    def _pasted_request(self, server: ServerRequest) -> WholeRequest:
        protocol = Endpoint(server.url, server.key).protocol
        try:
            first, *others = requests_in(self.message, protocol)
        except InputError as error:
            way_out = 'If this is a question, send it as {"messages": [{"role": "user", "content": "…"}]}.'
            raise InputError(f"{error} {way_out}") from None
        if others:
            raise InputError(f"There are {len(others) + 1:,} requests here. Paste the row of one.")
        return first.request

    def _server(self, policy: Policy) -> ServerRequest:
        """The server to use: from the URL field or the operator's settings, never from a pasted command."""
        policy.pasted_request(self.message)
        url, key = policy.server(self.url, self.key)
        if policy.public and self.model:
            raise InputError("This app is public, so it uses the model that its operator's server offers.")
        return ServerRequest(url, key, self.model.strip() or None)


def _from_box(name: str, value: Any) -> Any:
    """The text of a box, as the value of the request's field of that name. None leaves the field at its default."""
    if not isinstance(value, str):
        return value
    if name == "stop":
        return _stops_in(value)
    if not value.strip() and name in (*Settings.model_fields, "system"):
        return None
    if name == "stop_ids":
        ids = re.finditer(r"[^\s,\[\]]+", value)
        return [found[0] for found in islice(ids, _ONE_STOP_TOO_MANY)]
    field = GenerateRequest.model_fields.get(name)
    if field and field.annotation in (int, int | None):
        return re.sub(r"(?<=\d)[,\s'](?=\d{3}\b)", "", value)  # people type 4,096 or 4 096
    if field and field.annotation == float | None:
        return value.replace(",", ".")  # people type 0,7
    return value


def _stops_in(text: str) -> list[str]:
    """The stop strings in a box, one to a line. A newline or a tab within a string is typed as an escape."""
    lines = islice(filter(None, text.splitlines()), _ONE_STOP_TOO_MANY)
    return [re.sub(r"\\[nt\\]", lambda found: _ESCAPES[found[0]], line) for line in lines]
