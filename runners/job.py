"""What a runner is asked to do. Plain data, so that a job can wait in a queue."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

from runners.benchmark import Benchmark, Shape, Tolerance

MAX_EXTRA_SHAPES = 16  # the description decides these, and it is untrusted


@dataclass(frozen=True)
class Arm:
    """One side of a comparison."""

    tree: Literal["base", "head"]
    function: str = "custom_kernel"
    env: dict[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    """Appended to a `command`, each as one word."""


@dataclass(frozen=True)
class Goal:
    """A ratio that an interval should lie clear of. Sampling goes on until each does, or the budget ends."""

    threshold: float
    over: Literal["each", "geomean", "best", "worst"]
    shape: Shape | None = None
    """Confines "each" to one shape."""


@dataclass(frozen=True)
class Watched:
    """A changed function on one tree. It ran if any of its `lines` did, and its edits if any `branches` did."""

    id: str
    path: str
    lines: tuple[tuple[int, int], ...]
    branches: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True)
class Recording:
    """Takes a comparison's inputs from the calls that the repository's own tests and scripts make."""

    targets: tuple[str, ...] = ()
    """The ids of the changed functions to find calls for."""
    folders: tuple[str, ...] = ()
    barred: tuple[str, ...] = ()
    """Files of the base that are not the trusted branch's, and so are not run as scripts."""
    budget: float = 60
    rows: int = 8
    wanted: tuple[tuple[int, ...], ...] = ()
    """The sizes that each claim names."""
    stages: tuple[str, ...] = ()
    """The passes that claims name: `forward`, `backward` or `full`."""
    claimed: tuple[tuple[tuple[str, int], ...], ...] = ()
    """Each of `wanted` again, with the name of each size where the claim gives one."""
    found_build: str | None = None
    """What seems to build the repository's extensions, where the policy gives no `build`."""

    def covers(self, other: "Recording") -> bool:
        asked, own = ({*each.targets, *each.wanted, *each.stages} for each in (other, self))
        # Runs that were stored with `wanted` alone still answer for their sizes.
        return asked <= own and (not self.claimed or {*other.claimed} <= {*self.claimed})

    def joined(self, other: "Recording") -> "Recording":
        wanted, stages = dict.fromkeys(self.wanted + other.wanted), dict.fromkeys(self.stages + other.stages)
        claimed = dict.fromkeys(self.claimed + other.claimed)
        return replace(self, wanted=tuple(wanted), stages=tuple(stages), claimed=tuple(claimed))


@dataclass(frozen=True)
class Comparison:
    """Time and check one benchmark on two sides."""

    name: str
    benchmark: Benchmark
    old: Arm = Arm("base")
    new: Arm = Arm("head")
    extra_shapes: tuple[Shape, ...] = ()
    """Named by claims. They are no part of the geomean."""
    exact: bool = False
    """Also compare the two sides' outputs bit for bit."""
    claimed_tolerances: tuple[Tolerance, ...] = ()
    harness: dict[str, str] = field(default_factory=dict)
    """Path -> blob sha of the benchmark's own files, which are laid over both trees."""
    supplied_by_pr: bool = False
    """The harness is the head's, not the trusted branch's."""
    goals: tuple[Goal, ...] = ()
    attempt: int = 1
    """Counts the runs on these trees, so that the interval can widen for repeated tries."""
    # Stored runs are told apart by a task's repr, so later fields stay out of it where they can.
    watched: dict[str, tuple[Watched, ...]] = field(default_factory=dict, repr=False)
    """For `base` and `head`, the functions whose reach is to be told."""
    suspicions: tuple[str, ...] = field(default=(), repr=False)
    """The kinds of the static findings, which decide what is tried first."""
    recording: Recording | None = field(default=None, repr=False)
    symbols: tuple[str, ...] = field(default=(), repr=False)
    """For a command, the names of the changed functions in compiled code."""

    @property
    def runs_as(self) -> str:
        return "recording" if self.recording else "case" if self.benchmark.case else "command"

    @property
    def is_of_change(self) -> bool:
        """The base against the head, and not one setting or implementation against another."""
        return (self.old, self.new) == (Arm("base"), Arm("head"))

    @property
    def experiment(self) -> "Comparison":
        """Without the questions that are asked of it. Calls that were recorded stay valid as the tests move on."""
        bare = replace(self, extra_shapes=(), exact=False, claimed_tolerances=(), goals=(), attempt=1)
        bare = replace(bare, watched={}, suspicions=(), symbols=())
        return replace(bare, harness={}, recording=Recording()) if self.recording else bare

    def answers(self, wanted: "Task") -> bool:
        return (
            isinstance(wanted, Comparison)
            and self.experiment == wanted.experiment
            and self.exact >= wanted.exact
            and all(shape in self.extra_shapes for shape in wanted.extra_shapes)
            and set(wanted.claimed_tolerances) <= set(self.claimed_tolerances)
            and (not (self.recording and wanted.recording) or self.recording.covers(wanted.recording))
        )

    def joined(self, other: "Task") -> "Comparison":
        """The same experiment, asked the questions of both."""
        assert isinstance(other, Comparison)
        shapes = (*self.extra_shapes, *other.extra_shapes)
        extra = tuple(shape for index, shape in enumerate(shapes) if shape not in shapes[:index])[:MAX_EXTRA_SHAPES]
        runs = (None, *self.benchmark.shapes, *extra)
        return replace(
            self,
            extra_shapes=extra,
            exact=self.exact or other.exact,
            claimed_tolerances=tuple(dict.fromkeys((*self.claimed_tolerances, *other.claimed_tolerances))),
            goals=(*self.goals, *(goal for goal in other.goals if goal not in self.goals and goal.shape in runs)),
            recording=self.recording and other.recording and self.recording.joined(other.recording),
        )

    def numbered(self, attempt: int) -> "Comparison":
        return replace(self, attempt=attempt)

    def remarks(self) -> list[str]:
        """What sets it apart from a first run of the base against the head."""
        found = []
        if self.old.function != self.new.function:
            found.append(f"against {self.old.function}")
        elif self.old.tree == self.new.tree:
            old, new = (" ".join([*map("=".join, arm.env.items()), *arm.flags]) for arm in (self.old, self.new))
            found.append(f"{new or 'unset'} against {old or 'unset'}")
        found += [f"attempt {self.attempt}"] * (self.attempt > 1)
        return found + ["benchmark supplied by this PR"] * self.supplied_by_pr

    @property
    def device(self) -> Literal["cuda", "cpu", "any"]:
        """`any` is a GPU where some runner has one, and otherwise the CPU."""
        return self.benchmark.device or ("cuda" if self.runs_as == "case" else "any")


@dataclass(frozen=True)
class Trial:
    """Run one command on each tree: a fix's tests, or its build."""

    name: str
    kind: Literal["test", "build"]
    command: str
    build: str | None = None
    """Run first. A test whose build fails is broken, not failed."""
    harness: dict[str, str] = field(default_factory=dict)
    """Path -> blob sha of files that are laid over both trees: the head's tests."""
    device: Literal["cuda", "cpu"] = "cpu"
    timeout: float = 600

    runs_as: ClassVar[str] = "trial"
    is_of_change: ClassVar[bool] = False
    supplied_by_pr: ClassVar[bool] = False

    @property
    def experiment(self) -> "Trial":
        return self

    def answers(self, wanted: "Task") -> bool:
        return self == wanted

    def joined(self, other: "Task") -> "Trial":
        return self

    def numbered(self, attempt: int) -> "Trial":
        return self

    def remarks(self) -> list[str]:
        return []


Task = Comparison | Trial


@dataclass(frozen=True)
class Job:
    """Tasks that run on one device. `base` and `head` are full commit shas."""

    base: str
    head: str
    tasks: tuple[Task, ...]
    card: str | None = None
    """The GPU that it must run on, as written ("H100", "sm_90"); None for any that suits the tasks."""
    trusted: str | None = None
    """The commit whose .gitmodules says where submodules come from, if not `base`."""
