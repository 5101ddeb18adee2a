"""Which measurements start and stop. A pull request's code runs only from here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta

from bot.gate.plan import Request, plan
from bot.gate.static import has_trusted_author
from bot.store.tables import Run, now
from bot.workflows import measure
from bot.workflows.assess import Assessment
from bot.workflows.context import PullContext, digest, subject_of
from rules.errors import InputError
from runners.job import Comparison, Job

_OFFER_SUPPLIED = "To run the benchmark that this pull request supplies, read it, then comment `/rebench --supplied`"


def is_trusted(assessment: Assessment) -> bool:
    return has_trusted_author(assessment.context.pull, assessment.review.policy)


def measure_unasked(assessment: Assessment) -> None:
    """For a trusted author, or to finish a plain `/rebench`. Each piece of work is tried once, however it ends."""
    context = assessment.context
    runs = context.services.runs
    if active := runs.active(context.repository.id, context.pull.number):
        for run in active:  # in case of a crash between storing one and queueing it
            measure.enqueue(context.services, run)
        return
    earlier = runs.on_trees(context.repository.id, assessment.trees)
    finished = [run for run in earlier if run.state == "done"]
    here = (context.pull.number, subject_of(context.pull))
    asked = next((run for run in reversed(finished) if (run.number, run.goes_on_for) == here), None)
    is_automatic = is_trusted(assessment) and not context.pull.draft
    if not (asked or is_automatic):
        return
    done, tried = assessment.measurements(), {run.work for run in finished}
    jobs = [
        job
        for job in plan(assessment.review, assessment.cards(), Request(), done)
        if _work(assessment, job) not in tried
    ]
    if asked:  # one plan has a limit, and recording covers what the cases turn out not to reach
        rest = [
            replace(job, tasks=tuple(t for t in job.tasks if not any(m.task.answers(t) for m in done))) for job in jobs
        ]
        if rest := [job for job in rest if job.tasks]:
            _start(assessment, rest, asked.cause, asked.requested_by, goes_on=True, first=len(earlier))
            return
    if is_automatic:
        _start(assessment, jobs, f"auto-{context.pull.number}-{digest(assessment.trees, len(earlier))}", None)


def measure_on_request(assessment: Assessment, request: Request, cause: str, login: str) -> None:
    """Raises InputError with the reason why nothing starts."""
    context = assessment.context
    recent = context.services.runs.of_pull(context.repository.id, context.pull.number, now() - timedelta(days=7))
    if any(run.cause == cause for run in recent):
        return
    jobs = plan(assessment.review, measure.cards(context.services), request, assessment.measurements())
    if not jobs:
        raise InputError(
            "there is nothing to measure here: no benchmark is due or fits a claim on the runners' GPUs, and no test "
            "or script can be recorded for the changed code. "
            + (_OFFER_SUPPLIED if assessment.review.suite.supplied else "Name a benchmark to run it anyway")
        )
    active = {run.work for run in recent if run.state in ("queued", "running")}
    if not (jobs := tuple(job for job in jobs if _work(assessment, job) not in active)):
        raise InputError("that measurement is already under way")
    _keep_to_the_rate(recent, context.services.settings.limits.rebenches_per_hour)
    _start(assessment, jobs, cause, login, goes_on=request == Request(again=True))


def cancel(context: PullContext, is_stale: Callable[[Run], bool]) -> None:
    for run in filter(is_stale, context.services.runs.active(context.repository.id, context.pull.number)):
        measure.cancel(context.services, run)


def _keep_to_the_rate(runs: Sequence[Run], per_hour: int) -> None:
    hour_ago = now() - timedelta(hours=1)
    asked = sorted(
        {run.cause: run.created_at for run in runs if run.requested_by and run.created_at > hour_ago}.values()
    )
    if len(asked) >= per_hour:
        minutes = (asked[-per_hour] - hour_ago) // timedelta(minutes=1) + 1
        raise InputError(f"reruns are limited to {per_hour} an hour for a pull request; try again in {minutes} min")


def _work(assessment: Assessment, job: Job) -> str:
    # A task's repr leaves its recording out, so that the digests of stored runs stay as they were.
    recordings = [task.recording for task in job.tasks if isinstance(task, Comparison) and task.recording]
    return digest(assessment.trees, [task.numbered(1) for task in job.tasks], job.card, *recordings)


def _start(
    assessment: Assessment, jobs: Sequence[Job], cause: str, login: str | None, goes_on: bool = False, first: int = 0
) -> None:
    context = assessment.context
    runs = [
        Run(
            id=digest(context.repository.id, context.pull.number, cause, index),
            repository=context.repository.id,
            number=context.pull.number,
            head=context.pull.head,
            trusted=assessment.situation.trusted,
            trees=assessment.trees,
            work=_work(assessment, job),
            cause=cause,
            requested_by=login,
            job=job,
            goes_on_for=subject_of(context.pull) if goes_on else None,
        )
        for index, job in enumerate(jobs, first)
    ]
    context.services.runs.add(runs)
    for run in runs:
        measure.enqueue(context.services, run)
