"""Which changed functions were seen to run in a timed call and in a checked one, and why not where they were not."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bot.gate import compiled, recording
from bot.gate.attempts import attempts_at, comparisons, has_result
from bot.gate.cards import Cards
from bot.gate.gaps import too_noisy
from bot.gate.outcome import Covered
from bot.gate.review import Review
from bot.gate.suite import Entry
from rules.changed.functions import ChangedFunction
from rules.finding import Finding, stable_id
from runners.measurement import Measurement

_MOST_NAMED = 5
_CASE_FILE = "Add a case file for it."
_AGAIN = "Run `/rebench` again."
_SUPPLIED = "A maintainer can run this pull request's own tests and scripts: `/rebench --supplied`."
_ADD_TEST = "Add a test or a benchmark script that calls it to the target branch."
# What a runner says of a test or a script, the most telling first.
_CAUSES = {
    "signature": ("the head takes the calls of `{source}` in another way ({detail})", _SUPPLIED),
    "head-failed": ("the calls of `{source}` fail on the head ({detail})", "Fix that failure."),
    "new-call": ("the base cannot make the calls of `{source}`, so there is nothing to compare with", _CASE_FILE),
    "unsavable": ("the arguments that `{source}` gives it cannot be saved ({detail})", _CASE_FILE),
    "unsteady": ("the base does not agree with itself on {detail}", _CASE_FILE),
    "no-gpu": ("`{source}` needs a GPU", "Add a runner that has one."),
    "not-built": (
        "`{source}` does not build the base ({detail})",
        "Set `recording.build` in the policy, and `recording.timeout` if it is slow.",
    ),
    "missing-package": ("`{source}` needs a missing package ({detail})", "Install it for the runner's Python."),
    "several-gpus": ("`{source}` needs several GPUs", "Add a test that calls it on one GPU."),
    "download": ("`{source}` needs a download", "Add a test that needs none."),
    "out-of-time": ("`{source}` ran out of time", "Raise `recording.budget` in the policy."),
    "failed": ("`{source}` fails on the base ({detail})", "Fix that on the target branch."),
    "skipped": ("`{source}` is skipped here ({detail})", "Add a test that runs on this runner."),
    "not-called": ("`{source}` was run, and does not call it", _ADD_TEST),
}


class _Gap(NamedTuple):
    kind: str
    reason: str
    remedy: str


def assess(
    review: Review, entries: Mapping[str, Entry], done: Sequence[Measurement], cards: Cards
) -> tuple[tuple[Covered, ...], tuple[Finding, ...]]:
    """The coverage, and one finding for each reason why some of it keeps the change from passing."""
    made = [measurement for task, measurement in comparisons(done) if task.is_of_change]
    rows = [row.reached or {} for measurement in made for row in measurement.rows]
    checks = [each.reached or {} for measurement in made for each in measurement.accuracy if each.compared]
    recorded = attempts_at(entries[recording.NAME].comparison, done) if recording.NAME in entries else []
    covered, lacking = [], defaultdict(list)
    for function in (function for function in review.functions if function.head):
        timed, checked = (any(function.id in reached for reached in each) for each in (rows, checks))
        if not (timed and checked) and (seen := compiled.sighting(function, made)):
            timed, checked, reason, is_beyond_reach = seen
            if is_beyond_reach and function.is_kernel:
                lacking[_Gap("not-reached", reason, "Add a benchmark whose build has the changed code.")].append(
                    function
                )
        elif timed and checked:
            ran = any(reached.get(function.id) for reached in (*rows, *checks))
            reason = "" if ran else "it ran, but not the branch that this change edits"
        elif recording.is_configured(function, entries, done):
            reason = "a benchmark's `paths` cover it, and it was not seen to run"
        else:
            gap = _gap(review, function, timed, checked, entries, recorded, cards)
            reason = gap.reason
            if gap.kind and (function.is_kernel or gap.kind == "not-checked"):
                lacking[gap].append(function)
        covered.append(Covered(function.path, function.name, timed, checked, reason, function.is_kernel))
    findings = [_finding(gap, functions) for gap, functions in lacking.items()]
    if recorded and all(too_noisy(each, review.policy.thresholds) for each in recorded):
        message = "The recorded calls were too noisy to rule out a gross slowdown."
        findings.append(_of_the_whole_run(message, "Run it on a quieter machine."))
    elif checks and recorded and not findings and not any(map(has_result, recorded)):
        # Variations and tests come after the timing, so full coverage does not show that they ran.
        mishap = next(problem for problem in recorded[-1].problems if problem.side is None)
        message = f"The checks of the recorded calls did not finish ({mishap.message})."
        findings.append(_of_the_whole_run(message, _AGAIN))
    return tuple(covered), tuple(findings)


def _of_the_whole_run(message: str, remedy: str) -> Finding:
    return Finding(stable_id("R", "not-checked"), "rebench", "not-checked", "warning", message, remedy)


def _gap(
    review: Review,
    function: ChangedFunction,
    timed: bool,
    checked: bool,
    entries: Mapping[str, Entry],
    recorded: Sequence[Measurement],
    cards: Cards,
) -> _Gap:
    problems = recorded[-1].problems if recorded else ()
    if timed:
        return _Gap("not-checked", "its calls gave no result that can be compared", _CASE_FILE)
    if checked and any(problem.kind in ("wrong-result", "changed-result") for problem in problems):
        return _Gap("", "its results differ, so it was not timed", "")
    if mishap := next((problem for problem in problems if problem.side != "new"), None):
        return _Gap("not-checked" if checked else "not-reached", f"the run did not finish ({mishap.message})", _AGAIN)
    if checked:
        return _Gap(
            "not-reached", "it was checked, but no call of it was timed", "Raise `recording.rows`, or add a case file."
        )
    if function.is_alias:
        return _Gap("not-reached", "the name now stands for other code, which recorded calls cannot follow", _CASE_FILE)
    if not recording.is_watched(function, entries):
        return _Gap("not-reached", "no benchmark covers this compiled code", "Add one: `kernelgate init --try`.")
    if not review.policy.recording.enabled:
        return _Gap("not-reached", "no benchmark reaches it, and recording is off", _CASE_FILE)
    if not recorded and recording.NAME in entries and entries[recording.NAME].due:
        return _Gap(
            "not-reached",
            "nothing has been run",
            "Measure it: `/rebench` on the pull request, or `kernelgate rebench`.",
        )
    return _Gap("not-reached", *_why_unreached(review, function, recorded, cards))


def _why_unreached(
    review: Review, function: ChangedFunction, recorded: Sequence[Measurement], cards: Cards
) -> tuple[str, str]:
    passed_over = [each for measurement in recorded[-1:] for each in measurement.passed_over if each.cause in _CAUSES]
    can_supply = recording.NAME in review.suite.supplied and not any(m.task.supplied_by_pr for m in recorded)
    own = [each for each in passed_over if function.id in each.functions]
    if not own and not function.base:
        own = [each for each in passed_over if each.cause == "signature"]
    if best := min(own, key=lambda each: [*_CAUSES].index(each.cause), default=None):
        lacks_gpu = function.is_kernel and cards.lacks("cuda") and best.cause in ("failed", "skipped", "not-called")
        reason, remedy = _CAUSES["no-gpu" if lacks_gpu else best.cause]
        if best.cause == "not-called" and not (function.is_python or lacks_gpu):
            reason = "`{source}` was run, and none of its machine code was seen to run"
        if best.cause == "signature" and not can_supply:
            remedy = "Update the tests that call it. A maintainer can then run them: `/rebench --supplied`."
        return reason.format(source=best.source, detail=best.detail), remedy
    if not function.base:
        is_used = any(each.base for each in review.functions)
        return (
            "it is new code, which no test of the target branch reaches",
            _SUPPLIED if can_supply and is_used else _CASE_FILE,
        )
    return (
        ("no trusted test or script calls it", _SUPPLIED) if can_supply else ("no test or script calls it", _ADD_TEST)
    )


def _finding(gap: _Gap, functions: Sequence[ChangedFunction]) -> Finding:
    names = ", ".join(f"`{function.name}`" for function in functions[:_MOST_NAMED])
    more = f" and {len(functions) - _MOST_NAMED} more" * (len(functions) > _MOST_NAMED)
    what = "measured" if gap.kind == "not-reached" else "checked"
    message = f"{names}{more} {'were' if len(functions) > 1 else 'was'} not {what}: {gap.reason}."
    first = functions[0]
    assert first.head
    identity = stable_id("R", gap.kind, *sorted(function.id for function in functions))
    return Finding(
        identity, "rebench", gap.kind, "warning", message, gap.remedy, first.path, first.head.lines[0][0], "head"
    )
