"""What a check protected, and whether that code is still there."""

from functools import cached_property
from itertools import islice

from rules.guards import primitives, vocabulary
from rules.guards.analysis.clauses import Clause
from rules.guards.analysis.pair import FunctionPair
from rules.matching.statements import resemblance
from rules.source import logic
from rules.source.body import Condition, flag_formula
from rules.source.expression import MEMBER, SELF, Expr
from rules.source.logic import TRUE, Formula, all_of, implies, negate
from rules.source.polynomial import constant
from rules.source.program import Statement, declared
from rules.source.tokens import any_has_word

_NEARBY = 60
_STUB_LENGTH = 2
_NO = ("return", "false")
_LAYOUT = frozenset({"contiguous", "stride"})


class ProtectedCode:
    def __init__(self, pair: FunctionPair) -> None:
        self.pair, self.old, self.new, self.analysis = pair, pair.old, pair.new, pair.analysis

    def protected(self, clause: Clause) -> list[Statement] | None:
        """On the head, the code that the clause protected; None if that has gone with it."""
        twins_of, variables = self.pair.twins_of, clause.variables
        if self.old.is_test_code and clause.is_comparison and self.checks_nothing_now:
            return twins_of(self.old.body.before(clause.start))[:1]
        gone = self.vanished(clause)
        if any(self.is_used(name, bool(variables - gone)) for name in gone) or self.has_lost_its_subject(clause):
            return None
        if clause.start is clause.statement and clause.own == TRUE and not clause.statement.parent:
            work = [s for s in self.new.body.statements if self.new.is_work(s)]
            return [] if len(work) <= _STUB_LENGTH or any(s in self.pair.origins for s in work) else None
        if self.old.is_test_code:
            return self.tested(clause)
        if self.has_gone_with_its_helper(clause.start):
            return None
        work = self.work_behind(clause.start)
        users = [s for s in work if s.names & variables and not self.only_feeds(s, clause.start.parent)]
        do_users_survive = bool(users) and 3 * sum(map(self.survives, users)) >= len(users)
        return (twins_of(users) or twins_of(work)) if do_users_survive or self.mostly_survives(work) else None

    def work_behind(self, check: Statement) -> list[Statement]:
        """In the nearest block that does more than check: what follows it; for a last `else`, all the rest."""
        body, block = self.old.body, check.parent
        while block and not any(map(self.is_code, islice(body.after(check, block), _NEARBY))):
            if any(self.is_code(s) and not self.only_feeds(s, block) for s in body.inside(block)[:_NEARBY]):
                break
            block = block.parent
        later = (s for s in body.after(check, block) if not body.contains(check, s))
        work = list(islice(filter(self.old.is_work, later), 10 * _NEARBY))
        if work and check.role not in ("else", "catch"):
            return work
        around = body.inside(block) if block else body.statements
        return [s for s in around[: 10 * _NEARBY] if self.old.is_work(s) and not body.contains(check, s)]

    def handles_the_input(self, clause: Clause, successors: list[Clause]) -> bool:
        """Whether a branch has work for the input that now gets through. One call is a fallback, and shows nothing."""
        if clause.words & _LAYOUT and any(map(self._handles_a_layout, self.pair.added)):
            return True
        modes = frozenset().union(*(logic.names(one.rejects) for one in successors)) - logic.names(clause.rejects)
        subjects = clause.variables - SELF
        work: set[Statement] = set()
        for head in (s for s in self.new.body.statements if s.role == "branch"):
            tested = head.names | logic.names(self.new.test(head))
            inside = filter(self._computes, self.new.body.inside(head)[:_NEARBY])
            if tested & modes - SELF:
                work.update(inside)
            elif head is self.pair.twins.get(clause.start) or (tested & subjects and not self.pair.is_unedited(head)):
                work.update(s for s in inside if not self.pair.is_unedited(s) and subjects.isdisjoint(s.targets))
        return len(work) > 1

    def answers_no(self, clause: Clause, protected: list[Statement]) -> bool:
        """Whether a new `return false` stands in its place. A caller may or may not heed that."""
        position, twins = self.new.body.position, self.pair.twins
        noes = (s for s in self.pair.added[:_NEARBY] if s.tokens == _NO and s.flags == clause.statement.flags)
        heads = [s.parent for s in noes if s.parent]
        if clause.own == TRUE:
            return twins.get(clause.start) in heads
        block = clause.start.parent and twins.get(clause.start.parent)
        early = (h for h in heads if h.parent is block and all(position[h] < position[s] for s in protected))
        return any(head.role == "branch" and implies(clause.own, self.new.test(head)) for head in early)

    def _handles_a_layout(self, statement: Statement) -> bool:
        """Whether it is new work that copies a tensor or reads its strides."""
        origin = self.pair.origins.get(statement)
        gained = set(statement.callees).difference(origin.callees if origin else ())
        return not _LAYOUT.isdisjoint(gained) and not self.new.is_check(statement)

    def _computes(self, statement: Statement) -> bool:
        return self.new.is_work(statement) and not self.new.is_check(statement) and not statement.keyword

    @cached_property
    def checks_nothing_now(self) -> bool:
        """Whether a test still runs its code, and has no assertion left, nor any new call that might make one."""
        is_trimmed = not any(s.callees for s in self.pair.added) and vocabulary.is_test(self.new.function)
        statements = self.new.body.statements
        return is_trimmed and any(s.callees for s in statements) and not any(map(self.new.demands, statements))

    def is_code(self, statement: Statement) -> bool:
        """`return false` only leaves."""
        return self.old.is_work(statement) and not (statement.keyword and constant(statement.expr) is not None)

    def only_feeds(self, statement: Statement, block: Statement | None) -> bool:
        """Whether it computes nothing but what the checks of a block test."""
        body = self.old.body
        users = [s for name in statement.targets for s in body.mentions[name][:_NEARBY] if name not in s.targets]
        return bool(users) and all(body.contains(block, s) and not self.old.is_work(s) for s in users)

    def has_gone_with_its_helper(self, check: Statement) -> bool:
        """For a check that was read as part of the caller of a deleted helper."""
        inside = self.old.body.inside(check.scope) if check.scope else []
        work = list(filter(self.old.is_work, inside[: 10 * _NEARBY]))
        return len(work) > 2 * _STUB_LENGTH and not self.mostly_survives(work)

    def survives(self, statement: Statement) -> bool:
        twin = self.pair.twins.get(statement)
        return twin is not None and (statement not in self.pair.moved or resemblance(statement, twin) > 0.85)

    def is_gone(self, call: Statement) -> bool:
        return call not in self.pair.twins and not self.new.body.callees.issuperset(call.callees)

    def mostly_survives(self, work: list[Statement]) -> bool:
        return 5 * sum(map(self.survives, work)) >= 2 * len(work)

    def vanished(self, clause: Clause) -> set[str]:
        """Its variables that the new version lacks, also those that were looked through."""
        gone, own = self.old.body.names - self.new.body.names, clause.variables
        gone |= {name for name in self.old.function.parameters if self.is_now_made_here(name)}
        written = clause.start.expr.variables & gone
        nodes = (node for factor in clause.factors for node in factor.walk())
        fields = {node.name for node in nodes if node.op == MEMBER and node.args[0].op in SELF}
        named = {n for n in written if not own or self.old.expand(Expr(n), clause.start).variables & own}
        loops = self.old.body.loops_around(clause.start)
        ranges = {name for loop in loops if loop.names & own and loop not in self.pair.twins for name in loop.names}
        return (fields | own | ranges) & gone | named

    def is_now_made_here(self, parameter: str) -> bool:
        sources = self.new.body.assignments(parameter)[:1] if parameter not in self.new.function.header.names else []
        return any(any_has_word(s.callees, primitives.ALLOCATING) for s in sources)

    def is_used(self, name: str, tests_more: bool) -> bool:
        """Whether the old version had the variable for more than its checks, in code that has gone."""
        if name in self.old.function.header.names:  # a parameter that only waives the check is not its subject
            return not (tests_more and all(map(self.old.is_check, self.old.body.mentions[name])))
        users = (s for s in self.old.body.mentions[name] if name not in s.assigned and not self.old.is_check(s))
        work = list(filter(self.old.is_work, users))
        values = {s.assigned[name] for s in self.old.body.assignments(name)}
        is_inlined = any(values.intersection(twin.expr.walk()) for twin in self.pair.twins_of(work))
        return bool(work) and not is_inlined

    def has_lost_its_subject(self, clause: Clause) -> bool:
        """Whether it speaks of a function, a field or a class that the change takes out of the program."""
        helpers = self.old.reader.helpers_of(clause.statement)
        owners = {helper.owner for helper in helpers if helper in self.analysis.deleted}
        names = (logic.names(clause.own) & clause.start.names).difference(self.old.function.header.names)
        return any(map(self.analysis.is_retired, names | owners))

    def tested(self, clause: Clause) -> list[Statement] | None:
        """An assertion protects what computed its subject, which comes before it."""
        body, twins = self.old.body, self.pair.twins
        names = sorted(clause.variables | clause.start.expr.variables)
        declarations = (s for name in names for s in body.mentions[name][:1] if declared(s.expr) == name)
        sources = body.definitions(names, clause.start) or list(declarations)
        inside = [s for s in body.inside(clause.statement) if self.old.is_work(s)]
        earlier = list(islice(filter(self.old.is_work, body.before(clause.start)), 1))
        calls = (s for s in earlier if s.call and body.contains(s.parent, clause.start))
        if not inside and any(map(self.is_gone, calls)):
            return None
        if inside and all(s in twins and twins[s].assigned and not s.assigned for s in inside):
            return None  # what was expected to fail now gives a result
        work = inside or [s for s in sources if s.callees] or sources or earlier
        if work and 2 * sum(s in twins for s in work) <= len(work) - (len(work) > 1):
            return None
        acts_itself = not inside and not sources and any(len(call.args) > 1 for call in clause.calls)
        is_kept = any(call.name in self.new.body.callees for call in clause.calls)
        return None if acts_itself and not is_kept else self.pair.twins_of(work)

    def wraps_its_code(self, check: Statement, protected: list[Statement]) -> bool:
        """Whether a new block holds the check and most of what it protected."""
        inside = [statement for statement in protected if self.new.body.contains(check.parent, statement)]
        return check.parent not in self.pair.origins and 2 * len(inside) > len(protected)

    def computes_its_subject(self, check: Statement) -> bool:
        """Whether the block around a new check also does the work whose result it tests."""
        calls = [s for s in self.calls_tested_by(check) if s.parent is check.parent]
        others = (s for s in self.new.body.children[check.parent] if s in self.pair.origins and s not in calls)
        is_acting = self.old.is_test_code or any(vocabulary.is_action(name) for s in calls for name in s.callees)
        return bool(calls) and (is_acting or any(map(self.new.is_work, others)))

    def calls_tested_by(self, check: Statement) -> list[Statement]:
        """On the head, the statements that were there before and compute its variables with a call."""
        return [s for s in self.new.body.definitions(check.names, check) if s.callees and s in self.pair.origins]

    def is_silent(self, condition: Condition) -> bool:
        """A new early return that does nothing: in a refusal's place, it hides the bad input."""
        inside = self.new.body.inside(condition.head)
        is_idle = all(s.keyword == "return" and not s.callees for s in inside if self.new.is_work(s))
        return condition.is_exit and self.pair.is_new(condition) and is_idle

    def context(self, clause: Clause, rejected: Formula, protected: list[Statement]) -> Formula:
        """What holds wherever the protected code runs: a check may move under a condition together with its code."""
        if not protected:
            return flag_formula(self.new.function.header.flags)
        is_kept = clause.statement in self.pair.twins and self.new.is_check(self.pair.twins[clause.statement])
        ways = (
            (s, [c for c in self.new.conditions(s) if is_kept or not self.is_silent(c)]) for s in protected[:_NEARBY]
        )
        shared = frozenset.intersection(*(logic.split(self.new.reached(*way), "and") for way in ways))
        twin = self.pair.twins.get(clause.start)
        if twin and twin.parent and (self.computes_its_subject(twin) or self.wraps_its_code(twin, protected)):
            around = (self.new.holds(c, twin) for c in self.new.conditions(twin) if not c.is_exit)
            shared |= logic.split(all_of(around), "and")
        if twin and is_kept:  # where an earlier exit is taken, the result that it tests is not computed either
            calls = self.calls_tested_by(twin)
            shared |= {self.new.holds(c, call) for call in calls for c in self.new.conditions(call) if c.is_exit}
        return all_of(part for part in shared if not implies(rejected, negate(part)))
