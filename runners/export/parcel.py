"""Writes the parcel that runners/agent/parcel.py unpacks."""

import hashlib
import json
import zipfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import IO

from runners.agent.errors import Refused
from runners.agent.parcel import LISTING, MAX_FILES, SUBMODULE, Entry
from runners.agent.settings import MIB
from runners.export import objects, submodules
from runners.job import Job

_MAX_DEPTH = 5


def pack(
    job: Job,
    git_dir: Path,
    file: Path | IO[bytes],
    size_limit: int,
    notice: Callable[[str], None],
    origin: str | None = None,
) -> dict[str, str]:
    """Returns a fingerprint of each tree's content, submodules included."""
    lister = _Lister(notice)
    source = submodules.Source(git_dir, job.trusted or job.base, origin)
    trees = {"base": lister.walk(source, job.base), "head": lister.walk(source, job.head)}
    lister.leave_out_absent(trees["base"], trees["head"])
    lister.holders.update({sha: git_dir for task in job.tasks for sha in task.harness.values()})
    wanted = defaultdict(list)
    for sha, holder in lister.holders.items():
        wanted[holder].append(sha)
    packed = 0
    with zipfile.ZipFile(file, "w") as archive:

        def member(sha: str, size: int) -> IO[bytes]:
            nonlocal packed
            if (packed := packed + size) > size_limit:
                raise Refused(f"the trees are larger than {size_limit // MIB} MiB; raise `limits.disk_mb`")
            return archive.open(sha, "w", force_zip64=True)

        for holder, shas in wanted.items():
            objects.copy_blobs(holder, shas, member)
        archive.writestr(LISTING, json.dumps(trees))
    return {tree: hashlib.sha256(json.dumps(entries).encode()).hexdigest() for tree, entries in trees.items()}


class _Lister:
    def __init__(self, notice: Callable[[str], None]) -> None:
        self.holders: dict[str, Path] = {}
        """The repository that has each blob."""
        self._absent: set[str] = set()
        self._notice = notice

    def leave_out_absent(self, base: dict[str, Entry], head: dict[str, Entry]) -> None:
        """A partial clone lacks large files, which are seldom needed. One that the change touches is still an error."""
        changed = {sha for _, (_, sha) in base.items() ^ head.items()}
        if paths := [path for path, (_, sha) in base.items() if sha in self._absent and sha not in changed]:
            self._notice(f"this clone lacks {len(paths)} unchanged file(s), such as {paths[0]!r}; they are left out")
        for path in paths:
            del head[path]
            self.holders.pop(base.pop(path)[1], None)

    def walk(self, source: submodules.Source, commit: str, depth: int = 0) -> dict[str, Entry]:
        entries = objects.entries(source.git_dir, commit)
        self.holders.update({sha: source.git_dir for mode, sha in entries.values() if mode != SUBMODULE})
        self._absent |= objects.absent(source.git_dir, commit)
        links = {path: sha for path, (mode, sha) in entries.items() if mode == SUBMODULE}
        if not links or depth == _MAX_DEPTH:
            return entries
        declared = submodules.declared(source)
        pinned = objects.entries(source.git_dir, source.trusted)
        for path, sha in links.items():
            if path not in declared or path not in pinned:
                self._notice(f"submodule {path!r} is left empty, because the base does not declare it")
                continue
            # A head can point at a commit of a fork, so nested sources too come from the commit that the base pins.
            trusted = pinned[path][1]
            holder = submodules.locate(source, declared[path], {sha, trusted})
            inner = self.walk(submodules.Source(holder, trusted, declared[path].url), sha, depth + 1)
            del entries[path]
            entries.update({f"{path}/{name}": entry for name, entry in inner.items()})
            if len(entries) > MAX_FILES:
                raise Refused(f"commit {commit[:10]} has more than {MAX_FILES} files; remove some")
        return entries
