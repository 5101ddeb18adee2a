"""Sees which lines of the tree's C, C++ and CUDA run, by the line tables of the libraries that are built from them.

A host function ran if a breakpoint at its first statement was hit, wherever it is inlined. Device code ran if it is
compiled into a kernel that was launched, as for Triton.
"""

import bisect
import ctypes
import mmap
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, cached_property
from importlib.machinery import ExtensionFileLoader
from pathlib import Path
from typing import Any

from runners.agent.case.inside.breakpoints import Breakpoints
from runners.agent.case.inside.launches import Launches
from runners.agent.code.elf import DAMAGED, Elf
from runners.agent.code.kernels import Compressed, cubins_in, launched_by
from runners.agent.code.lines import line_runs

Line = tuple[str, int]
Span = tuple[str, int, int]
"""A path, with a first and a last line."""

_MAPPING = re.compile(r"^(\w+)-\w+ ...p 0+ \S+ \d+ +(/.*\.so[.\d]*)$", re.M)


class CompiledReach:
    def __init__(self, spans: Sequence[Span]) -> None:
        self.saw_atomics = False
        self._spans = tuple(spans)
        self._libraries: dict[int, _Library] = {}
        """By where each is loaded."""
        self._owners: dict[int, tuple[_Library, int]] = {}
        self._breakpoints = Breakpoints()
        self._launches = Launches()

    def look(self) -> None:
        """Watches what has been loaded since the last time."""
        loaded = {int(start, 16): path for start, path in _MAPPING.findall(Path("/proc/self/maps").read_text())}
        for start, path in loaded.items():
            if start not in self._libraries and is_built_here(path):
                library = self._libraries[start] = _library(path, self._spans)
                self._owners |= {start + address: (library, address) for address in library.entries}
                self._breakpoints.add(start + address for address in library.entries)
                if library.kernels:
                    self._launches.start(loaded.values())

    def take(self) -> set[Line]:
        """What has run since the last time."""
        lines: set[Line] = set()
        launched = self._launches.take()
        for library, address in map(self._owners.__getitem__, self._breakpoints.take()):
            entry = library.entries[address]
            launched.add(entry) if isinstance(entry, str) else lines.add(entry)
        for library in self._libraries.values() if launched else ():
            lines.update(*(library.lines_of(name) for name in launched))
        self.saw_atomics |= any(_has_atomics(path) for path, _ in lines)
        return lines

    def stop(self) -> None:
        self._breakpoints.clear()
        self._launches.stop()
        self._libraries.clear()


def is_built_here(path: str) -> bool:
    """In the tree, or where a compiler that runs at import puts things."""
    folders = (os.getcwd(), os.path.expanduser("~"), tempfile.gettempdir())
    own = tuple(os.path.realpath(folder) + os.sep for folder in folders)
    path = os.path.realpath(path)
    return path.startswith(own[:2]) or (path.startswith(own[2]) and "-packages/" not in path and os.path.exists(path))


@contextmanager
def on_loads(loading: Callable[[str], AbstractContextManager[list[Any]]]) -> Iterator[None]:
    """Each load of one of those libraries happens within `loading(path)`. An extension module is added to its list."""
    create, open_library = ExtensionFileLoader.create_module, ctypes.CDLL.__init__

    def create_module(loader: Any, spec: Any) -> Any:
        if not is_built_here(loader.path):
            return create(loader, spec)
        with loading(loader.path) as modules:
            modules.append(create(loader, spec))
        return modules[0]

    def start(library: Any, name: Any, *arguments: Any, **keywords: Any) -> None:
        if isinstance(library, ctypes.PyDLL) or not (name and os.path.exists(name) and is_built_here(os.fspath(name))):
            return open_library(library, name, *arguments, **keywords)
        with loading(os.fspath(name)):
            return open_library(library, name, *arguments, **keywords)

    ExtensionFileLoader.create_module, ctypes.CDLL.__init__ = create_module, start  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        ExtensionFileLoader.create_module, ctypes.CDLL.__init__ = create, open_library  # type: ignore[method-assign]


class _Library:
    def __init__(self, path: str, spans: Sequence[Span]) -> None:
        self.kernels: dict[str, list[_Cubin]] = defaultdict(list)
        self.entries: dict[int, Line | str] = {}
        """By address: the line that starts there, or the kernel that is launched from there."""
        self._spans = spans
        self._paths = {path for path, _, _ in spans}
        with suppress(OSError, *DAMAGED), open(path, "rb") as file:
            program = Elf(memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)))
            for arch, image in _unpacked(program, path):
                cubin = _Cubin(Elf(image), arch, self._in_tree)
                for name in cubin.names if cubin.mentions(self._paths) else ():
                    self.kernels[name].append(cubin)
            self.entries = self._entries(program)

    def lines_of(self, kernel: str) -> set[Line]:
        """Where it is unsure which architecture's code ran, those that all have."""
        cubins, torch = self.kernels.get(kernel, []), sys.modules.get("torch")
        if cubins[1:] and torch and torch.cuda.is_initialized():
            major, minor = torch.cuda.get_device_capability()
            best = max((each.arch for each in cubins if 0 <= 10 * major + minor - each.arch <= minor), default=None)
            cubins = [each for each in cubins if best in (None, each.arch)]
        return set.intersection(*(each.lines[kernel] for each in cubins)) if cubins else set()

    def _in_tree(self, name: str) -> str | None:
        """It may have been built in another copy of the tree."""
        name, tree = os.path.normpath(name), os.path.basename(os.getcwd())
        if os.path.isabs(name):
            return next((path for path in self._paths if name.endswith(f"/{tree}/{path}")), None)
        return name if name in self._paths else None

    def _entries(self, program: Elf) -> dict[int, Line | str]:
        """A function's later lines prove nothing: the compiler merges like endings of different functions."""
        symbols = sorted((s for s in program.symbols() if s.is_function and s.size), key=lambda s: s.address)
        starts = [symbol.address for symbol in symbols]
        rows: dict[tuple[int, Span], list[tuple[int, int]]] = defaultdict(list)
        known = set(starts)
        # Code that the linker has dropped keeps its rows, at addresses that mean nothing.
        for run in (
            run for run in line_runs(program, self._in_tree) if starts and starts[0] <= run.start <= starts[-1]
        ):
            for address, path, line in run.rows:
                for span in (span for span in self._spans if span[0] == path and span[1] <= line <= span[2]):
                    if address in known or not _is_kernel(span):
                        rows[bisect.bisect(starts, address), span].append((line, address))
        found: dict[int, Line | str] = {}
        for (_, (path, _, _)), places in rows.items():
            first, _ = min(places)
            found |= {address: (path, line) for line, address in places if line == first}
        return found | {s.address: name for s in symbols if (name := launched_by(s.name)) in self.kernels}


_library = cache(_Library)


class _Cubin:
    def __init__(self, code: Elf, arch: int, in_tree: Callable[[str], str | None]) -> None:
        self.arch = arch
        self.names = [each.name.removeprefix(".text.") for each in code.sections if each.name.startswith(".text.")]
        self._code = code
        self._in_tree = in_tree

    def mentions(self, paths: set[str]) -> bool:
        table = bytes(self._code.section(".debug_line"))
        return any(os.fsencode(os.path.basename(path)) in table for path in paths)

    @cached_property
    def lines(self) -> dict[str, set[Line]]:
        found: dict[str, set[Line]] = defaultdict(set)
        with suppress(*DAMAGED):
            symbols = list(self._code.symbols())
            owners = {
                position: self._code.sections[symbols[number].section].name.removeprefix(".text.")
                for section, layout in ((".rel.debug_line", "<Q4xI"), (".rela.debug_line", "<Q4xI8x"))
                for position, number in struct.iter_unpack(layout, self._code.section(section))
            }
            for run in line_runs(self._code, self._in_tree):
                found[owners.get(run.position, "")] |= {(path, line) for _, path, line in run.rows}
        return found


def _unpacked(program: Elf, path: str) -> list[tuple[int, memoryview]]:
    with suppress(Compressed):
        return list(cubins_in(program))
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["/usr/bin/env", "cuobjdump", "-xelf", "all", path], cwd=folder, stdout=subprocess.DEVNULL)
        named = ((re.search(r"\.sm_(\d+)\w*\.cubin$", file.name), file) for file in Path(folder).iterdir())
        return [(int(arch[1]), memoryview(file.read_bytes())) for arch, file in named if arch]


@cache
def _is_kernel(span: Span) -> bool:
    path, first, last = span
    return any(b"__global__" in row for row in Path(path).read_bytes().splitlines()[first - 1 : last])


@cache
def _has_atomics(path: str) -> bool:
    return bool(re.search(rb"(?i)atomic_?(?:fetch_)?(?:add|inc|exch|cas)|omp atomic", Path(path).read_bytes()))
