"""Finding where the answer of the trace on screen settles."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import Literal

from playground import limits
from playground.analysis.quoting import without_folders
from playground.generation.run import Grown
from playground.models.catalogue import Precision
from playground.models.progress import Progress
from playground.service.backend import Backend
from playground.service.forms import Form
from playground.service.servers import connect
from playground.service.visitor.activity import Activity, Stream
from playground.service.visitor.visitor import Visitor
from playground.settling.job import settle_job
from playground.sources.server.endpoint import ServerRequest
from playground.sources.server.engine import Engine
from playground.sources.server.engines import engine_behind
from playground.trace import Trace
from playground.view.patches import Json


class SettleForm(Form):
    model: str = ""  # the one chosen under Generate
    precision: Precision = "auto"
    agreed: str = ""  # the model of the offer that the visitor took
    question: str = ""
    # Where to run a server's trace, once the visitor has said so.
    place: Literal["server", "here"] | None = None
    url: str = ""
    key: str = ""


def settle(backend: Backend, visitor: Visitor, form: SettleForm, activity: Activity) -> Stream:
    """The results land on the trace itself, or on a copy in the model's tokens, which then takes the screen."""
    trace = visitor.screen.trace
    question = form.question.strip()
    points = backend.policy.settle_points(trace, limits.SETTLE_POINTS)
    backend.policy.prompt(question)
    needs_question = not (trace.prompt.text or trace.request.messages)
    own = _own_model(backend, trace)
    engine = None if own or backend.policy.public else engine_behind(trace)
    if engine and form.place == "server":
        model = yield from _choose_server(backend, trace, form)
    elif engine and form.place is None and not form.agreed:
        _tell(visitor, trace, _offer_of_server(backend, engine, form.model, points, needs_question))
        return
    else:
        model = own or backend.policy.model(form.model)
        if form.agreed != model or (needs_question and not question):
            download = backend.download_size(model, trace)
            if download or needs_question or not own:
                _tell(visitor, trace, _offer(model, bool(own), points, download, needs_question))
                return

    with visitor.screen.lock:
        visitor.screen.tell(settleOffer=None)
        if visitor.screen.trace is not trace:
            return
        activity.traces = [trace]  # so that moving within its set does not stop the job
        trace = _with_lead_format(visitor)
        parser = visitor.screen.view.steering_parser
    job = settle_job(trace, points, model=model, precision=form.precision, message=question or None, parser=parser)
    earlier = trace.settling
    with closing(backend.generate(job, activity)) as events:
        for event in events:
            if not isinstance(event, Grown):
                yield event
                continue
            with visitor.screen.lock:
                # A job of another kind could not add to the earlier answers, so a copy keeps them.
                if earlier and trace.settling and trace.settling.answers is not earlier.answers:
                    trace.trace_set.add(replace(trace, settling=earlier).with_output(tokens=list(trace.tokens or ())))
                    earlier = None
                visitor.runs.keep(event.traces[0])
                is_first = activity.traces[0] is not event.traces[0]
                activity.traces = event.traces
                if is_first and visitor.screen.trace is trace:
                    own_parser = event.traces[0].parser or parser  # a copy may be in the model's markers too
                    visitor.show_member(event.traces[0], None if own_parser == parser else [own_parser])
            yield event


def _own_model(backend: Backend, trace: Trace) -> str | None:
    """The model of its server, or the one that began these early answers or wrote it here, if this app may run it."""
    if backend.servers.of(trace, trace.provenance.model):
        return trace.provenance.model
    if trace.provenance.runner and engine_behind(trace):  # a saved trace does not say where its server is
        return None
    wrote = trace.provenance.model if trace.provenance.origin in ("generated", "recorded") else None
    model = trace.settling.model if trace.settling else wrote
    return model if not backend.policy.public or model in backend.options.models else None


def _choose_server(backend: Backend, trace: Trace, form: SettleForm) -> Generator[Progress, None, str]:
    """Gives the model that will answer: the trace's own, if the server has it."""
    request = ServerRequest(*backend.policy.server(form.url, form.key))
    runtime = yield from connect(request, trace.provenance.model)
    backend.servers.choose(trace, replace(request, model=runtime.model))
    return runtime.model


def _tell(visitor: Visitor, trace: Trace, offer: Json) -> None:
    with visitor.screen.lock:
        visitor.screen.tell(settleOffer=offer if visitor.screen.trace is trace else None)


def _with_lead_format(visitor: Visitor) -> Trace:
    """A trace must carry the format that cuts it, so one that the visitor's own format leads is copied."""
    view = visitor.screen.view
    if view.steering_parser in view.formats and view.steering_parser != view.trace.parser:
        copy = replace(view.trace, settling=None).with_provenance(
            parser=view.steering_parser, formats=view.custom_formats
        )
        view.trace.trace_set.add(copy)
        visitor.show_member(copy)
    return visitor.screen.trace


def _offer(model: str, is_own: bool, points: int, download: str | None, needs_question: bool) -> Json:
    who = without_folders(model) + ("" if is_own else ", the model chosen under Generate,")
    sentences = [
        f"The thought will be cut short at up to {points} points, and {who} will answer at each.",
        download and f"That downloads {download}.",
        "This trace has no prompt, so give the question that it answers." if needs_question else None,
    ]
    return {"model": model, "text": " ".join(filter(None, sentences)), "needsQuestion": needs_question}


def _offer_of_server(backend: Backend, engine: Engine, local_model: str, points: int, needs_question: bool) -> Json:
    """The address is the engine's usual one, and never the trace's word. Nothing is sent until the visitor agrees."""
    offer = _offer(f"your {engine.title} server", True, points, None, needs_question)
    # An empty address stands for the one that was set at start-up, which may hold a password.
    url = "" if backend.options.server_url else engine.address
    return offer | {"server": {"url": url, "instead": local_model.rstrip("/").rpartition("/")[2]}}
