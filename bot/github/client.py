"""One repository on GitHub.

Objects are addressed by their number, lazily, so that making one costs no request and none goes to an address that a
reply named. Where a PyGithub object cannot do the job, `call` makes the request, and the caller says why.
"""

from dataclasses import dataclass
from functools import cached_property
from types import TracebackType
from typing import Any, Self

from github import Auth, Github
from github.GithubObject import CompletableGithubObject, GithubObject
from github.Repository import Repository as GithubRepository

from bot.github.retry import if_there, retried

Json = dict[str, Any]
PAGE_SIZE = 100
# PyGithub's own retries repeat a POST, which posts a comment twice; `retried` takes their place.
CONNECTION: Json = {
    "user_agent": "kernelgate",
    "per_page": PAGE_SIZE,
    "retry": None,
    "seconds_between_requests": None,
    "seconds_between_writes": None,
    "lazy": True,
}


class AccessToken(Auth.Token):
    """A person's token, which cannot be replaced once GitHub refuses it."""

    contents: str | None = None
    """Its access to the repository's contents, `read` or `write`, where GitHub has said."""

    def renew(self) -> bool:
        return False


@dataclass(frozen=True)
class RepositoryFacts:
    id: int
    clone_url: str
    default_branch: str


def as_sent(item: GithubObject) -> Json:
    """For optional fields: asked for one that it lacks, a listed object would fetch itself again."""
    return super(CompletableGithubObject, item).raw_data if isinstance(item, CompletableGithubObject) else item.raw_data


class Client:
    """For one thread: PyGithub keeps a request's state in its connection."""

    def __init__(self, api_url: str, token: AccessToken, name: str) -> None:
        self.token = token
        self.name = name
        self._github = Github(base_url=api_url.rstrip("/"), auth=token, **CONNECTION)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None) -> None:
        self._github.close()

    def renew(self) -> bool:
        return self.token.renew()

    @property
    def repo(self) -> GithubRepository:
        """Use it within a `retried` operation."""
        return self._github.get_repo(self.name)

    def call(self, verb: str, path: str, body: Json | None = None, /, **query: object) -> Any:
        """One request, to a path under the repository."""
        return self._github.requester.requestJsonAndCheck(verb, f"/repos/{self.name}{path}", query, input=body)[1]

    def graphql(self, query: str, **variables: object) -> Any:
        return self._github.requester.graphql_query(query, variables)[1]["data"]

    @cached_property
    @retried
    def facts(self) -> RepositoryFacts:
        repo = self.repo
        return RepositoryFacts(repo.id, repo.clone_url, repo.default_branch)

    @retried
    def secret(self) -> str:
        """The token itself, for git."""
        return self.token.token

    @retried
    def is_protected(self, branch: str) -> bool:
        with if_there():
            return bool(self.repo.get_branch(branch).protected)
        return False

    @retried
    def permission(self, login: str) -> str:
        """`admin`, `write`, `read` or `none`. GitHub counts a maintainer as `write`, and triage as `read`."""
        with if_there():
            return self.repo.get_collaborator_permission(login)
        return "none"
