"""What reached the branch since the last audit without the gate's consent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bot.audit.cache import Cache
from bot.audit.landings import BranchUpdate
from bot.audit.pull_review import not_analysed
from bot.audit.records import Records
from bot.audit.result import Audit, Branch, Bypass, Granted, Unverified
from bot.audit.snapshot import Snapshot
from bot.audit.workers import Failed, Workers
from bot.gate import gate
from bot.gate.review import Subject
from rules.change import Change
from rules.claims.claim import Claim
from rules.diff import changed_files
from rules.finding import NOT_ANALYSED, Finding
from rules.guards import check as guards
from rules.stack import history

FIRST_LOOK_BACK = 20  # merges and pushes


@dataclass(frozen=True)
class _Landed:
    findings: tuple[Finding, ...]
    claims: tuple[Claim, ...] = ()


def after(snapshot: Snapshot, landings: Sequence[BranchUpdate], since: str | None) -> Sequence[BranchUpdate]:
    """`since` need not be on the branch any more, nor in the repository."""
    if since is None or not snapshot.repo.find(since):
        return landings[-FIRST_LOOK_BACK:]
    newer = history.graph(snapshot.repo, [snapshot.branch.commit], [since])
    return [landing for landing in landings if landing.last.sha in newer]


def inspect(
    snapshot: Snapshot,
    recent: Sequence[BranchUpdate],
    records: Records | None,
    previous: Audit | None,
    workers: Workers,
    cache: Cache,
    progress: Callable[[str], None],
) -> Branch:
    def review_update(landing: BranchUpdate) -> _Landed:
        gated = records.gated(landing.pr) if records and landing.pr else None
        claims = tuple(judgement.claim for judgement in gated.claims) if gated else None
        if gated and gated.verdict != "blocked":
            return _Landed((), claims or ())
        change = (landing.before, landing.last.sha, landing.pr.description if landing.pr else None)
        try:
            found = cache.through(
                _Landed, (snapshot.branch, snapshot.policy, change), lambda: workers.call(_review, *change)
            )
        except Failed as failure:
            return _Landed((not_analysed("This commit", failure),))
        return _Landed(found.findings, claims or found.claims)

    if recent:
        progress(f"Reading what has landed on {snapshot.branch.name}")
    seen = list(zip(recent, workers.threads.map(review_update, recent), strict=True))
    waivers = records.waivers if records else ()
    return Branch(
        since=recent[0].before if recent else snapshot.branch.commit,
        commits=sum(len(landing.commits) for landing in recent),
        on_record=records is not None,
        bypasses=tuple(Bypass(at.last.sha, at.last.subject, at.number, it.findings) for at, it in seen if it.findings),
        waivers=tuple(waiver for waiver in waivers if not previous or _is_news(waiver, previous)),
        unverified=tuple(
            Unverified(at.last.sha, at.number, claim.text, claim.status)
            for at, it in seen
            for claim in it.claims
            if claim.status != "reproduced"
        ),
    )


def _is_news(waiver: Granted, previous: Audit) -> bool:
    """One that was granted as the last audit began is older than that audit, and may yet be missing from it."""
    return waiver not in previous.branch.waivers and (not previous.previous_at or waiver.at > previous.previous_at)


def _review(snapshot: Snapshot, before: str, commit: str, description: str | None) -> _Landed:
    subject = Subject(before, commit, description, trusted=snapshot.branch.commit)
    outcome = gate.conclude(gate.review(snapshot.repo, subject, snapshot.policy))
    lost = [finding for finding in outcome.findings if finding.rule == "guards" and finding.severity != "note"]
    unread = [finding for finding in outcome.findings if finding.kind == NOT_ANALYSED]
    if lost and commit != snapshot.branch.commit:
        lost = _still_lost(snapshot, before, lost)
    return _Landed((*lost, *unread), tuple(judgement.claim for judgement in outcome.claims))


def _still_lost(snapshot: Snapshot, before: str, lost: Sequence[Finding]) -> list[Finding]:
    """Without the checks that a later commit has put back. Lines count at `before` on both ways."""
    tip, paths = snapshot.branch.commit, {path for finding in lost for path, _ in _places(finding)}
    files = tuple(file for file in changed_files(snapshot.repo, before, tip) if file.paths[0] in paths)
    now = guards.check(Change(snapshot.repo, before, before, tip, "", files), snapshot.policy.guards)
    if any(finding.kind == NOT_ANALYSED for finding in now):
        return list(lost)
    absent = {place for finding in now for place in _places(finding)}
    return [finding for finding in lost if absent & _places(finding)]


def _places(finding: Finding) -> set[tuple[str | None, int | None]]:
    return {(finding.path, finding.line), *((place.path, place.line) for place in finding.also)}
