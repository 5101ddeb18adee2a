"""Figures as logs and spreadsheets write them."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from runners.formats.figure import Mark, OutputError

_DIGITS = r"[-+]?(?:\d(?:[\d.,]|[_'\s](?=\d{3}))*|[.,]\d+)"
_NUMBER = re.compile(rf"({_DIGITS})(e[-+]?\d+)?\s*(\D*)", re.IGNORECASE)
_SPREAD = re.compile(r"\(?(?:±|\+/?-)\s*[\d.,]+(?:e[-+]?\d+)?\s*%?\s*([^\d)]*)\)?\s*(\D*)$", re.IGNORECASE)
_NOT_RUN = re.compile(
    r"|[-–—]+|[-+]?(?:nan|inf)|n/?a|<na>|none|null|skip(?:ped)?|oom|error|unsupported|not supported", re.I
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234 are each read both ways


class Quantity(NamedTuple):
    value: float
    unit: str
    mark: Mark


def quantities(cells: Sequence[str], decimal: str | None = None, *, comma_if_unclear: bool = False) -> list[Quantity]:
    """Each cell's number and the unit after it. The cells share one decimal mark, which any of them may show."""
    parsed = [_split(cell) for cell in cells]
    marked = [digits for digits, _, _ in parsed if "," in digits or "." in digits]
    mark: Mark = None
    if decimal:
        comma = decimal == ","
    elif clear := [digits for digits in marked if not _EITHER.fullmatch(digits)]:
        comma = any(_has_decimal_comma(digits) for digits in clear)
        mark = "comma" if comma else None
    else:
        comma = comma_if_unclear and any("," in digits for digits in marked)
        mark = "comma" if comma else "unclear" if marked else None
    return [Quantity(_value(digits, exponent, comma), unit, mark) for digits, exponent, unit in parsed]


def number_in(cell: str) -> re.Match[str] | None:
    """Its digits, exponent and unit. Of `1.5 ± 0.1 ms` and `1.5 ms ± 9 us`, the mean's."""
    cell = cell.strip()
    if (spread := _SPREAD.search(cell)) and (mean := cell[: spread.start()].strip()):
        cell = f"{mean} {spread[1] or spread[2]}" if mean[-1].isdigit() else mean
    return _NUMBER.fullmatch(cell.strip())


def is_figure(cell: str) -> bool:
    return bool(number_in(cell) or _NOT_RUN.fullmatch(cell.strip()))


def _split(cell: str) -> tuple[str, str, str]:
    if not is_figure(cell):
        raise OutputError(f"`{cell.strip()[:40]}` stands where a figure should; check `column` or `pattern`")
    if not (number := number_in(cell)):
        return "", "", ""
    return re.sub(r"[_'\s]", "", number[1]).rstrip(".,"), number[2] or "", number[3]


def _has_decimal_comma(digits: str) -> bool:
    return digits.rfind(",") > digits.rfind(".") and not _GROUPED.fullmatch(digits)


def _value(digits: str, exponent: str, comma: bool) -> float:
    if not digits:
        return math.nan
    plain = digits.translate(str.maketrans(",.", ".,")) if comma else digits
    try:
        return float((plain.replace(",", "") if _GROUPED.fullmatch(plain) else plain) + exponent)
    except ValueError:
        raise OutputError(f"`{digits[:40]}` does not use the other figures' decimal mark; print them alike") from None
