"""Timing by the host's clock, and the state of the host's memory round a call."""

import ctypes
import gc
import platform
import random
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

from runners.agent.case.inside import values
from runners.agent.case.inside.loading import Case
from runners.agent.case.inside.poison import POISON, filling_empty

Call = tuple[Any, Any]
"""What a kernel returned, and the data that it was given."""

MIB = 1 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_PERTURB = -1, -3, -6
_CLOCKS = ("time", "perf_counter", "monotonic", "process_time")
_chance = random.SystemRandom()


def _mallopt(option: int, value: int) -> None:
    if tune := getattr(ctypes.CDLL(None), "mallopt", None):
        tune(option, value)


class Host:
    """The machine of a CPU case."""

    memory = 0
    """Of the GPU, in bytes."""

    def __init__(self, cold: bool) -> None:
        self.cold = cold
        # Left alone, malloc settles by chance on reusing memory or on faulting it in for every call.
        _mallopt(_M_MMAP_THRESHOLD, 32 * MIB)
        _mallopt(_M_TRIM_THRESHOLD, 256 * MIB)

    def timers(self) -> dict[tuple[Any, str], Any]:
        """What a patch could bend a benchmark with, as it is now."""
        return {(time, name): getattr(time, name) for clock in _CLOCKS for name in (clock, f"{clock}_ns")}

    def versions(self) -> dict[str, str]:
        loaded = [name for name in ("numpy", "torch", "triton") if hasattr(sys.modules.get(name), "__version__")]
        return {"python": platform.python_version(), **{name: str(sys.modules[name].__version__) for name in loaded}}

    @cached_property
    def cache_bytes(self) -> int:
        sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
        return max((int(size.read_text().strip().removesuffix("K")) * 1024 for size in sizes), default=64 * MIB)

    @cached_property
    def _sweep(self) -> bytes:
        return b"\1" * (2 * self.cache_bytes)

    def flush(self) -> None:
        if self.cold:
            self._sweep.find(0)

    def synchronize(self) -> None:
        """Wait for all the work that was started."""

    def is_usable(self) -> bool:
        return True

    def release(self, everything: bool = False) -> None:
        """Leave memory for the other processes."""

    def poison_free_memory(self) -> None:
        """Within `poisoning`, the host's memory is poisoned as it is handed out."""

    def peak(self, work: Callable[[], Any]) -> tuple[Any, int | None]:
        """What `work` returns, and the most memory that it took. NumPy tells Python of its arrays; torch does not."""
        tracemalloc.start()
        try:
            result = work()
            return result, None if any(
                map(values.is_tensor, values.leaves(result))
            ) else tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def waits(self, work: Callable[[], Any]) -> tuple[Any, bool]:
        """What `work` returns, and whether the host had to wait for a device, which a graph cannot do."""
        return work(), True

    @contextmanager
    def poisoning(self, byte: int = POISON) -> Iterator[None]:
        """Memory is handed out full of that byte. An allocator's own cache may hold what the call has just freed, so
        the libraries' `empty` fill it too."""
        _mallopt(_M_PERTURB, 0x100 | byte ^ 0xFF)  # malloc fills with the complement of the low byte
        try:
            with filling_empty(byte):
                yield
        finally:
            _mallopt(_M_PERTURB, 0)


class ClockTimer:
    """Plain calls, by the host's clock, until the whole device is idle."""

    def __init__(self, machine: Host, case: Case) -> None:
        self._machine = machine
        self._case = case
        self._inputs: list[Any] = []
        self._prepared: list[Any] = []
        self._results: list[Any] = []
        self._padding = b""

    def load(self, inputs: Iterator[Any]) -> None:
        self._inputs, self._prepared, self._results = [], [], []
        # Arrays would otherwise keep one alignment, good or bad, in all of a side's processes.
        self._padding = bytes(_chance.randrange(1024, 8192))
        self._inputs = list(inputs)
        self._prepared = [self._case.prepare(data) for data in self._inputs]
        self._machine.flush()
        self._machine.synchronize()

    def run(self) -> float:
        kernel, synchronize = self._case.function, self._machine.synchronize
        with without_collection():
            start = perf_counter()
            self._results = [kernel(data) for data in self._prepared]
            synchronize()
            return perf_counter() - start

    def call(self, index: int) -> Call:
        return self._results[index], self._inputs[index]


@contextmanager
def without_collection() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def size_of(data: Sequence[Any]) -> int:
    return sum(int(array.nbytes) for array in values.arrays(data))
