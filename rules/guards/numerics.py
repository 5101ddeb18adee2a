"""Changes that trade precision for speed. They are no fault, but they make the accuracy run due."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from rules.diff import Version
from rules.finding import Finding, Location, stable_id
from rules.guards import vocabulary
from rules.guards.analysis.change import Analysis
from rules.matching.statements import likeness
from rules.patterns import lazy
from rules.source.files import normalised
from rules.source.languages import language_of
from rules.source.preprocessor import preprocess
from rules.source.tokens import QUOTED, words

_HASH_COMMENT = lazy(rb'""".*?(?:"""|\Z)|(%b)|#[^\n]*' % QUOTED.encode(), re.S)


class _Sign(NamedTuple):
    kind: str
    hints: tuple[bytes, ...]
    """One of these is in any file that the pattern matches, and is far quicker to look for."""
    pattern: str
    does: str


_ON = r"""["'\]]*\s*[=:(]\s*(?:True|true|1)\b"""
_SIGNS = (
    _Sign(
        "fast-math",
        (b"math", b"Math", b"-Ofast", b"ftz", b"prec-", b"fp:fast", b"denormals", b"approx-func"),
        r"-use[_-]fast[_-]math|-f(?:cuda-|gpu-)?(?:fast-math|unsafe-math-optimizations|finite-math-only|approx-func"
        r"|flush-denormals-to-zero)|-cl-fast-relaxed-math|-Ofast\b|/fp:fast|-ftz[= ]true|-prec-(?:div|sqrt)[= ]false"
        rf"|fast_?[mM]ath(?:Enabled)?{_ON}",
        "turns on fast math",
    ),
    _Sign(
        "approximate-intrinsic",
        tuple(b"__exp __log __sin __cos __tan __pow __fdiv approx fast_ native_ amdgcn".split()),
        r"\b__(?:exp|exp10|log|log2|log10|sin|cos|sincos|tan|tanh|pow|fdivide)f\b|\b(?:ex2|lg2|tanh|rcp|r?sqrt|div|sin|cos)"
        r"\.approx|\b(?:fast|native)_(?:exp|exp2|exp10|log|log2|sin|cos|tan|tanh|pow|divide)f?(?=\s*\()"
        rf"|\b__builtin_amdgcn_(?:rcp|rsq|exp2|log|sin|cos)f\b|\bapprox{_ON}",
        "uses an approximate intrinsic",
    ),
    _Sign(
        "tf32",
        (b"tf32", b"TF32", b"tfloat32", b"matmul_precision"),
        rf"""allow_tf32{_ON}|setAllowTF32\w*\(true|precision\w*["'\]]*\s*[=:]\s*["']tf32["']|CUBLAS_TF32_TENSOR_OP_MATH"""
        r"""|CUBLAS_COMPUTE_32F_FAST_TF32|set_float32_matmul_precision\(\s*["'](?:high|medium)["']|precision::tf32"""
        r"|\btfloat32_t\b|__float_to_tf32",
        "lets TF32 stand in for FP32",
    ),
    _Sign(
        "narrower-accumulator",
        (b"CUBLAS_COMPUTE", b"_reduction", b"_accum"),
        rf"CUBLAS_COMPUTE_(?:16F|32F_FAST_16B?F)\b|(?:reduced_precision_reduction|fp16_accumulation|fast_accum){_ON}",
        "accumulates in a narrower type",
    ),
)
_SIGN_OF = {sign.kind: sign for sign in _SIGNS}
# Triton multiplies in TF32 unless it is told not to.
_FULL_PRECISION = lazy(rb"""allow_tf32\s*=\s*False|input_precision\s*=\s*["'](?:ieee|tf32x3)["']""")
_OPERATION = rb"(?:exp|ex2|log|lg2|sin|cos|tanh?|pow|sqrt|erf|rcp|div|dot)"
_PRECISE_CALL = lazy(rb"\b%b(?:2|10)?f?\((?!.*(?:fast|approx))" % _OPERATION)
_ACCUMULATOR = lazy(rb"(?<![a-z])(?:acc|accum|accumulator|sum|total)s?(?![a-z])|Acc(?:um|umulator)?(?![a-z])|Sum\b")
_ACCUMULATOR_OPTION = lazy(rb"^.*(?:dot\(.*\bout_dtype|\bacc(?:um)?_dtype) ?= ?([\w.]+).*")
_TYPES = {
    64: b"double float64 Float64 f64",
    32: b"float float32 Float32 f32 fp32 kFloat kFloat32",
    16: b"half __half half_t float16 Float16 _Float16 f16 fp16 kHalf bfloat16 BFloat16 __nv_bfloat16 nv_bfloat16 "
    b"bfloat16_t bf16 hip_bfloat16 __hip_bfloat16 kBFloat16",
}
_WIDTHS = {name: width for width, names in _TYPES.items() for name in names.split()}
_WIDTH_HINT = lazy(rb"loat|alf|double|f(?:p?16|p?32|64)")


class _Hit(NamedTuple):
    sign: _Sign
    spelling: str
    line: int


def _code(version: Version, content: bytes) -> bytes:
    """Without comments, on the same lines."""
    text = normalised(content)
    if language_of(version.path) == "c":
        return preprocess(text).uncommented
    return _HASH_COMMENT.sub(lambda match: match[1] or b"\n" * match[0].count(b"\n"), text)


def _new_lines(before: bytes, after: bytes) -> dict[int, bytes]:
    known = {line.strip() for line in before.split(b"\n")}
    return {number: line for number, line in enumerate(after.split(b"\n"), 1) if line.strip() not in known}


def _hinted(lines: Iterable[bytes]) -> list[_Sign]:
    text = b"\n".join(lines)
    return [sign for sign in _SIGNS if any(hint in text for hint in sign.hints)]


def _added_signs(before: bytes, after: bytes) -> Iterator[_Hit]:
    fresh = _new_lines(before, after)
    for sign in _hinted(fresh.values()):
        pattern = re.compile(sign.pattern.encode())
        gained = Counter(b"".join(found.split()) for found in pattern.findall(after))
        gained -= Counter(b"".join(found.split()) for found in pattern.findall(before))
        for number, line in fresh.items() if gained else ():
            spellings = [found for found in pattern.findall(line) if b"".join(found.split()) in gained]
            yield from (_Hit(sign, found.decode(), number) for found in spellings[:1])
    if len(_FULL_PRECISION.findall(after)) < len(_FULL_PRECISION.findall(before)):
        dots = (number for number, line in fresh.items() if b".dot(" in line and b"precision" not in line)
        if after.count(b".dot(") >= before.count(b".dot("):
            yield from (_Hit(_SIGN_OF["tf32"], "dot", number) for number in dots)


def _accumulators(lines: dict[int, bytes]) -> Iterator[tuple[bytes, int, bytes, int]]:
    """For each line that gives an accumulator a type: the accumulator, the type's width, the type and the line."""
    for number, line in lines.items():
        for text in re.split(rb"; |\) \{", line) if len(line) < 500 and _WIDTH_HINT.search(line) else ():
            text = _ACCUMULATOR_OPTION.sub(rb"accumulator = \1", text)
            target, names = text.partition(b"=")[0], re.findall(rb"\w+", text)
            types = [name for name in names if name in _WIDTHS]
            if types and _ACCUMULATOR.search(target) and b"(" not in target:
                widest = max(types, key=_WIDTHS.__getitem__)
                yield next(filter(_ACCUMULATOR.search, names)), _WIDTHS[widest], widest, number


def _narrowed(removed: dict[int, bytes], added: dict[int, bytes]) -> Iterator[_Hit]:
    old: dict[bytes, int] = {}
    for name, width, _, _ in _accumulators(removed):
        old[name] = min(width, old.get(name, width))
    for name, width, spelling, number in _accumulators(added if old else {}):
        if width < old.get(name, 0):
            yield _Hit(_SIGN_OF["narrower-accumulator"], spelling.decode(), number)


def findings(analysis: Analysis) -> Iterator[Finding]:
    sources = analysis.sources
    for file in sources.files:
        if file.new and file.new in sources.contents and not vocabulary.is_test_file(file.path):
            with sources.analysing(file.path):
                sources.budget.check()
                before = sources.contents.get(file.old, b"") if file.old else b""
                yield from _findings_in(file.new, before, analysis)


def _findings_in(version: Version, before: bytes, analysis: Analysis) -> Iterator[Finding]:
    sources = analysis.sources
    after = sources.contents[version]
    if not _may_have_hits(before, after):
        return  # taking comments out is slow, and few files need it
    before, after = _code(version, before), _code(version, after)
    lines = after.split(b"\n")
    hits = [*_added_signs(before, after), *_narrowed(_new_lines(after, before), _new_lines(before, after))]
    hits = [hit for hit in hits if lines[hit.line - 1].strip() not in sources.moved_lines]
    created = [f for f in analysis.edited_in.get(version.path, ()) if hits and f in analysis.created]
    statements = (statement for f in created for statement in (*f.marks, *f.statements))
    new_code = {line for s in statements for line in range(s.line, s.line + s.text.count("\n") + 1)}
    for sign in dict.fromkeys(hit.sign for hit in hits):
        own = [hit for hit in hits if hit.sign == sign]
        yield _finding(version.path, own, lines, any(_lowers(hit, before, after, new_code) for hit in own))


def _lowers(hit: _Hit, before: bytes, after: bytes, new_code: Container[int]) -> bool:
    """Whether code that was there computes less precisely. New code lowers nothing, unless old code now calls it."""
    line = after.split(b"\n")[hit.line - 1]
    if not re.search(rb"%b\w*[(.]" % _OPERATION, line):  # a flag or a type, which bears on all that is around it
        return bool(before) and hit.line not in new_code
    own, *removed = (frozenset(words(t.decode(errors="replace"))) for t in (line, *_new_lines(after, before).values()))
    is_in_place = hit.line not in new_code and any(likeness(own, old) >= 0.5 for old in removed)
    return is_in_place or len(_PRECISE_CALL.findall(after)) < len(_PRECISE_CALL.findall(before))


def _may_have_hits(before: bytes, after: bytes) -> bool:
    old, new = (set(map(bytes.strip, text.split(b"\n"))) for text in (before, after))
    removed, added = (dict(enumerate(lines)) for lines in (old - new, new - old))
    may_gain_tf32 = any(b".dot(" in line for line in added.values()) and _FULL_PRECISION.search(before)
    return bool(_hinted(added.values()) or may_gain_tf32 or any(_narrowed(removed, added)))


def _finding(path: str, hits: list[_Hit], lines: list[bytes], lowers: bool) -> Finding:
    first, *others = hits
    return Finding(
        stable_id("N", first.sign.kind, path),
        "numerics",
        first.sign.kind,
        "warning" if lowers else "note",
        f"This change {first.sign.does} (`{first.spelling}`)"
        + (", which lowers precision. Results may move." if lowers else " in new code."),
        "Say in the description why the accuracy still holds. Where a benchmark is set up, its accuracy run is due.",
        path,
        first.line,
        side="head",
        also=tuple(Location(path, hit.line) for hit in others),
        evidence=tuple(f"+ {lines[hit.line - 1].decode(errors='replace').strip()[:200]}" for hit in hits[:3]),
    )
