"""The rule's entry point: puts each changed function to every detector."""

from collections.abc import Collection, Iterator

from rules.change import Change
from rules.finding import NOT_ANALYSED, Finding, stable_id
from rules.guards import findings, notes, numerics
from rules.guards.analysis.change import Analysis
from rules.guards.analysis.pair import FunctionPair, pairs
from rules.guards.detectors.detector import PROTECTION, Detector, Loss
from rules.guards.detectors.table import DETECTORS
from rules.guards.settings import GuardSettings

_MANY_FUNCTIONS = 500  # from here on, memory matters more than reading a function twice


def check(change: Change, settings: GuardSettings) -> list[Finding]:
    """The `guards`, `numerics` and `policy` findings of a change."""
    analysis = Analysis(change, settings)
    losses, rewrites = detect(analysis)
    return [
        *findings.of_losses(losses, change.description, analysis),
        *numerics.findings(analysis),
        *notes.unchecked_launches(analysis),
        *{note.id: note for note in rewrites}.values(),
        *_not_analysed(analysis.sources.unreadable),
    ]


def detect(analysis: Analysis, kinds: Collection[str] = DETECTORS) -> tuple[list[Loss], list[Finding]]:
    """The losses in the order of their places, and notes on kernels that could not be followed."""
    detectors = [detector for kind, detector in DETECTORS.items() if kind in kinds]
    sources = analysis.sources
    found: list[Loss] = []
    rewrites: list[Finding] = []
    for old, new in analysis.successors.items():
        if not (sources.is_excluded(old.path) and sources.is_excluded(new.path)):
            with sources.analysing(new.path):
                sources.budget.check()
                for pair in pairs(analysis, old):
                    found += _losses_in(pair, detectors)
                    rewrites += notes.rewritten_kernel(pair)
        if len(analysis.successors) > _MANY_FUNCTIONS:
            old.forget()
            new.forget()
    reported = {(loss.kind, loss.function) for loss in found}
    found += [loss for d in detectors for loss in d.in_change(analysis) if (loss.kind, loss.function) not in reported]
    first = {_place(loss): loss for loss in reversed(found)}
    return [first[place] for place in sorted(first)], rewrites


def _place(loss: Loss) -> tuple[str, int, str, str]:
    """A statement loses one check at most. It may lose several protections, each of which has its own experiment."""
    is_protection = DETECTORS[loss.kind].severities == PROTECTION
    return loss.check.path, loss.check.line, loss.check.text, loss.kind if is_protection else ""


def _losses_in(pair: FunctionPair, detectors: list[Detector]) -> Iterator[Loss]:
    is_skipped = False  # then it is no news that its assertions run less often
    for loss in (loss for detector in detectors for loss in detector.in_function(pair)):
        is_skipped = is_skipped or loss.kind == "test-disabled"
        if not (is_skipped and (loss.kind, loss.how) == ("test-assertion", "conditional")):
            yield loss


def _not_analysed(reasons: dict[str, str]) -> Iterator[Finding]:
    for path, reason in reasons.items():
        yield Finding(
            stable_id("P", NOT_ANALYSED, path),
            "policy",
            NOT_ANALYSED,
            "warning",
            f"This file could not be checked for lost checks: {reason}.",
            "Fix the file, or have a maintainer read it and waive this. List generated files under `ignore`.",
            path,
            side="head",
        )
