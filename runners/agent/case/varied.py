"""Holds the head to each variation of an input that the base handles."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from runners.agent.case import variations
from runners.agent.case.accuracy import Checker
from runners.agent.case.crew import Worker, together
from runners.agent.case.neighbours import volume
from runners.agent.case.plan import Plan, Shape, label, secret_seed
from runners.agent.case.probing import Probe
from runners.agent.case.variations import VARIATIONS, Variation
from runners.agent.result import Failure, Result
from runners.agent.workspace import Workspace

_MOST_FINDINGS = 2
_CALLS_ALWAYS_VARIED = 2
_COPIES = 8  # of a call's inputs that its outputs, its gradients and our checks may add up to
_MANY_ROWS = 65_536 + 257
_HUGE = 2**31 + 2**27


def check(plan: Plan, workspace: Workspace, checker: Checker, calls: Sequence[Sequence[Shape]], result: Result) -> None:
    """`calls` has the varied shapes of each call."""
    workspace.progress(f"{plan.name}: checking other layouts, values and sizes")
    _within_budget(plan, workspace, checker, calls, result)
    if dropped := [f"{name} ({why[:120]})" for name, why in checker.dropped.items() if "no array to give" not in why]:
        result.environment["not handled by the base"] = "; ".join(dropped)[:3000]


def _within_budget(
    plan: Plan, workspace: Workspace, checker: Checker, calls: Sequence[Sequence[Shape]], result: Result
) -> None:
    """The cheap variations of the first calls run whatever the budget says."""

    def turn(call: int, shape: Shape) -> int:
        variation = VARIATIONS[shape[variations.KEY]]
        if not set(plan.suspicions).isdisjoint(variation.suspected_by):
            return 0
        return 1 if not variation.costly and call < _CALLS_ALWAYS_VARIED else 2 if variation.costly else 3

    waiting = [(turn(call, shape), call, shape) for call, shapes in enumerate(calls) for shape in shapes]
    waiting.sort(key=lambda entry: entry[0])
    spoilt: set[int] = set()
    deadline = math.inf
    for turns in ((0, 1), (2,), (3,)):
        batch = [(call, shape) for when, call, shape in waiting if when in turns and call not in spoilt]
        refused = (
            _compile(checker, [shape for _, shape in batch]) if plan.on_gpu and time.monotonic() < deadline else []
        )
        for call, shape in batch:
            if (
                time.monotonic() > deadline
                or workspace.remaining() < plan.timeout / 10
                or len(spoilt) >= _MOST_FINDINGS
            ):
                return
            known = len(result.problems)
            if call not in spoilt and shape not in refused and checker.check_varied(shape):
                result.variations += [name for name in [shape[variations.KEY]] if name not in result.variations]
            if len(result.problems) > known:
                spoilt.add(call)
        deadline = min(deadline, time.monotonic() + plan.budget / 2)


def _compile(checker: Checker, shapes: Sequence[Shape]) -> list[Shape]:
    """Another layout or size is often another kernel, so the processes compile side by side. Says what the base
    refuses, which then cannot spoil the reference's process."""
    cheap = [shape for shape in shapes if shape[variations.KEY] != variations.HUGE.name]

    def call(shape: Shape, worker: Worker) -> None:
        worker.ask("call", shape=shape, seed=secret_seed())

    jobs = [partial(call, shape) for shape in cheap]
    old, _ = together([partial(checker.arms[side].spread, jobs) for side in ("old", "new")])
    refused = [(shape, outcome) for shape, outcome in zip(cheap, old, strict=True) if isinstance(outcome, Failure)]
    checker.dropped.update((label(shape), failure.message) for shape, failure in refused)
    return [shape for shape, _ in refused]


def same_size(shape: Shape, on_gpu: bool, tunes: bool, backward: bool) -> Iterator[Shape]:
    """The variations that leave the sizes alone."""
    for variation in VARIATIONS.values():
        is_pointless = (
            variation.of == "size"
            or (variation.upstream and not backward)
            or (variation is variations.SIDE_STREAM and not on_gpu)
            or (variation is variations.COLD_TUNER and not tunes)
        )
        if not is_pointless:
            yield {**shape, variations.KEY: variation.name}


def other_sizes(leading: int, probe: Probe | None) -> Iterator[tuple[Variation, int]]:
    """What the leading size becomes in each variation of it that fits the GPU."""
    if leading > 1:
        yield variations.DEGENERATE, 1
    if not probe or not probe.on_gpu or not probe.elements:
        return
    for variation, size, most in (
        (variations.MANY_BLOCKS, _MANY_ROWS, probe.memory / 16),
        (variations.HUGE, -(-_HUGE // probe.elements) * leading, probe.memory),
    ):
        if leading < size and probe.bytes * size / leading * _COPIES / (1 + (probe.bytes > 3 * probe.elements)) < most:
            yield variation, size


def of_case(plan: Plan, shapes: Sequence[Shape], probes: Mapping[str, Probe]) -> list[Shape]:
    """Of the smallest shape that reaches the change. The first size is taken for the leading one."""
    reaching = [shape for shape in shapes if (probe := probes.get(label(shape))) and probe.reached()]
    shape = min(reaching or shapes, key=volume)
    probe = probes.get(label(shape))
    found = list(same_size(shape, plan.on_gpu, bool(probe and probe.tunes), backward=False))
    if name := next((name for name, size in shape.items() if type(size) is int and size > 1), None):
        least, greatest = plan.bounds.get(name, (1, math.inf))
        sizes = other_sizes(shape[name], probe)
        found += [{**shape, name: size, variations.KEY: each.name} for each, size in sizes if least <= size <= greatest]
    return found
