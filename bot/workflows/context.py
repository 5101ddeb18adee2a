"""What the handler of an event works with: the repository, and then one pull request in it."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from bot.github import comments
from bot.github.app import Installed
from bot.github.client import Client
from bot.github.events import Event
from bot.github.identity import Identity
from bot.github.pulls import read_pull
from bot.store.tables import Pull
from bot.workflows.services import Services
from rules.pull_request import PullRequest


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def subject_of(pull: PullRequest) -> str:
    """All of a pull request that its verdict depends on."""
    return digest(pull.state, pull.head, pull.base_ref, pull.description, pull.draft)


@dataclass(frozen=True)
class EventContext:
    services: Services
    client: Client
    repository: Installed
    cause: str
    attempt: int

    def submit(self, event: Event) -> None:
        """Queue what follows from this event. After a crash it is queued again, as there may be more to see by then."""
        self.services.queues.submit(event, f"{self.cause.partition('+')[0]}+{secrets.token_hex(8)}")

    @property
    def identity(self) -> Identity:
        return self.services.app.identity()

    def reply(self, number: int, key: object, body: str) -> None:
        comments.reply(self.client, self.identity, number, key, body)

    def for_pull(self, number: int) -> "PullContext | None":
        if (pull := read_pull(self.client, number)) is None:
            return None
        return PullContext(**vars(self), pull=pull, row=self.services.pulls.get(self.repository.id, number))


@dataclass(frozen=True)
class PullContext(EventContext):
    pull: PullRequest
    """As GitHub has it now."""
    row: Pull
    """What is remembered of it."""
    neighbours: Sequence[PullRequest] | None = None
    """The open pull requests, if they have been listed already."""
    begun_at: float = field(default_factory=time.time)

    def save(self) -> None:
        self.services.pulls.save(self.row)
