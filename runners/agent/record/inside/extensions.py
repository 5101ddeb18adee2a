"""Calls that a test makes straight into a compiled extension: of its module's functions, and of its `torch.ops`.

They have no frame in the tree, so each is seen in the frame that passes it on, and named by what loads its library.
"""

import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.machinery import ExtensionFileLoader
from types import FrameType, ModuleType
from typing import Any

from runners.agent.case.inside import compiled, values
from runners.agent.record.inside import frames
from runners.agent.record.inside.frames import Invocation
from runners.agent.record.inside.saving import OPERATORS, Name

_MOST_STEPS_BACK = 6
_SEEN = "kernelgate"
_FUNCTION_TYPES = ("builtin_function_or_method", "nb_func", "cython_function_or_method")


@dataclass
class _Load:
    library: str
    importers: list[dict[str, Any]]
    """The globals of the tree's modules that were running, innermost first."""
    is_compiled_at_import: bool
    modules: list[ModuleType] = field(default_factory=list)


class _Function:
    """Stands in for a function of an extension module."""

    def __init__(self, real: Any, name: str, load: _Load) -> None:
        self.__wrapped__, self._name, self._load = real, name, load

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> Any:
        return self.__wrapped__.__reduce__()


class Extensions:
    def __init__(self, path_of: Callable[[str], str | None]) -> None:
        """From now on, for as long as the process lives: a test file loads them before any of it is traced."""
        self._path_of = path_of
        self._loads: list[_Load] = []
        self._operators: dict[str, _Load] = {}
        self._watching = ExitStack()
        self._watching.enter_context(compiled.on_loads(self._loading))
        execute = ExtensionFileLoader.exec_module

        def exec_module(loader: Any, module: ModuleType) -> None:
            execute(loader, module)
            for load in (load for load in self._loads if module in load.modules):
                for name, value in list(vars(module).items()):
                    if type(value).__name__ in _FUNCTION_TYPES:
                        setattr(module, name, _Function(value, name, load))

        ExtensionFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]

    def library_called(self, frame: FrameType) -> str | None:
        return found[0].library if self._loads and (found := self._callee(frame)) else None

    def call_in(self, frame: FrameType) -> Invocation | None:
        if not (found := self._callee(frame)) or not (target := self._target(*found)):
            return None
        arguments, keywords = tuple(frame.f_locals["args"]), dict(frame.f_locals["kwargs"])
        named = {f"arg{at}": value for at, value in enumerate(arguments)} | keywords
        return Invocation(found[1].removeprefix(OPERATORS), target, "", arguments, keywords, named)

    def follow_backward(self, result: Any, begin: Callable[..., None], end: Callable[..., None]) -> None:
        """Calls those round the backward pass of each C++ autograd function that led to the result."""
        nodes = [leaf.grad_fn for leaf in values.leaves(result) if values.is_tensor(leaf)] if self._loads else []
        for _ in range(_MOST_STEPS_BACK):
            # One that an earlier call made is that call's.
            nodes = [node for node in dict.fromkeys(nodes) if node and _SEEN not in node.metadata]
            for node in nodes:
                node.metadata[_SEEN] = True
                if "CppNode" in node.name():
                    node.register_prehook(begin)
                    node.register_hook(end)
            nodes = [earlier for node in nodes for earlier, _ in node.next_functions]

    def _callee(self, frame: FrameType) -> tuple[_Load, str] | None:
        if frame.f_code is _Function.__call__.__code__:
            return frame.f_locals["self"]._load, frame.f_locals["self"]._name
        if frame.f_code.co_name != "__call__" or frame.f_globals.get("__name__") != "torch._ops":
            return None
        operator = vars(frame.f_locals[frame.f_code.co_varnames[0]])
        name = operator.get("_qualified_op_name") or operator.get("_name", "")
        # Under a dispatch mode, as in `opcheck`, it is no call that a user would make.
        if (
            not (load := self._operators.get(name.partition(".")[0]))
            or sys.modules["torch"]._C._len_torch_dispatch_stack()
        ):
            return None
        return load, OPERATORS + name.replace("::", ".")

    def _target(self, load: _Load, name: str) -> Name | None:
        library = os.path.relpath(os.path.realpath(load.library), os.path.realpath("."))
        if load.modules and not load.is_compiled_at_import and not library.startswith(".."):
            return Name(library, load.modules[0].__spec__.name, name)  # type: ignore[union-attr]
        for scope in load.importers:
            path, module = self._path_of(scope["__file__"]) or "", scope["__name__"]
            if name.startswith(OPERATORS):
                return Name(path, module, name)
            if holder := next((key for key, value in scope.items() if value is load.modules[0]), None):
                return Name(path, module, f"{holder}.{name}")
        return None

    @contextmanager
    def _loading(self, library: str) -> Iterator[list[Any]]:
        callers = list(frames.callers(sys._getframe()))
        importers = [
            each.f_globals
            for each in callers
            if not each.f_code.co_flags & inspect.CO_OPTIMIZED and self._path_of(each.f_globals.get("__file__") or "")
        ]
        load = _Load(library, importers, any("cpp_extension" in each.f_code.co_filename for each in callers))
        before = _operators()
        yield load.modules
        self._loads.append(load)
        self._operators |= dict.fromkeys(_operators() - before, load)


def _operators() -> set[str]:
    core = getattr(sys.modules.get("torch"), "_C", None)
    return {name.partition(".")[0] for name in core._dispatch_get_all_op_names()} if core else set()
