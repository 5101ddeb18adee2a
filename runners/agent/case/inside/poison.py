"""Makes the arrays that NumPy and torch leave unwritten recognisable."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from runners.agent.case.inside import values

POISON = 0xFF  # NaN in every float format
_EMPTY = ("empty", "empty_like", "empty_strided", "new_empty")


@contextmanager
def filling_empty(byte: int = POISON) -> Iterator[None]:
    owners = [module for name in ("numpy", "torch") if (module := sys.modules.get(name))]
    owners += [owner.Tensor for owner in owners if hasattr(owner, "Tensor")]
    real = {(owner, name): getattr(owner, name) for owner in owners for name in _EMPTY if hasattr(owner, name)}
    for place, function in real.items():
        setattr(*place, _filling(function, byte))
    try:
        yield
    finally:
        for place, function in real.items():
            setattr(*place, function)


def _filling(empty: Callable[..., Any], byte: int) -> Callable[..., Any]:
    def filled(*arguments: Any, **keywords: Any) -> Any:
        array = empty(*arguments, **keywords)
        if not values.is_tensor(array):
            if values.is_array(array) and array.nbytes:
                ctypes.memset(array.ctypes.data, byte, array.nbytes)
        elif not sys.modules["torch"].compiler.is_compiling() and array.device.type != "meta":
            array.untyped_storage().fill_(byte)
        return array

    return filled
