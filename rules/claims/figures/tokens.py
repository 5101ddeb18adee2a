"""Text as tokens: words, marks, and numbers with their units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from rules.patterns import lazy

Dimension = Literal["time", "rate", "times", "percent", "bare", "other"]


class FigureUnit(NamedTuple):
    dimension: Dimension
    scale: float = 1
    of: str = ""
    """What a rate counts: `flop`, `byte` or `item`."""


BARE = FigureUnit("bare")
SECONDS = FigureUnit("time")
RATE = FigureUnit("rate", of="item")
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
_SECONDS = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "mic": 1e-6, "m": 1e-3, "mil": 1e-3, "nan": 1e-9, "": 1}
_CASE_VARIANTS = str.maketrans("\u039c\u03bcİı", "µµii")
"""`re.I` takes Greek mu for the micro sign, and Turkish i for i. `str.lower` does not."""
_UNIT = (
    r"(?P<time>(?P<fraction>n|u|µ|m|mic(?=ro)|mil(?=li)|nan(?=o)|)(?:ro|li|o)??s(?:ec(?:ond)?s?)?"
    r"(?:/(?:it|iter|iteration|step|call|tok|token|op|launch|run|layer|batch|img|image))?)"
    r"|(?P<flop>(?P<flop_prefix>[mgtp])(?:fl?ops?|ops|(?<=[tp])f|(?<=g)f)(?:/s(?:ec)?)?)"
    r"|(?P<byte>(?P<byte_prefix>[kmgt])i?b(?:/s(?:ec)?|ps))"
    r"|(?P<item>(?P<item_prefix>[km]?) ?(?:(?:t|tok|toks|tokens?|it|iters?|steps?|samples|req|requests|img|images"
    r"|elem|elements|ops|rows|seq)(?:/| per )s(?:ec(?:ond)?)?|qps|tps|fps|wps))"
    r"|(?P<other>[kmgt]i?b|bytes?|bits?|[mg]hz|min(?:ute)?s?|h(?:ou)?rs?|ulps?|pp)"
)
_UNIT_WORD = lazy(rf"(?<![a-zµ/'])(?:{_UNIT})(?![a-z/\d])", re.I)
_ANY_UNIT = re.sub(r"\?P<\w+>", "?:", _UNIT)
_NUMBER = (
    r"(?:\d{1,3}(?:,\d{3}){1,4}(?![\d,]\d*+[x×])|\d{1,12}+|(?=\.\d))(?>(?:\.\d{1,20}+|,\d\d?(?= ?[x×%]))?)"
    r"(?>(?:e[-+]?\d\d?)?)"
)
_TOKEN = lazy(
    r"(?P<arrow>-{1,3}>|={1,2}>|[→⇒⟶➜➔➡]\ufe0f?)"
    r"|(?P<shape>\d++k?(?>(?:(?:[x×*]| [x×] )\d++k?(?![.,]\d))+)(?![\w%])|\d++k?(?:\^\d|[²³]))"
    rf"|(?:(?<![\w%)×.+])(?P<sign>[-+–]))?(?P<rough>[~≈] ?)?(?<![\w#.])(?<!\+\+)(?P<number>{_NUMBER})"
    r"(?:(?P<thousands>(?-i:[kKM]))(?![\w/]))?(?: ?(?P<unit>%|[x×](?![\w×])|percent\b|-?fold\b|times\b"
    rf"|(?:{_ANY_UNIT})\b(?!=|/s=))"
    r"|(?P<tera>(?-i:T))\b|(?![\w]|\.\d))"
    r"|(?<![\w)])[x×](?P<factor>\d{1,3}(?= (?:faster|speed))"  # x2 faster
    r"|(?:(?<![\w)] [x×])|(?<=[a-z] [x×]))\d{1,3}\.\d{1,4}\b)"  # x1.5, but not 2 x1.5
    rf"|(?P<word>(?=\w{{1,8}}(?:/| per )s)(?:{_ANY_UNIT})\b|#?\w++(?>(?:[-.']\w++)*))"
    r"|(?P<mark>\.\.++|--|\S)",
    re.I,
)
_IN_WORDS = {
    r"\btwice as (?:fast|quick)": "2x faster",
    r"\btwice as slow": "2x slower",
    r"\b(?:doubl(?:es|ed|ing)|twice) (?:the )?(?=(?:\w++ )?(?:throughput|speed|performance|bandwidth)\b)": "2x higher ",
    r"\b(?:halv(?:es|ed|ing)|half the) (?:the )?(?=(?:\w++ )?(?:latency|time|runtime|memory)\b)": "2x lower ",
    r"(?<=time |ency |mory )(?:in|by) half\b": "by 50%",
    r"(?<=time |ency |mory )by a third\b": "by 33%",
    r"\b(?:doubl(?:es|ed|ing)|twice) (?:the |as much )?(?=(?:\w++ )?memory\b)": "2x more ",
    r"\b(?:an |one )?order of magnitude (?=faster|speedup)": "~10x ",
    **{
        rf"\b{name} times (?=faster|slower|as fast)": f"{n}x "
        for n, name in enumerate(["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 2)
    },
}
_HAS_WORDED_FIGURE = lazy(r"twice|doubl|halv|half|third|magnitude|[a-z] times", re.I)
_DIGIT = lazy(r"\d")
_LONGEST_LIST = 8
_MOST_TRILLIONS = 40
"""`15T` counts tokens or parameters; `600T` is TFLOPS."""
_RANGE_MARKS = {"-", "–", "—", "~", "..", "...", "to"}


@dataclass(slots=True)
class Term:
    text: str
    """In lower case."""
    start: int
    end: int
    unit: FigureUnit | None = None
    """Set on numbers alone."""
    value: float = 0
    """Without its sign, in the unit as written. Of a range, the first end."""
    last: float | None = None
    """A range's other end."""
    sign: int = 0
    step: float = 0
    """Half of the last digit written: how far rounding may have moved the value."""
    rough: bool = False
    others: tuple["Term", ...] = ()
    """The rest of a list such as `1.1/1.3/1.2x`."""

    @property
    def dimension(self) -> Dimension | None:
        return self.unit.dimension if self.unit else None

    @property
    def is_ratio(self) -> bool:
        return self.dimension in ("times", "percent")

    @property
    def is_word(self) -> bool:
        return self.unit is None and self.text[0].isalpha()


def text_at(words: Sequence[Term], at: int) -> str:
    return words[at].text if 0 <= at < len(words) else ""


def texts(words: Sequence[Term], start: int, stop: int) -> list[str]:
    """As a slice, but one that does not wrap around."""
    return [word.text for word in words[max(start, 0) : max(stop, 0)]]


@lru_cache(maxsize=1024)
def unit_named(name: str) -> FigureUnit:
    name = name.translate(_CASE_VARIANTS).lower()
    if name in ("%", "percent"):
        return FigureUnit("percent")
    if not (found := _UNIT_WORD.fullmatch(name)):
        return FigureUnit("times")
    if found["time"]:
        return FigureUnit("time", _SECONDS[found["fraction"]])
    for counted in ("flop", "byte", "item"):
        if found[counted]:
            return FigureUnit("rate", _PREFIXES[found[f"{counted}_prefix"]], counted)
    return FigureUnit("other")


@lru_cache(maxsize=1024)
def unit_in(text: str) -> FigureUnit | None:
    """The time or rate unit that a heading or a caption names, as in `Latency (ms)` and `median_us`."""
    for found in _UNIT_WORD.finditer(text):
        is_letter = found[0].lower() == "s" and text[found.start() - 1 : found.end() + 1] not in ("(s)", "[s]")
        if not (found["other"] or is_letter or found[0].lower() in ("second", "os", "ros", "lis")):
            is_per_time = found["time"] and text[: found.start()].lower().endswith(("per_", "per "))
            return RATE if is_per_time else unit_named(found[0])
    return None


def with_digits(text: str) -> str:
    """`2x faster` for "twice as fast"."""
    if _HAS_WORDED_FIGURE.search(text):
        for pattern, digits in _IN_WORDS.items():
            text = re.sub(pattern, digits, text, flags=re.I)
    return text


def without_units(text: str) -> str:
    return re.sub(r"[(\[] *+[)\]]", "", _UNIT_WORD.sub(lambda unit: unit[0] if unit["other"] else "", text))


@lru_cache(maxsize=4096)
def tokens(text: str) -> tuple[Term, ...]:
    found: list[Term] = []
    for match in _TOKEN.finditer(text):
        if match["number"] or match["factor"]:
            found.append(_number(match))
            _drop_spread(found)
            _join_range(found)
            _join_list(found)
        else:
            found.append(Term("->" if match["arrow"] else match[0].lower(), *match.span()))
    return tuple(found)


def tokens_if_figures(text: str) -> tuple[Term, ...]:
    """Most sentences have no digit, and need not be split."""
    return tokens(text) if _DIGIT.search(text) else ()


def _number(match: re.Match[str]) -> Term:
    written = match["number"] or match["factor"]
    digits = re.sub(r",(?=\d{3})", "", written).replace(",", ".")
    mantissa, _, exponent = digits.lower().partition("e")
    step = 0.5 * 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]))
    unit = unit_named(match["unit"]) if match["unit"] else BARE if match["number"] else FigureUnit("times")
    unit = RATE if match["tera"] and float(digits) > _MOST_TRILLIONS else unit
    scale = _PREFIXES[(match["thousands"] or "").lower()]
    sign = 0 if not match["sign"] else 1 if match["sign"] == "+" else -1
    value = float(digits) * scale
    return Term(match[0].lower(), *match.span(), unit, value, None, sign, step * scale, bool(match["rough"]))


def _drop_spread(found: list[Term]) -> None:
    """Makes `12.5 ms` of `12.5 ± 0.1 ms`."""
    if len(found) > 2 and found[-2].text == "±" and found[-3].unit:
        value, _, spread = found[-3:]
        if value.unit == BARE and spread.dimension != "percent":
            value.unit = spread.unit
        value.end = spread.end
        del found[-2:]


def _join_list(found: list[Term]) -> None:
    """Makes one token of `30/25/20 us`, but not of the fraction `35/35`."""
    while len(found) > 2 and found[-2].text == "/" and found[-3].unit in (BARE, found[-1].unit):
        head, tail = found[-3], found[-1]
        is_count = "." not in head.text and head.unit == BARE
        if head.last or tail.last or (is_count and (tail.unit == BARE or "." in tail.text)):
            return
        if len(head.others) + len(tail.others) >= _LONGEST_LIST:
            return
        head.unit, head.end, head.others = tail.unit, tail.end, (*head.others, tail, *tail.others)
        del found[-2:]


def _join_range(found: list[Term]) -> None:
    """Makes one token of `1.2-1.5x`, `5x~12x` or `20% to 80%`, but not of `from 1.2x to 1.5x`."""
    high = found[-1]
    marked = len(found) > 2 and found[-2].text in _RANGE_MARKS
    between = len(found) > 3 and found[-2].text == "and" and found[-4].text == "between"
    touching = len(found) > 1 and high.rough and (found[-2].end == high.start or high.text.startswith("~ "))
    at = len(found) - (3 if marked or between else 2)
    if not (marked or between or touching) or high.dimension == "bare":
        return
    low = found[at]
    if low.unit not in (BARE, high.unit) or low.last is not None or low.others:
        return
    before = texts(found, at - 3, at)
    if before[-1:] == ["="] and low.unit == BARE and "." not in low.text:
        return
    is_change = high.dimension in ("time", "rate") or ("from" in before and not any("rang" in word for word in before))
    if found[-2].text == "to" and is_change:
        return
    low.unit, low.end, low.rough = high.unit, high.end, low.rough or high.rough
    low.last = -high.value if low.sign * high.sign < 0 else high.value
    del found[at + 1 :]
