"""A GPU through PyTorch, whose ROCm builds go by the same names."""

import ctypes
import gc
import importlib
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from runners.agent.case.inside import values
from runners.agent.case.inside.host import MIB, Call, Host, without_collection
from runners.agent.case.inside.loading import Case

_DRIVER = "libcuda.so.1"
_AMD_LAST_LEVEL = 256 * MIB  # PyTorch reports only the L2
_LEAST_SWEEP = 256 * MIB
_SPIN_CYCLES = 400_000
_PRODUCER_CYCLES = 100_000_000
_SHARE_OF_MEMORY = 1 / 40  # what an idle process may keep


def _make_context() -> None:
    """With a dozen processes at it, this takes over a second, which passes unnoticed while PyTorch loads."""
    with suppress(OSError):  # AMD has another library
        driver = ctypes.CDLL(_DRIVER)
        driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)


class Cuda(Host):
    def __init__(self, cold: bool) -> None:
        super().__init__(cold)
        os.environ.setdefault("CUDA_MODULE_LOADING", "LAZY")  # as PyTorch would, but too late
        threading.Thread(target=_make_context).start()
        self.torch = importlib.import_module("torch")
        self.cuda = self.torch.cuda
        self.properties = self.cuda.get_device_properties(0)
        self.memory = self.properties.total_memory
        self.synchronize()
        self._driver = None if self.torch.version.hip else ctypes.CDLL(_DRIVER)
        self._pool_holder: Any = None

    def timers(self) -> dict[tuple[Any, str], Any]:
        cuda = self.cuda
        places = (cuda, "synchronize"), (cuda, "Event"), (cuda.Event, "record"), (cuda.Event, "elapsed_time")
        return super().timers() | {place: getattr(*place) for place in (*places, (cuda.CUDAGraph, "replay"))}

    def versions(self) -> dict[str, str]:
        version = self.torch.version
        return super().versions() | ({"rocm": version.hip} if version.hip else {"cuda": version.cuda})

    @cached_property
    def cache_bytes(self) -> int:
        return _AMD_LAST_LEVEL if self.torch.version.hip else int(self.properties.L2_cache_size)

    @cached_property
    def _scratch(self) -> Any:
        return self.torch.empty(max(2 * self.cache_bytes, _LEAST_SWEEP) // 4, dtype=self.torch.int32, device="cuda")

    @cached_property
    def capture_stream(self) -> Any:
        return self.cuda.Stream()

    def flush(self) -> None:
        """The spin keeps the GPU busy while the host queues what is to be timed."""
        if self.cold and self._driver:
            self._driver.cuCtxResetPersistingL2Cache()
        self.cuda._sleep(_SPIN_CYCLES)
        if self.cold:
            self._scratch.zero_()

    def synchronize(self) -> None:
        self.cuda.synchronize()

    def is_usable(self) -> bool:
        """A bad access spoils the context for good."""
        try:
            self.synchronize()
        except RuntimeError:
            return False
        return True

    def release(self, everything: bool = False) -> None:
        if everything or self.cuda.memory_reserved() > self.memory * _SHARE_OF_MEMORY:
            self._pool_holder = None
            if self.cuda.memory_allocated() > self.memory * _SHARE_OF_MEMORY:
                gc.collect()
            self.cuda.empty_cache()

    def poison_free_memory(self) -> None:
        """Take every block that the allocator could hand out next, and give it back full of NaN."""
        stream = self.cuda.current_stream().cuda_stream
        segments = [
            segment
            for segment in self.cuda.memory_snapshot()
            if segment["stream"] == stream and not any(segment.get("segment_pool_id", ()))
        ]
        sizes = [block["size"] for each in segments for block in each["blocks"] if block["state"] == "inactive"]
        taken = [self.torch.empty(size, dtype=self.torch.uint8, device="cuda") for size in sorted(sizes, reverse=True)]
        for block in taken:
            block.fill_(0xFF)

    def peak(self, work: Callable[[], Any]) -> tuple[Any, int | None]:
        self.cuda.reset_peak_memory_stats()
        before = self.cuda.memory_allocated()
        return work(), self.cuda.max_memory_allocated() - before

    def waits(self, work: Callable[[], Any]) -> tuple[Any, bool]:
        synchronize, synchronized = self.cuda.synchronize, []

        def noting(*device: Any) -> None:
            synchronized.append(synchronize(*device))

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.cuda.set_sync_debug_mode("warn")
            self.cuda.synchronize = noting
            try:
                result = work()
            finally:
                self.cuda.synchronize = synchronize
                self.cuda.set_sync_debug_mode("default")
        return result, bool(synchronized) or any("called a synchronizing" in str(each.message) for each in caught)

    def behind_slow_producer(self, data: Any, work: Callable[[], Any]) -> Any:
        """The inputs are NaN until a side stream gets to fill them, so work on any other stream reads that."""
        tensors = [a.data for a in values.arrays(data) if values.is_tensor(a) and a.is_cuda and a.is_floating_point()]
        tensors = [tensor for tensor in tensors if all(tensor.stride())]
        contents = [tensor.clone() for tensor in tensors]
        for tensor in tensors:
            tensor.fill_(float("nan"))
        self.synchronize()
        with self.cuda.stream(self.capture_stream):
            self.cuda._sleep(_PRODUCER_CYCLES)
            for tensor, content in zip(tensors, contents, strict=True):
                tensor.copy_(content)
            result = work()
        self.synchronize()
        return result

    def capture(self, work: Callable[[], Any]) -> tuple[Any, Any]:
        """A graph of `work`, and what it returned. It reuses the memory of the last graph, whose turn is over."""
        graph = self.cuda.CUDAGraph()
        self.synchronize()
        with self.cuda.stream(self.capture_stream), without_collection():
            graph.capture_begin(*([self._pool_holder.pool()] if self._pool_holder else []))
            try:
                result = work()
            finally:
                graph.capture_end()
        self._pool_holder = graph
        return graph, result


class GraphTimer:
    """Events round one graph of several calls, each with buffers of its own."""

    def __init__(self, machine: Cuda, case: Case, inputs: list[Any], two_stages: bool) -> None:
        """A backward pass is the second of two stages. The forward pass gets a graph too, which is not timed."""
        self._machine = machine
        self._inputs = inputs

        def prepare() -> list[Any]:
            return [case.prepare(data) for data in inputs]

        self._first_stage: Any
        self._prepared: list[Any]
        self._first_stage, self._prepared = machine.capture(prepare) if two_stages else (None, prepare())
        self._graph, self._results = machine.capture(lambda: [case.function(each) for each in self._prepared])
        self._start, self._end = (machine.cuda.Event(enable_timing=True) for _ in range(2))
        self._replay_first_stage()
        self.run()  # the first replay uploads the graph

    def load(self, inputs: Iterator[Any]) -> None:
        with self._machine.torch.no_grad():
            for captured, fresh in zip(self._inputs, inputs, strict=True):
                for target, source in zip(values.leaves(captured), values.leaves(fresh), strict=True):
                    _refill(target, source)
        self._replay_first_stage()

    def _replay_first_stage(self) -> None:
        if self._first_stage:
            self._first_stage.replay()
        self._machine.synchronize()

    def run(self) -> float:
        with without_collection():
            self._machine.flush()
            self._start.record()
            self._graph.replay()
            self._end.record()
            self._machine.synchronize()
        return float(self._start.elapsed_time(self._end)) / 1000

    def call(self, index: int) -> Call:
        return self._results[index], self._inputs[index]


def _refill(target: Any, source: Any) -> None:
    if values.is_tensor(target) and target.is_cuda and target.shape == source.shape:
        distinct = tuple(slice(None if stride else 1) for stride in target.stride())
        target.data[distinct].copy_(source[distinct])
    elif target is not source and (values.is_array(target) or target != source):
        raise values.Unfit("its inputs hold sizes or host values that a graph would freeze")
