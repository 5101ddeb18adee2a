"""Puts a dead process's unfinished work back in the queues, for whichever process is free.

A process is dead when another has seen its count stand still several times running. No clocks are compared, and an
outage of the database makes nobody look dead. If a process was only slow, its job runs twice and is recorded once.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from dbos import DBOS
from sqlalchemy.exc import OperationalError

from bot.store.heartbeats import Heartbeats

log = logging.getLogger(__name__)
MISSED_BEATS = 6


@contextmanager
def watching(heartbeats: Heartbeats, identity: str, takeover_seconds: float) -> Iterator[None]:
    heartbeats.beat(identity)  # before any work is taken, or nobody would miss this process
    watch, stopped = Watch(heartbeats, identity), threading.Event()

    def keep_watch() -> None:
        while not stopped.wait(takeover_seconds / MISSED_BEATS):
            try:
                _take_over(watch)
            except OperationalError as error:
                log.warning("could not exchange heartbeats: %s", error.orig)
            except Exception:
                log.exception("could not exchange heartbeats")

    threading.Thread(target=keep_watch, name="heartbeat", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


class Watch:
    def __init__(self, heartbeats: Heartbeats, identity: str) -> None:
        self.heartbeats = heartbeats
        self._identity = identity
        self._misses: dict[tuple[str, int], int] = {}

    def dead(self) -> list[tuple[str, int]]:
        """Beat once, and give the processes that have missed too many beats, each with its last count."""
        self.heartbeats.beat(self._identity)
        self._misses = {sign: self._misses.get(sign, -1) + 1 for sign in self.heartbeats.counts().items()}
        return [sign for sign, misses in self._misses.items() if misses >= MISSED_BEATS]


def _take_over(watch: Watch) -> None:
    for process, count in watch.dead():
        if recovered := DBOS.recover_workflows([process]):
            log.warning("%s has stopped; %d pieces of its work are queued again", process, len(recovered))
        watch.heartbeats.forget(process, count)
