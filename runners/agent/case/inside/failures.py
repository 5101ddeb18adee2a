"""What an error says, in one line."""

import re
from collections.abc import Sequence

_MOST_CAUSES = 20  # an error can be its own
_QUOTED_SOURCE = re.compile(r"(?s)\n.*\n *\^ *\n")


def summary(error: BaseException) -> str:
    """Triton's errors give a place, quote the kernel's source, and leave the reason to their end or to their cause."""
    text = f"{type(error).__name__}: {str(error).strip()}"
    for _ in range(_MOST_CAUSES):
        if error.__cause__:
            error = error.__cause__
            text += f"\n{type(error).__name__}: {error}"
    return gist(text.splitlines()).removesuffix(":")


def gist(lines: Sequence[str]) -> str:
    """The first line, and the next if the first only leads up to it, as NumPy's and Triton's do."""
    lines = _QUOTED_SOURCE.sub("\n", "\n".join(lines)).splitlines()
    outermost_first = sorted(filter(str.strip, lines), key=lambda line: len(line) - len(line.lstrip()))
    first, *rest = [*map(str.strip, outermost_first)] or [""]
    return " ".join([first, *rest[: first.endswith(":")]])
