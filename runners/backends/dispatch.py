"""Gets a job done by some runner that suits it: routing, waiting and retrying."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import IO, Any

from runners.agent.task_limits import GRACE
from runners.backends import events
from runners.backends.backend import BACKENDS
from runners.backends.connection import Connection, connect, one_line
from runners.backends.pool import Pool
from runners.card import Card
from runners.errors import Cancelled, RunnerError

PAUSES = (1, 5)
"""Seconds before each further round of tries."""
_POLL = 0.2
_TURN = 5  # seconds to wait at one busy runner before looking at the next
_OVERHEAD = 600  # seconds for all but the tasks: the transfer, and clearing up


@dataclass(frozen=True)
class Order:
    """A job, as a runner gets it."""

    tasks: list[dict[str, Any]]
    """Each has a `description` and a `harness`."""
    trees: Mapping[str, str]
    """A fingerprint of `base` and of `head`."""
    parcel: IO[bytes]
    gpu: bool
    card: str | None
    background: bool
    progress: Callable[[str], None]
    cancelled: Callable[[], bool]

    @property
    def seconds(self) -> float:
        return _OVERHEAD + sum(float(task["description"]["timeout"]) + GRACE for task in self.tasks)

    def suits(self, card: Card) -> bool:
        return card.matches(self.card) and card.is_gpu >= self.gpu if self.card else card.is_gpu == self.gpu


@dataclass(frozen=True)
class Delivery:
    runner: str
    started: events.Started
    outcomes: list[events.TaskOutcome]


def dispatch(order: Order, pool: Pool) -> Delivery:
    """A runner that fails is passed over for the others. When all have failed, they get a few more tries."""
    causes: dict[str, str] = {}
    for pause in (0, *PAUSES) if pool.retry else (0,):
        _sleep(pause, order)
        routes = _routes(order, pool, causes)
        if not routes and not causes:
            raise RunnerError(f"no runner has {f'a GPU that is {order.card}' if order.card else 'a GPU'}; add one")
        if delivery := _first_to_deliver(order, pool, routes, causes):
            return delivery
    raise RunnerError("; ".join(f"runner {name}: {cause}" for name, cause in causes.items()))


def _routes(order: Order, pool: Pool, causes: dict[str, str]) -> dict[str, list[Card]]:
    """The runners that suit, each with its GPUs that do. Those that could not be asked are noted in `causes`."""
    routes: dict[str, list[Card]] = {name: [] for name in pool.runners}
    if order.gpu or order.card:
        answers = pool.answers(insist=bool(causes))
        causes.update({name: answer.failure for name, answer in answers.items() if answer.failure})
        routes = {
            name: cards
            for name, settings in pool.runners.items()
            if (cards := [card for card in answers[name].cards if order.suits(card.corrected(settings.card))])
        }
    # A scheduler never says that it is busy, so it is the last resort.
    return dict(sorted(routes.items(), key=lambda route: BACKENDS[pool.runners[route[0]].backend].SCHEDULED))


def _first_to_deliver(
    order: Order, pool: Pool, routes: dict[str, list[Card]], causes: dict[str, str]
) -> Delivery | None:
    """Try the runners in turn until one has done the job or each has failed."""
    since, patience = time.monotonic(), 0.0
    while routes:
        for name in list(routes):
            left = pool.runners[name].queue_timeout - (time.monotonic() - since)
            try:
                if left <= 0:
                    raise RunnerError("no device became free in time; add a runner, or raise `queue_timeout`")
                if delivery := _try(order, pool, name, routes[name], left if len(routes) == 1 else min(patience, left)):
                    return delivery
            except Cancelled:
                raise
            except RunnerError as error:
                order.progress(f"runner {name} failed: {error}")
                causes[name] = str(error)
                del routes[name]
        patience = _TURN
    return None


def _try(order: Order, pool: Pool, name: str, cards: list[Card], patience: float) -> Delivery | None:
    """None if the runner stayed busy."""
    settings = pool.runners[name]
    scheduled = BACKENDS[settings.backend].SCHEDULED
    job = {
        "tasks": order.tasks,
        "trees": order.trees,
        "gpu": any(card.is_gpu for card in cards),
        "names": [] if scheduled else [card.name for card in cards],
        "seconds": order.seconds,
        "patience": order.seconds if scheduled else patience,
        "background": order.background,
        "attended": pool.attended,
        "hidden": [] if settings.host else [str(path) for path in pool.secrets],
    }
    with connect(settings, job) as connection:
        started = _next(
            connection, order, time.monotonic() + (settings.queue_timeout if scheduled else patience + _OVERHEAD)
        )
        if started == events.Signal("busy"):
            return None
        if not isinstance(started, events.Started):
            raise RunnerError("it sent an unexpected answer; run `kernelgate doctor`")
        started = replace(started, card=started.card.corrected(settings.card))
        if order.card and not order.suits(started.card):
            raise RunnerError(f"the job was given {started.card.name}, not {order.card}; check `gres` and `card`")
        deadline = time.monotonic() + order.seconds
        outcomes = []
        while isinstance(event := _next(connection, order, deadline), events.TaskOutcome):
            outcomes.append(event)
    # Outcomes count only if the job ran to its end: what stopped it may have spoilt them.
    if event != events.Signal("done") or len(outcomes) != len(order.tasks):
        raise RunnerError("it did not report on each task; run `kernelgate doctor`")
    return Delivery(name, started, outcomes)


def _next(connection: Connection, order: Order, deadline: float) -> events.Event:
    """The next event that is not routine."""
    while time.monotonic() < deadline:
        if order.cancelled():
            raise Cancelled
        event = connection.receive(_POLL)
        if isinstance(event, events.Progress):
            order.progress(one_line(event.line))
        elif event == events.Signal("send"):
            connection.send(order.parcel)
        elif event:
            return event
    raise RunnerError("it did not answer in time; check the machine, or raise `queue_timeout`")


def _sleep(seconds: float, order: Order) -> None:
    deadline = time.monotonic() + seconds
    while not order.cancelled():
        if (left := deadline - time.monotonic()) <= 0:
            return
        time.sleep(min(left, _POLL))
    raise Cancelled
