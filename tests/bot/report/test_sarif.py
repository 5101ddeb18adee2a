import json
import os
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

from bot.gate import gate
from bot.report import sarif
from rules.finding import Finding, Location
from tests.support.gate import reviewed

FINDINGS = (
    Finding(
        "G-1", "guards", "refusal", "blocking", "`x[i](j)` {0}", "Undo.", "a b/é.cu", 7, also=(Location("c.cu", 9),)
    ),
    Finding("S-1", "stack", "duplicate-commit", "blocking", "A copy.", "Drop it.", paste=("git rebase",)),
    Finding("P-1", "policy", "policy-edited", "note", "Edited.", "Nothing."),
)


@pytest.fixture
def log(repo):
    return json.loads(sarif.render(replace(gate.conclude(reviewed(repo)), findings=FINDINGS)))


def test_every_finding_is_a_result_with_a_rule_and_a_place(log):
    (run,) = log["runs"]
    results = run["results"]
    assert [result["level"] for result in results] == ["error", "error", "note", "warning"]
    assert {result["ruleId"] for result in results} == {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    assert all(result["locations"] for result in results)
    place = {"artifactLocation": {"uri": "a%20b/%C3%A9.cu"}, "region": {"startLine": 7}}
    assert results[0]["locations"] == [{"physicalLocation": place}]
    assert results[0]["message"]["text"].startswith(r"`x\[i\](j)` {{0}}")


def test_code_scanning_follows_a_finding_by_its_id(log):
    assert log["runs"][0]["results"][0]["partialFingerprints"]["primaryLocationLineHash"] == "G-1"


def test_rules_are_described_from_the_catalogue(repo):
    findings = (FINDINGS[1], Finding("R-1", "rebench", "unheard-of", "note", "New.", "Nothing."))
    outcome = replace(gate.conclude(reviewed(repo)), findings=findings, unmeasured=())
    unknown, known = json.loads(sarif.render(outcome))["runs"][0]["tool"]["driver"]["rules"]
    assert unknown == {"id": "rebench/unheard-of"}
    assert known["shortDescription"] == {"text": "The branch holds a commit that has already landed."}
    assert known["defaultConfiguration"] == {"level": "error"}


def test_it_validates_against_the_published_schema(log):
    if not (schema := os.environ.get("KERNELGATE_TEST_SARIF_SCHEMA")):
        pytest.skip("needs OASIS's sarif-schema-2.1.0.json, named by KERNELGATE_TEST_SARIF_SCHEMA")
    jsonschema.validate(log, json.loads(Path(schema).read_bytes()), format_checker=jsonschema.FormatChecker())
