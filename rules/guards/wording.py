"""What the author is told about a lost check: what happened, why it matters, and what would clear it."""

from rules.finding import Severity
from rules.guards.detectors.detector import How, Loss
from rules.guards.detectors.table import DETECTORS
from rules.guards.evidence import Evidence
from rules.source.c_outline import ERROR_DIRECTIVE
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
    text = "#error" if statement.text == ERROR_DIRECTIVE else " ".join(statement.text.split())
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
    place = place if loss.kind in ("test-disabled", "test-deleted") else f"in {place}"
    fate = DETECTORS[loss.kind].fates.get(loss.how, _FATES[loss.how])
    likewise = f" The same goes for {others} more." if others else ""
    return f"{DETECTORS[loss.kind].noun} {place} {fate}.{likewise}"


def why_it_matters(loss: Loss) -> str:
    return "" if loss.how == "one-more-value" else DETECTORS[loss.kind].risk


def standing(loss: Loss, severity: Severity, shown: Evidence) -> str:
    """The evidence that its severity rests on."""
    detector = DETECTORS[loss.kind]
    if not detector.to_explain:
        return ""
    if loss.is_excused and severity == "note":
        return "The skip is for one platform, and gives its reason."
    said = "The description explains it" if shown.is_explained else "The description does not mention it"
    if detector.is_in_tests and shown.is_tested:
        return f"{said}. The tests gain other assertions or cases."
    if detector.is_in_tests:
        return said + (", and the code under test changes too." if shown.hides_a_change else ".")
    joint = "and" if shown.is_explained == shown.is_tested else "but"
    return f"{said}, {joint} {'a' if shown.is_tested else 'no'} test of this code is added or extended."


def remedy(loss: Loss, severity: Severity, shown: Evidence) -> str:
    detector = DETECTORS[loss.kind]
    if not detector.to_explain:
        return "Put the check back, on every path. An explanation does not clear this."
    if severity == "note":
        return "Nothing more is needed."
    wants_a_test = not shown.is_tested and not detector.is_in_tests and detector.severities.fully == "note"
    add_a_test = "add the test case that fails if the code is wrong without it"
    if not shown.is_explained:
        also = f", and {add_a_test}" if wants_a_test else ""
        return f"Either restore it, or say in the description {detector.to_explain}{also}. This line will do:"
    if wants_a_test:
        return f"Either restore it, or {add_a_test}."
    return "Nothing more is needed from the author. A maintainer should confirm the reason."
