"""Rates that the named GPU cannot reach."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from rules.claims import scope
from rules.claims.attribution import GpuAttribution
from rules.claims.comparisons.columns import columns
from rules.claims.figures.gpus import is_product, key, model
from rules.claims.figures.tokens import FigureUnit, Term, tokens
from rules.claims.reading import Excerpt, FoundClaim
from rules.claims.settings import ClaimSettings, Peak
from rules.description.assertions import is_asserted
from rules.description.passages import Passage, Sentence
from rules.finding import Finding, stable_id
from rules.patterns import lazy

# docs/claims.md gives the sources. A bare name stands for the GPU's SXM form.
PEAKS = {
    "V100": Peak(125),
    "T4": Peak(65, 130, 260),
    "A100": Peak(312, 624, None, 2000),
    "A10G": Peak(125, 250, 500),
    "L4": Peak(121, 242, 484),
    "L40S": Peak(362, 733, None, 860),
    "RTX 3090": Peak(142, 284, 568),
    "RTX 4090": Peak(330, 661, 1321),
    "H100": Peak(989, 1979, None, 3350),
    "H100 PCIe": Peak(756, 1513, None, 2000),
    "H100 NVL": Peak(989, 1979, None, 3900),
    "H200": Peak(989, 1979, None, 4800),
    "B200": Peak(2250, 4500, 9000, 8000),
    "GB200": Peak(2500, 5000, 10000, 8000),
    "MI250X": Peak(383, 383, None, 3280),
    "MI300X": Peak(1307, 2615, None, 5300),
    "MI325X": Peak(1307, 2615, None, 6000),
}
_NAMES_A_RATE = lazy(r"[mgtp](?:f|op|i?b)", re.I)
_MOST_RATES = 2000
_NOT_PHYSICAL = lazy(r"\b(?:effective|equivalent|aggregate|combined|cluster|datasheet|spec|theoretical)\b", re.I)
_FROM_A_CACHE = lazy(r"(?<!cold-)(?<!cold )\b(?:l[12]|cache[ds]?|smem|shared memory|lds|warm|hot)\b", re.I)
_GPU_COUNT = lazy(r"\b(\d{1,4}) ?(?:[x×] ?(?=[a-z])|[- ]?gpus?\b|(?=[a-z]{1,2}\d00))|\b(?:tp|ep|dp)=?(\d{1,3})\b", re.I)


class _Rate(NamedTuple):
    figure: Term
    unit: FigureUnit
    excerpt: Excerpt
    """Its text is the sentence, and empty for a table's cell."""


def above_peak(
    passages: Sequence[Passage], readings: Sequence[FoundClaim], settings: ClaimSettings
) -> Iterator[Finding]:
    rates = list(islice((rate for passage in passages for rate in _rates(passage)), _MOST_RATES))
    if not rates:
        return
    attribution = GpuAttribution(passages, readings)
    peaks = {key(name): peak for name, peak in (PEAKS | settings.peaks).items()}
    for figure, unit, excerpt in rates:
        context, dtype, is_flops = excerpt.context, excerpt.nearest(scope.dtype_in), unit.of == "flop"
        gpus = filter(is_product, excerpt.gpus() or attribution.nearest(context.paragraph))
        limits = {gpu: _limit(peaks.get(key(gpu)) or peaks.get(model(gpu), Peak()), is_flops, dtype) for gpu in gpus}
        if not limits or not all(limits.values()):
            continue
        gpu = max(limits, key=limits.__getitem__)
        rate = max(figure.value, figure.last or 0, *(other.value for other in figure.others)) * unit.scale
        allowed = limits[gpu] * settings.headroom
        if rate <= allowed or rate <= allowed * _allowance(" ".join((*excerpt.near, context.caption)), is_flops):
            continue
        if not excerpt.text or is_asserted(excerpt.text, figure.start, figure.end, context.lead):
            yield _finding(is_flops, rate, gpu, limits[gpu], dtype)


def _rates(passage: Passage) -> Iterator[_Rate]:
    if isinstance(passage, Sentence):
        if _NAMES_A_RATE.search(passage.text):
            yield from _rates_among(tokens(passage.text), Excerpt.of(passage))
    elif _NAMES_A_RATE.search(" ".join(chain([passage.context.caption], passage.header, *passage.rows))):
        found = columns(passage)
        for row in range(len(passage.rows)):
            label = " ".join(column.cells[row] for column in found if column.holds == "label")
            for column in found:
                figures = (column.figures[row], *tokens(column.cells[row])[1:])
                yield from _rates_among(figures, Excerpt("", (label, column.heading), passage.context))


def _rates_among(figures: Sequence[Term | None], excerpt: Excerpt) -> list[_Rate]:
    return [_Rate(f, f.unit, excerpt) for f in figures if f and f.unit and f.unit.of in ("flop", "byte")]


def _limit(peak: Peak, is_flops: bool, dtype: str | None) -> float:
    """0 where it is not known. Without a dtype, or with several, the narrowest counts."""
    if not is_flops:
        return (peak.gb_per_s or 0) * 1e9
    by_bits = {16: peak.tflops_16, 8: peak.tflops_8, 4: peak.tflops_4}
    if dtype is None:
        return max(tflops or 0 for tflops in by_bits.values()) * 1e12
    bits = 4 if re.search(r"(?i)(?:fp|int|a)4\b", dtype) else 8 if re.search(r"(?i)8|e\dm|fp6\b|q\d", dtype) else 16
    return (by_bits[bits] or 0) * 1e12


def _allowance(words: str, is_flops: bool) -> float:
    """How many peaks the words account for: several GPUs, sparsity, or a rate that is not the hardware's."""
    if _NOT_PHYSICAL.search(words) or (not is_flops and _FROM_A_CACHE.search(words)):
        return float("inf")
    count = max((int(found[1] or found[2]) for found in _GPU_COUNT.finditer(words)), default=1)
    return count * (2 if re.search(r"(?i)spars|\b2:4\b", words) else 1)


def _finding(is_flops: bool, rate: float, gpu: str, limit: float, dtype: str | None) -> Finding:
    scale, unit = (1e12, "TFLOP/s") if is_flops else (1e9, "GB/s")
    what = (f"{dtype} peak" if dtype else "peak in any precision") if is_flops else "memory bandwidth"
    causes = "the count of operations" if is_flops else "the count of bytes, whether the data stayed in a cache"
    return Finding(
        stable_id("C", "above-peak", key(gpu), rate),
        "claims",
        "above-peak",
        "warning",
        f"The description reports {rate / scale:,.0f} {unit} on {gpu}, whose {what} is {limit / scale:,.0f} {unit}.",
        f"Check {causes}, and that the timer waits for the kernel to finish; then correct the figure.",
    )
