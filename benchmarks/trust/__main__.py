import argparse
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.trust import noise, tricks
from benchmarks.trust.gate import Gate

PARTS: dict[str, Callable[[Gate, argparse.Namespace], None]] = {
    "verdict-time": lambda gate, _: noise.verdict_time(gate),
    "identical": lambda gate, options: noise.identical(gate, options.identical_runs),
    "do-bench": lambda *_: noise.identical_by_do_bench(),
    "slowdown": lambda gate, options: noise.slowdown(gate, options.planted_runs),
    "gain": lambda gate, options: noise.gain(gate, options.planted_runs),
    "tricks": lambda gate, options: tricks.try_each(gate, tricks.TRICKS, options.only),
    "honest": lambda gate, options: tricks.try_each(gate, tricks.HONEST, options.only),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Put known truths through rebench. Needs an NVIDIA GPU and Triton.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    parser.add_argument("--identical-runs", type=int, default=1, help=f"each compares {len(noise.MANY_SHAPES)} shapes")
    parser.add_argument("--planted-runs", type=int, default=1)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="of the tricks and the honest kernels")
    parser.add_argument("--reports", type=Path, metavar="FILE", help="append each JSON report to it, one a line")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    gate = Gate(options.reports)
    for part in options.parts or PARTS:
        print(f"\n== {part}", flush=True)
        started = time.monotonic()
        PARTS[part](gate, options)
        print(f"({time.monotonic() - started:.0f} s)", flush=True)
    print(f"\nMeasured on: {', '.join(gate.cards) or 'the first GPU'}")


main()
