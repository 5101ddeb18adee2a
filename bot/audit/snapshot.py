"""What is audited: a branch, the pull requests, and the commits that the open ones hold."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property

from bot.audit.cache import digest
from bot.audit.ordering import groups
from bot.gate.policy import Policy
from rules.git import Repository
from rules.pull_request import PullRequest
from rules.stack import history
from rules.stack.index import PullRequestIndex


@dataclass(frozen=True)
class Target:
    name: str
    commit: str


@dataclass(frozen=True)
class Snapshot:
    repo: Repository
    branch: Target
    policy: Policy
    prs: PullRequestIndex
    other_branches: Mapping[str, str] = field(default_factory=dict)
    """The tips of any others on which pull requests land, by name."""

    @cached_property
    def open(self) -> dict[int, PullRequest]:
        return {pr.number: pr for pr in self.prs if pr.state == "open"}

    def target(self, pr: PullRequest) -> Target:
        """One whose own branch is not at hand is reviewed against the audited one, which leaves nothing out."""
        name = self.prs.landing_branch(pr)
        return Target(name, self.other_branches[name]) if name in self.other_branches else self.branch

    def twin(self, pr: PullRequest) -> int | None:
        """The oldest open pull request that would land the same commit on the same branch, if it is not this one."""
        alike = (each for each in self.prs.with_head(pr.head) if each.state == "open" and each.number < pr.number)
        branch = self.prs.landing_branch(pr)
        return min((each.number for each in alike if self.prs.landing_branch(each) == branch), default=None)

    @cached_property
    def commits(self) -> dict[int, set[str]]:
        """What each open pull request has and its target lacks."""
        aimed: dict[Target, list[PullRequest]] = defaultdict(list)
        for pr in self.open.values():
            aimed[self.target(pr)].append(pr)
        found: dict[int, set[str]] = {}
        for target, prs in aimed.items():
            graph = history.graph(self.repo, [pr.head for pr in prs], [target.commit])
            found |= {pr.number: history.reach(graph, pr.head) for pr in prs}
        return found

    @cached_property
    def below(self) -> dict[int, list[int]]:
        """The open pull requests that each one is built on."""
        return {
            number: sorted(
                other.number
                for commit in self.commits[number] - {pr.head}
                for other in self.prs.with_head(commit)
                if other.state == "open" and self.target(other) == self.target(pr)
            )
            for number, pr in self.open.items()
        }

    @cached_property
    def lowest_first(self) -> list[PullRequest]:
        """Each open pull request after those that it is built on."""
        return sorted(self.open.values(), key=lambda pr: (len(self.commits[pr.number]), pr.number))

    @cached_property
    def stacks(self) -> list[list[PullRequest]]:
        """The open pull requests that are built on each other, lowest first. Neighbours hold like versions of files."""
        foot = {n: group[0] for group in groups([n, *lower] for n, lower in self.below.items()) for n in group}
        found: dict[int, list[PullRequest]] = defaultdict(list)
        for pr in self.lowest_first:
            found[foot.get(pr.number, pr.number)].append(pr)
        return [found[number] for number in sorted(found, reverse=True)]

    @cached_property
    def committed(self) -> dict[str, datetime]:
        """When each head that is in the repository was committed."""
        options = ["--ignore-missing", "--no-walk", "--timestamp", "--stdin"]
        rows = self.repo.text("rev-list", *options, stdin="".join(f"{pr.head}\n" for pr in self.prs).encode())
        return {commit: moment(seconds) for seconds, commit in map(str.split, rows.splitlines())}

    @cached_property
    def digest(self) -> str:
        """A verdict can depend on any pull request, and on which of their commits are here."""
        prs = [replace(pr, updated_at=None, labels=(), review_decision=None) for pr in self.prs]
        shallow = self.repo.text("rev-parse", "--is-shallow-repository")
        return digest(self.branch, self.policy, prs, sorted(self.committed), shallow)


def moment(seconds: str) -> datetime:
    """From a commit's timestamp, which can be any number."""
    return datetime.fromtimestamp(min(int(seconds or 0), 2**35), UTC)


def landing_branches(prs: PullRequestIndex, besides: str) -> Sequence[str]:
    return sorted({prs.landing_branch(pr) for pr in prs if pr.state == "open"} - {besides})
