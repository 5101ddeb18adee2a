"""Losses as findings: grouped, and given their severity."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from rules.finding import Finding, Place, Severity, stable_id
from rules.guards import vocabulary, wording
from rules.guards.analysis.change import Analysis
from rules.guards.detectors.detector import How, Loss
from rules.guards.detectors.table import DETECTORS
from rules.guards.explanations import REASON_PLACEHOLDER, Description
from rules.guards.tested import ChangedTests
from rules.source.program import Function

_NEVER_EXCUSED = ("launch-check", "api-check")
_NEED_A_TEST = ("refusal", "bounds-guard")
_MOST_FINDINGS_OF_A_SORT = 5
_MOST_QUOTED = 6


class _Sort(NamedTuple):
    """Losses of one sort have the same severity and remedy."""

    kind: str
    how: How
    is_explained: bool
    needs_a_test: bool


def of_losses(losses: list[Loss], description: str, analysis: Analysis) -> Iterator[Finding]:
    said, tests = Description(description), ChangedTests(analysis)
    sorts: dict[_Sort, list[Loss]] = defaultdict(list)
    for loss in losses:
        needs_a_test = loss.kind in _NEED_A_TEST and loss.how != "one-more-value"
        with analysis.sources.analysing(loss.function.path):
            needs_a_test = needs_a_test and not tests.cover(loss.function)
        is_explained = loss.kind not in _NEVER_EXCUSED and said.explains(loss)
        sorts[_Sort(loss.kind, loss.how, is_explained, needs_a_test)].append(loss)
    seen: Counter[str] = Counter()
    for sort, alike in sorts.items():
        for group in _groups(alike):
            id = stable_id("G", sort.kind, sort.how, *sorted(map(_identity, group)))
            seen[id] += 1
            id = id if seen[id] == 1 else stable_id("G", id, seen[id])
            yield _finding(id, group, sort._replace(is_explained=sort.is_explained or id in said.declared), analysis)


def _identity(loss: Loss) -> str:
    """With what stands in its place, so that excusing one widening does not excuse a later, larger one."""
    now = loss.now.tokens if loss.now and loss.how != "removed" else ()
    return " ".join((loss.check.path, loss.function.owner, loss.function.title, *loss.check.tokens, *now))


def _groups(alike: list[Loss]) -> list[list[Loss]]:
    """By function; where that makes too many, by file; and then all in one."""
    by_function: dict[Function, list[Loss]] = defaultdict(list)
    for loss in alike:
        by_function[loss.function].append(loss)
    by_file = [list(group) for _, group in groupby(alike, key=lambda loss: loss.check.path)]
    return next(
        groups for groups in (list(by_function.values()), by_file, [alike]) if len(groups) <= _MOST_FINDINGS_OF_A_SORT
    )


def _severity(sort: _Sort) -> Severity:
    if sort.how == "one-more-value" and sort.kind == "refusal":
        return "note" if sort.is_explained else "warning"
    return DETECTORS[sort.kind].severities[sort.is_explained * (1 if sort.needs_a_test else 2)]


def _finding(id: str, group: list[Loss], sort: _Sort, analysis: Analysis) -> Finding:
    first, *others = group
    can_be_explained = sort.kind not in _NEVER_EXCUSED
    standing = "The description does not mention it."
    if sort.is_explained:
        standing = "The description explains it" + (", but no test of this code changes." if sort.needs_a_test else ".")
    sentences = (
        wording.what_happened(first, len(others)),
        _occurrences(first, analysis),
        wording.why_it_matters(first),
        standing * can_be_explained,
    )
    places = dict.fromkeys(Place(loss.check.path, loss.check.line) for loss in group)
    return Finding(
        id,
        "guards",
        sort.kind,
        _severity(sort),
        " ".join(filter(None, sentences)),
        wording.remedy(first, sort.is_explained, sort.needs_a_test),
        first.check.path,
        first.check.line,
        also=tuple(places)[1:],
        evidence=tuple(line for loss in group[:_MOST_QUOTED] for line in wording.evidence(loss)),
        paste=(f"Removes-check: {id} {REASON_PLACEHOLDER}",) if can_be_explained and not sort.is_explained else (),
    )


def _occurrences(loss: Loss, analysis: Analysis) -> str:
    """A count that a reader can verify with grep, where it shows the loss."""
    if loss.kind not in (*_NEVER_EXCUSED, "barrier"):
        return ""
    paths = loss.function.path, analysis.successors[loss.function].path
    before, after = (analysis.sources.text(path, side) for side, path in enumerate(paths))
    names = [*filter(vocabulary.reads_last_error, loss.check.callees), *loss.check.callees[:1]]
    if loss.kind == "launch-check":
        names += [name for s in loss.function.statements for name in filter(vocabulary.reads_last_error, s.callees)][:1]
    for name in names:
        old, new = (len(re.findall(rb"\b%b\b" % name.encode(), text)) for text in (before, after))
        if new < old:
            return f"`{name}` occurrences: {old} on the base, {new} here."
    return ""
