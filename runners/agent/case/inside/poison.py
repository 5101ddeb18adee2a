"""Shows what a call leaves unwritten in the arrays that NumPy and torch make for it, and what it writes past them."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from runners.agent.case.inside import values

POISON = 0xFF  # NaN in every float format
_EMPTY = ("empty", "empty_like", "empty_strided", "new_empty")
_ZEROS = ("zeros", "zeros_like", "new_zeros")
BAND = 1 << 16
_MOST_BANDED = 256 << 20  # a banded array is kept until the call ends


def filling_empty(byte: int = POISON) -> AbstractContextManager[None]:
    def filled(array: Any) -> Any:
        if values.is_tensor(array):
            array.untyped_storage().fill_(byte)
        else:
            ctypes.memset(array.ctypes.data, byte, array.nbytes)
        return array

    return _intercepting(_EMPTY, filled)


def overrun_by(call: Callable[[Any], object], data: Any) -> str:
    """Names an array that the call makes and writes past, if any. A store that lost its mask can leave every output
    right, and spoil whatever lies next in memory."""
    bands: dict[int, tuple[str, Callable[[], bool]]] = {}
    room = _MOST_BANDED

    def banded(array: Any) -> Any:
        nonlocal room
        bands.pop(id(array), None)  # one that is resized may have grown into its band
        if array.nbytes + BAND > room:
            return array
        room -= array.nbytes + BAND
        caller = sys._getframe(2)
        place = f"{os.path.relpath(caller.f_code.co_filename)}:{caller.f_lineno}"
        array, is_written = _banded_tensor(array) if values.is_tensor(array) else _banded_ndarray(array)
        bands[id(array)] = f"the array of shape {tuple(array.shape)} that `{place}` makes", is_written
        return array

    with _intercepting((*_EMPTY, *_ZEROS, "resize_", "resize_as_"), banded):
        call(data)
    return next((name for name, is_written in bands.values() if is_written()), "")


def _banded_tensor(array: Any) -> tuple[Any, Callable[[], bool]]:
    storage, shape = array.untyped_storage(), array.shape
    end = storage.nbytes()

    def band() -> Any:
        return array.new_tensor([], dtype=sys.modules["torch"].uint8).set_(storage)[end:]

    storage.resize_(end + BAND)
    band().fill_(POISON)
    # A tensor may grow into its storage, as when it is an `out=` of another shape.
    return array, lambda: array.shape == shape and bool((band() != POISON).any())


def _banded_ndarray(array: Any) -> tuple[Any, Callable[[], bool]]:
    numpy, end = sys.modules["numpy"], array.nbytes
    memory = numpy.frombuffer(bytearray([POISON]) * (end + BAND), "uint8")
    moved = numpy.ndarray(array.shape, array.dtype, memory, strides=array.strides)
    moved[...] = array
    return moved, lambda: bool((moved.base[end:] != POISON).any())


@contextmanager
def _intercepting(names: tuple[str, ...], change: Callable[[Any], Any]) -> Iterator[None]:
    """What the libraries' functions of those names make goes through `change`, if it has memory of its own."""

    def intercepted(make: Callable[..., Any]) -> Callable[..., Any]:
        def made(*arguments: Any, **keywords: Any) -> Any:
            array = make(*arguments, **keywords)
            return change(array) if _has_memory(array) else array

        return made

    owners = [module for name in ("numpy", "torch") if (module := sys.modules.get(name))]
    owners += [owner.Tensor for owner in owners if hasattr(owner, "Tensor")]
    real = {(owner, name): getattr(owner, name) for owner in owners for name in names if hasattr(owner, name)}
    for place, function in real.items():
        setattr(*place, intercepted(function))
    try:
        yield
    finally:
        for place, function in real.items():
            setattr(*place, function)


def _has_memory(array: Any) -> bool:
    if not values.is_tensor(array):
        return values.is_array(array) and array.nbytes > 0 and not array.dtype.hasobject
    torch = sys.modules["torch"]
    return not (torch.compiler.is_compiling() or array.is_meta) and array.layout == torch.strided and array.numel() > 0
