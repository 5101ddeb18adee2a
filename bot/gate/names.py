"""Which of a benchmark's rows a sentence or a title names: by kernel, by type and by pass."""

import re
from collections.abc import Sequence
from functools import lru_cache

from bot.gate import shapes
from rules.claims.claim import Claim
from rules.claims.scope import pass_in
from runners.measurement import Row

GENERAL = frozenset(("kernel", "triton", "function", "forward", "backward", "fwd", "bwd", "init", "impl", "op"))
# Rows that differ only in these are one kernel at several sizes.
_OF_SIZE = re.compile(r"[a-z]{1,2}\d{2,}|[a-z]{1,2}|tiny|small|medium|large|huge|short|long|ragged|size|shape|case|row")
# A row may be called `add` or `mean`, and so may a sentence's verb or its average.
_EVERYDAY = re.compile(
    r"(?<![\w`])(?:add|mean|max|min|time|test|new|old|base|all|total|and|with|for|the|run|get|set|fast|bench(?:mark)?)"
    r"(?![\w`]| (?:is|kernel|op)\b)",
    re.IGNORECASE,
)
_OPERATIONS = {
    "softmax": r"soft ?max",
    "matmul": r"mat ?mul|mul mat|[sdh]?gem[mv]",
    "attention": r"attention|attn|sdpa|f?mha",
    "norm": r"(?:layer|rms|group|batch)?norm",
    "convolution": r"conv(?:olution|\dd)?",
    "rope": r"rope|rotary",
    "activation": r"[gr]elu|silu|(?:swi|ge)glu",
    "cross entropy": r"cross entropy",
}
_FIGURE = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?) ?([x×%])(?!\w)")
_NO_CHANGE = re.compile(
    r"\b(?:un(?:changed|affected|touched)|same|not?|neutral|flat|slower|regress\w*)\b", re.IGNORECASE
)


def spaced(name: str) -> str:
    """`LigerRMSNorm` as `liger rms norm`."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z\d]+", name)).lower()


def operations_in(text: str) -> set[str]:
    words = spaced(text)
    return {name for name, spelt in _OPERATIONS.items() if re.search(rf"\b(?:{spelt})s?\b", words)}


def clause_of(claim: Claim) -> str:
    """The part of its sentence that holds its figure, less the baseline. One sentence may speak of several kernels."""
    clauses = [""]
    for piece in re.split(r"[,;] |\b(?:and|while|whereas|but)\b", claim.text.replace(claim.baseline or "\0", " ")):
        if _has_outcome(clauses[-1]) and _has_outcome(piece):
            clauses.append("")
        clauses[-1] += f" {piece}"
    own = [clause for clause in clauses if _states(clause, claim.ratio)]
    return " ".join(own or clauses)


def _has_outcome(text: str) -> bool:
    return bool(_FIGURE.search(text) or _NO_CHANGE.search(text))


def _states(clause: str, ratio: float | None) -> bool:
    if ratio is None or ratio == 1:
        return bool(_NO_CHANGE.search(clause)) == (ratio == 1)
    meant = {"%": (abs(ratio - 1) * 100, abs(1 - 1 / ratio) * 100)}
    return any(
        abs(float(number) - value) < 0.01 * value
        for number, sign in _FIGURE.findall(clause)
        for value in meant.get(sign, (ratio, 1 / ratio))
    )


def named_rows(text: str, rows: Sequence[Row]) -> list[Row]:
    """The rows of which `text` names the most; all of them if it names none."""
    text = _EVERYDAY.sub(" ", text)
    said = {name for name in {name for row in rows for name in _names(row.name)} if shapes.mentions(text, name)}
    # Of `softmax` and `log_softmax`, a text that has the longer means that one.
    whole = {name for name in said if not any(name != other and shapes.mentions(other, name) for other in said)}
    words = {word for word in {word for row in rows for word in _words(row.name)} if shapes.mentions(text, word)}
    kinds = _kinds(text)
    found = [
        frozenset((*(f"={name}" for name in _names(r.name) & whole), *_words(r.name) & words, *_kinds(r.name) & kinds))
        for r in rows
    ]
    distinct = set(found)
    fullest = {named for named in distinct if not any(named < other for other in distinct)}
    return [row for row, named in zip(rows, found, strict=True) if named in fullest]


def of_pass(text: str, rows: Sequence[Row]) -> list[Row]:
    """Less the rows of another pass than the one that `text` names."""
    if not (named := pass_in(text)):
        return list(rows)
    passes = [pass_in(shapes.spelt_out(spaced(row.name))) for row in rows]
    both = named == "forward backward"
    wanted = (named,) if named in passes else ("forward", "backward", None) if both else (None,)
    return [row for row, its in zip(rows, passes, strict=True) if its in wanted]


def by_kernel(rows: Sequence[Row]) -> list[list[Row]]:
    """Rows that differ only in their sizes go together."""
    groups: dict[frozenset[str], list[Row]] = {}
    for row in rows:
        groups.setdefault(_names(row.name), []).append(row)
    return list(groups.values())


@lru_cache(maxsize=4096)
def _names(row_name: str) -> frozenset[str]:
    """`mul mat` and `q4 0` of `MUL_MAT(type=q4_0,m=4096)`."""
    found = (spaced(name) for name in re.findall(r"(?<!\w)[A-Za-z]\w*+(?! ?=)", row_name))
    bare = (re.sub(r"(?: \d{2,}(?:x\d+)*)+$", "", name) for name in found)
    return frozenset(name for name in bare if shapes.dtypes_in(name) or not _OF_SIZE.fullmatch(name))


@lru_cache(maxsize=4096)
def _words(row_name: str) -> frozenset[str]:
    words = (word for name in _names(row_name) for word in name.split())
    return frozenset(
        word for word in words if word[0].isalpha() and word not in GENERAL and not _OF_SIZE.fullmatch(word)
    )


@lru_cache(maxsize=4096)
def _kinds(text: str) -> frozenset[str]:
    """Types and operations, however they are spelt."""
    return frozenset(f"~{kind}" for kind in shapes.dtypes_in(text) | operations_in(text))
