"""Phrases and figures that every format shows in the same way."""

import math
from collections.abc import Sequence

from bot.gate.outcome import Covered, Judgement, Outcome
from rules.claims.claim import Against, Claim
from rules.finding import Finding
from rules.patterns import lazy
from runners.job import Comparison
from runners.measurement import Interval, Measurement, Row

# Control characters steer terminals, direction marks reorder what is shown, and surrogates cannot be encoded.
_UNPRINTABLE = lazy("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
_ASSERTS = {
    "identical": "identical outputs",
    "tolerance": "within a tolerance",
    "correct": "correct outputs",
    "test": "a test fails without the change",
    "build": "does not build without the change",
}
_ASSERTS |= {"intent": "meant to be faster", "unread": "a comparison that could not be read"}
_WIDEST = 1.5
"""An interval around 1 whose ends are further apart than this tells a reader nothing."""
_OVER = {"unstated": "", "geomean": "as a geomean", "best": "at best", "worst": "at worst"}


def printable(line: str) -> str:
    return _UNPRINTABLE.sub(lambda found: " " if found[0] in "\r\n" else "\ufffd", line)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def places(finding: Finding, most: int = 8) -> list[str]:
    if finding.path is None:
        return []
    first = f"{finding.path}:{finding.line}" if finding.line else finding.path
    shown = [first, *(f"{place.path}:{place.line}" for place in finding.also)]
    return shown if len(shown) <= most else [*shown[: most - 1], f"and {len(shown) - most + 1} more"]


def is_reproducer(finding: Finding) -> bool:
    """Whether what it offers to paste is a Python script."""
    return finding.rule == "rebench" and len(finding.paste) > 1


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def listed(items: Sequence[str], most: int = 3) -> str:
    return ", ".join(items[:most]) + f" and {len(items) - most} more" * (len(items) > most)


def digits(speed: Interval, threshold: float | None = None) -> tuple[str, str, str]:
    """The ratio and its ends, to the first digit that is in doubt. No end is rounded past `threshold` or 1."""
    doubt = min((speed.high - speed.low) / 2, speed.ratio / 2)
    places = min(3, max(1, math.ceil(-math.log10(doubt)))) if 0 < doubt < math.inf else 3
    ends, marks = (speed.low, speed.high), (1, threshold or 1)
    while places < 3 and any((end - mark) * (round(end, places) - mark) < 0 for end in ends for mark in marks):
        places += 1
    return f"{speed.ratio:.{places}f}", f"{speed.low:.{places}f}", f"{speed.high:.{places}f}"


def interval(speed: Interval | None, threshold: float | None = None) -> str:
    if speed is None:
        return ""
    ratio, low, high = digits(speed, threshold)
    return f"{ratio}x " + ("(exact)" if speed.low == speed.high else f"({low}–{high})")


def figure(value: float, unit: str) -> str:
    if unit in _SECONDS:
        seconds = value * _SECONDS[unit]
        unit = next((name for name, size in _SECONDS.items() if seconds >= size), "ns")
        value = seconds / _SECONDS[unit]
    return f"{value:.4g} {unit}".strip() if value < 1e4 else f"{value:,.0f} {unit}".strip()


def row_cells(row: Row) -> tuple[str, ...]:
    times = figure(row.old, row.unit), figure(row.new, row.unit)
    whole = row.second_clock
    is_noise = whole and whole.low < 1 < whole.high and whole.high > _WIDEST * whole.low
    whole_call = "too noisy" if is_noise else interval(whole)
    return row_name(row), *times, interval(row.joint), whole_call, memory(row), row.rate or ""


ROW_HEADINGS = ("Shape", "Base", "Head", "Speed", "Whole call", "Peak memory", "Rate")


def row_name(row: Row) -> str:
    origin = row.shape.get("resized from")
    return row.name + f" (resized from {origin})" * bool(origin) + " (does not reach the change)" * (row.reached == {})


COST_HEADINGS = ("Shape", "Whole call, by the host's clock", "Its speed", "Peak memory")


def costs(measurement: Measurement) -> list[tuple[str, ...]]:
    """What a row tells beside its speed."""

    def times(row: Row) -> str:
        return " → ".join(figure(time, row.unit) for time in row.host_times or ()) if row.second_clock else ""

    rows = [(row.name, times(row), interval(row.second_clock), memory(row)) for row in measurement.rows]
    return [row for row in rows if any(row[1:])]


def memory(row: Row) -> str:
    if not row.memory:
        return ""
    if max(row.memory.old, row.memory.new) < 100 << 10:
        return "under 0.1 MiB"
    old, new = (f"{peak / 2**20:,.{0 if peak >= 100 << 20 else 1}f}" for peak in (row.memory.old, row.memory.new))
    return f"{old} MiB" if old == new else f"{old} → {new} MiB"


def covered(function: Covered) -> str:
    seen = " and ".join(["timed"] * function.timed + ["checked"] * function.checked)
    return "; ".join(filter(None, (seen, function.reason)))


def unrun(outcome: Outcome) -> str:
    """Goes beside a pass, which must not be taken for a measured one."""
    return " (nothing was run)" * (outcome.verdict == "pass" and not outcome.measurements)


def asserted(claim: Claim) -> str:
    if claim.kind not in ("speed", "memory"):
        return _ASSERTS.get(claim.asserts or claim.kind, claim.kind)
    if claim.ratio is None:
        return "faster" if claim.kind == "speed" else "less memory"
    if claim.ratio == 1:
        return "no regression" if claim.kind == "speed" else "no more memory"
    if claim.kind == "memory":
        return f"{100 / claim.ratio:.3g}% of the memory"
    return f"{round(claim.ratio, 3 if claim.ratio < 1.1 else 2):g}x"


def reading(claim: Claim, what: str = "") -> str:
    """How the claim was understood. `what` takes the place of its outcome."""
    what = what or asserted(claim)
    limits = [f"{name} {limit:g}" for name, limit in (("rtol", claim.rtol), ("atol", claim.atol)) if limit is not None]
    against = claim.baseline if claim.against != "parent" else None
    if knob := claim.knob:
        what += f" with {_setting(knob.name, knob.after)}"
        against = _setting(knob.name, knob.before)
    sizes = " ".join(f"{name}={size}" for name, size in claim.dims.items()) or "x".join(map(str, claim.sizes))
    gpus = [gpu for gpu in claim.hardware if claim.kind != "intent" or gpu in claim.text]
    subject = ", ".join(filter(None, (claim.part, claim.shape or sizes)))
    parts = (
        what,
        limits and f"({', '.join(limits)})",
        _OVER[claim.over] if claim.ratio != 1 else "",
        claim.clock and ("in GPU time" if claim.clock == "gpu" else "by the host's clock"),
        claim.metric and f"in {claim.metric}",
        subject and f"for {subject}",
        claim.dtype and f"in {claim.dtype}",
        against and f"against {against}",
        gpus and f"on {', '.join(gpus)}",
    )
    return " ".join(part for part in parts if isinstance(part, str) and part)


def _setting(name: str, value: str | None) -> str:
    return f"{name} unset" if value is None else f"{name}={value}" if value else name


def grounds(judgement: Judgement, outcome: Outcome) -> str:
    notes = (
        judgement.reason,
        "Benchmark supplied by this PR." * judgement.supplied_by_pr,
        "Since edited out of the description; it stays on record for this commit." * judgement.withdrawn,
        waiver_note(outcome, judgement.claim.id),
    )
    return " ".join(filter(None, notes))


def waiver_note(outcome: Outcome, item_id: str) -> str:
    waiver = outcome.waiver(item_id)
    return f"Waived by {waiver.by}: {shortened(waiver.reason, 300)}" if waiver else ""


def title(measurement: Measurement, name: str) -> str:
    task, gpu = measurement.task, f" on {measurement.card.name}" if measurement.card else ""
    return ", ".join([("Recorded calls" if task.runs_as == "recording" else name) + gpu, *task.remarks()])


def against(measurement: Measurement) -> Against | None:
    """What the head was compared with."""
    if not isinstance(task := measurement.task, Comparison):
        return None
    return "other" if task.old.function != task.new.function else "knob" if task.old.tree == "head" else "parent"


def trial(measurement: Measurement) -> str:
    if not (measurement.old_run and measurement.new_run):
        return ""
    of = "check: " * (measurement.task.runs_as == "command")
    return f"{of}base {measurement.old_run.outcome}, head {measurement.new_run.outcome}"


def heading(measurement: Measurement) -> str:
    parts = (
        title(measurement, measurement.task.name),
        trial(measurement),
        "same machine code" if measurement.machine_code and measurement.machine_code.same else "",
        f"geomean {interval(measurement.geomean)}" if measurement.geomean and measurement.rows[1:] else "",
    )
    return ", ".join(filter(None, parts))


def telling_rows(measurement: Measurement, most: int) -> list[Row]:
    """The slowest and the fastest, in their own order."""
    ranked = sorted(range(len(measurement.rows)), key=lambda index: measurement.rows[index].joint.ratio)
    return [measurement.rows[index] for index in sorted({*ranked[: most // 2], *ranked[-most // 2 :]})]


def filled(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """The headings and the rows, less the columns that are empty."""
    columns = [column for column in zip(headings, *rows, strict=True) if any(column[1:])]
    return list(zip(*columns, strict=True))


def accuracy(measurement: Measurement) -> str:
    """The head's worst error beside the base's."""
    errors = [[a.old_error for a in measurement.accuracy], [a.new_error for a in measurement.accuracy]]
    old, new = (max((error for error in side if error is not None), default=None) for side in errors)
    if new is None:
        return ""
    if measurement.task.runs_as == "recording" and not old:  # the base is the reference
        calls = count(len(measurement.accuracy), "call")
        outcome = f"differ from the base's by at most {new:.2g} of their scale" if new else "equal the base's"
        return f"The results of {calls} {outcome}."
    beside = "" if old is None else f", base {old:.2g}"
    return f"Worst relative error on {count(len(measurement.accuracy), 'shape')}: head {new:.2g}{beside}."
