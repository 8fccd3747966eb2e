"""The viewer as a Gradio component, and the wiring from any control to it."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

import gradio as gr
from gradio.events import Dependency

from playground.service.actions import NEEDING_NO_TRACE, Actions
from playground.service.backend import Backend
from playground.service.forms import F, GenerateForm, ServerForm, read_form
from playground.service.visitor.activity import Activity, Kind, Stream
from playground.service.visitor.visitor import Visitor
from playground.ui.fields import Fields
from playground.view.assets import read_asset, viewer_module
from playground.view.patches import Json, is_large

Trigger = Callable[..., Dependency]

_RESTARTED = "The app has restarted, or this tab has expired."
_OWN_INPUTS = "visitorKey(), window.playgroundData ?? '', Date.now()"

_compact = json.JSONEncoder(separators=(",", ":")).encode


class Viewer:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._key = gr.Textbox(visible=False)
        self._data_id = gr.Textbox(visible=False)  # the ID of the viewer data that the tab has drawn
        self._sent_at = gr.Number(visible=False)
        start = "viewer.start({ element, trigger, props, server, watch, visitor: visitorKey() })"
        self.component = gr.HTML(
            "{}",  # the value is a JSON string, since Gradio's own diffing corrupts lists that shrink
            html_template="",
            js_on_load=f"{read_asset('visitor.js')}\n{viewer_module('gradio.js')}.then((viewer) => {start});",
            server_functions=[self._server_function()],
            apply_default_css=False,
            render=False,
        )

    def _server_function(self) -> Callable[[Json], str]:
        def call(request: Json) -> str:
            visitor = self.backend.visitors[request["visitor"]]
            is_allowed = visitor.is_shown_in(request["id"]) or request["action"] in NEEDING_NO_TRACE
            _reconcile(visitor, request, was_refused=not is_allowed)
            result = None
            if is_allowed:
                with visitor.telling_faults():
                    result = Actions(visitor, self.backend).perform(request["action"], request["details"])
            return _compact({"result": result, "update": visitor.since(request["id"], request["revision"])})

        return call

    def on(
        self, triggers: Sequence[Trigger], act: Callable[[Visitor, F], None], form: type[F], /, **fields: Any
    ) -> Dependency:
        """Run `act` with the form that the fields fill. Where events come faster than it runs, the last one wins."""

        def handle(key: str, _data_id: str, *values: Any) -> Iterator[str]:
            visitor = self.backend.visitors[key]
            filled = dict(zip(["sent_at", *fields], values, strict=True))
            updates = visitor.updates_during(lambda: act(visitor, read_form(form, filled, _labels(fields))))
            yield from map(_pushed, updates)

        return self._wire(triggers, fields, handle, "always_last")

    def stream_on(
        self,
        triggers: Sequence[Trigger],
        kind: Kind,
        begin: Callable[[Visitor, F, Activity], Stream],
        form: type[F],
        /,
        **fields: Any,
    ) -> Dependency:
        """On each trigger, start an activity and stream its updates. Data sent with the event is added to the form."""
        needs_trace = form not in (GenerateForm, ServerForm)  # every other form goes on from the trace on screen

        def handle(event: gr.EventData, key: str, data_id: str, _sent_at: float, *values: Any) -> Iterator[str]:
            visitor = self.backend.visitors[key]
            if needs_trace and not visitor.is_shown_in(data_id):
                # The viewer will ask for the reason. The time makes each value new, since Gradio drops a repeat.
                yield _compact({"refused": time.time()})
                return
            filled = dict(zip(fields, values, strict=True))
            if isinstance(event._data, dict):
                filled |= event._data
            labels = _labels(fields)
            updates = visitor.stream(kind, lambda activity: begin(visitor, read_form(form, filled, labels), activity))
            with closing(updates):
                yield from map(_pushed, updates)

        return self._wire(triggers, fields, handle, "multiple")

    def _wire(self, triggers: Sequence[Trigger], fields: Fields, handle: Callable[..., Any], mode: Any) -> Dependency:
        event: Dependency = gr.on(
            triggers,
            handle,
            inputs=[self._key, self._data_id, self._sent_at, *fields.values()],
            outputs=self.component,
            js=f"(_, __, ___, ...values) => {{ {read_asset('visitor.js')}\nreturn [{_OWN_INPUTS}, ...values]; }}",
            trigger_mode=mode,
            show_progress="hidden",
            api_visibility="private",
        )
        return event


def _reconcile(visitor: Visitor, request: Json, was_refused: bool) -> None:
    """Handles a tab whose trace the server no longer has: reopens its saved run if any, and shows a notice."""
    saved_run = request.get("savedRun")
    visitor.reopen_after_restart(saved_run)
    if visitor.is_shown_in(request["id"]):
        return
    sentences = [_RESTARTED]
    if saved_run and visitor.saved_runs and visitor.saved_runs.name_of(visitor.screen.trace) == saved_run:
        sentences.append("Your run was opened again from disk.")
    else:
        sentences.append("The trace that it showed is gone.")
    if was_refused:
        sentences.append("What you last asked for was not done.")
    visitor.screen.tell(notice=" ".join(sentences))


def _labels(fields: Fields) -> dict[str, str]:
    return {name: field.label for name, field in fields.items()}


def _pushed(update: Json) -> str:
    """An update as JSON for Gradio to push.

    For a large update only the revision is pushed, and the viewer fetches the rest, because Gradio copies and compares
    each value several times.
    """
    return _compact({"revision": update["revision"]} if is_large(update["patches"]) else update)
