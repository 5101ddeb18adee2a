"""What the agent may say. A runner is trusted with nothing but figures, so each event is validated."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from runners.card import Card
from runners.measurement import ProblemKind


@dataclass(frozen=True)
class Signal:
    """`send` asks for the parcel, `busy` says that no device came free, and `done` follows the last outcome."""

    event: Literal["send", "busy", "done"]


@dataclass(frozen=True)
class CardsEvent:
    event: Literal["cards"]
    cards: tuple[Card, ...]


@dataclass(frozen=True)
class Progress:
    event: Literal["progress"]
    line: str


@dataclass(frozen=True)
class Started:
    event: Literal["started"]
    card: Card
    environment: dict[str, str]


@dataclass(frozen=True)
class TaskOutcome:
    """What a task returned, or else the problem that stopped it."""

    event: Literal["outcome"]
    seconds: float
    raw: dict[str, Any] | None = None
    problem: ProblemKind = "bad-output"
    message: str = "the task returned nothing"
    log: str = ""


@dataclass(frozen=True)
class FaultEvent:
    event: Literal["fault"]
    message: str


Event = Signal | CardsEvent | Progress | Started | TaskOutcome | FaultEvent


@cache
def adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="event")])
