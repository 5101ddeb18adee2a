"""An existing benchmark from start to end: build, then whole processes of the two sides in turn."""

import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from runners.agent import check, tryout
from runners.agent.building import build_trees
from runners.agent.code import probe
from runners.agent.code.compare import compare, entries
from runners.agent.gpu_state import Monitor
from runners.agent.pairing import Readings, marks_clash, paired_rows, report_gaps, report_inexact
from runners.agent.program import Program
from runners.agent.result import Failure, Result
from runners.agent.sequential import LOOKS, Series, estimate, settled
from runners.agent.workspace import Workspace
from runners.formats.settings import OutputSettings

_FEWEST_ROUNDS = 2
_HANG = 3  # times the slowest process that did end


@dataclass(frozen=True, kw_only=True)
class CommandPlan:
    name: str
    command: str
    build: str | None
    check: str | None
    symbols: Sequence[str]
    """The names of the changed functions."""
    output: dict[str, Any]
    """The fields of OutputSettings."""
    arms: dict[str, dict[str, Any]]
    goals: list[dict[str, Any]]
    attempt: int
    processes: int
    """Of each side, before the first look at the intervals. Each further look doubles them."""
    budget: float


def run(description: Mapping[str, Any], workspace: Workspace) -> dict[str, Any]:
    if "tryout" in description:
        return tryout.run(description["tryout"], workspace)
    plan, result = CommandPlan(**description["plan"]), Result()
    result.environment["command"] = plan.command
    trees = sorted({arm["tree"] for arm in plan.arms.values()})
    checks: check.Runs = {}
    code = None
    try:
        if build_trees(workspace, plan.build, trees, plan.arms, result) == trees:
            if plan.build and trees[1:]:
                code = compare(plan.command, workspace)
            if plan.check and plan.check != check.SELF:
                checks = check.run(plan.check, plan.arms, workspace, result)
            if not result.new_arm_is_wrong() and all(problem["side"] for problem in result.problems):
                result.problems += _timed(plan, workspace, result)
            if plan.check == check.SELF and result.rows and not result.problems:
                checks = {side: {"outcome": "passed"} for side in plan.arms}
            if code and not result.problems:
                code |= _sightings(plan, code.get("changed", ()), workspace)
    except Failure as failure:
        result.report(failure.kind, failure.side, failure.message, log=failure.log)
    return {**asdict(result), "checks": checks, "machine_code": code}


def as_times(old: Sequence[float], new: Sequence[float], better: str) -> Series:
    return Series(old, new) if better == "lower" else Series([1 / rate for rate in old], [1 / rate for rate in new])


def _sightings(plan: CommandPlan, changed: Sequence[str], workspace: Workspace) -> dict[str, list[str]]:
    """Last of all, as it writes into the head's programs."""
    if not (names := set(plan.symbols) & set(changed)):
        return {}
    place, checks_itself = workspace.place("code", "head"), plan.check == check.SELF
    found = entries(names, place)
    seen = probe.sightings(found, plan.command, None if checks_itself else plan.check, place, workspace.remaining() / 2)
    return {**seen, "checked": seen["timed"]} if checks_itself else seen


def _timed(plan: CommandPlan, workspace: Workspace, result: Result) -> list[dict[str, Any]]:
    """The problems of the timing alone. One that the check has found does not void the figures."""
    own = Result(environment=result.environment)
    _measure(plan, workspace, own)
    result.rows = own.rows
    return own.problems


def _measure(plan: CommandPlan, workspace: Workspace, result: Result) -> None:
    output = OutputSettings(**plan.output)
    monitor = Monitor(workspace.device)
    old, new = programs = [
        Program(side, arm, plan.command, output, workspace.place(side, arm["tree"]), plan.check == check.SELF)
        for side, arm in plan.arms.items()
    ]
    workspace.progress(f"{plan.name}: running each side once")
    first = _first_round(programs, workspace, result)
    if marks_clash(first) and not result.problems:
        for program in programs:
            program.output = replace(output, decimal=",")
        first = _first_round(programs, workspace, result)
    if result.problems:
        return
    # The first processes filled the caches and compiled what they need, so their timings do not count.
    readings = {side: arm[:] if output.deterministic else [] for side, arm in first.items()}
    if output.deterministic:
        _round(programs, workspace, readings)
    else:
        try:
            _sample(plan, programs, workspace, monitor, readings)
            monitor.demand_quiet()
        finally:
            result.environment.update(monitor.environment() if workspace.device.is_gpu else {})
    if marks_clash(readings):
        raise Failure("bad-output", None, "some figures have a decimal comma, and others may; set `decimal`")
    _report_passed_over(old, new, result)
    rows = paired_rows(readings)
    if output.deterministic:
        report_inexact(rows, result)
    result.rows = [] if result.problems else rows
    report_gaps({side: first[side] + readings[side] for side in first}, {p.side: p.log for p in programs}, result)


def _report_passed_over(old: Program, new: Program, result: Result) -> None:
    """A part that fails on both sides, as an `rm` may, is no part of the measurement."""
    if statuses := new.passed_over - old.passed_over:
        message = f"a part of the command ended with status {min(statuses)}, which a later part hid"
        result.report("crash", "new", message, log=new.log)


def _first_round(programs: Sequence[Program], workspace: Workspace, result: Result) -> Readings:
    """Both sides run even if one fails, so that a failure which they share is not blamed on the change."""
    readings: Readings = {}
    patience = workspace.remaining() / len(programs)
    for program in programs:
        try:
            readings[program.side] = [program.run(patience)]
        except Failure as failure:
            failure = _fairly(failure, programs, patience)
            result.report(failure.kind, failure.side, failure.message, log=failure.log)
    return readings


def _round(programs: Sequence[Program], workspace: Workspace, readings: Readings) -> None:
    for program in random.SystemRandom().sample(programs, len(programs)):
        patience = workspace.remaining()
        try:
            readings[program.side].append(program.run(patience))
        except Failure as failure:
            raise _fairly(failure, programs, patience) from None


def _fairly(failure: Failure, programs: Sequence[Program], patience: float) -> Failure:
    """A process that was given little more time than the others took has not hung."""
    if failure.kind == "timeout" and patience < _HANG * max(program.slowest for program in programs):
        return Failure("timeout", None, "the benchmark ran out of time; raise `timeout`", failure.log)
    return failure


def _sample(
    plan: CommandPlan, programs: Sequence[Program], workspace: Workspace, monitor: Monitor, readings: Readings
) -> None:
    started = time.monotonic()
    looks = [plan.processes * 2**look for look in range(LOOKS)]
    for done in range(1, looks[-1] + 1):
        workspace.progress(f"{plan.name}: round {done}")
        _round(programs, workspace, readings)
        monitor.sample()
        spent = time.monotonic() - started
        no_time_for_another = workspace.remaining() < 2 * spent / done
        if (done >= _FEWEST_ROUNDS and no_time_for_another) or (done >= plan.processes and spent > plan.budget):
            return
        if done in looks:
            series = [as_times(row["old"], row["new"], row["better"]) for row in paired_rows(readings)]
            if settled(estimate(series, plan.attempt), plan.goals, series):
                return
