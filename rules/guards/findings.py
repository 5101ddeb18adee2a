"""Losses as findings: grouped, and given their severity."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple, get_args

from rules.finding import Finding, Location, Severity, stable_id
from rules.guards import evidence, vocabulary, wording
from rules.guards.analysis.change import Analysis
from rules.guards.detectors.detector import How, Loss
from rules.guards.detectors.table import DETECTORS
from rules.guards.evidence import Evidence
from rules.guards.explanations import REASON_PLACEHOLDER, Explanations
from rules.guards.tested import ChangedTests
from rules.source.program import Function

_NEED_A_TEST = ("refusal", "bounds-guard")
_MOST_FINDINGS_OF_A_SORT = 5
_MOST_QUOTED = 6


class _Sort(NamedTuple):
    """Losses of one sort may share a finding. Waivers are stored by id, so this grouping is a stored format."""

    kind: str
    how: How
    is_named: bool
    """By a sentence of the description."""
    lacks_a_test: bool


def of_losses(losses: list[Loss], description: str, analysis: Analysis) -> Iterator[Finding]:
    said, tests = Explanations(description), ChangedTests(analysis)
    sorts: dict[_Sort, list[Loss]] = defaultdict(list)
    shown: dict[Loss, Evidence] = {}
    for loss in losses:
        lacks_a_test = loss.kind in _NEED_A_TEST and loss.how != "one-more-value"
        is_named = bool(DETECTORS[loss.kind].to_explain) and said.explains(loss)
        shown[loss] = Evidence(is_named, hides_a_change=True)
        with analysis.sources.analysing(loss.function.path):
            lacks_a_test = lacks_a_test and not tests.cover(loss.function)
            shown[loss] = evidence.of_loss(loss, said, tests)
        sorts[_Sort(loss.kind, loss.how, is_named, lacks_a_test)].append(loss)
    seen: Counter[str] = Counter()
    for sort, alike in sorts.items():
        for group in _groups(alike):
            id = stable_id("G", sort.kind, sort.how, *sorted(map(_identity, group)))
            seen[id] += 1
            id = id if seen[id] == 1 else stable_id("G", id, seen[id])
            declared = {"is_explained": True} if id in said.declared else {}
            if analysis.new.settings.strict:
                own = Evidence(sort.is_named or bool(declared), not sort.lacks_a_test, hides_a_change=True)
                judged = [(evidence.strict_severity(group[0], own), own)]
            else:
                owns = ((loss, shown[loss]._replace(**declared)) for loss in group)
                judged = [(evidence.severity(loss, own), own) for loss, own in owns]
            yield _finding(id, group, *min(judged, key=lambda one: get_args(Severity).index(one[0])), analysis)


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
    groupings = list(by_function.values()), by_file, [alike]
    return next(groups for groups in groupings if len(groups) <= _MOST_FINDINGS_OF_A_SORT)


def _finding(id: str, group: list[Loss], severity: Severity, shown: Evidence, analysis: Analysis) -> Finding:
    first, *others = group
    sentences = (
        wording.what_happened(first, len(others)),
        _occurrences(first, analysis),
        wording.why_it_matters(first),
        wording.standing(first, severity, shown),
    )
    places = dict.fromkeys(Location(loss.check.path, loss.check.line) for loss in group)
    quotes = dict.fromkeys(tuple(wording.evidence(loss)) for loss in group)
    wants_a_reason = DETECTORS[first.kind].to_explain and not shown.is_explained and severity != "note"
    return Finding(
        id,
        "guards",
        first.kind,
        severity,
        " ".join(filter(None, sentences)),
        wording.remedy(first, severity, shown),
        first.check.path,
        first.check.line,
        also=tuple(places)[1:],
        evidence=tuple(line for quote in list(quotes)[:_MOST_QUOTED] for line in quote),
        paste=(f"Removes-check: {id} {REASON_PLACEHOLDER}",) if wants_a_reason else (),
    )


def _occurrences(loss: Loss, analysis: Analysis) -> str:
    """A count that a reader can verify with grep, where it shows the loss."""
    if loss.kind not in ("launch-check", "api-check", "barrier") or loss.function not in analysis.successors:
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
