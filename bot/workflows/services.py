"""All that a workflow works with. DBOS passes workflows only plain data, so they find the rest here."""

import threading
from typing import ClassVar

from sqlalchemy import Engine

from bot.github.app import App, Installed
from bot.github.mirror import Mirrors
from bot.github.retry import optional
from bot.processes import Confinement, ProcessPool
from bot.settings import Credentials, ServerSettings
from bot.store.database import sessions
from bot.store.evidence import Evidence
from bot.store.pulls import Pulls
from bot.store.runs import Runs
from bot.workflows.queues import Queues
from runners.backends.pool import Pool


class Services:
    current: ClassVar["Services"]

    def __init__(self, settings: ServerSettings, credentials: Credentials, engine: Engine, address: str) -> None:
        self.settings = settings
        self.app = App(credentials.api_url, credentials.app_id, credentials.private_key)
        self.mirrors = Mirrors(settings.folder / "mirrors")
        self.pool = Pool(settings.runners, attended=False, secrets=(settings.folder, credentials.key_file))
        self.stopping = threading.Event()
        self.confinement = Confinement(settings.limits.review_seconds, settings.limits.review_memory_mb, self.stopping)
        self.reviewers = ProcessPool(self.confinement)
        self.reviewers.warm_up()
        self.queues = Queues(engine)
        self.sessions = sessions(engine)
        self.pulls, self.runs, self.evidence = Pulls(self.sessions), Runs(self.sessions), Evidence(self.sessions)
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
