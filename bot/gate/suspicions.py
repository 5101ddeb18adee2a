"""Joins a static finding to the experiment that it made due."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rules.finding import Finding
from runners.agent.case.plan import label
from runners.agent.case.variations import KEY, VARIATIONS
from runners.measurement import Measurement


def followed_up(findings: Sequence[Finding], done: Sequence[Measurement]) -> Iterator[Finding]:
    for finding in findings:
        due = [name for name, variation in VARIATIONS.items() if finding.kind in variation.suspected_by]
        # A recorded row of another function says nothing of this file.
        reaching = [
            (run, each.shape.get("call"))
            for run in done
            for each in run.accuracy
            if any(name.startswith(f"{finding.path}::") for name in each.reached or ())
        ]
        failed = [
            problem.shape
            for run, call in reaching
            for problem in run.problems
            if problem.side == "new" and problem.shape and problem.shape.get("call") == call
            if problem.shape.get(KEY) in due
        ]
        tried = [name for name in due if any(name in run.variations for run, _ in reaching)]
        if failed:
            outcome = f" Suspected, and shown on this input: `{label(failed[0])}`."
        else:
            outcome = f" Tried, and not shown, on calls with {'; '.join(tried)}." * bool(tried)
        yield replace(finding, message=finding.message + outcome)
