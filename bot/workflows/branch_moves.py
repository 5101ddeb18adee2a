"""A verdict rests on the target branch and on the policy, so it is made again when either moves.

Hundreds of pull requests may rest on one branch. They take turns, so that people's events do not wait behind them
all, and share one listing, so that a verdict which stays the same costs none of GitHub's rate limit.
"""

import time
from dataclasses import dataclass, replace

from bot.github.client import RepositoryFacts
from bot.github.events import BranchMoved, Turn
from bot.github.pulls import list_pulls
from bot.github.subject import MAX_NEIGHBOURS
from bot.workflows import reconcile
from bot.workflows.context import EventContext, PullContext, subject_of
from rules.pull_request import PullRequest


@dataclass(frozen=True)
class _Listing:
    begun_at: float
    facts: RepositoryFacts
    pulls: list[PullRequest]


_listings: dict[int, _Listing] = {}  # by repository
_LISTING_SECONDS = 60


def branch_moved(context: EventContext, event: BranchMoved) -> None:
    _pass_on(context, Turn(context.repository, 0, event.branch, time.time()))


def take_turn(context: EventContext, turn: Turn) -> None:
    _pass_on(context, turn)  # first, so that no failure here keeps the others waiting
    row = context.services.pulls.get(context.repository.id, turn.number)
    if row.published and row.report.begun_at > turn.moved_at:
        return
    listing = _listing(context, turn)
    listed = next((pull for pull in listing.pulls if pull.number == turn.number), None)
    # A listing that disagrees with the row may be the older of the two.
    if listed and subject_of(listed) == row.subject:
        reconcile.refresh(PullContext(**vars(context), pull=listed, row=row, neighbours=listing.pulls))
    elif current := context.for_pull(turn.number):
        reconcile.refresh(current)


def _pass_on(context: EventContext, turn: Turn) -> None:
    for row in context.services.pulls.open(context.repository.id):
        if row.number > turn.number and turn.branch in (row.base_ref, row.trusted_ref):
            context.services.queues.submit(replace(turn, number=row.number), context.cause)
            return


def _listing(context: EventContext, turn: Turn) -> _Listing:
    listing, now = _listings.get(context.repository.id), time.time()
    if listing is None or listing.begun_at < max(turn.moved_at, now - _LISTING_SECONDS):
        listing = _Listing(now, context.client.facts, list_pulls(context.client, limit=MAX_NEIGHBOURS))
        _listings[context.repository.id] = listing
    context.client.facts = listing.facts
    return listing
