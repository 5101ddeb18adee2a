"""Pickles a call so that either tree can make it: by name, with its arrays and their sizes left open."""

import copy
import importlib
import importlib.util
import io
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import reduce
from types import FunctionType
from typing import Any

from runners.agent.case.inside import values
from runners.agent.case.inside.loading import seed_all
from runners.agent.case.inside.values import Missing
from runners.agent.record.sizes import LEAST_SIZE

OPERATORS = "torch.ops."
# How Python, a C function, pybind11 and torch's dispatcher say that a call does not fit the signature.
_MISFIT = re.compile(
    r"positional argument|keyword argument|keyword-only|multiple values|takes (?:exactly|at \w+) \d+ argument"
    r"|incompatible function arguments|expected at most \d+ argument\(s\)|is missing value for argument"
)
_MOST_ARRAYS = 256
_MOST_BYTES = 1 << 20
_MODULE_PARTS = ("_parameters", "_buffers", "_modules")


class Unsavable(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Name:
    """Something that a file of the tree defines. The name finds it with its decorators."""

    path: str
    module: str
    name: str


@dataclass
class Construction:
    """How an object of the tree's own class was made."""

    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    parameters: dict[str, Any]
    """All of them by name, defaults included."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """As the constructor left them."""
    seen: set[tuple[str, int]] = field(default_factory=set)


def is_module(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


class Saver(pickle.Pickler):
    def __init__(self, path_of: Callable[[str], str | None], built: Callable[[Any], Construction | None]) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file, protocol=4)
        self.arrays: list[Any] = []
        self.constructions: list[Construction] = []
        self._path_of = path_of
        self._built = built

    def saved(self, call: Any) -> bytes:
        try:
            self.dump(call)
        except Unsavable:
            raise
        except Exception as error:
            raise Unsavable(str(error)[:200]) from None
        if self._file.tell() > _MOST_BYTES:
            raise Unsavable(f"its arguments other than arrays take more than {_MOST_BYTES >> 20} MiB")
        return self._file.getvalue()

    def persistent_id(self, value: Any) -> Any:
        """Numbers in an id are written as text, or they would come back here."""
        if type(value) is int and value >= LEAST_SIZE:
            return "size", str(value)
        if values.is_array(value) and (values.is_tensor(value) or value.ndim):
            return "array", str(self._index(value))
        if isinstance(value, type | FunctionType):
            value = self._name(value) or value
        if isinstance(value, Name):
            return "name", value.path, value.module, value.name
        if construction := self._built(value):
            self.constructions.append(construction)
            return "object", type(value), construction.arguments, construction.keywords, *_state(value, construction)
        return None

    def _index(self, array: Any) -> int:
        if values.is_tensor(array) and (array.device.type not in ("cpu", "cuda") or "strided" not in str(array.layout)):
            raise Unsavable(f"it takes a {array.layout} tensor on `{array.device.type}`")
        if all(array is not known for known in self.arrays):
            self.arrays.append(array)
        if len(self.arrays) > _MOST_ARRAYS:
            raise Unsavable(f"it takes more than {_MOST_ARRAYS} arrays")
        return next(index for index, known in enumerate(self.arrays) if known is array)

    def _name(self, value: Any) -> Name | None:
        path = self._path_of(getattr(sys.modules.get(value.__module__), "__file__", None) or "")
        if "<" in value.__qualname__:
            raise Unsavable(f"it takes `{value.__qualname__}`, which cannot be imported")
        return Name(path, value.__module__, value.__qualname__) if path else None


def _state(value: Any, construction: Construction) -> tuple[dict[str, Any], dict[str, Any]]:
    """The attributes that were set after it was made, and a module's weights."""
    changed = {
        name: now
        for name, now in getattr(value, "__dict__", {}).items()
        if construction.attributes.get(name, construction) is not now and not name.endswith("_hooks")
    }
    if not is_module(value):
        return changed, {}
    return changed, {**dict(value.named_parameters(remove_duplicate=False)), **dict(value.named_buffers())}


class Loader(pickle.Unpickler):
    def __init__(self, saved: bytes, arrays: Sequence[Any], sizes: Mapping[int, int], built: dict[Any, Any]) -> None:
        """`built` keeps modules for the next load, since making their weights can take seconds."""
        super().__init__(io.BytesIO(saved))
        self._arrays = arrays
        self._sizes = sizes
        self._built = built
        self._count = 0

    def persistent_load(self, pid: Any) -> Any:
        kind, *parts = pid
        if kind == "size":
            return self._sizes.get(int(parts[0]), int(parts[0]))
        if kind == "array":
            return self._arrays[int(parts[0])]
        return locate(Name(*parts)) if kind == "name" else self._object(*parts)

    def _object(self, kind: Any, arguments: Any, keywords: Any, changed: Any, weights: Any) -> Any:
        self._count += 1
        if (made := self._built.get(self._count)) is None:
            with _same_random_numbers():
                made = call_as_saved(kind, arguments, keywords)
            given = [leaf for leaf in values.leaves([arguments, keywords]) if values.is_array(leaf) or is_module(leaf)]
            if is_module(made) and not given:
                self._built[self._count] = made
        made = _copied(made) if self._count in self._built else made
        if changed:
            vars(made).update(changed)
        for path, weight in weights.items():
            *owners, name = path.split(".")
            owner = reduce(lambda module, child: getattr(module, child, None), owners, made)
            parts = (getattr(owner, part, {}) for part in _MODULE_PARTS[:2])
            if (part := next((part for part in parts if name in part), None)) is None:
                raise Missing(f"`{kind.__name__}` has no `{path}`")
            part[name] = weight
        _follow_weights(made, weights)
        return made


def _copied(module: Any) -> Any:
    twin = copy.copy(module)
    for part in _MODULE_PARTS:
        vars(twin)[part] = dict(vars(module)[part])
    twin._modules.update({name: _copied(child) for name, child in module._modules.items() if child is not None})
    return twin


def _follow_weights(module: Any, weights: Mapping[str, Any]) -> None:
    """A buffer that only this tree has goes where `.to()` would have taken it."""
    if like := next((weight.device for weight in weights.values() if values.is_tensor(weight)), None):
        for child in module.modules():
            for name, buffer in child._buffers.items():
                if buffer is not None and all(buffer is not weight for weight in weights.values()):
                    child._buffers[name] = buffer.to(like)


@contextmanager
def _same_random_numbers() -> Iterator[None]:
    """What a constructor draws must be the same in every process, and must not shift what the call draws."""
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    state = numpy and numpy.random.get_state()
    with torch.random.fork_rng([0] if torch.cuda.is_initialized() else []) if torch else nullcontext():
        seed_all(0)
        yield
    if numpy:
        numpy.random.set_state(state)


def call_as_saved(function: Any, arguments: Any, keywords: Any) -> Any:
    try:
        return function(*arguments, **keywords)
    except (TypeError, RuntimeError) as error:
        if _MISFIT.search(str(error)):
            raise Missing(str(error).partition("\n")[0]) from None
        raise


def locate(name: Name) -> Any:
    try:
        module, parts = _module(name), name.name.split(".")
        if name.name.startswith(OPERATORS):  # which loading the module has registered
            module, parts = importlib.import_module("torch"), parts[1:]
        return reduce(getattr, parts, module)
    except AttributeError as error:
        if error.name not in name.name.split(".") and "_OpNamespace" not in str(error):
            raise
        raise Missing(f"{name.path} has no `{name.name}`") from None


def _module(name: Name) -> Any:
    """A script's own folder, or one that a test added, may not be on the path."""
    key = f"kernelgate_{name.path}" if name.module == "__main__" else name.module
    if key in sys.modules:
        return sys.modules[key]
    if not os.path.exists(name.path):
        stem = name.path.removesuffix("/__init__.py").removesuffix(".py")
        if not (os.path.exists(f"{stem}.py") or os.path.exists(f"{stem}/__init__.py")):
            raise Missing(f"there is no {name.path}")
    parts = re.sub(r"(?:/__init__)?(?:\.py|(?:\.[\w-]+)?\.so)$", "", name.path).split("/")
    depth = len(name.module.split("."))
    if (root := os.path.abspath(os.path.join(".", *parts[:-depth]))) not in sys.path:
        sys.path.insert(0, root)
    if parts[-depth:] == name.module.split("."):
        return importlib.import_module(name.module)
    spec = importlib.util.spec_from_file_location(key, os.path.abspath(name.path))
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules[key] = module
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[key]
        raise
    return module
