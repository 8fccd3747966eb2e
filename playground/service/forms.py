"""The page's fields, as people fill them in, turned into jobs and requests."""

import re
from collections.abc import Mapping
from typing import Any

from playground.generation.job import Job, next_turn_job
from playground.generation.settings import Settings, make_settings
from playground.service.policy import Policy
from playground.sources.server.live import ServerRequest
from playground.trace import Trace
from playground.validation import parse_objects

Form = Mapping[str, Any]

_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\\\": "\\"}


def job_from(form: Form) -> Job:
    raw = bool(form.get("raw"))
    return Job(
        model=form["model"],
        precision=form.get("precision") or "auto",
        messages=[] if raw else _messages(form),
        raw_prompt=form["message"] if raw else None,
        tools=_tools(form.get("tools") or ""),
        prefill=form.get("prefill") or "",
        settings=settings_from(form),
    )


def reply_from(form: Form, trace: Trace) -> Job:
    if trace.tokens == []:
        raise ValueError("Only a prompt is on screen. Press Run, or go back with Earlier run to reply to that.")
    return next_turn_job(
        trace, form["message"], model=form["model"], precision=form["precision"], settings=settings_from(form)
    )


def settings_from(form: Form) -> Settings:
    values = {name: form[name] for name in Settings.model_fields if str(form.get(name, "")).strip()}
    values["stop"] = [_unescaped(line) for line in (form.get("stop") or "").splitlines() if line]
    values["stop_ids"] = re.findall(r"[^\s,\[\]]+", form.get("stop_ids") or "")
    return make_settings(**values)


def server_request_from(form: Form, policy: Policy) -> ServerRequest:
    url, key = policy.server(form["url"] or "", form["key"] or "")
    if policy.public and form["model"]:
        raise ValueError("This app is public, so it uses the model that its operator's server offers.")
    messages = _messages(form)
    policy.prompt(messages)
    settings = settings_from(form)
    options = settings.model_dump(include={"temperature", "thinking"})
    options["max_tokens"] = policy.new_tokens(settings.max_new_tokens)
    model = form["model"].strip() or None
    return ServerRequest(url, key, model, messages, options, prefer_ids=form["prefer_ids"])


def _messages(form: Form) -> list[dict[str, Any]]:
    if not (form.get("message") or "").strip():
        raise ValueError("Type a message first.")
    system = [{"role": "system", "content": form["system"]}] if (form.get("system") or "").strip() else []
    return [*system, {"role": "user", "content": form["message"]}]


def _tools(text: str) -> list[dict[str, Any]] | None:
    return parse_objects(text, "The tools field") if text.strip() else None


def _unescaped(line: str) -> str:
    return re.sub(r"\\[nt\\]", lambda found: _ESCAPES[found[0]], line)
