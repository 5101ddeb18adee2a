"""Phrases and figures that every format shows in the same way."""

import re

from bot.gate.outcome import Covered, Judgement, Outcome
from rules.claims.claim import Claim
from rules.finding import Finding
from runners.measurement import Interval, Measurement, Row

# Control characters steer terminals, direction marks reorder what is shown, and surrogates cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
_ASSERTS = {
    "identical": "identical outputs",
    "tolerance": "within a tolerance",
    "correct": "correct outputs",
    "test": "a test fails without the change",
    "build": "does not build without the change",
}
_ASSERTS |= {"intent": "meant to be faster", "unread": "a comparison that could not be read"}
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


def interval(speed: Interval | None) -> str:
    if speed is None:
        return ""
    return f"{speed.ratio:.3f}x " + ("(exact)" if speed.low == speed.high else f"({speed.low:.3f}–{speed.high:.3f})")


def figure(value: float, unit: str) -> str:
    if unit in _SECONDS:
        seconds = value * _SECONDS[unit]
        unit = next((name for name, size in _SECONDS.items() if seconds >= size), "ns")
        value = seconds / _SECONDS[unit]
    return f"{value:.4g} {unit}".strip() if value < 1e4 else f"{value:,.0f} {unit}".strip()


def row_cells(row: Row) -> tuple[str, ...]:
    times = figure(row.old, row.unit), figure(row.new, row.unit)
    return row_name(row), *times, interval(row.joint), whole_call(row), memory(row), row.rate or ""


ROW_HEADINGS = ("Shape", "Old", "New", "Speed", "Whole call", "Peak memory", "Rate")


def row_name(row: Row) -> str:
    origin = row.shape.get("resized from")
    return row.name + f" (from {origin})" * bool(origin) + " (does not reach the change)" * (row.reached == {})


def whole_call(row: Row) -> str:
    """Only where the host's clock is a second one."""
    return interval(row.host) if row.host_times not in (None, (row.old, row.new)) else ""


def memory(row: Row) -> str:
    if not row.memory:
        return ""
    old, new = (f"{peak / 2**20:,.{0 if peak >= 100 << 20 else 1}f}" for peak in (row.memory.old, row.memory.new))
    return f"{old} MiB" if old == new else f"{old} → {new} MiB"


def covered(function: Covered) -> str:
    seen = " and ".join(["timed"] * function.timed + ["checked"] * function.checked)
    return "; ".join(filter(None, (seen, function.reason)))


def unrun(outcome: Outcome) -> str:
    """Goes beside a pass, which must not be taken for a measured one."""
    return " (nothing was run)" * (outcome.verdict == "pass" and not outcome.measurements)


def reading(claim: Claim) -> str:
    """How the claim was understood."""
    if claim.kind == "memory":
        what = (
            "less memory"
            if claim.ratio is None
            else "no more memory"
            if claim.ratio == 1
            else f"{1 / claim.ratio:.3g} of the memory"
        )
    elif claim.kind != "speed":
        what = _ASSERTS.get(claim.asserts or claim.kind, claim.kind)
    else:
        what = "faster" if claim.ratio is None else "no regression" if claim.ratio == 1 else f"{claim.ratio:.4g}x"
    limits = [f"{name} {limit:g}" for name, limit in (("rtol", claim.rtol), ("atol", claim.atol)) if limit is not None]
    against = claim.baseline if claim.against != "parent" else None
    if knob := claim.knob:
        what += f" with {_setting(knob.name, knob.after)}"
        against = _setting(knob.name, knob.before)
    sizes = " ".join(f"{name}={size}" for name, size in claim.dims.items()) or "x".join(map(str, claim.sizes))
    shape = claim.shape or sizes
    parts = (
        what,
        limits and f"({', '.join(limits)})",
        _OVER[claim.over] if claim.ratio != 1 else "",
        claim.clock and ("in GPU time" if claim.clock == "gpu" else "by the host's clock"),
        claim.metric and f"in {claim.metric}",
        claim.part and f"of {claim.part}",
        shape and f"for {shape}",
        claim.dtype and f"in {claim.dtype}",
        against and f"against {against}",
        claim.hardware and f"on {', '.join(claim.hardware)}",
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


def heading(measurement: Measurement) -> str:
    task = measurement.task
    parts = [task.name + (f" on {measurement.card.name}" if measurement.card else "")]
    parts += task.remarks()
    if measurement.old_run and measurement.new_run:
        of = "check: " * (task.runs_as == "command")
        parts.append(f"{of}base {measurement.old_run.outcome}, head {measurement.new_run.outcome}")
    if measurement.machine_code and measurement.machine_code.same:
        parts.append("same machine code")
    if measurement.geomean:
        parts.append(f"geomean {interval(measurement.geomean)}")
    return ", ".join(parts)


def accuracy(measurement: Measurement) -> str:
    """The head's worst error beside the base's."""
    errors = [[a.old_error for a in measurement.accuracy], [a.new_error for a in measurement.accuracy]]
    old, new = (max((error for error in arm if error is not None), default=None) for arm in errors)
    if new is None:
        return ""
    count = len(measurement.accuracy)
    beside = "" if old is None else f", old {old:.2g}"
    return f"Worst relative error on {count} shape{'s' * (count > 1)}: new {new:.2g}{beside}."
