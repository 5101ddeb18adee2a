"""Builds a benchmark, runs it and its check on one tree, and tells what came of each step, for `init --try`."""

import os
import re
import shlex
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from runners.agent import check, shell, trial
from runners.agent.program import Program
from runners.agent.result import Failure
from runners.agent.workspace import Place, Workspace
from runners.formats.guess import guess
from runners.formats.settings import OutputSettings
from runners.formats.text import plain

LONGEST_RUN = 120
LONGEST_CHECK = 300
_QUICK = 20  # seconds within which a run is worth repeating, to see how steady its figures are
_MOST_DEPFILES = 5000
_AS_IT_IS: dict[str, Any] = {"flags": (), "env": {}}


def run(task: Mapping[str, Any], workspace: Workspace) -> dict[str, Any]:
    """The fields of a Tryout."""
    told: dict[str, Any] = {"seconds": {}, "learned": {}}
    try:
        _steps(task, workspace, told)
    except Failure as failure:
        told |= {"failure": failure.message, "log": plain(failure.log)}
    return told


def _steps(task: Mapping[str, Any], workspace: Workspace, told: dict[str, Any]) -> None:
    started = time.monotonic()
    if task["build"] and not (built := workspace.build("base", task["build"])).ok:
        raise Failure("build-failed", None, "its build failed", built.log)
    told["seconds"]["build"] = time.monotonic() - started
    place, learned = workspace.place("tryout", "base"), told["learned"]
    told["sources"] = _sources(place)
    for key in ("command", "check") if task["guessed"] else ():
        if task[key] and (located := _located(task[key], place)) != task[key]:
            learned[key] = located
    commands = {**task, **learned}

    workspace.progress("running it")
    program = Program("old", _AS_IT_IS, commands["command"], OutputSettings(**task["output"]), place)
    finished = program.execute(LONGEST_RUN)
    told["seconds"]["run"] = finished.seconds
    if not program.output.format:
        streams = (stream.decode(errors="replace") for stream in (finished.stdout, finished.stderr))
        if not (settings := next(filter(None, map(guess, streams)), None)):
            raise Failure("bad-output", None, "it printed no figure with a unit; give it a `pattern`", program.log)
        learned |= settings
        program.output = OutputSettings(**settings)
    readings = [program.read(finished)]
    readings += [program.run(LONGEST_RUN) for _ in range(2 if finished.seconds < _QUICK else 0)]
    told["unread"] = readings[0].unread[:5]
    told["rows"] = [
        {
            "name": name,
            "unit": row.unit,
            "values": [each.results[name].value for each in readings if name in each.results],
        }
        for name, row in readings[0].results.items()
    ]
    if lost := [name for name in readings[0].results if any(name not in each.results for each in readings)]:
        raise Failure("bad-output", None, f"its rows' names change from run to run, as `{lost[0]}` did", program.log)
    if failed := readings[0].failures:
        raise Failure("crash", None, f"`{failed[0].name}` failed: {failed[0].reason}", program.log)

    if commands["check"] not in (None, check.SELF):
        workspace.progress("running its check")
        finished = trial.run_tests(place, commands["check"], LONGEST_CHECK, {}, strict=True)
        told["seconds"]["check"], told["check"] = finished.seconds, trial.judge("test", finished)


def _located(command: str, place: Place) -> str:
    """Where a build puts a program is hard to tell from its files, and easy to see afterwards."""
    for path in re.findall(r"(?:^|&& )(build/[\w./+-]+)", command):
        if not place.glob(path):
            search = f"find build -type f -perm -u+x -name {shlex.quote(os.path.basename(path))}"
            if found := shell.run(place, search, LONGEST_RUN, {})[0].stdout.decode(errors="replace").splitlines():
                command = command.replace(path, shlex.quote(min(found, key=len)))
    return command


def _sources(place: Place) -> list[str]:
    """The files of the tree that went into the build, where the compiler has left lists of them."""
    found: set[str] = set()
    listing = f"find . -name '*.o.d' -type f | head -{_MOST_DEPFILES}"
    for path in place.run(listing).stdout.decode(errors="replace").splitlines():
        with suppress(OSError), place.open(path) as file:
            words = file.read().decode(errors="replace").split()
            found |= {os.path.relpath(word, place.tree) for word in words if word.startswith(f"{place.tree}/")}
    return sorted(found)
