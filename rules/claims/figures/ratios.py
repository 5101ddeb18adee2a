"""Speed ratios, each with the interval that the rounding of its figures leaves open."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from rules.claims.claim import Over
from rules.claims.figures.tokens import FigureUnit, Term

LARGEST = 100_000


class Ratio(NamedTuple):
    """New is this many times as fast."""

    value: float
    low: float
    high: float

    @property
    def inverse(self) -> "Ratio":
        return Ratio(1 / self.value, 1 / self.high, 1 / self.low)

    @property
    def uncertainty(self) -> float:
        return self.high / self.low

    def agrees_with(self, other: "Ratio", slack: float = 1.005) -> bool:
        return self.low <= other.high * slack and other.low <= self.high * slack

    def refines(self, other: "Ratio") -> bool:
        return self.agrees_with(other) and self.uncertainty < other.uncertainty


NO_CHANGE = Ratio(1, 1, 1)
Ends = list[tuple[Ratio, Over | None]]
"""One ratio, those of a list, or the worst and the best of a range."""
Formula = Callable[[float], float]
"""From a figure as written to a speed ratio. Where the figure makes no sense, the result is not positive."""


def as_fast(times: float) -> float:
    return times


def as_long(times: float) -> float:
    return 1 / times if times > 0 else 0


def more_speed(percent: float) -> float:
    return 1 + percent / 100


def less_speed(percent: float) -> float:
    return 1 - percent / 100


def more_time(percent: float) -> float:
    return as_long(more_speed(percent))


def less_time(percent: float) -> float:
    return as_long(less_speed(percent))


def share_of_speed(percent: float) -> float:
    return percent / 100


def stated(figure: Term, formula: Formula, value: float | None = None) -> Ratio | None:
    value = figure.value if value is None else value
    step = max(figure.step, 0.05 * abs(value) * figure.rough)
    return _bounded(formula(value), formula(value - step), formula(value + step))


def ends(figure: Term, formula: Formula, sign: int = 1) -> Ends:
    if figure.others:
        return listed(stated(each, formula, each.value * sign) for each in (figure, *figure.others))
    values = [figure.value] if figure.last is None else [figure.value, figure.last]
    found = sorted(filter(None, (stated(figure, formula, value * sign) for value in values)))
    return [(found[0], "worst"), (found[1], "best")] if len(found) == 2 else [(ratio, None) for ratio in found]


def listed(found: Iterable[Ratio | None]) -> Ends:
    """A list does not say which shape each figure is of: some shape gains that much, or loses it."""
    return [(ratio, "best" if ratio.value >= 1 else "worst") for ratio in found if ratio]


def between(old: Term, new: Term, old_unit: FigureUnit, new_unit: FigureUnit) -> Ratio | None:
    """Of two times or two rates. A range counts as its middle."""
    if (old_unit.dimension, old_unit.of) != (new_unit.dimension, new_unit.of) or -1 in (old.sign, new.sign):
        return None
    (before, before_step), (after, after_step) = _middle(old, old_unit), _middle(new, new_unit)
    if before <= before_step or after <= after_step:
        return None
    limits = (after - after_step) / (before + before_step), (after + after_step) / (before - before_step)
    ratio = _bounded(after / before, *limits)
    return ratio.inverse if ratio and old_unit.dimension == "time" else ratio


def restates(figure: Term, ratio: Ratio) -> bool:
    """Whether a multiplier or a percentage is this ratio, in any of the ways that people work one out."""
    is_percent = figure.dimension == "percent"
    formulas = (more_speed, less_speed, more_time, less_time, share_of_speed) if is_percent else (as_fast, as_long)
    slack = 1.001 if is_percent else 1.005
    return any((found := stated(figure, formula)) and found.agrees_with(ratio, slack) for formula in formulas)


def _middle(figure: Term, unit: FigureUnit) -> tuple[float, float]:
    last = figure.value if figure.last is None else figure.last
    return (figure.value + last) / 2 * unit.scale, (abs(last - figure.value) / 2 + figure.step) * unit.scale


def _bounded(value: float, *limits: float) -> Ratio | None:
    if not 1 / LARGEST < value < LARGEST:
        return None
    known = [value, *(limit for limit in limits if limit > 0)]
    return Ratio(value, min(known), max(known))


def geomean(ratios: Sequence[float]) -> float:
    """Importing `statistics` for this would add 5 ms to every review."""
    return math.prod(math.pow(ratio, 1 / len(ratios)) for ratio in ratios)
