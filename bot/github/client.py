"""One repository on GitHub.

Replies are read as plain JSON through PyGithub's requester: its classes fail on some nulls that GitHub's schema
allows, and fetch an object again, unasked, for a field that it lacks.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from types import TracebackType
from typing import Any, Self
from urllib.parse import quote

from github import Auth, Github
from github.Requester import Requester

from bot.github.retry import if_there, retried

Json = dict[str, Any]
PAGE_SIZE = 100
_NEXT_PAGE = re.compile(r'<([^>]+)>; rel="next"')


class AccessToken(Auth.Token):
    """A person's token, which cannot be replaced once GitHub refuses it."""

    def renew(self) -> bool:
        return False


@dataclass(frozen=True)
class RepositoryFacts:
    id: int
    clone_url: str
    default_branch: str


def connect(api_url: str, auth: Auth.Auth) -> Github:
    # PyGithub's own retries repeat a POST, which posts a comment twice; `retried` takes their place.
    return Github(
        base_url=api_url.rstrip("/"),
        auth=auth,
        user_agent="kernelgate",
        retry=None,
        seconds_between_requests=None,
        seconds_between_writes=None,
        lazy=True,
    )


def pages(requester: Requester, path: str, key: str | None = None, /, **query: object) -> Iterator[Json]:
    """The items of a list, each page read when it is reached. `key` holds them, where a page is an object."""
    url: str | None = path
    parameters: Json | None = {"per_page": PAGE_SIZE, **query}
    with if_there():
        while url:
            headers, page = requester.requestJsonAndCheck("GET", url, parameters)
            yield from page[key] if key else page
            following = _NEXT_PAGE.search(headers.get("link", ""))
            url, parameters = following[1] if following else None, None


class Client:
    """For one thread: PyGithub keeps a request's state in its connection."""

    def __init__(self, api_url: str, token: AccessToken, name: str) -> None:
        self.token = token
        self.name = name
        self._github = connect(api_url, token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None) -> None:
        self._github.close()

    def renew(self) -> bool:
        return self.token.renew()

    def call(self, verb: str, path: str, body: Json | None = None, /, **query: object) -> Any:
        """One request, to a path under the repository. Make it within a `retried` operation."""
        return self._github.requester.requestJsonAndCheck(verb, f"/repos/{self.name}{path}", query, input=body)[1]

    def listed(self, path: str, key: str | None = None, /, **query: object) -> list[Json]:
        return list(pages(self._github.requester, f"/repos/{self.name}{path}", key, **query))

    @cached_property
    @retried
    def facts(self) -> RepositoryFacts:
        repository = self.call("GET", "")
        return RepositoryFacts(repository["id"], repository["clone_url"], repository["default_branch"])

    @retried
    def secret(self) -> str:
        """The token itself, for git."""
        return self.token.token

    @retried
    def is_protected(self, branch: str) -> bool:
        with if_there():
            return bool(self.call("GET", f"/branches/{quote(branch)}").get("protected"))
        return False

    @retried
    def permission(self, login: str) -> str:
        """`admin`, `write`, `read` or `none`. GitHub counts a maintainer as `write`, and triage as `read`."""
        with if_there():
            return str(self.call("GET", f"/collaborators/{quote(login, safe='')}/permission")["permission"])
        return "none"
