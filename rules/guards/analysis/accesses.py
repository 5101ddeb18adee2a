"""Memory accesses, and the guards that are written into the same statement."""

from collections.abc import Iterator
from functools import lru_cache

from rules.guards import primitives
from rules.guards.analysis.demands import negated
from rules.source.expression import CALL, CHOICE, INDEX, MEMBER, Expr
from rules.source.logic import is_boolean
from rules.source.program import Statement
from rules.source.tokens import number, words


def _is_memory_call(node: Expr) -> bool:
    return node.op == CALL and not primitives.MEMORY_ACCESS.isdisjoint(words(node.name))


def _addresses(expr: Expr, subscripts_only: bool) -> Iterator[Expr]:
    for node in expr.walk():
        if node.op == INDEX:
            yield from node.args[1:]
        elif subscripts_only:
            continue
        elif _is_memory_call(node):
            yield from [arg for arg in node.positional if not is_boolean(arg)] or node.args[:1]
        elif node.op == "*" and len(node.args) == 1:
            yield node
        elif node.op == "=" and node.args[0].op == CALL:  # tensor(i, j) = ...
            yield from node.args[0].args[1:]


@lru_cache(maxsize=1024)
def index_variables(statement: Statement, subscripts_only: bool = False) -> frozenset[str]:
    """The variables in the addresses that it reads or writes; empty if it accesses no memory."""
    return frozenset(name for address in _addresses(statement.expr, subscripts_only) for name in address.variables)


def masks(statement: Statement) -> list[Expr]:
    """The conditions of its masked loads and stores. Each dimension of a `boundary_check` counts as one."""
    found = []
    for call in filter(_is_memory_call, statement.expr.calls):
        given = [value for name, value in call.keywords.items() if name in primitives.MASK_KEYWORDS]
        if statement.language == "python" and call.args[0].op == MEMBER and call.args[0].args[0].op in ("tl", "gl"):
            given += call.positional[1:2] if call.name == "load" else call.positional[2:3] * (call.name != "atomic_cas")
        found += given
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
            found += [test if yes else negated(test)] * (yes != no)
        elif node.op == "&&":
            last = max(
                (at for at, arg in enumerate(node.args) if any(_addresses(arg, subscripts_only=True))), default=0
            )
            found += node.args[:last]
    return found


def clamps(statement: Statement) -> list[Expr]:
    """Its calls of `min`, `max` and the like on whole numbers."""
    if primitives.CLAMPS.isdisjoint(name.lower() for name in statement.callees):
        return []
    calls = (
        call for call in statement.expr.calls if call.name.lower() in primitives.CLAMPS and len(call.positional) > 1
    )
    return [call for call in calls if not any(isinstance(number(node.op), float) for node in call.walk())]
