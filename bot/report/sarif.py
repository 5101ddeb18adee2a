"""The findings as SARIF 2.1.0, for code-scanning tools."""

import json
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from bot.gate.outcome import Outcome
from bot.gate.policy import POLICY_PATH
from rules.catalogue import KINDS
from rules.finding import Finding

_LEVELS = {"blocking": "error", "warning": "warning", "note": "note"}
_LITERAL = str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}"})  # or they are links and placeholders


def render(outcome: Outcome) -> str:
    findings = (*outcome.findings, *outcome.unmeasured)
    rules = [_descriptor(rule) for rule in sorted({_rule(finding) for finding in findings})]
    run = {
        "tool": {"driver": {"name": "kernelgate", "version": version("kernelgate"), "rules": rules}},
        "results": [_result(finding) for finding in findings],
        "properties": {"verdict": outcome.verdict, "base": outcome.base, "head": outcome.head},
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(finding: Finding) -> str:
    return f"{finding.rule}/{finding.kind}"


def _descriptor(rule: str) -> dict[str, Any]:
    if not (kind := KINDS.get(rule.partition("/")[2])):
        return {"id": rule}
    return {
        "id": rule,
        "shortDescription": {"text": kind.summary.partition(". ")[0].removesuffix(".") + "."},
        "fullDescription": {"text": kind.summary},
        "help": {"text": kind.summary},
        "defaultConfiguration": {"level": _LEVELS[kind.severity]},
    }


def _result(finding: Finding) -> dict[str, Any]:
    at_base = " Lines are those of the merge base." * (finding.line is not None and finding.side == "base")
    text = "\n".join([f"{finding.message}{at_base} To clear it: {finding.remedy}", *finding.paste])
    return {
        "ruleId": _rule(finding),
        "level": _LEVELS[finding.severity],
        "message": {"text": text.translate(_LITERAL)},
        # GitHub refuses a result without a location, so one about the whole change points at the policy.
        "locations": [_location(finding.path or POLICY_PATH, finding.line)],
        "relatedLocations": [{"id": n, **_location(place.path, place.line)} for n, place in enumerate(finding.also)],
        # GitHub's code scanning tells one alert from another by the first key alone.
        "partialFingerprints": {"primaryLocationLineHash": finding.id, "kernelgate/v1": finding.id},
    }


def _location(path: str, line: int | None) -> dict[str, Any]:
    artifact = {"uri": quote(path, errors="surrogateescape")}
    return {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line or 1}}}
