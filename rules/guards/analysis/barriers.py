"""Which statements are barriers, fences and waits, and how far each reaches."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from rules.guards import primitives, vocabulary
from rules.guards.analysis.side import FunctionSide
from rules.source.expression import CALL, CHOICE, NOTHING
from rules.source.program import Statement
from rules.source.tokens import any_has_word, is_string, words, words_in

_WARP, _BLOCK, _DEVICE = 1, 2, 3
_DEPTH, _MOST_STATEMENTS = 2, 200


class Barrier(NamedTuple):
    sort: Literal["sync", "fence", "wait"]
    reach: int
    is_for_own_work: bool = False
    """It waits for the thread's own asynchronous copies or the like, and for no other thread."""

    def stands_in_for(self, old: "Barrier") -> bool:
        if old.sort == "sync" and (self.sort == "fence" or self.is_for_own_work):  # neither waits for another thread
            return False
        return self.reach >= old.reach or self.sort != old.sort


def _operation(statement: Statement) -> frozenset[str]:
    """The words that name what it does."""
    if statement.is_asm:
        has_output = any(token.startswith('"=') for token in statement.tokens)  # then it waits only for that
        return frozenset() if has_output else words_in(filter(is_string, statement.tokens))
    if call := statement.call:
        inner = call.positional[0].name if call.positional and call.positional[0].op == CALL else ""
        is_wrapped = vocabulary.suggests_check(call.name) or (call.name.isupper() and vocabulary.is_runtime_call(inner))
        parts = frozenset(words(inner if inner and is_wrapped else call.name))
        if parts & primitives.OWN_WORK:  # `griddepcontrol(Action.WAIT)`
            parts |= words_in(arg.name for arg in call.positional if arg.name.isupper()) & {"wait"}
        return parts
    if statement.expr.op == CHOICE and all(arm.op == CALL for arm in statement.expr.args[1:]):
        return frozenset(words(statement.expr.args[-1].name))
    stored = next(iter(statement.assigned.values()), NOTHING)
    return frozenset(words(stored.name) if vocabulary.is_runtime_call(stored.name) else ())


def barrier_by_name(statement: Statement) -> Barrier | None:
    parts = _operation(statement)
    blocking = parts - {"wait"} if parts & {"try", "test"} else parts  # `try_wait` only polls
    if parts & primitives.NOT_BARRIERS and not blocking & (primitives.WAITING | primitives.FENCING):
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
    if found := barrier_by_name(statement):
        return found
    helpers = side.reader.helpers_of(statement)
    inner = [barrier_by_name(s) for helper in helpers[:1] for s in helper.statements if s.role == "plain" and s.callees]
    return inner[0] if inner and all(inner) else None


def barriers_in(side: FunctionSide, statement: Statement, depth: int = _DEPTH) -> Iterator[Barrier]:
    """Also those that it reaches through the functions that it calls."""
    if found := barrier(side, statement):
        yield found
    elif any(map(primitives.BLOCKING_CALL.fullmatch, statement.callees)) and not side.is_kernel:
        yield Barrier("sync", _BLOCK)
    elif depth and statement.role == "plain":
        for call in statement.expr.calls[:3]:
            for helper in side.reader.helpers(call, statement)[:1]:
                yield from (b for s in helper.statements[:_MOST_STATEMENTS] for b in barriers_in(side, s, depth - 1))


def syncs_the_block(side: FunctionSide, statement: Statement) -> bool:
    return (found := barrier(side, statement)) is not None and found.sort != "fence" and found.reach > _WARP


def is_a_signal(statement: Statement) -> bool:
    return any_has_word(statement.callees, primitives.SIGNALLING)
