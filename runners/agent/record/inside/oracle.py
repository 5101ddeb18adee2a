"""The base as the reference. Another result differs only where no rounding and no reordering explains it."""

import importlib
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from runners.agent.case.inside import errors, values
from runners.agent.case.inside.host import Host
from runners.agent.case.inside.loading import seed_all
from runners.agent.case.inside.poison import POISON
from runners.agent.case.inside.varying import variation_of
from runners.agent.case.plan import RECORDED
from runners.agent.case.variations import HUGE
from runners.agent.record.calls import RESIZED
from runners.agent.record.inside.replay import Data, RecordedCalls

_WIDER = {"float16": "float32", "bfloat16": "float32", "float32": "float64"}
_SMALLEST = {"float16": 6.2e-5, "bfloat16": 1.2e-38, "float32": 1.2e-38}
_FLOAT32_STEP = 2**-23
_OTHER_POISON = 0x7F  # shows which integers were never written
_NUDGES = 3
_MOST_SIGNS = 1 << 22
_TIMED_LENIENCE = 4  # a timed call cannot be tried again on other values
_VACUOUS = 0.5


class Distance(NamedTuple):
    """Relative errors. Each sees what the others miss: one bad element, a general drift, and wrong small elements."""

    worst: float
    overall: float
    typical: float


_ROUNDINGS = Distance(4, 1, 12)


class Oracle:
    def __init__(self, case: RecordedCalls, machine: Host) -> None:
        self._case = case
        self._machine = machine
        self._shape: Mapping[str, Any] = {}
        self._seed = 0
        self._warm: list[Mapping[str, Any]] = []
        self._expected: list[Any] = []
        self._rounding = 0.0
        self._elements = self._longest = 1
        self._others: dict[str, list[Any] | None] = {}
        self._is_constant: dict[str, bool] = {}

    def expect(self, shape: Mapping[str, Any], seed: int) -> dict[str, Any]:
        self._shape, self._seed, self._expected, self._others = shape, seed, [], {}
        self._expected, overwritten = self._run(self._measured)
        self._machine.release()
        errors.demand_finite(self._expected, variation_of(shape))
        if errors.is_all_nan(self._expected):
            raise values.Unfit("it gave no numbers to check against")
        if not variation_of(shape) and shape[RECORDED] not in self._is_constant:
            self._is_constant[shape[RECORDED]] = self._ignores_new_values()
        return {"overwritten": overwritten, "work": {}}

    def judge(self, path: str, tolerances: list[dict[str, float]], part: values.Part, timed: bool) -> dict[str, Any]:
        try:
            outputs = values.read(path)
            found = errors.compare(outputs, self._expected, tolerances, part)
            verdicts = [self._verdict(index, output, part, timed) for index, output in enumerate(outputs)]
        except values.Unfit as error:
            return errors.mismatch(str(error).replace("the reference", "the base"), tolerances) | {"lost": False}
        finally:
            self._machine.release()
        kind, fault = min(
            verdicts, default=("unsteady", None), key=lambda v: ("lost", "differs", "unsteady", "same").index(v[0])
        )
        return found | {
            "fault": fault,
            "scaled_fault": fault,
            "faults": [each for _, each in verdicts],
            "lost": kind == "lost",
            "compared": kind != "unsteady" and (bool(fault) or not self._is_constant.get(self._shape[RECORDED])),
            # A loss of precision is one more difference, and is told as that.
            **{name: [] for name in ("typical", "rounding", "elements")},
        }

    def repeats(self, shape: Mapping[str, Any], seed: int, tolerance: dict[str, float]) -> dict[str, Any]:
        return {"repeats": True}

    def _run(self, change: Callable[[Data], Data], poison: int = POISON) -> tuple[list[Any], list[int]]:
        case, machine = self._case, self._machine
        if self._shape not in self._warm:  # a first call may tune, and leave other things in the memory that it frees
            case.function(case.prepare(case.generate(self._shape, self._seed, laid_out=False)))
            self._warm.append(self._shape)
        with machine.poisoning(poison):
            machine.poison_free_memory()
            data = change(case.generate(self._shape, self._seed, laid_out=False))
            witness = values.Witness([] if variation_of(self._shape) is HUGE else data)  # a copy would not fit
            machine.poison_free_memory()
            outputs = case.outputs(self._shape, case.function(case.prepare(data)), data)
            machine.synchronize()
        return [*map(_copy, outputs)], witness.overwritten()

    def _ignores_new_values(self) -> bool:
        """Then a kernel that remembers its answer agrees too, so agreeing shows nothing."""
        other = self._other("redrawn", lambda _: self._case.generate(self._shape, self._seed + 1, laid_out=False))
        self._others.clear()
        pairs = zip(other or (), self._expected, strict=False)
        return bool(other) and not any(math.prod(a.shape) and _distance(a, b, values.WHOLE).worst for a, b in pairs)

    def _measured(self, data: Data) -> Data:
        """Notes how coarse the call's arithmetic may be."""
        types = [values.dtype_of(array) for array in data.inputs]
        types.append(str(data.row.call.ambient.get("autocast")).removeprefix("torch."))
        self._rounding = max((errors.rounding_of(kind) for kind in types if kind in _WIDER), default=0.0)
        self._elements = max((math.prod(array.shape) for array in data), default=1)
        self._longest = max((size for array in data for size in array.shape), default=1)
        return data

    def _verdict(self, index: int, output: Any, part: values.Part, timed: bool) -> tuple[str, str | None]:
        expected = self._expected[index]
        name = f"output {index}" if len(self._expected) > 1 else "the output"
        if (kind := values.dtype_of(output)) != values.dtype_of(expected):
            return "differs", f"{name} is {kind}, where the base gives {values.dtype_of(expected)}"
        if not math.prod(expected.shape):
            return "same", None
        rounding = self._rounding_of(expected)
        allowed = [rounding * times * (_TIMED_LENIENCE if timed else 1) for times in _ROUNDINGS]
        distance = _distance(output, expected, part)
        if all(figure <= limit for figure, limit in zip(distance, allowed, strict=True)):
            return "same", None

        others = [self._other("again", self._reseeded)]
        others += [self._other(f"nudge {count}", partial(self._nudged, count=count)) for count in range(_NUDGES)]
        noises = [_distance(values.cut(other[index], part), expected, part) for other in others if other]
        spread = 2 * (_TIMED_LENIENCE if timed else 1)
        allowed = [max(limit, *(spread * noise[at] for noise in noises), 0) for at, limit in enumerate(allowed)]
        if math.isinf(distance.worst) and others[0] and math.isfinite(noises[0].worst):
            return (
                ("lost", f"{name} has NaN or infinity where the base is finite")
                if errors.is_finite(expected) or not errors.is_finite(output)
                else ("differs", f"{name} is finite where the base is infinite")
            )
        beyond = [at for at, limit in enumerate(allowed) if distance[at] > limit]
        if beyond and (wide := self._other("wide", _widened)) and errors.is_float(expected):
            own = _distance(values.cut(expected, part), wide[index], part)
            if own.overall < _VACUOUS / 2:
                beyond = [at for at in beyond if _distance(output, wide[index], part)[at] > 2 * own[at]]
        if not beyond:
            return "same" if allowed[1] < _VACUOUS * spread / 2 else "unsteady", None
        if not errors.is_float(expected):
            return "differs", f"{distance.overall:.2%} of the elements of {name} differ from the base's"
        at = beyond[0]
        kind = "lost" if self._base_is_right(index) else "differs"
        how = ("of its scale at worst", "of its norm", "in the typical element")[at]
        return (
            kind,
            f"{name} differs from the base's by {distance[at]:.2g} {how}, where rounding explains {allowed[at]:.2g}",
        )

    def _base_is_right(self, index: int) -> bool:
        """Whether its result on a variation follows from its plain one, so that a head which differs is wrong.

        At a smaller size it does if it is a corner of the result for the plain size, with its values in that corner.
        """
        variation = variation_of(self._shape)
        if not variation or variation.of != "size":
            return bool(variation and variation.of in ("layout", "timing"))  # these change no value
        with suppress(Exception):
            small = self._case.generate(self._shape, self._seed, laid_out=False)
            large = self._case.generate({RECORDED: self._shape[RESIZED]}, self._seed)
            for part, whole in zip(small, large, strict=True):
                (whole.data if values.is_tensor(whole) else whole)[(*map(slice, part.shape), ...)] = part
            output = self._case.outputs(self._shape, self._case.function(self._case.prepare(large)), large)[index]
            corner, expected = output[(*map(slice, self._expected[index].shape), ...)], self._expected[index]
            is_smaller = corner.shape == expected.shape != output.shape
            return is_smaller and _distance(corner, expected, values.WHOLE).overall <= self._rounding_of(expected)
        return False

    def _rounding_of(self, output: Any) -> float:
        """A sum of n terms in another order differs by about √n steps of the type that it is taken in."""
        if not errors.is_float(output):
            return 0.0
        own = max(errors.rounding_of(values.dtype_of(output)), self._rounding)
        terms = max(
            self._longest,
            self._elements // max(1, math.prod(output.shape)) * (math.prod(output.shape) < values.MOST_COMPARED // 2),
        )
        return max(own, _FLOAT32_STEP * math.sqrt(terms)) if own >= errors.rounding_of("float32") else own

    def _other(self, name: str, change: Callable[[Data], Data]) -> list[Any] | None:
        """The base's outputs for a changed input, if it takes that."""
        if name not in self._others:
            self._others[name] = None
            with suppress(Exception):
                outputs = self._run(change, _OTHER_POISON if name == "again" else POISON)[0]
                if [tuple(each.shape) for each in outputs] == [tuple(each.shape) for each in self._expected]:
                    self._others[name] = outputs
        return self._others[name]

    def _reseeded(self, data: Data) -> Data:
        """The same input, with other random numbers for the call to draw."""
        seed_all(self._seed + 1)
        return data

    def _nudged(self, data: Data, count: int) -> Data:
        """Each input moved by its rounding error: what that does to the output, rounding on the way may do too."""
        numpy = importlib.import_module("numpy")
        chance = numpy.random.default_rng([self._seed, count])
        for array, source in zip(data.inputs, data.row.call.sources, strict=True):
            if values.dtype_of(array) in (*_WIDER, "float64") and source.spec.rule != "keep" and all(_strides(array)):
                step = self._rounding_of(array)
                signs = chance.integers(2, size=_pattern(array.shape)) * 2.0 - 1
                target = array.data if values.is_tensor(array) else array
                moves = target.new_tensor(signs) if values.is_tensor(array) else signs
                is_zero = not target.any()
                for part in _stretches(target):
                    own = moves[..., : part.shape[-1]] if part.ndim else moves
                    part[...] = own * 1e-6 if is_zero else part * (1 + step * own)
        return data


def _strides(array: Any) -> Sequence[int]:
    return array.stride() if values.is_tensor(array) else array.strides  # type: ignore[no-any-return]


def _pattern(shape: Sequence[int]) -> list[int]:
    """The last dimensions of a shape, as many as make a small array."""
    leading = [size if math.prod(shape[axis:]) <= _MOST_SIGNS else 1 for axis, size in enumerate(shape[:-1])]
    return [*leading, *(min(size, _MOST_SIGNS) for size in shape[-1:])]


def _stretches(array: Any) -> list[Any]:
    """Views of its last dimension, none longer than a pattern."""
    if not array.ndim:
        return [array]
    return [array[..., start : start + _MOST_SIGNS] for start in range(0, array.shape[-1], _MOST_SIGNS)]


def _widened(data: Data) -> Data:
    def wider(array: Any) -> Any:
        if not (kind := _WIDER.get(values.dtype_of(array))) or (kind == "float64" and is_half):
            return array
        return (
            values.like(array, array.detach().to(getattr(importlib.import_module("torch"), kind)))
            if values.is_tensor(array)
            else array.astype(kind)
        )

    is_half = any(_WIDER.get(values.dtype_of(array)) == "float32" for array in data)
    if data.row.call.live or not any(values.dtype_of(array) in _WIDER for array in data):
        raise values.Unfit("it has no wider type")
    return Data(data.row, [*map(wider, data.inputs)], [*map(wider, data.upstream)])


def _distance(got: Any, whole: Any, part: values.Part) -> Distance:
    """NaN in the base is memory that it left unwritten, or a value that it could not give. Anything may stand there."""
    is_float, smallest = errors.is_float(whole), _SMALLEST.get(values.dtype_of(whole), 0.0)
    common = "complex128" if "complex" in values.dtype_of(whole) else "float64" if is_float else "int64"
    library, got, wanted = errors.flat(got, values.cut(whole, part), common)
    if not is_float:
        return Distance(*[float((got != wanted).sum()) / len(got)] * 3)
    ignored = (got == wanted) | (wanted != wanted)
    error = library.where(ignored, 0.0, library.nan_to_num(abs(got - wanted), nan=math.inf, posinf=math.inf))
    error = library.where(error > smallest, error, 0.0)
    if not (largest := float(error.max())) or math.isinf(largest):
        return Distance(largest, largest, largest)
    size = library.nan_to_num(abs(wanted), nan=0.0, posinf=0.0)
    whole_size = library.nan_to_num(abs(errors.flat(whole, whole, common)[1]), nan=0.0, posinf=0.0)
    if not (scale := float(whole_size.max())):
        return Distance(largest, largest, 0.0)
    overall = float(((error / scale) ** 2).mean()) ** 0.5 / float(((whole_size / scale) ** 2).mean()) ** 0.5
    relative = library.where(size > 0, error / library.where(size > 0, size, 1.0), 0.0).clip(0, 1)
    return Distance(largest / scale, overall, float(relative.mean()))


def _copy(array: Any) -> Any:
    """An output may be a buffer that the next call writes again."""
    return array.detach().clone() if values.is_tensor(array) else array.copy()
