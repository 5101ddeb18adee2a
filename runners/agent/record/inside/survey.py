"""Ranks the tests and scripts by how near their names come to the change. It reads them, and runs nothing."""

import ast
import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from runners.agent.record import layout
from runners.agent.record.inside import c_names
from runners.agent.record.inside.c_names import WORD, Definition

_FURTHEST = 7
_MOST_NAMES = 400
_MOST_SOURCES = 24
_MOST_FILE_BYTES = 2 << 20
_NEEDS = {
    "several GPUs": {"init_process_group", "nprocs", "torchrun", "MultiProcessTestCase", "FSDPTest", "DTensorTestBase"},
    "a download": {"from_pretrained", "load_dataset", "hf_hub_download", "urlopen"},
}
_NEEDY = frozenset[str]().union(*_NEEDS.values())
_GUESS = 0.05
_EXTENSION_NAME = re.compile(r"""(?:Extension|\bload(?:_inline)?)\(\s*(?:name\s*=\s*)?["'](?:[\w.]*\.)?(\w+)["']""")
_MOST_COMPILED_NAMES = 2000
_COMMON = frozenset(("forward", "backward", "apply", "main", "run", "kernel", "__init__", "_"))


def rank(
    functions: Sequence[Mapping[str, Any]], folders: Sequence[str], barred: Iterable[str], edited: Collection[str] = ()
) -> list[dict[str, Any]]:
    """The best first. Each has its `scores` for the changed functions, and those of its `tests`.

    One that the change has `edited` is the last resort, so that it cannot crowd out a better one.
    """
    is_compiled = {each["id"]: not each["path"].endswith(".py") for each in functions}
    texts = dict(_files((".py",)))
    compiled = {path: set(WORD.findall(text)) for path, text in _files(c_names.SUFFIXES * any(is_compiled.values()))}
    words = {path: set(WORD.findall(text)) for path, text in texts.items()}
    kinds = {path: _kind(path, text, folders) for path, text in texts.items()}
    library = {path: words[path] for path in texts if not (kinds[path] and layout.is_harness(path, folders))}
    extensions = {name for text in texts.values() for name in _EXTENSION_NAME.findall(text)} if compiled else set()
    nearness = {
        each["id"]: _through_bindings(each, compiled, extensions, library)
        if is_compiled[each["id"]]
        else _nearness(_own_names(each), library)
        for each in functions
    }
    sources: list[dict[str, Any]] = []
    for path in {path for path, kind in kinds.items() if kind} - set(barred):
        least = _GUESS / 10 * (path in edited)
        scores = {
            each["id"]: _score(path, texts[path], words[path], each, nearness[each["id"]]) or least
            for each in functions
        }
        if any(scores.values()):
            needs = _needs(path, words[path], nearness)
            scores = {
                name: score / (4 if needs else 1 if layout.is_harness(path, folders) else 2)
                for name, score in scores.items()
            }
            sources.append({"path": path, "kind": kinds[path], "scores": scores, "needs": needs})
    sources.sort(key=lambda source: (-sum(source["scores"].values()), len(texts[source["path"]]), source["path"]))
    best = [
        max(of_kind, key=lambda s: s["scores"][name])
        for name in nearness
        for kind in ("test", "script")
        if (of_kind := [s for s in sources if s["kind"] == kind])
    ]
    kept = [source for index, source in enumerate(sources) if index < _MOST_SOURCES or source in best]
    return [source | {"tests": _test_scores(_used_by_tests(source["path"]), nearness)} for source in kept]


def _files(suffixes: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for folder, inner, names in os.walk(".") if suffixes else ():
        inner[:] = [name for name in inner if not name.startswith(".") and name not in ("node_modules", "third_party")]
        for path in (Path(folder, name) for name in names if name.endswith(suffixes)):
            if path.is_file() and path.stat().st_size < _MOST_FILE_BYTES:
                yield path.as_posix(), path.read_text(errors="replace")


def _kind(path: str, text: str, folders: Sequence[str]) -> str | None:
    if (folders and not layout.is_within(path, folders)) or os.path.basename(path) in (
        "setup.py",
        "conftest.py",
        "__init__.py",
    ):
        return None
    if layout.is_harness(path, folders) and re.search(r"^\s*def test\w*\(", text, re.M):
        is_script = "__main__" in text and not re.search(r"\b(?:pytest|unittest|run_tests)\b", text)
        if not is_script:
            return "test"
    if re.search(r"""^if __name__ ==|^\w+\.run\(""", text, re.M):
        return "script"
    # A script may simply run from top to bottom.
    return (
        "script"
        if layout.is_harness(path, folders) and re.search(r"^(?:for |\w+\(|with |assert )", text, re.M)
        else None
    )


def _own_names(function: Mapping[str, Any]) -> set[str]:
    defined = _definitions(function["path"])
    return {name for name, _, (first, last) in defined if any(a <= last and first <= b for a, b in function["lines"])}


def _through_bindings(
    function: Mapping[str, Any], compiled: Mapping[str, set[str]], extensions: set[str], library: Mapping[str, set[str]]
) -> dict[str, float]:
    """Calls within compiled code cost little. Where no name leads out of it, any use of an extension may reach it."""
    sure, loose = (_nearness(_own_names(function), compiled, _MOST_COMPILED_NAMES, vague) for vague in (_COMMON, ()))
    close = {name for name, score in sure.items() if score >= 1 / 4}
    holders = {name for path, words in library.items() if "cpp_extension" in words for name in _loaded_as(path)}
    found: dict[str, float] = {}
    for names, worth in ((extensions | holders, 1 / 8), ({*loose}, 1 / 3), ({*sure}, 2 / 3), (close, 1)):
        found |= {name: score * worth for name, score in _nearness(names - _COMMON, library).items()}
    return found


def _loaded_as(path: str) -> Iterator[str]:
    return (name for name, uses, _ in _definitions(path) if not uses.isdisjoint(("load", "load_inline")))


def _nearness(
    own: set[str], library: Mapping[str, set[str]], most: int = _MOST_NAMES, vague: Collection[str] = _COMMON
) -> dict[str, float]:
    """The names that lead to those: 1 for their own, and less for each call on the way."""
    found = dict.fromkeys(own - {"_"}, 1.0)
    frontier = set(found)
    for distance in range(1, _FURTHEST):
        holders = [path for path, words in library.items() if not frontier.isdisjoint(words)]
        frontier = {
            name
            for path in holders
            for name, uses, _ in _definitions(path)
            if not uses.isdisjoint(frontier) and name not in found and name not in vague
        }
        if len(found) + len(frontier) > most:
            break
        found |= dict.fromkeys(frontier, 1 / (1 + distance))
    return found


def _score(path: str, text: str, words: set[str], function: Mapping[str, Any], nearness: Mapping[str, float]) -> float:
    module = Path(function["path"].removesuffix("/__init__.py")).with_suffix("")
    within_package = function["id"].removeprefix("src/").split("/", 1)[-1]
    own, near, its = (
        set(re.findall(r"[a-z\d]+", name.lower())) for name in (module.name, within_package, Path(path).stem)
    )
    its -= {"test", "tests", "bench", "benchmark"}
    likeness = max(len(own & its) / len(own | its), len(near & its) / len(its) / 2) if own and its else 0
    imports = bool(re.search(rf"\b{re.escape('.'.join(module.parts[-2:]))}\b", text))
    if nearest := max((nearness[word] for word in words & nearness.keys()), default=0):
        return nearest * (1 + imports / 2) + likeness
    # Registries and dispatch by name hide calls, so a like name alone is worth a try.
    return _GUESS * (likeness + imports / 2) * (likeness >= 0.5 or imports)


def _needs(path: str, words: set[str], nearness: Mapping[str, Mapping[str, float]]) -> str:
    """What a runner may lack. It is nothing to the file if only some of its tests need it, and another is near."""
    need = next((need for need, signs in _NEEDS.items() if signs & words), "")
    tests = _used_by_tests(path) if need else {}
    is_confined = any(_NEEDY & names for names in tests.values())
    return "" if is_confined and any(_test_scores(tests, nearness).values()) else need


def _test_scores(tests: Mapping[str, set[str]], nearness: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    return {
        test: _NEEDY.isdisjoint(names)
        * sum(max((near[name] for name in names & near.keys()), default=0) for near in nearness.values())
        for test, names in tests.items()
    }


def _used_by_tests(path: str) -> dict[str, set[str]]:
    """The names that each test uses, itself or through the file's helpers."""
    uses = {name: names for name, names, _ in _definitions(path, methods=True)}
    found = {test: set(names) for test, names in uses.items() if test.startswith("test")}
    for names in found.values():
        while more := {used for name in names & uses.keys() for used in uses[name]} - names:
            names |= more
    return found


@cache
def _definitions(path: str, methods: bool = False) -> list[Definition]:
    """What the file names outside any function, with the names that each uses, and its lines."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            text = Path(path).read_text(errors="replace")
            if not path.endswith(".py"):
                return list(c_names.definitions(text))
            pending: list[ast.AST] = [ast.parse(text.removeprefix("\ufeff"))]
    except (SyntaxError, ValueError, RecursionError, OSError):
        return []
    rows, found = text.split("\n"), []
    while pending:
        node = pending.pop()
        if isinstance(node, ast.ImportFrom):
            found += [(each.asname, frozenset([each.name]), (0, 0)) for each in node.names if each.asname]
        elif isinstance(node, ast.FunctionDef | ast.Assign | ast.AnnAssign) or (
            isinstance(node, ast.ClassDef) and not methods
        ):
            first = min([node.lineno, *(mark.lineno for mark in getattr(node, "decorator_list", ()))])
            lines = first, node.end_lineno or first
            uses = frozenset(WORD.findall("\n".join(rows[first - 1 : lines[1]])))
            targets = getattr(node, "targets", [getattr(node, "target", None)])
            names = [getattr(node, "name", None), *(getattr(target, "id", None) for target in targets)]
            found += [(name, uses, lines) for name in names if name and name != "__all__"]
        elif not isinstance(node, ast.expr):
            pending += ast.iter_child_nodes(node)
    return found
