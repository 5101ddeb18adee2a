"""What the head's version of a function rejects, and the proof that it still rejects what the base did."""

from collections import defaultdict
from functools import cached_property
from itertools import filterfalse, islice, takewhile

from rules.guards.analysis.clauses import Clause, clauses_of
from rules.guards.analysis.pair import FunctionPair
from rules.patterns import lazy
from rules.source import logic
from rules.source.body import Condition
from rules.source.caching import cached_method
from rules.source.expression import MEMBER, Expr
from rules.source.logic import Formula, all_of, any_of, formula, implies, negate
from rules.source.program import Statement

_NEARBY = 60
_UNSIGNED = lazy(r"unsigned|size_t|uint\d+_t")


class HeadChecks:
    def __init__(self, pair: FunctionPair) -> None:
        self.pair, self.old, self.new = pair, pair.old, pair.new

    @cached_method
    def clauses(self, statement: Statement) -> list[Clause]:
        is_wanted = not self.pair.is_unedited(statement) or self.new.is_check(statement)
        return clauses_of(self.new, statement, skip=self._serves_new_input) if is_wanted else []

    @cached_property
    def fresh(self) -> list[Clause]:
        """The clauses that the base did not have."""
        checks = filter(self.old.is_check, self.pair.budget.over(self.pair.suspects))
        known = {clause.rejects for s in checks for clause in clauses_of(self.old, s)}
        doubtful = dict.fromkeys((*self.pair.added, *self.pair.twins_of(self.pair.unsettled)))
        statements = filterfalse(self._only_drops_a_result, doubtful)
        return [clause for s in statements for clause in self.clauses(s) if clause.rejects not in known]

    def still_reject(self, clause: Clause, successors: list[Clause], premise: Formula) -> bool:
        """`premise` describes the input that the clause kept out. `successors` are the clauses of its twin."""
        subjects = clause.subjects | (logic.subjects(clause.rejects) if not successors else frozenset())
        related = [other for subject in subjects for other in self._by_subject.get(subject, ())[:_NEARBY]]
        related = [other for other in related if self._tests_the_same_state(clause, other)]
        # Its own successor first: among many like checks, the search for a proof may give up.
        groups = ([other for other in successors if other.own == clause.own], successors, (*successors, *related))
        is_proven = any(implies(premise, any_of(other.rejects for other in group)) for group in groups)
        return is_proven or self._holds_when_spelled_out(clause, premise)

    def rejected_by(self, clause: Clause) -> Formula:
        """A test of `w.shape` never saw a `w` that was missing, nor a test of a `size_t` one below zero."""
        parts = [clause.rejects]
        for node in (node for factor in clause.factors for node in factor.walk()):
            if node.op == MEMBER and not node.args[0].args:
                parts.append(formula(node.args[0]))
            elif (definition := self.old.body.definition(node.op, clause.start)) and _is_unsigned(definition):
                parts.append(formula(Expr(">=", (node, Expr("0")))))
        return all_of(parts)

    def _serves_new_input(self, condition: Condition) -> bool:
        """A new branch with code of its own takes input away from a refusal, and gives none to the old code."""
        if not self.pair.is_new(condition):
            return condition.is_exit and not all(self.pair.is_unedited(c.head) for c in (condition, *condition.within))
        if self.new.is_test_code and self.pair.new_cases.are_all(negate(self.new.holds(condition, condition.head))):
            return True
        if condition.holds:
            return False
        work = filter(self.new.is_work, self.new.body.inside(condition.head)[:_NEARBY])
        return any(not self.pair.is_unedited(s) and (s.callees or s.names - {"return", "None"}) for s in work)

    def _only_drops_a_result(self, statement: Statement) -> bool:
        """`y = f(x)` has become `f(x)`."""
        origin = self.pair.origins.get(statement)
        return origin is not None and statement.call in origin.assigned.values()

    @cached_property
    def _by_subject(self) -> dict[object, list[Clause]]:
        index = defaultdict(list)
        for statement in self.pair.budget.over(self.new.body.statements):
            for clause in self.clauses(statement):
                for subject in clause.subjects:
                    index[subject].append(clause)
        return index

    def _tests_the_same_state(self, clause: Clause, other: Clause) -> bool:
        """A like check that was there already stands in only if nothing between the two changes its subject."""
        body, origin = self.old.body, self.pair.origins.get(other.statement)
        if not origin or not self.pair.is_unedited(origin):
            return True
        first, last = sorted((body.position[origin], body.position[clause.statement]))
        between = body.statements[first + 1 : last]
        if self.old.is_test_code:
            return not any(s.callees and (clause.calls or self.old.is_work(s)) for s in between)
        return all(clause.variables.isdisjoint(s.targets | _passed_by_address(s)) for s in between)

    @cached_property
    def _spelled_out(self) -> list[Formula]:
        """What the new clauses reject, and the helpers that new statements call."""
        added = filter(self.pair.has_new_callee, self.pair.added[: 2 * _NEARBY])
        inner = (c for s in added for c in clauses_of(self.new, s, demands=self.new.reader.of_callees(s)))
        return [self.new.spelled_out(clause.rejects) for clause in (*self.fresh[: 10 * _NEARBY], *inner)]

    def _holds_when_spelled_out(self, clause: Clause, premise: Formula) -> bool:
        """`n > 0` and `x.size(0) > 0` are one check where `n` is `x.size(0)`."""
        premise = self.new.spelled_out(premise)
        subjects = logic.subjects(self.new.spelled_out(clause.own))
        if not subjects:  # it tests constants, and is there for whoever changes them
            return False
        related = (one for one in self._spelled_out if not subjects.isdisjoint(logic.subjects(one)))
        return implies(premise, any_of(islice(related, _NEARBY)))


def _passed_by_address(statement: Statement) -> set[str]:
    """`status` in `create(size, &status)`, which the call sets."""
    arguments = (arg for call in statement.expr.calls for arg in call.positional) if "&" in statement.tokens else ()
    return {arg.args[0].op for arg in arguments if arg.op == "&" and len(arg.args) == 1}


def _is_unsigned(definition: Statement) -> bool:
    declaration = takewhile(lambda token: token != "=", definition.tokens)
    return definition.language == "c" and any(map(_UNSIGNED.fullmatch, declaration))
