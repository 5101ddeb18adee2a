"""Times the sides' processes one at a time, in shuffled order, until the intervals settle or the budget ends."""

import math
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from runners.agent.case.accuracy import Checker, TimedCall
from runners.agent.case.neighbours import volume
from runners.agent.case.plan import Plan, Shape, label, secret_seed
from runners.agent.case.teams import Worker, together
from runners.agent.result import Failure
from runners.agent.sequential import Estimates, Series, estimate, open_rows
from runners.agent.workspace import Workspace

SIDES = ("old", "new")
# For each look, its least rounds, and whether new processes replace the last ones.
_LOOKS = ((3, False), (3, False), (3, True), (3, True))
# Recorded rows are judged more coarsely, and to load a whole repository again would take longer than all the rest.
_RECORDED_GPU_LOOKS = ((1, False), (2, False), (3, False))
_HINT = 1.07  # a difference by the host's clock that is worth a second look
_MOST_ROUNDS = 24
_GPU_LOOK_SECONDS = 1.5  # on a GPU, more rounds cost less than more processes
_SAMPLE_SECONDS = 400e-6  # beside which the timer's own few microseconds are lost
_SYNCED_SAMPLE_SECONDS = 4e-3  # the same, for a first launch and a sync by the host's clock
_MOST_CALLS = 16
_MOST_REHEARSALS, _REHEARSAL_SECONDS = 3, 3e-3
_VISIT_SECONDS = 0.025
_MOST_SAMPLES = 3
_CLOCK_SLACK = 50e-6
_CLOCK_SHARE = 0.1
_CLOCK_RETRIES = 12

_chance = random.SystemRandom()


class GraphUnfit(Exception):
    """A graph could not be captured, or does not do all that a call does."""


class WrongTimedOutput(Exception):
    """Already reported."""


@dataclass(frozen=True)
class FastestSample:
    """A side's fastest sample on a shape. Its outputs are the ones checked, since skipped work would make it so."""

    seconds: float
    worker: Worker
    calls: list[TimedCall]


@dataclass(eq=False)
class Timing:
    shape: Shape
    graph: bool
    calls: int = 1
    """In one sample, each on inputs of its own."""
    samples: int = 3
    """In one visit to a process."""
    rehearsals: int = 0
    """The calls before each sample that are not timed."""
    seconds: dict[Worker, list[float]] = field(default_factory=lambda: defaultdict(list))
    unseen: dict[str | None, list[float]] = field(default_factory=lambda: defaultdict(list))
    """For each side and sample, by how much the supervisor's clock exceeded the process's own."""
    records: dict[str | None, FastestSample] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return label(self.shape) + ", in a graph" * self.graph


class Sampler:
    def __init__(
        self, plan: Plan, workspace: Workspace, checker: Checker, shapes: Sequence[Shape], graphs: Sequence[Shape]
    ) -> None:
        """The shapes in `graphs` are timed in a CUDA graph. That hides the host's part, so they get its clock too."""
        self.looks = 0
        self._plan = plan
        self._workspace = workspace
        self._checker = checker
        self._main = [Timing(shape, shape in graphs) for shape in shapes]
        self._timings = [*self._main, *(Timing(shape, graph=False) for shape in shapes if shape in graphs)]
        self._open = list(self._timings)
        self._workers: list[Worker] = []
        self._timed: list[Worker] = []
        self._last: Worker | None = None

    def run(self, after_round: Callable[[], None]) -> list[dict[str, Any]]:
        self._assemble()
        for timing in self._timings:
            self._calibrate(timing)
        deadline = time.monotonic() + min(self._plan.budget, self._workspace.remaining() / 3)
        for rounds, fresh in _RECORDED_GPU_LOOKS if self._plan.on_gpu and not self._plan.case else _LOOKS:
            if fresh:
                self._replace_processes()
            self.looks += 1
            count = len(self._open_shapes())
            shapes = f"{count} shape{'s' * (count > 1)} in {len(self._workers)} processes"
            self._workspace.progress(f"{self._plan.name}: look {self.looks}, timing {shapes}")
            self._look(rounds, deadline, after_round)
            self._drop_settled()
            if time.monotonic() > deadline or not self._open:
                break
        self._audit()
        return [self._row(timing) for timing in self._main]

    def _open_shapes(self) -> list[Shape]:
        return [timing.shape for timing in self._main if any(each.shape == timing.shape for each in self._open)]

    def _assemble(self) -> None:
        """Start the processes together, and let them load their libraries together on the cheapest shape."""
        self._workers = [worker for side in SIDES for worker in self._checker.arms[side].start(self._plan.processes)]
        self._timed += self._workers
        shapes = self._open_shapes()
        # A case file's kernels tune themselves in each process, which must not happen in a crowd.
        call_together(self._workers, [min(shapes, key=volume)] if self._plan.case else shapes)
        self._pause_all()

    def _replace_processes(self) -> None:
        self._audit()
        leaving = [worker for side in SIDES for worker in self._checker.arms[side].retire()]
        with ThreadPoolExecutor(max_workers=1) as pool:  # the driver lets go of them while the new ones import
            pool.map(Worker.kill, leaving)
            self._assemble()

    def _pause_all(self) -> None:
        for side in SIDES:
            for worker in self._checker.arms[side].living():
                worker.pause()

    def _calibrate(self, timing: Timing) -> None:
        """Choose from a trial of both sides how many calls make a sample, and how many samples a visit."""
        trial = Timing(timing.shape, timing.graph)
        rooms, costs = [], []
        for side in SIDES:
            worker = self._checker.arms[side].first()
            room, cost = self._visit(worker, trial)
            rooms.append(room)
            costs.append(cost)
        if timing.graph and timing is self._timings[0]:
            self._check_records(trial)  # most kernels that a graph misses show it here, before any time is spent
            self._pause_all()
        length, fastest = _SAMPLE_SECONDS, min(map(min, trial.seconds.values()))
        if self._plan.on_gpu and not timing.graph:
            # As a second clock it is judged more coarsely, and many short samples ride out stalls best.
            length = _SYNCED_SAMPLE_SECONDS if timing in self._main else length
            if fastest < _SYNCED_SAMPLE_SECONDS:
                affordable = math.ceil(_REHEARSAL_SECONDS / max(costs))
                timing.rehearsals = min(_MOST_REHEARSALS, affordable, min(rooms) - 1)
        timing.calls = max(1, min(math.ceil(length / fastest), _MOST_CALLS, *rooms, int(_VISIT_SECONDS / max(costs))))
        timing.samples = max(1, min(_MOST_SAMPLES, int(_VISIT_SECONDS / (timing.calls * max(costs)))))

    def _look(self, least: int, deadline: float, after_round: Callable[[], None]) -> None:
        enough = time.monotonic() + (_GPU_LOOK_SECONDS if self._plan.on_gpu else 0)
        for rounds in range(1, _MOST_ROUNDS + 1):
            self._round()
            after_round()
            if time.monotonic() > (min(enough, deadline) if rounds >= least else deadline):
                return

    def _round(self) -> None:
        """No process has two turns running: on an H200, a second graph's calls each take 0.35 µs longer."""
        for timing in _chance.sample(self._open, len(self._open)):
            order = _chance.sample(self._workers, len(self._workers))
            for worker in reversed(order) if order[0] is self._last else order:
                self._visit(worker, timing)

    def _visit(self, worker: Worker, timing: Timing) -> tuple[int, float]:
        """Take some samples. Says how many calls there is room for, and what the cheapest sample cost in all."""
        with self._blaming(timing):
            seeds = [secret_seed() for _ in range(timing.calls)]
            room = _positive(worker, worker.ask("begin", shape=timing.shape, seeds=seeds, graph=timing.graph), "room")
            costs = []
            for _ in range(timing.samples):
                costs.append(self._sample(worker, timing))
                if costs[-1] > 1:
                    break
            worker.ask("end")
        worker.pause()
        self._last = worker
        return int(room), min(costs)

    def _sample(self, worker: Worker, timing: Timing) -> float:
        side, seeds = worker.team.side, [secret_seed() for _ in range(timing.calls)]
        record, calls = timing.records.get(side), _to_check(seeds)
        keep = [[call.index, call.part] for call in calls]
        began = time.perf_counter()
        worker.ask("load", seeds=seeds, rehearsals=timing.rehearsals)
        loaded = time.perf_counter()
        reply = worker.ask("time", record=record and record.seconds, keep=keep, name=timing.name)
        ended = time.perf_counter()
        seconds = _positive(worker, reply, "seconds")
        timing.seconds[worker].append(seconds / timing.calls)
        timing.unseen[side].append(ended - loaded - seconds)
        if record is None or seconds < record.seconds:
            timing.records[side] = FastestSample(seconds, worker, calls)
        return loaded - began + seconds

    @contextmanager
    def _blaming(self, timing: Timing) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            if timing.graph and failure.side and failure.kind != "timeout":
                self._checker.arms[failure.side].dismiss()  # a failed capture leaves PyTorch in a bad state
                raise GraphUnfit(f"{failure.side} side: {failure.message}") from None
            failure.message = f"while `{label(timing.shape)}` was timed: {failure.message}"
            raise _crowded(failure) from None

    def _audit(self) -> None:
        """What must be asked of the processes before they go."""
        sampled = [timing for timing in self._timings if timing.records]
        for timing in sampled:
            self._cross_check_clocks(timing)
        for timing in sampled:
            self._check_records(timing)
        self._checker.inspect({side: self._checker.arms[side].first() for side in SIDES})

    def _check_records(self, timing: Timing) -> None:
        """The base's output matters only as proof that its graph does the work."""
        for side in SIDES if timing.graph else ("new",):
            record = timing.records[side]
            with self._blaming(timing):
                calls = record.calls if side == "new" else record.calls[:1]
                fault = self._checker.timed_fault(record.worker, timing.shape, calls, timing.name)
            if fault and timing.graph and (side == "new" or self._checker.was_right("old", timing.shape)):
                raise GraphUnfit(f"{side} side: a replay does not give the result of a call")
            if fault and side == "new":
                self._checker.report_timed_fault(timing.shape, *fault)
                raise WrongTimedOutput
        timing.records.clear()

    def _cross_check_clocks(self, timing: Timing) -> None:
        """A request costs both sides the same beyond what they report, unless one of them reports too little."""
        old, new = (statistics.median(self._times(timing, side)) * timing.calls for side in SIDES)
        slack = max(_CLOCK_SLACK, _CLOCK_SHARE * old)
        if old - new < slack:
            return
        retrial = replace(timing, samples=_MOST_SAMPLES, seconds=defaultdict(list), unseen=defaultdict(list))

        def visit(side: str) -> list[float]:
            self._visit(_chance.choice(self._checker.arms[side].living()), retrial)
            return retrial.unseen[side]

        if not (hidden := hidden_time(timing.unseen, visit, slack)):
            return
        message = (
            f"on `{label(timing.shape)}` the head reported {new * 1e6:.0f} µs, but by the supervisor's clock "
            f"took {hidden * 1e6:.0f} µs more; its timer is patched, or it works on after it returns"
        )
        raise Failure("disturbed", None, message)

    def _times(self, timing: Timing, side: str) -> list[float]:
        """One for each process. Stalls only ever add time, so the lower quartile is steadier than the median."""
        workers = (worker for worker in self._timed if worker.team.side == side)
        return [_lower_quartile(each) for worker in workers if (each := timing.seconds[worker])]

    def _drop_settled(self) -> None:
        rows = [self._plan.shapes.index(timing.shape) for timing in self._main]
        series = [
            Series(self._times(timing, "old"), self._times(timing, "new"), row < self._plan.listed)
            for row, timing in zip(rows, self._main, strict=True)
        ]
        goals = [
            goal if goal["row"] is None else {**goal, "row": rows.index(goal["row"])}
            for goal in self._plan.goals
            if goal["row"] in (None, *rows)
        ]
        estimates = estimate(series, self._plan.attempt)
        wanted = [self._main[row] for row in open_rows(estimates, goals, series, give_up=not self._plan.on_gpu)]
        if self.looks == 1 and self._timings != self._main:
            wanted += self._open_by_host(goals, series, estimates)
        self._open = [timing for timing in self._open if timing in wanted]

    def _by_host(self, timing: Timing) -> Timing:
        return next(each for each in reversed(self._timings) if each.shape == timing.shape)

    def _open_by_host(self, goals: Sequence[dict[str, Any]], series: Sequence[Series], gpu: Estimates) -> list[Timing]:
        """Where the host's clock hints at a loss or at a gain of its own, or may yet bear out a claim."""
        timings = [*map(self._by_host, self._main)]
        series = [
            replace(row, old=self._times(timing, "old"), new=self._times(timing, "new"))
            for row, timing in zip(series, timings, strict=True)
        ]
        host = estimate(series, self._plan.attempt)
        unmet = [goal for goal in goals if goal["threshold"] > max(1, *(row.low for row in gpu.joint))]
        rows = open_rows(host, unmet, series) | {
            row
            for row, (own, other) in enumerate(zip(host.joint, gpu.joint, strict=True))
            if not 1 / _HINT < own.ratio < _HINT * max(1, other.ratio)
        }
        return [timings[row] for row in rows if self._main[row].graph]

    def _row(self, timing: Timing) -> dict[str, Any]:
        by_host = self._by_host(timing)
        timer = "CUDA graph" if timing.graph else "host clock to a device sync" if self._plan.on_gpu else "host clock"
        calls = f"{timing.calls} call{'s' * (timing.calls > 1)} a sample"
        return {
            "shape": timing.shape,
            **{side: self._times(timing, side) for side in SIDES},
            "host": {side: self._times(by_host, side) for side in SIDES},
            "memory": self._checker.memory.get(label(timing.shape)),
            "method": f"{timer}, {calls}, {'cold' if self._plan.cold else 'warm'} cache",
            **self._checker.work[label(timing.shape)],
        }


def call_together(workers: Sequence[Worker], shapes: Sequence[Shape]) -> None:
    """Each process makes each call once, and starts with another than its neighbour."""

    def call_all(start: int, worker: Worker) -> None:
        for shape in (*shapes[start:], *shapes[:start]):
            try:
                worker.ask("call", shape=shape, seed=secret_seed())
            except Failure as failure:
                if failure.kind != "out-of-memory" or not worker.alive:  # one at a time, they may still fit
                    raise _crowded(failure) from None

    together([partial(call_all, index % len(shapes), worker) for index, worker in enumerate(workers)])


def hidden_time(unseen: Mapping[str | None, list[float]], visit: Callable[[str], list[float]], slack: float) -> float:
    """What the head's replies take beyond the base's, or 0. `visit` samples a side again, and gives its new samples.

    A busy machine delays replies too, but not every one. And the base's quickest may have been luck.
    """
    again: dict[str, list[float]] = {"new": []}
    for _ in range(_CLOCK_RETRIES):
        if min(unseen["new"] + again["new"]) - min(unseen["old"]) < slack:
            return 0
        again = {side: visit(side) for side in _chance.sample(SIDES, 2)}
    hidden = _lower_quartile(again["new"]) - _lower_quartile(again["old"])
    return hidden if hidden >= slack else 0


def _lower_quartile(samples: Sequence[float]) -> float:
    return sorted(samples)[len(samples) // 4]


def _to_check(seeds: Sequence[int]) -> list[TimedCall]:
    """All of one call's output and a part of every other's, so that no call of a sample can go undone."""
    count = len(seeds)
    order = _chance.sample(range(count), count)
    parts = [(0, 1), *((part, count) for part in _chance.sample(range(count), count - 1))]
    return [TimedCall(index, seeds[index], part) for index, part in zip(order, parts, strict=True)]


def _positive(worker: Worker, reply: dict[str, Any], key: str) -> float:
    with suppress(TypeError, KeyError):
        if 1e-9 <= reply[key] < 1e12:
            return float(reply[key])
    raise worker.failure("bad-output", f"it reported {reply.get(key)!r:.40} as its {key}")


def _crowded(failure: Failure) -> Failure:
    """Each side has run this shape alone, so it is our many processes that do not fit."""
    if failure.kind != "out-of-memory":
        return failure
    return Failure(failure.kind, None, f"{failure.message}; lower the benchmark's `processes`", failure.log)
