"""Memory that is no longer given a value before it is accumulated into, or written only in part."""

import posixpath
from collections.abc import Iterator
from itertools import islice, pairwise, takewhile

from rules.guards import primitives, vocabulary
from rules.guards.analysis.accesses import index_variables, masks
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.protections import (
    NEARBY,
    accesses,
    called,
    has_moved,
    is_followed,
    launches,
    readers,
    subject_of,
)
from rules.guards.analysis.side import FunctionSide
from rules.guards.detectors.detector import PROTECTION, Detector, Example, Loss
from rules.source.expression import INDEX, MEMBER, Expr
from rules.source.polynomial import constant
from rules.source.program import Statement
from rules.source.tokens import any_has_word, has_word, is_name, words


def _fills(statement: Statement) -> int:
    return sum(bool(primitives.FILLS.fullmatch(name)) for name in statement.callees)


def _writes(statement: Statement) -> int:
    return sum(has_word(name, ("store", "zero", "fill", "zfill", "clear")) for name in statement.callees)


def _atomics(statement: Statement) -> int:
    return sum("atomic" in words(name) for name in statement.callees)


def _allocates(statement: Statement) -> bool:
    return any_has_word(statement.callees, primitives.UNFILLED)


def _unfilled(pair: FunctionPair, statement: Statement) -> str:
    """The buffer that the statement filled, if it is still there and has no value now."""
    twin = pair.twins.get(statement)
    if twin and _fills(twin) >= _fills(statement):
        return ""
    if statement.targets:
        made = [s for s in (twin, *pair.added) if s and s.targets == statement.targets and not _fills(s)]
        return min(statement.targets) if any(map(_allocates, made)) else ""
    if twin and _allocates(twin):  # a field, or an argument
        return subject_of(twin.expr.args[0]) if twin.expr.op == "=" else twin.callees[0]
    is_on_the_host = "memset" in statement.callees and not pair.old.is_kernel
    if is_on_the_host or statement.assigned or (twin and twin.callees) or not statement.call:
        return ""
    call = next((call for call in statement.expr.calls if primitives.FILLS.fullmatch(call.name)), statement.call)
    is_method = call.args[0].op == MEMBER and not call.args[0].variables <= primitives.LIBRARIES
    name = subject_of(call.args[0] if is_method or not call.positional else call.positional[0])
    later = (s for s in pair.old.body.mentions_after(name, statement) if s in pair.twins)
    outlives_the_call = name in pair.new.function.parameters or statement.tokens[0] == "self"
    return name if outlives_the_call or any(name in pair.twins[s].names and not _fills(s) for s in later) else ""


def _is_written_whole(kernel: FunctionSide, pointer: str) -> bool:
    """Only where that is plain: it is only stored to, by every program, at addresses that no data decide."""
    calls = [(s, call) for s, call in accesses(kernel, pointer) if has_word(call.name, primitives.MEMORY_ACCESS)]

    def depends_on(statement: Statement, names: frozenset[str], wanted: tuple[str, ...]) -> bool:
        found = kernel.sources(names, statement).variables
        return any(not s.names.isdisjoint(wanted) for name in found for s in kernel.body.assignments(name))

    def is_plain(statement: Statement, store: Expr) -> bool:
        place = frozenset().union(*(arg.variables for at, arg in enumerate(store.args[1:]) if at != 1))
        heads = (c.head for c in kernel.body.conditions[statement])
        is_partial = any(depends_on(head, head.expr.variables, ("program_id", "load")) for head in heads)
        return store.name == "store" and not is_partial and not depends_on(statement, place, ("load",))

    return bool(calls) and all(is_plain(*call) for call in calls)


def _is_overwritten(pair: FunctionPair, name: str) -> bool:
    side = pair.new
    for statement in side.body.mentions[name][:NEARBY]:
        if _fills(statement) and not pair.is_unedited(statement):
            return True
        for launch in launches(statement):
            for kernel in called(side, launch, statement)[:1]:
                pointers = [p for p, value in kernel.arguments(launch).items() if value.name == name]
                if pointers and _is_written_whole(FunctionSide.alone(kernel, side.reader), pointers[0]):
                    return True
        call = statement.call
        if call and (call.name == "copy_" or "out" in call.keywords) and not launches(statement):
            return (name, "[") not in pairwise(statement.tokens)
    return False


def _kernels_now_write_more(pair: FunctionPair) -> bool:
    """Whether the change also makes a kernel near it fill memory, or stop accumulating."""
    folder = posixpath.dirname(pair.new.function.path)
    for old, new in pair.analysis.successors.items():
        if posixpath.dirname(new.path) == folder and vocabulary.is_kernel(new):
            writes, atomics = (sum(map(m, new.statements)) - sum(map(m, old.statements)) for m in (_writes, _atomics))
            if writes > 0 or atomics < 0:
                return True
    return False


def _paddings(statement: Statement) -> int:
    """Masked loads that say what the masked lanes hold."""
    loads = (call for call in statement.expr.calls if call.name == "load") if "load" in statement.callees else ()
    return sum(bool({"other", "padding_option"} & call.keywords.keys() or call.positional[2:]) for call in loads)


def _is_reduced_unpadded(pair: FunctionPair, statement: Statement) -> bool:
    twin = pair.twins.get(statement)
    if not twin or not pair.has_more(_paddings, statement) or not masks(twin) or "boundary_check" in twin.names:
        return False
    users = list(readers(pair.new, twin.targets, twin))
    is_masked_later = any("where" in s.callees and not pair.is_unedited(s) for s in users)
    is_an_index = any(twin.targets & index_variables(s) and not masks(s) for s in users)
    is_reduced = any(any_has_word(s.callees, primitives.REDUCING) for s in users)
    return (is_reduced or is_an_index) and not is_masked_later


def _is_accumulated_unset(pair: FunctionPair, statement: Statement) -> bool:
    """`float sum[4] = {0}` has become `float sum[4]`."""
    twin = pair.twins.get(statement)
    if not twin or statement.tokens[: len(twin.tokens) + 1] != (*twin.tokens, "=") or len(twin.tokens) < 2:
        return False
    name = [token for token in takewhile("[".__ne__, twin.tokens) if is_name(token)][-1:]
    uses = [s for one in name for s in islice(pair.new.body.mentions_after(one, twin), 1)]
    return any("+=" in s.tokens or (s.parent and s.parent.role == "branch" and pair.is_unedited(s)) for s in uses)


def _is_left_unzeroed(pair: FunctionPair, statement: Statement) -> bool:
    """`sums[i] = 0` or `clear(sums)` has gone, and the next thing done to `sums` is to add to it."""
    expr = statement.expr
    is_zeroing = expr.op == "=" and expr.args[0].op == INDEX and constant(expr.args[1]) == 0
    is_clearing = statement.call and statement.call.name == "clear" and expr.args[1:]
    if statement in pair.twins or not (is_zeroing or is_clearing):
        return False
    name = subject_of(expr.args[0 if is_zeroing else 1])
    uses = pair.twins_of(islice(pair.old.body.mentions_after(name, statement), 1))
    is_added_to = any("+=" in s.tokens or any_has_word(s.callees, ("atomic", "gemm", "mma")) for s in uses)
    return is_added_to and not any(name in s.names for s in pair.added)


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    for statement in pair.budget.over(pair.removed if is_followed(pair) else ()):
        if _fills(statement) and (name := _unfilled(pair, statement)):
            is_lost = not (_is_overwritten(pair, name) or _kernels_now_write_more(pair) or has_moved(pair, _fills))
        elif statement.language == "python":
            is_lost = _is_reduced_unpadded(pair, statement)
        elif pair.old.is_kernel:
            is_lost = _is_accumulated_unset(pair, statement) or _is_left_unzeroed(pair, statement)
        else:
            continue
        if is_lost:
            yield Loss("initialisation", "removed", statement, pair.old.function, pair.twins.get(statement))


DETECTOR = Detector(
    kind="initialisation",
    noun="An initialisation",
    risk="Where the allocator hands back used memory, elements that the kernel adds to or skips hold stale values.",
    example=Example(
        "k.py",
        "def count(x, n):\n    total = ...\n    count_kernel[(n,)](x, total)\n",
        "torch.zeros(n)",
        "torch.empty(n)",
    ),
    severities=PROTECTION,
    in_function=_lost,
    to_explain="what writes every element",
    mentions="zero zeroing zeroed empty memset init initialization initialisation fill",
)
