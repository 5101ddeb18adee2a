"""The App itself: who it is, its installations' tokens, and its webhook's deliveries."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import count, takewhile
from typing import Any

import jwt
from github import Auth, GithubIntegration
from github.HookDelivery import HookDeliverySummary
from github.Installation import Installation
from github.PaginatedList import PaginatedList
from github.Repository import Repository

from bot.github.client import CONNECTION, AccessToken, Client
from bot.github.identity import Identity
from bot.github.retry import if_there, retried

PERMISSIONS = {
    "checks": "write",
    "contents": "read",
    "issues": "write",
    "merge_queues": "read",
    "metadata": "read",
    "pull_requests": "write",
}
CONTENTS_ACCESS = {
    "read": "its approvals do not count towards required reviews, and it deletes its cleared threads",
    "write": "its approvals count towards required reviews, it resolves its threads, and its key could push",
}
EVENTS = ("check_run", "check_suite", "issue_comment", "merge_group", "pull_request", "push")
_TOKEN_LIFE = 3600  # seconds, counted here so that GitHub's clock need not agree with ours
_TOKEN_MARGIN = 600  # seconds: a token must outlast the fetch that it is handed to


@dataclass(frozen=True)
class Installed:
    """A repository that the App is installed on. The id survives a rename."""

    installation: int
    id: int
    name: str


@dataclass(frozen=True)
class WebhookDelivery:
    """One try at sending a webhook. Every try at the same one has its `guid`."""

    id: int
    guid: str
    status: int


class InstallationToken(AccessToken):
    """Made when first needed and again near its end. Threads share it."""

    def __init__(self, app: "App", installation: int) -> None:
        self._app, self._installation = app, installation
        self._lock = threading.Lock()
        self._token, self._expires = "", 0.0

    @property
    def token(self) -> str:
        with self._lock:
            if time.time() > self._expires - _TOKEN_MARGIN:
                # PyGithub's own call sends an empty list of permissions, which not every GitHub reads as "all".
                reply = self._app.request("POST", f"/app/installations/{self._installation}/access_tokens")
                self._token, self._expires = reply["token"], time.time() + _TOKEN_LIFE
                self.contents = reply.get("permissions", {}).get("contents")
            return self._token

    def renew(self) -> bool:
        self._expires = 0.0
        return True


class App:
    def __init__(self, api_url: str, app_id: int, private_key: str) -> None:
        self.api_url = api_url
        self.id = app_id
        # Given the key as text, PyGithub would check it again for each request, which takes 50 ms.
        key = jwt.get_algorithm_by_name("RS256").prepare_key(private_key)
        self._auth = Auth.AppAuth(app_id, sign_func=partial(jwt.encode, key=key, algorithm="RS256"))
        self._tokens: dict[int, InstallationToken] = {}
        self._identity: Identity | None = None

    def renew(self) -> bool:
        return False

    def _integration(self) -> GithubIntegration:
        """One for each operation, as threads share the App."""
        return GithubIntegration(base_url=self.api_url.rstrip("/"), auth=self._auth, **CONNECTION)

    def request(self, verb: str, path: str) -> Any:
        """For the routes that PyGithub has no method for."""
        return self._integration().requester.requestJsonAndCheck(verb, path)[1]

    def _token(self, installation: int) -> InstallationToken:
        return self._tokens.setdefault(installation, InstallationToken(self, installation))

    def client(self, repository: Installed) -> Client:
        return Client(self.api_url, self._token(repository.installation), repository.name)

    @retried
    def identity(self) -> Identity:
        if self._identity is None:
            slug = None
            with if_there():
                slug = self._integration().get_app().slug
            self._identity = Identity(self.id, slug and f"{slug}[bot]")
        return self._identity

    @retried
    def webhook_url(self) -> str:
        with if_there():
            return self.request("GET", "/app/hook/config").get("url") or ""
        return ""

    @retried
    def installations(self) -> list[Installation]:
        with if_there():
            return [each for each in self._integration().get_installations() if not each.suspended_at]
        return []

    @retried
    def repositories(self) -> list[Installed]:
        return [Installed(at.id, repo.id, repo.full_name) for at in self.installations() for repo in self._repos(at)]

    def _repos(self, installation: Installation) -> list[Repository]:
        with if_there():
            requester = installation.requester.withAuth(self._token(installation.id))
            return list(PaginatedList(Repository, requester, "/installation/repositories", list_item="repositories"))
        return []

    def deliveries(self, since: datetime) -> list[WebhookDelivery]:
        """Newest first. Each page is retried by itself: of a hundred, one nearly always fails on a bad day."""
        listed = PaginatedList(HookDeliverySummary, self._integration().requester, "/app/hook/deliveries")
        items = (self._item(listed, index) for index in count())
        recent = takewhile(lambda item: item and (item.delivered_at or since) >= since, items)
        return [WebhookDelivery(item.id or 0, item.guid or "", item.status_code or 0) for item in recent if item]

    @retried
    def _item(self, listed: PaginatedList[HookDeliverySummary], index: int) -> HookDeliverySummary | None:
        with if_there(), suppress(IndexError):
            return listed[index]
        return None

    @retried
    def redeliver(self, delivery: int) -> None:
        self.request("POST", f"/app/hook/deliveries/{delivery}/attempts")
