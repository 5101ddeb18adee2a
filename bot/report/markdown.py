"""The report as a pull request shows it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.gate.outcome import Judgement, Outcome
from bot.report import machine_code, wording
from bot.report.escape import block, code, folded, inline, plain, table
from rules.claims.claim import Claim
from rules.finding import Finding
from runners.measurement import Measurement

LIMIT = 60_000  # bytes: GitHub allows 65,535, and the caller adds its marker
_VERDICTS = {"pass": "✅ Pass", "blocked": "⛔ Blocked", "pending": "⏳ Pending"}
_SEVERITIES = {"blocking": "⛔ Blocking", "warning": "⚠️ Warning", "note": "Note"}
_STATUSES = {"reproduced": "✅ reproduced", "refuted": "⛔ refuted", "not-run": "not run"}
_CLAIMS_UNFOLDED = 8
_CUT = "_This report was cut to fit. `kernelgate review` prints all of it._"


@dataclass(frozen=True)
class _Part:
    """A part of the report. When space is short, those of the highest `rank` shrink to `brief` first."""

    rank: int
    full: str
    brief: str = ""


def render(
    outcome: Outcome,
    *,
    resolved: Sequence[Finding] = (),
    evidence_url: str | None = None,
    notices: Sequence[str] = (),
    limit: int | None = LIMIT,
) -> str:
    """`resolved` stood at the last push. `notices` are plain sentences to show under the next step."""
    opening = [
        f"## kernelgate: {_VERDICTS[outcome.verdict]}",
        f"**{inline(outcome.next_step)}**",
        *map(inline, notices),
    ]
    link = f" · [Evidence]({evidence_url})" if evidence_url else ""
    closing = f"<sub>{outcome.base[:10]}..{outcome.head[:10]}{link}</sub>"
    parts = [*_findings(outcome), *_claims(outcome), *_resolved(resolved)]
    parts += [_Part(4, _measurement(measurement)) for measurement in outcome.measurements]
    room = None if limit is None else limit - _size([*opening, closing, _CUT])
    return "\n\n".join([*opening, *_fitted(parts, room), closing]) + "\n"


def render_finding(finding: Finding, waived: str = "") -> str:
    """One finding in full, which also serves as an inline comment."""
    where = ", ".join(code(place) for place in wording.places(finding))
    paragraphs = (
        f"**{_SEVERITIES[finding.severity]}: {plain(finding.kind)}** {code(finding.id)}" + f" · {where}" * bool(where),
        inline(wording.shortened(finding.message, 3000)),
        finding.evidence and block(wording.shortened(line, 300) for line in finding.evidence[-40:]),
        plain(waived) or f"**To clear it:** {inline(wording.shortened(finding.remedy, 3000))}",
        not waived and finding.paste and block(finding.paste),
    )
    return "\n\n".join(paragraph for paragraph in paragraphs if isinstance(paragraph, str))


def render_claims(claims: Sequence[Claim]) -> str:
    if not claims:
        return "No claims.\n"
    rows = ([code(c.id), c.kind, _quoted(c), plain(wording.reading(c))] for c in claims)
    return f"{table(('Id', 'Kind', 'Claim', 'Read as'), rows)}\n\n{_claims_block(claims)}\n"


def _findings(outcome: Outcome) -> Iterator[_Part]:
    for finding in (*outcome.findings, *outcome.unmeasured):
        waived = wording.waiver_note(outcome, finding.id)
        full = render_finding(finding, waived)
        where = "".join(f" {code(wording.shortened(place, 200))}" for place in wording.places(finding)[:1])
        brief = f"{_SEVERITIES[finding.severity]}: {plain(finding.kind)} {code(finding.id)}{where}"
        if waived or finding.severity == "note":
            summary = f"{'Waived' if waived else 'Note'}: {finding.kind} {' '.join(wording.places(finding)[:1])}"
            yield _Part(3, folded(summary, full))
        else:
            yield _Part(0 if finding.severity == "blocking" else 2, full, brief)


def _claims(outcome: Outcome) -> Iterator[_Part]:
    if not outcome.claims:
        return
    # Refuted claims always show. Of the rest, those on single shapes are the first to fold away.
    ranked = sorted(outcome.claims, key=lambda j: (j.claim.status != "refuted", j.claim.shape is not None))
    refuted = len(outcome.refuted)
    shown, rest = ranked[: max(_CLAIMS_UNFOLDED, refuted)], ranked[max(_CLAIMS_UNFOLDED, refuted) :]
    brief = f"⛔ Refuted: {', '.join(code(j.claim.id) for j in outcome.refuted)}" if refuted else ""
    yield _Part(0 if refuted else 1, f"### Claims\n\n{_claims_table(shown, outcome)}", brief)
    if rest:
        yield _Part(3, folded(f"{len(rest)} more claim{'s' * (len(rest) > 1)}", _claims_table(rest, outcome)))
    if stated := [judgement.claim for judgement in outcome.claims if not judgement.withdrawn]:
        yield _Part(5, _claims_block(stated))


def _claims_table(judgements: Sequence[Judgement], outcome: Outcome) -> str:
    rows = (
        [
            f"{_quoted(j.claim)}<br><sub>{code(j.claim.id)} read as: {plain(wording.reading(j.claim))}</sub>",
            wording.interval(j.measured),
            plain(j.card or ""),
            f"**{_STATUSES.get(j.claim.status, j.claim.status)}**"
            f"<br><sub>{inline(wording.grounds(j, outcome), in_table=True)}</sub>",
        ]
        for j in judgements
    )
    return table(("Claim", "Measured", "Card", "Status"), rows)


def _quoted(claim: Claim) -> str:
    return plain(wording.shortened(claim.text, 160))


def _claims_block(claims: Sequence[Claim]) -> str:
    from rules.claims.block import write  # needs YAML, which most reviews never load

    offer = "Correct this block and put it in the description. It then replaces the reading of the prose."
    return folded("Misread? State the claims exactly", f"{offer}\n\n{block([write(claims).rstrip()], 'kernelgate')}")


def _resolved(resolved: Sequence[Finding]) -> Iterator[_Part]:
    lines = [
        f"- ✅ {plain(finding.kind)} {code(finding.id)} {' '.join(map(code, wording.places(finding)[:1]))}".rstrip()
        for finding in resolved
    ]
    if lines:
        yield _Part(3, "### Resolved since the last push\n\n" + "\n".join(lines), f"{len(lines)} resolved.")


def _measurement(measurement: Measurement) -> str:
    rows = [[plain(cell) for cell in wording.row_cells(row)] for row in measurement.rows]
    kernels = [[plain(cell) for cell in row] for row in machine_code.rows(measurement)]
    logs = [run.log for run in (measurement.old_run, measurement.new_run) if run and run.outcome != "passed"]
    body = (
        table(wording.ROW_HEADINGS, rows) if rows else "",
        table(machine_code.HEADINGS, kernels) if kernels else "",
        wording.accuracy(measurement),
        *(block(log.splitlines()[-20:]) for log in logs),
        plain("; ".join(f"{key}: {value}" for key, value in measurement.environment.items())),
    )
    return folded(wording.heading(measurement), "\n\n".join(filter(None, body)))


def _size(paragraphs: Sequence[str]) -> int:
    return sum(len(paragraph.encode()) + 2 for paragraph in paragraphs)


def _fitted(parts: Sequence[_Part], room: int | None) -> list[str]:
    shown = [part.full for part in parts]
    if room is None or (excess := _size(shown) - room) <= 0:
        return shown
    least_needed = sorted(range(len(parts)), key=lambda index: (parts[index].rank, index), reverse=True)
    others = [index for index in least_needed if parts[index].rank]
    blocking = [index for index in least_needed if not parts[index].rank]
    # A blocking finding loses its details only once all else is gone.
    for indexes in (others, blocking):
        for index, shorter in [*((i, parts[i].brief) for i in indexes), *((i, "") for i in indexes)]:
            if excess > 0 and shown[index]:
                excess -= _size([shown[index]]) - (_size([shorter]) if shorter else 0)
                shown[index] = shorter
    return [*filter(None, shown), _CUT]
