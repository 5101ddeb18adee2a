"""Finding tables among lines: with pipes, even when hard-wrapped, or aligned with spaces."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rules.patterns import lazy

_WIDEST = 40
_RULE = lazy(r"[-+|:=─━┼├┤┌┐└┘┬┴╪═╞╡ \t]*+")
_PIPE = lazy(r"[|│]")
_CELL = lazy(r"\S++(?>(?: \S++)*)")
_VALUE = lazy(r"[-+~(]?\d[\d.,]*+ ?(?:[x×%]|[nuµm]?s|[A-Za-z]{1,5}/s|[TG]F\w{0,5})?\)?", re.I)
_RESULT = lazy(r"\d\)? ?\w{0,6} *+(?:->|→|\(was)|\d ?(?:[nuµm]s\b|[a-z]{1,5}/s|[tg]flop|%|[x×](?![\w×]))", re.I)
_JOINS_CELLS = lazy(r"\s*+(?:-+>|→|=>|\(|[nuµm]s\b)")


class Grid(NamedTuple):
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    end: int
    """The index of the first line after it."""


def is_rule(line: str) -> bool:
    return len(line.strip()) >= 3 and bool(line.strip("| \t")) and _RULE.fullmatch(line) is not None


def grid_at(lines: Sequence[str], start: int) -> Grid | None:
    """The table whose header is that line, if there is one."""
    first = lines[start]
    if is_rule(first):
        return None
    if _PIPE.search(first):
        return _piped(lines, start)
    return _aligned(lines, start) if "  " in first.strip() or "\t" in first.strip() else None


def _piped_cells(line: str) -> list[str]:
    inner = line.strip().replace("\\|", "¦").replace("│", "|").removeprefix("|").removesuffix("|")
    return [cell.strip() for cell in inner.split("|")]


def _piped(lines: Sequence[str], start: int) -> Grid | None:
    header, at = lines[start].strip(), start + 1
    edged = header.startswith(("|", "│"))
    rule = next((index for index in range(at, min(at + 4, len(lines))) if is_rule(lines[index])), None)
    if edged and rule and len(_piped_cells(header)) <= len(_piped_cells(lines[rule])):
        header, at = " ".join(lines[start:rule]), rule
    names = _piped_cells(header)
    if not 2 <= len(names) <= _WIDEST:
        return None
    rows: list[tuple[str, ...]] = []
    while at < len(lines) and (_PIPE.search(lines[at]) or is_rule(lines[at])):
        if not is_rule(lines[at]):
            row, last = _unwrapped_row(lines, at, len(names), edged)
            if any(row[len(names) :]) or (len(row) != len(names) and not (edged or rule == start + 1)):
                break
            rows.append((*row, *[""] * (len(names) - len(row)))[: len(names)])
            at = last
        at += 1
    return Grid(tuple(names), tuple(rows), at) if rows else None


def _unwrapped_row(lines: Sequence[str], at: int, width: int, edged: bool) -> tuple[list[str], int]:
    """A row's cells, and the last line that they take."""
    row = lines[at]
    for following in lines[at + 1 : at + 5]:
        count = len(_piped_cells(row))
        closes = edged and following.strip() == "|"
        if not closes and (count >= width and (not edged or "|" not in following or row.rstrip().endswith("|"))):
            break
        if len(_piped_cells(f"{row} {following}")) > width:
            break
        row, at = f"{row} {following}", at + 1
    return _piped_cells(row), at


def _aligned(lines: Sequence[str], start: int) -> Grid | None:
    header = list(_CELL.finditer(lines[start]))
    if not 2 <= len(header) <= _WIDEST or any(_VALUE.fullmatch(cell[0]) for cell in header):
        return None
    if lines[start].lstrip().startswith(("- ", "* ")) or _RESULT.search(lines[start]):
        return None  # a list's item or a line of results is no header
    rows: list[list[re.Match[str]]] = []
    at = start + 1
    while at < len(lines):
        if not is_rule(lines[at]):
            cells = list(_CELL.finditer(lines[at]))
            if len(cells) < 2 or not any(_VALUE.match(cell[0]) for cell in cells[1:]):
                break
            rows.append(cells)
        at += 1
    if not rows:
        return None
    unnamed_labels = all(len(row) > len(header) and row[0].end() <= header[0].start() for row in rows)
    names = ("",) * unnamed_labels + tuple(cell[0] for cell in header)
    spans = [(0, rows[0][0].end())] * unnamed_labels + [cell.span() for cell in header]
    return Grid(names, tuple(_under(spans, row) for row in rows), at)


def _under(spans: Sequence[tuple[int, int]], cells: Sequence[re.Match[str]]) -> tuple[str, ...]:
    """Cells in order where they are as many as the headings, and otherwise each under the nearest heading."""
    if len(cells) == len(spans):
        return tuple(cell[0] for cell in cells)
    if len(words := " ".join(cell[0] for cell in cells).split()) == len(spans):
        return tuple(words)
    row, column = [""] * len(spans), 0
    for cell in cells:
        while column + 1 < len(spans) and not _JOINS_CELLS.match(cell[0]):
            if _distance(cell, spans[column + 1]) >= _distance(cell, spans[column]):
                break
            column += 1
        row[column] = f"{row[column]} {cell[0]}".strip()
    return tuple(row)


def _distance(cell: re.Match[str], span: tuple[int, int]) -> int:
    """Negative where they overlap."""
    return max(cell.start(), span[0]) - min(cell.end(), span[1])
