"""The benchmarks that are due, or were asked for, and have no full result."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from bot.gate import results
from bot.gate.attempts import attempts_at, has_result
from bot.gate.cards import Cards
from bot.gate.policy import Thresholds
from bot.gate.suite import Entry
from rules.finding import Finding, stable_id
from runners.measurement import Measurement, Row


def unmeasured(
    entries: Mapping[str, Entry], done: Sequence[Measurement], cards: Cards, limits: Thresholds, waived: Collection[str]
) -> Iterator[Finding]:
    for name, entry in entries.items():
        attempts = attempts_at(entry.comparison, done)
        if entry.comparison.recording:
            continue  # coverage tells of that
        if not (entry.due or attempts) or any(_is_whole(m) and not too_noisy(m, limits) for m in attempts):
            continue
        # A failure that blocks says it all, until it is waived.
        failures = results.failures(entry.comparison, attempts[-1], attempts[-1].problems) if attempts else ()
        if not any(failure.severity == "blocking" and failure.id not in waived for failure in failures):
            why, remedy = _cause(entry, attempts, cards, limits)
            message = f"Benchmark `{name}` {'is due' if entry.due else 'was asked for'}, and {why}."
            yield Finding(stable_id("R", "not-measured", name), "rebench", "not-measured", "warning", message, remedy)


def _cause(entry: Entry, attempts: Sequence[Measurement], cards: Cards, limits: Thresholds) -> tuple[str, str]:
    if entry.missing:
        return entry.missing, entry.remedy
    if attempts and (row := too_noisy(attempts[-1], limits)):
        why = f"its run was too noisy to rule out {row.joint.low:.2f}x on `{row.name}`"
        return why, "Run it on a quieter machine, or raise its `budget`."
    if attempts:
        return "its run gave no full result", "Clear what stopped it, then run it again."
    if cards.lacks(entry.comparison.device):
        return "no runner has a GPU", "Add a runner that has one, or set `device: cpu` if it needs none."
    return "it has not been run", "Measure it: `/rebench` on the pull request, or `kernelgate rebench`."


def _is_whole(measurement: Measurement) -> bool:
    """The head was fully checked. A base that cannot run leaves nothing to regress from."""
    gaps = [p for p in measurement.problems if p.side == "new" and p.kind not in ("precision-loss", "changed-result")]
    head_ran = measurement.rows or any(accuracy.new_error is not None for accuracy in measurement.accuracy)
    return has_result(measurement) and bool(head_ran) and not gaps


def too_noisy(measurement: Measurement, limits: Thresholds) -> Row | None:
    """A row that shows neither a regression nor the absence of a gross one."""
    unclear = (row for row in measurement.rows if row.joint.high >= limits.regression)
    return next((row for row in unclear if row.joint.low < limits.noise), None)
