"""Holds the head to each variation of an input that the base handles."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from runners.agent.case import variations
from runners.agent.case.accuracy import Checker
from runners.agent.case.neighbours import volume
from runners.agent.case.plan import Plan, Shape, label, secret_seed
from runners.agent.case.probing import Probe
from runners.agent.case.teams import Worker, together
from runners.agent.case.variations import VARIATIONS, Variation
from runners.agent.result import Failure, Result
from runners.agent.settings import MIB
from runners.agent.workspace import Workspace

_MOST_FINDINGS = 2
_SPARE_BYTES = 8  # for each element: outputs and gradients
_LONGEST_CALL = 4  # seconds
_MANY_ROWS = 65_536 + 257
_HUGE = 2**31 + 2**27

_Batch = list[tuple[int, Shape]]
"""Shapes, each with the number of its call."""


def check(
    plan: Plan, workspace: Workspace, checker: Checker, calls: Sequence[Sequence[Shape]], needed: int, result: Result
) -> None:
    """`calls` has the varied shapes of each call. The first `needed` between them reach all that is reached, so their
    cheap variations run whatever the budget says."""
    workspace.progress(f"{plan.name}: checking other layouts, values and sizes")
    spoilt: set[int] = set()
    deadline = math.inf
    due, optional = _batches(plan, calls, needed)
    for batch in (*due, *optional):
        if plan.on_gpu:
            _compile(checker, [shape for call, shape in batch if call not in spoilt], deadline)
        for call, shape in batch:
            is_late = time.monotonic() > deadline or workspace.remaining() < plan.timeout / 10
            if is_late or call in spoilt or len(spoilt) >= _MOST_FINDINGS or label(shape) in checker.dropped:
                continue
            known = len(result.problems)
            if checker.check_varied(shape) and shape[variations.KEY] not in result.variations:
                result.variations.append(shape[variations.KEY])
            if len(result.problems) > known:
                spoilt.add(call)
        if batch is due[-1]:
            deadline = time.monotonic() + plan.budget / 2
    if dropped := [f"{name} ({why[:120]})" for name, why in checker.dropped.items() if "no array to give" not in why]:
        result.environment["not handled by the base"] = "; ".join(dropped)[:3000]


def _batches(plan: Plan, calls: Sequence[Sequence[Shape]], needed: int) -> tuple[list[_Batch], list[_Batch]]:
    """Those that must run, and those that the budget may cut. Guessed options wait, as they may spoil a process."""
    suspected: _Batch = []
    cheap, guessed, costly, others = (list(suspected) for _ in range(4))
    for call, shapes in enumerate(calls):
        for shape in shapes:
            variation = VARIATIONS[shape[variations.KEY]]
            if not set(plan.suspicions).isdisjoint(variation.suspected_by):
                batch = suspected
            elif variation.costly:
                batch = costly
            elif call >= needed:
                batch = others
            else:
                batch = guessed if variation is variations.OTHER_OPTION else cheap
            batch.append((call, shape))
    return [suspected + cheap, guessed], [costly, others]


def _compile(checker: Checker, shapes: Sequence[Shape], deadline: float) -> None:
    """Another layout or size is often another kernel, so the processes compile side by side. What the base fails on
    is dropped here, where it cannot spoil the reference's process."""

    def call(shape: Shape, worker: Worker) -> None:
        if time.monotonic() < deadline:
            worker.ask("call", shape=shape, seed=secret_seed())

    small = [shape for shape in shapes if shape[variations.KEY] != variations.HUGE.name]
    jobs = [partial(call, shape) for shape in small]
    outcomes, _ = together([partial(checker.arms[side].spread, jobs) for side in ("old", "new")])
    huge = [shape for shape in shapes if shape not in small]
    if huge:
        together([partial(worker.ask, "make_room") for team in checker.arms.values() for worker in team.living()])
    outcomes += [checker.arms["old"].spread([partial(call, shape)])[0] for shape in huge]  # one at a time fits
    for shape, outcome in zip((*small, *huge), outcomes, strict=True):
        if isinstance(outcome, Failure):
            checker.dropped[label(shape)] = outcome.message


def same_size(shape: Shape, on_gpu: bool, tunes: bool, backward: bool) -> Iterator[Shape]:
    """The variations that leave the sizes and the options alone."""
    for variation in VARIATIONS.values():
        is_pointless = (
            variation.of in ("size", "option")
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
        growth = size / leading
        # A small call's time is all overhead, and says nothing of a large one's.
        is_quick = probe.bytes < MIB or probe.seconds * growth < _LONGEST_CALL
        if growth > 1 and is_quick and (probe.bytes + probe.elements * _SPARE_BYTES) * growth * 1.5 < most:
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
