"""Notes that tell a reviewer where to look: unchecked new launches, and kernels too far rewritten to follow."""

import re
from collections.abc import Iterator
from itertools import filterfalse, groupby

from rules.finding import Finding, Location, stable_id
from rules.guards.analysis.accesses import masks
from rules.guards.analysis.barriers import barrier
from rules.guards.analysis.change import Analysis
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.side import FunctionSide
from rules.guards.analysis.statuses import Care
from rules.guards.detectors.launch_check import is_wrapped, launch_check, launched
from rules.guards.wording import quoted
from rules.patterns import lazy
from rules.source.program import Function, Statement

_KERNEL = lazy(rb"^.*(?=<<<)|aunchKernel.*", re.M)


def _may_launch(function: Function) -> bool:
    return function.header.language == "c" and (b"<<<" in function.source or b"aunchKernel" in function.source)


def _launches(function: Function, analysis: Analysis) -> dict[Statement, bool]:
    """Each launch, and whether anything later in the function checks it."""
    side = FunctionSide.alone(function, analysis.new)
    found, is_checked = {}, False
    for statement in reversed(side.body.statements):
        if launched(statement):
            found[statement] = is_checked or is_wrapped(side, statement, Care.LOGGED)
        elif not is_checked and (check := launch_check(side, statement)):
            is_checked = check.care > Care.IGNORED
    return dict(reversed(found.items()))


def _unchecked_in(path: str, analysis: Analysis) -> list[Statement]:
    unchecked: list[Statement] = []
    for function in filter(_may_launch, analysis.edited_in[path]):
        old = analysis.predecessors.get(function)
        if old and _KERNEL.findall(old.source) == _KERNEL.findall(function.source):
            continue
        known = {launched(statement) for statement in old.statements} if old else set()
        if function.kind == "function" and any(launched(s) not in known for s in function.statements if launched(s)):
            launches = _launches(function, analysis).items()
            unchecked += [launch for launch, is_checked in launches if not is_checked and launched(launch) not in known]
    others = filter(_may_launch, analysis.new.library.files[path] if unchecked else ())
    return unchecked if any(any(_launches(function, analysis).values()) for function in others) else []


def rewritten_kernel(pair: FunctionPair) -> Iterator[Finding]:
    """A count proves no loss, so this only tells the reviewer where to look."""
    if not (pair.is_rewritten and pair.old.is_kernel):
        return
    before, after = _protections(pair.old), _protections(pair.new)
    if after >= before:
        return
    function = pair.new.function
    yield Finding(
        stable_id("P", "rewritten-kernel", function.path, function.qualified),
        "policy",
        "rewritten-kernel",
        "note",
        f"`{function.title}` is mostly rewritten, so its barriers and index guards were not followed. "
        f"Barriers and masks: {before} on the base, {after} here.",
        "Have a reviewer read it as new code.",
        function.path,
        function.header.line,
        side="head",
    )


def _protections(side: FunctionSide) -> int:
    return sum(bool(masks(statement) or barrier(side, statement)) for statement in side.body.statements)


def unchecked_launches(analysis: Analysis) -> Iterator[Finding]:
    launches: list[Statement] = []
    for path in filterfalse(analysis.sources.is_excluded, analysis.edited_in):
        with analysis.sources.analysing(path):
            analysis.sources.budget.check()
            launches += _unchecked_in(path, analysis)
    for path, in_file in groupby(launches, key=lambda launch: launch.path):
        first, *others = in_file
        yield Finding(
            stable_id("P", "unchecked-launch", path, launched(first)),
            "policy",
            "unchecked-launch",
            "note",
            f"The new launch of `{launched(first)}` has no error check, though other launches in this file have one.",
            "Check the last error after it, as the others do.",
            path,
            first.line,
            side="head",
            also=tuple(Location(path, other.line) for other in others),
            evidence=(f"+ {quoted(first)}",),
        )
