"""Tensors that reach a kernel without being made contiguous, or without their strides."""

from collections import Counter
from collections.abc import Iterable, Iterator

from rules.guards import primitives, vocabulary
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.protections import (
    NEARBY,
    called,
    has_moved,
    is_decorated,
    is_followed,
    launches,
    lost_decorators,
    lost_lines,
    next_survivor,
    provides,
    readers,
    subject_of,
)
from rules.guards.analysis.side import FunctionSide
from rules.guards.detectors.detector import PROTECTION, Detector, Example, Loss
from rules.source.expression import CALL, CHOICE, INDEX, MEMBER, Expr
from rules.source.logic import is_stricter
from rules.source.program import Function, Statement
from rules.source.tokens import any_has_word, has_word, words

_SIZES = primitives.word_set("shape size sizes numel dtype device dim ndim options")
_LAYOUT = ("stride", "strides", "is_contiguous")
_ANY_LAYOUT = primitives.word_set(
    "rearrange repeat reduce einsum len isinstance print tuple list getattr hasattr append"
)


def _copies(statement: Statement) -> int:
    """A decorator's name counts as a call."""
    names = statement.callees or (statement.tokens[-1:] if "=" not in statement.tokens else ())
    return sum(bool(primitives.MAKES_CONTIGUOUS.fullmatch(name)) for name in names)


def _made_contiguous(statement: Statement) -> list[str]:
    """The tensors, by the name that each has afterwards."""
    if not _copies(statement):
        return []
    calls = [call for call in statement.expr.calls if primitives.MAKES_CONTIGUOUS.fullmatch(call.name)]
    if "for" in statement.tokens or "map" in statement.callees:  # `q, k = (t.contiguous() for t in (q, k))`
        return list(statement.targets)
    stored = {call: name for name, value in statement.assigned.items() for call in _results(value)}
    return [stored.get(call) or subject_of(call) for call in calls if "lambda" not in statement.tokens]


def _results(value: Expr) -> Iterator[Expr]:
    """The calls in a chain of methods, on either side of a choice."""
    if value.op == CHOICE:
        yield from (call for branch in value.args[1:] for call in _results(branch))
    elif value.op in (CALL, MEMBER, INDEX):
        yield from (value, *_results(value.args[0]))


def _layout_of(side: FunctionSide, name: str) -> int:
    """How often the function reads or tests the tensor's layout."""
    nodes = (node for s in side.body.mentions[name][:NEARBY] if s.role == "plain" for node in s.expr.walk())
    return sum(node.op == MEMBER and node.name in _LAYOUT and subject_of(node) == name for node in nodes)


def _reads_more_layout(pair: FunctionPair, names: Iterable[str]) -> bool:
    return any(_layout_of(pair.new, name) > _layout_of(pair.old, name) for name in names)


def _assumes_a_layout(side: FunctionSide, call: Expr, statement: Statement) -> bool:
    """Whether it may lead to a kernel, with no copy on the way. PyTorch's own operators take any layout."""
    if call in launches(statement):
        return True
    if helpers := called(side, call, statement):
        return not any(provides(side, helper, _copies) for helper in helpers)
    owner = call.args[0].variables if call.args[0].op == MEMBER else frozenset()
    is_operator = bool(owner & {"torch", "at", "F", "nn"}) and not {"ops", "distributed"} & call.args[0].names
    is_method = any(map(side.has_variable, owner - {"self", "cls"})) or call.name in _ANY_LAYOUT
    return not (is_operator or is_method or vocabulary.suggests_check(call.name))


def _reaches_a_kernel(side: FunctionSide, name: str, start: Statement) -> bool:
    aliases = {name}
    for statement in readers(side, [name], start):
        for call in statement.expr.calls:
            arguments = (*call.positional, *call.keywords.values())
            given = {subject_of(arg) for arg in arguments if arg.names.isdisjoint(_SIZES)}
            is_raw = call.name == "data_ptr" and subject_of(call) in aliases
            if is_raw or (given & aliases and _assumes_a_layout(side, call, statement)):
                return True
        aliases |= {target for target, value in statement.assigned.items() if subject_of(value) in aliases}
    return False


def _is_still_safe(pair: FunctionPair, name: str) -> bool:
    is_allocated = any(has_word(s.assigned[name].name, primitives.ALLOCATING) for s in pair.new.body.assignments(name))
    return is_allocated or is_decorated(pair.new, _copies) or has_moved(pair, _copies) or has_moved(pair, _strides)


def _lost_copies(pair: FunctionPair) -> Iterator[Loss]:
    regained = Counter(name for s in pair.added for name in _made_contiguous(s))
    for statement in pair.budget.over(pair.removed if pair.net_gain(_copies) < 0 else ()):
        twin = pair.twins.get(statement)
        for name in _made_contiguous(statement):
            aliases = {name, subject_of(statement.assigned.get(name, Expr(name)))}
            if regained[name] or _reads_more_layout(pair, aliases):
                continue
            start = next_survivor(pair, statement)
            used = name if name in pair.new.body.names else max(aliases, key=pair.new.body.names.__contains__)
            if start and _reaches_a_kernel(pair.new, used, start) and not _is_still_safe(pair, used):
                lines = lost_lines(statement, twin, _copies)
                yield from (Loss("contiguity", "removed", line, pair.old.function, twin) for line in lines)


def _narrowed_copies(pair: FunctionPair) -> Iterator[Loss]:
    """`if a or b: x = x.contiguous()` has lost a clause."""
    for head in (s for s in pair.removed if s.role == "branch" and s in pair.twins):
        twin = pair.twins[head]
        names = [name for s in pair.old.body.children[head] for name in _made_contiguous(s)]
        before, after = pair.old.test(head), pair.new.test(twin)
        is_about_layout = any(name in twin.names for name in names) and "is_contiguous" not in twin.names
        if is_about_layout and not _reads_more_layout(pair, names) and is_stricter(after, before):
            yield Loss("contiguity", "conditional", head, pair.old.function, twin)


def _strides(statement: Statement) -> int:
    return statement.callees.count("stride")


def _lost_strides(pair: FunctionPair) -> Iterator[Loss]:
    """From a launch, or from a variable that a launch is given."""
    passed = {name for s in pair.new.body.statements if pair.removed and launches(s) for name in s.names}
    for launch in (s for s in pair.removed if _strides(s) and s in pair.twins and (launches(s) or s.targets & passed)):
        twin = pair.twins[launch]
        kernels = (f for call in launches(launch) for f in called(pair.old, call, launch))
        successors = pair.analysis.successors
        if any(len(_stride_parameters(f)) > len(_stride_parameters(successors.get(f, f))) for f in kernels):
            continue  # the kernel's own loss is reported
        names = {subject_of(call) for call in launch.expr.calls if call.name == "stride"} & twin.names
        copied = {name for s in pair.new.body.statements for name in _made_contiguous(s)}
        if any(not _layout_of(pair.new, name) and not _is_still_safe(pair, name) for name in names - copied):
            yield Loss("contiguity", "removed", lost_lines(launch, twin, _strides)[0], pair.old.function)


def _stride_parameters(function: Function) -> set[str]:
    return {name for name in function.parameters if "stride" in words(name)}


def _launchers(pair: FunctionPair) -> list[Function]:
    """In its file, the functions that name the kernel, and those that name one of these."""
    functions = [f for f in pair.new.reader.library.files[pair.new.function.path] if f.kind == "function"]
    found = [pair.new.function]
    for _ in range(2):
        found = [f for f in functions if any(one.name.encode() in f.source or f is one for one in found)]
    return found


def _assumed_strides(pair: FunctionPair) -> Iterator[Loss]:
    """A kernel that was given strides now works its addresses out from sizes, and its callers make no copy."""
    before, after = _stride_parameters(pair.old.function), _stride_parameters(pair.new.function)
    if len(after) >= len(before) or any(provides(pair.new, caller, _copies, 1) for caller in _launchers(pair)):
        return
    for statement in (s for s in pair.removed if s.names & (before - after)):
        twin = pair.twins.get(statement)
        if twin and not any_has_word(twin.names - statement.names, ("stride",)):
            yield Loss("contiguity", "removed", statement, pair.old.function, twin)


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    if is_followed(pair) and pair.old.is_kernel:
        yield from _assumed_strides(pair)
    elif is_followed(pair):
        yield from (Loss("contiguity", "removed", mark, pair.old.function) for mark in lost_decorators(pair, _copies))
        yield from _lost_copies(pair)
        yield from _narrowed_copies(pair)
        yield from _lost_strides(pair)


DETECTOR = Detector(
    kind="contiguity",
    noun="The handling of non-contiguous input",
    risk="Given a transposed, sliced or expanded tensor, a kernel that assumes dense rows reads the wrong elements.",
    example=Example("k.py", "def scale(x, n):\n    scale_kernel[(n,)](..., n)\n", "x.contiguous()", "x"),
    severities=PROTECTION,
    in_function=_lost,
    to_explain="why the input is always contiguous, or how its strides are used",
    mentions="contiguous contiguity contiguou stride strided",
)
