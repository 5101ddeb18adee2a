"""The audit in a terminal."""

from collections.abc import Iterator

from typer import style

from bot.audit.report.blocks import Block, Items, Paragraph, ReportSection, ReportTable
from bot.audit.report.outline import outline
from bot.audit.result import Audit
from bot.report.wording import printable


def render(audit: Audit) -> str:
    """Coloured with ANSI codes, which the caller strips where they are not wanted."""
    report = outline(audit)
    lines = [style(printable(report.title), bold=True), report.summary]
    lines += [line for section in report.sections for line in _lines(section, "")]
    return "\n".join(lines) + "\n"


def _lines(block: Block, indent: str) -> Iterator[str]:
    match block:
        case ReportSection(title, blocks):
            yield ""
            yield indent + style(printable(title), bold=True)
            yield from (line for inner in blocks for line in _lines(inner, f"{indent}  "))
        case Paragraph(text, label):
            yield indent + printable(f"{label}: {text}" if label else text)
        case Items(lines):
            yield from (f"{indent}- {printable(line)}" for line in lines)
        case ReportTable(headings, rows):
            grid = [[printable(cell).replace("`", "") for cell in row.cells] for row in rows]
            columns = [column for column in zip(headings, *grid, strict=True) if any(column[1:])]
            widths = [max(map(len, column)) for column in columns]
            for at, cells in enumerate(zip(*columns, strict=True)):
                line = "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()
                yield indent + (line if at else style(line, dim=True))
