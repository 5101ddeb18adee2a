"""Pairs the rows that an existing benchmark gives on its two sides, and reports those that have no partner."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from runners.agent.result import Result
from runners.formats.read import Reading

Readings = dict[str, list[Reading]]
"""For `old` and `new`, what each process gave."""

_MOST_FAILURES = 10
_MOST_NAMED = 5
_MOST_APART = 16  # more are the steps of a loop
_DISTINCT = 1.1


def paired_rows(readings: Readings) -> list[dict[str, Any]]:
    """The rows that every process of both sides gave, in one unit."""
    return _common_rows(_repeats_apart(_with_lookalikes(readings)))


def _common_rows(readings: Readings) -> list[dict[str, Any]]:
    processes = [reading.results for arm in readings.values() for reading in arm]
    return [
        {
            "name": name,
            "shape": first.shape,
            "unit": first.unit,
            "better": first.better,
            **{side: [reading.results[name].value for reading in arm] for side, arm in readings.items()},
        }
        for name, first in processes[0].items()
        if all(name in results and results[name].unit == first.unit for results in processes)
    ]


def _with_lookalikes(readings: Readings) -> Readings:
    """A row is a summary of others only if it is one in every process."""
    proper = {name for arm in readings.values() for reading in arm for name in reading.results}

    def whole(reading: Reading) -> Reading:
        back = {name: result for name, result in reading.summaries.items() if name in proper}
        return replace(reading, results=reading.results | back)

    return {side: list(map(whole, arm)) for side, arm in readings.items()}


def _repeats_apart(readings: Readings) -> Readings:
    """A row's repeats that differ alike in every process are different things, whose median could hide a slowdown."""
    processes = [reading for arm in readings.values() for reading in arm]
    apart = set()
    for name, first in processes[0].results.items():
        if 0 < len(first.repeats) <= _MOST_APART and all(
            name in each.results and len(each.results[name].repeats) == len(first.repeats) for each in processes
        ):
            for arm in readings.values():
                places = list(zip(*(reading.results[name].repeats for reading in arm), strict=True))
                if max(map(min, places)) > _DISTINCT * min(map(max, places)):
                    apart.add(name)

    def spread(reading: Reading) -> Reading:
        results = {}
        for name, result in reading.results.items():
            each = (
                {f"{name} #{n}": replace(result, value=value) for n, value in enumerate(result.repeats, 1)}
                if name in apart
                else {name: result}
            )
            results.update(each)
        return replace(reading, results=results)

    return {side: list(map(spread, arm)) for side, arm in readings.items()}


def marks_clash(readings: Readings) -> bool:
    """Whether 1,234 was taken for a thousand or so in one process, while another shows a decimal comma."""
    return {"comma", "unclear"} <= {mark for arm in readings.values() for reading in arm for mark in reading.marks}


def report_gaps(readings: Readings, logs: Mapping[str, str], result: Result) -> None:
    """Every row that is not compared is accounted for."""
    readings = _with_lookalikes(readings)
    for side, arm in readings.items():
        if unread := next((reading.unread for reading in arm if reading.unread), None):
            count = f" (and {len(unread) - 1} more)" if unread[1:] else ""
            remedy = "print it like the others, fit the settings to it, or leave it out with `rows`"
            message = f"`{unread[0][:120]}`{count} looks like a row, and was not read; {remedy}"
            result.report("bad-output", None, message, log=logs[side])
    failures = {side: {f.name: f for reading in arm for f in reading.failures} for side, arm in readings.items()}
    # What only the head fails comes first, so that no number of old failures can hide it.
    failed = sorted({*failures["old"], *failures["new"]}, key=lambda name: (name in failures["old"], name))
    for name in failed[:_MOST_FAILURES]:
        for side, failure in ((side, own[name]) for side, own in failures.items() if name in own):
            kind = "wrong-result" if failure.incorrect else "crash"
            result.report(kind, side, f"`{name}` failed: {failure.reason[:300]}", {"row": name}, logs[side])

    steady = {side: _steady_rows(arm) for side, arm in readings.items()}
    for side, other in (("new", "old"), ("old", "new")):
        if lost := [
            name for name, unit in steady[other].items() if steady[side].get(name) != unit and name not in failed
        ]:
            message = f"the {side} side lacks these rows, or gives them in another unit: {_listed(lost)}"
            result.report("missing-rows", side, message, {"row": lost[0]}, logs[side])

    seen = dict.fromkeys(name for arm in readings.values() for reading in arm for name in reading.results)
    if unsteady := [name for name in seen if not any(name in rows for rows in (*steady.values(), failed))]:
        for side, log in logs.items():
            message = f"some rows come and go between runs: {_listed(unsteady)}; keep figures out of the rows' names"
            result.report("bad-output", side, message, {"row": unsteady[0]}, log)
    if skipped := [name for name in readings["new"][0].skipped if name not in seen]:
        result.environment["skipped by both arms"] = _listed(skipped)


def report_inexact(rows: Sequence[Mapping[str, Any]], result: Result) -> None:
    for side in ("old", "new"):
        if changing := [row["name"] for row in rows if len(set(row[side])) > 1]:
            message = f"the benchmark is marked `deterministic`, but two runs differ in {_listed(changing)}"
            result.report("bad-output", side, message)


def _steady_rows(arm: Sequence[Reading]) -> dict[str, str]:
    """The unit of each row that all of a side's processes give alike."""
    return {row["name"]: row["unit"] for row in _common_rows({"arm": list(arm)})}


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(f"`{name[:120]}`" for name in names[:_MOST_NAMED]) + more
