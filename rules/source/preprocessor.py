"""Takes comments and directives out of C text, and keeps every other byte in its place."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

from rules.patterns import lazy
from rules.source.body import flag_formula
from rules.source.jinja import without_jinja
from rules.source.logic import FALSE, TRUE, Formula
from rules.source.program import Unreadable

_COMMENT_OR_STRING = lazy(
    rb"""//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)|R"([^\s()\\]{0,16})\(.*?(?:\)\1"|\Z)|"(?:\\.|[^"\\\n])*"?"""
    rb"""|'(?:\\.\w*|[^'\\\n])'""",
    re.S,
)
_DIRECTIVE = lazy(rb"^[ \t]*#[ \t]*(\w*)((?:\\[ \t]*\n|[^\n])*)", re.M)
_BLANK = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_SPACED_LAUNCH = lazy(rb"<< <")
_ASSERT = lazy(rb"\bassert(?=\s*\()")
SWITCHED_OFF = "switch_is_flipped"
"""The condition of code that a `#define` in its own file leaves out."""
_OUTCOMES: dict[Formula, bool] = {TRUE: True, FALSE: False}
_BRACKETS = {b"{}": ";", b"()": " "}  # with what stands for one that must not count
_MOST_OPEN_BRANCHES = 300


class _Branch(NamedTuple):
    condition: str
    start: int
    is_taken: bool | None = None
    """If the file's own `#define`s decide it."""

    def conditions(self, holds: bool) -> tuple[str, ...]:
        """Code that a `#define` switches off is still read, since people flip those by hand."""
        text = self.condition if holds else f"!({self.condition})"
        return (text,) if self.is_taken is None else () if self.is_taken == holds else (text, SWITCHED_OFF)

    @property
    def is_dead(self) -> bool:
        return self.condition in ("0", "false")


def blank(text: bytes | bytearray) -> bytes:
    return bytes(text).translate(_BLANK)


@dataclass
class Preprocessed:
    code: bytearray
    shape: bytearray
    """The code with its strings emptied too, so that every bracket in it counts."""
    newlines: list[int]
    uncommented: bytes = b""
    """The code with its directives still in it."""
    defines: list[tuple[int, bytes, bytes]] = field(default_factory=list)
    """Where each `#define` starts, and its code and shape."""
    directives: list[tuple[int, bytes]] = field(default_factory=list)
    """Where each `#pragma` and `#include` starts, and its code."""
    errors: list[int] = field(default_factory=list)
    """Where each `#error` starts."""
    offsets: list[int] = field(default_factory=lambda: [0])
    conditions: list[tuple[str, ...]] = field(default_factory=lambda: [()])
    """The `#if` conditions that hold from each of the offsets on."""

    def line(self, offset: int) -> int:
        return bisect_right(self.newlines, offset - 1) + 1

    def flags(self, offset: int) -> tuple[str, ...]:
        return self.conditions[bisect_right(self.offsets, offset) - 1]

    def directives_within(self, start: int, end: int) -> list[tuple[int, bytes]]:
        return self.directives[bisect_right(self.directives, (start,)) : bisect_right(self.directives, (end,))]

    def flags_within(self, start: int, end: int) -> list[tuple[int, tuple[str, ...]]]:
        first, last = bisect_right(self.offsets, start) - 1, bisect_right(self.offsets, end)
        return [(max(0, self.offsets[at] - start), self.conditions[at]) for at in range(first, last)]


def _without_comments(text: bytes) -> Preprocessed:
    found = Preprocessed(bytearray(text), bytearray(text), [match.start() for match in re.finditer(rb"\n", text)])
    for match in _COMMENT_OR_STRING.finditer(text):
        start, end = match.span()
        if end == len(text) and match[0].startswith((b"/*", b'R"')) and not match[0].endswith((b"*/", b'"')):
            raise Unreadable(f"the comment or string on line {found.line(start)} is never closed")
        if match[0].startswith(b"/"):
            found.code[start:end] = found.shape[start:end] = blank(match[0])
        elif end - start > 1:
            found.shape[start:end] = b'"' + b" " * (end - start - 2) + b'"'
    found.uncommented = bytes(found.code)
    return found


def preprocess(text: bytes) -> Preprocessed:
    found = _without_comments(_SPACED_LAUNCH.sub(b"<<< ", without_jinja(text)))
    open_ifs: list[list[_Branch]] = []
    switches, asserts_end = _Switches(), len(found.code)
    for match in _DIRECTIVE.finditer(bytes(found.shape)):
        (start, end), word, rest = match.span(), match[1].decode(), match.start(2)
        if word == "define":
            found.defines.append((rest, bytes(found.code[rest:end]), match[2]))
            switches.define(match[2].decode(errors="replace"), found.conditions[-1])
            if match[2].split()[:1] == [b"NDEBUG"] and found.conditions[-1] in ((), ("!defined(NDEBUG)",)):
                asserts_end = min(asserts_end, end)
        elif word == "undef":
            switches.values.pop(match[2].decode(errors="replace").strip(), None)
        elif word in ("pragma", "include") and not (open_ifs and open_ifs[-1][-1].is_dead):
            found.directives.append((start, bytes(found.code[start:end])))
        elif word == "error":
            found.errors.append(start)
        elif word.startswith(("if", "el", "endif")):
            condition = _condition(word, match[2]) or "1"
            _branch(found, open_ifs, word, _Branch(condition, start, switches.decide(condition, found.conditions[-1])))
        found.code[start:end] = found.shape[start:end] = blank(match[0])
    for version in (found.code, found.shape):  # what the compiler makes of them after `#define NDEBUG`
        version[asserts_end:] = _ASSERT.sub(b"(void)", version[asserts_end:])
    return found


def _condition(word: str, text: bytes) -> str:
    condition = " ".join(text.decode(errors="replace").split())
    if word.endswith("def"):
        condition = f"{'!' * word.endswith('ndef')}defined({condition})"
    return re.sub(r"defined (\w+)", r"defined(\1)", condition)


class _Switches:
    """The file's own `#define NAME 1`, which decide its later `#if`s."""

    def __init__(self) -> None:
        self.values: dict[str, tuple[str, tuple[str, ...]]] = {}

    def define(self, text: str, conditions: tuple[str, ...]) -> None:
        if match := re.fullmatch(r"\s*(\w+)\s*\(?(\d*|true|false)\)?\s*", text):
            # A default that is on holds until the build says otherwise. One that is off is there to be turned on.
            is_default = conditions[-1:] == (f"!defined({match[1]})",) and match[2] not in ("", "0", "false")
            self.values[match[1]] = match[2], conditions[:-1] if is_default else conditions

    def decide(self, condition: str, around: tuple[str, ...]) -> bool | None:
        def value(match: re.Match[str]) -> str:
            known, under = self.values.get(match[1] or match[0], ("", ("unknown",)))
            return match[0] if around[: len(under)] != under else "1" if match[1] else known or match[0]

        known = re.sub(r"defined\((\w+)\)|\w+", value, condition) if self.values else condition
        return _OUTCOMES.get(flag_formula((known,))) if known != condition else None


def _branch(found: Preprocessed, open_ifs: list[list[_Branch]], word: str, branch: _Branch) -> None:
    offset = branch.start
    if word.startswith("if"):
        open_ifs.append([branch])
    elif open_ifs and word == "endif":
        _balance(found, open_ifs.pop(), offset)
    elif open_ifs:
        open_ifs[-1].append(branch)
    if sum(map(len, open_ifs)) > _MOST_OPEN_BRANCHES:
        raise Unreadable(f"line {found.line(offset)} is under more than {_MOST_OPEN_BRANCHES} `#if` branches")
    held = (
        c
        for *others, last in open_ifs
        for c in (*(c for o in others for c in o.conditions(False)), *last.conditions(True))
    )
    found.offsets.append(offset)
    found.conditions.append(tuple(condition for condition in held if condition != "1"))


def _balance(found: Preprocessed, branches: list[_Branch], end: int) -> None:
    """Where several branches of an `#if` open or close the same bracket, only the last one's may count."""
    if len(branches) == 1 and not branches[0].is_dead:
        return
    ends = [*(branch.start for branch in branches[1:]), end]
    for brackets, filler in _BRACKETS.items():
        is_settled = False
        for branch, stop in zip(branches[::-1], ends[::-1], strict=True):
            unmatched = _unmatched(brackets, found.shape, branch.start, stop)
            if is_settled or branch.is_dead:
                for offset in unmatched:
                    found.code[offset] = found.shape[offset] = ord(filler)
            is_settled = is_settled or (bool(unmatched) and not branch.is_dead)


def _unmatched(brackets: bytes, shape: bytearray, start: int, end: int) -> list[int]:
    unmatched: list[int] = []
    for match in re.compile(b"[%b]" % brackets).finditer(shape, start, end):
        if match[0][0] == brackets[1] and unmatched and shape[unmatched[-1]] == brackets[0]:
            unmatched.pop()
        else:
            unmatched.append(match.start())
    return unmatched
