"""Gathers what the gate needs to know of a pull request: its commits, its neighbours, and whom to trust."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.gate.review import Subject
from bot.github.client import Client
from bot.github.mirror import Mirror, pull_ref
from bot.github.pulls import list_pulls, pull_from_branch, read_pull
from rules.pull_request import PullRequest
from rules.stack.references import named

MAX_NEIGHBOURS = 300  # the most recently updated open pull requests, among which copies are sought
MAX_DEPENDENCIES = 50


@dataclass(frozen=True)
class Situation:
    subject: Subject
    trusted: str
    """The commit that the policy comes from: the tip of `trusted_branch`."""
    trusted_branch: str
    depends_on: tuple[int, ...]
    """The pull requests that it is based on or names, and theirs in turn."""


def read_situation(
    client: Client, mirror: Mirror, pull: PullRequest, neighbours: Sequence[PullRequest] | None = None
) -> Situation:
    """Fetches all that it names into the mirror. `neighbours` spares listing the open pull requests."""
    trusted_branch, parents = landing(client, pull.base_ref)
    dependencies = _dependencies(client, pull, parents)
    if neighbours is None:
        neighbours = list_pulls(client, limit=MAX_NEIGHBOURS)
    prs = {other.number: other for other in (*neighbours, *dependencies, pull)}
    tips = mirror.fetch([pull.base_ref, trusted_branch], {pull_ref(pull.number): pull.head})
    mirror.fetch_surviving({pull_ref(number): other.head for number, other in prs.items() if other is not pull})
    subject = Subject(
        target=tips[pull.base_ref],
        head=pull.head,
        description=pull.description,
        prs=tuple(prs.values()),
        number=pull.number,
        target_name=pull.base_ref,
        trusted=tips[trusted_branch],
    )
    return Situation(subject, tips[trusted_branch], trusted_branch, tuple(other.number for other in dependencies))


def landing(client: Client, branch: str) -> tuple[str, list[PullRequest]]:
    """The protected or default branch on which work aimed at `branch` lands, and the pull requests on the way."""
    parents: list[PullRequest] = []
    while branch != client.facts.default_branch and len(parents) < MAX_DEPENDENCIES:
        parent = pull_from_branch(client, branch)
        # A rule can protect every branch, so an open pull request's is not trusted even then.
        if not (parent and parent.state == "open") and client.is_protected(branch):
            return branch, parents
        if parent is None or parent in parents:
            break
        parents.append(parent)
        branch = parent.base_ref
    return client.facts.default_branch, parents


def _dependencies(client: Client, pull: PullRequest, parents: Sequence[PullRequest]) -> list[PullRequest]:
    found = [pull, *parents]
    asked = {other.number for other in found}
    for dependent in found:  # which grows as it is read
        references = named(dependent.description) if dependent.state == "open" else ()
        for reference in references:
            is_here = reference.repository in (None, client.name.lower())
            if is_here and reference.number not in asked and len(asked) <= MAX_DEPENDENCIES:
                asked.add(reference.number)
                found += filter(None, [read_pull(client, reference.number)])
    return found[1:]
