"""Reads both sides of a change, and follows its functions through renames, moves and splits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise

from rules.change import Change
from rules.diff import Version
from rules.matching.library import Library, UntouchedFiles, included
from rules.matching.sources import Sources
from rules.matching.statements import likeness, one_to_one
from rules.patterns import lazy
from rules.source.files import functions_of
from rules.source.languages import language_of
from rules.source.program import Function
from rules.source.tokens import is_name, words

_SAME_FUNCTION = 0.6
_MOST_CANDIDATES = 20
_CALLED = lazy(rb"\b\w+(?=\s*[(<])")


def identity(function: Function) -> tuple[str, ...]:
    """Its name; for a test that a macro declares, with the macro's arguments."""
    if function.header.language == "c" and function.kind == "function" and function.name.isupper():
        names = [token.removeprefix("DISABLED_") for token in function.header.tokens if token not in "(),"]
        return tuple(names[1:2] if names[1:2] and not is_name(names[1]) else names[1:3])
    return function.kind, function.qualified


def _text(function: Function) -> tuple[object, ...]:
    return identity(function), function.source, function.header.text, *(mark.text for mark in function.marks)


def _lines(function: Function) -> set[tuple[str, ...]]:
    return {statement.tokens for statement in function.statements if len(statement.tokens) > 2}


def _shapes(function: Function) -> set[tuple[str, ...]]:
    """Its statements without their variables, which a rename changes."""
    statements = (s for s in function.statements if len(s.tokens) > 2)
    return {tuple("_" if t in s.names and t not in s.callees else t for t in s.tokens) for s in statements}


def _skeletons(function: Function) -> set[tuple[str, ...]]:
    """Its statements without any names."""
    return {tuple("_" if is_name(t) else t for t in s.tokens) for s in function.statements}


def _launch_arguments(function: Function) -> set[tuple[str, ...]]:
    """What follows the kernel's name in each launch."""
    marks = ((s.tokens, "<<<" if s.language == "c" else "[") for s in function.statements)
    return {t[t.index(mark) :] for t, mark in marks if mark in t and (mark == "<<<" or ("]", "(") in pairwise(t))}


class FunctionMatch:
    def __init__(self, change: Change, exclude: tuple[str, ...] = ()) -> None:
        self.sources = Sources(change, exclude)
        self.files: list[tuple[list[Function], list[Function]]] = []
        old: dict[str, list[Function]] = {}
        new: dict[str, list[Function]] = {}
        for file in self.sources.files:
            with self.sources.analysing(file.path):
                self.sources.budget.check()
                before, after = (self._functions(version) for version in (file.old, file.new))
                old[file.paths[0]], new[file.path] = before, after
                self.files.append((before, after))
        includes: dict[str, set[str]] = defaultdict(set)
        for version, content in self.sources.contents.items():
            includes[version.path] |= included(version.path, content)
        untouched = UntouchedFiles(change, includes)
        self.old_library, self.new_library = Library(old, untouched), Library(new, untouched)
        self.unchanged: dict[Function, Function] = {}
        """The old functions whose text is as it was, each with its new self."""
        self.successors: dict[Function, Function] = {}
        """The old functions that were edited, moved or renamed, each with what it became."""
        self.deleted: set[Function] = set()
        self.created: set[Function] = set()
        self.changed_constants: dict[Function, frozenset[str]] = {}
        """For an old function, the names in it whose values change outside it."""
        self._match()

    def _functions(self, version: Version | None) -> list[Function]:
        if not version or version not in self.sources.contents or not language_of(version.path):
            return []
        return functions_of(version.path, self.sources.contents[version])

    def _match(self) -> None:
        gone: list[Function] = []
        fresh: list[Function] = []
        for before, after in self.files:
            with self.sources.analysing(next((f.path for f in (*after[:1], *before[:1])), "")):
                self.sources.budget.check()
                old, new = self._match_within(before, after)
                gone += old
                fresh += new
        gone, fresh = (list(filter(self._is_readable, side)) if gone and fresh else side for side in (gone, fresh))
        gone, fresh = self._by_name([f for f in gone if f.name], fresh)
        if gone and fresh:
            self._by_content(gone, fresh)
            self._by_launch(gone, fresh)
        self.deleted, self.created = set(gone) - self.successors.keys(), set(fresh) - set(self.successors.values())

    def _is_readable(self, function: Function) -> bool:
        with self.sources.analysing(function.path):
            self.sources.budget.check()
            return function.statements is not None
        return False

    def _match_within(self, before: list[Function], after: list[Function]) -> tuple[list[Function], list[Function]]:
        """Pairs the functions of one file, and returns those that are left on each side."""
        places = {f: at for side in (before, after) for at, f in enumerate(side)}
        same: dict[Function, Function] = {}
        for old, new in _grouped(before, after, _text):
            same |= _nearest(old, new, places)
        kept = set(same.values())
        left = self._by_name([f for f in before if f not in same], [f for f in after if f not in kept])
        self._follow_constants(before, same)
        self.unchanged |= same
        return left

    def _by_name(self, old: list[Function], new: list[Function]) -> tuple[list[Function], list[Function]]:
        """Pairs namesakes, and returns the rest. Overloads, and namesakes in other files, must resemble each other."""
        taken: set[Function] = set()
        for before, after in _grouped(old, new, identity):
            scored = []
            for i, one in enumerate(before):
                for j in range(max(0, i - _MOST_CANDIDATES), min(len(after), i + _MOST_CANDIDATES)):
                    other = after[j]
                    is_sure = len(before) == len(after) == 1 and self._is_same_file(one, other)
                    header = likeness(one.header.names, other.header.names)
                    score = 9.0 if is_sure else header + 2 * _overlap(_lines(one), _lines(other))
                    if score >= (0.8 if self._is_same_file(one, other) else 1.5):
                        scored.append((-score - (one.header.flags == other.header.flags) / 2, abs(i - j), i, j))
            pairs = one_to_one((before[i], after[j]) for *_, i, j in sorted(scored))
            self.successors |= pairs
            taken.update(pairs.values())
        return [f for f in old if f not in self.successors], [f for f in new if f not in taken]

    @cached_property
    def new_paths(self) -> dict[str, str]:
        return {before[0].path: after[0].path for before, after in self.files if before and after}

    def _is_same_file(self, old: Function, new: Function) -> bool:
        return self.new_paths.get(old.path) == new.path

    def _by_content(self, gone: list[Function], fresh: list[Function]) -> None:
        """Pairs a renamed function with the new one that holds most of its statements."""
        holders = defaultdict(list)
        shapes = {function: _shapes(function) for function in fresh}
        for function, own in shapes.items():
            for shape in own:
                holders[shape].append(function)
        scored = []
        for at, old in enumerate(gone):
            own = _shapes(old)
            votes = Counter(new for shape in sorted(own) for new in holders[shape][:_MOST_CANDIDATES])
            for new, _ in votes.most_common(_MOST_CANDIDATES):
                name = likeness(frozenset(words(old.name)), frozenset(words(new.name)))
                score = (_overlap(own, shapes[new]) + _overlap(_lines(old), _lines(new)) + name / 2) / 2.2
                if score >= _SAME_FUNCTION and old.kind == new.kind:
                    scored.append((-score, at, old, new))
        self.successors |= one_to_one((old, new) for *_, old, new in sorted(scored, key=lambda row: row[:2]))

    def _by_launch(self, gone: list[Function], fresh: list[Function]) -> None:
        """Pairs a short function that is renamed together with all that it calls, as a launcher is with its kernel."""
        taken = set(self.successors.values())
        gone = [f for f in gone if f.kind == "function" and f.signature and f not in self.successors]
        fresh = [f for f in fresh if f.kind == "function" and f.signature and f not in taken]
        paths = {f: self.new_paths.get(f.path) for f in gone} | {f: f.path for f in fresh}
        for before, after in _grouped(gone, fresh, lambda f: (paths[f], len(f.signature), b"<<<" in f.source)):
            for old in before[:_MOST_CANDIDATES]:
                free = (new for new in after[:_MOST_CANDIDATES] if new not in taken)
                alike = (new for new in free if _overlap(_skeletons(old), _skeletons(new)) >= 0.5)
                likely = [new for new in alike if _launch_arguments(old) & _launch_arguments(new)]
                if len(likely) == 1:
                    self.successors[old] = likely[0]
                    taken.add(likely[0])

    def _follow_constants(self, before: list[Function], same: dict[Function, Function]) -> None:
        """A function that uses a changed constant has changed, though its text has not."""
        names: set[str] = set()
        for scope in before:
            if scope.kind == "scope" and scope in self.successors:
                kept = {statement.tokens for statement in self.successors[scope].statements}
                names.update(name for s in scope.statements if s.tokens not in kept for name in s.assigned)
        for function in before if names else ():
            if used := frozenset(name for name in names if name.encode() in function.source):
                self.changed_constants[function] = used
                if function in same:
                    self.successors[function] = same[function]

    @cached_property
    def predecessors(self) -> dict[Function, Function]:
        return {new: old for old, new in self.successors.items()}

    @cached_property
    def edited_in(self) -> dict[str, list[Function]]:
        """For each path, the new side's functions that are new or changed."""
        files = self.new_library.files.items()
        return {path: [f for f in after if f in self.created or f in self.predecessors] for path, after in files}

    @cached_property
    def edited(self) -> list[Function]:
        return [function for functions in self.edited_in.values() for function in functions]

    @cached_property
    def _callers(self) -> dict[bytes, list[Function]]:
        callers = defaultdict(list)
        for function in self.edited:
            for name in set(_CALLED.findall(function.source)):
                callers[name].append(function)
        return callers

    def callers(self, function: Function) -> list[Function]:
        """The new or changed functions that call one of the new side."""
        likely = (f for f in self._callers.get(function.name.encode(), ())[:_MOST_CANDIDATES] if f is not function)
        return [caller for caller in likely if any(function.name in s.callees for s in caller.statements)]


def _grouped(
    old: list[Function], new: list[Function], key: Callable[[Function], object]
) -> Iterable[tuple[list[Function], list[Function]]]:
    """For each key, the old functions and the new ones that have it."""
    groups: dict[object, tuple[list[Function], list[Function]]] = defaultdict(lambda: ([], []))
    for side, functions in enumerate((old, new)):
        for function in functions:
            groups[key(function)][side].append(function)
    return groups.values()


def _nearest(old: list[Function], new: list[Function], places: dict[Function, int]) -> dict[Function, Function]:
    """Pairs identical functions, such as a template's specialisations. Those left over have lost their place."""
    if len(old) > len(new):
        taken = {places[function] for function in new}
        old = sorted(old, key=lambda function: places[function] not in taken)
    return dict(zip(old, new, strict=False))


def _overlap(one: set[tuple[str, ...]], other: set[tuple[str, ...]]) -> float:
    return likeness(one, other, if_empty=0.0)
