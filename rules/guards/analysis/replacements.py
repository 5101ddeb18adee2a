"""Where nothing can be proven: whether a new check looks like the replacement of an old one."""

from itertools import filterfalse, islice
from typing import Literal

from rules.guards import primitives
from rules.guards.analysis.clauses import FORM, Clause, clauses_of, words_of
from rules.guards.analysis.head_checks import HeadChecks
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.side import FunctionSide
from rules.matching.statements import likeness
from rules.source import logic
from rules.source.expression import CALL, LIST, MEMBER, SELF
from rules.source.logic import Fact, Formula, all_of, implies, negate
from rules.source.program import Statement

_NEARBY = 60
_SIZES = primitives.word_set("len length size numel shape count")
_RANKS = primitives.word_set("dim ndim ndimension rank")


class Replacements:
    def __init__(self, pair: FunctionPair, head: HeadChecks) -> None:
        self.pair, self.old, self.new, self.head = pair, pair.old, pair.new, head
        self._replaced: dict[Statement, Statement] = {}

    def is_replaced(self, clause: Clause, successors: list[Clause], candidates: list[Clause]) -> bool:
        """By a check that is neither provably weaker nor provably as strong."""
        in_test, looped = self.old.is_test_code, {other: self._looped_over(other) for other in candidates}
        if any(clause.variables & names and clause.properties <= other.words for other, names in looped.items()):
            return True
        if not in_test and clause.variables <= self.new.body.names:  # a loop over other variables is no replacement
            candidates = [other for other in candidates if not looped[other] or clause.variables & looped[other]]
        candidates = [other for other in candidates if not self._is_about_something_else(clause, other)]
        for other in candidates:
            is_in_place = other in successors or (in_test and not successors and self._takes_its_place(clause, other))
            is_available = other in successors or self._is_free(other, clause)
            if is_available and _is_respelling(clause, other, is_in_place, in_test):
                self._replaced[other.statement] = clause.statement
                return True
        if in_test and any(self._is_handed_to_a_helper(clause, s) for s in self.pair.added[:_NEARBY]):
            return True
        return self.pair.is_rewritten_around(clause.start) and any(is_similar(clause, other) for other in candidates)

    def is_rest_checked(self, clause: Clause, narrowed: Clause, candidates: list[Clause]) -> bool:
        """Whether what a narrowed check lets through is checked elsewhere, or is a test's new case."""
        if any(_is_other_branch(clause, narrowed, rival, self.old.is_test_code) for rival in candidates):
            return True
        if not self.old.is_test_code:
            return False
        extra = logic.split(narrowed.rejects, "and") - logic.split(clause.rejects, "and")
        if extra and self.pair.new_cases.are_all(negate(all_of(extra))):
            return True
        if how_narrowed(clause, narrowed) == "conditional" and self._reaches_later_assertions(narrowed):
            return True
        return not narrowed.is_exact and any(_pins_a_field(clause, other) for other in candidates)

    def has_new_check_of_its_input(self, clause: Clause) -> bool:
        """Whether a new check tests something that comes from the same parameters, which reading cannot weigh."""
        own = _sources(self.old, clause) & set(self.old.function.parameters) - SELF
        return any(own & _sources(self.new, other) for other in self.head.fresh[:_NEARBY])

    def _looped_over(self, other: Clause) -> set[str]:
        """What a new loop puts a check to: `for t in (q, k): assert t.is_cuda` checks `q` and `k`."""
        loops = self.new.body.loops_around(other.statement)
        if "for" in other.start.tokens:
            loops.append(other.start)
        return {
            name for s in filterfalse(self.pair.is_unedited, loops) for name in self.new.sources(s.names, s).variables
        }

    def _is_about_something_else(self, clause: Clause, other: Clause) -> bool:
        """Whether the two test different variables, all of which both versions have and set in the same way."""
        before, after = (set(filter(self.new.has_variable, c.variables - SELF)) for c in (clause, other))
        if not self.new.body.names >= clause.variables or self._follows_its_code(clause, other):
            return False
        if any(item.names & before and item.names & after for item in self.new.function.signature):
            return False  # a parameter and its type
        is_settled = all(self.old.has_variable(name) and name not in self.pair.redefined for name in before | after)
        return bool(before and after) and before.isdisjoint(after) and is_settled

    def _follows_its_code(self, clause: Clause, other: Clause) -> bool:
        """Whether the code behind it has changed from the one's variables to the other's too."""
        dropped, taken = clause.variables - other.variables, other.variables - clause.variables
        users = (s for s in islice(self.old.body.after(clause.start), _NEARBY) if dropped & s.names)
        twins = self.pair.twins_of(islice(filter(self.old.is_work, users), 1))
        return any(dropped.isdisjoint(twin.names) and taken <= twin.names for twin in twins)

    def _takes_its_place(self, clause: Clause, other: Clause) -> bool:
        """Whether a new check of one of its variables follows the same untouched statement as it did."""
        if other.start in self.pair.origins or (clause.start.expr.variables - SELF).isdisjoint(other.start.names):
            return False
        before, after = (
            next(filter(self.pair.is_unedited, islice(side.body.before(one.start), _NEARBY)), None)
            for side, one in ((self.old, clause), (self.new, other))
        )
        return (self.pair.twins[before] if before else None) is after

    def _is_free(self, other: Clause, clause: Clause) -> bool:
        """In a test, one new assertion replaces one old one, unless it compares more."""
        is_taken = self._replaced.get(other.statement, clause.statement) is not clause.statement
        is_in_new_loop = any(loop not in self.pair.origins for loop in self.new.body.loops_around(other.statement))
        return not (self.old.is_test_code and is_taken) or is_in_new_loop or clause.words <= other.words

    def _is_handed_to_a_helper(self, clause: Clause, statement: Statement) -> bool:
        """Whether what a test compared now goes to a comparison that the repository has written itself."""
        if not (call := statement.call):
            return False
        shared = call.variables & _sources(self.old, clause)
        if not shared or not any(f.kind == "function" for f in self.new.reader.helpers_of(statement)):
            return False
        compares = any(not other.is_about_form for other in self.head.clauses(statement))
        return call.name not in self.old.body.callees and (compares or (clause.is_comparison and len(shared) > 1))

    def _reaches_later_assertions(self, narrowed: Clause) -> bool:
        """In a test: the cases that leave its branch reach the assertions that the others did, on the same result."""
        branch, body = narrowed.start.parent, self.new.body
        if not branch or branch not in self.pair.origins or self.pair.is_unedited(branch):
            return False
        if body.children[branch][-1].keyword not in ("continue", "return"):
            return False
        later = (s for s in islice(body.after(branch, branch.parent), _NEARBY) if s.parent is branch.parent)
        exact = (clause for statement in later for clause in clauses_of(self.new, statement) if clause.is_exact)
        return any(narrowed.variables & clause.variables - SELF for clause in exact)


def _sources(side: FunctionSide, clause: Clause) -> set[str]:
    return side.sources(clause.start.expr.variables, clause.start).variables


def is_similar(old: Clause, new: Clause) -> bool:
    return likeness(old.words, new.words) >= 0.3 or likeness(set(old.message), set(new.message), if_empty=0) >= 0.5


def how_narrowed(old: Clause, new: Clause) -> Literal["debug-only", "one-more-value", "conditional", "weakened"]:
    if new.is_debug_only and not old.is_debug_only:
        return "debug-only"
    if _more_values(old, new) == 1:
        return "one-more-value"
    return "conditional" if implies(old.own, new.own) else "weakened"


def _more_values(old: Clause, new: Clause) -> int:
    """By how many values a list of accepted ones has grown, if no more than that has changed."""
    before, after = logic.split(old.rejects, "and"), logic.split(new.rejects, "and")
    listed = {part.term for part in before if isinstance(part, Fact) and part.is_not_equal}
    added = after - before
    return len(added) if all(isinstance(p, Fact) and p.is_not_equal and p.term in listed for p in added) else 0


def has_more_alternatives(old: Clause, new: Clause) -> bool:
    """Whether it only accepts further cases that are spelled like one it had: `is_sm120 || is_sm121`."""
    before, after = logic.split(old.rejects, "and"), logic.split(new.rejects, "and")
    own = [fact for fact in logic.split(old.own, "and") if isinstance(fact, Fact)]

    def stems(part: Formula) -> frozenset[str]:
        return frozenset(word.rstrip("0123456789") for word in words_of(part))

    def is_like_an_old_one(part: Formula) -> bool:
        if not isinstance(part, Fact) or part.is_ordering:
            return False
        return any((f.op, f.value) == (part.op, part.value) and likeness(stems(f), stems(part)) > 0.5 for f in own)

    return _more_values(old, new) > 0 or (before < after and all(map(is_like_an_old_one, after - before)))


def _is_respelling(old: Clause, new: Clause, is_in_place: bool, in_test: bool) -> bool:
    """Whether a clause that is neither provably weaker nor stronger is about the same thing."""
    if old.own == new.own:
        return True
    if len(old.facts) > 2 and len(old.subjects) == 1 and old.subjects.isdisjoint(new.subjects) and not in_test:
        return old.words <= new.words and len(new.facts) > 1  # a list of values has given way to a property
    if old.message and old.message == new.message:
        return True
    before, after = set(old.message), set(new.message)
    if is_in_place and min(len(before), len(after)) > 5 and likeness(before, after) >= 0.75:
        return True
    if in_test:
        return _asserts_as_much(old, new, is_in_place)
    if _pins_the_rank_too(old, new):
        return True
    if _bound_opposite_ends(old, new) or _test_other_properties(old, new):
        return False
    return bool(old.subjects & new.subjects) or likeness(old.words, new.words) >= (0.3 if is_in_place else 0.7)


def _asserts_as_much(old: Clause, new: Clause, is_in_place: bool) -> bool:
    if old.own == negate(new.own):  # it expects the opposite
        return True
    if old.is_vague and old.variables & new.variables - {"self"}:
        return True
    is_vaguer = old.is_exact and not new.is_exact and new.is_vague
    tests_the_same_call = any(factor.op == CALL and factor in new.factors for factor in old.factors)
    tests_only_the_form = FORM & new.properties and FORM.isdisjoint(old.words) and not new.is_comparison
    if is_vaguer or (tests_only_the_form and not tests_the_same_call):
        return False
    return is_in_place or likeness(old.words, new.words) >= 0.4


def _pins_a_field(old: Clause, new: Clause) -> bool:
    """`r == 2` has become `r.count == 2`."""
    is_same_value = {fact.value for fact in old.facts} == {fact.value for fact in new.facts}
    return old.is_exact and new.is_exact and not new.is_about_form and old.words < new.words and is_same_value


def _pins_the_rank_too(old: Clause, new: Clause) -> bool:
    """`x.shape == (m, n)` says that `x.ndim == 2`."""
    if not old.is_exact or not new.is_exact or len(old.facts) != 1 or not old.properties & _RANKS:
        return False
    shapes = [f.args[0] for f in new.facts[0].factors if f.op == MEMBER and f.name == "shape"]
    lengths = [len(factor.args) for factor in new.facts[0].factors if factor.op == LIST]
    return lengths == [old.facts[0].value] and any(shape.variables == old.variables for shape in shapes)


def _test_other_properties(old: Clause, new: Clause) -> bool:
    """`x.is_cuda` does not stand in for `x.is_contiguous()`."""
    before, after = old.properties, new.properties
    return bool(before and after) and before.isdisjoint(after) and not (before & _SIZES and after & _SIZES)


def _bound_opposite_ends(old: Clause, new: Clause) -> bool:
    """`n > 0` does not stand in for `n <= 1024`, nor for `n % 8 == 0`."""
    if len(old.facts) != 1 or len(new.facts) != 1:
        return False
    (one,), (other,) = old.facts, new.facts
    is_modular = [any(factor.op == "%" for factor in fact.factors) for fact in (one, other)]
    is_opposite = one.term == other.term and {one.op, other.op} == {"<=", ">="}
    return is_opposite or (is_modular[0] != is_modular[1] and (one.is_ordering or other.is_ordering))


def _is_other_branch(clause: Clause, narrowed: Clause, rival: Clause, in_test: bool) -> bool:
    """Whether the cases that a check has left have got a check of their own."""
    if rival.statement is narrowed.statement:
        return not logic.satisfiable(all_of([narrowed.rejects, rival.rejects]))
    if clause.message and clause.message == rival.message:
        return rival.own != narrowed.own
    block, branches = rival.start.parent, islice(narrowed.start.ancestors(), 2)
    if not block or not any(one in block.rivals or block in one.rivals for one in branches):
        return False
    if clause.subjects == rival.subjects and clause.is_exact and rival.is_exact:
        return True
    if in_test and _call_the_same_helper(clause, rival):
        return True
    are_equalities = all(len(c.facts) == 1 and c.facts[0].is_not_equal and c.factors[1:] for c in (clause, rival))
    return are_equalities and not set(clause.factors).isdisjoint(rival.factors)


def _call_the_same_helper(one: Clause, other: Clause) -> bool:
    """On the same variables, though its options may differ."""
    first, second = one.statement.call, other.statement.call
    if not first or not second or first.name != second.name or not first.positional:
        return False
    return first.positional == second.positional and one.is_exact == other.is_exact
