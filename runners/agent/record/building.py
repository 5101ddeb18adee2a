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
        # Nobody asked for this build, so where it cannot be made, nobody is to blame and the Python is still measured.
        base, head = together([partial(workspace.build, tree, command) for tree in _TREES])
        is_late = base.timed_out or head.timed_out or _TIMED_OUT in (base.status, head.status)
        if is_late or not base.ok:
            why = "it ran out of time" if is_late else _error(base.log)
            result.pass_over(
                found or "", "not-built", why, {each["id"] for tree in _TREES for each in plan.watched[tree]}
            )
            return None if base.ok or len(compiled) == sum(map(len, plan.watched.values())) else plan
    if len(build_trees(workspace, command, _TREES, plan.arms, result)) < 2:
        return None
    place = workspace.place("old", "base")
    folders = {str(each) for function in plan.watched["base"] for each in PurePosixPath(function["path"]).parents}
    return replace(plan, build=command, roots=sorted(f for f in folders if place.glob(f"{glob.escape(f)}/setup.py")))


def _error(log: str) -> str:
    lines = log.strip().splitlines() or ["it printed nothing"]
    return next((line for line in lines if re.search(r"(?i)error:|not found", line)), lines[-1]).strip()[:200]
