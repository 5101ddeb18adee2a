"""Kernel launches, and the error checks that follow them."""

from collections.abc import Iterator
from itertools import islice

from rules.guards import vocabulary
from rules.guards.analysis.barriers import barrier
from rules.guards.analysis.change import Analysis
from rules.guards.analysis.demands import LONGEST_CHECK, Demands
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.side import FunctionSide
from rules.guards.analysis.statuses import Care, Handling, handling, runs_as_often
from rules.guards.detectors.detector import Detector, Example, How, Loss, Severities
from rules.source.caching import cached_method
from rules.source.logic import all_of, satisfiable
from rules.source.program import Function, Statement
from rules.source.tokens import words

_DEPTH, _NEARBY, _MOST_LAUNCHERS = 3, 200, 4


def launched(statement: Statement) -> str:
    """The kernel that a statement launches, or the function that it launches one with."""
    if "<<<" in statement.tokens:
        return next((node.args[0].name for node in statement.expr.walk() if node.op == "<<<>>>"), "") or "kernel"
    launchers = (name for name in statement.callees if {"launch", "kernel"} <= set(words(name)))
    return next((name for name in launchers if not vocabulary.suggests_launch_check(name)), "")


def launch_check(side: FunctionSide, statement: Statement, depth: int = _DEPTH) -> Handling | None:
    """How the statement treats the last launch's error, if it reads that at all."""
    if reader := next(filter(vocabulary.reads_last_error, statement.callees), None):
        return handling(side, statement, reader)
    if statement.role != "plain" or not (call := statement.call or (len(statement.tokens) == 1 and statement.expr)):
        return None
    if call.name in side.reader.settings.launch_checks:
        return Handling(Care.CHECKED, statement)
    helpers = side.reader.helpers(call, statement) if depth and not launched(statement) else []
    if any(len(helper.source) > LONGEST_CHECK for helper in helpers):
        return None
    if not helpers:
        care = Care.DEBUG_ONLY if vocabulary.is_debug(call.name) else Care.CHECKED
        return Handling(care, statement) if vocabulary.suggests_launch_check(call.name) else None
    cares = [inner for helper in helpers if (inner := _care_within(side.reader, helper, depth - 1)) is not None]
    if cares and (demands := side.demands(statement)) and all(demand.is_debug_only for demand in demands):
        return Handling(Care.DEBUG_ONLY, statement)
    return Handling(max(cares), statement) if cares else None


@cached_method
def _care_within(reader: Demands, helper: Function, depth: int) -> Care | None:
    """Kept on the reader, since what the helper calls may differ on the other side, or in the next review."""
    inner = FunctionSide.alone(helper, reader)
    found = [one.care for s in inner.body.statements[-_NEARBY:] if (one := launch_check(inner, s, depth))]
    return max(found, default=None)


def _is_only_a_check(side: FunctionSide, statement: Statement) -> bool:
    """Rather than a call that launches a kernel and checks it."""
    helpers = side.reader.helpers_of(statement)
    if any(launched(s) for helper in helpers for s in helper.statements):
        return False
    return any(map(vocabulary.reads_last_error, statement.callees)) or all(map(side.reader.only_checks, helpers))


def _covered(side: FunctionSide, check: Statement) -> list[Statement]:
    """The launches since the last check on the way here; failing that, the call just before."""
    launches: list[Statement] = []
    calls: list[Statement] = []
    for statement in islice(side.body.before(check), _NEARBY):
        if not satisfiable(all_of([side.reached(statement), side.reached(check)])):
            continue
        if launched(statement):
            if (launches or calls) and _launcher_checks(side, statement, Care.CHECKED):
                break
            launches.append(statement)
        elif side.body.contains(statement.parent, check) and (found := launch_check(side, statement)):
            if found.care > Care.IGNORED and _is_only_a_check(side, statement):
                break
            calls.append(statement)
        elif statement.callees and (side.is_work(statement) or len(statement.callees) > 1):
            calls.append(statement)
    return launches or calls[:1]


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    old = pair.old
    if old.function.header.language != "c" or old.is_kernel:
        return
    doubtful = set(pair.suspects)
    is_disturbed = any(launched(s) for s in pair.moved) or any(map(_looks_like_check, pair.added))
    for statement in pair.budget.over(old.body.statements):
        if not (statement in doubtful or is_disturbed or (_looks_like_check(statement) and not statement.call)):
            continue
        before = launch_check(old, statement)
        if before and before.care > Care.IGNORED and _is_only_a_check(old, statement):
            yield from islice(_losses(pair, statement, before), 1)


def _losses(pair: FunctionPair, check: Statement, before: Handling) -> Iterator[Loss]:
    needed = min(before.care, Care.CHECKED)
    twin = pair.twins.get(check)
    now = launch_check(pair.new, twin) if twin else None
    how: How = "removed"
    if now:
        how = "conditional" if now.care >= needed else "debug-only" if now.care == Care.DEBUG_ONLY else "ignored"
    covered = _covered(pair.old, check)
    wraps_a_call = any(map(vocabulary.is_runtime_call, check.callees[1:]))
    if wraps_a_call and barrier(pair.old, check) and not any(map(launched, covered)):
        return  # it is there to wait, which the `barrier` detector judges
    if not any(map(pair.old.is_work, islice(pair.old.body.before(check), _NEARBY))):  # a helper that only checks
        found = (launch_check(pair.new, s) for s in pair.new.body.statements)
        if not covered and not any(one and one.care >= needed for one in found):
            yield Loss("launch-check", how, before.by, pair.old.function, now.by if now else None)
    for launch in covered:
        successor = _successor(pair, launch)
        if not successor or _is_checked(pair, (launch, before.by), successor, needed, check):
            continue
        if not _callers_check(pair.new.function, pair.analysis):
            yield Loss("launch-check", how, before.by, pair.old.function, now.by if now else None, successor)


def _successor(pair: FunctionPair, launch: Statement) -> Statement | None:
    """On the head, the launch; or the call, where the check covered one."""
    if kernel := launched(launch):
        found = pair.successor(launch, kernel) or pair.twins.get(launch)
    else:
        outer = launch.call.name if launch.call else launch.callees[-1]
        found = pair.successor(launch, launch.callees[-1]) or pair.successor(launch, outer)
    if not found or launched(found):
        return found
    users = (s for name in found.targets for s in pair.new.body.mentions_after(name, found))
    return next(filter(launched, users), found)  # `auto k = scale<T>` only names the kernel


def _is_checked(
    pair: FunctionPair, was: tuple[Statement, Statement], launch: Statement, needed: Care, check: Statement
) -> bool:
    new = pair.new
    if "<<<" not in launch.tokens:
        gains_a_test = is_wrapped(new, launch, needed) and not is_wrapped(pair.old, was[0], needed)
        becomes_a_check = not pair.is_unedited(launch) and new.is_check(launch) and not pair.old.is_check(was[0])
        checks_itself = (own := launch_check(new, launch)) and own.care >= needed and not launch_check(pair.old, was[0])
        if gains_a_test or becomes_a_check or checks_itself or _launcher_checks(new, launch, needed):
            return True
    is_next = True
    for statement in islice(new.body.after(launch), 10 * _NEARBY):
        origin = pair.origins.get(statement)
        if is_next or origin is check or not pair.is_unedited(statement) or origin in pair.moved:
            found = launch_check(new, statement)
            is_own = origin is check or origin is None or _is_only_a_check(new, statement)
            if found and found.care >= needed and is_own and runs_as_often(pair, was, (launch, found.by)):
                return True
            if found and _clears_the_error(pair, statement, found) and is_next:
                return False
        if origin and (launched(statement) or (statement.call and _does_work(new, statement))):
            is_next = is_next and not satisfiable(all_of([new.reached(launch), new.reached(statement)]))
    return False


def _launcher_checks(side: FunctionSide, call: Statement, needed: Care, depth: int = _DEPTH) -> bool:
    """Whether it goes through one of the repository's launchers or macros, which checks the launch itself."""
    is_in_macro = side.function.kind == "macro" and depth < _DEPTH
    names = (name for name in call.callees if is_in_macro or name.isupper() or "launch" in words(name))
    own = (name for name in names if depth and not vocabulary.is_runtime_call(name))
    helpers = [f for name in own for f in side.reader.library.definitions(name, call.path)]
    for helper in helpers[:_MOST_LAUNCHERS]:
        if (_care_within(side.reader, helper, _DEPTH) or Care.IGNORED) >= needed:
            return True
        inner = FunctionSide.alone(helper, side.reader)
        if any(_launcher_checks(inner, s, needed, depth - 1) for s in inner.body.statements[-_NEARBY:]):
            return True
    return False


def is_wrapped(side: FunctionSide, launch: Statement, needed: Care) -> bool:
    """Whether it launches with a function, and the status that this returns is seen to."""
    launcher = launched(launch) if "<<<" not in launch.tokens else ""
    return bool(launcher) and handling(side, launch, launcher).care >= needed


def _does_work(side: FunctionSide, statement: Statement) -> bool:
    """Rather than wait for the launch, or check it."""
    names = (name for name in statement.callees if not vocabulary.suggests_check(name))
    return not barrier(side, statement) and not launch_check(side, statement) and any(names)


def _clears_the_error(pair: FunctionPair, statement: Statement, found: Handling) -> bool:
    is_new_read = statement not in pair.origins and any(name.endswith("GetLastError") for name in statement.callees)
    return is_new_read and found.care <= Care.LOGGED


def _callers_check(function: Function, analysis: Analysis) -> bool:
    """Whether the check has moved to just after the call, in every caller that changed."""

    def checks_in(caller: Function | None) -> int:
        return sum(map(_looks_like_check, caller.statements)) if caller else 0

    callers = analysis.callers(function)
    return bool(callers) and all(checks_in(f) > checks_in(analysis.predecessors.get(f)) for f in callers)


def _looks_like_check(statement: Statement) -> bool:
    return any(map(vocabulary.is_about_the_last_launch, statement.callees))


DETECTOR = Detector(
    kind="launch-check",
    noun="The launch-error check",
    risk="If the kernel cannot start, nobody is told, and stale memory is passed on as its answer.",
    example=Example("k.cu", "void run(float* x) { scale<<<1, 32>>>(x); ... }", "CHECK(cudaGetLastError());", ""),
    severities=Severities("blocking", "blocking", "blocking"),
    in_function=_lost,
)
