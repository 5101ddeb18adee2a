"""Sees which lines of the tree run: Python's by tracing, and a kernel's or an extension's by its compiled code."""

import builtins
import inspect
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

from runners.agent.case.inside import autotuning, compiled

Watched = Sequence[Mapping[str, Any]]
"""For each changed function: its `id`, its `path`, its `lines` and the `branches` that hold its edits."""
Reached = dict[str, bool]
"""The functions that ran, each with whether its edits did."""

_LOCATION = re.compile(r'"([^"\n]+\.py)":(\d+):\d+')


class Tracer:
    def __init__(self, watched: Watched) -> None:
        self.seen: set[tuple[str, int]] = set()
        self.saw_atomics = False
        self.watched_paths = {function["path"] for function in watched}
        self._watched = watched
        self._tree = os.path.realpath(os.getcwd()) + os.sep
        self._paths: dict[str, str | None] = {}
        self._kernels: dict[int, tuple[Any, set[tuple[str, int]], bool]] = {}
        self._hooked: Any = None
        spans = [
            (each["path"], *span) for each in watched if not each["path"].endswith(".py") for span in each["lines"]
        ]
        self._compiled = compiled.CompiledReach(spans) if spans else None

    def reached(self, seen: set[tuple[str, int]] | None = None) -> Reached:
        self._collect()
        lines = self.seen if seen is None else seen

        def ran(path: str, spans: Sequence[Sequence[int]]) -> bool:
            return any(place == path and first <= line <= last for place, line in lines for first, last in spans)

        return {
            each["id"]: not each["branches"] or ran(each["path"], each["branches"])
            for each in self._watched
            if ran(each["path"], each["lines"])
        }

    def path_of(self, filename: str) -> str | None:
        """Within the tree, if it is there."""
        if filename not in self._paths:
            path = os.path.realpath(filename)
            inside = path.startswith(self._tree) and path.endswith(".py")
            self._paths[filename] = path.removeprefix(self._tree) if inside else None
        return self._paths[filename]

    def called_extension(self, frame: FrameType) -> str | None:
        """If the frame stands for a call straight into one of the tree's extensions, that library's path."""

    def entered(self, frame: FrameType, path: str) -> None:
        """A function of the tree begins."""

    def left(self, frame: FrameType, value: Any) -> None:
        """It ends, or raises."""

    def imported(self) -> None:
        """A library may just have been loaded."""
        if not self._hooked and autotuning.install():
            self._hook_launches(sys.modules["triton"].JITFunction)

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Imports and Triton's compiler run untraced, since they would take twice as long."""
        real_import = builtins.__import__

        def quick_import(name: str, *arguments: Any, **keywords: Any) -> Any:
            if name in sys.modules or not name:
                return real_import(name, *arguments, **keywords)
            with _untraced():
                module = real_import(name, *arguments, **keywords)
                self.imported()
            if "torch" in sys.modules and not unthreaded and hasattr(sys.modules["torch"], "compile"):
                unthread()
            return module

        def unthread() -> None:
            # A GPU's backward pass would run in a thread that Python did not start.
            unthreaded.append(stack.enter_context(sys.modules["torch"].autograd.set_multithreading_enabled(False)))

        unthreaded: list[None] = []
        with ExitStack() as stack:
            self.imported()
            if "torch" in sys.modules:
                unthread()
            if self._compiled:
                stack.callback(self._compiled.stop)
                stack.callback(self._collect)
                stack.enter_context(compiled.on_loads(self._loading))
                self._compiled.look()
            builtins.__import__ = quick_import
            threading.settrace(self._call)
            sys.settrace(self._call)
            try:
                yield
            finally:
                sys.settrace(None)
                threading.settrace(None)  # type: ignore[arg-type, unused-ignore]
                builtins.__import__ = real_import
                if self._hooked:
                    sys.modules["triton"].JITFunction.run, self._hooked = self._hooked, None

    def _call(self, frame: FrameType, event: str, argument: Any) -> Callable[..., Any] | None:
        code = frame.f_code
        # The lines of a module or a class only define its functions.
        if not (path := self.path_of(code.co_filename) or self.called_extension(frame)):
            return None
        if not code.co_flags & inspect.CO_OPTIMIZED:
            return None
        self._collect()
        frame.f_trace_lines = path in self.watched_paths
        self.entered(frame, path)
        return self._step

    def _step(self, frame: FrameType, event: str, argument: Any) -> Callable[..., Any]:
        if event == "line":
            self.seen.add((self._paths[frame.f_code.co_filename] or "", frame.f_lineno))
        elif event == "return":
            self._collect()
            self.left(frame, argument)
        return self._step

    def _collect(self) -> None:
        """Before any call begins or ends, so that compiled code is put down to the right one."""
        if self._compiled:
            with _untraced():
                self.seen |= self._compiled.take()
            self.saw_atomics |= self._compiled.saw_atomics

    @contextmanager
    def _loading(self, path: str) -> Iterator[list[Any]]:
        yield []
        with _untraced():
            assert self._compiled
            self._compiled.look()

    def _hook_launches(self, kernel_class: Any) -> None:
        real_run = self._hooked = kernel_class.run

        def run(kernel: Any, *arguments: Any, **keywords: Any) -> Any:
            with _untraced():
                made = real_run(kernel, *arguments, **keywords)
                if not keywords.get("warmup"):
                    self._launched(kernel.fn, made)
            return made

        kernel_class.run = run

    def _launched(self, function: Any, made: Any) -> None:
        """The compiled code names the lines that it came from, without the branches that constants rule out."""
        if id(made) not in self._kernels:
            code = getattr(made, "asm", {}).get("ttir", "")
            places = {(file, int(line)) for file, line in _LOCATION.findall(code)}
            if not places:
                places = {(function.__code__.co_filename, line or 0) for *_, line in function.__code__.co_lines()}
            # It may come from the cache of another copy of the tree.
            lines = {(path, line) for file, line in places for path in self.watched_paths if file.endswith(f"/{path}")}
            self._kernels[id(made)] = made, lines, "tt.atomic" in code
        _, lines, has_atomics = self._kernels[id(made)]
        self.seen |= lines
        self.saw_atomics |= has_atomics


@contextmanager
def _untraced() -> Iterator[None]:
    trace = sys.gettrace()
    sys.settrace(None)
    try:
        yield
    finally:
        sys.settrace(trace)
