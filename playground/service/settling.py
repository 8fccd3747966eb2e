"""Finding where the answer of the trace on screen settles."""

from contextlib import closing
from dataclasses import replace

from playground import limits
from playground.generation.run import Grown
from playground.models.catalogue import Precision
from playground.service.backend import Backend
from playground.service.model_offer import Offer, OfferForm, agreed_model, with_lead_format
from playground.service.visitor.activity import Activity, Stream
from playground.service.visitor.visitor import Visitor
from playground.settling.job import settle_job


class SettleForm(OfferForm):
    precision: Precision = "auto"


def settle(backend: Backend, visitor: Visitor, form: SettleForm, activity: Activity) -> Stream:
    """Finds where the answer settles, for the trace on screen.

    The early answers are stored on that trace, or on a copy in the model's own tokens, which is then shown.
    """
    trace = visitor.screen.trace
    question = form.question.strip()
    points = backend.policy.settle_points(trace, limits.SETTLE_POINTS)
    offer = Offer(f"The thought will be cut short at up to {points} points, and {{who}} will answer at each.")
    model = yield from agreed_model(backend, visitor, form, offer)
    with visitor.screen.lock:
        if model is None or visitor.screen.trace is not trace:
            return
        activity.traces = [trace]  # so that moving within its set does not stop the job
        trace = with_lead_format(visitor)
        parser = visitor.screen.view.steering_parser
    job = settle_job(trace, points, model=model, precision=form.precision, message=question or None, parser=parser)
    earlier = trace.settling
    with closing(backend.generate(job, activity)) as events:
        for event in events:
            if not isinstance(event, Grown):
                yield event
                continue
            with visitor.screen.lock:
                # If the job could not add to the earlier answers and replaced them, keep them on a copy of the trace.
                if earlier and trace.settling and trace.settling.answers is not earlier.answers:
                    trace.trace_set.add(replace(trace, settling=earlier).with_output(tokens=list(trace.tokens or ())))
                    earlier = None
                visitor.runs.keep(event.traces[0])
                is_first = activity.traces[0] is not event.traces[0]
                activity.traces = event.traces
                if is_first and visitor.screen.trace is trace:
                    own_parser = event.traces[0].parser or parser  # the copy may use the model's own markers
                    visitor.show_member(event.traces[0], None if own_parser == parser else [own_parser])
            yield event
