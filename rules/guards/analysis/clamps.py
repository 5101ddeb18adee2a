"""Indices that are computed to be in range: clamped, chosen or wrapped round."""

from itertools import islice
from typing import Literal

from rules.guards import primitives
from rules.guards.analysis.accesses import index_variables, masks
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.side import FunctionSide
from rules.source.expression import CALL, CHOICE, INDEX, Expr
from rules.source.polynomial import constant
from rules.source.program import Statement
from rules.source.tokens import has_word, number

_LIMITING = primitives.CLAMPS | {"where"}
_NEARBY = 40


def clamps(statement: Statement) -> list[Expr]:
    """Where it keeps a whole number within a limit."""
    if "%" not in statement.tokens and _LIMITING.isdisjoint(name.lower() for name in statement.callees):
        return []
    found = filter(_is_clamp, statement.expr.walk())
    return [clamp for clamp in found if not any(isinstance(number(node.op), float) for node in clamp.walk())]


def _is_clamp(node: Expr) -> bool:
    """`min(i, n - 1)`, `where(i < n, i, 0)`, or `arange(0, BLOCK) % n`."""
    if node.op != CALL or len(args := node.positional) < 2:
        return node.op == "%" and bool(node.args) and "arange" in node.args[0].names and bool(node.args[1].variables)
    is_chosen = node.name == "where" and args[0].op in ("<", ">=") and args[0].args[0] == args[1]
    return is_chosen or node.name.lower() in primitives.CLAMPS


def _choices_and_remainders(statement: Statement) -> int:
    return sum(node.op in (CHOICE, "%") for node in statement.expr.walk())


def limiters(statement: Statement) -> int:
    """How many of its operations may keep a value within a limit."""
    return len(clamps(statement)) + _choices_and_remainders(statement) + statement.callees.count("where")


def clamp_loss(pair: FunctionPair, statement: Statement) -> Literal["weakened", "removed"] | None:
    if not (before := clamps(statement)) or pair.is_unedited(statement) or not _feeds_an_index(pair.old, statement):
        return None
    if twin := pair.twins.get(statement):
        after, kept = clamps(twin), set(twin.expr.walk())
        if len(before) == len(after) and any(map(_lets_more_through, before, after)):
            return "weakened"
        operands = (arg for c in before if c not in kept for arg in (c.args[1:] if c.op == CALL else c.args[:1]))
        is_bare = any(arg in kept and arg.variables for arg in operands)
        is_lost = is_bare and len(after) < len(before) and not pair.has_more(_choices_and_remainders, twin)
    else:  # `i = min(i, n - 1)` has gone
        is_lost = any(name in value.variables & pair.new.body.names for name, value in statement.assigned.items())
    tested = statement.names & pair.new.body.names
    others = (s for s in pair.added if s is not twin and (clamps(s) or s.role in ("branch", "loop") or masks(s)))
    return "removed" if is_lost and not any(s.names & tested - set(s.callees) for s in others) else None


def _lets_more_through(old: Expr, new: Expr) -> bool:
    """`min(i, n - 1)` has become `min(i, n)`."""
    steps = [constant(Expr("-", pair)) for pair in zip(new.positional, old.positional, strict=False)]
    return old.name == new.name == "min" and steps[:1] == [0] and all(step and step > 0 for step in steps[1:])


def _feeds_an_index(side: FunctionSide, statement: Statement) -> bool:
    clamped = frozenset().union(*(clamp.variables for clamp in clamps(statement)))
    if clamped & index_variables(statement, subscripts_only=True) and not statement.assigned:
        return True
    for name in statement.assigned:
        users = islice(side.body.mentions_after(name, statement), _NEARBY)
        is_named = side.is_kernel and has_word(name, primitives.INDEX)
        if is_named or any(name in index_variables(user, subscripts_only=not side.is_kernel) for user in users):
            return True
    nested = (node for node in statement.expr.walk() if node.op == INDEX)
    return any(clamp in set(node.walk()) for node in nested for clamp in clamps(statement))
