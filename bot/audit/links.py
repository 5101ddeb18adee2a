"""What ties pull requests together. Each kind is found through an index, never by comparing all pairs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from bot.audit.pull_review import PullReview
from bot.audit.result import Duplicate, OrderLink
from bot.audit.snapshot import Snapshot
from rules.pull_request import PullRequest
from rules.stack import history


def dependencies(snapshot: Snapshot) -> Iterator[OrderLink]:
    """Those of the open pull requests first. Those of merged ones tell which campaign they were part of."""
    for pr in snapshot.lowest_first:
        yield from (OrderLink("dependency", lower, pr.number) for lower in snapshot.below[pr.number])
    for pr in (*snapshot.lowest_first, *(pr for pr in snapshot.prs if pr.state == "merged")):
        declared = (found.pr for found in snapshot.prs.dependencies(pr) if found.pr)
        yield from (OrderLink("dependency", other.number, pr.number) for other in declared)


def owners(snapshot: Snapshot) -> dict[str, int]:
    """For each commit of an open pull request, the lowest one that holds it."""
    found: dict[str, int] = {}
    for pr in reversed(snapshot.lowest_first):
        found |= dict.fromkeys(snapshot.commits[pr.number], pr.number)
    return found


def shared_commits(snapshot: Snapshot) -> Iterator[OrderLink]:
    owner = owners(snapshot)
    for number, commits in snapshot.commits.items():
        others = {owner[commit] for commit in commits} - {number, *snapshot.below[number]}
        # A branch of another target holds all of that branch's commits, which ties it to nothing.
        alike = (
            other for other in others if snapshot.target(snapshot.open[other]) == snapshot.target(snapshot.open[number])
        )
        yield from (OrderLink("shared", other, number) for other in sorted(alike))


def duplicates(snapshot: Snapshot, reviews: Mapping[int, PullReview], landed_by: Mapping[str, int]) -> list[Duplicate]:
    """The gate's findings, each with where its original is."""
    closed = unlanded(snapshot, reviews).values()
    graph = history.graph(snapshot.repo, [pr.head for pr in closed], [snapshot.branch.commit])
    holders = owners(snapshot)
    for pr in sorted(closed, key=lambda pr: -pr.number):
        holders |= dict.fromkeys(history.reach(graph, pr.head), pr.number)
    above = defaultdict(list)
    for number, lower in ((number, lower) for number, below in snapshot.below.items() for lower in below):
        above[lower].append(number)
    return [
        Duplicate(
            number,
            f.commit,
            original,
            original not in holders,
            holders.get(original, landed_by.get(original)),
            tuple(above[number]),
        )
        for number, review in sorted(reviews.items())
        for f in review.findings
        if f.kind == "duplicate-commit" and f.commit and (original := f.duplicate_of)
    ]


def unlanded(snapshot: Snapshot, reviews: Mapping[int, PullReview]) -> dict[int, PullRequest]:
    """The closed and merged pull requests that an open one needs, and whose work the gate did not find."""
    heads = {f.commit for review in reviews.values() for f in review.standing if f.kind == "dependency-not-landed"}
    needed = (found.pr for pr in snapshot.open.values() for found in snapshot.prs.dependencies(pr) if found.pr)
    return {pr.number: pr for pr in needed if pr.state != "open" and pr.head in heads}


def of_duplicates(found: Sequence[Duplicate]) -> Iterator[OrderLink]:
    return (OrderLink("duplicate", each.other, each.pr) for each in found if each.other and each.other != each.pr)


def named(snapshot: Snapshot) -> dict[str, list[int]]:
    """The pull requests that bear each campaign's name, in its first spelling."""
    spelling: dict[str, str] = {}
    bearers: dict[str, list[int]] = defaultdict(list)
    for pr in snapshot.prs:
        for name in snapshot.policy.campaigns.names(pr) if pr.state != "closed" else ():
            bearers[spelling.setdefault(name.casefold(), name)].append(pr.number)
    return bearers
