"""The one object behind every page and API route."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from playground.analysis.findings.controls import PAGE
from playground.analysis.probe.checkup import Checkup
from playground.analysis.probe.probe import Probe
from playground.analysis.probe.search import Search
from playground.errors import InputError
from playground.generation.job import Job
from playground.generation.run import Grown, Run
from playground.generation.runtime import Runtime
from playground.generation.served.decode import WAITING
from playground.hub import load_vocabulary
from playground.models.checkpoint import bytes_to_fetch, list_shards
from playground.models.profile import Profile, load_profile
from playground.models.progress import Progress, in_bytes, watch
from playground.service.options import Options
from playground.service.public.policy import Policy
from playground.service.queue import Queue
from playground.service.servers import Servers, connect
from playground.service.visitor.activity import Activity, Stream
from playground.service.visitor.saved_runs import saved_runs_for
from playground.service.visitor.visitor import Visitor
from playground.service.visitor.visitors import Visitors
from playground.settling.job import SettleJob
from playground.sources.server.connection import Connection
from playground.sources.server.endpoint import Endpoint
from playground.sources.server.live import ServerRequest, ServerRun
from playground.trace import Provenance, Trace


class Backend:
    def __init__(self, options: Options, gpu: Callable[..., Any] | None = None) -> None:
        """`gpu` is ZeroGPU's decorator. If it is given, all models are loaded now, as ZeroGPU requires."""
        self.options = options
        self.policy = Policy(options)
        self.visitors = Visitors(saved_runs=partial(saved_runs_for, options))
        self.servers = Servers(options.public)
        self.runtime = Runtime(options.trust_remote_code, gpu, options.concurrency)
        self._queue = Queue(options.concurrency)
        self.analysis_queue = Queue(concurrency=1)  # sweeps and shrinks keep a core, or an engine, busy
        for model in options.models if gpu else ():
            self.runtime.pool.pin(model, options.precision)

    def profile(self, model: str) -> Profile:
        return load_profile(self.policy.model(model), self.options.trust_remote_code)

    def download_size(self, model: str | None, trace: Trace) -> str | None:
        """The size of the download needed to run `model`, such as "1.2 GB".

        None if nothing would be downloaded to the visitor's own machine.
        """
        is_elsewhere = self.policy.public or self.servers.of(trace, model)
        size = 0 if is_elsewhere else bytes_to_fetch(list_shards(self.policy.model(model)))
        return in_bytes(size) if size else None

    def preview(self, job: Job) -> Trace:
        return self.runtime.preview(self.policy.job(job))

    def generate(self, job: Job, activity: Activity, visitor: Visitor | None = None) -> Stream:
        if server := self.servers.of(job.parent, job.model):
            yield from self.generate_on_server(server, job, activity, visitor)
            return
        job = self.policy.job(job)
        yield Progress("check", detail=f"Reading the tokenizer and template of {job.model}")
        if visitor:
            job = self._led_by_visitor(job, self.profile(job.model), activity, visitor)
        yield from self._follow(job, self.runtime.start(job), activity)

    def generate_on_server(
        self, server: ServerRequest, job: Job, activity: Activity, visitor: Visitor | None
    ) -> Stream:
        if self.policy.public:
            raise InputError("This app is public, so it runs no samples, branches or early answers on a server.")
        job = self.policy.within_limits(job)
        runtime = yield from connect(server)
        job = replace(job, model=runtime.model)
        if visitor:
            job = self._led_by_visitor(job, runtime.profile, activity, visitor)
        run = yield from watch(lambda _: runtime.start(job), WAITING)
        if job.parent is None:
            self.servers.note(run.trace, server)
        yield from self._follow(job, run, activity)

    def _follow(self, job: Job, run: Run, activity: Activity) -> Stream:
        if isinstance(job, SettleJob):
            self.policy.settle_points(run.trace, job.options.points)  # checked again: a text-only trace now has tokens
        activity.answer_now = run.answer_now
        with closing(self._queue.serve(run)) as events:
            for event in events:
                if isinstance(event, Grown):
                    run.adopt()
                    activity.speed = run.speed
                yield event

    def _led_by_visitor(self, job: Job, profile: Profile, activity: Activity, visitor: Visitor) -> Job:
        """The job with the visitor's lead parser, if their lanes carry over to the new trace.

        The controls use that parser to find where reasoning ends.
        """
        carried = profile.formats_beside(job.formats)
        coming = Trace(
            provenance=Provenance(origin="generated", model=profile.name, parser=profile.format.name, formats=carried)
        )
        if not visitor.lanes.stays_for(coming):
            return job
        activity.parsers = visitor.lanes.for_trace(coming)
        view = replace(visitor.screen.view, parsers=activity.parsers)
        formats = {data["name"]: data for data in [*job.formats, *view.custom_formats]}
        return replace(job, settings=job.settings.updated(parser=view.steering_parser), formats=[*formats.values()])

    def ask_server(self, request: ServerRequest, tokenizer: str | None) -> Stream:
        yield WAITING
        run = ServerRun(request, self.policy.tokenizer(tokenizer))
        with closing(self._queue.serve(run)) as events:
            for progress in events:
                has_output = run.trace.server is not None and bool(run.trace.server.chunks)
                if has_output:
                    self.servers.note(run.trace, request)
                yield progress or (Grown([run.trace]) if has_output else WAITING)
        yield Grown([run.trace])  # show the trace even if the reply was empty
        has_ids = run.trace.output.undecoded_ids or run.trace.prompt.undecoded_ids
        server = self.servers.of(run.trace, run.trace.provenance.model)
        if server and has_ids and not run.trace.ending.error:
            with suppress(InputError):  # a proxy may hide the tokenizer's routes
                runtime = yield from connect(server)
                runtime.spell(run.trace)

    def probe(self, request: ServerRequest, tokenizer: str | None, visitor: Visitor) -> Stream:
        """Probes a server: tries fixes for `request.whole`, or without one, checks the deployment.

        The first trial's trace is shown as soon as it has a reply.
        """
        yield WAITING
        connection = Connection(Endpoint(request.url, request.key))
        name = self.policy.tokenizer(tokenizer)
        options: dict[str, Any] = {"controls": PAGE, "most_tokens": self.policy.most_server_tokens}
        options["tokenizer"] = name and load_vocabulary(name)
        probe: Probe
        if request.whole:
            thinking = request.options.get("thinking")
            probe = Search(request.whole, connection, request.model, thinking, bool(request.messages), **options)
        else:
            probe = Checkup(connection, request.model, **options)
        is_shown = False
        with closing(self._queue.serve(probe)) as events:
            for progress in chain(events, [None]):
                if probe.trials and not is_shown:
                    is_shown = True
                    visitor.runs.keep_probe(probe)
                    self.servers.note(probe.trials[0].shown.trace, request)
                    yield Grown([probe.trials[0].shown.trace])
                yield progress or Progress("wait", detail=probe.progress)
        if probe.error and not is_shown:
            raise InputError(probe.error)
