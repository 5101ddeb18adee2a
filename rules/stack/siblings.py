"""Tells a copy from a sibling: like code, written for another purpose or put in another place."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from rules.git import Repository
from rules.patterns import lazy
from rules.stack.match import Match
from rules.stack.patch import WORD, Line, Patch, PatchHunk, additions

_DEFINITION = lazy(
    rb"\s*(?:(?:async |pub )?(?:def|class|struct|fn|func|function|#\s*define)\s+(\w+)"
    rb"|[A-Z_]*TEST\w*\(([^()]*)\)"
    rb"|(?!(?:return|else|if|elif|for|while|with|assert|raise|throw|and|or|not|in|yield|await|new)\b)"
    rb"(?:[\w:<>,*&]+(?:\(\w*\))? ){1,8}[*&]?([\w:]+)\([^;]*(?:[,({]|\{.*\}|\))\s*$)"
)
_IMPORT = lazy(rb"#\s*include\b|import |from \S+ import |\s*$")  # it means the same wherever it stands
_NEAR = 3  # lines


def are_siblings(repo: Repository, match: Match) -> bool:
    ours, theirs = _definitions(match.copies), _definitions([match.original])
    if ours & theirs:
        return len(ours & theirs) * 3 < min(len(ours), len(theirs)) and not _share_other_work(match)
    if ours and theirs and not _share_other_work(match):
        return True
    old = repo.blobs(blob for patch in (*match.copies, match.original) for blob in _old_blobs(patch, match))
    return (_name_other_things(match, old) and not _replace_same_lines(match)) or not _in_same_place(match, old)


def define_other_things(match: Match) -> bool:
    ours, theirs = _definitions(match.copies), _definitions([match.original])
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _replace_same_lines(match: Match) -> bool:
    """Siblings each add their own. They do not put the same new lines in place of the same old ones."""
    counts = [count for (_, line), count in match.shared_lines.items() if WORD.search(line)]
    return min(-sum(count for count in counts if count < 0), sum(count for count in counts if count > 0)) >= 2


def _old_blobs(patch: Patch, match: Match) -> list[str]:
    texts = {hunk.path for hunk in patch.hunks if hunk.start}
    return [patch.edits[path].old for path in texts & match.original.edits.keys()]


def _defined(line: bytes) -> bytes | None:
    found = _DEFINITION.match(line[:300])
    return found[found.lastindex or 0] if found else None


def _definitions(patches: Iterable[Patch]) -> set[Line]:
    """The outermost functions, classes and tests that the patches add."""
    names = set()
    for patch in patches:
        for hunk in patch.hunks:
            kept = set(map(_defined, hunk.side(b"-")))
            found = [(len(line) - len(line.lstrip()), name) for line in hunk.side(b"+") if (name := _defined(line))]
            outermost = min((indent for indent, _ in found), default=0)
            names |= {(hunk.path, name) for indent, name in found if indent == outermost and name not in kept}
    return names


def _share_other_work(match: Match) -> bool:
    """Outside their new definitions they agree too, as after a rename in review."""
    outside = set()
    for hunk in (hunk for copy in match.copies for hunk in copy.hunks if hunk.start):
        added = hunk.side(b"+")
        first = next((place for place, line in enumerate(added) if _defined(line)), None)
        lines = [*hunk.side(b"-"), *(added if first is None else ())]
        outside |= {(hunk.path, line) for line in lines if WORD.search(line)}
    agreed = len(outside & match.shared_lines.keys())
    return agreed >= 4 and agreed * 2 > len(outside)


def _name_other_things(match: Match, old: dict[str, bytes]) -> bool:
    """The words that each brings to the files differ, so what they share was boilerplate there already."""
    first = [patch.edits[path].old for patch in (match.copies[0], match.original) for path in patch.edits]
    known = {word for blob in set(first) & old.keys() for word in WORD.findall(old[blob])}
    paths = {path for path, _ in match.shared_lines}
    ours, theirs = (
        {word for path, line in additions(lines) if path in paths for word in WORD.findall(line)} - known
        for lines in (match.lines, match.original.lines)
    )
    return len(ours & theirs) * 3 < min(len(ours), len(theirs))


def _in_same_place(match: Match, old: dict[str, bytes]) -> bool:
    """Most of the lines that they share are at the same spot of the file."""
    near = far = 0.0
    for copy in match.copies:
        for path in {hunk.path for hunk in copy.hunks} & match.original.edits.keys():
            before, other = (old.get(patch.edits[path].old, b"") for patch in (copy, match.original))
            theirs = [_span(hunk) for hunk in match.original.hunks if hunk.path == path]
            blocks = _alike(before, other)
            for hunk in (hunk for hunk in copy.hunks if hunk.path == path):
                weight = sum((path, line) in match.shared_lines for line in hunk.side(b"+", b"-")) or 0.01
                start, stop = _carried(_span(hunk), blocks)
                anywhere = not before or not other or all(map(_IMPORT.match, hunk.side(b"+", b"-")))
                if anywhere or any(a - _NEAR <= stop and start <= b + _NEAR for a, b in theirs):
                    near += weight
                else:
                    far += weight
    return near * 2 >= far


def _span(hunk: PatchHunk) -> tuple[int, int]:
    """From its first changed line to its last, counted from 0."""
    return hunk.start, max(hunk.start, hunk.start + len(hunk.side(b" ", b"-")) - 2)


def _alike(one: bytes, other: bytes) -> Sequence[tuple[int, int, int]]:
    lines = one.split(b"\n")
    if one == other:
        return [(0, 0, len(lines)), (len(lines), len(lines), 0)]
    return SequenceMatcher(None, lines, other.split(b"\n")).get_matching_blocks()


def _carried(span: tuple[int, int], blocks: Sequence[tuple[int, int, int]]) -> tuple[int, int]:
    """Where a span of one file lies in the other. An end in lines that differ widens it to cover them."""
    start, stop = span
    low = max((b + min(start - a, length) for a, b, length in blocks if a < start), default=0)
    high = min((b + max(stop - a, 0) for a, b, length in blocks if a + length > stop), default=blocks[-1][1])
    return low, high
