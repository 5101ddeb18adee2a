"""What an audit's report says, in the order in which a maintainer needs it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from datetime import datetime

from bot.audit.report import branch, today
from bot.audit.report.blocks import Block, Graph, Items, Outline, Paragraph, ReportRow, ReportSection, ReportTable
from bot.audit.result import Audit, Campaign, Duplicate, Standing
from bot.report.wording import shortened
from rules.stack.words import code, counted, listed, numbered, shas

_TITLE_LENGTH = 80


def outline(audit: Audit) -> Outline:
    with_copies = {each.pr for each in audit.duplicates}
    # Where a copy of landed work is all that makes one, the table of duplicates says as much.
    campaigns = [each for each in audit.campaigns if each.order[1:] or each.blockers or each.named]
    since = f"{audit.previous_at:%Y-%m-%d %H:%M} UTC" if audit.previous_at else "the last audit"
    sections = (
        ReportSection("To do today", [*today.actions(audit)]),
        ReportSection(f"New since {since}", [*_news(audit)]),
        ReportSection("Ready to land", [*_ready(audit)]),
        ReportSection(f"On {code(audit.name)}", [*branch.landed(audit.branch)]),
        ReportSection("Drift", [*branch.drift(audit)]),
        ReportSection("Campaigns", [ReportSection(each.name, [*_campaign(each, with_copies)]) for each in campaigns]),
        ReportSection("Duplicate commits", [*_duplicates(audit)]),
        ReportSection("Conflicts between pull requests", [*_conflicts(audit)]),
        ReportSection("Could not be analysed", [*_not_analysed(audit)]),
        ReportSection("Open pull requests", [*_open(audit)]),
    )
    return Outline(
        f"Audit of {code(audit.name)}", _summary(audit, len(campaigns)), [each for each in sections if each.blocks]
    )


def _summary(audit: Audit, campaigns: int) -> str:
    verdicts = Counter(pr.verdict for pr in audit.prs)
    ready = [pr for pr in audit.prs if pr.ready]
    unchecked = sum(bool(pr.unchecked) for pr in ready)
    shares = ", ".join(f"{verdicts[each]} {each}" for each in ("pass", "pending", "blocked") if verdicts[each])
    return (
        f"{counted(len(audit.prs), 'open pull request')}{f' ({shares})' if shares else ''}, "
        f"{len(ready)} ready to land{f' ({unchecked} of them not measured)' if unchecked else ''}, "
        f"{counted(campaigns, 'campaign')}. "
        f"Audited at {shas([audit.base])} on {audit.at:%Y-%m-%d %H:%M} UTC."
    )


def _news(audit: Audit) -> Iterator[Block]:
    if audit.previous_at:
        yield Items([news.text for news in audit.news]) if audit.news else Paragraph("Nothing.")


def _ready(audit: Audit) -> Iterator[Block]:
    after: dict[int, list[int]] = defaultdict(list)
    for link in (link for campaign in audit.campaigns for link in campaign.links if link.kind != "shared"):
        after[link.first].append(link.then)
    ready = sorted((pr for pr in audit.prs if pr.ready), key=lambda pr: (not after[pr.number], -pr.number))
    rows = [
        ReportRow((f"#{pr.number}", _title(pr), _waited(pr, audit.at), numbered(after[pr.number]), pr.unchecked))
        for pr in ready
    ]
    if rows:
        yield ReportTable(("PR", "Title", "Waited", "Makes way for", "Not measured"), rows)
    elif audit.prs:
        yield Paragraph("None.")


def _campaign(campaign: Campaign, with_copies: Set[int]) -> Iterator[Block]:
    yield Paragraph(", ".join(f"#{number}" for number in campaign.order), "Landing order")
    yield Paragraph(numbered(campaign.ready) or "none", "Ready now")
    for blocker in campaign.blockers:
        holds = listed((f"#{number}" for number in blocker.holds), most=len(blocker.holds))
        yield Paragraph(f"#{blocker.pr} {blocker.reason}, and holds up {holds}.", "Root blocker")
    if landed := [member.number for member in campaign.members if member.state == "landed"]:
        yield Paragraph(numbered(landed), "Landed")
    for finding in campaign.findings:
        if finding.kind == "land-first":
            yield Paragraph(f"{finding.message} {finding.remedy}", "Sequencing")
        elif finding.kind == "dependency-cycle":
            yield Paragraph(f"{finding.message} {finding.remedy}", "Cycle")
    if copying := [n for n in campaign.order if n in with_copies]:
        yield Paragraph(numbered(copying), "Duplicate commits in")
    if campaign.links:
        yield Graph(campaign)


def _duplicates(audit: Audit) -> Iterator[Block]:
    alike: dict[tuple[int, bool, int | None], list[Duplicate]] = defaultdict(list)
    for each in audit.duplicates:
        alike[each.pr, each.landed, each.other].append(each)
    rows = []
    for (number, landed, other), copies in sorted(alike.items(), key=lambda item: -item[0][0]):
        if landed:
            where = f"landed with #{other}" if other else "landed"
        else:
            where = "in the same branch" if other == number else f"in #{other}"
        commits = shas(each.commit for each in copies) if len(copies) < 3 else counted(len(copies), "commit")
        originals = shas(dict.fromkeys(each.duplicate_of for each in copies))
        rows.append(ReportRow((f"#{number}", commits, originals, where, numbered(copies[0].also_in))))
    if rows:
        yield ReportTable(("PR", "Copy", "Original", "Which is", "Also held by"), rows)


def _conflicts(audit: Audit) -> Iterator[Block]:
    if audit.conflicts:
        yield Paragraph("Each merges cleanly by itself. Whichever lands second will need a rebase.")
        rows = [
            ReportRow((numbered(each.prs), listed(map(code, each.paths), most=4))) for each in audit.conflicts[::-1]
        ]
        yield ReportTable(("PRs", "Files"), rows)


def _not_analysed(audit: Audit) -> Iterator[Block]:
    if lines := [f"#{pr.number}: {pr.findings[0].message}" for pr in audit.prs if not pr.analysed]:
        yield Items(lines)


def _open(audit: Audit) -> Iterator[Block]:
    rows = [
        ReportRow(
            (f"#{pr.number}", _title(pr), pr.verdict, _whom(pr), _waited(pr, audit.at), pr.waiting.reason), pr.findings
        )
        for pr in audit.prs[::-1]
    ]
    if rows:
        yield ReportTable(("PR", "Title", "Verdict", "Waits on", "For", "Because it"), rows)


def _title(pr: Standing) -> str:
    return shortened(pr.title, _TITLE_LENGTH)


def _whom(pr: Standing) -> str:
    if pr.waiting.on == "dependency":
        return f"#{pr.waiting.pr}"
    return f"author ({pr.author})" if pr.waiting.on == "author" and pr.author else pr.waiting.on


def _waited(pr: Standing, now: datetime) -> str:
    if pr.waiting.since is None:
        return ""
    days = (now - pr.waiting.since).days
    return counted(days, "day") if days else "under a day"
