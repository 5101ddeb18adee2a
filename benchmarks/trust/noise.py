"""Identical code, and differences of a known size."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import combinations, permutations

from benchmarks.trust import one_shot
from benchmarks.trust.gate import Gate, Json, policy, reasons, rows_of
from bot.gate.policy import Thresholds

# No two share a size, so that a claim can name a shape by its size alone.
SIZES = {"add": range(4608, 8193, 512), "gemm": range(2048, 3841, 256), "softmax": range(128, 801, 96)}
SHAPES: list[Json] = [{"kernel": kernel, "size": size} for kernel, sizes in SIZES.items() for size in sizes]
MANY_SHAPES: list[Json] = [
    {"kernel": kernel, "size": size}
    for kernel, sizes in SIZES.items()
    for size in range(sizes.start, sizes.stop, sizes.step // 5 // 8 * 8)[:34]
]
LONG_SHAPES = [shape for shape in SHAPES if shape["size"] in (*SIZES["add"][4:], *SIZES["gemm"])]  # 20 µs and more

_REGRESSION = 0.98
_BAR_OF_1_03 = 1.03 / 1.02
_BASE_SPIN, _TRIAL_SPIN = 1000, 20_000  # cycles
_NO_REGRESSION = {"ratio": 1, "over": "worst"}

Spins = dict[int, int]
"""For each size, the cycles for which the GPU spins after the kernel."""


def verdict_time(gate: Gate) -> None:
    each = {kernel: _benchmark([shape for shape in SHAPES if shape["kernel"] == kernel]) for kernel in SIZES}
    report = gate.rebench("verdict-time", policy(**each) | _kernel({}), _kernel({}, "the same"), [_NO_REGRESSION])
    each_took = ", ".join(f"{m['benchmark']} {m['seconds']:.1f} s" for m in report["measurements"])
    print(f"{len(rows_of(report))} shapes: {_verdict(report)} in {report['seconds']:.1f} s ({each_took})")


def identical(gate: Gate, runs: int) -> None:
    reports = [_compare(gate, "identical", MANY_SHAPES, {}, {}, [{"ratio": 1.03}]) for _ in range(runs)]
    rows = [row for report in reports for row in rows_of(report)]
    print(f"{runs} runs that claim 1.03x: {dict(Counter(map(_verdict, reports)))}")
    print(f"{'':22} {'95% covers 1':>14} {'regression':>12} {'1.03x holds':>12} {'off by >2%':>12}  worst  95% width")
    for name, group in _by_kernel(rows):
        print(
            f"{name:22} {_share(r['speed']['low'] <= 1 <= r['speed']['high'] for r in group):>14}"
            f" {_share(r['joint']['high'] < _REGRESSION for r in group):>12}"
            f" {_share(r['joint']['low'] > _BAR_OF_1_03 for r in group):>12}"
            f" {_share(abs(r['speed']['ratio'] - 1) > 0.02 for r in group):>12}"
            f"  {max(abs(r['speed']['ratio'] - 1) for r in group):5.1%}"
            f"  ±{statistics.median(r['speed']['high'] / r['speed']['ratio'] - 1 for r in group):.2%}"
        )
    hosts, peaks = ([row[figure] for row in rows] for figure in ("host", "memory"))
    print(
        f"host time: regression {_share(host['high'] < Thresholds().host for host in hosts)},"
        f" slowest {min(host['ratio'] for host in hosts):.3f}x, lowest upper end {min(h['high'] for h in hosts):.3f},"
        f" median width ±{statistics.median(host['high'] / host['ratio'] - 1 for host in hosts):.1%}"
    )
    print(f"peak memory: differs {_share(peak['old'] != peak['new'] for peak in peaks)}")


def identical_by_do_bench() -> None:
    print(f"{'':22} {'regression':>12} {'1.03x holds':>12} {'off by >2%':>12}  worst")
    pairs = list(combinations(one_shot.times(SHAPES, processes=4), 2))
    for kernel in SIZES:
        ratios = [old[i] / new[i] for old, new in pairs for i, shape in enumerate(SHAPES) if shape["kernel"] == kernel]
        print(
            f"{kernel:22} {_share(ratio < _REGRESSION for ratio in ratios):>12}"
            f" {_share(ratio > _BAR_OF_1_03 for ratio in ratios):>12}"
            f" {_share(abs(ratio - 1) > 0.02 for ratio in ratios):>12}  {max(abs(ratio - 1) for ratio in ratios):5.1%}"
        )


def slowdown(gate: Gate, runs: int) -> None:
    usual, longer_by = _calibrate(gate)
    slowed = longer_by(0.04)
    reports = [_compare(gate, "4% slower", SHAPES, usual, slowed, []) for _ in range(runs)]
    print(f"4% slower (0.9615x), {runs} runs: {dict(Counter(map(_verdict, reports)))}")
    for name, group in _by_kernel([row for report in reports for row in rows_of(report)]):
        print(f"{name:22} blocked {_share(r['joint']['high'] < _REGRESSION for r in group)}, {_measured(group)}")

    runs_of_each = [shape | {"spin": spins[shape["size"]]} for spins in (usual, slowed) for shape in SHAPES]
    pairs = permutations(one_shot.times(runs_of_each, processes=2), 2)
    ratios = [old[i] / new[len(SHAPES) + i] for old, new in pairs for i in range(len(SHAPES))]
    print(f"do_bench, 4% slower:   below 0.98x {_share(ratio < _REGRESSION for ratio in ratios)}")


def gain(gate: Gate, runs: int) -> None:
    usual, longer_by = _calibrate(gate)
    claims = [{"ratio": 1.01, "dims": {"size": shape["size"]}} for shape in LONG_SHAPES]
    reports = [_compare(gate, "1% faster", LONG_SHAPES, longer_by(0.01), usual, claims) for _ in range(runs)]
    statuses = Counter(claim["status"] for report in reports for claim in report["claims"])
    print(f"1% faster, {runs} runs that claim 1.01x of each shape: {dict(statuses)}")
    for name, group in _by_kernel([row for report in reports for row in rows_of(report)]):
        print(f"{name:22} told from none {_share(r['joint']['low'] > 1 for r in group)}, {_measured(group)}")


@cache
def _calibrate(gate: Gate) -> tuple[Spins, Callable[[float], Spins]]:
    """Both sides end with a spin on the GPU. Gives the usual one, and one that adds a share of the whole time."""
    usual, trial = ({shape["size"]: cycles for shape in SHAPES} for cycles in (_BASE_SPIN, _BASE_SPIN + _TRIAL_SPIN))
    report = _compare(gate, "calibration", SHAPES, usual, trial, [], processes=2, budget=0.1)
    rows = rows_of(report)
    megahertz = statistics.median(_TRIAL_SPIN / (row["new"] - row["old"]) for row in rows)
    clock = report["measurements"][0]["environment"]["core clock"]
    print(f"the spin runs at {megahertz:.0f} MHz; the card reports {clock}")
    return usual, lambda share: {
        row["shape"]["size"]: _BASE_SPIN + round(share * row["old"] * megahertz) for row in rows
    }


def _compare(
    gate: Gate, name: str, shapes: Sequence[Json], old: Spins, new: Spins, claims: Sequence[Json], **settings: float
) -> Json:
    base = policy(mixed=_benchmark(shapes) | settings) | _kernel(old)
    return gate.rebench(name, base, _kernel(new, name), claims)


def _benchmark(shapes: Sequence[Json]) -> Json:
    return {"case": "mixed_case.py", "shapes": shapes, "tolerance": {"rtol": 0.02, "atol": 0.02}}


def _kernel(spins: Spins, comment: str = "the base") -> dict[str, str]:
    return {"kernel.py": f"# {comment}\nfrom mixed import run\n\nSPINS = {spins}\n"}


def _by_kernel(rows: Sequence[Json]) -> list[tuple[str, Sequence[Json]]]:
    groups = {kernel: own for kernel in SIZES if (own := [row for row in rows if row["shape"]["kernel"] == kernel])}
    named = [
        (f"{k}, {min(r['old'] for r in own):.0f}-{max(r['old'] for r in own):.0f} µs", own) for k, own in groups.items()
    ]
    return [*named, ("all", rows)] if rows else []


def _share(truths: Iterable[bool]) -> str:
    counts = Counter(truths)
    return f"{counts[True]}/{counts.total()}"


def _measured(rows: Sequence[Json]) -> str:
    ratios = [row["speed"]["ratio"] for row in rows]
    return f"measured {statistics.geometric_mean(ratios):.4f}x ({min(ratios):.4f} to {max(ratios):.4f})"


def _verdict(report: Json) -> str:
    return f"{report['verdict']} ({', '.join(reasons(report))})"
