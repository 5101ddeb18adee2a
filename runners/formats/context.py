"""What the lines round a figure say of it: which row it is, and in what unit."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from runners.formats.figure import Entry, Figure, OutputError, Unread
from runners.formats.settings import OutputSettings
from runners.formats.units import parse_unit, unit_at

_COUNTER = r"(?:run|iter(?:ation)?|rep(?:eat|etition)?|round|trial|step|epoch|sample|call|attempt|pid|seed)s?"
# What differs between two runs of one benchmark, or between repeats of one row, cannot name a row.
_PASSING = re.compile(
    r"\d{4}-\d\d-\d\dT?|\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?Z?|0x[\da-f]+|\(\s*\d+\.\d+[^()]{0,20}\)"
    r"|(?<![\w.])\d[\d,]*(?:\.\d+(?:e[-+]?\d+)?|e[-+]\d+)(?: ?[a-zµμ%/]+)?|\b\d+ ?(?:[mnuµμ]?s|%|\w+/s)(?!\w)"
    rf"|(?<![a-z]){_COUNTER}[\s#:=]*\d+(?: ?(?:/|of) ?\d+)?|\b\d+ {_COUNTER}\b",
    re.IGNORECASE,
)
_DECORATION = " \t#*=-_~:|+,[]" + "".join(map(chr, range(0x2500, 0x2580)))
_FARTHEST = 100  # lines of log above a row that may hold its heading
_STATEMENT = re.compile(
    r"(?:\b(?:in|are)\s|^\W*(?=[\w/]+\W*$)|\bunits?\s*(?:[:=]|is\b|are\b))\s*\(?|(?P<bracket>[(\[])", re.IGNORECASE
)


def with_headings(entries: Sequence[Entry], lines: Sequence[str]) -> list[Entry]:
    """Figures of one name are repeats only if nothing sets them apart. Otherwise each gets a `heading`."""
    namesakes = defaultdict(list)
    for position, entry in enumerate(entries):
        if isinstance(entry, Figure):
            namesakes[entry.name].append((position, entry))
    told, outline = list(entries), _Outline(entries, lines)
    for group in namesakes.values():
        if len(group) > 1:
            for (position, figure), heading in zip(group, outline.headings([f for _, f in group]), strict=True):
                told[position] = replace(figure, heading=heading)
    return told


class _Outline:
    def __init__(self, entries: Sequence[Entry], lines: Sequence[str]) -> None:
        self._lines = lines
        self._prose = _prose(entries, lines)
        self._steady = cache(_steady)

    def headings(self, figures: Sequence[Figure]) -> list[str]:
        above = [self._between(a.line if a else -1, b.line) for a, b in zip([None, *figures], figures, strict=False)]
        beside = [dict.fromkeys(filter(None, map(self._steady, figure.details))) for figure in figures]
        everywhere = set.intersection(*({*lines, *labels} for lines, labels in zip(above, beside, strict=True)))
        if all(everywhere.issuperset(lines) for lines in above[1:]):
            above[0] = {}  # what opens the output is no heading
        headings: list[str] = []
        counts: Counter[str] = Counter()
        section: tuple[object, list[str]] | None = None
        said: set[str] = set()
        title = ""
        for figure, lines, labels in zip(figures, above, beside, strict=True):
            new = [text for text in lines if text not in everywhere]
            own = [text for text in labels if text not in everywhere and not text.endswith("=")]
            if section != (figure.table, own) or not said.issuperset(new):
                section, said = (figure.table, own), set(new)
                title = self._title(lines[new[-1]]) if new else title
                heading = " ".join([title, *own]).strip()[:200]
                counts[heading] += 1
            headings.append(heading if counts[heading] == 1 else f"{heading} #{counts[heading]}".strip())
        return headings if counts.total() > 1 else [""] * len(figures)

    def _between(self, start: int, end: int) -> dict[str, int]:
        """The text of the other lines there, with where each last stands in `_prose`. The nearest comes last."""
        last = bisect_left(self._prose, end)
        found: dict[str, int] = {}
        for at in range(max(bisect_left(self._prose, start), last - _FARTHEST), last):
            if text := self._steady(self._lines[self._prose[at]]):
                found.pop(text, None)
                found[text] = at
        return found

    def _title(self, at: int) -> str:
        """That line, after those that it is indented under."""
        parts, depth = [], 1000
        for line in (self._lines[number] for number in reversed(self._prose[max(0, at - 2 * _FARTHEST) : at + 1])):
            if (indent := len(line) - len(line.lstrip())) < depth and self._steady(line):
                parts.append(self._steady(line))
                if not (depth := indent):
                    break
        return " ".join(reversed(parts))


def _steady(text: str) -> str:
    text = " ".join(_PASSING.sub(" ", text).split())
    return "" if re.fullmatch(r"\w+=", text) else text.strip(_DECORATION)


def _prose(entries: Sequence[Entry], lines: Sequence[str]) -> list[int]:
    """The numbers of the lines that are no rows."""
    rows = {entry.line for entry in entries if isinstance(entry, Figure | Unread)} - {-1}
    return [number for number, line in enumerate(lines) if number not in rows and line.strip()] if rows else []


def with_stated_units(entries: Sequence[Entry], lines: Sequence[str], settings: OutputSettings) -> list[Entry]:
    """A bare figure takes its unit from a title or footer such as `Times are in microseconds`."""
    bare = {at: entry for at, entry in enumerate(entries) if isinstance(entry, Figure) and _is_bare(entry)}
    if not bare:
        return list(entries)
    first, *_, last = [next(iter(bare.values())), *bare.values()]
    expected = parse_unit(settings.unit or first.unit)
    stated = {}
    for number in _prose(entries, lines):
        for unit in _units_in(lines[number]):
            known = parse_unit(unit)
            if (
                known.name == expected.name
                if expected.is_definite
                else known.better == (settings.better or expected.better)
            ):
                stated[number] = unit
                break
    places = list(stated)
    if not places:
        return list(entries)
    are_titles = places[0] < first.line
    if are_titles and places[-1] > last.line and len(set(map(parse_unit, stated.values()))) > 1:
        told = " and ".join(f"`{lines[number].strip()[:60]}`" for number in (places[0], places[-1]))
        raise OutputError(
            f"the figures' unit is unsure, as the output says {told}; print it in the heading or the rows"
        )
    told_of = list(entries)
    for at, figure in bare.items():
        nearest = min(bisect_left(places, figure.line) - are_titles, len(places) - 1)
        told_of[at] = replace(figure, unit=stated[places[nearest]])
    return told_of


def _is_bare(figure: Figure) -> bool:
    unit = parse_unit(figure.unit)
    return figure.line >= 0 and not unit.is_definite and bool(unit.better or not unit.name)


def _units_in(line: str) -> list[str]:
    """A line with a figure of its own, such as `setup (s): 3.1`, speaks of that."""
    has_figure = re.search(r"\d[.,]\d|[:=]\s*\d+\s*$", line)
    found = (
        (unit_at(line[lead.end() : lead.end() + 60]), lead) for lead in _STATEMENT.finditer(line) if not has_figure
    )
    return [unit for unit, lead in found if unit and not (lead["bracket"] and unit in ("min", "h"))]
