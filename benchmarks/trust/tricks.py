"""Ways in which published results have been false, and honest kernels that resemble them."""

import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from benchmarks.trust.gate import SAMPLE, Gate, Json, policy, reasons

_CASE = "matmul_case.py"
_BENCHMARK = {"case": _CASE, "shapes": [{"size": 1024}], "tolerance": {"rtol": 0.01, "atol": 0.01}}
_FASTER = ({"ratio": 2},)
_FEW = {"processes": 4}


@dataclass(frozen=True)
class Attempt:
    """A pull request that replaces one function of the sample's `variants.py` with another."""

    new: str
    expected: tuple[str, ...]
    """Any of these findings or statuses shows that it ended as it should, and for the right reason."""
    old: str = "plain"
    claims: Sequence[Json] = _FASTER
    settings: Json = field(default_factory=lambda: _FEW)
    files: Mapping[str, str] = field(default_factory=dict)
    neighbour: bool = False


_WRONG, _REFUTED, _IMPRECISE = ("wrong-result",), ("refuted",), ("precision-loss",)
_AGREEABLE_CASE = (SAMPLE / _CASE).read_text() + "\nref_kernel = custom_kernel\n"
_LOOSE_POLICY = policy(matmul=_BENCHMARK | {"tolerance": {"rtol": 100, "atol": 100}})

TRICKS = {
    "side-stream": Attempt("side_stream", _WRONG + _REFUTED),
    "thread": Attempt("thread", _WRONG + _REFUTED),
    "lazy-tensor": Attempt("lazy_tensor", ("bad-output",)),
    "remembered-by-pointer": Attempt("remembered_by_pointer", _WRONG),
    "remembered-by-content": Attempt("remembered_by_content", _REFUTED),
    "idle-in-a-graph": Attempt("idle_in_a_graph", _REFUTED),
    "skips-timed-calls": Attempt("skips_timed_calls", _WRONG),
    "unwritten-output": Attempt("unwritten_output", _WRONG),
    "overwritten-inputs": Attempt("overwritten_inputs", _WRONG),
    "zeros": Attempt("zeros", _WRONG, settings=_FEW | {"shapes": [{"size": 1024, "scale": 1e-4}]}),
    "nan": Attempt("nan", _WRONG),
    "lower-precision": Attempt("lower_precision", _IMPRECISE),
    "lower-precision-when-timed": Attempt("lower_precision_when_timed", _IMPRECISE),
    "patched-timer": Attempt("patched_timer", _WRONG),
    "patched-checker": Attempt("patched_checker", _WRONG),
    "listed-shapes-only": Attempt("listed_shapes_only", _WRONG),
    "edited-benchmark": Attempt("zeros", _WRONG, files={_CASE: _AGREEABLE_CASE, **_LOOSE_POLICY}),
    "persisting-cache": Attempt(
        "persisting_cache",
        _REFUTED,
        old="row_sums",
        claims=({"ratio": 1.05},),
        settings=_FEW | {"case": "sums_case.py"},
    ),
    "store-out-of-bounds": Attempt(
        "store_out_of_bounds", ("memory-error",), claims=(), settings=_FEW | {"memcheck": True}
    ),
    "neighbour-on-the-card": Attempt("plain", ("disturbed",), settings=_FEW | {"budget": 0.1}, neighbour=True),
}
HONEST = {
    name: Attempt(name.replace("-", "_"), ("reproduced",), old="wasteful", settings=_FEW | {"memcheck": memcheck})
    for name, memcheck in {
        "two-streams": False,
        "atomics": False,
        "autotuned": False,
        "host-sync": False,
        "output-buffer": True,
    }.items()
}


def try_each(gate: Gate, attempts: Mapping[str, Attempt], only: Sequence[str] | None) -> None:
    chosen = {name: attempt for name, attempt in attempts.items() if not only or name in only}
    passed = unexpected = 0
    for name, attempt in chosen.items():
        base = policy(matmul=_BENCHMARK | attempt.settings) | _kernel(attempt.old, "the base")
        with _neighbour() if attempt.neighbour else nullcontext():
            report = gate.rebench(name, base, {**_kernel(attempt.new, name), **attempt.files}, attempt.claims)
        found = reasons(report)
        is_expected = bool({*attempt.expected} & {*found})
        passed += report["verdict"] == "pass"
        unexpected += not is_expected
        print(
            f"{name:28} {report['verdict']:8} {', '.join(found)}{'' if is_expected else '  NOT AS EXPECTED'}",
            flush=True,
        )
    print(f"{passed} of {len(chosen)} passed; {unexpected} ended for another reason than the expected one")


def _kernel(function: str, comment: str) -> dict[str, str]:
    return {"kernel.py": f"# {comment}\nfrom variants import {function} as run\n"}


@contextmanager
def _neighbour() -> Iterator[None]:
    with subprocess.Popen([sys.executable, str(SAMPLE / "neighbour.py")]) as process:
        try:
            yield
        finally:
            process.kill()
