"""Whether a change adds or changes a test of some code."""

from functools import cached_property

from rules.guards import vocabulary
from rules.guards.analysis.change import Analysis
from rules.guards.explanations import distinctive, file_stem
from rules.source.program import Function

_CALLER_DEPTH = 3


def _tokens(function: Function) -> list[tuple[str, ...]]:
    return [statement.tokens for statement in (*function.marks, *function.statements)]


class ChangedTests:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._verdicts: dict[Function, bool] = {}

    @cached_property
    def _tests(self) -> list[Function]:
        """Those that have gained something: an edited comment or a deleted line tests nothing new."""
        edited = (function for functions in self._analysis.edited_in.values() for function in functions)
        found = []
        for function in edited:
            if vocabulary.is_test(function) or vocabulary.is_test_file(function.path):
                old = self._analysis.predecessors.get(function)
                with self._analysis.sources.analysing(function.path):
                    found += [function] if set(_tokens(function)) - set(_tokens(old) if old else ()) else []
        return found

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(token for test in self._tests for tokens in _tokens(test) for token in tokens)

    @cached_property
    def _topics(self) -> set[frozenset[str]]:
        callees = {name for test in self._tests for statement in test.statements for name in statement.callees}
        titles = {name for test in self._tests for name in (test.title, file_stem(test.path))}
        return set(map(distinctive, callees | titles))

    def cover(self, old: Function) -> bool:
        """A test names the function or one that leads to it, or is named after it or its file."""
        if old not in self._verdicts:
            function = self._analysis.successors[old]
            subjects = [distinctive(name) for name in (function.name, function.owner, file_stem(function.path))]
            is_named_after = any(2 * len(own & topic) >= len(own) > 0 for own in subjects for topic in self._topics)
            self._verdicts[old] = is_named_after or bool(self._tests and self._ways_in(function) & self._names)
        return self._verdicts[old]

    def _ways_in(self, function: Function) -> set[str]:
        in_file = self._analysis.new.library.files[function.path]
        found = level = {function}
        for _ in range(_CALLER_DEPTH):
            callers = {caller for callee in level for caller in self._analysis.callers(callee)}
            level = (
                callers | {f for f in in_file for callee in level if callee.name and callee.name.encode() in f.source}
            ) - found
            found = found | level
        return {name for one in found for name in (one.name, *one.owner.split(".")) if name}
