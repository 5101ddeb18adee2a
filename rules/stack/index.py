"""A repository's pull requests, indexed for the questions that a review asks of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import overload

from rules.git import Repository
from rules.patterns import lazy
from rules.pull_request import PullRequest
from rules.stack import history
from rules.stack.fingerprints import Fingerprints
from rules.stack.history import Graph
from rules.stack.references import PullReference, named

_GHSTACK_BASE = lazy(r"gh/[^/]+/\d+/base")
_PULL_URL = lazy(r"/([^/]+/[^/]+)/pull/\d+$")


def is_ghstack(pr: PullRequest) -> bool:
    return bool(_GHSTACK_BASE.fullmatch(pr.base_ref))


@dataclass(frozen=True)
class Dependency:
    reference: PullReference
    pr: PullRequest | None
    """None when it is in another repository, or not in the list."""
    in_stack: bool = False
    """It is below in one of GitHub's own stacks, so that merging this pull request merges it too."""


@dataclass(frozen=True)
class OpenCommits:
    """The commits of open pull requests that a target lacks."""

    graph: Graph
    of: Mapping[int, Set[str]]
    """By the number of the pull request. Empty where its head is not in the repository."""


class PullRequestIndex(Sequence[PullRequest]):
    """Pass one as `prs` to every review of the same list, and each commit is read once. Threads can share it."""

    def __init__(self, prs: Iterable[PullRequest]) -> None:
        self.fingerprints = Fingerprints()
        self._prs = sorted(prs, key=lambda pr: pr.number)
        self._by_number = {pr.number: pr for pr in self._prs}
        self._by_head: dict[str, list[PullRequest]] = defaultdict(list)
        self._by_branch: dict[str, list[PullRequest]] = defaultdict(list)
        self._by_stack: dict[int, list[tuple[int, PullRequest]]] = defaultdict(list)
        for pr in self._prs:
            self._by_head[pr.head].append(pr)
            if not pr.from_fork and pr.head_ref != pr.base_ref:
                self._by_branch[pr.head_ref].append(pr)
            if pr.stack:
                self._by_stack[pr.stack.id].append((pr.stack.position, pr))
        self._bases = Counter(pr.base_ref for pr in self._prs)
        self._repository = next((url[1].lower() for pr in self._prs if (url := _PULL_URL.search(pr.url or ""))), None)
        self._dependencies: dict[int, tuple[Dependency, ...]] = {}
        self._open_commits: dict[str, OpenCommits] = {}
        self._landing: dict[int, str] = {}
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self._prs)

    @overload
    def __getitem__(self, place: int) -> PullRequest: ...
    @overload
    def __getitem__(self, place: slice) -> Sequence[PullRequest]: ...
    def __getitem__(self, place: int | slice) -> PullRequest | Sequence[PullRequest]:
        return self._prs[place]

    def numbered(self, number: int) -> PullRequest | None:
        return self._by_number.get(number)

    def with_head(self, head: str) -> Sequence[PullRequest]:
        return self._by_head.get(head, ())

    @cached_property
    def usual_base(self) -> str:
        """The branch that most pull requests are made to, leaving aside those that belong to a stack."""
        bases = (pr.base_ref for pr in self._prs if not is_ghstack(pr) and not self.owner_of_base(pr))
        return next((branch for branch, _ in Counter(bases).most_common(1)), "main")

    def dependencies(self, pr: PullRequest) -> tuple[Dependency, ...]:
        """What `pr` itself declares must land first, by any means."""
        if pr.number not in self._dependencies:
            self._dependencies[pr.number] = self.declared(pr, pr.description)
        return self._dependencies[pr.number]

    def declared(self, pr: PullRequest | None, description: str) -> tuple[Dependency, ...]:
        found = []
        if pr and pr.stack:
            members = sorted(self._by_stack[pr.stack.id], key=lambda member: -member[0])
            found += [Dependency(PullReference(o.number), o, True) for place, o in members if place < pr.stack.position]
        if pr and (owner := self.owner_of_base(pr)):
            found.append(Dependency(PullReference(owner.number), owner))
        found += map(self._resolve, named(description))
        distinct: dict[PullReference, Dependency] = {}
        for dependency in found:
            if not (pr and dependency.reference == PullReference(pr.number)):
                distinct.setdefault(dependency.reference, dependency)
        return tuple(distinct.values())

    def _resolve(self, reference: PullReference) -> Dependency:
        # A list without URLs does not say which repository it is of, so a link is taken to stay within it.
        if reference.repository and self._repository not in (None, reference.repository):
            return Dependency(reference, None)
        return Dependency(PullReference(reference.number), self.numbered(reference.number))

    def owner_of_base(self, pr: PullRequest) -> PullRequest | None:
        """The pull request whose branch `pr` is based on."""
        owners = [other for other in self._by_branch.get(pr.base_ref, ()) if other.number != pr.number]
        # A pull request from the trunk, or from a fork's branch of that name, is nobody's parent.
        owners = [other for other in owners if not self._is_trunk(pr.base_ref, other.base_ref)]
        return max(owners, key=lambda other: (other.state == "open", other.number), default=None)

    def _is_trunk(self, branch: str, proposed_to: str) -> bool:
        return branch in ("main", "master") or self._bases[branch] > max(self._bases[proposed_to], 10)

    def landing_branch(self, pr: PullRequest) -> str:
        """The branch at the foot of the stack of `pr`. Authors can steer this, so check that it is protected."""
        if pr.number not in self._landing:
            self._landing[pr.number] = self._foot(pr)
        return self._landing[pr.number]

    def _foot(self, pr: PullRequest) -> str:
        seen = {pr.number}
        while not pr.stack and (owner := self.owner_of_base(pr)) and owner.number not in seen:
            seen.add(owner.number)
            pr = owner
        if pr.stack:
            return pr.stack.base_ref
        # ghstack records nowhere in a pull request where it will land.
        return self.usual_base if is_ghstack(pr) else pr.base_ref

    def paths_down(self, dependencies: Iterable[Dependency]) -> Iterator[tuple[Dependency, tuple[int, ...]]]:
        """Each direct or indirect dependency once, nearest first, with the open pull requests that lead to it."""
        waiting: list[tuple[Dependency, tuple[int, ...]]] = [(dependency, ()) for dependency in dependencies]
        seen = {dependency.reference for dependency, _ in waiting}
        for dependency, through in waiting:
            yield dependency, through
            if dependency.pr and dependency.pr.state == "open":
                further = [found for found in self.dependencies(dependency.pr) if found.reference not in seen]
                seen.update(found.reference for found in further)
                waiting += [(found, (*through, dependency.pr.number)) for found in further]

    def open_commits(self, repo: Repository, target: str) -> OpenCommits:
        with self._lock:
            if target not in self._open_commits:
                heads = {pr.number: pr.head for pr in self._prs if pr.state == "open"}
                graph = history.graph(repo, heads.values(), [target]) if heads else {}
                of = {number: history.reach(graph, head) for number, head in heads.items()}
                self._open_commits[target] = OpenCommits(graph, of)
            return self._open_commits[target]
