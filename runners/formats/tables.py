"""Finds tables in a log: CSV, Markdown, drawn with box characters, or aligned with spaces."""

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from runners.formats.figure import OutputError
from runners.formats.numbers import is_figure, number_in
from runners.formats.units import parse_unit

_MOST_LINES = 100_000
_DELIMITERS = (",", ";", "\t", "|")
_GAPS = ("  ", " ")
_BARS = str.maketrans(dict.fromkeys("│┃║┆┊╎", "|"))
_RULE = re.compile(r"[-=+:|_~*\s\u2500-\u257f]+")
_COMMENT = re.compile(r"\s*#(?!\d)")
_BEFORE_HEADINGS = re.compile(r"^(?:# *|\[\d+\]:)")  # the second is hipblaslt-bench's
_BRACKETED = re.compile(r"(.+?)\s*[(\[](.+)[)\]]")


@dataclass(frozen=True)
class Table:
    delimiter: str
    headings: list[str]
    bordered: bool = False
    units: dict[str, str] = field(default_factory=dict)
    """What follows a needed column's name in brackets."""
    rows: dict[int, dict[str, str]] = field(default_factory=dict)
    """By the number of their line."""
    misfits: dict[int, list[str]] = field(default_factory=dict)
    """The cells of lines that look like its rows, and do not fit its columns."""


def fold(heading: str) -> str:
    """A heading without what people type differently."""
    return re.sub(r"[\s_-]+", "", heading.casefold())


def tables(text: str, column: str, others: Collection[str]) -> list[Table]:
    """The tables that have a `column` of figures and the `others`. Those columns take the spelling given here."""
    lines = [(number, line) for number, line in enumerate(text.translate(_BARS).split("\n")) if line.strip()]
    if len(lines) > _MOST_LINES:
        raise OutputError(
            f"it gave more than {_MOST_LINES} lines; write the table to a file, and name that in `output`"
        )
    spellings = {fold(name): name for name in (*others, column)}
    # Any sentence that has the column's name would be a heading of the second kind.
    return _scan(lines, column, spellings, _DELIMITERS) or _scan(lines, column, spellings, _GAPS)


def _scan(
    lines: list[tuple[int, str]], column: str, spellings: dict[str, str], delimiters: Sequence[str]
) -> list[Table]:
    found: list[Table] = []
    end = 0  # of the last table, so far
    for number, line in lines:
        adjoins = number == end + 1
        if table := _header(line, spellings, delimiters):
            found.append(table)
            end = number
        elif _RULE.fullmatch(line) or _COMMENT.match(line):
            end += adjoins
        elif found and any(cells := _cells(line, found[-1].delimiter, found[-1].bordered)):
            table = found[-1]
            if row := _fitted(cells, table, column):
                table.rows[number], end = row, number
            elif _looks_like_row(cells, table, adjoins):
                table.misfits[number], end = cells, number
    return [table for table in found if table.rows or table.misfits]


def _header(line: str, spellings: dict[str, str], delimiters: Sequence[str]) -> Table | None:
    folded = fold(line)
    if not all(name in folded for name in spellings):
        return None
    for delimiter in delimiters:
        bordered = delimiter == "|" and line.strip().startswith("|") and line.strip().endswith("|")
        cells = _cells(_BEFORE_HEADINGS.sub("", line.lstrip(" ")), delimiter, bordered)
        while len(cells) > 1 and not cells[-1]:
            cells.pop()
        headings, units = [spellings.get(fold(cell), cell) for cell in cells], {}
        for at, cell in enumerate(cells):
            if (parts := _BRACKETED.fullmatch(cell)) and spellings.get(fold(parts[1]), cell) not in (*headings, cell):
                headings[at] = spellings[fold(parts[1])]
                units[headings[at]] = parts[2]
        if set(spellings.values()) <= set(headings):
            return Table(delimiter, headings, bordered, units)
    return None


def _cells(line: str, delimiter: str, bordered: bool) -> list[str]:
    if delimiter in _GAPS:
        return re.split(rf"{delimiter}\s*", line.strip())
    if delimiter == "|":
        cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|") if bordered else line)
        return [re.sub(r'^(\*\*|`|")(.+)\1$', r"\2", cell.strip()).replace("\\|", "|") for cell in cells]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _fitted(cells: list[str], table: Table, column: str) -> dict[str, str] | None:
    width, position = len(table.headings), table.headings.index(column)
    cells = _rejoined(cells, table.delimiter, width)
    if len(cells) > width or (table.delimiter in _GAPS and len(cells) < width):
        return None
    row = dict(zip(table.headings, [*cells, *[""] * width], strict=False))
    if len(cells) < width or table.delimiter in _GAPS or width == 1:
        # It may as well be a line of the log, so it must prove itself.
        return row if _is_measure(row[column]) and len(cells) > min(position, 1) else None
    has_digits = any(character.isdigit() for cell in cells for character in cell)
    return row if has_digits or (row[column] and is_figure(row[column])) else None


def _rejoined(cells: list[str], delimiter: str, width: int) -> list[str]:
    """Without empty cells past the last column, and with a name whole that has the delimiter in it."""
    joined: list[str] = []
    while len(cells) > width and not cells[-1]:
        cells = cells[:-1]
    for cell in cells if len(cells) > width else ():
        if joined and sum(map(joined[-1].count, "([{<")) > sum(map(joined[-1].count, ")]}>")):
            joined[-1] += delimiter + cell
        else:
            joined.append(cell)
    cells = joined if len(joined) >= width else cells
    # Without brackets, only a row's one run of words is sure to be its name.
    words = [at for at, cell in enumerate(cells) if not is_figure(cell)]
    if len(cells) > width and words == list(range(len(cells) - width + 1)) and delimiter != " ":
        return [delimiter.join(cells[: len(words)]), *cells[len(words) :]]
    return cells


def _is_measure(cell: str) -> bool:
    return bool((number := number_in(cell)) and (not number[3] or parse_unit(number[3]).better))


def _looks_like_row(cells: list[str], table: Table, adjoins: bool) -> bool:
    if table.delimiter in _GAPS:
        return adjoins and len(cells) > 1 and _is_measure(cells[-1])
    return len(cells) > 1 and any(map(_is_measure, cells[1:])) and (adjoins or len(cells) > len(table.headings))
