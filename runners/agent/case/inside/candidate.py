"""The requests that a side's process answers. It shares the process with untrusted code, so it judges nothing."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from time import perf_counter
from typing import Any

from runners.agent.case.inside import autotuning, errors, reproducer, values
from runners.agent.case.inside.cuda import Cuda, GraphTimer
from runners.agent.case.inside.host import MIB, ClockTimer, Host, size_of
from runners.agent.case.inside.loading import Case, installed_copies
from runners.agent.case.inside.poison import overrun_by
from runners.agent.case.inside.reach import Tracer, Watched
from runners.agent.case.inside.varying import variation_of
from runners.agent.case.variations import COLD_TUNER, HUGE, REPEATS, SIDE_STREAM

Shape = Mapping[str, Any]
_MAX_INPUTS = 1024 * MIB
_PROBE_TIMINGS = 3
_MOST_REPEATS = 30
_REPEAT_SECONDS = 0.3


class Candidate:
    def __init__(self, case: Case, machine: Host, timers: Mapping[tuple[Any, str], Any]) -> None:
        self._case = case
        self._machine = machine
        self._timers = timers
        self._shape: Shape = {}
        self._timer: ClockTimer | GraphTimer | None = None
        self._rehearsal: list[Any] = []
        self._warm: list[tuple[Shape, bool]] = []
        self._kept: dict[tuple[str, int], list[values.ArrayCopy]] = {}

    def call(self, shape: Shape, seed: int) -> None:
        self._run(self._case.generate(shape, seed))
        self._machine.release()

    def make_room(self) -> None:
        self._machine.release(everything=True)

    def tune(self, mode: str, share: tuple[int, int] = (0, 1)) -> None:
        autotuning.choose(mode, share)
        self._warm = []

    def probe(self, shape: Shape, seed: int, watched: Watched) -> dict[str, Any]:
        """What a call reaches and needs. The lists have one entry for preparing it, and one for the call itself."""
        found = self._probe(shape, seed, watched)
        self._machine.release()
        return found

    def _probe(self, shape: Shape, seed: int, watched: Watched) -> dict[str, Any]:
        case, machine, tracer = self._case, self._machine, Tracer(watched)
        data = case.generate(shape, seed)
        with tracer.tracing(), _eagerly():
            prepared = case.prepare(data)
            reached, tracer.seen = [tracer.reached()], set()
            case.function(prepared)
        machine.synchronize()
        data = case.generate(shape, seed + 1)
        witness = values.Witness(data)
        began = perf_counter()
        prepared, waited = machine.waits(lambda: case.prepare(data))
        result, waits = machine.waits(lambda: case.function(prepared))
        machine.synchronize()
        seconds = [perf_counter() - began]
        # On the CPU this time sets the row's size, and one stall would leave it too small to show anything.
        while not machine.memory and len(seconds) < _PROBE_TIMINGS and sum(seconds) < _REPEAT_SECONDS:
            again, began = case.generate(shape, seed + 1), perf_counter()
            self._run(again)
            seconds.append(perf_counter() - began)
        arrays = values.arrays(data)
        return {
            "reached": [*reached, tracer.reached()],
            "seconds": min(seconds),
            "waits": [waited, waits],
            "on_gpu": all(values.is_tensor(array) and array.is_cuda for array in arrays),
            "bytes": size_of(data),
            "elements": max((math.prod(array.shape) for array in arrays), default=0),
            "outputs": len(case.outputs(shape, result, data)),
            "written": witness.written(),
            "overwritten": witness.overwritten(),
            "atomics": tracer.saw_atomics,
            "memory": machine.memory,
            "tunes": autotuning.has_tuned(),
        }

    def check(self, shape: Shape, seed: int, decoy: int, path: str) -> dict[str, Any]:
        """One call on poisoned memory. A call on other values goes first, to leave stale answers and free blocks."""
        machine = self._machine
        self._run(self._case.generate(shape, decoy))
        with machine.poisoning():
            machine.poison_free_memory()
            data = self._case.generate(shape, seed)
            witness = values.Witness([] if variation_of(shape) is HUGE else data)  # a copy would not fit
            machine.poison_free_memory()
            machine.synchronize()
            result, peak = machine.peak(self._varied_call(shape, seed, data))
            values.write(path, self._snapshots(shape, result, data))
        found: dict[str, Any] = {
            "overwritten": witness.overwritten(),
            "peak": peak if peak is None else peak + size_of(data),
        }
        del data, result, witness
        if (variation := variation_of(shape)) and variation.is_about_bounds:
            with suppress(Exception):  # some code does not bear guard bands, so they get a call of their own
                found["overrun"] = overrun_by(self._run, self._case.generate(shape, seed))
        machine.release()
        return found

    def draft(self, shape: Shape, seed: int) -> dict[str, Any]:
        return vars(self._case.draft(shape, seed))

    def run_draft(self, shape: Shape, draft: dict[str, Any], path: str) -> dict[str, Any]:
        with self._as_a_first_call(shape):
            found = reproducer.results(reproducer.Draft(**draft), variation_of(shape))
            values.write(path, [*map(values.snapshot, found.values())])
        return {"names": list(found)}

    def finish_draft(self, shape: Shape, draft: dict[str, Any], names: list[str], path: str | None) -> dict[str, Any]:
        """`path` holds what the head gave for those names."""
        own, variation = reproducer.Draft(**draft), variation_of(shape)
        with self._as_a_first_call(shape):
            theirs = dict(zip(names, values.read(path), strict=True)) if path else {}
            assertion = reproducer.assertion(reproducer.results(own, variation), theirs)
        wait = ["torch.cuda.synchronize()"] * isinstance(self._machine, Cuda)
        return {"program": reproducer.program(own, variation, assertion or wait)}

    def gauge(self, shape: Shape, draft: dict[str, Any], figure: str) -> dict[str, Any]:
        with self._as_a_first_call(shape):
            return {figure: float(reproducer.run(reproducer.Draft(**draft), None)[figure])}

    def run_program(self, shape: Shape, program: str) -> None:
        with self._as_a_first_call(shape):
            exec(program, {})

    def inspect(self) -> dict[str, Any]:
        patched = [place for place, original in self._timers.items() if getattr(*place) is not original]
        return {"patched": [f"{owner.__name__}.{name}" for owner, name in patched], "copies": installed_copies()}

    def begin(self, shape: Shape, seeds: list[int], graph: bool) -> dict[str, Any]:
        """Get ready to time as many calls at once as there are seeds. The reply says how many there is room for."""
        machine, case = self._machine, self._case
        self._shape = shape
        first = case.generate(shape, seeds[0])
        if (shape, graph) not in self._warm:
            self._warm_up(first, graph)
            self._warm.append((shape, graph))
        if graph and isinstance(machine, Cuda):
            others = [case.generate(shape, seed) for seed in seeds[1:]]
            self._timer = GraphTimer(machine, case, [first, *others], case.has_two_stages(shape))
        else:
            self._timer = ClockTimer(machine, case)
        space = _MAX_INPUTS if machine.cold else machine.cache_bytes // 2
        return {"room": max(1, min(case.room(shape), space // max(1, size_of(first))))}

    def load(self, seeds: list[int], rehearsals: int) -> None:
        assert self._timer
        self._timer.load(self._case.generate(self._shape, seed) for seed in seeds)
        # Prepared here, or a slower forward pass would look like time that a backward pass hides.
        drawn = (self._case.generate(self._shape, seeds[0] + 1 + count) for count in range(rehearsals))
        self._rehearsal = [*map(self._case.prepare, drawn)]
        self._machine.synchronize()

    def time(self, record: float | None, keep: list[tuple[int, values.Part]], name: str) -> dict[str, Any]:
        """Run what was loaded. If that beats the record, keep those parts of those calls' outputs."""
        assert self._timer
        if self._rehearsal:
            self._rehearse()
        seconds = self._timer.run()
        if record is None or seconds < record:
            for index, part in keep:
                self._kept[name, index] = self._snapshots(self._shape, *self._timer.call(index), part)
        return {"seconds": seconds}

    def end(self) -> None:
        self._timer = None
        self._machine.release()

    def hand_over(self, name: str, index: int, path: str) -> None:
        values.write(path, self._kept.pop((name, index)))

    def _run(self, data: Any) -> Any:
        result = self._case.function(self._case.prepare(data))
        self._machine.synchronize()
        return result

    def _varied_call(self, shape: Shape, seed: int, data: Any) -> Callable[[], Any]:
        machine, variation = self._machine, variation_of(shape)
        if variation is SIDE_STREAM and isinstance(machine, Cuda):
            return lambda: machine.behind_slow_producer(data, lambda: self._case.function(self._case.prepare(data)))
        if variation is COLD_TUNER:
            return lambda: self._cold(shape, data)
        if variation is REPEATS:
            return lambda: self._oddest(shape, seed, data)
        return lambda: self._run(data)

    def _cold(self, shape: Shape, data: Any) -> Any:
        with self._as_a_first_call(shape):
            return self._run(data)

    @contextmanager
    def _as_a_first_call(self, shape: Shape) -> Iterator[None]:
        mode = autotuning.choose(autotuning.COLD) if variation_of(shape) is COLD_TUNER else None
        try:
            yield
        finally:
            if mode:
                autotuning.choose(mode)
            self._machine.release()

    def _oddest(self, shape: Shape, seed: int, data: Any) -> Any:
        """Of many results for the same input, the one that is furthest from the first."""
        oddest, furthest, deadline = self._run(data), 0.0, perf_counter() + _REPEAT_SECONDS
        first = self._case.outputs(shape, oddest, data)
        for _ in range(_MOST_REPEATS):
            again = self._case.generate(shape, seed)
            result = self._run(again)
            worst = errors.compare(self._case.outputs(shape, result, again), first, [{"rtol": 0, "atol": 0}])["worst"]
            if (distance := math.inf if worst is None else worst) > furthest:
                oddest, furthest = result, distance
            if perf_counter() > deadline:
                break
        return oddest

    def _rehearse(self) -> None:
        """A process that has just woken takes longer to launch a short kernel than the kernel takes to run."""
        while self._rehearsal:
            self._case.function(self._rehearsal.pop())
        self._machine.flush()
        self._machine.synchronize()

    def _warm_up(self, data: Any, graph: bool) -> None:
        """Compiling, tuning and a library's set-up for a stream cannot happen within a capture."""
        machine = self._machine
        machine.synchronize()
        if graph and isinstance(machine, Cuda):
            with machine.cuda.stream(machine.capture_stream):
                self._run(data)
        else:
            self._run(data)

    def _snapshots(
        self, shape: Shape, result: Any, data: Any, part: values.Part = values.WHOLE
    ) -> list[values.ArrayCopy]:
        return [values.snapshot(values.cut(array, part)) for array in self._case.outputs(shape, result, data)]


def _eagerly() -> Any:
    """What `torch.compile` has compiled runs no Python."""
    dynamo = "torch._dynamo" in sys.modules and getattr(sys.modules["torch"].compiler, "set_stance", None)
    return dynamo("force_eager") if dynamo else nullcontext()
