"""What the detectors of protections share: where a protection is written, and whether it has only moved."""

from collections.abc import Iterable, Iterator
from itertools import islice

from rules.guards import primitives, vocabulary
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.relatives import callees
from rules.guards.analysis.side import FunctionSide
from rules.matching.statements import Marker
from rules.patterns import lazy
from rules.source.expression import CALL, INDEX, LAUNCH, MEMBER, Expr
from rules.source.program import Function, Statement
from rules.source.tokens import has_word, words

_MAY_LAUNCH = lazy(r"<<<|\]\s*\(|(?i:launch)")  # spares reading most statements
NEARBY = 200
_DEPTH, _SHORT = 2, 40


def is_followed(pair: FunctionPair) -> bool:
    """Whether it is product code, of which enough is left to say that it lost something."""
    return vocabulary.is_product_code(pair.old.function.path) and not pair.is_rewritten


def lines_of(statement: Statement) -> list[Statement]:
    texts = enumerate(statement.text.split("\n"), statement.line)
    return [Statement("plain", text.strip(), statement.language, statement.path, at) for at, text in texts]


def lost_lines(statement: Statement, twin: Statement | None, marker: Marker) -> list[Statement]:
    """Of a statement that runs over several lines, those that spell the protection and are gone."""
    kept = {line.tokens for line in lines_of(twin)} if twin else set()
    lines = lines_of(statement) if "\n" in statement.text and statement.role == "plain" else []
    return [line for line in lines if marker(line) and line.tokens not in kept] or [statement]


def launches(statement: Statement) -> list[Expr]:
    """Its calls that start a kernel: `k<<<grid, block>>>(x)`, `k[grid](x)` and `cudaLaunchKernel(k, x)`."""
    if statement.role != "plain" or not _MAY_LAUNCH.search(statement.text):
        return []
    forms = (LAUNCH, INDEX) if statement.language == "python" else (LAUNCH,)
    return [call for call in statement.expr.calls if call.args[0].op in forms or _is_a_launcher(call.name)]


def _is_a_launcher(name: str) -> bool:
    return "launch" in words(name) and not has_word(name, ("check", "config"))


def called(side: FunctionSide, call: Expr, statement: Statement) -> list[Function]:
    """The definitions that a call, a launch, a decorator or an autograd function's `apply` may mean."""
    target = call.args[0] if call.op == CALL else call
    if target.op in (INDEX, LAUNCH):
        return side.reader.helpers(Expr(CALL, target.args[:1]), statement)
    if target.op == MEMBER and target.name == "apply":
        methods = side.reader.library.definitions("forward", statement.path)
        return [method for method in methods if method.owner == target.args[0].name]
    return side.reader.helpers(call, statement)


def provides(side: FunctionSide, function: Function, marker: Marker, depth: int = _DEPTH) -> bool:
    """Whether a function, a decorator of it, or what a short one calls spells the protection."""
    statements = _with_nested(side, function)
    if any(map(marker, statements)) or any(decorates(side, mark, marker) for mark in function.marks):
        return True
    return len(statements) < _SHORT and any(through_calls(side, s, marker, depth - 1) for s in statements)


def _with_nested(side: FunctionSide, function: Function) -> list[Statement]:
    return [s for part in (function, *side.reader.library.nested(function)) for s in part.statements[:NEARBY]]


def decorates(side: FunctionSide, mark: Statement, marker: Marker, depth: int = _DEPTH) -> bool:
    if marker(mark):
        return True
    helpers = called(side, mark.expr, mark) if depth and mark.expr.name else []
    return any(decorates(side, s, marker, depth - 1) for helper in helpers for s in _with_nested(side, helper))


def through_calls(side: FunctionSide, statement: Statement, marker: Marker, depth: int = _DEPTH) -> bool:
    calls = statement.expr.calls[:4] if depth > 0 and statement.callees else []
    return any(provides(side, f, marker, depth) for call in calls for f in called(side, call, statement))


def is_decorated(side: FunctionSide, marker: Marker) -> bool:
    return any(decorates(side, mark, marker) for mark in side.function.marks)


def lost_decorators(pair: FunctionPair, marker: Marker) -> list[Statement]:
    """Those that gave the protection, if nothing else gives it now."""
    kept = {mark.expr.name for mark in pair.new.function.marks}
    gone = [m for m in pair.old.function.marks if m.expr.name not in kept and decorates(pair.old, m, marker)]
    if not gone or is_decorated(pair.new, marker) or any(map(marker, pair.added)) or has_moved(pair, marker):
        return []
    work = [s for s in pair.new.body.statements if s.callees or launches(s)]
    if any(map(launches, work)):
        return gone
    return gone if work and not any(through_calls(pair.new, s, marker) for s in work[:NEARBY]) else []


def has_moved(pair: FunctionPair, marker: Marker) -> bool:
    """Whether a newly called helper spells it, or a caller or callee does so more often than before."""
    for statement in filter(pair.has_new_callee, pair.added[:NEARBY]):
        calls = (call for call in statement.expr.calls[:4] if call.name not in pair.old.body.callees)
        if any(provides(pair.new, f, marker) for call in calls for f in called(pair.new, call, statement)):
            return True
    analysis = pair.analysis

    def count(side: FunctionSide, function: Function | None) -> int:
        if not function:
            return 0
        return sum(map(marker, function.statements)) + sum(decorates(side, mark, marker) for mark in function.marks)

    callers = [f for f in analysis.callers(pair.new.function) if vocabulary.is_product_code(f.path)]
    return any(count(pair.new, f) > count(pair.old, analysis.predecessors.get(f)) for f in (*callees(pair), *callers))


def readers(side: FunctionSide, names: Iterable[str], start: Statement) -> Iterator[Statement]:
    """The statements from `start` on that use the variables, or what is computed from them."""
    tainted = set(names)
    for statement in islice((start, *side.body.after(start)), 2 * NEARBY):
        if not tainted.isdisjoint(statement.names):
            tainted |= statement.targets
            yield statement


def next_survivor(pair: FunctionPair, statement: Statement) -> Statement | None:
    """On the head, its twin, or else that of the first statement after it that has one."""
    return next((pair.twins[s] for s in (statement, *pair.old.body.after(statement)) if s in pair.twins), None)


def subject_of(expr: Expr) -> str:
    """`x` for `x.view(-1)[0].t()`, and `self.w` for `self.w.t()`."""
    while expr.args and not (expr.op == MEMBER and expr.args[0].op in ("self", "ctx")):
        is_function = expr.op == CALL and (not expr.args[0].args or expr.args[0].variables <= primitives.LIBRARIES)
        expr = expr.args[1 if is_function and expr.args[1:] else 0]
    return expr.name


def accesses(kernel: FunctionSide, pointer: str) -> Iterator[tuple[Statement, Expr]]:
    """The calls that are given a pointer, or an address computed from it, as their first argument."""
    addresses = {pointer}
    for statement in kernel.body.statements:
        for call in statement.expr.calls if not addresses.isdisjoint(statement.names) else ():
            if call.args[1:] and call.args[1].names & addresses:
                yield statement, call
        if "load" not in statement.callees:
            addresses |= {name for name, value in statement.assigned.items() if value.names & addresses}


def writes(kernel: FunctionSide, pointer: str) -> bool:
    """Whether it does more with a pointer than load from it."""
    is_handed_on = any(s.call and pointer in s.names and called(kernel, s.call, s) for s in kernel.body.statements)
    return is_handed_on or any(has_word(call.name, primitives.WRITING) for _, call in accesses(kernel, pointer))
