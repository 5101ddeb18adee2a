"""Tests that are deleted, though the code that they tested stays and no new test takes their place."""

from collections.abc import Iterator
from itertools import filterfalse, groupby
from pathlib import PurePosixPath

from rules.guards import primitives, vocabulary
from rules.guards.analysis.change import Analysis
from rules.guards.detectors.detector import Detector, Example, Loss, Severities
from rules.source.body import flag_formula
from rules.source.logic import FALSE
from rules.source.program import Function
from rules.source.tokens import any_has_word, words

_MOST_TESTS = 200


def _callees(test: Function) -> set[str]:
    return {name for s in test.statements for name in s.callees if not vocabulary.suggests_check(name)}


def _subjects(test: Function, analysis: Analysis, depth: int = 2) -> set[Function]:
    """The functions of the product that it calls, itself or through the helpers in its file."""
    found: set[Function] = set()
    for statement in test.statements[:_MOST_TESTS]:
        for call in statement.expr.calls:
            for helper in analysis.old.helpers(call, statement):
                if not vocabulary.is_test_file(helper.path):
                    found.add(helper)
                elif depth and helper.path == test.path:
                    found |= _subjects(helper, analysis, depth - 1)
    return found


def _has_lost_its_subject(test: Function, analysis: Analysis) -> bool:
    """Whether it uses something that the change takes out of the product, or is named after a file that goes."""
    names = {token.strip('"') for statement in (*test.marks, *test.statements) for token in statement.tokens}
    gone = [f for f in analysis.deleted if not vocabulary.is_test_file(f.path)]
    files = {_topic(f.path) for f in gone if f.path not in analysis.new_paths}
    if any(f.name in names and not f.owner for f in gone) or _topic(test.path) in files:
        return True
    return bool(names & analysis.names_taken_out or analysis.deleted & _subjects(test, analysis))


def _topic(path: str) -> frozenset[str]:
    return frozenset(words(PurePosixPath(path).stem)) - {"test", "tests"}


def _lost(analysis: Analysis) -> Iterator[Loss]:
    deleted = sorted(filter(vocabulary.is_test, analysis.deleted), key=lambda test: (test.path, test.header.line))
    # A new test, or one that has gained calls or cases, may stand for those that called the same code.
    edited = filter(vocabulary.is_test, analysis.edited if deleted else ())
    grown = [(f, _callees(f)) for f in edited if _has_grown(f, analysis.predecessors.get(f))]
    for path, in_file in groupby(deleted, key=lambda test: test.path):
        new_path = analysis.new_paths.get(path)
        if analysis.sources.is_excluded(path) or any(other.path == new_path for other, _ in grown):
            continue
        with analysis.sources.analysing(path):
            tests = list(filterfalse(_was_skipped, in_file))
            left = [test for test in analysis.sources.budget.over(tests) if not _has_lost_its_subject(test, analysis)]
            if not new_path and 2 * len(left) <= len(tests):
                continue  # the file goes with its subject
            for test in left:
                calls = _callees(test)
                is_replaced = any(2 * len(calls & own) > len(calls) for _, own in grown)
                if calls and not is_replaced and not _expects_a_refusal(test, analysis):
                    yield Loss("test-deleted", "removed", test.header, test)


def _has_grown(test: Function, old: Function | None) -> bool:
    before, after = (len(f.source) + sum(len(mark.text) for mark in f.marks) if f else -1 for f in (old, test))
    return after > before


def _expects_a_refusal(test: Function, analysis: Analysis) -> bool:
    """Then the product's side of the change says whether the refusal is lost."""
    is_for_an_error = any(any_has_word(s.callees, primitives.EXPECTING_ERRORS) for s in test.statements)
    return is_for_an_error and any(vocabulary.is_product_code(f.path) for f in analysis.successors)


def _was_skipped(test: Function) -> bool:
    is_marked = "DISABLED_" in test.header.text or any(mark.expr.name == "skip" for mark in test.marks)
    return is_marked or flag_formula(test.header.flags) == FALSE


DETECTOR = Detector(
    kind="test-deleted",
    noun="The test",
    risk="The code that it called stays, and can now break on that input without turning anything red.",
    example=Example(
        "test_k.py", "def test_even():\n    assert scale(2) == 4\n\n\n...\n", "def test_odd(): assert scale(3) == 6", ""
    ),
    severities=Severities("blocking", "warning", "warning"),
    in_change=_lost,
    is_in_tests=True,
    to_explain="what covers that code now",
    mentions="test",
    fates={"removed": "is deleted"},
)
