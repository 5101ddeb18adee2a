"""Where a change stands among the pull requests."""

from collections.abc import Sequence
from dataclasses import dataclass

from rules.git import Repository
from rules.patterns import lazy
from rules.pull_request import PullRequest
from rules.stack import history
from rules.stack.history import Graph
from rules.stack.index import Dependency, PullRequestIndex, is_ghstack

_REMOTE = lazy(r"^(?:refs/heads/|(?:refs/)?remotes/[^/]+/|origin/|upstream/)")
_NOT_A_BRANCH = lazy(r"^[0-9a-f]{7,64}$|^\w*HEAD$|^@$|^refs/(?!heads/|remotes/)|/HEAD$|[~^:]|@\{")


@dataclass(frozen=True)
class Position:
    base: str
    """The commit that the change's own work is reviewed and measured against."""
    pr: PullRequest | None
    parents: tuple[PullRequest, ...]
    """The open pull requests whose commits merging this one would bring in, nearest first."""
    dependencies: tuple[Dependency, ...]
    """What it declares must land first."""
    commits: Graph
    """All that it has and the target lacks, its parents' commits included."""
    target_name: str | None
    """The target as the user spelt it, if that names a branch."""
    landing_branch: str | None
    """The branch that it would end up on, where that is known."""
    prs: PullRequestIndex


def locate(
    repo: Repository,
    target: str,
    head: str,
    description: str,
    prs: Sequence[PullRequest] = (),
    number: int | None = None,
    target_name: str | None = None,
) -> Position:
    """`target` and `head` are shas. Without `number`, the pull request is recognised by its head.

    The caller reviews each of `parents` against the same target: nothing else covers the commits before `base`.
    """
    index = prs if isinstance(prs, PullRequestIndex) else PullRequestIndex(prs)
    base = repo.merge_base(target, head)
    commits = history.graph(repo, [head], [target])
    branch = branch_named(target_name)
    pr = index.numbered(number) if number else _recognise(index, head, branch)
    listed = f"\n\n{pr.description}" if pr and pr.description != description else ""
    dependencies = index.declared(pr, description + listed)
    landing = index.landing_branch(pr) if pr else branch

    below = [*commits][-2::-1]
    heads = [other for commit in below for other in index.with_head(commit) if other.state == "open"]
    needed = index.paths_down([*dependencies, *(found for other in heads for found in index.dependencies(other))])
    stand_ins = _ghstack_stand_ins(repo, target, base, commits, [found.pr for found, _ in needed if found.pr])
    contained = {
        other: commit
        for commit in below
        for other in (*index.with_head(commit), *stand_ins.get(commit, ()))
        if other.state == "open" and other is not pr
    }
    # After a merge of the target, a parent's head lacks the target's newer work, which would then count as this PR's.
    base = next((commit for commit in contained.values() if repo.is_ancestor(base, commit)), base)
    stacked = [found.pr for found in dependencies if found.in_stack and found.pr and found.pr.state == "open"]
    parents = tuple(dict.fromkeys([*contained, *stacked]))
    return Position(base, pr, parents, dependencies, commits, target_name if branch else None, landing, index)


def _ghstack_stand_ins(
    repo: Repository, target: str, base: str, commits: Graph, declared: Sequence[PullRequest]
) -> dict[str, list[PullRequest]]:
    """ghstack builds not on a parent's head but on a commit with the same files, which its review covers as well."""
    heads = {other: other.head for other in declared if is_ghstack(other) and repo.find(other.head)}
    heads = {other: head for other, head in heads.items() if history.merge_base(repo, target, head) == base}
    trees = history.trees(repo, [*commits, *heads.values()] if heads else [])
    return {c: [other for other, head in heads.items() if trees[head] == trees[c]] for c in commits}


def branch_named(name: str | None) -> str | None:
    """`main` for `origin/main`. None for a sha, or any other ref that is no branch."""
    return None if not name or _NOT_A_BRANCH.search(name) else _REMOTE.sub("", name)


def _recognise(index: PullRequestIndex, head: str, branch: str | None) -> PullRequest | None:
    return max(index.with_head(head), key=lambda pr: (pr.state == "open", pr.base_ref == branch), default=None)
