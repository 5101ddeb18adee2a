"""All that a workflow works with. DBOS passes workflows only plain data, so they find the rest here."""

import logging
import threading
from typing import ClassVar

from sqlalchemy import Engine

from bot.github.app import App, Installed
from bot.github.mirror import Mirrors
from bot.github.retry import optional
from bot.processes import Confinement, ProcessPool, bubblewrap
from bot.settings import Credentials, ServerSettings
from bot.store.database import sessions
from bot.store.evidence import EvidencePages
from bot.store.pulls import Pulls
from bot.store.runs import Runs
from bot.workflows.queues import Queues
from rules.errors import InputError
from runners.backends.pool import Pool

log = logging.getLogger(__name__)


def _sandbox(settings: ServerSettings, credentials: Credentials) -> list[str]:
    try:
        return bubblewrap(settings.folder / "mirrors", (settings.folder, credentials.key_file))
    except InputError as error:
        log.warning("static reviews run as the user who can read the App's key: %s", error)
        return []


class Services:
    current: ClassVar["Services"]

    def __init__(
        self, settings: ServerSettings, credentials: Credentials, engine: Engine, process: str, address: str
    ) -> None:
        self.process = process
        self.settings = settings
        self.app = App(credentials.api_url, credentials.app_id, credentials.private_key)
        self.mirrors = Mirrors(settings.folder / "mirrors")
        self.pool = Pool(settings.runners, attended=False, secrets=(settings.folder, credentials.key_file))
        self.stopping = threading.Event()
        self.stranded: list[str] = []
        """The work that this process has taken from the queues and is not doing."""
        self.missed_delivery = threading.Event()
        limits, sandbox = settings.limits, _sandbox(settings, credentials)
        self.confinement = Confinement(limits.review_seconds, limits.review_memory_mb, sandbox, self.stopping)
        self.reviewers = ProcessPool(self.confinement)
        self.reviewers.warm_up()
        self.queues = Queues(engine)
        self.sessions = sessions(engine)
        self.pulls, self.runs, self.evidence = Pulls(self.sessions), Runs(self.sessions), EvidencePages(self.sessions)
        self._address = address
        self._public_url = settings.public_url

    def installed(self, repository: int) -> Installed:
        known = self.pulls.repository(repository)
        return Installed(known.installation, known.id, known.name)

    def public_url(self) -> str:
        """As configured; or where GitHub sends the webhooks; or, failing both, where this process listens."""
        if not self._public_url:
            with optional("read the webhook's address"):
                hook = self.app.webhook_url()
                self._public_url = hook.removesuffix("/webhook") if hook.endswith("/webhook") else self._address
        return (self._public_url or self._address).rstrip("/")
