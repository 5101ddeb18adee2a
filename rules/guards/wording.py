"""What the author is told about a lost check: what happened, why it matters, and what would clear it."""

from rules.guards.detectors.detector import How, Loss
from rules.guards.detectors.table import DETECTORS
from rules.source.program import Statement

_LONGEST_QUOTE = 200

_FATES: dict[How, str] = {
    "removed": "is gone, and nothing takes its place",
    "weakened": "now lets more through",
    "one-more-value": "now accepts one more value",
    "conditional": "no longer runs in every case that it did",
    "debug-only": "now runs in debug builds only",
    "ignored": "no longer stops anything",
    "falls-through": "has become a silent fallback",
}


def quoted(statement: Statement) -> str:
    """On one line, and with the keyword that its text lacks."""
    text = " ".join(statement.text.split())
    if statement.role == "branch":
        text = f"if ({text})" if statement.language == "c" else f"if {text}:"
    elif statement.role == "else":
        text = "default:" if len(statement.rivals) > 1 and statement.language == "c" else "else"
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"


def evidence(loss: Loss) -> list[str]:
    before = " ".join(quoted(statement) for statement in (loss.check, loss.action) if statement)
    lines = [f"{' ' if loss.kind == 'test-disabled' else '-'} {before}"]
    if loss.now and quoted(loss.now) != quoted(loss.check):
        lines.append(f"+ {quoted(loss.now)}")
    return lines


def what_happened(loss: Loss, others: int) -> str:
    place = f"`{loss.function.title}`" if loss.function.title else "this file"
    fate = DETECTORS[loss.kind].fates.get(loss.how, _FATES[loss.how])
    likewise = f" The same goes for {others} more." if others else ""
    return f"{DETECTORS[loss.kind].noun} {'' if loss.kind == 'test-disabled' else 'in '}{place} {fate}.{likewise}"


def why_it_matters(loss: Loss) -> str:
    return "" if loss.how == "one-more-value" else DETECTORS[loss.kind].risk


def remedy(loss: Loss, is_explained: bool, needs_a_test: bool) -> str:
    if not (to_explain := DETECTORS[loss.kind].to_explain):
        return "Put the check back, on every path. An explanation does not clear this."
    add_a_test = "add the test case that fails if the code is wrong without it"
    if not is_explained:
        also = f", and {add_a_test}" * needs_a_test
        return f"Either restore it, or say in the description {to_explain}{also}. This line will do:"
    if needs_a_test:
        return f"Either restore it, or {add_a_test}."
    return "Nothing more is needed from the author. A maintainer should confirm the reason."
