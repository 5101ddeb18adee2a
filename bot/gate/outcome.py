"""What the gate concludes. Plain data, which every report is written from."""

from dataclasses import dataclass
from typing import Literal

from rules.claims.claim import Claim
from rules.finding import Finding
from runners.measurement import Interval, Measurement

Verdict = Literal["pass", "blocked", "pending"]


@dataclass(frozen=True)
class Judgement:
    """A claim with its status, and the grounds for it."""

    claim: Claim
    reason: str = ""
    measured: Interval | None = None
    threshold: float | None = None
    card: str | None = None
    benchmark: str | None = None
    supplied_by_pr: bool = False
    withdrawn: bool = False
    """Refuted on this head, and since edited out of the description."""


@dataclass(frozen=True)
class Covered:
    """A changed function, and whether it was seen to run in a call that was timed, and in one that was checked."""

    path: str
    name: str
    timed: bool
    checked: bool
    reason: str
    """What it lacks, and why."""
    kernel: bool = False


@dataclass(frozen=True)
class Waiver:
    id: str
    by: str
    reason: str
    head: str
    """The commit that the maintainer saw. A waiver of something measured, or unchecked, holds for that one only."""


@dataclass(frozen=True)
class Record:
    """What is remembered of a pull request from one look to the next."""

    waivers: tuple[Waiver, ...] = ()
    refuted: tuple[Judgement, ...] = ()
    """On this head. They stand when the description no longer makes the claim."""


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    next_step: str
    neutral: bool
    """Pending only on what cannot be checked here, and the policy lets the check end on that."""
    approve: bool
    base: str
    head: str
    title: str
    findings: tuple[Finding, ...]
    """The gravest first."""
    claims: tuple[Judgement, ...]
    measurements: tuple[Measurement, ...]
    unmeasured: tuple[Finding, ...]
    """The benchmarks that are due and have no full result, and the changed kernels that were not measured."""
    waivers: tuple[Waiver, ...]
    """Those in force. What they clear is still listed."""
    coverage: tuple[Covered, ...] = ()

    @property
    def ids(self) -> set[str]:
        """All that can be waived."""
        return {f.id for f in (*self.findings, *self.unmeasured)} | {j.claim.id for j in self.claims}

    @property
    def refuted(self) -> tuple[Judgement, ...]:
        return tuple(judgement for judgement in self.claims if judgement.claim.status == "refuted")

    def waiver(self, item_id: str) -> Waiver | None:
        return next((waiver for waiver in self.waivers if waiver.id == item_id), None)
