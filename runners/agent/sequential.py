"""Intervals across processes, and whether they call for more sampling.

The runner needs them to know when to stop, so they use only the standard library.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

LOOKS = 4
"""How often a run may consult its intervals."""

_PLAIN_RISK = 0.05
_JOINT_RISK = 0.01
_LEAST_VARIANCE = 0.0005**2  # processes that agree to the timer's last tick still do not agree exactly
_NOISY = math.log(1.05)
_WILD = math.log(1.5)


@dataclass(frozen=True)
class Series:
    """One row's times, one for each process and at least two a side.

    Rows list their processes in the same order. A row that was settled early lacks the last ones.
    """

    old: Sequence[float]
    new: Sequence[float]
    listed: bool = True
    """Whether it counts towards the geomean."""


class Estimate(NamedTuple):
    """New is `ratio` times as fast as old."""

    ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimates:
    each: list[Estimate]
    """At 95%, a row at a time."""
    joint: list[Estimate]
    """At 99% for all rows and looks together."""
    geomean: Estimate | None


def estimate(series: Sequence[Series], attempt: int = 1) -> Estimates:
    # The squares' reciprocals have a finite sum, so no number of attempts doubles the risk.
    risk = _JOINT_RISK / (LOOKS * attempt**2)
    logs = [([*map(math.log, row.old)], [*map(math.log, row.new)]) for row in series]
    listed = [pair for pair, row in zip(logs, series, strict=True) if row.listed]
    geomean = None
    if listed:
        # A process's bias is shared by its rows, so average within each process first.
        old, new = ([fmean(process) for process in zip(*arm, strict=False)] for arm in zip(*listed, strict=True))
        geomean = _welch(old, new, risk)
    return Estimates(
        each=[_welch(old, new, _PLAIN_RISK) for old, new in logs],
        joint=[_welch(old, new, risk / len(logs)) for old, new in logs],
        geomean=geomean,
    )


def settled(estimates: Estimates, goals: Sequence[Mapping[str, Any]], series: Sequence[Series]) -> bool:
    return not open_rows(estimates, goals, series)


def open_rows(
    estimates: Estimates, goals: Sequence[Mapping[str, Any]], series: Sequence[Series], give_up: bool = True
) -> set[int]:
    """The rows behind each interval that is not clear of its goal's threshold, nor too wide ever to be."""
    return {
        row
        for goal in goals
        for interval, rows in _concerned(estimates, goal, series)
        if not (_is_clear(interval, goal["threshold"]) or (give_up and _is_hopeless(interval, goal["threshold"])))
        for row in rows
    }


def _concerned(
    estimates: Estimates, goal: Mapping[str, Any], series: Sequence[Series]
) -> list[tuple[Estimate, list[int]]]:
    if goal["over"] == "each":
        return [(interval, [row]) for row, interval in enumerate(estimates.joint) if goal["row"] in (None, row)]
    if estimates.geomean is None:
        return []
    listed = {row: interval for row, interval in enumerate(estimates.joint) if series[row].listed}
    if goal["over"] == "geomean":
        return [(estimates.geomean, list(listed))]
    extreme = Estimate(*map(max if goal["over"] == "best" else min, zip(*listed.values(), strict=True)))
    return [(extreme, [row for row, interval in listed.items() if not _is_clear(interval, goal["threshold"])])]


def _is_clear(interval: Estimate, threshold: float) -> bool:
    return not interval.low <= threshold <= interval.high


def _is_hopeless(interval: Estimate, threshold: float) -> bool:
    """On a noisy machine, the looks that remain would not narrow the interval to a third.

    A wild one is still worth narrowing: it rules out not even a gross regression.
    """
    reach = math.log(interval.high / interval.low) / 2
    distance = abs(math.log(interval.ratio / threshold))
    return _NOISY < reach < _WILD and distance < min(reach / 3, 2 * _NOISY)


def _welch(old: Sequence[float], new: Sequence[float], risk: float) -> Estimate:
    """Welch's interval for the difference between two sides' mean logarithms."""
    shares = [(max(_variance(arm), _LEAST_VARIANCE) / len(arm), len(arm) - 1) for arm in (old, new)]
    total = sum(share for share, _ in shares)
    freedom = total**2 / sum(share**2 / count for share, count in shares)
    reach = critical_t(math.floor(freedom + 1e-9), risk) * math.sqrt(total)
    reach = min(reach, math.log(1e6))  # two processes a side can give an interval that overflows
    centre = fmean(old) - fmean(new)
    return Estimate(math.exp(centre), math.exp(centre - reach), math.exp(centre + reach))


def _variance(values: Sequence[float]) -> float:
    """The standard library's counts in exact fractions, which is far slower."""
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


@cache
def critical_t(freedom: int, risk: float) -> float:
    """The size that Student's t exceeds with probability `risk`."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if 1 - _t_within(freedom, angle) > risk else (low, angle)
    return math.sqrt(freedom) * math.tan(high)


def _t_within(freedom: int, angle: float) -> float:
    """P(|t| < sqrt(freedom) tan(angle)), which for whole degrees of freedom is a finite series in the cosine."""
    odd = freedom % 2
    term, total = math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
