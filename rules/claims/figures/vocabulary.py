"""What the words around a number say about it."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache

from rules.claims.figures.tokens import FigureUnit, Term, text_at, texts, tokens, unit_in
from rules.description.assertions import is_tooling
from rules.description.passages import Context
from rules.patterns import lazy


class Sense(Enum):
    FASTER = auto()
    SLOWER = auto()
    BETTER = auto()
    WORSE = auto()
    UP = auto()
    DOWN = auto()
    TIME = auto()
    RATE = auto()
    SPEED = auto()
    """Speed, with no word on whether it is given as a time or a rate."""
    OTHER = auto()
    """Something that is counted or measured, but is not speed."""


DIRECTIONS = {Sense.FASTER, Sense.SLOWER, Sense.BETTER, Sense.WORSE, Sense.UP, Sense.DOWN}
FASTER_OR_SLOWER = {Sense.FASTER, Sense.SLOWER}
SPEED_TOPICS = {Sense.TIME, Sense.RATE, Sense.SPEED}
TOPICS = {*SPEED_TOPICS, Sense.OTHER}

_WORDS = {
    Sense.FASTER: "faster quicker speedup speed-up speeds sped speeding accelerate accelerated acceleration outperform"
    " spdup fast",
    Sense.SLOWER: "slower slowdown slow-down slows slowed slow",
    Sense.BETTER: "improve improved improving improvement improv gain gained win better boost boosted uplift lift beat"
    " optimize optimized optimise optimised recover recovering recovered benefit ahead beating worth nets",
    Sense.WORSE: "regression regress regresses regressed worse penalty degradation degrade degraded lose loses behind"
    " cost trail",
    Sense.UP: "higher more increase increased increasing raise raised rise rose grew up ↑",
    Sense.DOWN: "lower lowered less fewer reduce reduced reducing reduction decrease decreased drop dropped cut cutting"
    " save saved saving shave shaved shorter down fell fall ↓",
    Sense.TIME: "time timing latency latencies runtime duration overhead elapsed wall-clock walltime wall ttft tpot itl"
    " cycles ms us µs ns longer",
    Sense.RATE: "throughput tput bandwidth bw flops tflops tflop gflops gflop tf tops qps tps fps mfu tok",
    Sense.SPEED: "speed perf performance benchmark benchmarked benched bench microbenchmark microbench geomean geo-mean"
    " gmean e2e end-to-end",
    Sense.OTHER: "memory mem vram smem lds footprint byte traffic register regs vgpr sgpr spill occupancy utilization"
    " utilisation instruction instr size count coverage error err accuracy diff tolerance threshold atol rtol"
    " perplexity ppl loss config candidate line loc test launches stall conflict sparsity capacity noise variance"
    " spread margin headroom probability storage allocation compression timeout limit budget power energy miss hit"
    " sol roofline precision mismatch mismatched score element failure jitter cv stddev std deviation drift"
    " copies rss ram wheel workspace padding waste share fraction mb gb kb mib gib kib ulp transaction sector work"
    " interval heartbeat period sleep delay rep warmup recall acceptance regret scored"
    " gsm8k mmlu gpqa differ differed disagree disagreed",
}
_SENSES = {word: sense for sense, words in _WORDS.items() for word in words.split()}

_EVERYDAY = {"config", "candidate", "test", "line", "element", "size", "limit", "budget", "threshold", "padding"}
"""These turn up in any sentence about a kernel."""
_SIZED_IN_BYTES = {"binary", "code", "file", "wheel", "cache", "buffer", "library", "the"}
"""After any other word, "size" is a shape's."""
RESULTS_IN = {"gives", "giving", "yields", "yielding", "brings", "buys", "shows", "delivers", "achieves", "worth"}
"""What stands before such a verb is the cause, and not what was measured."""

ABOUT_SPEED = lazy(
    r"\b(?:perf|faster|speed|throughput|latenc|bench|optimi[sz]|g(?:eo)?mean|tok/s|t/s|[tg]flop|slower|a/b\b|tg\d)"
    r"|\d ?(?:[uµ]s|tf|[gt]b/s)\b",
    re.I,
)
LOWER_IS_BETTER = lazy(
    r"\b(?:lower|smaller|less) is (?:better|faster)|\b(?:time|latency) ratios?\b"
    r"|(?:<|below) ?1(?:\.0)?x? (?:is|means|=) (?:faster|better|a win)"
    r"|\b0\.\d++ ?[x×](?: (?:vs\.?|of) [\w.-]++)? \((?:a |i\.e\. )?(?:wins?|faster|better)\)",
    re.I,
)
_USES_LESS = lazy(r"fewer|reduc|sav|cut")
_COUNTED = lazy(r"\b(?:predicted|estimated|modell?ed|simulated)[- _](?:time|latency|cycles|[nuµm]s|cost)\b", re.I)


def counted_metric(text: str) -> str | None:
    """A figure that is worked out and not timed."""
    found = _COUNTED.search(text)
    return found[0] if found else None


@lru_cache(maxsize=8192)
def sense(word: str) -> Sense | None:
    """Of a compound such as `kernel-time` or `max_abs_diff`, the sense of its last part."""
    for form in (word, word.removesuffix("s"), re.split(r"[-_]", word)[-1]):
        if form in _SENSES:
            return _SENSES[form]
    return Sense.OTHER if _SENSES.get(word.partition("-")[0]) is Sense.OTHER and not word.endswith("bound") else None


def topic_of_unit(unit: FigureUnit) -> Sense | None:
    return {"time": Sense.TIME, "rate": Sense.RATE, "other": Sense.OTHER}.get(unit.dimension)


def sense_at(words: Sequence[Term], at: int) -> Sense | None:
    """A word's sense among its neighbours: "speed up" is a gain, "memory bandwidth" a rate, "fast path" nothing."""
    word = words[at]
    if word.unit:
        return topic_of_unit(word.unit)
    found = sense(word.text)
    if found is None:
        return Sense.RATE if "/s" in word.text or " per s" in word.text else None
    previous, following = text_at(words, at - 1), text_at(words, at + 1)
    if word.text in ("bandwidth", "flops") and any(map(_USES_LESS.match, texts(words, at - 3, at))):
        return Sense.OTHER
    if word.text == "ns" and following == "=":
        return None  # a number of stages
    if word.text == "speed" and following == "up":
        return Sense.FASTER
    if word.text == "up":
        return Sense.UP if previous in ("is", "are", "goes", "went", "go") and following != "to" else None
    if word.text in ("fast", "slow") and following not in ("as", "down") and words[at - 1].text != "as":
        return None
    if found is Sense.OTHER and sense(following) in (Sense.RATE, Sense.FASTER):
        return None
    return None if word.text in ("size", "sizes") and previous not in _SIZED_IN_BYTES else found


def senses(words: Sequence[Term], start: int, stop: int) -> set[Sense]:
    """Of the words in that range, which may reach beyond the text."""
    return {found for at in range(max(start, 0), min(stop, len(words))) if (found := sense_at(words, at))}


def topic_before(words: Sequence[Term], at: int, reach: int = 16, skip: Sense | None = None) -> Sense | None:
    """The nearest thing that is named ahead of a figure, in its own clause."""
    for index in range(at - 1, max(at - reach, 0) - 1, -1):
        if words[index].text == ";" or words[index].text in RESULTS_IN:
            break
        found = sense_at(words, index)
        if found in TOPICS and found is not skip and not (found is Sense.OTHER and _is_incidental(words, index, at)):
            return found
    return None


def _is_incidental(words: Sequence[Term], index: int, figure: int) -> bool:
    """Whether a word for some other quantity says where or how, and not what the figure is of."""
    between = texts(words, index + 1, figure)
    if {"at", "across"}.intersection(texts(words, index - 3, index)) or between.count(")") > between.count("("):
        return True
    if any(word.unit for word in words[index + 1 : figure]):  # it has its own figure: "spills 14 -> 8, +6%"
        return between[-1] == "," and words[figure].sign > 0 and not any(w.sign for w in words[index:figure])
    return len(between) > 4 and words[index].text.removesuffix("s") in _EVERYDAY


def names_another_metric(text: str) -> bool:
    words = tokens(text)
    return any(
        sense_at(words, at) is Sense.OTHER and word.text.removesuffix("s") not in _EVERYDAY
        for at, word in enumerate(words)
    )


@lru_cache(maxsize=1024)
def topic_of(text: str) -> Sense | None:
    """What a heading or a caption is about. Speed wins where it names several things."""
    if is_tooling(text):
        return Sense.OTHER
    if unit := unit_in(text):
        return topic_of_unit(unit)
    words = tokens(text)
    named = senses(words, 0, len(words))
    if named & FASTER_OR_SLOWER:
        return Sense.SPEED
    # A long caption that mentions "configs" in passing is not about them.
    if len(words) > 10 and Sense.OTHER not in senses(words, 0, 4):
        named.discard(Sense.OTHER)
    return next((topic for topic in (Sense.TIME, Sense.RATE, Sense.SPEED, Sense.OTHER) if topic in named), None)


def topic_under(context: Context) -> Sense | None:
    return topic_of(context.lead) or topic_of(context.heading)
