"""Copies of a base that others wait for and that never landed, in pull requests that do not depend on it.

The gate lets these pass, since offering closed work again is no fault. Those who wait for it should know.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from bot.audit import links
from bot.audit.pull_review import PullReview
from bot.audit.snapshot import Snapshot
from rules.finding import Finding, stable_id
from rules.stack import duplicates, history
from rules.stack.words import shas


def noted(snapshot: Snapshot, reviews: Mapping[int, PullReview]) -> dict[int, PullReview]:
    """The reviews, with a warning for each such copy."""
    lost = links.unlanded(snapshot, reviews)
    graph = history.graph(snapshot.repo, [pr.head for pr in lost.values()], [snapshot.branch.commit])
    # The lowest number wins a tie, and comes last here.
    pool = {c: number for number in sorted(lost, reverse=True) for c in history.reach(graph, lost[number].head)}
    if not pool:
        return dict(reviews)
    held = history.graph(snapshot.repo, [pr.head for pr in snapshot.open.values()], [snapshot.branch.commit])
    place = {commit: at for at, commit in enumerate(history.without_merges(held))}
    snapshot.prs.fingerprints.edits(snapshot.repo, [*place, *pool])  # in one call to git

    def warnings(number: int) -> Iterator[Finding]:
        settled = {finding.commit for finding in reviews[number].findings}
        settled = settled.union(*(snapshot.commits[lower] for lower in snapshot.below[number]))
        own = [c for c in snapshot.commits[number] if c in place and c not in pool and c not in settled]
        own.sort(key=place.__getitem__)
        for match in duplicates.find(snapshot.repo, snapshot.prs.fingerprints, own, pool, lambda _: True):
            original = match.original.commit
            yield from (_warning(copy.commit, original, pool[original]) for copy in match.copies)

    return {n: replace(review, findings=(*review.findings, *warnings(n))) for n, review in reviews.items()}


def _warning(commit: str, original: str, holder: int) -> Finding:
    return Finding(
        stable_id("A", "duplicate-commit", commit),
        "stack",
        "duplicate-commit",
        "warning",
        f"{shas([commit])} is a second copy of {shas([original])} from #{holder}, which others need and never landed.",
        f"Land only one of the two. If it is this one, make those that depend on #{holder} depend on this instead.",
        commit=commit,
        duplicate_of=original,
    )
