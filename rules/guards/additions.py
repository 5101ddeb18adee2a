"""The checks that a change adds. They are what it would lose if it were undone."""

from dataclasses import dataclass, replace
from itertools import groupby

from rules.change import Change
from rules.diff import ChangedFile, changed_files
from rules.finding import Finding, stable_id
from rules.guards import wording
from rules.guards.analysis.change import Analysis
from rules.guards.check import detect
from rules.guards.detectors.detector import Loss
from rules.guards.detectors.table import DETECTORS
from rules.guards.settings import GuardSettings


@dataclass(frozen=True)
class Addition:
    """A check that is added to code that was already there."""

    kind: str
    path: str
    function: str
    line: int
    """At the head."""
    text: str


def _undone(change: Change) -> Change:
    files = tuple(ChangedFile(file.new, file.old) for file in change.files)
    return replace(change, base=change.head, head=change.base, files=files)


def added(change: Change, settings: GuardSettings, refusals: bool = True) -> tuple[Addition, ...]:
    """Refusals take by far the longest to find."""
    kinds = DETECTORS.keys() - {"test-deleted", *(() if refusals else ("refusal", "test-assertion"))}
    losses, _ = detect(Analysis(_undone(change), settings), kinds)
    return tuple(
        Addition(loss.kind, loss.check.path, loss.function.qualified, loss.check.line, wording.quoted(loss.check))
        for loss in losses
    )


def changed_functions(change: Change, settings: GuardSettings) -> frozenset[tuple[str, str]]:
    """The path and name of each existing function whose code changes."""
    analysis, changed = Analysis(change, settings), set()
    for old, new in analysis.successors.items():
        if old.kind != "scope":
            with analysis.sources.analysing(new.path):
                if [s.tokens for s in old.statements] != [s.tokens for s in new.statements]:
                    changed.add((old.path, old.qualified))
    return frozenset(changed)


def vanished(previous: Change, change: Change, settings: GuardSettings) -> list[Finding]:
    """The checks that the pull request had added before a force-push, and whose code is now without them."""
    own_paths = {file.path for file in previous.files}
    files = (file for file in changed_files(change.repo, previous.head, change.head) if file.paths[0] in own_paths)
    losses, _ = detect(Analysis(replace(change, base=previous.head, files=tuple(files)), settings))
    if not losses:
        return []
    written = Analysis(previous, settings)
    own = [loss for loss in losses if _was_added(loss, written)]
    return [_finding(path, list(group)) for path, group in groupby(own, key=lambda loss: loss.check.path)]


def _was_added(loss: Loss, written: Analysis) -> bool:
    if loss.kind in ("test-disabled", "test-deleted"):
        return False
    for function in written.edited_in.get(loss.check.path, ()):
        if any((s.line, s.text) == (loss.check.line, loss.check.text) for s in function.statements):
            old = written.predecessors.get(function)
            before, after = (
                [s.tokens for s in f.statements].count(loss.check.tokens) if f else 0 for f in (old, function)
            )
            return after > before
    return False


def _finding(path: str, losses: list[Loss]) -> Finding:
    return Finding(
        stable_id("S", "check-lost-in-rebase", path, *(loss.check.tokens for loss in losses)),
        "stack",
        "check-lost-in-rebase",
        "warning",
        f"{wording.what_happened(losses[0], len(losses) - 1)} This pull request had added it before the last "
        "force-push. That easily happens while conflicts are resolved.",
        "Restore it if the rebase dropped it by accident.",
        path,
        side="head",
        evidence=tuple(line for loss in losses[:6] for line in wording.evidence(loss)),
    )
