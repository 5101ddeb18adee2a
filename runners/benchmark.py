"""A benchmark, as a repository's policy describes it."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le, MinLen

from runners.formats.settings import OutputSettings

Shape = dict[str, bool | int | float | str]


@dataclass(frozen=True)
class Tolerance:
    rtol: Annotated[float, Ge(0)] = 1e-2
    atol: Annotated[float, Ge(0)] = 1e-3


@dataclass(frozen=True, kw_only=True)
class Benchmark(OutputSettings):
    """Either a `case` file, which kernelgate times and checks, or a `command` that prints its own figures."""

    paths: Annotated[tuple[str, ...], MinLen(1)]
    """A change to a file that matches one of these globs makes the benchmark due."""
    case: str | None = None
    """A Python file with `generate_input`, `custom_kernel` and `ref_kernel`."""
    command: str | None = None
    build: str | None = None
    """A shell command, run once in each tree."""
    check: str | None = None
    """A shell command that tests the results of a `command`, or `self` if that fails on a wrong result by itself."""
    files: tuple[str, ...] = ()
    """Globs of the benchmark's other files, which come from the trusted branch as the case file does."""
    device: Literal["cuda", "cpu"] | None = None
    """By default `cuda`, though a `command` runs on the CPU if no runner has a GPU and no GPU source has changed."""
    shapes: tuple[Shape, ...] = ()
    bounds: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The least and greatest value of each size, within which a shape that a claim names is run too."""
    knobs: tuple[str, ...] = ()
    """The environment variables and flags that a claim may have set."""
    baselines: dict[str, str] = field(default_factory=dict)
    """Other implementations: the name that descriptions use, and the case file's function."""
    tolerance: Tolerance = Tolerance()
    timeout: Annotated[float, Gt(0)] = 600
    """Seconds for the whole benchmark, builds included."""
    budget: Annotated[float, Gt(0)] | None = None
    """Seconds after which sampling stops though a verdict is unclear. For a case, 30 on a GPU and 10 on the CPU."""
    processes: Annotated[int, Ge(2), Le(32)] | None = None
    """How many processes of each side a case starts together: by default 6 on a GPU and 4 on the CPU."""
    cache: Literal["cold", "warm"] | None = None
    """Whether the last-level cache is flushed before a case's timed calls: by default on a GPU, but not on the CPU."""
    memcheck: bool = False
    """Also run a case under compute-sanitizer."""

    def __post_init__(self) -> None:
        if (self.case is None) == (self.command is None):
            raise ValueError("give either `case` or `command`")
        if any("seed" in shape for shape in self.shapes):
            raise ValueError("remove `seed` from the shapes: kernelgate draws the seeds")
        if self.memcheck and (self.case is None or self.device == "cpu"):
            raise ValueError("`memcheck` needs a `case` with `device: cuda`")
        if self.check is not None and (self.command is None or not self.check.strip()):
            raise ValueError("`check` needs a `command`, and is a shell command or `self`")
        if self.command is not None:
            self.check_output()
