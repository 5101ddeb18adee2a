"""A case from start to end: build, load, check, time, then check what no benchmark lists."""

import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from runners.agent.building import build_trees
from runners.agent.case import memcheck, neighbours, probing, reproducing, varied
from runners.agent.case.accuracy import Checker
from runners.agent.case.plan import Plan, Shape, label
from runners.agent.case.probing import Probe
from runners.agent.case.sampling import GraphUnfit, Sampler, WrongTimedOutput
from runners.agent.case.teams import Team
from runners.agent.gpu_state import Monitor
from runners.agent.result import Failure, Result
from runners.agent.workspace import Workspace


def run(description: Mapping[str, Any], workspace: Workspace) -> dict[str, Any]:
    return reported(partial(_compare, Plan(**description["plan"]), workspace))


def reported(measure: Callable[[Result], None]) -> dict[str, Any]:
    result = Result()
    try:
        with suppress(WrongTimedOutput):
            measure(result)
    except Failure as failure:
        result.report(failure.kind, failure.side, failure.message, log=failure.log)
    if result.new_arm_is_wrong():
        result.rows = []
    return asdict(result)


def _compare(plan: Plan, workspace: Workspace, result: Result) -> None:
    needed = sorted({"base", *(arm["tree"] for arm in plan.arms.values())})  # the reference runs in the base
    trees = build_trees(workspace, plan.build, needed, plan.arms, result)
    if plan.arms["new"]["tree"] not in trees:
        return
    monitor = Monitor(workspace.device)
    workspace.progress(f"{plan.name}: loading {plan.case}")
    arms = {side: Team(plan, workspace, side, arm) for side, arm in plan.arms.items() if arm["tree"] in trees}
    reference = _reference(plan, workspace, trees[0])
    reference.start(1)
    arms = _load(plan, arms, result)
    if "new" not in arms:
        return
    checker = Checker(plan, arms, _loaded_reference(plan, workspace, reference, result), result)

    with suppress(WrongTimedOutput):
        _check_and_time(plan, workspace, checker, monitor, result)
    reproducing.add(plan, checker.arms, result)


def _check_and_time(plan: Plan, workspace: Workspace, checker: Checker, monitor: Monitor, result: Result) -> None:
    arms = dict(checker.arms)
    workspace.progress(f"{plan.name}: checking accuracy")
    sound = _check_listed(plan, checker)
    checker.inspect({side: team.first() for side, team in checker.arms.items()})
    if "new" not in checker.arms or result.new_arm_is_wrong():
        return
    if sound and "old" in checker.arms:
        probes = _probe(plan, checker, sound)
        try:
            time_rows(plan, workspace, checker, monitor, sound, sound if plan.on_gpu else [], result)
        finally:
            probing.note_reach(result, {name: probe.reached() for name, probe in probes.items() if plan.watched})
        # These come last, because a kernel that overruns such a shape spoils its process.
        if plan.arms["old"]["function"] == plan.arms["new"]["function"]:
            workspace.progress(f"{plan.name}: checking unlisted shapes")
            _check_unlisted(plan, checker, sound, result)
        if plan.is_of_change and not any(problem["kind"] != "precision-loss" for problem in result.problems):
            varied.check(plan, workspace, checker, [varied.of_case(plan, sound, probes)], 1, result)
    if plan.memcheck and (ran := [each["shape"] for each in result.accuracy if each["new_error"] is not None]):
        workspace.progress(f"{plan.name}: running compute-sanitizer")
        memcheck.run(arms, ran, result)


def _load(plan: Plan, arms: Mapping[str, Team], result: Result) -> dict[str, Team]:
    """The sides that can import the case."""
    for team in arms.values():
        team.start(plan.processes if plan.on_gpu else 1)  # a GPU's processes take seconds to start
    loaded = {}
    for side, team in arms.items():
        try:
            team.first().wait_until_loaded()
            loaded[side] = team
        except Failure as failure:
            if failure.side is None:
                raise
            team.dismiss()
            result.report(failure.kind, side, f"{plan.case} did not load: {failure.message}", log=failure.log)
    return loaded


def _reference(plan: Plan, workspace: Workspace, tree: str) -> Team:
    return Team(plan, workspace, "reference", {"tree": tree, "function": "ref_kernel", "env": {}})


def _loaded_reference(plan: Plan, workspace: Workspace, reference: Team, result: Result) -> Team:
    """A case that needs what the change adds or fixes can be loaded only with the head's tree."""
    try:
        reference.first().wait_until_loaded()
    except Failure as failure:
        if failure.kind != "crash":
            raise
        reference = _reference(plan, workspace, "head")
        reference.first().wait_until_loaded()
        result.environment["reference"] = "loaded with the head's tree, since the base's cannot load the case"
    result.environment.update(reference.first().versions or {})
    return reference


def _check_listed(plan: Plan, checker: Checker) -> list[Shape]:
    """The shapes that can be timed."""
    sound = []
    for index, shape in enumerate(plan.shapes):
        try:
            if "new" in checker.arms and checker.check(shape):
                sound.append(shape)
        except Failure:
            if index < plan.listed:  # a claim may name a shape that the case cannot make
                raise
    return sound


def _probe(plan: Plan, checker: Checker, shapes: Sequence[Shape]) -> dict[str, Probe]:
    found = {}
    for shape in shapes if plan.watched or plan.on_gpu else ():
        with suppress(Failure):  # its reach then cannot be told
            found[label(shape)] = probing.probe(plan, shape, checker.arms["new"].first())
    return found


def _check_unlisted(plan: Plan, checker: Checker, listed: Sequence[Shape], result: Result) -> None:
    """One failure is enough to tell."""
    known = len(result.problems)
    for shape in neighbours.unlisted(listed, plan.bounds, random.SystemRandom()):
        if shape not in plan.shapes:
            checker.check_unlisted(shape)
        if any(problem["kind"] != "precision-loss" for problem in result.problems[known:]):
            break


def time_rows(
    plan: Plan,
    workspace: Workspace,
    checker: Checker,
    monitor: Monitor,
    shapes: Sequence[Shape],
    graphs: Sequence[Shape],
    result: Result,
) -> None:
    try:
        sampler = Sampler(plan, workspace, checker, shapes, graphs)
        try:
            rows = sampler.run(monitor.sample)
        except GraphUnfit as reason:
            result.environment["no graph"] = str(reason)
            sampler = Sampler(plan, workspace, checker, shapes, graphs=())
            rows = sampler.run(monitor.sample)
        result.environment["looks"] = str(sampler.looks)
        monitor.demand_quiet()
        result.rows = rows
    except Failure as failure:
        if failure.kind == "out-of-memory" and not failure.side:  # one process a side fits, where many did not
            for team in checker.arms.values():
                team.dismiss()
        elif failure.kind != "disturbed":
            raise
        result.report(failure.kind, None, failure.message)  # accuracy can still be checked
    finally:
        if plan.on_gpu:
            result.environment.update(monitor.environment())
