"""Divisions, logarithms and exponentials that have lost what kept them finite."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from rules.guards import primitives
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.protections import has_moved, is_followed, next_survivor, readers
from rules.guards.detectors.detector import PROTECTION, Detector, Example, Loss
from rules.source.expression import CALL, COMPARISONS, Expr
from rules.source.polynomial import constant
from rules.source.program import Statement
from rules.source.tokens import any_has_word, has_word, number

_TINY = 1e-3


def _is_epsilon(expr: Expr) -> bool:
    value = constant(expr)
    is_tiny = isinstance(value, float) and 0 < value <= _TINY
    return is_tiny or (len(expr.variables - primitives.LIBRARIES) <= 1 and any_has_word(expr.names, primitives.EPSILON))


def _is_infinite(expr: Expr) -> bool:
    return any(has_word(node.op, primitives.INFINITY) for node in expr.walk() if not node.args)


def _is_partial(node: Expr) -> bool:
    """Whether some finite operand makes it infinite or NaN."""
    is_division = node.op in ("/", "/=") and bool(node.args[1:]) and constant(node.args[1]) is None
    return is_division or (node.op == CALL and bool(primitives.PARTIAL_FUNCTION.fullmatch(node.name)))


def _operands(statement: Statement) -> frozenset[str]:
    """The variables in its divisors, and in the arguments of its partial functions."""
    nodes = filter(_is_partial, statement.expr.walk())
    names = frozenset(name for node in nodes for arg in node.args[node.op != CALL :] for name in arg.variables)
    return names - primitives.LIBRARIES


def _subtracts_a_maximum(node: Expr) -> bool:
    return node.op in ("-", "-=") and len(node.args) == 2 and any_has_word(node.args[1].names, ("max", "amax"))


def _is_exponential(node: Expr) -> bool:
    return node.op == CALL and "exp" in node.name and _is_partial(node)


def _subtracted(expr: Expr) -> list[Expr]:
    return [node.args[1] for node in expr.walk() if node.op == "-" and len(node.args) == 2]


def _tests_an_edge(comparison: Expr, statement: Statement) -> bool:
    """Against zero, an epsilon or infinity; or against itself, for NaN."""
    left, right = args = comparison.args
    may_be_float = any(isinstance(number(arg.op), float) for arg in args) or "where" in statement.callees
    is_zero = any(number(arg.op) == 0 for arg in args) and (may_be_float or comparison.op == ">")
    return is_zero or any(_is_infinite(arg) or _is_epsilon(arg) for arg in args) or left == right


def _keeps_finite(call: Expr) -> bool:
    """`nan_to_num` and the like always do; a clamp only to a bound that is there for that."""
    if not has_word(call.name, primitives.CLAMPS | {"fmaxf", "fminf"}):
        return True
    values = (*call.positional, *(value for key, value in call.keywords.items() if key in ("min", "max")))
    has_floor = "max" in call.name and any(value.op == "1" or has_word(value.op, ("min",)) for value in values)
    return has_floor or any(_is_epsilon(value) or isinstance(constant(value), float) for value in values)


def _guarded(node: Expr, statement: Statement) -> list[Expr]:
    """If the node is a guard, what it is about."""
    if node.op in ("+", "+=") and any(map(_is_epsilon, node.args)):
        return [arg for arg in node.args if not _is_epsilon(arg)]
    if node.op == CALL and node.name == "where" and not all(arg.calls for arg in node.positional[1:]):
        # Its masked lanes may have overflowed.
        return [call for arg in node.positional[1:] for call in arg.calls if _is_partial(call)]
    if node.op in COMPARISONS and len(node.args) == 2:
        is_guard = _tests_an_edge(node, statement)
    elif node.op == CALL and primitives.LIMITING.fullmatch(node.name):
        is_guard = _keeps_finite(node)
    elif _is_exponential(node):
        is_guard = any(any_has_word(one.names, ("max", "m")) for one in _subtracted(node))
    else:
        is_guard = _subtracts_a_maximum(node) and not _shifted_exps(statement)
    return [node] if is_guard else []


@lru_cache(maxsize=1024)
def _guards_in(statement: Statement) -> list[frozenset[str]]:
    """For each of its guards, the variables that it is about."""
    assigns = any(token.endswith("=") and token not in COMPARISONS for token in statement.tokens)
    has_effect = statement.role != "plain" or statement.keyword or statement.callees or assigns
    nodes = statement.expr.walk() if has_effect and statement.role != "loop" else ()
    found = (frozenset(name for one in _guarded(node, statement) for name in one.variables) for node in nodes)
    return [names - primitives.LIBRARIES for names in found if names]


def _guards(statement: Statement) -> int:
    return len(_guards_in(statement))


def _is_left_unguarded(pair: FunctionPair, statement: Statement) -> bool:
    """Whether a partial operation on what it guarded is still there, and no new guard is about the same."""
    twin, start = pair.twins.get(statement), next_survivor(pair, statement)
    subjects = frozenset().union(*_guards_in(statement))
    if not start:
        return False
    gone = pair.old.body.definitions(subjects - pair.new.body.names, statement)
    subjects = subjects.union(*(value.variables for s in gone for value in s.assigned.values()))
    near = [*islice(pair.new.body.before(start), 4), *islice(readers(pair.new, subjects | statement.targets, start), 8)]
    exposed = [s for s in near if (s in pair.origins or s is twin) and _operands(s) & (subjects | statement.targets)]
    if any(map(_subtracts_a_maximum, statement.expr.walk())) and _guards(statement) == 1:
        exposed = [s for s in exposed if any("exp" in name for name in s.callees)]
    related = subjects.union(statement.targets, *map(_operands, exposed))
    return bool(exposed) and not any(s.names & related and pair.has_more(_guards, s) for s in pair.added)


def _shifted_exps(statement: Statement) -> int:
    """Its exponentials of a difference, whatever the subtracted variable is called."""
    return sum(bool(_subtracted(call)) for call in statement.expr.calls if _is_exponential(call))


def _keeps_its_guards(statement: Statement, twin: Statement | None) -> bool:
    """A subtracted maximum does not stand for a `where` or a clamp."""
    own = _guards(statement)
    if not twin or not own:
        return not own
    gone = set(statement.callees) - set(twin.callees)
    if any(name == "where" or primitives.LIMITING.fullmatch(name) for name in gone) and _guards(twin) < own:
        return False
    keeps_the_shifts = _shifted_exps(twin) >= _shifted_exps(statement) == own
    return keeps_the_shifts or _guards(twin) >= (1 if twin.role == "plain" else own)


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    if not is_followed(pair) or pair.net_gain(_guards) >= 0:
        return
    for statement in pair.budget.over(pair.removed):
        twin = pair.twins.get(statement)
        if _keeps_its_guards(statement, twin) or pair.old.is_check(statement):
            continue
        if _is_left_unguarded(pair, statement) and not has_moved(pair, _guards):
            yield Loss("numeric-guard", "removed", statement, pair.old.function, twin)


DETECTOR = Detector(
    kind="numeric-guard",
    noun="A numeric guard",
    risk="A row of zeros, a row that is wholly masked, or a very large value now gives inf or NaN.",
    example=Example("k.py", "def normalise(x, norm):\n    return ...\n", "x / (norm + 1e-6)", "x / norm"),
    severities=PROTECTION,
    in_function=_lost,
    to_explain="why the result stays finite",
    mentions="eps epsilon clamp clamping nan inf safe",
)
