"""Barriers, fences and waits that are gone from between code that stays."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from rules.guards import primitives, vocabulary
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.side import FunctionSide
from rules.guards.detectors.detector import Detector, Example, How, Loss, Severities
from rules.source.expression import CALL, CHOICE, INDEX, MEMBER
from rules.source.logic import all_of, any_of, implies, split
from rules.source.program import Statement
from rules.source.tokens import is_string, words

_WARP, _BLOCK, _DEVICE = 1, 2, 3
_NEIGHBOURS, _NEARBY, _DEPTH = 3, 40, 2


class Barrier(NamedTuple):
    sort: str
    reach: int
    is_for_own_work: bool = False
    """It waits for the thread's own asynchronous copies or the like, and for no other thread."""


def _by_name(statement: Statement) -> Barrier | None:
    if statement.tokens[:1] in (("asm",), ("__asm__",)):
        if any(token.startswith('"=') for token in statement.tokens):
            return None  # it has an output, and waits only for that
        parts = {word for token in statement.tokens if is_string(token) for word in words(token)}
    elif call := statement.call:
        inner = call.positional[0].name if call.positional and call.positional[0].op == CALL else ""
        is_wrapped = vocabulary.suggests_check(call.name) or (call.name.isupper() and vocabulary.is_runtime_call(inner))
        parts = set(words(inner if inner and is_wrapped else call.name))
        if not parts.isdisjoint(primitives.OWN_WORK):  # `griddepcontrol(Action.WAIT)`
            parts |= {word for arg in call.positional if arg.name.isupper() for word in words(arg.name)} & {"wait"}
    elif statement.expr.op == CHOICE and all(arm.op == CALL for arm in statement.expr.args[1:]):
        parts = set(words(statement.expr.args[-1].name))
    elif (stored := next(iter(statement.assigned.values()), None)) and vocabulary.is_runtime_call(stored.name):
        parts = set(words(stored.name))
    else:
        return None
    if parts & primitives.NOT_BARRIERS and not parts & (primitives.WAITING | primitives.FENCING) - (
        {"wait"} if parts & {"try", "test"} else set()
    ):
        return None
    reach = _WARP if parts & {"syncwarp", "warp", "wave"} else _DEVICE if parts & {"grid", "cluster"} else _BLOCK
    if parts & primitives.FENCING:
        return Barrier("fence", _WARP if "block" in parts else _DEVICE if "system" in parts else _BLOCK)
    if parts & primitives.SYNCING or {"arrive", "wait"} <= parts:
        return Barrier("sync", reach)
    return Barrier("wait", reach, bool(parts & primitives.OWN_WORK)) if parts & primitives.WAITING else None


def barrier(side: FunctionSide, statement: Statement) -> Barrier | None:
    """What the statement is, if synchronising is all that it does."""
    if statement.role != "plain" or not statement.callees:
        return None
    if statement.call and statement.call.name in side.reader.settings.barriers:
        return Barrier("sync", _BLOCK)
    if found := _by_name(statement):
        return found
    helpers = side.reader.helpers(statement.call, statement) if statement.call else []
    inner = [_by_name(s) for helper in helpers[:1] for s in helper.statements if s.role == "plain" and s.callees]
    return inner[0] if inner and all(inner) else None


def _barriers_in(side: FunctionSide, statement: Statement, depth: int = _DEPTH) -> Iterator[Barrier]:
    """Also those that it reaches through the functions that it calls."""
    if found := barrier(side, statement):
        yield found
    elif any(map(primitives.BLOCKING_CALL.fullmatch, statement.callees)) and not side.is_kernel:
        yield Barrier("sync", _BLOCK)
    elif depth and statement.role == "plain":
        for call in statement.expr.calls[:3]:
            for helper in side.reader.helpers(call, statement)[:1]:
                yield from (b for s in helper.statements[: 5 * _NEARBY] for b in _barriers_in(side, s, depth - 1))


def _stands_in(new: Barrier, old: Barrier) -> bool:
    if old.sort == "sync" and (new.sort == "fence" or new.is_for_own_work):  # neither waits for another thread
        return False
    return new.reach >= old.reach or new.sort != old.sort


def _matters(side: FunctionSide, statement: Statement) -> bool:
    """On the host, only a wait for the device does; and not one that is there for timing."""
    if side.is_kernel or side.function.kind == "macro":
        return True
    names = {word for name in statement.names for word in words(name)}
    if names.isdisjoint(primitives.DEVICE) or side.is_test_code or "bench" in side.function.path.lower():
        return False
    nearby = (*islice(side.body.before(statement), 2), *islice(side.body.after(statement), 2))
    clock = {"time", "timer", "perf", "clock", "chrono", "elapsed"}
    return not any(clock.intersection(words(name)) for s in nearby for name in s.names)


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    if pair.is_rewritten:
        return
    yield from _crossings(pair)
    used: set[Statement] = set()
    for statement in pair.budget.over(pair.suspects):
        if not _matters(pair.old, statement) or not (lost := barrier(pair.old, statement)):
            continue
        if not (around := _surviving_neighbours(pair, statement)) or _has_lost_its_memory(pair, statement):
            continue
        twin = pair.twins.get(statement)
        now = barrier(pair.new, twin) if twin else None
        if twin and now and _stands_in(now, lost):
            if statement not in pair.moved and _is_narrowed(pair, statement, twin, around):
                yield Loss("barrier", "conditional", statement, pair.old.function, twin, around[-1])
        elif not _is_replaced(pair, statement, lost, around, used) and not _has_moved_out(pair, statement):
            how: How = "weakened" if now else "removed"
            place = statement, pair.old.function, twin if now else None, around[-1]
            yield Loss("barrier", how, *place, is_reworked=not now and _signals_otherwise(pair, statement, lost))


def _signals_otherwise(pair: FunctionPair, statement: Statement, lost: Barrier) -> bool:
    """Whether a pipeline is rearranged: what it waited on has gone, or the function signals at a new place."""
    is_gone = lost.sort == "wait" and any(map(pair.old.has_variable, statement.expr.variables - pair.new.body.names))
    placed = (*pair.added, *(pair.twins[s] for s in (*pair.moved, *pair.unsettled) if s in pair.twins))
    return pair.old.is_kernel and (is_gone or any(map(_is_a_signal, placed)))


def _phases(side: FunctionSide, statement: Statement) -> tuple[list[Statement], list[Statement]]:
    """The statements from the previous barrier up to this one, and from this one up to the next."""
    before, after = (
        list(takewhile(lambda s: not _is_sync(side, s), islice(statements, _NEARBY)))
        for statements in (side.body.before(statement), side.body.after(statement))
    )
    return before, after


def _is_sync(side: FunctionSide, statement: Statement) -> bool:
    return (found := barrier(side, statement)) is not None and found.sort != "fence" and found.reach > _WARP


def _shared_arrays(side: FunctionSide, statements: list[Statement]) -> set[str]:
    names = {node.args[0].name for s in statements for node in s.expr.walk() if node.op == INDEX}
    declared = {name for s in side.body.mentions["__shared__"] for name in s.names}
    return {name for name in names if name in declared or primitives.SHARED_MEMORY.intersection(words(name))}


def _has_lost_its_memory(pair: FunctionPair, statement: Statement) -> bool:
    """Whether what both sides of it touched has gone; on the host, the stream that was made to wait."""
    old = pair.old
    if not old.is_kernel and statement.call and statement.call.args[0].op == MEMBER:
        stream = statement.call.args[0].args[0]
        is_used = any(s.expr != statement.expr and old.is_work(s) for s in old.body.mentions[stream.name])
        return "stream" in words(stream.name) and is_used and stream.name not in pair.new.body.names
    declared = {s.tokens[-1] for s in old.body.mentions["__shared__"]}
    before, after = (
        _shared_arrays(old, phase) | {name for s in phase for name in s.names & declared}
        for phase in _phases(old, statement)
    )
    return bool(before & after) and pair.new.body.names.isdisjoint(before & after)


def _crossings(pair: FunctionPair) -> Iterator[Loss]:
    """Barriers that stay, and no longer stand between a write to shared memory and a read of it."""
    old, new = pair.old, pair.new
    for statement in pair.budget.over(old.body.statements if pair.moved and old.is_kernel else ()):
        if statement not in pair.twins or not _is_sync(old, statement):
            continue
        before, after = ([s for s in phase if pair.is_unedited(s)] for phase in _phases(old, statement))
        for write in before:
            arrays = _shared_arrays(old, [write]) & {write.tokens[0]} if write.tokens else set()
            for read in (s for s in after if s.names & arrays and s.tokens[0] not in arrays):
                if pair.twins[read] in _phases(new, pair.twins[write])[1] and pair.moved & {statement, write, read}:
                    yield Loss("barrier", "removed", statement, old.function, protects=pair.twins[read])


def _is_a_signal(statement: Statement) -> bool:
    return any({"record", "arrive", "commit"}.intersection(words(name)) for name in statement.callees)


def _is_plain_work(side: FunctionSide, statement: Statement) -> bool:
    """Neither a barrier nor the signal that one waits for."""
    return side.is_work(statement) and not _is_a_signal(statement) and not _by_name(statement)


def _is_for_one_thread(side: FunctionSide, statement: Statement) -> bool:
    """A rendezvous that one thread makes for its block, as with other devices, is work for the block's barriers."""
    head = statement.parent
    is_chosen = head and head.role == "branch" and head.expr.op == "==" and len(side.body.children[head]) == 1
    return bool(is_chosen and statement.call and statement.call.positional)


def _surviving_neighbours(pair: FunctionPair, statement: Statement) -> list[Statement]:
    """On the head, the nearest work on each side of it; nothing if the work on either side has gone."""
    old = pair.old
    found: list[Statement] = []
    for side in (old.body.before(statement), old.body.after(statement)):
        others = (s for s in side if s.callees != statement.callees)
        work = list(islice((s for s in others if _is_plain_work(old, s) or _is_for_one_thread(old, s)), _NEIGHBOURS))
        survivors = [pair.twins[s] for s in work if s in pair.twins]
        is_next_kept = bool(work) and pair.is_unedited(work[0]) and work[0] not in pair.moved
        if work and not is_next_kept and len(survivors) < min(2, len(work) - (work[0] in pair.twins) or 1):
            return []
        if not old.is_kernel and not found and work and work[0] not in pair.twins:
            return []  # what it waited for has gone
        found += survivors[:1]
    block = statement.parent
    own_work = [s for s in old.body.inside(block)[:_NEARBY] if _is_plain_work(old, s)] if block else []
    return found if not own_work or any(s in pair.twins for s in own_work) else []


def _between(pair: FunctionPair, around: list[Statement]) -> Iterable[Statement]:
    first, last = sorted(pair.new.body.position[s] for s in (around[0], around[-1]))
    return pair.new.body.statements[first + 1 : min(last, first + _NEARBY)]


def _is_in_its_loop(side: FunctionSide, statement: Statement, original: Statement) -> bool:
    """A barrier before a loop does not keep its rounds apart."""
    loops = (c.head for c in side.body.conditions[original] if c.head.role == "loop" and not c.is_exit)
    return all(side.body.contains(loop, statement) for loop in loops)


def _does_as_well(side: FunctionSide, statement: Statement, original: Statement) -> bool:
    one, other = barrier(side, statement), barrier(side, original)
    return _is_in_its_loop(side, statement, original) and bool(
        one and other and one.sort == other.sort and one.reach >= other.reach
    )


def _narrows(pair: FunctionPair, head: Statement) -> bool:
    """Whether a condition is new, or has gained a clause."""
    return head not in pair.origins or pair.origins[head].names < head.names


def _has_become_divergent(pair: FunctionPair, statement: Statement, twin: Statement) -> bool:
    """Whether a barrier for the whole block has moved into a branch that only some of its threads take."""
    head = twin.parent
    if "__syncthreads" not in twin.callees or not head or head.role != "branch" or head not in pair.origins:
        return False
    names, steps = pair.new.sources(head.names, head)
    is_per_thread = "threadIdx" in names.union(*(s.names for s in steps))
    return is_per_thread and statement.parent is pair.origins[head].parent


def _is_narrowed(pair: FunctionPair, statement: Statement, twin: Statement, around: list[Statement]) -> bool:
    """Whether it is under a new condition that the code on both sides of it is not under."""
    if _has_become_divergent(pair, statement, twin):
        return True
    narrowing = [c for c in pair.new.conditions(twin) if _narrows(pair, c.head)]
    found = barrier(pair.new, twin)
    if found and found.sort != "sync":  # a pipeline's variants leave out a wait together with what it waits for
        narrowing = [c for c in narrowing if "const_expr" not in c.head.names]
    if not narrowing and statement.flags == twin.flags:
        return False
    before, after = pair.old.reached(statement), pair.new.reached(twin)
    rivals = _between(pair, around) if around[1:] else pair.added[:_NEARBY]
    others = [pair.new.reached(s) for s in rivals if _does_as_well(pair.new, s, twin)]
    excuses = (part for s in around for part in split(pair.new.reached(s), "and") & split(after, "and"))
    return implies(after, before) and not implies(all_of([before, *excuses]), any_of([after, *others]))


def _is_replaced(
    pair: FunctionPair, statement: Statement, lost: Barrier, around: list[Statement], used: set[Statement]
) -> bool:
    new = pair.new
    if not new.is_kernel and any(not pair.is_unedited(s) and any(_barriers_in(new, s, 0)) for s in around):
        return True
    streams = {name for name in statement.names if "stream" in words(name)} - set(statement.callees)
    if streams & (pair.origins[around[-1]].names - around[-1].names):  # the work that waited has left its stream
        return True
    for other in _between(pair, around):
        is_new = other not in pair.origins or not pair.is_unedited(other) or pair.origins[other] in pair.moved
        found = list(_barriers_in(new, other)) if is_new else [b for b in [barrier(new, other)] if b]
        is_sure = is_new or new.body.contains(other.parent, around[0]) or new.body.contains(other.parent, around[-1])
        is_alike = other.callees == statement.callees or all(one.sort == lost.sort == "sync" for one in found)
        is_alike = is_alike and (is_new or _is_in_its_loop(pair.old, pair.origins[other], statement))
        if is_sure and (is_new or is_alike) and any(_stands_in(one, lost) for one in found):
            return True
    if lost.sort == "wait" and _is_merged(pair, statement):
        return True
    moved = (pair.twins[s] for s in pair.old.body.statements if s in pair.moved)
    for other in (*moved, *pair.added):
        if other not in used and _is_beside_old_code(pair, other):
            found = list(_barriers_in(new, other))
            origin = pair.origins.get(other)
            is_gain = (
                not origin or origin is statement or origin in pair.moved or not any(_barriers_in(pair.old, origin))
            )
            if is_gain and any(_stands_in(one, lost) and (one.sort, lost.sort) != ("wait", "fence") for one in found):
                used.add(other)
                return True
    return False


def _is_merged(pair: FunctionPair, wait: Statement) -> bool:
    """Whether the object that it waited on has gone, and a loop or the wait on another object serves in its place."""
    gone = wait.expr.variables - pair.new.body.names
    users = (s for name in gone for s in pair.old.body.mentions[name][:_NEARBY] if s is not wait and s.callees)
    is_looped = gone and any(s.callees == wait.callees for s in _in_new_loops(pair))
    return bool(is_looped) or any(s in pair.twins and wait.expr.variables.isdisjoint(s.targets) for s in users)


def _in_new_loops(pair: FunctionPair) -> Iterator[Statement]:
    loops = (s for s in pair.added if s.role == "loop" and s not in pair.origins)
    return (s for loop in loops for s in pair.new.body.children[loop])


def _is_beside_old_code(pair: FunctionPair, statement: Statement) -> bool:
    """A barrier in the middle of new code serves that code."""
    body = pair.new.body
    sides = (filter(pair.new.is_work, side) for side in (body.before(statement), body.after(statement)))
    return statement in pair.origins or all(s in pair.origins for side in sides for s in islice(side, 1))


def _has_moved_out(pair: FunctionPair, statement: Statement) -> bool:
    """Whether a caller, or a function called beside it, has gained a barrier."""

    def count(statements: list[Statement]) -> int:
        return sum(bool(s.role == "plain" and s.callees and _by_name(s)) for s in statements)

    body, library = pair.old.body, pair.analysis.new.library
    nearby = (*islice(body.before(statement), _NEIGHBOURS), *islice(body.after(statement), _NEIGHBOURS))
    callees = [f for s in nearby for name in s.callees for f in library.changed(name, pair.new.function.path)]
    overrides = (s for f in callees if f in pair.analysis.created for s in f.statements)
    if any(b for s in overrides for b in _barriers_in(pair.new, s)):
        return True
    relatives = (f for f in (*callees, *pair.analysis.callers(pair.new.function)) if f in pair.analysis.predecessors)
    return any(count(f.statements) > count(pair.analysis.predecessors[f].statements) for f in relatives)


DETECTOR = Detector(
    kind="barrier",
    noun="A barrier",
    risk="The code on both sides of it stays, and a race between them can pass every test and still give wrong"
    " numbers.",
    example=Example(
        "k.cu",
        "__global__ void flip(float* x, int i) { s[i] = x[i]; ... x[i] = s[63 - i]; }",
        "__syncthreads();",
        "__syncwarp();",
    ),
    severities=Severities("blocking", "warning", "warning"),
    in_function=_lost,
    to_explain="why no thread can see unfinished work without it",
    mentions="barrier sync syncthread syncwarp synchronize synchronization synchronisation fence wait",
    fates={"weakened": "now holds fewer threads"},
)
