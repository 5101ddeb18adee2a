"""Which functions a change alters: by their own code, or by a constant, config or import that they use."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from rules.change import Change
from rules.changed.outline import GPU_LIBRARY, WHOLE_FILE, CodeLine, FileOutline, FunctionCode, Lines, c_tokens, outline
from rules.diff import ChangedFile, Version
from rules.source.files import MOST_BYTES
from rules.source.languages import language_of
from rules.source.program import Unreadable

_MOST_IMPORTERS = 20
_MOST_EXPORTS = 50
_METADATA = {"__all__", "__version__"}
_HEADER = re.compile(r"\.(?:h|hh|hpp|hxx|cuh|inl)$")


@dataclass(frozen=True)
class Extent:
    """Where a function is on one side. It ran if any of these lines did."""

    path: str
    lines: tuple[Lines, ...]
    branches: tuple[Lines, ...] = ()
    """Where all its edits lie inside branches, those branches."""


@dataclass(frozen=True)
class ChangedFunction:
    name: str
    base: Extent | None
    head: Extent | None
    is_kernel: bool
    """It runs on a GPU, or launches code that does."""
    is_python: bool
    uses_gpu: bool
    """Its file imports a library that can."""
    is_alias: bool = False
    """It is a name that now stands for another function."""

    @property
    def can_be_traced(self) -> bool:
        return self.is_python and not self.is_alias

    @property
    def path(self) -> str:
        extent = self.head or self.base
        assert extent
        return extent.path

    @property
    def id(self) -> str:
        return f"{self.path}::{self.name}"


@dataclass(frozen=True)
class _Side:
    path: str
    content: bytes
    outline: FileOutline
    uses_gpu: bool

    def by_name(self) -> dict[str, list[FunctionCode]]:
        """Overloads, and versions of a function for several platforms, go together."""
        found = defaultdict(list)
        for function in self.outline.functions:
            found[function.name].append(function)
        return found

    def using(self, names: set[str]) -> set[str]:
        """Those names, and the constants that are computed from them."""
        names = set(names)
        while more := {bound for line in self.outline.top_level if line.names & names for bound in line.binds} - names:
            names |= more
        return names


def changed_functions(
    change: Change, files: Sequence[ChangedFile], is_harness: Callable[[str], bool]
) -> tuple[ChangedFunction, ...]:
    """`is_harness` tells tests and benchmarks, which are left out."""
    found: dict[str, ChangedFunction] = {}
    exported: dict[str, set[str]] = {}
    in_headers: dict[str, set[str]] = {}
    for old, new in _sides(change, files, is_harness):
        rebound = _rebound(old, new)
        found |= {function.id: function for function in _compare(old, new, rebound)}
        if rebound and language_of(new.path) != "python":
            in_headers |= {new.path: rebound} if _HEADER.search(new.path) else {}
        elif rebound:
            exported[new.path] = rebound
            found = {alias.id: alias for alias in _aliases(old, new, rebound)} | found
    for function in (*_importers(change, exported, is_harness), *_includers(change, in_headers, is_harness)):
        found.setdefault(function.id, function)
    return tuple(found.values())


def edits_declarations(change: Change, files: Sequence[ChangedFile], is_harness: Callable[[str], bool]) -> bool:
    """Code outside functions, such as a type's alignment or a table, that no function is seen to use."""

    def code(side: _Side) -> Sequence[str]:
        if language_of(side.path) != "python":
            return c_tokens(side.content)
        return [line.conditions + line.code for line in side.outline.top_level if _METADATA.isdisjoint(line.binds)]

    try:
        return any(
            old.content != new.content and code(old) != code(new) for old, new in _sides(change, files, is_harness)
        )
    except Unreadable:
        return True


def _sides(
    change: Change, files: Sequence[ChangedFile], is_harness: Callable[[str], bool]
) -> Iterator[tuple[_Side, _Side]]:
    def is_source(version: Version | None) -> bool:
        return bool(version and version.is_regular and language_of(version.path) and not is_harness(version.path))

    versions = ([version if is_source(version) else None for version in (file.old, file.new)] for file in files)
    pairs = [pair for pair in versions if any(pair)]
    blobs = [version.blob for pair in pairs for version in pair if version]
    sizes = change.repo.sizes(blobs) if blobs else {}
    contents = change.repo.blobs(blob for blob in blobs if sizes[blob] <= MOST_BYTES)
    for pair in pairs:
        path = next(version.path for version in pair if version)
        # A file that is too large to read does not parse, and so counts as one function.
        old, new = (
            _side(v.path, contents.get(v.blob, b"\0" * 99 + v.blob.encode())) if v else _side(path, b"") for v in pair
        )
        yield old, new


def _side(path: str, content: bytes) -> _Side:
    return _Side(path, content, outline(path, content), bool(GPU_LIBRARY.search(content)))


def _rebound(old: _Side, new: _Side) -> set[str]:
    """The names that both sides bind outside any function, but not to the same thing."""

    def bindings(side: _Side) -> dict[str, list[str]]:
        found = defaultdict(list)
        for line in side.outline.top_level:
            for name in line.binds:
                found[name].append(line.conditions + line.code)
        for function in side.outline.functions:
            found[function.name].append("")
        return found

    before, after = bindings(old), bindings(new)
    names = {name for name in before.keys() & after.keys() if before[name] != after[name]}
    return new.using(names - _METADATA)


def _compare(old: _Side, new: _Side, rebound: set[str]) -> Iterator[ChangedFunction]:
    before, after = old.by_name(), new.by_name()
    is_python = language_of(new.path) == "python"
    for name in {**after, **before}:
        olds, news = before.get(name, []), after.get(name, [])
        is_edited = _is_edited(olds, news)
        if is_edited or (rebound and any(function.mentions(rebound) for function in news)):
            base = _extent(old, olds, news if is_edited else olds)
            head = _extent(new, news, olds if is_edited else news)
            is_kernel = _is_kernel(new, news) or _is_kernel(old, olds)
            yield ChangedFunction(name, base, head, is_kernel, is_python, old.uses_gpu or new.uses_gpu)
    if is_python and before and after and _effects(old) != _effects(new):
        base, head = (Extent(side.path, tuple(f.lines for f in side.outline.functions)) for side in (old, new))
        is_kernel = any(function.on_gpu for function in new.outline.functions)
        yield ChangedFunction(WHOLE_FILE, base, head, is_kernel, True, new.uses_gpu)


def _aliases(old: _Side, new: _Side, rebound: set[str]) -> Iterator[ChangedFunction]:
    """What callers import may be an assignment or a package's import, and no function's code shows its change."""
    before, after = ({name: line for line in side.outline.top_level for name in line.binds} for side in (old, new))
    for name in sorted(rebound & before.keys() & after.keys()):
        line, functions = after[name], new.outline.functions
        targets = [function for function in functions if function.name.partition(".")[0] in line.names]
        is_export = line.code.startswith("import ") and PurePosixPath(new.path).name == "__init__.py"
        if (targets or is_export) and not name.isupper() and not any(f.mentions({name}) for f in functions):
            base, head = Extent(old.path, (before[name].lines,)), Extent(new.path, (line.lines,))
            yield ChangedFunction(name, base, head, _is_kernel(new, targets), True, new.uses_gpu, is_alias=True)


def _is_edited(olds: Sequence[FunctionCode], news: Sequence[FunctionCode]) -> bool:
    def code(functions: Sequence[FunctionCode]) -> list[tuple[str, str]]:
        return [(line.conditions, line.code) for function in functions for line in function.body]

    return [f.source for f in olds] != [f.source for f in news] and (not (olds and news) or code(olds) != code(news))


def _effects(side: _Side) -> list[str]:
    """Statements that bind no name, such as one that sets a library's option. They bear on the whole file."""
    lines = side.outline.top_level
    return [line.conditions + line.code for line in lines if not line.binds and "__main__" not in line.conditions]


def _is_kernel(side: _Side, functions: Sequence[FunctionCode]) -> bool:
    kernels = {f.short_name for f in side.outline.functions if f.on_gpu and f.decorators}
    return any(function.on_gpu or function.mentions(kernels - {"forward", "backward"}) for function in functions)


def _extent(side: _Side, functions: Sequence[FunctionCode], others: Sequence[FunctionCode]) -> Extent | None:
    if not functions:
        return None
    lines = [function.lines for function in functions]
    if language_of(side.path) != "python":
        # An overload that is as it was proves nothing, and a macro's code counts to the lines that use it.
        edited = [each.lines for each in functions if all(each.source != other.source for other in others)]
        uses = _uses(side, functions[0].name) if functions[0].is_macro else ()
        return Extent(side.path, (*(edited or lines), *uses))
    if users := _indirect_users(side, functions[0]):
        return Extent(side.path, (*lines, *users))
    return Extent(side.path, tuple(lines), _edited_branches(functions, others))


def _uses(side: _Side, macro: str) -> Iterator[Lines]:
    users = (each for each in side.outline.functions if not each.is_macro and each.mentions({macro}))
    return (line.lines for user in users for line in user.body if macro in line.names)


def _indirect_users(side: _Side, function: FunctionCode) -> list[Lines]:
    """What runs at import, from a cache, or as machine code cannot be seen to run. The lines that use it can."""
    name = function.short_name
    unseen = [mark for mark in function.decorators if "cache" in mark or mark.endswith(("jit", "kernel", "vectorize"))]
    direct = any(not mark.startswith(("triton.", "gluon.", "jit")) for mark in unseen)
    names = side.using({name}) - (set() if direct else {name})
    return [
        line.lines
        for other in side.outline.functions
        if other is not function and (name.encode() in other.heading or other.mentions(names))
        for index, line in enumerate(other.body)
        if line.names & (names if index else names | {name})
    ]


def _edited_branches(functions: Sequence[FunctionCode], others: Sequence[FunctionCode]) -> tuple[Lines, ...]:
    old_lines: list[CodeLine] = [line for function in others for line in function.body]
    known, variables = {line.code for line in old_lines}, {name for line in old_lines for name in line.binds}
    edits = [line for function in functions for line in function.body if line.computes and line.code not in known]
    # A new variable does nothing by itself: what reads it is an edit too.
    if not others or any(not line.branch and not (line.binds and line.binds.isdisjoint(variables)) for line in edits):
        return ()
    return tuple(dict.fromkeys(line.branch for line in edits if line.branch))


def _importers(
    change: Change, exported: dict[str, set[str]], is_harness: Callable[[str], bool]
) -> Iterator[ChangedFunction]:
    """The functions of unchanged files that use a changed constant."""
    changed = {file.path for file in change.files}
    contents = _mentioning(change, exported, lambda p: p.endswith(".py") and p not in changed and not is_harness(p))
    modules = {path: PurePosixPath(path.removesuffix("/__init__.py")).stem for path in exported}
    wanted = {
        path: {name for origin, each in exported.items() if modules[origin].encode() in content for name in each}
        for path, content in contents.items()
    }
    for path in [path for path, each in wanted.items() if each][:_MOST_IMPORTERS]:
        side = _side(path, contents[path])
        # A name that the file takes from elsewhere is another constant.
        origins = tuple(f"{module} {name}" for module in modules.values() for name in wanted[path])
        own = {name for line in side.outline.top_level if not line.code.endswith(origins) for name in line.binds}
        renamed = {name for line in side.outline.top_level if line.code.endswith(origins) for name in line.binds}
        if imported := (wanted[path] - own) | renamed:
            yield from _compare(side, side, side.using(imported))


def _includers(
    change: Change, constants: dict[str, set[str]], is_harness: Callable[[str], bool]
) -> Iterator[ChangedFunction]:
    """The functions that use a changed constant of a header that their file includes."""
    contents = _mentioning(
        change, constants, lambda p: language_of(p) == "c" and p not in constants and not is_harness(p)
    )
    for path, content in list(contents.items())[:_MOST_IMPORTERS]:
        included = set(re.findall(r'#\s*include\s*["<](?:[^">]*/)?([^">]+)', content.decode(errors="replace")))
        if names := {
            name for header, each in constants.items() if PurePosixPath(header).name in included for name in each
        }:
            side = _side(path, content)
            yield from _compare(side, side, side.using(names))


def _mentioning(change: Change, constants: dict[str, set[str]], is_wanted: Callable[[str], bool]) -> dict[str, bytes]:
    """The head's files that hold any of those names."""
    names = sorted({name for each in constants.values() for name in each})[:_MOST_EXPORTS]
    if not names:
        return {}
    patterns = [word for name in names for word in ("-e", name)]
    paths = [path for path in change.repo.grep(change.head, "-wF", *patterns) if is_wanted(path)]
    blobs = change.repo.files(change.head, paths[: 20 * _MOST_IMPORTERS]) if paths else {}
    contents = change.repo.blobs(blobs.values())
    return {path: contents[blob] for path, blob in blobs.items()}
