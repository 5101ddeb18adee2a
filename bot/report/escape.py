"""Untrusted text in GitHub's Markdown: it cannot mention, link, break a table or forge a marker."""

import html
import re
from collections.abc import Iterable

from bot.report.wording import printable
from rules.patterns import lazy

_BREAK = "\u200b"
_CODE_SPAN = lazy(r"(?<!`)`([^`]+)`(?!`)")
_MARKUP = lazy(r"[\\`*_\[\]|~$]")
_BLOCK_START = lazy(r"^(\d*)((?<=\d)[.)](?!\d)|^[-+#=/])")
# Mentions, addresses, and `owner/repo#1` or `GH-1`. A bare `#1` is how our own sentences name a pull request.
_SELF_LINKING = lazy(r"@|:(?=//)|\bwww(?=\.)|(?<=[\w.-])#(?=\d)|\bgh-(?=\d)", re.IGNORECASE)


def plain(text: str) -> str:
    """One line, shown as written."""
    return _BLOCK_START.sub(r"\1\\\2", _words(printable(text).strip()))


def code(text: str, in_table: bool = False) -> str:
    text = _without_comments(printable(text))
    fence = "`" * (_longest_backticks(text) + 1)
    padding = " " * (len(fence) > 1)
    if in_table:
        text = text.replace("\\|", f"\\{_BREAK}|").replace("|", "\\|")
    return f"{fence}{padding}{text or ' '}{padding}{fence}"


def inline(text: str, in_table: bool = False) -> str:
    """As `plain`, but its `code spans` stay code."""
    parts = _CODE_SPAN.split(printable(text).strip())
    shown = (code(part, in_table) if index % 2 else _words(part) for index, part in enumerate(parts))
    return _BLOCK_START.sub(r"\1\\\2", "".join(shown))


def block(lines: Iterable[str], language: str = "") -> str:
    text = _without_comments("\n".join(printable(part) for line in lines for part in line.split("\n")))
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """The cells are Markdown already."""
    names = list(headings)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (names, ["---"] * len(names), *rows))


def folded(summary: str, body: str) -> str:
    """`summary` is plain text, and `body` Markdown."""
    return f"<details><summary>{_inert(printable(summary))}</summary>\n\n{body}\n\n</details>"


def _words(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _inert(text))


def _inert(text: str) -> str:
    return _SELF_LINKING.sub(rf"\g<0>{_BREAK}", html.escape(text, quote=False))


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _without_comments(text: str) -> str:
    return text.replace("<!--", f"<{_BREAK}!--")
