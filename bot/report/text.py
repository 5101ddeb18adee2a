"""The report in a terminal."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence

from typer import style

from bot.gate.outcome import Outcome
from bot.report import machine_code, summary, wording
from rules.claims.claim import Claim
from rules.finding import Finding
from runners.measurement import Measurement

_MOST_LISTED = 30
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
            *_wrapped(summary.what_ran(outcome), ""),
        ],
        *(_findings(alike, outcome) for alike in summary.like_findings(outcome)),
        *(_claims(alike, outcome) for alike in summary.like_claims(outcome)),
        *(_measurement(each) for each in outcome.measurements if each.rows or each.accuracy or each.new_run),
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


def _findings(alike: Sequence[Finding], outcome: Outcome) -> Iterator[str]:
    first, *others = alike
    is_told = summary.is_next_step(alike, outcome)
    yield _heading(first)
    if not is_told:
        yield from _wrapped(first.message)
    yield from _evidence(first)
    for finding in others:
        yield _heading(finding)
        yield from _wrapped(summary.difference(finding, first))
        yield from _evidence(finding)
    if not is_told:
        remedy = f"To clear {'each' if others else 'it'}: {first.remedy}"
        yield from _wrapped(wording.waiver_note(outcome, first.id) or remedy)
    yield from (style(f"    {wording.printable(line)}", fg="cyan") for line in summary.to_paste(alike))


def _heading(finding: Finding) -> str:
    where = wording.printable(", ".join(wording.places(finding)))
    return f"{_marked(finding.severity)}  {finding.kind}  {finding.id}  {where}".rstrip()


def _evidence(finding: Finding) -> Iterator[str]:
    return (style(f"    {wording.printable(line)}", dim=True) for line in finding.evidence)


def _claim(claim: Claim) -> list[str]:
    return [*_wrapped(f'"{wording.shortened(claim.text, 300)}"'), *_wrapped(f"Read as: {wording.reading(claim)}")]


def _claims(alike: summary.LikeClaims, outcome: Outcome) -> Iterator[str]:
    claim = alike.first.claim
    yield f"{_marked(claim.status)}  {claim.kind} claim{'s' * (len(alike.ids) > 1)}  {wording.listed(alike.ids, 5)}"
    if claim.text:
        yield from _wrapped(f'"{wording.shortened(claim.text, 300)}"')
    yield from _wrapped(f"Read as: {alike.claimed}")
    if alike.measured:
        yield from _wrapped(f"Measured: {alike.measured} on {alike.first.card}")
    yield from _wrapped(alike.grounds(outcome))


def _coverage(outcome: Outcome) -> Iterator[str]:
    if outcome.measurements and outcome.coverage:
        yield style("Changed functions", bold=True)
        for each in outcome.coverage[:_MOST_LISTED]:
            yield from _wrapped(f"{each.name} ({each.path}): {wording.covered(each)}")
        if more := len(outcome.coverage[_MOST_LISTED:]):
            yield f"  and {more} more, which `--format json` lists"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    shown = [[*map(wording.printable, cells)] for cells in wording.filled(headings, rows)]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for cells in shown:
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()


def _measurement(measurement: Measurement) -> Iterator[str]:
    yield style(wording.printable(wording.heading(measurement)), bold=True)
    rows = wording.telling_rows(measurement, _MOST_LISTED)
    yield from _table(wording.ROW_HEADINGS, [wording.row_cells(row) for row in rows])
    if more := len(measurement.rows) - len(rows):
        yield f"  and {more} more between the slowest and the fastest, which `--format json` lists"
    yield from _table(machine_code.HEADINGS, machine_code.rows(measurement))
    yield from _wrapped(wording.accuracy(measurement))
    for side, run in (("base", measurement.old_run), ("head", measurement.new_run)):
        if run and run.outcome != "passed":
            yield f"  The end of the log on the {side}:"
            yield from (style(f"    {wording.printable(line)}", dim=True) for line in run.log.splitlines()[-10:])
