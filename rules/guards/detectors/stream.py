"""Work that is no longer put on the caller's stream."""

from collections.abc import Iterator

from rules.guards import vocabulary
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.protections import NEARBY, called, has_moved, is_followed, launches, lost_lines, provides
from rules.guards.analysis.side import FunctionSide
from rules.guards.detectors.detector import PROTECTION, Detector, Example, Loss
from rules.source.expression import LAUNCH, Expr
from rules.source.polynomial import constant
from rules.source.program import Statement
from rules.source.tokens import any_has_word, has_word, words

_SET_TO_A_BOOLEAN = [["=", value] for value in ("True", "False", "true", "false")]


def _is_stream(name: str) -> bool:
    """Not `stream_k`, `num_streams` or the default stream."""
    parts = [word for word in words(name) if word not in ("t", "ptr", "handle", "id")]
    return parts[-1:] == ["stream"] and not {"default", "legacy", "null", "use", "is", "multi"} & {*parts}


def _streams(statement: Statement) -> int:
    if "stream" not in statement.text.lower():
        return 0
    tokens = statement.tokens
    flags = {name for name, *rest in zip(tokens, tokens[1:], tokens[2:], strict=False) if rest in _SET_TO_A_BOOLEAN}
    return sum(map(_is_stream, statement.names - flags))


def _launch_has_a_stream(statement: Statement) -> bool | None:
    """Whether its `<<<…>>>` gives a stream, under whatever name. None if it has no such launch."""
    found = (node.args[4:] for node in statement.expr.walk() if node.op == LAUNCH) if "<<<" in statement.text else ()
    return max((any(constant(stream) is None for stream in streams) for streams in found), default=None)


def _stream_getters(statement: Statement) -> int:
    return sum(map(_is_stream, statement.callees))


def _given_a_stream(statement: Statement) -> set[str]:
    """What it calls with a stream; `cudaMemsetAsync` counts as `cudaMemset`."""
    calls = (c for c in statement.expr.calls if not vocabulary.suggests_check(c.name) and not _is_stream(c.name))
    return {_operation(c) for c in calls if any(map(_is_stream, c.names)) and not has_word(c.name, ("stream", "event"))}


def _operation(call: Expr) -> str:
    return "<<<" if call.args[0].op == LAUNCH else call.name.removesuffix("Async")


def _has_a_stream(side: FunctionSide, statement: Statement, had: frozenset[str]) -> bool:
    """Itself, or in a variable that is new to it, such as a launch's configuration."""
    names = side.sources(statement.expr.variables - had, statement).variables
    users = (s for name in names for s in side.body.mentions[name][:NEARBY] if "=" in s.tokens or not launches(s))
    return bool(_streams(statement)) or any(map(_streams, users))


def _is_dropped(pair: FunctionPair, statement: Statement, twin: Statement) -> bool:
    if _launch_has_a_stream(statement) and _launch_has_a_stream(twin) is False:
        return True
    if _stream_getters(statement) and any(_is_stream(name) and v.calls for name, v in statement.assigned.items()):
        values = [value for name, value in twin.assigned.items() if _is_stream(name)]
        return any(constant(value) == 0 or any_has_word(value.names, ("default",)) for value in values)
    if not (callees := _given_a_stream(statement)) or _has_a_stream(pair.new, twin, statement.names):
        return False
    calls = [call for call in twin.expr.calls if _operation(call) in callees or call in launches(twin)]
    helpers = (f for call in calls for f in called(pair.new, call, twin)) if "<<<" not in twin.tokens else ()
    if not calls or any(provides(pair.new, helper, _stream_getters) for helper in helpers):
        return False
    new_blocks = (s for s in pair.added if s not in pair.origins and pair.new.body.inside(s))
    return not any(map(_streams, new_blocks))


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    if not is_followed(pair):
        return
    on_a_stream = (s for s in pair.removed if s.role == "plain" and (_streams(s) or _launch_has_a_stream(s)))
    for statement in pair.budget.over(on_a_stream):
        twin = pair.twins.get(statement)
        if twin and _is_dropped(pair, statement, twin):
            line = lost_lines(statement, twin, _streams)[0]
            yield Loss("stream", "removed", line, pair.old.function, twin)
        elif not twin and _sets_a_stream(statement) and not any(map(_streams, pair.added)):
            handles = {name for call in statement.expr.calls for arg in call.positional[:1] for name in arg.variables}
            handles |= statement.expr.args[0].variables if statement.expr.op == "=" else set()
            is_used = any(s.names & handles and s in pair.twins for s in pair.old.body.after(statement))
            if is_used and not has_moved(pair, _streams):
                yield Loss("stream", "removed", statement, pair.old.function)


def _sets_a_stream(statement: Statement) -> bool:
    """On a library's handle, as `cublasSetStream` does, or in a launch's configuration."""
    is_field = statement.tokens[1:4] == (".", "stream", "=")
    return is_field or any(words(name)[-2:] == ("set", "stream") for name in statement.callees)


DETECTOR = Detector(
    kind="stream",
    noun="The stream argument",
    risk="Called on a side stream, or while a CUDA graph is captured, the work runs out of order with its inputs.",
    example=Example(
        "k.cu",
        "void run(float* x, cudaStream_t stream) { ...; }",
        "scale<<<1, 32, 0, stream>>>(x)",
        "scale<<<1, 32>>>(x)",
    ),
    severities=PROTECTION,
    in_function=_lost,
    to_explain="how the work is ordered with the caller's stream",
    mentions="stream",
)
