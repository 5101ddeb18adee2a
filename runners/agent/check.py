"""An existing benchmark's `check`: the repository's own test of the results, run on both sides."""

from collections.abc import Mapping
from typing import Any

from runners.agent import trial
from runners.agent.result import Result
from runners.agent.workspace import Workspace

Runs = dict[str, dict[str, Any]]
"""The fields of a TrialRun, for `old` and `new`."""

SELF = "self"
"""In place of a command: the benchmark itself fails on a wrong result."""
_MOST_NAMED = 3
_HANG = 3  # times what the other side took


def run(command: str, arms: Mapping[str, Mapping[str, Any]], workspace: Workspace, result: Result) -> Runs:
    runs, finished = {}, {}
    for side, arm in arms.items():
        workspace.progress(f"checking the results of the {arm['tree']}")
        place = workspace.place(f"check-{side}", arm["tree"])
        finished[side] = trial.run_tests(place, command, workspace.remaining() / 2, arm["env"], strict=True)
        runs[side] = trial.judge("test", finished[side])
    if finished["old"].timed_out or (
        finished["new"].timed_out and finished["new"].seconds < _HANG * finished["old"].seconds
    ):
        result.report("timeout", None, "its `check` ran out of time; narrow it, or raise `timeout`")
        return runs
    known = runs["old"]["failed_tests"]
    for side, own in runs.items():
        if own["outcome"] == "failed":
            # Tests that fail on both sides must not excuse one that fails only on the head.
            fresh = [name for name in own["failed_tests"] if name not in known]
            named = ", ".join(f"`{name}`" for name in (fresh or own["failed_tests"])[:_MOST_NAMED])
            message = f"its `check` fails{f' ({named})' if named else ''}"
            result.report("wrong-result", side, message, {"check": fresh[0] if fresh else command[:200]}, own["log"])
        elif own["outcome"] == "broken":
            cause = own["log"].rpartition("kernelgate: ")[2]
            kind = "timeout" if finished[side].timed_out else "crash"
            result.report(kind, side, f"its `check` did not run: {cause}", {"check": command[:200]}, own["log"])
    return runs
