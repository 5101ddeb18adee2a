"""Bare copies of repositories, fetched without showing the token, and kept within a size."""

import base64
import fcntl
import glob
import logging
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from stat import S_ISREG
from urllib.parse import quote

from git import Git

from bot.github.client import Client
from rules.errors import InputError
from rules.git import GitError, Repository

log = logging.getLogger(__name__)
_CONFIG = {
    "core.fsync": "committed",  # by default, git leaves loose objects and refs to a power cut
    "credential.helper": "",
    "http.lowSpeedLimit": "1000",
    "http.lowSpeedTime": "60",
    "maintenance.auto": "false",  # `trim` does it, when nothing is reading
}
_REFSPECS_PER_FETCH = 500
_DAMAGED = "damaged"  # a file that marks a mirror
_NOT_OUR_FAULT = re.compile(r"unable to access|RPC failed|could not read Username|Authentication|remote ref|No space")
_LACKS_COMMITS = re.compile(r"is not a commit in|share no history")
_TRIES = 2  # at once; the queue tries again later


class FetchError(InputError):
    """A fetch failed. It may well work later."""


class _CommitGone(FetchError):
    """GitHub does not have one of the commits."""


class Mirror:
    def __init__(self, path: Path, client: Client) -> None:
        self._client = client
        self.repo = Repository(path, {"GIT_DIR": str(path)})

    def fetch(self, branches: Sequence[str] = (), commits: Mapping[str, str] | None = None) -> dict[str, str]:
        """Bring these branches up to date, and get these commits, each kept under its ref. Gives each branch's tip."""
        # Quoted, so that a branch `a/b` can follow a deleted `a`.
        local = {branch: f"refs/branches/{quote(branch, safe='')}" for branch in branches}
        missing = self._missing(commits or {})
        refspecs = [f"+refs/heads/{branch}:{ref}" for branch, ref in local.items()]
        refspecs += [f"+{sha}:{ref}" for ref, sha in missing.items()]
        for start in range(0, len(refspecs), _REFSPECS_PER_FETCH):
            self._fetch(refspecs[start : start + _REFSPECS_PER_FETCH], _TRIES)
        return {branch: self.repo.resolve(ref) for branch, ref in local.items()}

    def fetch_surviving(self, commits: Mapping[str, str]) -> None:
        """Get these commits, each kept under its ref, but for any that GitHub no longer has."""
        try:
            self.fetch(commits=commits)
        except _CommitGone:
            pairs = list(commits.items())
            if half := len(pairs) // 2:
                self.fetch_surviving(dict(pairs[:half]))
                self.fetch_surviving(dict(pairs[half:]))

    def verify(self) -> None:
        """Reads every object, which is slow. A damaged mirror is marked, and that is a FetchError."""
        checks = (
            ("cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objecttype)"),
            ("rev-list", "--all", "--verify-objects", "--quiet"),
        )
        if any(status or b"error:" in stderr for status, _, stderr in (self.repo.call(*check) for check in checks)):
            (self.repo.path / _DAMAGED).touch()
            raise FetchError(f"the mirror of {self._client.name} was damaged; it is made again at the next try")

    def _missing(self, commits: Mapping[str, str]) -> dict[str, str]:
        """An object alone proves nothing, as a fetch may have been killed half-way: a ref must hold it."""
        if not commits:
            return {}
        held = set(self.repo.text("for-each-ref", "--format=%(objectname)").split())
        return {ref: sha for ref, sha in commits.items() if sha not in held}

    def _fetch(self, refspecs: Sequence[str], tries: int) -> None:
        url = self._client.facts.clone_url
        options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
        with _locked(self.repo.path / "fetching", fcntl.LOCK_EX):
            status, stderr = _write(self.repo.path, "fetch", *options, "--", url, *refspecs, **self._environment(url))
            if not status:
                return
            for stale in (*self.repo.path.glob("*.lock"), *self.repo.path.glob("refs/**/*.lock")):  # of a killed git
                stale.unlink(missing_ok=True)
        message = f"could not fetch {self._client.name}: {' '.join(stderr.split())}"
        if "not our ref" in message or "unadvertised object" in message:
            raise _CommitGone(message)
        if "could not read Username" in message or "Authentication failed" in message:
            self._client.renew()
        if tries == 1:
            if not _NOT_OUR_FAULT.search(message):
                self.verify()
            raise FetchError(message)
        self._fetch(refspecs, tries - 1)

    def _environment(self, url: str) -> dict[str, str]:
        """The token goes in a header, set through the environment: other users can read a process's arguments."""
        credentials = base64.b64encode(f"x-access-token:{self._client.secret()}".encode()).decode()
        config = {**_CONFIG, f"http.{url}.extraHeader": f"Authorization: Basic {credentials}"}
        environment = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "GIT_CONFIG_COUNT": str(len(config))}
        for index, (key, value) in enumerate(config.items()):
            environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return environment


def pull_ref(number: int) -> str:
    return f"refs/pull/{number}/head"


class Mirrors:
    """A folder of mirrors, which threads and processes may share."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()

    @contextmanager
    def open(self, client: Client) -> Iterator[Mirror]:
        """The mirror is not removed while it is open. If it proves to be damaged, the next call makes another."""
        id = client.facts.id
        self._folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as in_use:
            with _locked(self._folder / f"{id}.choosing", fcntl.LOCK_EX):
                path = self._sound_one(id) or self._new_one(id, in_use)
                in_use.enter_context(_locked(path.with_suffix(".use"), fcntl.LOCK_SH))
            if not path.is_dir():
                raise FetchError(f"the mirror of {client.name} was just removed to save space")
            os.utime(path)
            mirror = Mirror(path, client)
            try:
                yield mirror
            except InputError as error:
                if isinstance(error, GitError) or _LACKS_COMMITS.search(str(error)):
                    mirror.verify()
                raise

    def _sound_one(self, id: int) -> Path | None:
        """A damaged one keeps its name for as long as anything reads it, so its successor may have another."""
        for path in (*self._folder.glob(f"{id}.git"), *self._folder.glob(f"{id}-*.git")):
            if not _looks_damaged(path):
                return path
            log.warning("mirror %s is damaged, and is made again", path.name)
            with suppress(OSError):
                (path / _DAMAGED).touch()
                with _locked(path.with_suffix(".use"), fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(_set_aside(path), ignore_errors=True)
        return None

    def _new_one(self, id: int, in_use: ExitStack) -> Path:
        names = (f"{id}-{number}.git" if number else f"{id}.git" for number in count())
        path = next(path for name in names if not (path := self._folder / name).exists())
        in_use.enter_context(_locked(path.with_suffix(".use"), fcntl.LOCK_SH))
        path.mkdir()
        status, stderr = _write(path, "init", "--quiet", "--bare", "--template=")
        if status:
            raise FetchError(f"could not make a mirror: {' '.join(stderr.split())}")
        return path

    def trim(self, max_bytes: int) -> None:
        """Repack the idle mirrors, and remove those least recently used until the rest fit."""
        room = max_bytes
        for path in sorted(self._folder.glob("*.git"), key=lambda path: path.stat().st_mtime, reverse=True):
            used = path.stat()
            room -= sum(_size(file) for file in path.rglob("*"))
            with (
                suppress(BlockingIOError, FileNotFoundError),
                _locked(path.with_suffix(".use"), fcntl.LOCK_EX | fcntl.LOCK_NB),
            ):
                if room < 0 or _looks_damaged(path):
                    log.info("removing mirror %s, as it is damaged or past the disk limit", path.name)
                    _set_aside(path)
                else:
                    _write(path, "-c", "gc.autoDetach=false", "gc", "--auto")
                    os.utime(path, ns=(used.st_atime_ns, used.st_mtime_ns))
        for removed in self._folder.glob("*.removed"):
            shutil.rmtree(removed, ignore_errors=True)


def _set_aside(mirror: Path) -> Path:
    """Before it is deleted, so that being killed then leaves no half of a repository in its place."""
    return mirror.rename(mirror.with_suffix(f".{time.time_ns()}.removed"))


def _looks_damaged(mirror: Path) -> bool:
    """What a power cut leaves: an unfinished `git init`, or files that have a name and no content.

    It is looked for at each use, as git answers some questions wrongly on an empty object, without failing.
    """
    if (mirror / _DAMAGED).exists() or (mirror / "config.lock").exists() or not (mirror / "objects").is_dir():
        return True
    files = glob.glob("objects/??/[0-9a-f]*", root_dir=mirror) + glob.glob("objects/pack/pack-*", root_dir=mirror)
    files += glob.glob("refs/**", root_dir=mirror, recursive=True)
    with suppress(FileNotFoundError):  # a fetch's temporary file; the next use looks again
        found = (os.stat(mirror / name) for name in ("HEAD", "config", *files) if not name.endswith((".lock", ".keep")))
        return any(S_ISREG(file.st_mode) and not file.st_size for file in found)
    return False


def _write(mirror: Path, *args: str, **environment: str) -> tuple[int, str]:
    """Run a command that changes the mirror. Gives its exit status and its complaints."""
    environment["GIT_DIR"] = str(mirror)
    status, _, stderr = Git(mirror).execute(
        ["git", *args], env=environment, with_extended_output=True, with_exceptions=False
    )
    return status, stderr


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:  # a fetch's temporary file
        return 0


@contextmanager
def _locked(path: Path, mode: int) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, mode)
        yield
