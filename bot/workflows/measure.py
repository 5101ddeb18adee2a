"""The queue of measurements. A run's row in the store says what to do and how it ended."""

import logging
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from dbos import DBOS, EnqueueOptions
from github import GithubException
from sqlalchemy.exc import DBAPIError, OperationalError

from bot import logs
from bot.gate.cards import Cards
from bot.github.events import Refresh, RunProgress
from bot.github.mirror import FetchError
from bot.github.retry import Unavailable
from bot.report.wording import printable
from bot.store.tables import Run
from bot.workflows import metrics
from bot.workflows.queues import MEASUREMENTS
from bot.workflows.recovery import is_storage_failure, outlasts_storage
from bot.workflows.services import Services
from runners.measurement import Measurement, Problem
from runners.run import run_job

log = logging.getLogger(__name__)
_JOBS_AT_ONCE = 16  # in each lane of each process; a job that finds no free device waits on the runner
_CANCEL_CHECK_SECONDS = 1
_PROGRESS_SECONDS = 20  # each report costs two of GitHub's 5,000 requests an hour
_FETCH_ATTEMPTS = 8


def register_queue() -> None:
    DBOS.register_queue(MEASUREMENTS, partition_worker_concurrency=_JOBS_AT_ONCE, polling_interval_sec=0.2)


def cards(services: Services) -> Cards:
    return Cards.of(services.pool)


def enqueue(services: Services, run: Run, attempt: int = 0, delay: float = 0) -> None:
    options: EnqueueOptions = {
        "workflow_name": "measure",
        "queue_name": MEASUREMENTS,
        "workflow_id": f"measure/{run.id}/{attempt}",
        # A lane for each urgency and GPU, so that no backlog keeps another kind of job from reaching its runner.
        "queue_partition_key": f"{'background' if _is_background(run) else 'requested'}/{run.job.card or 'any'}",
    }
    services.queues.enqueue(options, delay, run.id, attempt)


def _is_background(run: Run) -> bool:
    return run.requested_by is None


def cancel(services: Services, run: Run) -> None:
    """The worker that has it sees this in the store, and ends the job."""
    services.runs.cancel(run.id)


@DBOS.workflow(name="measure")
@outlasts_storage
def measure(run_id: str, attempt: int) -> None:
    services = Services.current
    run = services.runs.get(run_id)
    repository = services.installed(run.repository)
    with logs.tagged(run=run.id, repository=repository.name, pull=run.number):
        if run.state in ("queued", "running"):
            metrics.RUNS.labels(_attempt(services, run, attempt)).inc()
        services.queues.submit(Refresh(repository, run.number, routine=True), f"measured-{run.id}-{attempt}")


def _attempt(services: Services, run: Run, attempt: int) -> str:
    try:
        measurements = _run(services, run)
    except (Unavailable, FetchError, GithubException) as error:
        log.warning("%s", error)
        if attempt + 1 < _FETCH_ATTEMPTS:
            enqueue(services, run, attempt + 1, delay=max(2**attempt, getattr(error, "wait", 0)))
            return "postponed"
        measurements = _failed(run, "the commits could not be fetched from GitHub")
    except Exception as error:
        if is_storage_failure(error):
            raise
        log.exception("internal error")
        measurements = _failed(run, f"an internal error stopped the run ({type(error).__name__}); see the server's log")
    if services.stopping.is_set():
        enqueue(services, run, attempt + 1, delay=1)
        return "postponed"
    if not _record(services, run, measurements):
        return "cancelled"
    log.info("measured")
    return "done"


def _record(services: Services, run: Run, measurements: tuple[Measurement, ...]) -> bool:
    """Outlasts an outage of the database, after which the run would otherwise show as running for good."""
    while True:
        try:
            return services.runs.finish(run.id, measurements)
        except OperationalError as error:
            log.warning("could not store the result yet: %s", error.orig)
            if services.stopping.wait(_CANCEL_CHECK_SECONDS):
                raise


def _run(services: Services, run: Run) -> tuple[Measurement, ...]:
    with services.app.client(services.installed(run.repository)) as client, services.mirrors.open(client) as mirror:
        # The base is an ancestor of the head, so it comes along.
        mirror.fetch(commits={f"refs/runs/{run.number}/{name}": getattr(run, name) for name in ("head", "trusted")})
        measurements = run_job(
            replace(run.job, trusted=run.trusted),
            mirror.repo.git_dir,
            services.pool,
            _reporter(services, run),
            _canceller(services, run),
            background=_is_background(run),
            origin=client.facts.clone_url,
        )
        if any(each.card is None and each.problems for each in measurements) and not services.runs.is_over(run.id):
            mirror.verify()  # no runner was reached, perhaps because the trees could not be read
        return measurements


def _canceller(services: Services, run: Run) -> Callable[[], bool]:
    due, over = 0.0, False

    def cancelled() -> bool:
        nonlocal due, over
        if not over and time.monotonic() >= due:
            due = time.monotonic() + _CANCEL_CHECK_SECONDS
            with suppress(DBAPIError):  # a job is worth more than a moment without the database
                over = services.runs.is_over(run.id)
        return over or services.stopping.is_set()

    return cancelled


def _reporter(services: Services, run: Run) -> Callable[[str], None]:
    due = 0.0

    def report(line: str) -> None:
        nonlocal due
        with suppress(DBAPIError):
            if time.monotonic() >= due and services.runs.note_progress(run.id, printable(line)[:200]):
                due = time.monotonic() + _PROGRESS_SECONDS
                services.queues.submit(RunProgress(services.installed(run.repository), run.number), uuid.uuid4().hex)

    return report


def _failed(run: Run, message: str) -> tuple[Measurement, ...]:
    return tuple(Measurement(task, None, problems=(Problem("runner-failed", None, message),)) for task in run.job.tasks)
