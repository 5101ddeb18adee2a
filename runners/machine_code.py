"""How the programs that a benchmark runs differ between the two builds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Resources:
    registers: int
    """For each thread. On an AMD GPU, vector registers."""
    local_bytes: int
    """For each thread: spilled registers, and arrays that are kept on the stack."""
    shared_bytes: int
    """For each block, without what a launch adds."""


@dataclass(frozen=True)
class KernelChange:
    name: str
    arch: str
    old: Resources | None
    """None where that build lacks it."""
    new: Resources | None


@dataclass(frozen=True)
class MachineCode:
    same: bool
    """Nothing that the benchmark loads differs, so it cannot show the change."""
    kernels: tuple[KernelChange, ...] = ()
    """GPU kernels whose code differs."""
    changed: tuple[str, ...] = ()
    """The names, without scope, of the kernels and host functions whose code differs."""
    unchanged: tuple[str, ...] = ()
    """Those of the GPU kernels that are the same in every instance."""
    timed: tuple[str, ...] = ()
    """Those of the task's `symbols` that the command was seen to call."""
    checked: tuple[str, ...] = ()
    """And those that its check was."""
