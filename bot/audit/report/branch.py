"""What an audit's report says of the branch itself."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bot.audit.report.blocks import Block, Items, Paragraph, Plot, ReportRow, ReportSection, ReportTable
from bot.audit.result import Audit, Branch, Drift
from bot.audit.since_last import describe_loss, landed_as
from bot.report.wording import interval, shortened
from rules.finding import Finding
from rules.stack.words import code, counted, listed, shas


def landed(branch: Branch) -> Iterator[Block]:
    read = f"{counted(branch.commits, 'commit')} after {shas([branch.since])}."
    if not (branch.bypasses or branch.waivers or branch.unverified):
        yield Paragraph(f"{read} No lost check, waiver or unverified claim.")
        return
    caveat = "The App's record of verdicts is not at hand, so none counts as having passed the gate."
    yield Paragraph(read if branch.on_record else f"{read} {caveat}")
    lost = [
        ReportRow((landed_as(at.commit, at.pr), shortened(at.subject, 80), losses_in(at.findings)), at.findings)
        for at in branch.bypasses
    ]
    waived = [
        ReportRow((f"#{each.pr}", f"{code(each.id)} {shortened(each.text, 120)}", each.by, shortened(each.reason, 200)))
        for each in branch.waivers
    ]
    claimed = [
        ReportRow((landed_as(c.commit, c.pr), shortened(c.text, 140), c.status.replace("-", " ")))
        for c in dict.fromkeys(branch.unverified)
    ]
    for title, headings, rows in (
        ("Checks lost outside the gate", ("Commit", "Subject", "Lost"), lost),
        ("Waivers granted", ("PR", "Waived", "By", "Reason"), waived),
        ("Claims that merged unverified", ("Commit", "Claim", "Status"), claimed),
    ):
        if rows:
            yield ReportSection(title, [ReportTable(headings, rows)])


def losses_in(findings: Sequence[Finding]) -> str:
    counts = Counter((finding.kind, finding.path) for finding in findings)
    lost = (kind + f" ({n})" * (n > 1) + (f" in {code(path)}" if path else "") for (kind, path), n in counts.items())
    return listed(lost, most=3)


def drift(audit: Audit) -> Iterator[Block]:
    losses = dict.fromkeys(f"{code(d.benchmark)}: {describe_loss(d.loss)}" for d in audit.drift if d.loss)
    if losses:
        yield Items(list(losses))
    if audit.drift:
        yield ReportTable(
            ("Benchmark", "Campaign", "Against", "Claimed", "Delivered", "GPU"), [*map(_row, audit.drift)]
        )
    yield from map(Plot, audit.history)


def _row(drift: Drift) -> ReportRow:
    each = listed(f"{gain.ratio:.3g}x (#{gain.pr})" if gain.ratio else f"faster (#{gain.pr})" for gain in drift.claims)
    claimed = f"{drift.claimed:.3g}x in all: {each}" if drift.claimed and drift.claims[1:] else each
    notes = (interval(drift.delivered), shortened(drift.problem, 200), "the budget ended" * drift.out_of_budget)
    campaign = drift.campaign or "the whole branch"
    delivered = "; ".join(filter(None, notes))
    return ReportRow((code(drift.benchmark), campaign, shas([drift.baseline]), claimed, delivered, drift.card or ""))
