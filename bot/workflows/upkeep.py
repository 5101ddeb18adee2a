"""What each server does at start-up and from time to time: catching up on what it missed, and trimming the disk."""

import logging
import random
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from bot.github.check import has_expired
from bot.github.events import Refresh
from bot.github.pulls import list_pulls
from bot.github.retry import optional
from bot.store.tables import KnownRepository, now
from bot.workflows.context import subject_of
from bot.workflows.recovery import cause_of, is_storage_failure, trouble
from bot.workflows.services import Services

log = logging.getLogger(__name__)
_DELIVERIES_KEPT = timedelta(days=3)  # by GitHub
_OVERLAP = timedelta(minutes=5)
_MAX_TRIES = 5  # of one delivery
_POLL_SECONDS = 2
_CHECKS_SAMPLED = 5  # of each repository in each round, as each costs a request
_MB = 1024 * 1024


def keep_up(services: Services) -> None:
    caught_up = now() - _DELIVERIES_KEPT
    while not services.stopping.is_set():
        started = now()
        with _chore("catch up on deliveries"):
            if _redeliver(services, caught_up - _OVERLAP):
                caught_up = started
        with _chore("compare the open pull requests"):
            for repository in services.pulls.repositories():
                with optional(f"list the pull requests of {repository.name}"):
                    _sweep(services, repository)
        trim_mirrors(services)
        with _chore("trim the database"):
            services.evidence.trim(int(services.settings.limits.evidence_mb * _MB))
            # An id is what stops a delivery from being handled twice, so it outlives any redelivery.
            services.queues.forget_finished(started - 2 * _DELIVERIES_KEPT)
        _rest(services)


def _rest(services: Services) -> None:
    """Until the next round is due, or a delivery that could not be stored can be asked for again."""
    due = time.monotonic() + services.settings.upkeep_seconds
    while (left := due - time.monotonic()) > 0 and not services.stopping.wait(min(left, _POLL_SECONDS)):
        if services.missed_delivery.is_set() and not trouble(services):
            services.missed_delivery.clear()
            return


def trim_mirrors(services: Services) -> None:
    with _chore("trim the mirrors"):
        services.mirrors.trim(int(services.settings.limits.mirrors_mb * _MB))


@contextmanager
def _chore(what: str) -> Iterator[None]:
    try:
        with optional(what):
            yield
    except Exception as error:
        log.warning("could not %s: %s", what, cause_of(error), exc_info=not is_storage_failure(error))


def _redeliver(services: Services, since: datetime) -> bool:
    """GitHub never sends a webhook again unasked. A redelivery keeps its GUID. False if any is still to ask for."""
    attempts = services.app.deliveries(since)
    tries = Counter(attempt.guid for attempt in attempts)
    settled = {attempt.guid for attempt in attempts if 200 <= attempt.status < 300}
    settled |= {attempt.guid for attempt in attempts if attempt.status in (400, 413)}  # they would be again
    missed = {attempt.guid: attempt.id for attempt in reversed(attempts) if attempt.guid not in settled}
    to_ask = {guid: delivery for guid, delivery in missed.items() if tries[guid] < _MAX_TRIES}
    for guid, delivery in list(to_ask.items()):
        log.info("asking for delivery %s again", guid)
        with optional("ask for a delivery"):
            services.app.redeliver(delivery)
            del to_ask[guid]
    return not to_ask


def _sweep(services: Services, known: KnownRepository) -> None:
    """Finds what no delivery will tell any more. Pull requests untouched since the App came are left alone."""
    repository = services.installed(known.id)
    remembered = {row.number: row for row in services.pulls.open(known.id)}
    with services.app.client(repository) as client:
        current = {pull.number: pull for pull in list_pulls(client)}
        shown = [row for row in remembered.values() if row.published and row.number in current]
        sample = random.sample(shown, min(len(shown), _CHECKS_SAMPLED))
        expired = {row.number for row in sample if has_expired(client, services.app.id, row.head)}
    stale = remembered.keys() - current.keys()
    for number, pull in current.items():
        if row := remembered.get(number):
            stale |= {number} if row.subject != subject_of(pull) or not row.published else set()
        elif pull.updated_at and pull.updated_at >= known.first_seen.replace(microsecond=0):
            stale.add(number)
    for number in sorted(stale | expired):
        refresh = Refresh(repository, number, routine=number not in expired)
        if not services.queues.has_refresh(refresh):  # or one that keeps failing would gain a twin in each round
            services.queues.submit(refresh, f"sweep-{uuid.uuid4().hex}")
