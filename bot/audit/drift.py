"""Whether the branch still has the speed that its campaigns won, and where it was lost if not."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from bot.audit import bisection
from bot.audit.budget import DeviceBudget, OutOfBudget
from bot.audit.landings import BranchUpdate
from bot.audit.result import Audit, Campaign, Drift, Gain, Point, SpeedHistory, SpeedLoss
from bot.audit.snapshot import Snapshot
from bot.audit.watchers import Configured, Recorded, Watcher, change_between, changed_between
from bot.gate import recording, static, suite
from rules import globs
from rules.claims.claim import Claim
from rules.diff import changed_files
from runners.job import Goal
from runners.measurement import Measurement, Row

WATCHED_FOR = timedelta(days=30)  # after a campaign's last merge
_HISTORY = timedelta(days=180)


@dataclass(frozen=True)
class _Question:
    drift: Drift
    peaks: Sequence[str]
    """Later commits than the baseline, newest first. A loss after a gain shows only against one of these."""
    functions: frozenset[str] | None = None
    """For recorded calls, those that the campaign changed."""


def check(
    snapshot: Snapshot,
    campaigns: Sequence[Campaign],
    landings: Sequence[BranchUpdate],
    since: str,
    earlier: Sequence[Drift],
    budget: DeviceBudget,
) -> tuple[Drift, ...]:
    """The branch as a whole first, then the campaigns from the latest, for as long as the budget lasts.

    Recorded calls follow, for the code that the policy's benchmarks leave.
    """
    if not landings:
        return ()
    chain = [landings[0].before, *(commit.sha for landing in landings for commit in landing.commits)]
    questions = [*_of_branch(snapshot, chain, since, earlier), *_of_campaigns(snapshot, campaigns, landings)]
    found: list[Drift] = []
    for question in sorted(questions, key=lambda each: each.drift.benchmark not in snapshot.policy.benchmarks):
        if drift := _answer(snapshot, question, chain, [*found, *earlier], budget):
            found.append(replace(drift, loss=drift.loss and _attributed(drift.loss, landings)))
    return tuple(found)


def _of_branch(snapshot: Snapshot, chain: Sequence[str], since: str, earlier: Sequence[Drift]) -> Iterator[_Question]:
    """The baseline stays from night to night, so that small losses add up, until one is explained or it breaks."""
    steady = (d for d in earlier if d.campaign is None and not d.problem and not (d.loss and d.loss.commit))
    baselines = {drift.benchmark: drift.baseline for drift in steady if drift.baseline in chain}
    for name in dict.fromkeys([*snapshot.policy.benchmarks, recording.NAME]):
        if (baseline := baselines.get(name, since)) != snapshot.branch.commit:
            yield _Question(Drift(name, None, baseline), [since])


def _of_campaigns(
    snapshot: Snapshot, campaigns: Sequence[Campaign], landings: Sequence[BranchUpdate]
) -> Iterator[_Question]:
    campaign_of = {number: campaign for campaign in campaigns for number in campaign.prs}
    landed: dict[tuple[int, ...], list[BranchUpdate]] = {}  # each from its latest
    for landing in reversed(landings):
        if campaign := campaign_of.get(landing.number or 0):
            landed.setdefault(campaign.prs, []).append(landing)
    for prs, merges in landed.items():
        if merges[0].last.at < landings[-1].last.at - WATCHED_FOR:
            continue
        paths = {
            merge: [file.path for file in changed_files(snapshot.repo, merge.before, merge.last.sha)]
            for merge in merges
        }
        for name, benchmark in snapshot.policy.benchmarks.items():
            if relevant := [m for m in merges if any(globs.matches(path, benchmark.paths) for path in paths[m])]:
                yield _with_claims(snapshot, Drift(name, campaign_of[prs[0]].name, merges[-1].before), relevant)
        if snapshot.policy.recording.enabled and recording.NAME not in snapshot.policy.benchmarks:
            yield from _recorded(snapshot, Drift(recording.NAME, campaign_of[prs[0]].name, merges[-1].before), merges)


def _recorded(snapshot: Snapshot, drift: Drift, merges: Sequence[BranchUpdate]) -> Iterator[_Question]:
    changed = {m: [f.id for f in changed_between(snapshot, m.before, m.last.sha) if f.can_be_traced] for m in merges}
    if relevant := [merge for merge in merges if changed[merge]]:
        yield replace(_with_claims(snapshot, drift, relevant), functions=frozenset().union(*changed.values()))


def _with_claims(snapshot: Snapshot, drift: Drift, merges: Sequence[BranchUpdate]) -> _Question:
    claimed = {merge: claims for merge in merges if (claims := _gains(snapshot, merge, drift.benchmark))}
    gains = [Gain(m.number or 0, c.text, c.ratio) for m, claims in reversed(claimed.items()) for c in claims]
    whole = [[c.ratio for c in cs if c.ratio and not c.shape and c.over != "best"] for cs in claimed.values()]
    product = math.prod(min(ratios) for ratios in whole if ratios) if any(whole) else None
    peaks = [merge.last.sha for merge in dict.fromkeys([merges[0], *claimed])]
    return _Question(replace(drift, claims=tuple(gains), claimed=product), peaks)


def _gains(snapshot: Snapshot, merge: BranchUpdate, benchmark: str) -> list[Claim]:
    claims, _ = static.read_claims(merge.pr.description if merge.pr else "", snapshot.policy)
    speed = (c for c in claims if c.kind == "speed" and c.against == "parent" and not c.metric)
    return [claim for claim in speed if claim.ratio != 1 and claim.benchmark in (None, benchmark)]


def _answer(
    snapshot: Snapshot, question: _Question, chain: Sequence[str], known: Sequence[Drift], budget: DeviceBudget
) -> Drift | None:
    """None where nothing that recorded calls could watch has changed."""
    drift, tip, limit = question.drift, snapshot.branch.commit, snapshot.policy.thresholds.regression
    watcher: Watcher = Recorded(snapshot, question.functions)
    if drift.benchmark in snapshot.policy.benchmarks:
        change = change_between(snapshot, drift.baseline, tip)
        entry = suite.assemble(change, change.files, snapshot.policy, tip, ()).trusted[drift.benchmark]
        if entry.missing:
            return replace(drift, problem=entry.missing)
        watcher = Configured(entry.comparison)
    has_measured = False
    try:
        for good in dict.fromkeys(commit for commit in (drift.baseline, *question.peaks) if commit != tip):
            if not (comparison := watcher.comparison(good, tip)):
                continue
            made, has_measured = budget.measure(good, tip, replace(comparison, goals=(Goal(limit, "each"),))), True
            if good == drift.baseline:
                drift = _delivered(drift, made)
            if slower := [row for row in made.rows if row.joint.high < limit]:
                row = min(slower, key=lambda row: row.speed.ratio)
                loss = _resumed(SpeedLoss(row.name, row.joint, good, tip), drift.benchmark, chain, known)
                return replace(drift, loss=bisection.narrow(loss, row, chain, watcher, budget, limit))
    except OutOfBudget:
        return replace(drift, out_of_budget=True)
    return drift if has_measured else None


def _delivered(drift: Drift, made: Measurement) -> Drift:
    sides = {"old": "on the baseline", "new": "on the branch", None: "in the run"}
    problem = next((f"{p.kind.replace('-', ' ')} {sides[p.side]}: {p.message}" for p in made.problems), "")
    if not made.rows and not problem:
        problem = "no call that was timed reaches the changed code"
    only_row: Row | None = made.rows[0] if len(made.rows) == 1 else None
    delivered = made.geomean or (only_row.joint if only_row else None)
    if delivered and not math.isfinite(delivered.high):  # JSON could not carry it to the next audit
        delivered, problem = None, problem or "the timings were too noisy"
    return replace(drift, delivered=delivered, card=made.card.name if made.card else None, problem=problem)


def _resumed(loss: SpeedLoss, benchmark: str, chain: Sequence[str], known: Sequence[Drift]) -> SpeedLoss:
    """Starts from where an earlier search of the same stretch had got to."""
    stretch = chain[chain.index(loss.good) :]
    for other in (drift.loss for drift in known if drift.benchmark == benchmark and drift.loss):
        if other.row == loss.row and other.good in stretch and other.bad in stretch:
            return replace(loss, good=other.good, bad=other.bad)
    return loss


def _attributed(loss: SpeedLoss, landings: Sequence[BranchUpdate]) -> SpeedLoss:
    for landing in landings:
        for commit in landing.commits:
            if commit.sha == loss.commit:
                return replace(loss, subject=commit.subject, pr=landing.number)
    return loss


def history(previous: Audit | None, drifts: Sequence[Drift], tip: str, now: datetime) -> tuple[SpeedHistory, ...]:
    """The earlier series, each with a point for a tip that it has not seen."""
    series = {replace(each, points=()): each.points for each in (previous.history if previous else ())}
    for drift in drifts:
        key = SpeedHistory(drift.benchmark, drift.campaign, drift.baseline, drift.card, ())
        if drift.delivered:
            others = (point for point in series.get(key, ()) if point.commit != tip)
            series[key] = (*others, Point(now, tip, drift.delivered))
    kept = {key: tuple(point for point in points if point.at > now - _HISTORY) for key, points in series.items()}
    return tuple(replace(key, points=points) for key, points in kept.items() if points)
