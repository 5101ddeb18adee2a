"""Reads trees and blobs with plumbing commands, which no attribute, filter or hook can affect."""

import os
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from runners.agent.errors import Refused
from runners.agent.parcel import MAX_FILES, Entry
from runners.errors import RunnerError

_MAX_LISTING = 200 * MAX_FILES  # bytes; a few small objects can describe a tree of any size
_CHUNK = 1024 * 1024


def _environment() -> dict[str, str]:
    """Without the variables by which a hook's caller points git at its own repository."""
    located = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
    kept = {name: value for name, value in os.environ.items() if name not in located}
    quiet = {"GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0", "GIT_PROTOCOL_FROM_USER": "0", "LC_ALL": "C"}
    return {**kept, **quiet, "GIT_NO_REPLACE_OBJECTS": "1"}


def git(
    git_dir: Path, *args: str, stdin: bytes = b"", timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    command = ["git", f"--git-dir={git_dir}", *args]
    return subprocess.run(command, env=_environment(), input=stdin, capture_output=True, timeout=timeout)


@contextmanager
def _streaming(git_dir: Path, *args: str) -> Iterator[subprocess.Popen[bytes]]:
    command = ["git", f"--git-dir={git_dir}", *args]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=_environment(), stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        try:
            yield child
        finally:
            child.kill()


def entries(git_dir: Path, commit: str) -> dict[str, Entry]:
    with _streaming(git_dir, "ls-tree", "-r", "-t", "-z", "--full-tree", "--end-of-options", commit) as child:
        assert child.stdout
        listing = child.stdout.read(_MAX_LISTING)
        if len(listing) == _MAX_LISTING:
            raise Refused(f"commit {commit[:10]} has more than {MAX_FILES} files; remove some")
        if child.wait():
            raise RunnerError(f"commit {commit[:10]} is missing or incomplete here; fetch the repository in full")
    rows = (row.partition("\t") for row in listing.decode("utf-8", "surrogateescape").split("\0") if row)
    return {path: (words[0], words[2]) for head, _, path in rows if (words := head.split())[1] != "tree"}


def absent(git_dir: Path, commit: str) -> set[str]:
    """The commit's objects that a partial clone has left out."""
    listed = git(
        git_dir, "rev-list", "--objects", "--missing=print", "--no-walk", "--quiet", "--end-of-options", commit
    )
    return {row.removeprefix("?") for row in listed.stdout.decode().split()}


def copy_blobs(git_dir: Path, shas: Sequence[str], target: Callable[[str, int], IO[bytes]]) -> None:
    """Write each blob to the file that `target` opens for its sha and size."""
    with _streaming(git_dir, "cat-file", "--batch", "--buffer") as child:
        assert child.stdin and child.stdout
        threading.Thread(target=_ask_for, args=(shas, child.stdin), daemon=True).start()
        for sha in shas:
            header = child.stdout.readline().split()
            if header[1:2] != [b"blob"]:
                raise RunnerError(f"object {sha[:10]} is missing here; fetch the repository in full")
            size = int(header[2])
            with target(sha, size) as file:
                for start in range(0, size, _CHUNK):
                    file.write(child.stdout.read(min(_CHUNK, size - start)))
            if child.stdout.read(1) != b"\n":
                raise RunnerError(f"object {sha[:10]} is damaged here; run `git fsck`")


def _ask_for(shas: Sequence[str], stdin: IO[bytes]) -> None:
    with suppress(OSError, ValueError), stdin:
        stdin.write("".join(f"{sha}\n" for sha in shas).encode())
