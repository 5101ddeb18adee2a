"""Finds the definition of a name: in the same file, then in the changed files, then in what the file includes."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import takewhile

from rules.change import Change
from rules.patterns import lazy
from rules.source.caching import cached_method
from rules.source.files import MOST_BYTES, functions_of
from rules.source.languages import language_of
from rules.source.program import Function, Unreadable

_INCLUDE = lazy(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.M)
_IMPORT = lazy(rb"\n[ \t]*+(?:from[ \t]+\.*([\w.]*)[ \t]+import[ \t(]+(\w*)|import[ \t]+([\w.]+))")
_SHARED_FILE = lazy(r"util|common|check|macro|error|except|helper|assert|conftest|valid", re.I)
_INCLUDE_DEPTH, _FILES_PER_LEVEL, _SHARED_FILES = 3, 60, 20

Index = dict[str, list[Function]]


def index(functions: list[Function]) -> Index:
    by_name = defaultdict(list)
    for function in functions:
        if function.kind != "scope":
            by_name[function.name].append(function)
    return dict(by_name)


class UntouchedFiles:
    """The files that a change does not touch. Nothing is read until a name is asked for."""

    def __init__(self, change: Change, includes: dict[str, set[str]]) -> None:
        self._change = change
        self._changed = {path for file in change.files for path in file.paths}
        self._includes = includes
        self._contents: dict[str, bytes] = {}
        self.indexes: dict[str, Index] = {}
        self._levels: dict[str, tuple[list[list[str]], Iterator[list[str]]]] = {}

    @cached_property
    def _blobs(self) -> dict[str, str]:
        return {path: blob for path, blob in self._change.repo.files(self._change.head).items() if language_of(path)}

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        by_stem = defaultdict(list)
        for path in self._blobs:
            by_stem[posixpath.basename(_stem(path))].append(path)
        return by_stem

    @cached_property
    def _shared(self) -> list[str]:
        return [path for path in self._blobs if _SHARED_FILE.search(posixpath.basename(path))]

    def definitions(self, name: str, path: str) -> list[Function]:
        for level in self._near(path):
            holders = [p for p in level if _may_define(p, self._contents[p], name.encode())]
            if found := [function for holder in holders for function in self._index(holder).get(name, ())]:
                return found
        return self._anywhere(name) if name.isupper() and "LAUNCH" in name else []

    def _anywhere(self, macro: str) -> list[Function]:
        """A launch macro is worth a search of the whole tree: to miss its check would block the change."""
        head = self._change.head
        found = self._change.repo.grep(head, "-wE", f"define[[:blank:]]+{macro}")
        paths = [path for path in found if path in self._blobs]
        return [function for path in self._load(paths[:_SHARED_FILES]) for function in self._index(path).get(macro, ())]

    def _near(self, path: str) -> Iterator[list[str]]:
        if path not in self._levels:
            self._levels[path] = ([], self._explore(path))
        known, unexplored = self._levels[path]
        yield from known
        for level in unexplored:
            known.append(level)
            yield level

    def _explore(self, path: str) -> Iterator[list[str]]:
        """The file and what it includes, level by level; then the nearest files whose names suggest helpers."""
        seen, level = {path}, [path]
        yield [] if path in self._changed else level
        for _ in range(_INCLUDE_DEPTH):
            found = {p for one in level for name in self._includes.get(one, ()) for p in self._resolve(name, one)}
            level = sorted(found - seen, key=lambda p: (not _SHARED_FILE.search(p), p))[:_FILES_PER_LEVEL]
            seen.update(level)
            yield self._load(level)
        shared = [p for p in self._shared if p not in seen and language_of(p) == language_of(path)]
        yield self._load(sorted(shared, key=lambda p: -_closeness(p, path))[:_SHARED_FILES])

    def _resolve(self, included: str, path: str) -> list[str]:
        """The nearest file of that name, and beside a header its source file."""
        stem = _stem(included).lstrip("./")
        namesakes = self._by_stem.get(stem.rpartition("/")[2], ())
        matching = [p for p in namesakes if f"/{_stem(p)}".endswith(f"/{stem}") and language_of(p) == language_of(path)]
        return sorted(matching, key=lambda p: -_closeness(p, path))[:2] if matching[2:] else matching

    def _load(self, paths: list[str]) -> list[str]:
        untouched = [path for path in paths if path not in self._changed]
        unread = [path for path in untouched if path not in self._contents]
        contents = self._change.repo.blobs(self._blobs[path] for path in unread)
        for path in unread:
            content = contents[self._blobs[path]]
            self._contents[path] = content if len(content) <= MOST_BYTES else b""
            self._includes[path] = included(path, self._contents[path])
        return untouched

    def _index(self, path: str) -> Index:
        if path not in self.indexes:
            self.indexes[path] = {}
            with suppress(Unreadable):
                self.indexes[path] = index(functions_of(path, self._contents[path]))
        return self.indexes[path]


def _may_define(path: str, content: bytes, name: bytes) -> bool:
    if language_of(path) == "python":
        return name in _python_functions(content)
    word = re.escape(name)
    defining = rb"define[ \t]+%b\b|%b[ \t]*\([^;{}]{0,2000}\)[\s\w]{0,40}(?:->[^;{}]{0,200})?\{" % (word, word)
    return name in content and bool(re.search(defining, content))


@lru_cache(maxsize=256)
def _python_functions(content: bytes) -> frozenset[bytes]:
    return frozenset(re.findall(rb"def[ \t]+([^\s(\[]+)", content))


@lru_cache(maxsize=256)
def included(path: str, content: bytes) -> set[str]:
    """What a file includes or imports, as relative paths."""
    if language_of(path) == "c":
        return {name.decode(errors="replace") for name in _INCLUDE.findall(content)}
    imports = _IMPORT.findall(b"\n" + content)
    modules = {m for package, name, plain in imports for m in (package, package + b"." + name, plain)}
    return {module.decode().strip(".").replace(".", "/") + ".py" for module in modules if module.strip(b".")}


@lru_cache(maxsize=8192)
def _stem(path: str) -> str:
    return posixpath.splitext(path)[0].removesuffix("/__init__")


def _closeness(one: str, other: str) -> int:
    shared = takewhile(bool, map(str.__eq__, one.split("/")[:-1], other.split("/")[:-1]))
    return sum(shared) * 100 - one.count("/")


class Library:
    """The definitions on one side of a change."""

    def __init__(self, files: dict[str, list[Function]], untouched: UntouchedFiles) -> None:
        self.files, self._untouched = files, untouched
        self._in_file = {path: index(functions) for path, functions in files.items()}
        self._in_change = index([function for functions in files.values() for function in functions])

    def changed(self, name: str, path: str) -> list[Function]:
        """Definitions in the changed files only, which costs nothing."""
        return self._in_file.get(path, {}).get(name) or self.namesakes(name, path)

    def namesakes(self, name: str, path: str) -> list[Function]:
        """Definitions in any changed file of the same language."""
        return [f for f in self._in_change.get(name, ())[:8] if language_of(f.path) == language_of(path)]

    def nested(self, function: Function) -> list[Function]:
        """The functions defined inside one, such as a decorator's wrapper."""
        if function.header.language != "python":
            return []
        in_file = self._in_file.get(function.path) or self._untouched.indexes.get(function.path, {})
        return [f for named in in_file.values() for f in named if f"{f.owner}.".startswith(f"{function.qualified}.")]

    @cached_method
    def definitions(self, name: str, path: str) -> list[Function]:
        return self.changed(name, path) or self._untouched.definitions(name, path)
