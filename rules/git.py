"""Reads a repository. Callers use plumbing commands, which run no hook, filter or diff driver.

It starts git itself, because importing GitPython would add a fifth to a review's time.
"""

import os
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rules.errors import InputError

_ENVIRONMENT = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
# A person's own settings must not change what is printed.
_SETTINGS = ("-c", "color.grep=never", "-c", "submodule.recurse=false", "-c", "i18n.logOutputEncoding=UTF-8")
_NO_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class GitError(InputError):
    """A git command failed."""


def decode(data: bytes) -> str:
    """Text from git, such that any bytes survive the way back."""
    return data.decode("utf-8", "surrogateescape")


class Repository:
    """A repository, bare or not, that is only read. It keeps no process open, so threads can share it."""

    def __init__(self, path: Path | str, environment: Mapping[str, str] | None = None) -> None:
        self.path = Path(path)
        if not self.path.is_dir():
            raise InputError(f"{path} is not a folder; pass a git repository as --repo")
        self._environment = {**_ENVIRONMENT, **(environment or {})}
        self._found: set[str] = set()
        if "GIT_DIR" not in self._environment:
            # From the git folder, paths count from the repository's root whichever subfolder was given.
            self._environment["GIT_DIR"] = self._locate()

    @property
    def git_dir(self) -> Path:
        return Path(self._environment["GIT_DIR"])

    def _locate(self) -> str:
        status, stdout, stderr = self.call("rev-parse", "--absolute-git-dir")
        if b"dubious ownership" in stderr:
            raise InputError(f"{self.path} belongs to another user; add it to git's safe.directory setting")
        if status:
            raise InputError(f"{self.path} is not a git repository; pass one as --repo")
        return decode(stdout).removesuffix("\n")

    def call(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> tuple[int, bytes, bytes]:
        """Exit status, stdout and stderr, for commands whose status is an answer."""
        environment = {**os.environ, **self._environment, **(env or {})}
        folder = self._environment.get("GIT_DIR", self.path)
        done = subprocess.run(["git", *_SETTINGS, *args], cwd=folder, env=environment, input=stdin, capture_output=True)
        return done.returncode, done.stdout, done.stderr

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        status, stdout, stderr = self.call(*args, stdin=stdin, env=env)
        if status:
            raise self._failure(args[0], stderr)
        return stdout

    def _failure(self, command: str, stderr: bytes) -> GitError:
        return GitError(f"git {command} failed in {self.path}: {' '.join(decode(stderr).split())}")

    def text(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return decode(self.run(*args, stdin=stdin, env=env)).removesuffix("\n")

    def find(self, ref: str) -> str | None:
        """The full sha of the commit that `ref` names, if it is here."""
        if ref in self._found:  # a name may move, so only shas are remembered
            return ref
        status, stdout, _ = self.call("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if status:
            return None
        self._found.add(sha := decode(stdout).strip())
        return sha

    def resolve(self, ref: str) -> str:
        if sha := self.find(ref):
            return sha
        raise InputError(f"{ref!r} is not a commit in {self.path}; check its spelling, or fetch it")

    def merge_base(self, one: str, other: str) -> str:
        status, stdout, _ = self.call("merge-base", one, other)
        if not status:
            return decode(stdout).strip()
        pair = f"{one[:10]} and {other[:10]}"
        if self.text("rev-parse", "--is-shallow-repository") == "true":
            raise InputError(f"this shallow clone lacks the merge base of {pair}; run `git fetch --unshallow`")
        raise InputError(f"{pair} share no history, so there is no merge base; check --base and --head")

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        return self.call("merge-base", "--is-ancestor", ancestor, descendant)[0] == 0

    def blobs(self, shas: Iterable[str]) -> dict[str, bytes]:
        """The contents of many objects, from one process."""
        wanted = list(dict.fromkeys(shas))
        if not wanted:
            return {}
        stream = self.run("cat-file", "--batch", stdin="".join(f"{sha}\n" for sha in wanted).encode())
        contents, position = {}, 0
        for sha in wanted:
            start = stream.index(b"\n", position) + 1
            end = start + self._size(sha, stream[position:start])
            contents[sha], position = stream[start:end], end + 1
        return contents

    def sizes(self, shas: Iterable[str]) -> dict[str, int]:
        wanted = list(dict.fromkeys(shas))
        rows = self.run("cat-file", "--batch-check", stdin="".join(f"{sha}\n" for sha in wanted).encode())
        return {sha: self._size(sha, row) for sha, row in zip(wanted, rows.splitlines(), strict=True)}

    def _size(self, sha: str, header: bytes) -> int:
        if not (size := header.split()[-1]).isdigit():
            raise GitError(f"object {sha[:10]} is missing from {self.path}; fetch the repository in full")
        return int(size)

    def files(self, commit: str, paths: Collection[str] = ()) -> dict[str, str]:
        """Path -> blob sha for the files of a commit: all of them, or those at or under `paths`."""
        listing = self.text("ls-tree", "-r", "-z", "--full-tree", commit, "--", *paths)
        rows = (row.split("\t", 1) for row in listing.split("\0") if row)
        return {path: entry.split()[2] for entry, path in rows if entry.split()[1] == "blob"}

    def grep(self, commit: str, *options: str, among: str = "*") -> list[str]:
        """The commit's text files that match, of those that the glob `among` names."""
        search = ("grep", "-lIz", "--no-textconv", *options, commit, "--", among)
        status, listing, stderr = self.call(*search, env={"GIT_LITERAL_PATHSPECS": "0"})
        if status > 1:  # 1 is no match
            raise self._failure("grep", stderr)
        return [hit.removeprefix(f"{commit}:") for hit in decode(listing).split("\0") if hit]

    def follow(self, commit: str, path: str) -> str | None:
        """The blob at a path, through any symbolic links, if that is a file of the same commit."""
        if path.startswith(("/", "..")) or not path.isprintable():
            return None
        answer = self.text(
            "cat-file", "--batch-check", "--follow-symlinks", stdin=f"{commit}:{path}\n".encode()
        ).split()
        return answer[0] if answer[1:2] == ["blob"] else None

    def read(self, commit: str, path: str) -> bytes | None:
        sha = self.files(commit, [path]).get(path)
        return self.blobs([sha])[sha] if sha else None

    @contextmanager
    def scratch(self) -> Iterator["Repository"]:
        """A temporary bare repository that reads this one's objects and none of its config, for trial merges."""
        paths = ("--path-format=absolute", "--git-path", "objects", "--git-path", "shallow")
        objects, shallow, hashing = self.text("rev-parse", *paths, "--show-object-format").split("\n")
        with tempfile.TemporaryDirectory(prefix="kernelgate-") as folder:
            borrowed = {"GIT_DIR": folder, "GIT_ALTERNATE_OBJECT_DIRECTORIES": objects, "GIT_SHALLOW_FILE": shallow}
            scratch = Repository(folder, {**_NO_CONFIG, **borrowed, "GIT_INDEX_FILE": f"{folder}/index"})
            scratch.run("init", "--quiet", "--bare", "--template=", f"--object-format={hashing}")
            yield scratch
