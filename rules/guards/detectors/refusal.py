"""Refusals: input that was rejected and is now let through to code that is still there.

`ProtectedCode` finds that code, `HeadChecks` tries to prove that the input is still rejected, and failing that
`Replacements` looks for a check that has taken the old one's place.
"""

from collections.abc import Iterator
from itertools import islice

from rules.guards import primitives, vocabulary
from rules.guards.analysis.clauses import Clause, clauses_of
from rules.guards.analysis.head_checks import HeadChecks
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.protected_code import ProtectedCode
from rules.guards.analysis.relatives import callees, is_checked_by_a_relative
from rules.guards.analysis.replacements import Replacements, has_more_alternatives, how_narrowed, is_similar
from rules.guards.analysis.statuses import is_status_test
from rules.guards.detectors.detector import Detector, Example, How, Loss, Severities
from rules.guards.detectors.launch_check import launch_check
from rules.source import logic
from rules.source.expression import CALL
from rules.source.logic import TRUE, all_of, any_of, implies, negate, satisfiable
from rules.source.program import Statement

_NEARBY = 60


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    if not pair.old.is_test_code:
        yield from lost_clauses(pair)


def lost_clauses(pair: FunctionPair) -> Iterator[Loss]:
    """A clause that tests a call's status is lost as an `api-check` or a `launch-check`."""
    judge = _ClauseJudge(pair)
    for statement in pair.budget.over(pair.suspects):
        is_under_test = statement.parent and statement.parent.role == "plain" and pair.old.demands(statement.parent)
        if pair.old.is_check(statement) and not is_under_test and not launch_check(pair.old, statement):
            losses = (judge.loss(clause) for clause in clauses_of(pair.old, statement))
            yield from islice(filter(None, losses), 1)


class _ClauseJudge:
    """In its methods, `successors` are the clauses of the statement that the clause's own became."""

    def __init__(self, pair: FunctionPair) -> None:
        self.pair, self.old, self.new = pair, pair.old, pair.new
        self.code, self.head = ProtectedCode(pair), HeadChecks(pair)
        self.replacements = Replacements(pair, self.head)

    def loss(self, clause: Clause) -> Loss | None:
        twin = self.pair.twins.get(clause.statement)
        successors = self.head.clauses(twin) if twin else []
        if self.is_plainly_kept(clause, twin, successors) or (protected := self.code.protected(clause)) is None:
            return None
        rejected = self.head.rejected_by(clause)
        premise = all_of([rejected, self.code.context(clause, rejected, protected)])
        if self.head.still_reject(clause, successors, premise):
            return None
        if not (verdict := self.what_happened(clause, successors)) or is_checked_by_a_relative(clause, self.pair):
            return None
        how, now = verdict
        action = clause.statement if clause.statement is not clause.start else None
        if action and how == "weakened":  # one `return false` is as like any other as can be; their conditions differ
            now = self.pair.twins.get(clause.start, now)
        has_more_cases = how == "weakened" and any(has_more_alternatives(clause, one) for one in successors)
        answers_no = how in ("removed", "falls-through") and self.code.answers_no(clause, protected)
        return Loss(
            self.kind(clause),
            how,
            clause.start,
            self.old.function,
            now,
            protects=protected[0] if protected else None,
            action=action,
            only_extends_a_list=how == "one-more-value" or has_more_cases,
            is_reworked=self.is_reworked(clause, how, successors) or answers_no,
        )

    def is_plainly_kept(self, clause: Clause, twin: Statement | None, successors: list[Clause]) -> bool:
        if any(other.rejects == clause.rejects for other in successors) or not satisfiable(clause.rejects):
            return True
        if twin and (self.is_judged_in_its_helper(clause, twin) or self.expects_another_value(clause, twin)):
            return True
        is_same_test = any(one.own == clause.own and one.is_debug_only <= clause.is_debug_only for one in successors)
        if is_same_test and any(map(vocabulary.acts_on_the_device, clause.start.callees)):
            return True  # it wraps its call, and runs whenever that does
        return self.is_still_the_default_case(clause, successors) or self.is_still_raised(clause, twin)

    def is_judged_in_its_helper(self, clause: Clause, twin: Statement) -> bool:
        """A helper that is edited and still called has its own losses reported."""
        helpers = (f for f in self.old.reader.helpers_of(clause.statement) if f.kind == "function")
        edited = filter(None, map(self.pair.analysis.successors.get, helpers))
        if not twin.call or not any(helper in callees(self.pair) for helper in edited):
            return False
        return implies(self.old.reached(clause.statement), self.new.reached(twin))

    def expects_another_value(self, clause: Clause, twin: Statement) -> bool:
        """A test gives its own helper the same result as before, as often, and computes the reference otherwise."""
        old, new = clause.statement.call, twin.call
        if not (self.old.is_test_code and old and new) or old.name != new.name or len(old.args) != len(new.args):
            return False
        differing = [(a, b) for a, b in zip(old.args, new.args, strict=True) if a != b]
        is_computed = len(differing) == 1 and all(a.op == b.op == CALL and a.name == b.name for a, b in differing)
        return is_computed and self.pair.runs_as_before(clause.statement) and bool(self.old.reader.helpers(old, twin))

    def is_still_the_default_case(self, clause: Clause, successors: list[Clause]) -> bool:
        """A dispatch may gain cases, so long as what matches none of them is refused as before."""
        if clause.own != TRUE or not successors or successors[0].own != TRUE:
            return False
        twin = successors[0].statement
        is_under_new_branch = any(c.holds and self.pair.is_new(c) for c in self.new.conditions(twin))
        return clause.statement.flags == twin.flags and not is_under_new_branch

    def is_still_raised(self, clause: Clause, twin: Statement | None) -> bool:
        """By a helper whose result is now used, or because a handler that only reworded an error has gone."""
        if clause.start.role == "catch":
            return clause.start not in self.pair.twins
        call = clause.statement.call
        return bool(call and twin and twin.expr != call and not twin.call and call in twin.expr.calls)

    def what_happened(self, clause: Clause, successors: list[Clause]) -> tuple[How, Statement | None] | None:
        """None if the clause was only respelled, or changed to demand something else of the same thing."""
        candidates, goes_with_a_call = self.candidates(clause, successors), self.tests_a_calls_status(clause)
        for other in candidates:
            if other.subjects & clause.subjects and implies(other.rejects, clause.rejects):
                how = how_narrowed(clause, other)
                has_followed_its_call = how == "conditional" and goes_with_a_call
                is_kept = has_followed_its_call or self.replacements.is_rest_checked(clause, other, candidates)
                return None if is_kept else (how, other.start)
            is_looser = other in successors and logic.is_stricter(other.own, clause.own)
            if (is_looser and clause.own != TRUE) or logic.is_wider(negate(other.own), negate(clause.own)):
                return "weakened", other.start
        if goes_with_a_call:
            return None  # it stays or goes with its call, which `statuses` follows
        whole = any_of(one.rejects for one in clauses_of(self.old, clause.statement))
        if successors and implies(any_of(other.rejects for other in successors), whole):
            return "weakened", successors[0].start
        if self.replacements.is_replaced(clause, successors, candidates):
            return None
        if not successors:
            return self.what_is_left(clause)
        if self.pair.is_unedited(clause.start):
            return None  # only what it tests is computed in another way
        is_edited = clause.start in self.pair.twins or is_similar(clause, successors[0])
        return ("weakened", successors[0].start) if is_edited else ("removed", None)

    def candidates(self, clause: Clause, successors: list[Clause]) -> list[Clause]:
        """What may stand for it: its successors, unless they carry on a sibling clause; then new clauses elsewhere."""
        siblings = [one for one in clauses_of(self.old, clause.statement) if one.own != clause.own]
        taken = {one.subjects for one in siblings} - {clause.subjects}
        in_place = [c for c in successors if c.subjects not in taken and all(c.own != one.own for one in siblings)]
        fresh = self.head.fresh
        nearby = fresh if len(fresh) <= _NEARBY else [c for c in fresh if c.subjects & clause.subjects]
        elsewhere = [c for c in nearby if c.statement is not self.pair.twins.get(clause.statement)]
        return [*in_place, *elsewhere[:_NEARBY]]

    def tests_a_calls_status(self, clause: Clause) -> bool:
        """In a test, a call that is not made for its effect gives a result rather than a status."""
        acts = any(map(vocabulary.is_action, self.old.body.callees & clause.start.names))
        is_result = self.old.is_test_code and clause.calls and not acts
        return is_status_test(self.old, clause) and clause.tests_a_call and not is_result

    def what_is_left(self, clause: Clause) -> tuple[How, Statement | None] | None:
        """Of a refusal that has gone, the `if` may have stayed."""
        branch = self.pair.twins.get(clause.start) if clause.start is not clause.statement else None
        inside = self.new.body.inside(branch) if branch and branch.role != "loop" else []
        if not (work := list(filter(self.new.is_work, inside))):
            return "removed", None
        if work[-1].keyword == "return" and self.old.function.is_void and not self.new.function.is_void:
            return None  # it now reports the failure to its caller
        return "falls-through", work[0]

    def kind(self, clause: Clause) -> str:
        if self.old.is_test_code:
            return "test-assertion"
        if not is_status_test(self.old, clause):
            return "refusal"
        return "launch-check" if any(map(vocabulary.reads_last_error, self.old.body.callees)) else "api-check"

    def is_reworked(self, clause: Clause, how: How, successors: list[Clause]) -> bool:
        if self.pair.is_rewritten or self.pair.is_rewritten_around(clause.start):
            return True
        if self.code.handles_the_input(clause, successors):
            return True
        return how == "removed" and self.replacements.has_new_check_of_its_input(clause)


DETECTOR = Detector(
    kind="refusal",
    noun="A refusal",
    risk="Input that was rejected now reaches the code behind it. That may be fine, but nothing here shows "
    "that the code can handle it.",
    example=Example("k.cu", "void run(int d) { ... attend(d); }", "if (d > 256) throw Error();", "d = min(d, 256);"),
    severities=Severities("blocking", "warning", "note"),
    in_function=_lost,
    to_explain="which inputs are now served and why the code is correct for them",
    mentions=f"{primitives.CHECK_VERBS} refusal restriction limit limitation constraint guard validation throw "
    "requirement",
)
