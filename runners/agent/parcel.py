"""Unpacks a job's trees. A parcel is a zip file: a listing of both trees, and each distinct blob once."""

import json
import os
import shutil
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from runners.agent import files
from runners.agent.errors import Refused
from runners.agent.settings import MIB

LISTING = "trees.json"
FILE, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
MAX_FILES = 500_000
_MAX_PATH = 2048

Entry = tuple[str, str]
"""A git mode and a sha."""


class Parcel:
    def __init__(self, path: Path, size_limit: int) -> None:
        self._archive = zipfile.ZipFile(path)
        self._size_limit = size_limit
        self._trees: dict[str, dict[str, Entry]] = {
            tree: {path: (mode, sha) for path, (mode, sha) in entries.items()}
            for tree, entries in json.loads(self._archive.read(LISTING)).items()
        }

    def unpack(self, tree: str, harness: Mapping[str, str], folder: Path) -> None:
        entries = self._entries(tree, harness)
        self._check(tree, entries)
        folder.mkdir(parents=True)
        links = {path: entry for path, entry in entries.items() if entry[0] == LINK}
        try:
            # Links come last, so nothing is ever written through one.
            for parent in {os.path.dirname(path) for path in entries}:
                (folder / parent).mkdir(parents=True, exist_ok=True)
            for path in (*(path for path in entries if path not in links), *links):
                self._write(folder / path, entries[path])
        except FileExistsError as error:
            raise Refused(f"the {tree} tree has two entries called {os.path.relpath(error.filename, folder)}") from None
        for path in [path for path in links if _escapes(folder, path)]:
            if self._trees["base"].get(path) != links[path]:
                raise Refused(f"{path} is a link that leads out of the repository; remove it")
            (folder / path).unlink()  # the base has it too, so it must not stop every pull request

    def edits(self, harness: Mapping[str, str]) -> dict[str, tuple[Entry | None, Entry | None]]:
        """Where the trees differ once the harness is laid over them: the base's entry, and the head's."""
        base, head = self._entries("base", harness), self._entries("head", harness)
        return {path: (base.get(path), head.get(path)) for path, _ in base.items() ^ head.items()}

    def _entries(self, tree: str, harness: Mapping[str, str]) -> dict[str, Entry]:
        laid = self._harness_entries(harness)
        return {**_without_clashes(self._trees[tree], laid), **laid}

    def restore(self, harness: Mapping[str, str], folder: Path) -> None:
        """Put back harness files that a build has changed. No process may be using the folder."""
        for path, (mode, sha) in self._harness_entries(harness).items():
            if mode == LINK or self._is_intact(folder, path, sha):
                continue
            for parent in (folder / part for part in reversed(PurePosixPath(path).parents)):
                if parent.is_symlink() or parent.is_file():
                    parent.unlink()
                parent.mkdir(exist_ok=True)
            files.delete(folder / path)
            self._write(folder / path, (mode, sha))

    def _is_intact(self, folder: Path, path: str, sha: str) -> bool:
        content = self._archive.read(sha)
        with suppress(OSError), files.open_plain(folder, PurePosixPath(path)) as file:
            return file.read(len(content) + 1) == content
        return False

    def _harness_entries(self, harness: Mapping[str, str]) -> dict[str, Entry]:
        """A harness names only blobs, so each mode is that of the same file in a tree."""
        entries = {}
        for path, sha in harness.items():
            known = [tree[path] for tree in self._trees.values() if path in tree]
            executable = any(mode == EXECUTABLE for mode, _ in known) or self._archive.read(sha).startswith(b"#!")
            entries[path] = next(
                (entry for entry in known if entry[1] == sha), (EXECUTABLE if executable else FILE, sha)
            )
        return entries

    def _check(self, tree: str, entries: Mapping[str, Entry]) -> None:
        if len(entries) > MAX_FILES:
            raise Refused(f"the {tree} tree has more than {MAX_FILES} files; remove some")
        total = 0
        for path, (mode, sha) in entries.items():
            size = 0 if mode == SUBMODULE else self._archive.getinfo(sha).file_size
            if not _is_plain(path) or (mode == LINK and not self._is_link_target(sha, size)):
                raise Refused(f"the {tree} tree has an unsafe path, {path[:200]!r}; remove it")
            total += size
        if total > self._size_limit:
            raise Refused(f"the {tree} tree is larger than {self._size_limit // MIB} MiB; raise `limits.disk_mb`")

    def _is_link_target(self, sha: str, size: int) -> bool:
        return 0 < size <= _MAX_PATH and b"\0" not in self._archive.read(sha)

    def _write(self, path: Path, entry: Entry) -> None:
        mode, sha = entry
        if mode == SUBMODULE:
            path.mkdir()
        elif mode == LINK:
            path.symlink_to(os.fsdecode(self._archive.read(sha)))
        else:
            with self._archive.open(sha) as source, path.open("xb") as target:
                shutil.copyfileobj(source, target)
            path.chmod(0o755 if mode == EXECUTABLE else 0o644)


def _is_plain(path: str) -> bool:
    names = os.fsencode(path).lower().split(b"/")
    return len(path) <= _MAX_PATH and all(name not in (b"", b".", b"..", b".git") and len(name) < 256 for name in names)


def _escapes(folder: Path, link: str) -> bool:
    target = os.path.join(os.path.dirname(link), os.readlink(folder / link))
    if os.path.normpath(target).startswith(("/", "../")):
        return True
    return not Path(os.path.realpath(folder / link)).is_relative_to(os.path.realpath(folder))


def _without_clashes(entries: Mapping[str, Entry], laid: Mapping[str, Entry]) -> dict[str, Entry]:
    """Leave out a file where the harness needs a folder, and a folder where it has a file."""
    folders = {str(parent) for path in laid for parent in PurePosixPath(path).parents}
    inside = tuple(f"{path}/" for path in laid)
    return {path: entry for path, entry in entries.items() if path not in folders and not path.startswith(inside)}
