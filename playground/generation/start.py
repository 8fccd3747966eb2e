"""From a job to its run, wherever the rows are decoded."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from playground.generation.job import Job
from playground.generation.prepare import prepare
from playground.generation.rows import DecodeRequest
from playground.generation.run import Connection, Run
from playground.models.profile import Profile


class SpecialJob(Job, ABC):
    """A job that plans its own rows and collects their results in its own way, as `settle` does."""

    @abstractmethod
    def start(self, profile: Profile, connect: Callable[[DecodeRequest], Connection]) -> Run: ...


def start(job: Job, profile: Profile, connect: Callable[[DecodeRequest], Connection]) -> Run:
    """Plan the job's rows and return its run. `connect` provides what decodes them: a local model or a server."""
    if isinstance(job, SpecialJob):
        return job.start(profile, connect)
    request = prepare(job, profile)
    return Run(job, request, connect(request))
