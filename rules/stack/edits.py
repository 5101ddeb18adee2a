"""What commits do to files, read from git in batches."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from rules.git import Repository
from rules.patterns import lazy

_COMMITS_PER_PROCESS = 500  # bounds the memory that one answer takes
_MAX_PATHSPECS = 300  # past this, matching them costs more than it saves
_LARGE_IS_BINARY = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.bigFileThreshold", "GIT_CONFIG_VALUE_0": "2m"}
_DIFF_TREE = ("diff-tree", "--stdin", "-r", "--no-renames", "--ignore-submodules=none")
_BLOBS = lazy(rb"^index ([0-9a-f]+)\.\.([0-9a-f]+)", re.MULTILINE)


class Edit(NamedTuple):
    """One file before and after a commit, as blob shas. An empty one means that there is no file."""

    old: str
    new: str


def _edit(old: str, new: str) -> Edit:
    return Edit(old if old.strip("0") else "", new if new.strip("0") else "")


def listed(repo: Repository, commits: Collection[str]) -> dict[str, dict[str, Edit]]:
    """Commit -> path -> edit. A merge has none."""
    found: dict[str, dict[str, Edit]] = {commit: {} for commit in commits}
    fields = iter(repo.text(*_DIFF_TREE, "--raw", "-z", stdin=_rows(commits)).split("\0")[:-1] if commits else ())
    edits: dict[str, Edit] = {}
    for field in fields:
        if field.startswith(":"):
            edits[next(fields)] = _edit(*field.split()[2:4])
        else:
            edits = found[field]
    return found


def diffs(
    repo: Repository, commits: Sequence[str], paths: Collection[str], context: int
) -> Iterator[tuple[Edit, bytes]]:
    """The hunks of at least those edits that the commits make to `paths`. Binaries and submodules have none."""
    options = [f"-U{context}", "--no-commit-id", "--full-index", "--no-ext-diff", "--no-textconv", "--"]
    options += paths if len(paths) <= _MAX_PATHSPECS else ()
    for start in range(0, len(commits), _COMMITS_PER_PROCESS):
        batch = _rows(commits[start : start + _COMMITS_PER_PROCESS])
        for patch in repo.run(*_DIFF_TREE, *options, stdin=batch, env=_LARGE_IS_BINARY).split(b"\ndiff --git "):
            header, found, hunks = patch.partition(b"\n@@ ")
            if found and b" 160000\n" not in header and (blobs := _BLOBS.search(header)):
                yield _edit(blobs[1].decode(), blobs[2].decode()), b"@@ " + hunks


def _rows(commits: Collection[str]) -> bytes:
    return "".join(f"{commit}\n" for commit in commits).encode()
