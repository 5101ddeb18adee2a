"""Merges and rebases, tried in a scratch repository."""

from collections.abc import Sequence
from dataclasses import dataclass

from rules.git import GitError, Repository, decode
from rules.patterns import lazy

_IDENTITY = {f"GIT_{role}_{part}": "kernelgate" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
_KIND = lazy(r"CONFLICT \(([^)]+)\)")


@dataclass(frozen=True)
class Conflict:
    path: str
    kind: str
    """As git names it: `content`, `add/add`, `modify/delete` and so on."""
    hunks: int


@dataclass(frozen=True)
class CherryPicks:
    """What came of picking commits one by one."""

    empty: tuple[str, ...]
    """Those that changed nothing."""
    stopped_at: str | None = None
    conflicts: tuple[Conflict, ...] = ()


def conflicts(scratch: Repository, one: str, other: str) -> tuple[Conflict, ...]:
    """What merging two commits would leave to resolve. `scratch` comes from `Repository.scratch`."""
    return merge(scratch, one, other)[1]


def replay(scratch: Repository, onto: str, commits: Sequence[str]) -> CherryPicks:
    tree = scratch.text("rev-parse", f"{onto}^{{tree}}")
    empty: list[str] = []
    for picked in commits:
        # With the picked commit's parent as its own, a merge is a cherry-pick. Git 2.39 has no --merge-base.
        merged, found = merge(scratch, commit(scratch, tree, f"{picked}^"), picked)
        if found:
            return CherryPicks(tuple(empty), picked, found)
        if merged == tree:
            empty.append(picked)
        tree = merged
    return CherryPicks(tuple(empty))


def commit(scratch: Repository, tree: str, *parents: str) -> str:
    return scratch.text("commit-tree", tree, *(word for parent in parents for word in ("-p", parent)), env=_IDENTITY)


def merge(scratch: Repository, one: str, other: str) -> tuple[str, tuple[Conflict, ...]]:
    """The merged tree, and what is left to resolve in it."""
    tree, kinds = attempt(scratch, one, other)
    files = scratch.files(tree) if kinds else {}
    texts = scratch.blobs(files[path] for path in kinds if path in files)
    hunks = {path: (b"\n" + texts[files[path]]).count(b"\n<<<<<<< ") for path in kinds if path in files}
    return tree, tuple(Conflict(path, kind, hunks.get(path, 0)) for path, kind in kinds.items())


def attempt(scratch: Repository, one: str, other: str) -> tuple[str, dict[str, str]]:
    """The merged tree, and the kind of conflict in each path that has one."""
    status, stdout, stderr = scratch.call("merge-tree", "--write-tree", "-z", "--name-only", one, other)
    if status > 1 or not stdout:  # 1 is a conflict, but also a bad commit
        cause = "it needs git 2.38 or newer" if stderr.startswith(b"usage") else " ".join(decode(stderr).split())
        raise GitError(f"a trial merge failed: {cause}")
    listing, _, messages = decode(stdout).partition("\0\0")
    tree, *paths = listing.rstrip("\0").split("\0")
    kinds = _kinds(messages)
    paths = paths or list(kinds)  # a conflict between folders is in no one file
    return tree, {path: kinds.get(path, "content") for path in paths}


def _kinds(messages: str) -> dict[str, str]:
    """Each message is a count, that many paths, a type and a sentence."""
    kinds: dict[str, str] = {}
    fields = iter(messages.split("\0"))
    while (count := next(fields, "")).isdigit():
        *paths, _, sentence = (next(fields) for _ in range(int(count) + 2))
        if kind := _KIND.match(sentence):
            kinds |= dict.fromkeys(paths, kind[1])
    return kinds
