"""Two times or two rates in one sentence, and which of them is the change."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rules.claims.figures import ratios
from rules.claims.figures.ratios import Ratio
from rules.claims.figures.roles import Role, role
from rules.claims.figures.tokens import BARE, RATE, SECONDS, FigureUnit, Term, text_at, texts, unit_in
from rules.claims.figures.vocabulary import DIRECTIONS, Sense, names_another_metric, senses, topic_before, topic_of
from rules.patterns import lazy

_LARGEST_BARE_RATIO = 20
"""A bare number that differs by a larger factor from a time or a rate is something else."""
_LONGEST_GAP = 14
_VERSUS = {"vs", "versus", "against", "compared", "v.s"}
_CONNECTS = {*_VERSUS, "->", "to", "was", "from", "previously", "instead", "rather"}
_WAS = lazy(r"\b(?:was|were|took|ran|used to)\b")
_PEAK = {"sol", "mfu", "peak", "roofline"}
_OLD_COMES_SECOND = lazy(r"\b(?:was|from|previously|instead of|rather than)(?: about| around| roughly|:)? ?$")
_LOSS = lazy(r"\b(?:slower|slowdown|regress(?:es|ed)|worse|behind|loses|costs?|penalty)\b", re.I)
_ORDER = lazy(r"([\w-]++(?: [\w-]++)?) ?(?:vs\.?|versus) ?((?:the )?[\w-]++)", re.I)
_AFTER_A_BARE_FIGURE = {"on", "at", "for", "in", "with", "vs", "and", "to", "from", "before", "after", "versus", "was"}


class FigurePair(NamedTuple):
    ratio: Ratio
    first: int
    last: int
    """The indices of its tokens."""
    unit: FigureUnit
    old_label: str = ""
    new_label: str = ""
    others: tuple[Ratio | None, ...] = ()
    """Of two lists, such as `30/40 -> 20/25 us`, the ratios after the first."""


def pairs(text: str, words: Sequence[Term], unit: FigureUnit | None, lead: str) -> list[FigurePair]:
    """`unit` is the one that the surroundings give to bare numbers."""
    found: list[FigurePair] = []
    for first, second in _neighbours(words):
        if found and first <= found[-1].last:
            if first != found[-1].last or texts(words, first + 1, second) != ["->"]:
                continue
            first = found.pop().first  # of a chain of arrows, the two ends
        if pair := _pair(text, words, first, second, found[-1].unit if found else unit, lead):
            found.append(pair)
    return found


def _neighbours(words: Sequence[Term]) -> Iterator[tuple[int, int]]:
    """Figures with units may have bare numbers between them, as in `3 ms at batch 8 -> 2 ms`."""
    measured = [at for at, word in enumerate(words) if word.dimension in ("time", "rate")]
    bare = [at for at, word in enumerate(words) if word.unit == BARE and _stands_alone(words, at)]
    close = {(a, b) for a, b in pairwise(sorted(measured + bare)) if b - a <= 4 or text_at(words, a - 1) == "from"}
    # `3 ms 100 GB/s -> 2 ms 150 GB/s`
    times = [at for at in measured if words[at].dimension == "time"]
    close |= {(a, b) for a, b in pairwise(times) if b - a <= 6 and words[b - 1].text in ("->", "to", "vs")}
    shares = [at for at, word in enumerate(words) if word.dimension == "percent" and not word.sign]
    close |= {(a, b) for a, b in pairwise(shares) if b - a <= 4 and _is_share_of_peak(words, a, b)}
    yield from sorted(close | {(a, b) for a, b in pairwise(measured) if b - a <= _LONGEST_GAP})


def _is_share_of_peak(words: Sequence[Term], first: int, second: int) -> bool:
    """The peak stays the same, so two shares of it are two rates."""
    before, after = texts(words, first - 4, first), texts(words, second + 1, second + 4)
    return words[second - 1].text in ("->", "to") and bool(_PEAK.intersection(after) or "mfu" in before)


def _stands_alone(words: Sequence[Term], at: int) -> bool:
    """Not a setting's value, and not a count of something."""
    before_a_noun = at + 1 < len(words) and words[at + 1].is_word and words[at + 1].text not in _AFTER_A_BARE_FIGURE
    is_a_count = before_a_noun and "." not in words[at].text
    return not is_a_count and text_at(words, at - 1) not in ("=", "/", "±", "#")


def _pair(
    text: str, words: Sequence[Term], first: int, second: int, unit: FigureUnit | None, lead: str
) -> FigurePair | None:
    gap = texts(words, first + 1, second)
    if not (_CONNECTS.intersection(gap) or (any(not word.unit for word in words[first + 1 : second]) and role(text))):
        return None
    units = _units(words, first, second, unit or _unit_of_a_gain(words, first, second, lead))
    ratio = units and ratios.between(words[first], words[second], *units)
    is_bare = BARE in (words[first].unit, words[second].unit)
    if not units or not ratio:
        return None
    is_far_off = gap != ["->"] and not 1 / _LARGEST_BARE_RATIO < ratio.value < _LARGEST_BARE_RATIO
    lists = words[first].others, words[second].others
    is_difference = text_at(words, first - 1) == "by"  # "down by 1 ms, to 76 ms"
    if is_difference or (is_bare and (is_far_off or len(lists[0]) != len(lists[1]))):
        return None
    one, other = _labels(text, words, first, second)
    others = tuple(ratios.between(a, b, *units) for a, b in zip(*lists, strict=False))
    if _is_forward(words, first, gap, is_bare):
        return FigurePair(ratio, first, second, units[1], one if role(one) < 0 or "=" in one else "", other, others)
    order = role(other) - role(one)
    if _is_old_second(gap, is_bare):
        order = -1
    elif _VERSUS.intersection(gap) and ";" not in gap:
        if one.endswith(" was"):  # "the time was 3 ms versus 4 ms" does not say whose
            one, order = "", role(other)
        if {role(one), role(other)} == {Role.NONE, Role.SWITCHED_ON}:
            order = 0  # "with the short tile" may be either side
        order = order or _declared_order(f"{lead} {text[: words[first].start]}")
        order = order or _guessed_order(text, words[second + 1 : second + 4], ratio)
    elif "now" in gap and not is_bare and _WAS.search(text, max(words[first].start - 24, 0), words[first].start):
        order = 1
    elif is_bare or "than" in gap or not (abs(order) >= 2 and min(role(one), role(other)) < 0):
        return None
    if order > 0:
        return FigurePair(ratio, first, second, units[1], one, other, others)
    inverses = tuple(each and each.inverse for each in others)
    return FigurePair(ratio.inverse, first, second, units[1], other, one, inverses)


def _is_old_second(gap: list[str], is_bare: bool) -> bool:
    """Of `20 ms, down from 30` and `300 GB/s (main: 200)`."""
    if _OLD_COMES_SECOND.search(" ".join(gap[-4:])) and len(gap) <= (3 if is_bare else 8):
        return True
    is_aside = is_bare and gap[:1] == ["("] and len(gap) <= 3 and not _VERSUS.intersection(gap)
    return is_aside and role(" ".join(gap)) <= Role.BASELINE


def _is_forward(words: Sequence[Term], first: int, gap: list[str], is_bare: bool) -> bool:
    if "->" in gap:
        return ";" not in gap and (gap[0] == "->" or gap[-1] == "->") and (len(gap) == 1 or not is_bare)
    if "to" not in gap[-3:] or "compared" in gap:
        return False
    one, other = words[first], words[first + 2]
    falls = one.dimension == "time" and one.unit == other.unit and other.value < one.value  # a range would rise
    before = texts(words, first - 4, first)
    says_from = "from" in before and "range" not in " ".join(before)
    return says_from or (len(gap) == 1 and (falls or bool(senses(words, first - 8, first) & DIRECTIONS)))


def _unit_of_a_gain(words: Sequence[Term], first: int, second: int, lead: str) -> FigureUnit | None:
    """A line such as `decode: 20.1 -> 30.5` under "Speed" reports a gain, whatever it counts."""
    one, other = words[first], words[second]
    is_a_line = first <= 6 and texts(words, first + 1, second) == ["->"] and not any(w.is_word for w in words[second:])
    if not (is_a_line and "." in one.text + other.text and min(one.value, other.value) > 1):
        return None
    is_speed = topic_of(lead) is Sense.SPEED and not names_another_metric(lead)
    return (SECONDS if other.value < one.value else RATE) if is_speed else None


def _units(
    words: Sequence[Term], first: int, second: int, inherited: FigureUnit | None
) -> tuple[FigureUnit, FigureUnit] | None:
    written = [word.unit for word in (words[first], words[second]) if word.unit and word.unit != BARE]
    if written and written[0].dimension == "percent":
        return RATE, RATE
    if written:
        return written[0], written[-1]
    topic = topic_before(words, first, reach=6)
    before = reversed(words[max(first - 6, 0) : first])
    named = next(filter(None, (unit_in(word.text) for word in before if word.is_word)), None)  # `median_us`
    values = words[first].value, words[second].value
    are_settings = all(value.is_integer() and (value % 8 == 0 or value < 10) for value in values)
    if topic is Sense.OTHER or (are_settings and not named):
        return None
    unit = named or {Sense.TIME: SECONDS, Sense.RATE: RATE}.get(topic or Sense.SPEED) or inherited
    return (unit, unit) if unit else None


def _labels(text: str, words: Sequence[Term], first: int, second: int) -> tuple[str, str]:
    """The words that say whose each figure is. They stand before both figures or after both."""
    middle = text[words[first].end : words[second].start]
    parts = re.split(r"\b(?:vs\b\.?|versus|against|compared (?:to|with)|and|while|but)|[,;|]|->|→| / ", middle)
    before = re.split(r"[,;(]|: (?=\S)", text[max(words[first].start - 40, 0) : words[first].start])[-1]
    after = re.split(r"[,;)]|\.(?!\w)|\d", text[words[second].end : words[second].end + 40])[0]
    one, other = (parts[0] if len(parts) > 1 else ""), parts[-1]
    if not other.strip(" :~(") or (one.strip() and role(after)):
        return _tidy(one if one.strip(" (") else " ".join(before.split()[-3:])), _tidy(after)
    return _tidy(" ".join(before.split()[-3:]) if role(before) or not one.strip() else one), _tidy(other)


def _tidy(label: str) -> str:
    label = re.sub(r"^[\s(]*+(?:(?:for|on|in|using)\s++)?(?:the\s++)?", "", label)
    return re.split(r" (?:on|at|for|in|is|takes?|took|gets?) |\(", label + " ")[0].strip(" :=()~")


def _guessed_order(text: str, following: Sequence[Term], forward: Ratio) -> int:
    """Authors report gains, unless they speak of a loss or give a speed ratio below 1 with the new value first."""
    stated = (ratios.stated(word, ratios.as_fast) for word in following if word.dimension == "times")
    if any(ratio and ratio.value < 1 and ratio.agrees_with(forward.inverse) for ratio in stated):
        return -1
    return 1 if (forward.value > 1) != bool(_LOSS.search(text)) else -1


def _declared_order(text: str) -> int:
    """From a caption such as "old vs new"."""
    for found in _ORDER.finditer(text):
        if order := role(found[2]) - role(found[1]):
            return order
    return 0
