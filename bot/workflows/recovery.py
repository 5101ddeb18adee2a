"""Outlasting a full disk or a database that is down, and saying so meanwhile.

DBOS gives up on a workflow that raises, and leaves one whose end it could not record as running, which stops its
pull request's queue. So a workflow waits for storage instead of raising, and any that is stranded is queued again.
"""

import errno
import functools
import logging
import tempfile
from collections import Counter
from collections.abc import Callable
from typing import ParamSpec

from dbos import DBOS
from sqlalchemy.exc import OperationalError

from bot.store.heartbeats import Heartbeats
from bot.workflows.services import Services

P = ParamSpec("P")
log = logging.getLogger(__name__)
_PAUSE_SECONDS = 2
_ROUNDS_TO_START = 3  # a workflow is taken a moment before it begins, and ends a moment before that is recorded
_PROBE_BYTES = 64 * 1024
_under_way: list[str | None] = []


def is_storage_failure(error: Exception) -> bool:
    on_disk = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)
    return on_disk or isinstance(error, OperationalError)


def cause_of(error: Exception) -> str:
    """Without the statement and its values, which SQLAlchemy adds."""
    return str(getattr(error, "orig", error))


def outlasts_storage(workflow: Callable[P, None]) -> Callable[P, None]:
    @functools.wraps(workflow)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        _under_way.append(id := DBOS.workflow_id)
        try:
            while True:
                try:
                    return workflow(*args, **kwargs)
                except Exception as error:
                    if not is_storage_failure(error):
                        raise
                    log.warning("waiting for storage: %s", cause_of(error))
                if Services.current.stopping.wait(_PAUSE_SECONDS):
                    raise SystemExit  # which DBOS does not record, so the next start takes it up
        finally:
            _under_way.remove(id)

    return run


def requeue_stranded(services: Services) -> None:
    rounds: Counter[str] = Counter()
    while not services.stopping.wait(_PAUSE_SECONDS):
        try:
            idle = services.queues.taken_by(services.process) - set(_under_way)
            rounds = Counter({id: rounds[id] + 1 for id in idle})
            services.stranded = [id for id in idle if rounds[id] > _ROUNDS_TO_START]
            if services.stranded:
                services.queues.put_back(services.stranded)
                log.warning("%d stranded pieces of work are queued again", len(services.stranded))
                services.stranded, rounds = [], Counter()
        except Exception as error:
            log.warning("could not look for stranded work: %s", cause_of(error), exc_info=not is_storage_failure(error))


def trouble(services: Services) -> str | None:
    """Why this process cannot do its work. Reading would prove nothing on a full disk, so it writes."""
    try:
        with tempfile.TemporaryFile(dir=services.settings.folder) as probe:
            probe.write(bytes(_PROBE_BYTES))
        Heartbeats(services.sessions).beat(services.process)
    except OSError as error:
        return f"the data folder cannot be written: {error.strerror}"
    except OperationalError:
        return "the database cannot be reached or written"
    return "some work is stranded" if services.stranded else None
