import hashlib
from dataclasses import dataclass
from typing import Literal

Rule = Literal["guards", "stack", "numerics", "claims", "rebench", "policy"]
Severity = Literal["blocking", "warning", "note"]

NOT_ANALYSED = "not-analysed"
"""The kind of a `policy` warning about something that could not be checked. It keeps the verdict pending."""


@dataclass(frozen=True)
class Location:
    path: str
    line: int


@dataclass(frozen=True)
class Finding:
    """One thing to tell the author. All text is plain, but for `code spans`: each report escapes it for itself."""

    id: str
    rule: Rule
    kind: str
    severity: Severity
    message: str
    """What happened and why it matters."""
    remedy: str
    """What would clear it."""
    path: str | None = None
    line: int | None = None
    side: Literal["base", "head"] = "base"
    """The version of the file that `line` counts in."""
    also: tuple[Location, ...] = ()
    commit: str | None = None
    duplicate_of: str | None = None
    evidence: tuple[str, ...] = ()
    """Lines of code or log, shown as they are."""
    paste: tuple[str, ...] = ()
    """Lines of the remedy that are ready to paste: commands, or a line for the description."""


def stable_id(prefix: str, *content: object) -> str:
    """A short id, such as `G-3f09a1c2`. Give it no line number or commit sha, so that it survives a rebase."""
    digest = hashlib.sha256("\0".join(map(str, content)).encode("utf-8", "backslashreplace"))
    return f"{prefix}-{digest.hexdigest()[:8]}"
