"""Rewriting or deleting a step of the trace on screen, and letting a model go on from there."""

from dataclasses import replace

from playground.generation.editing import EditJob
from playground.parsing.native import shown_text
from playground.service.backend import Backend
from playground.service.forms import GenerateForm
from playground.service.model_offer import Offer, OfferForm, agreed_model, with_lead_format
from playground.service.visitor.activity import Activity, Stream
from playground.service.visitor.visitor import Visitor

_USUAL_SAMPLES = 4  # on each side of the edit


class EditForm(GenerateForm, OfferForm):
    step: int
    text: str = ""  # empty text deletes the step
    sampled: bool = False  # the visitor asked for several samples, though the Samples box may be empty

    def edit_job(self, visitor: Visitor, model: str) -> EditJob:
        samples = _USUAL_SAMPLES if self.samples == 1 else self.samples
        request = self._going_on(
            model=model,
            parser=visitor.screen.view.steering_parser,
            message=self.question.strip() or None,
            branch_step=self.step,
            branch_text=self.text,
            samples=samples if self.sampled else 1,
        )
        job = request.to_job(with_lead_format(visitor))
        assert isinstance(job, EditJob)
        return job


def edit_step(backend: Backend, visitor: Visitor, form: EditForm, activity: Activity) -> Stream:
    trace = visitor.screen.trace
    backend.policy.prompt(form.text, trace.prompt.text, shown_text(trace))
    change = "rewritten" if form.text.strip() else "deleted"
    offer = Offer(
        f"Step {form.step:,} will be {change}, and {{who}} will go on from there.",
        form.model_dump(include={"step", "text", "sampled"}),
    )
    model = yield from agreed_model(backend, visitor, form, offer)
    with visitor.screen.lock:
        if model is None or visitor.screen.trace is not trace:
            return
        job = form.edit_job(visitor, model)
    backend.policy.within_limits(replace(job, samples=job.rows, fork=len(trace.tokens or ())))
    yield from backend.generate(job, activity)
