"""From a job to its run, wherever the rows are decoded."""

from collections.abc import Callable

from playground.generation.job import Job
from playground.generation.prepare import prepare
from playground.generation.request import Request
from playground.generation.run import Connection, Run
from playground.generation.settle.plan import plan_settling
from playground.generation.settle.run import SettleRun
from playground.models.profile import Profile


def start(job: Job, profile: Profile, connect: Callable[[Request], Connection]) -> Run:
    if job.settle:
        plan = plan_settling(job, profile)
        return SettleRun(job, plan, connect(plan.request))
    request = prepare(job, profile)
    return Run(job, request, connect(request))
