"""What an audit says that the one before it did not."""

from collections.abc import Iterator

from bot.audit.result import Audit, NewItem, SpeedLoss
from bot.report.wording import interval, places, shortened
from rules.stack.words import code


def what_is_new(previous: Audit, audit: Audit) -> tuple[NewItem, ...]:
    """The notable first."""
    told = dict(_matters(previous))
    fresh = [NewItem(text, notable=True) for key, text in dict(_matters(audit)).items() if key not in told]
    return (*fresh, *(NewItem(text, notable=False) for text in _routine(previous, audit)))


def _matters(audit: Audit) -> Iterator[tuple[object, str]]:
    """What no pull request's own check shows, each under a key that stays the same from night to night."""
    for drift in audit.drift:
        if loss := drift.loss:
            yield (drift.benchmark, loss.commit or loss.row), f"{code(drift.benchmark)}: {describe_loss(loss)}"
    for bypass in audit.branch.bypasses:
        for finding in bypass.findings:
            where = "".join(f" in {code(place)}" for place in places(finding)[:1])
            yield (
                (bypass.commit, finding.id),
                f"{landed_as(bypass.commit, bypass.pr)} bypassed the gate: {finding.kind}{where}.",
            )
    for waiver in audit.branch.waivers:
        yield waiver, f"{waiver.by} waived {code(waiver.id)} on #{waiver.pr}: {shortened(waiver.reason, 200)}"
    for commit, pr in dict.fromkeys((claim.commit, claim.pr) for claim in audit.branch.unverified):
        yield commit, f"{landed_as(commit, pr)} merged with claims that were not verified."
    for campaign in audit.campaigns:
        for finding in campaign.findings:
            if finding.kind in ("dependency-not-landed", "land-first"):
                yield finding.id, finding.message


def _routine(previous: Audit, audit: Audit) -> Iterator[str]:
    before = {pr.number: pr for pr in previous.prs}
    for pr in audit.prs:
        earlier = before.pop(pr.number, None)
        state = pr.verdict if pr.analysed else "not analysed"
        if not earlier:
            yield f"#{pr.number} is new: {state}."
        elif (earlier.verdict, earlier.analysed) != (pr.verdict, pr.analysed):
            yield f"#{pr.number} went from {earlier.verdict if earlier.analysed else 'not analysed'} to {state}."
        elif pr.ready and not earlier.ready:
            yield f"#{pr.number} is now ready."
    yield from (f"#{number} is no longer open." for number in before)
    known = {conflict.prs for conflict in previous.conflicts}
    yield from (f"#{c.prs[0]} and #{c.prs[1]} will conflict." for c in audit.conflicts if c.prs not in known)
    copies = {(each.pr, each.duplicate_of) for each in previous.duplicates}
    fresh = (each.pr for each in audit.duplicates if (each.pr, each.duplicate_of) not in copies)
    yield from (f"#{number} now holds a copy of another commit." for number in dict.fromkeys(fresh))


def landed_as(commit: str, pr: int | None) -> str:
    return code(commit[:10]) + (f" (#{pr})" if pr else "")


def describe_loss(loss: SpeedLoss) -> str:
    slower = f"{code(loss.row)} runs at {interval(loss.speed)}"
    if loss.commit:
        return f"{slower} since {landed_as(loss.commit, loss.pr)}: {shortened(loss.subject, 100)}"
    return f"{slower} after {code(f'{loss.good[:10]}..{loss.bad[:10]}')}; {loss.note}."
