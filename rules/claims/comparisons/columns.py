"""What each column of a table holds."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from rules.claims.figures.roles import role
from rules.claims.figures.tokens import BARE, RATE, SECONDS, FigureUnit, Term, tokens, unit_in
from rules.claims.figures.vocabulary import Sense, topic_of
from rules.claims.scope import is_size_name
from rules.description.assertions import is_tooling
from rules.description.passages import TextTable
from rules.patterns import lazy

Holds = Literal["label", "measure", "number", "pair", "ratio", "other"]
"""A `measure` has its unit in its cells or heading; a `number` takes one from its row or the caption, or has none."""

_RATIO_HEADING = lazy(
    r"speed[- _]?up|(?<![a-z])(?:ratio|gain|delta|vs|diff|rel)(?![a-z])|improv|Δ|^\W*+change|% change|faster|slow"
    r"|uplift|difference|reduction|saving|saved|relative|^[x×%]$|boost",
    re.I,
)
_SPREAD = lazy(r"\b(?:std\w*+|sd|cv|spread|noise|iqr|peak$)\b", re.I)
_NO_VALUE = lazy(
    r"n/?a\b|oom\b|skip|fail|unsupported|not? |\W*+(?:parity|flat|same|neutral|unchanged|tie|on par|noise)", re.I
)
_PAIR = lazy(r"\d.{0,12}(?:->|→|=>| vs\.? ).{0,3}\d")


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    holds: Holds
    unit: FigureUnit | None
    cells: tuple[str, ...]
    figures: tuple[Term | None, ...]
    """Each cell's leading number, in the unit that the cell, the heading, the row or the caption gives it."""
    of: str | None = None
    """The heading of the column in whose cells these ratios stand."""

    def label(self, row: int) -> str:
        """A number says nothing without its heading."""
        cell = self.cells[row]
        if re.fullmatch(r"\d[\d,]*+(?:[kK]|\.0++)?", cell):
            return f"{self.heading.replace(' ', '_')}={cell.partition('.')[0].replace(',', '')}" if self.heading else ""
        return cell if any(map(str.isalnum, cell)) else ""


@lru_cache(maxsize=1024)
def columns(table: TextTable) -> list[Column]:
    caption = unit_for(table.context.lead) or unit_for(table.context.heading)
    found = [_column(name, cells) for name, cells in zip(table.header, zip(*table.rows, strict=True), strict=True)]
    found += filter(None, map(_attached_ratios, found[:]))
    names = next((column.cells for column in found if column.holds == "label"), [""] * len(table.rows))
    of_rows = [  # a long table's rows are mostly numbers, which need no looking up
        caption if name.isdigit() else None if is_another_metric(name) else unit_for(name) or caption for name in names
    ]
    return [_with_units(column, of_rows) for column in found]


def _attached_ratios(column: Column) -> Column | None:
    """The ratios of cells such as `20.5 (1.4x)`, as a column of their own."""
    if column.holds not in ("measure", "number"):
        return None
    figures = tuple(next(filter(_is_a_change, tokens(cell)[1:]), None) for cell in column.cells)
    units = [figure.unit for figure in figures if figure]
    if 2 * len(units) < len(figures):
        return None
    heading = "speedup" if units[0] == FigureUnit("times") else "change"
    return Column(heading, "ratio", units[0], ("",) * len(figures), figures, of=column.heading)


def _is_a_change(word: Term) -> bool:
    return word.dimension == "times" or (word.dimension == "percent" and bool(word.sign))


def is_another_metric(label: str) -> bool:
    """A row of memory or registers, in a table of mixed metrics."""
    return not re.search(r"\w[-_]\w|\d", label) and topic_of(label) is Sense.OTHER


def unit_for(text: str) -> FigureUnit | None:
    """The unit that a heading names, or else some unit of what it is about."""
    topic = topic_of(text)
    if topic not in (Sense.TIME, Sense.RATE):
        return None
    return unit_in(text) or (SECONDS if topic is Sense.TIME else RATE)


def _with_units(column: Column, of_rows: Sequence[FigureUnit | None]) -> Column:
    if column.holds not in ("measure", "number", "ratio"):
        return column
    figures = (
        replace(figure, unit=column.unit or unit or BARE) if figure and figure.unit == BARE else figure
        for figure, unit in zip(column.figures, of_rows, strict=True)
    )
    return replace(column, figures=tuple(figures))


def _leading_figure(cell: str) -> Term | None:
    for word in tokens(cell)[:3]:
        if word.unit:
            return word
        if word.is_word or word.text[0].isdigit():
            break
    return None


def _column(heading: str, cells: Sequence[str]) -> Column:
    figures = tuple(map(_leading_figure, cells))
    numbers = [figure for figure in figures if figure]
    holds: Holds = "label"
    unit = None
    if numbers and 2 * len(numbers) >= sum(any(map(str.isalnum, cell)) and not _NO_VALUE.match(cell) for cell in cells):
        if 2 * sum(bool(_PAIR.search(cell)) for cell in cells) > len(numbers):
            counts = not unit_for(heading) and all(re.fullmatch(r"[\d,]++\W++[\d,]++", cell) for cell in cells[:3])
            holds, unit = ("other", None) if counts or topic_of(heading) is Sense.OTHER else ("pair", unit_for(heading))
        else:
            holds, unit = _numeric(heading, numbers)
    return Column(heading, holds, unit, tuple(cells), figures)


def _numeric(heading: str, numbers: Sequence[Term]) -> tuple[Holds, FigureUnit | None]:
    units = Counter(figure.unit for figure in numbers if figure.unit and figure.unit != BARE)
    written, count = units.most_common(1)[0] if units else (BARE, 0)
    if written.dimension in ("times", "percent") and 2 * count < len(numbers):
        written = BARE  # a last row that sums up
    counts = written == BARE and all(figure.value.is_integer() for figure in numbers) and not role(heading)
    names_ratio = _RATIO_HEADING.search(heading) is not None
    if counts and not unit_in(heading) and (is_size_name(heading.replace(" ", "_")) or not topic_of(heading)):
        return "label", None
    if written.dimension == "other" and is_size_name(heading):
        return "label", None
    # `shared_mem` over times, or after "vs", is the name of a variant.
    is_variant = (written.dimension in ("time", "rate") and not is_tooling(heading)) or heading.startswith("vs")
    is_other_metric = topic_of(heading) is Sense.OTHER and not is_variant
    if is_other_metric or _SPREAD.search(heading) or {unit.dimension for unit in units} == {"other"}:
        return "other", None
    if written.dimension in ("times", "percent"):
        return "ratio", written
    if names_ratio and written == BARE and not unit_in(heading):
        is_difference = "%" not in heading and any(figure.sign or "e-" in figure.text for figure in numbers)
        return ("other", None) if is_difference else ("ratio", FigureUnit("percent" if "%" in heading else "times"))
    if names_ratio or 2 * sum(bool(figure.sign) for figure in numbers) > len(numbers):
        return "other", None  # a difference
    unit = unit_for(heading) if written == BARE else written
    return ("measure", unit) if unit else ("number", None)
