"""The report in a terminal."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence

from typer import style

from bot.gate.outcome import Judgement, Outcome
from bot.report import machine_code, wording
from rules.claims.claim import Claim
from rules.finding import Finding
from runners.measurement import Measurement

_MOST_COVERED = 30
_COLOURS = {
    **dict.fromkeys(("blocked", "blocking", "refuted"), "red"),
    **dict.fromkeys(("pending", "warning", "inconclusive"), "yellow"),
    **dict.fromkeys(("pass", "reproduced"), "green"),
}


def render(outcome: Outcome) -> str:
    """Coloured with ANSI codes, which the caller strips where they are not wanted."""
    paragraphs = [
        [
            f"{_marked(outcome.verdict)}  {outcome.base[:10]}..{outcome.head[:10]}{wording.unrun(outcome)}",
            *_wrapped(outcome.next_step, ""),
        ],
        *(_finding(finding, outcome) for finding in (*outcome.findings, *outcome.unmeasured)),
        *(_judgement(judgement, outcome) for judgement in outcome.claims),
        *map(_measurement, outcome.measurements),
        _coverage(outcome),
    ]
    return "\n\n".join(filter(None, ("\n".join(lines) for lines in paragraphs))) + "\n"


def render_claims(claims: Sequence[Claim]) -> str:
    paragraphs = ("\n".join([f"{_marked(claim.kind)}  {claim.id}", *_claim(claim)]) for claim in claims)
    return ("\n\n".join(paragraphs) or "No claims.") + "\n"


def _marked(word: str) -> str:
    return style(word.upper(), fg=_COLOURS.get(word), bold=True)


def _wrapped(text: str, indent: str = "  ") -> list[str]:
    width = min(shutil.get_terminal_size((110, 0)).columns, 110)
    return textwrap.wrap(
        wording.printable(text),
        max(width, 40),
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _finding(finding: Finding, outcome: Outcome) -> Iterator[str]:
    where = wording.printable(", ".join(wording.places(finding)))
    yield f"{_marked(finding.severity)}  {finding.kind}  {finding.id}  {where}".rstrip()
    yield from _wrapped(finding.message)
    yield from (style(f"    {wording.printable(line)}", dim=True) for line in finding.evidence)
    yield from _wrapped(wording.waiver_note(outcome, finding.id) or f"To clear it: {finding.remedy}")
    yield from (style(f"    {wording.printable(line)}", fg="cyan") for line in finding.paste)


def _claim(claim: Claim) -> list[str]:
    return [*_wrapped(f'"{wording.shortened(claim.text, 300)}"'), *_wrapped(f"Read as: {wording.reading(claim)}")]


def _judgement(judgement: Judgement, outcome: Outcome) -> Iterator[str]:
    yield f"{_marked(judgement.claim.status)}  {judgement.claim.kind} claim  {judgement.claim.id}"
    yield from _claim(judgement.claim)
    if judgement.measured:
        yield from _wrapped(f"Measured: {wording.interval(judgement.measured)} on {judgement.card}")
    yield from _wrapped(wording.grounds(judgement, outcome))


def _coverage(outcome: Outcome) -> Iterator[str]:
    if outcome.measurements and outcome.coverage:
        yield style("Changed functions", bold=True)
        for each in outcome.coverage[:_MOST_COVERED]:
            yield from _wrapped(f"{each.name} ({each.path}): {wording.covered(each)}")
        if more := len(outcome.coverage[_MOST_COVERED:]):
            yield f"  and {more} more, which `--format json` lists"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    columns = [[*map(wording.printable, column)] for column in zip(headings, *rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    for cells in zip(*columns, strict=True):
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()


def _measurement(measurement: Measurement) -> Iterator[str]:
    yield style(wording.printable(wording.heading(measurement)), bold=True)
    yield from _table(wording.ROW_HEADINGS, [wording.row_cells(row) for row in measurement.rows])
    yield from _table(machine_code.HEADINGS, machine_code.rows(measurement))
    yield from _wrapped(wording.accuracy(measurement))
    for side, run in (("base", measurement.old_run), ("head", measurement.new_run)):
        if run and run.outcome != "passed":
            yield f"  The end of the log on the {side}:"
            yield from (style(f"    {wording.printable(line)}", dim=True) for line in run.log.splitlines()[-10:])
