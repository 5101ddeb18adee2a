"""Which of a repository's files a benchmark measures, from what it imports, includes and names."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from bot.install.checkout import Checkout

NATIVE = (".cu", ".cuh", ".hip", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp")
IMPORT_ROOTS = ("", "src", "python")
_INCLUDE_ROOTS = ("", "include", "src", "csrc")
_TOOLING = re.compile(r"bench|(?:^|[/_])(?:tests?|testing)[/_.]")
_FILLER = re.compile(r"(?<![a-z])(?:bench(?:mark)?s?|tests?|perf|cases?|main|run|src)(?![a-z])", re.IGNORECASE)
_DEPTH = 3
_MOST_PATHS = 6


def is_tooling(path: str) -> bool:
    """A test or a benchmark, as opposed to what they are of."""
    return bool(_TOOLING.search(path))


def subject(path: str) -> str:
    """What a benchmark's file name says that it is of: `softmax` for bench/benchmark_softmax.py."""
    innermost_first = reversed(PurePosixPath(path).with_suffix("").parts)
    names = (re.sub(r"\W+", "-", _FILLER.sub("", part)).strip("_-") for part in innermost_first)
    return next((name for name in names if name[:1].isalpha()), "benchmark")


def measured_paths(checkout: Checkout, benchmark: str) -> list[str]:
    """The files that are named after it, if it uses any; otherwise all that it uses, as few globs. May be empty."""
    used, newest = {benchmark}, {benchmark}
    for _ in range(_DEPTH):
        newest = {found for path in newest for found in _used_by(checkout, path)} - used
        used |= newest
        # A package's __init__ imports everything, wanted or not.
        newest = {path for path in newest if not path.endswith("__init__.py")}
    sources = sorted(path for path in used - {benchmark} if not _TOOLING.search(path))
    kernels = [path for path in sources if not path.endswith("__init__.py")] or sources
    named = [path for path in kernels if subject(benchmark).replace("-", "_").lower() in path.lower()]
    return _as_few_globs(named or kernels)


def covering_globs(checkout: Checkout, used: Iterable[str]) -> list[str]:
    """For the files that a build used. A folder is taken whole if half of its sources were, so that new ones count."""
    sources = [path for path in used if path in checkout.files and not _TOOLING.search(path)]
    if len(sources) <= _MOST_PATHS:
        return sorted(sources)
    native, globs = [path for path in checkout.files if path.endswith(NATIVE)], set()
    for path in sources:
        folders = [f"{parent}/" for parent in reversed(PurePosixPath(path).parents[:-1])]
        dense = (f for f in folders if 2 * _count_in(f, sources) >= _count_in(f, native))
        if whole := next(dense, None):
            globs.add(f"{whole}**")
        else:
            beside = {
                PurePosixPath(other).suffix[1:]
                for other in sources
                if posixpath.dirname(other) == posixpath.dirname(path)
            }
            endings = ",".join(sorted(beside))
            globs.add(f"{folders[-1] if folders else './'}*.{f'{{{endings}}}' if len(beside) > 1 else endings}")
    return sorted(globs)


def _count_in(folder: str, paths: Iterable[str]) -> int:
    return sum(path.startswith(folder) for path in paths)


def _as_few_globs(paths: list[str]) -> list[str]:
    depth = max((path.count("/") for path in paths), default=0)
    while len(paths) > _MOST_PATHS and depth:
        paths = sorted({"/".join([*p.split("/")[:depth], "**"]) if p.count("/") >= depth else p for p in paths})
        depth -= 1
    return paths


def _used_by(checkout: Checkout, path: str) -> Iterator[str]:
    folder = posixpath.dirname(path)
    for name in re.findall(r"""["<']([\w./+-]+\.\w+)[">']""", checkout.text(path)):
        if name.endswith(NATIVE):
            header = _first(checkout, (folder, *_INCLUDE_ROOTS), [name])
            stem = posixpath.splitext(header or "")[0]
            yield from (stem + suffix for suffix in NATIVE if header and stem + suffix in checkout.files)
    if path.endswith(".py"):
        for node in ast.walk(checkout.module(path)):
            if isinstance(node, ast.Import):
                yield from filter(None, (_module(checkout, path, alias.name) for alias in node.names))
            elif isinstance(node, ast.ImportFrom):
                yield from filter(None, (_origin(checkout, path, node, alias.name) for alias in node.names))


def _origin(checkout: Checkout, importer: str, node: ast.ImportFrom, name: str, hops: int = _DEPTH) -> str | None:
    """The file that defines an imported name, through the packages that only hand it on."""
    package = node.module or ""
    if submodule := _module(checkout, importer, f"{package}.{name}".lstrip("."), node.level):
        return submodule
    source = _module(checkout, importer, package, node.level)
    if not source or not source.endswith("__init__.py") or not hops:
        return source
    imports = (found for found in ast.walk(checkout.module(source)) if isinstance(found, ast.ImportFrom))
    handed_on = ((found, alias) for found in imports for alias in found.names if (alias.asname or alias.name) == name)
    return next((_origin(checkout, source, found, alias.name, hops - 1) for found, alias in handed_on), source)


def _module(checkout: Checkout, importer: str, dotted: str, level: int = 0) -> str | None:
    folder, stem = posixpath.dirname(importer), dotted.replace(".", "/")
    roots = [posixpath.join(folder, *[".."] * (level - 1))] if level else [*IMPORT_ROOTS, folder]
    return _first(checkout, tuple(roots), [f"{stem}.py", posixpath.join(stem, "__init__.py")])


def _first(checkout: Checkout, roots: tuple[str, ...], names: list[str]) -> str | None:
    candidates = (posixpath.normpath(posixpath.join(root, name)) for root in roots for name in names)
    return next((path for path in candidates if path in checkout.files), None)
