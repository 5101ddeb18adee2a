"""The branch's own history, and which pull request brought each part of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from bot.audit.snapshot import Snapshot, moment
from rules.pull_request import PullRequest

_MOST_COMMITS = 5000
_NUMBERED = re.compile(r"\(#(\d{1,9})\)\s*$|^Merge pull request #(\d{1,9}) ")


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    at: datetime
    authored: str
    """With the subject, this survives a rebase."""
    subject: str


@dataclass(frozen=True)
class BranchUpdate:
    """One push or merge: a commit, or the several that a pull request was rebased into, oldest first."""

    commits: tuple[Commit, ...]
    pr: PullRequest | None

    @property
    def before(self) -> str:
        return self.commits[0].parents[0]

    @property
    def last(self) -> Commit:
        return self.commits[-1]

    @property
    def number(self) -> int | None:
        return self.pr.number if self.pr else None


def read(snapshot: Snapshot) -> list[BranchUpdate]:
    """Along first parents, oldest first. A commit with no parent changes nothing that was there, and is left out."""
    commits = list(_commits(snapshot, [snapshot.branch.commit], "--first-parent", f"--max-count={_MOST_COMMITS}"))
    merged = [pr for pr in snapshot.prs if pr.state == "merged"]
    by_commit = {pr.merge_commit or pr.head: pr for pr in merged}
    unmerged = {c.sha: c for c in _commits(snapshot, [*(pr.head for pr in merged), f"^{snapshot.branch.commit}"])}
    landings: list[BranchUpdate] = []
    rebased: set[tuple[str, str]] = set()
    for commit in (commit for commit in commits if commit.parents):
        pr = _merged_by(snapshot, commit, by_commit)
        if not pr and (commit.authored, commit.subject) in rebased:
            landings[-1] = BranchUpdate((commit, *landings[-1].commits), landings[-1].pr)
        else:
            landings.append(BranchUpdate((commit,), pr))
            rebased = set(_earlier_work(pr.head, unmerged)) if pr else set()
    return landings[::-1]


def _commits(snapshot: Snapshot, revisions: Sequence[str], *options: str) -> Iterator[Commit]:
    options += ("--ignore-missing", "--no-commit-header", "--format=%H%x00%P%x00%ct%x00%at%x00%s", "--stdin")
    rows = snapshot.repo.run("rev-list", *options, stdin="".join(f"{name}\n" for name in revisions).encode())
    for row in rows.decode(errors="replace").split("\n")[:-1]:
        sha, parents, committed, authored, subject = row.split("\0", 4)
        yield Commit(sha, tuple(parents.split()), moment(committed), authored, subject)


def _merged_by(snapshot: Snapshot, commit: Commit, by_commit: dict[str, PullRequest]) -> PullRequest | None:
    if pr := next((by_commit[sha] for sha in (commit.sha, *commit.parents[1:]) if sha in by_commit), None):
        return pr
    found = _NUMBERED.search(commit.subject)
    pr = snapshot.prs.numbered(int(found[1] or found[2])) if found else None
    # Anyone who can push can write such a subject, so it counts only where GitHub's own word is not at hand.
    return pr if pr and pr.state == "merged" and not pr.merge_commit else None


def _earlier_work(head: str, unmerged: dict[str, Commit]) -> Iterator[tuple[str, str]]:
    commit = unmerged.get(head)
    while commit and commit.parents and (commit := unmerged.get(commit.parents[0])):
        yield commit.authored, commit.subject
