"""Tells the cases that a change adds to a parametrised test from those that the test already had."""

import re
from collections.abc import Iterator
from functools import cached_property

from rules.guards import vocabulary
from rules.guards.analysis.side import FunctionSide
from rules.source.expression import CALL, LIST, Expr
from rules.source.logic import Fact, Formula, all_of, formula, satisfiable
from rules.source.polynomial import constant
from rules.source.program import Statement


def _inputs(side: FunctionSide) -> set[str]:
    """The tokens of its parameters, of its tables, and of the module, where tables may be built."""
    function = side.function
    scopes = (f for f in side.reader.set_ups(function.path) if f.kind == "scope")
    statements = (function.header, *function.marks, *(s for scope in scopes for s in scope.statements))
    return {token for statement in statements if "skip" not in statement.text[:40] for token in statement.tokens}


class NewCases:
    def __init__(self, old: FunctionSide, new: FunctionSide) -> None:
        self._old, self._new = old, new

    @cached_property
    def parameters(self) -> set[str]:
        tables = " ".join(mark.text for mark in self._new.function.marks)
        fresh = set(self._new.function.parameters) - self._old.body.names
        return {name for name in fresh if name in tables or not vocabulary.is_test(self._new.function)}

    @cached_property
    def values(self) -> set[str]:
        return _inputs(self._new) - _inputs(self._old)

    def are_all(self, cases: Formula) -> bool:
        """Whether only new cases can meet a condition."""
        if isinstance(cases, Fact):
            return self._needs_something_new(cases) or self._excludes_every_old_value(cases)
        verdicts = list(map(self.are_all, cases.parts))
        return any(verdicts) if cases.op == "and" else all(verdicts)

    def _excludes_every_old_value(self, fact: Fact) -> bool:
        """`d > 128`, where `d` used to be 64 or 128."""
        name = fact.factors[0]
        cells = [row[name.op] for mark in self._old.function.marks for row in table_rows(mark) if name.op in row]
        if not cells or self._new.body.assignments(name.op) or any(constant(cell) is None for cell in cells):
            return False
        return not any(satisfiable(all_of([fact, formula(Expr("==", (name, cell)))])) for cell in cells)

    def _needs_something_new(self, fact: Fact) -> bool:
        leaves = {node.op for factor in fact.factors for node in factor.walk() if not node.args}
        is_truth = (fact.op, fact.value) == ("!=", 0)
        if leaves & self.parameters:  # a helper's new option is off for its old callers
            return is_truth or fact.op == "is" or vocabulary.is_test(self._new.function)
        value = fact.value.op if isinstance(fact.value, Expr) else str(fact.value)
        is_about_input = not leaves.isdisjoint(self._new.function.parameters)
        return is_about_input and (is_truth or fact.op in ("is", "==")) and not self.values.isdisjoint({value, *leaves})


def table_rows(mark: Statement) -> Iterator[dict[str, Expr]]:
    """Each row's cells by column, if the decorator holds a table that is written out."""
    if not (mark.call and mark.call.name == "parametrize" and len(mark.call.positional) > 1):
        return
    names, table = mark.call.positional[:2]
    columns = re.findall(r"\w+", " ".join(node.op for node in names.walk() if not node.args))
    for row in table.args if table.op == LIST else ():
        is_param = row.op == CALL and (row.name == "param" or len(columns) > 1)
        cells = row.positional if is_param else row.args if row.op == LIST else [row]
        yield dict(zip(columns, cells, strict=False))
