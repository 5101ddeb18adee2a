"""Barriers, fences and waits that are gone from between code that stays."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from rules.guards import primitives
from rules.guards.analysis.barriers import Barrier, barrier, barrier_by_name, barriers_in, is_a_signal, syncs_the_block
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.side import FunctionSide
from rules.guards.detectors.detector import Detector, Example, How, Loss, Severities
from rules.source.expression import INDEX, MEMBER
from rules.source.logic import all_of, any_of, implies, split
from rules.source.program import Statement
from rules.source.tokens import any_has_word, has_word, words

_NEIGHBOURS, _NEARBY = 3, 40


def _orders_gpu_work(side: FunctionSide, statement: Statement) -> bool:
    """On the host, only a wait for the device does; and not one that is there for timing."""
    if side.is_kernel or side.function.kind == "macro":
        return True
    is_product_code = not side.is_test_code and "bench" not in side.function.path.lower()
    if not is_product_code or not any_has_word(statement.names, primitives.DEVICE):
        return False
    return not any(any_has_word(s.names, primitives.CLOCKS) for s in side.body.around(statement, 2))


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    if pair.is_rewritten:
        return
    yield from _reordered(pair)
    used: set[Statement] = set()
    for statement in pair.budget.over(pair.suspects):
        if not _orders_gpu_work(pair.old, statement) or not (lost := barrier(pair.old, statement)):
            continue
        if not (around := _surviving_neighbours(pair, statement)) or _is_its_memory_gone(pair, statement):
            continue
        twin = pair.twins.get(statement)
        now = barrier(pair.new, twin) if twin else None
        if twin and now and now.stands_in_for(lost):
            if statement not in pair.moved and _is_narrowed(pair, statement, twin, around):
                yield Loss("barrier", "conditional", statement, pair.old.function, twin, around[-1])
        elif _is_replaced(pair, statement, lost, around):
            continue
        elif stand_in := _stand_in_elsewhere(pair, statement, lost, used):
            used.add(stand_in)
        elif not _has_moved_out(pair, statement):
            how: How = "weakened" if now else "removed"
            is_reworked = not now and _is_rearranged(pair, statement, lost)
            weaker = twin if now else None
            yield Loss("barrier", how, statement, pair.old.function, weaker, around[-1], is_reworked=is_reworked)


def _is_rearranged(pair: FunctionPair, statement: Statement, lost: Barrier) -> bool:
    """Whether a pipeline is rearranged: what it waited on has gone, or the function signals at a new place."""
    is_gone = lost.sort == "wait" and any(map(pair.old.has_variable, statement.expr.variables - pair.new.body.names))
    placed = (*pair.added, *pair.twins_of((*pair.moved, *pair.unsettled)))
    return pair.old.is_kernel and (is_gone or any(map(is_a_signal, placed)))


def _phases(side: FunctionSide, statement: Statement) -> tuple[list[Statement], list[Statement]]:
    """The statements from the previous barrier up to this one, and from this one up to the next."""
    before, after = (
        list(takewhile(lambda s: not syncs_the_block(side, s), islice(statements, _NEARBY)))
        for statements in (side.body.before(statement), side.body.after(statement))
    )
    return before, after


def _shared_arrays(side: FunctionSide, statements: list[Statement]) -> set[str]:
    names = {node.args[0].name for s in statements for node in s.expr.walk() if node.op == INDEX}
    declared = {name for s in side.body.mentions["__shared__"] for name in s.names}
    return {name for name in names if name in declared or has_word(name, primitives.SHARED_MEMORY)}


def _is_its_memory_gone(pair: FunctionPair, statement: Statement) -> bool:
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


def _reordered(pair: FunctionPair) -> Iterator[Loss]:
    """Barriers that stay, and no longer stand between a write to shared memory and a read of it."""
    old, new = pair.old, pair.new
    for statement in pair.budget.over(old.body.statements if pair.moved and old.is_kernel else ()):
        if statement not in pair.twins or not syncs_the_block(old, statement):
            continue
        before, after = ([s for s in phase if pair.is_unedited(s)] for phase in _phases(old, statement))
        for write in before:
            arrays = _shared_arrays(old, [write]) & {write.tokens[0]} if write.tokens else set()
            for read in (s for s in after if s.names & arrays and s.tokens[0] not in arrays):
                if pair.twins[read] in _phases(new, pair.twins[write])[1] and pair.moved & {statement, write, read}:
                    yield Loss("barrier", "removed", statement, old.function, protects=pair.twins[read])


def _is_plain_work(side: FunctionSide, statement: Statement) -> bool:
    """Neither a barrier nor the signal that one waits for."""
    return side.is_work(statement) and not is_a_signal(statement) and not barrier_by_name(statement)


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
        survivors = pair.twins_of(work)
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


def _is_equivalent(side: FunctionSide, statement: Statement, original: Statement) -> bool:
    one, other = barrier(side, statement), barrier(side, original)
    is_as_strong = one and other and one.sort == other.sort and one.reach >= other.reach
    return bool(is_as_strong) and _is_in_its_loop(side, statement, original)


def _narrows(pair: FunctionPair, head: Statement) -> bool:
    """Whether a condition is new, or has gained a clause."""
    return head not in pair.origins or pair.origins[head].names < head.names


def _has_become_divergent(pair: FunctionPair, statement: Statement, twin: Statement) -> bool:
    """Whether a barrier for the whole block has moved into a branch that only some of its threads take."""
    head = twin.parent
    if "__syncthreads" not in twin.callees or not head or head.role != "branch" or head not in pair.origins:
        return False
    return "threadIdx" in pair.new.names_behind(head.names, head) and statement.parent is pair.origins[head].parent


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
    others = [pair.new.reached(s) for s in rivals if _is_equivalent(pair.new, s, twin)]
    excuses = (part for s in around for part in split(pair.new.reached(s), "and") & split(after, "and"))
    return implies(after, before) and not implies(all_of([before, *excuses]), any_of([after, *others]))


def _is_replaced(pair: FunctionPair, statement: Statement, lost: Barrier, around: list[Statement]) -> bool:
    """By the work beside it, or by a barrier in the same place."""
    new = pair.new
    if not new.is_kernel and any(not pair.is_unedited(s) and any(barriers_in(new, s, 0)) for s in around):
        return True
    streams = {name for name in statement.names if "stream" in words(name)} - set(statement.callees)
    if streams & (pair.origins[around[-1]].names - around[-1].names):  # the work that waited has left its stream
        return True
    for other in _between(pair, around):
        if not pair.is_unedited(other) or pair.origins[other] in pair.moved:
            if any(one.stands_in_for(lost) for one in barriers_in(new, other)):
                return True
        elif (kept := barrier(new, other)) and kept.stands_in_for(lost):  # the lost one may have been a repeat of it
            is_sure = new.body.contains(other.parent, around[0]) or new.body.contains(other.parent, around[-1])
            is_alike = other.callees == statement.callees or kept.sort == lost.sort == "sync"
            if is_sure and is_alike and _is_in_its_loop(pair.old, pair.origins[other], statement):
                return True
    return lost.sort == "wait" and _is_merged(pair, statement)


def _stand_in_elsewhere(
    pair: FunctionPair, statement: Statement, lost: Barrier, used: set[Statement]
) -> Statement | None:
    """A barrier that the function has gained or moved. Each makes up for one loss only."""
    moved = pair.twins_of(s for s in pair.old.body.statements if s in pair.moved)
    for other in (*moved, *pair.added):
        if other in used or not _is_beside_old_code(pair, other):
            continue
        found = (one for one in barriers_in(pair.new, other) if (one.sort, lost.sort) != ("wait", "fence"))
        origin = pair.origins.get(other)
        is_gain = not origin or origin is statement or origin in pair.moved or not any(barriers_in(pair.old, origin))
        if is_gain and any(one.stands_in_for(lost) for one in found):
            return other
    return None


def _is_merged(pair: FunctionPair, wait: Statement) -> bool:
    """Whether the object that it waited on has gone, and a loop or the wait on another object serves in its place."""
    gone = wait.expr.variables - pair.new.body.names
    loops = (s for s in pair.added if s.role == "loop" and s not in pair.origins)
    if gone and any(s.callees == wait.callees for loop in loops for s in pair.new.body.children[loop]):
        return True
    users = (s for name in gone for s in pair.old.body.mentions[name][:_NEARBY] if s is not wait and s.callees)
    return any(s in pair.twins and wait.expr.variables.isdisjoint(s.targets) for s in users)


def _is_beside_old_code(pair: FunctionPair, statement: Statement) -> bool:
    """A barrier in the middle of new code serves that code."""
    body = pair.new.body
    sides = (filter(pair.new.is_work, side) for side in (body.before(statement), body.after(statement)))
    return statement in pair.origins or all(s in pair.origins for side in sides for s in islice(side, 1))


def _has_moved_out(pair: FunctionPair, statement: Statement) -> bool:
    """Whether a caller, or a function called beside it, has gained a barrier."""

    def count(statements: list[Statement]) -> int:
        return sum(bool(s.role == "plain" and s.callees and barrier_by_name(s)) for s in statements)

    nearby, library = pair.old.body.around(statement, _NEIGHBOURS), pair.analysis.new.library
    callees = [f for s in nearby for name in s.callees for f in library.changed(name, pair.new.function.path)]
    overrides = (s for f in callees if f in pair.analysis.created for s in f.statements)
    if any(b for s in overrides for b in barriers_in(pair.new, s)):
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
