import re

import pytest

from rules.guards.detectors.table import DETECTORS
from tests.support.tools import ROOT


@pytest.mark.parametrize("kind", DETECTORS)
def test_a_detector_finds_its_example_and_not_the_reverse(bench, kind):
    path, source, *edit = DETECTORS[kind].example
    before, after = ({path: source.replace("...", text)} for text in edit)
    assert [finding.kind for finding in bench.findings(before, after)] == [kind]
    assert bench.findings(after, before) == []


def test_the_manual_shows_a_detector_that_works(bench, monkeypatch):
    page, module = (ROOT / "docs/architecture.md").read_text(), {}
    exec(re.search(r"```python detector\n(.*?)```", page, re.S)[1], module)
    monkeypatch.setitem(DETECTORS, "unroll", module["DETECTOR"])
    test_a_detector_finds_its_example_and_not_the_reverse(bench, "unroll")
