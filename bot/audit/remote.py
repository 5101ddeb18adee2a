"""What is audited, read from GitHub."""

from collections.abc import Callable
from contextlib import suppress

from bot.audit.snapshot import Snapshot, Target, landing_branches
from bot.gate.policy import Policy
from bot.github.client import Client
from bot.github.mirror import FetchError, Mirror, pull_ref
from bot.github.pulls import list_pulls, read_pull
from rules.pull_request import PullRequest
from rules.stack.index import PullRequestIndex

_MOST_CLOSED = 1000  # the most recently updated; any other is read only if an open one depends on it
_MOST_DEPENDENCIES = 200
_MOST_LISTINGS = 3


def read_snapshot(client: Client, mirror: Mirror, policy_at: Callable[[str], Policy]) -> Snapshot:
    """Fetches all that it names into the mirror. `policy_at` is given the default branch's tip."""
    name = client.facts.default_branch
    branch = Target(name, mirror.fetch([name])[name])
    # The two must agree, or a pull request that was merged meanwhile would seem to have bypassed the gate.
    for _ in range(_MOST_LISTINGS):
        index, before = _list(client), branch
        if (branch := Target(name, mirror.fetch([name])[name])) == before:
            break
    mirror.fetch_surviving({pull_ref(pr.number): pr.head for pr in index})
    others: dict[str, str] = {}
    for other in landing_branches(index, besides=name):
        with suppress(FetchError):  # deleted since
            others |= mirror.fetch([other])
    return Snapshot(mirror.repo, branch, policy_at(branch.commit), index, others)


def _list(client: Client) -> PullRequestIndex:
    prs: dict[int, PullRequest] = {pr.number: pr for pr in list_pulls(client)}
    prs |= {pr.number: pr for pr in list_pulls(client, "closed", _MOST_CLOSED)}
    index = PullRequestIndex(prs.values())
    unknown = (each for pr in index if pr.state == "open" for each in index.dependencies(pr) if not each.pr)
    numbers = sorted({each.reference.number for each in unknown if not each.reference.repository})
    older = filter(None, (read_pull(client, number) for number in numbers[-_MOST_DEPENDENCIES:]))
    return PullRequestIndex([*index, *older])
