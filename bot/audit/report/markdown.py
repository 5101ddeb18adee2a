"""The audit as GitHub shows it."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from bot.audit.report import graph
from bot.audit.report.blocks import Block, Graph, Items, Paragraph, ReportSection, ReportTable
from bot.audit.report.outline import outline
from bot.audit.result import Audit
from bot.report import escape
from bot.report.escape import folded, table
from bot.report.wording import shortened

T = TypeVar("T")
_UNFOLDED_ROWS = 15
_CUTS = (200, 100, 60, 40, 30, 20, 15, 10, 5, 2, 1)


def render(audit: Audit, *, limit: int | None = None, page_url: str | None = None) -> str:
    """To stay within `limit` bytes, every list is cut to the same length."""
    report = outline(audit)
    opening = [f"## {_inline(report.title)}", _inline(report.summary) + f" [Full page]({page_url})" * bool(page_url)]
    for most in (None, *_CUTS):
        parts = (part for section in report.sections for part in _parts(section, 3, most))
        text = "\n\n".join([*opening, *parts]) + "\n"
        if limit is None or len(text.encode()) <= limit:
            return text
    return "\n\n".join(opening) + "\n"


def render_notice(audit: Audit) -> str:
    """What is worth a notification. Empty on a quiet night."""
    lines = [shortened(news.text, 400) for news in audit.news if news.notable]
    return "\n\n".join(_parts(ReportSection("New in the audit", [Items(lines)]), 3, _UNFOLDED_ROWS)) if lines else ""


def _parts(block: Block, depth: int, most: int | None) -> Iterator[str]:
    match block:
        case ReportSection(title, blocks):
            yield f"{'#' * depth} {_inline(title)}"
            yield from (part for inner in blocks[:most] for part in _parts(inner, depth + 1, most))
            yield from _rest(blocks, most)
        case Paragraph(text, label):
            yield f"**{label}:** " * bool(label) + _inline(shortened(text, 2000) if most else text)
        case Items(lines):
            yield "\n".join(f"- {_inline(line)}" for line in lines[:most])
            yield from _rest(lines, most)
        case ReportTable(headings, rows):
            shown = table(headings, ([_inline(cell, in_table=True) for cell in row.cells] for row in rows[:most]))
            yield folded(f"Show {len(rows[:most])} rows", shown) if rows[_UNFOLDED_ROWS:most] else shown
            yield from _rest(rows, most)
        case Graph(campaign):
            yield f"```mermaid\n{graph.mermaid(campaign, most)}\n```"


def _inline(text: str, in_table: bool = False) -> str:
    """A line that starts with a pull request's number is no heading, so that needs no backslash."""
    return re.sub(r"^\\(?=#\d)", "", escape.inline(text, in_table))


def _rest(entries: Sequence[T], most: int | None) -> Iterator[str]:
    if most and entries[most:]:
        yield f"_And {len(entries) - most} more, on the full page._"
