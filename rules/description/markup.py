"""Markdown and HTML, reduced to the lines that the author says in their own voice.

This is a line scanner and not a CommonMark parser. Commit messages are hard-wrapped through their tables, which such
a parser then rejects, and markdown-it-py takes minutes on 64 KiB of fences inside quotes.
"""

import html
import re
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

from rules.description.assertions import SUBSECOND
from rules.patterns import lazy

_FENCE = lazy(r"[ \t]*+(?:[-*+] )?(`{3,}+|~{3,}+)([^`]*)$")
_QUOTE = lazy(r" {0,3}>(?!=|\d[\d.]*+ ?[x×%])")  # ">2x faster" is a bound
_ALERT = lazy(r" {0,3}> ?\[!\w+\]")
_HEADING = lazy(r" {0,3}#{1,6}[ \t]")
_TRAILER = lazy(r"\s*+(?:[\w-]{1,30}-by|stack-info|change-id|removes-check|slowdown|ghstack[\w-]{0,20}):", re.I)
_OUTPUT_LANGUAGES = {"", "text", "txt", "plain", "plaintext", "console", "bash", "sh", "shell", "log", "md", "markdown"}

_SOURCE = lazy(r"[;{}#(=]|//|: *+$", re.M)

_TAG = lazy(
    r"<(/?)(a|b|br|code|details|div|em|font|h[1-6]|i|img|kbd|li|ol|p|pre|span|strong|sub|summary|sup|table|tbody|td"
    r"|tfoot|th|thead|tr|tt|u|ul)(?:\s[^<>]*+|/)?>",
    re.I,
)
_TAG_AS_MARKDOWN = {"summary": "\n\n## ", "/summary": "\n\n", "li": "\n- ", "/p": "\n\n", "pre": "\n\n", "br": " "}
_TAG_AS_MARKDOWN |= {f"h{level}": "\n\n## " for level in "123456"} | {f"/h{level}": "\n\n" for level in "123456"}
_TABLE_TAG_AS_MARKDOWN = {"tr": "\n", "td": "| ", "th": "| ", "/tr": " |"}
_DECORATION = lazy(r"!\[[^\[\]]*+\]\([^()]*+\)|\]\([^()\s]*+\)|https?://[^\s)|]*+|\*\*|`|\\(?=_)")
_POWER = lazy(r"(?<=\d)\*\*(?=\d)")
_STRUCK_OUT = lazy(r"~~(?>(?:[^~\n]++|\n(?!\n))+)~~")
_LINK_TEXT = lazy(r"(?<!!)\[([^\[\]]*+)\]\([^()\s]*+\)")
_EMPHASIS = lazy(r"(?<![\w*])(\*|__?)([^\s*_][^*_\n]*+)\1(?![\w*])")
_GAP_BEFORE_RULE = lazy(r"(?<=\|)\n\n(?=\|[-: ]++\|)")  # left by wrapping a table's header
_CODE_COMMENT = lazy(r"(?<!\S)(?://|/\*|# (?=.{0,80}\b(?:faster|slower|speedup)\b)).*")
_ACCENTED = lazy(r".[\u0300-\u036f]{1,8}")  # normalising a long run of marks takes quadratic time
_COLOUR = lazy(r"\x1b\[[\d;]*+m")
_ENTITY = lazy(r"&#?\w{1,8};")
_LOOKALIKES = str.maketrans("\u00a0\u202f\u2009−‑✕％μ’“”", '   --×%µ\'""', "\ufeff\u200b")


class Line(NamedTuple):
    kind: Literal["prose", "heading", "output"]
    """`output` is pasted from a terminal. Source code is left out."""
    text: str


class Segment(NamedTuple):
    language: str | None
    """Of a fenced block. None for prose."""
    text: str


def segments(description: str) -> list[Segment]:
    """Prose and fenced blocks, without what is hidden, quoted or struck out. Other markup stays."""
    description = _COLOUR.sub("", description.removeprefix("\ufeff"))
    description = _ACCENTED.sub(lambda letter: unicodedata.normalize("NFC", letter[0]), description)
    return [
        Segment(language, _STRUCK_OUT.sub("", "\n".join(_unquoted(text))) if language is None else text)
        for language, text in _fenced(re.sub(r"\r\n?", "\n", description))
    ]


def plain_lines(segment: Segment) -> Iterator[Line]:
    """Without markup, trailers and source code. A blank line ends them."""
    language, text = segment
    if language is None:
        for line in plain(text).split("\n"):
            if _HEADING.match(line):
                yield Line("heading", line.strip("# \t"))
            else:
                yield Line("prose", "" if _TRAILER.match(line) else line.rstrip())
    # People put a language on a pasted log too.
    elif language in _OUTPUT_LANGUAGES or (
        language != "kernelgate" and SUBSECOND.search(text) and not _SOURCE.search(text)
    ):
        text = _CODE_COMMENT.sub("", text).replace("+/-", "±").translate(_LOOKALIKES)
        yield from (Line("output", "" if _TRAILER.match(line) else line) for line in text.split("\n"))
    yield Line("prose", "")


def _fenced(description: str) -> Iterator[tuple[str | None, str]]:
    """Runs of prose, whose language is None, and fenced blocks. A comment hides a fence, and a fence a comment."""
    held: list[str] = []
    fence, language, in_comment = "", None, False
    for line in description.split("\n"):
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                yield language, "\n".join(held)
                held, fence, language = [], "", None
            else:
                held.append(line)
        elif not in_comment and (opening := _FENCE.match(line)):
            yield None, "\n".join(held)
            held, fence, language = [], opening[1], "".join(opening[2].lower().split()[:1])
        else:
            visible, in_comment = _without_comments(line, in_comment)
            held.append(visible)
    yield language, "\n".join(held)


def _without_comments(line: str, in_comment: bool) -> tuple[str, bool]:
    kept = []
    for piece in re.split(r"((?<!`)<!--|-->)", line) if in_comment or "<!--" in line else [line]:
        if piece == ("-->" if in_comment else "<!--"):
            in_comment = not in_comment
        elif not in_comment:
            kept.append(piece)
    return "".join(kept), in_comment


def plain(text: str) -> str:
    """Without inline markup, and with one spelling for characters that look alike."""
    text = _GAP_BEFORE_RULE.sub("\n", text.replace("+/-", "±"))
    text = _DECORATION.sub("", _LINK_TEXT.sub(r"\1", _without_tags(_POWER.sub("^", text))))
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _EMPHASIS.sub(r"\2", text))
    return text.translate(_LOOKALIKES)


def _without_tags(text: str) -> str:
    """An HTML table becomes a Markdown one, and a `<summary>` a heading."""
    first, *rest = _TAG.split(text)
    pieces, in_table = [first], False
    for slash, name, following in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        tag = slash + name.lower()
        if name.lower() == "table":
            in_table = not slash
            pieces.append("\n\n")
        if in_table:
            pieces += [_TABLE_TAG_AS_MARKDOWN.get(tag, " "), " ".join(following.split())]
        else:
            pieces += [_TAG_AS_MARKDOWN.get(tag, ""), following]
    return "".join(pieces)


def _unquoted(text: str) -> Iterator[str]:
    in_alert = False  # `> [!NOTE]` looks like a quote, but is the author's own
    for line in text.split("\n"):
        quoted = _QUOTE.match(line)
        in_alert = bool(quoted and (in_alert or _ALERT.match(line)))
        if quoted:
            line = line[quoted.end() :] if in_alert and not _ALERT.match(line) else ""
        yield line
