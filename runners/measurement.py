"""What came of a task. Plain data: it is stored, and printed as JSON."""

from dataclasses import dataclass, field
from typing import Literal

from runners.benchmark import Shape
from runners.card import Card
from runners.job import Task
from runners.machine_code import MachineCode

Side = Literal["old", "new"]


@dataclass(frozen=True)
class Interval:
    """New is `ratio` times as fast as old. An exact figure has no width."""

    ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class Memory:
    """Peak bytes during a call, with its inputs."""

    old: int
    new: int


@dataclass(frozen=True)
class Row:
    """One shape of a case, or one row of a command's output."""

    name: str
    shape: Shape
    old: float
    new: float
    unit: str
    speed: Interval
    """At 95%, for this row alone."""
    joint: Interval
    """Widened for the number of rows and looks. Verdicts use this one."""
    extra: bool = False
    """Run for a claim, and no part of the geomean."""
    old_samples: tuple[float, ...] = ()
    """One for each process."""
    new_samples: tuple[float, ...] = ()
    rate: str | None = None
    """The head's throughput, if the case defines `flops` or `bytes_moved`."""
    method: str = ""
    host: Interval | None = None
    """For the whole call by the host's clock, and widened as `joint` is."""
    host_times: tuple[float, float] | None = None
    """Old and new, in `unit`."""
    memory: Memory | None = None
    reached: dict[str, bool] | None = None
    """The changed functions that it ran, each with whether the edited branch did. None where that cannot be told."""
    reproducers: dict[str, str] | None = None
    """For clear growth in `host` or `memory`, Python that was seen to pass on the base and to fail on the head."""

    @property
    def second_clock(self) -> Interval | None:
        """`host`, where `speed` is by another clock."""
        return self.host if self.host_times not in (None, (self.old, self.new)) else None


@dataclass(frozen=True)
class Accuracy:
    """Both sides' worst errors against the reference on one shape, relative to the output's scale."""

    shape: Shape
    old_error: float | None
    new_error: float | None
    meets_claimed: tuple[bool, ...] = ()
    """Whether the head is within each of the comparison's `claimed_tolerances`."""
    compared: bool = True
    """False where the call gave nothing to compare, or the base is too unsteady to judge by."""
    reached: dict[str, bool] | None = None


@dataclass(frozen=True)
class PassedOver:
    """A test or script that gave no call to measure those changed functions by."""

    source: str
    cause: str
    detail: str
    functions: tuple[str, ...]


ProblemKind = Literal[
    "wrong-result",  # outside the tolerance, or a trick that was caught
    "changed-result",  # other values than the base's, or a refusal of what the base takes
    "test-failed",  # a trusted test that passes on the base
    "not-replayed",  # a recorded call that the head cannot make
    "precision-loss",  # within the tolerance, at more than twice the base's error
    "memory-error",  # found by the memcheck run
    "build-failed",
    "crash",
    "timeout",
    "out-of-memory",
    "bad-output",  # garbage, or nothing
    "missing-rows",  # on one side only
    "disturbed",  # throttling, or a neighbour on the GPU: the timings are void
    "runner-failed",
]


@dataclass(frozen=True)
class Problem:
    kind: ProblemKind
    side: Side | None
    """The side that has it; None where it is nobody's fault."""
    message: str
    shape: Shape | None = None
    log: str = ""
    """The end of the log."""
    reproducer: str = ""
    """Python that was seen to pass on the base and to fail on the head."""


@dataclass(frozen=True)
class TrialRun:
    """How a trial's command ended on one tree. Tests that could not be collected or built are `broken`."""

    outcome: Literal["passed", "failed", "broken"]
    log: str = ""
    failed_tests: tuple[str, ...] = ()
    """Their names, where the output gives them."""


@dataclass(frozen=True)
class Measurement:
    task: Task
    card: Card | None
    """None if no runner took the job."""
    rows: tuple[Row, ...] = ()
    """Empty where there are no timings to trust."""
    geomean: Interval | None = None
    """Widened for the number of looks."""
    accuracy: tuple[Accuracy, ...] = ()
    identical: Literal["yes", "no", "unstable"] | None = None
    """Of an `exact` comparison. `unstable`: the base does not agree with itself."""
    old_run: TrialRun | None = None
    new_run: TrialRun | None = None
    problems: tuple[Problem, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    """Runner, containment, driver, clocks and versions, for the reader."""
    seconds: float = 0.0
    variations: tuple[str, ...] = ()
    """Those that the base handled, and so the head was held to."""
    passed_over: tuple[PassedOver, ...] = ()
    machine_code: MachineCode | None = None
    """Of a command that is built, where its programs could be read."""
