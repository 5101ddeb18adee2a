"""What one watched call shows: which changed functions it reaches, and what it needs."""

from collections.abc import Mapping
from dataclasses import dataclass

from runners.agent.case.plan import Plan, Shape, label, secret_seed
from runners.agent.case.teams import Worker
from runners.agent.result import Result


@dataclass(frozen=True)
class Probe:
    stages: list[dict[str, bool]]
    """The functions that ran, each with whether its edits did: while the call was prepared, and in the call."""
    waits: list[bool]
    """Whether the host waited for the GPU in each."""
    seconds: float
    on_gpu: bool
    bytes: int
    elements: int
    """Of its largest array."""
    outputs: int
    written: list[int]
    overwritten: list[int]
    atomics: bool
    tunes: bool
    memory: int
    """Of the GPU."""

    def reached(self) -> dict[str, bool]:
        return {name: any(each.get(name) for each in self.stages) for stage in self.stages for name in stage}


def probe(plan: Plan, shape: Shape, worker: Worker) -> Probe:
    watched = plan.watched.get(worker.team.tree, [])
    reply = worker.ask("probe", shape=shape, seed=secret_seed(), watched=watched)
    try:
        known = {function["id"] for function in watched}
        stages = [{name: bool(stage[name]) for name in stage if name in known} for stage in reply.pop("reached")]
        return Probe(stages, **reply)
    except (TypeError, KeyError):
        raise worker.failure("bad-output", "it wrote garbage to kernelgate's own channel") from None


def note_reach(result: Result, reached: Mapping[str, Mapping[str, bool]]) -> None:
    """`reached` is by the shape's label."""
    for entry in (*result.rows, *result.accuracy):
        entry["reached"] = reached.get(label(entry["shape"]))
