"""An existing benchmark's comparison, on its way to a runner and back."""

from dataclasses import asdict, dataclass, fields
from statistics import geometric_mean
from typing import Annotated, Any

from annotated_types import Ge, Le, MaxLen, MinLen
from pydantic import TypeAdapter

from runners import statistics
from runners.agent.command import CommandPlan, as_times
from runners.benchmark import Shape
from runners.card import Card
from runners.formats.read import MOST_ROWS
from runners.formats.settings import OutputSettings
from runners.formats.units import Better
from runners.job import Comparison
from runners.machine_code import MachineCode
from runners.measurement import Interval, Measurement, Problem, Row, Side, TrialRun

_PROCESSES = 5
_BUDGET = 120
_Figures = Annotated[tuple[Annotated[float, Ge(0), Le(1e30)], ...], MinLen(2)]


@dataclass(frozen=True)
class _Row:
    """One figure for each process."""

    name: str
    shape: Shape
    unit: str
    better: Better
    old: _Figures
    new: _Figures


@dataclass(frozen=True)
class _CommandResult:
    rows: Annotated[tuple[_Row, ...], MaxLen(MOST_ROWS)]
    problems: tuple[Problem, ...]
    environment: dict[str, str]
    checks: dict[Side, TrialRun]
    machine_code: MachineCode | None


def describe(task: Comparison) -> dict[str, Any]:
    benchmark = task.benchmark
    assert benchmark.command is not None
    plan = CommandPlan(
        name=task.name,
        command=benchmark.command,
        build=benchmark.build,
        check=benchmark.check,
        symbols=task.symbols,
        output={field.name: getattr(benchmark, field.name) for field in fields(OutputSettings)},
        arms={"old": asdict(task.old), "new": asdict(task.new)},
        goals=statistics.describe_goals(task.goals),
        attempt=task.attempt,
        processes=benchmark.processes or _PROCESSES,
        budget=benchmark.budget or _BUDGET,
    )
    return {"kind": "command", "timeout": benchmark.timeout, "plan": asdict(plan)}


def interpret(task: Comparison, raw: dict[str, Any], card: Card) -> Measurement:
    """Raises ValueError where `raw` is not what a runner sends."""
    result = TypeAdapter(_CommandResult).validate_python(raw)
    if task.benchmark.deterministic:
        rows = tuple(map(_exact_row, result.rows))
        geomean = _exactly(geometric_mean(row.speed.ratio for row in rows)) if rows else None
    else:
        if not all(all(row.old + row.new) for row in result.rows):
            raise ValueError("a timing is zero")
        series = [as_times(row.old, row.new, row.better) for row in result.rows]
        intervals, geomean = statistics.compare(series, task.attempt)
        rows = tuple(_timed_row(row, *pair) for row, pair in zip(result.rows, intervals, strict=True))
    # Without the rows that the head lost, a geomean would flatter it.
    is_whole = not any(problem.side == "new" for problem in result.problems)
    return Measurement(
        task,
        card,
        rows,
        geomean if is_whole else None,
        old_run=result.checks.get("old"),
        new_run=result.checks.get("new"),
        machine_code=result.machine_code,
        problems=result.problems,
        environment=result.environment,
    )


def _timed_row(row: _Row, speed: Interval, joint: Interval) -> Row:
    old, new = geometric_mean(row.old), geometric_mean(row.new)
    method = f"the benchmark's own figure, from {len(row.new)} processes a side"
    return Row(row.name, row.shape, old, new, row.unit, speed, joint, False, row.old, row.new, method=method)


def _exact_row(row: _Row) -> Row:
    old, new = row.old[0], row.new[0]
    # A count may go to zero or come from it, which has no ratio; with one added, it keeps its direction.
    offset = 0 if old and new else 1
    lower = (old + offset) / (new + offset)
    ratio = _exactly(lower if row.better == "lower" else 1 / lower)
    return Row(row.name, row.shape, old, new, row.unit, ratio, ratio, method="compared exactly")


def _exactly(ratio: float) -> Interval:
    return Interval(ratio, ratio, ratio)
