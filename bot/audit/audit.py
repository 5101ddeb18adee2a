"""The way of an audit: each open pull request through the gate, then what lies between them, then the branch."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from bot.audit import branch, campaigns, conflicts, drift, landings, links, second_copies, since_last, waiting
from bot.audit.budget import DeviceBudget, Runners
from bot.audit.cache import Cache
from bot.audit.pull_review import PullReview, failed, review_pull
from bot.audit.records import Known, Records
from bot.audit.result import Audit, Drift
from bot.audit.snapshot import Snapshot
from bot.audit.workers import Failed, Workers
from bot.processes import Confinement
from rules.pull_request import PullRequest

_PROGRESS_LINES = 20


def run(
    snapshot: Snapshot,
    cache: Cache,
    progress: Callable[[str], None],
    *,
    previous: Audit | None = None,
    since: str | None = None,
    records: Records | None = None,
    runners: Runners | None = None,
    confinement: Confinement | None = None,
) -> Audit:
    """The branch is inspected from `since`, or else from the `previous` audit. Without `runners`, no code is run."""
    now = datetime.now(UTC)
    landed = landings.read(snapshot)
    recent = branch.after(snapshot, landed, since or (previous.base if previous else None))
    with Workers(snapshot, confinement) as workers:
        reviews = _review_all(snapshot, records, workers, cache, progress)
        clashes = conflicts.find(snapshot, reviews, workers, cache, progress)
        on_branch = branch.inspect(snapshot, recent, records, previous, workers, cache, progress)

    landed_by = {commit.sha: each.pr.number for each in landed if each.pr for commit in each.commits}
    reviews = second_copies.noted(snapshot, reviews)
    duplicates = links.duplicates(snapshot, reviews, landed_by)
    arranged = campaigns.arrange(snapshot, reviews, duplicates, clashes)
    earlier = {pr.number: pr for pr in previous.prs} if previous else {}
    standings = (
        waiting.standing(snapshot, pr, reviews, arranged.before[number], earlier.get(number), now)
        for number, pr in snapshot.open.items()
    )

    drifts: tuple[Drift, ...] = ()
    if runners:
        budget = DeviceBudget(runners, snapshot.branch.commit, cache, progress)
        known = previous.drift if previous else ()
        drifts = drift.check(snapshot, arranged.campaigns, landed, on_branch.since, known, budget)
    cache.trim()

    audit = Audit(
        prs=tuple(standings),
        campaigns=tuple(campaign for campaign in arranged.campaigns if campaign.order),
        name=snapshot.branch.name,
        base=snapshot.branch.commit,
        at=now,
        duplicates=tuple(duplicates),
        conflicts=clashes,
        branch=on_branch,
        drift=drifts,
        history=drift.history(previous, drifts, snapshot.branch.commit, now),
    )
    return replace(audit, previous_at=previous.at, news=since_last.what_is_new(previous, audit)) if previous else audit


def _review_all(
    snapshot: Snapshot, records: Records | None, workers: Workers, cache: Cache, progress: Callable[[str], None]
) -> dict[int, PullReview]:
    """A stack is reviewed from its foot, each verdict handed up, so that no pull request is reviewed twice."""
    reviews: dict[int, PullReview] = {}
    below, everything, total = snapshot.below, snapshot.digest, len(snapshot.open)
    count = itertools.count(1)

    def one(pr: PullRequest) -> PullReview:
        verdicts = {n: reviews[n].for_children for n in below[pr.number]}
        known = records.known(pr) if records else Known()
        key = (everything, snapshot.target(pr), pr.number, known, verdicts)
        try:
            return cache.through(PullReview, key, lambda: workers.call(review_pull, pr, known, verdicts))
        except Failed as failure:
            return failed(failure)

    def climb(stack: Sequence[PullRequest]) -> None:
        for pr in stack:
            reviews[pr.number] = one(pr)
            if (done := next(count)) == total or done % max(total // _PROGRESS_LINES, 5) == 0:
                progress(f"Reviewed {done} of {total} open pull requests")

    list(workers.threads.map(climb, snapshot.stacks))
    return dict(sorted(reviews.items()))
