"""Chooses the model that settles or edits the trace on screen, and asks first if the choice may be a surprise."""

from collections.abc import Generator
from dataclasses import replace
from typing import Literal, NamedTuple

from playground.analysis.quoting import without_folders
from playground.models.progress import Progress
from playground.service.backend import Backend
from playground.service.forms import Form
from playground.service.servers import connect
from playground.service.visitor.visitor import Visitor
from playground.sources.server.endpoint import ServerRequest
from playground.sources.server.engines import engine_behind
from playground.trace import Trace
from playground.view.patches import Json


class OfferForm(Form):
    model: str = ""  # the model chosen in the Generate tab
    agreed: str = ""  # the model named in the offer that the visitor accepted
    question: str = ""
    # Where to run a server's trace, once the visitor has said so.
    place: Literal["server", "here"] | None = None
    url: str = ""
    key: str = ""


class Offer(NamedTuple):
    sentence: str  # what will happen, with {who} for the model
    edit: Json | None = None  # for an edit of a step, what the viewer sends again with the agreement

    def shown(self, model: str, who: str, download: str | None, needs_question: bool) -> Json:
        sentences = [
            self.sentence.format(who=who),
            download and f"That downloads {download}.",
            "This trace has no prompt, so give the question that it answers." if needs_question else None,
        ]
        text = " ".join(filter(None, sentences))
        return {"model": model, "text": text, "needsQuestion": needs_question, "edit": self.edit}


def agreed_model(
    backend: Backend, visitor: Visitor, form: OfferForm, offer: Offer
) -> Generator[Progress, None, str | None]:
    """Returns the model to run on the trace, or shows an offer and returns None if the visitor must agree first."""
    trace = visitor.screen.trace
    question = form.question.strip()
    backend.policy.prompt(question)
    needs_question = not (trace.prompt.text or trace.request.messages)
    own = _own_model(backend, trace)
    engine = None if own or backend.policy.public else engine_behind(trace)
    shown = None
    if engine and form.place == "server":
        model = yield from _choose_server(backend, trace, form)
    elif engine and form.place is None and not form.agreed:
        # Offer the engine's default address, never one read from the trace. Nothing is sent until the visitor agrees.
        # An empty URL stands for the one set at start-up, which is hidden because it may hold a password.
        model = f"your {engine.title} server"
        url = "" if backend.options.server_url else engine.address
        server = {"url": url, "instead": form.model.rstrip("/").rpartition("/")[2]}
        shown = offer.shown(model, model, None, needs_question) | {"server": server}
    else:
        model = own or backend.policy.model(form.model)
        if form.agreed != model or (needs_question and not question):
            download = backend.download_size(model, trace)
            if download or needs_question or not own:
                who = without_folders(model) + ("" if own else ", the model chosen under Generate,")
                shown = offer.shown(model, who, download, needs_question)
    with visitor.screen.lock:
        visitor.screen.tell(settleOffer=shown if visitor.screen.trace is trace else None)
    return None if shown else model


def with_lead_format(visitor: Visitor) -> Trace:
    """The trace on screen, or a copy that carries the visitor's custom format if that format leads.

    A job reads its format from the trace. The copy joins the set and is shown.
    """
    view = visitor.screen.view
    if view.steering_parser in view.formats and view.steering_parser != view.trace.parser:
        copy = replace(view.trace, settling=None).with_provenance(
            parser=view.steering_parser, formats=view.custom_formats
        )
        view.trace.trace_set.add(copy)
        visitor.show_member(copy)
    return visitor.screen.trace


def _own_model(backend: Backend, trace: Trace) -> str | None:
    """The trace's own model, or None if it has none that this app may run.

    That is its server's model, or else the model of its early answers, or else the model that generated it.
    """
    if backend.servers.of(trace, trace.provenance.model):
        return trace.provenance.model
    if trace.provenance.runner and engine_behind(trace):  # a saved trace does not say where its server is
        return None
    wrote = trace.provenance.model if trace.provenance.origin in ("generated", "recorded") else None
    model = trace.settling.model if trace.settling else wrote
    return model if not backend.policy.public or model in backend.options.models else None


def _choose_server(backend: Backend, trace: Trace, form: OfferForm) -> Generator[Progress, None, str]:
    """Connects the trace to the form's server. Returns the model to use: the trace's own, if the server has it."""
    request = ServerRequest(*backend.policy.server(form.url, form.key))
    runtime = yield from connect(request, trace.provenance.model)
    backend.servers.choose(trace, replace(request, model=runtime.model))
    return runtime.model
