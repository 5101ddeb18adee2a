"""Gives an order to a contained process that runs tests and scripts, and reads what it reports."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from runners.agent.case.plan import Plan
from runners.agent.process import Finished, Process
from runners.agent.workspace import Place, Workspace

_START = "runners/agent/record/inside/start.py"
# Tracing cannot see into what `torch.compile` has compiled, and a plot must not wait for a screen.
_ENV = {"TORCHDYNAMO_DISABLE": "1", "TORCH_COMPILE_DISABLE": "1", "MPLBACKEND": "agg", "PYTHONUNBUFFERED": "1"}


def place(workspace: Workspace, name: str, tree: str) -> Place:
    """What it compiles serves the processes that will replay calls on the same tree."""
    return workspace.place(name, tree, home_of="old" if tree == "base" else "new")


def start(workspace: Workspace, where: Place, plan: Plan, order: Mapping[str, Any]) -> Process:
    process = where.spawn([workspace.python, str(workspace.agent_root / _START)], _ENV)
    process.send(json.dumps({**order, "roots": plan.roots, "outbox": str(where.outbox)}).encode() + b"\n")
    return process


def finish(workspace: Workspace, process: Process, seconds: float) -> tuple[list[dict[str, Any]], Finished]:
    finished = process.finish(min(seconds, workspace.remaining()))
    events = []
    for line in finished.stdout.splitlines():
        with suppress(ValueError, RecursionError):
            events.append(json.loads(line))
    return [event for event in events if isinstance(event, dict)], finished
