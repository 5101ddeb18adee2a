"""Proposes the settings that read an output, for `init --try`. A person sees the rows before they count."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from runners.formats.delimited import SUMMARY
from runners.formats.figure import OutputError
from runners.formats.read import read
from runners.formats.settings import OutputSettings
from runners.formats.tables import tables
from runners.formats.text import plain, short_lines
from runners.formats.units import parse_unit, unit_at, unit_in

Settings = dict[str, Any]

_MOST_LINES = 5000
_LONGEST_SPELT = 12  # words and signs; a longer label is the row's name
_FIGURE = re.compile(r"(?<![\w.,])\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?(?![\d.])")
_VALUE = r"(?P<value>\d[\d.,e+-]*)"
_TOKEN = re.compile(r"[A-Za-z_]\w*|\d+(?:\.\d+)?|\S")
_STATED = re.compile(r"(?im)^\W*(?:all )?(?:times|timings|results|values)(?: are)? in (.+)")
_COUNTS = ("runs", "iterations", "iters", "reps", "samples")


def guess(output: str) -> Settings | None:
    text = plain(output)
    lines = short_lines(text).split("\n")[:_MOST_LINES]
    own = ({"format": name} for name in ("google-benchmark", "nvbench", "llama-bench"))
    for source in (own, _fields(text), _columns(lines), _patterns(lines)):
        for settings in source:
            with suppress(OutputError):
                if read(OutputSettings(**settings), text).results:
                    return settings
    return None


def _by_worth(names: Sequence[str]) -> list[str]:
    """Those that carry a unit: times before rates, and the steadier statistics first."""
    units = {name: parse_unit(unit_in(name)) for name in names}
    known = [name for name, unit in units.items() if unit.better]
    return sorted(known, key=lambda n: (units[n].better != "lower", bool(re.search(r"(?i)std|max|err|total", n))))


def _fields(text: str) -> Iterator[Settings]:
    names = dict.fromkeys(re.findall(r'"([^"\n]{1,60})"\s*:\s*\d', text))
    return ({"format": "json", "column": name} for name in _by_worth(list(names))[:3])


def _columns(lines: Sequence[str]) -> Iterator[Settings]:
    headers = [line for line in lines if not re.search(r"\d\.\d", line)]
    cells = (cell.strip() for line in headers for cell in re.split(r"[,;\t|│┃]|\s{2,}", line))
    names = [cell for cell in dict.fromkeys(cells) if len(cell) < 40 and not _FIGURE.search(cell)]
    # Where only a title or a footer has the unit, the first column that holds measurements is taken.
    stated = "" if _by_worth(names) else next(filter(None, map(unit_at, _STATED.findall("\n".join(lines)))), "")
    for column in list(filter(None, names))[:20] if stated else _by_worth(names)[:5]:
        for table in tables("\n".join(lines), column, ())[:1]:
            left = table.headings[: table.headings.index(column)]
            labels = [name for name in left if name and not unit_in(name) and name.casefold() not in _COUNTS]
            keys = [
                name for name in labels if not any(re.fullmatch(r"\d+\.\d+", row[name]) for row in table.rows.values())
            ]
            if stated and not any(re.fullmatch(r"[\d,]*\d[.,]\d+", row[column]) for row in table.rows.values()):
                continue
            if len(table.headings) > 1:
                more = {"keys": keys} if keys[1:] else {}
                yield {"format": "csv", "column": column, **more, **({"unit": stated} if stated else {})}


def _patterns(lines: Sequence[str]) -> Iterator[Settings]:
    """Lines are alike if the same word or sign leads to a figure of the same kind."""
    alike: dict[tuple[str, str, bool], list[list[str]]] = defaultdict(list)
    units = {}
    for line in lines:
        for figure in _FIGURE.finditer(line):
            before, rest = _TOKEN.findall(line[: figure.start()]), line[figure.end() :]
            with suppress(OutputError):
                after, label = unit_at(rest), _unit_in_label(line[: figure.start()]) if not rest.strip() else ""
                if (after or label) and not re.search(r"(?:±|\+/?-)\s*$", line[: figure.start()]):
                    # With its unit in the label, each label is another statistic.
                    lead = " ".join(map(_kind, before[-1:] if after else before))
                    lead = "" if after and all(map(str.isidentifier, before)) else lead
                    key = (lead, parse_unit(after or label).name, bool(after))
                    alike[key].append(before)
                    units[key] = after or label

    def worth(key: tuple[str, str, bool]) -> tuple[bool, bool, int]:
        is_summary = all(
            SUMMARY.match(" ".join(before)) or "elapsed" in " ".join(before).lower() for before in alike[key]
        )
        return is_summary and key[2], parse_unit(units[key]).better != "lower", -len(alike[key])

    for key in sorted(alike, key=worth)[:5]:
        start = rf"^\s*{_prefix(alike[key])}\s*{_VALUE}"
        if key[2]:
            spread = r"(?: *± *[\d.]+)?" if any("±" in line for line in lines) else ""
            yield {"format": "pattern", "pattern": rf"{start}{spread} *(?P<unit>{_units_like(units[key])})\b"}
        else:
            yield {"format": "pattern", "pattern": f"{start}$", "unit": units[key]}


def _unit_in_label(label: str) -> str:
    words = [*re.findall(r"cycles|(?<=[(\[])[^()\[\]]+", label), unit_in(label.rstrip(" :="))]
    return next((word for word in words if parse_unit(word).is_definite and word != "min"), "")


def _units_like(unit: str) -> str:
    """With any prefix, as programs choose one to suit the figure."""
    if parse_unit(unit).name == "s":
        return r"[mnuµ]?s\w*" + re.escape("".join(unit.partition("/")[1:]))
    return "[kKMGT]?" + re.escape(re.sub(r"^[kKMGT](?=[A-Z]|i)", "", unit))


def _kind(token: str) -> str:
    return "0" if token[0].isdigit() else token


def _prefix(lines: Sequence[Sequence[str]]) -> str:
    """What the lines' ends have in common is spelt out, with a group for each size. The rest is the row's name."""
    parts: list[str] = []
    names = {"name", "value", "unit"}
    shortest = min(map(len, lines))
    for back in range(1, shortest + 1):
        tokens = [line[-back] for line in lines]
        if len(set(map(_kind, tokens))) > 1 or (back == shortest and max(map(len, lines)) > shortest):
            break
        if not tokens[0][0].isdigit():
            parts.append(re.escape(tokens[0]))
        elif (parts and parts[-1] in _COUNTS) or any("." in token for token in tokens):
            parts.append(r"[\d.]+")
        elif len(set(tokens)) == 1 and len(lines) > 1:
            parts.append(r"\d+")
        else:
            words = {
                next((word for word in reversed(line[-back - 2 : -back]) if word.isidentifier()), "") for line in lines
            }
            if len(words) > 1 or (name := min(words) or f"size{back}") in names:
                break
            names.add(name)
            parts.append(rf"(?P<{name}>\d+)")
        labels = {tuple(map(_kind, line[:-back])) for line in lines}
        if tokens[0] == ":" and (len(labels) > 1 or len(min(labels)) > _LONGEST_SPELT):
            break
    if any(len(line) > len(parts) for line in lines):
        parts.append(r"(?P<name>\S.*?)")
    return r"\s*".join(reversed(parts))
