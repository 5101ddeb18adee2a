"""When the head's build may start from a copy of the base's, with only the changed files replaced.

A stale object would pass the base's code off as the head's. So this is only for CMake, which follows every header, and
for edits to sources that both trees have. Nothing of the head ever reaches the base.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from runners.agent.parcel import FILE, Entry, Parcel

SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl")
PROSE = (".md", ".rst")

Edits = Mapping[str, tuple[Entry | None, Entry | None]]
"""Each path at which the trees differ, with its entry in the base and in the head."""


def is_sound(command: str, edits: Edits) -> bool:
    steps = [step.split() for step in re.split(r"&&|[;\n|]", command) if step.strip()]
    by_cmake = all(step[0] == "cmake" and not {"-P", "-E"} & set(step) for step in steps)
    in_place = (
        old and new and old[0] == new[0] == FILE and path.endswith((*SOURCES, *PROSE))
        for path, (old, new) in edits.items()
    )
    return by_cmake and all(in_place)


def turn_into_head(parcel: Parcel, edits: Edits, tree: Path) -> None:
    """The files that are written are newer than all that was built, which is what makes CMake build them again."""
    parcel.restore({path: new[1] for path, (_, new) in edits.items() if new}, tree)
