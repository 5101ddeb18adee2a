"""Finds the commits of submodules. A head chooses which commit, but only the base says where it comes from."""

import fcntl
import hashlib
import os
import re
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from runners.errors import RunnerError
from runners.export.objects import git

_FETCH_TIMEOUT = 1800
_SHA1_DIGITS = 40


@dataclass(frozen=True)
class Source:
    """A repository, and the commit whose .gitmodules is believed."""

    git_dir: Path
    trusted: str
    url: str | None = None
    """Where it came from, if that is not its `origin`."""


@dataclass(frozen=True)
class Declaration:
    name: str
    url: str


def declared(source: Source) -> dict[str, Declaration]:
    """By path."""
    listed = git(source.git_dir, "config", "--no-includes", "-z", "--list", "--blob", f"{source.trusted}:.gitmodules")
    values = dict(row.partition("\n")[::2] for row in listed.stdout.decode("utf-8", "surrogateescape").split("\0"))
    names = [found[1] for key in values if (found := re.fullmatch(r"submodule\.(.+)\.path", key))]
    return {
        values[f"submodule.{name}.path"].strip("/"): Declaration(name, _absolute(url, source))
        for name in names
        if (url := values.get(f"submodule.{name}.url"))
    }


def _absolute(url: str, source: Source) -> str:
    if not url.startswith(("./", "../")):
        return url
    origin = source.url or os.fsdecode(git(source.git_dir, "config", "remote.origin.url").stdout).strip()
    resolved = (origin or str(source.git_dir).removesuffix("/.git")).rstrip("/")
    for part in filter(None, url.split("/")):
        if part == "..":
            resolved = re.sub(r"/?[^/:]+$", "", resolved)
        elif part != ".":
            resolved += part if resolved.endswith(":") else f"/{part}"
    return resolved


def locate(parent: Source, declaration: Declaration, commits: Collection[str]) -> Path:
    """A repository that has the commits: the person's own checkout of the submodule, or a fetched copy."""
    common = os.fsdecode(git(parent.git_dir, "rev-parse", "--path-format=absolute", "--git-common-dir").stdout).strip()
    for modules in (parent.git_dir / "modules", Path(common, "modules")):
        checkout = (modules / declaration.name).resolve()
        if checkout.is_relative_to(modules.resolve()) and all(_has(checkout, commit) for commit in commits):
            return checkout
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kernelgate", "submodules")
    cache.mkdir(parents=True, exist_ok=True)
    copy = cache / hashlib.sha256(os.fsencode(declaration.url)).hexdigest()
    with copy.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for commit in commits:
            if not _has(copy, commit):
                _fetch(copy, declaration, commit)
    return copy


def _has(git_dir: Path, commit: str) -> bool:
    return git(git_dir, "cat-file", "-e", f"{commit}^{{commit}}").returncode == 0


def _fetch(copy: Path, declaration: Declaration, commit: str) -> None:
    hashing = "sha1" if len(commit) == _SHA1_DIGITS else "sha256"
    git(copy, "init", "--quiet", "--bare", "--template=", f"--object-format={hashing}")
    wanted = f"{commit}:refs/kept/{commit}"
    try:
        done = git(
            copy, "fetch", "--quiet", "--depth=1", "--no-tags", "--", declaration.url, wanted, timeout=_FETCH_TIMEOUT
        )
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
    except subprocess.TimeoutExpired:
        cause = "it took too long"
    if not _has(copy, commit):
        raise RunnerError(
            f"cannot fetch commit {commit[:10]} of submodule {declaration.name} from the source that the base declares"
            f" ({cause}); push it there, or give git the credentials"
        )
