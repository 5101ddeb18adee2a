from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from rules.finding import stable_id

Status = Literal["not-run", "reproduced", "refuted", "inconclusive", "unverifiable"]
Kind = Literal["speed", "accuracy", "fix", "memory", "intent", "unread"]
"""`intent` is speed as a purpose, with no outcome. `unread` is a comparison that could not be read."""
Clock = Literal["host", "gpu"]
Against = Literal["parent", "knob", "other"]
Over = Literal["unstated", "geomean", "best", "worst"]
Asserts = Literal["identical", "tolerance", "correct", "test", "build"]


@dataclass(frozen=True)
class Knob:
    """An environment variable or a flag, and its two settings. None stands for "not set"."""

    name: str
    before: str | None = None
    after: str | None = None


@dataclass(frozen=True)
class Claim:
    """One thing that a description asserts, with what it takes to test it as it was meant."""

    id: str
    kind: Kind
    text: str
    ratio: float | None = None
    """New is this many times as fast. 1 is "no regression"; None is "faster", with no number.

    Of memory, the old peak over the new.
    """
    hardware: tuple[str, ...] = ()
    """As written."""
    baseline: str | None = None
    """As written; None where the text names none."""
    status: Status = "not-run"
    against: Against = "parent"
    """What the baseline is: the code before, a knob at the head, or another implementation."""
    knob: Knob | None = None
    over: Over = "unstated"
    """Which figure across shapes is meant: "up to" is the best; "no regression" and a range's low end the worst."""
    shape: str | None = None
    """The shape, row or workload that the claim is confined to, as written."""
    dims: dict[str, int] = field(default_factory=dict)
    """That shape's named sizes: `M=512 N=64`."""
    sizes: tuple[int, ...] = ()
    """That shape's sizes where they have no names: `512x64`."""
    part: str | None = None
    """Which kernel, pass or variant it is of, where the shape does not say: `Backward` of `Backward, H=2048`."""
    dtype: str | None = None
    benchmark: str | None = None
    """The configured benchmark to judge it on, where a `kernelgate` block names one."""
    metric: str | None = None
    """What is compared, where it is not time or throughput: a count, a predicted time."""
    asserts: Asserts | None = None
    """Of an accuracy claim, how close the outputs are; of a fix, what fails without it."""
    rtol: float | None = None
    atol: float | None = None
    clock: Clock | None = None
    """The time that a speed claim or an intent names: the whole call's, with its launch overhead, or the GPU's."""


def identified(claim: Claim) -> Claim:
    """The claim with an id made of what it says, so that moving or rewrapping it keeps a waiver.

    The clock is left out: stored ids were made without it.
    """
    content = sorted((name, repr(value)) for name, value in stated(replace(claim, clock=None)).items())
    return replace(claim, id=stable_id("C", *content))


def stated(claim: Claim) -> dict[str, Any]:
    """The fields that the author's words decided. Defaults are left out, so a new field changes no id."""
    blank = Claim("", claim.kind, "")
    names = (each.name for each in fields(Claim) if each.name not in ("id", "status"))
    return {"kind": claim.kind} | {n: getattr(claim, n) for n in names if getattr(claim, n) != getattr(blank, n)}
