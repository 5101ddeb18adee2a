"""Assertions that a test no longer makes, though it still computes what they were about."""

from collections.abc import Iterator

from rules.guards import primitives
from rules.guards.analysis.pair import FunctionPair
from rules.guards.detectors.detector import Detector, Example, Loss, Severities
from rules.guards.detectors.refusal import lost_clauses


def _lost(pair: FunctionPair) -> Iterator[Loss]:
    if pair.old.is_test_code:
        yield from lost_clauses(pair)


DETECTOR = Detector(
    kind="test-assertion",
    noun="An assertion",
    risk="The test stays and now passes on results that it used to reject.",
    example=Example(
        "test_k.py",
        "def test_k():\n    out, ref = run(), reference()\n    ...\n",
        "assert_close(out, ref)",
        "assert out is not None",
    ),
    severities=Severities("blocking", "warning", "note"),
    in_function=_lost,
    is_in_tests=True,
    to_explain="why it no longer has to hold",
    mentions=f"{primitives.CHECK_VERBS} comparison expectation",
)
