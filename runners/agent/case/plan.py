"""What the host asks of a case."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from runners.agent.case import variations

Shape = dict[str, Any]
RECORDED = "recorded call"
"""The key under which a recorded call's shape has its name."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    name: str
    case: str | None
    """None for recorded calls."""
    device: str
    build: str | None
    arms: dict[str, dict[str, Any]]
    """For `old` and `new`: the tree, the function and the environment."""
    shapes: list[Shape]
    listed: int
    """How many of the shapes are the benchmark's own. Claims named the rest."""
    bounds: dict[str, list[int]]
    tolerances: list[dict[str, float]]
    """The benchmark's, then those that were claimed."""
    exact: bool
    goals: list[dict[str, Any]]
    attempt: int
    processes: int
    cold: bool
    memcheck: bool
    budget: float
    timeout: float
    watched: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """For `base` and `head`, where the changed Python functions are."""
    suspicions: list[str] = field(default_factory=list)
    """The kinds of static finding. The variations that they point at run first."""
    roots: list[str] = field(default_factory=list)
    """More folders to import from."""
    libraries: list[str] = field(default_factory=list)
    """Modules that a process may load ahead of its first call."""

    @property
    def is_of_change(self) -> bool:
        """The base against the head, and not one setting or implementation against another."""
        old, new = self.arms["old"], self.arms["new"]
        return bool(old["tree"] != new["tree"] and old["function"] == new["function"])

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"


def label(shape: Mapping[str, Any]) -> str:
    sizes = " ".join(f"{name}={value}" for name, value in shape.items() if name != variations.KEY)
    name = str(shape.get(RECORDED) or sizes or "default")
    return f"{name} with {shape[variations.KEY]}" if variations.KEY in shape else name


def secret_seed() -> int:
    """Small enough for every library's generator, with room for a case that adds to it."""
    return secrets.randbelow(2**31 - 2**20)
