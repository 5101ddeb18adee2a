"""Index guards: the branches, early exits, masks and clamps that keep a memory access in range."""

from collections.abc import Iterator

from rules.guards import primitives
from rules.guards.analysis.accesses import index_variables, is_tritons, lost_masks, masks, ternary_tests
from rules.guards.analysis.bounds import Guard, guards_of, has_lost_a_clause, indices_of, is_range_test, keeps_in_range
from rules.guards.analysis.clamps import clamp_loss, limiters
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.relatives import callees, gains
from rules.guards.analysis.side import FunctionSide
from rules.guards.detectors.detector import Detector, Example, How, Loss, Severities
from rules.matching.statements import likeness
from rules.source import logic
from rules.source.logic import Formula, all_of, implies, negate
from rules.source.program import Statement
from rules.source.tokens import words, words_in

_MODULES = primitives.LIBRARIES | {"gl"}
_NEARBY = 40


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    if not pair.old.is_kernel and (pair.old.function.header.language == "python" or pair.old.is_test_code):
        return
    reported: set[Statement] = set()
    for access in pair.budget.over(() if pair.is_rewritten else pair.unsettled):
        twin = pair.twins.get(access)
        if how := clamp_loss(pair, access):
            yield Loss("bounds-guard", how, access, pair.old.function, twin, twin)
        if twin and not _may_differ(pair, access):
            continue
        twin = twin or _unmasked_sibling(pair, access)
        if twin and indices_of(pair.old, access) and indices_of(pair.new, twin):
            for loss in _lost_guards(pair, access, twin, reported):
                reported.add(loss.check)
                yield loss


def _unmasked_sibling(pair: FunctionPair, access: Statement) -> Statement | None:
    """Of a masked access that has gone: the bare one of the other branch, if that now serves its case too."""
    if not access.parent or not (masks(access) or ternary_tests(access)):
        return None
    case, indices = pair.old.reached(access), index_variables(access)
    others = (s for name in sorted(indices)[:1] for s in pair.old.body.mentions[name][:_NEARBY] if s in pair.twins)
    for other in (s for s in others if index_variables(s) == indices and s.targets == access.targets):
        before, after = pair.old.reached(other), pair.new.reached(pair.twins[other])
        if implies(case, negate(before)) and implies(case, after):
            return pair.twins[other]
    return None


def _may_differ(pair: FunctionPair, access: Statement) -> bool:
    """Whether anything that could guard it has changed."""
    if not pair.runs_as_before(access):
        return True
    if not access.callees and {"?", "if", "&&"}.isdisjoint(access.tokens):
        return False
    tests = (*masks(access), *ternary_tests(access))
    return any(not pair.is_unedited(access) or not pair.redefined.isdisjoint(test.names) for test in tests)


def _lost_guards(pair: FunctionPair, access: Statement, twin: Statement, reported: set[Statement]) -> Iterator[Loss]:
    before, unmasked = guards_of(pair.old, access), lost_masks(access, twin)
    lost = {guard.holds for guard in before if guard.mask in unmasked}
    after = [guard for guard in guards_of(pair.new, twin) if guard.form != "mask" or guard.holds not in lost]
    known, kept = {guard.holds for guard in before}, {guard.holds for guard in after}
    fresh = [guard for guard in after if guard.holds not in known]
    for guard in before:
        if guard.holds in kept or guard.site in reported or not keeps_in_range(pair, guard, access):
            continue
        if _still_holds(pair.new, guard, all_of(kept)):
            continue
        weaker = [g for g in fresh if logic.is_wider(g.holds, guard.holds) or logic.is_stricter(guard.holds, g.holds)]
        if weaker:
            is_waived = _is_waived_for_whole_tiles(weaker[0].holds, guard.holds)
            has_other_guard = any(_replaces(g, guard) for g in fresh if g not in weaker)
            is_safe = is_waived or has_other_guard or _has_another_index(pair, guard, access, twin)
        else:
            is_safe = (
                _is_guarded_otherwise(pair, guard, twin, fresh)
                or _is_computed_in_range(pair, guard, twin, fresh)
                or _has_moved(pair, guard)
            )
        if is_safe or _has_other_sources(pair, guard, access, twin):
            continue
        now = weaker[0].site if weaker else pair.twins.get(guard.site)
        how: How = "weakened" if weaker or (now and (guard.form != "mask" or masks(twin))) else "removed"
        site = _edited_site(pair, guard.site)
        now, is_reworked = pair.twins.get(site) or now, pair.is_rewritten_around(guard.site)
        yield Loss("bounds-guard", how, site, pair.old.function, now, twin, is_reworked=is_reworked)


def _still_holds(side: FunctionSide, guard: Guard, known: Formula) -> bool:
    return implies(known, guard.holds) or implies(side.spelled_out(known), side.spelled_out(guard.holds))


def _has_another_index(pair: FunctionPair, guard: Guard, access: Statement, twin: Statement) -> bool:
    """Then a wider limit may only follow the index."""
    indices = index_variables(access)
    return indices != index_variables(twin) or not pair.redefined.isdisjoint(indices & logic.variables(guard.holds))


def _has_other_sources(pair: FunctionPair, guard: Guard, access: Statement, twin: Statement) -> bool:
    """Whether the address was computed from what the guard tests, and is now computed from something else."""
    tested = logic.variables(guard.holds) & pair.old.sources(indices_of(pair.old, access), access).variables
    after = pair.new.sources(indices_of(pair.new, twin), twin).variables
    return bool(tested) and after.isdisjoint(pair.old.sources(tested, guard.site).variables - _MODULES)


def _is_waived_for_whole_tiles(new: Formula, old: Formula) -> bool:
    """`EVEN_N || i < n` leaves the test out only where the sizes make it true."""
    waivers = [fact for part in logic.split(new, "or") - logic.split(old, "or") for fact in logic.facts(part)]
    others = (fact for fact in waivers if primitives.WHOLE_TILES.isdisjoint(_words(fact)))
    return old in logic.split(new, "or") and all(len(fact.factors) > 1 and not is_range_test(fact) for fact in others)


def _edited_site(pair: FunctionPair, site: Statement) -> Statement:
    """Where a guard is only named, the assignment that changed."""
    if not pair.is_unedited(site):
        return site
    assignments = pair.old.sources(site.names, site).assignments
    return next((s for s in assignments if not pair.is_unedited(s) and {"<", ">", "<=", ">=", "&"} & {*s.tokens}), site)


def _words(holds: Formula) -> frozenset[str]:
    return words_in(logic.names(holds))


def _replaces(new: Guard, old: Guard) -> bool:
    if not is_range_test(new.holds):
        is_opaque = any(factor.args for factor in logic.factors(new.holds))
        return new.form == "mask" or (is_opaque and logic.variables(old.holds) <= logic.variables(new.holds))
    is_other_end = logic.satisfiable(all_of([new.holds, negate(old.holds)])) and len(_words(new.holds)) == 1
    return likeness(_words(new.holds), _words(old.holds)) >= 0.3 and not (is_other_end and len(_words(old.holds)) > 1)


def _is_guarded_otherwise(pair: FunctionPair, guard: Guard, twin: Statement, fresh: list[Guard]) -> bool:
    """By another loop, a like guard, a flag that is set from what it tested, a looping macro, or a refusal."""
    if guard.form == "loop" and not has_lost_a_clause(pair, guard):
        return True
    site, tested = pair.twins.get(guard.site), logic.variables(guard.holds)
    if any(_replaces(new, guard) or (new.site is site and new.form == guard.form) for new in fresh):
        return True
    if guard.form == "mask" and _is_masked_otherwise(pair, guard.site, twin, fresh):
        return True
    flags = (new for new in fresh if not is_range_test(new.holds) and new.site not in pair.origins)
    setters = (s for new in flags for name in logic.variables(new.holds) for s in pair.new.body.assignments(name))
    if any(s.names & tested for s in setters):
        return True
    users = [s for s in pair.added if tested <= s.names]
    is_looped = any(s.call and s.call.name.isupper() and "loop" in words(s.call.name) for s in users)
    return is_looped or any(not demand.is_debug_only for s in users for demand in pair.new.demands(s))


def _is_computed_in_range(pair: FunctionPair, guard: Guard, twin: Statement, fresh: list[Guard]) -> bool:
    """Whether the index now comes from a loop's counter, a shorter `arange` or a clamp, or lacks what was tested."""
    tested = logic.variables(guard.holds)
    if any(_has_left_the_index(pair, name, twin) or _follows_a_new_loop(pair, name) for name in tested):
        return True
    sources, steps = pair.new.sources(index_variables(twin), twin)
    counters = (logic.variables(new.holds) - pair.old.body.names for new in fresh if new.form == "loop")
    if any(not sources.isdisjoint(names) for names in counters) or _ends_at_its_limit(pair, tested, [twin, *steps]):
        return True
    limiting = steps if guard.form == "choice" else [twin, *steps]
    return any(s.names & tested and pair.has_more(limiters, s) for s in limiting)


def _is_masked_otherwise(pair: FunctionPair, access: Statement, twin: Statement, fresh: list[Guard]) -> bool:
    """By a block pointer written out, a tensor descriptor, a branch, or `copy = partial(copy, pred=p)`."""
    is_written_out = "boundary_check" in access.names and any(map(logic.is_boolean, masks(twin)))
    is_described = any(map(is_tritons, access.expr.calls)) and not any(map(is_tritons, twin.expr.calls))
    bound = (s for name in twin.callees for s in pair.new.body.assignments(name))
    is_branched = any(new.form == "branch" and new.site not in pair.origins for new in fresh)
    return is_written_out or is_described or is_branched or any(s.names & {"mask", "pred"} for s in bound)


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
        limits = filter(is_range_test, (pair.new.holds(loop, step) for loop in loops))
        counters = {variable for limit in limits for variable in logic.variables(limit)} - pair.old.body.names
        return not counters.isdisjoint(pair.new.sources(step.names, step).variables)
    return False


def _ends_at_its_limit(pair: FunctionPair, tested: frozenset[str], steps: list[Statement]) -> bool:
    """`arange(0, BLOCK) < n` has become `arange(0, n)`."""
    calls = (call for s in steps if not pair.is_unedited(s) for call in s.expr.calls)
    ends = {call.positional[-1].op for call in calls if call.name == "arange" and call.positional}
    had = {arg.op for s in pair.removed for call in s.expr.calls if call.name == "arange" for arg in call.positional}
    return not tested.isdisjoint(ends - had)


def _has_moved(pair: FunctionPair, guard: Guard) -> bool:
    for relative in (*callees(pair), *pair.analysis.callers(pair.new.function)):
        side, gained = gains(relative, pair.analysis)
        tests = [side.test(s) for s in gained if s.role == "branch"] if side.is_kernel == pair.new.is_kernel else []
        if any(is_range_test(test) and likeness(_words(test), _words(guard.holds)) >= 0.5 for test in tests):
            return True
    return False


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
