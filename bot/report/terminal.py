"""Printing reports and progress."""

import os
import sys

from bot.report.wording import printable
from rules.patterns import lazy

_COLOUR_CODE = lazy(r"\x1b\[\d+m")


def progress(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def write(report: str) -> None:
    """Colours show only on a terminal, and not under NO_COLOR."""
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    sys.stdout.buffer.write((report if coloured else _COLOUR_CODE.sub("", report)).encode(errors="replace"))
    sys.stdout.flush()
