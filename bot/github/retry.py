"""Which of GitHub's failures pass, and trying again without writing anything twice."""

import functools
import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from github import GithubException, RateLimitExceededException

log = logging.getLogger(__name__)
_PAUSES = (0.1, 0.3, 1.0)
_LONGEST_PAUSE = 3.0  # a longer wait belongs in the queue, where it holds no thread
_DEFAULT_RATE_LIMIT_WAIT = 60.0
_NOT_THERE = (404, 405, 410, 501)
_THROTTLED = re.compile(r"too quickly|abuse|spammed|rate.limit", re.IGNORECASE)  # with a 422, or from GraphQL
# Any other 403 may be a proxy's, or one of GitHub's passing faults.
_LASTING_REFUSAL = re.compile(
    r"not accessible by|\blocked|archived|suspended|not (?:allowed|authorized)", re.IGNORECASE
)


class Unavailable(Exception):
    """GitHub cannot be used for now. `wait` is the number of seconds that it asked for."""

    def __init__(self, message: str, wait: float = 0.0) -> None:
        super().__init__(message)
        self.wait = wait


class Authenticated(Protocol):
    def renew(self) -> bool:
        """Forget a credential that GitHub refused, and say whether another can be had."""


Owner = TypeVar("Owner", bound=Authenticated)
P = ParamSpec("P")
R = TypeVar("R")


def retried(operation: Callable[Concatenate[Owner, P], R]) -> Callable[Concatenate[Owner, P], R]:
    """Repeat a whole operation, never one request: a write that got a 5xx may have succeeded, so it reads first."""

    @functools.wraps(operation)
    def run(owner: Owner, /, *args: P.args, **kwargs: P.kwargs) -> R:
        pauses = iter(_PAUSES)
        while True:
            try:
                return operation(owner, *args, **kwargs)
            except (GithubException, OSError) as error:  # the errors of `requests` are OSErrors
                wait = _wait_after(error, owner)
                if wait is None:
                    raise
                pause = next(pauses, None)
                if pause is None or wait > _LONGEST_PAUSE:
                    raise Unavailable(describe(error), wait) from error
                time.sleep(max(pause, wait))

    return run


@contextmanager
def optional(what: str) -> Iterator[None]:
    """For a call whose failure must not hold up a verdict."""
    try:
        yield
    except (GithubException, Unavailable) as error:
        log.warning("could not %s: %s", what, describe(error))


@contextmanager
def if_there() -> Iterator[None]:
    """For a call about something that may not exist, or to a route that this GitHub may not have."""
    try:
        yield
    except GithubException as error:
        if error.status not in _NOT_THERE:
            raise


def listed(pages: Iterable[R]) -> list[R]:
    """A whole list, or none of it if it is not there."""
    with if_there():
        return list(pages)
    return []


def is_throttled(error: GithubException) -> bool:
    return error.status in (400, 422) and bool(_THROTTLED.search(str(error.data)))


def describe(error: Exception) -> str:
    if isinstance(error, GithubException):
        message = error.data.get("message") if isinstance(error.data, dict) else None
        return f"GitHub answered {error.status}" + (f" ({message})" if message else "")
    return str(error) if isinstance(error, Unavailable) else f"GitHub could not be reached ({type(error).__name__})"


def _wait_after(error: GithubException | OSError, owner: Authenticated) -> float | None:
    """Seconds to wait at the least, or None if waiting will not help."""
    if isinstance(error, OSError):
        return 0.0
    if error.status == 401:
        return 0.0 if owner.renew() else None
    headers = error.headers or {}
    if headers.get("retry-after", "").isdigit():
        return float(headers["retry-after"])
    if error.status in (403, 429) and headers.get("x-ratelimit-remaining") == "0":
        return max(1.0, float(headers.get("x-ratelimit-reset", 0)) - time.time())
    if error.status == 429 or isinstance(error, RateLimitExceededException):
        return _DEFAULT_RATE_LIMIT_WAIT
    if is_throttled(error):
        return 1.0
    if error.status == 403:
        return None if _LASTING_REFUSAL.search(str(error.data)) else 0.0
    return 0.0 if error.status >= 500 and error.status not in _NOT_THERE else None
