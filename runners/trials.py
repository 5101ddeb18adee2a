"""A fix's trial, on its way to a runner and back."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from runners.card import Card
from runners.job import Trial
from runners.measurement import Measurement, TrialRun


@dataclass(frozen=True)
class _TrialResult:
    old: TrialRun
    new: TrialRun


def describe(task: Trial) -> dict[str, Any]:
    return {"kind": "trial", "timeout": task.timeout, "of": task.kind, "command": task.command, "build": task.build}


def interpret(task: Trial, raw: dict[str, Any], card: Card) -> Measurement:
    """Raises ValueError where `raw` is not what a runner sends."""
    result = TypeAdapter(_TrialResult).validate_python(raw)
    return Measurement(task, card, old_run=result.old, new_run=result.new)
