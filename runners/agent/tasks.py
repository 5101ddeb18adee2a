"""The kinds of task, on the runner."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from runners.agent.workspace import Workspace

TaskFunction = Callable[[Mapping[str, Any], Workspace], dict[str, Any]]

# Each module has a `run`. The agent starts anew for every job, so it imports only those that the job needs.
TASKS = {
    "case": "runners.agent.case.compare",
    "recording": "runners.agent.record.measure",
    "command": "runners.agent.command",
    "trial": "runners.agent.trial",
}


def load(kind: str) -> TaskFunction:
    function: TaskFunction = import_module(TASKS[kind]).run
    return function
