"""Which columns of a table are compared with one another, and which of them is the change."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from rules.claims import scope
from rules.claims.comparisons.columns import Column, unit_for
from rules.claims.comparisons.pairs import pairs
from rules.claims.figures import ratios
from rules.claims.figures.ratios import Formula, Ratio
from rules.claims.figures.roles import ANOTHER_IMPLEMENTATION, Role, role, without_roles
from rules.claims.figures.tokens import BARE, RATE, SECONDS, FigureUnit, tokens
from rules.claims.figures.vocabulary import LOWER_IS_BETTER, Sense, names_another_metric, topic_of
from rules.patterns import lazy

_SAMPLE = 6
"""How many rows are looked at to find the two columns that a ratio was worked out from."""
_MOST_COLUMNS = 12
_SAYS_GAIN = lazy(r"speed[- _]?up|gain|improv|faster|uplift|boost|reduction|saving", re.I)
_SAYS_LOSS = lazy(r"slow|gap|overhead|cost|time|latency", re.I)
_LANGUAGE = lazy("triton|cutlass", re.I)
_NO_VARIANT = lazy(
    r"(?<![a-z])(?:fwd|bwd|forward|backward|full|prefill|decode|pp|tg|p\d\d|min|max|cold|hot|warm|cpu|host|read|write"
    r"|in|out|run)(?![a-z])|^\W*+\d",
    re.I,
)


@dataclass(frozen=True)
class ColumnPair:
    old: Column | None = None
    new: Column | None = None
    stated: Column | None = None
    """The author's own ratio, or a column of `old -> new` cells."""
    formula: Formula | None = None
    """How to read `stated`, where the table does not hold what it was worked out from."""
    assumed: FigureUnit | None = None
    """The unit of numbers that have none."""
    is_guess: bool = False
    """Nothing says that `old` is the code before."""

    @property
    def columns(self) -> list[Column]:
        return [column for column in (self.old, self.new, self.stated) if column]

    def measured(self, row: int) -> Ratio | None:
        """The ratio that a row's times or rates give."""
        if self.stated and self.stated.holds == "pair":
            cell = self.stated.cells[row]
            found = pairs(cell, tokens(cell), self.stated.unit or self.assumed, self.stated.heading)
            return found[0].ratio if found else None
        if not (self.old and self.new and (before := self.old.figures[row]) and (after := self.new.figures[row])):
            return None
        units = [figure.unit for figure in (before, after) if figure.unit and figure.unit != BARE]
        units = units or ([self.assumed] if self.assumed else [])
        is_speed = units and units[0].dimension in ("time", "rate")
        return ratios.between(before, after, units[0], units[-1]) if is_speed else None


def comparisons(found: Sequence[Column], caption: str, about_speed: bool) -> list[ColumnPair]:
    measures = [column for column in found if column.holds in ("measure", "number")][:_MOST_COLUMNS]
    known = [ColumnPair(stated=column, assumed=unit_for(caption)) for column in found if column.holds == "pair"]
    without_sources = []
    for column in _without_old_ratios([column for column in found if column.holds == "ratio"][:_MOST_COLUMNS]):
        if column.of is not None:
            if (pair := _source_columns(column, measures, caption)) and pair.old:
                known.append(replace(pair, is_guess=role(pair.old.heading) >= Role.NONE))
        elif not any(_restates(column, each) for each in known if not each.stated or each.stated.unit != column.unit):
            if not (pair := _source_columns(column, measures, caption)):
                without_sources.append(column)
            elif not any({pair.old, pair.new} == {each.old, each.new} for each in known):
                known.append(pair)
    used = {column for each in known for column in each.columns}
    known += [each for each in _by_heading(measures) if not {each.old, each.new} <= used]
    known = known or ([] if without_sources else _unnamed(measures, caption))
    if about_speed and not any(each.stated for each in known):
        known = [_as_a_gain(each, caption) for each in known]
    if len(known) == len(without_sources) == 1 and not known[0].stated:
        return [replace(known[0], stated=without_sources[0])]  # a ratio that its own figures do not give
    read = ((column, _formula(column, caption, about_speed)) for column in without_sources)
    return known + [ColumnPair(stated=column, formula=formula) for column, formula in read if formula]


def _without_old_ratios(stated: Sequence[Column]) -> list[Column]:
    """Of ratios to a third party headed "before" and "after", only the second are claims."""
    sides = [role(re.split(r"(?i)\bvs\b|/|\bover\b", column.heading)[0]) for column in stated]
    has_new = Role.NEW in sides
    return [column for column, side in zip(stated, sides, strict=True) if not (has_new and side <= Role.BASELINE)]


def _restates(column: Column, comparison: ColumnPair) -> bool:
    rows = [(figure, comparison.measured(row)) for row, figure in enumerate(column.figures[:_SAMPLE]) if figure]
    agreeing = [ratios.restates(figure, ratio) for figure, ratio in rows if ratio]
    return 2 * sum(agreeing) > len(agreeing)


def _source_columns(stated: Column, measures: Sequence[Column], caption: str) -> ColumnPair | None:
    """The two columns that a column of ratios was worked out from, the right way round."""
    against = stated.heading.lower().partition("vs ")[2].strip()

    def rank(column: Column) -> Role:
        is_named = against and not role(column.heading) and column.heading.lower().startswith(against)
        return Role.REFERENCE if is_named else role(column.heading)

    twos = (two for two in combinations(measures, 2) if stated.of in (None, two[0].heading, two[1].heading))
    by_role = [sorted(two, key=rank) for two in twos]
    for old, new in sorted(by_role, key=lambda two: rank(two[0]) - rank(two[1])):
        as_times = ColumnPair(old, new, stated, assumed=SECONDS)
        if not _restates(stated, as_times):
            continue
        says_gain = _SAYS_GAIN.search(stated.heading) and role(stated.heading.split()[0]) >= Role.NONE
        old_side, new_side = role(old.heading), role(new.heading)
        if any(f and f.unit != BARE for f in (*old.figures[:_SAMPLE], *new.figures[:_SAMPLE])):
            # The units say which column is the faster, so only the sides can be the wrong way round.
            is_gain = says_gain or (not against and _sides_are_unclear(old, new) and _shows_gains(stated))
            is_sure = old_side < new_side == Role.NEW or old_side <= Role.BASELINE
            is_swapped = is_gain and not is_sure and _is_inverted(as_times, stated)
            return ColumnPair(new, old, stated) if is_swapped else ColumnPair(old, new, stated)
        if not says_gain:
            is_signed = any(f and f.dimension == "percent" and f.sign for f in stated.figures)
            return (
                _as_a_gain(ColumnPair(old, new, stated, is_guess=rank(old) == rank(new)), caption)
                if is_signed
                else None
            )
        if not _is_inverted(as_times, stated):
            return as_times
        return replace(as_times, assumed=RATE) if old_side != new_side else replace(as_times, old=new, new=old)
    return None


def _sides_are_unclear(old: Column, new: Column) -> bool:
    """Whether the headings leave it open which is the change. It may well be written in Triton."""
    return role(new.heading) is Role.NONE and (not role(old.heading) or bool(_LANGUAGE.search(old.heading)))


def _shows_gains(stated: Column) -> bool:
    values = [figure.value for figure in stated.figures[:_SAMPLE] if figure and figure.dimension == "times"]
    return math.prod(values) > 1 and not _SAYS_LOSS.search(" ".join((stated.heading, *stated.cells[:_SAMPLE])))


def _as_a_gain(comparison: ColumnPair, caption: str) -> ColumnPair:
    """Where nothing says whether the numbers are times or rates, authors are reporting a gain."""
    if not comparison.old or any(map(comparison.measured, range(len(comparison.old.cells[:_SAMPLE])))):
        return comparison
    are_counts = all(figure.value.is_integer() for figure in comparison.old.figures if figure)
    if names_another_metric(caption) or (are_counts and topic_of(caption) in (None, Sense.OTHER)):
        return comparison
    as_times = replace(comparison, assumed=SECONDS)
    found = [ratio.value for row in range(len(comparison.old.cells[:32])) if (ratio := as_times.measured(row))]
    return as_times if math.prod(found) >= 1 else replace(comparison, assumed=RATE)


def _is_inverted(comparison: ColumnPair, stated: Column) -> bool:
    """Whether the author's gains are this comparison's losses."""
    rows = [(figure, comparison.measured(row)) for row, figure in enumerate(stated.figures[:_SAMPLE]) if figure]
    if all(figure.dimension == "percent" and figure.sign < 0 for figure, _ in rows):
        return False  # a fall in time
    opposed = [
        (figure.sign >= 0 if figure.dimension == "percent" else figure.value > 1) != (measured.value > 1)
        for figure, measured in rows
        if measured
    ]
    return 2 * sum(opposed) > len(opposed)


def _by_heading(measures: Sequence[Column]) -> Iterator[ColumnPair]:
    """Each column that is named as a baseline, with the change's column for the same thing."""
    for old in measures:
        rivals = [column for column in measures if column is not old and _are_alike(column, old)]
        newer = [column for column in rivals if _is_newer(column.heading, old.heading, only_rival=len(rivals) == 1)]
        twins = [column for column in newer if without_roles(column.heading) == without_roles(old.heading)]
        if newer:
            yield ColumnPair(old, max(reversed(twins or newer), key=lambda column: role(column.heading)))


def _unnamed(measures: Sequence[Column], caption: str) -> list[ColumnPair]:
    """Two timed variants and no word on which is which: the newer is on the right, unless the caption beats it."""
    if len(measures) != 2 or not all(column.unit for column in measures) or not _are_alike(*measures):
        return []
    names = [scope.labelled(column.heading) for column in measures]
    if any(not name or name.dims or name.sizes or _NO_VARIANT.search(name.written or "") for name in names):
        return []
    right = re.escape(measures[1].heading.partition(" ")[0])
    is_beaten = re.search(rf"\b(?:than|vs\.?|over|against|beats?|outperforms?) (?:the )?{right}\b", caption, re.I)
    old, new = reversed(measures) if is_beaten else measures
    return [ColumnPair(old, new, is_guess=True)]


def _are_alike(one: Column, other: Column) -> bool:
    if not (one.unit and other.unit):
        return one.unit == other.unit
    return (one.unit.dimension, one.unit.of) == (other.unit.dimension, other.unit.of)


def _is_newer(heading: str, other: str, only_rival: bool) -> bool:
    new, old = role(heading), role(other)
    if old >= Role.NONE:
        return only_rival and new > old
    return new > old and (new >= Role.NONE or (only_rival and (old in ANOTHER_IMPLEMENTATION or new == Role.CURRENT)))


def _formula(column: Column, caption: str, about_speed: bool) -> Formula | None:
    """How to read a column of ratios whose sources are not in the table."""
    topic = topic_of(column.heading)
    around = topic if topic in (Sense.TIME, Sense.RATE) else topic_of(caption)
    says_gain = _SAYS_GAIN.search(column.heading)
    if not (topic or (about_speed and around is not Sense.OTHER)):
        return None
    if column.unit and column.unit.dimension == "times":
        of_time = topic is Sense.TIME or "slow" in column.heading.lower() or LOWER_IS_BETTER.search(caption)
        return ratios.as_long if of_time and not says_gain else ratios.as_fast
    figures = [figure for figure in column.figures if figure]
    all_fall = all(figure.sign < 0 for figure in figures)
    if re.search(r"reduction|saving", column.heading, re.I) or not (says_gain or any(f.sign for f in figures)):
        return None
    if says_gain or around is Sense.RATE:
        return ratios.more_speed
    return ratios.more_time if around is Sense.TIME or all_fall else ratios.more_speed
