"""Finds accesses out of bounds that leave the numbers right, with compute-sanitizer."""

import json
from collections.abc import Mapping, Sequence

from runners.agent.case.plan import Shape, secret_seed
from runners.agent.case.teams import Team
from runners.agent.process import Finished
from runners.agent.result import Failure, Result

_FOUND_ERRORS = 86
_PREFIX = "========="
_SANITIZER = ("compute-sanitizer", "--tool=memcheck", f"--error-exitcode={_FOUND_ERRORS}", "--print-limit=1")
# Libraries make failing API calls on purpose, to see what the driver offers.
_OPTIONS = ("--report-api-errors=no", "--show-backtrace=device", "--padding=256")
# PyTorch's allocator would hide an overrun inside one of its large blocks.
_ENV = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}


def run(arms: Mapping[str, Team], shapes: Sequence[Shape], result: Result) -> None:
    """The base is run only to learn whether the head's error is its own."""
    for side in ("new", "old"):
        if side not in arms or not (report := _errors(arms[side], shapes)):
            break
        message = f"compute-sanitizer found a bad access: {' '.join(' '.join(report[:2]).split())[:300]}"
        result.report("memory-error", side, message, log="\n".join(report))
    result.environment["memcheck"] = f"{len(shapes)} shapes"


def _errors(team: Team, shapes: Sequence[Shape]) -> list[str]:
    process = team.place.spawn(["env", *_SANITIZER, *_OPTIONS, *team.command], {**team.env, **_ENV})
    for shape in shapes:
        process.send(json.dumps({"do": "call", "shape": shape, "seed": secret_seed()}).encode() + b"\n")
    finished = process.finish(team.workspace.remaining())
    lines = (finished.stdout + finished.stderr).decode(errors="replace").splitlines()
    report = [line.removeprefix(_PREFIX).rstrip() for line in lines if line.startswith(_PREFIX)][1:]
    if finished.status == _FOUND_ERRORS and any("Invalid" in line or "misaligned" in line.lower() for line in report):
        return report[:40]
    if not finished.ok or lines.count("{}") != len(shapes):
        raise _not_run(finished)
    return []


def _not_run(finished: Finished) -> Failure:
    if finished.timed_out:
        return Failure("timeout", None, "the memcheck run ran out of time; raise the benchmark's `timeout`")
    message = "compute-sanitizer could not run the case; install it on the runner, or turn `memcheck` off"
    return Failure("runner-failed", None, message, finished.log)
