"""The pull requests that a description says must land first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, takewhile

from rules.description.assertions import is_denied
from rules.description.parse import parse
from rules.patterns import lazy

_LONGEST_ITEM = 600
_LINK = lazy(r"\[([^\[\]\n]{0,300})\]\((https?://[^\s()]{1,300})\)")
_NAME = r"[\w.-]{1,100}/[\w.-]{1,100}"
_REFERENCE = lazy(
    rf"(?:https?://[\w.:-]{{1,100}}/(?P<linked>{_NAME})/pull/|(?<![\w/&])(?P<named>{_NAME}(?=#))?(?:#|PR ?#?))"
    r"(?P<number>[1-9]\d{0,8})\b(?:[/#?][^\s,;()>]*)?",
    re.I,
)
_STACK_HEADER = lazy(
    r"\W*+(?:(?:stacked PRs|stack from \S*ghstack|stack created with)\b|(?:PR )?stack(?: ?\([^()]*+\))?\W*+$)", re.I
)
_ITEM = lazy(r"\s*(?:[-*+•]|\d+\.)\s")
_TOOL_MARKER = lazy(r"\s*+(?:[-*+•]|\d+\.)?[\s_*]*+(?:->|-&gt;|→)|\* \*\*#\d+ .*\*\*\s*$|- .*#\d+ ⬅\W*+$")
_MARKER = lazy(
    rf"{_TOOL_MARKER.pattern}"
    r"|.*(?:[⬅←👈]|<-|:(?:point|arrow)_left:|\(this(?: PR| one)?\))\W*+(?:(?:this|you|current)\b|$)",
    re.I,
)
_PHRASE = lazy(
    r"\b(?:depends?[ -](?:up)?on|dependent on|blocked[ -]by|stacked (?:on top of|on|upon)|requires(?=[ :]+#))\b", re.I
)
_NO_LONGER = lazy(r"\b(?:nothing|used to|previously|was)\s+(?:\w+ly\s+)?$", re.I)
_OTHER_SUBJECT = lazy(r"(?:#\d+|\bwhich|\bfollow-?ups?(?: PRs?)?(?: that)?)\s+(?:will\s+|is\s+|are\s+)?$", re.I)
_LEAD_IN = lazy(r"(?:[\s:*_`<(•-]|\[[ x]\]|\d+\.\s|\b(?:the|both|following|PRs?(?! ?\d)|pull requests?)\b)*", re.I)
_NEXT_IN_LINE = lazy(r"[>*_`]*(?: ?\([^()\n]*\))?(?:[ ,&+/]|\band\b)+\n?[<*_`]*", re.I)
_NEXT_IN_LIST = lazy(r"[^\n]*\n[ \t]*(?:[-*+•]|\d+\.) +(?:\[[ x]\] )?[<*_`]*", re.I)


@dataclass(frozen=True)
class PullReference:
    number: int
    repository: str | None = None
    """`owner/name` in lower case, where the text gives one."""

    def __str__(self) -> str:
        return f"{self.repository or ''}#{self.number}"


def named(description: str) -> tuple[PullReference, ...]:
    """Those below this pull request in its stack list, then those that it says it depends on. Nearest first."""
    text = _LINK.sub(_unlink, parse(description).markdown)
    return tuple(dict.fromkeys([*_below_in_stack(text), *reversed([*_depended_on(text)])]))


def _unlink(link: re.Match[str]) -> str:
    label, address = link.groups()
    return address if _REFERENCE.match(address) else label


def _reference(match: re.Match[str]) -> PullReference:
    repository = match["linked"] or match["named"]
    return PullReference(int(match["number"]), repository.lower() if repository else None)


def _below_in_stack(text: str) -> list[PullReference]:
    """A stack list marks the pull request itself: with an arrow before or after it, or in bold.

    stack-pr, ghstack, Sapling and spr list the newest first. In any other list, the numbers show the order.
    """
    lines = (line[:_LONGEST_ITEM] for line in text.split("\n") if line.strip())
    if not any(_STACK_HEADER.match(line) for line in lines):
        return []
    items = list(takewhile(lambda line: _ITEM.match(line) or _MARKER.match(line), lines))
    numbers = [entry.number for entry in map(_entry, items) if entry]
    if not any(map(_TOOL_MARKER.match, items)):
        if len(numbers) < 2:
            return []
        items = items[::-1] if numbers[0] < numbers[-1] else items
    return list(filter(None, map(_entry, list(dropwhile(lambda line: not _MARKER.match(line), items))[1:])))


def _entry(item: str) -> PullReference | None:
    """A title may mention other numbers. The entry's own comes first, or else after the title."""
    found = list(_REFERENCE.finditer(item))
    leads = found and not re.search(r"[A-Za-z]", item[: found[0].start()])
    return _reference(found[0 if leads else -1]) if found else None


def _depended_on(text: str) -> Iterator[PullReference]:
    end = 0
    for phrase in _PHRASE.finditer(text):
        before = text[max(0, phrase.start() - 40) : phrase.start()].rpartition("\n")[2]
        is_untrue = is_denied(" ".join(before.replace("’", "'").split()[-2:])) or _NO_LONGER.search(before)
        if phrase.start() < end or is_untrue or _OTHER_SUBJECT.search(before):
            continue
        gap = _LEAD_IN.match(text, phrase.end())
        joiners = (_NEXT_IN_LINE, _NEXT_IN_LIST) if gap and "\n" in gap[0] else (_NEXT_IN_LINE,)
        found = _REFERENCE.match(text, gap.end()) if gap else None
        while found:
            yield _reference(found)
            end = found.end()
            gaps = filter(None, (joiner.match(text, end) for joiner in joiners))
            found = next(filter(None, (_REFERENCE.match(text, gap.end()) for gap in gaps)), None)
