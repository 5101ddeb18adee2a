"""Joins a static finding to the experiment that it made due."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rules.finding import Finding
from runners.agent.case.variations import KEY, VARIATIONS
from runners.measurement import Measurement


def followed_up(findings: Sequence[Finding], done: Sequence[Measurement]) -> Iterator[Finding]:
    for finding in findings:
        due = [name for name, variation in VARIATIONS.items() if finding.kind in variation.suspected_by]
        runs = [
            run
            for run in done
            if any(name.startswith(f"{finding.path}::") for each in run.accuracy for name in each.reached or ())
        ]
        problems = [p for run in runs for p in run.problems if p.side == "new" and (p.shape or {}).get(KEY) in due]
        tried = [name for name in due if any(name in run.variations for run in runs)]
        if problems:
            yield replace(
                finding, message=f"{finding.message} Suspected, and shown on this input: {problems[0].message}"
            )
        elif tried:
            yield replace(finding, message=f"{finding.message} Tried, and not shown, with {'; '.join(tried)}.")
        else:
            yield finding
