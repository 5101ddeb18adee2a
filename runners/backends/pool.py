"""The runners that an installation has, and their GPUs."""

import threading
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from runners.agent import devices
from runners.backends import events
from runners.backends.connection import connect
from runners.backends.settings import RunnerSettings
from runners.card import Card
from runners.errors import RunnerError

_ANSWER_WITHIN = 120
_KEEP_CARDS = 3600
_KEEP_FAILURE = 30


@dataclass(frozen=True)
class Answer:
    """A runner's GPUs as it reports them, or why it could not be asked."""

    cards: tuple[Card, ...]
    failure: str | None
    expires: float


class Pool:
    """Threads may share it."""

    def __init__(
        self, runners: Mapping[str, RunnerSettings], *, attended: bool, secrets: Iterable[Path] = (), retry: bool = True
    ) -> None:
        """`attended` is a person's own command, which may run code uncontained, with a notice.

        `secrets` stay hidden from jobs even if they lie inside a folder that jobs may read. Without `retry`, each
        runner gets one try at a job.
        """
        self.runners = dict(runners)
        self.attended = attended
        self.retry = retry
        self.secrets = tuple(path.absolute() for path in secrets)
        self._answers: dict[str, Answer] = {}
        self._asking: dict[str, Future[Answer]] = {}
        self._lock = threading.Lock()

    def cards(self) -> tuple[Card, ...]:
        """Each kind of device once, GPUs first."""
        stated = {name: settings.card for name, settings in self.runners.items()}
        answers = self.answers().items()
        found = dict.fromkeys(card.corrected(stated[name]) for name, answer in answers for card in answer.cards)
        return tuple(sorted(found, key=lambda card: not card.is_gpu))

    def unreachable(self) -> dict[str, str]:
        """The runners that could not be asked, with the cause. While there are any, `cards` may be incomplete."""
        return {name: answer.failure for name, answer in self.answers().items() if answer.failure}

    def answers(self, *, insist: bool = False) -> dict[str, Answer]:
        """An old answer serves while it is renewed, or a host that is down would hold up every review.

        With `insist`, runners that failed are asked again, and waited for.
        """
        awaited = {}
        with self._lock:
            known = dict(self._answers)
            for name in self.runners:
                if name not in known or (insist and known[name].failure):
                    awaited[name] = self._renew(name)
                elif known[name].expires <= time.monotonic():
                    self._renew(name)
        return {name: awaited[name].result() if name in awaited else known[name] for name in self.runners}

    def _renew(self, name: str) -> Future[Answer]:
        def ask() -> None:
            answer = _ask(self.runners[name])
            with self._lock:
                self._answers[name] = answer
                self._asking.pop(name).set_result(answer)

        if name not in self._asking:
            self._asking[name] = Future()
            threading.Thread(target=ask, name=f"GPUs of {name}", daemon=True).start()
        return self._asking[name]


def _ask(settings: RunnerSettings) -> Answer:
    try:
        return Answer(_cards(settings), None, time.monotonic() + _KEEP_CARDS)
    except Exception as error:  # whatever it is, somebody waits for an answer
        return Answer((), str(error), time.monotonic() + _KEEP_FAILURE)


def _cards(settings: RunnerSettings) -> tuple[Card, ...]:
    if settings.card and settings.backend == "slurm":
        return Card.named(settings.card), Card("CPU", "cpu")
    if settings.backend == "local" and not settings.python:  # an agent would be this same Python, and see the same
        return tuple(Card(device.name, device.arch) for device in devices.every(settings.gpus))
    deadline = time.monotonic() + _ANSWER_WITHIN
    with connect(settings, None) as connection:
        while (left := deadline - time.monotonic()) > 0:
            if isinstance(event := connection.receive(left), events.CardsEvent):
                return event.cards
    remedy = "state its `card`" if settings.backend == "slurm" else "check the machine"
    raise RunnerError(f"it did not report its GPUs in {_ANSWER_WITHIN} s; {remedy}")
