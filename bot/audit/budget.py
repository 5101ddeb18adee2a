"""Measuring pairs of commits within a budget of device time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bot.audit.cache import Cache
from rules.git import Repository
from runners.backends.pool import Pool
from runners.card import Card
from runners.job import Comparison, Job
from runners.measurement import Measurement
from runners.run import run_job


class OutOfBudget(Exception):
    pass


@dataclass(frozen=True)
class Runners:
    """The runners, as the audit may use them."""

    run: Callable[[Job], Sequence[Measurement]]
    cards: tuple[Card, ...]
    minutes: float

    @classmethod
    def of(
        cls,
        pool: Pool,
        repo: Repository,
        minutes: float,
        progress: Callable[[str], None],
        cancelled: Callable[[], bool] = lambda: False,
        origin: str | None = None,
    ) -> "Runners":
        def run(job: Job) -> Sequence[Measurement]:
            return run_job(job, repo.git_dir, pool, progress, cancelled, background=True, origin=origin)

        return cls(run, pool.cards(), minutes)


class DeviceBudget:
    """What an earlier audit measured costs nothing."""

    def __init__(self, runners: Runners, trusted: str, cache: Cache, progress: Callable[[str], None]) -> None:
        self._runners, self._trusted, self._cache, self._progress = runners, trusted, cache, progress
        self._seconds_left = runners.minutes * 60
        # One kind of GPU throughout, or a bisection would compare the GPUs.
        self._gpu = next((card.name for card in runners.cards if card.is_gpu), None)

    def measure(self, old: str, new: str, comparison: Comparison) -> Measurement:
        """Raises OutOfBudget."""
        job = Job(old, new, (comparison,), None if comparison.benchmark.device == "cpu" else self._gpu)
        key = job, comparison.recording  # which a job's repr leaves out
        return self._cache.through(Measurement, key, lambda: self._run(job, comparison), lambda made: not made.problems)

    def _run(self, job: Job, comparison: Comparison) -> Measurement:
        if self._seconds_left < 1:
            raise OutOfBudget
        self._progress(f"Measuring {comparison.name}: {job.head[:10]} against {job.base[:10]}")
        benchmark = replace(comparison.benchmark, timeout=min(comparison.benchmark.timeout, self._seconds_left))
        (made,) = self._runners.run(
            replace(job, tasks=(replace(comparison, benchmark=benchmark),), trusted=self._trusted)
        )
        self._seconds_left -= made.seconds
        if benchmark != comparison.benchmark and any(problem.kind == "timeout" for problem in made.problems):
            raise OutOfBudget
        return made
