"""What one measurement says of one claim."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bot.gate import binding, compiled, shapes
from bot.gate.attempts import is_pre_existing
from bot.gate.experiments import bar, threshold
from bot.gate.outcome import Judgement
from bot.gate.policy import Thresholds
from bot.gate.review import Review
from rules.claims.claim import Claim, Over, Status
from rules.claims.figures import ratios
from runners.agent.case.plan import RECORDED
from runners.job import Comparison, Task, Trial
from runners.measurement import Interval, Measurement, Row

Reading = tuple[Status, str]


def judged(claim: Claim, status: Status, reason: str) -> Judgement:
    return Judgement(replace(claim, status=status), reason)


def read(claim: Claim, wanted: Task, measurement: Measurement, review: Review) -> Judgement:
    if isinstance(wanted, Trial):
        judgement = judged(claim, *_fix(claim, wanted, measurement))
    elif claim.kind == "accuracy":
        judgement = judged(claim, *_accuracy(claim, wanted, measurement, review))
    else:
        judgement = _gain(claim, wanted, measurement, review)
    if claim.kind == "intent" and judgement.claim.status in ("refuted", "inconclusive"):
        seen = "No clear gain was seen." if judgement.measured else judgement.reason
        judgement = replace(judgement, claim=replace(claim, status="unverifiable"), reason=seen)
    card = measurement.card.name if measurement.card else None
    return replace(judgement, card=card, benchmark=wanted.name, supplied_by_pr=wanted.supplied_by_pr)


def _no_result(measurement: Measurement) -> Reading:
    if measurement.task.runs_as == "recording" and not any(p.side == "new" for p in measurement.problems):
        return "unverifiable", "No call that reaches the change could be measured."
    cause = f": {measurement.problems[0].kind.replace('-', ' ')}" if measurement.problems else ""
    return "inconclusive", f"The run gave no result to judge it by{cause}."


def _gain(claim: Claim, wanted: Comparison, measurement: Measurement, review: Review) -> Judgement:
    """Of time or of memory."""
    if any(p.kind == "wrong-result" and p.side == "new" for p in measurement.problems):
        return judged(claim, "inconclusive", "The results are wrong, so their speed does not count.")
    if not measurement.rows:
        return judged(claim, *_no_result(measurement))
    bound = binding.bind(claim, wanted, measurement, review)
    if not bound.rows:
        is_spoilt = any(problem.shape and problem.kind != "precision-loss" for problem in measurement.problems)
        return judged(claim, *_no_result(measurement) if is_spoilt else ("unverifiable", bound.doubt))
    found = [_on_rows(claim, wanted, view, review.policy.thresholds) for view in _views(claim, bound, measurement)]
    if not found:
        return judged(claim, "unverifiable", "The peak memory of these calls could not be measured.")
    judgement = min(found, key=lambda each: ("reproduced", "inconclusive", "refuted").index(each.claim.status))
    status, reason = judgement.claim.status, judgement.reason
    if status == "inconclusive" and found[0].claim.status == "refuted":  # GPU time is the sharper figure
        judgement, reason = found[0], f"{found[0].reason} The whole call's time is too noisy to rule the gain out."
    if status != "reproduced" and bound.doubt:
        status, reason = "unverifiable", f"{reason} {bound.doubt}"
    elif status != "inconclusive" and any(p.shape and p.kind != "precision-loss" for p in measurement.problems):
        status, reason = _with_failed_shapes(claim, wanted, measurement, (status, reason))
    return replace(judgement, claim=replace(claim, status=status), reason=reason)


@dataclass(frozen=True)
class _View:
    """The rows, with the figure that is judged in place of `joint`."""

    rows: Sequence[Row]
    over: Over
    geomean: Interval | None = None
    figure: str = ""


def _views(claim: Claim, bound: binding.Bound, measurement: Measurement) -> Iterator[_View]:
    """A claim is judged on the clock that it names. Where a gain names none, either can confirm it."""
    if claim.kind == "memory":
        peaks = [
            replace(row, joint=Interval(*[row.memory.old / row.memory.new] * 3)) for row in bound.rows if row.memory
        ]
        if len(peaks) == len(bound.rows):
            yield _View(peaks, bound.over, figure=", as the old peak memory over the new")
        return
    by_host = [replace(row, joint=row.host or row.joint) for row in bound.rows]
    has_two = any(row.second_clock for row in bound.rows)
    if not (has_two and claim.clock == "host"):
        is_whole = bound.is_whole and measurement.geomean
        yield _View(bound.rows, bound.over, measurement.geomean if is_whole else None, ", in GPU time" * has_two)
    if has_two and (claim.clock == "host" or (claim.clock is None and (claim.ratio or 2) > 1)):
        yield _View(by_host, bound.over, figure=", for the whole call by the host's clock")


def _on_rows(claim: Claim, wanted: Comparison, view: _View, limits: Thresholds) -> Judgement:
    measured, figure = _across(view)
    exact = wanted.benchmark.deterministic
    lowest, needed = threshold(claim, limits, exact), bar(claim, limits, exact)
    if wanted.recording and claim.ratio == 1 and claim.kind == "speed":
        lowest = needed = min(needed, limits.recorded)
    status: Status = "inconclusive"
    if measured.low > needed:
        status = "reproduced"
    elif measured.high < lowest or claim.kind == "memory":
        status = "refuted"
    reason = {
        "reproduced": f"{figure} is above the {needed:.3f}x that the claim needs{view.figure}.",
        "refuted": f"{figure} is below the {lowest:.3f}x that the claim needs{view.figure}.",
        "inconclusive": f"{figure} is too close to {needed:.3f}x to tell{view.figure}.",
    }[status]
    return replace(judged(claim, status, reason), measured=measured, threshold=needed)


def _with_failed_shapes(claim: Claim, wanted: Comparison, measurement: Measurement, reading: Reading) -> Reading:
    timed = [row.shape for row in measurement.rows]
    lost = [s for s in wanted.benchmark.shapes if s not in timed and shapes.speaks_of(claim, wanted.name, s)]
    return ("inconclusive", f"`{shapes.label(lost[0])}` could not be timed.") if lost else reading


def _across(view: _View) -> tuple[Interval, str]:
    rows, geomean = view.rows, view.geomean
    if len(rows) == 1 and not geomean:
        return rows[0].joint, f"`{rows[0].name}`" if RECORDED in rows[0].shape else "The interval"
    ends = [[row.joint.ratio for row in rows], [row.joint.low for row in rows], [row.joint.high for row in rows]]
    if view.over in ("best", "worst"):
        extreme = max if view.over == "best" else min
        row = extreme(rows, key=lambda row: row.joint.ratio)
        what = f"call, `{row.name}`," if RECORDED in row.shape else "shape"
        return Interval(*map(extreme, ends)), f"The {view.over} {what}"
    # Where every row's interval holds, so does the one between the geomeans of their ends.
    of_ends = Interval(*map(ratios.geomean, ends))
    return geomean or of_ends, "The geomean" if len(rows) > 1 else "The interval"


def _accuracy(claim: Claim, wanted: Comparison, measurement: Measurement, review: Review) -> Reading:
    known = [each.reached for each in measurement.accuracy if each.reached is not None]
    if known and not any(known) and binding.reach_decides(wanted, review):
        return "unverifiable", f"Benchmark `{wanted.name}` does not run the changed code; add a shape that does."
    if any(p.kind == "changed-result" for p in measurement.problems) and wanted.recording:
        return "refuted", "The head's results differ from the base's by more than rounding."
    if claim.asserts == "identical":
        readings: dict[str | None, Reading] = {
            "yes": ("reproduced", "The two sides' outputs are the same, bit for bit."),
            "no": ("refuted", "The outputs differ, though the baseline agrees with itself."),
            "unstable": ("inconclusive", "The baseline does not agree with itself from run to run."),
        }
        return readings.get(measurement.identical) or _no_result(measurement)
    failures = [p for p in measurement.problems if p.side == "new" and p.kind != "precision-loss"]
    if any(p.kind == "wrong-result" and not is_pre_existing(p, measurement) for p in failures):
        return "refuted", "Its check fails." if wanted.benchmark.check else "The head fails, or gives a wrong result."
    if not claim.benchmark and (blindness := compiled.blindness(measurement, review.functions)):
        return "unverifiable", blindness
    if not failures and measurement.new_run and measurement.new_run.outcome == "passed":
        return "reproduced", "The benchmark's check passes."
    checked = [
        each
        for each in measurement.accuracy
        if each.new_error is not None and each.compared
        if wanted.recording or shapes.speaks_of(claim, wanted.name, each.shape)
    ]
    if failures or not checked:
        return _no_result(measurement)
    if wanted.claimed_tolerances and isinstance(measurement.task, Comparison):
        index = measurement.task.claimed_tolerances.index(wanted.claimed_tolerances[0])
        if missed := [a for a in checked if not all(a.meets_claimed[index : index + 1])]:
            return "refuted", f"The output is outside the claimed tolerance on `{shapes.label(missed[0].shape)}`."
    reference = "the base's" if wanted.recording else "the reference"
    return "reproduced", f"The output agrees with {reference} on {len(checked)} shape{'s' * (len(checked) != 1)}."


def _fix(claim: Claim, trial: Trial, measurement: Measurement) -> Reading:
    old, new = measurement.old_run, measurement.new_run
    if old is None or new is None:
        return _no_result(measurement)
    if trial.kind == "build":
        return _BUILDS.get((old.outcome, new.outcome), ("inconclusive", "The build command could not be run."))
    if "broken" in (old.outcome, new.outcome):
        side = "head" if new.outcome == "broken" else "base"
        return "inconclusive", f"The tests could not be collected or built on the {side}, which is no real failure."
    if old.outcome == "passed":
        if claim.hardware and trial.device == "cpu":
            return "unverifiable", "The tests pass on the base without a GPU; set `fixes.device` to run them on one."
        return "refuted", "The tests pass without the change."
    if new.outcome == "passed":
        return "reproduced", "The tests fail on the base and pass on the head."
    if new.failed_tests and set(new.failed_tests) < set(old.failed_tests):
        return "reproduced", f"Tests that fail on the base pass here; {len(new.failed_tests)} pre-existing still fail."
    return "inconclusive", "The tests fail on the head, and on the base too: the failure is pre-existing."


_BUILDS: dict[tuple[str, str], Reading] = {
    ("failed", "passed"): ("reproduced", "The build fails on the base and succeeds on the head."),
    ("passed", "failed"): ("refuted", "The build succeeds on the base and fails on the head."),
    ("failed", "failed"): ("inconclusive", "The build fails on the head, and on the base too: it is pre-existing."),
    ("passed", "passed"): ("unverifiable", "`fixes.build` succeeds on the base too; add a test that does not compile."),
}
