"""The kinds of task, on the host: how each is described to a runner, and how the answer is read."""

from typing import Any, Protocol

from runners import cases, commands, recorded, trials
from runners.card import Card
from runners.job import Task
from runners.measurement import Measurement, Problem


class TaskKind(Protocol):
    def describe(self, task: Any) -> dict[str, Any]:
        """JSON, with the `kind` that picks an entry of the runner's own table, and a `timeout`."""

    def interpret(self, task: Any, raw: dict[str, Any], card: Card) -> Measurement:
        """Raises ValueError where `raw` is not what a runner sends."""


KINDS: dict[str, TaskKind] = {"case": cases, "recording": recorded, "command": commands, "trial": trials}


def describe(task: Task) -> dict[str, Any]:
    return KINDS[task.runs_as].describe(task)


def interpret(task: Task, raw: dict[str, Any], card: Card) -> Measurement:
    try:
        return KINDS[task.runs_as].interpret(task, raw, card)
    except ValueError as error:
        problem = Problem("runner-failed", None, "the runner's answer makes no sense", log=str(error)[:2000])
        return Measurement(task, card, problems=(problem,))
