"""Sees whether a host function runs: with a breakpoint at its entry, and no debugger, the run dies if it does."""

import shlex
import signal
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from runners.agent import shell
from runners.agent.workspace import Place

BREAKPOINTS = {62: b"\xcc", 183: b"\x00\x00\x20\xd4"}
"""By ELF's number for the processor: x86-64, and AArch64."""
_BUDGET = 60  # seconds
_TRAPPED = 128 + signal.SIGTRAP


@dataclass(frozen=True)
class EntryPoint:
    """Where a function starts in a file of the tree."""

    path: str
    offset: int
    code: bytes
    breakpoint: bytes


def sightings(
    entries: Mapping[str, Sequence[EntryPoint]], command: str, check: str | None, place: Place, seconds: float
) -> dict[str, list[str]]:
    """The functions that were seen in each. Both must have passed. One that is not seen may have run inlined."""
    deadline = time.monotonic() + min(seconds, _BUDGET)
    seen: dict[str, list[str]] = {"timed": [], "checked": []}
    for kind, line in (("timed", command), ("checked", check)):
        for name, places in entries.items():
            if line and time.monotonic() < deadline:
                with _broken(places, place):
                    finished, earlier = shell.run(place, line, deadline - time.monotonic(), {})
                # A test runner reports the death of a test with a status of its own.
                failed = kind == "checked" and finished.status and not finished.timed_out
                if failed or _TRAPPED in {finished.status, *earlier}:
                    seen[kind].append(name)
    return seen


def _in_octal(content: bytes) -> str:
    return "".join(f"\\{byte:03o}" for byte in content)


@contextmanager
def _broken(entries: Sequence[EntryPoint], place: Place) -> Iterator[None]:
    def write(contents: Sequence[bytes]) -> None:
        steps = [
            f"printf '{_in_octal(content)}' | dd of={shlex.quote(entry.path)} bs=1 seek={entry.offset} conv=notrunc"
            for entry, content in zip(entries, contents, strict=True)
        ]
        place.run("\n".join(steps))

    write([entry.breakpoint for entry in entries])
    yield
    write([entry.code for entry in entries])
