"""Reads a pull request from GitHub with a person's token, as the App would see it. It writes nothing there."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from github import GithubException

from bot.gate.review import Subject
from bot.github import addresses
from bot.github.client import AccessToken, Client
from bot.github.mirror import Mirrors
from bot.github.pulls import read_pull
from bot.github.retry import Unavailable, describe
from bot.github.subject import read_situation
from rules.errors import InputError
from rules.git import Repository
from rules.pull_request import PullRequest

_PULL_URL = re.compile(r"(https?://[\w.:\[\]-]+)/([\w.-]+/[\w.-]+)/pull/(\d{1,9})(?:[/?#.].*)?", re.ASCII)
CACHE_BYTES = 5 * 1024**3


@dataclass(frozen=True)
class Address:
    api_url: str
    repository: str
    number: int
    token: str = field(repr=False)


@dataclass(frozen=True)
class Fetched:
    repo: Repository
    subject: Subject
    pull: PullRequest


def locate(url: str) -> Address:
    """A token goes only to the GitHub that it is for, whatever host a pasted URL names."""
    if not (parts := _PULL_URL.fullmatch(url.strip())):
        raise InputError(
            f"{url[:200]!r} is not a pull request's URL; give it as https://github.com/OWNER/NAME/pull/123"
        )
    site = addresses.site_of(parts[1])
    api_url = configured_api()
    if addresses.site_of(api_url) != site:
        remedy = f"if the token is for that GitHub, set KERNELGATE_GITHUB_URL={addresses.api_of(site)}"
        raise InputError(f"{site} is not the GitHub at {api_url}; {remedy}")
    return Address(api_url, parts[2], int(parts[3]), configured_token())


def configured_api() -> str:
    stated = os.environ.get("KERNELGATE_GITHUB_URL", "").strip()
    return addresses.checked(stated or "https://api.github.com", "KERNELGATE_GITHUB_URL")


def configured_token() -> str:
    if not (token := (os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN", "")).strip()):
        raise InputError("reading from GitHub needs a token; set GITHUB_TOKEN, for one to `$(gh auth token)`")
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError("the token holds spaces or other stray characters; copy it again")
    return token


@contextmanager
def fetch(address: Address) -> Iterator[Fetched]:
    name = f"{address.repository}#{address.number}"
    with reading(address.api_url, address.token, address.repository, name) as (client, mirrors):
        if (pull := read_pull(client, address.number)) is None:
            raise InputError(f"{name} is no pull request that this token can see; check the URL and the token")
        with mirrors.open(client) as mirror:
            subject = read_situation(client, mirror, pull).subject
            if mirror.repo.is_ancestor(subject.head, subject.target):
                raise InputError(f"{name} is already in {pull.base_ref}; review its commits with --base and --head")
            mirrors.trim(CACHE_BYTES)
            yield Fetched(mirror.repo, subject, pull)


@contextmanager
def reading(api_url: str, token: str, repository: str, name: str) -> Iterator[tuple[Client, Mirrors]]:
    """The commits are kept in the user's cache, so that a second look is quick. `name` is for errors."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kernelgate", "mirrors")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A repository's id is unique only on its own GitHub.
    mirrors = Mirrors(folder / re.sub(r"\W+", "-", addresses.site_of(api_url)))
    try:
        with Client(api_url, AccessToken(token), repository) as client:
            yield client, mirrors
    except Unavailable as error:
        raise InputError(f"could not read {name}: {describe(error)}; check the token, or try again later") from None
    except GithubException as error:
        remedy = "use a token that can read the repository's contents and pull requests"
        raise InputError(f"could not read {name}: {describe(error)}; {remedy}") from None
