"""The parts of a report. Their text is plain, but for `code spans`: each format escapes it for itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.audit.result import Campaign, SpeedHistory
from rules.finding import Finding


@dataclass(frozen=True)
class Paragraph:
    text: str
    label: str = ""


@dataclass(frozen=True)
class Items:
    lines: Sequence[str]


@dataclass(frozen=True)
class ReportRow:
    cells: Sequence[str]
    findings: Sequence[Finding] = ()
    """Shown where the format has room."""


@dataclass(frozen=True)
class ReportTable:
    headings: Sequence[str]
    rows: Sequence[ReportRow]


@dataclass(frozen=True)
class Graph:
    campaign: Campaign


@dataclass(frozen=True)
class Plot:
    series: SpeedHistory


@dataclass(frozen=True)
class ReportSection:
    title: str
    blocks: Sequence["Block"]


Block = Paragraph | Items | ReportTable | Graph | Plot | ReportSection


@dataclass(frozen=True)
class Outline:
    title: str
    summary: str
    sections: Sequence[ReportSection]
