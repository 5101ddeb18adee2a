"""What the server has on record, as the audit needs it. The command has none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from bot.audit.result import Granted
from bot.gate.cards import Cards
from bot.gate.outcome import Judgement, Record
from rules.pull_request import PullRequest
from runners.measurement import Measurement


@dataclass(frozen=True)
class Known:
    """Of an open pull request."""

    record: Record = field(default_factory=Record)
    measurements: Mapping[str, Sequence[Measurement]] | None = None
    """By `base..head`, as tree ids. Without them, the review is a static one."""
    cards: Cards = field(default_factory=Cards)


@dataclass(frozen=True)
class Gated:
    """The last verdict on the head that was merged."""

    verdict: str
    claims: tuple[Judgement, ...]


@dataclass(frozen=True)
class Records:
    known: Callable[[PullRequest], Known]
    gated: Callable[[PullRequest], Gated | None]
    waivers: Sequence[Granted]
