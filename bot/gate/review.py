"""What the gate is asked about, and what it knows before anything is measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bot.gate.policy import Policy
from bot.gate.suite import Suite
from rules.change import Change
from rules.changed.functions import ChangedFunction
from rules.claims.claim import Claim
from rules.finding import Finding
from rules.pull_request import PullRequest


@dataclass(frozen=True)
class Subject:
    """A branch to review. Commits may be given as any ref."""

    target: str
    head: str
    description: str | None = None
    """The title, a blank line and the body. Without it, the commit messages are read."""
    prs: Sequence[PullRequest] = ()
    number: int | None = None
    target_name: str | None = None
    trusted: str | None = None
    """Where case files come from, if that is not `target`."""
    previous: str | None = None
    """The head before a force-push."""
    parent_verdicts: Mapping[int, str] = field(default_factory=dict)
    """Verdicts on the current heads of other pull requests. A parent without one is reviewed afresh."""


@dataclass(frozen=True)
class Review:
    change: Change
    policy: Policy
    trusted: str
    """The commit that the policy and the case files come from."""
    findings: tuple[Finding, ...]
    claims: tuple[Claim, ...]
    suite: Suite
    functions: tuple[ChangedFunction, ...] = ()
    """Those whose code changed, outside tests and benchmarks."""
