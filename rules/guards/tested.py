"""How a change's tests relate to its code."""

from functools import cached_property

from rules.guards import vocabulary
from rules.guards.analysis.change import Analysis
from rules.guards.detectors.detector import Loss
from rules.guards.explanations import distinctive, file_stem, subject_of
from rules.source.caching import cached_method
from rules.source.program import Function

_CALLER_DEPTH, _MOST_FUNCTIONS = 3, 200


def _tokens(function: Function | None) -> list[tuple[str, ...]]:
    return [statement.tokens for statement in (*function.marks, *function.statements)] if function else []


def _extent(test: Function) -> tuple[int, int]:
    """How many assertions it has, and how much its tables hold."""
    tables = (mark for mark in test.marks if "parametrize" in mark.callees and "marks" not in mark.names)
    return sum(map(vocabulary.looks_like_a_check, test.statements)), sum(len(table.tokens) for table in tables)


class _Tests:
    """Some functions of test files, and the code that they reach."""

    def __init__(self, functions: list[Function], analysis: Analysis) -> None:
        self._analysis = analysis
        self._names = frozenset(token for test in functions for tokens in _tokens(test) for token in tokens)
        callees = {name for test in functions for statement in test.statements for name in statement.callees}
        titles = {name for test in functions for name in (test.title, file_stem(test.path))}
        self._topics = set(map(distinctive, callees | titles))

    @cached_method
    def reach(self, function: Function) -> bool:
        """One of them names the function or one that leads to it, or is named after it or its file."""
        subjects = [distinctive(name) for name in (function.name, function.owner, file_stem(function.path))]
        is_named_after = any(2 * len(own & topic) >= len(own) > 0 for own in subjects for topic in self._topics)
        return is_named_after or bool(self._names and self._entry_points(function) & self._names)

    def _entry_points(self, function: Function) -> set[str]:
        in_file = self._analysis.new.library.files[function.path]
        found = level = {function}
        for _ in range(_CALLER_DEPTH):
            callers = {caller for callee in level for caller in self._analysis.callers(callee)}
            callers |= {f for f in in_file for callee in level if callee.name and callee.name.encode() in f.source}
            level = callers - found
            found = found | level
        return {name for one in found for name in (one.name, *one.owner.split(".")) if name}


class ChangedTests:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    @cached_property
    def _edited(self) -> list[Function]:
        """Those that have gained something: an edited comment or a deleted line tests nothing new."""
        found = []
        for function in self._analysis.edited:
            if vocabulary.is_test(function) or vocabulary.is_test_file(function.path):
                with self._analysis.sources.analysing(function.path):
                    found += [function] if self._gained(function) else []
        return found

    def _gained(self, test: Function) -> set[tuple[str, ...]]:
        return set(_tokens(test)) - set(_tokens(self._analysis.predecessors.get(test)))

    @cached_property
    def _all(self) -> _Tests:
        return _Tests(self._edited, self._analysis)

    @cached_property
    def _grown_functions(self) -> list[Function]:
        return list(filter(self._has_grown, self._edited))

    @cached_property
    def _grown(self) -> _Tests:
        return _Tests(self._grown_functions, self._analysis)

    def _has_grown(self, test: Function) -> bool:
        """A test that is only adapted, or gains only a skip, shows nothing new."""
        old = self._analysis.predecessors.get(test)
        before, after = (sum(len(t) for t in _tokens(f) if "skip" not in "".join(t[:6]).lower()) for f in (old, test))
        return after > before

    @property
    def have_grown(self) -> bool:
        return bool(self._grown_functions)

    def cover(self, old: Function) -> bool:
        """Whether a test of it is added or edited."""
        return self._all.reach(self._analysis.successors[old])

    def extend(self, old: Function) -> bool:
        """Whether a test of it is added or extended."""
        return old in self._analysis.successors and self._grown.reach(self._analysis.successors[old])

    def exercise(self, loss: Loss) -> bool:
        """Whether what the tests gain speaks of a refusal's subject."""
        return not self._gained_words.isdisjoint(subject_of(loss))

    @cached_property
    def _gained_words(self) -> frozenset[str]:
        gained = map(self._gained, self._grown_functions)
        return distinctive(" ".join({token for statements in gained for tokens in statements for token in tokens}))

    def make_up_for(self, loss: Loss) -> bool:
        """Whether the test that loses something, or its file, gains assertions or cases. A tolerance stands alone."""
        old, new = loss.function, self._analysis.successors.get(loss.function)
        path = self._analysis.new_paths.get(old.path)
        if loss.kind == "tolerance" or (loss.kind, loss.how) == ("test-disabled", "removed"):
            return False
        if any(f.path == path and f is not new for f in self._grown_functions):
            return True
        return new is not None and any(after > before for before, after in zip(_extent(old), _extent(new), strict=True))

    def exchange_it(self, loss: Loss) -> bool:
        """Whether the test that loses an assertion has a new one, or no longer has the variable that it was about."""
        new, known = self._analysis.successors.get(loss.function), set(_tokens(loss.function))
        statements = new.statements if new else ()
        own = loss.check.names & {name for s in loss.function.statements for name in s.targets}
        if own and not any(own & s.names for s in statements):
            return True
        return any(vocabulary.looks_like_a_check(s) and s.tokens not in known and s is not loss.now for s in statements)

    @cached_property
    def lose_subjects(self) -> bool:
        return any(vocabulary.is_product_code(function.path) for function in self._analysis.deleted)

    @cached_property
    def _changed_code(self) -> list[Function]:
        edited = (new for old, new in self._analysis.successors.items() if _tokens(old) != _tokens(new))
        return [f for f in edited if vocabulary.is_product_code(f.path) and not vocabulary.is_test(f)]

    def runs_changed_code(self, test: Function) -> bool:
        tests = _Tests([test], self._analysis)
        return any(map(tests.reach, self._changed_code[:_MOST_FUNCTIONS]))
