"""Any table, by named columns."""

import math
import re
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

from runners.formats.figure import Entry, Figure, OutputError, Unread, row_name, shape_of
from runners.formats.numbers import is_figure, quantities
from runners.formats.settings import OutputSettings
from runners.formats.tables import Table, fold, tables
from runners.formats.units import parse_unit, unit_in

SUMMARY = re.compile(
    r"\W*(?:geo(?:metric)?[ _-]?mean|(?:grand |sub)?totals?|sum|overall|average|avg|mean|median)\b", re.I
)
_SUMMARIES: tuple[tuple[str, Callable[[Sequence[float]], float]], ...] = (
    ("total|sum", sum),
    ("mean|av", statistics.fmean),
    ("mean|av", statistics.geometric_mean),
    ("median", statistics.median),
)
_ROUNDING = 0.01
_MOST_SUMMED = 2000


def read(text: str, settings: OutputSettings) -> Iterator[Entry]:
    column = settings.column or ""
    for number, table in enumerate(tables(text, column, settings.keys)):
        keys = list(settings.keys) or _default_key(table, column)
        yield from _figures(table, number, keys, settings)
        for line, cells in table.misfits.items():
            row = dict(zip(table.headings, cells, strict=False))
            if not SUMMARY.match(cells[0]):
                yield Unread(_name({key: row.get(key, "") for key in keys}) or column, line)


def _default_key(table: Table, column: str) -> list[str]:
    """The first column. One without a heading counts, unless it is a data frame's index."""
    unnamed = [row.get("", "") for row in table.rows.values()]
    is_index = all(cell in ("", str(position)) for position, cell in enumerate(unnamed))
    others = (name for name in table.headings if name != column and not is_unit_of(name, column))
    return [heading for heading in others if heading or not is_index][:1]


def _name(labels: Mapping[str, str]) -> str:
    return row_name(labels.get("", ""), shape_of({key: label for key, label in labels.items() if key}))


def _figures(table: Table, number: int, keys: list[str], settings: OutputSettings) -> Iterator[Entry]:
    column = settings.column or ""
    rows = {
        line: row
        for line, row in table.rows.items()
        if is_figure(row[column]) or not (SUMMARY.match("".join(row.values())) or _is_unlabelled(row, keys))
    }
    read = quantities([row[column] for row in rows.values()], settings.decimal, comma_if_unclear=table.delimiter == ";")
    above: list[float] = []
    group = 0  # where in `above` the rows since the last summary start
    labels: dict[str, str] = {}
    names: set[str] = set()  # since the last line that was no row
    for (line, row), (value, written, mark) in zip(rows.items(), read, strict=True):
        own = {key: row[key] for key in keys}
        unit = unit_of(row, column, written, table.units.get(column), keys)
        size = value * parse_unit(unit).scale
        may_sum_up = _is_unlabelled(row, keys) or any(SUMMARY.match(label) for label in own.values())
        if summary := may_sum_up and any(
            _sums_up(size, " ".join(own.values()), part) for part in (above, above[group:])
        ):
            group = len(above)
        elif _is_unlabelled(row, keys) and not any(_details(row, column, keys)):
            yield from () if math.isnan(value) else [Unread(_name(labels), line)]
            continue
        else:
            labels = own = _filled_in(own, labels)
            above += [size] if size > 0 else []
        name = _name(own) or column
        names = names if line - 1 in rows else set()
        if keys and not settings.keys and not may_sum_up and name in names:
            raise OutputError(f"rows share a value of `{keys[0]}`; list the columns that tell them apart in `keys`")
        names.add(name)
        shape = shape_of({key: label for key, label in own.items() if key})
        yield Figure(name, value, unit, shape, line, number, _details(row, column, keys), summary, mark)


def _is_unlabelled(row: Mapping[str, str], keys: Sequence[str]) -> bool:
    return bool(keys) and not any(row[key] for key in keys)


def _filled_in(labels: Mapping[str, str], previous: Mapping[str, str]) -> dict[str, str]:
    """A label that is left blank ahead of the others repeats the one above."""
    filled = dict(labels)
    for key, label in labels.items():
        if label:
            break
        filled[key] = previous.get(key, "")
    return filled


def _sums_up(value: float, label: str, others: Sequence[float]) -> bool:
    """Its label alone does not tell: `mean` and `sum` are kernels too."""
    meant = [summary for words, summary in _SUMMARIES if re.search(words, label, re.I)] or [s for _, s in _SUMMARIES]
    return 0 < len(others) <= _MOST_SUMMED and any(
        math.isclose(value, summary(others), rel_tol=_ROUNDING) for summary in meant
    )


def _details(row: Mapping[str, str], column: str, keys: Sequence[str]) -> tuple[str, ...]:
    """The labels to the left of the figure that `keys` leaves out."""
    left = list(row)[: list(row).index(column)]
    labels = (name for name in left if name and name not in keys and not unit_in(name) and not is_unit_of(name, column))
    return tuple(f"{name}={row[name]}" for name in labels if row[name])


@lru_cache(1024)
def is_unit_of(heading: str, column: str) -> bool:
    stem, found, plural = fold(heading).rpartition("unit")
    return bool(found) and plural in ("", "s") and stem in ("", fold(column), "time", "metric", "value")


def unit_of(row: Mapping[str, str], column: str, in_cell: str, in_heading: str | None, keys: Sequence[str] = ()) -> str:
    """From the cell itself, a column of units, or the heading."""
    heading = in_heading or unit_in(column)
    # The longest name is the most particular: `time_unit` before `unit`.
    columns = sorted(
        (name for name in row if is_unit_of(name, column)), key=lambda n: (fold(column) in fold(n), len(n))
    )
    beside = row[columns[-1]] if columns else ""
    if parse_unit(heading).is_definite and parse_unit(beside).name != parse_unit(heading).name:
        beside = ""  # it is another column's
    if columns and columns[-1] in keys and not parse_unit(beside).better:
        beside = ""
    return in_cell if re.search(r"[^\W\d]", in_cell) else beside or heading
