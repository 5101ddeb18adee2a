"""What an audit concludes. It is printed as JSON and read back by the next audit, so fields are only ever added."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from bot.gate.outcome import Verdict
from rules.finding import Finding
from runners.measurement import Interval


@dataclass(frozen=True)
class Wait:
    on: Literal["author", "maintainer", "dependency"]
    reason: str
    pr: int | None = None
    """The dependency."""
    since: datetime | None = None


@dataclass(frozen=True)
class Standing:
    """An open pull request."""

    number: int
    verdict: Verdict
    findings: tuple[Finding, ...]
    title: str
    url: str | None
    author: str | None
    head: str
    waived: tuple[str, ...]
    """The ids of the findings that a waiver clears."""
    analysed: bool
    ready: bool
    """Nothing stands against it, and nothing has to land before it."""
    waiting: Wait
    unchecked: str = ""
    """What of it no measurement has confirmed, even if that holds nothing up."""
    same_head_as: int | None = None


@dataclass(frozen=True)
class Member:
    number: int
    title: str
    url: str | None
    state: Literal["open", "landed", "not-landed"]


@dataclass(frozen=True)
class OrderLink:
    """`first` lands before `then`; but two that merely have `shared` commits may land in either order."""

    kind: Literal["dependency", "duplicate", "sequence", "shared"]
    first: int
    then: int


@dataclass(frozen=True)
class Blocker:
    pr: int
    reason: str
    holds: tuple[int, ...]


@dataclass(frozen=True)
class Campaign:
    prs: tuple[int, ...]
    order: tuple[int, ...]
    """The open ones, in the order in which they should land."""
    findings: tuple[Finding, ...]
    name: str
    members: tuple[Member, ...]
    ready: tuple[int, ...]
    blockers: tuple[Blocker, ...]
    """Those that nothing else holds up, the one that holds most first."""
    links: tuple[OrderLink, ...]
    """Without those that follow from the others."""
    named: bool = False
    """Its name is from the policy's `campaigns`."""


@dataclass(frozen=True)
class Duplicate:
    pr: int
    commit: str
    duplicate_of: str
    landed: bool
    other: int | None
    """The pull request that holds or landed the original, where that is known."""
    also_in: tuple[int, ...] = ()
    """The open pull requests that are built on `pr`, and so hold the copy too."""


@dataclass(frozen=True)
class PullConflict:
    """Each merges cleanly by itself, and whichever lands second will not."""

    prs: tuple[int, int]
    paths: tuple[str, ...]


@dataclass(frozen=True)
class Bypass:
    """A commit on the branch that the gate did not pass, and the checks that it lost."""

    commit: str
    subject: str
    pr: int | None
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Granted:
    pr: int
    id: str
    text: str
    """What was waived."""
    by: str
    reason: str
    at: datetime


@dataclass(frozen=True)
class Unverified:
    commit: str
    pr: int | None
    text: str
    status: str


@dataclass(frozen=True)
class Branch:
    """What has happened on the audited branch after the commit `since`."""

    since: str
    commits: int
    on_record: bool
    """The server's record of verdicts was at hand. Without it, no commit counts as having passed the gate."""
    bypasses: tuple[Bypass, ...] = ()
    waivers: tuple[Granted, ...] = ()
    unverified: tuple[Unverified, ...] = ()


@dataclass(frozen=True)
class SpeedLoss:
    """A slowdown that came after the commit `good`, with `bad` or before it."""

    row: str
    speed: Interval
    good: str
    bad: str
    commit: str | None = None
    """`bad`, once it has been measured slower than its own parent. `speed` is then that measurement."""
    subject: str = ""
    pr: int | None = None
    note: str = ""
    """Why no commit is named."""


@dataclass(frozen=True)
class Gain:
    """A speed-up that a pull request claimed."""

    pr: int
    text: str
    ratio: float | None


@dataclass(frozen=True)
class Drift:
    """One benchmark on the branch's tip, against `baseline`."""

    benchmark: str
    campaign: str | None
    """None for the branch as a whole."""
    baseline: str
    claims: tuple[Gain, ...] = ()
    claimed: float | None = None
    """The product of the gains that were claimed for a whole benchmark."""
    delivered: Interval | None = None
    card: str | None = None
    loss: SpeedLoss | None = None
    problem: str = ""
    """What went wrong in the run."""
    out_of_budget: bool = False
    """The budget ended before all was measured."""


@dataclass(frozen=True)
class Point:
    at: datetime
    commit: str
    speed: Interval


@dataclass(frozen=True)
class SpeedHistory:
    """A benchmark's speed against one baseline on one GPU, audit after audit."""

    benchmark: str
    campaign: str | None
    baseline: str
    card: str | None
    points: tuple[Point, ...]


@dataclass(frozen=True)
class NewItem:
    text: str
    notable: bool
    """Worth a notification: nothing else would tell a maintainer of it."""


@dataclass(frozen=True)
class Audit:
    prs: tuple[Standing, ...]
    campaigns: tuple[Campaign, ...]
    name: str
    """The branch, as people call it."""
    base: str
    at: datetime
    duplicates: tuple[Duplicate, ...]
    conflicts: tuple[PullConflict, ...]
    branch: Branch
    drift: tuple[Drift, ...] = ()
    history: tuple[SpeedHistory, ...] = ()
    previous_at: datetime | None = None
    news: tuple[NewItem, ...] = ()
