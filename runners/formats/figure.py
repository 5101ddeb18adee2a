"""What every reader gives."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Shape = dict[str, bool | int | float | str]
Mark = Literal["comma", "unclear"] | None
"""`comma` where the output shows a decimal comma; `unclear` where it has only such figures as 1,234 or 1.234."""


class OutputError(Exception):
    """The output cannot be read. The message names the cause and the remedy."""


@dataclass(frozen=True)
class Figure:
    """One row's result. Rows of one name and heading are repeats; a value of NaN is a row that was not run."""

    name: str
    value: float
    unit: str
    shape: Shape = field(default_factory=dict)
    line: int = -1
    """Of the output, in a format that has lines."""
    table: object = None
    """Rows of different tables are never repeats."""
    details: tuple[str, ...] = ()
    """What else its row says, which may set it apart from another of its name."""
    summary: bool = False
    """It is the total or the average of other rows."""
    mark: Mark = None
    heading: str = ""


@dataclass(frozen=True)
class Unread:
    """A line that looks like a row, and could not be read as one."""

    name: str
    line: int
    text: str = ""


@dataclass(frozen=True)
class FailedRow:
    """A row that the benchmark itself reports as failed."""

    name: str
    reason: str
    incorrect: bool = False
    """It ran, and gave the wrong result."""


Entry = Figure | FailedRow | Unread


def shape_of(parameters: Mapping[str, object]) -> Shape:
    """Parameters with their numbers as numbers, so that `1024`, `"1024"` and `1024.0` are one size."""
    return {name: _typed(value) for name, value in parameters.items()}


def _typed(value: object) -> bool | int | float | str:
    if isinstance(value, bool):
        return value
    text = str(value).strip()
    if not re.fullmatch(r"-?\d{1,18}(?:\.\d{0,18})?(?:e[-+]?\d\d?)?", text, re.ASCII | re.IGNORECASE):
        return text
    if text.lstrip("-").isdigit():
        return int(text)
    return int(float(text)) if float(text).is_integer() else float(text)


def sizes_in(name: str) -> Shape:
    """Of `MUL_MAT(type=q4_0,m=4096)`, its m."""
    return shape_of(dict(re.findall(r"(?<!\w)([A-Za-z_]\w*)=(\d+)(?![\w.])", name)))


def row_name(title: str, shape: Shape) -> str:
    return " ".join([title, *(f"{name}={value}" for name, value in shape.items())]).strip()


def varying(rows: Sequence[Mapping[str, object]], names: Iterable[str]) -> list[str]:
    """Those of `names` in which the rows differ."""
    return [name for name in names if any(row.get(name) != rows[0].get(name) for row in rows)]


Failure = FailedRow  # its released name
