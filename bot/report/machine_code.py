"""The changed kernels' resources, for every form of report."""

from runners.machine_code import KernelChange
from runners.measurement import Measurement

HEADINGS = ("Changed kernel", "Registers", "Spills and stack (B)", "Shared memory (B)")


def rows(measurement: Measurement) -> list[tuple[str, ...]]:
    kernels = measurement.machine_code.kernels if measurement.machine_code else ()
    return [(f"{kernel.name[:100]} ({kernel.arch})", *_figures(kernel)) for kernel in kernels]


def _figures(kernel: KernelChange) -> list[str]:
    old, new = (vars(side).values() if side else ["none"] * 3 for side in (kernel.old, kernel.new))
    return [f"{before}" if before == after else f"{before} → {after}" for before, after in zip(old, new, strict=True)]
