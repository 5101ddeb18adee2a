"""A check taken apart into the separate things that it rejects."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from rules.guards import primitives
from rules.guards.analysis.demands import CLOSE, Demand
from rules.guards.analysis.side import FunctionSide
from rules.matching.statements import likeness
from rules.source import logic
from rules.source.body import Condition
from rules.source.expression import CALL, LIST, MEMBER, Expr
from rules.source.logic import FALSE, TRUE, Fact, Formula, all_of, formula, negate
from rules.source.program import Statement
from rules.source.tokens import is_string, words

_IN_DEBUG_BUILDS = negate(formula(Expr(CALL, (Expr("defined"), Expr("NDEBUG")))))
_SIZES = primitives.word_set("len length size numel shape count")
_RANKS = primitives.word_set("dim ndim ndimension rank")
_FORM = primitives.word_set("shape dtype size isfinite isnan")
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
    def subjects(self) -> frozenset[object]:
        return frozenset(map(logic.subject, self.facts)) or frozenset([None])

    @cached_property
    def calls(self) -> list[Expr]:
        calls = (call for fact in self.facts for factor in fact.factors for call in factor.calls)
        return [call for call in calls if call.args[0] != CLOSE and call.name not in ("len", "isinstance", "abs")]

    @cached_property
    def words(self) -> frozenset[str]:
        """Of what it tests, without the values that it compares that with."""
        return words_of(self.rejects if self.own == TRUE else self.own)

    @cached_property
    def properties(self) -> frozenset[str]:
        """Its words without those of its variables."""
        return self.words - {word for name in logic.variables(self.own) for word in words(name)}

    @property
    def is_about_form(self) -> bool:
        """Rather than about the values in a result."""
        return not _FORM.isdisjoint(self.words) or all(map(_is_vague, self.facts))

    @property
    def is_comparison(self) -> bool:
        """With a reference, to within a tolerance."""
        return any(factor.op == CALL and "close" in factor.name for fact in self.facts for factor in fact.factors)

    @property
    def is_exact(self) -> bool:
        """Whether it pins its subject to one value, or to within a tolerance."""
        return self.is_comparison or any(fact.op in ("!=", "is not") for fact in self.facts)

    @cached_property
    def message(self) -> str:
        return " ".join(words(" ".join(t for t in self.statement.tokens if is_string(t) and t.count(" ") > 1)))


def words_of(condition: Formula) -> frozenset[str]:
    return frozenset(word for name in logic.names(condition) for word in words(name)) - _FILLER


def clauses_of(
    side: FunctionSide, statement: Statement, skip: Callable[[Condition], bool] | None = None
) -> list[Clause]:
    return clauses_for(side, statement, side.demands(statement), skip)


def clauses_for(
    side: FunctionSide, statement: Statement, demands: list[Demand], skip: Callable[[Condition], bool] | None = None
) -> list[Clause]:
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
        sources = [side.body.definition(name, statement) for name in start.names]
        tests_a_call = bool(start.callees[start is statement :]) or any(s and s.callees for s in sources)
        for part in sorted(logic.split(own, "or"), key=repr) if own != FALSE else ():
            found.append(Clause(statement, start, part, all_of([reached, part]), demand.is_debug_only, tests_a_call))
    return found


def more_values(old: Clause, new: Clause) -> int:
    """By how many values a list of accepted ones has grown, if no more than that has changed."""
    before, after = logic.split(old.rejects, "and"), logic.split(new.rejects, "and")
    listed = {part.term for part in before if isinstance(part, Fact) and part.op in ("!=", "is not")}
    added = after - before
    return len(added) * all(isinstance(p, Fact) and p.op in ("!=", "is not") and p.term in listed for p in added)


def pins_a_field(old: Clause, new: Clause) -> bool:
    """`r == 2` has become `r.count == 2`."""
    is_same_value = {fact.value for fact in old.facts} == {fact.value for fact in new.facts}
    return old.is_exact and new.is_exact and not new.is_about_form and old.words < new.words and is_same_value


def is_respelling(old: Clause, new: Clause, is_in_place: bool, in_test: bool) -> bool:
    """Whether a clause that is neither provably weaker nor stronger is about the same thing."""
    if old.own == new.own or (old.own == TRUE and new.own == TRUE):
        return True
    if len(old.facts) > 2 and len(old.subjects) == 1 and old.subjects.isdisjoint(new.subjects) and not in_test:
        return old.words <= new.words and len(new.facts) > 1  # a list of values has given way to a property
    if old.message and old.message == new.message:
        return True
    said = [frozenset(words(clause.message)) for clause in (old, new)]
    if is_in_place and min(map(len, said)) > 5 and likeness(*said) >= 0.75:
        return True
    if in_test:
        is_vaguer = old.is_exact and not new.is_exact and all(_is_vague(fact) for fact in new.facts)
        only_the_form = _FORM & new.properties and _FORM.isdisjoint(old.words) and not new.is_comparison
        tested = [{f for fact in one.facts for f in fact.factors if f.op == CALL} for one in (old, new)]
        only_the_form = only_the_form and not tested[0] & tested[1]
        if old.own == negate(new.own):  # it expects the opposite
            return True
        if all(map(_is_vague, old.facts)) and logic.variables(old.own) & logic.variables(new.own) - {"self"}:
            return True
        return not is_vaguer and not only_the_form and (is_in_place or likeness(old.words, new.words) >= 0.4)
    if _pins_the_rank_too(old, new):
        return True
    if _bound_opposite_ends(old, new) or _test_other_properties(old, new):
        return False
    return bool(old.subjects & new.subjects) or likeness(old.words, new.words) >= (0.3 if is_in_place else 0.7)


def _pins_the_rank_too(old: Clause, new: Clause) -> bool:
    """`x.shape == (m, n)` says that `x.ndim == 2`."""
    if not old.is_exact or not new.is_exact or len(old.facts) != 1 or not old.properties & _RANKS:
        return False
    shapes = [f.args[0] for f in new.facts[0].factors if f.op == MEMBER and f.name == "shape"]
    lengths = [len(factor.args) for factor in new.facts[0].factors if factor.op == LIST]
    return lengths == [old.facts[0].value] and any(shape.variables == logic.variables(old.own) for shape in shapes)


def _test_other_properties(old: Clause, new: Clause) -> bool:
    """`x.is_cuda` does not stand in for `x.is_contiguous()`."""
    before, after = old.properties, new.properties
    return bool(before and after) and before.isdisjoint(after) and not (before & _SIZES and after & _SIZES)


def _is_vague(fact: Fact) -> bool:
    """Rejecting only None, or only one member."""
    return any(factor.op == "in" for factor in fact.factors) or (fact.op == "==" and fact.factors[0].op != CALL)


def _bound_opposite_ends(old: Clause, new: Clause) -> bool:
    """`n > 0` does not stand in for `n <= 1024`, nor for `n % 8 == 0`."""
    if len(old.facts) != 1 or len(new.facts) != 1:
        return False
    (one,), (other,) = old.facts, new.facts
    is_modular = [any(factor.op == "%" for factor in fact.factors) for fact in (one, other)]
    is_opposite = one.term == other.term and {one.op, other.op} == {"<=", ">="}
    return is_opposite or (is_modular[0] != is_modular[1] and (one.is_ordering or other.is_ordering))


def is_other_branch(clause: Clause, narrowed: Clause, rival: Clause, in_test: bool) -> bool:
    """Whether the cases that a check has left have got a check of their own."""
    if rival.statement is narrowed.statement:
        return not logic.satisfiable(all_of([narrowed.rejects, rival.rejects]))
    if clause.message and clause.message == rival.message:
        return rival.own != narrowed.own
    block = rival.start.parent
    is_equality = all(
        len(c.facts) == 1 and c.facts[0].op in ("!=", "is not") and c.facts[0].factors[1:] for c in (clause, rival)
    )
    branches = (narrowed.start.parent, narrowed.start.parent and narrowed.start.parent.parent)
    is_beside = block is not None and any(one and (one in block.rivals or block in one.rivals) for one in branches)
    if is_beside and clause.subjects == rival.subjects and clause.is_exact and rival.is_exact:
        return True
    if is_beside and in_test and _call_the_same_helper(clause, rival):
        return True
    return is_beside and is_equality and not set(clause.facts[0].factors).isdisjoint(rival.facts[0].factors)


def _call_the_same_helper(one: Clause, other: Clause) -> bool:
    """On the same variables, though its options may differ."""
    first, second = one.statement.call, other.statement.call
    if not first or not second or first.name != second.name or not first.positional:
        return False
    return first.positional == second.positional and one.is_exact == other.is_exact


def has_more_alternatives(old: Clause, new: Clause) -> bool:
    """Whether it only accepts further cases that are spelled like one it had: `is_sm120 || is_sm121`."""
    before, after = logic.split(old.rejects, "and"), logic.split(new.rejects, "and")

    def stems(part: Formula) -> frozenset[str]:
        return frozenset(word.rstrip("0123456789") for word in words_of(part))

    def is_like_an_old_one(part: Formula) -> bool:
        own = (one for one in logic.split(old.own, "and") if isinstance(one, Fact))
        return (
            isinstance(part, Fact)
            and not part.is_ordering
            and any(
                (one.op, one.value) == (part.op, part.value) and likeness(stems(one), stems(part)) > 0.5 for one in own
            )
        )

    return more_values(old, new) > 0 or (before < after and all(map(is_like_an_old_one, after - before)))
