"""What a command benchmark's check and machine code say of a change to compiled code."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from bot.gate.suite import Entry
from rules import globs
from rules.changed.functions import ChangedFunction
from runners.job import Comparison
from runners.measurement import Measurement

_MOST_PROBED = 8


class Sighting(NamedTuple):
    timed: bool
    checked: bool
    reason: str
    is_beyond_reach: bool = False


def told(entries: Mapping[str, Entry], functions: Sequence[ChangedFunction]) -> dict[str, Entry]:
    """The commands, each with the names of the functions to look out for."""
    names = tuple(dict.fromkeys(_symbol(each) for each in functions if each.head and not each.is_python))
    return {
        name: replace(entry, comparison=replace(entry.comparison, symbols=names[:_MOST_PROBED]))
        for name, entry in entries.items()
        if entry.comparison.runs_as == "command"
    }


def blindness(measurement: Measurement, functions: Sequence[ChangedFunction]) -> str:
    """Why it says nothing of the changed code; empty if it may."""
    if not (functions and measurement.machine_code and measurement.machine_code.same):
        return ""
    return (
        f"Benchmark `{measurement.task.name}` has the same machine code on the base and the head;"
        " build and run one that has the changed code."
    )


def sighting(function: ChangedFunction, measurements: Sequence[Measurement]) -> Sighting | None:
    """None where machine code does not tell."""
    name = _symbol(function)
    covering = {
        each.task.name: each.machine_code
        for each in measurements
        if isinstance(each.task, Comparison) and globs.matches(function.path, each.task.benchmark.paths)
    }
    known = {benchmark: code for benchmark, code in covering.items() if code and not function.is_python}
    if differs := [benchmark for benchmark, code in known.items() if name in code.changed]:
        timed, checked = (
            any(name in names for names in each)
            for each in zip(*((c.timed, c.checked) for c in known.values()), strict=True)
        )
        reason = "" if timed and checked else f"its machine code differs in what `{differs[0]}` runs"
        return Sighting(timed, checked, reason + (", though it was not seen to run" if reason and not timed else ""))
    if known and known == covering and all(code.same or name in code.unchanged for code in known.values()):
        return Sighting(False, False, f"the change does not alter it in the machine code of `{min(known)}`", True)
    return None


def unchecked(measurements: Sequence[Measurement]) -> list[str]:
    """The commands that were timed with nothing to check their results."""
    tasks = (each.task for each in measurements if each.rows and isinstance(each.task, Comparison))
    return sorted({task.name for task in tasks if task.runs_as == "command" and not task.benchmark.check})


def _symbol(function: ChangedFunction) -> str:
    return re.split(r"::|\.", function.name)[-1]
