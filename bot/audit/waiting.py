"""Whose turn it is on each open pull request, and since when."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from bot.audit.pull_review import FAULTS_OF_OTHERS, PullReview
from bot.audit.result import Standing, Wait
from bot.audit.snapshot import Snapshot
from rules.finding import NOT_ANALYSED, Finding
from rules.pull_request import PullRequest
from rules.stack.words import counted, listed, shas


def obstacle(snapshot: Snapshot, pr: PullRequest, review: PullReview) -> Wait | None:
    """What would keep it from landing even if all that it needs had landed."""
    if not review.analysed:
        return Wait("maintainer", "could not be analysed")
    if twin := snapshot.twin(pr):
        return Wait("author", f"has the same head as #{twin}")
    if review.superseded:
        return Wait("author", "holds only copies of other commits")
    blocking = [f.kind for f in review.standing if f.severity == "blocking" and f.kind not in FAULTS_OF_OTHERS]
    if causes := [*dict.fromkeys(blocking), *["a refuted claim"] * review.refuted]:
        return Wait("author", f"is blocked by {listed(causes)}")
    if pr.draft:
        return Wait("author", "is a draft")
    if review.conflicts:
        return Wait("author", f"needs a rebase ({counted(len(review.conflicts), 'file')} in conflict)")
    if pr.review_decision == "changes_requested":
        return Wait("author", "has changes requested")
    if review.held:
        unread = any(finding.kind == NOT_ANALYSED for finding in review.standing)
        return Wait("maintainer", "could not be analysed in full" if unread else "waits for a measurement or a waiver")
    return None


def standing(
    snapshot: Snapshot,
    pr: PullRequest,
    reviews: Mapping[int, PullReview],
    before: Sequence[int],
    earlier: Standing | None,
    now: datetime,
) -> Standing:
    """`before` has to land first, the nearest last. `earlier` is what the last audit said."""
    review = reviews[pr.number]
    own = obstacle(snapshot, pr, review)
    if own and (own.on == "author" or not before or not review.analysed):
        wait = own
    elif before:
        is_open = before[-1] in snapshot.open
        wait = Wait("dependency", "lands later" if is_open else "needs work that did not land", before[-1])
    elif review.verdict == "blocked":
        wait = Wait("maintainer", "rests on a pull request that cannot land")
    else:
        wait = Wait("maintainer", "is approved" if pr.review_decision == "approved" else "is ready for review")
    return Standing(
        pr.number,
        review.verdict,
        (*review.findings, *_inherited_copies(snapshot, pr, reviews)),
        pr.title,
        pr.url,
        pr.author,
        pr.head,
        review.waived,
        review.analysed,
        ready=not own and not before and review.verdict != "blocked",
        waiting=replace(wait, since=_since(snapshot, pr, wait, earlier, now)),
        unchecked=review.unchecked,
        same_head_as=snapshot.twin(pr),
    )


def _inherited_copies(snapshot: Snapshot, pr: PullRequest, reviews: Mapping[int, PullReview]) -> Iterator[Finding]:
    """The fault is the parent's, but this branch holds the commit too, and will need the rebase."""
    for lower in snapshot.below[pr.number]:
        for found in reviews[lower].standing:
            if found.kind == "duplicate-commit" and found.commit and found.duplicate_of:
                message = f"Through #{lower} it holds {shas([found.commit])}, a copy of {shas([found.duplicate_of])}."
                remedy = f"Rebase once #{lower} has dropped it."
                yield replace(found, severity="note", message=message, remedy=remedy, evidence=(), paste=())


def _since(snapshot: Snapshot, pr: PullRequest, wait: Wait, earlier: Standing | None, now: datetime) -> datetime | None:
    """Its last commit or its opening, unless an audit has since seen the turn pass to someone else."""
    if earlier and earlier.head == pr.head:
        return earlier.waiting.since if earlier.waiting.on == wait.on else now
    latest = max(filter(None, (snapshot.committed.get(pr.head), pr.created_at)), default=None)
    return latest and min(latest, now)
