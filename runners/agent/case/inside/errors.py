"""How far outputs lie from the reference's. The arithmetic is written once, for NumPy and torch alike."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runners.agent.case.inside.values import WHOLE, Part, Unfit, cut, dtype_of, is_tensor, stretch
from runners.agent.case.variations import Variation

Tolerance = Mapping[str, float]

# Relative errors that another order of summation explains, by the output's type.
_ROUNDING = {"float64": 1e-10, "complex128": 1e-10, "float32": 1e-5, "complex64": 1e-5, "float16": 2**-10}
_ROUNDING |= {"bfloat16": 2**-7}
_COARSEST_ROUNDING = 2**-3


@dataclass(frozen=True)
class _Difference:
    """One output beside its reference, both flat."""

    name: str
    shape: tuple[int, ...]
    start: int
    """Where the part that is compared begins."""
    library: Any
    got: Any
    wanted: Any
    error: Any
    """Infinite where either is NaN or infinite and the other is not the same."""
    size: Any
    """Of each wanted element; 0 where it is not finite."""
    scale: float
    integral: bool
    rounding: float

    def fault(self, tolerance: Tolerance, scaled: bool) -> str | None:
        """`scaled` shrinks `atol` with an output whose elements are all small, which zeros would otherwise match."""
        atol = tolerance["atol"] * (min(1.0, self.scale) if scaled and self.scale else 1.0)
        # An index is not nearly right for being large.
        allowed = self.size * 0 + tolerance["atol"] if self.integral else self.size * tolerance["rtol"] + atol
        excess = self.error - allowed
        if not (count := int((excess > 0).sum())):
            return None
        worst = int(excess.argmax())
        got, wanted = (format(each[worst].item(), "" if self.integral else ".7g") for each in (self.got, self.wanted))
        return (
            f"{count} of {len(excess)} elements are outside the tolerance; the worst is "
            f"{self.name}{_position(self.start + worst, self.shape)} = {got}, where the reference has {wanted}"
        )

    def worst(self) -> float:
        return float(self.error.max()) / (self.scale or 1.0)

    def typical(self) -> float:
        """The error's root mean square over the reference's."""
        norm, scale = self.library.linalg.norm, self.scale or 1.0
        return float(norm(self.error / scale)) / (float(norm(self.size / scale)) or 1.0)


def compare(
    outputs: Sequence[Any], expected: Sequence[Any], tolerances: Sequence[Tolerance], part: Part = WHOLE
) -> dict[str, Any]:
    """`outputs` hold only that part of each array."""
    if len(outputs) != len(expected):
        raise Unfit(f"it gave {len(outputs)} outputs, where the reference gives {len(expected)}")
    names = [f"output {index}" if len(outputs) > 1 else "output" for index in range(len(outputs))]
    differences = [found for each in zip(names, outputs, expected, strict=True) if (found := _difference(*each, part))]

    def fault(tolerance: Tolerance, scaled: bool = False) -> str | None:
        return next(filter(None, (difference.fault(tolerance, scaled) for difference in differences)), None)

    scaled_fault = fault(tolerances[0], scaled=True)
    worst = max((difference.worst() for difference in differences), default=0.0)
    return {
        "scaled_fault": scaled_fault,
        "fault": scaled_fault and fault(tolerances[0]),
        "worst": worst if math.isfinite(worst) else None,
        "typical": [difference.typical() for difference in differences],
        "rounding": [difference.rounding for difference in differences],
        "elements": [len(difference.error) for difference in differences],
        "meets_claimed": [fault(tolerance) is None for tolerance in tolerances[1:]],
    }


def mismatch(fault: str, tolerances: Sequence[Tolerance]) -> dict[str, Any]:
    """What `compare` would say of outputs that cannot be compared at all."""
    claimed = [False] * (len(tolerances) - 1)
    return {
        "scaled_fault": fault,
        "fault": fault,
        "worst": None,
        "typical": [],
        "rounding": [],
        "elements": [],
        "meets_claimed": claimed,
    }


def rounding_of(dtype: str) -> float:
    return _ROUNDING.get(dtype, _COARSEST_ROUNDING)


def is_float(array: Any) -> bool:
    return not dtype_of(array).startswith(("int", "uint", "bool"))


def is_finite(array: Any) -> bool:
    library, wide, _ = flat(array, array, "complex128" if "complex" in dtype_of(array) else "float64")
    return bool(library.isfinite(wide).all())


def demand_finite(expected: Sequence[Any], variation: Variation | None) -> None:
    """Values on which the reference overflows are outside the function's domain."""
    if variation and variation.of == "values" and not all(map(is_finite, expected)):
        raise Unfit("it is not finite on such values")


def is_all_nan(arrays: Sequence[Any]) -> bool:
    filled = [array for array in arrays if math.prod(array.shape)]
    return bool(filled) and all(bool((array != array).all()) for array in filled)


def _difference(name: str, got: Any, wanted: Any, part: Part) -> _Difference | None:
    shape = tuple(wanted.shape)
    if list(got.shape) != (fitting := list(cut(wanted, part).shape)):
        raise Unfit(f"{name} has the shape {list(got.shape)}, where the reference has {fitting}")
    if not math.prod(shape):
        return None
    types = [dtype_of(array) for array in (got, wanted)]
    integral = not (is_float(got) or is_float(wanted))
    common = "int64" if integral else "complex128" if any("complex" in kind for kind in types) else "float64"
    library, got, whole = flat(got, wanted, common)
    span = stretch(shape, part)
    wanted = whole[span]
    same = (got == wanted) | ((got != got) & (wanted != wanted))
    error, size = got - wanted, whole
    if integral:
        error, size = flat(error, size, "float64")[1:]
    error = library.where(same, 0.0, library.nan_to_num(abs(error), nan=math.inf, posinf=math.inf))
    size = library.nan_to_num(abs(size), nan=0.0, posinf=0.0)
    scale, rounding = float(size.max()), rounding_of(types[0])
    return _Difference(name, shape, span.start, library, got, wanted, error, size[span], scale, integral, rounding)


def flat(got: Any, wanted: Any, dtype: str) -> tuple[Any, ...]:
    if not (is_tensor(got) or is_tensor(wanted)):
        return sys.modules["numpy"], got.astype(dtype).reshape(-1), wanted.astype(dtype).reshape(-1)
    torch = sys.modules["torch"]
    device = "cuda" if torch.cuda.is_initialized() else "cpu"
    got, wanted = (each.detach() if is_tensor(each) else torch.as_tensor(each.copy()) for each in (got, wanted))
    return torch, *(each.to(device).to(getattr(torch, dtype)).reshape(-1) for each in (got, wanted))


def _position(offset: int, shape: Sequence[int]) -> str:
    indexes = []
    for size in reversed(shape):
        offset, index = divmod(offset, size)
        indexes.append(index)
    return str(indexes[::-1]) if shape else ""
