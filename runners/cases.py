"""A case file's comparison, on its way to a runner and back."""

from dataclasses import asdict, dataclass
from statistics import geometric_mean
from typing import Annotated, Any, Literal

from annotated_types import Ge, Le, MinLen
from pydantic import TypeAdapter

from runners import statistics
from runners.agent.case.plan import Plan, label
from runners.agent.sequential import Series
from runners.benchmark import Benchmark, Shape
from runners.card import Card
from runners.job import Comparison
from runners.measurement import Accuracy, Measurement, Memory, PassedOver, Problem, Row, Side

_Times = Annotated[tuple[Annotated[float, Ge(1e-12), Le(1e12)], ...], MinLen(2)]


@dataclass(frozen=True)
class _Timing:
    """Seconds a call, one figure for each process."""

    shape: Shape
    old: _Times
    new: _Times
    method: str
    flops: float | None = None
    bytes_moved: float | None = None
    host: dict[Side, _Times] | None = None
    memory: Memory | None = None
    reached: dict[str, bool] | None = None
    reproducers: dict[str, str] | None = None


@dataclass(frozen=True)
class _Result:
    rows: tuple[_Timing, ...]
    accuracy: tuple[Accuracy, ...]
    identical: Literal["yes", "no", "unstable"] | None
    problems: tuple[Problem, ...]
    environment: dict[str, str]
    variations: tuple[str, ...] = ()
    passed_over: tuple[PassedOver, ...] = ()


def describe(task: Comparison) -> dict[str, Any]:
    benchmark = task.benchmark
    assert benchmark.case
    listed = _listed(task)
    shapes = [*listed, *(shape for shape in task.extra_shapes if shape not in listed)]
    plan = Plan(
        name=task.name,
        case=benchmark.case,
        build=benchmark.build,
        arms={"old": asdict(task.old), "new": asdict(task.new)},
        shapes=shapes,
        listed=len(listed),
        bounds={name: list(ends) for name, ends in benchmark.bounds.items()},
        tolerances=[asdict(tolerance) for tolerance in (benchmark.tolerance, *task.claimed_tolerances)],
        exact=task.exact,
        goals=statistics.describe_goals(task.goals, shapes),
        attempt=task.attempt,
        memcheck=benchmark.memcheck,
        timeout=benchmark.timeout,
        watched={tree: [*map(asdict, functions)] for tree, functions in task.watched.items()},
        suspicions=list(task.suspicions),
        **settings_for(benchmark, task.device == "cuda"),
    )
    return {"kind": "case", "timeout": benchmark.timeout, "plan": asdict(plan)}


def settings_for(benchmark: Benchmark, on_gpu: bool) -> dict[str, Any]:
    return {
        "device": "cuda" if on_gpu else "cpu",
        "processes": benchmark.processes or (6 if on_gpu else 4),
        "cold": benchmark.cache == "cold" if benchmark.cache else on_gpu,
        "budget": benchmark.budget or (30 if on_gpu else 10),
    }


def interpret(task: Comparison, raw: dict[str, Any], card: Card) -> Measurement:
    """Raises ValueError where `raw` is not what a runner sends."""
    result = TypeAdapter(_Result).validate_python(raw)
    listed = [timing.shape for timing in result.rows] if task.recording else _listed(task)
    series = [Series(timing.old, timing.new, timing.shape in listed) for timing in result.rows]
    intervals, geomean = statistics.compare(series, task.attempt)
    clocks = (timing.host or {} for timing in result.rows)
    by_host = [
        Series(host.get("old", each.old), host.get("new", each.new)) for host, each in zip(clocks, series, strict=True)
    ]
    host_intervals, _ = statistics.compare(by_host, task.attempt)
    rows = tuple(
        Row(
            label(timing.shape),
            timing.shape,
            old=geometric_mean(timing.old) * 1e6,
            new=geometric_mean(timing.new) * 1e6,
            unit="µs",
            speed=speed,
            joint=joint,
            extra=timing.shape not in listed,
            old_samples=tuple(seconds * 1e6 for seconds in timing.old),
            new_samples=tuple(seconds * 1e6 for seconds in timing.new),
            rate=_rate(timing),
            method=timing.method,
            host=host,
            host_times=(geometric_mean(whole.old) * 1e6, geometric_mean(whole.new) * 1e6),
            memory=timing.memory,
            reached=timing.reached,
            reproducers=timing.reproducers,
        )
        for timing, (speed, joint), (_, host), whole in zip(
            result.rows, intervals, host_intervals, by_host, strict=True
        )
    )
    is_whole = sum(not row.extra for row in rows) == len(listed)
    return Measurement(
        task,
        card,
        rows,
        geomean if is_whole else None,
        result.accuracy,
        result.identical,
        problems=result.problems,
        environment=result.environment,
        variations=result.variations,
        passed_over=result.passed_over,
    )


def _listed(task: Comparison) -> list[Shape]:
    """A case that lists no shape is run once, on its own defaults."""
    shapes = task.benchmark.shapes
    return [shape for index, shape in enumerate(shapes) if shape not in shapes[:index]] or [{}]


def _rate(timing: _Timing) -> str | None:
    seconds = geometric_mean(timing.new)
    stated = ((timing.flops, 1e12, "TFLOP/s"), (timing.bytes_moved, 1e9, "GB/s"))
    return ", ".join(f"{float(f'{work / seconds / per:.4g}'):g} {unit}" for work, per, unit in stated if work) or None
