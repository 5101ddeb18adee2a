"""Applies a variation to a call's data."""

import importlib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from runners.agent.case.inside import values
from runners.agent.case.variations import BROADCAST, BROADCAST_UPSTREAM, KEY, VARIATIONS, Variation

_FLOATS = ("float16", "bfloat16", "float32", "float64")


def variation_of(shape: Mapping[str, Any]) -> Variation | None:
    return VARIATIONS[shape[KEY]] if KEY in shape else None


def chosen(arrays: Sequence[Any], variation: Variation, is_free: Callable[[Any], bool], laid_out: bool) -> list[Any]:
    """The large floating-point arrays. Values vary only where they are free: a probability must stay one."""
    floats = [a for a in arrays if values.dtype_of(a) in _FLOATS and a.ndim >= variation.least_dims]
    floats = [a for a in floats if variation.upstream or not _is_buffer(a)]
    floats = [a for a in floats if type(a).__name__ != "Parameter"] or floats
    largest = max((math.prod(array.shape) for array in floats), default=0)
    found = [array for array in floats if variation.of == "size" or math.prod(array.shape) > largest // 4]
    if variation.of == "values":
        found = [array for array in found if variation.upstream or is_free(array)]
    elif not variation.upstream:
        found = [array for array in found if _is_contiguous(array) and math.prod(array.shape)]
    if not found and variation.of != "size" and not laid_out:  # the reference speaks for all
        raise values.Unfit(f"it has no array to give {variation.name}")
    return found


def varied(array: Any, variation: Variation, laid_out: bool) -> Any:
    """The reference gets the same values in the plain layout."""
    if variation.of != "values" and not laid_out and variation not in (BROADCAST, BROADCAST_UPSTREAM):
        return array
    is_tensor = values.is_tensor(array)
    library = importlib.import_module("torch" if is_tensor else "numpy")
    result = eval(variation.code, {"xp": library, "x": array.detach() if is_tensor else array})
    if not is_tensor:
        return library.asarray(result if laid_out else result.copy(), array.dtype)
    return values.like(array, result if laid_out else result.contiguous())


def replaced(data: Any, change: Callable[[Any], Any]) -> Any:
    """`data` with `change` applied to each array in it."""
    if values.is_array(data):
        return change(data)
    if isinstance(data, dict):
        return type(data)({key: replaced(value, change) for key, value in data.items()})
    if isinstance(data, tuple | list):
        parts = [replaced(part, change) for part in data]
        return type(data)(*parts) if hasattr(data, "_fields") else type(data)(parts)
    return data


def has_both_signs(array: Any) -> bool:
    return bool((array < 0).any() and (array > 0).any())


def _is_buffer(array: Any) -> bool:
    """One value throughout marks an output buffer or a workspace, which callers allocate in the plain layout."""
    return bool((array == array.reshape(-1)[:1]).all() or (array != array).all()) if math.prod(array.shape) else False


def _is_contiguous(array: Any) -> bool:
    return bool(array.is_contiguous() if values.is_tensor(array) else array.flags.c_contiguous)
