import subprocess
import sys
from typing import get_args

import pytest

from rules.catalogue import KINDS, known_kinds, with_severities
from rules.finding import Finding
from runners.measurement import ProblemKind
from tests.support.tools import ROOT


def test_the_manual_is_made_from_the_catalogue():
    made = subprocess.check_output([sys.executable, "-m", "rules.catalogue"], cwd=ROOT, text=True)
    assert (ROOT / "docs/findings.md").read_text() == made, "run `python -m rules.catalogue > docs/findings.md`"


def test_every_problem_of_a_measurement_is_listed():
    assert set(get_args(ProblemKind)) <= KINDS.keys()


def test_a_policy_sets_the_severity_and_leaves_the_id():
    findings = [Finding("G-1", "guards", "stream", "warning", "", ""), Finding("R-1", "rebench", "odd", "note", "", "")]
    changed = with_severities(findings, {"stream": "blocking"})
    assert [(f.id, f.severity) for f in changed] == [("G-1", "blocking"), ("R-1", "note")]


def test_a_misspelt_kind_is_refused():
    with pytest.raises(ValueError, match="did you mean `barrier`"):
        known_kinds({"barriers": "note"})
