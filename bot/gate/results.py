"""What the measurements show, whatever was claimed: regressions, wrong results and other failures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bot.gate import binding, recording, shapes
from bot.gate.attempts import attempts_at, comparisons, is_pre_existing
from bot.gate.experiments import regression_limit
from bot.gate.review import Review
from bot.gate.suite import Entry
from rules.claims.claim import Claim
from rules.claims.disclosure import discloses_slowdown, slowdown_line
from rules.finding import Finding, Severity, stable_id
from runners.agent.settings import MIB
from runners.job import Comparison
from runners.measurement import Interval, Measurement, Problem, Row

# A later run that goes well does not clear these: a race need not show every time.
_LASTING = ("wrong-result", "changed-result", "memory-error", "precision-loss")
_AGAIN = "Clear any cause that this names, then run `/rebench` again."
_SHOWS_IT = " This passes on the base and fails on the head:"
_ON_THE_HEAD: dict[str, tuple[Severity, str]] = {
    "wrong-result": ("blocking", "Fix the code for the input that is named."),
    "changed-result": ("warning", "Restore the results, or have a maintainer accept the new ones with `/waive`."),
    "test-failed": ("blocking", "Fix the code. If the test had to change with it, edit the test in this pull request."),
    "not-replayed": (
        "warning",
        "Make it run again, or update the tests or scripts. A maintainer can then run those: `/rebench --supplied`.",
    ),
    "memory-error": ("blocking", "Keep the access within bounds, with a mask or an index guard."),
    "precision-loss": ("warning", "Restore the precision, or have a maintainer accept the loss with `/waive`."),
    "missing-rows": ("warning", "Make the head print the rows that the base prints."),
}
_BROKEN_HEAD: tuple[Severity, str] = (
    "blocking",
    "Fix the failure in the log. If the benchmark had to change too, a maintainer can run `/rebench --supplied`.",
)


def entries_in_force(review: Review, done: Sequence[Measurement]) -> dict[str, Entry]:
    """The trusted benchmarks, with the change's own version wherever a maintainer has had that run."""
    ran = {name: entry for name, entry in review.suite.supplied.items() if attempts_at(entry.comparison, done)}
    return recording.up_to_date(review, {**review.suite.trusted, **ran}, done)


def findings(review: Review, entries: Mapping[str, Entry], done: Sequence[Measurement]) -> list[Finding]:
    found: dict[str, Finding] = {}
    made = comparisons(done)
    for index, (task, measurement) in enumerate(made):
        in_force = (
            task.supplied_by_pr == entries[task.name].comparison.supplied_by_pr if task.name in entries else False
        )
        card = measurement.card.name if measurement.card else None
        is_latest = in_force and not attempts_at(task, [later for _, later in made[index + 1 :]], card)
        problems = [_with_edited_tests(review, p) for p in measurement.problems if is_latest or p.kind in _LASTING]
        for finding in (*_regressions(review, task, measurement), *failures(task, measurement, problems)):
            found[finding.id] = _weighed(review, finding, problems)
    return [*found.values(), *(_supplied(name) for name, e in entries.items() if e.comparison.supplied_by_pr)]


def _where(task: Comparison, measurement: Measurement) -> str:
    return ("Recorded calls" if task.recording else f"Benchmark `{task.name}`") + (
        f" on {measurement.card.name}" if measurement.card else ""
    )


def _regressions(review: Review, task: Comparison, measurement: Measurement) -> Iterator[Finding]:
    if not task.is_of_change:
        return
    limits, where = review.policy.thresholds, _where(task, measurement)
    card = measurement.card and measurement.card.name
    for row in measurement.rows:
        if row.joint.high < regression_limit(task, limits):
            yield _slowdown(review, task, row, stable_id("R", "regression", task.name, row.name, card), where)
    # One finding each: overhead and memory are seldom a matter of one shape.
    slower = [row for row in measurement.rows if row.joint.high >= regression_limit(task, limits)]
    hosts = [(row, host) for row in slower if (host := row.second_clock) and host.high < limits.host]
    if hosts := [(row, host) for row, host in hosts if not _is_disclosed(review, task, row, host)]:
        row, host = min(hosts, key=lambda pair: pair[1].ratio)
        old, new = row.host_times or (row.old, row.new)
        message = f"{where}: by the host's clock, a whole call of `{row.name}` takes {new:.3g} µs, and took {old:.3g}."
        remedy = "Take the added work out of the launch path, or add this line to the description, with the reason."
        identity = stable_id("R", "host-regression", task.name, card)
        paste = (slowdown_line(row.name, host.low),)
        program = _reproducer(row, "host")  # `paste` is taken by the line for the description
        shown = program and (f"#{_SHOWS_IT}", *program)
        yield Finding(identity, "rebench", "host-regression", "warning", message, remedy, evidence=shown, paste=paste)
    claimed = min((claim.ratio or 1 for claim in review.claims if claim.kind == "memory"), default=1)
    peaks = [(row, row.memory) for row in measurement.rows if row.memory and row.memory.new - row.memory.old > MIB]
    if grown := [(row, peak) for row, peak in peaks if peak.old / peak.new < limits.memory * min(1, claimed)]:
        row, peak = max(grown, key=lambda pair: pair[1].new / pair[1].old)
        message = (
            f"{where}: the peak memory of `{row.name}` grows from {peak.old / MIB:.1f} to {peak.new / MIB:.1f} MiB."
        )
        remedy = "Avoid the temporaries, state the growth in the description, or have a maintainer `/waive` it."
        identity, shown = stable_id("R", "memory-regression", task.name, card), _reproducer(row, "memory")
        remedy += _SHOWS_IT * bool(shown)
        yield Finding(identity, "rebench", "memory-regression", "warning", message, remedy, paste=shown)


def _reproducer(row: Row, figure: str) -> tuple[str, ...]:
    return tuple((row.reproducers or {}).get(figure, "").splitlines())


def _slowdown(review: Review, task: Comparison, row: Row, identity: str, where: str) -> Finding:
    speed = row.joint
    message = (
        f"{where}: `{row.name}` runs at {speed.ratio:.3f}x the base's speed ({speed.low:.3f} to {speed.high:.3f})."
    )
    if _is_disclosed(review, task, row, speed):
        message += " The description discloses a slowdown."
        return Finding(identity, "rebench", "regression", "warning", message, "Weigh it against the gains.")
    remedy = "Win the time back, or add this line to the description, with the reason."
    paste = (slowdown_line(row.name, speed.low),)
    return Finding(identity, "rebench", "regression", "blocking", message, remedy, paste=paste)


def _is_disclosed(review: Review, task: Comparison, row: Row, speed: Interval) -> bool:
    def covers(claim: Claim) -> bool:
        return binding.fits(claim, row) if task.recording else shapes.speaks_of(claim, task.name, row.shape, row.name)

    return discloses_slowdown(review.change.description, review.claims, covers, speed.high, row.name)


def _weighed(review: Review, finding: Finding, problems: Sequence[Problem]) -> Finding:
    """Other values block where the same ones are claimed, but nobody is called wrong about a call that was not made."""
    same = any(c.kind == "accuracy" and c.against == "parent" and c.asserts != "correct" for c in review.claims)
    unmade = any(problem.kind == "not-replayed" and "test" not in (problem.shape or {}) for problem in problems)
    if finding.kind == "changed-result" and same and not unmade:
        return replace(finding, severity="blocking", remedy="The description claims the same results. Restore them.")
    return finding


def _with_edited_tests(review: Review, problem: Problem) -> Problem:
    edited = {path for file in review.change.files for path in file.paths}
    if problem.kind == "test-failed" and (problem.shape or {}).get("test") in edited:
        return replace(
            problem,
            kind="changed-result",
            message=f"this change edits a test, whose trusted version fails. {problem.message}",
        )
    return problem


def failures(task: Comparison, measurement: Measurement, problems: Sequence[Problem]) -> Iterator[Finding]:
    for problem in problems:
        kind: str = problem.kind
        severity: Severity
        if problem.side is None:
            severity, remedy, whose = "warning", _AGAIN, ""
        elif problem.side == "old":
            if any(p.side == "new" and (p.kind, p.shape) == (kind, problem.shape) for p in problems):
                continue  # told once, as pre-existing
            severity, remedy, whose = "note", "Nothing for this change to fix.", " (baseline only)"
        elif is_pre_existing(problem, measurement):
            kind, severity, whose = "pre-existing", "warning", " (pre-existing: the baseline fails in the same way)"
            remedy = "This change is not to blame, but cannot be checked there until that is fixed or waived."
        else:
            (severity, remedy), whose = _ON_THE_HEAD.get(kind, _BROKEN_HEAD), ""
        yield Finding(
            stable_id("R", kind, problem.side, task.name, task.new.env, task.new.flags, problem.shape),
            "rebench",
            kind,
            severity,
            f"{_where(task, measurement)}{whose}: {problem.message}",
            remedy + _SHOWS_IT * bool(problem.reproducer),
            evidence=tuple(problem.log.splitlines()),
            paste=tuple(problem.reproducer.splitlines()),
        )


def _supplied(name: str) -> Finding:
    return Finding(
        stable_id("R", "supplied-benchmark", name),
        "rebench",
        "supplied-benchmark",
        "warning",
        f"`{name}` is a benchmark supplied by this PR, so its results cannot pass the PR by themselves.",
        "A maintainer who has read the benchmark accepts it with `/waive`.",
    )
