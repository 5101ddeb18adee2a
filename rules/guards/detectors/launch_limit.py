"""Launches that may now pass a limit: 65,535 blocks along y or z, or 48 KB of shared memory."""

from collections.abc import Iterator
from itertools import pairwise

from rules.guards import primitives
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.protections import has_moved, is_followed, launches, readers, through_calls
from rules.guards.analysis.side import FunctionSide
from rules.guards.detectors.detector import PROTECTION, Detector, Example, Loss
from rules.matching.statements import Marker
from rules.source.expression import CALL, INDEX, LIST, MEMBER, Expr
from rules.source.program import Statement
from rules.source.tokens import has_word, words


def _opt_ins(statement: Statement) -> int:
    return int(any(map(primitives.SHARED_MEMORY_OPT_IN.fullmatch, statement.names)))


def _limits(statement: Statement) -> int:
    powers = sum(pair in (("<<", "16"), ("**", "16")) for pair in pairwise(statement.tokens))
    return powers + sum(bool(primitives.GRID_LIMIT.fullmatch(token)) for token in statement.tokens)


def _is_grid(name: str) -> bool:
    return has_word(name, ("grid", "blocks", "nums"))


def _grid(side: FunctionSide, statement: Statement) -> tuple[Expr, ...]:
    """The sizes along x, y and z, if the statement writes a grid out."""
    if not (any(map(_is_grid, (*statement.names, side.function.name))) or launches(statement)):
        return ()
    if statement.language == "c":
        if not any(map(_is_grid, statement.names)) and "<<<" not in statement.tokens:
            return ()  # a `dim3` that is not named so is a block's
        calls = statement.expr.calls if "dim3" in statement.names else []
        made = [call.args[1:] for call in calls if call.name == "dim3" or _is_grid(call.name)]
        lists = [value.args for name, value in statement.assigned.items() if _is_grid(name) and value.op == LIST]
        return next(iter(made + lists), ())
    values = [value for name, value in statement.assigned.items() if "grid" in words(name)]
    kernels = (call.args[0] for call in launches(statement))
    values += [kernel.args[1] for kernel in kernels if kernel.op == INDEX and kernel.args[1:]]
    if statement.keyword == "return" and "grid" in words(side.function.name):
        values.append(statement.expr)
    sizes = (value.args[-1] if value.op == ":" else value for value in values)  # the result of a lambda
    return next((value.args if value.op == LIST else (value,) for value in sizes), ())


def _dimensions(side: FunctionSide, sizes: tuple[Expr, ...], at: Statement) -> set[str]:
    """What the sizes grow with: `params.b` is `b`, and a divisor does not count."""
    found, pending = set(), [side.expand(size, at) for size in sizes]
    while pending:
        node = pending.pop()
        if node.op in ("/", "//") or (node.op == CALL and "div" in node.name.lower()):
            pending += node.args[node.op == CALL :][:1]
        elif node.name and node.op != CALL:
            found.add(node.name)
        elif node.op == INDEX or (node.op == CALL and node.args[0].op == MEMBER and node.name == "size"):
            found.add(repr(node))
        else:
            pending += node.args[node.op == CALL :]
    return found


def _moves_a_size_off_x(pair: FunctionPair, statement: Statement, twin: Statement) -> bool:
    before, after = _grid(pair.old, statement), _grid(pair.new, twin)
    if not before or not after[1:] or _limits(twin):
        return False
    moved = _dimensions(pair.old, before[:1], statement) - _dimensions(pair.old, before[1:], statement)
    moved &= _dimensions(pair.new, after[1:], twin)
    return any(not has_word(name, primitives.SMALL_DIMENSIONS) for name in moved)


def _lost_statements(pair: FunctionPair, marker: Marker) -> list[Statement]:
    if pair.net_gain(marker) >= 0 or has_moved(pair, marker):
        return []
    return [statement for statement in pair.removed if pair.has_more(marker, statement)]


def _lost_opt_ins(pair: FunctionPair) -> Iterator[Statement]:
    def opts_in(statement: Statement) -> int:
        if statement.call and has_word(statement.call.name, primitives.SHARED_MEMORY) and not launches(statement):
            return int(_opt_ins(statement) or through_calls(pair.old, statement, _opt_ins, 1))
        return _opt_ins(statement)

    for statement in _lost_statements(pair, opts_in):
        named = statement.expr.variables | set(statement.callees)
        later = [s for s in pair.new.body.statements if launches(s) and s.names & named]
        remaining = [s for s in pair.new.body.statements if opts_in(s)]
        if later and not any(s.names >= statement.names for s in remaining):
            yield statement


def _lost_clamps(pair: FunctionPair) -> Iterator[Statement]:
    """A limit counts where it is used, also through a variable that holds it."""
    holders = {name for s in pair.old.body.statements if _limits(s) and not s.callees for name in s.targets}

    def limits(statement: Statement) -> int:
        return 0 if statement.targets & holders else _limits(statement) + len(statement.names & holders)

    is_launched = any(map(launches, pair.new.body.statements)) or "grid" in words(pair.new.function.name)
    gone = _lost_statements(pair, limits) if is_launched else []
    before, after = ({len(_grid(side, s)) for s in side.body.statements if gone} for side in (pair.old, pair.new))
    is_flattened = max(after, default=0) == 1 < max(before, default=0)
    for statement in () if is_flattened else gone:
        users = list(readers(pair.old, statement.targets, statement)) or [statement, *pair.old.body.inside(statement)]
        is_about_a_grid = any(_is_grid(name) or name == "dim3" for s in users for name in s.names)
        is_exact = any(token.startswith("65535") for token in statement.tokens)
        is_still_used = any((s in pair.twins and _grid(pair.old, s)) or launches(s) for s in users)
        is_kept = statement in pair.twins or statement.role != "plain" or is_still_used
        if is_kept and (is_about_a_grid or is_exact) and not pair.old.is_check(statement):
            yield statement


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    if not is_followed(pair) or (pair.old.is_kernel and not any(map(launches, pair.old.body.statements))):
        return
    function, twins = pair.old.function, pair.twins
    for statement in (*_lost_opt_ins(pair), *_lost_clamps(pair)):
        yield Loss("launch-limit", "removed", statement, function, twins.get(statement))
    grids = [s for s in pair.added if _grid(pair.new, s)]
    for statement in pair.removed if grids else ():
        twin = twins.get(statement) or (grids[0] if len(grids) == 1 and grids[0] not in pair.origins else None)
        if twin and _moves_a_size_off_x(pair, statement, twin):
            yield Loss("launch-limit", "weakened", statement, function, twin)


DETECTOR = Detector(
    kind="launch-limit",
    noun="A launch limit",
    risk="An input that needs over 65,535 blocks along y or z, or over 48 KB of shared memory, fails to launch.",
    example=Example(
        "k.cu",
        "void run(int rows) { ...; scale<<<grid, 32>>>(rows); }",
        "dim3 grid(1, min(rows, 65535))",
        "dim3 grid(1, rows)",
    ),
    severities=PROTECTION,
    in_function=_lost,
    to_explain="why the launch stays within the limit",
    mentions="grid 65535 smem",
    fates={"weakened": "now applies to a size that was on the grid's x axis"},
)
