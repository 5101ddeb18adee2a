"""From a job to its measurements."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

from runners.agent.errors import Refused
from runners.agent.settings import MIB
from runners.backends.dispatch import Order, dispatch
from runners.backends.events import TaskOutcome
from runners.backends.pool import Pool
from runners.card import Card
from runners.errors import RunnerError
from runners.export.parcel import pack
from runners.job import Job, Task
from runners.measurement import Measurement, Problem
from runners.tasks import describe, interpret


def run_job(
    job: Job,
    git_dir: Path,
    pool: Pool,
    progress: Callable[[str], None] = lambda line: None,
    cancelled: Callable[[], bool] = lambda: False,
    *,
    background: bool = False,
    origin: str | None = None,
) -> tuple[Measurement, ...]:
    """One measurement for each task. A runner's failure, or a cancellation, is a `runner-failed` problem.

    `cancelled` is asked several times a second. A `background` job gives way to any other that waits for its device.
    `origin` is the URL from which relative submodule URLs count, for a repository that has no such remote.
    """
    size_limit = max((runner.limits.disk_mb for runner in pool.runners.values()), default=0) * MIB
    measured: dict[int, Measurement] = {}
    with TemporaryFile() as parcel:  # it has no name, so it goes however this process ends
        try:
            if not pool.runners:
                raise RunnerError("no runner is set up; add one under `runners`")
            trees = pack(job, git_dir.absolute(), parcel, size_limit, progress, origin)
        except Refused as error:
            return _unmeasured(job.tasks, Problem("build-failed", None, f"its files were refused: {error}"))
        except (RunnerError, OSError) as error:
            return _unmeasured(job.tasks, Problem("runner-failed", None, str(error)))
        # Tasks for the processor neither hold a GPU nor go without a result for lack of one.
        on_gpu = [_needs_gpu(task, pool) for task in job.tasks]
        for gpu in dict.fromkeys(on_gpu):
            tasks = {index: task for index, task in enumerate(job.tasks) if on_gpu[index] == gpu}
            described = [{"description": describe(task), "harness": task.harness} for task in tasks.values()]
            order = Order(described, trees, parcel, gpu, job.card, background, progress, cancelled)
            measured.update(zip(tasks, _measure(list(tasks.values()), order, pool), strict=True))
    return tuple(measured[index] for index in range(len(job.tasks)))


def _needs_gpu(task: Task, pool: Pool) -> bool:
    if task.device == "any":  # a runner that did not answer may have one
        return bool(pool.unreachable()) or any(card.is_gpu for card in pool.cards())
    return task.device == "cuda"


def _measure(tasks: Sequence[Task], order: Order, pool: Pool) -> Sequence[Measurement]:
    try:
        delivery = dispatch(order, pool)
    except RunnerError as error:
        return _unmeasured(tasks, Problem("runner-failed", None, str(error)))
    measurements = []
    for task, outcome in zip(tasks, delivery.outcomes, strict=True):
        measurement = _interpret(task, outcome, delivery.started.card)
        environment = {"runner": delivery.runner, **delivery.started.environment, **measurement.environment}
        measurements.append(replace(measurement, environment=environment, seconds=outcome.seconds))
    return measurements


def _interpret(task: Task, outcome: TaskOutcome, card: Card) -> Measurement:
    if outcome.raw is None:
        return Measurement(task, card, problems=(Problem(outcome.problem, None, outcome.message, log=outcome.log),))
    return interpret(task, outcome.raw, card)


def _unmeasured(tasks: Sequence[Task], problem: Problem) -> tuple[Measurement, ...]:
    return tuple(Measurement(task, None, problems=(problem,)) for task in tasks)
