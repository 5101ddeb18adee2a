"""What fits a report on one screen: a line on what was run, and like claims and like findings taken together."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from bot.gate.outcome import Judgement, Outcome
from bot.report import wording
from rules.claims.claim import Claim
from rules.finding import Finding
from rules.patterns import lazy
from runners.measurement import Interval, Measurement

T = TypeVar("T")
GRAVEST_FIRST = ("refuted", "inconclusive", "not-run", "reproduced", "unverifiable")
_MOST_MEASURED = 10  # more claims with figures of their own than this are folded too
_PARTICULARS = lazy(r"`[^`]*`|\d+(?:\.\d+)?")


def what_ran(outcome: Outcome) -> str:
    """With `code spans`."""
    missed = [f"`{each.name}`" for each in outcome.coverage if each.kernel and not (each.timed or each.checked)]
    if not outcome.measurements:
        opening = "The change was only read." if wording.unrun(outcome) else "Nothing was run."
        if missed:
            return f"{opening} It edits {wording.listed(missed)}."
        return opening + " No changed function was found." * (not outcome.coverage and outcome.verdict == "pass")
    told = [_run(measurement) for measurement in _latest(outcome.measurements)]
    told[3:] = [f"And {wording.count(len(told) - 3, 'more run')}."] * (len(told) > 3)
    if seen := sum(each.timed or each.checked for each in outcome.coverage):
        told.append(f"Reached {seen} of {wording.count(len(outcome.coverage), 'changed function')}.")
    if missed and all(name in outcome.next_step for name in missed):
        missed = [wording.count(len(missed), "changed kernel")]
    return " ".join(told) + f" Not seen to run: {wording.listed(missed)}." * bool(missed)


def _latest(measurements: Sequence[Measurement]) -> list[Measurement]:
    return [runs[-1] for runs in _grouped(measurements, lambda each: (repr(each.task.experiment), each.card))]


def _run(measurement: Measurement) -> str:
    name = wording.title(measurement, f"`{measurement.task.name}`")
    did = []
    if rows := measurement.rows:
        noun = "call" if measurement.task.runs_as == "recording" else "row"
        span = _span([row.joint for row in rows], most_places=2)
        did.append(f"{wording.count(len(rows), noun)} timed at {span} the {_other_side(measurement)}'s speed")
    elif measurement.task.runs_as != "trial":
        did.append("nothing timed")
    if checked := sum(each.compared for each in measurement.accuracy):
        did.append(f"{wording.count(checked, 'result')} checked")
    if measurement.old_run and measurement.new_run:
        did.append(wording.trial(measurement))
    elif rows and not checked:
        did.append("no result checked")
    return f"{name}: {', '.join(did) or 'no result'}."


def _other_side(measurement: Measurement) -> str:
    return "base" if wording.against(measurement) == "parent" else "baseline"


def _span(speeds: Sequence[Interval], most_places: int = 3) -> str:
    ends = (extreme(speeds, key=lambda speed: speed.ratio) for extreme in (min, max))
    places = ((speed.ratio, min(most_places, len(wording.digits(speed)[0].partition(".")[2]))) for speed in ends)
    return " to ".join(dict.fromkeys(f"{ratio:.{n}f}x" for ratio, n in places))


@dataclass(frozen=True)
class LikeClaims:
    """Claims of one kind, with one status for one kind of reason. The reason shown is that of the first."""

    judgements: Sequence[Judgement]

    @property
    def first(self) -> Judgement:
        return self.judgements[0]

    @property
    def ids(self) -> list[str]:
        return [judgement.claim.id for judgement in self.judgements]

    @property
    def claimed(self) -> str:
        """What they have in common, with the range of their ratios."""
        claims = [judgement.claim for judgement in self.judgements]
        blank = vars(Claim("", claims[0].kind, ""))
        unlike = {name: blank[name] for name in blank if any(vars(c)[name] != vars(claims[0])[name] for c in claims)}
        common = replace(claims[0], **unlike)
        if "baseline" in unlike and common.against == "other":
            common = replace(common, baseline="other implementations")
        ratios = sorted({claim.ratio for claim in claims if claim.ratio})
        ends = (wording.asserted(replace(common, ratio=ratio)) for ratio in (*ratios[:1], *ratios[-1:]))
        reading = wording.shortened(wording.reading(common, " to ".join(dict.fromkeys(ends))), 160)
        return f"{len(claims)} claims: {reading}" if len(claims) > 1 else reading

    @property
    def measured(self) -> str:
        speeds = list(dict.fromkeys(j.measured for j in self.judgements if j.measured))
        return _span(speeds) if speeds[1:] else wording.interval(self.first.measured, self.first.threshold)

    def grounds(self, outcome: Outcome) -> str:
        differ = len({judgement.reason for judgement in self.judgements}) > 1
        return f"For `{self.first.claim.id}`: " * differ + wording.shortened(wording.grounds(self.first, outcome), 600)


def like_claims(outcome: Outcome) -> list[LikeClaims]:
    def figures(judgement: Judgement) -> Hashable:
        return judgement.measured and (judgement.measured, judgement.claim.ratio)

    are_few = len({figures(judgement) for judgement in outcome.claims} - {None}) <= _MOST_MEASURED

    def likeness(judgement: Judgement) -> Hashable:
        claim, grounds = judgement.claim, _PARTICULARS.sub("", wording.grounds(judgement, outcome))
        return claim.status, claim.kind, claim.against, claim.asserts, grounds, are_few and figures(judgement)

    ranked = sorted(outcome.claims, key=lambda judgement: GRAVEST_FIRST.index(judgement.claim.status))
    return [LikeClaims(group) for group in _grouped(ranked, likeness)]


def like_findings(outcome: Outcome) -> list[list[Finding]]:
    """Those of one kind and severity that are cleared in the same way."""

    def likeness(finding: Finding) -> Hashable:
        waived = wording.waiver_note(outcome, finding.id)
        return finding.rule, finding.kind, finding.severity, waived or _PARTICULARS.sub("", finding.remedy)

    findings = (_without_the_run(finding, outcome) for finding in (*outcome.findings, *outcome.unmeasured))
    return _grouped(findings, likeness)


def _without_the_run(finding: Finding, outcome: Outcome) -> Finding:
    """Where there was one run, the report has named it already."""
    runs = {wording.title(each, f"`{each.task.name}`") for each in outcome.measurements}
    run, _, rest = finding.message.partition(": ")
    if runs != {run} or finding.message in outcome.next_step:
        return finding
    return replace(finding, message=rest[:1].upper() + rest[1:])


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=\.) (?=[A-Z`])", text)


def difference(finding: Finding, first: Finding) -> str:
    """Its message, less the later sentences that it shares with the first of its kind."""
    opening, *rest = sentences(finding.message)
    return wording.shortened(" ".join([opening, *(each for each in rest if each not in first.message)]), 240)


def is_next_step(alike: Sequence[Finding], outcome: Outcome) -> bool:
    """Whether the next step has said all that there is to say of them."""
    return all(outcome.next_step == f"{f.message} {f.remedy}" and not (f.evidence or f.paste) for f in alike)


def to_paste(findings: Sequence[Finding]) -> list[str]:
    """A line for the description is needed for each finding. Of longer texts, one will do."""
    if all(len(finding.paste) <= 1 for finding in findings):
        return list(dict.fromkeys(line for finding in findings for line in finding.paste))
    return list(findings[0].paste)


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
