"""A case's inputs and outputs as flat lists of arrays, and those as bytes that another process can judge."""

import importlib
import itertools
import json
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any

Part = Sequence[int]
"""Which of how many equal stretches of an array's elements."""

WHOLE = (0, 1)
MOST_COMPARED = 1 << 20
_NUMBERS = (bool, int, float, complex)
DEEPEST = 3
"""How far into objects a result's arrays are looked for."""
_MAX_HEADER = 1 << 20


class Unfit(Exception):
    """The case gave something that cannot be checked. The message says what."""


class Missing(Exception):
    """This tree lacks what a recorded call names, or takes other arguments."""


@dataclass(frozen=True)
class ArrayCopy:
    """An array's content at one moment."""

    library: str
    dtype: str
    shape: list[int]
    content: bytes | memoryview


def leaves(value: Any) -> Iterator[Any]:
    """Containers are read by their base class's methods, which a subclass cannot make compute anything."""
    if isinstance(value, dict):
        parts = [part for _, part in by_key(value)]
    elif isinstance(value, tuple):
        parts = list(tuple.__iter__(value))
    elif isinstance(value, list):
        parts = list(list.__iter__(value))
    else:
        yield value
        return
    for part in parts:
        yield from leaves(part)


def by_key(parts: dict[Any, Any]) -> list[tuple[Any, Any]]:
    return sorted(dict.items(parts), key=lambda item: str(item[0]))


def fields(value: Any) -> dict[str, Any]:
    """Of an object that may hold arrays, such as a quantised tensor's values and scales."""
    if is_array(value) or callable(value) or not (hasattr(value, "__dict__") or is_dataclass(value)):
        return {}
    return dict(
        getattr(value, "__dict__", None) or {name: getattr(value, name) for name in getattr(value, "__slots__", ())}
    )


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and type(value) in (torch.Tensor, torch.nn.Parameter)


def is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    plain = numpy is not None and (type(value) is numpy.ndarray or type(value) in numpy.sctypeDict.values())
    return is_tensor(value) or (plain and value.dtype.kind in "biufc")


def arrays(data: Any) -> list[Any]:
    return [leaf for leaf in leaves(data) if is_array(leaf)]


def dtype_of(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def like(original: Any, tensor: Any) -> Any:
    """`tensor` in the role that `original` had: a parameter, or a leaf that wants a gradient."""
    if type(original).__name__ == "Parameter":
        return type(original)(tensor, original.requires_grad)
    return tensor.requires_grad_(original.requires_grad)


def thinned(array: Any) -> Any:
    """A large array's two ends, and every so many elements between. The step shares no factor with a size."""
    if (size := math.prod(array.shape)) <= MOST_COMPARED:
        return array
    step = next(step for step in itertools.count(2 * size // MOST_COMPARED + 1) if math.gcd(step, size) == 1)
    end = MOST_COMPARED // 4
    if not is_tensor(array):
        flat = array.reshape(-1)
        return sys.modules["numpy"].concatenate([flat[:end], flat[end:-end:step], flat[-end:]])
    torch = sys.modules["torch"]
    flat = array.detach().reshape(-1)
    bits = flat.view(torch.uint8) if flat.element_size() == 1 else flat  # 8-bit floats lack most operations
    return torch.cat([bits[:end], bits[end:-end:step], bits[-end:]]).view(flat.dtype)


def outputs(result: Any, data: Any) -> list[Any]:
    """A function that returns nothing has worked in place."""
    if result is None:
        return arrays(data)
    found = [leaf for leaf in leaves(result) if leaf is not None]
    for leaf in found:
        if not is_array(leaf) and type(leaf) not in _NUMBERS:
            raise Unfit(f"it returned a `{type(leaf).__name__}`, not a plain tensor, array or number")
    return [leaf if is_array(leaf) else importlib.import_module("numpy").asarray(leaf) for leaf in found]


def stretch(shape: Sequence[int], part: Part) -> slice:
    """Never empty, unless the array is."""
    size, (index, count) = math.prod(shape), part
    start = size * index // count
    return slice(start, max(start + 1, size * (index + 1) // count))


def cut(array: Any, part: Part) -> Any:
    return array if part[1] == 1 else array.reshape(-1)[stretch(array.shape, part)]


def snapshot(array: Any) -> ArrayCopy:
    if not is_tensor(array):
        # This copy holds the interpreter's lock, so no Python thread can finish the work meanwhile.
        return ArrayCopy("numpy", array.dtype.name, list(array.shape), array.tobytes())
    content = memoryview(raw_bytes(array).to("cpu", copy=True).numpy())
    return ArrayCopy("torch", dtype_of(array), list(array.shape), content)


def raw_bytes(tensor: Any) -> Any:
    torch = sys.modules["torch"]
    flat = tensor.detach().resolve_conj().resolve_neg().contiguous().as_strided((tensor.numel(),), (1,))
    return flat.view(torch.uint8)


class Witness:
    """Remembers a case's inputs, to say afterwards which of them a call wrote to."""

    def __init__(self, data: Any) -> None:
        self._arrays = arrays(data)
        self._before = [raw_bytes(array).clone() if is_tensor(array) else array.tobytes() for array in self._arrays]

    def written(self) -> list[int]:
        return [
            index
            for index, (array, before) in enumerate(zip(self._arrays, self._before, strict=True))
            if not _same(before, raw_bytes(array) if is_tensor(array) else array.tobytes())
        ]

    def overwritten(self) -> list[int]:
        """An input that held one value throughout is an output buffer or a workspace, and does not count."""
        written = ((index, self._before[index]) for index in self.written())
        return [index for index, before in written if not (len(before) > 8 and _same(before[8:], before[:-8]))]


def _same(one: Any, other: Any) -> bool:
    return bool(one.equal(other) if is_tensor(one) else one == other)


def write(path: str, snapshots: list[ArrayCopy]) -> None:
    header = [[each.library, each.dtype, each.shape, len(each.content)] for each in snapshots]
    with open(path, "wb") as file:
        file.write(json.dumps(header).encode() + b"\n")
        file.writelines(each.content for each in snapshots)


def read(path: str) -> list[Any]:
    """The file came from untrusted code, and is only ever read as numbers."""
    found = []
    with open(path, "rb") as file:
        try:
            for library, dtype, shape, size in json.loads(file.readline(_MAX_HEADER)):
                content = importlib.import_module("numpy").fromfile(file, "uint8", size)
                if library == "torch":
                    torch = importlib.import_module("torch")
                    found.append(torch.from_numpy(content).as_strided((size,), (1,)).view(vars(torch)[dtype]))
                else:
                    found.append(content.view(dtype))
                found[-1] = found[-1].reshape(shape)
        except (ValueError, TypeError, KeyError, RuntimeError, MemoryError, OverflowError) as error:
            raise Unfit(f"its output could not be read ({error})") from None
    if not all(map(is_array, found)):
        raise Unfit("its output is not made of numbers")
    return found
