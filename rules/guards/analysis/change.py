"""Both sides of a change, matched, with what each side's statements demand."""

import re
from collections.abc import Iterable
from functools import cached_property

from rules.change import Change
from rules.diff import Version
from rules.guards import vocabulary
from rules.guards.analysis.demands import Demands
from rules.guards.settings import GuardSettings
from rules.matching.functions import FunctionMatch
from rules.patterns import lazy
from rules.source.caching import cached_method
from rules.source.program import Function, Statement, declared

_NAME = lazy(rb"\w*[a-z\d][_A-Z]\w+")  # of two words at least, which a comment seldom holds by chance
_SKIP = lazy(rb"skip|xfail", re.I)


def _skipping(set_ups: list[Function]) -> list[list[str]]:
    """The statements of those that may skip. To import a skip mark, as most test files do, is no statement."""
    texts = ([s.text for s in function.statements] for function in set_ups if _SKIP.search(function.source))
    return [statements for statements in texts if any(_SKIP.search(text.encode()) for text in statements)]


class Analysis(FunctionMatch):
    def __init__(self, change: Change, settings: GuardSettings) -> None:
        super().__init__(change, settings.exclude)
        self.old, self.new = Demands(self.old_library, settings), Demands(self.new_library, settings)
        for before, after in self.files:
            if before and after:
                with self.sources.analysing(after[0].path):
                    self._follow_skips(before, after)

    def _follow_skips(self, before: list[Function], after: list[Function]) -> None:
        """A test has changed when its module or its fixture gains a skip."""
        same = {function: self.unchanged[function] for function in before if function in self.unchanged}
        kept = {*same, *same.values()}
        old, new = ([f for f in side if f not in kept and vocabulary.is_set_up(f)] for side in (before, after))
        if _skipping(new) and _skipping(new) != _skipping(old):
            self.successors |= {one: other for one, other in same.items() if vocabulary.is_test(one)}

    @cached_method
    def is_retired(self, name: str) -> bool:
        """The changed files defined the name, and no longer mention it."""
        if name not in self._defined:
            return False
        word = re.escape(name.encode())
        whole = re.compile(rb"%b\b(?<!\w%b)" % (word, word))  # a literal start is quick to find
        return not any(whole.search(self.sources.text(file.path, 1)) for file in self.sources.files if file.new)

    @cached_property
    def names_taken_out(self) -> frozenset[str]:
        """The names in the product's changed files that none of them holds any more."""
        before = self._product_names(file.old for file in self.sources.files)
        after = self._product_names(file.new for file in self.sources.files)
        return frozenset(name.decode() for name in before - after)

    def _product_names(self, versions: Iterable[Version | None]) -> set[bytes]:
        product = (version for version in versions if version and not vocabulary.is_test_file(version.path))
        return {name for version in product for name in _NAME.findall(self.sources.contents.get(version, b""))}

    @cached_property
    def _defined(self) -> frozenset[str]:
        """What may have been retired. Helpers that only check do not count."""
        names = set()
        for function in (*self.deleted, *self.successors):
            if function in self.deleted and (function.kind == "scope" or not self.old.only_checks(function)):
                names.add(function.name.rpartition(".")[2])
            if function.kind == "scope":
                names.update(name for statement in function.statements for name in _declared_in(statement))
        return frozenset(names - {""})


def _declared_in(statement: Statement) -> list[str]:
    return list(statement.assigned) or ([] if statement.callees else [declared(statement.expr)])
