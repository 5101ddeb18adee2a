"""Triton's `perf_report`: the tables of `print_data=True`, or the CSV files of `save_path`."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from runners.formats.figure import Entry, Figure, OutputError, row_name, shape_of
from runners.formats.numbers import quantities
from runners.formats.settings import OutputSettings
from runners.formats.tables import fold
from runners.formats.units import unit_in

_FIGURE = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?|nan|-?inf|none|", re.IGNORECASE)
_WITH_UNIT = re.compile(r".+ \(.*\)")


@dataclass(frozen=True)
class _Table:
    title: str
    headings: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def column(self, heading: str) -> list[str]:
        position = self.headings.index(heading)
        return [row[position] for row in self.rows]


def read(text: str, settings: OutputSettings) -> Iterator[Entry]:
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    found = list(_printed(lines)) or _saved(lines)
    wanted = [table for table in found if any(_is_chosen(heading, settings) for heading in table.headings)]
    for number, table in enumerate(wanted or found):
        keys = _keys(table, settings)
        providers = [heading for heading in table.headings if heading not in keys]
        chosen = [heading for heading in providers if not settings.column or _is_chosen(heading, settings)]
        if len(chosen) > 1 and not settings.column:
            chosen = [heading for heading in chosen if fold(heading).partition("(")[0] == "triton"]
        if len(chosen) != 1:
            # Another library's column is the same on both sides, and would water a true gain down to a refutation.
            raise OutputError(f"set `column` to the provider to compare, one of: {', '.join(providers[:10])}")
        sizes = {key: table.column(key) for key in keys}
        for position, (value, _, _) in enumerate(quantities(table.column(chosen[0]))):
            shape = shape_of({key: cells[position] for key, cells in sizes.items()})
            yield Figure(row_name(table.title, shape), value, unit_in(chosen[0]), shape, table=number)


def _is_chosen(heading: str, settings: OutputSettings) -> bool:
    return bool(settings.column) and f"{fold(heading)}(".startswith(f"{fold(settings.column or '')}(")


def _keys(table: _Table, settings: OutputSettings) -> list[str]:
    if settings.keys:
        keys = [heading for heading in table.headings if fold(heading) in map(fold, settings.keys)]
        if not keys:
            raise OutputError(f"none of `keys` is among the columns {', '.join(table.headings[:10])}; fix it")
        return keys
    unmarked = list(takewhile(lambda heading: not _WITH_UNIT.fullmatch(heading), table.headings))
    if not unmarked:
        raise OutputError(f"the table starts with `{table.headings[0]}` and not with its sizes; list those in `keys`")
    if _WITH_UNIT.fullmatch(last := table.headings[-1]) and (last.endswith("()") or unit_in(last)):
        return unmarked

    # Older versions do not mark the providers: the sizes are the leading columns of whole numbers or words.
    def is_size(heading: str) -> bool:
        cells = table.column(heading)
        return not _is_chosen(heading, settings) and not any(
            _FIGURE.fullmatch(cell) and not re.fullmatch(r"\d+(?:\.0+)?", cell) for cell in cells
        )

    return [unmarked[0], *takewhile(is_size, unmarked[1 : len(table.headings) - 1])]


def _printed(lines: list[str]) -> Iterator[_Table]:
    """pandas prints rows numbered from 0. Headings and cells may hold spaces."""
    for start in range(2, len(lines)):
        title, header = lines[start - 2 : start]
        if not (title.endswith(":") and header.startswith(" ") and lines[start].startswith("0 ")):
            continue
        end = start
        while end < len(lines) and lines[end].startswith(f"{end - start} "):
            end += 1
        rows = lines[start:end]
        if " ... " in header or header.endswith("\\") or any(line.startswith("..") for line in lines[end : end + 1]):
            raise OutputError("pandas has shortened the table; pass `save_path`, and name its CSV files in `output`")
        headings, *cells = _split(header, rows)
        if len(headings) > 1:
            yield _Table(title.removesuffix(":"), headings, cells)


def _split(header: str, rows: list[str]) -> list[list[str]]:
    """At the gaps, where they agree. Otherwise where all lines' words end, as pandas aligns them on the right."""
    lines = [re.split(r"\s{2,}", header.strip()), *(row.split()[1:] for row in rows)]
    if len(set(map(len, lines))) == 1:
        return lines
    ends = sorted(set.intersection(*({word.end() for word in re.finditer(r"\S+", row)} for row in [header, *rows])))
    spans = list(pairwise([len(str(len(rows) - 1)), *ends]))
    return [[line[left:right].strip() for left, right in spans] for line in [header, *rows]]


def _saved(lines: list[str]) -> list[_Table]:
    found: list[_Table] = []
    for line in lines:
        cells = [cell.strip() for cell in next(csv.reader([line], skipinitialspace=True))]
        if len(cells) > 1 and not _FIGURE.fullmatch(cells[-1]):
            found.append(_Table("", cells))
        elif found and len(cells) == len(found[-1].headings) and any(cells):
            found[-1].rows.append(cells)
    return [table for table in found if table.rows]
