"""Refusals: input that was rejected and is now let through to code that is still there."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, takewhile

from rules.guards import vocabulary
from rules.guards.analysis.clauses import (
    Clause,
    clauses_for,
    clauses_of,
    has_more_alternatives,
    is_other_branch,
    is_respelling,
    more_values,
    pins_a_field,
)
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.protected_code import ProtectedCode
from rules.guards.analysis.relatives import callees, is_made_elsewhere
from rules.guards.analysis.statuses import is_status_test
from rules.guards.detectors.detector import Detector, Example, How, Loss, Severities
from rules.guards.detectors.launch_check import launch_check
from rules.matching.statements import likeness
from rules.patterns import lazy
from rules.source import logic
from rules.source.body import Condition
from rules.source.expression import CALL, MEMBER, SELF, Expr
from rules.source.logic import TRUE, Formula, all_of, any_of, formula, implies, negate, satisfiable
from rules.source.program import Statement
from rules.source.tokens import words

_NEARBY = 60
_UNSIGNED = lazy(r"unsigned|size_t|uint\d+_t")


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
    def __init__(self, pair: FunctionPair) -> None:
        self.pair, self.old, self.new, self.analysis = pair, pair.old, pair.new, pair.analysis
        self.code = ProtectedCode(pair)
        self._new_clauses: dict[Statement, list[Clause]] = {}
        self.replacements: dict[Statement, Statement] = {}

    def new_clauses(self, statement: Statement) -> list[Clause]:
        if statement not in self._new_clauses:
            is_wanted = not self.pair.is_unedited(statement) or self.new.is_check(statement)
            self._new_clauses[statement] = clauses_of(self.new, statement, self.serves_new_input) if is_wanted else []
        return self._new_clauses[statement]

    def serves_new_input(self, condition: Condition) -> bool:
        """A new branch with code of its own takes input away from a refusal, and gives none to the old code."""
        if not self.pair.is_new(condition):
            return condition.is_exit and not all(self.pair.is_unedited(c.head) for c in (condition, *condition.within))
        if self.new.is_test_code and self.pair.new_cases.are_all(negate(self.new.holds(condition, condition.head))):
            return True
        if condition.holds:
            return False
        work = [s for s in self.new.body.inside(condition.head)[:_NEARBY] if self.new.is_work(s)]
        return any(not self.pair.is_unedited(s) and (s.callees or s.names - {"return", "None"}) for s in work)

    @cached_property
    def by_subject(self) -> dict[object, list[Clause]]:
        index = defaultdict(list)
        for statement in self.pair.budget.over(self.new.body.statements):
            for clause in self.new_clauses(statement):
                for subject in clause.subjects:
                    index[subject].append(clause)
        return index

    @cached_property
    def fresh(self) -> list[Clause]:
        """The new version's clauses that the old one did not have."""
        doubtful = [*self.pair.added, *(self.pair.twins[s] for s in self.pair.unsettled if s in self.pair.twins)]
        checks = filter(self.old.is_check, self.pair.budget.over(self.pair.suspects))
        known = {clause.rejects for s in checks for clause in clauses_of(self.old, s)}
        doubtful = [s for s in doubtful if not self.made_the_same_call(s)]
        return [c for s in dict.fromkeys(doubtful) for c in self.new_clauses(s) if c.rejects not in known]

    def made_the_same_call(self, statement: Statement) -> bool:
        """Whether it only drops the result of a call that was there before."""
        origin = self.pair.origins.get(statement)
        return origin is not None and statement.call in origin.assigned.values()

    def loss(self, clause: Clause) -> Loss | None:
        twin = self.pair.twins.get(clause.statement)
        same = self.new_clauses(twin) if twin else []
        if any(other.rejects == clause.rejects for other in same) or not satisfiable(clause.rejects):
            return None
        if twin and (self.is_judged_in_its_helper(clause, twin) or self.expects_another_value(clause, twin)):
            return None
        if any(other.own == clause.own and other.is_debug_only <= clause.is_debug_only for other in same) and any(
            vocabulary.acts_on_the_device(name) for name in clause.start.callees
        ):
            return None  # it wraps its call, and runs whenever that does
        if self.is_still_the_last_resort(clause, same) or self.is_still_raised(clause, twin):
            return None
        if (protected := self.code.protected(clause)) is None:
            return None
        rejected = all_of([clause.rejects, *self.taken_for_granted(clause)])
        premise = all_of([rejected, self.code.context(clause, rejected, protected)])
        subjects = clause.subjects | (logic.subjects(clause.rejects) if not same else frozenset())
        related = [other for subject in subjects for other in self.by_subject.get(subject, ())[:_NEARBY]]
        related = [other for other in related if self.tests_the_same_state(clause, other)]
        # Its own successor first: among many like checks, the search for a proof may give up.
        groups = ([other for other in same if other.own == clause.own], same, (*same, *related))
        if any(implies(premise, any_of(other.rejects for other in group)) for group in groups):
            return None
        if self.holds_when_spelled_out(clause, premise):
            return None
        if not (verdict := self.what_happened(clause, same)) or is_made_elsewhere(clause, self.pair):
            return None
        action = clause.statement if clause.statement is not clause.start else None
        how, now = verdict
        if action and how == "weakened":  # one `return false` is as like any other as can be; their conditions differ
            now = self.pair.twins.get(clause.start, now)
        is_a_list = how == "one-more-value" or (
            how == "weakened" and any(has_more_alternatives(clause, one) for one in same)
        )
        place = clause.start, self.old.function, now, next(iter(protected), None), action
        is_rewritten = self.pair.is_rewritten or self.pair.is_rewritten_around(clause.start)
        is_reworked = is_rewritten or self.code.serves(clause, same) or (how == "removed" and self.is_exchanged(clause))
        return Loss(self.kind(clause), how, *place, only_extends_a_list=is_a_list, is_reworked=is_reworked)

    def is_exchanged(self, clause: Clause) -> bool:
        """Whether a new check tests something that comes from the same variables, which reading cannot weigh."""
        own = self.old.sources(clause.start.expr.variables, clause.start)[0] & set(self.old.function.parameters)
        theirs = (self.new.sources(other.start.expr.variables, other.start)[0] for other in self.fresh[:_NEARBY])
        return any(names & own - SELF for names in theirs)

    def taken_for_granted(self, clause: Clause) -> Iterator[Formula]:
        """A test of `w.shape` never saw a `w` that was missing, nor a test of a `size_t` one below zero."""
        for node in (node for fact in clause.facts for factor in fact.factors for node in factor.walk()):
            if node.op == MEMBER and not node.args[0].args:
                yield formula(node.args[0])
            elif (definition := self.old.body.definition(node.op, clause.start)) and _is_unsigned(definition):
                yield formula(Expr(">=", (node, Expr("0"))))

    @cached_property
    def spelled_out(self) -> list[Formula]:
        """What the new clauses reject, and the helpers that new statements call."""
        added = [s for s in self.pair.added[: 2 * _NEARBY] if not self.old.body.callees.issuperset(s.callees)]
        inner = (c for s in added for c in clauses_for(self.new, s, self.new.reader.on_the_way(s)))
        return [self.new.spelled_out(clause.rejects) for clause in (*self.fresh[: 10 * _NEARBY], *inner)]

    def holds_when_spelled_out(self, clause: Clause, premise: Formula) -> bool:
        """`n > 0` and `x.size(0) > 0` are one check where `n` is `x.size(0)`."""
        premise = self.new.spelled_out(premise)
        subjects = logic.subjects(self.new.spelled_out(clause.own))
        if not subjects:  # it tests constants, and is there for whoever changes them
            return False
        related = (one for one in self.spelled_out if not subjects.isdisjoint(logic.subjects(one)))
        return implies(premise, any_of(islice(related, _NEARBY)))

    def tests_the_same_state(self, clause: Clause, other: Clause) -> bool:
        """A like check that was there already stands in only if nothing between the two changes its subject."""
        body, origin = self.old.body, self.pair.origins.get(other.statement)
        if not origin or not self.pair.is_unedited(origin):
            return True
        first, last = sorted((body.position[origin], body.position[clause.statement]))
        between, variables = body.statements[first + 1 : last], logic.variables(clause.own)
        if self.old.is_test_code:
            return not any(s.callees and (clause.calls or self.old.is_work(s)) for s in between)
        return all(variables.isdisjoint(s.targets | _passed_by_address(s)) for s in between)

    def is_still_raised(self, clause: Clause, twin: Statement | None) -> bool:
        """By a helper whose result is now used, or because a handler that only reworded an error has gone."""
        if clause.start.role == "catch":
            return clause.start not in self.pair.twins
        call = clause.statement.call
        return bool(call and twin and twin.expr != call and not twin.call and call in twin.expr.calls)

    def is_still_the_last_resort(self, clause: Clause, same: list[Clause]) -> bool:
        """A dispatch may gain cases, so long as what matches none of them is refused as before."""
        if clause.own != TRUE or not same or same[0].own != TRUE or clause.statement.flags != same[0].statement.flags:
            return False
        return not any(c.holds and self.pair.is_new(c) for c in self.new.conditions(same[0].statement))

    def is_judged_in_its_helper(self, clause: Clause, twin: Statement) -> bool:
        """A helper that is edited and still called answers for itself."""
        helpers = self.old.reader.helpers(call, clause.statement) if (call := clause.statement.call) else []
        edited = [self.analysis.successors.get(helper) for helper in helpers if helper.kind == "function"]
        is_same_call = bool(edited) and any(f in callees(self.pair) for f in edited if f)
        return (
            is_same_call
            and twin.call is not None
            and implies(self.old.reached(clause.statement), self.new.reached(twin))
        )

    def expects_another_value(self, clause: Clause, twin: Statement) -> bool:
        """A test gives its own helper the same result as before, as often, and computes the reference otherwise."""
        old, new = clause.statement.call, twin.call
        if not (
            self.old.is_test_code
            and old
            and new
            and old.name == new.name
            and self.pair.runs_as_before(clause.statement)
        ):
            return False
        differing = [(a, b) for a, b in zip(old.args, new.args, strict=False) if a != b]
        is_computed = all(a.op == b.op == CALL and a.name == b.name for a, b in differing)
        return (
            len(old.args) == len(new.args)
            and len(differing) == 1
            and is_computed
            and bool(self.old.reader.helpers(old, twin))
        )

    def kind(self, clause: Clause) -> str:
        if self.old.is_test_code:
            return "test-assertion"
        if any(map(vocabulary.reads_last_error, self.old.body.callees)) and is_status_test(self.old, clause):
            return "launch-check"
        return "api-check" if is_status_test(self.old, clause) else "refusal"

    def what_happened(self, clause: Clause, same: list[Clause]) -> tuple[How, Statement | None] | None:
        """None if the clause was only respelled, or changed to demand something else of the same thing."""
        nearby = self.fresh if len(self.fresh) <= _NEARBY else [c for c in self.fresh if c.subjects & clause.subjects]
        in_place = _stand_ins(clause, clauses_of(self.old, clause.statement), same)
        elsewhere = [other for other in nearby if other.statement is not self.pair.twins.get(clause.statement)]
        candidates = [*in_place, *elsewhere[:_NEARBY]]
        is_result = self.old.is_test_code and not any(
            map(vocabulary.is_action, self.old.body.callees & clause.start.names)
        )
        has_a_call = is_status_test(self.old, clause) and clause.tests_a_call and not (is_result and clause.calls)
        for other in candidates:
            if other.subjects & clause.subjects and implies(other.rejects, clause.rejects):
                how = _how_narrowed(clause, other)
                is_kept = (how == "conditional" and has_a_call) or self.is_made_up_for(clause, other, candidates)
                return None if is_kept else (how, other.start)
            is_looser = other in same and implies(other.own, clause.own) and not implies(clause.own, other.own)
            if (is_looser and clause.own != TRUE) or logic.is_wider(negate(other.own), negate(clause.own)):
                return "weakened", other.start
        whole = any_of(one.rejects for one in clauses_of(self.old, clause.statement))
        if same and implies(any_of(other.rejects for other in same), whole) and not has_a_call:
            return "weakened", same[0].start
        if has_a_call:
            return None  # it stays or goes with its call, which `statuses` follows
        if self.is_replaced(clause, same, candidates):
            return None
        if same and self.pair.is_unedited(clause.start):
            return None  # only what it tests is computed in another way
        if same:
            is_successor = clause.start in self.pair.twins or _is_akin(clause, same[0])
            return ("weakened", same[0].start) if is_successor else ("removed", None)
        branch = self.pair.twins.get(clause.start) if clause.start is not clause.statement else None
        work = (
            [s for s in self.new.body.inside(branch) if self.new.is_work(s)] if branch and branch.role != "loop" else []
        )
        if work and work[-1].keyword == "return" and self.old.function.is_void > self.new.function.is_void:
            return None  # it now reports the failure to its caller
        return ("falls-through", work[0]) if work else ("removed", None)

    def is_made_up_for(self, clause: Clause, narrowed: Clause, candidates: list[Clause]) -> bool:
        """Whether what a narrowed check lets through is checked elsewhere, or is new."""
        if any(is_other_branch(clause, narrowed, rival, self.old.is_test_code) for rival in candidates):
            return True
        if not self.old.is_test_code:
            return False
        extra = logic.split(narrowed.rejects, "and") - logic.split(clause.rejects, "and")
        if extra and self.pair.new_cases.are_all(negate(all_of(extra))):
            return True
        if _how_narrowed(clause, narrowed) == "conditional" and _is_expected_otherwise(self.pair, narrowed):
            return True
        return not narrowed.is_exact and any(pins_a_field(clause, other) for other in candidates)

    def is_replaced(self, clause: Clause, same: list[Clause], candidates: list[Clause]) -> bool:
        """By a check that is neither provably weaker nor provably as strong."""
        variables, looped = logic.variables(clause.own), {other: self.ranges_over(other) for other in candidates}
        if any(variables & names and clause.properties <= other.words for other, names in looped.items()):
            return True
        is_left_out = (other for other, names in looped.items() if names and variables.isdisjoint(names))
        others = set(is_left_out) if variables <= self.new.body.names and not self.old.is_test_code else set()
        candidates = [c for c in candidates if c not in others and not self.is_about_something_else(clause, c)]
        for other in candidates:
            is_in_place = other in same or (self.old.is_test_code and not same and self.fills_its_gap(clause, other))
            is_available = other in same or self.is_free(other, clause)
            if is_available and is_respelling(clause, other, is_in_place, self.old.is_test_code):
                self.replacements[other.statement] = clause.statement
                return True
        if self.old.is_test_code and any(self.is_handed_to_a_helper(clause, s) for s in self.pair.added[:_NEARBY]):
            return True
        return self.pair.is_rewritten_around(clause.start) and any(_is_akin(clause, other) for other in candidates)

    def fills_its_gap(self, clause: Clause, other: Clause) -> bool:
        """Whether a new check of one of its variables follows the same untouched statement as it did."""
        if other.start in self.pair.origins or (clause.start.expr.variables - SELF).isdisjoint(other.start.names):
            return False
        before, after = (
            next(filter(self.pair.is_unedited, islice(side.body.before(one.start), _NEARBY)), None)
            for side, one in ((self.old, clause), (self.new, other))
        )
        return (self.pair.twins[before] if before else None) is after

    def is_about_something_else(self, clause: Clause, other: Clause) -> bool:
        """Whether the two test different variables, all of which both versions have and set in the same way."""
        before, after = (set(filter(self.new.has_variable, logic.variables(c.own) - SELF)) for c in (clause, other))
        if not self.new.body.names >= logic.variables(clause.own) or self.follows_its_code(clause, other):
            return False
        if any(item.names & before and item.names & after for item in self.new.function.signature):
            return False  # a parameter and its type
        is_settled = all(self.old.has_variable(name) and name not in self.pair.redefined for name in before | after)
        return bool(before and after) and before.isdisjoint(after) and is_settled

    def follows_its_code(self, clause: Clause, other: Clause) -> bool:
        """Whether the code behind it has changed from the one's variables to the other's too."""
        before, after = (logic.variables(c.own) for c in (clause, other))
        dropped, taken = before - after, after - before
        users = (s for s in islice(self.old.body.after(clause.start), _NEARBY) if dropped & s.names)
        twins = (self.pair.twins.get(s) for s in islice(filter(self.old.is_work, users), 1))
        return any(twin and dropped.isdisjoint(twin.names) and taken <= twin.names for twin in twins)

    def ranges_over(self, other: Clause) -> set[str]:
        """What a new loop puts a check to: `for t in (q, k): assert t.is_cuda` checks `q` and `k`."""
        loops = [c.head for c in self.new.body.conditions[other.statement] if c.head.role == "loop"]
        loops += [other.start] * ("for" in other.start.tokens)
        fresh = (s for s in loops if not self.pair.is_unedited(s))
        return {name for s in fresh for name in self.new.sources(s.names, s)[0]}

    def is_handed_to_a_helper(self, clause: Clause, statement: Statement) -> bool:
        """Whether what a test compared now goes to a comparison that the repository has written itself."""
        if not (call := statement.call):
            return False
        shared = call.variables & self.old.sources(clause.start.expr.variables, clause.start)[0]
        if not shared or not any(f.kind == "function" for f in self.new.reader.helpers(call, statement)):
            return False
        compares = any(not other.is_about_form for other in self.new_clauses(statement))
        return call.name not in self.old.body.callees and (compares or (clause.is_comparison and len(shared) > 1))

    def is_free(self, other: Clause, clause: Clause) -> bool:
        """In a test, one new assertion replaces one old one, unless it compares more."""
        taken = self.replacements.get(other.statement, clause.statement) is not clause.statement
        around = self.new.body.conditions[other.statement]
        is_in_new_loop = any(c.head.role == "loop" and self.pair.is_new(c) for c in around)
        return not (self.old.is_test_code and taken) or is_in_new_loop or clause.words <= other.words


def _stand_ins(clause: Clause, before: list[Clause], after: list[Clause]) -> list[Clause]:
    """The clauses of an edited check, without those that carry on another of its old clauses."""
    siblings = [one for one in before if one.own != clause.own]
    taken = {one.subjects for one in siblings} - {clause.subjects}
    return [other for other in after if other.subjects not in taken and all(other.own != one.own for one in siblings)]


def _passed_by_address(statement: Statement) -> set[str]:
    """`status` in `create(size, &status)`, which the call sets."""
    arguments = (arg for call in statement.expr.calls for arg in call.positional) if "&" in statement.tokens else ()
    return {arg.args[0].op for arg in arguments if arg.op == "&" and len(arg.args) == 1}


def _is_unsigned(definition: Statement) -> bool:
    declaration = takewhile(lambda token: token != "=", definition.tokens)
    return definition.language == "c" and any(map(_UNSIGNED.fullmatch, declaration))


def _is_akin(old: Clause, new: Clause) -> bool:
    said = [frozenset(words(clause.message)) for clause in (old, new)]
    return likeness(old.words, new.words) >= 0.3 or (all(said) and likeness(*said) >= 0.5)


def _how_narrowed(clause: Clause, other: Clause) -> How:
    if other.is_debug_only and not clause.is_debug_only:
        return "debug-only"
    if more_values(clause, other) == 1:
        return "one-more-value"
    return "conditional" if implies(clause.own, other.own) else "weakened"


def _is_expected_otherwise(pair: FunctionPair, narrowed: Clause) -> bool:
    """In a test: the cases that leave its branch reach the assertions that the others did, on the same result."""
    branch, body = narrowed.start.parent, pair.new.body
    if not branch or branch not in pair.origins:
        return False
    if pair.is_unedited(branch) or body.children[branch][-1].keyword not in ("continue", "return"):
        return False
    later = (s for s in islice(body.after(branch, branch.parent), _NEARBY) if s.parent is branch.parent)
    subject = logic.variables(narrowed.own) - SELF
    return any(subject & logic.variables(c.own) for s in later for c in clauses_of(pair.new, s) if c.is_exact)


DETECTOR = Detector(
    kind="refusal",
    noun="A refusal",
    risk="Input that was rejected now reaches the code behind it. That may be fine, but nothing here shows "
    "that the code can handle it.",
    example=Example("k.cu", "void run(int d) { ... attend(d); }", "if (d > 256) throw Error();", "d = min(d, 256);"),
    severities=Severities("blocking", "warning", "note"),
    in_function=_lost,
    to_explain="which inputs are now served and why the code is correct for them",
    mentions="assert assertion check dcheck icheck enforce ensure expect require verify validate refusal "
    "restriction limit limitation constraint guard validation throw requirement",
)
