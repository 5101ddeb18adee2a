"""Builds both trees' extensions for a recording: by the policy's command, or else by one that was found."""

import glob
import re
import shlex
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from runners.agent.building import build_trees
from runners.agent.case.plan import Plan
from runners.agent.case.teams import together
from runners.agent.code import line_tables
from runners.agent.process import Finished
from runners.agent.result import Result
from runners.agent.workspace import Workspace

_TREES = ("base", "head")
_SHARE_OF_TIME = 2 / 3
_TIMED_OUT = 124


def built(plan: Plan, found: str | None, workspace: Workspace, result: Result) -> Plan | None:
    """The plan with the build that was made, or None if there is nothing to go on with."""
    compiled = [each for tree in _TREES for each in plan.watched[tree] if not each["path"].endswith(".py")]
    command = plan.build
    if found and not command:
        script = f'python() {{ command {shlex.quote(workspace.python)} "$@"; }}; {found}'
        command = f"timeout {plan.timeout * _SHARE_OF_TIME:.0f} sh -c {shlex.quote(script)}"
    if not command:
        return plan
    command = line_tables.before_build() * bool(compiled) + command
    if not plan.build:
        # Nobody asked for this build, so if the base fails it, nobody is to blame, and Python is still measured.
        base, head = together([partial(workspace.build, tree, command) for tree in _TREES])
        if not base.ok:
            ids = {each["id"] for tree in _TREES for each in plan.watched[tree]}
            result.pass_over(found or "", "not-built", _error(base), ids)
            return None if len(compiled) == sum(map(len, plan.watched.values())) else plan
        # The head may be built in another way now, but it must not get out of being measured by that.
        if not head.ok and (_is_late(head) or _setups(plan, workspace, "old") != _setups(plan, workspace, "new")):
            message = (
                f"`{found}` builds the base and not the head ({_error(head)}); set `recording.build` in the policy"
            )
            result.report("not-replayed", "new", message, log=head.log)
            return None
    if len(build_trees(workspace, command, _TREES, plan.arms, result)) < 2:
        return None
    return replace(plan, build=command, roots=_setups(plan, workspace, "old"))


def _setups(plan: Plan, workspace: Workspace, side: str) -> list[str]:
    """The folders above the change that have a `setup.py`."""
    place = workspace.place(side, plan.arms[side]["tree"])
    folders = {str(each) for function in plan.watched["base"] for each in PurePosixPath(function["path"]).parents}
    return sorted(folder for folder in folders if place.glob(f"{glob.escape(folder)}/setup.py"))


def _is_late(build: Finished) -> bool:
    return build.timed_out or build.status == _TIMED_OUT


def _error(build: Finished) -> str:
    if _is_late(build):
        return "it ran out of time"
    lines = build.log.strip().splitlines() or ["it printed nothing"]
    return next((line for line in lines if re.search(r"(?i)error:|not found", line)), lines[-1]).strip()[:200]
