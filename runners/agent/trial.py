"""Runs a fix's tests, or its build, on both trees."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from runners.agent import shell
from runners.agent.process import FLOODED, KILLED, Finished
from runners.agent.workspace import Place, Workspace
from runners.formats.frameworks import tally
from runners.formats.text import plain, short_lines

_MOST_NAMES = 50
_CANNOT_EXECUTE = (126, 127)
_NOT_STARTED = re.compile(
    r": (?:command )?not found$|^make\S*: \S+: No such file or directory$|\*\*\* No (?:rule to make target|targets)"
    r"|^ninja: error: (?:unknown target|loading)|: No module named \S+$|: can't open file |No space left on device"
    r"|: error while loading shared libraries|fatal error: Killed signal",
    re.MULTILINE,
)
_NOT_BUILT = re.compile(
    r"^(?:ModuleNotFound|Import|Syntax|Indentation)Error\b|^ERROR: (?:file or directory not found|not found|usage):"
    r"|^\S+(?::\d+|\(\d+\)): (?:fatal |catastrophic )?error\b|undefined reference to |^CMake Error",
    re.MULTILINE,
)


def run(task: Mapping[str, Any], workspace: Workspace) -> dict[str, Any]:
    # A base that hangs must leave the head its share of the time.
    return {"old": _try(task, workspace, "base", share=0.5), "new": _try(task, workspace, "head", share=1)}


def _try(task: Mapping[str, Any], workspace: Workspace, tree: str, share: float) -> dict[str, Any]:
    if task["build"] and not (built := workspace.build(tree, task["build"])).ok:
        return _ending("broken", built, "the build ran out of time" if built.timed_out else "the build failed")
    workspace.progress(f"running the {task['of']} command on the {tree}")
    finished = run_tests(workspace.place("trial", tree), task["command"], workspace.remaining() * share, {})
    return judge(task["of"], finished)


def run_tests(place: Place, command: str, timeout: float, env: Mapping[str, str], strict: bool = False) -> Finished:
    """If `strict`, a part of the command that fails is a failure, whatever follows it."""
    # One stream keeps the lines in order, and pytest cuts its messages to the terminal's width.
    finished, earlier = shell.run(place, f"exec 2>&1\n{command}", timeout, {"COLUMNS": "300", **env})
    return replace(finished, status=finished.status or min(earlier)) if strict and earlier else finished


def judge(kind: str, finished: Finished) -> dict[str, Any]:
    """The fields of a TrialRun. Only the code under test can fail; what kept it from running is `broken`."""
    log = short_lines(plain(finished.stdout.decode(errors="replace")))
    if finished.timed_out:
        return _ending("broken", finished, f"it was ended after {finished.seconds:.0f} s")
    if finished.flooded:
        return _ending("broken", finished, f"it {FLOODED}")
    if finished.status == KILLED:
        return _ending("broken", finished, "it was killed, perhaps for lack of memory")
    counts = tally(log) if kind == "test" else None
    if counts and counts.failed:
        return _ending("failed", finished, names=counts.names)
    if finished.status in _CANNOT_EXECUTE or (finished.status and _NOT_STARTED.search(log)):
        return _ending("broken", finished, "a program, file or target that the command needs is missing")
    if (counts and counts.broken) or (kind == "test" and finished.status and _NOT_BUILT.search(log)):
        return _ending("broken", finished, "the tests could not be collected or built")
    if counts and not counts.passed:
        return _ending("broken", finished, "no test ran: none was found, or all were skipped")
    return _ending("failed" if finished.status else "passed", finished)


def _ending(outcome: str, finished: Finished, reason: str = "", names: tuple[str, ...] = ()) -> dict[str, Any]:
    log = plain(finished.log).rstrip() + (f"\nkernelgate: {reason}" if reason else "")
    return {"outcome": outcome, "log": log.lstrip("\n"), "failed_tests": [name[:200] for name in names[:_MOST_NAMES]]}
