"""Recorded calls from start to end: record on the base, probe both trees, check, time, then vary."""

import glob
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from runners.agent.case import compare, probing, reproducing, varied
from runners.agent.case.inside import autotuning
from runners.agent.case.plan import Plan, label, secret_seed
from runners.agent.case.sampling import call_together
from runners.agent.case.teams import Team, together
from runners.agent.gpu_state import Monitor
from runners.agent.record import building, sources
from runners.agent.record.checking import BaseAsReference
from runners.agent.record.retesting import Retester
from runners.agent.record.rows import CallRow, Rows
from runners.agent.record.sources import Gathered, Settings
from runners.agent.result import Failure, Result
from runners.agent.workspace import Workspace

_KERNELS = "kernels.zip"


def run(description: Mapping[str, Any], workspace: Workspace) -> dict[str, Any]:
    plan, on_gpu = Plan(**description["plan"]), workspace.device.is_gpu
    plan = replace(plan, **description["on_gpu" if on_gpu else "on_cpu"])
    return compare.reported(partial(_measure, plan, Settings(**description["recording"]), workspace))


def _measure(plan: Plan, settings: Settings, workspace: Workspace, result: Result) -> None:
    if not (built := building.built(plan, settings.found_build, workspace, result)):
        return
    plan = _with_packages(built, workspace)
    monitor = Monitor(workspace.device)
    teams = {side: Team(plan, workspace, side, arm) for side, arm in plan.arms.items()}
    reference = Team(plan, workspace, "reference", plan.arms["old"])
    if plan.on_gpu:  # they take seconds to load, and so does each test
        for team in teams.values():
            team.start(plan.processes)
        reference.start(1)
    folders = {tree: workspace.bench.folder / f"calls-{tree}" for tree in ("base", "head")[: 1 + settings.supplied]}
    retester = Retester(plan, workspace, settings.budget)
    record = partial(sources.record, plan, settings, workspace, result=result, on_test=retester.load)
    recordings = together([partial(record, tree, folder) for tree, folder in folders.items()])
    retester.start(recordings[0].tests)
    calls = [call for recording in recordings for call in recording.calls]
    try:
        if calls:
            checker = BaseAsReference(plan, teams, reference, result)
            rows = Rows(plan, settings, checker, reference, list(folders.values()), result)
            checked, timed = _check_and_time(plan, workspace, rows, recordings, monitor, retester, result)
            varied.check(plan, workspace, checker, *rows.variations(checked, timed), result)
    finally:
        retester.report(result)
    reproducing.add(plan, teams, result)  # last, as no verdict needs it
    if calls and plan.on_gpu and not settings.supplied:
        together([partial(_keep_kernels, workspace, team) for team in teams.values()])


def _check_and_time(
    plan: Plan,
    workspace: Workspace,
    rows: Rows,
    recordings: Sequence[Gathered],
    monitor: Monitor,
    retester: Retester,
    result: Result,
) -> tuple[list[CallRow], list[CallRow]]:
    """The rows on which the head agrees with the base: those only checked, and those timed."""
    checker, teams = rows.checker, rows.checker.arms
    if plan.on_gpu:
        together([partial(_restore_kernels, workspace, team) for team in teams.values()])
        _share_kernels(teams)
    workspace.progress(
        f"{plan.name}: finding which of {sum(len(each.calls) for each in recordings)} calls reach the change"
    )
    to_check, to_time = rows.choose(recordings)
    result.environment.update(teams["old"].first().versions or {})
    result.environment["recorded from"] = ", ".join(dict.fromkeys(row.call.source for row in (*to_time, *to_check)))
    try:
        workspace.progress(f"{plan.name}: comparing results")
        agreed = [row for row in to_check if rows.check(row)]
        if result.new_arm_is_wrong() or "new" not in teams:
            return [], []
        if any(row.old.tunes or row.new.tunes for row in to_time):
            _tune(plan, workspace, teams, to_time, retester)
        sound = [row for row in to_time if rows.check(row)]
        checker.inspect({side: team.first() for side, team in teams.items()})
        if sound and len(teams) == 2 and not result.new_arm_is_wrong():
            shapes = [row.shape for row in sound]
            graphs = [row.shape for row in sound if row.fits_graph]
            timed = replace(plan, shapes=shapes, listed=len(shapes))
            with retester.paused():
                compare.time_rows(timed, workspace, checker, monitor, shapes, graphs, result)
    finally:
        probing.note_reach(result, {label(row.shape): row.reach for row in (*to_check, *to_time)})
    for team in teams.values():
        team.tune(autotuning.FIRST)
    return ([], []) if result.new_arm_is_wrong() or len(teams) < 2 else (agreed, sound)


def _tune(
    plan: Plan, workspace: Workspace, teams: Mapping[str, Team], rows: Sequence[CallRow], retester: Retester
) -> None:
    """All processes compile. Then one for each side chooses, with the GPU to itself. A kernel that the change leaves
    alone gets the base's choice on the head too, so that chance in choosing is not measured as a change."""
    workspace.progress(f"{plan.name}: autotuning")
    shapes = [row.shape for row in rows]
    for team in teams.values():
        team.tune(autotuning.SHARE)
    with suppress(Failure):  # the check that follows says whose failure it is
        call_together([worker for team in teams.values() for worker in team.living()], shapes)
    for side, team in teams.items():
        team.tune(autotuning.TUNED)
        for shape in shapes:
            with suppress(Failure), retester.paused():
                team.first().ask("call", shape=shape, seed=secret_seed())
        if side == "old" and plan.on_gpu:
            _share_kernels(teams)


def _share_kernels(teams: Mapping[str, Team]) -> None:
    """From the base to the head, and never the other way."""
    old, new = teams["old"], teams["new"]
    with suppress(Failure, OSError):
        old.first().ask("pack_kernels", path=str(old.place.outbox / _KERNELS))
        with old.place.open(old.place.outbox / _KERNELS) as file:
            new.first().ask("unpack_kernels", path=str(new.place.give(_KERNELS, file)))


def _kernels_key(workspace: Workspace, team: Team) -> tuple[str, str, str]:
    """The head's include the base's, which in a stack is somebody else's pull request."""
    return team.tree, workspace.bench.trees["base"], _KERNELS


def _restore_kernels(workspace: Workspace, team: Team) -> None:
    folder = workspace.bench.folder / f"kernels-kept-{team.side}"
    if workspace.recall(folder, *_kernels_key(workspace, team)):
        with suppress(Failure), (folder / _KERNELS).open("rb") as file:
            team.first().ask("unpack_kernels", path=str(team.place.give(_KERNELS, file)))


def _keep_kernels(workspace: Workspace, team: Team) -> None:
    (folder := workspace.bench.folder / f"kernels-{team.side}").mkdir()
    with suppress(Failure, OSError):
        for worker in team.living()[:1]:
            worker.ask("pack_kernels", path=str(team.place.outbox / _KERNELS))
            with team.place.open(team.place.outbox / _KERNELS) as file, (folder / _KERNELS).open("wb") as copy:
                shutil.copyfileobj(file, copy)
            workspace.remember(folder, *_kernels_key(workspace, team))


def _with_packages(plan: Plan, workspace: Workspace) -> Plan:
    """The folders that hold the changed files' packages, and those files as modules."""
    place = workspace.place("old", "base")
    roots, libraries = [], []
    for path in dict.fromkeys(PurePosixPath(each["path"]) for each in plan.watched["base"]):
        packages = [folder for folder in path.parents[:-1] if place.glob(f"{glob.escape(str(folder))}/__init__.py")]
        if packages:
            roots.append(str(packages[-1].parent))
            libraries.append(".".join(path.with_suffix("").relative_to(roots[-1]).parts).removesuffix(".__init__"))
    preloaded = ["triton", *libraries[:8]] if plan.on_gpu else []
    return replace(plan, roots=list(dict.fromkeys([*roots, *plan.roots])), libraries=preloaded)
