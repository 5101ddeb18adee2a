"""The report as a pull request shows it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.gate.outcome import Outcome
from bot.report import machine_code, summary, wording
from bot.report.escape import block, code, folded, inline, plain, table
from rules.claims.claim import Claim
from rules.finding import Finding
from runners.measurement import Measurement

LIMIT = 60_000  # bytes: GitHub allows 65,535, and the caller adds its marker
_VERDICTS = {"pass": "✅ Pass", "blocked": "⛔ Blocked", "pending": "⏳ Pending"}
_SEVERITIES = {"blocking": "⛔ Blocking", "warning": "⚠️ Warning", "note": "Note"}
_STATUSES = {"reproduced": "✅ reproduced", "refuted": "⛔ refuted", "not-run": "not run"}
_MOST_ROWS = 10
_MOST_ALIKE = 5
_MOST_RUNS = 4
_LONGEST_BLOCK = 2000
_MISREAD = "Misread? State the claims exactly"
_ELSEWHERE = "on the evidence page and in `--format json`"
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
        f"## kernelgate: {_VERDICTS[outcome.verdict]}{wording.unrun(outcome)}",
        f"**{inline(outcome.next_step)}**",
        inline(wording.shortened(summary.what_ran(outcome), 1000)),
        *map(inline, notices),
    ]
    link = f" · [Evidence]({evidence_url})" if evidence_url else ""
    closing = f"<sub>{outcome.base[:10]}..{outcome.head[:10]}{link}</sub>"
    findings = [_findings(alike, outcome) for alike in summary.like_findings(outcome)]
    parts = [part for part in findings if not part.rank]  # what blocks is the next step, so it goes first
    parts += [*_claims(outcome), *(part for part in findings if part.rank), *_resolved(resolved)]
    details = [text for text in map(_measurement, outcome.measurements) if text]
    parts += [_Part(4, text) for text in details[-_MOST_RUNS:]]
    parts += [_Part(5, _claims_offer(outcome))] * any(not judgement.withdrawn for judgement in outcome.claims)
    room = None if limit is None else limit - _size([*opening, closing, _CUT])
    return "\n\n".join([*opening, *_fitted(parts, room), closing]) + "\n"


def render_finding(finding: Finding, waived: str = "", alike: Sequence[Finding] = ()) -> str:
    """One finding in full, which also serves as an inline comment. Those that are `alike` get a line each."""
    paragraphs = (
        _heading(finding),
        inline(wording.shortened(finding.message, 3000)),
        finding.evidence and _evidence(finding),
        alike and _alike(finding, alike),
        plain(waived) or f"**To clear it:** {inline(wording.shortened(finding.remedy, 3000))}",
        not waived and finding.paste and _paste([finding, *alike]),
    )
    return "\n\n".join(paragraph for paragraph in paragraphs if isinstance(paragraph, str))


def render_claims(claims: Sequence[Claim]) -> str:
    if not claims:
        return "No claims.\n"
    rows = ([code(c.id), c.kind, _quoted(c), plain(wording.reading(c))] for c in claims)
    return f"{table(('Id', 'Kind', 'Claim', 'Read as'), rows)}\n\n{folded(_MISREAD, _claims_block(claims))}\n"


def _heading(finding: Finding) -> str:
    return f"**{_SEVERITIES[finding.severity]}: {plain(finding.kind)}** {_label(finding, 8)}"


def _label(finding: Finding, places: int = 1) -> str:
    where = ", ".join(code(wording.shortened(place, 200)) for place in wording.places(finding)[:places])
    return code(finding.id) + f" · {where}" * bool(where)


def _evidence(finding: Finding) -> str:
    if finding.kind == "host-regression":
        return folded("Reproducer", block(finding.evidence, "python"))
    lines = block(wording.shortened(line, 300) for line in finding.evidence[-40:])
    return folded("Log", lines) if finding.rule == "rebench" and len(finding.evidence) > 5 else lines


def _alike(first: Finding, others: Sequence[Finding]) -> str:
    lines = [f"- {_label(f)}: {inline(summary.difference(f, first))}" for f in others[:_MOST_ALIKE]]
    lines += [f"- {', '.join(map(_label, others[_MOST_ALIKE:]))}"] * (len(others) > _MOST_ALIKE)
    return f"{len(others)} more like it:\n\n" + "\n".join(lines)


def _paste(findings: Sequence[Finding]) -> str:
    lines = summary.to_paste(findings)
    if wording.is_reproducer(findings[0]):
        return folded("Reproducer", block(lines, "python"))
    if len(findings[0].paste) > 1 or len(lines) <= _MOST_ROWS:
        return block(lines)
    return f"{block(lines[:_MOST_ROWS])}\n\nThe other {len(lines) - _MOST_ROWS} lines are {_ELSEWHERE}."


def _findings(alike: Sequence[Finding], outcome: Outcome) -> _Part:
    first, *others = alike
    waived = wording.waiver_note(outcome, first.id)
    full = render_finding(first, waived, others)
    if waived or first.severity == "note" or summary.is_next_step(alike, outcome):
        state = "Waived" if waived else first.severity.capitalize()
        where = wording.listed([f"{f.id} {' '.join(wording.places(f)[:1])}".rstrip() for f in alike], 1)
        return _Part(3, folded(f"{state}: {first.kind} {where}", full))
    brief = f"{_SEVERITIES[first.severity]}: {plain(first.kind)} {', '.join(code(finding.id) for finding in alike)}"
    return _Part(0 if first.severity == "blocking" else 2, full, brief)


def _claims(outcome: Outcome) -> Iterator[_Part]:
    if not (groups := summary.like_claims(outcome)):
        return
    shown = groups[:_MOST_ROWS]
    grounds, notes = _with_footnotes([group.grounds(outcome) for group in shown])
    text = "\n\n".join(["### Claims", _table(("Claimed", "Measured", "Status"), [*map(_row, shown, grounds)]), *notes])
    if more := sum(len(group.ids) for group in groups[_MOST_ROWS:]):
        text += f"\n\nAnd {wording.count(more, 'more claim')}, {_ELSEWHERE}."
    refuted = ", ".join(code(judgement.claim.id) for judgement in outcome.refuted)
    yield _Part(0 if refuted else 1, text, refuted and f"⛔ Refuted: {refuted}")


def _with_footnotes(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    """A later sentence that several of the texts have is said once, below them."""
    split = [summary.sentences(text) for text in texts]
    counts = Counter(sentence for _, *rest in split for sentence in rest)
    marks = dict(zip((sentence for sentence, count in counts.items() if count > 1), "¹²³⁴⁵", strict=False))
    marked = [" ".join(marks.get(sentence, sentence) for sentence in each) for each in split]
    notes = "<br>".join(f"{mark} {inline(sentence)}" for sentence, mark in marks.items())
    return marked, [f"<sub>{notes}</sub>"] * bool(notes)


def _row(group: summary.LikeClaims, grounds: str) -> list[str]:
    claim = group.first.claim
    # The author has to find a sentence that needs changing, and to check a reading that no figure bears out.
    is_quoted = claim.status == "refuted" or claim.kind in ("unread", "intent") or not (group.measured or group.ids[1:])
    quote = f"“{_quoted(claim)}” " if claim.text and is_quoted else ""
    status = _STATUSES.get(claim.status, claim.status)
    return [
        f"{plain(group.claimed)}<br><sub>{quote}{wording.listed([code(each) for each in group.ids])}</sub>",
        group.measured.replace(" (", "<br><sub>(").replace(")", ")</sub>"),
        f"**{status}**<br><sub>{inline(grounds, in_table=True)}</sub>",
    ]


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    shown = wording.filled(headings, rows)
    return table(shown[0], shown[1:]) if shown else ""


def _quoted(claim: Claim) -> str:
    return plain(wording.shortened(claim.text, 160))


def _claims_offer(outcome: Outcome) -> str:
    """A block that held only some of the claims would drop the others."""
    offer = _claims_block([judgement.claim for judgement in outcome.claims if not judgement.withdrawn])
    too_long = (
        "Save the description as `description.md`. `kernelgate claims description.md --format markdown` then"
        " prints a block to correct and put in the description."
    )
    return folded(_MISREAD, offer if len(offer) <= _LONGEST_BLOCK else too_long)


def _claims_block(claims: Sequence[Claim]) -> str:
    from rules.claims.block import write  # needs YAML, which most reviews never load

    read = [claim for claim in claims if claim.kind != "unread"]
    offer = "Correct this block and put it in the description. It then replaces the reading of the prose."
    if len(read) < len(claims):
        offer += " Add what could not be read, such as `{ratio: 1.3, hardware: [H100]}` for 1.3x on an H100."
    return f"{offer}\n\n{block([write(read).rstrip()], 'kernelgate')}"


def _resolved(resolved: Sequence[Finding]) -> Iterator[_Part]:
    lines = [
        f"- ✅ {plain(finding.kind)} {code(finding.id)} {' '.join(map(code, wording.places(finding)[:1]))}".rstrip()
        for finding in resolved
    ]
    if lines:
        yield _Part(3, "### Resolved since the last push\n\n" + "\n".join(lines), f"{len(lines)} resolved.")


def _measurement(measurement: Measurement) -> str:
    rows = [[plain(cell) for cell in wording.row_cells(row)] for row in wording.telling_rows(measurement, _MOST_ROWS)]
    kernels = [[plain(cell) for cell in row] for row in machine_code.rows(measurement)[:_MOST_ROWS]]
    logs = [run.log for run in (measurement.old_run, measurement.new_run) if run and run.outcome != "passed"]
    total = len(measurement.rows)
    paragraphs = (
        _table(wording.ROW_HEADINGS, rows),
        f"These are the slowest and the fastest. All {total} rows are {_ELSEWHERE}." * (total > len(rows)),
        _table(machine_code.HEADINGS, kernels),
        wording.accuracy(measurement) if rows else "",
        *(block(log.splitlines()[-20:]) for log in logs),
    )
    body = "\n\n".join(filter(None, paragraphs))
    return body and folded(wording.heading(measurement), body)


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
