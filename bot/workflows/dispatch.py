"""The queue of events: what each one leads to, and when one that failed is tried again."""

import logging
import time
from typing import Any

from dbos import DBOS
from github import GithubException

from bot import logs
from bot.github.events import (
    EVENT,
    BranchMoved,
    Comment,
    Event,
    MergeGroup,
    Pressed,
    Recheck,
    Refresh,
    RunProgress,
    Turn,
)
from bot.github.mirror import FetchError
from bot.github.retry import Unavailable, describe
from bot.processes import ReviewPutOff
from bot.settings import ServerSettings
from bot.workflows import branch_moves, commands, merge_queue, metrics, reconcile
from bot.workflows.context import EventContext
from bot.workflows.queues import EVENTS
from bot.workflows.recovery import is_storage_failure, outlasts_storage
from bot.workflows.services import Services
from rules.errors import InputError

log = logging.getLogger(__name__)
_ATTEMPTS_WHILE_UNAVAILABLE = 300  # about a day
_ATTEMPTS_WHILE_REFUSED = 10  # about four minutes
_ATTEMPTS_AFTER_AN_ERROR = 2
_LONGEST_DELAY = 300
_rate_limited_until: dict[int, float] = {}  # by installation


def register_queue(settings: ServerSettings) -> None:
    at_once = settings.limits.reviews_at_once
    DBOS.register_queue(EVENTS, worker_concurrency=at_once, partition_concurrency=1, polling_interval_sec=0.1)


@DBOS.workflow(name="event")
@outlasts_storage
def handle(data: dict[str, Any], cause: str, attempt: int) -> None:
    """It has no steps: after a crash it starts again from the top, and finds what it had done."""
    services, event = Services.current, EVENT.validate_python(data)
    number = getattr(event, "number", None)
    with logs.tagged(event=event.kind, repository=event.repository.name, pull=number, cause=cause):
        with metrics.EVENT_SECONDS.labels(event.kind).time():
            result = _attempt(services, event, cause, attempt)
        metrics.EVENTS.labels(event.kind, result).inc()


def _attempt(services: Services, event: Event, cause: str, attempt: int) -> str:
    repository, wait = event.repository, 0.0
    with services.app.client(repository) as client:
        context = EventContext(services, client, repository, cause, attempt)
        try:
            if (left := _rate_limited_until.get(repository.installation, 0) - time.time()) > 0:
                raise Unavailable("waiting for GitHub's rate limit", left)
            services.pulls.note_repository(repository.id, repository.installation, repository.name)
            _route(context, event)
            return "done"
        except InputError as error:
            log.warning("%s", error)
            attempts = _ATTEMPTS_WHILE_UNAVAILABLE if isinstance(error, FetchError) else 0
        except (Unavailable, ReviewPutOff) as error:
            log.warning("%s", error)
            attempts = _ATTEMPTS_WHILE_UNAVAILABLE
            if isinstance(error, Unavailable) and (wait := error.wait):
                _rate_limited_until[repository.installation] = time.time() + wait
        except GithubException as error:
            log.warning("%s", describe(error))
            attempts = _ATTEMPTS_WHILE_REFUSED
        except Exception as error:
            if is_storage_failure(error):
                raise
            log.exception("internal error")
            attempts = _ATTEMPTS_AFTER_AN_ERROR
        if attempt + 1 >= attempts:
            if isinstance(event, Comment | Pressed):
                commands.give_up(context, event)
            return "failed" if attempts else "refused"
    services.queues.submit(event, cause, attempt + 1, delay=max(wait, min(0.5 * 2**attempt, _LONGEST_DELAY)))
    return "postponed"


def _route(context: EventContext, event: Event) -> None:
    match event:
        case Refresh():
            reconcile.on_refresh(context, event)
        case RunProgress():
            reconcile.on_progress(context, event)
        case BranchMoved():
            branch_moves.branch_moved(context, event)
        case Turn():
            branch_moves.take_turn(context, event)
        case Comment():
            commands.comment(context, event)
        case Pressed():
            commands.button(context, event)
        case Recheck():
            _trace(context, event)
        case MergeGroup():
            merge_queue.check_group(context, event)


def _trace(context: EventContext, event: Recheck) -> None:
    ours = [pull.number for pull in context.services.pulls.open(context.repository.id) if pull.head == event.head]
    for number in ours or event.numbers:
        if event.rebench_by:
            # Under the delivery's own name, so that one press is one run.
            context.services.queues.submit(
                Pressed(context.repository, number, event.head, event.rebench_by), context.cause
            )
        else:
            context.submit(Refresh(context.repository, number))
