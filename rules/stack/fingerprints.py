"""A cheap first look at many commits: which of them share changed lines."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from threading import Lock
from zlib import crc32

from rules.git import Repository
from rules.patterns import lazy
from rules.stack import edits
from rules.stack.edits import Edit

_ADDED, _DROPPED = (re.compile(rb"\n%s([^\w\n]*\w.*)" % sign) for sign in (rb"\+", b"-"))
_WRAPPED = lazy(rb"\n\+(?:(?<=[=(,&|]\n\+)|(?=\)))")
_REMOVED = 1  # the bit of a hash that gives the line's direction


class Fingerprints:
    """Hashes of the lines that commits add and remove, indexed by path and read from git at most once.

    What it holds follows from shas alone, so any number of reviews and threads can share one.
    """

    def __init__(self) -> None:
        self._edits: dict[str, dict[str, Edit]] = {}
        self._listed: set[str] = set()
        self._touching: dict[str, set[str]] = defaultdict(set)
        self._hashes: dict[Edit, array[int]] = {}
        self._lock = Lock()

    def edits(self, repo: Repository, commits: Collection[str]) -> dict[str, Mapping[str, Edit]]:
        """Commit -> path -> edit."""
        self._list(repo, set(commits))
        return {commit: self._edits[commit] for commit in commits}

    def shared_lines(
        self, repo: Repository, commits: Collection[str], pool: Set[str], moved: Mapping[str, str]
    ) -> dict[str, Counter[str]]:
        """For each commit, the other commits of `pool` that change some of its lines likewise, and how many.

        All lines count of a file that both add. `moved` gives the paths under which the pool has some of their files.
        """
        self._list(repo, {*commits, *pool})
        files = [(commit, path, moved.get(path, path)) for commit in commits for path in self._edits[commit]]
        return self._compare(repo, files, pool, flip=0)

    def undone_lines(self, repo: Repository, commit: str, paths: Collection[str], pool: Set[str]) -> Counter[str]:
        """The commits of `pool` that undo some of what `commit` did to `paths`, and how many lines of it."""
        self._list(repo, pool)
        return self._compare(repo, [(commit, path, path) for path in paths], pool, flip=_REMOVED)[commit]

    def any_deleted(self, paths: Iterable[str], pool: Set[str]) -> bool:
        """Of the commits of `pool` that were compared, one deletes or moves one of these files."""
        with self._lock:
            return any(not self._edits[commit][path].new for path in paths for commit in self._touching[path] & pool)

    def size(self, commit: str) -> int:
        """How many lines a commit changes in the files that were compared, and one for each other file."""
        return sum(len(self._hashes.get(edit, (0,))) for edit in self._edits[commit].values())

    def _compare(
        self, repo: Repository, files: Sequence[tuple[str, str, str]], pool: Set[str], flip: int
    ) -> dict[str, Counter[str]]:
        """Each of `files` is a commit, a path that it changes, and the path to look under in the pool."""
        with self._lock:
            touching = {there: self._touching[there] & pool for _, _, there in files}
        files = [(commit, path, there) for commit, path, there in files if touching[there] - {commit}]
        theirs = [(other, there) for there in {there for _, _, there in files} for other in touching[there]]
        self._read(repo, [*((commit, path) for commit, path, _ in files), *theirs])
        shared: dict[str, Counter[str]] = defaultdict(Counter)
        for commit, path, there in files:
            lines = {line ^ flip for line in self._hashes[self._edits[commit][path]]}
            for other in touching[there] - {commit}:
                edit = self._edits[other][there]
                both_add = not (flip or edit.old or self._edits[commit][path].old)
                if common := lines if both_add else lines.intersection(self._hashes[edit]):
                    shared[commit][other] += len(common)
        return shared

    def _list(self, repo: Repository, commits: Set[str]) -> None:
        with self._lock:
            for commit, made in edits.listed(repo, commits - self._listed).items():
                self._edits[commit] = made
                self._listed.add(commit)
                for path in made:
                    self._touching[path].add(commit)

    def _read(self, repo: Repository, wanted: Iterable[tuple[str, str]]) -> None:
        unread = {self._edits[c][path]: (c, path) for c, path in wanted if self._edits[c][path] not in self._hashes}
        needed = {commit for commit, _ in unread.values()}
        paths = {path for _, path in unread.values()}
        diffs = edits.diffs(repo, list(needed), paths, context=0)
        read = {edit: _hashes(edit, hunks) for edit, hunks in diffs if edit in unread}
        self._hashes.update({edit: read.get(edit) or _hashes(edit, b"") for edit in unread})


def _hashes(edit: Edit, hunks: bytes) -> "array[int]":
    squeezed = hunks.translate(None, b" \t\r")
    added, removed = _ADDED.findall(squeezed), _DROPPED.findall(squeezed)
    added += _ADDED.findall(_WRAPPED.sub(b"", squeezed))  # a formatter may have broken the lines elsewhere
    if not added and not removed:
        added, removed = ([blob.encode()] if blob else [] for blob in (edit.new, edit.old))
    return array("I", {*(crc32(line) & ~_REMOVED for line in added), *(crc32(line) | _REMOVED for line in removed)})
