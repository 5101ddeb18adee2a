"""Memory accesses, and the guards that are written into the same statement."""

from collections.abc import Iterator
from functools import lru_cache

from rules.guards import primitives
from rules.guards.analysis.demands import negated
from rules.source.expression import CALL, CHOICE, INDEX, MEMBER, Expr
from rules.source.logic import is_boolean
from rules.source.program import Statement
from rules.source.tokens import has_word


def _is_memory_call(node: Expr) -> bool:
    return node.op == CALL and has_word(node.name, primitives.MEMORY_ACCESS)


def is_tritons(call: Expr) -> bool:
    """`tl.load` and the like, which take a pointer, a value and a mask."""
    return _is_memory_call(call) and call.args[0].op == MEMBER and call.args[0].args[0].op in ("tl", "gl")


def _addresses(expr: Expr, subscripts_only: bool) -> Iterator[Expr]:
    for node in expr.walk():
        if node.op == INDEX:
            yield from node.args[1:]
        elif subscripts_only:
            continue
        elif _is_memory_call(node):
            given = node.positional[:1] if is_tritons(node) else node.positional
            yield from [arg for arg in given if not is_boolean(arg)] or node.args[:1]
        elif node.op == "*" and len(node.args) == 1:
            yield node
        elif node.op == "=" and node.args[0].op == CALL:  # tensor(i, j) = ...
            yield from node.args[0].args[1:]


def touches_memory(expr: Expr) -> bool:
    return any(_addresses(expr, subscripts_only=False))


@lru_cache(maxsize=1024)
def index_variables(statement: Statement, subscripts_only: bool = False) -> frozenset[str]:
    """The variables in the addresses that it reads or writes; empty if it accesses no memory."""
    return frozenset(name for address in _addresses(statement.expr, subscripts_only) for name in address.variables)


def masks(statement: Statement) -> list[Expr]:
    """The conditions of its masked loads and stores. Each dimension of a `boundary_check` counts as one."""
    return [mask for call in filter(_is_memory_call, statement.expr.calls) for mask in _masks_of(call)]


def lost_masks(old: Statement, new: Statement) -> list[Expr]:
    """Of Triton's accesses that now have none. A store's mask does not guard the load within it."""
    before, after = (
        {(call.name, *call.positional[:1]) for call in filter(is_tritons, each.expr.calls) if not _masks_of(call)}
        for each in (old, new)
    )
    calls = (call for call in filter(is_tritons, old.expr.calls) if (call.name, *call.positional[:1]) in after - before)
    return [mask for call in calls for mask in _masks_of(call)]


def _masks_of(call: Expr) -> list[Expr]:
    found = [value for name, value in call.keywords.items() if name in primitives.MASK_KEYWORDS]
    if not is_tritons(call):
        found += filter(is_boolean, call.positional[1:])
    elif call.name != "atomic_cas":
        found += call.positional[1:2] if call.name == "load" else call.positional[2:3]
    if dimensions := call.keywords.get("boundary_check"):
        found += [Expr(CALL, (Expr("in_bounds"), one)) for one in dimensions.walk() if one.op.isdigit()]
    return [mask for mask in found if mask.op != "None"]


def ternary_tests(statement: Statement) -> list[Expr]:
    """What holds where an access stands in only one branch of `a ? b : c`, or to the right of `&&`."""
    found = []
    for node in statement.expr.walk():
        if node.op == CHOICE:
            test, *branches = node.args
            anyway = set(_addresses(statement.expr.args[0], False)) if statement.expr.op == "=" else set()
            yes, no = (bool(set(_addresses(one, subscripts_only=False)) - anyway) for one in branches)
            if yes != no:
                found.append(test if yes else negated(test))
        elif node.op == "&&":
            subscripted = [at for at, arg in enumerate(node.args) if any(_addresses(arg, subscripts_only=True))]
            found += node.args[: max(subscripted, default=0)]
    return found
