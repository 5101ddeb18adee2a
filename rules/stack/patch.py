"""A commit's content as counts of what it adds and removes.

Counts add up: a squash is the sum of its commits, and a revert is the negative of one, however git cuts the hunks.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import TypeVar

from rules.git import Repository
from rules.patterns import lazy
from rules.stack import edits
from rules.stack.edits import Edit

K = TypeVar("K")
Line = tuple[str, bytes]
"""A path and a line's text."""

WORD = lazy(rb"\w+")
_TOKEN = lazy(rb"\w+|[^\w\s]+")
_START = lazy(rb"-(\d+)")
_LINE_WEIGHT = 3  # a whole line counts as this many runs of tokens


@dataclass(frozen=True)
class PatchHunk:
    path: str
    start: int
    """Its first line in the old file."""
    rows: tuple[bytes, ...]

    def side(self, *signs: bytes) -> list[bytes]:
        return [row[1:] for row in self.rows if row[:1] in signs]


@dataclass(frozen=True, eq=False)
class Patch:
    commit: str
    edits: Mapping[str, Edit]
    """Every file that the commit changes."""
    hunks: tuple[PatchHunk, ...]
    """Those of the files that were read."""

    @cached_property
    def lines(self) -> dict[Line, int]:
        """How many times each line is added, or if negative, removed."""
        counts: Counter[Line] = Counter()
        for hunk in self.hunks:
            counts.update(zip(repeat(hunk.path), hunk.side(b"+")))
            counts.subtract(zip(repeat(hunk.path), hunk.side(b"-")))
        return {line: count for line, count in counts.items() if count}

    @cached_property
    def content(self) -> dict[int, int]:
        """Counts of lines and of runs of three tokens. The runs survive reformatting, and show a line's move."""
        added: Counter[int] = Counter()
        removed: Counter[int] = Counter()
        for hunk in self.hunks:
            for sign, counts in ((b"+", added), (b"-", removed)):
                tokens = _TOKEN.findall(b"\n".join(hunk.side(sign, b" ")))
                counts.update(map(hash, zip(repeat(hunk.path), tokens, tokens[1:], tokens[2:])))
        added.subtract(removed)
        added.update({hash(line): count * _LINE_WEIGHT for line, count in self.lines.items()})
        return {feature: count for feature, count in added.items() if count}

    def under(self, moved: Mapping[str, str]) -> "Patch":
        """The same change, had the files been moved first."""
        made = {moved.get(path, path): edit for path, edit in self.edits.items()}
        return Patch(
            self.commit, made, tuple(replace(hunk, path=moved.get(hunk.path, hunk.path)) for hunk in self.hunks)
        )


def read(
    repo: Repository, commits: Mapping[str, Mapping[str, Edit]], paths: Collection[str] | None = None
) -> dict[str, Patch]:
    """The patches of commits whose edits are known, cut down to `paths` if given."""
    wanted = {path for made in commits.values() for path in made if paths is None or path in paths}
    diffs = dict(edits.diffs(repo, list(commits), wanted, context=1)) if wanted else {}
    return {
        commit: Patch(
            commit, made, tuple(h for path in made if path in wanted for h in _hunks(path, made[path], diffs))
        )
        for commit, made in commits.items()
    }


def _hunks(path: str, edit: Edit, diffs: Mapping[Edit, bytes]) -> list[PatchHunk]:
    if edit not in diffs:  # binary, empty or very large: the blob stands for its lines
        sides = ((b"-", edit.old), (b"+", edit.new))
        return [PatchHunk(path, 0, tuple(sign + f"(blob {blob})".encode() for sign, blob in sides if blob))]
    texts = diffs[edit].removeprefix(b"@@ ").split(b"\n@@ ")
    return [
        PatchHunk(path, int(start[1]), tuple(text.split(b"\n")[1:])) for text in texts if (start := _START.match(text))
    ]


def total(parts: Iterable[Mapping[K, int]]) -> dict[K, int]:
    counts: Counter[K] = Counter()
    for part in parts:
        counts.update(part)
    return {key: count for key, count in counts.items() if count}


def negated(counts: Mapping[K, int]) -> dict[K, int]:
    return {key: -count for key, count in counts.items()}


def common(one: Mapping[K, int], other: Mapping[K, int]) -> dict[K, int]:
    """What both add, and what both remove."""
    return {key: min(one[key], other[key], key=abs) for key in one.keys() & other.keys() if one[key] * other[key] > 0}


def additions(counts: Mapping[K, int]) -> dict[K, int]:
    return {key: count for key, count in counts.items() if count > 0}


def size(counts: Mapping[K, int]) -> int:
    return sum(map(abs, counts.values()))


def share(part: Mapping[K, int], whole: Mapping[K, int]) -> float:
    return size(part) / max(size(whole), 1)
