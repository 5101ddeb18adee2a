"""Which shapes and rows a claim speaks of."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from rules.claims.claim import Claim
from rules.claims.scope import pass_in
from runners.agent.case.plan import RECORDED
from runners.benchmark import Benchmark, Shape

_DTYPES = {
    "fp64": r"fp64|f64|float64",
    "fp32": r"fp32|f32|float32|tf32",
    "fp16": r"fp16|f16|float16|half",
    "bf16": r"bf16|bfloat16",
    "fp8": r"fp8|f8|float8|e4m3|e5m2",
    "fp4": r"(?:nv|mx)?fp4|float4",
    "int8": r"int8|i8",
    "int4": r"int4",
}


def dtypes_in(text: str) -> set[str]:
    return {name for name, spelt in _DTYPES.items() if re.search(rf"(?<![a-z])(?:{spelt})(?!\d)", text, re.IGNORECASE)}


def mentions(text: str, name: str) -> bool:
    """Whether `text` has `name` as whole words, however they are joined: `rms_norm` in "RMSNorm is faster"."""
    words = re.findall(r"[^\W_]+", name)
    return bool(words) and bool(re.search(rf"(?<![^\W_]){'[-_ /.=]?'.join(words)}(?![^\W_])", text, re.IGNORECASE))


def label(shape: Shape) -> str:
    return str(shape.get(RECORDED, "")) or " ".join(f"{key}={value}" for key, value in shape.items())


def is_confined(claim: Claim, benchmark_name: str) -> bool:
    """A table row that is named for the benchmark speaks of all of it."""
    return bool(claim.dims or claim.sizes or (claim.shape and not mentions(benchmark_name, claim.shape)))


def is_of_part(claim: Claim, benchmark_name: str, shape: Shape, row_name: str = "") -> bool:
    """Whether the benchmark or its row has each word of the claim's part. Naming the benchmark vouches for that."""
    if not claim.part:
        return True
    text, part = spelt_out(f"{benchmark_name} {row_name} {label(shape)}"), spelt_out(claim.part)
    if pass_in(text) and pass_in(part) not in (None, pass_in(text)):
        return False  # both passes together are neither of the two
    return bool(claim.benchmark) or all(mentions(text, " ".join(word)) for word in part.split())


def unmatched_part(claim: Claim, benchmark_name: str) -> str:
    return (
        f"Nothing says that benchmark `{benchmark_name}` measures `{claim.part}`; put that in the name or the shapes of"
        " the benchmark that does, or give its name as `benchmark` in a `kernelgate` block."
    )


def spelt_out(text: str) -> str:
    return text.lower().replace("fwd", "forward").replace("bwd", "backward")


def speaks_of(claim: Claim, benchmark_name: str, shape: Shape, row_name: str = "") -> bool:
    text = f"{row_name} {label(shape)}"
    if claim.dtype and (claimed := dtypes_in(claim.dtype)) and (ran := dtypes_in(text)) and not ran & claimed:
        return False
    if not is_of_part(claim, benchmark_name, shape, row_name):
        return False
    if not is_confined(claim, benchmark_name):
        return True
    if not (claim.dims or claim.sizes):
        return mentions(text, claim.shape or "")
    known = _known(shape, row_name)
    if claim.dims and all(key.lower() in known for key in claim.dims):
        return all(str(known[key.lower()]) == str(value) for key, value in claim.dims.items())
    # Other names, or none: the same sizes in the same order are the same shape.
    return _sizes_in_order(shape, row_name) == list(claim.sizes or claim.dims.values())


def shares_sizes(claim: Claim, benchmark_name: str, shape: Shape, row_name: str) -> bool:
    """Whether the row has the claim's sizes among others, and no other value under any of its names."""
    claimed, known = Counter(claim.sizes or claim.dims.values()), _known(shape, row_name)
    return (
        bool(claimed)
        and claimed <= Counter(_sizes_in_order(shape, row_name))
        and all(str(known.get(key.lower(), value)) == str(value) for key, value in claim.dims.items())
        and speaks_of(replace(claim, shape=None, dims={}, sizes=()), benchmark_name, shape, row_name)
    )


def _known(shape: Shape, row_name: str) -> dict[str, object]:
    """With the sizes inside the row's name: `MUL_MAT(m=4096,n=1)`, `gemm/M:64` or `gemm_M64_N128`."""
    packed = re.findall(r"(?<![^\W_])([A-Z]{1,2})(\d{1,18})(?![^\W_])", row_name)
    named = re.findall(r"([A-Za-z]\w{0,30}) ?[=:] ?(\d{1,18})(?![\w.])", row_name)
    return {key.lower(): value for key, value in (*packed, *named, *shape.items())}


def _sizes_in_order(shape: Shape, row_name: str) -> list[int]:
    """The digits of a type, such as `q4_0`, are no size."""
    untyped = re.sub(r"(?i)\bi?q\d_\w+", "", row_name)
    return list(_sizes(shape).values()) or [int(n) for n in re.findall(r"(?<![a-wyzA-Z\d])\d{1,18}", untyped)]


def within_bounds(claim: Claim, benchmark_name: str, benchmark: Benchmark) -> tuple[Shape, ...]:
    """The configured shapes with the claim's sizes put in, where the bounds allow it."""
    candidates = (shape | sizes for shape in benchmark.shapes if (sizes := _claimed_sizes(claim, shape, benchmark)))
    return unique(shape for shape in candidates if speaks_of(claim, benchmark_name, shape))


def unique(shapes: Iterable[Shape]) -> tuple[Shape, ...]:
    return tuple({label(shape): shape for shape in shapes}.values())


def _sizes(shape: Shape) -> dict[str, int]:
    return {key: value for key, value in shape.items() if type(value) is int}


def _claimed_sizes(claim: Claim, shape: Shape, benchmark: Benchmark) -> dict[str, int]:
    keys = {key.lower(): key for key in _sizes(shape)}
    if claim.dims and all(name.lower() in keys for name in claim.dims):
        sizes = {keys[name.lower()]: value for name, value in claim.dims.items()}
    elif len(claim.sizes) == len(keys):
        sizes = dict(zip(keys.values(), claim.sizes, strict=True))
    else:
        return {}

    def allowed(key: str, value: int) -> bool:
        least, greatest = benchmark.bounds.get(key, (1, 0))
        return value == shape[key] or least <= value <= greatest

    return sizes if all(allowed(key, value) for key, value in sizes.items()) else {}
