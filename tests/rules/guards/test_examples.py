import pytest

from rules.guards.detectors.table import DETECTORS


@pytest.mark.parametrize("kind", DETECTORS)
def test_a_detector_finds_its_example_and_not_the_reverse(bench, kind):
    path, source, *edit = DETECTORS[kind].example
    before, after = ({path: source.replace("...", text)} for text in edit)
    assert [finding.kind for finding in bench.findings(before, after)] == [kind]
    assert bench.findings(after, before) == []
