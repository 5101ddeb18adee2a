"""The kinds of task, on the runner."""

from collections.abc import Callable, Mapping
from typing import Any

from runners.agent import command, trial
from runners.agent.case import compare
from runners.agent.record import measure
from runners.agent.workspace import Workspace

TASKS: dict[str, Callable[[Mapping[str, Any], Workspace], dict[str, Any]]] = {
    "case": compare.run,
    "recording": measure.run,
    "command": command.run,
    "trial": trial.run,
}
