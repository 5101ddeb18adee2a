"""Any log, by a regular expression with named groups."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from runners.formats.delimited import SUMMARY
from runners.formats.figure import Entry, Figure, OutputError, Shape, Unread, row_name, shape_of
from runners.formats.numbers import quantities
from runners.formats.settings import OutputSettings
from runners.formats.units import parse_unit, unit_at

UNNAMED = "result"
_GROUP = re.compile(r"\(\?P<(\w+)>((?:\\.|\[(?:\\.|[^]\\])*\]|[^()\\\[]|\((?:\\.|[^()\\])*\))*)\)")
_ANY = {"value": r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?", "unit": r"[^\W\d][\w/]*"}
_NEAR = 60  # characters round a figure that can bear on it


def read(text: str, settings: OutputSettings) -> Iterator[Entry]:
    lines = [line.rstrip() for line in text.split("\n")]  # padding that nobody sees must not defeat a `$`
    text, expression = "\n".join(lines), settings.pattern or ""
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    found = list(re.finditer(expression, text, re.MULTILINE))
    # Unless the pattern has a comma of its own, one between digits is part of the number.
    marks = "." if "," in re.sub(r"\[.*?\]|\{.*?\}", "", expression) else ".,"
    written = [_whole_number(match, marks) for match in found]
    covered: set[int] = set()
    for match, cell, read in zip(found, written, quantities(written, settings.decimal), strict=True):
        start = max(match.start("value"), match.start())
        line = bisect_right(starts, start) - 1
        covered.update(range(bisect_right(starts, match.start()) - 1, line + 1))
        after = text[start + len(cell) : start + len(cell) + _NEAR]
        unit = match.groupdict().get("unit") or read.unit
        unit = unit if parse_unit(unit).is_definite else unit_at(after) or unit
        name, shape = _identity(match)
        before = text[max(starts[line], start - 4 * _NEAR) : start]
        yield Figure(name, read.value, unit, shape, line, details=(before,), mark=read.mark)
    yield from _near_misses(lines, covered, expression)


def _identity(match: re.Match[str]) -> tuple[str, Shape]:
    groups = match.groupdict("")
    shape = shape_of({key: part for key, part in groups.items() if part and key not in ("name", "value", "unit")})
    return row_name(" ".join(groups.get("name", "").split()), shape) or UNNAMED, shape


def _whole_number(match: re.Match[str], marks: str) -> str:
    """A group such as `[\\d.]+` takes only a part of `1,024.5` or `2e-05`."""
    (start, end), value = match.span("value"), match["value"] or ""
    before, after = match.string[max(0, start - _NEAR) : max(0, start)], match.string[end : end + _NEAR]
    if value[:1].isdigit() and (lost := re.search(rf"(?<![\w.])\d[\d{marks}]*(?:[eE][-+]?)?\Z", before)):
        whole = lost[0] + value
        raise OutputError(
            f"`pattern` takes only `{value}` of the figure `{whole}`; let its `value` group match all of it"
        )
    rest = re.match(rf"\d*(?:[{marks}]\d+)*(?:[eE][-+]?\d+)?", after) if value[-1:].isdigit() else None
    return value + (rest[0] if rest else "")


def _near_misses(lines: list[str], covered: set[int], expression: str) -> Iterator[Unread]:
    """Lines next to the rows that fail only on how a name, a number or a unit is spelt."""
    try:
        loose = re.compile(_GROUP.sub(_loosened, expression))
    except re.error:
        return
    seen = set(covered)
    waiting = [line + step for line in sorted(covered) for step in (-1, 1)]
    for line in waiting:
        if line in seen or not 0 <= line < len(lines):
            continue
        seen.add(line)
        if not lines[line]:
            waiting += [line - 1, line + 1]
        if not (match := loose.search(lines[line])):
            continue
        name, unit = _identity(match)[0], match.groupdict().get("unit")
        is_prose = SUMMARY.match(name) or re.search(r"\b(?:time|elapsed|took|total)\b", name, re.IGNORECASE)
        if not is_prose and (unit is None or parse_unit(unit).better):
            waiting += [line - 1, line + 1]
            yield Unread(name, line)


def _loosened(group: re.Match[str]) -> str:
    """A group that spells its names out chooses among the rows, and stays."""
    is_open = re.search(r"(?:\\[wSd]|\])[+*]", group[2])
    label = ".{1,200}?" if group[1] == "name" else r"\S{1,40}?"
    return f"(?P<{group[1]}>{_ANY.get(group[1]) or (label if is_open else group[2])})"
