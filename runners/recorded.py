"""A comparison of recorded calls, on its way to a runner and back. It is a case whose shapes the runner finds."""

from dataclasses import asdict
from typing import Any

from runners import cases
from runners.cases import interpret as interpret
from runners.job import Comparison

_BUDGETS = {"on_gpu": 8, "on_cpu": 10}


def describe(task: Comparison) -> dict[str, Any]:
    """Whether it gets a GPU is known only there."""
    assert task.recording
    described = cases.describe(task)
    for name, budget in _BUDGETS.items():
        described[name] = cases.settings_for(task.benchmark, name == "on_gpu") | {
            "budget": task.benchmark.budget or budget
        }
    described["plan"] |= {"case": None, "shapes": [], "listed": 0}
    return described | {"kind": "recording", "recording": asdict(task.recording) | {"supplied": task.supplied_by_pr}}
