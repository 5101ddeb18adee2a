"""The App itself: who it is, its installations' tokens, and its webhook's deliveries."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Any

from github import Auth
from github.Requester import Requester

from bot.github.client import AccessToken, Client, Json, connect, pages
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
                reply = self._app.request("POST", f"/app/installations/{self._installation}/access_tokens")
                self._token, self._expires = reply["token"], time.time() + _TOKEN_LIFE
            return self._token

    def renew(self) -> bool:
        self._expires = 0.0
        return True


class App:
    def __init__(self, api_url: str, app_id: int, private_key: str) -> None:
        self.api_url = api_url
        self.id = app_id
        self._auth = Auth.AppAuth(app_id, private_key)
        self._tokens: dict[int, InstallationToken] = {}
        self._identity: Identity | None = None

    def renew(self) -> bool:
        return False

    def _requester(self) -> Requester:
        return connect(self.api_url, self._auth).requester

    def request(self, verb: str, path: str) -> Any:
        return self._requester().requestJsonAndCheck(verb, path)[1]

    def _token(self, installation: int) -> InstallationToken:
        return self._tokens.setdefault(installation, InstallationToken(self, installation))

    def client(self, repository: Installed) -> Client:
        return Client(self.api_url, self._token(repository.installation), repository.name)

    @retried
    def identity(self) -> Identity:
        if self._identity is None:
            slug = None
            with if_there():
                slug = self.request("GET", "/app").get("slug")
            self._identity = Identity(self.id, slug and f"{slug}[bot]")
        return self._identity

    @retried
    def webhook_url(self) -> str:
        with if_there():
            return self.request("GET", "/app/hook/config").get("url") or ""
        return ""

    @retried
    def repositories(self) -> list[Installed]:
        return [
            Installed(installation["id"], repository["id"], repository["full_name"])
            for installation in pages(self._requester(), "/app/installations")
            if not installation.get("suspended_at")
            for repository in self._repositories_of(installation["id"])
        ]

    def _repositories_of(self, installation: int) -> Iterator[Json]:
        requester = connect(self.api_url, self._token(installation)).requester
        return pages(requester, "/installation/repositories", "repositories")

    @retried
    def deliveries(self, since: datetime) -> list[WebhookDelivery]:
        """Newest first."""
        listed = pages(self._requester(), "/app/hook/deliveries")
        recent = takewhile(lambda item: datetime.fromisoformat(item["delivered_at"]) >= since, listed)
        return [WebhookDelivery(item["id"], item["guid"], item["status_code"]) for item in recent]

    @retried
    def redeliver(self, delivery: int) -> None:
        self.request("POST", f"/app/hook/deliveries/{delivery}/attempts")
