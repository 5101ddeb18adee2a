"""Calls that stay, and whose status is no longer acted on."""

from collections.abc import Iterator
from itertools import islice

from rules.guards import primitives, vocabulary
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.side import FunctionSide
from rules.guards.analysis.statuses import Care, handling, runs_as_often
from rules.guards.detectors.detector import Detector, Example, How, Loss, Severities
from rules.source.expression import CALL, Expr
from rules.source.program import Statement
from rules.source.tokens import words


def _tested_calls(statement: Statement) -> list[Expr]:
    """The calls whose results the statement stores or tests, without those that only compute their arguments."""
    pending = list(statement.call.positional[:2] if statement.call else [statement.expr])
    found = []
    while pending:
        node = pending.pop()
        if node.op == CALL:
            found.append(node)
        elif node.op in ("=", ":=", "!", "==", "!=", "<", ">=", "{}"):
            pending += node.args
    return [call for call in found if call.name]


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    doubtful = {s for s in pair.unsettled if s.callees or s.keyword or s.role != "plain" or s not in pair.twins}
    branches = {s.parent for s in doubtful}
    read = {name for s in pair.old.body.statements if s in doubtful or s in branches for name in s.names}
    for statement in pair.budget.over(pair.old.body.statements):
        is_stored = "=" in statement.tokens and read.intersection(statement.tokens[: statement.tokens.index("=")])
        if statement.keyword in ("throw", "raise"):
            continue
        if statement.callees and (statement in doubtful or statement in branches or is_stored):
            if statement.targets and not _may_hold_a_status(statement):
                continue
            losses = (_loss(pair, statement, call.name) for call in _tested_calls(statement))
            yield from islice(filter(None, losses), 1)


def _may_hold_a_status(assignment: Statement) -> bool:
    is_named = any(primitives.STATUS.intersection(words(name)) for name in assignment.targets)
    return is_named or any(map(vocabulary.is_runtime_call, assignment.callees))


def _followed(pair: FunctionPair, statement: Statement, callee: str) -> tuple[Statement, str] | None:
    """The new statement that makes the call, and what it calls: a runtime call may have become a variant of itself."""
    if successor := pair.successor(statement, callee):
        return successor, callee
    twin = pair.twins.get(statement)
    if twin and twin.call and vocabulary.is_runtime_call(callee) and words(twin.call.name)[:2] == words(callee)[:2]:
        return twin, twin.call.name
    return None


def _loss(pair: FunctionPair, statement: Statement, callee: str) -> Loss | None:
    if vocabulary.reads_last_error(callee) or not (followed := _followed(pair, statement, callee)):
        return None
    successor, new_callee = followed
    is_runtime = vocabulary.is_runtime_call(callee)
    if not (is_runtime or pair.removed):
        return None
    before = handling(pair.old, statement, callee)
    is_status = is_runtime or (statement.language == "c" and vocabulary.is_action(callee))
    if before.care == Care.PASSED_ON or before.care < (Care.LOGGED if is_runtime else Care.DEBUG_ONLY):
        return None
    if not is_status and (
        statement.language == "python" or not (before.by.role == "branch" or pair.old.is_check(before.by))
    ):
        return None
    after = handling(pair.new, successor, new_callee)
    how: How = "debug-only" if after.care == Care.DEBUG_ONLY else "ignored"
    if after.care >= before.care:
        if after.care == Care.PASSED_ON or runs_as_often(pair, (statement, before.by), (successor, after.by)):
            return None
        how = "conditional"
    if not is_status and not (successor.call and successor.call.name == new_callee):
        return None
    if _returns_nothing(pair.new, successor, new_callee):
        return None
    kind: str = "launch-check" if "launch" in words(callee) or callee == "run" else "api-check"
    following = (name for s in islice(pair.new.body.after(successor), 2) if s not in pair.origins for name in s.callees)
    if kind == "launch-check" and any(map(vocabulary.is_about_the_last_launch, following)):
        return None
    return Loss(kind, how, before.by, pair.old.function, after.by, successor)


def _returns_nothing(side: FunctionSide, statement: Statement, callee: str) -> bool:
    counts = {len(call.positional) for call in statement.expr.calls if call.name == callee}
    functions = (f for f in side.reader.library.changed(callee, statement.path) if f is not side.function)
    fitting = (f for f in functions if len(f.parameters) in counts or "=" in f.header.tokens)
    return any(function.is_void for function in fitting)


DETECTOR = Detector(
    kind="api-check",
    noun="The error check on a call",
    risk="The call stays, so when it fails the code carries on as if it had worked.",
    example=Example(
        "k.hip", "void clear(float* p, int n) { ... }", "CHECK(hipMemset(p, 0, n));", "hipMemset(p, 0, n);"
    ),
    severities=Severities("blocking", "blocking", "blocking"),
    in_function=_lost,
)
