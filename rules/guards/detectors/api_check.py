"""Calls that stay, and whose status is no longer acted on."""

from collections.abc import Iterator
from itertools import islice

from rules.guards import primitives, vocabulary
from rules.guards.analysis.change import Analysis
from rules.guards.analysis.demands import is_debug_build, may_fail
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.side import FunctionSide
from rules.guards.analysis.statuses import GATHERING, Care, handling, names_success, runs_as_often
from rules.guards.detectors.detector import Detector, Example, How, Loss, Severities
from rules.source.expression import CALL, Expr
from rules.source.preprocessor import SWITCHED_OFF
from rules.source.program import Function, Statement
from rules.source.tokens import any_has_word, words


def _tested_calls(statement: Statement) -> list[Expr]:
    """The calls whose results the statement stores or tests, without those that only compute their arguments."""
    pending = list(statement.call.positional[:2] if statement.call else [statement.expr])
    found = []
    while pending:
        node = pending.pop()
        gathers = statement.targets and node.op.removesuffix("=") in GATHERING
        if node.op == CALL:
            found.append(node)
        elif gathers or node.op in ("=", ":=", "!", "==", "!=", "<", ">=", "{}"):
            pending += node.args
    return [call for call in found if call.name]


def _how_disabled(old: Function, new: Function, analysis: Analysis) -> How | None:
    """How a macro or a helper that was there to check has stopped doing so."""
    if not vocabulary.suggests_check(old.name) or vocabulary.is_test_file(old.path) or old.header.language != "c":
        return None
    before, after = analysis.old.summary(old), analysis.new.summary(new)
    if all(demand.is_debug_only for demand in before) or is_debug_build(old.header.flags):
        return None
    if SWITCHED_OFF in {*new.header.flags} - {*old.header.flags}:
        return "conditional"
    if not after:
        body = analysis.new.body(new)
        exits = (s for s in body.statements if s.keyword and s.parent and s.parent.role == "branch")
        return None if any(exits) or may_fail(body) else "ignored"
    is_debug_only = is_debug_build(new.header.flags) or all(demand.is_debug_only for demand in after)
    return "debug-only" if is_debug_only else None


def _redefined(analysis: Analysis) -> Iterator[Loss]:
    """Check macros that lose their effect, at their definition or by a second one in a file that uses them."""
    for new in analysis.edited:
        if new.kind == "scope" or not vocabulary.suggests_check(new.name) or analysis.sources.is_excluded(new.path):
            continue
        with analysis.sources.analysing(new.path):
            namesakes = analysis.old.library.changed(new.name, new.path) if new.kind == "macro" else []
            overridden = (f for f in namesakes if (f.path, f.header.flags) == (new.path, new.header.flags))
            if old := analysis.predecessors.get(new) or next(overridden, None):
                if _wraps_a_status(old) and (how := _how_disabled(old, new, analysis)):
                    yield Loss("api-check", how, old.header, old, new.header)
            elif new.kind == "macro":
                yield from _shadowed(new, analysis)


def _wraps_a_status(helper: Function) -> bool:
    return vocabulary.names_a_runtime(helper.name) or b"uccess" in helper.source


def _shadowed(macro: Function, analysis: Analysis) -> Iterator[Loss]:
    in_file = analysis.old.library.files.get(macro.path, [])
    users = (f for f in in_file if f.kind == "function" and macro.name.encode() in f.source)
    uses = ((f, s) for f in users for s in f.statements if macro.name in s.callees)
    is_idle = not analysis.new.summary(macro) and not may_fail(analysis.new.body(macro))
    if is_idle and not macro.header.flags[1:] and all(f.name != macro.name for f in in_file):
        for function, use in islice(uses, 1):
            if analysis.old.of(use, analysis.old.body(function)) and not vocabulary.is_test_file(macro.path):
                yield Loss("api-check", "ignored", use, function, macro.header)


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    doubtful = {s for s in pair.unsettled if s.callees or s.keyword or s.role != "plain" or s not in pair.twins}
    branches = {s.parent for s in doubtful}
    read = {name for s in pair.old.body.statements if s in doubtful or s in branches for name in s.names}
    for statement in pair.budget.over(pair.old.body.statements):
        sign = next((sign for sign in ("=", "|=", "&=") if sign in statement.tokens), None)
        is_stored = sign and read.intersection(statement.tokens[: statement.tokens.index(sign)])
        if not statement.callees or statement.keyword in ("throw", "raise"):
            continue
        if (statement in doubtful or statement in branches or is_stored) and _may_hold_a_status(statement):
            losses = (_loss(pair, statement, call.name) for call in _tested_calls(statement))
            yield from islice(filter(None, losses), 1)


def _may_hold_a_status(statement: Statement) -> bool:
    """Of assignments, only those to a variable that is named so, or from a runtime call."""
    is_named = any_has_word(statement.targets, primitives.STATUS)
    return not statement.targets or is_named or any(map(vocabulary.is_runtime_call, statement.callees))


def _new_call(pair: FunctionPair, statement: Statement, callee: str) -> tuple[Statement, str] | None:
    """The new statement that makes the call, and what it calls: a runtime call may have become a variant of itself."""
    if successor := pair.successor(statement, callee):
        return successor, callee
    twin = pair.twins.get(statement)
    if twin and twin.call and vocabulary.is_runtime_call(callee) and words(twin.call.name)[:2] == words(callee)[:2]:
        return twin, twin.call.name
    return None


def _loss(pair: FunctionPair, statement: Statement, callee: str) -> Loss | None:
    if vocabulary.reads_last_error(callee) or not (new_call := _new_call(pair, statement, callee)):
        return None
    successor, new_callee = new_call
    is_runtime = vocabulary.is_runtime_call(callee)
    if not (is_runtime or pair.removed):
        return None
    before = handling(pair.old, statement, callee)
    is_status = is_runtime or (statement.language == "c" and vocabulary.is_action(callee))
    is_status = is_status or (before.by is not statement and names_success(pair.old, before.by, before.by.names))
    if before.care == Care.PASSED_ON or before.care < (Care.LOGGED if is_runtime else Care.DEBUG_ONLY):
        return None
    if not is_status:
        was_tested = statement.language == "c" and (before.by.role == "branch" or pair.old.is_check(before.by))
        call = successor.call
        if not (was_tested and call and call.name == new_callee and call.positional):
            return None  # with no arguments, it only reads a property
    after = handling(pair.new, successor, new_callee)
    how: How = "debug-only" if after.care == Care.DEBUG_ONLY else "ignored"
    if after.care >= before.care:
        if after.care == Care.PASSED_ON or runs_as_often(pair, (statement, before.by), (successor, after.by)):
            return None
        how = "conditional"
    if _calls_own_wrapper(pair.new, successor, new_callee):
        return None
    kind = "launch-check" if "launch" in words(callee) or callee == "run" else "api-check"
    following = (name for s in islice(pair.new.body.after(successor), 2) if s not in pair.origins for name in s.callees)
    if kind == "launch-check" and any(map(vocabulary.is_about_the_last_launch, following)):
        return None
    return Loss(kind, how, before.by, pair.old.function, after.by, successor)


def _calls_own_wrapper(side: FunctionSide, statement: Statement, callee: str) -> bool:
    """Whether the call is now to the repository's own wrapper, which checks or has no status to give."""
    counts = {len(call.positional) for call in statement.expr.calls if call.name == callee}
    functions = (f for f in side.reader.library.changed(callee, statement.path) if f is not side.function)
    fitting = (f for f in functions if len(f.parameters) in counts or "=" in f.header.tokens)
    return any(f.is_void or (statement.language == "python" and side.reader.summary(f)) for f in fitting)


DETECTOR = Detector(
    kind="api-check",
    noun="The error check on a call",
    risk="The call stays, so when it fails the code carries on as if it had worked.",
    example=Example(
        "k.hip", "void clear(float* p, int n) { ... }", "CHECK(hipMemset(p, 0, n));", "hipMemset(p, 0, n);"
    ),
    severities=Severities("blocking", "blocking", "blocking"),
    in_function=_lost,
    in_change=_redefined,
)
