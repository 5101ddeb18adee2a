"""A check taken apart into the separate things that it rejects."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from rules.guards import primitives
from rules.guards.analysis.demands import CLOSE, Demand
from rules.guards.analysis.side import FunctionSide
from rules.source import logic
from rules.source.body import Condition
from rules.source.expression import CALL, Expr
from rules.source.logic import FALSE, TRUE, Fact, Formula, all_of, formula, negate
from rules.source.program import Statement
from rules.source.tokens import Tokens, is_string, words, words_in

_IN_DEBUG_BUILDS = negate(formula(Expr(CALL, (Expr("defined"), Expr("NDEBUG")))))
FORM = primitives.word_set("shape dtype size isfinite isnan")
_FILLER = primitives.word_set("self this torch std np is get has item all value")


@dataclass(frozen=True, eq=False)
class Clause:
    statement: Statement
    """The assertion, or the `throw`."""
    start: Statement
    """The assertion, or the `if` around the `throw`."""
    own: Formula
    """What it rejects once it is reached."""
    rejects: Formula
    is_debug_only: bool
    tests_a_call: bool

    @cached_property
    def facts(self) -> list[Fact]:
        return list(logic.facts(self.rejects if self.own == TRUE else self.own))

    @cached_property
    def factors(self) -> list[Expr]:
        return [factor for fact in self.facts for factor in fact.factors]

    @cached_property
    def variables(self) -> frozenset[str]:
        return logic.variables(self.own)

    @cached_property
    def subjects(self) -> frozenset[object]:
        return frozenset(map(logic.subject, self.facts)) or frozenset([None])

    @cached_property
    def calls(self) -> list[Expr]:
        calls = (call for factor in self.factors for call in factor.calls)
        return [call for call in calls if call.args[0] != CLOSE and call.name not in ("len", "isinstance", "abs")]

    @cached_property
    def words(self) -> frozenset[str]:
        """Of what it tests, without the values that it compares that with."""
        return words_of(self.rejects if self.own == TRUE else self.own)

    @cached_property
    def properties(self) -> frozenset[str]:
        """Its words without those of its variables."""
        return self.words - words_in(self.variables)

    @property
    def is_vague(self) -> bool:
        """Whether it rejects only None, or only one member."""
        return all(map(_is_vague, self.facts))

    @property
    def is_about_form(self) -> bool:
        """Rather than about the values in a result."""
        return not FORM.isdisjoint(self.words) or self.is_vague

    @property
    def is_comparison(self) -> bool:
        """With a reference, to within a tolerance."""
        return any(factor.op == CALL and "close" in factor.name for factor in self.factors)

    @property
    def is_exact(self) -> bool:
        """Whether it pins its subject to one value, or to within a tolerance."""
        return self.is_comparison or any(fact.is_not_equal for fact in self.facts)

    @cached_property
    def message(self) -> Tokens:
        """The words of its error message."""
        return words(" ".join(t for t in self.statement.tokens if is_string(t) and t.count(" ") > 1))


def _is_vague(fact: Fact) -> bool:
    return any(factor.op == "in" for factor in fact.factors) or (fact.op == "==" and fact.factors[0].op != CALL)


def words_of(condition: Formula) -> frozenset[str]:
    return words_in(logic.names(condition)) - _FILLER


def clauses_of(
    side: FunctionSide,
    statement: Statement,
    skip: Callable[[Condition], bool] | None = None,
    demands: list[Demand] | None = None,
) -> list[Clause]:
    """`skip` picks conditions around the statement to leave out. The demands are by default its own."""
    demands = side.demands(statement) if demands is None else demands
    found = []
    around = [c for c in side.conditions(statement) if not (skip and skip(c))] if demands else []
    for demand in demands:
        conditions = around
        own, start = negate(formula(side.expand(demand.condition, statement))), statement
        own = negate(formula(demand.condition)) if own == FALSE else own  # it tests constants
        if own == TRUE and (parent := statement.parent) and parent.role in ("branch", "else", "catch"):
            start = parent
            if parent.role == "branch":
                own, conditions = side.test(parent), [c for c in conditions if c.head is not parent]
        reached = all_of([side.reached(statement, conditions), _IN_DEBUG_BUILDS if demand.is_debug_only else TRUE])
        tested_calls = start.callees[1:] if start is statement else start.callees  # the first is the check itself
        tests_a_call = bool(tested_calls) or any(s.callees for s in side.body.definitions(start.names, statement))
        for part in sorted(logic.split(own, "or"), key=repr) if own != FALSE else ():
            found.append(Clause(statement, start, part, all_of([reached, part]), demand.is_debug_only, tests_a_call))
    return found
