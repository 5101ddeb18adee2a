"""Multipliers and percentages in a sentence: whether each is about speed, and which way round it is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rules.claims.comparisons.clues import LISTING, Clues, clues_at
from rules.claims.figures import ratios
from rules.claims.figures.gpus import starts_with_gpu
from rules.claims.figures.ratios import Formula
from rules.claims.figures.roles import ANOTHER_IMPLEMENTATION, Role, role
from rules.claims.figures.tokens import BARE, FigureUnit, Term, text_at, texts
from rules.claims.figures.vocabulary import (
    FASTER_OR_SLOWER,
    RESULTS_IN,
    SPEED_TOPICS,
    Sense,
    sense,
    sense_at,
    senses,
    topic_before,
    topic_of_unit,
)

_COMPARES = {"vs", "versus", "over", "than", "against", "compared", "relative"}
_RATIO_WORDS = {"speedup", "speed-up", "speedups", "geomean", "geo-mean"}
_GIVES = {*RESULTS_IN, "give", "gets", "adds", "extra", "another"}
_CALCULATION = {
    *("theoretical", "datasheet", "specifications", "multiply", "multiplied", "multiplier", "counted", "overcount"),
    *("undercount", "overcounted", "overstates", "understates", "inflates", "inflated", "inflating"),
}
_STATISTICS = {"min", "max", "median", "mean", "avg", "average"}
_WHOLE_OF = {"the", "of", "as"}


@dataclass(frozen=True)
class Surroundings:
    """What the surroundings say of figures that do not explain themselves."""

    topic: Sense | None = None
    unit: FigureUnit | None = None
    time_ratios: bool = False
    """Multipliers here are of time, so that below 1 is a gain."""
    about_speed: bool = False
    """The description speaks of speed somewhere."""
    in_problem: bool = False
    """The sentences just before tell of what the change fixes."""


class StatedRatio(NamedTuple):
    at: int
    formula: Formula


def figures(words: Sequence[Term], setting: Surroundings) -> Iterator[StatedRatio]:
    previous: StatedRatio | None = None
    other: Term | None = None  # "binary -17%; headers -9%": the second is no more of speed than the first
    for at, word in enumerate(words):
        formula = None
        if word.is_ratio and not _is_superseded(words, at):
            clues = clues_at(words, at)
            is_alike = other and word.sign and (word.unit, word.sign) == (other.unit, other.sign)
            is_other = clues.topic is Sense.OTHER or (is_alike and not clues.topic and not clues.direction)
            other = word if is_other else None
            if not is_other or clues.direction in FASTER_OR_SLOWER:
                read = _multiplier if word.dimension == "times" else _percentage
                formula = read(words, at, clues, setting) or _as_previous(previous, words, at, clues)
        elif word.unit == BARE and _is_bare_ratio(words, at, previous):
            formula = _without_direction(words, at, topic_before(words, at, reach=12, skip=Sense.SPEED), setting)
        if formula:
            yield (previous := StatedRatio(at, formula))


def moved_from(words: Sequence[Term], at: int) -> Term | None:
    """The first of `0.7x -> 0.9x`, given the second."""
    is_moved = text_at(words, at - 1) in ("->", "to") and at > 1 and words[at - 2].dimension == words[at].dimension
    return words[at - 2] if is_moved and words[at].unit != BARE else None


def _is_superseded(words: Sequence[Term], at: int) -> bool:
    """The first of `from 1.1x to 1.3x` and the last of `1.3x (was 1.1x)`: how things stood before. Or a bound."""
    before, after = text_at(words, at - 1), text_at(words, at + 1)
    goes_on = at + 2 < len(words) and words[at + 2].dimension == words[at].dimension
    is_compound = after == "-" and text_at(words, at + 2).isalpha() and words[at + 1].start == words[at].end
    return (
        (goes_on and after in ("->", "to"))
        or (is_compound and not sense(text_at(words, at + 2)))
        or before in ("previously", "±")
        or after in ("target", "goal", "threshold", "means")
        or (before == "from" and (words[at].last is None or after == "slower") and "rang" not in text_at(words, at - 2))
        or "within" in (before, text_at(words, at - 2))
        or (before == "was" and text_at(words, at - 2) in ("(", ",", ";"))
    )


def _is_gain(direction: Sense | None, topic: Sense | None) -> bool | None:
    if direction in FASTER_OR_SLOWER:
        return direction is Sense.FASTER
    if direction in (Sense.BETTER, Sense.WORSE):
        return None if topic is Sense.OTHER else direction is Sense.BETTER
    if direction and topic in SPEED_TOPICS:
        return (direction is Sense.DOWN) == (topic is Sense.TIME)
    return None


def _multiplier(words: Sequence[Term], at: int, clues: Clues, setting: Surroundings) -> Formula | None:
    figure, following = words[at], text_at(words, at + 1)
    if following and (starts_with_gpu(words, at + 1) or following[0].isdigit() or words[at + 1].unit):
        return None
    is_integer = figure.value.is_integer() and "." not in figure.text and not figure.rough and figure.last is None
    explained = any(sense(word) or "/s" in word for word in clues.following)
    is_speed = explained or any(role(word) for word in clues.following)
    if following == "the" and ("peak" in clues.following or not is_speed):
        return None  # 1.5x the range
    if is_integer and clues.following and not explained and following not in ("in", "as") and role(following) >= 0:
        return None  # 4x unrolling
    topic = clues.topic or setting.topic
    gain = _is_gain(clues.direction, topic)
    if gain is not None:
        if figure.value < 1:
            of_time = setting.time_ratios or (clues.topic is Sense.TIME and clues.direction is not Sense.FASTER)
            return ratios.as_long if gain and (of_time or _is_a_win(words, at)) else ratios.as_fast
        return ratios.as_fast if gain != _is_of_the_baseline(words, at, clues) else ratios.as_long
    is_a_count = (figure.text.endswith("times") and not explained) or clues.following[:2] == ["as", "many"]
    if clues.direction or topic is Sense.OTHER or is_a_count or _is_in_a_calculation(words, at):
        return None
    compares = following in _COMPARES or any(role(word) < 0 for word in clues.following[:2])
    if figure.value > 1 and following == "off":
        return ratios.as_long
    if figure.value > 1 and "gap" in texts(words, at - 6, at + 2):
        return None  # it does not say who is ahead
    is_reached = any(text_at(words, at - back) == "to" and text_at(words, at - back - 1) != "up" for back in (1, 2))
    may_be_speed = (setting.about_speed or "." in figure.text) and not is_reached
    looks_measured = not is_integer and (setting.topic or may_be_speed)
    if following in _WHOLE_OF and (clues.topic is Sense.TIME or "long" in clues.following):
        return ratios.as_long
    says_speedup = Sense.FASTER in senses(words, at - 12, at)
    qualifies_a_noun = len(clues.following) > 1 and following not in {*_WHOLE_OF, "in", "per"}
    if qualifies_a_noun and figure.step > 0.01 and not (is_speed or says_speedup):
        return None  # 1.5x larger buckets
    if not (clues.topic or compares or looks_measured or says_speedup or (setting.topic and not clues.following)):
        return None
    return _without_direction(words, at, topic_before(words, at, skip=Sense.SPEED) or topic, setting)


def _is_in_a_calculation(words: Sequence[Term], at: int) -> bool:
    """A factor in a calculation or a datasheet, and no result."""
    return any(
        words[i].text in _CALCULATION or (words[i].text == "peak" and sense_at(words, i + 1) is Sense.RATE)
        for i in range(max(at - 24, 0), at)
    )


def _is_of_the_baseline(words: Sequence[Term], at: int, clues: Clues) -> bool:
    """ "The old kernel was 3x slower" and "cuBLAS is 2x faster than ours" put the change second."""
    if text_at(words, at + 2) in ("than", "of") and (rival := texts(words, at + 3, at + 5)):
        side = role(" ".join(rival))
        is_slower = clues.direction is Sense.SLOWER and side >= Role.NONE
        return rival[0] in ("us", "ours") or side is Role.NEW or (is_slower and _has_old_subject(words, at))
    return clues.direction in (Sense.SLOWER, Sense.WORSE) and _has_old_subject(words, at)


def _has_old_subject(words: Sequence[Term], at: int) -> bool:
    subject = re.split(r"[,;:(]| and | but ", " ".join(texts(words, at - 9, at)))[-1]
    if re.search(r"\b(?:fix(?:es|ed)?|removes?|avoids?|eliminates?|used to)(?: \S++){0,3}$", subject):
        return "now" not in subject and not subject.startswith(("the fix", "this fix"))
    names_the_change = re.search(r"\b(?:than|vs|compared|against|over|now|new|ours|we)\b", subject)
    return role(subject) <= Role.REFERENCE and not names_the_change


def _without_direction(words: Sequence[Term], at: int, topic: Sense | None, setting: Surroundings) -> Formula | None:
    if topic is Sense.OTHER:
        return None
    # Authors report gains, so a ratio that has come down from above 1 is one of times.
    has_fallen = (earlier := moved_from(words, at)) and earlier.value > max(words[at].value, 1)
    has_fallen = has_fallen and topic is not Sense.RATE and Sense.FASTER not in senses(words, at - 12, at)
    is_short_time = words[at].value < 1 and (topic is Sense.TIME or _is_a_win(words, at))
    of_time = setting.time_ratios or has_fallen or is_short_time
    return ratios.as_long if of_time and "speedup" not in text_at(words, at - 2) else ratios.as_fast


def _is_a_win(words: Sequence[Term], at: int) -> bool:
    """Of "beats the old kernel (0.5x, 0.8x)" and "0.8x (20% faster)"."""
    around = words[max(at - 30, 0) : at + 10]
    said = {word.text for word in around}
    are_below = all(word.value < 1 for word in around if word.dimension == "times")
    has_risen = (earlier := moved_from(words, at)) and earlier.value < words[at].value
    is_won = bool(said & {"beats", "outperforms", "faster"}) and not said & {"not", "but", "slower"}
    return are_below and is_won and not has_risen


def _percentage(words: Sequence[Term], at: int, clues: Clues, setting: Surroundings) -> Formula | None:
    figure, topic = words[at], clues.topic or setting.topic
    saves_time = clues.direction is Sense.DOWN and clues.topic is Sense.TIME
    if clues.following[:1] in (["of"], ["efficiency"]) and not saves_time:
        return _share(words, at, clues)
    if text_at(words, at - 1) in ("to", "->") and text_at(words, at - 2) not in ("up", "close"):
        return None  # a level that was reached, and no change
    gain = _is_gain(clues.direction, topic)
    if figure.sign and text_at(words, at + 1) == "(" and senses(words, at + 2, at + 4) & {Sense.SLOWER, Sense.WORSE}:
        gain = False  # "-5% (a slowdown)"
    if figure.sign and topic is not Sense.OTHER and (gain is None or not clues.following):
        return _signed(words, at, clues.topic, gain, setting)
    if gain is None:
        if clues.following[:1] in (["overhead"], ["longer"]):
            return ratios.more_time
        is_over = text_at(words, at + 1) == "over" and text_at(words, at + 2) != "the" and topic in (None, Sense.SPEED)
        is_given = _GIVES.intersection(texts(words, at - 3, at))
        is_more = (is_over and setting.about_speed) or (is_given and clues.topic in (Sense.RATE, Sense.SPEED))
        return ratios.more_speed if is_more else None
    if _is_of_the_baseline(words, at, clues):
        return ratios.more_time if gain else ratios.more_speed
    if clues.direction is Sense.WORSE and text_at(words, at - 1) == ">":
        return None  # a threshold
    if gain:
        of_time = clues.direction is Sense.DOWN or (clues.direction is Sense.BETTER and clues.topic is Sense.TIME)
        return ratios.less_time if of_time and figure.value < 100 else ratios.more_speed
    return ratios.more_time if clues.direction is Sense.SLOWER or topic is Sense.TIME else ratios.less_speed


def _signed(
    words: Sequence[Term], at: int, topic: Sense | None, gain: bool | None, setting: Surroundings
) -> Formula | None:
    """Where nothing says what rose or fell, authors are reporting a gain: more speed, or less time."""
    rises = words[at].sign > 0
    around = topic_of_unit(setting.unit) if setting.unit else setting.topic
    if topic is Sense.TIME or (topic is not Sense.RATE and around is Sense.TIME and not rises):
        return ratios.more_time if rises and not gain else ratios.less_time
    if not (topic or around or setting.about_speed or gain is not None):
        return None
    if rises:
        return ratios.less_speed if gain is False else ratios.more_speed
    follows_a_rise = any(word.dimension == "percent" and word.sign > 0 for word in words[max(at - 12, 0) : at])
    names_speed = {"speed", "perf", "performance"}.intersection(texts(words, at - 2, at))
    of_speed = Sense.RATE in (topic, around) or names_speed or follows_a_rise
    return ratios.less_speed if gain is False or (of_speed and not gain) else ratios.less_time


def _share(words: Sequence[Term], at: int, clues: Clues) -> Formula | None:
    """ "95% of cuBLAS" is a ratio; "95% of peak" and "of the time" are not."""
    rest = texts(words, at + 2, at + 5)
    if clues.topic in (Sense.TIME, Sense.OTHER) or words[at].value < 30:
        return None
    names = [word for word in rest if word not in ("the", "vs", "of")][: 1 if text_at(words, at + 1) == "of" else 2]
    is_library = any(role(name) in ANOTHER_IMPLEMENTATION for name in names)
    is_own_speed = clues.following[-1] in ("performance", "speed", "perf", "throughput") and "peak" not in rest
    return ratios.share_of_speed if is_own_speed or is_library else None


def _as_previous(previous: StatedRatio | None, words: Sequence[Term], at: int, clues: Clues) -> Formula | None:
    """The second of "20% faster on one and 30% on the other" is read as the first."""
    if not previous or words[previous.at].dimension != words[at].dimension or at - previous.at > 20:
        return None
    if (clues.following and clues.following[0] != "in") or clues.direction or words[at].sign != words[previous.at].sign:
        return None
    is_reached = text_at(words, at - 1) in ("->", "to") and text_at(words, at - 2) != "up"
    return None if is_reached or starts_with_gpu(words, at + 1) else previous.formula


def _is_bare_ratio(words: Sequence[Term], at: int, previous: StatedRatio | None) -> bool:
    """`speedup of 1.3`, `geomean(new / old) = 1.09`, `by a factor of 2`, and the next of such a list."""
    if text_at(words, at + 1) in ("->", "/", "vs") or words[at].sign or words[at].value > 100:
        return False
    if texts(words, at - 2, at) == ["factor", "of"]:
        return Sense.FASTER in senses(words, at - 10, at + 3)
    if not re.fullmatch(r"~?\d++\.\d++", words[at].text):
        return False
    if previous and words[previous.at].unit == BARE and text_at(words, at - 1) in {*LISTING, "to"}:
        return at - previous.at <= 6
    index = at - 1 - (text_at(words, at - 1) in ("=", ":", "of", "is"))
    if text_at(words, index) == ")":
        index = next((i - 1 for i in range(index, max(index - 10, 0), -1) if words[i].text == "("), index)
    if text_at(words, index) in _STATISTICS:
        return not _RATIO_WORDS.isdisjoint(texts(words, index - 20, index))
    if text_at(words, index) == "ratio":
        return sense(text_at(words, index - 1)) in {*SPEED_TOPICS, Sense.FASTER}
    return text_at(words, index) in _RATIO_WORDS or text_at(words, at + 1) in ("speedup", "speed-up")
