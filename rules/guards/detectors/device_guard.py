"""Launches that are no longer made with their tensors' device current."""

from collections.abc import Iterator

from rules.guards import primitives, vocabulary
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.protections import has_moved, is_decorated, is_followed, launches, lost_decorators
from rules.guards.detectors.detector import PROTECTION, Detector, Example, Loss
from rules.source.expression import CALL, LIST
from rules.source.program import Statement
from rules.source.tokens import any_has_word


def _guards(statement: Statement) -> int:
    text = statement.text.lower()
    if "device" not in text and "guard" not in text and "current" not in text:  # spares reading most statements
        return 0
    items = statement.expr.args if statement.expr.op == LIST else (statement.expr,)  # of a `with`
    may_be_a_with = statement.language == "python" and not statement.keyword and not statement.targets
    is_context = may_be_a_with and any(item.op == CALL and item.name == "device" for item in items)
    is_named = any(map(primitives.DEVICE_GUARD.fullmatch, statement.names))
    return int(is_context or is_named or _sets_the_device(statement))


def _sets_the_device(statement: Statement) -> bool:
    return any(map(primitives.SETS_DEVICE.fullmatch, statement.callees))


def _uses_the_device(statement: Statement) -> bool:
    is_on_a_stream = any_has_word(statement.names, ("stream",))
    return bool(launches(statement)) or is_on_a_stream or any(map(vocabulary.acts_on_the_device, statement.callees))


def _is_needed(pair: FunctionPair, guard: Statement) -> bool:
    """Whether work that it covered is still there. A plain switch of device is often there for one query."""
    body = pair.old.body
    covered = body.inside(guard) or list(body.after(guard, guard.parent)) or list(body.after(guard))
    work = pair.twins_of(s for s in covered if "(" in s.tokens and pair.old.is_work(s))
    return any(map(_uses_the_device, work)) if _sets_the_device(guard) else bool(work)


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    if not is_followed(pair) or pair.old.is_kernel:
        return
    function = pair.old.function
    yield from (Loss("device-guard", "removed", mark, function) for mark in lost_decorators(pair, _guards))
    gone = [s for s in pair.removed if s.role == "plain" and pair.has_more(_guards, s)]
    if not gone or any(pair.has_more(_guards, s) for s in pair.added):
        return
    body = pair.old.body
    for guard in gone:
        earlier = (s for s in body.before(guard) if pair.is_unedited(s) and _guards(s) and s.names == guard.names)
        if any(body.contains(s if body.inside(s) else s.parent, guard) for s in earlier):
            continue  # it only repeated one that stays
        if _is_needed(pair, guard) and not (is_decorated(pair.new, _guards) or has_moved(pair, _guards)):
            yield Loss("device-guard", "removed", guard, function)


DETECTOR = Detector(
    kind="device-guard",
    noun="The device guard",
    risk="Given tensors on a GPU other than the current one, the kernel starts on the wrong GPU.",
    example=Example("k.cu", "void run(Tensor x) { ... scale<<<1, 32>>>(x); }", "CUDAGuard guard(x.device());", ""),
    severities=PROTECTION,
    in_function=_lost,
    to_explain="what makes the tensors' device current",
    mentions="guard cudaguard",
)
