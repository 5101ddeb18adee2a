"""The report for programs. Keys are only ever added."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from bot.gate.outcome import Judgement, Outcome
from rules.claims.claim import Claim
from runners.measurement import Measurement

SCHEMA = 1


def render(outcome: Outcome) -> str:
    return dumps(
        {
            "verdict": outcome.verdict,
            "findings": [asdict(each) for each in outcome.findings],
            "claims": [_judgement(each) for each in outcome.claims],
            "measurements": [_measurement(each) for each in outcome.measurements],
            "unmeasured": [asdict(each) for each in outcome.unmeasured],
            "coverage": [asdict(each) for each in outcome.coverage],
            "next_step": outcome.next_step,
            "neutral": outcome.neutral,
            "approve": outcome.approve,
            "base": outcome.base,
            "head": outcome.head,
        }
    )


def render_claims(claims: Sequence[Claim]) -> str:
    return dumps({"claims": [asdict(claim) for claim in claims]})


def dumps(document: dict[str, Any]) -> str:
    return json.dumps(_finite({"schema": SCHEMA, **document}), indent=2) + "\n"


def _judgement(judgement: Judgement) -> dict[str, Any]:
    grounds = asdict(judgement)
    claim = grounds.pop("claim")
    return {**claim, **grounds, "benchmark": judgement.benchmark or claim["benchmark"]}


def _measurement(measurement: Measurement) -> dict[str, Any]:
    return {"benchmark": measurement.task.name, **asdict(measurement)}


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
