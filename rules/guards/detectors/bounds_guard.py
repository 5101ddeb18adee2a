"""Index guards: the branches, early exits, masks and clamps that keep a memory access in range."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from rules.guards import primitives
from rules.guards.analysis.accesses import clamps, index_variables, is_tritons, lost_masks, masks, ternary_tests
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.relatives import callees, gains
from rules.guards.analysis.side import FunctionSide
from rules.guards.detectors.detector import Detector, Example, How, Loss, Severities
from rules.matching.statements import likeness
from rules.patterns import lazy
from rules.source import logic
from rules.source.expression import CALL, CHOICE, COMPARISONS, INDEX, Expr
from rules.source.logic import Fact, Formula, all_of, formula, implies, negate
from rules.source.polynomial import constant
from rules.source.program import Statement
from rules.source.tokens import number, words

_COMPILE_TIME = lazy(r"k[A-Z]\w*|[A-Z]\w*|cute|cutlass|std|sizeof")
_MODULES = primitives.LIBRARIES | {"gl"}
_NEARBY, _LONGEST_GUARDED = 40, 25


class Guard(NamedTuple):
    holds: Formula
    site: Statement
    form: str
    """`branch`, `exit`, `loop`, `mask` or `choice`."""


def _guards(side: FunctionSide, access: Statement) -> list[Guard]:
    found = []
    for condition in side.body.conditions[access]:
        form = "exit" if condition.is_exit else condition.head.role
        if form in ("branch", "exit", "loop"):
            found.append(Guard(side.holds(condition, access), condition.head, form))
    found += [Guard(formula(side.expand(mask, access)), access, "mask") for mask in masks(access)]
    found += [Guard(formula(side.expand(test, access)), access, "choice") for test in ternary_tests(access)]
    return [guard._replace(holds=part) for guard in found for part in sorted(logic.split(guard.holds, "and"), key=repr)]


def _is_range_test(holds: Formula) -> bool:
    orderings = (fact for fact in logic.facts(holds) if fact.is_ordering and isinstance(fact.value, int))
    names = (name for fact in orderings for factor in fact.factors for name in factor.variables)
    return any(not _COMPILE_TIME.fullmatch(name) for name in names)


def _compares_values(guard: Guard) -> bool:
    """`x > 0.f` is no test of an index."""
    tests = (node for node in guard.site.expr.walk() if node.op in COMPARISONS)
    on_floats = (test for test in tests if any(isinstance(number(arg.op), float) for arg in test.args))
    return any(guard.holds in (formula(test), negate(formula(test))) for test in on_floats)


def _is_another_path(side: FunctionSide, guard: Guard) -> bool:
    """An exit that serves an empty case with code of its own."""
    is_about_emptiness = all(len(fact.factors) == 1 for fact in logic.facts(guard.holds))
    return (
        guard.form == "exit" and is_about_emptiness and any(map(side.is_work, side.body.inside(guard.site)[:_NEARBY]))
    )


def _assigns_roles(side: FunctionSide, guard: Guard) -> bool:
    """`if (warp == 0) … else if (warp < 3) …` gives each warp its job."""
    chain = (c for c in side.body.conditions[guard.site] if not c.holds and not c.is_exit)
    facts = (fact for c in chain for fact in logic.facts(side.test(c.head)) if fact.op == "==")
    return guard.form == "branch" and any(logic.variables(fact) & logic.variables(guard.holds) for fact in facts)


def _bounds(pair: FunctionPair, guard: Guard, access: Statement) -> bool:
    """Whether the guard keeps this access in range, rather than choosing between algorithms."""
    old = pair.old
    if guard.form == "mask":
        others = (g.holds for g in _guards(old, access) if g.form == "mask")
        return _is_range_test(guard.holds) or not any(map(_is_range_test, others))
    if _skips_a_sentinel(old, guard, access):
        return True
    if not _is_range_test(guard.holds) or (guard.form == "exit" and any(map(old.fails, old.body.children[guard.site]))):
        return False
    if _compares_values(guard) or _is_another_path(old, guard) or _assigns_roles(old, guard):
        return False
    offsets = _offsets_of_its_pointers(old, access)
    tested, index = logic.variables(guard.holds), _indices(old, access) | offsets
    if not old.is_kernel:
        return old.is_work(access) and bool(tested & (index_variables(access, subscripts_only=True) | offsets))
    sources = old.sources(index, access).variables
    if guard.form == "exit":  # it is there for the accesses that depend on what it tests, if there are any
        later = islice(old.body.after(guard.site), _NEARBY)
        theirs = (old.sources(index_variables(s), s).variables for s in later if s in pair.twins)
        return not sources.isdisjoint(tested) or all(names.isdisjoint(tested) for names in theirs)
    if guard.form == "branch" and len(old.body.inside(guard.site)) > _LONGEST_GUARDED:
        return len(tested) > 1 and not sources.isdisjoint(tested) and _is_per_thread(old, tested, guard.site)
    if not sources.isdisjoint(tested):
        return True
    has_moved_in = any(s.role == "branch" and pair.new.test(s) == guard.holds for s in pair.added[: 5 * _NEARBY])
    is_per_thread = guard.site in pair.twins and _is_per_thread(old, tested, guard.site)
    return (_is_cut(pair, guard) or is_per_thread) and not has_moved_in


def _is_cut(pair: FunctionPair, guard: Guard) -> bool:
    """Whether its condition has only lost a clause."""
    site = pair.twins.get(guard.site)
    return site is not None and logic.split(pair.new.test(site), "and") < logic.split(pair.old.test(guard.site), "and")


def _skips_a_sentinel(side: FunctionSide, guard: Guard, access: Statement) -> bool:
    """`if (slot == -1) return`, where the slot is read from memory and is part of the address."""
    fact = guard.holds
    if not (side.is_kernel and isinstance(fact, Fact) and fact.op in ("!=", "is not")):
        return False
    indices = logic.variables(fact) & side.sources(index_variables(access), access).variables
    is_read = any(index_variables(s) for name in indices if (s := side.body.definition(name, guard.site)))
    is_named = guard.form == "exit" and (fact.op == "is not" or len(fact.factors) > 1)
    return is_read and (fact.value == -1 or is_named) and not _is_another_path(side, guard)


def _offsets_of_its_pointers(side: FunctionSide, access: Statement) -> frozenset[str]:
    """`row` and `n` for `p[k]`, where `p = x + row * n`."""
    pointers = (node.args[0].op for node in access.expr.walk() if node.op == INDEX)
    values = (s.assigned[name] for name in pointers if (s := side.body.definition(name, access)))
    return frozenset(name for value in values if value.op == "+" for arg in value.args[1:] for name in arg.variables)


def _is_per_thread(side: FunctionSide, names: frozenset[str], use: Statement) -> bool:
    return not primitives.THREAD_NAMES.isdisjoint(side.names_behind(names, use))


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    if not pair.old.is_kernel and (pair.old.function.header.language == "python" or pair.old.is_test_code):
        return
    reported: set[Statement] = set()
    for access in pair.budget.over(() if pair.is_rewritten else pair.unsettled):
        yield from _lost_clamps(pair, access)
        twin = pair.twins.get(access) if access in pair.twins and _may_differ(pair, access) else _heir(pair, access)
        if twin and _indices(pair.old, access) and _indices(pair.new, twin):
            for loss in _lost_guards(pair, access, twin, reported):
                reported.add(loss.check)
                yield loss


def _heir(pair: FunctionPair, access: Statement) -> Statement | None:
    """Of a masked access that has gone: the bare one of the other branch, if that now serves its case too."""
    if access in pair.twins or not access.parent or not (masks(access) or ternary_tests(access)):
        return None
    case, indices = pair.old.reached(access), index_variables(access)
    others = (s for name in sorted(indices)[:1] for s in pair.old.body.mentions[name][:_NEARBY] if s in pair.twins)
    for other in (s for s in others if index_variables(s) == indices and s.targets == access.targets):
        before, after = pair.old.reached(other), pair.new.reached(pair.twins[other])
        if implies(case, negate(before)) and implies(case, after):
            return pair.twins[other]
    return None


def _indices(side: FunctionSide, statement: Statement) -> frozenset[str]:
    """In a kernel, a function that is called for its effect may use any of its arguments as an index."""
    call = statement.call if side.is_kernel and side.is_work(statement) else None
    return index_variables(statement) or (call.variables if call else frozenset())


def _may_differ(pair: FunctionPair, access: Statement) -> bool:
    """Whether anything that could guard it has changed."""
    if not pair.runs_as_before(access):
        return True
    if not access.callees and {"?", "if", "&&"}.isdisjoint(access.tokens):
        return False
    tests = (*masks(access), *ternary_tests(access))
    return any(not pair.is_unedited(access) or not pair.redefined.isdisjoint(test.names) for test in tests)


def _lost_guards(pair: FunctionPair, access: Statement, twin: Statement, reported: set[Statement]) -> Iterator[Loss]:
    before, after = _guards(pair.old, access), _guards(pair.new, twin)
    lost = {
        part for mask in lost_masks(access, twin) for part in logic.split(formula(pair.old.expand(mask, access)), "and")
    }
    after = [guard for guard in after if guard.form != "mask" or guard.holds not in lost]
    known, kept = {guard.holds for guard in before}, {guard.holds for guard in after}
    fresh = [guard for guard in after if guard.holds not in known]
    for guard in before:
        if guard.holds in kept or guard.site in reported or not _bounds(pair, guard, access):
            continue
        if implies(all_of(kept), guard.holds):
            continue
        if implies(pair.new.spelled_out(all_of(kept)), pair.new.spelled_out(guard.holds)):
            continue
        weaker = [g for g in fresh if _is_weaker(g.holds, guard.holds)]
        is_same_access = pair.is_unedited(access) or index_variables(access) == index_variables(twin)
        if weaker:
            is_shifted = not pair.redefined.isdisjoint(index_variables(access) & logic.variables(guard.holds))
            if _is_waived_for_whole_tiles(weaker[0].holds, guard.holds):
                continue
            if is_shifted or not is_same_access or any(_replaces(g, guard) for g in fresh if g not in weaker):
                continue
        elif (
            (guard.form == "loop" and not _is_cut(pair, guard))
            or _is_replaced(pair, guard, twin, fresh)
            or _has_moved(pair, guard)
        ):
            continue
        if _no_longer_bears_on(pair, guard, access, twin):
            continue
        now = weaker[0].site if weaker else pair.twins.get(guard.site)
        how: How = "weakened" if weaker or (now and (guard.form != "mask" or masks(twin))) else "removed"
        site = _edited_site(pair, guard.site)
        is_reworked = pair.is_rewritten_around(guard.site)
        yield Loss(
            "bounds-guard", how, site, pair.old.function, pair.twins.get(site) or now, twin, is_reworked=is_reworked
        )


def _no_longer_bears_on(pair: FunctionPair, guard: Guard, access: Statement, twin: Statement) -> bool:
    """Whether the address was computed from what the guard tests, and is now computed from something else."""
    tested = logic.variables(guard.holds)
    before, after = (side.sources(_indices(side, s), s).variables for side, s in ((pair.old, access), (pair.new, twin)))
    return bool(tested & before) and after.isdisjoint(
        pair.old.sources(tested & before, guard.site).variables - _MODULES
    )


def _is_weaker(new: Formula, old: Formula) -> bool:
    return logic.is_wider(new, old) or (implies(old, new) and not implies(new, old))


def _is_waived_for_whole_tiles(new: Formula, old: Formula) -> bool:
    """`EVEN_N || i < n` leaves the test out only where the sizes make it true."""
    waivers = [fact for part in logic.split(new, "or") - logic.split(old, "or") for fact in logic.facts(part)]
    return old in logic.split(new, "or") and all(
        primitives.WHOLE_TILES & _words(fact) or (len(fact.factors) > 1 and not _is_range_test(fact))
        for fact in waivers
    )


def _edited_site(pair: FunctionPair, site: Statement) -> Statement:
    """Where a guard is only named, the assignment that changed."""
    if not pair.is_unedited(site):
        return site
    assignments = pair.old.sources(site.names, site).assignments
    return next((s for s in assignments if not pair.is_unedited(s) and {"<", ">", "<=", ">=", "&"} & {*s.tokens}), site)


def _words(holds: Formula) -> frozenset[str]:
    return frozenset(word for name in logic.names(holds) for word in words(name))


def _replaces(new: Guard, old: Guard) -> bool:
    if not _is_range_test(new.holds):
        is_opaque = any(factor.args for fact in logic.facts(new.holds) for factor in fact.factors)
        return new.form == "mask" or (is_opaque and logic.variables(old.holds) <= logic.variables(new.holds))
    is_other_end = logic.satisfiable(all_of([new.holds, negate(old.holds)])) and len(_words(new.holds)) == 1
    return likeness(_words(new.holds), _words(old.holds)) >= 0.3 and not (is_other_end and len(_words(old.holds)) > 1)


def _is_replaced(pair: FunctionPair, guard: Guard, twin: Statement, fresh: list[Guard]) -> bool:
    """By a like guard, or by an index that is now computed to be in range, or by a refusal."""
    site = pair.twins.get(guard.site)
    if any(_replaces(new, guard) or (new.site is site and new.form == guard.form) for new in fresh):
        return True
    tested = logic.variables(guard.holds)
    if guard.form == "mask" and _is_masked_otherwise(pair, guard.site, twin, fresh):
        return True
    if any(s.call and s.call.name.isupper() and "loop" in words(s.call.name) and tested <= s.names for s in pair.added):
        return True
    flags = (new for new in fresh if not _is_range_test(new.holds) and new.site not in pair.origins)
    setters = (s for new in flags for name in logic.variables(new.holds) for s in pair.new.body.assignments(name))
    if any(s.names & tested for s in setters):
        return True
    if any(_has_left_the_index(pair, name, twin) or _follows_a_new_loop(pair, name) for name in tested):
        return True
    sources, steps = pair.new.sources(index_variables(twin), twin)
    counters = (logic.variables(new.holds) - pair.old.body.names for new in fresh if new.form == "loop")
    if any(not sources.isdisjoint(names) for names in counters) or _is_counted_up_to_its_limit(pair, tested, twin):
        return True
    assignments = [twin, *steps]
    limiting = (s for s in assignments if _limiters(s) > (_limiters(pair.origins[s]) if s in pair.origins else 0))
    refusing = (s for s in pair.added if tested <= s.names and any(not d.is_debug_only for d in pair.new.demands(s)))
    return any(s.names & tested and (s is not twin or guard.form != "choice") for s in limiting) or any(refusing)


def _is_masked_otherwise(pair: FunctionPair, access: Statement, twin: Statement, fresh: list[Guard]) -> bool:
    """By a block pointer written out, a tensor descriptor, a branch, or `copy = partial(copy, pred=p)`."""
    is_written_out = "boundary_check" in access.names and any(map(logic.is_boolean, masks(twin)))
    is_described = any(map(is_tritons, access.expr.calls)) > any(map(is_tritons, twin.expr.calls))
    bound = (s for name in twin.callees for s in pair.new.body.assignments(name))
    is_branched = any(new.form == "branch" and new.site not in pair.origins for new in fresh)
    return is_written_out or is_described or is_branched or any(s.names & {"mask", "pred"} for s in bound)


def _limiters(statement: Statement) -> int:
    return len(clamps(statement)) + _limits(statement.expr) + statement.callees.count("where")


def _has_left_the_index(pair: FunctionPair, name: str, twin: Statement) -> bool:
    """Whether the variable was part of an address, and is gone rather than written out in its place."""
    old = pair.old
    values = (s.assigned[name].variables for s in old.body.assignments(name))
    if name in pair.new.body.names or any(names and names <= index_variables(twin) for names in values):
        return False
    return any(old.is_work(s) and name in index_variables(s) for s in old.body.mentions[name][:_NEARBY])


def _follows_a_new_loop(pair: FunctionPair, name: str) -> bool:
    """Whether it is now computed from the counter of a loop with a limit, where a thread used to have one value."""
    for step in pair.new.body.assignments(name)[:1]:
        loops = (c for c in pair.new.body.conditions[step] if c.head.role == "loop" and pair.is_new(c))
        limits = filter(_is_range_test, (pair.new.holds(loop, step) for loop in loops))
        counters = {variable for limit in limits for variable in logic.variables(limit)} - pair.old.body.names
        return not counters.isdisjoint(pair.new.sources(step.names, step).variables)
    return False


def _is_counted_up_to_its_limit(pair: FunctionPair, tested: frozenset[str], twin: Statement) -> bool:
    """`arange(0, BLOCK) < n` has become `arange(0, n)`."""
    steps = (s for s in (twin, *pair.new.sources(index_variables(twin), twin).assignments) if not pair.is_unedited(s))
    ends = {call.positional[-1].op for s in steps for call in s.expr.calls if call.name == "arange" and call.positional}
    had = {arg.op for s in pair.removed for call in s.expr.calls if call.name == "arange" for arg in call.positional}
    return not tested.isdisjoint(ends - had)


def _has_moved(pair: FunctionPair, guard: Guard) -> bool:
    for relative in (*callees(pair), *pair.analysis.callers(pair.new.function)):
        side, gained = gains(relative, pair.analysis)
        tests = [side.test(s) for s in gained if s.role == "branch"] if side.is_kernel == pair.new.is_kernel else []
        if any(_is_range_test(test) and likeness(_words(test), _words(guard.holds)) >= 0.5 for test in tests):
            return True
    return False


def _lost_clamps(pair: FunctionPair, statement: Statement) -> Iterator[Loss]:
    if not (before := clamps(statement)) or pair.is_unedited(statement) or not _feeds_an_index(pair.old, statement):
        return
    twin = pair.twins.get(statement)
    if twin:
        inner = set(twin.expr.walk())
        operands = (arg for c in before if c not in inner for arg in (c.args[1:] if c.op == CALL else c.args[:1]))
        is_bare = any(arg in inner and arg.variables for arg in operands)
        if len(before) == len(clamps(twin)) and any(map(_lets_more_through, before, clamps(twin))):
            yield Loss("bounds-guard", "weakened", statement, pair.old.function, twin, twin)
        is_lost = is_bare and len(clamps(twin)) < len(before) and not _limits(twin.expr) > _limits(statement.expr)
    else:
        is_lost = any(
            name in value.variables and name in pair.new.body.names for name, value in statement.assigned.items()
        )
    tested = statement.names & pair.new.body.names
    others = (s for s in pair.added if s is not twin and (clamps(s) or s.role in ("branch", "loop") or masks(s)))
    if is_lost and not any(s.names & tested - set(s.callees) for s in others):
        yield Loss("bounds-guard", "removed", statement, pair.old.function, twin, twin)


def _lets_more_through(old: Expr, new: Expr) -> bool:
    """`min(i, n - 1)` has become `min(i, n)`."""
    steps = [constant(Expr("-", pair)) for pair in zip(new.positional, old.positional, strict=False)]
    return old.name == new.name == "min" and steps[:1] == [0] and all(step and step > 0 for step in steps[1:])


def _limits(expr: Expr) -> int:
    return sum(node.op in (CHOICE, "%") for node in expr.walk())


def _feeds_an_index(side: FunctionSide, statement: Statement) -> bool:
    clamped = frozenset().union(*(clamp.variables for clamp in clamps(statement)))
    if clamped & index_variables(statement, subscripts_only=True) and not statement.assigned:
        return True
    for name in statement.assigned:
        users = islice(side.body.mentions_after(name, statement), _NEARBY)
        is_named = side.is_kernel and primitives.INDEX.intersection(words(name))
        if is_named or any(name in index_variables(user, subscripts_only=not side.is_kernel) for user in users):
            return True
    nested = (node for node in statement.expr.walk() if node.op == "[]")
    return any(clamp in set(node.walk()) for node in nested for clamp in clamps(statement))


DETECTOR = Detector(
    kind="bounds-guard",
    noun="A bounds guard",
    risk="The access that it kept in range is still there, and an index past the end reads or overwrites other"
    " memory without any error.",
    example=Example(
        "k.py", "@triton.jit\ndef first(p, i, n):\n    return ...\n", "tl.load(p + i, mask=i < n)", "tl.load(p + i)"
    ),
    severities=Severities("blocking", "warning", "note"),
    in_function=_lost,
    to_explain="why the index cannot be out of range",
    mentions="bound boundary guard mask masking clamp predicate check",
)
