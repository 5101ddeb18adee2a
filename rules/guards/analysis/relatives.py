"""Checks that left one function for another that runs with it: a caller, a callee, or a method of the same class."""

from collections.abc import Iterator

from rules.guards import vocabulary
from rules.guards.analysis.change import Analysis
from rules.guards.analysis.clauses import Clause, clauses_of, words_of
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.side import FunctionSide
from rules.matching.statements import likeness
from rules.source import logic
from rules.source.logic import Formula
from rules.source.program import Function, Statement

_MOST_RELATIVES = 40


def gains(function: Function, analysis: Analysis) -> tuple[FunctionSide, list[Statement]]:
    """A function of the new side, and the statements that it did not have before."""
    body = analysis.new.body(function)
    old = analysis.predecessors.get(function)
    had = {statement.tokens for statement in old.statements} if old else set()
    kept = {statement.tokens for statement in body.statements}
    edited = {s.names for s in old.statements if s.tokens not in kept} if old else set()  # only in a number
    fresh = {s for s in body.statements if s.tokens not in had and s.names not in edited}
    gained = [s for s in body.statements if s in fresh or s.parent in fresh]
    return FunctionSide(body, analysis.new, body), gained


def callees(pair: FunctionPair) -> list[Function]:
    """The new or changed functions that the new version calls, directly or through one other."""
    found: dict[Function, None] = {}
    level = [pair.new.function]
    for _ in range(2):
        calls = {(name, f.path) for f in level for name in pair.analysis.new.body(f).callees}
        called = (f for name, path in sorted(calls) for f in pair.analysis.new.library.changed(name, path))
        level = [f for f in called if f in pair.analysis.created or f in pair.analysis.predecessors][:_MOST_RELATIVES]
        found |= dict.fromkeys(level)
    return [function for function in found if function is not pair.new.function]


def _relatives(pair: FunctionPair) -> Iterator[Function]:
    function = pair.new.function
    yield from callees(pair)
    yield from pair.analysis.callers(function)
    for statement in pair.added[:_MOST_RELATIVES]:
        calls = (call for call in statement.expr.calls[:3] if call.name not in pair.old.body.callees)
        helpers = (helper for call in calls for helper in pair.new.reader.helpers(call, statement))
        yield from (f for f in helpers if f.kind == "function" and not pair.new.reader.only_checks(f))
    in_file = pair.analysis.edited_in.get(function.path, [])
    if pair.old.is_test_code:
        yield from [other for other in in_file if other in pair.analysis.created and vocabulary.is_test(other)]
    for other in in_file:
        is_member = function.qualified in (other.owner, other.name) or function.owner in (other.qualified, other.owner)
        runs_itself = other.kind == "scope" or other.name.startswith("__") or other.name in other.owner.split(".")
        is_run = runs_itself or other in pair.analysis.predecessors or pair.analysis.callers(other)
        if other is not function and is_member and (function.owner or function.kind == "scope") and is_run:
            yield other


def _is_called_alone(helper: Function, pair: FunctionPair) -> bool:
    return any(s.call and s.call.name == helper.name and s.call.positional for s in pair.added)


def _as_the_caller_sees_it(condition: Formula, function: Function, caller: FunctionSide) -> Formula | None:
    calls = (call for s in caller.body.mentions[function.name] for call in s.expr.calls if call.name == function.name)
    arguments = next(map(function.arguments, calls), None)
    return logic.substitute(condition, lambda expr: expr.replace(arguments)) if arguments else None


def is_checked_by_a_relative(clause: Clause, pair: FunctionPair) -> bool:
    for relative in dict.fromkeys(_relatives(pair)):
        if vocabulary.is_test_file(relative.path) and not vocabulary.is_test_file(pair.new.function.path):
            continue  # a test refuses nothing
        is_inlined = relative in pair.analysis.created and relative.name in pair.new.body.callees
        if is_inlined and pair.analysis.new.only_checks(relative) and _is_called_alone(relative, pair):
            continue  # its demands have been read at the call
        side, gained = gains(relative, pair.analysis)
        gained = side.body.statements if relative.name in pair.new.body.callees - pair.old.body.callees else gained
        passed_on = _as_the_caller_sees_it(clause.own, pair.new.function, side)
        least = 0.99 if is_inlined or pair.old.is_test_code else 0.6
        for other in (other for statement in filter(side.is_check, gained) for other in clauses_of(side, statement)):
            if (other.is_debug_only and not clause.is_debug_only) or len(other.facts) > len(clause.facts):
                continue
            if (passed_on and logic.implies(passed_on, other.own)) or _reads_alike(clause, other, side, least):
                return True
    return False


def _reads_alike(clause: Clause, other: Clause, side: FunctionSide, least: float) -> bool:
    """Variables have other names there, so clauses are compared by message, or by form and words."""
    is_bound = len(clause.facts) == 1 and all(f.is_ordering and f.factors[1:] for f in (*clause.facts, *other.facts))
    if is_bound and likeness(clause.words, words_of(side.spelled_out(other.own))) >= least:
        return True
    before, after = (sorted((fact.op, str(fact.value)) for fact in one.facts) for one in (clause, other))
    has_same_message = bool(clause.message) and clause.message == other.message
    return before == after and (has_same_message or likeness(clause.words, other.words) >= least)
