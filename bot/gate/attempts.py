"""Which earlier measurements bear on a task."""

from collections.abc import Sequence
from dataclasses import replace

from bot.gate.suite import Suite
from runners.job import Comparison, Task
from runners.measurement import Measurement, Problem


def is_current(measurement: Measurement, suite: Suite) -> bool:
    """Whether the benchmark still has the settings and files that it was measured with."""
    task = measurement.task
    if not isinstance(task, Comparison):
        return True
    entry = (suite.supplied if task.supplied_by_pr else suite.trusted).get(task.name)
    return entry is not None and replace(entry.comparison, old=task.old, new=task.new).experiment == task.experiment


def comparisons(done: Sequence[Measurement]) -> list[tuple[Comparison, Measurement]]:
    return [(each.task, each) for each in done if isinstance(each.task, Comparison)]


def attempts_at(task: Task, done: Sequence[Measurement], card: str | None = None) -> list[Measurement]:
    """In the order of `done`, which is oldest first."""
    on_card = (m for m in done if card is None or (m.card and (m.card.name == card or m.card.matches(card))))
    return [measurement for measurement in on_card if measurement.task.experiment == task.experiment]


def has_result(measurement: Measurement) -> bool:
    """Whether the code was put to the test. Running it again would only be a second try."""
    return not any(problem.side is None for problem in measurement.problems)


def is_pre_existing(problem: Problem, measurement: Measurement) -> bool:
    return any(p.side == "old" and (p.kind, p.shape) == (problem.kind, problem.shape) for p in measurement.problems)
