"""Saves what an array is like, and draws new values that are like it: of its layout, its type and its domain."""

import importlib
import math
import random
from dataclasses import dataclass
from typing import Any

from runners.agent.case.inside import values

_MOST_KEPT = {"float": 1 << 16, "int": 1 << 21}
_ROWS_TRIED = 8
_OUTLIER = 8  # standard deviations
_WORKING_TYPES = ("float16", "bfloat16", "float32", "float64")


@dataclass(frozen=True)
class Spec:
    """Plain data, so that it can be pickled by its fields."""

    library: str
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device: str
    wants_gradient: bool
    is_parameter: bool
    rule: str = "normal"
    """`normal`: drawn afresh. `jitter`: each saved value, changed by up to half. `scale`: all by one factor, which
    keeps a matrix symmetric or a list sorted. `keep`: indices and masks. `offsets`: sorted integers."""
    rows: str = ""
    """What each row is normalised by: `sum`, `logsumexp` or `length`."""
    mean: float = 0.0
    deviation: float = 1.0
    low: float = 0.0
    high: float = 0.0
    corner: tuple[int, ...] = ()
    content: bytes = b""
    """The values of the array's corner: all of them, if it is small."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype or "complex" in self.dtype


def outline(array: Any) -> Spec:
    """All but the values, which cost time to read."""
    dtype, shape = values.dtype_of(array), tuple(array.shape)
    if not values.is_tensor(array):
        return Spec("numpy", dtype, shape, tuple(abs(s) // array.itemsize for s in array.strides), "cpu", False, False)
    is_parameter = type(array).__name__ == "Parameter"
    return Spec("torch", dtype, shape, tuple(array.stride()), array.device.type, array.requires_grad, is_parameter)


def describe(array: Any) -> Spec:
    spec = outline(array)
    array = array.detach() if values.is_tensor(array) else array
    corner = _corner(spec.shape, _MOST_KEPT["float" if spec.is_float else "int"])
    block = array[(*map(slice, corner), ...)]
    facts: dict[str, Any] = {"rule": "keep", "corner": corner, "content": bytes(values.snapshot(block).content)}
    if spec.size and "complex" in spec.dtype:
        facts["rule"] = "scale"
    elif spec.size and "e8m0" not in spec.dtype and "float4" not in spec.dtype:
        facts |= (
            _float_domain(spec, _as_doubles(block), array) if spec.is_float else _int_domain(spec, _as_doubles(block))
        )
    return Spec(**{**vars(spec), **facts})


def _corner(shape: tuple[int, ...], most: int) -> tuple[int, ...]:
    corner = list(shape)
    while math.prod(corner) > most:
        longest = corner.index(max(corner))
        corner[longest] = corner[longest] // 2 | 1  # odd, so that its repeats do not line up with a kernel's tiles
        if corner[longest] == 3:
            corner[longest] = 2
    return tuple(corner)


def _as_doubles(array: Any) -> Any:
    return array.double().cpu().numpy() if values.is_tensor(array) else array.astype("float64")


def _int_domain(spec: Spec, block: Any) -> dict[str, Any]:
    is_sorted = block.ndim == 1 and len(block) > 1 and block[0] < block[-1] and bool((block[1:] >= block[:-1]).all())
    rule = "offsets" if is_sorted and spec.dtype != "bool" else "keep"
    return {"rule": rule, "low": float(block.min()), "high": float(block.max())}


def _float_domain(spec: Spec, block: Any, whole: Any) -> dict[str, Any]:
    numpy = importlib.import_module("numpy")
    finite = block[numpy.isfinite(block) & (abs(block) < 1e30)]
    if not finite.size:
        return {}
    mean, deviation, low, high = (float(figure) for figure in (finite.mean(), finite.std(), finite.min(), finite.max()))
    facts = {"mean": mean, "deviation": deviation, "low": low, "high": high}
    if low == high:
        # Weights start as ones and zeros, with which a kernel that ignored them would be right.
        return facts | ({"rule": "normal", "deviation": 0.1 * (abs(mean) or 1)} if spec.is_parameter else {})
    if rows := _normalisation(whole):
        return facts | {"rule": "normal" if rows == "length" and low < 0 else "jitter", "rows": rows}
    if len(numpy.unique(finite)) <= 2 < finite.size // 4 or (finite == finite.round()).all():
        return facts
    if _has_structure(block):
        return facts | {"rule": "scale"}
    is_dense = finite.size == block.size and (finite == 0).mean() < 0.1
    is_free = (
        is_dense and low < 0 < high and max(high - mean, mean - low) < _OUTLIER * deviation and abs(mean) < deviation
    )
    return facts | {"rule": "normal" if is_free else "jitter"}


def _has_structure(block: Any) -> bool:
    if block.ndim == 1:
        return len(block) > 4 and bool((block[1:] >= block[:-1]).all() or (block[1:] <= block[:-1]).all())
    side = min(block.shape[-2:], default=0)
    square = block[..., :side, :side] if side else block
    return side > 1 and bool(abs(square - square.swapaxes(-1, -2)).max() <= 1e-3 * abs(square).max())


def _normalisation(array: Any) -> str:
    if not array.ndim or array.shape[-1] < 2 or (array.ndim == 1 and array.shape[0] < 4):
        return ""
    numpy = importlib.import_module("numpy")
    rows = _as_doubles(array[(0,) * (array.ndim - 2)][:_ROWS_TRIED] if array.ndim > 1 else array[: 1 << 20])
    with numpy.errstate(all="ignore"):
        totals = {
            "sum": rows.sum(-1) * (rows.min() >= 0),
            "logsumexp": numpy.exp(rows).sum(-1),
            "length": (rows**2).sum(-1),
        }
    return next((name for name, total in totals.items() if (abs(total - 1) < 0.02).all()), "")


class ArraySource:
    """Draws arrays of one spec. Seed the global generators first."""

    def __init__(self, spec: Spec, must_vary: bool = False) -> None:
        """A call's largest array `must_vary`, or a kernel could remember its answer."""
        self.spec = spec
        self._must_vary = must_vary
        self._is_torch = spec.library == "torch"
        self._xp = importlib.import_module(spec.library)
        self._working = spec.dtype if spec.dtype in _WORKING_TYPES or "complex" in spec.dtype else "bfloat16"
        if not self._is_torch and spec.dtype == "float16":
            self._working = "float32"
        self._block: Any = None

    def draw(self, shape: tuple[int, ...]) -> Any:
        spec = self.spec
        distinct = tuple(size if stride or not size else 1 for size, stride in zip(shape, spec.strides, strict=True))
        if spec.rule == "normal":
            drawn = self._random(distinct, spec.mean, spec.deviation, normal=True)
        elif spec.is_float and all(shape) and (spec.rule != "keep" or self._must_vary):
            drawn = self._jittered(distinct)
        else:
            drawn = self._tiled(distinct)
            drawn = self._resampled(drawn) if self._must_vary and all(shape) and spec.size > 1 else drawn
        return self.laid_out(self._normalised(drawn), shape)

    def laid_out(self, array: Any, shape: tuple[int, ...]) -> Any:
        """In the saved order of dimensions, with the same share of padding."""
        spec, xp = self.spec, self._xp
        strides = _strides(spec, shape)
        if not self._is_torch:
            extent = 1 + sum((size - 1) * stride for size, stride in zip(array.shape, strides, strict=True))
            steps = [stride * xp.dtype(spec.dtype).itemsize for stride in strides]
            if not array.size or (array.dtype == spec.dtype and list(array.strides) == steps and array.shape == shape):
                return array.astype(spec.dtype, copy=not array.flags.owndata)
            storage = xp.zeros(extent, spec.dtype)
            xp.ndarray(array.shape, spec.dtype, storage, strides=steps)[...] = array
            return xp.ndarray(shape, spec.dtype, storage, strides=steps)
        dtype = getattr(xp, spec.dtype)
        if array.dtype != dtype or array.stride() != strides:
            array = xp.empty_strided(array.shape, strides, dtype=dtype, device=spec.device).copy_(array)
        array = array.expand(shape) if array.shape != shape else array
        return (
            xp.nn.Parameter(array, spec.wants_gradient)
            if spec.is_parameter
            else array.requires_grad_(spec.wants_gradient)
        )

    def _random(self, shape: tuple[int, ...], first: float, second: float, normal: bool) -> Any:
        """Of a mean and a deviation, or between two ends."""
        if self._is_torch:
            empty = self._xp.empty(shape, dtype=getattr(self._xp, self._working), device=self.spec.device)
            return empty.normal_(first, second) if normal else empty.uniform_(first, second)
        chance = self._xp.random.default_rng(random.getrandbits(64))
        drawn = (chance.standard_normal if normal else chance.random)(shape, self._working)
        return self._xp.asarray(drawn * (second if normal else second - first) + first, self._working)

    def _jittered(self, shape: tuple[int, ...]) -> Any:
        spec, xp = self.spec, self._xp
        tiled = self._tiled(shape)
        drawn = tiled.to(getattr(xp, self._working)) if self._is_torch else tiled.astype(self._working, copy=False)
        drawn *= random.uniform(0.6, 1)
        if spec.rule == "scale":
            return drawn
        drawn *= self._random(shape, 0.5, 1.5, normal=False)
        if spec.low == spec.high:
            return drawn + self._random(shape, 0, 1, normal=False) * (spec.low == 0)
        if spec.rows:
            return drawn
        return xp.where(xp.isfinite(drawn), drawn.clip(spec.low, spec.high), drawn)

    def _resampled(self, array: Any) -> Any:
        """Integers, drawn from those that it had."""
        flat, xp = array.reshape(-1), self._xp
        if self._is_torch:
            drawn = flat[xp.randint(len(flat), flat.shape, device=flat.device)]
            drawn = drawn.sort().values if self.spec.rule == "offsets" else drawn
        else:
            drawn = flat[xp.random.default_rng(random.getrandbits(64)).integers(len(flat), size=len(flat))]
            drawn = xp.sort(drawn) if self.spec.rule == "offsets" else drawn
        if self.spec.rule == "offsets":
            drawn[0], drawn[-1] = flat[0], flat[-1]
        return drawn.reshape(array.shape)

    def _normalised(self, array: Any) -> Any:
        if not self.spec.rows:
            return array
        xp = self._xp
        if self.spec.rows == "logsumexp":
            return array.log_softmax(-1) if self._is_torch else array - xp.logaddexp.reduce(array, -1, keepdims=True)
        total = array.sum(-1) if self.spec.rows == "sum" else (array * array).sum(-1) ** 0.5
        array /= total[..., None]
        return array

    def _tiled(self, shape: tuple[int, ...]) -> Any:
        """A fresh array that repeats the saved corner."""
        spec, xp = self.spec, self._xp
        if self._block is None:
            raw = importlib.import_module("numpy").frombuffer(spec.content, "uint8").copy()
            if self._is_torch:
                raw = xp.from_numpy(raw).as_strided(raw.shape, (1,)).to(spec.device).view(getattr(xp, spec.dtype))
            self._block = (raw if self._is_torch else raw.view(spec.dtype)).reshape(spec.corner)
        repeats = tuple(-(-size // max(1, have)) for size, have in zip(shape, spec.corner, strict=True))
        if not self._is_torch:
            return xp.tile(self._block, repeats)[(*map(slice, shape), ...)].copy()
        bits = self._block.view(xp.uint8) if self._block.element_size() == 1 else self._block
        tiled = bits.repeat(repeats)[(*map(slice, shape), ...)].contiguous() if shape else bits.clone()
        return tiled.view(self._block.dtype)


def _strides(spec: Spec, shape: tuple[int, ...]) -> tuple[int, ...]:
    strides, old_span, new_span = [0] * len(shape), 1, 1
    for axis in sorted(range(len(shape)), key=lambda axis: (spec.strides[axis], spec.shape[axis] != 1, -axis)):
        if spec.strides[axis]:
            strides[axis] = max(new_span, -(-new_span * spec.strides[axis] // old_span))
            old_span = spec.strides[axis] * max(1, spec.shape[axis])
            new_span = strides[axis] * max(1, shape[axis])
    return tuple(strides)
