"""The way from a change to its verdict. The command, the App and the audit all take it:

reviewed = review(repo, subject, policy)           the static rules, and the claims as read
jobs = plan(reviewed, cards, request)              what must be measured; the runners do that
outcome = conclude(reviewed, measurements, cards)  findings, judged claims, verdict
"""

from collections.abc import Sequence
from dataclasses import replace

from bot.gate import compiled, coverage, gaps, recording, results, static, suite, suspicions
from bot.gate.attempts import is_current
from bot.gate.cards import Cards
from bot.gate.judge import judge
from bot.gate.outcome import Outcome, Record
from bot.gate.policy import Policy
from bot.gate.review import Review, Subject
from bot.gate.verdict import decide, in_force
from rules.catalogue import with_severities
from rules.claims.read import without_code
from rules.git import Repository
from runners.measurement import Measurement

_GRAVEST_FIRST = ("blocking", "warning", "note")
_NOT_ASKED = Cards()
_NO_RECORD = Record()


def review(repo: Repository, subject: Subject, policy: Policy) -> Review:
    """Runs none of the change's code."""
    change, position, all_files = static.open_change(repo, subject, policy)
    claims, claim_findings = static.read_claims(change.description, policy)
    findings = [
        *static.check_code(change, position, policy),
        *static.check_parents(repo, subject, position, policy),
        *static.check_force_push(change, subject, policy),
        *claim_findings,
    ]
    trusted = repo.resolve(subject.trusted) if subject.trusted else change.target
    benchmarks = suite.assemble(change, all_files, policy, trusted, findings)
    findings += suite.notes(benchmarks, all_files) + suite.check_edited_policy(change, all_files)
    functions = recording.changed(change, all_files, policy)
    benchmarks = recording.added(benchmarks, change, all_files, functions, policy, trusted, findings)
    findings = with_severities(findings, policy.severities)
    reviewed = Review(change, policy, trusted, tuple(findings), claims, benchmarks, functions)
    if (kept := without_code(claims, change.description)) != claims and not recording.alters_code(reviewed, all_files):
        return replace(reviewed, claims=kept)
    return reviewed


def conclude(
    reviewed: Review,
    measurements: Sequence[Measurement] | None = None,
    cards: Cards = _NOT_ASKED,
    record: Record = _NO_RECORD,
) -> Outcome:
    """`measurements` is every attempt on the change's two trees, oldest first. Does no I/O.

    Without them it is a static review, of which nobody expects that the changed kernels have run.
    """
    change = reviewed.change
    done = tuple(measurement for measurement in measurements or () if is_current(measurement, reviewed.suite))
    entries = results.entries_in_force(reviewed, done)
    findings = [*suspicions.followed_up(reviewed.findings, done), *results.findings(reviewed, entries, done)]
    findings = with_severities(findings, reviewed.policy.severities)
    findings.sort(key=lambda finding: _GRAVEST_FIRST.index(finding.severity))
    waived_here = {waiver.id for waiver in record.waivers if waiver.head == change.head}
    unmeasured = tuple(gaps.unmeasured(entries, done, cards, reviewed.policy.thresholds, waived_here))
    covered, uncovered = coverage.assess(reviewed, entries, done, cards)
    if measurements is not None:
        unmeasured += uncovered

    claims = {claim.id: judge(claim, reviewed, entries, done, cards) for claim in reviewed.claims}
    for refuted in record.refuted:
        claims[refuted.claim.id] = replace(refuted, withdrawn=all(c.id != refuted.claim.id for c in reviewed.claims))

    ids = {finding.id for finding in (*findings, *unmeasured)} | claims.keys()
    waivers = in_force(record.waivers, findings, ids, change.head)
    waived = {waiver.id for waiver in waivers}
    decision = decide(
        [finding for finding in findings if finding.id not in waived],
        [judgement for claim_id, judgement in claims.items() if claim_id not in waived],
        [finding for finding in unmeasured if finding.id not in waived],
        reviewed.policy,
        ran=bool(done),
        unchecked=compiled.unchecked(done),
    )
    return Outcome(
        **vars(decision),
        base=change.base,
        head=change.head,
        title=change.description.strip().partition("\n")[0].strip(),
        findings=tuple(findings),
        claims=tuple(claims.values()),
        measurements=done,
        unmeasured=unmeasured,
        waivers=waivers,
        coverage=covered,
    )
