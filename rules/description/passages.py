"""Lines gathered into sentences and tables, each with the words that introduce it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice

from rules.description.assertions import is_asserted
from rules.description.markup import Line
from rules.description.tables import grid_at, is_rule
from rules.patterns import lazy

LONGEST = 600
"""A longer sentence is read in pieces, so that no pattern ever meets more text than this."""

_BULLET = lazy(r"\s*+(?:[-*+•◦] (?:\[[xX]\] )?|\d{1,2}[.)] |\(\d\) )")
_UNTICKED = lazy(r"\s*+[-*+] \[ \]")
_SENTENCE_END = lazy(r"(?<=[.!?])(?<!\bvs\.)(?<!e\.g\.)(?<!i\.e\.)(?<!\bapprox\.)(?<!\bavg\.)(?<!\bincl\.)\s+")
_PIECE = lazy(rf".{{1,{LONGEST}}}(?: |$)|.{{{LONGEST}}}")
_QUOTATION = lazy(r'(?<!\w)"[^" ]++ [^"]++"')
_UNFINISHED = lazy(r"(?:[,(→>=/&+-]|\b(?:to|from|vs\.?|by|of|and|than|at|on|the|is|was|with|for|in|a))$")
_CONTINUES = lazy(r"\s*+(?:-+>|→|[()]|/ |(?:to|vs|and|than)\b)")
_RECORD = lazy(r"\s*+(?:[^:.]{1,48}:\s++(?:[A-Z]{3,4} )?[-+~]?\d|\S.{0,60}?\S(?:  +|\t)[-+~]?\d)")
_ITEM = lazy(r"( ++)[^:.]{1,32}+:\s")
_BROKEN_AT_A_HYPHEN = lazy(r"(?<=[a-z])-\n *+(?=[a-z])")
_ARROW = lazy(r"->|→")


@dataclass(frozen=True)
class Context:
    """Where something stands in the description."""

    lead: str = ""
    """The words that introduce its list or table."""
    heading: str = ""
    paragraph: int = 0

    @property
    def caption(self) -> str:
        return f"{self.lead} {self.heading}"


@dataclass(frozen=True)
class Sentence:
    text: str
    context: Context
    listed: bool = False
    """Whether it is one line of a list or a listing."""
    output: bool = False
    """Whether it was pasted from a terminal."""
    quotations: tuple[str, ...] = ()
    """The phrases in quotation marks, for each of which `text` has an ellipsis."""

    def asserts(self, found: re.Match[str], tools_count: bool = False) -> bool:
        return is_asserted(self.text, found.start(), found.end(), self.context.lead, tools_count)

    def clause(self, found: re.Match[str]) -> str:
        before, rest = self.text[: found.start()], self.text[found.start() :]
        return re.split(r";|, (?:and|but) ", before)[-1] + rest.partition(";")[0]


@dataclass(frozen=True)
class TextTable:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    context: Context


Passage = Sentence | TextTable


@dataclass
class _Page:
    passages: list[Passage] = field(default_factory=list)
    lead: str = ""
    """Words that end in a colon. They hold for the next paragraph, and for the lists and tables after it."""
    lead_paragraph: int = 0
    heading: str = ""
    last_said: str = ""
    paragraph: int = 0

    def add_heading(self, text: str) -> None:
        self.lead, self.last_said, self.heading = "", "", text[:LONGEST]
        for piece, quoted in _sentences(text):
            self.passages.append(Sentence(piece, Context(paragraph=self.paragraph), quotations=quoted))

    def add_paragraph(self, lines: Sequence[str], output: bool) -> None:
        start = at = 0
        while at < len(lines):
            if grid := grid_at(lines, at):
                self._add_text(lines[start:at], output)
                context = Context(self.lead or self.last_said, self.heading, self.paragraph)
                self.passages.append(TextTable(_cut(grid.header), tuple(map(_cut, grid.rows)), context))
                start = at = grid.end
            else:
                at += 1
        self._add_text(lines[start:], output)

    def _add_text(self, lines: Sequence[str], output: bool) -> None:
        items = list(lines) if output else [item for item in _unwrapped(lines) if not _UNTICKED.match(item)]
        is_list = output or not items or _BULLET.match(items[0]) or items[0].startswith("  ")
        if not is_list and self.paragraph > self.lead_paragraph + 1:
            self.lead = ""
        opening = ""  # a paragraph's first line introduces the lines under it, even with no colon
        for index, item in enumerate(items):
            bullet = _BULLET.match(item)
            pieces = list(_sentences(item[bullet.end() :] if bullet else item))
            sentences = [text for text, _ in pieces]
            context = Context(opening or self.lead, self.heading, self.paragraph)
            listed = bool(is_list or len(items) > 1)
            self.passages += [Sentence(text, context, listed, output, quoted) for text, quoted in pieces]
            if sentences and not output:
                self.last_said = " ".join(sentences[-2:])[-LONGEST:]
            if sentences and item.endswith(":"):
                self.lead = self.last_said = sentences[-1]
                self.lead_paragraph, opening = self.paragraph, ""
            elif sentences and index == 0 and not is_list and not self.lead:
                opening = sentences[-1]


def passages(lines: Sequence[Line]) -> list[Passage]:
    page = _Page()
    for (kind, blank), group in groupby(lines, lambda line: (line.kind, not line.text.strip())):
        if blank:
            continue
        texts = [line.text for line in group]
        page.paragraph += 1
        if kind == "heading":
            for text in texts:
                page.add_heading(text)
        elif len(texts) > 1 and is_rule(texts[1]) and not re.search(r"\||\S  |\t", texts[0]):
            page.add_heading(texts[0])
            page.add_paragraph(texts[2:], kind == "output")
        else:
            page.add_paragraph(texts, kind == "output")
    return page.passages


def _cut(cells: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(" ".join(cell[: LONGEST // 3].split()) for cell in cells)


def _sentences(text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each with its quotations."""
    elided = (found[0] for found in re.finditer(f"{_QUOTATION.pattern}|…", text))
    for sentence in _SENTENCE_END.split(" ".join(_QUOTATION.sub("…", text).split())):
        for piece in _PIECE.findall(sentence):
            yield piece.strip(), tuple(each[1:-1] for each in islice(elided, piece.count("…")) if each != "…")


def _unwrapped(lines: Sequence[str]) -> list[str]:
    """Lines joined where only the margin broke them."""
    margin = max(map(len, lines), default=0)
    items: list[list[str]] = []
    for line in lines:
        if items and _is_wrapped(items[-1][-1], line, margin):
            items[-1].append(line)
        elif not is_rule(line):
            items.append([line])
    return [_BROKEN_AT_A_HYPHEN.sub("-", "\n".join(item)).replace("\n", " ") for item in items]


def _is_wrapped(before: str, line: str, margin: int) -> bool:
    if _BULLET.match(line) or is_rule(line):
        return False
    if _UNFINISHED.search(before[-8:]) or _CONTINUES.match(line):
        return True
    if (_RECORD.match(line) and (_RECORD.match(before) or line.startswith("  "))) or before.endswith(":"):
        return False
    if (item := _ITEM.match(line)) and (above := _ITEM.match(before)) and item[1] == above[1]:
        return False
    if _ARROW.search(before) and _ARROW.search(line) and before[-1] in ")sx×%S0123456789":
        return False
    word = line.split(maxsplit=1)[0]
    had_room = len(before) + len(word) < 0.75 * min(margin, 100)
    return (word[0].islower() and not _RECORD.match(line)) or not had_room
