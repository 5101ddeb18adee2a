"""What shows that a loss is meant, and the severity that follows from it."""

from typing import NamedTuple

from rules.finding import Severity
from rules.guards import primitives, vocabulary
from rules.guards.detectors.detector import PROTECTION, Loss
from rules.guards.detectors.table import DETECTORS
from rules.guards.explanations import Explanations
from rules.guards.tested import ChangedTests
from rules.patterns import lazy
from rules.source.program import Statement
from rules.source.tokens import any_has_word

_NOT_NULL = ("is not None", "!= None )", "has_value ( ) )")
_PACKAGING = lazy(r"(?:^|/)(?:setup\.py$|packaging/|scripts/)")


class Evidence(NamedTuple):
    is_explained: bool
    is_tested: bool = False
    """A test of that code is added or extended."""
    hides_a_change: bool = False
    """For a loss in a test: the change also edits the code that the test runs."""


def of_loss(loss: Loss, said: Explanations, tests: ChangedTests) -> Evidence:
    is_explained = said.explains(loss) or said.announces(loss) or said.is_a_revert
    if DETECTORS[loss.kind].is_in_tests:
        checks_results = vocabulary.is_test(loss.function) or vocabulary.suggests_check(loss.function.name)
        may_hide = checks_results or loss.kind != "test-assertion"  # other helpers only refuse what a test gives them
        is_tested = tests.make_up_for(loss) if may_hide else tests.have_grown
        follows_a_feature = is_tested and said.is_a_feature and loss.kind == "test-assertion"
        follows_a_removal = loss.kind == "test-deleted" and said.is_a_removal and tests.lose_subjects
        is_exchanged = loss.kind == "test-assertion" and not _compares_results(loss) and tests.exchange_it(loss)
        hides_a_change = may_hide and not is_exchanged and tests.runs_changed_code(loss.function)
        return Evidence(is_explained or follows_a_feature or follows_a_removal, is_tested, hides_a_change)
    if loss.kind == "refusal" and said.is_a_feature and tests.exercise(loss):
        return Evidence(is_explained=True, is_tested=True)
    is_extended = (loss.kind, loss.how) == ("refusal", "weakened") and said.is_a_feature and tests.have_grown
    return Evidence(is_explained, is_extended or tests.extend(loss.function))


def severity(loss: Loss, evidence: Evidence) -> Severity:
    detector = DETECTORS[loss.kind]
    if loss.is_excused:
        return "note"
    if loss.only_extends_a_list and loss.kind == "refusal":
        return "note" if evidence.is_explained or evidence.is_tested else "warning"
    found = detector.severities[evidence.is_explained + evidence.is_tested]
    if found == "note" and detector.is_in_tests and _compares_results(loss):
        return "warning"
    is_minor = not evidence.hides_a_change if detector.is_in_tests else _is_minor(loss)
    return "warning" if found == "blocking" and is_minor else found


def _compares_results(loss: Loss) -> bool:
    """With a reference. Other assertions, as on generated text or a setting, change with any feature."""
    names = (name for statement in (loss.check, loss.action) if statement for name in statement.names)
    return any_has_word(names, primitives.COMPARING | primitives.ERROR_MEASURES | primitives.REFERENCE)


def _is_minor(loss: Loss) -> bool:
    """A loss in reworked code; a refusal that no kernel's caller meets, or of what fails anyway, such as a null."""
    check, tokens = loss.check, loss.check.tokens
    is_bare = not loss.action and {"&&", "||", ","}.isdisjoint(tokens) and loss.how == "removed"
    is_for_null = is_bare and " ".join(tokens).endswith(_NOT_NULL)
    is_for_a_type = not loss.action and check.expr.name in ("isinstance", "hasattr")
    is_for_a_package = "ImportError" in (loss.action or check).tokens[:2]
    always_fails = check.keyword in ("raise", "throw") or tokens[1:3] == ("(", "false")
    is_a_stub = always_fails and all(s is check or s.tokens[:1] == ("del",) for s in loss.function.statements)
    is_never_met = is_a_stub or _is_in_a_script(check) or not vocabulary.is_product_code(check.path)
    is_slight = loss.kind == "refusal" and (is_never_met or is_for_null or is_for_a_type or is_for_a_package)
    return is_slight or (loss.is_reworked and loss.kind not in ("api-check", "launch-check"))


def _is_in_a_script(check: Statement) -> bool:
    *_, outermost = check, *check.ancestors()
    return (outermost.role == "branch" and "__main__" in outermost.text) or bool(_PACKAGING.search(check.path))


def strict_severity(loss: Loss, evidence: Evidence) -> Severity:
    """With `guards.strict`, a lost check is never less than a warning, and a test alone excuses nothing."""
    severities = DETECTORS[loss.kind].severities
    if severities == PROTECTION:
        return "warning"
    if loss.how == "one-more-value" and loss.kind == "refusal":
        return "note" if evidence.is_explained else "warning"
    return "warning" if evidence.is_explained and evidence.is_tested and severities.fully != "blocking" else "blocking"
