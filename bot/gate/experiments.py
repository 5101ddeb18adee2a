"""The experiments that would test a claim as it was meant, or why there are none."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

from bot.gate import binding, shapes
from bot.gate.policy import Thresholds
from bot.gate.review import Review
from bot.gate.suite import Entry
from rules import globs
from rules.claims.claim import Claim
from runners.benchmark import Benchmark, Tolerance
from runners.job import Arm, Comparison, Goal, Task, Trial

_KNOB_VALUE = re.compile(r"[\w.,:+-]{0,64}", re.ASCII)
_TEST_SOURCE = (".py", ".c", ".cc", ".cpp", ".cxx", ".cu", ".hip", ".sh")


class Unverifiable(Exception):
    """The message says what would make the claim checkable."""


def threshold(claim: Claim, limits: Thresholds, exact: bool = False) -> float:
    """The ratio below which a claim is refuted. An exact figure is allowed only its rounding."""
    if claim.ratio is None:
        return 1.0 if claim.kind == "speed" else limits.margin
    rounded = claim.ratio / limits.margin
    return rounded if exact else min(float(claim.ratio**limits.exponent), rounded)


def bar(claim: Claim, limits: Thresholds, exact: bool = False) -> float:
    """The ratio above which it is reproduced: a claimed gain must also be a gain."""
    lowest = threshold(claim, limits, exact)
    return max(lowest, 1.0) if (claim.ratio or 1) > 1 else lowest


def regression_limit(task: Comparison, limits: Thresholds) -> float:
    return limits.recorded if task.recording else limits.regression


def experiments(claim: Claim, review: Review, entries: Mapping[str, Entry]) -> list[Task]:
    if claim.kind == "unread":
        raise Unverifiable("It could not be read; state it in a `kernelgate` block, or reword it.")
    if claim.kind == "fix":
        return [_trial(claim, review)]
    tasks: list[Task] = []
    obstacles = []
    for entry in _covering(claim, review, entries):
        try:
            tasks.append(_comparison(claim, entry, review.policy.thresholds))
        except Unverifiable as obstacle:
            obstacles.append(obstacle)
    if not tasks:
        raise obstacles[0]
    return tasks


def _covering(claim: Claim, review: Review, entries: Mapping[str, Entry]) -> list[Entry]:
    if claim.benchmark:
        if claim.benchmark not in entries:
            raise Unverifiable(f"The policy has no benchmark `{claim.benchmark}`; name one that it has, or add it.")
        return [entries[claim.benchmark]]
    due = {name: entry for name, entry in entries.items() if entry.due}
    if not due:
        if any(entry.due and not entry.missing for entry in review.suite.supplied.values()):
            raise Unverifiable("Only this change's own benchmark covers it; `/rebench --supplied` runs that.")
        raise Unverifiable("No benchmark covers the changed paths; add one to the policy.")
    named = [entry for name, entry in due.items() if shapes.mentions(claim.text, name)]
    # Of "softmax, backward", `softmax_bwd` may be the benchmark, though the words name `softmax`.
    of_part = [entry for name, entry in due.items() if claim.part and shapes.is_of_part(claim, name, {})]
    return of_part or named or list(due.values())


def _comparison(claim: Claim, entry: Entry, limits: Thresholds) -> Comparison:
    name, benchmark = entry.comparison.name, entry.comparison.benchmark
    if entry.comparison.recording:
        return _of_recorded_calls(claim, entry.comparison, limits)
    _require_fit(claim, entry)
    old, new = _arms(claim, name, benchmark)
    if benchmark.case and not any(shapes.is_of_part(claim, name, shape) for shape in benchmark.shapes or [{}]):
        raise Unverifiable(shapes.unmatched_part(claim, name))
    listed = [shape for shape in benchmark.shapes if shapes.speaks_of(claim, name, shape)]
    extra = () if listed else shapes.within_bounds(claim, name, benchmark)
    confined = shapes.is_confined(claim, name)
    if benchmark.case and not (listed or extra) and (confined or benchmark.shapes):
        what = claim.shape or shapes.label(dict(claim.dims)) or "x".join(map(str, claim.sizes)) or claim.dtype
        raise Unverifiable(
            f"Benchmark `{name}` does not run `{what}`; add it to its `shapes`, or allow it in `bounds`."
        )
    task = replace(entry.comparison, old=old, new=new, extra_shapes=extra)
    if claim.kind == "accuracy":
        claimed = _claimed_tolerance(claim, benchmark)
        return replace(task, exact=claim.asserts == "identical", claimed_tolerances=(claimed,) if claimed else ())
    if claim.kind == "memory":
        return task
    goal = bar(claim, limits)
    if confined and benchmark.case:
        return replace(task, goals=tuple(Goal(goal, "each", shape) for shape in (*listed, *extra)))
    return replace(
        task, goals=(Goal(goal, "each" if confined else "geomean" if claim.over == "unstated" else claim.over),)
    )


def _of_recorded_calls(claim: Claim, task: Comparison, limits: Thresholds) -> Comparison:
    assert task.recording
    if claim.against != "parent" or claim.metric:
        what = (
            f"measures `{claim.metric}`"
            if claim.metric
            else "has that knob"
            if claim.against == "knob"
            else f"offers `{claim.baseline or 'that baseline'}`"
        )
        raise Unverifiable(f"Recorded calls compare the base with the head; add a benchmark that {what}.")
    if claim.kind == "accuracy":
        claimed = _claimed_tolerance(claim, task.benchmark)
        return replace(task, exact=claim.asserts == "identical", claimed_tolerances=(claimed,) if claimed else ())
    sizes, stage = claim.sizes or tuple(claim.dims.values()), binding.stage_of(claim)
    recording = replace(task.recording, stages=(stage,) if stage else ())
    if sizes:
        named = tuple(claim.dims.items()) or tuple(("", size) for size in sizes)
        recording = replace(recording, wanted=(sizes,), claimed=(named,))
    is_gain = claim.kind != "memory" and (claim.ratio or 2) > 1
    return replace(task, recording=recording, goals=(Goal(bar(claim, limits), "best"),) * is_gain)


def _require_fit(claim: Claim, entry: Entry) -> None:
    name, benchmark = entry.comparison.name, entry.comparison.benchmark
    if entry.missing:
        raise Unverifiable(f"Benchmark `{name}` cannot run: {entry.missing}.")
    if claim.kind == "accuracy" and not benchmark.case:
        if not benchmark.check:
            raise Unverifiable(f"Nothing checks the results of benchmark `{name}`; give it a `check`.")
        if claim.asserts == "identical" or _claimed_tolerance(claim, benchmark):
            raise Unverifiable(f"Benchmark `{name}` is a command, whose outputs cannot be compared; add a case file.")
    if claim.kind == "memory" and not benchmark.case:
        raise Unverifiable(f"Benchmark `{name}` is a command, whose memory is not measured; add a case file.")
    if claim.kind in ("speed", "intent") and not claim.benchmark and bool(claim.metric) != benchmark.deterministic:
        wanted = f"`{claim.metric}`; add a `deterministic` one that does" if claim.metric else "time; add one that does"
        raise Unverifiable(f"Benchmark `{name}` does not measure {wanted}.")
    claimed = shapes.dtypes_in(claim.dtype or "")
    ran = shapes.dtypes_in(" ".join([entry.case_source, *map(shapes.label, benchmark.shapes)]))
    if claimed and ran and not claimed & ran:
        raise Unverifiable(f"Benchmark `{name}` does not run {claim.dtype}; add a case that does.")


def _arms(claim: Claim, name: str, benchmark: Benchmark) -> tuple[Arm, Arm]:
    if claim.against == "knob":
        knob = claim.knob
        if knob is None:
            raise Unverifiable("It compares two settings; name the knob and its values in a `kernelgate` block.")
        if knob.name not in benchmark.knobs:
            raise Unverifiable(f"`{knob.name}` may not be set; list it in the `knobs` of benchmark `{name}`.")
        return _knob_arm(knob.name, knob.before, benchmark), _knob_arm(knob.name, knob.after, benchmark)
    # "Matches PyTorch within 1e-3" is a claim about the reference, which every case has.
    if claim.against == "other" and (claim.kind != "accuracy" or claim.asserts == "identical"):
        for known, function in sorted(benchmark.baselines.items(), key=lambda item: -len(item[0])):
            if shapes.mentions(claim.baseline or "", known):
                return Arm("base", function), Arm("head")  # in the base's tree, the change cannot slow it
        other = claim.baseline or "that baseline"
        raise Unverifiable(f"Benchmark `{name}` does not offer `{other}`; add it to the case file and to `baselines`.")
    return Arm("base"), Arm("head")


def _knob_arm(name: str, value: str | None, benchmark: Benchmark) -> Arm:
    if value is None:
        return Arm("head")
    if not _KNOB_VALUE.fullmatch(value):
        raise Unverifiable(f"The value of `{name}` is not a plain word or number.")
    if not name.startswith("-"):
        return Arm("head", env={name: value})
    if benchmark.case:
        raise Unverifiable(f"`{name}` is a flag, which only a `command` benchmark can take.")
    return Arm("head", flags=(f"{name}={value}" if value else name,))


def _claimed_tolerance(claim: Claim, benchmark: Benchmark) -> Tolerance | None:
    if claim.rtol is None and claim.atol is None:
        return None
    usual = benchmark.tolerance
    return Tolerance(usual.rtol if claim.rtol is None else claim.rtol, usual.atol if claim.atol is None else claim.atol)


def _trial(claim: Claim, review: Review) -> Trial:
    fixes = review.policy.fixes
    tests = {
        file.new.path: file.new.blob
        for file in review.change.files
        if file.new and file.new.is_regular and globs.matches(file.new.path, fixes.tests)
    }
    if claim.asserts == "build":
        if not fixes.build:
            raise Unverifiable("The policy has no build command; set `fixes.build`.")
        return Trial("build", "build", fixes.build, None, tests, fixes.device, fixes.timeout)
    if not fixes.test:
        raise Unverifiable("The policy has no test command; set `fixes.test`.")
    runnable = [f"./{path}" for path in tests if path.endswith(_TEST_SOURCE)]  # "./": a name is never an option
    if not runnable:
        raise Unverifiable("This change adds or changes no test; add the one that fails without it.")
    command = fixes.test.replace("{tests}", shlex.join(runnable))
    return Trial("tests", "test", command, fixes.build, tests, fixes.device, fixes.timeout)
