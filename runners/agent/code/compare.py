"""What differs between the programs that a benchmark runs on the base and on the head."""

import hashlib
import mmap
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from runners.agent.code.elf import DAMAGED, MAGIC, Elf
from runners.agent.code.kernels import Compressed, Kernel, kernels_in, launched_by, of_cubin
from runners.agent.code.probe import BREAKPOINTS, EntryPoint
from runners.agent.incremental import PROSE, SOURCES
from runners.agent.parcel import Parcel
from runners.agent.workspace import Place, Workspace

MOST_KERNELS = 40
MOST_NAMES = 5000
_MOST_FILES = 500
_MOST_INSTANCES = 200
_LINKED = (2, 3)  # an executable, and a shared object
_TOOL_SECONDS = 60
_LISTING = (
    f"find . -name CMakeFiles -prune -o -type f \\( -perm -u+x -o -name '*.so*' \\) -print | head -{_MOST_FILES + 1}"
)
_BUILD_FILES = ("CMakeLists.txt", "Makefile", ".cmake", ".mk")


@dataclass(frozen=True)
class _Built:
    place: Place
    files: dict[str, Elf]
    """What the command may load."""
    is_closed: bool
    """It starts one of them itself, and compiles nothing as it runs."""


def compare(command: str, workspace: Workspace) -> dict[str, Any] | None:
    """The fields of a MachineCode. None if the builds left no program that can be read."""
    edited = Parcel(workspace.bench.parcel, 0).edits({})
    try:
        old, new = (_survey(command, workspace.place("code", tree)) for tree in ("base", "head"))
        if not old.files or not new.files:
            return None
        before, after = ({path: _digest(file) for path, file in each.files.items()} for each in (old, new))
        # Any other kind of file may be read as the benchmark runs.
        only_compiled = all(path.endswith((*SOURCES, *PROSE, *_BUILD_FILES)) for path in edited)
        is_closed = old.is_closed and new.is_closed and only_compiled
        if before == after:
            return {"same": True} if is_closed else None
        differing = [path for path in after if before.get(path) != after[path]]
        changed, unchanged, shown = _compare_kernels(old, new, workspace.device.arch)
    except DAMAGED:
        return None
    was, now = (_functions(each, differing) for each in (old, new))
    changed |= {bare_name(name) for name in now if was and was.get(name) != now[name]} - unchanged
    names = {"changed": sorted(changed)[:MOST_NAMES], "unchanged": sorted(unchanged)[:MOST_NAMES] if is_closed else []}
    return {"same": False, "kernels": shown[:MOST_KERNELS], **names}


def entries(names: Collection[str], place: Place) -> dict[str, list[EntryPoint]]:
    """Where the host functions of these names start, in all that was built. A kernel's is the stub that launches it."""
    found = defaultdict(list)
    with suppress(*DAMAGED):
        for path, file in _survey("", place).files.items():
            symbols = [s for s in file.symbols() if s.is_function and s.size and any(name in s.name for name in names)]
            meant = _demangled([launched_by(s.name) or s.name for s in symbols], place)
            for symbol, name in zip(symbols, map(bare_name, meant), strict=True):
                if name in names and (trap := BREAKPOINTS.get(file.machine)):
                    section = file.sections[symbol.section]
                    start = symbol.address - section.address
                    found[name].append(
                        EntryPoint(path, section.offset + start, bytes(section.data[start:][: len(trap)]), trap)
                    )
    return {name: places[:_MOST_INSTANCES] for name, places in found.items()}


def _demangled(symbols: list[str], place: Place) -> list[str]:
    listing = shlex.quote(str(place.give("symbols", "\n".join(symbols).encode())))
    names = (
        place.run(f"c++filt < {listing}", _TOOL_SECONDS).stdout.decode(errors="replace").splitlines() if symbols else []
    )
    return names if len(names) == len(symbols) else symbols


def _survey(command: str, place: Place) -> _Built:
    paths = place.run(_LISTING, _TOOL_SECONDS).stdout.decode(errors="replace").splitlines()
    files: dict[str, Elf] = {}
    for path in paths:
        with suppress(OSError), place.open(path) as file:
            if file.read(len(MAGIC)) == MAGIC:
                elf = Elf(memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)))
                files |= {path: elf} if elf.kind in _LINKED and elf.sections else {}
    words = {os.path.basename(word) for word in re.findall(r"[\w./+-]+", command)}
    if not (used := [path for path in files if os.path.basename(path) in words]):
        return _Built(place, files, is_closed=False)
    libraries = [path for path in files if ".so" in os.path.basename(path)]
    imports: set[str] = set()
    for path in used:
        imports |= {symbol.name for symbol in files[path].symbols(dynamic=True) if not symbol.section}
        needed = tuple(name.partition(".so")[0] + ".so" for name in files[path].needed())
        used += [
            lib
            for lib in libraries
            if lib not in used and ("dlopen" in imports or os.path.basename(lib).startswith(needed))
        ]
    starts_more = any(
        re.fullmatch(r"(?:nv|hip)rtc\w+|system|popen|exec[lv]p?e?|posix_spawnp?", name) for name in imports
    )
    return _Built(place, {path: files[path] for path in used}, not starts_more and len(paths) <= _MOST_FILES)


def _digest(file: Elf) -> str:
    """Of what is loaded, so without debugging data, and without the notes, where the build's id is."""
    digest = hashlib.sha256()
    for section in file.sections:
        if section.is_loaded and not section.name.startswith(".note"):
            digest.update(b"%d:" % section.size)
            digest.update(section.data)
    return digest.hexdigest()


def _compare_kernels(old: _Built, new: _Built, arch: str) -> tuple[set[str], set[str], list[dict[str, Any]]]:
    """The names of those that differ and of those that do not, and the resources of the former."""
    try:
        before, after = _kernels(old), _kernels(new)
    except Compressed:
        return set(), set(), []
    keys = sorted(before.keys() | after.keys())
    # Code for another GPU does not run on this one.
    keys = [key for key in keys if key[1] == arch] or keys
    differing = [key for key in keys if _code(before.get(key)) != _code(after.get(key))]
    changed = {bare_name(name) for name, _ in differing}
    shown = [
        {
            "name": name[:300],
            "arch": target,
            "old": _resources(before.get((name, target))),
            "new": _resources(after.get((name, target))),
        }
        for name, target in differing
    ]
    shown.sort(key=lambda kernel: kernel["old"] == kernel["new"])
    return changed, {bare_name(name) for name, _ in keys} - changed, shown


def _code(copies: list[Kernel] | None) -> set[tuple[str, int]]:
    return {(kernel.digest, kernel.shared_bytes) for kernel in copies or ()}


def _resources(copies: list[Kernel] | None) -> dict[str, int] | None:
    names = ("registers", "local_bytes", "shared_bytes")
    return {name: max(getattr(kernel, name) for kernel in copies) for name in names} if copies else None


def _kernels(built: _Built) -> Mapping[tuple[str, str], list[Kernel]]:
    """By name and architecture. A static kernel has a copy in each file that includes it."""
    found = []
    for path, file in built.files.items():
        try:
            found += kernels_in(file)
        except Compressed:
            found += _unpacked(built.place, path)
    by_name = defaultdict(list)
    for kernel, name in zip(found, _demangled([kernel.symbol for kernel in found], built.place), strict=True):
        by_name[name.removeprefix("void "), kernel.arch].append(kernel)
    return by_name


def _unpacked(place: Place, path: str) -> list[Kernel]:
    folder = place.outbox / hashlib.sha256(os.fsencode(path)).hexdigest()
    there = shlex.quote(str(folder))
    done = place.run(
        f"mkdir {there} && cd {there} && cuobjdump -xelf all {shlex.quote(str(place.tree / path))} >&2 && ls",
        _TOOL_SECONDS,
    )
    if not done.ok or not done.stdout:
        raise Compressed
    found: list[Kernel] = []
    for name, arch in re.findall(r"^(.*\.sm_(\d+)\w*\.cubin)$", done.stdout.decode(errors="replace"), re.MULTILINE):
        with place.open(folder / name) as file:
            found += of_cubin(Elf(memoryview(file.read())), int(arch))
    return found


def _functions(built: _Built, paths: Iterable[str]) -> dict[str, str]:
    """The host's instructions in each function, without the addresses that any change elsewhere moves."""
    present = [path for path in paths if path in built.files]
    done = built.place.run(["objdump", "-d", "-C", "--no-show-raw-insn", "--no-addresses", *present], _TOOL_SECONDS)
    text = re.sub(r"-?0x\w+\(%rip\)|\s+(?:#|//) .*", "", done.stdout.decode(errors="replace")) if done.ok else ""
    return dict(re.findall(r"^<(.+)>:\n((?:\t.*\n)*)", text, re.MULTILINE))


def bare_name(demangled: str) -> str:
    """`gemm` of `void ops::gemm<64>(float*) [clone .cold]`."""
    text, count = demangled.replace("(anonymous namespace)", ""), 1
    while count:
        text, count = re.subn(r"<[^<>]*>", "", text)
    return re.split(r"[\s:]", re.split(r"[(.@]", text)[0].strip())[-1][:200]
