"""A function before and after a change."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from rules.guards import vocabulary
from rules.guards.analysis.change import Analysis
from rules.guards.analysis.demands import Demands
from rules.guards.analysis.parametrize import NewCases
from rules.guards.analysis.side import FunctionSide
from rules.matching.budget import SECONDS_FOR_A_FUNCTION, Budget
from rules.matching.inlining import inlined, without_new_lambdas
from rules.matching.statements import StatementMatch
from rules.source.body import Body
from rules.source.logic import is_boolean
from rules.source.program import Function, Statement

_MOST_DEFINITIONS = 20
_NEIGHBOURS = 4


def _only_computes(statement: Statement) -> bool:
    return not statement.callees and not statement.keyword and len(statement.tokens) > 1


class FunctionPair(StatementMatch):
    def __init__(self, analysis: Analysis, old: Function, new: Function) -> None:
        self.analysis = analysis
        self.budget = Budget(SECONDS_FOR_A_FUNCTION, f"the code from line {new.header.line} on")
        # Helpers that exist on one side only are put back into their callers, which undoes a split or a merge.
        before = _with_helpers(old, new, analysis.old, analysis.deleted)
        after = _with_helpers(new, old, analysis.new, analysis.created)
        super().__init__(before, after, analysis.changed_constants.get(old, frozenset()))
        self.old = FunctionSide(self.old_body, analysis.old, after)
        self.new = FunctionSide(after, analysis.new, self.old_body)
        self.new_cases = NewCases(self.old, self.new)

    @cached_property
    def suspects(self) -> list[Statement]:
        """The unsettled ones, without those that are plainly work, which spares looking up what they call."""
        return [s for s in self.unsettled if not (_only_computes(s) or self._is_same_work(s))]

    def is_rewritten_around(self, check: Statement) -> bool:
        """Whether the code around it has changed so much that the new code cannot be held to its letter."""
        sides = self.old.body.before(check), self.old.body.after(check)
        work = [statement for side in sides for statement in islice(filter(self.old.is_work, side), _NEIGHBOURS)]
        return len(work) > 2 and 2 * sum(map(self.is_unedited, work)) < len(work)

    def has_new_callee(self, statement: Statement) -> bool:
        """Whether a statement of the head calls something that the base did not."""
        return not self.old.body.callees.issuperset(statement.callees)

    def _is_same_work(self, statement: Statement) -> bool:
        call, twin = statement.call, self.twins.get(statement)
        if not (call and twin and twin.call and twin.call.name == call.name) or vocabulary.suggests_check(call.name):
            return False
        is_plain = not call.name.isupper() and not any(map(is_boolean, call.positional))
        return is_plain and call.name not in self.old.reader.settings.checks and self.runs_as_before(statement)


def pairs(analysis: Analysis, old: Function) -> Iterator[FunctionPair]:
    """With its successor; and a macro also with each new definition under another `#if`."""
    new = analysis.successors[old]
    yield FunctionPair(analysis, old, new)
    if old.kind == "macro" and old.header.flags != new.header.flags:
        namesakes = analysis.new.library.changed(new.name, new.path)[:_MOST_DEFINITIONS]
        yield from (FunctionPair(analysis, old, f) for f in namesakes if f in analysis.created and f.kind == "macro")


def _with_helpers(function: Function, other: Function, reader: Demands, one_sided: set[Function]) -> Body:
    def helper_of(name: str, path: str) -> Function | None:
        if name in lambdas:
            return lambdas[name]
        found = reader.library.changed(name, path)
        if found == [function]:  # `add` may forward to `detail::add`
            found = [f for f in reader.library.namesakes(name, path) if f is not function]
        if len(found) != 1 or (helper := found[0]) not in one_sided:
            return None
        is_launched = vocabulary.is_kernel(helper) and not vocabulary.is_kernel(function)
        is_foreign = vocabulary.is_test_file(helper.path) != vocabulary.is_test_file(function.path)
        is_still_called = any(name in statement.callees for statement in other.statements)
        return None if is_launched or is_foreign or is_still_called or reader.only_checks(helper) else helper

    statements, lambdas = without_new_lambdas(function, other)
    return Body(function, inlined(function, statements, helper_of) if one_sided or lambdas else None)
