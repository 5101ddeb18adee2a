"""Products that were computed in 64 bits and are now computed in 32."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from rules.guards import primitives
from rules.guards.analysis.pair import FunctionPair
from rules.guards.analysis.protections import is_followed, launches, lost_lines
from rules.guards.analysis.side import FunctionSide
from rules.guards.detectors.detector import PROTECTION, Detector, Example, Loss
from rules.patterns import lazy
from rules.source.expression import CALL, COMPARISONS, INDEX, MEMBER, SEQUENCE, Expr
from rules.source.program import Statement, declared
from rules.source.tokens import has_word

_WIDE, _NARROW = "wide64", "narrow32"
_GPU_SOURCE = lazy(r"\.(?:cu|cuh|hip)\b|cuda|kernel|gpu|csrc", re.I)
_COMPILE_TIME = lazy(r"k[A-Z]\w*|[A-Z][A-Z_0-9]{2,}")


def _wide_types(statement: Statement) -> int:
    return sum(token != "sizeof" and bool(primitives.WIDE_INTEGER.fullmatch(token)) for token in statement.tokens)


def _width_or_token(token: str) -> str:
    if primitives.WIDE_INTEGER.fullmatch(token):
        return _WIDE
    return _NARROW if primitives.NARROW_INTEGER.fullmatch(token) else token.replace(" ", "")


@lru_cache(maxsize=1024)
def _typed(statement: Statement) -> Statement:
    """With each integer type and cast as one of two names, because the reader of expressions drops casts."""
    text = " ".join(map(_width_or_token, statement.tokens))
    text = re.sub(rf"(?:(?:std|cutlass|tl|const|{_NARROW}|{_WIDE}) (?:\. )?)+{_WIDE}\b", _WIDE, text)
    if statement.language == "c":
        text = re.sub(rf"static_cast < ({_WIDE}|{_NARROW}) >|(?<!\w )\( ({_WIDE}|{_NARROW}) \)", r"\1\2", text)
    return statement.with_tokens(tuple(text.split()))


def _declared_widths(statement: Statement) -> dict[str, bool]:
    """For each integer that a C declaration, a header or an annotation names, whether it has 64 bits."""
    text = " ".join(_typed(statement).tokens)
    if statement.language == "python":
        return {name: width == _WIDE for name, width in re.findall(rf"(\w+) : (?:\w+ \. )?({_WIDE}|{_NARROW})", text)}
    lead = r"(?:^|[(,] )(?:(?:const|static|typedef|narrow32) )*"
    found = re.findall(rf"{lead}({_WIDE}|{_NARROW}) (?:const )?(\w+)(?= [=,)]|$)", text)
    if listed := re.fullmatch(rf"({_WIDE}|{_NARROW}) (\w+(?: , \w+)+)", text):
        found += [(listed[1], name) for name in listed[2].split(" , ")]
    found += [(width, name) for name, width in re.findall(rf"^using (\w+) = ({_WIDE}|{_NARROW})$", text)]
    return {name: width == _WIDE for width, name in found}


def _is_product(node: Expr, statement: Statement) -> bool:
    """Rather than a dereference, or the declaration of a pointer."""
    if node.op != "*" or len(node.args) < 2:
        return False
    left = node.args[0].args[-1] if node.args[0].op == SEQUENCE else node.args[0]
    return left.op not in (_WIDE, _NARROW) and declared(node) not in statement.targets


class _Widths:
    """One pass over a function, which follows the width of its variables and lists its products."""

    def __init__(self, side: FunctionSide) -> None:
        header = side.function.header
        self.declared = _declared_widths(header)
        self.causes = {name: {header} for name, is_wide in self.declared.items() if is_wide}
        """For each variable that now has 64 bits, the statements that make it so."""
        self.products: list[tuple[Statement, frozenset[str], set[Statement]]] = []
        for statement in side.body.statements:
            self._read(statement)

    def _read(self, statement: Statement) -> None:
        typed = _typed(statement)
        for node in typed.expr.walk() if "*" in typed.tokens and "constexpr" not in typed.tokens else ():
            names = node.names - {_WIDE, _NARROW, "to", "cast", "tl"} if _is_product(node, typed) else frozenset()
            if not all(map(_COMPILE_TIME.fullmatch, names)):
                self.products.append((statement, names, self._why_wide(node, statement)))
        own = _declared_widths(statement) if statement.language == "c" else {}
        self.declared |= own
        for name in {*typed.assigned, *own}:
            if name in own:
                self.causes[name] = {statement} if own[name] else set()
            elif statement.language == "python" or name not in self.declared:
                is_pointer = statement.language == "c" and "auto" not in statement.tokens
                self.causes[name] = set() if is_pointer else self._why_wide(typed.assigned[name], statement)

    def _why_wide(self, expr: Expr, statement: Statement) -> set[Statement]:
        """Empty if it has 32 bits, as far as can be seen."""
        if not expr.args:
            return {statement} if expr.op == _WIDE else self.causes.get(expr.op, set())
        if expr.op in (CALL, SEQUENCE):
            types = {(arg.args[-1] if arg.op == "=" else arg).name for arg in expr.args if arg.op != CALL}
            if types & {_WIDE, _NARROW}:
                return {statement} if _WIDE in types else set()
            if has_word(expr.name, primitives.MEMORY_ACCESS):
                return set()
        parts = expr.args[:1] if expr.op in (INDEX, MEMBER) else () if expr.op in COMPARISONS else expr.args
        return set().union(*(self._why_wide(part, statement) for part in parts))


def _twin(pair: FunctionPair, statement: Statement) -> Statement | None:
    return pair.new.function.header if statement is pair.old.function.header else pair.twins.get(statement)


def _loses_a_wide_type(pair: FunctionPair, statement: Statement) -> bool:
    twin = _twin(pair, statement)
    return _wide_types(statement) > (_wide_types(twin) if twin else 0)


def _narrowed_products(pair: FunctionPair, old: _Widths, new: _Widths) -> Iterator[Statement]:
    """The causes of each product that has turned narrow, in its own statement or in another."""
    before, after = (Counter(names for _, names, causes in w.products if not causes) for w in (old, new))
    narrow, wide = (Counter(s for w in (old, new) for s, _, causes in w.products if bool(causes) == b) for b in (0, 1))
    for statement, names, causes in old.products:
        twin = pair.twins.get(statement)
        if after[names] > before[names] or (twin and narrow[twin] > narrow[statement] and wide[twin] < wide[statement]):
            yield from (cause for cause in causes if cause is statement or _loses_a_wide_type(pair, cause))


def _narrowed_declarations(pair: FunctionPair, old: _Widths, new: _Widths) -> Iterator[Statement]:
    """Strides and offsets that no longer fit, and sizes that are cut on their way into a launch."""
    passed = {name for s in pair.new.body.statements for call in launches(s) for name in call.variables}
    for statement in (pair.old.function.header, *(s for s in pair.removed if s.assigned or "(" not in s.tokens)):
        for name, is_wide in _declared_widths(statement).items():
            is_computed = name in statement.assigned and not {"*", "/"}.isdisjoint(statement.tokens)
            is_index = has_word(name, ("index", "stride", "offset", "numel")) or (is_computed and name in passed)
            is_index = is_index or (is_computed and has_word(name, primitives.INDEX))
            is_a_thread = is_computed and "blockIdx" in statement.names and new.causes.get(name) == set()
            if is_wide and (is_a_thread or (is_index and new.declared.get(name) is False)):
                yield statement


def _narrowed_counters(pair: FunctionPair) -> Iterator[Loss]:
    """`for (int64_t i = blockIdx.x * n; …)` has become `for (int i = …)`."""
    for loops in (loops for loops in pair.twins.items() if loops[0].initializer != loops[1].initializer):
        old, new = (Statement("plain", loop.initializer, "c", loop.path, loop.line) for loop in loops)
        before, after = _declared_widths(old), _declared_widths(new)
        if "*" in new.tokens and any(before[name] and after.get(name) is False for name in before):
            yield Loss("index-width", "removed", old, pair.old.function, new)


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    function = pair.old.function
    is_gpu_code = pair.old.is_kernel or (function.header.language == "c" and _GPU_SOURCE.search(function.path))
    if not is_gpu_code or not is_followed(pair):
        return
    yield from _narrowed_counters(pair) if pair.old.is_kernel else ()
    edited = set(filter(_wide_types, pair.removed))
    if _loses_a_wide_type(pair, function.header):
        edited.add(function.header)
    if not edited:
        return
    old, new = _Widths(pair.old), _Widths(pair.new)
    for cause in edited & {*_narrowed_products(pair, old, new), *_narrowed_declarations(pair, old, new)}:
        twin = _twin(pair, cause)
        for line in lost_lines(cause, twin, _wide_types):
            yield Loss("index-width", "removed", line, function, None if cause is function.header else twin)


DETECTOR = Detector(
    kind="index-width",
    noun="A 64-bit index",
    risk="On a tensor of more than 2^31 elements the offset wraps round, and the kernel reads or writes other memory.",
    example=Example(
        "k.py",
        "@triton.jit\ndef clear(p, stride):\n    row = ...\n    tl.store(p + row * stride, 0)\n",
        "tl.program_id(0).to(tl.int64)",
        "tl.program_id(0)",
    ),
    severities=PROTECTION,
    in_function=_lost,
    to_explain="why the offset always fits in 32 bits",
    mentions="int64 int32 i64 i32 overflow",
    fates={"removed": "now has 32 bits"},
)
