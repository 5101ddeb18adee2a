"""The first section of an audit: who should do what, the gravest first."""

from collections import Counter
from collections.abc import Iterator

from bot.audit.report.blocks import Block, Paragraph, ReportRow, ReportTable
from bot.audit.report.branch import losses_in
from bot.audit.result import Audit, Standing
from bot.audit.since_last import describe_loss, landed_as
from rules.finding import NOT_ANALYSED, Finding
from rules.stack.words import code, listed, numbered

Action = tuple[str, str, str]
"""Who, what and why."""
_MOST_OF_A_KIND = 4  # the sections below have the rest


def actions(audit: Audit) -> Iterator[Block]:
    kinds = [list(dict.fromkeys(kind(audit))) for kind in (_lost_checks, _slowdowns, _blockers, _guards_first, _twins)]
    rows = [*(action for kind in kinds for action in kind[:_MOST_OF_A_KIND]), *_routine(audit)]
    yield ReportTable(("Who", "What", "Why"), [*map(ReportRow, rows)]) if rows else Paragraph("Nothing.")
    if left_out := sum(len(kind[_MOST_OF_A_KIND:]) for kind in kinds):
        yield Paragraph(f"And {left_out} more of these kinds, in the sections below.")


def _lost_checks(audit: Audit) -> Iterator[Action]:
    for bypass in sorted(audit.branch.bypasses, key=lambda each: all(f.severity != "blocking" for f in each.findings)):
        if lost := [finding for finding in bypass.findings if finding.kind != NOT_ANALYSED]:
            what = f"Restore or accept what {landed_as(bypass.commit, bypass.pr)} lost"
            yield "maintainer", what, f"{code(audit.name)} has lost: {losses_in(lost)}."


def _slowdowns(audit: Audit) -> Iterator[Action]:
    for drift in audit.drift:
        if loss := drift.loss:
            what = f"Fix or revert {landed_as(loss.commit, loss.pr)}" if loss.commit else "Find what slowed it"
            yield "maintainer", what, f"{code(drift.benchmark)}: {describe_loss(loss)}"


def _blockers(audit: Audit) -> Iterator[Action]:
    """The one that holds up most comes first."""
    open_prs = {pr.number: pr for pr in audit.prs}
    blockers = (blocker for campaign in audit.campaigns for blocker in campaign.blockers)
    for blocker in sorted(blockers, key=lambda each: -len(each.holds)):
        why = f"It {blocker.reason}, and holds up {numbered(blocker.holds)}."
        if pr := open_prs.get(blocker.pr):
            yield _who(pr), f"Unblock #{blocker.pr}", why
        else:
            yield "maintainer", f"Land the work of #{blocker.pr}, or have it replaced", why


def _guards_first(audit: Audit) -> Iterator[Action]:
    for finding in (finding for campaign in audit.campaigns for finding in campaign.findings):
        if finding.kind == "land-first":
            yield "maintainer", finding.remedy.rstrip("."), finding.message


def _twins(audit: Audit) -> Iterator[Action]:
    for pr in audit.prs:
        if pr.same_head_as:
            yield _who(pr), f"Close #{pr.number} or #{pr.same_head_as}", "They have the same head, and share one check."


def _routine(audit: Audit) -> Iterator[Action]:
    """Each on one row, the newest first."""
    newest_first = audit.prs[::-1]
    held = [pr for pr in newest_first if pr.waiting.on == "maintainer" and not pr.ready]
    ready = [pr for pr in newest_first if pr.ready]
    warned = [pr for pr in ready if any(_needs_a_waiver(finding, pr) for finding in pr.findings)]
    clear = [pr for pr in ready if pr not in warned]
    rows = (
        ("Read {}", [pr for pr in held if not pr.analysed], "The gate could not."),
        ("Measure or waive {}", [pr for pr in held if pr.analysed and pr.verdict == "pending"], "The check waits."),
        ("Look at the lost check in {}", warned, "Nothing blocks, but approval waits for a waiver."),
        ("Decide on {}", [pr for pr in clear if pr.unchecked], "Nothing blocks, but claims or kernels were not run."),
        ("Review and land {}", [pr for pr in clear if not pr.unchecked], "Nothing stands in the way."),
    )
    for what, prs, why in rows:
        if prs:
            yield "maintainer", what.format(numbered(pr.number for pr in prs)), why
    if blocked := [pr for pr in newest_first if pr.verdict == "blocked" and pr.waiting.on == "author"]:
        kinds = Counter(f.kind for pr in blocked for f in pr.findings if f.severity == "blocking")
        causes = listed(kind for kind, _ in kinds.most_common()) if kinds else "a refuted claim"
        yield "authors", f"Fix {numbered(pr.number for pr in blocked)}", f"Blocked by {causes}."


def _needs_a_waiver(finding: Finding, pr: Standing) -> bool:
    return finding.rule == "guards" and finding.severity == "warning" and finding.id not in pr.waived


def _who(pr: Standing) -> str:
    if pr.waiting.on != "author":
        return "maintainer"
    return f"author ({pr.author})" if pr.author else "author"
