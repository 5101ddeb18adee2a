"""The conditions under which a memory access runs, and which of them keep it in range."""

from itertools import islice
from typing import NamedTuple

from rules.guards import primitives
from rules.guards.analysis.accesses import index_variables, masks, ternary_tests, touches_memory
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.side import FunctionSide
from rules.patterns import lazy
from rules.source import logic
from rules.source.expression import COMPARISONS, INDEX, Expr
from rules.source.logic import Fact, Formula, formula, negate
from rules.source.program import Statement
from rules.source.tokens import number

_COMPILE_TIME = lazy(r"k[A-Z]\w*|[A-Z]\w*|cute|cutlass|std|sizeof")
_NEARBY, _LONGEST_GUARDED = 40, 25


class Guard(NamedTuple):
    holds: Formula
    site: Statement
    form: str
    """`branch`, `exit`, `loop`, `mask` or `choice`."""
    mask: Expr | None = None


def guards_of(side: FunctionSide, access: Statement) -> list[Guard]:
    found = []
    for condition in side.body.conditions[access]:
        form = "exit" if condition.is_exit else condition.head.role
        if form in ("branch", "exit", "loop"):
            found.append(Guard(side.holds(condition, access), condition.head, form))
    found += [Guard(formula(side.expand(mask, access)), access, "mask", mask) for mask in masks(access)]
    found += [Guard(formula(side.expand(test, access)), access, "choice") for test in ternary_tests(access)]
    return [guard._replace(holds=part) for guard in found for part in sorted(logic.split(guard.holds, "and"), key=repr)]


def is_range_test(holds: Formula) -> bool:
    orderings = (fact for fact in logic.facts(holds) if fact.is_ordering and isinstance(fact.value, int))
    return any(not _COMPILE_TIME.fullmatch(name) for fact in orderings for name in logic.variables(fact))


def _compares_values(guard: Guard) -> bool:
    """`x > 0.f` is no test of an index."""
    tests = (node for node in guard.site.expr.walk() if node.op in COMPARISONS)
    on_floats = (test for test in tests if any(isinstance(number(arg.op), float) for arg in test.args))
    return any(guard.holds in (formula(test), negate(formula(test))) for test in on_floats)


def _handles_empty_case(side: FunctionSide, guard: Guard) -> bool:
    """An exit that serves an empty case with code of its own."""
    inside = side.body.inside(guard.site)[:_NEARBY] if guard.form == "exit" else []
    return all(len(fact.factors) == 1 for fact in logic.facts(guard.holds)) and any(map(side.is_work, inside))


def _specialises_warps(side: FunctionSide, guard: Guard) -> bool:
    """`if (warp == 0) … else if (warp < 3) …` gives each warp its job."""
    chain = (c for c in side.body.conditions[guard.site] if not c.holds and not c.is_exit)
    facts = (fact for c in chain for fact in logic.facts(side.test(c.head)) if fact.op == "==")
    return guard.form == "branch" and any(logic.variables(fact) & logic.variables(guard.holds) for fact in facts)


def _only_pads(side: FunctionSide, guard: Guard, access: Statement) -> bool:
    """The `else` of `if (i < n) tile[k] = x[i]; else tile[k] = 0;` widens with any fix of the guard, to no harm."""
    if guard.form != "branch" or side.body.contains(guard.site, access) or access.expr.op != "=":
        return False
    target, value = access.expr.args[0], access.expr.args[-1]
    stores = (s.expr for s in side.body.inside(guard.site)[:_NEARBY] if s.expr.op == "=")
    return not touches_memory(value) and any(store.args[0] == target for store in stores)


def keeps_in_range(pair: FunctionPair, guard: Guard, access: Statement) -> bool:
    """Whether the guard keeps this access in range, rather than choosing between algorithms."""
    old = pair.old
    if guard.form == "mask":
        others = (g.holds for g in guards_of(old, access) if g.form == "mask")
        return is_range_test(guard.holds) or not any(map(is_range_test, others))
    if _skips_a_sentinel(old, guard, access):
        return True
    if not is_range_test(guard.holds) or (guard.form == "exit" and any(map(old.fails, old.body.children[guard.site]))):
        return False
    if _compares_values(guard) or _handles_empty_case(old, guard) or _specialises_warps(old, guard):
        return False
    if _only_pads(old, guard, access):
        return False
    offsets = _offsets_of_its_pointers(old, access)
    tested, index = logic.variables(guard.holds), indices_of(old, access) | offsets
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
    return (has_lost_a_clause(pair, guard) or is_per_thread) and not has_moved_in


def has_lost_a_clause(pair: FunctionPair, guard: Guard) -> bool:
    """Whether its condition has only lost a clause."""
    site = pair.twins.get(guard.site)
    return site is not None and logic.split(pair.new.test(site), "and") < logic.split(pair.old.test(guard.site), "and")


def _skips_a_sentinel(side: FunctionSide, guard: Guard, access: Statement) -> bool:
    """`if (slot == -1) return`, where the slot is read from memory and is part of the address."""
    fact = guard.holds
    if not (side.is_kernel and isinstance(fact, Fact) and fact.is_not_equal):
        return False
    indices = logic.variables(fact) & side.sources(index_variables(access), access).variables
    is_read = any(map(index_variables, side.body.definitions(indices, guard.site)))
    is_named = guard.form == "exit" and (fact.op == "is not" or len(fact.factors) > 1)
    return is_read and (fact.value == -1 or is_named) and not _handles_empty_case(side, guard)


def _offsets_of_its_pointers(side: FunctionSide, access: Statement) -> frozenset[str]:
    """`row` and `n` for `p[k]`, where `p = x + row * n`."""
    pointers = (node.args[0].op for node in access.expr.walk() if node.op == INDEX)
    values = (s.assigned[name] for name in pointers if (s := side.body.definition(name, access)))
    return frozenset(name for value in values if value.op == "+" for arg in value.args[1:] for name in arg.variables)


def _is_per_thread(side: FunctionSide, names: frozenset[str], use: Statement) -> bool:
    return not primitives.THREAD_NAMES.isdisjoint(side.names_behind(names, use))


def indices_of(side: FunctionSide, statement: Statement) -> frozenset[str]:
    """In a kernel, a function that is called for its effect may use any of its arguments as an index."""
    call = statement.call if side.is_kernel and side.is_work(statement) else None
    return index_variables(statement) or (call.variables if call else frozenset())
