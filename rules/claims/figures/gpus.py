"""GPUs, by the patterns in which vendors name them, so that a GPU need not be known to be read."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from rules.claims.figures.tokens import Term, texts
from rules.patterns import lazy

_PRODUCT = (
    r"(?:rtx|gtx)[ -]?(?:pro[ -]?)?a?\d{3,4}(?:[ -]?(?:ti|super|ada|d)\b){0,2}|pro[ -]?[4-6]\d00"
    r"|rx[ -]?\d{4,5}(?: ?(?:xtx|xt|gre))?|radeon (?:ai )?(?:pro )?(?:[rwv]?\d{3,4}[ms]?|vii)|[rw][79]\d00d?"
    r"|mi-?[1-9]\d[05][xa]?|mi[256][05]|mi308x?|mi\d\dx"
    r"|(?:g[bhr]|vr|[abh])[1-9]00|b[2-6][05]00|(?-i:R[1-9]00)|[vp]100s?|gb10|a10g|a[2-6][05]00|l40s?|h20"
    r"|(?-i:A10|A30|A40|L20|L4|T4|P40)|[2-6]0[6-9]0(?: ?ti)?(?<!4060)(?<!2060)(?<!3060)"
    r"|(?:(?<=\bon )|(?<=\bon an )|(?<=nvidia ))(?-i:[A-Z]{1,2}[1-9]00)|(?<=nvidia )(?-i:[A-Z]{1,2}\d{2,4}[A-Z]?)"
    r"|dgx[ -]spark|jetson (?:agx )?(?:orin|thor|xavier|nano)|strix halo|titan (?:rtx|v|xp?)|adreno ?\w?\d{1,3}"
    r"|tpu(?:[ -]?v\d[a-z]?)?|(?<=\bon )(?-i:A[2-5]|B[5-7]0|M[1-9](?! (?:Pro|Max|Ultra)))"
    r"|(?<=intel )b[5-7]0|(?<=gpu )max 1[15][05]0|atlas \d{3}[a-z]?(?: a\d)?"
    r"|ascend ?\d{3}[a-z]?\d?|910[bc]\d?|gaudi ?\d"
    r"|arc (?:pro )?[ab]\d{2,3}|[ab][57][5-8]0|pvc|bmg|(?:apple )?m[1-9] (?:pro|max|ultra)|apple m[1-9]"
)
_FORM = r"(?:[ -](?:sxm\d?|pcie|nvl|laptop|\d\d ?gb)\b){0,2}"
_TARGET = r"sm[_ -]?(?:[6-9]\d|[12]\d\d)[af]?|gfx\d{2,3}[0-9a-f]"
_FAMILY = r"volta|turing|ampere|hopper|blackwell|rubin|[cr]dna ?\d(?:\.\d)?"
_GPU = lazy(
    rf"(?:(?<![\w.=#/])|(?<=\dx)|(?<=[a-z0]/))(?:(?P<product>(?:{_PRODUCT}){_FORM})|(?P<target>{_TARGET})"
    rf"|(?P<family>{_FAMILY}))"
    r"(?:(?![\w]|\.\w)|(?=x\d|s\b))",
    re.I,
)
_BEFORE_A_GPU = lazy(r"(?:\b(?:on|an?|the|geforce|nvidia|my)|\dx) $", re.I)
_NOT_RUN = lazy(
    r"\b(?:not|never|un|n't) ?(?>(?:yet |been )*)(?:tested|measured|benchmarked|run|verified|validated|tried)\b"
    r"|\bno (?:access|\w++ (?:available|numbers))|n't have\b",
    re.I,
)
MEASURED = lazy(
    r"\b(?:measur|bench|microbench|tested|testing|validat|verif|profil|result|perf|timing|timed|hardware|gpu\b|device:"
    r"|machine|setup|environment|ran\b|numbers)",
    re.I,
)
"""Words with which a sentence says where the work was run."""


@lru_cache(maxsize=4096)
def gpus(text: str) -> tuple[str, ...]:
    """Products and targets as written; or else families, such as Hopper."""
    named: dict[str, str] = {}
    families: dict[str, str] = {}
    for found in _GPU.finditer(text):
        if found[0].isdigit() and not _BEFORE_A_GPU.search(text[max(found.start() - 9, 0) : found.start()]):
            continue  # "on a 4090" names one, and "4090 rows" does not
        (families if found["family"] else named).setdefault(key(found[0]), found[0])
    return tuple((named or families).values())


def gpus_run_on(text: str) -> tuple[str, ...]:
    """The gpus in those clauses that do not say that a GPU was left untried."""
    if not (named := gpus(text)) or not _NOT_RUN.search(text):
        return named
    return gpus(",".join(clause for clause in re.split(r"[,;(]| but ", text) if not _NOT_RUN.search(clause)))


def side_by_side(text: str) -> list[tuple[str, ...]]:
    """Two names for one GPU, as in `MI355X (gfx950)`."""
    twos = pairwise(_GPU.finditer(text))
    return [(one[0], other[0]) for one, other in twos if text[one.end() : other.start()].strip() in ("(", "")]


def starts_with_gpu(words: Sequence[Term], at: int) -> bool:
    """Whether the multiplier before it counts GPUs, as in "2x RTX 4090"."""
    text = " ".join(texts(words, at, at + 3))
    return bool(_GPU.match(text) or re.match(r"nvidia|amd|geforce|tesla|radeon|gpus?\b|nodes?\b", text))


def is_product(gpu: str) -> bool:
    return re.fullmatch(f"{_TARGET}|{_FAMILY}", gpu, re.I) is None


def is_family(gpu: str) -> bool:
    return re.fullmatch(_FAMILY, gpu, re.I) is not None


def model(gpu: str) -> str:
    """The key without the form: `H100` of `H100 SXM5 80GB`."""
    return key(re.sub(f"{_FORM}$", "", gpu, count=1, flags=re.I))


def without_gpus(text: str) -> str:
    return _GPU.sub(lambda found: found[0] if found[0].isdigit() else "", text)


def key(gpu: str) -> str:
    """The same for every spelling of a name."""
    return re.sub(r"[\W_]", "", gpu).upper()
